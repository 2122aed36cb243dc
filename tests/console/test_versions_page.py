"""The Versions page in Chromium, on a sidecar with a bad canary."""

import json
import time

from playwright.sync_api import expect

from tests.console.exchanges import exchange, invented
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar

NAME = "v2 <b id=injected>"


def test_a_worse_canary_is_shown_and_can_be_accepted(page, llm, started, tmp_path):
    sidecar, now = started(Sidecar(tmp_path / "sidecar", {"judge": llm.judge})).ready(), time.time()
    sidecar.post(
        *(exchange(prompt_version="v1", time=now - 5 * n) for n in range(80)),
        *((invented if n % 2 else exchange)(prompt_version=NAME, time=now - 5 * n) for n in range(80)),
    )

    def firing():
        return json.loads(sidecar.request("/api/versions")[1])["alerts"]

    wait_for(firing, "the alert")
    page.goto(sidecar.url)
    page.get_by_role("link", name="Versions").click()
    page.get_by_role("link", name=NAME).click()
    page.wait_for_url("**candidate=*")
    expect(page.locator(".card", has_text=f"{NAME} against v1")).to_contain_text("+50.0 points")
    page.get_by_label("Candidate").fill("v3")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("No judged answer has the version v3")).to_be_visible()
    page.get_by_role("button", name="Accept").first.click()
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    wait_for(lambda: not firing(), "the end of the alert")
    assert not page.locator("#injected").count()
