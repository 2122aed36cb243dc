"""The console while things happen: two replicas on Redis with an LLM judge. Traffic goes to the other replica."""

import json
import threading
from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.console.exchanges import FACT, exchange, incident, invented
from tests.support.browser import refresh, refresh_until, visit
from tests.support.kafka import unique
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import wait_for
from tests.support.sidecar import Sidecar

KEPT = 15
SLOW_NETWORK = {"offline": False, "latency": 30, "downloadThroughput": -1, "uploadThroughput": -1}


@pytest.fixture(scope="module")
def site(tmp_path_factory, redis):
    with ExitStack() as stack:
        llm = stack.enter_context(ScriptedLLM())
        config = {
            "judge": llm.judge,
            "redis": {"url": redis.url, "prefix": unique("console")},
            "limits": {"answers_per_series": KEPT},
        }
        console, other = (stack.enter_context(Sidecar(tmp_path_factory.mktemp("replica"), config)) for _ in range(2))
        yield SimpleNamespace(llm=llm, console=console.ready(), other=other.ready())


def api(site, path):
    return json.loads(site.console.request(f"/api/{path}")[1])


def send(site, domain, exchanges):
    """Returns when the console counts them.

    A label overrules the judge on a tenant's equal exchanges in every domain, so the question names the domain.
    """

    def ended():
        return sum(row["exchanges"] for row in api(site, f"overview?domain={domain}")["series"] if row["tenant"])

    expected = ended() + len(exchanges)
    site.other.post(*(each | {"domain": domain, "question": f"{each['question']} ({domain})"} for each in exchanges))
    wait_for(lambda: ended() == expected, "the exchanges", 180)


def labels(site, domain):
    rows = map(json.loads, site.console.request(f"/api/labels?domain={domain}")[1].splitlines())
    return {row["answer"]: row["human"] for row in rows}


def untimed(count, name="Offer"):
    """They all get the time of their request."""
    return [invented(f"{name} {number} is free.", time=None) for number in range(count)]


@contextmanager
def traffic(site, exchanges):
    stop = threading.Event()

    def run():
        while not stop.wait(0.2):
            site.other.post(*exchanges())

    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_no_key_is_lost_with_tied_times_and_a_slow_network(page, site):
    send(site, "tied", untimed(KEPT))
    visit(page, site.console, "answers", tenant="acme", domain="tied")
    rows = page.locator(".answer-link q")
    order = rows.all_text_contents()
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", SLOW_NETWORK)
    page.keyboard.type("wj" * 8 + "wwjrjwu")
    expect(page.locator(".reply mark.none")).to_have_text(order[10])
    page.keyboard.press("j")
    expect(page.locator(".reply mark.none")).to_have_text(order[11])
    expect(page.locator(".answer-link .label")).to_have_text(["labelled wrong"] * 9 + ["labelled right"])
    assert labels(site, "tied") == {f"{FACT} {claim}": place == 9 for place, claim in enumerate(order[:10])}
    page.reload()
    expect(rows).to_have_text(order)


def test_a_label_that_fails_stops_the_keys_behind_it_and_leaves_the_caption(page, site):
    send(site, "failing", untimed(2))
    visit(page, site.console, "answers", tenant="acme", domain="failing")
    first, held = page.locator(".reply").text_content(), []
    page.route("**/api/label?*", lambda route: held.append(route))
    with page.expect_request("**/api/label?*"):
        page.keyboard.type("wjw")
    wait_for(lambda: page.wait_for_timeout(10) or held, "the request")
    held[0].fulfill(status=503, json={"message": "the store is away"})
    expect(page.get_by_role("alert")).to_have_text("The store is away.")
    expect(page.get_by_role("button", name="Wrong", pressed=False)).to_be_visible()
    assert (page.locator(".reply").text_content(), len(held)) == (first, 1)


def test_the_list_holds_still_while_new_answers_push_it_out(page, site):
    send(site, "live", untimed(3))
    visit(page, site.console, "answers", tenant="acme", domain="live")
    rows = page.locator(".answer-link q")
    order, numbers = rows.all_text_contents(), count()
    send(site, "live", untimed(KEPT, "Gift"))
    with traffic(site, lambda: [invented(f"Deal {next(numbers)} is free.", domain="live")]):
        refresh_until(page, page.get_by_role("button", name="new answers"))
        page.keyboard.type("wjwjw")
        expect(page.locator(".answer-link .label")).to_have_count(3)
        expect(rows).to_have_text(order)
        assert labels(site, "live") == {f"{FACT} {claim}": 0 for claim in order}
        page.keyboard.press("n")
        expect(page.locator(".answer-link .new")).to_have_count(KEPT)
        expect(page.locator(".reply mark.none")).to_have_text(order[2])


