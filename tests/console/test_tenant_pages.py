"""The pages for lookup, feedback, topics and a tenant's settings, in Chromium."""

from playwright.sync_api import expect

from tests.console.exchanges import INVENTION, exchange, invented
from tests.support.browser import visit
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar

MARKUP = "<img src=x onerror=window.ran=1> Why?"


def test_a_thumbed_down_turn_is_found_from_the_search_and_its_tenant_saves_a_temperature(page, started, tmp_path):
    sidecar = started(Sidecar(tmp_path, {"judge": started(ScriptedLLM()).judge})).ready()
    turns = [exchange(minutes_ago=2, question="First?"), invented(question=MARKUP, id="msg-2", feedback="down")]
    sidecar.post(*(each | {"conversation": "chat-1"} for each in turns), invented(question=MARKUP))
    wait_for(lambda: b'"exchanges":3' in sidecar.request("/api/overview")[1], "the results")

    visit(page, sidecar, "")
    page.get_by_role("searchbox").fill("msg-2")
    page.get_by_role("searchbox").press("Enter")
    page.get_by_role("link", name="Whole conversation").click()
    expect(page.locator(".answer-link .asked")).to_have_text(["First?", MARKUP])
    expect(page.locator("mark.none")).to_have_text(INVENTION)

    page.get_by_role("link", name="Series").click()
    page.get_by_role("link", name="Feedback").click()
    expect(page.locator(".card", has_text="Thumbed down").locator(".estimate strong")).to_have_text("100%")
    expect(page.locator("mark.none")).to_have_text(INVENTION)
    page.get_by_role("link", name="To fix").click()
    expect(page.locator(".topic summary")).to_contain_text(f"{MARKUP}2")
    expect(page.get_by_text("for a moment")).to_have_count(0)

    page.get_by_role("link", name="Strictness").click()
    page.get_by_role("slider").fill("0.3")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".figure").first).to_contain_text("currently 0.3")
    page.get_by_role("link", name="Tenant", exact=True).click()
    page.get_by_role("link", name="billing").last.click()
    expect(page.locator("tr", has_text="Temperature").first).to_contain_text("0.3saved")
    page.get_by_role("button", name="Reset").click()
    expect(page.locator("tr", has_text="Temperature").first).to_contain_text("0.5default")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download page").click()
    assert "Thumbed down" in download.value.path().read_text()
