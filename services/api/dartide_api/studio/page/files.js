// Opening a user's file: a picture, an earlier GLB, or a mesh for the points engine to colour.
/** @import { Api } from "./api.js" */
/** @import { Session } from "./session.js" */
import { Refusal } from "./api.js";
import { find } from "./dom.js";
import { report, setStatus } from "./messages.js";

/** @param {Api} api @param {Session} session */
export function acceptFiles(api, session) {
  const [button, chooser] = [find("button", "open"), find("input", "file")];
  const { engine, reconstructs } = session.model;
  const kinds = engine === "points" ? "a mesh" : reconstructs ? "a picture or GLB" : "a GLB";
  Object.assign(button, { disabled: false, textContent: `Open ${kinds}…` });
  button.onclick = () => chooser.click();
  chooser.onchange = () => {
    open(chooser.files?.[0]);
    chooser.value = "";
  };
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    open(event.dataTransfer?.files[0]);
  });

  /** @param {File | undefined} file */
  async function open(file) {
    if (!file) return;
    setStatus("file", `Reading ${file.name}…`);
    try {
      const animal = await read(file);
      if (animal.recipe.engine === engine) session.adopt(animal);
      else report(`switch to the other engine to open ${file.name}`);
    } catch (error) {
      const reason = error instanceof Error ? error.message : String(error);
      report(`cannot open ${file.name}: ${reason.replace(/^picture: /, "")}`);
    }
    setStatus("file", false);
  }

  /** @param {File} file */
  async function read(file) {
    if (/\.glb$/i.test(file.name)) {
      try {
        return await api.upload("/edit", {}, "input", file);
      } catch (error) {
        const foreign = error instanceof Refusal && error.field === "input";
        if (engine === "mesh" || !foreign) throw error;
      }
    }
    if (engine === "mesh") return api.upload("/reconstruct", {}, "picture", file);
    const { species, variant } = session.recipe ?? { species: session.model.species[0] };
    return api.upload("/generate", { species, variant }, "mesh", file);
  }
}
