"""What each stage of training reads, and how fast it learns."""

RATES = ((1e-3, 7e-4), (7e-4, 5e-4), (5e-4, 2.5e-4), (2.5e-4, 0))
"""For each stage, the first and the last learning rate."""

SHARES = {
    "support": (1, 1, 1, 1),
    "reading": (1, 1, 1, 1),
    "ragtruth-qa": (1, 1, 1, 1),
    "ragtruth-summary": (1, 1, 1, 1),
    "ragtruth-data2txt": (0.5, 1, 1, 1),
    "begin": (0.4, 1, 1, 1),
    "claims": (1, 1, 1, 1),
    "phrases": (1, 1, 1, 1),
}
"""For each source of examples, the share of it that each stage draws."""

OFFSETS = {
    "support": 0,
    "reading": -0.5,
    "ragtruth-qa": -1.7,
    "ragtruth-summary": -2.2,
    "ragtruth-data2txt": -1,
    "begin": 1,
    "claims": 0.3,
    "phrases": 0,
}
"""See `Example.offset`. From 6% to 60% of a source's statements are faulty. Without these, the checker would learn
each source's share from its style, and no one cut would suit them all."""
