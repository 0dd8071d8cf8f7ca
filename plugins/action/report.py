# SPDX-License-Identifier: GPL-3.0-or-later
"""Prints the findings of several results together, and fails on their blockers."""

from __future__ import annotations

from ansible.plugins.action import ActionBase

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json
from ansible_collections.safeupgrade.k8s.plugins.module_utils._report.findings import (
    allow_block,
    count_line,
    failing,
    listing,
    of_severity,
)
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._action import briefly, show

OPTIONS: Json = {
    "results": {"type": "list", "elements": "dict", "default": []},
    "title": {"type": "str", "default": "Findings"},
    "text": {"type": "str"},
    "list_warnings": {"type": "bool", "default": True},
    "fail_on": {"type": "str", "choices": ["blocker", "warning", "never"], "default": "blocker"},
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        _, params = self.validate_argument_spec(OPTIONS)
        reported = (finding for result in params["results"] for finding in result.get("findings", ()))
        findings = list({(f["code"], f["severity"], f["message"]): f for f in reported}.values())
        causes, headline = failing(findings, params["fail_on"]), f"{params['title']}: {count_line(findings)}."
        blockers = of_severity(findings, "blocker")
        warnings = of_severity(findings, "warning") if params["list_warnings"] else []
        parts = [params["text"]] if params["text"] else []
        if warnings or blockers:
            parts.append(headline)
            parts += [listing(title, some) for title, some in (("Warnings", warnings), ("Blockers", blockers)) if some]
            rules = allow_block(blockers, "safeupgrade_allow")
            parts += ["\n".join(("To accept the blockers instead of fixing them:", *rules))] if rules else []
        if parts and not self._task.no_log:
            show("\n".join(parts))
        safe = not blockers and all(result.get("safe", True) for result in params["results"])
        msg = listing(headline, causes) if causes else headline
        result = {"changed": False, "failed": bool(causes), "safe": safe, "findings": findings, "msg": msg}
        return briefly(result, is_shown=True)
