# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as Markdown."""

from __future__ import annotations

import re

from .outline import ATTENTION, BLOCKED, READY, Outline

# Whatever could start markup, HTML, a link or a mention.
_SPECIAL = re.compile(r"[\\`*_\[\]<>&#|~!$@{}]|:(?=//)|(?<=www)\.")
# Markdown has no colours of its own.
_SIGNS = {READY: "\N{LARGE GREEN CIRCLE}", ATTENTION: "\N{LARGE YELLOW CIRCLE}", BLOCKED: "\N{LARGE RED CIRCLE}"}


def _text(line: str) -> str:
    return _SPECIAL.sub(lambda match: f"\\{match[0]}", line)


def as_markdown(outline: Outline) -> str:
    verdict = f"{_SIGNS[outline.level]} **{_text(outline.verdict)}**"
    lines = [f"# {_text(outline.headline)}", "", verdict, "", _text(outline.source)]
    for section in outline.sections:
        lines += ["", f"## {section.title}", ""]
        lines += [f"{'  ' * depth}- {_text(text)}" for depth, text in section.detail or section.lines]
        lines += ["| State | Subject | Detail |", "|---|---|---|"] if section.table else []
        lines += [f"| {' | '.join(map(_text, row))} |" for row in section.table]
        lines += [f"    {text}" for text in section.verbatim]  # indented, so that no text can close the block
    return "\n".join((*lines, "", _text(outline.last_line), ""))
