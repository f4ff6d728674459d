"""Runs three.js, Blender and Godot on files, and compares what they see with our own arrays.

Each importer takes {path: [(clip name, seconds), ...]} and gives one report for each file.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from playback import played
from scipy.spatial import KDTree

from benchmarks.outside import BLENDER_PYTHON, TOOLS, in_browser

ROOT = TOOLS.parents[1]
MILLIMETRE = 1e-3
FRAME_RATE = 30
# By default Godot thins out a clip's keys, which moves a large animal's feet by a centimetre.
KEEP_KEYS = """[remap]
importer="scene"
[params]
_subresources={"nodes": {"PATH:AnimationPlayer": {"optimizer/enabled": false}}}
"""


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)


def succeed(*command):
    done = run(*command)
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    return output


def in_three_js(moments):
    with tempfile.TemporaryDirectory() as folder:
        for index, path in enumerate(moments):
            shutil.copyfile(path, Path(folder, f"{index:03}.glb"))
        return in_browser(TOOLS / "import.js", Path(folder), moments=list(moments.values()))


def in_blender(moments):
    with tempfile.TemporaryDirectory() as folder:
        asked, result = Path(folder, "moments.json"), Path(folder, "result.json")
        asked.write_text(json.dumps({str(path): each for path, each in moments.items()}))
        succeed(BLENDER_PYTHON, TOOLS / "blender_probe.py", asked, result)
        return json.loads(result.read_text())


def in_godot(moments):
    """The files are dropped into an empty project, whose editor imports them."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        (project / "project.godot").write_text("config_version=5\n")
        asked = {path.name: each for path, each in moments.items()}
        (project / "moments.json").write_text(json.dumps(asked))
        shutil.copy(TOOLS / "godot_probe.gd", project)
        for path in moments:
            shutil.copy(path, project)
            (project / f"{path.name}.import").write_text(KEEP_KEYS)
        for task in ["--import"], ["--quit-after", 100, "--script", "godot_probe.gd"]:
            output = succeed("godot", "--headless", "--path", project, *task)
            assert "ERROR" not in output, output
        return json.loads((project / "result.json").read_text())


def moments_of(clips):
    """Two frames of each clip."""
    return [
        (clip.name, int(share * clip.times[-1] * FRAME_RATE) / FRAME_RATE)
        for clip in clips
        for share in (0.3, 0.8)
    ]


def nearest(points, vertices):
    """Importers split and reorder vertices. Find each of theirs among ours, within 1 mm."""
    distances, index = KDTree(vertices).query(points)
    assert distances.max() < MILLIMETRE
    assert KDTree(points).query(vertices)[0].max() < MILLIMETRE
    return index


def worst_error(seen, animal, clips):
    """In metres, over every vertex at `moments_of(clips)`."""
    index, named = nearest(seen["rest"], animal.body.vertices), {c.name: c for c in clips}
    return max(
        np.linalg.norm(theirs - played(animal, named[name], seconds)[index], axis=1).max()
        for theirs, (name, seconds) in zip(seen["posed"], moments_of(clips), strict=True)
    )


def parents_of(template):
    names = template.joint_names
    return {n: names[p] if p >= 0 else None for n, p in zip(names, template.parents, strict=True)}
