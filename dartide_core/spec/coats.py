"""How large a coat can be: the model's own size, or more with a Real-ESRGAN checkpoint."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints
from safetensors import SafetensorError, safe_open

from dartide_core.spec import limits
from dartide_core.spec.errors import ModelError, RequestError, quoted
from dartide_core.spec.fields import Sha256

_HOW = "--esrgan FILE, or DARTIDE_ESRGAN for the service"


class Checkpoint(BaseModel, frozen=True, extra="forbid"):
    """A Real-ESRGAN checkpoint. The hash identifies it, and the name helps to find it again."""

    name: Annotated[str, StringConstraints(max_length=255)]
    sha256: Sha256

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise ModelError(f"there is no Real-ESRGAN checkpoint at {path}")
        with path.open("rb") as file:
            return cls(name=path.name, sha256=hashlib.file_digest(file, "sha256").hexdigest())


@dataclass(frozen=True)
class CoatSizes:
    own: int
    esrgan: Checkpoint | None = None

    @classmethod
    def read(cls, model_folder: Path, esrgan: Path | None = None) -> "CoatSizes":
        """Without loading a network. Raises ModelError."""
        path = model_folder / "upscaler.safetensors"
        try:
            with safe_open(path, framework="numpy") as file:
                (config,) = file.metadata().values()
            own = json.loads(config)["size"]
        except FileNotFoundError:  # A model of the points engine bakes its coats at any size.
            return cls(limits.MAX_POINTS_TEXTURE)
        except (SafetensorError, AttributeError, LookupError, TypeError, ValueError):
            raise ModelError(f"{path} cannot be loaded: it states no size") from None
        return cls(own, Checkpoint.read(esrgan) if esrgan else None)

    @property
    def allowed(self) -> tuple[int, ...]:
        largest = self.own * (limits.MAX_ENLARGEMENT if self.esrgan else 1)
        return tuple(size for size in limits.TEXTURE_SIZES if size <= largest)

    def checkpoint_for(self, size: int | None, named: Checkpoint | None) -> Checkpoint | None:
        """What makes a coat of this size, for a request that may name it. Raises RequestError."""
        if size is None or size <= self.own:
            return None
        if named and not (self.esrgan and self.esrgan.sha256 == named.sha256):
            raise RequestError(
                f"this recipe needs the Real-ESRGAN checkpoint {quoted(named.name)} (SHA-256 "
                f'{named.sha256[:12]}...); load it with {_HOW}, or drop "esrgan"',
                "esrgan",
            )
        if size not in self.allowed:
            more = "" if self.esrgan else f"; more needs a Real-ESRGAN checkpoint: {_HOW}"
            choices = ", ".join(map(str, self.allowed))
            raise RequestError(f"should be one of {choices} (got {size}){more}", "texture_size")
        return named or self.esrgan
