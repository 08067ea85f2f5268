"""Pages for a browser: a guarded server, and the look that they share in `tfp_core.web.look`.

This module imports without NiceGUI. Call `require_nicegui` before importing one that draws.
"""

from tfp_core.web.server import LOOPBACK, PageServer, require_nicegui

__all__ = ["LOOPBACK", "PageServer", "require_nicegui"]
