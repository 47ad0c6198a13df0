"""How to start a child process that does not get the Ctrl-C that is meant for its parent."""

import subprocess
import sys
from typing import Any

APART: dict[str, Any]
"""Options for `subprocess.Popen`."""
if sys.platform == "win32":
    APART = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    APART = {"start_new_session": True}
