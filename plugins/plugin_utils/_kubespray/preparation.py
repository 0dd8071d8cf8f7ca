# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Derives the plays of kubespray_prepare from kubespray's upgrade_cluster.yml."""

from collections.abc import Iterator
from pathlib import Path

from ...module_utils._model.raw import Json
from .plays import FIND_DOWNLOADS, trial_play
from .roles import role_name
from .stock import DOWNLOAD, PREINSTALL, as_mapping, last_download, read_plays, selection_of

_PREINSTALL_CHECKS = ("0020-set_facts", "0040-verify-settings")  # Its other tasks can restart the kubelet.
_NOTE_DOWNLOADS: Json = {
    "name": "Note the downloads",
    "ansible.builtin.import_role": {"name": FIND_DOWNLOADS, "tasks_from": "note"},
    "tags": DOWNLOAD,
}


def derived_preparation(playbook: Path, defaults_role: str) -> list[Json]:
    """Returns kubespray's plays up to its downloads, with only the checks of its role preinstall, and the trial."""
    boilerplate, stock = read_plays(playbook)
    last = last_download(stock)
    plays = []
    for play in stock[: stock.index(last) + 1] if last else ():  # With no downloads, the trial says what it lacks.
        tasks = [task for role in play.get("roles", ()) for task in _as_harmless_tasks(as_mapping(role))]
        tasks += [_NOTE_DOWNLOADS] if play is last else []
        plays.append({**play, "roles": [], "tasks": [*tasks, *play.get("tasks", ())]})
    return [boilerplate, *plays, trial_play(defaults_role)]


def _as_harmless_tasks(role: Json) -> Iterator[Json]:
    name = role_name(role)
    for part in _PREINSTALL_CHECKS if name == PREINSTALL else ["main"]:
        yield {"name": name, "ansible.builtin.import_role": {"name": name, "tasks_from": part}, **selection_of(role)}
