// The 3D view and its own controls: clips, time and looks.
/** @import { Look } from "./figure.js" */
/** @import { Animal } from "./types" */
import { choose, fillChoices, find, icon, iconButton, titled } from "./dom.js";
import { Figure } from "./figure.js";
import { Stage } from "./stage.js";

const STILL = "pose"; // the clip that holds the sampled articulation
/** @type {Look[]} */
const LOOKS = ["clay", "wireframe", "skeleton"];

const clips = find("div", "clips");
const play = find("button", "play");
const time = find("input", "time");

export class Viewer {
  #stage = new Stage(find("canvas", "canvas"), () => this.#advance());
  /** @type {Figure | null} */
  #figure = null;
  /** @type {Set<Look>} */
  #looks = new Set();
  #kind = "";
  #clipName = STILL;
  #phase = 0;
  /** When the last frame was drawn, or null while paused. @type {number | null} */
  #clock = null;

  constructor() {
    play.onclick = () => this.#setPlaying(this.#clock === null);
    time.oninput = () => {
      this.#phase = time.valueAsNumber;
      this.#setPlaying(false);
    };
    const frame = iconButton("frame", "Frame the animal", () => this.#stage.home());
    find("div", "looks").append(...LOOKS.map((look) => this.#lookButton(look)), frame);
  }

  /** The camera, clip and time stay, so that only the edit is seen to change. @param {Animal} animal */
  async show({ file, recipe }) {
    const [old, figure] = [this.#figure, await Figure.load(file)];
    const names = figure.animations.map((clip) => clip.name);
    if (String(names) !== String(old?.animations.map((clip) => clip.name))) {
      const label = (/** @type {string} */ name) => titled(name.replace(/_loop$/, ""));
      fillChoices(clips, names, (name) => this.select(name), label);
    }
    this.#figure = figure;
    if (!old || !names.includes(this.#clipName)) this.select(STILL);
    choose(clips, this.#clipName);
    figure.dress(this.#looks);
    old?.removeFromParent();
    this.#stage.scene.add(figure);

    const [kind, bounds] = [JSON.stringify([recipe.species, recipe.variant]), figure.bounds];
    if (kind !== this.#kind || !this.#stage.holds(bounds)) this.#stage.frame(bounds);
    this.#kind = kind;
    find("div", "looks").hidden = false;
    find("div", "transport").hidden = !names.length;
    this.#stage.draw();
    old?.release(); // Only now, or its shaders would be compiled again for the new one.
  }

  /** Plays a clip, if the animal has it. @param {string} name */
  select(name) {
    if (!this.#figure?.animations.some((clip) => clip.name === name)) return;
    [this.#clipName, this.#phase] = [name, 0];
    choose(clips, name);
    play.disabled = time.disabled = name === STILL;
    this.#setPlaying(name !== STILL);
  }

  /** Turns to a clip in which a change of this factor can be seen. @param {string} factor */
  reveal(factor) {
    const still = this.#clipName === STILL;
    if (factor === "articulation" && !still) this.select(STILL);
    if (factor === "motion" && still) this.select("walk_loop");
  }

  /** @param {boolean} playing */
  #setPlaying(playing) {
    this.#clock = playing ? performance.now() : null;
    play.ariaLabel = playing ? "Pause" : "Play";
    play.replaceChildren(icon(playing ? "pause" : "play"));
    this.#stage.requestDraw();
  }

  #advance() {
    const clip = this.#figure?.animations.find(({ name }) => name === this.#clipName);
    if (!clip) return;
    if (this.#clock !== null) {
      const now = performance.now();
      this.#phase = (this.#phase + (now - this.#clock) / 1000 / clip.duration) % 1;
      this.#clock = now;
      this.#stage.requestDraw();
    }
    time.valueAsNumber = this.#phase;
    this.#figure?.pose(clip, this.#phase);
  }

  /** @param {Look} look */
  #lookButton(look) {
    const button = iconButton(look, titled(look), () => {
      if (!this.#looks.delete(look)) this.#looks.add(look);
      button.ariaPressed = String(this.#looks.has(look));
      this.#figure?.dress(this.#looks);
      this.#stage.requestDraw();
    });
    return Object.assign(button, { ariaPressed: "false" });
  }
}
