"""Where a training works, and how its model then appears whole or not at all."""

from pathlib import Path

from dartide_core.spec.errors import DartideError


def work_folder(model: Path) -> Path:
    return Path(f"{model.resolve()}.work")


def require_new(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DartideError(f"{out} already exists: train into a new folder")


def publish(model: Path, out: Path) -> None:
    if (out := out.resolve()).exists():
        out.rmdir()
    model.rename(out)
