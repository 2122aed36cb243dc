"""What calls cost: by the user's price, by what LiteLLM or a gateway reports, or by LiteLLM's table."""

from tcva.judges.llm.catalog import Facts
from tcva.judges.llm.model import listed_cost
from tcva.judges.settings import Price


class Pricing:
    def __init__(self, given: Price | None, facts: Facts) -> None:
        self._given, self._facts = given, facts
        self._reported_rate: float | None = None
        """Dollars a token in the last call that had a cost, for a model with no listed price."""

    @property
    def known(self) -> bool:
        return self._expected(0, 0) is not None

    def expected(self, prompt_tokens: int, completion_tokens: int) -> float:
        """Zero where the price is unknown."""
        return self._expected(prompt_tokens, completion_tokens) or 0.0

    def charged(self, prompt_tokens: int, completion_tokens: int, cached: int, reported: float | None) -> float:
        """The cost of a call that was made."""
        if self._given or reported is None:
            return self._expected(prompt_tokens, completion_tokens, min(cached, prompt_tokens)) or 0.0
        self._reported_rate = reported / max(1, prompt_tokens + completion_tokens)
        return reported

    def served_by(self, facts: Facts) -> None:
        """A deployment or an alias has the price of the model that its reply names."""
        self._facts = facts

    def _expected(self, prompt_tokens: int, completion_tokens: int, cached: int = 0) -> float | None:
        if self._given:
            return (prompt_tokens * self._given.input + completion_tokens * self._given.output) / 1e6
        listed = listed_cost(self._facts, prompt_tokens, completion_tokens, cached)
        if listed is None and self._reported_rate is not None:
            return self._reported_rate * (prompt_tokens + completion_tokens)
        return listed
