# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as one HTML page that needs nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from itertools import groupby

from .._model.text import counted, listed, one_line
from .._plan.plan import Plan
from .._plan.waves import Wave
from .outline import Outline, Section

_MOST_ROWS = 300
_MOST_COLUMNS = 60
_MOST_NAMES = 6
_HOT = 0.85
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --old: #8a94a6; --new: #2f9e6e; --out: #3f6fd8; --hot: #d9622b;
  --amber: #d9a62b; --red: #d03434 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem } h2 { font-size: 1.1rem; border-bottom: 1px solid var(--line); margin-top: 2rem }
p { margin: .15rem 0; overflow-wrap: anywhere } .d0 { margin-top: .6rem } .head { font-weight: 600 }
.d1 { margin-left: 1.5rem } .d2 { margin-left: 3rem; opacity: .8 }
pre, .apply { background: #8882; padding: .7rem 1rem; border-radius: 6px; overflow-x: auto } .apply { margin-top: 2rem }
details { margin-top: 1rem } summary { cursor: pointer; font-weight: 600 }
.blockers h2 { color: var(--red) } .chart { overflow-x: auto }
table { border-spacing: 3px; font-size: 13px } th { text-align: left; white-space: nowrap; padding: 0 .4rem }
th small { display: block; font-weight: 400; opacity: .75 }
td { min-width: 6.5rem; padding: 2px .4rem; border-radius: 3px; --bar: var(--old);
  background: linear-gradient(90deg, color-mix(in srgb, var(--bar) 55%, transparent) var(--load), #8882 var(--load)) }
td.new { --bar: var(--new) } td.hot { --bar: var(--hot) } td.out { background: var(--out); color: #fff }
.key span { padding: 0 .5rem; margin-right: .3rem; border-radius: 3px; color: #fff; white-space: nowrap }
.verdict { font-size: 1.15rem; font-weight: 600; margin: .8rem 0; padding: .7rem 1rem; border-radius: 6px;
  border-left: 6px solid var(--bar); background: color-mix(in srgb, var(--bar) 15%, transparent); --bar: var(--new) }
.verdict.attention { --bar: var(--amber) } .verdict.blocked { --bar: var(--red) }
.rows { border-spacing: 0; font-size: 14px } .rows td { background: none; min-width: 0; padding: 2px 1rem 2px 0 }
.rows td:first-child { font-weight: 600; white-space: nowrap; color: var(--old) }
.rows .ok td:first-child { color: var(--new) } .rows .problem td:first-child { color: var(--hot) }
.turn { display: flex; gap: .6rem; padding: .4rem 0; border-bottom: 1px solid var(--line); font-size: 13px }
.turn > b { flex: 0 0 11rem; overflow-wrap: anywhere } .turn > div { display: flex; flex-wrap: wrap; gap: 4px }
.wave { padding: .2rem .5rem; border-radius: 4px; max-width: 24rem; overflow-wrap: anywhere;
  background: color-mix(in srgb, var(--out) 22%, transparent) } .wave b { display: block }
.wave.canary { background: color-mix(in srgb, var(--amber) 35%, transparent) }
"""


def _text(value: str) -> str:
    return escape(one_line(value))


def _cell(load: float | None, *, out: bool, upgraded: bool) -> str:
    if out:
        return '<td class="out">upgrading</td>'
    if load is None:
        return "<td></td>"
    style = "hot" if load > _HOT else "new" if upgraded else "old"
    return f'<td class="{style}" style="--load:{min(load, 1):.0%}">{load:.0%}</td>'


def _chart(plan: Plan) -> str:
    if not plan.waves:
        return ""
    waves = plan.waves[:_MOST_COLUMNS]
    turn = {name: number for number, wave in enumerate(plan.waves) for name in wave.nodes}
    names = [*turn, *(name for name in waves[0].loads if name not in turn)]
    heads = "".join(
        f"<th>Wave {number}<small>{wave.role}</small><small>{counted(len(wave.moves), 'pod')}</small></th>"
        for number, wave in enumerate(waves, 1)
    )
    rows = []
    for name in names[:_MOST_ROWS]:
        own = turn.get(name, -1)
        cells = (_cell(wave.loads.get(name), out=n == own, upgraded=n > own) for n, wave in enumerate(waves))
        rows.append(f"<tr><th>{_text(name)}</th>{''.join(cells)}</tr>")
    key = (("out", "upgrading"), ("old", "still to come"), ("new", "done"), ("hot", f"over {_HOT:.0%} full"))
    legend = "".join(f'<span style="background:var(--{name})">{label}</span>' for name, label in key)
    cut = len(names) > _MOST_ROWS or len(plan.waves) > _MOST_COLUMNS
    note = f" Only the first {_MOST_ROWS} nodes and {_MOST_COLUMNS} waves are drawn." if cut else ""
    return (
        f'<details><summary>The load on each node in each wave</summary><p class="key">{legend}</p>'
        f"<p>Load is the fullest of a node's requested CPU, requested memory and pod slots.{note}</p>"
        f'<div class="chart"><table><tr><th></th>{heads}</tr>\n{chr(10).join(rows)}</table></div></details>'
    )


def _waves(plan: Plan) -> str:
    """Draws a line for each pool and zone, in the order of the roll."""

    def place(item: tuple[int, Wave]) -> str:
        wave = item[1]
        pool = wave.pool or "workers" if wave.role in ("canary", "workers") else wave.role
        return f"{pool}, {wave.zone}" if wave.zone else pool

    def box(number: int, wave: Wave) -> str:
        kind = " canary" if wave.role == "canary" else ""
        title = f"Wave {number}{kind and ', canary'}: {counted(len(wave.nodes), 'node')}"
        return f'<div class="wave{kind}"><b>{title}</b>{_text(listed(wave.nodes, most=_MOST_NAMES))}</div>'

    turns = [
        f'<div class="turn"><b>{_text(name)}</b><div>{"".join(box(*item) for item in items)}</div></div>'
        for name, items in groupby(enumerate(plan.waves, 1), place)
    ]
    return f"<section><h2>Waves</h2>{chr(10).join(turns)}{_chart(plan)}</section>" if turns else ""


def _paragraphs(lines: Sequence[tuple[int, str]]) -> str:
    below = [depth for depth, _ in lines[1:]] + [0]
    return "\n".join(
        f'<p class="d{depth}{" head" if depth == 0 < deeper else ""}">{_text(text)}</p>'
        for (depth, text), deeper in zip(lines, below)
    )


def _section(section: Section) -> str:
    body = _paragraphs(section.lines)
    if section.table:
        cells = (("".join(f"<td>{_text(cell)}</td>" for cell in row), escape(row[0])) for row in section.table)
        rows = "".join(f'<tr class="{state}">{row}</tr>' for row, state in cells)
        body += f'<table class="rows">{rows}</table>'
    if section.verbatim:
        body += f"<pre>{escape(chr(10).join(section.verbatim))}</pre>"
    if section.detail:
        body += f"<details><summary>Each workload's moves</summary>{_paragraphs(section.detail)}</details>"
    return f'<section class="{section.title.split()[0].lower()}"><h2>{section.title}</h2>\n{body}</section>'


def document(title: str, outline: Outline, chart: str, chart_before: str, style: str = "") -> str:
    """Writes a page. `chart` is HTML, and comes before the first section whose title begins with `chart_before`."""
    parts = list(map(_section, outline.sections))
    places = (n for n, section in enumerate(outline.sections) if section.title.startswith(chart_before))
    parts.insert(next(places, len(parts)), chart)
    return "\n".join(
        (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}{style}</style></head><body>",
            f'<p class="verdict {outline.level}">{_text(outline.verdict)}</p>',
            f"<h1>{_text(outline.headline)}</h1><p>{_text(outline.source)}</p>",
            *parts,
            f'<p class="apply">{_text(outline.last_line)}</p></body></html>\n',
        )
    )


def as_page(plan: Plan, outline: Outline) -> str:
    return document("Upgrade plan", outline, _waves(plan), "Will change")
