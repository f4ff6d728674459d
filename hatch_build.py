"""Puts the studio's JavaScript libraries into every wheel and editable install.

Deno is the npm client because it comes as a Python wheel, so that installing needs no Node.js.
`deno.lock` pins each package by its hash.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STUDIO = "services/api/dartide_api/studio"
LIBRARIES = f"{STUDIO}/page/libraries"
USED = (
    "@fontsource-variable/inter/LICENSE",
    "@fontsource-variable/inter/files/inter-latin-wght-normal.woff2",
    "three/LICENSE",
    "three/build/three.core.js",
    "three/build/three.module.js",
    "three/examples/jsm/controls/OrbitControls.js",
    "three/examples/jsm/loaders/GLTFLoader.js",
    "three/examples/jsm/utils/BufferGeometryUtils.js",
    "three/examples/jsm/utils/SkeletonUtils.js",
)
# By itself Deno would not trust a company's proxy that the system trusts.
DENO_SETTINGS = {"DENO_TLS_CA_STORE": "mozilla,system", "DENO_NO_UPDATE_CHECK": "1"}


class StudioLibraries(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name in ("package.json", "deno.lock"):
                shutil.copy(Path(self.root, STUDIO, name), folder)
            install = ["deno", "install", "--frozen", "--quiet"]  # A build has it on its PATH.
            subprocess.run(install, cwd=folder, env=DENO_SETTINGS | dict(os.environ), check=True)
            for name in USED:
                target = Path(self.root, LIBRARIES, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(Path(folder, "node_modules", name), target)
        build_data["artifacts"].append(f"/{LIBRARIES}/")
