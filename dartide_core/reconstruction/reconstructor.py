"""A picture in, a likeness out."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from dartide_core.mesh.skinning import skin
from dartide_core.networks.inception import DEFAULT, SIZE, Inception
from dartide_core.pipelines.likeness import Likeness
from dartide_core.pipelines.model import Model
from dartide_core.reconstruction import masks, refinement
from dartide_core.reconstruction.backbone import Backbone
from dartide_core.reconstruction.coats import Tailor
from dartide_core.reconstruction.encoders import load_encoders
from dartide_core.reconstruction.framing import Square, to_image
from dartide_core.reconstruction.hints import prepare
from dartide_core.reconstruction.matching import EVIDENCE, Match, aim, match, seen
from dartide_core.reconstruction.naming import Namer
from dartide_core.reconstruction.puppet import Puppet, camera_of, extent
from dartide_core.reconstruction.sighting import Finder, Sighting
from dartide_core.rendering.camera import Camera
from dartide_core.rendering.renderer import Renderer, View, sample
from dartide_core.spec.errors import RequestError
from dartide_core.spec.pictures import Box

QUADRUPED = 0.12  # The classifier's probability of one. It is vague about giraffes and rumps.
TANGLED = 1.5  # the cost of a match for each measurement; one whole animal has about 0.6
SHOWN = 0.75  # the least share of the body that must lie within the picture
FITTED, LOOSE = 0.4, 0.65  # overlaps of outline and mask under which to refuse, and to warn
_FINE = 640  # pixels along the square from which the coat is taken
_NONE = "no four-legged animal was found in it"
_INSIST = "if there is one, give its species and a box or mask"


@dataclass(frozen=True)
class Reconstruction:
    likeness: Likeness
    species: str
    variant: str
    notices: tuple[str, ...]
    square: Square  # the part of the picture in which
    camera: Camera  # this sees the posed animal, in metres
    centre: Tensor  # [3] from this point


class Reconstructor:
    """The same picture and hints always give the same likeness on one device."""

    def __init__(
        self, model: Model, folder: Path, device: torch.device, classifier: str = DEFAULT
    ) -> None:
        self._model, self._device = model, device
        self._encoders = load_encoders(folder, model.manifest, device)
        self.sites = self._encoders.sites
        self._finder = Finder(Backbone(self._encoders.config.backbone, device), self._encoders)
        self._classifier, self._namer = Inception(classifier, device), Namer(model.manifest)
        self._renderer = Renderer(model.template, device)
        self._tailor = Tailor(model, self._encoders, device)

    @torch.no_grad()
    def reconstruct(
        self,
        picture: Image.Image,
        species: str | None = None,  # in the model's spelling
        variant: str | None = None,
        mask: Image.Image | None = None,  # white on the animal; else the picture's alpha serves
        box: Box | None = None,  # as shares of the picture
        refine: bool = True,
    ) -> Reconstruction:
        """Raises RequestError for a picture that shows no quadruped, or too little of one."""
        insisted = bool(species and (mask or box))
        picture, mask, corner = prepare(picture, mask, box)
        sighting = self._finder.find(picture, mask)
        if sighting and refine and not mask:
            square = Square.around(sighting.square.bounds(sighting.mask))
            sighting = self._finder.look(picture, None, square, sighting.crowded, closely=True)
        if sighting is None:
            raise RequestError(f"{_NONE}; if there is one, give a box or mask", "picture")
        notices = []
        if not insisted:
            close = Square.around(sighting.square.bounds(sighting.mask), 1.1)
            kinds = self._namer.kinds(self._classifier.classify(to_image(close.cut(picture, SIZE))))
            if kinds.sum() < QUADRUPED:
                raise RequestError(f"{_NONE}; {_INSIST}", "picture")
        if species is None:
            species, doubt = self._namer.species(kinds, sighting.guess.classes[0])
            notices += [doubt] if doubt else []
        if sighting.crowded:
            notices.append("there is more than one animal; a box or mask chooses another")
        fit = self._match(sighting, species, variant, refine)
        _check_whole(fit, sighting, chosen=bool(mask or box))
        puppet = Puppet.of(self._model, self._encoders, fit.puppet.label, fit.state)
        view = self._view(puppet, fit.state, sighting)
        fine = sighting.square.cut(picture, _FINE).to(self._device)
        coat, seed = self._tailor.sew(puppet, view, sighting, fine)
        if refine:
            fit = refinement.refine(fit, puppet, sighting, self._renderer, coat.movedim(2, 0) / 255)
            view = self._view(puppet, fit.state, sighting)
            coat, seed = self._tailor.sew(puppet, view, sighting, fine)
        notices += _doubts(view, sighting)
        square = sighting.square
        square = replace(square, left=square.left + corner[0], top=square.top + corner[1])
        return self._result(puppet, fit.state[None], coat, seed, tuple(notices), square)

    def _match(self, sighting: Sighting, species: str, variant: str | None, hard: bool) -> Match:
        """The likeliest variant, under the best of the camera's hypotheses."""
        guess, names = sighting.guess, self._model.manifest.names
        labels = [i for i, (s, v) in enumerate(names) if s == species and variant in (None, v)]
        label = max(labels, key=lambda each: float(guess.classes[0, each]))
        puppet = Puppet.of(self._model, self._encoders, label).sparse()
        angles = guess.cameras[0, guess.scores[0].topk(4 if hard else 2).indices]
        starts = (aim(puppet, each, sighting) for each in puppet.start(angles, guess.latent[0]))
        trials = (match(puppet, start, sighting, [0.5, 0.3, 0.2]) for start in starts)
        best = min(trials, key=lambda trial: trial.cost)
        return match(puppet, best.state, sighting, [0.16, 0.13] + [0.13] * 6 * hard)

    def _view(self, puppet: Puppet, state: Tensor, sighting: Sighting) -> View:
        size = sighting.mask.shape[-1]
        return self._renderer(puppet.posed(state[None]), camera_of(state[None]), size)

    def _result(
        self,
        puppet: Puppet,
        state: Tensor,  # [1, P]
        coat: Tensor,
        seed: int,
        notices: tuple[str, ...],
        square: Square,
    ) -> Reconstruction:
        model, template = self._model, self._model.template
        latent, rotations = puppet.latent(state), puppet.rotations(state)
        body = model.decoder(latent, latent)
        tree = template.influences, template.parents
        posed = skin(body.vertices, body.joints, rotations, body.weights, *tree)
        centre, radius = (each.flatten() for each in extent(body.vertices, puppet.sites))
        centre[1] -= posed[..., 1].min()
        camera = camera_of(state)
        camera = replace(camera, zoom=camera.zoom / radius, perspective=camera.perspective / radius)
        likeness = Likeness.of(model, puppet.label, latent[0], rotations[0], seed, coat)
        names = model.manifest.names[puppet.label]
        return Reconstruction(likeness, *names, notices, square, camera, centre)


def _check_whole(fit: Match, sighting: Sighting, chosen: bool) -> None:
    """`chosen` says that the user's box or mask has picked one animal out."""
    if fit.cost > TANGLED * EVIDENCE and not chosen:
        reason = "it seems to show several animals that overlap; give a box or mask around one"
        raise RequestError(reason, "picture")
    state = fit.state[None]
    places = seen(fit.puppet, state, fit.puppet.posed(state))[..., :2]
    if (sample(sighting.inside[None], places)[..., 0] * (places.abs().amax(2) < 1)).mean() < SHOWN:
        reason = "it shows too little of the animal: use one in which the body and legs can be seen"
        raise RequestError(reason, "picture")


def _doubts(view: View, sighting: Sighting) -> list[str]:
    overlap = masks.overlap(view.silhouette[0] * sighting.inside, sighting.mask)
    advice = "a picture of one standing animal works best, and a box or mask picks one from a group"
    if overlap < FITTED:
        raise RequestError(f"no animal of this model fits it: {advice}", "picture")
    return [f"the animal fits the picture only loosely: {advice}"] * (overlap < LOOSE)
