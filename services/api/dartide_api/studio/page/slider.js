import { element } from "./dom.js";

/** A labelled range that ends at 1. A double click puts it back at rest. */
export class Slider {
  #input;
  #output = element("span", { className: "value", ariaHidden: "true" });

  /**
   * @param {string} label
   * @param {{ min: number, rest: number, title?: string }} range
   * @param {(value: number, final: boolean) => void} onMove
   */
  constructor(label, { min, rest, title = "" }, onMove) {
    const input = element("input", { type: "range", min: String(min), max: "1", step: "0.05" });
    input.oninput = () => onMove(input.valueAsNumber, false);
    input.onchange = () => onMove(input.valueAsNumber, true);
    this.#input = input;
    const name = element("span", {}, label);
    this.node = element("label", { className: "slider", title }, name, input, this.#output);
    this.node.ondblclick = () => input.matches(":enabled") && onMove(rest, true);
  }

  /** @param {number} value */
  set value(value) {
    // Setting it while it is held, even to what it has, would cancel the event of its release.
    if (this.#input.valueAsNumber !== value) this.#input.valueAsNumber = value;
    this.#output.textContent = value.toFixed(2).replace("-", "−");
    this.node.classList.toggle("moved", value !== 0);
    // The track is filled from zero to the thumb.
    const min = Number(this.#input.min);
    const ends = [0, this.#input.valueAsNumber].map((end) => (100 * (end - min)) / (1 - min));
    this.#input.style.setProperty("--from", `${Math.min(...ends)}%`);
    this.#input.style.setProperty("--to", `${Math.max(...ends)}%`);
  }
}
