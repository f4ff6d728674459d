"""An evaluation as one HTML page, and as a Markdown table."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib import resources

from jinja2 import Environment, StrictUndefined
from PIL import Image

from dartide_training.evaluation.figures import Figures, Pictures, Report, Shapes, Species

Row = dict[str, str]


def page(report: Report, gallery: Mapping[str, Sequence[tuple[str, Image.Image]]]) -> str:
    """It holds its pictures, and loads nothing."""
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters["address"] = _address
    template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
    own = report.sweep[0]
    species = [{"species": name} | _ampcd(s) | _distances(s) for name, s in own.species.items()]
    return environment.from_string(template).render(
        report=report, counts=counts(report), sweep=_sweep(report), species=species, gallery=gallery
    )


def summary(report: Report) -> str:
    """A column for each strength of guidance."""
    rows = _sweep(report)
    cells = [[name, *(row[name] for row in rows)] for name in rows[0]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    table = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells]
    return "\n".join([*table, "", counts(report), report.caveat])


def counts(report: Report) -> str:
    own = report.sweep[0]
    sets: dict[str, Shapes | Pictures]
    sets = {"meshes": own.shapes, "coats": own.coats, "renders": own.renders}
    pairs = ", ".join(f"{s.samples} {name} against {s.originals}" for name, s in sets.items())
    left_out = ", ".join(report.unmeasured)
    return (
        f"Samples against the library's: {pairs}. Variety and nearness take {report.compared} of "
        "each species, and give the median (and the least)."
        + (
            f" Not measured, since the model or the library lacks them: {left_out}."
            * bool(left_out)
        )
    )


def _sweep(report: Report) -> list[Row]:
    return [
        {"guidance": f"{each.guidance:g}"} | _ampcd(each) | _pictures(each) | _distances(each)
        for each in report.sweep
    ]


def _ampcd(figures: Figures | Species) -> Row:
    shapes = figures.shapes
    terms = f"{1000 * shapes.fidelity:.2f} + {1000 * shapes.coverage:.2f}"
    return {"AMPCD x 1000": f"{1000 * shapes.ampcd:.2f}", "fidelity + coverage": terms}


def _pictures(figures: Figures) -> Row:
    row = {}
    for name, scores in {"coats": figures.coats, "renders": figures.renders}.items():
        row[f"FID of {name}"] = "none" if scores.fid is None else f"{scores.fid:.1f}"
        row[f"KID of {name} x 1000"] = "none" if scores.kid is None else f"{1000 * scores.kid:.1f}"
    return row


def _distances(figures: Figures | Species) -> Row:
    return {
        f"{measure} of {part}": f"{spread.median:.2f} ({spread.least:.2f})"
        for measure, each in {"variety": figures.variety, "nearness": figures.nearness}.items()
        for part, spread in {"shape, %": each.shape, "coat, /255": each.coat}.items()
    }


def _address(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "webp", quality=85)
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
