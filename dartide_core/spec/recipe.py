"""A recipe: one animal with nothing left to chance. It is itself a valid request."""

import hashlib
import re
from collections.abc import Iterable

from pydantic import BaseModel, Field

from dartide_core.spec.coats import Checkpoint
from dartide_core.spec.fields import Atlas, ClipName, Engine, FactorName, Format, ImageFormat
from dartide_core.spec.inputs import Picture
from dartide_core.spec.outputs import Output, outputs

PICTURED: tuple[FactorName, ...] = ("shape", "articulation", "texture")  # A picture has no motion.


class Draw(BaseModel, frozen=True, extra="forbid"):
    """One sample of a factor: a class of the model and a random stream."""

    species: str
    variant: str
    seed: int


class MixedDraw(Draw, frozen=True):
    """A factor is (1 - mix) of the animal's own draw plus mix of this one."""

    own_seed: int | None  # may be left to follow from the animal's seed, where mix is 1
    mix: float


class Origin(BaseModel, frozen=True, extra="forbid"):
    """All that is sampled for an animal."""

    species: str
    variant: str
    seed: int
    shape: MixedDraw
    articulation: MixedDraw | None = None  # The points engine has none,
    texture: MixedDraw
    motion: MixedDraw | None = None  # nor this.
    guidance: float
    steps: int
    picture: Picture | None = Field(default=None, exclude_if=lambda value: value is None)

    def factor(self, name: FactorName) -> MixedDraw:
        draw: MixedDraw = getattr(self, name)
        return draw

    def own(self, name: FactorName) -> Draw:
        """The animal's own draw, which the factor is at mix 0."""
        seed = factor_seed(self.seed, name, self.factor(name).own_seed)
        return Draw(species=self.species, variant=self.variant, seed=seed)

    def draws(self, name: FactorName) -> list[tuple[Draw, float]]:
        """The draws that have a share in a factor."""
        mix = self.factor(name).mix
        shares = (self.own(name), 1 - mix), (self.factor(name), mix)
        return [(draw, share) for draw, share in shares if share]

    def picture_for(self, name: FactorName, draw: Draw) -> str | None:
        """The input that takes the place of this draw, if any."""
        if (picture := self.picture) is None or name not in PICTURED:
            return None
        own = picture.species, picture.variant, factor_seed(picture.seed, name)
        return picture.sha256 if (draw.species, draw.variant, draw.seed) == own else None


class MixedOrigin(Origin, frozen=True):
    mix: float


class Recipe(Origin, frozen=True):
    """One animal of one model, with every default and seed filled in."""

    edits: dict[str, float]  # by name, with no zeros
    toward: MixedOrigin | None
    morphs: tuple[str, ...]
    clips: tuple[ClipName, ...]
    root_motion: bool
    height: float | None  # None is the natural height,
    triangles: int | None  # every triangle,
    lods: tuple[int, ...]
    normal_map: bool | None  # a map on low budgets only,
    atlas: Atlas
    texture_size: int | None  # and the model's own size.
    formats: tuple[Format, ...]
    image_format: ImageFormat
    engine: Engine
    model: str
    esrgan: Checkpoint | None
    surface: str | None = Field(default=None, exclude_if=lambda value: value is None)

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def ends(self) -> list[tuple[Origin, float]]:
        """The animals that this one lies between, or itself alone, each with its share."""
        if self.toward is None:
            return [(self, 1.0)]
        return [(self, 1 - self.toward.mix), (self.toward, self.toward.mix)]

    @property
    def needs(self) -> dict[str, str]:
        """The hash of each input that it needs, with the field that names it."""
        wanted = {end.picture.sha256: "picture" for end, _ in self.ends if end.picture}
        return wanted | ({self.surface: "surface"} if self.surface else {})

    def species_in(self, name: FactorName) -> set[str]:
        return {draw.species for origin, _ in self.ends for draw, _ in origin.draws(name)}

    @property
    def budgets(self) -> tuple[int | None, ...]:
        """The triangles allowed at each level of detail."""
        return self.lods or (self.triangles,)

    def outputs(self, formats: Iterable[Format] | None = None) -> list[Output]:
        """The animal's files in these formats, or in its own."""
        return outputs(formats or self.formats, len(self.budgets))

    @property
    def name(self) -> str:
        """The stem of the animal's files."""
        return re.sub(r"[^\w-]", "_", f"{self.species}-{self.seed}")

    @property
    def digest(self) -> str:
        """Equal for recipes of the same animal, whichever formats they ask for."""
        return hashlib.sha256(self.model_dump_json(exclude={"formats"}).encode()).hexdigest()


def factor_seed(seed: int, name: FactorName, given: int | None = None) -> int:
    if given is not None:
        return given
    return int.from_bytes(hashlib.sha256(f"{name}:{seed}".encode()).digest()[:4], "big")
