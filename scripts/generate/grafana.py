"""Grafana's dashboard JSON, in the few forms that the dashboard uses."""

from typing import Any

Json = dict[str, Any]

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
_WIDTH = 24


def stat(title: str, about: str, unit: str, query: str, red_from: float | None = None) -> Json:
    steps = [{"color": "text", "value": None}, *([{"color": "red", "value": red_from}] if red_from else [])]
    options = {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none", "colorMode": "value"}
    defaults = {"unit": unit, "thresholds": {"mode": "absolute", "steps": steps}}
    return _panel("stat", title, about, defaults, options, [{"expr": query, "instant": True}])


def graph(title: str, about: str, unit: str, queries: dict[str, str], stacked: bool = False) -> Json:
    """`queries` maps a legend to its query."""
    look = {"fillOpacity": 40 if stacked else 0, "stacking": {"mode": "normal" if stacked else "none"}}
    defaults = {"unit": unit, "min": 0, "color": {"mode": "palette-classic"}, "custom": look}
    options = {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi", "sort": "desc"}}
    targets = [{"expr": query, "legendFormat": legend, "range": True} for legend, query in queries.items()]
    return _panel("timeseries", title, about, defaults, options, targets)


def table(title: str, about: str, unit: str, query: str, value: str | None = None, empty: str = "No data") -> Json:
    """A row for each series, largest first. `value` names the column of values, and without it there is none."""
    options = {"sortBy": [{"displayName": value, "desc": True}]} if value else {}
    target = {"expr": query, "instant": True, "format": "table"}
    panel = _panel("table", title, about, {"noValue": empty}, options, [target])
    columns = {"excludeByName": {"Time": True, "Value": not value}, "renameByName": {"Value": value or ""}}
    panel["fieldConfig"]["overrides"] = [
        _override({"id": "byType", "options": "number"}, unit=unit),
        _override({"id": "byType", "options": "string"}, noValue="-"),
        _override({"id": "byName", "options": "link"}, links=[{"title": "Open the console", "url": "${__value.raw}"}]),
    ]
    return panel | {"transformations": [{"id": "organize", "options": columns}]}


def choice(name: str, query: str) -> Json:
    """A variable for a label. Its All also fits series that lack the label."""
    return {
        "type": "query",
        "name": name,
        "label": name.capitalize(),
        "datasource": DATASOURCE,
        "query": query,
        "definition": query,
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def lay_out(sections: dict[str, list[list[Json]]]) -> list[Json]:
    """Each section is a heading over lines of panels, which share the width evenly."""
    placed: list[Json] = []
    top = 0
    for heading, lines in sections.items():
        for line in [[{"type": "row", "title": heading, "collapsed": False, "panels": []}], *lines]:
            width, height = _WIDTH // len(line), {"row": 1, "stat": 4}.get(line[0]["type"], 8)
            for place, panel in enumerate(line):
                position = {"x": place * width, "y": top, "w": width, "h": height}
                placed.append({"id": len(placed) + 1, **panel, "gridPos": position})
            top += height
    return placed


def _panel(kind: str, title: str, about: str, defaults: Json, options: Json, targets: list[Json]) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        "datasource": DATASOURCE,
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": options,
        "targets": [{"refId": chr(ord("A") + place), **target} for place, target in enumerate(targets)],
    }


def _override(matcher: Json, **properties: object) -> Json:
    return {"matcher": matcher, "properties": [{"id": key, "value": value} for key, value in properties.items()]}
