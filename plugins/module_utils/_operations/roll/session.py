# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A roll's call to the cluster, and what it works with on the host that talks to the API server."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from ..._drain.homes import home_path
from ..._health.history import History
from ..._kube.api import MERGE, Api
from ..._model.annotations import RollStatus, annotate
from ..._model.controller import AnsibleController
from ..._model.errors import UserError
from ..._model.raw import timestamp
from ..operation import Call, api_of

_LEAST_INTERVAL = 2
_LONGEST_TEXT = 500


@dataclass
class Envelope:
    """A function of this package to call with a Session, its other arguments, and what goes with every call."""

    function: str  # module:name
    arguments: tuple[object, ...]
    holder: str  # the name that the run holds nodes under
    history: History  # every look at the cluster adds to it, so it goes back with the answer
    home: str = ""  # the roll's Lease
    status: RollStatus | None = None
    is_status_new: bool = False


class Session(ExitStack):
    def __init__(self, call: Call, envelope: Envelope) -> None:
        super().__init__()
        self._reporter = _Reporter(call.controller, self._publish)
        self.call = call._replace(controller=cast(AnsibleController, self._reporter))
        self.holder, self.history, self.home = envelope.holder, envelope.history, envelope.home
        self._envelope = envelope

    @cached_property
    def api(self) -> Api:
        return self.enter_context(api_of(self.call))

    def answer(self) -> object:
        if self._envelope.is_status_new:
            self._publish()
        module, _, name = self._envelope.function.partition(":")
        answer = getattr(sys.modules[module], name)(self, *self._envelope.arguments)
        if self._reporter.said_at:
            self._publish()
        return answer

    def _publish(self, **changes: Any) -> None:
        """Makes one attempt, since no status is worth holding up a node for."""
        if self._envelope.status and not self.call.check_mode:
            with suppress(UserError):
                status = replace(self._envelope.status, **changes, at=timestamp(self.api.now()))
                self.api.send("PATCH", home_path(self.home), {"metadata": {"annotations": annotate(status)}}, MERGE)


class _Reporter:
    """A controller whose lines of progress also go into the status."""

    quiet_for = 10.0

    def __init__(self, controller: AnsibleController, publish: Callable[..., None]) -> None:
        self._controller, self._publish, self.said_at = controller, publish, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._controller, name)

    def say(self, line: str) -> None:
        self._controller.say(line)
        if time.monotonic() > self.said_at + _LEAST_INTERVAL:
            self.said_at = time.monotonic()
            self._publish(waits_for=line[:_LONGEST_TEXT])
