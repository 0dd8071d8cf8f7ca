# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Where kubespray's playbooks and roles are, in a checkout or in an installed collection."""

from importlib import import_module
from pathlib import Path

from ansible import constants
from ansible.errors import AnsibleError

OVERLAY = Path(__file__).parents[2] / "playbooks/kubespray/roles"
_COLLECTION = "kubernetes_sigs.kubespray"
_PLAYBOOK = "playbooks/upgrade_cluster.yml"


def find_kubespray(named: str) -> Path:
    directory = Path(named or ".").expanduser().resolve()
    if not named and not (directory / _PLAYBOOK).is_file():
        directory = _installed_collection() or directory
    if not (directory / _PLAYBOOK).is_file():
        raise AnsibleError(
            f"Kubespray is not in {directory}. Run this from its checkout, name that with -e kubespray_dir=..., "
            f"or install the collection {_COLLECTION}."
        )
    return _linked_copy(directory) if directory.parent.parent.name == "ansible_collections" else directory


def defaults_role(kubespray: Path) -> Path:
    """Its name has a hyphen up to kubespray 2.27."""
    role = kubespray / "roles/kubespray_defaults"
    return role if role.is_dir() else kubespray / "roles/kubespray-defaults"


def _installed_collection() -> Path | None:
    try:
        return Path(import_module(f"ansible_collections.{_COLLECTION}").__path__[0])
    except ImportError:
        return None


def _linked_copy(collection: Path) -> Path:
    """A collection's playbooks take its own roles before any others, so they are run through links from outside it."""
    copy = Path(constants.DEFAULT_LOCAL_TMP, "kubespray")
    if not copy.exists():
        playbooks = copy / "playbooks"
        playbooks.mkdir(parents=True)
        for path in (collection / "playbooks").glob("*.yml"):
            (playbooks / path.name).symlink_to(path)
        (playbooks / "library").symlink_to(collection / "plugins/modules")
        (copy / "roles").symlink_to(collection / "roles")
        _link_roles(playbooks / "roles", collection / "roles", OVERLAY)
    return copy


def _link_roles(target: Path, stock: Path, overlay: Path) -> None:
    if (overlay / "tasks").is_dir():
        target.symlink_to(overlay)
    elif overlay.is_dir():
        target.mkdir()
        for path in stock.iterdir():
            _link_roles(target / path.name, path, overlay / path.name)
    else:
        target.symlink_to(stock)
