# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the playbooks and the roles read of a run. Each public method is a term of the lookup roll_state."""

from __future__ import annotations

from collections.abc import Callable, Collection

from ...module_utils._model.raw import Json
from .._kubespray.etcd import member_order
from .settings import HOST_HOOKS
from .state import NodeRun, Outcome, Phase, Run

_NOBODY = "!all"


class View:
    def __init__(self, run: Run, host: str, lost: Collection[str], match: Callable[[str], list[str]]) -> None:
        self._run, self._host, self._lost, self._match = run, host, lost, match
        self._going = run.current if run.current and not run.current.stop.causes else None

    def is_going(self) -> bool:
        return self._going is not None

    def hosts(self, among: str) -> list[str]:
        """Returns the hosts of a play that drains nothing: its own, unless the roll has paused."""
        if self._going is None:
            return [_NOBODY]
        return [among, *(f"!{run.host}" for run in self._going.nodes.values() if run.is_unreachable)]

    def unfinished_hosts(self, among: str) -> list[str]:
        """Returns the hosts of a play that comes before a worker's turn, less the workers that have had it."""
        # The later plays run on these groups, and read the facts that the earlier ones set there.
        workers = self._finished_alike().difference(self._match("kube_control_plane:etcd:calico_rr"))
        return [*self.hosts(among), *(f"!{host}" for host in sorted(workers))]

    def is_etcd_finished(self) -> bool:
        return self._finished_alike().issuperset(self._match("etcd"))

    def _finished_alike(self) -> set[str]:
        """Returns the hosts that an earlier run is known to have finished with the same inputs."""
        roll = self._going
        if roll is None:
            return set()
        alike = roll.done_with(same_inputs=True)
        return {host for host, node in roll.access.node_of.items() if node in alike}

    def due_hosts(self, among: str = "") -> list[str]:
        if self._going and not self._going.schedule.is_planned:
            return self.hosts(among or _NOBODY)
        return self.planned_hosts(among)

    def planned_hosts(self, among: str = "") -> list[str]:
        """Returns the hosts of the waves to come. After the play of the waves, those are what it has put off."""
        return [host for batch in self._batches(among) for host in batch] or [_NOBODY]

    def etcd_members(self) -> list[str]:
        roll = self._going
        if roll is None or self.is_etcd_finished():
            return [_NOBODY]
        return member_order(self._match("etcd"), roll.access.node_of, roll.health.etcd_reports)

    def serial(self, among: str = "") -> list[int]:
        return list(map(len, self._batches(among)))

    def _batches(self, among: str) -> list[list[str]]:
        if self._going is None:
            return []
        due = {run.host for run in self._going.in_phase(Phase.DUE, among=self._match(among) if among else None)}
        to_come = (wave for wave in self._going.schedule.waves if not wave.began and due.intersection(wave.hosts))
        return [[host for host in wave.hosts if host in due] for wave in to_come]

    def first_host(self) -> str:
        """Returns the host of a play whose tasks concern the whole roll."""
        roll = self._run.current
        return next((host for host in (roll.plays.hosts if roll else ()) if host not in self._lost), _NOBODY)

    def node_names(self) -> list[str]:
        return list(self._run.rolls[-1].access.survey.addresses)

    def roll(self) -> Json:
        if not self._run.rolls:
            return {"delegate": "localhost", "needs_become": False}
        roll = self._run.rolls[-1]
        return {
            "delegate": roll.access.address.delegate,
            "needs_become": roll.plays.needs_become,
            "applies": roll.settings.applies,
            "task_file": roll.work.task_file,
            "version": roll.work.version,
            "first_started": roll.first_started,
            "wave_count": roll.wave_count,
            "control_plane_nodes": roll.access.survey.control_plane,
            "etcd_hosts": roll.access.etcd_hosts,
            "kubectl_argv": roll.access.kubectl_argv,
            "has_paused": roll.stop.outcome == Outcome.PAUSED,
        }

    def host(self) -> Json:
        hooks: dict[str, list[str]] = {hook: [] for hook in (*HOST_HOOKS, "post_upgrade_hooks")}
        if not self._run.rolls:
            return {"hooks": hooks, "gets_the_work": False}
        roll = self._run.rolls[-1]
        own = roll.nodes.get(self._host) or NodeRun(self._host, roll.access.node_of.get(self._host, ""))
        number = roll.schedule.numbers().get(self._host, 0)
        wave = roll.schedule.waves[number - 1].hosts if number else []
        # Kubespray also resets a host that is no node, or no longer one.
        is_no_node = own.is_gone or self._host not in roll.nodes
        resets = roll.settings.driver.removes and roll.settings.driver.runs_kubespray and self.is_going()
        return {
            "node": own.node,
            "role": roll.access.role_of(own.node),
            "wave": number,
            "wave_nodes": [roll.access.node_of[host] for host in wave],
            "gets_the_work": own.phase == Phase.WORKING or (resets and is_no_node),
            "has_had_work": roll.access.has_had_work(own.node, roll.name),
            "is_cordoned_by_us": own.is_cordoned_by_us,
            "has_stale_reboot_fact": self._host in self._run.rebooted_by_work and not own.expected_a_reboot,
            "hooks": hooks | own.hooks,
            "outcome": own.hook_outcome,
        }
