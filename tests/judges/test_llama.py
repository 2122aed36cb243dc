"""The judge against a real OpenAI-compatible server. The model is tiny: this proves the protocol, not accuracy."""

import pytest

from tcva import Criterion, Exchange
from tcva.criteria import CONTEXT_RELEVANCE, DEFAULT_CRITERIA
from tcva.judges import JudgeSettings, make_judge
from tcva.judges.llm import prompt
from tcva.judges.llm.client import Bill, Client
from tcva.judges.llm.faults import TooLong
from tcva.judges.llm.lines import answer_lines
from tcva.judges.llm.pacing import Pacer
from tests.support.llama import WINDOW, Llama

pytestmark = [pytest.mark.llama, pytest.mark.timeout(1200)]
EVIDENCE = ("The pool opens at 7 am. A day pass costs 6 euros.",)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with Llama(tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.mark.parametrize(
    ("answer", "criteria"),
    [
        ("A day pass costs 6 euros.", DEFAULT_CRITERIA),
        ("The pool opens at 7 am. Every visitor gets a free massage.", DEFAULT_CRITERIA),
        ("A day pass costs 6 euros.", (CONTEXT_RELEVANCE, Criterion("polite", "The answer is polite."))),
    ],
)
async def test_the_reply_accounts_for_everything(llama, answer, criteria):
    exchange = Exchange(question="What should I know?", evidence=EVIDENCE, answer=answer)
    judgement = await make_judge(llama.judge).judge(exchange, criteria)
    print(judgement)
    assert list(judgement.assessments) == [criterion.name for criterion in criteria]
    assert all(assessment.claims or assessment.unscored for assessment in judgement.assessments.values())
    assert judgement.usage.prompt_tokens > 100 and judgement.usage.completion_tokens > 10


async def test_a_prompt_past_the_window_is_recognised(llama):
    request = prompt.Request(DEFAULT_CRITERIA, "word " * 2 * WINDOW, answer_lines("It is open."))
    with pytest.raises(TooLong):
        await Client(JudgeSettings(**llama.judge), Pacer(1)).complete(request, 100, Bill())
