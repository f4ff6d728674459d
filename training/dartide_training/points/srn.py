"""Reads posed views in the layout of SRN's ShapeNet renders, and says what is wrong with them.

An object's folder holds `intrinsics.txt`, `rgb/NAME.png` and `pose/NAME.txt`. A pose is a
camera-to-world matrix, with OpenCV's axes.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from dartide_core.mesh.raster import Floats
from dartide_core.points.rays import Camera
from dartide_core.spec.errors import DartideError
from dartide_training.library import Name
from dartide_training.points.autodecoder import HELD_OUT
from dartide_training.points.views import Views

PICTURES = ".png", ".jpg", ".jpeg"
FEWEST_VIEWS = 6 + HELD_OUT
LARGEST = 256  # pixels; larger pictures are reduced


def find_objects(library: Path) -> dict[Name, Path]:
    """LIBRARY/<class>/<object>/, or LIBRARY/<object>/ for one class with the library's name."""
    found: dict[Name, Path] = {}
    for pattern in "*/rgb", "*/pose", "*/*/rgb", "*/*/pose":
        for folder in (each.parent for each in library.glob(pattern) if each.is_dir()):
            if not any(part.startswith(".") for part in folder.relative_to(library).parts):
                name = folder.parent.resolve().name.strip().lower(), folder.name.strip().lower()
                if found.setdefault(name, folder) != folder:
                    raise DartideError(f"{found[name]} and {folder} would both be {'/'.join(name)}")
    return dict(sorted(found.items()))


def read_views(folder: Path) -> tuple[list[str], Views]:
    """Each view's name, and the views. Raises DartideError, naming every faulty view."""
    pictures, poses = _by_stem(folder / "rgb", PICTURES), _by_stem(folder / "pose", [".txt"])
    focal, column, row, width = _intrinsics(folder / "intrinsics.txt")
    faults = dict.fromkeys(sorted(pictures.keys() - poses), "no camera in pose/")
    faults |= dict.fromkeys(sorted(poses.keys() - pictures), "no picture in rgb/")
    names, cameras, pixels = sorted(pictures.keys() & poses), [], []
    for name in names:
        try:
            pose = _pose(poses[name])
            cameras.append(
                Camera(pose[:3, :3], pose[:3, 3], np.array([focal, column, row]) / width)
            )
            pixels.append(_picture(pictures[name], width))
        except ValueError as error:
            faults[name] = str(error)
    refuse(folder, faults)
    if len(names) < FEWEST_VIEWS:
        raise DartideError(f"{folder} has {len(names)} views, and needs {FEWEST_VIEWS}")
    return names, Views(tuple(cameras), np.stack(pixels)[None])


def refuse(folder: Path, faults: dict[str, str]) -> None:
    views: dict[str, list[str]] = {}
    for name, fault in faults.items():
        views.setdefault(fault, []).append(name)
    if views:
        listed = (f"view {', '.join(names)}: {fault}" for fault, names in views.items())
        raise DartideError(f"{folder}: {'; '.join(listed)}")


def _by_stem(folder: Path, suffixes: Iterable[str]) -> dict[str, Path]:
    files = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    return {path.stem: path for path in files}


def _numbers(path: Path) -> Floats:
    try:
        return np.array(path.read_text("utf-8-sig").replace(",", " ").split(), float)
    except (OSError, ValueError):
        return np.zeros(0)


def _intrinsics(path: Path) -> tuple[float, float, float, int]:
    """The focal length, the principal point and a zero; two lines unused; the height and width."""
    numbers = _numbers(path)
    if not path.is_file():
        raise DartideError(f"{path} is missing, so no view there has a camera")
    if len(numbers) < 10 or not np.isfinite(numbers).all() or numbers[[0, 8, 9]].min() <= 0:
        raise DartideError(f"{path} should hold: focal cx cy 0 / 0 0 0 / 1 / height width")
    if numbers[8] != numbers[9]:
        raise DartideError(f"{path} gives pictures that are not square")
    return numbers[0], numbers[1], numbers[2], int(numbers[9])


def _pose(path: Path) -> Floats:
    numbers = _numbers(path)
    if len(numbers) != 16 or not np.isfinite(numbers).all():
        raise ValueError("the pose is not 16 finite numbers")
    pose = numbers.reshape(4, 4)
    axes = pose[:3, :3]
    rigid = np.allclose(axes.T @ axes, np.eye(3), atol=0.01) and np.linalg.det(axes) > 0
    if not (rigid and np.allclose(pose[3], [0, 0, 0, 1], atol=1e-4)):
        raise ValueError("the pose is not a rotation and a translation")
    return pose


def _picture(path: Path, width: int) -> NDArray[np.uint8]:
    """Over white, with coverage. Without transparency, whatever is not white is the object."""
    try:
        with Image.open(path) as file:
            if file.size != (width, width):
                raise ValueError(f"the picture is not {width} x {width}, as intrinsics.txt says")
            image = ImageOps.contain(file.convert("RGBA"), (min(width, LARGEST),) * 2)
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError("the picture cannot be read") from None
    pixels = np.array(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))
    alpha = np.asarray(image)[..., 3]
    pixels[..., 3] = alpha if alpha.min() < 255 else 255 * (pixels[..., :3].min(2) < 243)
    if not 0 < (pixels[..., 3] > 127).mean() < 0.95:
        raise ValueError("the picture shows no object on a white or transparent ground")
    return pixels
