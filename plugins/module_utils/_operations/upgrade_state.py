# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Lists and undoes what runs left on the cluster, and keeps a roll's place."""

from __future__ import annotations

from .._drain import node_writes
from .._drain.homes import read_homes
from .._drain.recovery import Leftover, drain_leftovers, roll_leftovers, undo_all
from .._health.notices import cluster_notices
from .._kube.api import Api
from .._kube.reader import Reader, parallel_map, read_nodes
from .._model.annotations import Finished
from .._model.errors import UserError
from .._model.finding import INFO, WARNING, Finding
from .._model.policy import Policy
from .._model.raw import Json
from .._model.text import counted, listed, one_line
from .operation import CONNECTION, NODES, TAKE_OVER, Call, Operation, api_of, node_names, ownership_of, result_of


def _line(item: Leftover) -> str:
    name = "/".join(filter(None, (item.namespace, item.name)))
    return one_line(f"{item.kind} {name}: {item.detail}")


def _finding(item: Leftover) -> Finding:
    code = "handover_unfinished" if item.what == "handover" else "leftover"
    remedy = "Run the interrupted play again, or the recover playbook with safeupgrade_apply=true."
    if item.live:
        remedy = "If you are sure that its run has ended, set safeupgrade_take_over=true (take_over, for a module)."
    message = f"{_line(item)}{' (its run may still be at work)' if item.live else ''}."
    return Finding(code, INFO if item.live else WARNING, item.kind, item.namespace, item.name, message, remedy)


def _mark(call: Call, api: Api, nodes: list[str]) -> Json:
    cluster = read_nodes(api, nodes)
    cluster.require_nodes(nodes)
    roll = call.params["roll"] if call.params["state"] == "finished" else None
    if call.params["state"] == "finished" and not (roll and nodes):
        raise UserError("state=finished needs both node and roll.")
    marks = {name: cluster.nodes[name].finished for name in nodes or sorted(cluster.nodes)}
    pending = [name for name, earlier in marks.items() if (earlier.roll if earlier else None) != roll]
    if roll and not call.check_mode:
        parallel_map(lambda name: node_writes.set_mark(api, name, Finished(roll, int(api.now()))), pending)
    elif not call.check_mode:
        parallel_map(lambda name: node_writes.remove_mark(api, name, Finished), pending)
    return {**result_of([], "Marks of the roll", leftovers=[]), "changed": bool(pending)}


def run(call: Call) -> Json:
    state, nodes = call.params["state"], node_names(call.params, required=False)
    with api_of(call) as api:
        if state in ("finished", "cleared"):
            return _mark(call, api, nodes)
        cluster = Reader(api).read(("Node", "PodDisruptionBudget"))
        cluster.require_nodes(nodes)
        homes = read_homes(api, cluster)
        scope = (api, cluster, nodes or None, ownership_of(call, cluster, homes))
        parked = [name for name in nodes or sorted(cluster.nodes) if cluster.nodes[name].is_parked]
        found = [item for item in drain_leftovers(*scope) if item.what != "cordon" or item.name not in parked]
        found += roll_leftovers(*scope, homes)
        undone = [item for item in found if not item.live] if state == "recovered" else []
        if not call.check_mode:
            undo_all(api, undone)
    left = [item for item in found if item not in undone]
    live, dead = ([item for item in found if item.live == is_live] for is_live in (True, False))
    lines = [f"{counted(len(dead), 'leftover')}; {len(undone)} {'would be ' if call.check_mode else ''}undone."]
    lines += [f"  {_line(item)}{' - undone' if item in undone else ''}" for item in dead]
    lines += ["These belong to a run that is still at work, as far as can be told, and stay:"] * bool(live)
    lines += [f"  {_line(item)}" for item in live]
    if parked:
        lines.append(f"Taken out with safe_drain, and left so until its state=uncordoned: {listed(parked, most=12)}")
    fields = ("what", "kind", "namespace", "name", "detail", "live")
    described = [{**{name: getattr(item, name) for name in fields}, "undone": item in undone} for item in found]
    findings = [*map(_finding, left), *cluster_notices(cluster, Policy())]
    result = result_of(findings, "Leftovers", leftovers=described, text="\n".join(lines))
    if call.diff_mode:
        before, after = ("".join(f"{_line(item)}\n" for item in items) for items in (found, left))
        result["diff"] = {"before": before, "after": after}
    return {**result, "changed": bool(undone)}


_STATE = {"type": "str", "choices": ["listed", "recovered", "finished", "cleared"], "default": "listed"}
OPERATION = Operation({**CONNECTION, **TAKE_OVER, "node": NODES, "state": _STATE, "roll": {"type": "str"}}, run)
