"""What the player fetches: a take's times and joints, and its pictures."""

from __future__ import annotations

import hashlib
import json
import logging

from fastapi import APIRouter, HTTPException, Response

from tfp_core.errors import TfpError
from tfp_core.review.entry import Entry
from tfp_core.review.library import Library
from tfp_core.review.timeline import playback
from tfp_core.review.wording import plain

_KEEP = {"Cache-Control": "private, max-age=3600"}

_log = logging.getLogger(__name__)


def source(entry: Entry) -> str:
    """The take's address. It changes with the bag, so that a browser may keep what it fetched."""
    version = hashlib.sha256(json.dumps(entry.found.signature).encode()).hexdigest()[:8]
    return f"review/{entry.id}/{version}/"


def review_router(library: Library) -> APIRouter:
    """For `PageServer`. Takes are known by id, so no address can name another file."""
    router = APIRouter(prefix="/review/{id_}/{version}")
    logged: set[str] = set()

    @router.get("/")
    def take(id_: str) -> Response:
        entry = library.listing.entries.get(id_)
        if entry is None or entry.recording is None or not entry.is_playable:
            raise HTTPException(404)
        text = json.dumps(playback(entry.recording), separators=(",", ":"))
        return Response(text, media_type="application/json")

    @router.get("/{camera:int}/{frame:int}")
    def picture(id_: str, camera: int, frame: int) -> Response:
        try:
            jpeg = library.picture(id_, camera, frame)
        except (LookupError, OverflowError):
            raise HTTPException(404) from None
        except (TfpError, OSError) as error:
            if id_ not in logged:
                logged.add(id_)
                _log.warning("A picture cannot be shown: %s", plain(error))
            raise HTTPException(404) from None
        return Response(jpeg, media_type="image/jpeg", headers=_KEEP)

    return router
