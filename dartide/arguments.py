"""The commands and their options. It imports no library, so that `--help` answers at once."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import NoReturn

_ENGINES = "mesh", "points"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"dartide: {message} (see `{self.prog} --help`)\n")


def parser() -> ArgumentParser:
    root = _Parser(prog="dartide", description="Generate textured, rigged quadrupeds.")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, model: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if model:
            sub.add_argument("--model", type=Path, metavar="DIR", help="default: the bundled one")
        return sub

    generate = command("generate", "write animals to a folder")
    add = generate.add_argument
    add("species", nargs="*", metavar="SPECIES", help="`dartide model` lists them")
    add("--request", type=Path, metavar="FILE", help="a .json, .jsonl or .csv file of requests")
    add("--fresh", action="store_true", help="draw new seeds; default: resume an earlier run")
    add("--engine", metavar="mesh|points", help="points makes static objects (default: mesh)")
    add("--mesh", type=Path, metavar="FILE", help="a fixed shape, which the points engine colours")
    holder = "a GLB that holds the picture or surface that a recipe names"
    add(
        "--input", dest="inputs", action="append", default=[], type=Path, metavar="GLB", help=holder
    )

    reconstruct = command("reconstruct", "make the animal in a picture")
    add = reconstruct.add_argument
    add("pictures", nargs="+", type=Path, metavar="PICTURE", help="a JPEG, PNG or WebP file")
    add("--species", metavar="NAME", help="default: found in the picture")
    add("--variant", metavar="NAME", help="of that species")
    add("--mask", type=Path, metavar="FILE", help="white on the animal, and black elsewhere")
    add("--box", metavar="L,T,R,B", help="around the animal, in pixels")
    add("--no-refine", dest="refine", action="store_false", help="stop at the first result")

    edit = command("edit", "make earlier animals again, with something changed")
    add = edit.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="a GLB, OBJ or thumbnail")
    factors = "draw these anew: shape, articulation, texture, motion; with --count, N times"
    add("--redraw", action="append", metavar="A,B", help=factors)
    similar = "more like this: move only this share of the way to the new draws, from 0 to 1"
    add("--vary", type=float, metavar="SHARE", help=similar)

    interpolate = command("interpolate", "make animals that lie between two earlier ones")
    add = interpolate.add_argument
    for end in ("first", "second"):
        add(end, type=Path, metavar=end.upper(), help="a GLB, OBJ or thumbnail")
    add("--frames", type=int, default=5, metavar="N", help="with both ends (default: 5)")

    for sub in (generate, edit, interpolate):
        _sampling_fields(sub)
    for sub in (generate, reconstruct, edit, interpolate):
        _file_fields(sub)
        _destination(sub)

    _server(command("model", "list a model's species, variants, directions and licence"))
    _output(command("copy-model", "copy a model out, to keep it across upgrades"), "a new folder")

    serve = command("serve", "run the HTTP service, with a worker and Redis")
    api = command("api", "run the HTTP service alone, on DARTIDE_REDIS_URL")
    worker = command("worker", "run a worker alone, on DARTIDE_REDIS_URL")
    for sub in (serve, api):
        others = "default: 127.0.0.1; any other needs DARTIDE_API_KEYS"
        sub.add_argument("--host", metavar="ADDRESS", help=others)
        sub.add_argument("--port", metavar="P", help="default: 8000")
    for sub in (serve, api, worker):
        sub.add_argument("--data", type=Path, metavar="DIR", help="default: dartide-data")
        _esrgan(sub)

    train = command("train", "train a model on a library of animals", model=False)
    add = train.add_argument
    add("library", type=Path, metavar="LIBRARY", help="a folder of <species>/<variant>.glb")
    add("--engine", choices=_ENGINES, default="mesh", type=str.lower, help="default: mesh")
    presets = "quick, default or thesis; for points, quick, default, poster-40m or poster-300m"
    add("--preset", default="default", metavar="NAME", help=presets)
    changes = "a TOML file that changes the preset"
    add("--settings", dest="settings_file", type=Path, metavar="FILE", help=changes)
    earlier = "a model folder, or `bundled`, to which the library is added"
    add("--from", dest="earlier", metavar="MODEL", help=earlier)
    _output(train, "where the model goes; run again to resume")

    add = command("train-encoders", "teach a model to read pictures", model=False).add_argument
    add("folder", type=Path, metavar="MODEL", help="a model folder, which gains a file")
    add("--preset", default="default", metavar="NAME", help="quick or default")
    add("--backgrounds", type=Path, metavar="DIR", help="photographs with no quadruped in them")

    check = command("check", "draw each body of a library beside its fit", model=False)
    check.add_argument("library", type=Path, metavar="LIBRARY", help="as for `train`")
    _output(check, "as for `train`, which then uses these fits")

    evaluate = command("evaluate", "measure a model against a library")
    add = evaluate.add_argument
    add("library", type=Path, metavar="LIBRARY", help="a library, or its prepared set")
    add("--engine", choices=_ENGINES, type=str.lower, help="default: the model's own")
    add("--samples", type=int, metavar="N", help="bodies of each species (default: 64)")
    add("--guidance", metavar="W,W", help="other strengths to measure too")
    add("--inception", metavar="NAME", help="a hub repository or a safetensors file")
    _output(evaluate, "default: evaluation", Path("evaluation"))

    convert = command("convert-0ad", "rebuild the bundled model's library from 0 A.D.", model=False)
    convert.add_argument("archive", type=Path, metavar="PUBLIC_ZIP", help="the game's public.zip")
    _output(convert, "a new folder")

    for sub in (train, check, evaluate):
        guide = "points that guide the template's fit"
        sub.add_argument("--landmarks", type=Path, metavar="FILE", help=guide)
    return root


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) > 256:
        raise ArgumentTypeError("should be from 0 to 256")
    return int(text)


def _sampling_fields(sub: ArgumentParser) -> None:
    add = sub.add_argument_group("what is drawn").add_argument
    add("--count", metavar="N", help="animals of each species (default: 1)")
    add("--seed", metavar="S", help="the first animal's seed (default: random)")
    add("--variant", metavar="NAME", help="default: follows from the seed")
    add("--edit", action="append", metavar="NAME=S", help="move along a direction, from -1 to 1")
    add("--morphs", action="append", metavar="A,B", help="shape directions, as morph targets")
    add("--guidance", metavar="W", help="0 is unguided (default: the model's)")
    add("--steps", metavar="N", help="the sampler's steps (default: the model's)")
    add("--set", action="append", metavar="FIELD=VALUE", help="any field: texture.species=zebra")


def _file_fields(sub: ArgumentParser) -> None:
    add = sub.add_argument_group("what is written").add_argument
    add("--name", metavar="TEXT", help="of the files (default: <species>-<seed>, or the picture's)")
    formats = "glb (default), obj, skeleton, ply, turntable, or thumbnail with a contact sheet"
    add("--format", dest="formats", action="append", metavar="A,B", help=formats)
    clips = "of idle_loop, walk_loop, run_loop (the default), feed, attack, death; or all, or none"
    add("--clips", action="append", metavar="A,B", help=clips)
    add("--root-motion", action="store_true", default=None, help="default: gaits stay in place")
    add("--height", metavar="METRES", help="default: the animal's natural height")
    add("--triangles", metavar="N", help="the most that a mesh may have; 500 or more")
    lods = "a file for each budget; alone, 5000,1500,500"
    add("--lods", action="append", nargs="?", const="true", metavar="N,N", help=lods)
    add("--normal-map", action=BooleanOptionalAction, help="default: to 2000 triangles")
    add("--atlas", metavar="mirrored|unique", help="unique has no overlap (default: mirrored)")
    add("--texture-size", metavar="N", help="a power of two (default: the model's)")
    add("--image-format", metavar="jpeg|png", help="of the coat (default: jpeg)")


def _destination(sub: ArgumentParser) -> None:
    _server(sub)
    _esrgan(sub)
    sub.add_argument("--fp32", action="store_true", help="default: half precision where it is fast")
    pool = "processes that encode files, to keep up with a GPU (default: 0)"
    sub.add_argument("--exporters", type=_count, default=0, metavar="N", help=pool)
    _output(sub, "default: out", Path("out"))


def _server(sub: ArgumentParser) -> None:
    remote = "use a running service; its key, if it wants one, is read from DARTIDE_API_KEY"
    sub.add_argument("--server", metavar="URL", help=remote)


def _esrgan(sub: ArgumentParser) -> None:
    larger = "a Real-ESRGAN checkpoint, for coats larger than the model's own"
    sub.add_argument("--esrgan", type=Path, metavar="FILE", help=larger)


def _output(sub: ArgumentParser, help: str, default: Path | None = None) -> None:
    sub.add_argument(
        "-o", "--out", type=Path, metavar="DIR", default=default, required=not default, help=help
    )
