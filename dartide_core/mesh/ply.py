"""A cloud of points as an ASCII PLY file."""

import io

import numpy as np
from numpy.typing import NDArray

from dartide_core.mesh.raster import Floats


def ply(
    points: Floats,  # [M, 3]
    normals: Floats,  # [M, 3]
    colours: NDArray[np.uint8],  # [M, 3]
    features: Floats,  # [M, D]
    comment: str,
) -> bytes:
    floats = ["x", "y", "z", "nx", "ny", "nz"]
    properties = [
        *(f"float {name}" for name in floats),
        *(f"uchar {name}" for name in ("red", "green", "blue")),
        *(f"float f_{index}" for index in range(features.shape[1])),
    ]
    header = [
        "ply",
        "format ascii 1.0",
        *(f"comment {line}" for line in comment.splitlines()),
        f"element vertex {len(points)}",
        *(f"property {each}" for each in properties),
        "end_header\n",
    ]
    file = io.BytesIO()
    file.write("\n".join(header).encode("ascii", "replace"))
    np.savetxt(file, np.hstack([points, normals, colours, features]), "%.7g")
    return file.getvalue()
