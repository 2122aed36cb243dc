"""The Grafana dashboard's panels and queries."""

from scripts.generate.grafana import Json, choice, graph, lay_out, stat, table

SERVICE = 'namespace=~"$namespace"'
SERIES = f'{SERVICE}, tenant=~"$tenant", domain=~"$domain"'
FAITHFULNESS = f'{SERIES}, criterion="faithfulness"'
# An alert for a whole domain has no tenant.
ALERTS = f'{SERVICE}, tenant=~"$tenant|", domain=~"$domain"'
# Zero for what never happened, but only while a sidecar is scraped: an outage must not look like good news.
OR_ZERO = f" or 0 * max(tcva_store_up{{{SERVICE}}})"
WINDOWS = ("5m", "15m", "1h", "6h", "1d")


def _rate(metric: str, labels: str, by: str = "", over: str = "$window", function: str = "rate") -> str:
    return f"sum{f' by ({by}) ' if by else ''}({function}(tcva_{metric}{{{labels}}}[{over}]))"


def _flow(metric: str, labels: str, by: str = "") -> str:
    return _rate(metric, labels, by, "$__rate_interval")


def _total(metric: str, labels: str) -> str:
    return _rate(metric, labels, over="$__range", function="increase")


def _share(part: str, whole: str) -> str:
    return f"{part} / ({whole} > 0)"


def _hallucinated(by: str = "") -> str:
    return _share(
        _rate("weighted_hallucinated_answers_total", SERIES, by), _rate("weighted_answers_total", FAITHFULNESS, by)
    )


def _mean_score(labels: str, by: str = "") -> str:
    return _share(_rate("weighted_score_total", labels, by), _rate("weighted_answers_total", labels, by))


def _quantile(quantile: float, metric: str, by: str = "le") -> str:
    return f"histogram_quantile({quantile}, {_rate(f'{metric}_bucket', SERVICE, by)})"


def _now() -> list[list[Json]]:
    firing = f"sum(max by (alert, tenant, domain, criterion) (tcva_alert_firing{{{ALERTS}}}))"
    judged = _rate("exchanges_total", f'{SERIES}, outcome="judged"')
    stats = [
        stat("Firing alerts", "Quality alerts that fire now.", "none", firing + OR_ZERO, red_from=1),
        stat("Hallucinated", "The share of all answers that the judge would flag.", "percentunit", _hallucinated()),
        stat("Faithfulness", "The mean score, each series at its own temperature.", "none", _mean_score(FAITHFULNESS)),
        stat(
            "Judged",
            "The share of sampled exchanges that got a score.",
            "percentunit",
            _share(judged, _rate("exchanges_total", SERIES)),
        ),
        stat("Median delay", "From an answer to its score, over all tenants.", "s", _quantile(0.5, "delay_seconds")),
        stat(
            "Judge cost",
            "Over the time shown and all tenants, where the price is known. The local judge is free.",
            "currencyUSD",
            _total("judge_cost_usd_total", SERVICE) + OR_ZERO,
        ),
    ]
    return [stats]


def _alerts() -> list[list[Json]]:
    firing = table(
        "Firing now",
        "An alert with no tenant is for the whole domain. The link leads to the offending answers.",
        "none",
        f"max by (alert, tenant, domain, criterion, severity, link) (tcva_alert_info{{{ALERTS}}})",
        empty="No alert is exported",
    )
    each = f"max by (alert, tenant, domain, criterion) (max_over_time(tcva_alert_firing{{{ALERTS}}}[$__rate_interval]))"
    history = graph(
        "Alerts over time", "Each band is an alert.", "none", {"{{alert}} {{tenant}} {{domain}}": each}, True
    )
    return [[firing, history]]


def _quality() -> list[list[Json]]:
    claims = f"{_rate('claims_total', FAITHFULNESS, 'verdict')} / scalar({_rate('claims_total', FAITHFULNESS)})"
    enough = f"{_rate('score_count', FAITHFULNESS, 'tenant, domain', function='increase')} >= 5"
    trends = [
        graph(
            "Hallucinated answers",
            "The share of all answers that the judge would flag. A change of temperature does not move it.",
            "percentunit",
            {"{{domain}}": _hallucinated("domain")},
        ),
        graph(
            "Mean score",
            "Each series at its own temperature, so compare a line with its past and not with another.",
            "none",
            {"{{domain}} {{criterion}}": _mean_score(SERIES, "domain, criterion")},
        ),
    ]
    details = [
        table(
            "Worst series",
            "The ten highest shares of hallucinated answers, among series with five answers in the window.",
            "percentunit",
            f"topk(10, {_hallucinated('tenant, domain')} and {enough})",
            value="Hallucinated",
        ),
        graph(
            "Claims by verdict",
            "For faithfulness, among judged answers.",
            "percentunit",
            {"{{verdict}}": claims},
            stacked=True,
        ),
        graph(
            "Temperature",
            "The strictest in each domain. A step here explains a step in the scores.",
            "none",
            {"{{domain}}": f"min by (domain) (tcva_temperature{{{SERIES}}})"},
        ),
    ]
    return [trends, details]


