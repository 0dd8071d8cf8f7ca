# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that the roles and the playbooks ask for by name."""

from __future__ import annotations

from collections.abc import Callable

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import failure

from . import (
    bring_back_steps,
    end_steps,
    gate_steps,
    host_steps,
    kubeadm_steps,
    plan_steps,
    removal_steps,
    take_out_steps,
)
from .step import Step

STEPS: dict[str, Callable[[Step, Json], Json]] = {
    function.__name__: function
    for function in (
        plan_steps.check_versions,
        host_steps.settings_for_plan,
        plan_steps.survey,
        host_steps.ask_etcd,
        plan_steps.preflight,
        plan_steps.plan,
        host_steps.check_host,
        gate_steps.admit_hosts,
        gate_steps.stop_before_roll,
        kubeadm_steps.check_kubeadm_node,
        host_steps.note_hooks_done,
        host_steps.settings_for_take_out,
        gate_steps.begin_batch,
        take_out_steps.take_out,
        host_steps.note_failure,
        host_steps.settings_for_bring_back,
        bring_back_steps.verify,
        bring_back_steps.bring_back,
        end_steps.end,
        plan_steps.pause,
        plan_steps.recover,
        removal_steps.drain_for_removal,
        removal_steps.drain_for_kubespray,
        removal_steps.delete_node,
    )
}


def run_step(step: Step, arguments: Json) -> Json:
    try:
        return {"changed": False, **STEPS[arguments["step"]](step, arguments)}
    except UserError as error:
        return failure(str(error), set())
