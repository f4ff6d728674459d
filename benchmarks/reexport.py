"""In Blender: `reexport.py FILE FOLDER` saves one rigged GLB again under other conventions."""

import math
import sys
from pathlib import Path

import bpy


def load(path: str, scale: float, degrees: float) -> None:
    """Scaled, and turned about the vertical, by a parent as an artist would add one."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path, disable_bone_shape=True)
    roots = [each for each in bpy.data.objects if each.parent is None]
    bpy.ops.object.empty_add(rotation=(0, 0, math.radians(degrees)))
    bpy.context.object.scale = (scale,) * 3
    for root in roots:
        root.parent = bpy.context.object
    for armature in bpy.data.armatures:
        armature.pose_position = "REST"


def main(path: str, folder: Path) -> None:
    load(path, 100, 90)
    for armature in bpy.data.armatures:
        for number, bone in enumerate(armature.bones):
            bone.name = f"Bone.{number:03}"
    file = str(folder / "centimetres, z up, sideways, numbered bones.glb")
    bpy.ops.export_scene.gltf(filepath=file, export_yup=False, export_animations=False)

    load(path, 1, 215)
    file = str(folder / "turned 215 degrees, no bones.glb")
    bpy.ops.export_scene.gltf(filepath=file, export_skins=False, export_animations=False)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
