// The public HTTP API.
/** @import { Animal, Job, Model, Request } from "./types" */
import { needed } from "./recipes.js";

const WAIT = 2; // seconds of one long poll
const PATIENCE = 5; // tries while the server says that it is busy

export class Refusal extends Error {
  /** @param {string} message @param {string | null} field */
  constructor(message, field = null) {
    super(message);
    this.field = field;
  }
}

/** @type {(request: string, field: string, file: Blob) => FormData} */
function form(request, field, file) {
  const data = new FormData();
  data.append("request", request);
  data.append(field, file);
  return data;
}

export class Api {
  #key = sessionStorage.getItem("key");
  /** A GLB for each picture or mesh that was opened. @type {Map<string | undefined, Blob>} */
  #holders = new Map();
  #askForKey;
  #onQueued;

  /**
   * @param {(refused: boolean) => Promise<string>} askForKey
   * @param {(job: string, queued: boolean) => void} onQueued Says when a job lacks a worker.
   */
  constructor(askForKey, onQueued) {
    this.#askForKey = askForKey;
    this.#onQueued = onQueued;
  }

  get hasKey() {
    return this.#key !== null;
  }

  /** @returns {Promise<Model>} */
  async model() {
    return (await this.#call("GET", "/model")).json();
  }

  /**
   * The animals of a request, each with one file.
   * @param {Request} request
   * @param {"glb" | "obj" | "thumbnail"} format
   * @returns {Promise<Animal[]>}
   */
  async make(request, format, count = 1) {
    const body = JSON.stringify({ ...request, count, formats: [format] });
    const input = this.#holders.get(needed(request));
    return this.#run("/generate", input ? form(body, "input", input) : body, format);
  }

  /**
   * The animal of a user's file.
   * @param {"/reconstruct" | "/edit" | "/generate"} route
   * @param {Request} request
   * @param {"picture" | "input" | "mesh"} field
   * @param {File} file
   */
  async upload(route, request, field, file) {
    const body = form(JSON.stringify({ ...request, formats: ["glb"] }), field, file);
    const [animal] = await this.#run(route, body, "glb");
    if (needed(animal.recipe)) this.#holders.set(needed(animal.recipe), animal.file);
    return animal;
  }

  /**
   * The job is deleted afterward, since a recipe makes its animal again, and a dragged slider would
   * otherwise fill the server's disk.
   * @type {(route: string, body: string | FormData, format: string) => Promise<Animal[]>}
   */
  async #run(route, body, format) {
    /** @type {Job} */
    let job = await (await this.#call("POST", `${route}?wait=${WAIT}`, body)).json();
    try {
      while (job.status === "queued" || job.status === "running") {
        this.#onQueued(job.id, job.status === "queued");
        job = await (await this.#call("GET", `/jobs/${job.id}?wait=${WAIT}`)).json();
      }
      if (!job.assets.length) throw new Error(job.failures[0]?.message ?? "the job was cancelled");
      return await Promise.all(
        job.assets.map(async (asset) => {
          return { ...asset, file: await (await this.#call("GET", asset.files[format])).blob() };
        }),
      );
    } finally {
      this.#onQueued(job.id, false);
      this.#call("DELETE", `/jobs/${job.id}`).catch(console.warn);
    }
  }

  /** @type {(method: string, path: string, body?: string | FormData) => Promise<Response>} */
  async #call(method, path, body) {
    for (let tries = 1; ;) {
      const key = this.#key;
      const headers = new Headers(key === null ? {} : { Authorization: `Bearer ${key}` });
      if (typeof body === "string") headers.set("Content-Type", "application/json");
      const answer = await fetch(path, { method, headers, body, cache: "no-store" }).catch(() => {
        throw new Error("the server cannot be reached; is it still running?");
      });
      const pause = Number(answer.headers.get("Retry-After"));
      if (answer.ok) return answer;
      if (answer.status === 401) {
        if (key === this.#key) this.#key = await this.#askForKey(key !== null);
        sessionStorage.setItem("key", this.#key ?? "");
      } else if (pause && tries++ < PATIENCE) {
        await new Promise((resume) => setTimeout(resume, 1000 * pause));
      } else {
        const { error } = await answer.json().catch(() => ({})); // A proxy's answer is no JSON.
        if (answer.status === 422) throw new Refusal(error.message, error.field);
        throw new Error(error?.message ?? `the server answered ${answer.status}`);
      }
    }
  }
}
