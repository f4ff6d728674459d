// What leaves the page: the file's settings, downloads, and the recipe as a link or code.
/** @import { Api } from "./api.js" */
/** @import { Session } from "./session.js" */
/** @import { Recipe } from "./types" */
import { toFragment } from "./address.js";
import { choose, element, fillChoices, find, save } from "./dom.js";
import { report } from "./messages.js";
import { suits } from "./recipes.js";
import { curl, python } from "./snippets.js";

const BUDGETS = [5000, 1500, 500];

/** @param {Api} api @param {Session} session */
export function showOutput(api, session) {
  const { model } = session;
  const glb = find("button", "download");
  const obj = element("button", {}, "Download OBJ");
  glb.onclick = () => download(api, session, "glb");
  obj.onclick = () => download(api, session, "obj");

  const shapes = model.directions.filter(({ factor }) => factor === "shape");
  const morphsOf = (/** @type {Recipe} */ recipe) => [
    ...new Set(shapes.filter((direction) => suits(direction, recipe)).map(({ name }) => name)),
  ];
  const clips = tick("Every clip", (on) =>
    session.change((r) => ({ ...r, clips: model.clips.filter((c) => on || c.endsWith("_loop")) })),
  );
  const morphs = tick("Shape sliders as morph targets", (on) =>
    session.change((r) => ({ ...r, morphs: on ? morphsOf(r) : [] })),
  );
  clips.node.hidden = !model.clips.length;
  morphs.node.hidden = !shapes.length;
  find("div", "output").append(budget(session), clips.node, morphs.node, obj);
  session.watch((recipe) => {
    glb.disabled = false;
    clips.box.checked = recipe.clips.length === model.clips.length;
    morphs.box.checked = recipe.morphs.length > 0;
  });
  sharing(api, session);
}

/** @param {Api} api @param {Session} session @param {"glb" | "obj"} format */
async function download(api, { recipe, animal }, format) {
  if (!recipe) return;
  try {
    // While an edit is on its way, the file must be the edited one.
    const atHand = format === "glb" && animal?.recipe === recipe;
    const { file, files } = atHand ? animal : (await api.make(recipe, format))[0];
    save(file, decodeURIComponent(files[format].replace(/.*\//, "")));
  } catch (error) {
    report(error);
  }
}

/** @param {string} label @param {(on: boolean) => void} onChange */
function tick(label, onChange) {
  const box = element("input", { type: "checkbox" });
  box.onchange = () => onChange(box.checked);
  return { box, node: element("label", { className: "row" }, element("span", {}, label), box) };
}

/** @param {Session} session */
function budget(session) {
  const select = element("select", {}, new Option("Full detail", ""));
  select.onchange = () => {
    const triangles = Number(select.value) || null;
    session.change((recipe) => ({ ...recipe, triangles, lods: [], normal_map: null }));
  };
  const offer = (/** @type {number} */ n) => select.add(new Option(n.toLocaleString("en"), `${n}`));
  BUDGETS.forEach(offer);
  session.watch((recipe) => {
    const triangles = recipe.lods[0] ?? recipe.triangles;
    select.value = String(triangles ?? "");
    if (select.selectedIndex >= 0) return;
    offer(triangles); // A link may name any number.
    select.value = String(triangles);
  });
  return element("label", { className: "row" }, element("span", {}, "Triangles"), select);
}

/** @param {Api} api @param {Session} session */
function sharing(api, session) {
  /** @type {Record<string, (recipe: Recipe) => string>} */
  const forms = {
    Link: (recipe) => `${location.origin}/#${toFragment(recipe)}`,
    curl: (recipe) => curl(recipe, location.origin, api.hasKey),
    Python: python,
  };
  const [tabs, text] = [find("div", "languages"), find("textarea", "snippet")];
  const [share, copied] = [find("button", "share"), find("span", "copied")];
  let form = "Link";
  const write = (name = form) => {
    choose(tabs, (form = name));
    text.value = session.recipe ? forms[form](session.recipe) : "";
    text.classList.toggle("code", form !== "Link");
    copied.textContent = "";
  };
  fillChoices(tabs, Object.keys(forms), write, String);
  session.watch(() => (share.disabled = false));
  share.onclick = () => {
    write();
    find("dialog", "share-dialog").showModal();
  };
  find("button", "copy").onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.value);
      copied.textContent = "Copied";
    } catch {
      text.select(); // Browsers give no clipboard to a page on plain HTTP from another machine.
      copied.textContent = "Press Ctrl+C or ⌘C to copy";
    }
  };
}
