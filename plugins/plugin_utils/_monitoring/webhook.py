# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The items of safeupgrade_notify: webhooks whose addresses are secrets, and the body that each kind takes."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from html import escape
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlsplit

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.urls import open_url

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json

VARIABLE = "safeupgrade_notify"
EVENTS = ("started", "paused", "stopped", "finished")
_USER_AGENT = "safeupgrade.k8s"  # Discord refuses the one that Python sends.
_ATTEMPTS = 3
_TIMEOUT = 5
_MOST_BYTES = 4000  # Slack splits a longer text, and ntfy makes an attachment of 4,096 bytes or more.
_MOST_BYTES_FOR_DISCORD = 1990  # It refuses more than 2,000 characters, and the code block takes some.
_MOST_BYTES_FOR_TEAMS = 3000  # With the lines below, this keeps the request within its 28 KB.
_MOST_LINES_FOR_TEAMS = 40


def _shortened(text: str, most_bytes: int) -> str:
    """Cuts the middle out of a long text, since the verdict comes first and the warnings last."""
    data, gap = text.encode(errors="replace"), b"\n[...]\n"
    if len(data) > most_bytes:
        tail = most_bytes // 3
        data = data[: most_bytes - tail - len(gap)] + gap + data[-tail:]
    return data.decode(errors="ignore")


def _slack_body(text: str, facts: Json) -> Json:
    # Slack takes <!channel> and the like for markup, and wants these three characters escaped.
    return {"text": escape(_shortened(text, _MOST_BYTES), quote=False)}


def _json_body(text: str, facts: Json) -> Json:
    return {**facts, **_slack_body(text, facts)}


def _discord_body(text: str, facts: Json) -> Json:
    # A code block shows Markdown as it is, and the empty list keeps @everyone from calling anyone.
    shown = _shortened(text, _MOST_BYTES_FOR_DISCORD).replace("`", "'")
    return {"content": f"```\n{shown}\n```", "allowed_mentions": {"parse": []}}


def _teams_body(text: str, facts: Json) -> Json:
    text = _shortened(text, _MOST_BYTES_FOR_TEAMS)
    # Unlike a TextBlock, a TextRun is not read as Markdown.
    lines = filter(None, text.split("\n", _MOST_LINES_FOR_TEAMS))
    blocks = [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in lines]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "msteams": {"width": "Full"},
        "body": blocks,
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    # A flow of the user's own has the same kind of address, and may read these fields.
    named: Json = {key: facts[key] for key in ("event", "roll", "version", "cluster") if key in facts}
    return {**named, "text": text, "type": "message", "attachments": [attachment]}


def _ntfy_body(text: str, facts: Json) -> str:
    return _shortened(text, _MOST_BYTES)


_BODIES: dict[str, Callable[[str, Json], Json | str]] = {
    "json": _json_body,
    "slack": _slack_body,
    "discord": _discord_body,
    "teams": _teams_body,
    "ntfy": _ntfy_body,
}
# Each pattern is matched against the host and the path.
_ADDRESSES = {
    "slack": r"hooks\.slack\.com/services/.*|chat\.googleapis\.com/.*",
    "discord": r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/.*",
    "teams": r"[^/]+\.(logic\.azure\.(com|us)|api\.powerplatform\.(com|us)|webhook\.office\.com)/.*",
    "ntfy": r"ntfy\.[^/]+/[-\w]+",
}
_OPTIONS: Json = {
    "url": {"type": "str", "required": True},
    "events": {"type": "list", "elements": "str", "choices": list(EVENTS), "default": list(EVENTS)},
    "headers": {"type": "dict", "default": {}},
    "format": {"type": "str", "choices": list(_BODIES)},
}


def _format_of(url: str, headers: Iterable[str]) -> str:
    """Tells from a webhook's address which kind it is."""
    parts = urlsplit(url)
    place = f"{parts.hostname}{parts.path}"
    kind = next((kind for kind, pattern in _ADDRESSES.items() if re.fullmatch(pattern, place)), "json")
    parameters = {name.lower() for name in (*parse_qs(parts.query), *headers)}
    if kind == "ntfy" and parameters & {"template", "x-template", "tpl"}:
        return "json"  # The user's template reads its fields.
    return kind


@dataclass(frozen=True)
class Receiver:
    number: int
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    events: tuple[str, ...]
    format: str

    def send(self, event: str, text: str, facts: Json) -> str:
        """Posts the plain text if the receiver wants this event. Returns any problem as a sentence."""
        if event not in self.events:
            return ""
        body = _BODIES[self.format](text, {**facts, "event": event})
        if problem := post(self.url, self.headers, body):
            return f"Item {self.number} of {VARIABLE} was not told that the roll has {event}: {problem}."
        return ""


def parse_receivers(items: Iterable[object]) -> list[Receiver]:
    return [_parse_receiver(number, item) for number, item in enumerate(items, 1)]


def _parse_receiver(number: int, given: object) -> Receiver:
    # The validator's own messages would quote the values.
    refusal = UserError(
        f"{VARIABLE}, item {number}: it needs a url that starts with http:// or https://. It may also have headers, "
        f"which is a mapping, events, which is a list out of {', '.join(EVENTS)}, and format, which is one of "
        f"{', '.join(_BODIES)}."
    )
    checked = ArgumentSpecValidator(_OPTIONS).validate(given if isinstance(given, dict) else {})
    options = checked.validated_parameters
    if checked.error_messages or not re.fullmatch(r"https?://\S+", options["url"].strip()):
        raise refusal
    url = options["url"].strip()
    headers = {str(name): str(value).strip() for name, value in (options["headers"] or {}).items()}
    try:
        kind = options["format"] or _format_of(url, headers)
    except ValueError:
        raise refusal from None
    if kind == "discord":
        url = re.sub(r"/slack(?=$|\?)", "", url)  # That form of its address takes another body.
    return Receiver(number, url, headers, tuple(EVENTS if options["events"] is None else options["events"]), kind)


def post(url: str, headers: dict[str, str], body: Json | str) -> str:
    """Returns why the request failed, in words that do not quote the address, or nothing."""
    if isinstance(body, str):
        data, content_type = body, "text/plain; charset=utf-8"
    else:
        data, content_type = json.dumps(body, ensure_ascii=False), "application/json"
    headers = {"Content-Type": content_type, "User-Agent": _USER_AGENT, **headers}
    problem, delay = "", 0.0
    for attempt in range(1, _ATTEMPTS + 1):
        time.sleep(delay)
        delay = attempt / 2
        try:
            # A redirect would be followed with a GET, which tells nobody.
            open_url(
                url, data.encode(errors="replace"), headers, "POST", timeout=_TIMEOUT, follow_redirects="none"
            ).close()
            return ""
        except HTTPError as error:
            problem = f"it answered {error.code}"
            if error.code < 500 and error.code != 429:
                break
            if re.fullmatch(r"\d+(\.\d+)?", asked := error.headers.get("Retry-After", "")):
                delay = min(float(asked), _TIMEOUT)
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            problem = getattr(cause, "strerror", None) or type(cause).__name__
    return problem
