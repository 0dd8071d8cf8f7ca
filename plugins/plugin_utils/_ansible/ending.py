# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Runs the role finish for a roll that is still open when Ansible ends the playbook, for whatever reason.

Ansible runs no further play after a batch has failed or a signal has come, and offers no hook for that. So this module
wraps two methods of its task queue manager, and runs one more play in the run's own process, with the same variables.
"""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from functools import partialmethod
from threading import Timer
from traceback import walk_stack
from types import FrameType
from typing import Any

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from .._roll.state import Roll, Run
from .console import quieten
from .internals import check_modules, check_objects, internals_problem, version_warning
from .interruption import tell_of_interruption
from .listener import LISTENER
from .log import LOG
from .store import SharedValue

RUN = SharedValue("run", Run)
_AFTER_THE_FORK = 0.05  # seconds
_SIGNALS = {signal.SIGINT: "Ctrl-C", signal.SIGTERM: "SIGTERM", signal.SIGHUP: "a hang-up"}
_FINISH = {"ansible.builtin.import_role": {"name": "safeupgrade.k8s.finish", "rolespec_validate": False}}


def _run_last_play(queue_manager: Any, roll: Roll) -> bool:
    """Runs the role finish in a copy of the roll's last play, and returns whether it passed."""
    from ansible.playbook.helpers import load_list_of_blocks
    from ansible.playbook.play import Play

    class LastPlay(Play):
        """It keeps its roles for their variables alone."""

        def compile(self) -> Any:
            return self.tasks

    loader, inventory = queue_manager.get_loader(), queue_manager.get_inventory()
    play = LISTENER.plays[roll.play].copy()
    play.__class__ = LastPlay
    play.name, play.hosts, play.serial, play.gather_facts = "End the roll", [roll.host], [], False
    play.strategy, play.only_tags, play.skip_tags, play._removed_hosts = "linear", {"all"}, set(), []
    loader.set_basedir(play._included_path or loader.get_basedir())
    variable_manager = queue_manager.get_variable_manager()
    play.tasks = load_list_of_blocks([dict(_FINISH)], play=play, variable_manager=variable_manager, loader=loader)
    inventory.remove_restriction()
    queue_manager.clear_failed_hosts()
    queue_manager._unreachable_hosts.clear()
    return bool(queue_manager.run(play) == 0)


def _end_open_rolls(queue_manager: Any) -> bool:
    LISTENER.events.is_ending = True
    passed = [_run_last_play(queue_manager, roll) for roll in reversed(RUN.read().open_rolls)]
    LISTENER.events.is_ending = False
    return all(passed)


def _before_the_recap(
    queue_manager: Any, send_callback: Callable[..., None], event: str, *arguments: Any, **options: Any
) -> None:
    if LISTENER.queue_manager is None:
        _attach(queue_manager)
    is_the_recap = event == "v2_playbook_on_stats" and LISTENER.queue_manager is not None
    has_failed = is_the_recap and bool(LISTENER.events.lost)
    has_passed = is_the_recap and _end_open_rolls(queue_manager)
    with LOG.during(event, arguments, options, RUN):
        send_callback(queue_manager, event, *arguments, **options)
    if not is_the_recap:
        return
    if not arguments[0].processed:
        raise AnsibleError("No task has run, since the run's --tags or --limit select none.")
    if not has_passed and not has_failed:
        sys.exit(2)


def _after_an_exception(queue_manager: Any, cleanup: Callable[[Any], None]) -> None:
    from ansible.executor.task_queue_manager import FinalQueue

    error = sys.exc_info()[1]
    try:
        if error and LISTENER.queue_manager and RUN.read().open_rolls:
            if not LISTENER.events.interruption:
                LISTENER.events.error = type(error).__name__  # Its text may quote a secret.
            _drop_dead_streams()
            tell_of_interruption()
            queue_manager._final_q = FinalQueue()  # the old one may hold results that nobody awaits
            _end_open_rolls(queue_manager)
    finally:
        cleanup(queue_manager)


def _drop_dead_streams() -> None:
    """Discards output that would fail, as it does after a hang-up, or a Ctrl-C that has also ended `tee`."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"\n")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Heeds only the first signal, since one often comes twice. Every wait of the ending has a bound."""
    if LISTENER.events.interruption:
        return
    callers = {(caller.f_globals.get("__name__"), caller.f_code.co_name) for caller, _ in walk_stack(frame)}
    if ("multiprocessing.popen_fork", "_launch") in callers:
        # Python swallows an exception in the hooks of a fork, and Ansible's lock would stay held for ever.
        Timer(_AFTER_THE_FORK, os.kill, (os.getpid(), number)).start()
        return
    LISTENER.events.interruption = _SIGNALS[signal.Signals(number)]
    raise KeyboardInterrupt


def _attach(queue_manager: Any) -> None:
    if not check_objects(queue_manager):
        Display().warning(internals_problem())  # Ansible shows each warning only once.
        return
    LISTENER.attach(queue_manager)
    quieten(queue_manager)
    # nohup ignores a hang-up, and a script's background job ignores Ctrl-C. Both are meant to go on.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, _interrupt) for number in heeded}

    def restore_in_task() -> None:
        for number, handler in earlier.items():
            if signal.getsignal(number) == _interrupt:
                signal.signal(number, signal.SIG_IGN if LISTENER.events.interruption else handler)

    os.register_at_fork(after_in_child=restore_in_task)
    # Ansible forks for each task, and a full collection in the fork would walk, and so copy, every play of the run.
    os.register_at_fork(after_in_child=gc.freeze)
    # Into a file or a pipe, Ansible would hold a line back until its task ends, which a wait can put off for hours.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)


def _patch() -> None:
    if warning := version_warning():
        Display().warning(warning)
    if not check_modules():
        Display().warning(internals_problem())
        return
    from ansible.executor.task_queue_manager import TaskQueueManager

    TaskQueueManager.send_callback = partialmethod(_before_the_recap, TaskQueueManager.send_callback)
    TaskQueueManager.cleanup = partialmethod(_after_an_exception, TaskQueueManager.cleanup)


_patch()
