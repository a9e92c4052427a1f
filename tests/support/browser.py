"""Headless Chromium."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.servers import program

# Without these, Chromium calls Google's services as it starts.
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def browser_page(width=1280, height=900):
    executable = program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable, args=_QUIET) as browser,
    ):
        yield browser.new_page(viewport={"width": width, "height": height})
