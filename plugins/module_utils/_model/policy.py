# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the user has decided: allow rules and drain settings, for all nodes and for single ones."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from .codes import ALLOWABLE_CODES, CODES
from .duration import parse_duration
from .errors import UserError, did_you_mean
from .finding import BLOCKER, INFO, WARNING, Finding
from .pod import Pod
from .raw import Json
from .selector import EVERYTHING, Selector, equal_to, parse_selector

TRAFFIC_DELAY = "5s"
LONG_GRACE_PERIOD = 120
_LONGEST_JOB = 3 * 3600.0
_RULE_KEYS = ("finding", "namespace", "name", "labels", "node", "volume", "where", "reason")
_BLANKETS = {
    "delete_emptydir_data": ("emptydir_data",),
    "force": ("unmanaged_pod",),
    "disable_eviction": ("budget_blocks", "budget_overlap"),
}


@dataclass(frozen=True)
class Rule:
    finding: str
    source: str  # as the user wrote it, or the option that stands for it
    namespace: str = "*"
    name: str = "*"
    node: str = "*"
    labels: Selector = EVERYTHING
    where: str = ""
    volume: str = ""  # if set, it accepts only the loss of these volumes
    reason: str = ""  # why the user accepts it

    @property
    def blanket(self) -> bool:
        return self.source in _BLANKETS

    def matches(self, namespace: str, names: Iterable[str], node: str, pod: Pod | None) -> bool:
        if self.labels != EVERYTHING and (pod is None or not self.labels.matches(pod.labels)):
            return False
        if self.where and (pod is None or self.where not in pod.matched):
            return False
        in_place = fnmatchcase(namespace, self.namespace) and fnmatchcase(node, self.node)
        return in_place and any(fnmatchcase(name, self.name) for name in names)


@dataclass(frozen=True)
class Settings:
    """How one node is drained."""

    rules: tuple[Rule, ...] = ()
    handover: str = "auto"
    pod_selector: Selector = EVERYTHING
    grace_period: int | None = None
    disable_eviction: bool = False
    drain: bool = True
    adopt_cordon: bool = False
    uncordon_on_failure: bool = True
    timeout: float | None = None


@dataclass(frozen=True)
class Policy:
    default: Settings = Settings()
    by_node: Mapping[str, Settings] = field(default_factory=dict)
    operator_budgets: tuple[str, ...] = ()
    timeout: float | None = None
    gives_time: bool = False  # The user has set no timeout, so the time that pods take to finish does not count.
    wait_for_jobs: float = 0
    traffic_delay: float = 0  # what proxies and load balancers need to follow a change
    permanent: bool = False  # the nodes will not return
    hands_over: bool = True  # False overrules even a Deployment's annotation
    only_pods: frozenset[str] | None = None  # by UID

    def on(self, node: str) -> Settings:
        return self.by_node.get(node, self.default)

    @property
    def job_timeout(self) -> float:
        """For how long a node waits for a Job that an eviction would fail."""
        return _LONGEST_JOB if self.gives_time else self.timeout or 0

    @cached_property
    def all_rules(self) -> tuple[Rule, ...]:
        every = (self.default, *self.by_node.values())
        return tuple({rule: None for settings in every for rule in settings.rules})

    def moving_only(self, pods: Sequence[Pod]) -> Policy:
        """Returns the policy that moves only these pods, by hand-over wherever that is not switched off."""
        by_node = {}
        for pod in pods:
            own = self.on(pod.node)
            handover = "never" if own.handover == "never" else "always"
            by_node[pod.node] = replace(own, handover=handover, uncordon_on_failure=True)
        return replace(self, by_node=by_node, only_pods=frozenset(pod.uid for pod in pods))

    def cluster_wide(self) -> Policy:
        """Returns a policy with the rules of all nodes, as health checks look at the whole cluster on their behalf."""
        return Policy(Settings(rules=self.all_rules))

    @property
    def expressions(self) -> list[str]:
        return sorted({rule.where for rule in self.all_rules if rule.where})

    def allowing(self, code: str, pod: Pod, *names: str) -> list[Rule]:
        """Returns the rules that accept this finding for a pod, by its own name or by one of `names`."""
        rules = self.on(pod.node).rules
        return [r for r in rules if r.finding == code and r.matches(pod.namespace, (pod.name, *names), pod.node, pod)]

    def allowing_volume(self, code: str, pod: Pod, workload: str, volume: str) -> list[Rule]:
        return [rule for rule in self.allowing(code, pod, workload) if fnmatchcase(volume, rule.volume)]

    def judge(self, finding: Finding, pod: Pod | None = None, *names: str) -> Finding:
        """Returns the finding with its narrowest rule, which has the first name, as `info` if a rule accepts it."""
        names = (*names, finding.name, *([pod.name] if pod else []))
        narrowest = (("finding", finding.code), ("namespace", finding.namespace), ("name", names[0]))
        finding = replace(finding, rule=tuple((key, value) for key, value in narrowest if value))
        candidates = self.on(finding.node).rules if finding.node else self.all_rules
        rules = [
            rule
            for rule in candidates
            if rule.finding == finding.code and rule.matches(finding.namespace, names, finding.node, pod)
        ]
        rules = [rule for rule in rules if not rule.volume]
        return accepted(finding, rules)

    def unused_rules(
        self, findings: Iterable[Finding], codes: Collection[str], nodes: Collection[str]
    ) -> list[Finding]:
        """Returns a warning for each allow rule that matched nothing.

        One list serves many tasks, so a rule for another module's findings or another node is not reported.
        """
        used = {source for finding in findings for source in finding.allowed_by}
        unused = {
            rule.source: None
            for node in nodes
            for rule in self.on(node).rules
            if rule.finding in codes and not rule.blanket and rule.source not in used and fnmatchcase(node, rule.node)
        }
        remedy = "Check its spelling, or remove it."
        return [
            Finding("rule_unused", WARNING, "", "", "", f"The allow rule {s} matched nothing.", remedy) for s in unused
        ]


