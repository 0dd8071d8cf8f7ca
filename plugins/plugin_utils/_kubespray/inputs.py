# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Tells whether two runs of kubespray have the same checkout and the same variables."""

import hashlib
import json
import re

from ansible.errors import AnsibleError

from ...module_utils._model.errors import UserError
from .._play import Assignment, Play
from .._variables import SPECS
from .files import find_kubespray

# These say how a run gets at the nodes and drains them, and not what it installs there.
_OF_THE_RUN = ("ansible_", "inventory_", "awx_", "tower_", "drain_", "upgrade_node_", "serial")
_LOOKUP = re.compile(r"(lookup|query|\bq)\s*\(")


def digest_of_inputs(play: Play) -> str:
    """Returns nothing if that cannot be known."""
    # Kubespray forms k8s_cluster only from the hosts within the run's --limit.
    groups = {name: sorted(hosts) for name, hosts in play.groups.items() if name != "k8s_cluster"}
    try:
        kubespray = find_kubespray(play.variables(play.host).text("kubespray_dir"))
        variables = sorted(_as_text(play, item) for item in play.assignments() if _is_input(item.name))
    except (UserError, AnsibleError):  # An unused value may be in a vault that this run cannot open.
        return ""
    checkout = hashlib.sha256()
    for path in sorted((*kubespray.glob("roles/**/*"), *kubespray.glob("playbooks/**/*"))):
        if path.is_file():
            checkout.update(path.read_bytes())
    # The digest is kept on the cluster, and a variable may be a password, so this one is slow to guess from.
    text = json.dumps([groups, variables], sort_keys=True)
    return hashlib.pbkdf2_hmac("sha256", text.encode(), checkout.digest(), iterations=600_000, dklen=6).hex()


def _is_input(name: str) -> bool:
    return name not in SPECS and not name.startswith(_OF_THE_RUN)


def _as_text(play: Play, item: Assignment) -> str:
    text = json.dumps([item.name, item.value, item.is_extra or item.source, item.host], default=str, skipkeys=True)
    if _LOOKUP.search(text):  # What it reads, such as a file, may have changed.
        text += str(play.variables(item.host or play.host).value(item.name))
    return text
