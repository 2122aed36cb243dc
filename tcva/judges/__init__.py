"""Judges: the local one, any LiteLLM model, or one that a user brings."""

from tcva.judges.base import Judge, JudgeError, JudgeFailed, JudgeUnavailable
from tcva.judges.custom import installed_judge
from tcva.judges.settings import LOCAL, JudgeSettings

__all__ = ["Judge", "JudgeError", "JudgeFailed", "JudgeSettings", "JudgeUnavailable", "make_judge"]


def make_judge(settings: JudgeSettings | str | dict[str, object] = LOCAL) -> Judge:
    """The judge that the settings, or a model's name, describe."""
    settings = JudgeSettings.model_validate(settings)
    if settings.model == LOCAL:
        from tcva.judges.local import LocalJudge

        return LocalJudge(settings)
    if settings.screen:
        from tcva.judges.screened import ScreenedJudge

        screen, llm = map(make_judge, settings.split())
        return ScreenedJudge(screen, llm, settings.audit_rate)
    if installed := installed_judge(settings):
        return installed
    from tcva.judges.llm import LLMJudge

    return LLMJudge(settings)
