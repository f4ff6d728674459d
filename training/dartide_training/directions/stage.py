"""The last stage: directions for a sealed model folder, which is then sealed again."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from dartide_core.diffusion.steering import Steering
from dartide_core.networks import weights
from dartide_core.pipelines.model import Model
from dartide_core.spec import Manifest, write_manifest
from dartide_core.spec.directions import DIRECTIONS_FILE, Direction, Index, Table
from dartide_core.spec.manifest import MANIFEST_FILE
from dartide_training.directions.attributes import SLIDERS
from dartide_training.directions.components import leading_axes
from dartide_training.directions.draws import Probe
from dartide_training.directions.factors import readings
from dartide_training.directions.review import review_directions
from dartide_training.directions.search import Search, Shifts
from dartide_training.directions.settings import DirectionSettings, SearchSettings

_GENERAL = 0.9  # A direction is offered for all species if it works in this share of them.


def find_directions(
    settings: DirectionSettings, work: Path, folder: Path, device: torch.device | str = "cpu"
) -> None:
    """Any directions that the folder has are replaced, and its weights may have changed since."""
    card = Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())

    def seal() -> Manifest:
        return write_manifest(
            folder, card.names, card.guidance, card.steps, card.credit, card.licence
        )

    (folder / DIRECTIONS_FILE).unlink(missing_ok=True)
    manifest, model = seal(), Model.load(folder, torch.device("cpu"))
    found: dict[str, tuple[Shifts, int]] = {}
    works: dict[str, Tensor] = {}
    components: list[Direction] = []
    for network, factors in readings(model).items():
        own: SearchSettings = getattr(settings, network)
        denoisers = {name: getattr(model, name, None) for name in (network, f"{network}_distilled")}
        probes = {name: Probe(d.to(device), manifest) for name, d in denoisers.items() if d}
        seeds = torch.arange(len(manifest.names) * own.samples)
        draws = [*probes.values()][-1].draw(seeds % len(manifest.names), seeds)  # the fastest
        search = Search(probes[network], factors, draws, own)
        raw, raw_moves = search.raw()
        for name, probe in probes.items():
            checkpoint = work / f"{name}_directions.checkpoint"
            if name == network:
                shifts = search.fit(probe, search.moves, checkpoint) + raw
            else:  # A distilled network has no steps, so it learns what the components do.
                shifts = search.fit(probe, search.moves | raw_moves, checkpoint)
            found[name] = shifts, own.axes
            works |= {k: v & works.get(k, v) for k, v in search.judge(probe, shifts).items()}
        names = ((name, r.factor) for r in factors for name in r.raw_names(len(raw.vectors)))
        components += [Direction(name=name, factor=factor) for name, factor in names]
    weights.save(_steering(found, works, components, manifest), folder / DIRECTIONS_FILE)
    seal()
    review_directions(folder, work / "directions.png")


def _steering(
    found: dict[str, tuple[Shifts, int]],  # with the number of axes to store
    works: dict[str, Tensor],
    components: list[Direction],
    manifest: Manifest,
) -> Steering:
    directions = [each for name in SLIDERS for each in listings(name, works[name], manifest)]
    general = {each.name for each in directions + components if each.species is None}
    tables, factors = {}, {}
    for network, (shifts, count) in found.items():
        axes = leading_axes(F.normalize(shifts.vectors, dim=2).flatten(0, 1), count)
        factors[network] = shifts.mixtures, shifts.vectors @ axes.T, axes
        tables[network] = Table(
            times=shifts.times,
            count=len(shifts.mixtures),
            rank=len(shifts.vectors),
            axes=len(axes),
            width=axes.shape[1],
            rows={
                name: tuple(
                    r if name in general or works[name][c] else None for c, r in enumerate(rows)
                )
                for name, rows in shifts.rows.items()
            },
        )
    listed = {"directions": tuple(directions), "components": tuple(components)}
    steering = Steering(Index(**listed, tables=tables, fitted_on=manifest.files))
    for network, values in factors.items():
        for buffer, value in zip(steering.factors(network), values, strict=True):
            buffer.copy_(value)
    return steering


def listings(name: str, works: Tensor, manifest: Manifest) -> Iterator[Direction]:  # [classes]
    """One for all species, or else one for each in which it works, which may be none."""
    slider, variants = SLIDERS[name], manifest.variants
    good = {s: tuple(v for v in variants[s] if works[manifest.label(s, v)]) for s in variants}
    direction = Direction(name=name, factor=slider.factor, description=slider.description)
    if sum(len(good[s]) / len(variants[s]) for s in variants) >= _GENERAL * len(variants):
        yield direction
        return
    for species, suited in good.items():
        if suited:
            some = suited if suited != variants[species] else None
            yield direction.model_copy(update={"species": species, "variants": some})
