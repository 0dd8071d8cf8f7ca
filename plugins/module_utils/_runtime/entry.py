# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The main() of every module."""

from __future__ import annotations

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._model.errors import UserError
from .._operations.operation import Operation
from . import relay
from .local_controller import LocalController
from .perform import failure, perform, secrets_in


class _Module(AnsibleModule):
    def log(self, msg: str, log_args: Any = None) -> None:
        """Declares an inline kubeconfig's secrets, and then logs.

        Ansible logs the invocation from its constructor, before they could be declared anywhere else.
        """
        self.no_log_values.update(secrets_in(self.params))
        super().log(msg, log_args)


def run_module(operation: Operation) -> None:
    module = _Module({**operation.options, "_relay": {"type": "str", "no_log": True}}, supports_check_mode=True)
    module.no_log_values.update(secrets_in(module.params))
    work = partial(perform, operation, module.params, module.check_mode, module._diff)
    try:
        packed = module.params["_relay"]
        result = {"relayed": relay.exchange(packed, work)} if packed else work(LocalController())
    except UserError as error:
        result = failure(str(error), set())
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)
