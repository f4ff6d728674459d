// What each control does to a recipe. Nothing here changes its arguments.
/** @import { Direction, Draw, FactorName, Kind, Model, Origin, Recipe, Request } from "./types" */

/** @type {(model: Model) => FactorName[]} */
export const factorsOf = ({ engine }) =>
  engine === "mesh" ? ["shape", "articulation", "texture", "motion"] : ["shape", "texture"];

/** The hash of the picture or mesh that an animal comes from. @param {Request} request */
export const needed = (request) =>
  /** @type {Recipe} */ (request).picture?.sha256 ?? /** @type {Recipe} */ (request).surface;

/** The fields that are not null, which means the same as left out. @param {object} fields */
export const given = (fields) =>
  Object.entries(fields).filter(([, value]) => (value ?? null) !== null);

const LIKENESS = 0.35; // of the way to another animal

const randomSeed = () => Math.floor(Math.random() * 1e9);

/** @type {(a: Kind, b: Kind) => boolean} */
export const sameKind = (a, b) => a.species === b.species && a.variant === b.variant;

/** @type {(recipe: Recipe, factor: FactorName, changes: Partial<Draw>) => Recipe} */
export const withDraw = (recipe, factor, changes) => ({
  ...recipe,
  ...(factor === "shape" && { surface: undefined }), // A drawn shape replaces a user's mesh.
  [factor]: { ...recipe[factor], ...changes },
});

/** @type {(recipe: Recipe, factor: FactorName) => Recipe} */
export function redrawn(recipe, factor) {
  const seed = randomSeed();
  return withDraw(recipe, factor, { seed, own_seed: seed });
}

/**
 * Mix 0 stays what the animal had before it borrowed, and its own kind gives that back.
 * @type {(recipe: Recipe, factor: FactorName, lender: Kind) => Recipe}
 */
export function borrowed(recipe, factor, lender) {
  const draw = recipe[factor];
  const seed = sameKind(draw, recipe) ? draw.seed : (draw.own_seed ?? draw.seed);
  const mix = sameKind(lender, recipe) ? 1 : draw.mix || 1;
  return withDraw(recipe, factor, { ...lender, seed, own_seed: seed, mix });
}

/** @type {(recipe: Recipe, direction: string, strength: number) => Recipe} */
export const edited = (recipe, direction, strength) => ({
  ...recipe,
  edits: { ...recipe.edits, [direction]: strength },
});

/**
 * Whether a direction moves any kind of animal that has a share in its factor.
 * @type {(direction: Direction, recipe: Recipe) => boolean}
 */
export function suits({ factor, species, variants }, recipe) {
  /** @type {(origin: Origin) => Kind[]} */
  const sharers = (origin) => [
    ...(origin[factor].mix < 1 ? [origin] : []),
    ...(origin[factor].mix > 0 ? [origin[factor]] : []),
  ];
  return [recipe, ...(recipe.toward ? [recipe.toward] : [])]
    .flatMap(sharers)
    .some((kind) => (species ?? kind.species) === kind.species && inVariants(kind, variants));
}

/** @type {(kind: Kind, variants: Direction["variants"]) => boolean} */
const inVariants = (kind, variants) => variants?.includes(kind.variant) ?? true;

/**
 * Without the directions that no longer apply, which the server would refuse.
 * @type {(recipe: Recipe, model: Model, keep?: (direction: Direction) => boolean) => Recipe}
 */
export function pruned(recipe, model, keep = () => true) {
  const known = [...model.directions, ...model.components];
  const names = new Set(known.filter((d) => suits(d, recipe) && keep(d)).map((d) => d.name));
  const edits = Object.entries(recipe.edits).filter(([name, value]) => value && names.has(name));
  const morphs = recipe.morphs.filter((name) => names.has(name));
  return { ...recipe, edits: Object.fromEntries(edits), morphs };
}

/**
 * A request for other animals, which share the recipe's locked factors and its output settings.
 * Those of its own species also keep what it borrows, and its sliders.
 * @param {Recipe} recipe
 * @param {Set<FactorName>} locks
 * @param {{ species: string, variant: string | null }} wanted Null is any variant.
 * @param {Model} model
 * @returns {Request}
 */
export function relatives(recipe, locks, { species, variant }, model) {
  const same = species === recipe.species;
  const kind = {
    species,
    variant: variant ?? (same ? recipe.variant : model.variants[species][0]),
  };
  let next = { ...recipe, ...kind, toward: same ? recipe.toward : null };
  /** @type {Request} */
  const free = {};
  for (const factor of factorsOf(model).filter((each) => !locks.has(each))) {
    const draw = recipe[factor];
    const borrows = same && !sameKind(draw, recipe);
    if (!borrows) next = withDraw(next, factor, { ...kind, mix: 1 });
    free[factor] = borrows ? { species: draw.species, variant: draw.variant, mix: draw.mix } : null;
  }
  next = pruned(next, model, ({ factor }) => same || locks.has(factor));
  // A locked factor belongs to one variant: a stag's body must not get a doe's coat by chance.
  const anyVariant = variant === null && !(same && locks.size);
  return { ...next, ...free, variant: anyVariant ? null : kind.variant, seed: randomSeed() };
}

/**
 * A request for animals that lie a little way from this one, toward others of its kind.
 * @type {(recipe: Recipe, locks: Set<FactorName>, model: Model) => Request}
 */
export function lookalikes(recipe, locks, model) {
  /** @type {Request} */
  const toward = { species: recipe.species, variant: recipe.variant, picture: recipe.picture };
  for (const factor of factorsOf(model)) {
    const { species, variant, mix } = recipe[factor];
    toward[factor] = locks.has(factor) ? recipe[factor] : { species, variant, mix };
  }
  return { ...recipe, toward: { ...toward, mix: LIKENESS }, seed: randomSeed() };
}
