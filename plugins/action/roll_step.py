# SPDX-License-Identifier: GPL-3.0-or-later
"""One step of a roll."""

from __future__ import annotations

from typing import ClassVar

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.ending import RUN
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._ansible.play import PlayAction
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._play import Play
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._roll.verbs import VERBS, perform_step


class ActionModule(PlayAction):
    OPTIONS: ClassVar[Json] = {
        "step": {"type": "str", "choices": VERBS, "required": True},
        "driver": {"type": "str"},
        "later_versions": {"type": "int"},
        "member": {"type": "str"},
    }

    def step(self, play: Play, arguments: Json) -> Json:
        return perform_step(play, RUN, arguments)
