"""The local judge: an entailment model and lexical signals, calibrated on human labels."""

from tcva.judges.local.calibration import FITTED
from tcva.judges.local.judge import LocalJudge

SCREEN_THRESHOLD = FITTED.screen_threshold
"""The faithfulness `doubt` from which a screened judge asks the LLM."""

__all__ = ["SCREEN_THRESHOLD", "LocalJudge"]
