"""TCVA: five-level verdicts on claims, turned into a score at a temperature of your choice."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tcva.criteria import Criterion as Criterion
    from tcva.evaluation import Evaluation as Evaluation
    from tcva.evaluation import aevaluate as aevaluate
    from tcva.evaluation import evaluate as evaluate
    from tcva.exchange import Exchange as Exchange
    from tcva.exchange import Turn as Turn
    from tcva.judges import JudgeError as JudgeError
    from tcva.judges import JudgeSettings as JudgeSettings
    from tcva.scoring import score as score
    from tcva.scoring import score_tallies as score_tallies
    from tcva.verdicts import Tally as Tally
    from tcva.verdicts import Verdict as Verdict

# Names load on first use, so that `import tcva` stays quick.
_HOMES = {
    "Criterion": "criteria",
    "Evaluation": "evaluation",
    "aevaluate": "evaluation",
    "evaluate": "evaluation",
    "JudgeError": "judges",
    "JudgeSettings": "judges",
    "Exchange": "exchange",
    "Turn": "exchange",
    "score": "scoring",
    "score_tallies": "scoring",
    "Tally": "verdicts",
    "Verdict": "verdicts",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tcva' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"tcva.{_HOMES[name]}"), name)
    return value
