"""Headless Chromium with software WebGL, for driving the studio."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from dartide_core.spec import DartideError

# Only WebGL goes through the emulated GPU. Sending the whole page there doubles a frame's cost.
_FLAGS = [
    "--use-angle=swiftshader-webgl",
    "--enable-unsafe-swiftshader",
    "--disable-gpu-compositing",
    "--disable-quic",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (path := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        raise DartideError("Chromium is not on PATH: install it, or set CHROMIUM to its path")
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=path, args=_FLAGS)) as browser,
    ):
        yield browser


def settle(page: Page) -> None:
    """Wait until the studio has tried an animal, and has nothing more on its way."""
    page.wait_for_selector("main:has(#stage[aria-busy]):not(:has([aria-busy=true]))")
