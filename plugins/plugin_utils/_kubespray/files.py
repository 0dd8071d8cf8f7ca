# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where kubespray is, and a linked copy of it in which the overlay is in force. The original is never changed."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from shlex import quote

import yaml

from ...module_utils._model.annotations import short_digest
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .._ansible.config import roles_path, run_directory, run_tags
from .._variables import COLLECTION
from .preparation import derived_preparation
from .removal import derived_removal
from .rewrites import write_rewritten_roles
from .upgrade import derived_plays

OVERLAY = COLLECTION / "playbooks/kubespray/roles"
_COLLECTION = "kubernetes_sigs.kubespray"
_PLAYBOOK = "playbooks/upgrade_cluster.yml"


class NoCheckoutError(UserError):
    """The user has named no checkout, and none is at hand."""


def find_kubespray(named: str) -> Path:
    named = named or os.environ.get("KUBESPRAY_DIR", "")
    directory = Path(named or ".").expanduser().resolve()
    if not named and not (directory / _PLAYBOOK).is_file():
        directory = _installed_collection() or directory
    if not (directory / _PLAYBOOK).is_file():
        raise (UserError if named else NoCheckoutError)(
            f"Kubespray is not in {directory}. Run this from its checkout, name that with -e kubespray_dir=..., "
            f"or install the collection {_COLLECTION}."
        )
    return directory


def defaults_role(kubespray: Path) -> Path:
    """Returns the role of kubespray's defaults, whose name has a hyphen up to kubespray 2.27."""
    role = kubespray / "roles/kubespray_defaults"
    return role if role.is_dir() else kubespray / "roles/kubespray-defaults"


def export_line(kubespray: Path) -> str:
    return f"export ANSIBLE_ROLES_PATH={quote(os.pathsep.join(map(str, (OVERLAY, kubespray / 'roles'))))}"


def upgrade_playbook(kubespray: Path) -> Path:
    return _derived_playbook(kubespray, "upgrade_cluster.yml", partial(derived_plays, chosen=run_tags()))


def prepare_playbook(kubespray: Path) -> Path:
    return _derived_playbook(kubespray, "upgrade_cluster.yml", derived_preparation, "prepare.yml")


def remove_playbook(kubespray: Path) -> Path:
    return _derived_playbook(kubespray, "remove_node.yml", derived_removal)


def _derived_playbook(
    kubespray: Path, name: str, derive: Callable[[Path, str], list[Json]], own_name: str = ""
) -> Path:
    stock = kubespray / "playbooks" / name
    try:
        plays = derive(stock, defaults_role(kubespray).name)
        path = linked_playbooks(kubespray) / f"safeupgrade_{own_name or name}"
    except UserError as error:
        raise UserError(
            f"This collection does not know the shape of {stock}: {error} Nothing was changed. You can run "
            f"kubespray's own {name.replace('_', '-')} after this line instead: {export_line(kubespray)}"
        ) from None
    path.write_text(yaml.safe_dump(plays, sort_keys=False))
    return path


def linked_playbooks(kubespray: Path) -> Path:
    """Returns a directory of links to kubespray's playbooks, with the overlay's roles beside them.

    Ansible takes the roles beside a playbook before any others, but for those of the playbook's own collection.
    """
    copy = run_directory() / f"kubespray-{short_digest(str(kubespray))}"  # One run may use several checkouts.
    playbooks = copy / "playbooks"
    if copy.exists():
        return playbooks
    rewritten = copy / "safeupgrade-roles"
    write_rewritten_roles([kubespray / "playbooks/roles", *roles_path(), kubespray / "roles"], rewritten)
    playbooks.mkdir(parents=True)
    # Where kubespray's roles are on the user's path, the user's own replacements for them keep their place before it.
    stock = [] if kubespray / "roles" in roles_path() else [kubespray / "roles"]
    _merge(playbooks / "roles", [OVERLAY, rewritten, kubespray / "playbooks/roles", *stock])
    (playbooks / "library").symlink_to(kubespray / "plugins/modules")
    for original, link in ((kubespray / "playbooks", playbooks), (kubespray, copy)):
        for path in original.iterdir():
            if not os.path.lexists(link / path.name):
                (link / path.name).symlink_to(path)
    return playbooks


def _merge(target: Path, sources: list[Path]) -> None:
    """Links each role to the first of these directories that has it."""
    sources = [source for source in sources if source.exists()]
    if len(sources) == 1 or not sources[0].is_dir() or (sources[0] / "tasks").is_dir():
        target.symlink_to(sources[0])
        return
    target.mkdir()
    for name in {path.name for source in sources for path in source.iterdir()}:
        _merge(target / name, [source / name for source in sources])


def _installed_collection() -> Path | None:
    try:
        return Path(import_module(f"ansible_collections.{_COLLECTION}").__path__[0])
    except ImportError:
        return None
