# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The action plugin of every module: live progress, interruption, and the work that belongs on the controller."""

from __future__ import annotations

import json
import multiprocessing
import os
import re
import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.ansible_release import __version__ as core_version
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._kube.api import HAS_CLIENT
from ...module_utils._model.controller import CancelledError
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._operations.operation import Operation
from ...module_utils._report.plan_file import files_of
from ...module_utils._runtime import relay
from ...module_utils._runtime.local_controller import LocalController
from ...module_utils._runtime.perform import failure, perform, secrets_in, validated, with_environment
from .config import prints_json
from .interruption import note_interruption
from .store import SharedValue

# Their default callback shows a list of blockers as one line of JSON. Later ones print the message as it is.
_FLATTENS_FAILURES = core_version.startswith(("2.16.", "2.17.", "2.18."))
_COLORS = {"ready": "green", "attention": "yellow", "blocked": "red"}
_STARTS = 3
_LOST_TOO_OFTEN = (
    f"The work on the delegated host was cut short {_STARTS} times, as it is after {relay.SILENCE_LIMIT:.0f} seconds "
    "without word from the controller. One of the two may be too busy. Run the task again: it finishes what was begun."
)
_REACHED = SharedValue[set[str]]("reached", set)  # the clusters that have answered in this run


def show(text: str, verdict: str = "") -> None:
    """Prints a report as it is, on standard output unless a callback writes JSON there."""
    Display().display(text, color=_COLORS.get(verdict), stderr=prints_json())


def briefly(result: Json, *, is_shown: bool = False) -> Json:
    """Prints a failure of the roles' own tasks as text, and returns a result with only its first sentence."""
    if not _FLATTENS_FAILURES or not result.get("failed"):
        return result
    message = result.get("msg", "")
    headline = re.split(r"\n|(?<=\.) ", message, maxsplit=1)[0]
    if headline != message and not is_shown:
        Display().display(message, stderr=True)
    return {"failed": True, "changed": result.get("changed", False), "msg": headline}


def plain(value: object) -> Any:
    """Returns a copy of the value that is free of Ansible's wrappers."""
    return json.loads(json.dumps(value, default=str))


