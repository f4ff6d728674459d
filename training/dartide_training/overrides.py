"""A preset by its name, and a TOML file that changes some of its settings."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from dartide_core.spec.errors import DartideError, unknown

Preset = TypeVar("Preset")


def chosen(presets: Mapping[str, Preset], name: str, changes: Path | None = None) -> Preset:
    if name not in presets:
        raise DartideError(f"there is no preset {name!r}: choose from {', '.join(presets)}")
    return overridden(presets[name], changes) if changes else presets[name]


def overridden(preset: Preset, path: Path) -> Preset:
    """Tables and keys are the fields of the preset and its parts. `false` removes a table."""
    adapter = TypeAdapter(type(preset))
    try:
        changes = tomllib.loads(path.read_text("utf-8-sig"))
        merged = _merged(adapter.dump_python(preset, mode="json"), changes)
        result = adapter.validate_json(json.dumps(merged, allow_nan=False), strict=True)
        _check_names(changes, adapter.dump_python(result, mode="json"))
    except ValidationError as error:
        fault = error.errors()[0]
        place, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        raise DartideError(": ".join(filter(None, [str(path), place, reason]))) from None
    except (ValueError, TypeError, RecursionError) as error:
        raise DartideError(f"{path}: {error}") from None
    return result


def _merged(old: Any, new: Any) -> Any:
    if new is False and not isinstance(old, bool):
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _check_names(changes: dict[str, Any], known: dict[str, Any], place: str = "") -> None:
    """pydantic passes over a key that a dataclass lacks."""
    for key, value in changes.items():
        if key not in known:
            raise ValueError(unknown("setting", place + key, (place + name for name in known)))
        if isinstance(value, dict):
            _check_names(value, known[key], f"{place}{key}.")
