"""The local judge: an entailment model and lexical signals, calibrated on human labels."""

import os

from tcva.judges.local.calibration import FITTED
from tcva.judges.local.judge import LocalJudge

# Both libraries report to their makers unless told not to before they are imported, which happens in `start`.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

SCREEN_THRESHOLD = FITTED.risk_cuts[1]
"""The faithfulness `doubt` from which a screened judge asks the LLM: that at which `partial` begins."""

__all__ = ["SCREEN_THRESHOLD", "LocalJudge"]
