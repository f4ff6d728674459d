/**
 * Runs one task at a time. Of those that arrive meanwhile only the last is run, so that a dragged
 * slider never builds a queue.
 */
export class Latest {
  /** @type {(() => Promise<void>) | null} */
  #next = null;
  #running = false;
  #onBusy;

  /** @param {(busy: boolean) => void} onBusy */
  constructor(onBusy) {
    this.#onBusy = onBusy;
  }

  /** Whether a newer task waits for the one that is running. */
  get overtaken() {
    return this.#next !== null;
  }

  /** @param {() => Promise<void>} task It handles its own failures. */
  async run(task) {
    this.#next = task;
    if (this.#running) return;
    this.#onBusy((this.#running = true));
    try {
      while (this.#next) {
        const current = this.#next;
        this.#next = null;
        await current();
      }
    } finally {
      this.#onBusy((this.#running = false));
    }
  }
}
