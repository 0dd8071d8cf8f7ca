# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The record of what happened to each node. Every run adds itself to the file, and writes it again at each step."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.raw import Json, timestamp
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController

from .machine import Phase, Roll
from .planned import Planned
from .record_report import record_as_markdown, record_as_page
from .store import Store
from .variables import Variables

FORMAT = 1
_UNTOUCHED: Json = {
    "versions_before": None,
    "versions_after": None,
    "left_at": None,
    "returned_at": None,
    "pods": [],
    "workloads": [],
    "rules_used": [],
}
_OUTCOMES: dict[str, str] = {Phase.DUE: "not_started", Phase.PREPARED: "not_started"}


def record_files(variables: Variables) -> list[str]:
    given = variables.text("safeupgrade_record")
    if not given:
        return []
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if path.suffix.lower() != ".json":
        raise UserError(f"safeupgrade_record: {given!r} must end in .json. For a page, set safeupgrade_record_formats.")
    formats = variables.value("safeupgrade_record_formats", [])
    formats = formats.replace(",", " ").split() if isinstance(formats, str) else formats
    if not isinstance(formats, list) or not all(name in ("html", "md") for name in formats):
        raise UserError("safeupgrade_record_formats must be a list of html, md or both.")
    return [str(path), *(str(path.with_suffix(f".{name}")) for name in formats)]


def note_node(store: Store, host: str, **facts: object) -> None:
    store.write("node_record", host, {**(store.read("node_record", host) or {}), **facts})


def note_drain(store: Store, host: str, node: str, result: Json) -> None:
    """What the result of a batch's drain says of one node."""
    pods = [pod for pod in result.get("pods", ()) if pod["node"] == node and pod["outcome"] != "stayed"]
    earlier = (store.read("node_record", host) or {}).get("rules_used", [])
    facts = {
        "versions_before": result.get("versions", {}).get(node),
        "pods": [{key: pod[key] for key in ("namespace", "name", "workload", "outcome")} for pod in pods],
        "workloads": [item for item in result.get("workloads", ()) if node in item["nodes"]],
        "rules_used": [*earlier, *rules_used(result.get("findings", ()), node)],
    }
    note_node(store, host, **facts)


def rules_used(findings: Iterable[Json], node: str) -> list[Json]:
    allowed = (item for item in findings if item["allowed"] and item["node"] in (node, ""))
    return [{"rule": item["rule"], "accepted": item["message"]} for item in allowed]


def keep_record(store: Store, roll: Roll, outcome: str = "") -> None:
    planned = Planned(**store.read("planned"))
    if not planned.record_files or roll.is_check:
        return
    run = _run_entry(store, roll, planned, outcome or (roll.outcome if roll.has_ended else "unfinished"))
    runs = {entry["id"]: entry for entry in (*_earlier_runs(planned.record_files[0]), run)}
    record = {"format": FORMAT, "runs": list(runs.values())}
    renderers = {".html": record_as_page, ".md": record_as_markdown}
    for path in planned.record_files:
        render = renderers.get(Path(path).suffix)
        LocalController().save(path, render(record) if render else json.dumps(record, indent=2) + "\n", False)


def _earlier_runs(path: str) -> list[Json]:
    try:
        content = Path(path).read_bytes()
        record: Json = json.loads(content) if content.strip() else {"format": FORMAT, "runs": []}
        if record["format"] == FORMAT and all(run["id"] and "nodes" in run for run in record["runs"]):
            return list(record["runs"])
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UserError(f"The record {path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise UserError(f"{path} is not a record that this version can add to. Move it away, or name another file.")


def _run_entry(store: Store, roll: Roll, planned: Planned, outcome: str) -> Json:
    waves = {host: number for number, wave in enumerate(roll.waves or (), 1) for host in wave}
    nodes = [
        {
            "node": state.node,
            "host": host,
            "wave": waves[host],
            "outcome": _OUTCOMES.get(state.phase, str(state.phase)),
            "reason": state.reason,
            **_UNTOUCHED,
            **(store.read("node_record", host) or {}),
        }
        for host, state in roll.hosts.items()
    ]
    return {
        "id": f"{planned.run}@{planned.started}",
        "roll": planned.name,
        "version": planned.version,
        "cluster": planned.source,
        "started_at": timestamp(planned.started),
        "written_at": timestamp(time.time()),
        "outcome": outcome,
        "cause": roll.refusal or roll.pause,
        "nodes": nodes,
        "not_due": roll.not_due,
    }
