"""The time from moving a slider of the studio to the last pixel of the new animal.

The server and Chromium share this machine, and Chromium draws in software.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page

from benchmarks.chromium import chromium, settle
from benchmarks.harness import options, positive, run, table, verdict
from benchmarks.serving import dartide_server
from dartide_core.spec import DartideError, read_manifest

TARGET = 500  # ms
# Reading a pixel waits until the frame is drawn. Resolves to the ms in all, and on the network.
MOVE = """(slider, strength) => new Promise((resolve) => {
  const stage = document.querySelector("#stage");
  const gl = stage.querySelector("canvas").getContext("webgl2");
  performance.clearResourceTimings();
  const start = performance.now();
  new MutationObserver((_, observer) => {
    if (stage.ariaBusy === "true") return;
    observer.disconnect();
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    const file = performance.getEntriesByType("resource").find((e) => e.name.endsWith(".glb"));
    requestAnimationFrame(() => resolve([performance.now() - start, file?.responseEnd - start]));
  }).observe(stage, { attributeFilter: ["aria-busy"] });
  slider.valueAsNumber = strength;
  for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type));
})"""


def main() -> bool:
    parser = options(__doc__)
    parser.add_argument("--count", type=positive, default=10, help="animals (default: 10)")
    arguments = parser.parse_args()
    species = np.random.default_rng().permutation(read_manifest(arguments.model).species)
    times = defaultdict(list)
    with dartide_server(arguments.model) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 860})
        for name in islice(cycle(species), arguments.count):
            page.goto("about:blank")
            page.goto(f"{server.client.base_url}/#{urlencode({'species': name})}")
            settle(page)
            for factor, pair in moves(page):
                times[factor].append(pair)
    if not times:
        raise DartideError("this model has no directions, so the studio has no sliders")
    slow = {factor: np.percentile(pairs, 95, 0)[0] for factor, pairs in times.items()}
    rows = [
        (factor, len(pairs), *map(round, [*np.median(pairs, 0), slow[factor]]))
        for factor, pairs in times.items()
    ]
    table(["sliders", "moves", "median, ms", "until the file arrives", "95th percentile"], rows)
    claim = f"95% of each factor's moves show within {TARGET} ms"
    return verdict(claim, bool(max(slow.values()) <= TARGET))


def moves(page: Page) -> Iterator[tuple[str, list[float]]]:
    """Moves each slider once. Every result is new, so that the page has none of them at hand."""
    rng = np.random.default_rng()
    for card in page.locator("#factors").get_by_role("group").all():
        for slider in card.get_by_role("slider").all():
            pair = slider.evaluate(MOVE, rng.choice([-1, 1]) * rng.uniform(0.2, 0.6))
            if page.locator("#notice").is_visible():
                raise DartideError(f"a move failed: {page.locator('#notice p').inner_text()}")
            yield card.get_attribute("aria-label") or "", pair


if __name__ == "__main__":
    run(main)