def accepted(finding: Finding, rules: Sequence[Rule]) -> Finding:
    if not rules:
        return finding
    sources = tuple(dict.fromkeys(rule.source for rule in rules))
    would_block = finding.would_block or finding.severity == BLOCKER
    reasons = dict.fromkeys(f" Accepted, with the reason: {rule.reason.rstrip('.')}." for rule in rules if rule.reason)
    message = finding.message + "".join(reason for reason in reasons if reason not in finding.message)
    return replace(finding, message=message, severity=INFO, allowed_by=sources, would_block=would_block)


def parse_policy(params: Mapping[str, Any]) -> Policy:
    default = parse_settings(params, Settings())
    by_node = {item["node"]: parse_settings(item, default) for item in params.get("overrides") or ()}
    # Nodes that go together share one deadline: the latest that any of them asks for.
    concerned = [by_node.get(name, default) for name in params.get("node") or ()] or [default]
    timeouts = [settings.timeout for settings in concerned if settings.timeout is not None]
    return Policy(
        default=default,
        by_node=by_node,
        operator_budgets=tuple(params.get("operator_budgets") or ()),
        timeout=max(timeouts, default=None),
        permanent=bool(params.get("permanent")),
        wait_for_jobs=parse_duration(params.get("wait_for_jobs") or 0, "wait_for_jobs"),
        traffic_delay=parse_duration(params.get("traffic_delay", TRAFFIC_DELAY), "traffic_delay"),
    )


def parse_settings(params: Mapping[str, Any], base: Settings) -> Settings:
    given = {name: value for name, value in params.items() if value is not None}
    rules = [rule for rule in base.rules if rule.source not in given]
    rules += [_rule(item, number) for number, item in enumerate(given.get("allow", ()), 1)]
    rules += [Rule(code, option) for option, codes in _BLANKETS.items() if given.get(option) for code in codes]
    plain = ("handover", "disable_eviction", "drain", "adopt_cordon", "uncordon_on_failure")
    changes: Json = {name: given[name] for name in plain if name in given}
    if "pod_selector" in given:
        changes["pod_selector"] = parse_selector(given["pod_selector"], "pod_selector")
    if str(given.get("grace_period", "")) not in ("", "-1"):  # -1 is kubectl's word for the pod's own
        # The API server takes 0 for a force deletion, which does not wait for the pod to stop.
        changes["grace_period"] = max(1, round(parse_duration(given["grace_period"], "grace_period")))
    if given.get("timeout", "") != "":
        changes["timeout"] = parse_duration(given["timeout"], "timeout")
    return replace(base, rules=tuple(rules), **changes)


def _rule(raw: object, number: int) -> Rule:
    place = f"allow, rule {number}"
    if not isinstance(raw, dict):
        raise UserError(f"{place}: a rule is a mapping such as {{finding: emptydir_data, namespace: monitoring}}.")
    for key, value in raw.items():
        if key not in _RULE_KEYS:
            hint = did_you_mean(str(key), _RULE_KEYS)
            raise UserError(f"{place}: unknown key '{key}'.{hint} The keys are: {', '.join(_RULE_KEYS)}.")
        # An empty value would quietly widen the rule to everything.
        if value in (None, "", {}) or not isinstance(value, (dict, str) if key == "labels" else (str, int)):
            raise UserError(f"{place}: '{key}' needs {'a mapping' if key == 'labels' else 'one non-empty value'}.")
    if "finding" not in raw:
        raise UserError(f"{place}: 'finding' is missing. It names the code to accept, such as budget_blocks.")
    code = str(raw["finding"])
    if code not in ALLOWABLE_CODES:
        problem = "cannot be allowed." if code in CODES else f"is no finding.{did_you_mean(code, ALLOWABLE_CODES)}"
        raise UserError(f"{place}: '{code}' {problem}")
    if "volume" in raw and code not in ("emptydir_data", "hostpath_data"):
        raise UserError(f"{place}: 'volume' goes only with emptydir_data or hostpath_data.")
    text = {key: str(raw[key]) for key in ("namespace", "name", "node", "volume", "where", "reason") if key in raw}
    return Rule(code, json.dumps(raw, sort_keys=True, default=str), labels=_labels(raw.get("labels"), place), **text)


def _labels(raw: Json | str | None, place: str) -> Selector:
    if isinstance(raw, str):
        return parse_selector(raw, f"{place}, labels")
    as_text = {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in (raw or {}).items()}
    return equal_to(as_text)
