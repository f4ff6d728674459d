// The parts of the API's documents that the page reads. The rest passes through untouched.

export type FactorName = "shape" | "articulation" | "texture" | "motion";
export type Engine = "mesh" | "points";
export type Request = { [field: string]: unknown };
export type Kind = { species: string; variant: string };
export type Draw = Kind & { seed: number; own_seed: number | null; mix: number };
export type Origin = Kind & { seed: number } & Record<FactorName, Draw>;

export type Recipe = Request &
  Origin & {
    edits: Record<string, number>;
    morphs: string[];
    toward: (Origin & { mix: number }) | null;
    clips: string[];
    triangles: number | null;
    lods: number[];
    engine: Engine;
    picture?: { sha256: string };
    surface?: string;
  };

export type Direction = {
  name: string;
  factor: FactorName;
  species: string | null;
  variants?: string[] | null;
  description?: string;
};

export type Model = {
  engine: Engine;
  points: Pick<Model, "engine" | "species" | "variants" | "licence" | "credit"> | null;
  reconstructs: boolean;
  species: string[];
  variants: Record<string, string[]>;
  directions: Direction[];
  components: Direction[];
  clips: string[];
  licence: string;
  credit: string;
};

export type Asset = {
  name: string;
  recipe: Recipe;
  files: Record<string, string>;
  height: number;
  triangles: number;
  notices: string[];
};

export type Job = { id: string; status: string; assets: Asset[]; failures: { message: string }[] };

/** An asset with the file that was asked for. */
export type Animal = Asset & { file: Blob };
