"""The judge that asks any LiteLLM model, in one call an exchange."""

from tcva.judges.llm.judge import LLMJudge

__all__ = ["LLMJudge"]
