"""`tfp import OWNER/NAME`, with the Hub's own client against a stand-in on this host."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

pytest.importorskip("pyarrow", reason="needs the lerobot extra")

from sample_datasets import TOP, DataSet, Import, states, vector
from tfp_core.config import load_config

COMMIT = "c" * 40
API, FILES = "/api/datasets/lerobot/pusht/", f"/datasets/lerobot/pusht/resolve/{COMMIT}/"


def handler_for(files):
    digests = {name: hashlib.sha256(data).hexdigest()[:40] for name, data in files.items()}
    about = {"id": "lerobot/pusht", "sha": COMMIT, "siblings": [{"rfilename": n} for n in files]}
    tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": digests[n]} for n in files]
    answers = {
        f"{API}revision/main": json.dumps(about).encode(),
        f"{API}tree/{COMMIT}": json.dumps(tree).encode(),
        **{FILES + name: data for name, data in files.items()},
    }

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = unquote(urlsplit(self.path).path)
            body = answers.get(path, b"")
            self.send_response(200 if path in answers else 404)
            if path not in answers:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{digests.get(path.removeprefix(FILES), COMMIT)}"')
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    return Handler


@pytest.fixture
def tfp_import(tmp_path):
    """PushT's features, served as lerobot/pusht. The client reads its settings on import."""
    data = DataSet(3, 3)
    for key in ("observation.state", "action"):
        feature = {**vector(["x", "y"]), "names": {"motors": ["motor_0", "motor_1"]}}
        data.set_column(key, feature, lambda e: (256 + 200 * states(e)[:, :2]).tolist())
    for part in (data.features, data.videos):
        part["observation.image"] = part.pop(TOP)
    root = data.write(tmp_path / "served")
    files = {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
    with ThreadingHTTPServer(("127.0.0.1", 0), handler_for(files)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(("HF_", "HUGGING"))},
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        script = "import sys; from tfp_training.cli import main; sys.exit(main())"
        yield lambda name: subprocess.run(
            [sys.executable, "-c", script, "import", name, "--out", "takes"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        server.shutdown()


def test_a_data_set_is_imported_by_its_name_on_the_hub(tfp_import, tmp_path):
    done = tfp_import("lerobot/pusht")
    assert done.returncode == 0 and "Imported 3 takes (90 frames)" in done.stdout, done.stderr
    config = load_config(tmp_path / "takes/pusht.yaml")
    assert (config.name, config.robot.joints) == ("pusht", ("motor_0", "motor_1"))
    assert [(c.name, c.topic) for c in config.cameras] == [("image", "camera/image/image_raw")]


def test_a_name_that_the_hub_does_not_know_gets_one_message(tfp_import, tmp_path):
    done = tfp_import("lerobot/pushy")
    assert done.returncode == 2 and "the Hub did not give it (404" in done.stderr
    assert "Traceback" not in done.stderr and not (tmp_path / "takes").exists()


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    printed = Import("data/puor", tmp_path / "takes", capsys, status=2).printed
    assert "no such folder" in printed and "hf://datasets/data/puor" in printed
