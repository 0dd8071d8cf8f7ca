# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the plan settles for the rest of a roll."""

from dataclasses import dataclass, field

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json


@dataclass
class Planned:
    name: str = ""
    run: str = ""  # the name that its nodes are held under
    started: float = 0
    source: Json = field(default_factory=dict)  # which cluster
    version: str = ""
    task_file: str = ""
    may_notify: bool = False
    digest: str = ""
    hooks: dict[str, list[str]] = field(default_factory=dict)  # the paths of each hook's task files
    hosts: list[str] = field(default_factory=list)  # due or not
    nodes: list[str] = field(default_factory=list)
    wave_roles: list[str] = field(default_factory=list)
    checks_hosts: bool = False
    needs_become: bool = False
    is_healthy: bool = False
    record_files: list[str] = field(default_factory=list)  # the JSON file first
    variables: Json = field(default_factory=dict)  # for a last play that has to run in a process of its own
