// What the page says about its own state: progress, failures and the need for a key.
import { element, find, iconButton } from "./dom.js";

const notice = find("div", "notice");

/** @type {Map<string, string>} */
const activities = new Map();

/** Shows what began last, of all that goes on. @param {string} task @param {string | false} text */
export function setStatus(task, text) {
  if (text) activities.set(task, text);
  else activities.delete(task);
  find("p", "status").textContent = [...activities.values()].at(-1) ?? "";
}

/**
 * Stays until it is dismissed or acted on, or another animal is shown.
 * @param {unknown} error
 * @param {string} [remedy] The label of a button,
 * @param {() => unknown} [action] and what it does.
 */
export function report(error, remedy, action) {
  const text = error instanceof Error ? error.message : String(error);
  const onclick = () => {
    dismiss();
    action?.();
  };
  notice.replaceChildren(
    element("p", {}, text),
    element("button", { hidden: !action, onclick }, remedy ?? ""),
    iconButton("close", "Dismiss", dismiss),
  );
  notice.hidden = false;
}

export function dismiss() {
  notice.hidden = true;
}

/** @type {Promise<string> | null} */
let asking = null;

/** Calls that are refused together share one dialog. @param {boolean} refused */
export function askForKey(refused) {
  const [dialog, input] = [find("dialog", "key-dialog"), find("input", "key")];
  find("p", "key-reason").textContent = refused
    ? "The server refused that key."
    : "It is kept in this tab only, and never in a link or in copied code.";
  return (asking ??= new Promise((resolve, reject) => {
    dialog.returnValue = input.value = "";
    dialog.onclose = () => {
      asking = null;
      if (dialog.returnValue) resolve(input.value.trim());
      else reject(new Error("this server needs an API key"));
    };
    dialog.showModal();
  }));
}
