# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Reads a cluster from what `kubectl get ... -o json` or `-o yaml` printed."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from .._model.cluster import Cluster
from .._model.ecosystem import GATES
from .._model.errors import UserError
from .._model.raw import Json, dig
from .kinds import KINDS
from .reader import WhereMatcher, gc_paused, put_all

try:
    import yaml

    HAS_YAML = True
except ImportError:
    HAS_YAML = False

LARGEST_JSON = 1024 << 20
LARGEST_YAML = 64 << 20  # YAML takes some thirty times as long to read
_DEEPEST_YAML = 2000
_SPELLINGS = {kind.lower(): kind for kind in KINDS}
_SPACE = re.compile(r"[\s\ufeff\x1a]*")
# What often comes along with kubectl get all, or with a dump.
_IRRELEVANT_KINDS = {"ConfigMap", "CronJob", "Endpoints", "Event", "HorizontalPodAutoscaler", "Ingress", "Secret"}
# kubectl cluster-info dump prints each container's log between its lists.
_DUMPED_LOG = re.compile(r"^==== START logs for (.+) ====\r?$(?s:.*?)==== END logs for \1 ====\r?$", re.MULTILINE)
_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, IndexError)
_AGAIN = "Write it again with kubectl get ... -A -o json."


def read_snapshot(path: str, where_matcher: WhereMatcher | None = None) -> Cluster:
    try:
        with gc_paused():
            documents = _documents(_text_of(path))
            cluster = _cluster_of(_objects(documents), where_matcher)
            cluster.is_partial = _is_a_partial_dump(documents)
            return cluster
    except OSError as error:
        raise UserError(f"The snapshot {path} cannot be read: {error.strerror}.") from None
    except MemoryError:
        raise UserError(f"The snapshot {path} does not fit in this machine's memory. Read the live cluster.") from None
    except RecursionError:
        raise UserError(f"The snapshot {path} is nested too deeply to be kubectl's output.") from None
    except UserError as error:
        raise UserError(f"The snapshot {path} {error}") from None


def _text_of(path: str) -> str:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError("is not a regular file.")
    with open(path, "rb") as file:
        head, size = file.read(4096), os.fstat(file.fileno()).st_size
        encoding = json.detect_encoding(head)
        is_json = _is_json(head.decode(encoding, errors="ignore"))
        if size > (LARGEST_JSON if is_json else LARGEST_YAML):
            limits = f"{LARGEST_JSON >> 20} MiB of JSON or {LARGEST_YAML >> 20} MiB of YAML"
            raise UserError(f"is {size >> 20} MiB, past the limit of {limits}. Use JSON, or read the live cluster.")
        file.seek(0)
        # Names and labels are ASCII, so a console's code page can only have mangled text that decides nothing.
        return file.read().decode(encoding, errors="replace")


def _skip_space(text: str, position: int = 0) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _is_json(text: str) -> bool:
    return text.startswith(("{", "["), _skip_space(text))


def _documents(text: str) -> list[Any]:
    if "==== START logs for " in text:
        text = _DUMPED_LOG.sub("", text)
    if not _is_json(text):
        return _yaml_documents(text)
    if not text[-4096:].rstrip(" \t\r\n\x1a").endswith(("}", "]")):
        raise UserError(f"is truncated: it ends in the middle of a JSON value. {_AGAIN}")
    documents, position = [], _skip_space(text)
    while position < len(text):
        try:
            document, end = json.JSONDecoder().raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise UserError(
                f"is truncated or is not valid JSON: {error.msg} at line {error.lineno}. {_AGAIN}"
            ) from None
        documents.append(document)
        position = _skip_space(text, end)
    return documents


def _yaml_documents(text: str) -> list[Any]:
    if not HAS_YAML:
        raise UserError("is YAML, which needs PyYAML on this host. Use JSON.")
    if re.search(rf"(?:[-\[{{] ?){{{_DEEPEST_YAML}}}", text):  # libyaml would overflow the stack
        raise RecursionError
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    for tag in ("timestamp", "value"):
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", loader.construct_yaml_str)
    try:
        roots = yaml.compose_all(text.replace("\ufeff", ""), loader)
        documents = [loader("").construct_document(part) for root in roots for part in _joined_outputs(root)]
        return [document for document in documents if document is not None]
    except (yaml.YAMLError, ValueError) as error:  # its text quotes the file, which may hold secrets
        mark = getattr(error, "problem_mark", None)
        raise UserError(
            f"is truncated or is not valid YAML{f' at line {mark.line + 1}' if mark else ''}. {_AGAIN}"
        ) from None