def _coverage() -> list[list[Json]]:
    ended = _flow("exchanges_total", SERIES, "outcome, reason")
    unscored = _flow("unscored_total", SERIES, "criterion, reason") + OR_ZERO
    read = _flow("arrivals_total", SERVICE, "fate, reason")
    return [
        [
            graph(
                "Exchanges by outcome", "How sampled exchanges ended.", "cps", {"{{outcome}} {{reason}}": ended}, True
            ),
            graph(
                "Answers behind the rates",
                "Scored in each window. With 100, a share of 4% may be anything from 1% to 10%.",
                "short",
                {"{{domain}}": _rate("score_count", FAITHFULNESS, "domain", function="increase")},
            ),
            graph("Answers with no score", "By cause.", "cps", {"{{criterion}} {{reason}}": unscored}, True),
            graph("What was read", "By fate, over all tenants.", "cps", {"{{fate}} {{reason}}": read}, True),
        ]
    ]


def _delay() -> list[list[Json]]:
    delays = {"median": _quantile(0.5, "delay_seconds"), "99th percentile": _quantile(0.99, "delay_seconds")}
    lag = f'label_replace(sum(tcva_kafka_lag_records{{{SERVICE}}}), "kind", "Kafka records", "", "")'
    waiting = f"max by (kind) (tcva_inbox_items{{{SERVICE}}}) or {lag}"
    judge_time = _quantile(0.95, "judge_duration_seconds", "judge, le")
    health = {"store": f"min(tcva_store_up{{{SERVICE}}})", "{{judge}}": f"min by (judge) (tcva_judge_up{{{SERVICE}}})"}
    return [
        [
            graph("From answer to score", "Traces also wait for their last pieces.", "s", delays),
            graph("Waiting work", "In the inbox, and not yet read from Kafka.", "short", {"{{kind}}": waiting}),
            graph("Judge time", "The 95th percentile for an exchange, with its queue.", "s", {"{{judge}}": judge_time}),
            graph("Store and judges", "0 while a replica cannot use it.", "none", health),
        ]
    ]


def _cost() -> list[list[Json]]:
    dollars = f"86400 * {_rate('judge_cost_usd_total', SERVICE, 'judge')}{OR_ZERO}"
    tokens = _flow("judge_tokens_total", SERVICE, "judge, kind") + OR_ZERO
    errors = _flow("judge_errors_total", SERVICE, "judge, reason") + OR_ZERO
    budget = f"max(tcva_budget_used_ratio{{{SERVICE}}})"
    cached = _share(_rate("cache_hits_total", SERVICE), _rate("delay_seconds_count", SERVICE))
    return [
        [
            graph("Cost a day", "At the pace of the window.", "currencyUSD", {"{{judge}}": dollars}, stacked=True),
            graph("Budget spent", "Of the overall budget for the UTC day.", "percentunit", {"spent": budget}),
            graph("Tokens", "Of paid judges.", "cps", {"{{judge}} {{kind}}": tokens}, stacked=True),
        ],
        [
            graph("Cache hits", "The share of judged exchanges that needed no call.", "percentunit", {"hits": cached}),
            graph("Judge errors", "Attempts that gave no verdicts.", "cps", {"{{judge}} {{reason}}": errors}, True),
            graph(
                "Memory",
                "Of each replica.",
                "bytes",
                {"{{instance}}": f"process_resident_memory_bytes and on (job, instance) tcva_store_up{{{SERVICE}}}"},
            ),
        ],
    ]


def dashboard() -> Json:
    variables = [
        {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"},
        choice("namespace", "label_values(tcva_store_up, namespace)"),
        choice("tenant", f"label_values(tcva_temperature{{{SERVICE}}}, tenant)"),
        choice("domain", f'label_values(tcva_temperature{{{SERVICE}, tenant=~"$tenant"}}, domain)'),
        {
            "type": "custom",
            "name": "window",
            "label": "Averaged over",
            "query": ",".join(WINDOWS),
            "options": [{"text": each, "value": each} for each in WINDOWS],
            "current": {"text": "15m", "value": "15m"},
        },
    ]
    sections = {
        "Now": _now(),
        "Alerts": _alerts(),
        "Quality": _quality(),
        "Coverage": _coverage(),
        "Delay, over all tenants": _delay(),
        "Cost, over all tenants": _cost(),
    }
    return {
        "uid": "tcva-sidecar",
        "title": "LLM answer quality",
        "tags": ["tcva"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": {"from": "now-3h", "to": "now"},
        "templating": {"list": variables},
        "panels": lay_out(sections),
    }
