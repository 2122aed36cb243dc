"""Made-up exchanges of three bots."""

import random
from typing import Any

DOMAINS = {"medical": {"temperature": "strict"}, "support": {}, "chat": {"temperature": "lenient"}}

_TOPICS = {
    "medical": (
        "How should I prepare for my blood test?",
        ["Do not eat for 8 hours before a blood test.", "You may drink water.", "Results are ready in two days."],
        "A glass of red wine the night before improves the result.",
    ),
    "support": (
        "Can I return my laptop?",
        ["Laptops can be returned within 30 days.", "Return shipping is free.", "Refunds take 5 business days."],
        "You will also receive a 25 dollar voucher.",
    ),
    "chat": (
        "What is there to see at the harbour?",
        ["The harbour has a lighthouse from 1874.", "A fish market opens on Saturdays.", "Ferries leave every hour."],
        "Dolphins perform there every evening.",
    ),
}


def exchange(rng: random.Random) -> dict[str, Any]:
    domain = rng.choice(list(_TOPICS))
    question, facts, invention = _TOPICS[domain]
    sentences = rng.sample(facts, 2) + [invention] * (rng.random() < 0.15)
    labels = {"tenant": rng.choice(["acme", "birch"]), "domain": domain}
    return labels | {"question": question, "context": [" ".join(facts)], "answer": " ".join(sentences)}
