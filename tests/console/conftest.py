import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.browser import CHROMIUM_FLAGS

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the content security policy, or a request to another host."""
    context, faults = browser.new_context(), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "console", lambda entry: entry.type == "error" and "with a status of" not in entry.text and faults.append(entry)
    )
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request))
    yield page
    context.close()
    assert faults == []
