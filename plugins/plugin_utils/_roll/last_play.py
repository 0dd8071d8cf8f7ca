# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Ends a roll whose last play Ansible will not run: after Ctrl-C, or once every host of a wave is unreachable."""

import atexit
import json
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType

from ansible import context

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._action import show
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._interruption import tell_of_interruption
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._store import RunStore

from .machine import Roll
from .planned import Planned
from .record import keep_record
from .summary import summary

_PLAYBOOK = Path(__file__).parents[3] / "playbooks/internal/end_after_loss.yml"
_LONGEST = 1800


def roll_under_way() -> Roll | None:
    stored = RunStore().read("roll")
    return Roll.from_dict(stored) if stored and stored["waves"] is not None and not stored["has_ended"] else None


@cache
def end_at_exit() -> None:
    """To be called in ansible-playbook's own process."""
    interruptions = []
    earlier = signal.getsignal(signal.SIGINT)

    def note(number: int, frame: FrameType | None) -> None:
        interruptions.append(number)
        if callable(earlier):
            earlier(number, frame)

    if earlier != signal.SIG_IGN:
        signal.signal(signal.SIGINT, note)
    atexit.register(lambda: _end(was_interrupted=bool(interruptions)))


def _end(*, was_interrupted: bool) -> None:
    tell_of_interruption()
    if roll_under_way() and not was_interrupted:
        _run_last_play()
    if roll := roll_under_way():
        with suppress(UserError):
            keep_record(RunStore(), roll, "interrupted" if was_interrupted else "stopped")
        show(summary(roll))


def _run_last_play() -> None:
    """In a second ansible-playbook with the same options. It has no terminal, so it cannot wait at a prompt."""
    store = RunStore()
    planned = Planned(**store.read("planned"))
    variables = store.directory / "variables.json"
    own = {"__safeupgrade_state_directory": str(store.directory), "__safeupgrade_first_host": planned.hosts[0]}
    variables.write_text(json.dumps({**planned.variables, **own}))
    options = [word for word in sys.argv[1:] if word not in context.CLIARGS["args"]]
    command = [sys.executable, "-m", "ansible", "playbook", str(_PLAYBOOK), f"--extra-vars=@{variables}", *options]
    sys.stdout.flush()
    with suppress(subprocess.TimeoutExpired):
        # Ansible keeps its own streams from being inherited, so they are named.
        subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=sys.stdout,
            stderr=sys.stderr,
            start_new_session=True,
            timeout=_LONGEST,
            check=False,
        )
