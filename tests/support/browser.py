"""How tests and benchmarks start and drive Chromium."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.services import wait_for

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
"""With these it calls nobody."""


def visit(page, sidecar, name, **parameters):
    page.goto("about:blank")
    page.goto(f"{sidecar.url}/#/{name}?{urlencode(parameters)}")
    expect(page.locator("h1")).to_be_visible()


def refresh(page):
    """Makes the page refresh now, as it does by itself every ten seconds."""
    page.evaluate("() => document.dispatchEvent(new Event('visibilitychange'))")


def refresh_until(page, locator, visible=True):
    def is_there():
        refresh(page)
        page.wait_for_timeout(100)
        return locator.first.is_visible() == visible

    wait_for(is_there, str(locator), 90)
