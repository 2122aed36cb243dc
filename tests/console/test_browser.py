"""The pages in Chromium, on a sidecar that has an incident."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import tcva
from tests.console.exchanges import FACT, INVENTION, exchange, incident, invented
from tests.support.browser import refresh, refresh_until, visit
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar

MARKUP = "<img src=x onerror=window.ran=1><b id=injected>"
PAGES = ("series", "answers", "fixes", "feedback", "tenant", "review", "strictness", "coverage")


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    with ExitStack() as stack:
        config = {"judge": stack.enter_context(ScriptedLLM()).judge, "console": {"trace_url": "https://t.example/{id}"}}
        config["domains"] = {"moved": {"alerts": {"hallucination_ceiling": {"share": 0.2}}}}
        sidecar = stack.enter_context(Sidecar(tmp_path_factory.mktemp("sidecar"), config)).ready()
        labels = dict.fromkeys(["tenant", "domain", "question", "model", "prompt_version", "conversation"], MARKUP)
        hostile = labels | {
            "context": [{"id": MARKUP, "text": f"{FACT} {MARKUP}"}],
            "history": [{"role": "user", "content": MARKUP}],
        }
        sidecar.post(
            *incident(),
            *incident(tenant="birch", domain="moved"),
            *(exchange(tenant=f"tenant-{number}", domain="chat") for number in range(120)),
            *(invented(f"Look at {MARKUP} now.", id=f"{number}{MARKUP}", **hostile) for number in range(2)),
        )

        def is_settled():
            rows = json.loads(sidecar.request("/api/overview")[1])["series"]
            return sum(row["exchanges"] for row in rows) == 782 and sum(len(row["alerts"]) >= 2 for row in rows) == 2

        wait_for(is_settled, "the alerts", 120)
        yield sidecar


def test_an_alerts_link_is_one_click_from_the_offending_claim(page, sidecar):
    def link():
        return re.search(r'link="([^"]*acme[^"]*HallucinationSpike)"', sidecar.request("/metrics")[1].decode())

    wait_for(link, "the exported alert")
    page.goto(link()[1])
    expect(page.locator(".banner")).to_contain_text("flagged as hallucinated went from")
    expect(page.locator(".banner b")).to_have_text("prompt v2")
    expect(page.locator(".chart canvas")).to_have_count(4)
    page.get_by_role("link", name=INVENTION).click()
    expect(page.locator(".claim").first).to_contain_text(re.compile(f"none.*{INVENTION}"))
    expect(page.locator("mark.none")).to_have_text(INVENTION)
    expect(page.locator(".claim.fully blockquote")).to_have_text(FACT)


def test_the_slider_shows_the_right_scores_with_no_request(page, sidecar):
    page.add_init_script("window.setInterval = () => {}")  # The timed refresh would make requests of its own.
    visit(page, sidecar, "strictness", tenant="acme", domain="billing")
    requests, slider = [], page.get_by_role("slider")
    page.on("request", lambda request: "/api/" in request.url and requests.append(request))

    def shows(temperature):
        bad = tcva.score(["fully", "none"], temperature)
        expect(page.locator(".figure", has_text="Mean score").locator("strong")).to_have_text(
            f"{(300 + 30 * bad) / 330:.3f}"
        )
        expect(page.locator("tr", has_text="none").locator("td").last).to_have_text(f"{bad:.2f}")
        expect(page.locator("pre")).to_contain_text(f"temperature: {temperature}")

    shows(0.5)
    slider.fill("0.2")
    shows(0.2)
    page.get_by_role("button", name="Lenient").click()
    slider.press("ArrowLeft")
    shows(0.89)
    assert requests == []
    page.get_by_role("link", name="7d").click()
    page.reload()
    shows(0.89)


def test_markup_in_a_trace_stays_text(page, sidecar):
    for name in ("", *PAGES):
        visit(page, sidecar, name, **({"tenant": MARKUP, "domain": MARKUP} if name else {"q": MARKUP}))
        expect(page.locator("main")).to_contain_text(f"{MARKUP} / {MARKUP}")
        if name == "answers":
            expect(page.locator("mark.none")).to_have_text(f"Look at {MARKUP} now.")
            expect(page.get_by_role("link", name="Open trace")).to_have_attribute(
                "href", re.compile(r"example/\d%3Cimg")
            )
        assert page.locator("main img, #injected").count() == 0
        assert page.evaluate("() => window.ran") is None


def test_the_overview_is_searched_by_keyboard_and_keeps_its_state_in_the_address(page, sidecar):
    visit(page, sidecar, "")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(100)
    expect(rows.first).to_contain_text("HallucinationSpike")
    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(123)
    page.keyboard.press("/")
    page.keyboard.type("chat 117")
    page.reload()
    expect(rows).to_have_count(1)
    page.keyboard.press("/")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("tenant-117 / chat")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("chat 117")


def test_the_overview_filters_exactly_sorts_and_comes_back_where_it_was(page, sidecar):
    visit(page, sidecar, "", q="tenant-1")
    rows = page.locator("tbody tr")
    expect(rows.first.locator("a.name")).to_have_text("tenant-1 / chat")
    page.get_by_label("Tenant", exact=True).select_option("tenant-1")
    expect(rows).to_have_count(1)
    expect(page.locator(".title")).to_contain_text("1 answer scored in 1 series")
    visit(page, sidecar, "", domain="chat")
    for first in ("tenant-0 / chat", "tenant-119 / chat"):
        page.get_by_role("button", name="Series").click()
        expect(rows.first.locator("a.name")).to_have_text(first)
    link = page.get_by_role("link", name="tenant-40 / chat")
    link.click()
    expect(page.locator("h1")).to_have_text("tenant-40 / chat")
    page.go_back()
    expect(link).to_be_in_viewport()


def test_a_refresh_keeps_what_is_being_typed_and_an_outage_keeps_the_figures(page, sidecar):
    visit(page, sidecar, "")
    fewer = json.loads(sidecar.request("/api/overview?domain=chat")[1])
    fewer["series"] = [row for row in fewer["series"] if row["tenant"] != "tenant-110"]
    page.get_by_role("searchbox").press_sequentially("chat 11")
    page.route("**/api/overview", lambda route: route.fulfill(json=fewer))
    refresh(page)
    expect(page.locator(".title")).to_contain_text("in 10 series")
    page.keyboard.type("7")
    expect(page.locator("tbody tr")).to_have_count(1)

    page.route("**/api/overview", lambda route: route.fulfill(status=503, json={"message": "the store is away"}))
    refresh(page)
    expect(page.get_by_role("status")).to_contain_text("not up to date: the store is away")
    expect(page.locator("tbody tr")).to_contain_text("tenant-117")


def test_labels_given_by_keyboard_are_input_for_calibrate(page, sidecar, tmp_path):
    visit(page, sidecar, "answers", tenant="acme", domain="billing")
    page.keyboard.press("w")
    expect(page.get_by_role("button", name="Wrong", pressed=True)).to_be_visible()
    page.keyboard.press("j")
    expect(page.locator("mark.none")).to_have_count(0)
    page.keyboard.press("r")
    expect(page.get_by_role("button", name="Right", pressed=True)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export labels").click()
    download.value.save_as(file := tmp_path / "labels.jsonl")
    command = [sys.executable, "-m", "sidecar", "calibrate", file, "--json", "--config", sidecar.config_path]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (report["answers"], report["hallucinated"]["labelled"], report["hallucinated"]["flagged"]) == (2, 1, 1)


def test_a_new_level_is_accepted_after_asking_even_beside_a_ceiling(page, sidecar):
    visit(page, sidecar, "series", tenant="birch", domain="moved", alert="HallucinationAboveCeiling")
    refresh_until(page, page.locator(".banner", has_text="past the line"))
    page.get_by_role("button", name="Accept new level").click()
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    refresh_until(page, page.locator("tr", has_text="HallucinationSpike").get_by_text("Accepted as the new level"))
    expect(page.locator("tr", has_text="HallucinationAboveCeiling")).to_contain_text("Firing")


def test_no_page_is_wider_than_a_phone(page, sidecar):
    page.set_viewport_size({"width": 360, "height": 700})
    for scope in ({"tenant": "acme", "domain": "billing"}, {"tenant": MARKUP, "domain": MARKUP}):
        for name in ("", *PAGES):
            visit(page, sidecar, name, **scope)
            assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, name


def test_it_asks_for_the_token_and_then_shows_how_to_send_data(page, started, tmp_path, llm):
    token, config = "öffne-sesame-密码", {"judge": llm.judge, "tenants": {"default": {"token": {"env": "OWN_TOKEN"}}}}
    sidecar = started(Sidecar(tmp_path / "locked", config, {"OWN_TOKEN": token})).ready()
    visit(page, sidecar, "")
    page.get_by_label("Token").fill("wrong ☃")
    page.keyboard.press("Enter")
    expect(page.locator("form").get_by_role("alert")).to_contain_text("not known")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("No answers yet")
    assert page.context.cookies() == [] and "sesame" not in page.url + page.content()

    example = page.locator("pre").first.text_content()
    assert f"curl {sidecar.url}/v1/exchanges" in example
    sidecar.post(json.loads(example.split("'")[1]), headers={"Authorization": f"Bearer {token}".encode()})
    page.locator("pre").first.select_text()
    refresh_until(page, page.get_by_role("link", name="default / default"))

    other = page.context.new_page()
    visit(other, sidecar, "answers", tenant="default", domain="default")
    other.get_by_label("Token").fill(token)
    other.keyboard.press("Enter")
    expect(other.locator(".reply")).to_contain_text("Parking is free.")
    page.get_by_role("button", name="Sign out").click()
    for each in (page, other):
        expect(each.locator("h1")).to_have_text("Sign in")
