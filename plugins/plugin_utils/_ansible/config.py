# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Ansible's own settings, and its way to match a pattern."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ansible import constants, context
from ansible.inventory.manager import InventoryManager


def run_directory() -> Path:
    """Returns the run's temporary directory, which is private and goes when the run ends."""
    return Path(constants.DEFAULT_LOCAL_TMP)


def roles_path() -> list[Path]:
    return [Path(place).resolve() for place in constants.DEFAULT_ROLES_PATH]


def prints_json() -> bool:
    return "json" in constants.DEFAULT_STDOUT_CALLBACK


def playbook_name() -> str:
    return " ".join(Path(name).name for name in context.CLIARGS.get("args", ()))


def run_tags() -> tuple[frozenset[str], frozenset[str]]:
    """Returns the run's --tags and its --skip-tags."""
    return frozenset(context.CLIARGS.get("tags") or ["all"]), frozenset(context.CLIARGS.get("skip_tags") or ())


def extra_variable_files() -> list[str]:
    return [option[1:] for option in context.CLIARGS.get("extra_vars", ()) if option.startswith("@")]


def names_an_inventory() -> bool:
    """Says whether the command has -i."""
    return list(context.CLIARGS.get("inventory") or ()) not in ([], list(constants.DEFAULT_HOST_LIST))


def is_ad_hoc() -> bool:
    return bool(context.CLIARGS.get("module_name"))


def matching(pattern: str | list[str], groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Returns the hosts that match a pattern, whatever the run's --limit."""
    inventory = InventoryManager(None, parse=False)
    for group, hosts in groups.items():
        inventory.add_group(str(group))
        for host in hosts:
            inventory.add_host(str(host), group=str(group))
    return [host.name for host in inventory.get_hosts(pattern)]
