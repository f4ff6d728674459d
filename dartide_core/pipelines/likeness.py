"""An animal taken from a picture, in the form in which the generator draws and edits it."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from dartide_core.diffusion.inversion import invert, replay
from dartide_core.diffusion.steering import Edits
from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.skinning import product, quaternions, rotation_vectors
from dartide_core.motion.planting import plant_pose
from dartide_core.networks.tones import spread, to_texels, to_tones, unfold_cells
from dartide_core.pipelines.blends import Source
from dartide_core.pipelines.model import Model

Arrays = dict[str, NDArray[Any]]
_LARGEST = 1e3  # far beyond any noise or latent


@dataclass(frozen=True, eq=False)
class Likeness:
    """It needs neither the picture nor the encoders, but belongs to the model that made it."""

    label: int
    noise: NDArray[np.float32]  # [L] from which G_features draws nearly the fitted latent
    rest: NDArray[np.float32]  # [L] what that draw lacks
    turns: NDArray[np.float32]  # [K, 3] from the latent's planted pose to the pictured one
    seed: int  # of G_texture's draw that fills the hidden parts of the coat
    jpeg: bytes  # the coat

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        model: Model,
        label: int,
        latent: Tensor,  # [L]
        rotations: Tensor,  # [K, 4]
        seed: int,
        coat: Tensor,  # [S, S, 3] uint8
    ) -> "Likeness":
        labels = torch.tensor([label], device=latent.device)
        noise = invert(model.features, latent[None, None], labels, model.manifest.steps)[0, 0]
        planted = plant_pose(model.decoder(latent[None], latent[None]), model.template)[0]
        turns = product(planted * planted.new_tensor([-1, -1, -1, 1]), rotations)
        turns = rotation_vectors(turns.where(turns[:, 3:] >= 0, -turns))
        jpeg = CoatFile.encode(coat.numpy(force=True), "jpeg", quality=93).data
        start, rest, bent = (each.numpy(force=True) for each in (noise, latent * 0, turns))
        drawn = cls(label, start, rest, bent, seed, jpeg)
        return replace(drawn, rest=(latent - drawn.latent(model)[0]).numpy(force=True))

    def latent(self, model: Model, edits: Edits = ()) -> Tensor:  # [1, L]
        """As one row of G_features' samples, for the shape or for the articulation."""
        device, shift = model.features.mean.device, None
        if model.directions and edits:
            shift = model.directions.shift("features", [self.label], [edits])
        noise, rest, labels = (
            torch.tensor(each, device=device) for each in (self.noise, self.rest, [self.label])
        )
        drawn = replay(model.features, noise[None, None], labels, model.manifest.steps, shift)
        return drawn[0] + rest

    def turned(self, planted: Tensor, share: float = 1.0) -> Tensor:  # [K, 4] -> [K, 4]
        """The pictured pose, by the share that this likeness has in the articulation."""
        return product(planted, quaternions(planted.new_tensor(self.turns) * share))

    def coat(self, model: Model, edits: Edits = ()) -> Tensor:  # [S, S, 3] uint8
        """A direction changes its tones as it changes those of G_texture's draw."""
        texels = torch.from_numpy(np.array(self._image().convert("RGB")))
        if not edits:
            return texels
        guidance, steps = model.manifest.guidance, model.manifest.steps
        sources = [Source(self.label, self.seed, guidance, steps, each) for each in ((), edits)]
        plain, edited = model.sample(model.texture_for(guidance, steps), sources)[:, None, :3].cpu()
        return to_texels(to_tones(texels[None]) + unfold_cells(spread(edited - plain)))[0]

    def arrays(self) -> Arrays:
        return {
            "draw": np.array([self.label, self.seed], np.int64),
            "noise": self.noise,
            "rest": self.rest,
            "turns": self.turns,
            "jpeg": np.frombuffer(self.jpeg, np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], model: Model) -> "Likeness":
        """They may come from anyone's file. Raises ValueError."""
        latent, joints = (model.decoder.config.latent_dims,), model.decoder.config.joints
        floats = {"noise": latent, "rest": latent, "turns": (joints, 3)}
        kinds: dict[str, tuple[type, tuple[int, ...]]] = {"draw": (np.int64, (2,))}
        kinds |= {name: (np.float32, shape) for name, shape in floats.items()}
        if set(arrays) != {*kinds, "jpeg"}:
            raise ValueError("it does not hold the parts of a likeness")
        for name, kind in kinds.items():
            if (arrays[name].dtype.type, arrays[name].shape) != kind:
                raise ValueError(f"its {name} has the wrong size or type")
        if not all((np.abs(arrays[name]) < _LARGEST).all() for name in floats):
            raise ValueError("it holds numbers that are out of range")
        label, seed = arrays["draw"].tolist()
        if not 0 <= label < len(model.manifest.names) or seed < 0:
            raise ValueError("its class or seed is out of range")
        noise, rest, turns = (arrays[name] for name in floats)
        likeness = cls(label, noise, rest, turns, seed, arrays["jpeg"].tobytes())
        try:
            image = likeness._image()
            if image.size != (model.upscaler.config.size,) * 2:
                raise ValueError("its coat has the wrong size")
            image.load()
        except (OSError, Image.DecompressionBombError) as error:
            raise ValueError("its coat is not a whole JPEG") from error
        return likeness

    def _image(self) -> Image.Image:
        return Image.open(io.BytesIO(self.jpeg), formats=["JPEG"])
