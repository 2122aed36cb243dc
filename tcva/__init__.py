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
    from tcva.judgement import Assessment as Assessment
    from tcva.judgement import Claim as Claim
    from tcva.judgement import Judgement as Judgement
    from tcva.judgement import Span as Span
    from tcva.judgement import Usage as Usage
    from tcva.judges import Judge as Judge
    from tcva.judges import JudgeError as JudgeError
    from tcva.judges import JudgeFailed as JudgeFailed
    from tcva.judges import JudgeSettings as JudgeSettings
    from tcva.judges import JudgeUnavailable as JudgeUnavailable
    from tcva.scoring import score as score
    from tcva.scoring import score_tallies as score_tallies
    from tcva.sentences import split_sentences as split_sentences
    from tcva.testing import assert_faithful as assert_faithful
    from tcva.verdicts import Tally as Tally
    from tcva.verdicts import Verdict as Verdict

# Names load on first use, so that `import tcva` stays quick.
_HOMES = {
    "Criterion": "criteria",
    "Evaluation": "evaluation",
    "aevaluate": "evaluation",
    "evaluate": "evaluation",
    "assert_faithful": "testing",
    "JudgeError": "judges",
    "JudgeSettings": "judges",
    "Exchange": "exchange",
    "Turn": "exchange",
    "Assessment": "judgement",
    "Claim": "judgement",
    "Judgement": "judgement",
    "Span": "judgement",
    "Usage": "judgement",
    "Judge": "judges",
    "JudgeFailed": "judges",
    "JudgeUnavailable": "judges",
    "split_sentences": "sentences",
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
