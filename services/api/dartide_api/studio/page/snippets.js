// A recipe as code that makes its animal again.
/** @import { Request } from "./types" */
import { given, needed } from "./recipes.js";

const HOLDER = "downloaded.glb"; // of the picture or mesh that a recipe names

/**
 * JSON with a field on each line, or Python when given its words for the booleans. Python reads
 * JSON's numbers, and every escape that JSON.stringify writes.
 * @param {Request} recipe
 */
function literal(recipe, [no, yes] = ["false", "true"]) {
  /** @param {unknown} value @returns {string} */
  const text = (value) => {
    if (typeof value === "boolean") return value ? yes : no;
    if (Array.isArray(value)) return `[${value.map(text).join(", ")}]`;
    return value instanceof Object ? `{${fields(value).join(", ")}}` : JSON.stringify(value);
  };
  /** @param {object} value */
  const fields = (value) => given(value).map((field) => field.map(text).join(": "));
  return `{\n    ${fields(recipe).join(",\n    ")}\n}`;
}

/** One word of a POSIX shell. @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * The key stays out of the text, which people paste into chats and scripts.
 * @type {(recipe: Request, origin: string, needsKey: boolean) => string}
 */
export const curl = (recipe, origin, needsKey) =>
  [
    `curl ${quoted(`${origin}/generate?wait=60`)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $DARTIDE_API_KEY"'] : []),
    needed(recipe) ? `-F input=@${HOLDER}` : "-H 'Content-Type: application/json'",
    `${needed(recipe) ? "--form-string request=" : "-d "}${quoted(literal(recipe))}`,
  ].join(" \\\n  ");

/** @param {Request} recipe */
export const python = (recipe) => `import dartide

recipe = ${literal(recipe, ["False", "True"])}
dartide.save(dartide.generate(recipe${needed(recipe) ? `, inputs=["${HOLDER}"]` : ""}), "out")
`;
