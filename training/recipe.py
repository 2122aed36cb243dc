"""What each stage of training reads, and how fast it learns."""

RATES = ((1e-3, 7e-4), (6e-4, 4.5e-4), (4.5e-4, 0), (7e-4, 5e-4), (5e-4, 2.7e-4), (2.7e-4, 0))
"""For each stage, the first and the last learning rate."""

PRUNE_AFTER, PRUNED_SHARE = 3, 0.4
"""The stage after which neurons are dropped, and the share of the feed-forward work that this saves."""

SHARES = {
    "support": (0.7, 0.28, 0.28, 1, 0.6, 0.5),
    "short": (0, 0.4, 0.4, 0.9, 0.55, 0.55),
    "reading": (0.6, 0.2, 0.15, 0.8, 0.5, 0.35),
    "ragtruth-qa": (1, 0.35, 0.35, 1, 0.7, 0.6),
    "ragtruth-summary": (0.5, 0.15, 0.15, 0.6, 0.4, 0.4),
    "ragtruth-data2txt": (0.3, 0.1, 0.07, 0.4, 0.3, 0.3),
    "begin": (0.4, 0.1, 0.1, 0.5, 0.3, 0.3),
    "claims": (1, 0.2, 0.2, 0.9, 0.5, 0.45),
    "phrases": (1, 0.3, 0.3, 0.9, 0.5, 0.6),
}
"""For each source of examples, the share of it that each stage draws."""

OFFSETS = {
    "support": 0,
    "short": 0,
    "reading": 0.2,
    "ragtruth-qa": -1,
    "ragtruth-summary": -1.4,
    "ragtruth-data2txt": -1,
    "begin": 1,
    "claims": 0.3,
    "phrases": 0,
}
"""See `Example.offset`. From 6% to 60% of a source's statements are faulty. Without these, the checker would learn
each source's share from its style, and no one cut would suit them all."""
