"""The studio in real Chromium, as a user handles it."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.chromium import settle

WIDE = {"width": 880, "height": 480}  # Pixels are dear in software.


class Studio:
    def __init__(self, page, origin):
        self.page, self.origin, self.errors, self.requests = page, origin, [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("request", lambda request: self.requests.append(request))

    def open(self, **fields):
        self.page.goto("about:blank")
        self.page.goto(f"{self.origin}/#{urlencode(fields)}")
        self.settle()

    def settle(self):
        settle(self.page)

    def control(self, name):
        return self.page.get_by_label(name, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()
        self.settle()

    def sliders(self, factor):
        return self.page.get_by_role("group", name=factor, exact=True).get_by_role("slider")

    def drag(self, slider, *stops):
        """From the middle through these shares of its width, resting at each."""
        slider.hover()
        box = slider.bounding_box()
        self.page.mouse.down()
        for share in stops:
            self.page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
            self.settle()
        self.page.mouse.up()
        self.settle()

    def download(self, name="Download GLB"):
        with self.page.expect_download() as download:
            self.button(name).click()
        return download.value.path().read_bytes()

    def snippet(self, form):
        self.press("Share")
        self.control(form).check()
        text = self.control("Text to copy").input_value()
        self.press("Close")
        return text

    def picture(self):
        return self.page.locator("canvas").screenshot()

    @property
    def address(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).fragment))

    @property
    def notice(self):
        return self.page.locator("#notice").inner_text()


@contextmanager
def studio_of(server, browser, **options):
    with server.client() as client, browser.new_context(**{"viewport": WIDE} | options) as context:
        yield Studio(context.new_page(), str(client.base_url).rstrip("/"))
