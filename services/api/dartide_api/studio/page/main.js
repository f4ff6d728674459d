// Starts the page, and joins its parts.
/** @import { Animal, Model, Request } from "./types" */
import { fromFragment, toFragment } from "./address.js";
import { Api, Refusal } from "./api.js";
import { Candidates } from "./candidates.js";
import { choose, fillChoices, find } from "./dom.js";
import { kindName, showFactors } from "./factors.js";
import { acceptFiles } from "./files.js";
import { askForKey, dismiss, report, setStatus } from "./messages.js";
import { showOutput } from "./output.js";
import { Session } from "./session.js";
import { Viewer } from "./viewer.js";

const api = new Api(askForKey, (job, queued) => setStatus(job, queued && "Waiting for a worker…"));
const viewer = newViewer();
connect();

async function connect() {
  setStatus("model", "Connecting…");
  const model = await api.model().catch((error) => report(error, "Try again", connect));
  setStatus("model", false);
  if (model) start(showEngines(model));
}

/** The page serves one engine, and loads again for the other. @param {Model} model */
function showEngines(model) {
  if (!model.points) return model;
  const wanted = () => (fromFragment(location.hash.slice(1)).engine === "points" ? 1 : 0);
  const none = { directions: [], components: [], clips: [] };
  const [models, opened] = [[model, { ...model, ...model.points, ...none }], wanted()];
  const group = find("div", "engines");
  const label = (/** @type {string} */ name) => (name === "mesh" ? "Rigged" : "Point cloud");
  fillChoices(group, ["mesh", "points"], (name) => (location.hash = `engine=${name}`), label);
  choose(group, models[opened].engine);
  group.hidden = false;
  addEventListener("hashchange", (event) => {
    if (wanted() === opened) return;
    event.stopImmediatePropagation();
    location.reload();
  });
  return models[opened];
}

/** Without WebGL the rest still works. */
function newViewer() {
  try {
    return new Viewer();
  } catch {
    find("p", "no-view").hidden = false;
    return null;
  }
}

/** @param {Model} model */
function start(model) {
  const session = new Session(api, model, { show, busy, failed });
  const candidates = new Candidates(api, session);
  showFactors(session, (factor) => viewer?.reveal(factor));
  showOutput(api, session);
  showHistory(session);
  acceptFiles(api, session);
  find("span", "credit").textContent = `Licence: ${model.licence}.`;
  find("span", "credit").title = model.credit;
  addEventListener("hashchange", openAddress);
  openAddress();

  function openAddress() {
    const request = fromFragment(location.hash.slice(1));
    if (Object.keys(request).some((field) => field !== "engine")) session.open(request);
    else if (!session.recipe) surprise();
  }

  function surprise() {
    candidates.pick(model.species[Math.floor(Math.random() * model.species.length)], true);
  }

  /** @param {Animal} animal */
  async function show(animal) {
    await viewer?.show(animal);
    const { recipe, height, triangles } = animal;
    const measures = [`${height.toFixed(2)} m`, `${triangles.toLocaleString("en")} triangles`];
    find("h2", "title").textContent = kindName(recipe, model);
    find("p", "measures").textContent = [...measures, `seed\u00a0${recipe.seed}`].join(" · ");
    document.title = `${kindName(recipe, model)} – DART-IDE Studio`;
    find("fieldset", "editor").disabled = false;
    if (animal.notices.length) report(animal.notices.join("; "));
    else dismiss();
  }

  /** @param {boolean} isBusy */
  function busy(isBusy) {
    find("section", "stage").ariaBusy = String(isBusy);
    setStatus("animal", isBusy && "Generating…");
    // Browsers limit how often the address may change, so a drag writes it when it rests.
    if (!isBusy && session.recipe) history.replaceState(null, "", `#${toFragment(session.recipe)}`);
  }

  /** @param {unknown} error @param {Request} request */
  function failed(error, request) {
    if (!(error instanceof Refusal)) report(error, "Try again", () => session.open(request));
    else if (error.field === "model") {
      report(error, "Use this model", () => session.open({ ...request, model: null }));
    } else report(error, "Start afresh", session.recipe ? undefined : surprise);
  }
}

/** @param {Session} session */
function showHistory(session) {
  const [undo, redo] = [find("button", "undo"), find("button", "redo")];
  undo.onclick = () => session.travel(-1);
  redo.onclick = () => session.travel(1);
  session.watch(() => {
    undo.disabled = !session.canTravel(-1);
    redo.disabled = !session.canTravel(1);
  });
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || !["y", "z"].includes(key)) return;
    if (document.querySelector("dialog[open]")) return;
    event.preventDefault();
    session.travel(key === "y" || event.shiftKey ? 1 : -1);
  });
}
