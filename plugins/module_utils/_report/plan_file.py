# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""A plan as JSON, and how a later plan differs from one that was approved in that form."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._model.raw import Json
from .._model.text import listed, one_line
from .._plan.plan import Plan
from .findings import LOSSES
from .outline import losses, outages, verdict_of

FORMAT = 1
_RUN_OF_A_CRON_JOB = re.compile(r"^(Job .*)-\d{8,}$")


def files_of(report: str) -> list[str]:
    """Returns the files that a report is written to. JSON comes with a page, so that people can read the same plan."""
    stem, _, extension = report.rpartition(".")
    return [report, f"{stem}.html"] if extension.lower() == "json" else [report] * bool(report)


def as_document(plan: Plan, source: Json) -> Json:
    finished = (name for name, not_due in plan.skipped.items() if not_due.code == "finished")
    return {
        "format": FORMAT,
        "verdict": verdict_of(plan).level,
        "cluster": {**source, "uid": plan.cluster_uid},
        "version": str(plan.target or ""),
        "components": _components(plan),
        "waves": [wave.nodes for wave in plan.waves],
        "left_out": sorted((*plan.other_nodes, *finished)),
        "outages": sorted({subject for _, subject, _ in outages(plan)}),
        "losses": [{"workload": item.workload or item.name, "code": item.code} for item in losses(plan)],
        "findings": [finding.as_dict() for finding in plan.findings],
    }


def _components(plan: Plan) -> list[Json]:
    """Lists kubespray's components, the kubelet, and each setting that is to change."""
    before: dict[tuple[str, str], set[str]] = {}
    for item in (item for item in plan.kubespray.components if item.changes):
        before[item.wanted.name, item.after] = set(item.versions)
    named = {name for name, _ in before}
    for change in (change for changes in plan.changes.values() for change in changes if change.setting not in named):
        before.setdefault((change.setting, change.new), set()).add(change.old)
    return [{"name": name, "now": sorted(now), "after": after} for (name, after), now in sorted(before.items())]


def differences(approved: Json, current: Json) -> Iterator[str]:
    """Yields a sentence for each thing that the current plan has, and that nobody has approved."""
    if _cluster_of(approved, current) != _cluster_of(current, approved):
        yield f"The approved plan is of another cluster, {_name_of(approved['cluster'])}."
    if approved["version"] != current["version"]:
        theirs, ours = (document["version"] or "no version" for document in (approved, current))
        yield f"The approved plan is for {theirs}, and this run for {ours}."
    # A node that has joined since is like the others, but nobody has agreed to work on one that the plan left out.
    if nodes := set(approved["left_out"]).intersection(node for wave in current["waves"] for node in wave):
        yield f"The approved plan leaves out {listed(sorted(nodes), most=12)}."
    for title, items_of in (
        ("change", _changes),
        ("outage", _outages),
        ("loss", _losses),
        ("accepted blocker", _accepted),
    ):
        if new := items_of(current) - items_of(approved):
            yield f"The approved plan lacks the {title} of {listed(sorted(new), most=12)}."


def _name_of(cluster: Json) -> str:
    return one_line(str(cluster.get("name") or cluster.get("server") or cluster.get("snapshot")))


def _cluster_of(document: Json, other: Json) -> str:
    cluster = document["cluster"]
    return str(cluster["uid"] if cluster["uid"] and other["cluster"]["uid"] else cluster.get("server"))


def _lasting(workload: str) -> str:
    return _RUN_OF_A_CRON_JOB.sub(r"Cron\1", workload)


def _changes(document: Json) -> set[str]:
    # A node whose API server lags behind its kubelet only needs the rest of the same upgrade.
    changes = ((item["name"], item["after"]) for item in document["components"])
    return {f"{name} to {after}" for name, after in changes if after != document["version"]}


def _outages(document: Json) -> set[str]:
    return set(document["outages"])


def _losses(document: Json) -> set[str]:
    return {f"{_lasting(item['workload'])} ({LOSSES[item['code']]})" for item in document["losses"]}


def _accepted(document: Json) -> set[str]:
    accepted = (item for item in document["findings"] if item["would_block"])
    return {f"{_lasting(item['workload'] or item['name'])} ({item['code']})" for item in accepted}
