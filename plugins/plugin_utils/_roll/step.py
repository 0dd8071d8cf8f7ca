# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What every step of a roll works with: one task's view of the play, the run's shared state, and the cluster."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.finding import WARNING
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations import roll_operation
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.operation import Operation
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import of_severity, topic_of

from .machine import Roll
from .node_names import NodeMatcher
from .planned import Planned
from .record import keep_record
from .store import Store
from .variables import HostSettings, Variables, connection, is_remote
from .work import Work


@dataclass
class PlayView:
    host: str
    batch: Sequence[str]  # the hosts of the batch that are still in the play
    alive: Sequence[str]  # the same, of the whole play
    everyone: Sequence[str]  # all the hosts that the play began with
    groups: Mapping[str, Sequence[str]]
    inventory_variables: Callable[[str], Variables]  # of another host
    own_variables: Callable[[], Json] = dict  # those that the playbook sets, as it wrote them


@dataclass
class Survey:
    """The nodes of the cluster, and the hosts that have been matched to them so far."""

    connection: Json
    addresses: dict[str, list[str]]
    control_plane: list[str]
    etcd_members: list[str]
    likely_etcd_members: list[str]
    cordoned: list[str]  # by a roll
    has_unfinished_roll: bool
    has_alert_baseline: bool
    pause_requests: list[list[str]]
    node_of: dict[str, str] = field(default_factory=dict)
    etcd_nodes: list[str] = field(default_factory=list)  # the inventory's etcd group, by node name

    def is_serial(self, host: str) -> bool:
        return self.node_of[host] in (*self.control_plane, *self.etcd_members, *self.etcd_nodes)

    @property
    def etcd_hosts(self) -> list[str]:
        """Those worth asking. A single member is as healthy as the API server that answers."""
        members = {*self.etcd_members, *self.etcd_nodes} or set(self.likely_etcd_members)
        return [host for host, node in self.node_of.items() if node in members] if len(members) > 1 else []


@dataclass
class Step:
    variables: Variables
    play: PlayView
    store: Store
    run: str  # the name that this run holds nodes under
    is_check: bool
    call: Callable[[Operation, Json], Json]  # runs it where the task is delegated to
    reach_host: Callable[[], str]  # why the task's host does not answer, or nothing
    inspect_work: Callable[[Work], Work]
    show: Callable[[str], None]
    wait: Callable[[float], None] = time.sleep

    @contextmanager
    def roll(self) -> Iterator[Roll]:
        """For the steps that run one at a time. Changes are saved, whatever happens."""
        roll = self.current_roll()
        try:
            yield roll
        finally:
            self.save(roll)

    def current_roll(self) -> Roll:
        stored = self.store.read("roll")
        return Roll.from_dict(stored) if stored and not stored["has_ended"] else Roll()

    def save(self, roll: Roll) -> None:
        self.store.write("roll", "", roll.as_dict())
        if roll.is_planned:
            try:
                keep_record(self.store, roll)
            except UserError as error:  # no reason to leave a node half done
                self.warn_once(f"The record was not written. {error}")

    @property
    def planned(self) -> Planned:
        return Planned(**self.store.read("planned"))

    def warn_once(self, message: str) -> None:
        if not self.store.read("warned", message):
            self.store.write("warned", message, True)
            self.show(f"warning: {message}")

    def note_told(self, findings: Iterable[Json]) -> None:
        """These warnings have been printed, and no drain of this run need repeat them."""
        topics = {topic_of(finding) for finding in of_severity(findings, WARNING)}
        if topics:
            self.store.write("told", "", sorted(topics.union(self.store.read("told") or ())))

    def settings(self, stage: str, hosts: Iterable[str]) -> dict[str, HostSettings]:
        """Of those hosts that have come to this stage."""
        stored = ((host, self.store.read(stage, host)) for host in hosts)
        return {host: HostSettings(**settings) for host, settings in stored if settings}

    @property
    def health_timeout(self) -> str:
        return "0" if self.is_check else self.variables.text("safeupgrade_health_timeout", "10m")

    @property
    def _connection(self) -> Json:
        return connection(self.variables, self.play.groups)

    @property
    def _cluster_key(self) -> str:
        return str(
            [self._connection, self.variables.text("safeupgrade_delegate"), self.variables.text("safeupgrade_snapshot")]
        )

    def known_survey(self) -> Survey | None:
        stored = self.store.read("survey", self._cluster_key)
        return Survey(**stored) if stored else None

    def survey(self, settings: Mapping[str, HostSettings], *, afresh: bool = False, snapshot: str = "") -> Survey:
        """Matches these hosts to nodes. The cluster is asked once in a run, unless a node is new to it."""
        survey = None if afresh else self.known_survey()
        named = {host: own.node for host, own in settings.items() if own.node}
        if survey is None or not all(
            survey.node_of.get(host, node) in survey.addresses for host, node in named.items()
        ):
            survey = self._take_survey(snapshot, survey.node_of if survey else {})
        matcher = NodeMatcher(survey.addresses, self.play.groups.get("all", ()))
        etcd_group = self.play.groups.get("etcd", ())
        for host in etcd_group:
            if host not in survey.node_of and host not in named:
                own = self.play.inventory_variables(host)
                named[host] = own.text("safeupgrade_node", own.text("kube_override_hostname", host))
        survey.node_of.update({host: matcher.node_of(host, node) for host, node in named.items()})
        survey.etcd_nodes = [survey.node_of[host] for host in etcd_group]
        self.store.write("survey", self._cluster_key, asdict(survey))
        return survey

    def _take_survey(self, snapshot: str, node_of: dict[str, str]) -> Survey:
        request = {"find_kubeconfig": is_remote(self.variables) and "kubeconfig" not in self._connection}
        options = {**self._connection, "part": "survey", "request": request, "snapshot": snapshot or None}
        result = self.call(roll_operation.OPERATION, options)
        if result.get("failed"):
            raise UserError(result["msg"])
        return Survey(
            **{item.name: result[item.name] for item in fields(Survey) if item.name in result}, node_of=node_of
        )

    def on_cluster(self, operation: Operation, options: Json) -> Json:
        survey = self.known_survey()
        return self.call(operation, {**self._connection, **(survey.connection if survey else {}), **options})

    def roll_operation(self, part: str, request: Json, **options: object) -> Json:
        request = {"holder": self.run, **request}
        return self.on_cluster(
            roll_operation.OPERATION, {"part": part, "request": request, **self.take_over, **options}
        )

    @property
    def take_over(self) -> Json:
        return {"take_over": self.variables.flag("safeupgrade_take_over")}

    def etcd_reports(self, survey: Survey, hosts: Iterable[str]) -> Json:
        """By node name. Each is used once, as it soon goes out of date."""
        reports = ((survey.node_of[host], self.store.take("etcd", host)) for host in hosts)
        return {node: report for node, report in reports if report}

    def cluster_rules(self, settings: Iterable[HostSettings]) -> list[Any]:
        """A check of the whole cluster takes the rules of every host that is planned for, as the plan's own did."""
        rules = [*(self.store.read("rules") or ()), *(rule for own in settings for rule in _rules_of(own))]
        return list({repr(rule): rule for rule in rules}.values())


def _rules_of(settings: HostSettings) -> list[Any]:
    rules = settings.drain["allow"]
    return rules if isinstance(rules, list) else [rules]