class ControllerAction(ActionBase):
    """A task that runs operations, in the controller's own process where it can."""

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        parent = multiprocessing.parent_process()
        controller = LocalController(self._say, parent.pid if parent else None)
        try:
            result = self.work(plain(self._task.args), task_vars or {}, controller)
        finally:
            self._end_if_interrupted(controller)
        # No callback says why an attempt that is retried failed.
        may_retry = self._task.until if self._task.retries is None else self._task.retries
        if (_FLATTENS_FAILURES or may_retry) and result.get("failed") and "\n" in result.get("msg", ""):
            self._say(result["msg"])
        return result

    def work(self, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        raise NotImplementedError

    def show(self, text: str) -> None:
        if not self._task.no_log:
            show(text)

    def _say(self, text: str) -> None:
        """Prints on standard error, so that a callback's JSON stays whole. With no_log it prints nothing."""
        if not self._task.no_log:
            Display().display(text, stderr=True)

    def call(self, operation: Operation, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        try:
            params = validated(operation, arguments)
        except UserError as error:
            return failure(str(error), secrets_in(arguments))
        if self._task.async_val:
            return self._call_module(operation, arguments, task_vars, wrap_async=True)
        if params.get("snapshot") or "kubeconfig" not in operation.options:
            return self._call_in_place(operation, arguments, params, task_vars, controller)
        cluster = self._cluster_key(params, task_vars)
        controller.has_reached_cluster = cluster in _REACHED.read()
        result = self._call_in_place(operation, arguments, params, task_vars, controller)
        codes = {finding["code"] for finding in result.get("findings", ())}
        if controller.signal is not None and result.get("failed"):
            note_interruption(result)
        has_answered = not result.get("failed") or (codes and codes.isdisjoint(("error", "api_not_ready")))
        if has_answered and not controller.has_reached_cluster:
            with _REACHED.edit() as reached:
                reached.add(cluster)
        return result

    def _cluster_key(self, params: Json, task_vars: Json) -> str:
        """Returns a key that two tasks share only if they reach for the same API server from the same place."""
        with self._task_environment():
            filled = with_environment(params)
            address = [filled["kubeconfig"] or os.environ.get("KUBECONFIG"), filled["context"], filled["host"]]
        is_local = self._connection.transport == "local"
        return json.dumps([*address, is_local or self._task.delegate_to or task_vars.get("inventory_hostname")])

    def _call_in_place(
        self, operation: Operation, arguments: Json, params: Json, task_vars: Json, controller: LocalController
    ) -> Json:
        is_local = self._connection.transport == "local" and not self._connection.become
        if params.get("snapshot") or (is_local and (HAS_CLIENT or params.get("kubectl"))):
            with self._task_environment():
                return perform(operation, params, bool(self._task.check_mode), bool(self._task.diff), controller)
        try:
            with controller.shielded():
                for earlier in range(_STARTS):
                    if earlier:
                        controller.say("The work on the delegated host was cut short, so it starts again.")
                    result = self._relay(operation, arguments, params, task_vars, controller)
                    if not result.get("is_lost"):
                        return result
                    if controller.signal is not None or controller.orphaned:
                        return failure(str(CancelledError()), set())
                return failure(_LOST_TOO_OFTEN, set())
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @contextmanager
    def _task_environment(self) -> Iterator[None]:
        wanted: Json = {}
        self._compute_environment_string(wanted)
        saved = dict(os.environ)
        os.environ.update({str(name): str(value) for name, value in wanted.items()})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(saved)

    def _call_module(self, operation: Operation, arguments: Json, task_vars: Json, **options: bool) -> Json:
        name = f"safeupgrade.k8s.{operation.module}"
        result: Json = self._execute_module(
            module_name=name, module_args=dict(arguments), task_vars=task_vars, **options
        )
        result.pop("invocation", None)
        return result

    def _relay(
        self, operation: Operation, arguments: Json, params: Json, task_vars: Json, controller: LocalController
    ) -> Json:
        # At -vvv the SSH plugin prints what a module returns, and that includes whole pods, secrets and all.
        self._connection._play_context.no_log = True
        token, heard = secrets.token_hex(16), time.monotonic()
        start = {name: getattr(controller, name) for name in ("has_reached_cluster", "pod_name", "run")}
        message: Json = {"start": start}
        facts: Json = {}
        while True:
            cancelled = controller.signal is not None or controller.orphaned
            packed = relay.pack({**message, "token": token, "cancel": cancelled})
            try:
                outer = self._call_module(operation, {**arguments, "_relay": packed}, task_vars)
            except AnsibleConnectionFailure:
                if (
                    message.get("start") and controller.signal is None
                ) or time.monotonic() > heard + relay.SILENCE_LIMIT:
                    raise
                time.sleep(0.2)
                message.pop("start", None)
                continue
            facts.update(outer.get("ansible_facts") or {})
            if "relayed" not in outer:
                if controller.signal is None or cancelled:
                    return {"safe": False, "findings": [], **outer}
                message = {}  # Ctrl-C hit the call itself: the operation has yet to hear of it
                continue
            reply, heard = relay.unpack(outer["relayed"]), time.monotonic()
            for line in reply["lines"]:
                controller.say(line)
            if reply["result"] is not None:
                return {**reply["result"], **({"ansible_facts": facts} if facts else {})}
            message = {}
            if question := reply["question"]:
                message = {"answers": question["number"], "answer": _answer(controller, question, params)}

    @staticmethod
    def _end_if_interrupted(controller: LocalController) -> None:
        """Ends the process after a signal or its parent's end: the undo is done, and nobody waits for a result."""
        if controller.orphaned:
            os._exit(1)
        if controller.signal is not None:
            signal.raise_signal(controller.signal)


class LocalAction(ActionBase):
    """A task that needs no connection."""

    OPTIONS: ClassVar[Json]
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        result, text = self.work(self.validate_argument_spec(self.OPTIONS)[1])
        if text and not self._task.no_log:
            show(text)
        return briefly(result, is_shown=bool(text))

    def work(self, params: Json) -> tuple[Json, str]:
        """Does the action's work, and returns the result and any text to print."""
        raise NotImplementedError


class OperationAction(ControllerAction):
    """The action plugin of a module that is one operation."""

    OPERATION: ClassVar[Operation]
    _supports_async = True

    def work(self, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        return self.call(self.OPERATION, arguments, task_vars, controller)


def _answer(controller: LocalController, question: Json, params: Json) -> Json:
    try:
        if question["method"] == "match":
            return {"value": controller.match(*question["arguments"])}
        if question["method"] == "run_states":
            return {"value": controller.run_states(*question["arguments"])}
        path, text, private = question["arguments"]
        # A managed host must not choose where the controller writes.
        is_manifest = os.path.dirname(path) == os.path.dirname(os.path.join(params.get("backup_dir") or "", "x"))
        is_report = path in files_of(params.get("report") or "")
        if not is_report and not (params.get("backup_dir") and is_manifest and path.endswith(".json")):
            raise UserError("The delegated host asked to write a file that the task does not name.")
        return {"value": controller.save(path, text, private)}
    except UserError as error:
        return {"error": str(error)}
