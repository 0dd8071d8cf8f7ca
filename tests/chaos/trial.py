"""Plays one scenario: it brings the events about, and repairs and reruns as an operator would."""

import json
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tests.lab.cluster import Lab

from . import timeline as t
from .history import summary_in
from .observer import Observer
from .runs import Playbook, Playbooks, Server
from .scenario import FAULTS, FAULTS_LATER, SIGNALS, SPARE, Event, Scenario
from .world import World

_MOST_RUNS = 10
_MOST_UNEXPLAINED_STOPS = 2
_LONGEST_RUN = 600


class Trial:
    def __init__(self, lab: Lab, scenario: Scenario, directory: Path, checkout: Path) -> None:
        self._lab, self._scenario, self._directory, self._checkout = lab, scenario, directory, checkout
        self._world = World(lab, scenario)
        self._hosts = [node.name for node in scenario.nodes]
        self._pending = list(scenario.events)
        self._moments: Counter[str] = Counter()
        self._max_waves = list(scenario.max_waves)
        self._runs: dict[int, Playbook] = {}
        self._current = 0  # the operator's run, as opposed to a second start
        self._signalled: set[int] = set()
        self._pausing: set[int] = set()  # the runs that have a reason to pause
        self._worked: set[str] = set()
        self._broken = ""
        self._skipping_run = 0
        self._has_second_worked = False
        self._threads: list[threading.Thread] = []
        # Events happen one at a time, and the run's tasks wait meanwhile. So it outlasts a pause or a second start.
        self._turn = threading.Lock()
        self._counting = threading.Lock()
        self.errors: list[str] = []  # of the test itself

    def play(self) -> list[t.Entry]:
        self._world.build()
        self._observer = Observer(self._lab, self._on_change)
        server = Server(self._on_task, self._on_notification)
        self._playbooks = Playbooks(self._lab, self._scenario, self._directory, self._checkout, server.url)
        try:
            with self._noting_errors():
                self._operate()
        finally:
            self._current = 0
            self._playbooks.kill_all()
            self._world.close()
            server.stop()
            entries = self._observer.finish()
        return entries

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.errors.append(traceback.format_exc())

    def _operate(self) -> None:
        scenario, unexplained = self._scenario, 0
        is_repair_put_off = scenario.reruns_unrepaired
        if scenario.mistake:
            self._run_once(scenario.mistake)
        while len(self._runs) < _MOST_RUNS and unexplained < _MOST_UNEXPLAINED_STOPS and not self.errors:
            ended = self._run_once()
            summary = summary_in(ended.output)
            verdict = summary.verdict if summary else "STOPPED"
            # After a second start that was not refused, a rerun could be a new roll.
            if ended.has_hung or self._has_second_worked:
                return
            if verdict == "SUCCEEDED" and self._worked >= set(self._hosts):
                return
            if scenario.asks_status:
                self._ask("status", ended.run)
            self._world.finish_joining()
            if verdict != "STOPPED" or ended.run in self._signalled:
                continue
            if not self._broken:
                unexplained += 1
            elif is_repair_put_off:
                is_repair_put_off = False
            else:
                self._world.repair(self._broken)
                self._broken = ""
                self._observer.note(t.Repaired())

    def _run_once(self, mistake: str = "") -> t.RunEnded:
        max_waves = self._max_waves.pop(0) if self._max_waves and not mistake else 0
        with self._turn:
            run = self._current = self._start(mistake=mistake, max_waves=max_waves)
            if max_waves:
                self._pausing.add(run)
        if not mistake:
            self._watch_for_the_plan(self._runs[run])
        has_hung = not self._runs[run].ends_within(_LONGEST_RUN)
        self._runs[run].send("SIGKILL")
        with self._turn:
            self._current = 0
            ended = self._end(run, has_hung=has_hung)
        while self._threads:
            self._threads.pop().join()
        return ended

    def _start(self, **options) -> int:
        expects_a_wait = any(event.what in FAULTS and event.what != "work fails" for event in self._pending)
        started = t.RunStarted(len(self._runs) + 1, has_short_timeouts=bool(self._broken or expects_a_wait), **options)
        self._observer.note(started)
        self._runs[started.run] = self._playbooks.start_roll(started, self._hosts)
        started.pid = self._runs[started.run].process.pid
        return started.run

    def _end(self, run: int, *, has_hung: bool) -> t.RunEnded:
        playbook, record = self._runs[run], self._playbooks.record
        stored = [json.dumps(self._lab.api.list(kind)) for kind in ("Node", "Lease", "Event")]
        stored += [path.read_text() for path in map(record.with_suffix, (".html", ".md")) if path.exists()]
        ended = t.RunEnded(run, playbook.process.wait(), playbook.output, has_hung=has_hung)
        ended.record = record.read_text() if record.exists() else ""
        ended.stored, ended.leftovers = "\n".join(stored), self._lab.leftovers()
        self._observer.note(ended)
        return ended

    def _ask(self, name: str, run: int, *, is_while_planning: bool = False) -> None:
        if name == "pause":
            self._pausing.add(run)
        playbook = self._playbooks.start_command(name, self._hosts)
        code = playbook.process.wait(_LONGEST_RUN)
        self._observer.note(t.Asked(run, name, code, playbook.output, is_while_planning))

    def _watch_for_the_plan(self, playbook: Playbook) -> None:
        """No task of ours runs while the roll plans, so the process is stopped for as long as the pause takes."""
        deadline = time.monotonic() + _LONGEST_RUN
        while any(event.moment == "plan" for event in self._pending) and time.monotonic() < deadline:
            if playbook.ends_within(0.02):
                return
            if "Upgrade plan" in playbook.output:
                playbook.send("SIGSTOP")
                with self._turn:
                    self._due("plan")
                    self._ask("pause", self._current, is_while_planning=not self._moments["cordon"])
                playbook.send("SIGCONT")

    def _due(self, moment: str) -> list[Event]:
        """Counts a moment, and returns the events that it sets off."""
        with self._counting:
            self._moments[moment] += 1
            due = [event for event in self._pending if event.moment == moment and event.count <= self._moments[moment]]
            self._pending = [event for event in self._pending if event not in due]
        return due

    def _put_off(self, event: Event) -> None:
        with self._counting:
            self._pending.append(event)

    def _on_change(self, before: t.Entry | None, now: t.Entry, item: dict) -> None:
        if isinstance(now, t.PodSeen) and now.is_running and not (before and before.is_ready):
            self._world.see_pod_ready(item)
        if self._current and before and (moment := _moment_of(before, now)):
            for event in self._due(moment):
                timer = threading.Timer(event.delay, self._happen_in_turn, (event, self._current))
                timer.start()
                self._threads.append(timer)

    def _happen_in_turn(self, event: Event, run: int) -> None:
        with self._turn, self._noting_errors():
            # A signal after the last work could fall after the roll's end, and the rerun would be a new roll.
            is_too_late = event.what in (*SIGNALS, "second start") and self._worked >= set(self._hosts)
            if not is_too_late:
                self._happen(event, run)

    def _on_notification(self, run: int, body: dict) -> None:
        self._observer.note(t.Notified(run, body.get("event", ""), body))

    def _on_task(self, run: int, step: str, host: str) -> str:
        with self._noting_errors():
            if run != self._current:  # the event that started it has the turn
                return self._answer(run, step, host)
            with self._turn:
                return self._answer(run, step, host)
        return "fail"

    def _answer(self, run: int, step: str, host: str) -> str:
        if not self._runs[run].is_alive:
            return "fail"
        if step == "work":
            return self._work(run, host)
        is_skipped = step == "before_drain" and host == self._scenario.skipped and self._skipping_run in (0, run)
        self._skipping_run = run if is_skipped else self._skipping_run
        self._observer.note(t.HookRan(run, step, host, is_skipped))
        return "skip" if is_skipped else "ok"

    def _work(self, run: int, host: str) -> str:
        self._observer.note(t.WorkBegan(run, host))
        self._has_second_worked |= run != self._current
        has_failed = False
        for event in self._due("work") if run == self._current else ():
            if event.what in FAULTS:
                has_failed = self._strike(event, host) and event.what == "work fails"
            else:
                self._happen(event, run)
        if not has_failed:
            self._world.upgrade(host)
            self._worked.add(host)
        self._observer.note(t.WorkEnded(run, host, has_failed))
        return "fail" if has_failed else "ok"

    def _strike(self, fault: Event, host: str) -> bool:
        """Returns whether there was a node for the fault to strike."""
        workers = self._scenario.workers
        if fault.what in FAULTS_LATER:
            back = [name for name in self._world.in_service() if name in workers and name in self._worked]
            host = back[0] if back else ""
        if not host or (fault.what in ("no pod starts", "pods flap") and host not in workers):
            self._put_off(fault)
            return False
        self._broken = host
        self._observer.note(t.Broken(host, fault.what))
        self._world.break_node(host, fault.what)
        return True

    def _happen(self, event: Event, run: int) -> None:
        if run != self._current or run in self._signalled or not self._runs[run].is_alive:
            self._put_off(event)
        elif event.what in SIGNALS:
            self._signalled.add(run)
            self._observer.note(t.Signalled(run, event.what))
            self._runs[run].send(event.what)
            self._runs[run].ends_within(3)
        elif event.what == "pause":
            self._ask("pause", run)
        elif event.what == "second start" and event.moment != "work" and self._may_end_early(run):
            self._put_off(replace(event, moment="work"))  # or it might find the roll free, and rightly resume it
        elif event.what == "second start":
            second = self._start(beside=run)
            has_hung = not self._runs[second].ends_within(_LONGEST_RUN / 2)
            self._runs[second].send("SIGKILL")
            self._end(second, has_hung=has_hung)
        else:
            self._change(event, run)

    def _may_end_early(self, run: int) -> bool:
        return bool(run in self._pausing or self._broken or self._scenario.skipped)

    def _change(self, event: Event, run: int) -> None:
        subject = {"first node leaves": SPARE, "worker leaves": self._spare_worker()}.get(event.what, event.detail)
        if event.what == "worker leaves" and not subject:
            return
        self._observer.note(t.Changed(event.what, subject))
        if event.what == "rollout":
            self._world.roll_out(subject)
        elif event.what == "scaling":
            self._world.scale(subject)
        elif event.what == "job":
            self._world.start_job()
        elif event.what == "node joins":
            self._world.join(subject)
        else:
            self._world.remove(subject)
            self._hosts = [name for name in self._hosts if name != subject]
        if event.what == "first node leaves":
            self._ask("status", run)

    def _spare_worker(self) -> str:
        """Returns a worker that is still to come, and whose pods have another node in its pool."""
        in_service = set(self._world.in_service())
        for name in reversed(self._scenario.workers):
            others = in_service.intersection(self._scenario.pool_of(name)) - {name}
            if name in in_service and name not in self._worked and others:
                return name
        return ""


def _moment_of(before: t.Entry, now: t.Entry) -> str:
    if isinstance(now, t.NodeSeen):
        return "" if before.is_cordoned == now.is_cordoned else "cordon" if now.is_cordoned else "return"
    if now.is_withdrawn and not before.is_withdrawn:
        return "withdrawal"
    return "hand-over" if now.is_released and not before.is_released else ""
