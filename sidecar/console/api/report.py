"""A tenant's report for a month or any other days."""

import asyncio

from sidecar.console.report import formats
from sidecar.console.report.figures import tenant_report
from sidecar.console.report.period import Period
from sidecar.console.request import ApiRequest, Download
from sidecar.core.errors import UserError
from sidecar.http.access import Refused


async def report(request: ApiRequest) -> Download:
    query = request.query
    request.required("tenant")
    try:
        period = Period.parse(query.month, query.first_day, query.last_day, request.now)
    except UserError as error:
        raise Refused(400, str(error)) from None
    if not (series := await request.all_series()):
        raise Refused(404, "nothing is recorded for that tenant")
    found = await tenant_report(request.store, request.policies, series, period, request.now, query.text == "true")
    body = await asyncio.to_thread(formats.write, found, query.format)
    return Download(body, formats.CONTENT_TYPES[query.format], f"report-{found['from']}-{found['to']}.{query.format}")
