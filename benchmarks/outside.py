"""Other people's view of our files: the Khronos validator, and three.js in Chromium."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from dartide_core.spec import DartideError

TOOLS = Path(__file__).parent.parent / "tests" / "tools"
BLENDER_PYTHON = TOOLS.parents[1] / ".venv/blender/bin/python"  # `make test-tools` installs it.


def validate(folder: Path) -> dict[str, list[str]]:
    """The codes of the validator's errors and warnings, for each GLB file of the folder."""
    return _node("validate.js", folder)


def in_browser(module: Path, folder: Path, **options: object) -> Any:
    """What a JavaScript module makes of the folder's GLB files, which it gets in name order."""
    return _node("browser.js", module, folder, json.dumps(options))


def _node(script: str, *arguments: Path | str) -> Any:
    if not (shutil.which("node") and (TOOLS / "node_modules").is_dir()):
        raise DartideError("this needs Node.js, and then `npm ci --prefix tests/tools`")
    done = subprocess.run(["node", TOOLS / script, *arguments], capture_output=True, check=False)
    if done.returncode:
        raise DartideError(f"{script} failed: {done.stderr.decode().strip()}")
    return json.loads(done.stdout)
