"""A textured mesh as Wavefront OBJ, with its material and image."""

import io
import re
import zipfile

import numpy as np
from numpy.typing import NDArray

from dartide_core.mesh.coat import CoatFile
from dartide_core.mesh.normals import smooth_normals
from dartide_core.mesh.template import Layout


class ObjWriter:
    """Writes the meshes of one template. OBJ indexes UVs apart, so the mesh stays welded."""

    def __init__(self, template: Layout) -> None:
        self._faces = template.faces
        u, v = template.corner_uv.T
        corners = np.stack([template.faces, template.corner_faces, template.faces], axis=-1) + 1
        self._uv_lines = _lines("vt %.6f %.6f", np.stack([u, 1 - v], axis=1))  # OBJ's V runs up.
        self._face_lines = _lines("f" + " %d/%d/%d" * 3, corners)

    def write(
        self,
        name: str,
        vertices: NDArray[np.float32],  # [V, 3]
        coat: CoatFile,
        comment: str,
    ) -> dict[str, bytes]:
        """The three files by name. They refer to one another by paths within one folder."""
        stem = safe_stem(name)
        remarks = re.split(r"[\r\n]+", comment.replace("\\", "/"))  # "\" would join two lines.
        obj = [
            *(f"# {remark}\n" for remark in remarks),
            f"mtllib {stem}.mtl\no {stem}\n",
            _lines("v %.5f %.5f %.5f", vertices),
            self._uv_lines,
            _lines("vn %.4f %.4f %.4f", smooth_normals(vertices, self._faces)),
            f"usemtl {stem}\ns 1\n",
            self._face_lines,
        ]
        mtl = f"newmtl {stem}\nKd 1 1 1\nKs 0 0 0\nNs 20\nillum 1\nmap_Kd {stem}{coat.suffix}\n"
        return {
            f"{stem}.obj": "".join(obj).encode(),
            f"{stem}.mtl": mtl.encode(),
            f"{stem}{coat.suffix}": coat.data,
        }


def safe_stem(name: str) -> str:
    """Readers of OBJ and MTL split a path at spaces and at "#"."""
    return re.sub(r"[^\w-]", "_", name)


def zipped(files: dict[str, bytes]) -> bytes:
    """An archive whose bytes depend on neither the clock nor the operating system."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zip_file:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # Dated 1 January 1980.
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # Unix, rw-r--r--
            zip_file.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return archive.getvalue()


def _lines(pattern: str, rows: NDArray[np.number]) -> str:
    return (f"{pattern}\n" * len(rows)) % tuple(rows.ravel().tolist())
