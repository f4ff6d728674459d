// One loaded GLB: its mesh in any of the viewer's looks, and its clips.
/** @import { GLTF } from "three/addons/loaders/GLTFLoader.js" */
import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

/** @typedef {"clay" | "wireframe" | "skeleton"} Look */

const CLAY = new THREE.MeshStandardMaterial({ color: 0x8d8478, roughness: 0.75 });
const WIRE = new THREE.MeshBasicMaterial({
  color: 0x14171c,
  wireframe: true,
  transparent: true,
  opacity: 0.4,
});

export class Figure extends THREE.Group {
  #mesh;
  #coat;
  #wires;
  #bones;
  #mixer;

  /** @param {Blob} glb */
  static async load(glb) {
    return new Figure(await new GLTFLoader().parseAsync(await glb.arrayBuffer(), ""));
  }

  /** @param {GLTF} gltf */
  constructor({ scene, animations }) {
    super();
    this.animations = animations;
    this.#mixer = new THREE.AnimationMixer(scene);
    this.#mesh = /** @type {THREE.SkinnedMesh} */ (scene.getObjectByProperty("isMesh", true));
    Object.assign(this.#mesh, { castShadow: true, frustumCulled: false });
    this.#coat = /** @type {THREE.MeshStandardMaterial} */ (this.#mesh.material);
    if (this.#coat.map) this.#coat.map.anisotropy = 4;
    this.#wires = Object.assign(this.#mesh.clone(false), { material: WIRE, castShadow: false });
    this.#bones = new THREE.SkeletonHelper(scene);
    this.#bones.setColors(new THREE.Color(0xff7a00), new THREE.Color(0xffe14d));
    this.add(scene, this.#wires, this.#bones);
  }

  /** Of the neutral stand, so that no pose or clip moves the camera. */
  get bounds() {
    const positions = this.#mesh.geometry.getAttribute("position");
    return new THREE.Box3().setFromBufferAttribute(
      /** @type {THREE.BufferAttribute} */ (positions),
    );
  }

  /** @param {Set<Look>} looks */
  dress(looks) {
    this.#mesh.material = looks.has("clay") ? CLAY : this.#coat;
    this.#wires.visible = looks.has("wireframe");
    this.#bones.visible = looks.has("skeleton");
  }

  /** @param {THREE.AnimationClip} clip @param {number} phase From 0 to 1. */
  pose(clip, phase) {
    const action = this.#mixer.clipAction(clip);
    if (!action.isScheduled()) this.#mixer.stopAllAction();
    action.play().time = phase * clip.duration;
    this.#mixer.update(0);
  }

  /** Frees what it holds on the GPU. */
  release() {
    this.removeFromParent();
    const { map, normalMap } = this.#coat;
    const { geometry, skeleton } = this.#mesh;
    for (const part of [map, normalMap, this.#coat, geometry, skeleton, this.#bones])
      part?.dispose();
  }
}
