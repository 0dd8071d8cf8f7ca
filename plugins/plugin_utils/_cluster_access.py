# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""How a play reaches a cluster: the connection, the survey of the nodes, and the hosts that stand for those."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from ..module_utils._health.history import History
from ..module_utils._model.annotations import RollStatus
from ..module_utils._model.errors import UserError
from ..module_utils._model.home import Home
from ..module_utils._model.raw import Json
from ..module_utils._model.transfer import decode, encode
from ..module_utils._operations import roll_operation
from ..module_utils._operations.drain_plan import DrainRequest
from ..module_utils._operations.plan_request import PlanRequest
from ..module_utils._operations.roll.plain import Survey, take_survey
from ..module_utils._operations.roll.session import Envelope, Session
from ..module_utils._operations.roll.take_out import TakeOut
from ._node_names import NodeMatcher
from ._play import Play
from ._variables import Variables

P = ParamSpec("P")
R = TypeVar("R")
Remote = Callable[Concatenate[Session, P], R]
WritesManifests = DrainRequest | TakeOut
_STATUS_INTERVAL = 300  # A status that is otherwise the same is written this often, as a sign of life.


class Address(NamedTuple):
    """Which cluster the variables name."""

    delegate: str
    kubeconfig: str
    context: str


def address_of(variables: Variables) -> Address:
    delegate = variables.text("safeupgrade_delegate", "localhost")
    return Address(delegate, variables.text("safeupgrade_kubeconfig"), variables.text("safeupgrade_context"))


def connection_of(variables: Variables, groups: Iterable[str]) -> dict[str, str]:
    """Returns a module's options. On a delegated host, the survey finds a kubeconfig that is not named."""
    (delegate, kubeconfig, context), kubectl = address_of(variables), variables.text("safeupgrade_kubectl")
    if delegate != "localhost":
        if not kubeconfig and variables.text("kube_config_dir"):
            kubeconfig = f"{variables.text('kube_config_dir')}/admin.conf"
        if not kubectl and (variables.text("bin_dir") or "kube_node" in groups):
            kubectl = f"{variables.text('bin_dir', '/usr/local/bin')}/kubectl"
    options = {"kubeconfig": kubeconfig, "kubectl": kubectl, "context": context}
    return {name: value for name, value in options.items() if value}


@dataclass
class ClusterAccess:
    address: Address
    connection: dict[str, str]
    snapshot: str = ""  # a file that stands in for the cluster
    name: str = ""  # the user's, for messages
    asks_etcd: bool = True
    survey: Survey = field(default_factory=Survey)
    node_of: dict[str, str] = field(default_factory=dict)  # by host
    etcd_nodes: list[str] = field(default_factory=list)  # the inventory's etcd group, by node name
    history: History = field(default_factory=History)
    home: Home | None = None  # the roll's, as this run found it
    lease: str = ""  # its name, while this run is in it
    status: RollStatus | None = None  # The next call takes it along.
    _published: RollStatus | None = None

    @classmethod
    def of(cls, play: Play, snapshot: str = "") -> ClusterAccess:
        variables = play.variables(play.host)
        return cls(address_of(variables), connection_of(variables, play.groups), snapshot)

    def send(self, play: Play, function: Remote[P, R], *arguments: P.args, **named: P.kwargs) -> R:
        """Calls a function where the task is delegated to. It raises UserError where that fails."""
        if named:
            raise TypeError("Only positional arguments are sent.")
        news = self.status and replace(self.status, seconds=self.status.seconds // _STATUS_INTERVAL)
        name, is_news = f"{function.__module__}:{function.__name__}", news not in (None, self._published)
        envelope = Envelope(name, arguments, play.run, self.history, self.lease, self.status, is_news)
        variables = play.variables(play.host)
        options = {**self.connection, "snapshot": self.snapshot or None, "request": encode(envelope)}
        # These two name the only files that a delegated host may have the controller write.
        options["backup_dir"] = next((item.backup_dir for item in arguments if isinstance(item, WritesManifests)), None)
        options["report"] = next((item.report for item in arguments if isinstance(item, PlanRequest)), None)
        take_over = variables.flag("safeupgrade_take_over")
        result = play.call(roll_operation.OPERATION, {**options, "take_over": take_over})
        if result.get("failed"):
            raise UserError(result["msg"])
        answer: R
        (answer, self.history), self._published = decode(result["answer"]), news
        return answer

    def take_survey(self, play: Play, selectors: Iterable[str] = ()) -> None:
        finds_kubeconfig = self.address.delegate != "localhost" and "kubeconfig" not in self.connection
        self.survey = self.send(play, take_survey, list(selectors), finds_kubeconfig)
        self.connection |= self.survey.connection

    def match(self, play: Play, hosts: Iterable[str]) -> None:
        """Finds the node of each host that names one, and of each host of the group etcd."""
        matcher, members = NodeMatcher(self.survey.addresses, play.groups.get("all", ())), play.groups.get("etcd", ())
        for host in dict.fromkeys((*hosts, *members)):
            if named := play.variables(host).text("safeupgrade_node"):
                self.node_of[host] = matcher.node_of(host, named)
        self.etcd_nodes = [self.node_of[host] for host in members if host in self.node_of]

    def match_the_rest(self, play: Play, hosts: Iterable[str]) -> None:
        """Looks among these hosts for the nodes that have none yet, as under --limit."""
        if self.survey.addresses.keys() - self.node_of.values():  # Reading a host's variables takes time.
            self.match(play, [host for host in hosts if host not in self.node_of])

    @property
    def source(self) -> Json:
        """Which cluster has answered."""
        return {**self.survey.source, "name": self.name} if self.name else self.survey.source

    def role_of(self, node: str) -> str:
        if node in self.survey.control_plane:
            return "control_plane"
        return "etcd" if node in (*self.survey.etcd_members, *self.etcd_nodes) else "worker"

    def was_left_drained(self, node: str) -> bool:
        """Says whether an earlier run has drained the node, and so may have begun the work there."""
        return self.survey.cordoned.get(node) == "drained"

    def has_had_work(self, node: str, roll: str) -> bool:
        """Says whether an earlier run of an unfinished roll has worked on the node, whatever that work was."""
        mark = self.survey.finished.get(node)
        return self.was_left_drained(node) or (mark is not None and mark.roll == roll)

    @property
    def is_alone(self) -> bool:
        """Whether no other run is at work on the same roll."""
        return self.home is None or len(self.home.runs) <= 1

    @property
    def has_workers(self) -> bool:
        return any(self.role_of(node) == "worker" for node in self.survey.addresses)

    @property
    def _members(self) -> set[str]:
        return {*self.survey.etcd_members, *self.etcd_nodes} or set(self.survey.likely_etcd_members)

    @property
    def member_hosts(self) -> list[str]:
        members = self._members if self.asks_etcd else ()
        return [host for host, node in self.node_of.items() if node in members]

    @property
    def etcd_hosts(self) -> list[str]:
        """Those worth asking between waves. A single member is as healthy as the API server that answers."""
        return self.member_hosts if len(self._members) > 1 else []

    @property
    def kubectl_argv(self) -> list[str]:
        flags = [f"--{name}={self.connection[name]}" for name in ("kubeconfig", "context") if name in self.connection]
        return [self.connection.get("kubectl") or "kubectl", *flags]