def test_long_evidence_tables_and_right_to_left_text_can_be_read_and_labelled_on_a_phone(page, site):
    arabic = "iPhone متوفر الآن في جميع فروعنا بسعر مخفض."
    answer = f"{FACT}\n\n{arabic}\n\n| Plan | Price |\n|---|---|\n| **Basic** | 5 |\n\n```sh\nopen --early\n```"
    filler = "🙂 Other matters.\n" * 200
    send(site, "rich", [exchange(answer, context=[{"id": "long.md", "text": filler + FACT + "\n" + filler}])])
    page.set_viewport_size({"width": 360, "height": 700})
    visit(page, site.console, "answers", tenant="acme", domain="rich")
    expect(page.locator(".reply p", has_text="iPhone")).to_have_attribute("dir", "rtl")
    expect(page.locator(".reply :is(th, td)")).to_have_text(["Plan", "Price", "Basic", "5"])
    expect(page.locator(".reply pre")).to_have_text("open --early")
    page.get_by_role("button", name="long.md").first.click()
    expect(page.locator("mark.cited")).to_have_text(FACT)
    expect(page.get_by_role("button", name="Wrong")).to_be_in_viewport()
    page.keyboard.press("w")
    expect(page.get_by_role("button", name="Wrong", pressed=True)).to_be_visible()
    expect(page.locator("mark.cited")).to_be_in_viewport()
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360


def test_a_review_hides_the_verdict_and_ends_in_a_true_rate(page, site):
    send(site, "blind", [*untimed(4), *(exchange(question=f"When on day {day}?") for day in range(8))])
    visit(page, site.console, "review", tenant="acme", domain="blind")
    for done in range(12):
        expect(page.get_by_text(f"{done} of 12 answers labelled")).to_be_visible()
        assert page.locator("mark, .verdict, .claim").count() == 0
        page.keyboard.press("w" if "Offer 0" in page.locator(".reply").text_content() else "r")
    expect(page.get_by_text("You have labelled this whole draw")).to_be_visible()
    expect(page.locator(".figure strong")).to_have_text(["8.3%", "33%"])
    page.keyboard.type("ks")
    expect(page.get_by_text("11 of 12 answers labelled")).to_be_visible()


def test_a_domains_level_is_accepted_under_a_resting_pointer_while_traffic_goes_on(page, site):
    tenants = ["acme", "birch", "cedar"]
    history = [each | {"tenant": tenants[place % 3]} for place, each in enumerate(incident() + incident()[300:])]
    send(site, "shared", history)

    def firing():
        rows = api(site, "overview?domain=shared")["series"]
        return [alert for row in rows for alert in row["alerts"]]

    wait_for(lambda: any(alert["tenant"] is None for alert in firing()), "the domain's alert", 90)
    # Half are invented, so that the traffic is no worse than the level that is accepted.
    with traffic(
        site, lambda: [make(tenant=tenant, domain="shared") for tenant in tenants for make in (invented, exchange)]
    ):
        visit(page, site.console, "series", domain="shared")
        page.get_by_role("button", name="Accept new level").click()
        refresh(page)
        page.get_by_role("dialog").get_by_role("button", name="Accept").click()
        page.locator(".chart").first.hover()
        refresh_until(page, page.get_by_text("Accepted as the new level"))
        refresh_until(page, page.locator(".health.firing"), visible=False)
        page.locator(".chart").first.hover()
        counted = page.locator(".levels small").first.text_content()
        refresh_until(page, page.get_by_text(counted, exact=True), visible=False)
        expect(page.locator(".tip").first).to_be_visible()
        expect(page.locator(".title")).to_contain_text("Steadily poor")
        assert firing() == []


def test_another_replicas_rejected_config_and_a_refused_key_show_on_every_page(page, site):
    send(site, "keyless", [exchange()])
    config, banner = site.other.config, page.get_by_role("region", name="Troubles")
    visit(page, site.console, "coverage", tenant="acme", domain="keyless")
    expect(page.get_by_text("Every exchange known to belong here was judged")).to_be_visible()
    site.other.configure(config | {"temprature": 0.2})
    site.llm.play(key="another")
    try:
        site.other.post(*(each | {"domain": "keyless"} for each in untimed(3, "Ticket")))
        refresh_until(page, banner.get_by_text("temprature"))
        refresh_until(page, banner.get_by_text("missing or wrong"))
        refresh_until(page, page.get_by_role("cell", name="Queued for the judge"))
        page.get_by_role("link", name="Overview").click()
        expect(banner).to_contain_text("A judge is not answering")
    finally:
        site.other.configure(config)
        site.llm.play()
    refresh_until(page, banner.get_by_text("temprature"), visible=False)
