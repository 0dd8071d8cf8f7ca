# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A record as Markdown, and as an HTML page with a timeline."""

from __future__ import annotations

from collections import Counter
from html import escape

from .._model.duration import format_duration
from .._model.finding import rule_text
from .._model.raw import Json, epoch, timestamp
from .._model.text import counted, listed, one_line
from .markdown import as_markdown
from .outline import (
    Lines,
    Outline,
    Section,
    source_line,
)
from .page import document

_ENDINGS = {
    "succeeded": "succeeded",
    "paused": "paused",
    "stopped": "stopped",
    "interrupted": "was interrupted",
    "unfinished": "was killed, or is still running",
}
_FORECASTS = {"none": "no outage", "brief": "a brief outage", "until_uncordon": "an outage until the node is back"}
_TICKS = 6
_MOST_LANES = 40  # past that, the nodes of a wave share one
_STYLE = """
.lane { display: flex; align-items: center; margin: 3px 0; font-size: 13px }
.lane b { flex: 0 0 14rem; overflow: hidden; white-space: nowrap; text-overflow: ellipsis }
.lane i { flex: 0 0 9rem; padding-left: .6rem; font-style: normal }
.track { flex: 1; height: 1.1rem; background: #8882 }
.track div { height: 100%; min-width: 3px; background: var(--hot) } .track .done { background: var(--new) }
.axis { position: sticky; top: 0; background: Canvas } .axis .track { display: flex; background: none }
.axis span { flex: 1; padding-left: 3px; overflow: hidden } .axis span, .axis i { border-left: 1px solid var(--old) }
"""


def _last_outcomes(record: Json) -> dict[str, str]:
    outcomes: dict[str, str] = {}
    for run in record["runs"]:
        outcomes.update(dict.fromkeys(run.get("done_earlier", ()), "done"))
        outcomes.update((node["node"], node["outcome"]) for node in run["nodes"])
    return outcomes


def _node_lines(node: Json) -> Lines:
    lines = [(0, f"{node['node']}, in wave {node['wave']}: {node['outcome']}")]
    if node["reason"]:
        lines.append((1, node["reason"]))
    if node["left_at"]:
        back = f"returned at {node['returned_at']}" if node["returned_at"] else "was not verified and returned"
        lines.append((1, f"Its drain began at {node['left_at']}, and it {back}."))
    before, after = node["versions_before"] or {}, node["versions_after"] or {}
    for part, old in before.items():
        if after.get(part, old) != old:
            lines.append((1, f"{part}: {old} -> {after[part]}"))
        elif part == "kubelet":
            lines.append((1, f"{part}: {old}"))
    if node["pods"]:
        ways = Counter(pod["outcome"].replace("_", " ") for pod in node["pods"])
        lines.append(
            (1, f"{counted(len(node['pods']), 'pod')}: {listed(f'{count} {way}' for way, count in ways.items())}")
        )
    lines += _outage_lines(node["workloads"])
    lines += [(1, f"Pod {item['pod']} lost {item['what']}.") for item in node.get("losses", ())]
    lines += [
        (1, f"Allowed by {rule_text((item['rule'] or {}).items())}: {item['accepted']}") for item in node["rules_used"]
    ]
    return lines


def _outage_lines(workloads: list[Json]) -> Lines:
    signs = ("seconds_down", "is_still_down", "was_preempted")
    notable = [item for item in workloads if any(map(item.get, signs)) or item["forecast_outage"] != "none"]
    lines = []
    for item in notable:
        was_down_at_the_end = item["is_still_down"] or item.get("is_lower_bound")
        ending = ", and still had none when the drain ended" if was_down_at_the_end else ""
        preempted = "was preempted, and " if item.get("was_preempted") else ""
        seen = f"{item['workload']} {preempted}had no Ready pod for {item['seconds_down']:g}s{ending}"
        lines.append((1, f"{seen}. The forecast was {_FORECASTS[item['forecast_outage']]}."))
    if len(notable) < len(workloads):
        lines.append((1, f"{counted(len(workloads) - len(notable), 'workload')} always had a Ready pod, as forecast."))
    return lines


