"""Notifications, sent to a server on loopback that accepts and shows what each kind of webhook does."""

import html
import json
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.webhook import parse_receivers

FACTS = {"roll": "patch", "version": "", "cluster": "prod", "done": [f"worker-{n}" for n in range(5000)]}


class RefusedError(Exception):
    pass


def require(condition, status=400):
    if not condition:
        raise RefusedError(status)


def slack(headers, data):
    text = json.loads(data).get("text")
    require(text)
    return html.unescape(text[:40_000])


def google_chat(headers, data):
    require(set(json.loads(data)) == {"text"} and len(data) <= 32_000)
    return slack(headers, data)


def discord(headers, data):
    require(not headers["User-Agent"].startswith("Python-urllib"), 403)
    require(headers["Content-Type"] == "application/json")
    content = json.loads(data).get("content", "")
    require(0 < len(content) <= 2000)
    return content


def teams(headers, data):
    require(len(data) <= 28_000, 413)
    body = json.loads(data)
    require(body.get("type") == "message" and body.get("attachments"))
    [attachment] = body["attachments"]
    require(attachment["contentType"] == "application/vnd.microsoft.card.adaptive")
    require(attachment["content"]["type"] == "AdaptiveCard")
    return "\n".join(run["text"] for block in attachment["content"]["body"] for run in block["inlines"])


def ntfy(headers, data):
    return data.decode() if len(data) < 4096 else "You received a file: attachment.txt"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        server.data, server.headers = self.rfile.read(int(self.headers["Content-Length"])), self.headers
        try:
            require(time.monotonic() >= server.busy_until, 429)
            server.shown.append(server.kind(self.headers, server.data))
            self.send_response(204)
        except RefusedError as error:
            self.send_response(error.args[0])
            self.send_header("Retry-After", "2")
        self.end_headers()


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.kind, server.shown, server.busy_until = slack, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/SECRET"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def receiver(url, **more):
    [parsed] = parse_receivers([{"url": url, **more}])
    return parsed


KINDS = [
    (slack, "https://hooks.slack.com/services/T0/B0/x"),
    (slack, "https://mattermost.example/hooks/x"),
    (google_chat, "https://chat.googleapis.com/v1/spaces/x/messages?key=k"),
    (discord, "https://discord.com/api/webhooks/1/x"),
    (teams, "https://prod-1.westus.logic.azure.com:443/workflows/x/triggers/manual/paths/invoke?sig=s"),
    (teams, "https://x.0.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/x"),
    (ntfy, "https://ntfy.sh/upgrades"),
]


@pytest.mark.parametrize(("kind", "address"), KINDS)
@pytest.mark.parametrize("middle", ["It is <short> & plain.", "界" * 9000, "x\n" * 9000, '"&' * 9000], ids=len)
def test_each_kind_shows_the_first_line_and_the_last_with_default_settings(server, kind, address, middle):
    server.kind = kind
    on_loopback = replace(receiver(address), url=server.url)
    assert on_loopback.send("stopped", f"The roll has stopped.\n{middle}\nA last warning.", FACTS) == ""
    [shown] = server.shown
    assert f"The roll has stopped.\n{middle[:22]}" in shown
    assert "\nA last warning." in shown
    assert server.headers["User-Agent"] == "safeupgrade.k8s"


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ({"url": "https://ntfy.example.org/upgrades"}, "ntfy"),
        ({"url": "https://ntfy.sh/upgrades?tpl=yes&m={{.text}}"}, "json"),
        ({"url": "https://ntfy.sh/upgrades", "headers": {"X-Template": "mine"}}, "json"),
        ({"url": "https://push.example/upgrades", "format": "ntfy"}, "ntfy"),
        ({"url": "https://x.logic.azure.com/workflows/x", "format": "json"}, "json"),
        ({"url": "https://example.org/discord.com/api/webhooks/1/x"}, "json"),
        ({"url": "https://canary.discordapp.com/api/v10/webhooks/1/x"}, "discord"),
    ],
)
def test_the_format_follows_the_address_unless_it_is_given(item, expected):
    assert receiver(**item).format == expected


def test_discords_address_for_slack_gets_its_own_body_at_its_own_address():
    assert receiver("https://discord.com/api/webhooks/1/x/slack?wait=true").url.endswith("/1/x?wait=true")


def test_an_unknown_address_gets_the_facts_and_the_users_headers(server):
    receiver(server.url, headers={"user-agent": "mine"}).send("paused", "<!channel>", FACTS)
    assert json.loads(server.data) == {**FACTS, "event": "paused", "text": "&lt;!channel&gt;"}
    assert server.headers.get_all("User-Agent") == ["mine"]


def test_text_from_the_cluster_calls_nobody_on_discord(server):
    server.kind = discord
    receiver(server.url, format="discord").send("stopped", "``` @everyone", {})
    assert json.loads(server.data) == {"content": "```\n''' @everyone\n```", "allowed_mentions": {"parse": []}}


def test_an_unwanted_event_is_not_sent(server):
    assert receiver(server.url, events=["stopped"]).send("started", "text", {}) == ""
    assert server.shown == []


def test_a_refusal_is_told_without_the_address(server):
    server.kind = discord
    problem = receiver(server.url).send("stopped", "text", {})
    assert problem == "Item 1 of safeupgrade_notify was not told that the roll has stopped: it answered 400."
    assert "SECRET" not in repr(receiver(server.url))


def test_a_rate_limit_is_waited_out(server):
    server.busy_until = time.monotonic() + 1.9
    assert receiver(server.url).send("stopped", "text", {}) == ""
    assert server.shown == ["text"]


@pytest.mark.parametrize("item", [{"url": "http://SECRET", "format": "irc"}, {"url": "http://[SECRET"}, {"url": None}])
def test_a_wrong_item_is_refused_without_its_address(item):
    with pytest.raises(UserError, match=r"item 1: .* one of json, slack, discord, teams, ntfy") as caught:
        parse_receivers([item])
    assert "SECRET" not in str(caught.value)
