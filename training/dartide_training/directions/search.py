"""The directions of one network: its components, their named combinations, and a trial of those."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from dartide_training.directions.attributes import SLIDERS
from dartide_training.directions.combining import combine, partial_effects, refined
from dartide_training.directions.components import principal_components, shared_basis
from dartide_training.directions.draws import Draws, Probe, centred
from dartide_training.directions.factors import Reading
from dartide_training.directions.settings import SearchSettings
from dartide_training.directions.trial import Trial, deviations

_LEAST_EFFECT = 0.4  # of a slider's step
_RAW_REACH = 1.2  # at strength 1, in distances of a sample from the mean of its look
_RAW_TRIED, _MOST_DEVIATIONS = 12, 20


@dataclass(frozen=True)
class Shifts:
    times: tuple[int, ...]
    mixtures: Tensor  # [E, R]
    vectors: Tensor  # [R, T, D]
    rows: dict[str, list[int]]  # each name's mixture for each class

    def of(self, name: str, labels: Tensor) -> Tensor:  # [N, T, D]
        rows = torch.tensor(self.rows[name])[labels]
        return torch.tensordot(self.mixtures[rows], self.vectors, dims=1)

    def __add__(self, other: "Shifts") -> "Shifts":
        later = {k: [row + len(self.mixtures) for row in rows] for k, rows in other.rows.items()}
        mixtures = torch.block_diag(self.mixtures, other.mixtures)
        return Shifts(
            self.times, mixtures, torch.cat([self.vectors, other.vectors]), self.rows | later
        )


class Search:
    """What a network's samples say of its factors. Its distilled copy shares all of that."""

    def __init__(
        self, probe: Probe, readings: list[Reading], draws: Draws, settings: SearchSettings
    ) -> None:
        self._probe, self._readings, self._draws = probe, readings, draws
        self._settings, self._classes = settings, len(draws.labels.unique())
        self.moves: dict[str, Tensor] = {}  # each [classes or 1, *shape], for a strength of 1
        self._spreads = []
        for reading in readings:
            attributes = reading.measure(draws.data)
            self._spreads.append(deviations(attributes, draws.looks))
            self.moves |= self._moves(reading, attributes, self._spreads[-1])
        recorded, generator = draws[: settings.recorded], torch.Generator().manual_seed(0)
        self._components = principal_components(probe, recorded, settings.components, generator)
        self._basis = shared_basis(self._components)

    def fit(self, probe: Probe, moves: dict[str, Tensor], checkpoint: Path) -> Shifts:
        stacked = torch.stack(torch.broadcast_tensors(*moves.values()), dim=1)
        loop, batch = self._settings.loop, self._settings.batch
        fitted = combine(probe, self._draws, self._basis, stacked, loop, batch, checkpoint)
        firsts = torch.arange(self._classes) % len(stacked) * len(moves)
        rows = {name: (firsts + place).tolist() for place, name in enumerate(moves)}
        return Shifts(probe.times, *fitted, rows)

    def raw(self) -> tuple[Shifts, dict[str, Tensor]]:
        """The leading components, scaled for each factor, and the mean moves that they make."""
        raw, some = self._components[: self._settings.raw], self._draws[:_RAW_TRIED]
        offsets = centred(self._draws.data, self._draws.looks).flatten(1)

        def change(component: Tensor) -> Tensor:
            shift = component.expand(len(some.labels), -1, -1)
            down, up = (self._probe.draw(some.labels, some.seeds, s * shift).data for s in (-1, 1))
            return (up - down) / 2

        changes, gains, moves = torch.stack([change(component) for component in raw]), [], {}
        for reading in self._readings:
            usual = offsets[:, reading.part].norm(dim=1).mean()
            made = changes.flatten(2)[..., reading.part].norm(dim=2).mean(1).clamp(min=1e-9)
            gains.append((_RAW_REACH * usual / made).clamp(max=_MOST_DEVIATIONS))
            for name, gain, each in zip(
                reading.raw_names(len(raw)), gains[-1], changes, strict=True
            ):
                moves[name] = gain * each.mean(0, keepdim=True)
        rows = {name: [row] * self._classes for row, name in enumerate(moves)}
        return Shifts(
            self._probe.times, torch.stack(gains).diag_embed().flatten(0, 1), raw, rows
        ), moves

    def judge(self, probe: Probe, shifts: Shifts) -> dict[str, Tensor]:  # each [classes] bool
        """Where each named direction works, on animals that it was not fitted to."""
        seeds = len(self._draws.seeds) + torch.arange(self._classes * self._settings.trials)
        labels, works = seeds % self._classes, {}
        plain = probe.draw(labels, seeds).data
        for reading, spread in zip(self._readings, self._spreads, strict=True):
            for name in filter(SLIDERS.__contains__, reading.attributes):
                down, up = (
                    probe.draw(labels, seeds, s * shifts.of(name, labels)).data for s in (-1, 1)
                )
                values = torch.stack([reading.measure(data) for data in (down, plain, up)])
                trial = Trial(values, reading.attributes.index(name))
                works[name] = trial.works(labels, spread, _LEAST_EFFECT * SLIDERS[name].step)
        return works

    def _moves(self, reading: Reading, attributes: Tensor, spread: Tensor) -> dict[str, Tensor]:
        groups = self._draws.labels * reading.by_class
        members = (groups == group for group in groups.unique())
        effects = torch.stack([partial_effects(self._draws[m], attributes[m]) for m in members])
        own = torch.zeros(effects.shape)
        own.flatten(2)[..., reading.part] = effects.flatten(2)[..., reading.part]
        moves = {}
        for name, effect, unit in zip(
            reading.attributes, own.unbind(1), torch.eye(len(spread)), strict=True
        ):
            if slider := SLIDERS.get(name):
                moves[name] = slider.step * effect
            if slider and reading.factor == "articulation":  # A lowered head bends the legs too.
                moves[name] = refined(
                    moves[name], slider.step * unit, reading.measure, self._draws.data, spread
                )
        return moves
