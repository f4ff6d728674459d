// The species picker and the grid of candidates.
/** @import { Api } from "./api.js" */
/** @import { Session } from "./session.js" */
/** @import { Animal, Recipe } from "./types" */
import { choose, element, fillChoices, find, titled } from "./dom.js";
import { kindName } from "./factors.js";
import { Latest } from "./latest.js";
import { report, setStatus } from "./messages.js";
import { lookalikes, relatives } from "./recipes.js";

const COUNTS = { mesh: 8, points: 4 };

const picker = find("div", "species");
const variants = find("select", "variant");
const more = find("button", "more");
const similar = find("button", "similar");
const grid = find("div", "candidates");

export class Candidates {
  #latest = new Latest((busy) => {
    grid.ariaBusy = String(busy);
    setStatus("candidates", busy && "Drawing candidates…");
  });
  /** @type {{ recipe: Recipe, button: HTMLButtonElement, url: string }[]} */
  #cells = [];
  #species = "";
  #openSpecies = "";
  #api;
  #session;

  /** @param {Api} api @param {Session} session */
  constructor(api, session) {
    this.#api = api;
    this.#session = session;
    const length = COUNTS[session.model.engine];
    grid.append(...Array.from({ length }, () => element("div", { className: "empty" })));
    fillChoices(picker, session.model.species, (species) => this.pick(species, true));
    variants.onchange = () => this.#draw(true);
    more.onclick = () => this.#draw(false);
    similar.onclick = () => this.#draw(false, true);
    session.watch((recipe) => this.#follow(recipe));
  }

  /** @param {string} species @param {boolean} openFirst */
  pick(species, openFirst) {
    this.#species = species;
    choose(picker, species);
    picker
      .querySelector("label:has(:checked)")
      ?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const names = this.#session.model.variants[species];
    variants.replaceChildren(new Option("Any variant"), ...names.map((n) => new Option(titled(n))));
    variants.hidden = names.length < 2;
    more.disabled = false;
    this.#draw(openFirst);
  }

  /** A link or an undo may open another species. @param {Recipe} recipe */
  #follow(recipe) {
    similar.hidden = recipe.engine !== "mesh";
    const changed = recipe.species !== this.#openSpecies;
    this.#openSpecies = recipe.species;
    if (changed && recipe.species !== this.#species) this.pick(recipe.species, false);
    for (const cell of this.#cells)
      cell.button.ariaCurrent = String(cell.recipe.seed === recipe.seed);
  }

  /** @param {boolean} openFirst */
  #draw(openFirst, alike = false) {
    this.#latest.run(async () => {
      const { recipe, locks, model } = this.#session;
      const variant = model.variants[this.#species][variants.selectedIndex - 1] ?? null;
      const { engine } = model;
      const wanted = { species: this.#species, variant };
      try {
        let request = recipe ? relatives(recipe, locks, wanted, model) : { ...wanted, engine };
        if (recipe && alike) request = lookalikes(recipe, locks, model);
        const animals = await this.#api.make(request, "thumbnail", COUNTS[engine]);
        if (this.#latest.overtaken) return;
        this.#fill(animals);
        if (openFirst) this.#session.open(animals[0].recipe);
      } catch (error) {
        report(error, "Try again", () => this.#draw(openFirst, alike));
      }
    });
  }

  /** @param {Animal[]} animals */
  #fill(animals) {
    for (const { url } of this.#cells) URL.revokeObjectURL(url);
    this.#cells = animals.map(({ recipe, file }, index) => {
      const url = URL.createObjectURL(file);
      const title = kindName(recipe, this.#session.model);
      const onclick = () => this.#session.open(recipe);
      const ariaLabel = `Candidate ${index + 1}: ${title}`;
      const picture = element("img", { src: url, alt: "" });
      return { recipe, url, button: element("button", { ariaLabel, title, onclick }, picture) };
    });
    grid.replaceChildren(...this.#cells.map((cell) => cell.button));
  }
}
