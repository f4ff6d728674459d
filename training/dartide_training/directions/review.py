"""A contact sheet of each named direction at both ends of its range."""

from pathlib import Path

from dartide_core.pipelines.generator import Generator
from dartide_core.spec import parse_request, resolve
from dartide_training.sheets import draw, save_sheet


def review_directions(folder: Path, path: Path) -> None:
    generator, cells = Generator(folder, "cpu"), []
    manifest, template = generator.manifest, generator.model.template
    by_name = {each.name: each for each in manifest.directions or manifest.components[:1]}
    for place, (name, direction) in enumerate(by_name.items()):
        request: dict[str, object] = {
            "species": direction.species or manifest.species[place % len(manifest.species)],
            "variant": direction.variants and direction.variants[0],
            "seed": place,
            "clips": [],
        }
        requests = (parse_request(request | {"edits": {name: strength}}) for strength in (-1, 1))
        ends = generator.generate(resolve(each, manifest)[0] for each in requests)
        for sign, animal in zip("-+", ends, strict=True):
            surface = animal.posed[template.corner_vertex], template.corner_faces
            picture = draw(*surface, template.corner_uv, animal.coat, frame=ends[1].posed, size=200)
            cells.append((f"{name} {sign}1", picture))
    save_sheet(cells, path)
