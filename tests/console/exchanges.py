"""Exchanges whose verdicts the scripted judge takes from their text."""

import time

FACT, INVENTION = "We open at 8 am.", "Parking is free for a year."


def exchange(answer=FACT, minutes_ago=0, **more):
    labels = {"tenant": "acme", "domain": "billing", "time": time.time() - 60 * minutes_ago}
    return labels | {"question": "When?", "context": [{"id": "hours.md", "text": FACT}], "answer": answer} | more


def invented(sentence=INVENTION, minutes_ago=0, **more):
    return exchange(f"{FACT} {sentence}", minutes_ago, **more)


def incident(**labels):
    """Five healthy hours under v1, and then half an hour in which v1 stays healthy and v2 invents."""
    healthy = [exchange(FACT, 1 + step, prompt_version="v1", **labels) for step in range(300)]
    return healthy + [invented(INVENTION, 1 + step, prompt_version="v2", **labels) for step in range(30)]
