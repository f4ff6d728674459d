"""The files that came with a job: inputs that recipes name, and uploads that become such inputs."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from dartide_common.jobs import Slot, attached_name
from dartide_core.engines import Engines
from dartide_core.spec import CoatSizes, Manifest
from dartide_core.spec.batch import Batch
from dartide_core.spec.inputs import Inputs, named
from dartide_core.spec.pictures import Hints

Get = Callable[[str, str], bytes | None]  # a job's id and a file's name
Put = Callable[[str, str, bytes], object]  # and its content


class Ready(NamedTuple):
    slot: Slot  # with its final recipe
    inputs: Inputs
    notices: tuple[str, ...] = ()


class Attachments:
    """A new input is stored with its job, from which an edit of the asset takes it."""

    def __init__(
        self, engines: Engines, manifest: Manifest, sizes: CoatSizes, get: Get, put: Put
    ) -> None:
        self._engines, self._manifest, self._sizes = engines, manifest, sizes
        self._get, self._put = get, put
        self._surface = lru_cache(4)(self._read_mesh)

    def ready(self, slot: Slot) -> Ready:
        """Raises DartideError."""
        if slot.hints:
            return self._read_picture(slot, slot.hints)
        if slot.mesh:
            inputs = self._surface(slot.job_id, slot.mesh)
            recipe = slot.recipe.model_copy(update={"surface": next(iter(inputs))})
            return Ready(slot.model_copy(update={"recipe": recipe}), inputs)
        files = (self._file(slot.job_id, name) for name in slot.recipe.needs)
        return Ready(slot, named(filter(None, files)))

    def _read_picture(self, slot: Slot, hints: Hints) -> Ready:
        picture, mask = (self._file(slot.job_id, name) for name in ("picture", "mask"))
        found = self._engines.find(picture or b"", mask, hints)
        (order,) = Batch([hints.row(found.picture)], self._manifest, self._sizes)
        inputs = self._kept(slot.job_id, found.inputs)
        return Ready(slot.model_copy(update=order._asdict()), inputs, found.notices)

    def _read_mesh(self, job_id: str, suffix: str) -> Inputs:
        from dartide_core.surfaces import surface_input

        return self._kept(job_id, named([surface_input(self._file(job_id, "mesh") or b"", suffix)]))

    def _file(self, job_id: str, name: str) -> bytes | None:
        return self._get(job_id, attached_name(name))

    def _kept(self, job_id: str, inputs: Inputs) -> Inputs:
        for name, content in inputs.items():
            self._put(job_id, attached_name(name), content)
        return inputs
