"""Runs inside a peer's own environment: `python peer_process.py NAME MODEL`.

Each line of input is a request, and each line of output its CPU seconds and results. The peers get every saving that
their public interfaces allow, and the event loop and collector settings that the sidecar has.
"""

import asyncio
import gc
import json
import sys
import time

import uvloop


def _openai():
    from openai import AsyncOpenAI, DefaultAioHttpClient

    return AsyncOpenAI(http_client=DefaultAioHttpClient(), max_retries=0)


def ragas(model):
    from ragas.embeddings import OpenAIEmbeddings
    from ragas.llms import llm_factory
    from ragas.metrics.collections import AnswerRelevancy, Faithfulness

    client = _openai()
    llm = llm_factory(model, client=client)
    faithfulness, relevance = Faithfulness(llm), AnswerRelevancy(llm, OpenAIEmbeddings(client), strictness=1)

    async def judge(question, context, answer):
        results = await faithfulness.ascore(question, answer, context), await relevance.ascore(question, answer)
        return [result.value for result in results]

    return judge


def deepeval(model):
    from deepeval.metrics import AnswerRelevancyMetric, FaithfulnessMetric
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase

    client = _openai()

    class OneClient(OpenAIModel):
        def load_model(self, async_mode=False):
            return client

    llm = OneClient(model)

    async def judge(question, context, answer):
        case = LLMTestCase(input=question, actual_output=answer, retrieval_context=context)
        # A metric holds the state of one measurement.
        metrics = [kind(model=llm, include_reason=False) for kind in (FaithfulnessMetric, AnswerRelevancyMetric)]
        return [await metric.a_measure(case, _show_indicator=False) for metric in metrics]

    return judge


def eval_ai_library(model):
    from eval_lib import AnswerRelevancyMetric, EvalTestCase, FaithfulnessMetric

    metrics = FaithfulnessMetric(model), AnswerRelevancyMetric(model)

    async def judge(question, context, answer):
        case = EvalTestCase(input=question, actual_output=answer, retrieval_context=context)
        return [(await metric.evaluate(case))["score"] for metric in metrics]

    return judge


async def _judge_all(judge, exchanges, concurrency):
    slots = asyncio.Semaphore(concurrency)

    async def one(exchange):
        async with slots:
            return await judge(exchange["question"], exchange["context"], exchange["answer"])

    began = time.process_time()
    scores = await asyncio.gather(*map(one, exchanges))
    return time.process_time() - began, scores


def _rescore(tallies, weights, temperature):
    from eval_lib.utils import score_agg

    answers = [[weight for weight, count in zip(weights, row, strict=True) for _ in range(count)] for row in tallies]
    gc.disable()
    began = time.process_time()
    scores = [score_agg(answer, temperature) for answer in answers]
    return time.process_time() - began, scores


async def main(name, model):
    replies, sys.stdout = sys.stdout, sys.stderr
    judge = globals()[name.replace("-", "_")](model)
    for line in sys.stdin:
        request = json.loads(line)
        gc.freeze()
        gc.set_threshold(50_000)
        reply = _rescore(**request) if "tallies" in request else await _judge_all(judge, **request)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
