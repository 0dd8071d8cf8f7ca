# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The version that a roll wants."""

from itertools import pairwise

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.version import parse_version
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._inventories import VERSION_VARIABLES

from .variables import Variables, version_to_install
from .work import Work

MOST_VERSIONS = 5  # as many as stepwise_upgrade.yml has rolls


def wanted_version(variables: Variables, work: Work) -> str:
    """A version in the inventory says nothing of which nodes need other work, such as patches."""
    version = version_to_install(variables)
    if work.version_use == "ignores":
        return "" if version == variables.text("kube_version") else version
    is_users_file = bool(work.path) and not work.version_use
    names = work.version_variables if is_users_file else VERSION_VARIABLES
    return version or next(filter(None, map(variables.text, names)), "")


def check_version_list(variables: Variables) -> None:
    texts = variables.value("safeupgrade_kube_versions")
    if not isinstance(texts, list) or not 0 < len(texts) <= MOST_VERSIONS:
        raise UserError(f"safeupgrade_kube_versions must be a list of 1 to {MOST_VERSIONS} versions, the oldest first.")
    versions = [version for text in texts if (version := parse_version(str(text), "safeupgrade_kube_versions"))]
    for earlier, later in pairwise(versions):
        if later < earlier or later.minor > earlier.minor + 1:
            raise UserError(
                f"safeupgrade_kube_versions: {later} cannot follow {earlier}. "
                "List the versions with the oldest first, and leave out no minor version."
            )
    if variables.text("kube_version") != "unset" or variables.text("safeupgrade_kube_version") != "unset":
        raise UserError("Leave out -e kube_version, which would overrule each version of safeupgrade_kube_versions.")
