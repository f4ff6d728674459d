// The three.js scene around an animal: camera, lights and ground. It draws only when asked.
import * as THREE from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

const FIELD_OF_VIEW = 28; // degrees
const HOME = new THREE.Vector3(0.86, 0.2, 0.55).normalize(); // from the animal to the camera
const SUN = new THREE.Vector3(0.45, 1, 0.6).normalize();
const TURN = 0.15; // radians for a key
const ZOOM = 0.9;

export class Stage {
  scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW);
  #sun = new THREE.DirectionalLight(0xfff8ee, 1.9);
  #ground = ground();
  #box = new THREE.Box3(); // that was last framed
  #renderer;
  #controls;
  #requested = false;
  #beforeDraw;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => void} beforeDraw
   */
  constructor(canvas, beforeDraw) {
    this.#beforeDraw = beforeDraw;
    this.#renderer = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.#renderer.shadowMap.enabled = true;

    this.#sun.castShadow = true;
    this.#sun.shadow.mapSize.set(1024, 1024);
    this.#sun.shadow.radius = 4;
    const rim = new THREE.DirectionalLight(0xdce8ff, 1.1);
    rim.position.set(-1, 0.5, -0.8);
    const sky = new THREE.HemisphereLight(0xf2f5ff, 0x8f8574, 1.7);
    this.scene.add(sky, rim, this.#sun, this.#sun.target, this.#ground);

    this.#camera.position.copy(HOME);
    this.#controls = new OrbitControls(this.#camera, canvas);
    this.#controls.addEventListener("change", () => this.requestDraw());
    canvas.addEventListener("keydown", (event) => this.#onKey(event));
    canvas.addEventListener("webglcontextrestored", () => this.requestDraw());
    new ResizeObserver(() => this.#resize()).observe(canvas);
  }

  requestDraw() {
    if (this.#requested) return;
    this.#requested = true;
    requestAnimationFrame(() => {
      this.#requested = false;
      this.draw();
    });
  }

  draw() {
    this.#beforeDraw();
    this.#renderer.render(this.scene, this.#camera);
  }

  /** Whether a box is near enough to the framed one for the camera to stay. @param {THREE.Box3} box */
  holds(box) {
    const slack = 0.1 * this.#box.min.distanceTo(this.#box.max);
    return box.min.distanceTo(this.#box.min) < slack && box.max.distanceTo(this.#box.max) < slack;
  }

  /** Fills the view with a box, from the present side unless another is given. */
  frame(box = this.#box, side = this.#camera.position.clone().sub(this.#controls.target)) {
    if (box.isEmpty()) return;
    this.#box = box;
    const { center, radius } = box.getBoundingSphere(new THREE.Sphere());
    const halfHeight = Math.tan(THREE.MathUtils.degToRad(FIELD_OF_VIEW / 2));
    const distance = (0.98 * radius) / (halfHeight * Math.min(1, this.#camera.aspect));
    this.#camera.position.copy(side).setLength(distance).add(center);
    Object.assign(this.#camera, { near: radius / 50, far: radius * 50 }).updateProjectionMatrix();
    Object.assign(this.#controls, { minDistance: radius / 2, maxDistance: radius * 20 });
    this.#controls.target.copy(center);
    this.#controls.update();

    const r = 1.6 * radius;
    this.#sun.position
      .copy(SUN)
      .setLength(2 * r)
      .add(center);
    this.#sun.target.position.copy(center);
    this.#sun.shadow.normalBias = radius / 60;
    const reach = { left: -r, right: r, top: r, bottom: -r, near: r / 2, far: 5 * r };
    Object.assign(this.#sun.shadow.camera, reach).updateProjectionMatrix();
    this.#ground.scale.setScalar(r);
    this.#ground.position.set(0, 0, center.z);
    this.requestDraw();
  }

  home() {
    this.frame(this.#box, HOME);
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.#renderer.domElement;
    if (!width || !height) return;
    this.#renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    this.#camera.aspect = width / height;
    this.frame();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const action = {
      ArrowLeft: () => this.#controls.rotateLeft(-TURN),
      ArrowRight: () => this.#controls.rotateLeft(TURN),
      ArrowUp: () => this.#controls.rotateUp(TURN),
      ArrowDown: () => this.#controls.rotateUp(-TURN),
      "+": () => this.#controls.dollyIn(ZOOM),
      "=": () => this.#controls.dollyIn(ZOOM),
      "-": () => this.#controls.dollyOut(ZOOM),
      Home: () => this.home(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}

/** A disc of radius 1 that takes the shadow, under a grid that fades toward its edge. */
function ground() {
  const shade = new THREE.ShadowMaterial({ opacity: 0.26, depthWrite: false });
  const disc = new THREE.Mesh(new THREE.CircleGeometry(1, 32).rotateX(-Math.PI / 2), shade);
  disc.receiveShadow = true;

  const cells = 6; // from the middle to the edge
  const points = [];
  for (let a = -cells; a <= cells; a++) {
    for (let b = -cells; b < cells; b++) {
      points.push(a, 0, b, a, 0, b + 1, b, 0, a, b + 1, 0, a);
    }
  }
  const position = new THREE.Float32BufferAttribute(
    points.map((x) => x / cells),
    3,
  );
  const colours = Array.from({ length: position.count }, (_, i) => {
    return [0, 0, 0, 0.2 * Math.max(0, 1 - Math.hypot(position.getX(i), position.getZ(i)))];
  });
  const lines = new THREE.BufferGeometry()
    .setAttribute("position", position)
    .setAttribute("color", new THREE.Float32BufferAttribute(colours.flat(), 4));
  const ink = new THREE.LineBasicMaterial({ vertexColors: true, transparent: true });
  return disc.add(new THREE.LineSegments(lines, ink));
}
