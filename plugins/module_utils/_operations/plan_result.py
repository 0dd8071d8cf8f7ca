# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as a module's result, as text, and as a file."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._health.baseline import Baseline
from .._model.finding import Finding
from .._model.raw import Json, timestamp
from .._model.text import one_line
from .._plan.plan import NotDue, Plan
from .._report import outline
from .._report.findings import allow_rules
from .._report.markdown import as_markdown
from .._report.page import as_page
from .._report.plan_file import as_document, files_of
from .operation import (
    Call,
    result_of,
)
from .plan_request import PlanRequest


@dataclass
class PlanResult:
    findings: list[Finding]
    waves: list[list[str]]
    not_due: dict[str, NotDue]
    seconds: float
    baseline: Baseline
    verdict: str  # ready, attention or blocked
    text: str
    brief_text: str
    readiness_text: str
    report: str  # the file that it was written to
    document: Json  # the plan as a JSON report has it
    details: Json  # the rest of what the module upgrade_plan returns

    def as_result(self, fail_on: str) -> Json:
        result = result_of(self.findings, "Upgrade plan", fail_on, **self.details)
        result.update(
            verdict=self.verdict, text=self.text, readiness_text=self.readiness_text, baseline=self.baseline.as_dict()
        )
        result.update(allow=allow_rules(result["findings"]), **({"report": self.report} if self.report else {}))
        return result


def _data(plan: Plan, hosts: Mapping[str, str]) -> Json:
    batches = outline.worker_batches(plan, dict(hosts))
    return {
        "waves": [wave.nodes for wave in plan.waves],
        "wave_roles": [wave.role for wave in plan.waves],
        "wave_pools": [wave.pool for wave in plan.waves],
        "wave_zones": [wave.zone for wave in plan.waves],
        "estimated_seconds": plan.seconds,
        "longest_wait_seconds": plan.longest_waits,
        "rebalance_moves": plan.moves_to_rebalance,
        "changes": {name: [change._asdict() for change in changes] for name, changes in plan.changes.items()},
        "skipped_nodes": {name: not_due.reason for name, not_due in plan.skipped.items()},
        "skip_codes": {name: not_due.code for name, not_due in plan.skipped.items()},
        "control_plane_nodes": sorted(plan.control_plane),
        "moves": [
            {
                "wave": number,
                "pod": move.pod.key,
                "from": move.pod.node,
                "to": move.target or None,
                "action": move.method,
            }
            for number, wave in enumerate(plan.waves, 1)
            for move in wave.moves
        ],
        "outages": [{"wave": n, "workload": key, "lasts": span} for n, key, span in outline.outages(plan)],
        "losses": [{"pod": f"{item.namespace}/{item.name}", "code": item.code} for item in outline.losses(plan)],
        "readiness": [
            {key: getattr(row, key) for key in ("subject", "version", "state", "detail")} for row in plan.readiness
        ],
        "host_order": [host for batch in batches for host in batch],
        "serial": list(map(len, batches)),
    }


def _how_to_apply(plan: Plan, max_parallel: str) -> str:
    """Returns the command, with the version and the width that were planned."""
    version = [f"kube_version={plan.target}{'.PATCH' if plan.target.is_channel else ''}"] if plan.target else []
    variables = [
        *version,
        f"safeupgrade_max_parallel={max_parallel}",
        "safeupgrade_tasks=FILE",
        "safeupgrade_apply=true",
    ]
    return f"ansible-playbook safeupgrade.k8s.rolling_upgrade -i INVENTORY -e {' -e '.join(variables)}"


def _reports(request: PlanRequest, plan: Plan, sections: outline.Outline, document: Json) -> Iterator[tuple[str, str]]:
    """Yields the name and the text of each file."""
    now = timestamp(time.time())
    terms = [outline.Section(title, [(0, one_line(line)) for line in lines]) for title, lines in request.terms.items()]
    whole = sections._replace(source=f"{sections.source} Planned at {now}.", sections=[*sections.sections, *terms])
    for path in files_of(request.report):
        if path.lower().endswith(".json"):
            yield path, json.dumps({**document, "planned_at": now}, indent=2) + "\n"
        else:
            yield path, as_page(plan, whole) if path.lower().endswith((".html", ".htm")) else as_markdown(whole)


def present(call: Call, request: PlanRequest, plan: Plan, baseline: Baseline) -> PlanResult:
    how_to_apply = request.apply_command
    if how_to_apply is None:
        how_to_apply = _how_to_apply(plan, ",".join(request.waves.widths))
    source = {**call.source, "name": request.cluster_name} if request.cluster_name else call.source
    sections, document = outline.outline_of(plan, how_to_apply, source), as_document(plan, source)
    details = _data(plan, request.inventory_names)
    saved = [call.controller.save(path, text, False) for path, text in _reports(request, plan, sections, document)]
    return PlanResult(
        plan.findings,
        document["waves"],
        plan.skipped,
        plan.seconds,
        baseline,
        document["verdict"],
        text=outline.as_text(sections, with_detail=request.lists_moves),
        brief_text=outline.as_text(outline.abridged(sections), with_detail=False),
        readiness_text=outline.section_text(outline.readiness_section(plan)),
        report=saved[0] if saved else "",
        document=document,
        details=details,
    )
