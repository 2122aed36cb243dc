"""Writes a format's frozen stores: `python -m tests.store.frozen.write FOLDER [--checkout PATH]`.

It uses only `tcva serve` and its HTTP API, so it can run the code of another commit.
"""

import argparse
import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from tests.store.frozen.dumps import save_redis
from tests.store.frozen.replica import (
    DAY,
    INVENTED,
    MASKED,
    MINUTE,
    REFUSAL,
    SOUND,
    TRACED,
    VAGUE,
    WAITING,
    WRITTEN_AT,
    Replica,
    exchange,
)
from tests.support.scripted_llm import ScriptedLLM
from tests.support.services import Redis, wait_for


def post_and_wait(replica, exchanges):
    replica.post(*exchanges)
    wait_for(lambda: replica.metric("tcva_exchanges_total") == len(exchanges), "the exchanges to end")


def write_history(replica_at):
    """Counts that the next start rolls up into a page of days and a page of hours."""
    for days, answers in ((40, [SOUND] * 5 + [INVENTED] * 2), (5, [SOUND] * 3 + [INVENTED])):
        with replica_at(now := WRITTEN_AT - days * DAY) as replica:
            exchanges = [exchange("old", f"{days}-{n}", each, now) for n, each in enumerate(answers)]
            post_and_wait(replica.ready(), exchanges)
            replica.stop()


def write_incidents(replica_at):
    """Two tenants answer well for four hours, and then invent for ten minutes."""
    now, exchanges = WRITTEN_AT - MINUTE, []
    for tenant in ("firing", "accepted"):
        labels = {"domain": tenant, "model": "small", "prompt_version": "v1"}
        exchanges += [exchange(tenant, f"good-{n}", SOUND, now - (11 + n) * MINUTE, **labels) for n in range(240)]
        labels |= {"prompt_version": "v2"}
        exchanges += [exchange(tenant, f"bad-{n}", INVENTED, now - 30 * n, **labels) for n in range(20)]
    answers = [MASKED, VAGUE, REFUSAL, INVENTED]
    exchanges += [exchange("old", f"today-{n}", each, now, conversation="c1") for n, each in enumerate(answers)]
    with replica_at(now) as replica:
        post_and_wait(replica.ready(), exchanges)
        replica.stop()


def write_decisions(replica_at):
    """Accepts one tenant's alerts and labels two answers. The replica is killed, so its leader lease stays."""
    with replica_at(WRITTEN_AT) as replica:
        accepted = {"tenant": "accepted", "domain": "accepted"}
        wait_for(lambda: replica.ready().api("series", **accepted)["alerts"], "an alert")
        replica.api("accept", b"", **accepted)
        wait_for(lambda: all(each["ending"] for each in replica.api("series", **accepted)["alerts"]), "its end")
        for grade, label in (("sound", "right"), ("hallucinated", "wrong")):
            answer = replica.api("answers", tenant="old", domain="chat", grade=grade)["answers"][0]
            replica.api("label", b"", tenant="old", domain="chat", id=answer["id"], label=label)


def write_unfinished_work(replica_at, llm):
    """Leaves journal entries that no leader has folded, jobs that are leased or waiting, and a trace in pieces."""
    with replica_at(WRITTEN_AT) as replica:
        post_and_wait(replica.ready(), [exchange("busy", f"ended-{n}", SOUND, WRITTEN_AT) for n in range(2)])
        llm.play(always="hang")
        replica.post(*(exchange("busy", f"waiting-{n}", each, WRITTEN_AT) for n, each in enumerate(WAITING)))
        status, body = replica.request("/v1/traces", json.dumps(trace()).encode(), {"Content-Type": "application/json"})
        assert status == 200, body
        wait_for(lambda: llm.in_flight, "a call to the judge")


def trace():
    def attributes(values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    def span(number, kind, values):
        start = WRITTEN_AT * 10**9 - (4 - number) * 10**8
        return {
            "traceId": "ab" * 16,
            "spanId": f"{number:016x}",
            "parentSpanId": "" if number == 1 else f"{1:016x}",
            "name": kind.lower(),
            "startTimeUnixNano": start,
            "endTimeUnixNano": WRITTEN_AT * 10**9 if number == 1 else start + 10**7,
            "attributes": attributes({"openinference.span.kind": kind} | values),
        }

    messages = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": f"Context: {TRACED} Keep the receipt.\n\nHow long do returns take?",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": TRACED,
    }
    spans = [
        span(1, "CHAIN", {"tenant.id": "busy"}),
        span(2, "RETRIEVER", {"retrieval.documents.0.document.content": f"{TRACED} Keep the receipt."}),
        span(3, "LLM", messages),
    ]
    resource = {"attributes": attributes({"service.name": "chat"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def fill(folder, checkout, redis=None):
    with ScriptedLLM() as llm:
        replica_at = partial(Replica, folder, llm=llm, redis=redis, environment={"PYTHONPATH": str(checkout.resolve())})
        write_history(replica_at)
        write_incidents(replica_at)
        write_decisions(replica_at)
        write_unfinished_work(replica_at, llm)


def main(folder, checkout):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        fill(scratch / "embedded", checkout)
        with closing(sqlite3.connect(scratch / "embedded/data/tcva.sqlite3")) as db:
            db.execute("VACUUM INTO ?", (str(scratch / "copy"),))
        (folder / "tcva.sqlite3.gz").write_bytes(gzip.compress((scratch / "copy").read_bytes(), mtime=0))
        with Redis(scratch / "redis") as redis:
            fill(scratch / "shared", checkout, redis)
            save_redis(redis.client(), folder / "redis.jsonl.gz")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--checkout", type=Path, default=Path(), help="the code that writes the stores")
    main(**vars(parser.parse_args()))
