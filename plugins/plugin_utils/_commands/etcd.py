# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The steps that guard etcd during a roll: the backup before it, and the quorum at each member's turn."""

from __future__ import annotations

import time

from ...module_utils._backup.control_plane import NAME_FORMAT
from ...module_utils._model.errors import UserError
from ...module_utils._model.observations import EtcdReport
from ...module_utils._model.raw import Json, timestamp
from ...module_utils._model.text import timed
from ...module_utils._operations import etcd_backup
from .._kubespray.etcd import why_not_restart
from .._play import Play, Store
from .._roll.state import Roll, Run


def back_up_etcd(play: Play, store: Store[Run]) -> Json:
    """Makes the host's backup. It has the same name on every host of a run."""
    variables, roll = play.variables(play.host), store.read().current
    started = roll.started if roll else play.now()
    name, with_etcd = time.strftime(NAME_FORMAT, time.gmtime(started)), variables.flag("safeupgrade_datastore_snapshot")
    report = (
        roll.health.etcd_reports.get(roll.access.node_of.get(play.host, ""), EtcdReport()) if roll else EtcdReport()
    )
    if report.asked and not report.healthy:  # The plan has accepted that, and the other hosts have the data.
        with_etcd = False
    options = {"directory": variables.text("safeupgrade_node_backup_dir"), "name": name, "etcd": with_etcd}
    options["roll"] = roll.first_started if roll else timestamp(started)
    options["versions"] = _versions(roll) if roll else ""
    result = play.call(etcd_backup.OPERATION, {"part": "save", **options})
    if result.get("failed"):
        raise UserError(result["msg"])
    if roll and with_etcd and not play.is_check:
        line = f"{play.host}: a verified snapshot of etcd is in {options['directory']}/{name}"
        play.show(timed(line, play.now(), roll.access.name))
        with store.edit() as run:
            run.rolls[-1].notes.backup = name
    return {"changed": result["changed"]}


def _versions(roll: Roll) -> str:
    survey = roll.access.survey
    kubelets = {survey.kubelet_versions[node] for node in survey.control_plane}
    members = {report.version for report in roll.health.etcd_reports.values() if report.version}
    return " ".join((*kubelets, *members)) if len(kubelets) == 1 and len(members) <= 1 else ""


def admit_etcd_member(play: Play, store: Store[Run]) -> Json:
    roll = store.read().rolls[-1]
    if problem := why_not_restart(roll.access.node_of[play.host], roll.health.etcd_reports):
        raise UserError(problem)
    turn = f"member {roll.notes.etcd_turns + 1} of {len(play.hosts)}"
    play.show(timed(f"{play.host}: the work on etcd begins, with {turn}", play.now(), roll.access.name))
    with store.edit() as run:
        run.rolls[-1].notes.etcd_turns += 1
    return {}
