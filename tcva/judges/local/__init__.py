"""The local judge: a small model that is trained to check a chatbot's statements against its evidence."""

import os

from tcva.judges.local.cuts import SCREEN_THRESHOLD
from tcva.judges.local.judge import LocalJudge

# Both libraries report to their makers unless told not to before they are imported, which happens in `start`.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__all__ = ["SCREEN_THRESHOLD", "LocalJudge"]
