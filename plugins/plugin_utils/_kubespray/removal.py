# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Derives the plays of kubespray_remove_node from kubespray's remove_node.yml."""

from pathlib import Path

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from .plays import LINEAR, held_back, last_play, own_play, state, with_condition
from .stock import entries_of, imported_by, role_names

_PRE_REMOVE = {"remove_node/pre_remove", "remove-node/pre-remove"}


def derived_removal(playbook: Path, defaults_role: str) -> list[Json]:
    """Returns kubespray's own checks, the forecast, its other plays if the removal goes on, and the end of the roll."""
    entries = entries_of(playbook)
    split = [*map(imported_by, entries), "boilerplate.yml"].index("boilerplate.yml") + 1
    checks, rest = entries[:split], entries[split:]
    draining = [entry for entry in rest if _PRE_REMOVE.intersection(role_names(entry))]
    if len(draining) != 1:
        raise UserError("it does not have one play with the role pre_remove after boilerplate.yml.")
    hosts, driver = draining[0]["hosts"], "kubespray_remove_node"
    forecast = own_play(defaults_role, "Forecast the removal", hosts, "preflight", __safeupgrade_driver=driver)
    return [*checks, forecast, *map(_while_it_goes_on, rest), last_play(defaults_role)]


def _while_it_goes_on(entry: Json) -> Json:
    return with_condition(entry, state("is_going")) if imported_by(entry) else {**held_back(entry), "strategy": LINEAR}
