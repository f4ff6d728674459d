// The open animal, its locks and its history.
/** @import { Api } from "./api.js" */
/** @import { Animal, FactorName, Model, Recipe, Request } from "./types" */
import { Latest } from "./latest.js";
import { pruned } from "./recipes.js";

const KEPT = 40; // files, so that undoing is instant

/**
 * @typedef {object} Display
 * @property {(animal: Animal) => Promise<void>} show
 * @property {(busy: boolean) => void} busy
 * @property {(error: unknown, request: Request) => void} failed
 */

export class Session {
  /** What the controls show. It runs ahead of the animal. @type {Recipe | null} */
  recipe = null;
  /** What the viewer shows. @type {Animal | null} */
  animal = null;
  /** @type {Set<FactorName>} */
  locks = new Set();

  /** @type {Recipe[]} */
  #steps = [];
  #step = -1; // that is wanted,
  #shownStep = -1; // and that was last reached
  #changing = false; // while a change is on its way
  /** @type {Map<string, Animal>} */
  #files = new Map();
  /** @type {((recipe: Recipe) => void)[]} */
  #watchers = [];
  #api;
  #display;
  #latest;

  /** @param {Api} api @param {Model} model @param {Display} display */
  constructor(api, model, display) {
    this.model = model;
    this.#api = api;
    this.#display = display;
    this.#latest = new Latest((busy) => {
      this.#announce();
      display.busy(busy);
    });
  }

  /** @param {(recipe: Recipe) => void} watcher Called after every change, once there is a recipe. */
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  /** A new step from any request, such as a link's. @param {Request} request */
  open(request) {
    this.#changing = true;
    this.#fetch(request, true);
  }

  /** A new step from an animal that is already made. @param {Animal} animal */
  adopt(animal) {
    this.#files.set(JSON.stringify(animal.recipe), animal);
    this.open(animal.recipe);
  }

  /**
   * @param {(recipe: Recipe) => Recipe} change
   * @param {boolean} final False while a slider is held, so that a whole drag is one step.
   */
  change(change, final = true) {
    if (!this.recipe) return;
    this.recipe = pruned(change(this.recipe), this.model);
    this.#changing = true;
    this.#fetch(this.recipe, final);
  }

  /** @param {FactorName} factor */
  toggleLock(factor) {
    if (!this.locks.delete(factor)) this.locks.add(factor);
    this.#announce();
  }

  /** @param {1 | -1} direction */
  canTravel(direction) {
    return this.#step + direction in this.#steps;
  }

  /** Undo is -1, and redo 1. @param {1 | -1} direction */
  travel(direction) {
    // Undoing a change that has not arrived yet only takes that change back.
    const step = this.#step + (this.#changing && direction < 0 ? 0 : direction);
    if (!(step in this.#steps)) return;
    [this.#step, this.recipe, this.#changing] = [step, this.#steps[step], false];
    this.#fetch(this.recipe, false);
  }

  /** @param {Request} request @param {boolean} isStep */
  #fetch(request, isStep) {
    this.#latest.run(async () => {
      try {
        const animal = await this.#animalOf(request);
        if (animal !== this.animal) await this.#display.show(animal);
        this.animal = animal;
        if (this.#latest.overtaken) return;
        if (isStep) this.#record(animal.recipe);
        this.#shownStep = this.#step;
      } catch (error) {
        if (this.#latest.overtaken) return;
        this.#step = this.#shownStep;
        this.#display.failed(error, request);
      }
      this.recipe = this.animal?.recipe ?? null;
      this.#changing = false;
    });
    this.#announce();
  }

  /** @param {Request} request */
  async #animalOf(request) {
    const asked = JSON.stringify(request);
    const animal = this.#files.get(asked) ?? (await this.#api.make(request, "glb"))[0];
    // A request without a seed is a new animal each time.
    if ("seed" in request) this.#files.set(asked, animal);
    this.#files.set(JSON.stringify(animal.recipe), animal);
    for (const old of [...this.#files.keys()].slice(0, -KEPT)) this.#files.delete(old);
    return animal;
  }

  /** @param {Recipe} recipe */
  #record(recipe) {
    if (JSON.stringify(recipe) === JSON.stringify(this.#steps[this.#step])) return;
    this.#steps.splice(++this.#step, Infinity, recipe);
  }

  #announce() {
    for (const watcher of this.#watchers) if (this.recipe) watcher(this.recipe);
  }
}
