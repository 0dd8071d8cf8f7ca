# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What all modules share: options, the cluster that they read, and the shape of a result."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._kube.api import Api, connect
from .._kube.reader import Reader, WhereMatcher
from .._kube.snapshot import read_snapshot
from .._model.cluster import Cluster
from .._model.controller import AnsibleController
from .._model.errors import UserError
from .._model.finding import Finding, blockers, in_order, is_safe
from .._model.home import Home
from .._model.ownership import Ownership, runs_on
from .._model.policy import TRAFFIC_DELAY, Policy
from .._model.raw import Json, dig
from .._report.findings import count_line, failing, listing

Params = Mapping[str, Any]


class Call(NamedTuple):
    params: Params
    check_mode: bool
    diff_mode: bool
    controller: AnsibleController
    source: Json  # filled in with the context and the server, or the snapshot, once that is opened


class Operation(NamedTuple):
    options: Json
    run: Callable[[Call], Json]

    @property
    def module(self) -> str:
        """An operation's file has its module's name."""
        return self.run.__module__.rpartition(".")[2]


CONNECTION: Json = {
    # Marking an inline kubeconfig no_log would mask every word in it, such as "default", in the result too.
    "kubeconfig": {"type": "raw", "no_log": False},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {
            "proxy_basic_auth": {"type": "str", "no_log": True},
            "basic_auth": {"type": "str", "no_log": True},
            "user_agent": {"type": "str"},
        },
    },
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
    "kubectl": {"type": "path"},
    "request_timeout": {"type": "str"},
}
NODES: Json = {"type": "list", "elements": "str"}
ALLOW: Json = {"allow": {"type": "list", "elements": "raw"}}
TAKE_OVER: Json = {"take_over": {"type": "bool", "default": False}}
PERMANENT: Json = {"permanent": {"type": "bool", "default": False}}
ETCD: Json = {"etcd_nodes": NODES, "etcd_reports": {"type": "dict"}}
GATES: Json = {"gates": {"type": "list", "elements": "raw"}}
READ_ONLY: Json = {
    "snapshot": {"type": "path"},
    "fail_on": {"type": "str", "choices": ["blocker", "warning", "never"], "default": "blocker"},
}
_HANDOVER: Json = {"type": "str", "choices": ["auto", "always", "never"]}
_BLANKETS = ("delete_emptydir_data", "force", "disable_eviction")
POLICY: Json = {
    **ALLOW,
    "handover": {**_HANDOVER, "default": "auto"},
    "traffic_delay": {"type": "str", "default": TRAFFIC_DELAY},
    "pod_selector": {"type": "str"},
    "operator_budgets": {"type": "list", "elements": "str"},
    **{name: {"type": "bool", "default": False} for name in _BLANKETS},
    "overrides": {
        "type": "list",
        "elements": "dict",
        "options": {
            "node": {"type": "str", "required": True},
            **ALLOW,
            "handover": _HANDOVER,
            "pod_selector": {"type": "str"},
            "grace_period": {"type": "str"},
            "timeout": {"type": "str"},
            **{name: {"type": "bool"} for name in (*_BLANKETS, "drain", "adopt_cordon", "uncordon_on_failure")},
        },
    },
}


def node_names(params: Params, *, required: bool = True) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in params.get("node") or ()))
    if "" in names or (not names and (required or params.get("node") is not None)):
        raise UserError("node: give at least one node name, and no empty one.")
    return names


def parse_percent(value: str, option: str) -> float:
    try:
        percent = float(str(value).strip().removesuffix("%"))
    except ValueError:
        percent = -1
    if not 0 <= percent <= 100:
        raise UserError(f"{option}: {value!r} is not a percentage from 0 to 100, such as 20%.")
    return percent


def where_matcher_for(call: Call, policy: Policy, nodes: Collection[str] | None) -> WhereMatcher | None:
    """Evaluates the rules' `where` on the pods of these nodes, or of all."""
    expressions = policy.expressions
    if not expressions:
        return None
    call.controller.match(expressions, [], "allow: where")  # a misspelt one fails now, whether or not there are pods

    def tag(pods: Sequence[Json]) -> list[frozenset[str]]:
        concerned = [nodes is None or dig(pod, "spec", "nodeName") in nodes for pod in pods]
        chosen = [pod for pod, wanted in zip(pods, concerned) if wanted]
        matches = iter(call.controller.match(expressions, chosen, "allow: where") if chosen else ())
        return [frozenset(next(matches) if wanted else ()) for wanted in concerned]

    return tag


def ownership_of(call: Call, cluster: Cluster, homes: Iterable[Home] = ()) -> Ownership:
    runs = runs_on(cluster.nodes.values(), homes)
    states = call.controller.run_states(runs) if runs else []
    return Ownership(dict(zip(runs, states)), bool(call.params.get("take_over")))


@contextmanager
def api_of(call: Call) -> Iterator[Api]:
    with connect(call.params, has_answered=call.controller.has_reached_cluster) as api:
        api.interrupt = call.controller.check
        call.source.update(api.identity)
        yield api


@contextmanager
def source_of(call: Call) -> Iterator[Api | None]:
    """Yields the API to read from, or None for a snapshot file."""
    if call.params.get("snapshot"):
        call.source.update(snapshot=call.params["snapshot"])
        yield None
        return
    with api_of(call) as api:
        yield api


def read_cluster(call: Call, api: Api | None, kinds: Sequence[str], where_matcher: WhereMatcher | None) -> Cluster:
    return Reader(api, where_matcher).read(kinds) if api else read_snapshot(call.params["snapshot"], where_matcher)


def result_of(findings: Iterable[Finding], subject: str, fail_on: str = "blocker", **extra: object) -> Json:
    ordered = in_order(findings)
    reported = [finding.as_dict() for finding in ordered]
    causes = failing(reported, fail_on)
    headline = f"{subject}: {count_line(reported)}."
    msg = listing(headline, causes) if causes else headline
    return {
        "changed": False,
        "failed": bool(causes),
        "safe": is_safe(ordered),
        "findings": reported,
        "msg": msg,
        **extra,
    }


@dataclass
class CheckResult:
    """What a check or a drain has found."""

    subject: str
    findings: list[Finding]

    @property
    def has_failed(self) -> bool:
        return bool(blockers(self.findings))

    @property
    def message(self) -> str:
        return str(result_of(self.findings, self.subject)["msg"])
