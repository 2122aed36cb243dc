"""The reply's JSON Schema, in the subset that every provider's strict mode takes. LiteLLM may alter it."""

from typing import Any

from tcva.criteria import FAITHFULNESS
from tcva.judges.llm.prompt import REFUSAL, SKIP, Request, of_checks, of_sentences
from tcva.verdicts import Verdict

_MOST_CITED, _MOST_FACTS, _LONGEST_TEXT = 8, 4, 160


def reply_schema(request: Request, bounded: bool = False) -> dict[str, Any]:
    """Small models stray and repeat themselves unless lists and rows are `bounded`, which not every provider allows."""

    def rows(label: str, verdicts: int, others: tuple[str, ...], fewest: int, most: int) -> dict[str, Any]:
        if not bounded:
            return {"type": "array", "items": {"type": "string"}}
        why = rf'( \([^()"\\]{{1,{_LONGEST_TEXT}}}\))?'
        pattern = f"^{label}{why}( ({'|'.join([*Verdict, *others])})){{{verdicts}}}$"
        return {"type": "array", "items": {"type": "string", "pattern": pattern}, "minItems": fewest, "maxItems": most}

    lists = {}
    if graded := of_sentences(request.criteria):
        count = len(request.sentences)
        label = _one_of("S", list(range(1, count + 1)))
        # A model that lost count once is held to a row a sentence.
        label += "" if request.problem else f'( <[^<>"\\\\]{{1,{_LONGEST_TEXT}}}>)?'
        label += f"( E[0-9]{{1,5}}){{0,{_MOST_CITED}}}" if FAITHFULNESS in graded else ""
        lists["claims"] = rows(
            label, len(graded), (REFUSAL, SKIP), count, count * (1 if request.problem else _MOST_FACTS)
        )
    if passages := request.passages:
        lists["passages"] = rows(_one_of("P", [source + 1 for source in passages]), 1, (), len(passages), len(passages))
    if count := len(of_checks(request.criteria)):
        lists["checks"] = rows(_one_of("C", list(range(1, count + 1))), 1, (SKIP,), count, count)
    return {"type": "object", "properties": lists, "required": list(lists), "additionalProperties": False}


def _one_of(letter: str, numbers: list[int]) -> str:
    if numbers[-1] <= 9:
        return f"{letter}[{numbers[0]}-{numbers[-1]}]"
    return f"{letter}({'|'.join(map(str, numbers))})"