def _joined_outputs(root: Any) -> list[Any]:
    """Outputs that were joined with >> are one mapping to YAML, in which each key would replace the one before."""
    if not isinstance(root, yaml.MappingNode):
        return [root]
    parts: list[dict[str, Any]] = [{}]
    for key, value in root.value:
        if str(key.value) in parts[-1]:
            parts.append({})
        parts[-1][str(key.value)] = (key, value)
    return [yaml.MappingNode(root.tag, list(part.values())) for part in parts]


def _is_a_partial_dump(documents: list[Any]) -> bool:
    """Says whether the documents come from kubectl cluster-info dump without -A.

    That command prints a set of lists for each namespace, and without -A it takes only two.
    """
    kinds = [document.get("kind") for document in documents if isinstance(document, dict)]
    return "EventList" in kinds and kinds.count("PodList") <= 2


def _objects(documents: list[Any], implied: str = "") -> Iterator[tuple[str, Json]]:
    for document in documents:
        if isinstance(document, list):
            yield from _objects(document)
            continue
        if not isinstance(document, dict):
            raise UserError(f"does not hold Kubernetes objects. {_AGAIN}")
        kind = str(document.get("kind") or implied)
        if not kind:  # kubectl prints a List's kind after its items, so a cut takes that first
            raise UserError(f"is truncated, or holds something without a kind. {_AGAIN}")
        if "items" in document:
            if not kind.endswith("List") or not isinstance(document["items"] or [], list):
                raise UserError(f"is truncated, or has items that are in no List. {_AGAIN}")
            yield from _objects(document["items"] or [], kind[: -len("List")])
            continue
        known = _SPELLINGS.get(kind.lower())
        api = str(document.get("apiVersion", KINDS[known].api if known else ""))
        if not known:
            yield kind, document
        elif api.rpartition("/")[0] != KINDS[known].group:
            yield f"{kind} of {api}", document
        elif kind != known:
            raise UserError(f"holds the kind {kind}, which Kubernetes spells {known}. {_AGAIN}")
        else:
            yield kind, document


def _cluster_of(objects: Iterator[tuple[str, Json]], where_matcher: WhereMatcher | None) -> Cluster:
    by_kind: dict[str, list[Json]] = {}
    for kind, raw in objects:
        by_kind.setdefault(kind, []).append(raw)
    if "Node" not in by_kind:
        raise UserError("holds no Nodes. Add nodes to the kinds that kubectl gets.")
    cluster = Cluster()
    cluster.from_file, cluster.now = True, time.time()
    cluster.unread = {kind: f"The snapshot holds no {kind}." for kind in KINDS if kind not in by_kind}
    for kind in by_kind.keys() - KINDS.keys():
        cluster.other_objects[kind] = [raw for raw in by_kind[kind] if isinstance(dig(raw, "metadata", "name"), str)]
    cluster.ignored_kinds = sorted(cluster.other_objects.keys() - _IRRELEVANT_KINDS - {row["kind"] for row in GATES})
    for kind, items in by_kind.items():
        try:
            _put_whole(cluster, kind, items, where_matcher)
        except _MALFORMED:
            culprit = _first_malformed(kind, items)
            raise UserError(f"is truncated or damaged: {culprit} is incomplete. {_AGAIN}") from None
    return cluster


def _put_whole(cluster: Cluster, kind: str, items: list[Json], where_matcher: WhereMatcher | None) -> None:
    # kubectl prints the status last, so YAML that was cut just before it still parses.
    if kind in ("Node", "Pod") and not all(raw["status"] for raw in items):
        raise KeyError("status")
    if kind in KINDS and not all(isinstance(raw["metadata"]["name"], str) for raw in items):
        raise KeyError("name")
    put_all(cluster, kind, items, where_matcher)


def _first_malformed(kind: str, items: list[Json]) -> str:
    for raw in items:
        try:
            _put_whole(Cluster(), kind, [raw], None)
        except _MALFORMED:
            return f"{kind} {dig(raw, 'metadata', 'name') or 'without a name'}"
    return f"a {kind}"
