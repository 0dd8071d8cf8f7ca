# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads kubespray's own playbooks as data."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .roles import role_name, stops_etcd
from .tree import load_yaml

PRE, POST = "upgrade/pre-upgrade", "upgrade/post-upgrade"
ETCD, DOWNLOAD, PREINSTALL = "etcd", "download", "kubernetes/preinstall"
_IMPORTS = ("import_playbook", "ansible.builtin.import_playbook")


def entries_of(playbook: Path) -> list[Json]:
    entries = load_yaml(playbook)
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"{playbook.name} cannot be read as a list of plays.")
    return entries


def imported_by(entry: Json) -> str:
    return next((str(entry[key]) for key in _IMPORTS if key in entry), "")


def read_plays(playbook: Path) -> tuple[Json, list[Json]]:
    """Returns the import of kubespray's own checks, and the plays that follow it."""
    boilerplate, *entries = entries_of(playbook)
    if imported_by(boilerplate) != "boilerplate.yml":
        raise UserError("it does not start with boilerplate.yml.")
    return boilerplate, list(_plays(entries, playbook.parent, {}))


def _plays(entries: list[Json], directory: Path, variables: Json) -> Iterator[Json]:
    """Yields the plays, with those of imported playbooks, so that a pause can hold these back too."""
    for entry in entries:
        name, own = imported_by(entry), {**(entry.get("vars") or {}), **variables}
        if not name:
            yield {**entry, "vars": own}
        elif "/" in name or entry.keys() - {"name", "vars", *_IMPORTS}:
            raise UserError(f"it imports {name} from another directory, or with more than variables.")
        else:
            yield from _plays(entries_of(directory / name), directory, own)


def role_names(play: Json) -> list[str]:
    return list(map(role_name, play.get("roles") or ()))


def as_mapping(role: Json | str) -> Json:
    return role if isinstance(role, dict) else {"role": role}


def conditions_of(entry: Json) -> list[object]:
    conditions = entry.get("when", [])
    return conditions if isinstance(conditions, list) else [conditions]


def selection_of(role: Json) -> Json:
    """Returns the keywords that have a task run whenever the role does."""
    return {key: role[key] for key in ("when", "tags") if key in role}


def drains(play: Json) -> bool:
    ours = [name for name in role_names(play) if name in (PRE, POST)]
    elsewhere = str({key: value for key, value in play.items() if key != "roles"})
    if ours not in ([], [PRE, POST]) or PRE in elsewhere or POST in elsewhere:
        raise UserError(f"the play '{play.get('name')}' does not list the roles {PRE} and {POST} once each.")
    return bool(ours)


def last_download(plays: list[Json]) -> Json | None:
    before_any_drain = takewhile(lambda play: not drains(play), plays)
    return next(reversed([play for play in before_any_drain if DOWNLOAD in role_names(play)]), None)


def stops_etcd_together(kubespray: Path, deployment_type: str) -> bool:
    """Says whether the checkout stops etcd to install it, in a play that takes more than one host at a time."""
    _, plays = read_plays(kubespray / "playbooks/upgrade_cluster.yml")
    is_together = any(ETCD in role_names(play) and play.get("serial") != 1 for play in plays)
    return is_together and stops_etcd(kubespray / "roles", deployment_type)
