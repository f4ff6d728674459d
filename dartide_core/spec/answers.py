"""What the service answers over HTTP. The server writes these, and the client reads them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from dartide_core.spec.coats import Checkpoint
from dartide_core.spec.directions import Direction
from dartide_core.spec.fields import Engine
from dartide_core.spec.listing import Entry
from dartide_core.spec.manifest import Manifest
from dartide_core.spec.recipe import Recipe

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
WebhookStatus = Literal["pending", "delivered", "abandoned"]


class Asset(Entry, frozen=True, extra="ignore"):
    """A finished animal, whose files are all stored."""

    id: str
    index: int = Field(description="Its place in the job, from 0.")
    files: dict[str, str] = Field(description="Paths on this server. That of an OBJ is a ZIP.")


class Failure(BaseModel, frozen=True):
    """An animal that could not be made."""

    index: int
    name: str
    label: str | None
    recipe: Recipe | None = Field(description="Null for a picture that gave no animal.")
    message: str
    field: str | None = Field(default=None, description="The one at fault, such as `picture`.")


class Progress(BaseModel, frozen=True):
    """Counts of animals."""

    total: int
    succeeded: int
    failed: int


class JobSummary(BaseModel, frozen=True):
    id: str
    status: Status
    model: str
    created_at: datetime
    ended_at: datetime | None
    progress: Progress
    webhook: WebhookStatus | None = Field(description="Null if none was asked for.")

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class Job(JobSummary, frozen=True):
    """A job, and those of one page of its animals that have ended."""

    assets: list[Asset]
    failures: list[Failure]
    sheet: str | None = Field(description="The path of a contact sheet, if there are thumbnails.")
    next: str | None = Field(description="The path of the next page, if there is one.")


class JobList(BaseModel, frozen=True):
    jobs: list[JobSummary] = Field(description="The newest first.")
    total: int
    next: str | None = Field(description="The path of the next page, if there is one.")


class Defaults(BaseModel, frozen=True):
    guidance: float
    steps: int


class Limits(BaseModel, frozen=True):
    """The largest value allowed for each."""

    count: int
    seed: int
    guidance: float
    steps: int
    height: float
    triangles: int
    lods: int
    body_bytes: int = Field(description="Of one request.")
    batch_bytes: int
    upload_bytes: int = Field(description="Of a form with files.")
    pixels: int = Field(description="Of a picture.")
    batch_animals: int
    queued_animals: int = Field(description="Unfinished animals of one key.")
    requests_per_minute: int | None = Field(description="Of one key, downloads of files aside.")
    wait: int
    limit: int


class EngineModel(BaseModel, frozen=True):
    id: str
    engine: Engine
    species: tuple[str, ...]
    variants: dict[str, tuple[str, ...]]
    defaults: Defaults
    licence: str
    credit: str

    @classmethod
    def of(cls, manifest: Manifest) -> "EngineModel":
        own = {name: getattr(manifest, name) for name in cls.model_fields if name != "defaults"}
        return cls(defaults=Defaults(guidance=manifest.guidance, steps=manifest.steps), **own)


class Model(EngineModel, frozen=True):
    """The default engine's model, and what else the service can do."""

    points: EngineModel | None = Field(description="A second model, of the points engine.")
    reconstructs: bool = Field(description="Whether it has encoders for pictures.")
    directions: tuple[Direction, ...] = Field(description="The named ones.")
    components: tuple[Direction, ...] = Field(description="Raw principal components.")
    clips: tuple[str, ...]
    texture_sizes: tuple[int, ...]
    esrgan: Checkpoint | None
    limits: Limits


class Health(BaseModel, frozen=True):
    status: Literal["ok"] = "ok"


class Error(BaseModel, frozen=True):
    code: str = Field(description="Such as invalid_request or not_found.")
    message: str = Field(description="One line, for people. It names the row and the field.")
    field: str | None = Field(description="The dotted name of the field at fault.")
    place: str | None = Field(description='Such as "row 7", "line 7" or "request 7".')


class ErrorBody(BaseModel, frozen=True):
    error: Error
