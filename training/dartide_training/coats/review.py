"""A contact sheet of what the coat networks make."""

from pathlib import Path

from dartide_core.diffusion.denoiser import Denoiser
from dartide_core.networks.tones import to_texels
from dartide_core.networks.upscaler import Upscaler
from dartide_training.prepared import Prepared
from dartide_training.sheets import draw, save_sheet

SEEDS = 4
STEPS = 8


def save_coat_sheet(
    prepared: Prepared, texture: Denoiser, upscaler: Upscaler | None, path: Path
) -> None:
    """Each body in a few generated coats. Without an upscaler they stay small."""
    template, cells = prepared.template, []
    for label, name in enumerate(prepared.names):
        labels, seeds = [label] * SEEDS, range(label * SEEDS, (label + 1) * SEEDS)
        maps, looks = texture.sample(labels, seeds, 0, STEPS), texture.choose_looks(labels, seeds)
        coats = upscaler.paint(maps, looks) if upscaler else to_texels(maps[:, :3])
        corners = prepared.vertices[label][template.corner_vertex]
        for coat in coats.cpu().numpy():
            picture = draw(corners, template.corner_faces, template.corner_uv, coat)
            cells.append((" ".join(name), picture))
    save_sheet(cells, path, columns=3 * SEEDS)
