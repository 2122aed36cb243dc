"""A series' thumbs over time, and the answers that were thumbed down."""

import asyncio
from typing import Any

from sidecar.console.api.answer import examples_of, with_labels
from sidecar.console.api.answers import answer_row
from sidecar.console.bins import Bins
from sidecar.console.readings import estimates_json, thumb_readings
from sidecar.console.request import RANGES, ApiRequest
from sidecar.examples.picker import THUMBED_DOWN
from sidecar.ledger import pages
from sidecar.ledger.cells import FacetKind
from tcva.estimates import estimate


async def feedback(request: ApiRequest) -> dict[str, Any]:
    series, name, examples = await request.known_series(), request.range("7d"), examples_of(request)
    since = request.since(name)
    cells = await pages.read_history(request.store, series, since)
    kept = [each for each in await examples.worst_first([series], [THUMBED_DOWN]) if each.result.sample.time >= since]

    def work() -> dict[str, Any]:
        thumbs, bins = thumb_readings(cells), Bins.fitting(cells, RANGES[name], request.now, FacetKind.THUMB)
        newest_first = sorted(kept, key=lambda each: -each.result.sample.time)
        return {
            **series._asdict(),
            "range": name,
            "keeps_text": bool(request.policies.of(*series).text_retention),
            "thumbed_down": estimate(thumbs.sums.sum(axis=1)).to_json(),
            **bins.to_json(),
            "points": estimates_json(thumbs.by(bins.of(thumbs.start), bins.size)),
            "answers": [answer_row([each]) for each in newest_first],
        }

    page = await asyncio.to_thread(work)
    return page | {"answers": await with_labels(request, page["answers"])}
