# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""One task's hold on a roll: its play, the hosts' settings, and the way to the cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from ...module_utils._model.errors import UserError
from ...module_utils._model.policy import Settings
from ...module_utils._model.raw import Json, timestamp
from ...module_utils._model.text import listed, timed
from ...module_utils._operations.cluster_health_check import Disturbance, HealthRequest
from ...module_utils._operations.operation import CheckResult
from ...module_utils._operations.roll.check import check
from ...module_utils._operations.roll.plain import ask_api_server
from .._cluster_access import P, R, Remote
from .._play import Play
from .controls.control import Control
from .settings import HostSettings, host_settings
from .state import NodeRun, Phase, Roll, Run, WaveRun, node_names
from .summary import status_of

_GATE_TIMEOUT = 3600


class Step:
    def __init__(self, play: Play, run: Run, roll: Roll, store: Callable[[], None]) -> None:
        self.play, self.run, self.roll, self.store = play, run, roll, store
        self.variables = play.variables(play.host)

    @cached_property
    def own(self) -> HostSettings:
        """The settings of the task's own host."""
        return host_settings(self.variables, self.roll.settings.driver)

    @property
    def health_timeout(self) -> float:
        return 0 if self.roll.is_check or self.roll.ended else self.own.health_timeout

    def settings_of(self, runs: Iterable[NodeRun]) -> dict[str, HostSettings]:
        """Reads the hosts' settings, by node. Their allow rules also go into the checks of the whole cluster."""
        health, driver = self.roll.health, self.roll.settings.driver
        found = {run.node: host_settings(self.play.variables(run.host), driver) for run in runs}
        rules = (rule for own in found.values() for rule in own.drain.settings.rules if not rule.blanket)
        health.rules = tuple(dict.fromkeys((*health.rules, *rules)))
        return found

    def send(self, function: Remote[P, R], *arguments: P.args, **named: P.kwargs) -> R:
        """Calls a function on the cluster, and takes the roll's status along."""
        roll, access = self.roll, self.roll.access
        access.history.on_trial = roll.untried_canaries
        access.status = status_of(roll, self.play.now()) if access.lease and roll.has_begun and not roll.ended else None
        return access.send(self.play, function, *arguments, **named)

    def ask_api_server(self, method: str, path: str, body: Json | None) -> tuple[int, str]:
        return self.send(ask_api_server, method, path, body)

    def say(self, line: str) -> None:
        self.play.show(timed(line, self.play.now(), self.roll.access.name))

    def warn(self, message: str) -> None:
        if message not in self.roll.notes.warnings:
            self.roll.notes.warnings.append(message)
            self.say(f"warning: {message}")

    def tell_controls(self, tell: Callable[[Control], None]) -> None:
        """Tells each control of something. A failure there is only a warning."""
        for control in self.roll.controls:
            try:
                tell(control)
            except UserError as error:
                self.warn(str(error))

    def latest_start(self, wave: WaveRun) -> float:
        return min(control.latest_start(self, wave) for control in self.roll.controls)

    def save(self) -> None:
        self.tell_controls(lambda control: control.saved(self))
        self.store()

    def health(self) -> HealthRequest:
        roll = self.roll
        return HealthRequest(
            replace(self.own.policy, default=Settings(roll.health.rules)),
            timeout=self.health_timeout,
            removed=node_names(roll.nodes.values()) if roll.settings.driver.removes else (),
            baseline=roll.health.baseline,
            record=next((home.record for home in roll.access.survey.homes if home.record), None),
            accepts_harm=roll.settings.driver.undoes,
            etcd_nodes=roll.access.etcd_nodes,
            gates=roll.settings.gates,
            gate_timeout=None if roll.is_check or roll.ended else _GATE_TIMEOUT,
            is_roll=True,
        )

    def check_cluster(self, *, always: bool) -> None:
        """Raises UserError if the cluster has got worse. Unless `always`, it looks only if a task has run since."""
        roll, health, events = self.roll, self.roll.health, self.play.events
        if not always and events.tasks_run <= health.checked_at:
            return
        plays = [f"'{name}'" for name, tasks_run in events.plays.items() if tasks_run > health.checked_at]
        request = replace(
            self.health(),
            leaving=node_names(roll.in_phase(Phase.DUE)),
            etcd_reports=health.etcd_reports or None,
            disturbance=Disturbance(restarts_pods=bool(plays), changes_workloads=bool(plays)),
        )
        checked = self.send(check, request, timestamp(roll.started) if roll.access.lease else "")
        health.checked_at = events.tasks_run
        if checked.has_failed:
            checked.subject += f" after the play{'s' if len(plays) > 1 else ''} {', '.join(plays)}" if plays else ""
            raise UserError(self.blame(checked))

    def blame(self, verdict: CheckResult) -> str:
        """Returns a check's message, with the nodes that have had the work and that its blockers point at."""
        history = self.roll.access.history
        if suspects := [node for node in history.suspects if node not in history.on_trial]:
            return f"{verdict.message}\nThe suspect is {listed(suspects)}, where the roll has done its work."
        return verdict.message