def _run_section(number: int, run: Json) -> Section:
    work = f"{run['roll']} to {run['version']}" if run["version"] else run["roll"]
    lines = [(0, f"It ran {work} from {run['started_at']} to {run['written_at']}.")]
    lines += [(1, f"{name.capitalize()}: {run[name]}") for name in ("operator", "change") if run.get(name)]
    lines += [(1, f"Passed: {check}") for check in run.get("passed", ())]
    lines += [(1, line.strip()) for line in run["cause"].splitlines()]
    waiting = [node["node"] for node in run["nodes"] if node["outcome"] == "not_started"]
    lines += [line for node in run["nodes"] if node["outcome"] != "not_started" for line in _node_lines(node)]
    if run.get("rebalanced"):
        lines.append((0, f"The rebalance moved {counted(run['rebalanced'], 'pod')}."))
    if run.get("spread_lost"):
        lines.append((0, f"Less spread than before: {listed(run['spread_lost'], most=12)}"))
    if waiting:
        lines.append((0, f"Not started: {listed(waiting, most=12)}"))
    if run["not_due"]:
        lines.append((0, f"Not due: {listed(run['not_due'], most=12)}"))
    return Section(f"Run {number} {_ENDINGS[run['outcome']]}", [(depth, one_line(text)) for depth, text in lines])


def _outline(record: Json) -> Outline:
    runs, outcomes = record["runs"], _last_outcomes(record)
    done = list(outcomes.values()).count("done")
    named = {name: listed(run[name] for run in runs if run.get(name)) for name in ("operator", "change")}
    signatures = [f"{name.capitalize()}: {values}." for name, values in named.items() if values]
    return Outline(
        f"Upgrade record: {done} of {counted(len(outcomes), 'node')} done in {counted(len(runs), 'run')}",
        one_line(" ".join((source_line(runs[-1]["cluster"]), *signatures))),
        [_run_section(number, run) for number, run in enumerate(runs, 1)],
        "Times are in UTC. The JSON file beside this one lists every pod.",
        f"The last run {_ENDINGS[runs[-1]['outcome']]}.",
        runs[-1]["outcome"] in ("succeeded", "paused"),
    )


def _timeline(number: int, run: Json) -> str:
    start, end = epoch(run["started_at"]), epoch(run["written_at"])
    taken = [node for node in run["nodes"] if node["left_at"]]
    groups: dict[tuple[str, str], list[Json]] = {}
    for node in taken:
        shares_a_lane = len(taken) > _MOST_LANES and node["outcome"] == "done"
        groups.setdefault((f"Wave {node['wave']}" if shares_a_lane else node["node"], node["outcome"]), []).append(node)
    lanes = []
    for (name, outcome), nodes in groups.items():
        left = min(epoch(node["left_at"]) for node in nodes)
        back = max(epoch(node["returned_at"] or run["written_at"]) for node in nodes)
        offset, width = (left - start) / max(end - start, 1), (back - left) / max(end - start, 1)
        bar = f'<div class="{escape(outcome)}" style="margin-left:{offset:.1%};width:{width:.1%}"></div>'
        label = escape(one_line(f"{name}, {len(nodes)} nodes" if len(nodes) > 1 else nodes[0]["node"]))
        took = f"{format_duration(back - left)}, {escape(outcome)}"
        lanes.append(f'<div class="lane"><b>{label}</b><div class="track">{bar}</div><i>{took}</i></div>')
    heading = f'<p class="d0 head">Run {number}, {format_duration(end - start)} from {escape(run["started_at"])}</p>'
    return "\n".join((heading, _axis(start, end), *lanes)) if lanes else ""


def _axis(start: float, end: float) -> str:
    moments = (start + (end - start) * tick / _TICKS for tick in range(_TICKS))
    ticks = "".join(f"<span>{timestamp(moment)[11:19]}</span>" for moment in moments)
    return f'<div class="lane axis"><b>UTC</b><div class="track">{ticks}</div><i>{timestamp(end)[11:19]}</i></div>'


def record_as_markdown(record: Json) -> str:
    return as_markdown(_outline(record))


def record_as_page(record: Json) -> str:
    timelines = "\n".join(_timeline(number, run) for number, run in enumerate(record["runs"], 1))
    chart = f"<section><h2>When each node was out</h2>{timelines}</section>"
    return document("Upgrade record", _outline(record), chart, "Run", _STYLE)
