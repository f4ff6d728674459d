// A request as the fragment of a link: `species=zebra&shape.seed=7&clips=["walk_loop"]`.
// A value is JSON, but text that could not be mistaken for JSON goes without its quotes.
/** @import { Request } from "./types" */
import { given } from "./recipes.js";

/** @param {unknown} value @returns {value is Request} */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {string} text @returns {unknown} */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @param {unknown} value */
const written = (value) =>
  typeof value === "string" && parsed(value) === value ? value : JSON.stringify(value);

/** @param {Request} request */
export function toFragment(request) {
  const fields = given(request).flatMap(([name, value]) => {
    if (!isObject(value)) return [[name, written(value)]];
    return given(value).map(([part, inner]) => [`${name}.${part}`, written(inner)]);
  });
  return new URLSearchParams(fields).toString();
}

/** The server checks what this returns. @param {string} fragment */
export function fromFragment(fragment) {
  /** @type {Request} */
  const request = Object.create(null); // so that `__proto__` is a field like any other
  for (const [path, text] of new URLSearchParams(fragment)) {
    const [name, part] = path.split(/\.(.*)/s);
    const others = isObject(request[name]) ? request[name] : {};
    request[name] = part === undefined ? parsed(text) : { ...others, [part]: parsed(text) };
  }
  return request;
}
