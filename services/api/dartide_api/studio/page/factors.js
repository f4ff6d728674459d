// A card for each factor: lock, redraw, borrow, and its directions' sliders.
/** @import { Session } from "./session.js" */
/** @import { Direction, FactorName, Kind, Model, Recipe } from "./types" */
import { element, find, icon, iconButton, titled } from "./dom.js";
import { borrowed, edited, factorsOf, redrawn, sameKind, suits, withDraw } from "./recipes.js";
import { Slider } from "./slider.js";

const NOUNS = { shape: "shape", articulation: "pose", texture: "coat", motion: "motion" };

/** @typedef {(change: (recipe: Recipe) => Recipe, final?: boolean) => void} Change */

/** @type {(kind: Kind, model: Model) => string} */
export const kindName = ({ species, variant }, model) =>
  titled(model.variants[species].length > 1 ? `${species} · ${variant}` : species);

/**
 * @param {Session} session
 * @param {(factor: FactorName) => void} onTouch
 */
export function showFactors(session, onTouch) {
  const factors = factorsOf(session.model);
  for (const factor of factors) {
    find("div", "factors").append(
      card(session, factor, (change, final) => {
        onTouch(factor);
        session.change(change, final);
      }),
    );
  }
  find("div", "factors").append(interpolation(session));
  const unlocked = () => factors.filter((factor) => !session.locks.has(factor));
  const redraw = find("button", "redraw");
  redraw.onclick = () => session.change((recipe) => unlocked().reduce(redrawn, recipe));
  session.watch(() => (redraw.disabled = !unlocked().length));
}

/** @type {(session: Session, factor: FactorName, change: Change) => HTMLElement} */
function card(session, factor, change) {
  const noun = NOUNS[factor];
  const lock = iconButton("unlocked", `Lock the ${noun}`, () => session.toggleLock(factor));
  const redraw = iconButton("redraw", `Redraw the ${noun}`, () =>
    change((r) => redrawn(r, factor)),
  );
  const { lender, mix } = borrowing(session, factor, change);
  const node = element(
    "div",
    { className: "card", role: "group", ariaLabel: titled(noun) },
    element("div", { className: "heading" }, element("h3", {}, titled(noun)), lender, redraw, lock),
    mix,
    ...directions(session, factor, change),
  );
  session.watch(() => {
    const locked = session.locks.has(factor);
    if (lock.ariaPressed !== String(locked))
      lock.replaceChildren(icon(locked ? "locked" : "unlocked"));
    lock.ariaPressed = String(locked);
    node.classList.toggle("locked", locked);
    redraw.disabled = lender.disabled = locked;
  });
  return node;
}

/** Only a link can name a second animal. @param {Session} session */
function interpolation(session) {
  const title = element("h3");
  const mix = new Slider("Mix", { min: 0, rest: 0.5 }, (value, final) =>
    session.change((r) => ({ ...r, toward: r.toward && { ...r.toward, mix: value } }), final),
  );
  const drop = iconButton("close", "Drop the second animal", () =>
    session.change((recipe) => ({ ...recipe, toward: null })),
  );
  const heading = element("div", { className: "heading" }, title, drop);
  const node = element("div", { className: "card", hidden: true }, heading, mix.node);
  session.watch(({ toward }) => {
    node.hidden = !toward;
    if (!toward) return;
    title.textContent = `Toward ${kindName(toward, session.model)}`;
    mix.value = toward.mix;
  });
  return node;
}

/** @param {Session} session @param {FactorName} factor @param {Change} change */
function borrowing(session, factor, change) {
  const { model } = session;
  const kinds = model.species.flatMap((species) =>
    model.variants[species].map((variant) => ({ species, variant })),
  );
  const lender = element(
    "select",
    { ariaLabel: `Borrow the ${NOUNS[factor]} from`, title: "Borrow from another animal" },
    new Option(),
    ...kinds.map((kind) => new Option(kindName(kind, model))),
  );
  lender.onchange = () =>
    change((recipe) => {
      const { species, variant } = kinds[lender.selectedIndex - 1] ?? recipe;
      return borrowed(recipe, factor, { species, variant });
    });
  const range = { min: 0, rest: 1, title: "0 is the animal's own, and 1 is wholly borrowed" };
  const mix = new Slider("Mix", range, (value, final) =>
    change((recipe) => withDraw(recipe, factor, { mix: value }), final),
  );
  session.watch((recipe) => {
    const [draw, own] = [recipe[factor], sameKind(recipe[factor], recipe)];
    // Arrow keys must be able to pass over the animal's own kind.
    kinds.forEach((kind, i) => (lender.options[i + 1].disabled = sameKind(kind, recipe)));
    lender.selectedIndex = own ? 0 : 1 + kinds.findIndex((kind) => sameKind(kind, draw));
    lender.options[0].text = own ? "Borrow from…" : "Its own";
    lender.classList.toggle("borrowed", !own);
    mix.node.hidden = own && draw.mix === 1;
    mix.value = draw.mix;
  });
  return { lender, mix: mix.node };
}

/** @type {(session: Session, factor: FactorName, change: Change) => HTMLElement[]} */
function directions(session, factor, change) {
  /** A direction is listed once for each species that it suits. @param {Direction[]} known */
  const sliders = (known) =>
    [
      ...Map.groupBy(
        known.filter((d) => d.factor === factor),
        (d) => d.name,
      ),
    ].map(([name, listings]) => {
      const range = { min: -1, rest: 0, title: listings[0].description };
      const slider = new Slider(titled(name), range, (strength, final) =>
        change((recipe) => edited(recipe, name, strength), final),
      );
      session.watch((recipe) => {
        slider.node.hidden = !listings.some((direction) => suits(direction, recipe));
        slider.value = recipe.edits[name] ?? 0;
      });
      return slider.node;
    });
  const raw = sliders(session.model.components);
  const summary = element("summary", {}, "Raw components");
  return [
    ...sliders(session.model.directions),
    element("details", { hidden: !raw.length }, summary, ...raw),
  ];
}
