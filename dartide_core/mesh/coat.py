"""A coat, or a normal map, as an image file."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from simplejpeg import encode_jpeg

from dartide_core.spec.fields import ImageFormat


@dataclass(frozen=True)
class CoatFile:
    data: bytes
    format: ImageFormat

    @classmethod
    def encode(
        cls, texels: NDArray[np.uint8], format: ImageFormat, quality: int = 90
    ) -> "CoatFile":
        """Compress texels [H, W, 3]. The quality is a JPEG's."""
        if format == "jpeg":  # Pillow would hold the GIL, and stall the threads that sample.
            # Full-resolution chroma keeps the colours of neighbouring charts apart.
            return cls(encode_jpeg(np.ascontiguousarray(texels), quality, "RGB", "444"), format)
        file = io.BytesIO()
        Image.fromarray(texels).save(file, format, compress_level=3)
        return cls(file.getvalue(), format)

    @property
    def suffix(self) -> str:
        return ".jpg" if self.format == "jpeg" else ".png"
