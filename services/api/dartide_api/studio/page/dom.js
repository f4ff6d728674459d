// Elements are built from nodes and never from markup, so every name stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties);
  node.append(...children);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} id
 */
export const find = (tag, id) =>
  /** @type {HTMLElementTagNameMap[Tag]} */ (document.querySelector(`${tag}#${id}`));

/** @param {string} name A symbol of icons.svg. */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  use.setAttribute("href", `/studio/icons.svg#${name}`);
  svg.append(use);
  return svg;
}

/** @type {(name: string, label: string, onclick: () => unknown) => HTMLButtonElement} */
export const iconButton = (name, label, onclick) =>
  element("button", { className: "quiet", ariaLabel: label, title: label, onclick }, icon(name));

/** `cow_horned` as `Cow horned`. @param {string} name */
export const titled = (name) => name.replaceAll("_", " ").replace(/^./u, (c) => c.toUpperCase());

/**
 * Fills a radio group, which the keyboard passes with one Tab and moves in with arrows.
 * @param {HTMLElement} group
 * @param {string[]} values
 * @param {(value: string) => unknown} onChoice
 * @param {(value: string) => string} label
 */
export function fillChoices(group, values, onChoice, label = titled) {
  const choice = (/** @type {string} */ value) => {
    const radio = { type: "radio", name: group.id, value, onchange: () => onChoice(value) };
    return element("label", {}, element("input", radio), element("span", {}, label(value)));
  };
  group.replaceChildren(...values.map(choice));
}

/** @type {(group: HTMLElement, value: string) => void} */
export function choose(group, value) {
  for (const radio of group.querySelectorAll("input")) radio.checked = radio.value === value;
}

/** Hands a file to the browser's downloads. @type {(file: Blob, name: string) => void} */
export function save(file, name) {
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
