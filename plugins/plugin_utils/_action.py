"""The action plugin of every module: live progress, interruption, and the work that belongs on the controller."""

from __future__ import annotations

import json
import multiprocessing
import os
import secrets
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.ansible_release import __version__ as core_version
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.errors import UnsupportedError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube.client_transport import HAS_CLIENT
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._operations.operation import Operation
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime import relay
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import failure, perform, secrets_in

# Its default callback shows a list of blockers as one line of JSON. Later ones print the message as it is.
_FLATTENS_FAILURES = core_version.startswith("2.18.")


def show(text: str) -> None:
    """Prints a report as it is, on standard output unless a callback writes JSON there."""
    Display().display(text, stderr="json" in constants.DEFAULT_STDOUT_CALLBACK)


class OperationAction(ActionBase):
    MODULE: ClassVar[str]
    OPERATION: ClassVar[Operation]
    _supports_async = True

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        parent = multiprocessing.parent_process()
        controller = LocalController(self._say, parent.pid if parent else None)
        arguments = json.loads(json.dumps(self._task.args, default=str))  # plain values, free of Ansible's wrappers
        try:
            result = self._dispatch(arguments, task_vars or {}, controller)
        finally:
            self._end_if_interrupted(controller)
        # No callback says why an attempt that is retried failed.
        may_retry = self._task.until if self._task.retries is None else self._task.retries
        if (_FLATTENS_FAILURES or may_retry) and result.get("failed") and "\n" in result.get("msg", ""):
            self._say(result["msg"])
        return result

    def _say(self, text: str) -> None:
        """On standard error, so that a callback's JSON stays whole."""
        if not self._task.no_log:
            Display().display(text, stderr=True)

    def _dispatch(self, arguments: Json, task_vars: Json, controller: LocalController) -> Json:
        checked = ArgumentSpecValidator(self.OPERATION.options).validate(arguments)
        if checked.error_messages:
            error = checked.errors[0]
            prefix = "Unsupported parameters: " if isinstance(error, UnsupportedError) else ""
            return failure(f"{prefix}{error.msg}", secrets_in(arguments))
        params = checked.validated_parameters
        if self._task.async_val:
            return self._call_module(arguments, task_vars, wrap_async=True)
        is_local = self._connection.transport == "local" and not self._connection.become
        if params.get("snapshot") or (is_local and (HAS_CLIENT or params["kubectl"])):
            with self._task_environment():
                return perform(self.OPERATION, params, bool(self._task.check_mode), bool(self._task.diff), controller)
        try:
            with controller.shielded():
                return self._relay(arguments, params, task_vars, controller)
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

    def _call_module(self, arguments: Json, task_vars: Json, **options: bool) -> Json:
        name = f"safeupgrade.k8s.{self.MODULE}"
        result: Json = self._execute_module(
            module_name=name, module_args=dict(arguments), task_vars=task_vars, **options
        )
        result.pop("invocation", None)
        return result

    def _relay(self, arguments: Json, params: Json, task_vars: Json, controller: LocalController) -> Json:
        # At -vvv the SSH plugin prints what a module returns, and that includes whole pods, secrets and all.
        self._connection._play_context.no_log = True
        token, heard = secrets.token_hex(16), time.monotonic()
        message: Json = {"start": True}
        facts: Json = {}
        while True:
            cancelled = controller.signal is not None or controller.orphaned
            packed = relay.pack({**message, "token": token, "cancel": cancelled})
            try:
                outer = self._call_module({**arguments, "_relay": packed}, task_vars)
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
            message = {"answer": _answer(controller, reply["question"], params)} if reply["question"] else {}

    @staticmethod
    def _end_if_interrupted(controller: LocalController) -> None:
        """The undo is done, and nobody is waiting for a result."""
        if controller.orphaned:
            os._exit(1)
        if controller.signal is not None:
            signal.raise_signal(controller.signal)


def _answer(controller: LocalController, question: Json, params: Json) -> Json:
    try:
        if question["method"] == "match":
            return {"value": controller.match(*question["arguments"])}
        path, text, private = question["arguments"]
        # A managed host must not choose where the controller writes.
        is_manifest = os.path.dirname(path) == os.path.dirname(os.path.join(params.get("backup_dir") or "", "x"))
        if path != params.get("report") and not (params.get("backup_dir") and is_manifest and path.endswith(".json")):
            raise UserError("The delegated host asked to write a file that the task does not name.")
        return {"value": controller.save(path, text, private)}
    except UserError as error:
        return {"error": str(error)}
