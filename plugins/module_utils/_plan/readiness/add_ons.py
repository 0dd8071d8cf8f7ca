# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether the maker of each add-on in the cluster supports the wanted version."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache

from ..._model.add_ons import ADD_ONS, AS_OF, NEWEST_KUBERNETES, NEWEST_RELEASED, AddOn
from ..._model.ecosystem import APP_LABELS
from ..._model.errors import UserError
from ..._model.finding import WARNING, Finding
from ..._model.image import parse_image
from ..._model.pod import Pod
from ..._model.version import Version
from .facts import OK, PROBLEM, UNKNOWN, Facts, Row, unread

_SERIES = re.compile(r"v?(\d+)\.(\d+)")
_RANGE = re.compile(r"(?:1\.(\d+))?-(?:1\.(\d+))?")
_EXAMPLE = '{name: Traefik, image: traefik, version: "3.5", kubernetes: 1.31-1.35}'


def with_users_rows(items: Iterable[object] | None) -> list[AddOn]:
    table = {add_on.name.lower(): add_on for add_on in ADD_ONS}
    for item in items or ():
        row = {"image": "", **item} if isinstance(item, dict) else {}
        has_keys = row.keys() == {"name", "image", "version", "kubernetes"}
        if not has_keys or not all(isinstance(value, str) for value in row.values()):
            raise UserError(f"add_ons: {item!r} is not of the form {_EXAMPLE}, with the version in quotes.")
        if not _SERIES.fullmatch(row["version"]) or not _RANGE.fullmatch(row["kubernetes"]):
            raise UserError(f"add_ons: {row['name']} needs a minor version and a range, as in {_EXAMPLE}.")
        known = table.get(row["name"].lower(), AddOn(row["name"], "", "safeupgrade_add_ons", {}))
        image = "|".join(filter(None, (known.image, re.escape(row["image"]))))
        if not image and not known.releases:
            raise UserError(f"add_ons: {row['name']} is not in the table yet, so it needs the name of its image.")
        releases = {**known.releases, row["version"].lstrip("v"): row["kubernetes"]}
        table[row["name"].lower()] = known._replace(image=image, releases=releases)
    return list(table.values())


def add_ons_supported(facts: Facts) -> Iterator[Row]:
    if facts.target is None:
        yield unread(facts, "Add-ons", "")
        return
    found = {(name, version, facts.versions_after.get(key, version)) for name, version, key in _running(facts)}
    for add_on in facts.add_ons:
        for now, after in sorted((now, after) for name, now, after in found if name == add_on.name):
            state, detail = _verdict(add_on, after, facts.target)
            finding = _finding(add_on, after, detail, facts.target) if state == PROBLEM else None
            yield Row(add_on.name, state, detail if after == now else f"{detail}, after the run", finding, after)


def unsupported(facts: Facts, target: Version | None) -> dict[str, str]:
    """Returns the name and the version of each add-on that does not support the target, by its image's repository."""
    add_ons = {add_on.name: add_on for add_on in facts.add_ons}
    return {
        key: f"{name} {version}"
        for name, version, key in sorted(set(_running(facts)))
        if target and _verdict(add_ons[name], version, target)[0] == PROBLEM
    }


def _running(facts: Facts) -> Iterator[tuple[str, str, str]]:
    """Yields the name, the version and the image's repository of each add-on that runs."""
    yield from (("etcd", version, "etcd") for version in _etcd_versions(facts))
    known = [add_on for add_on in facts.add_ons if add_on.image]
    pattern = re.compile(f"(?:.*[/-])?(?:{'|'.join(f'(?P<n{n}>{item.image})' for n, item in enumerate(known))})")
    one_of_each = {pod.spec: pod for pod in facts.cluster.pods.values() if not pod.finished}
    match_of = cache(pattern.fullmatch)
    for pod in one_of_each.values():
        for image in (parse_image(item.image) for item in pod.spec.containers if item.role == "main"):
            names = (image.repository, *(f"{program}/{image.name}" for program in _programs(pod)))
            if match := next(filter(None, map(match_of, names)), None):
                version = image.tag or pod.labels.get("app.kubernetes.io/version", "")  # it may be pinned by digest
                yield known[int(str(match.lastgroup)[1:])].name, version, image.repository


def _programs(pod: Pod) -> set[str]:
    return {pod.labels[label] for label in (*APP_LABELS, "k8s-app") if label in pod.labels}


def _etcd_versions(facts: Facts) -> set[str]:
    reported = {report.version for report in facts.etcd_reports.values() if report.version}
    return reported or {pod.image.tag for pod in facts.cluster.static_pods("etcd")}


def _series(version: str) -> tuple[int, int]:
    match = _SERIES.match(version)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def _verdict(add_on: AddOn, version: str, target: Version) -> tuple[str, str]:
    releases, series = {_series(key): span for key, span in add_on.releases.items()}, _series(version)
    if not releases:
        return UNKNOWN, "its maker publishes no table"
    if series == (0, 0):
        return UNKNOWN, "its image names no release"
    if series not in releases and series > min(releases):
        return UNKNOWN, f"the table of {AS_OF} does not have this release"
    low, high = (int(end.partition(".")[2] or 0) for end in releases.get(series, releases[min(releases)]).split("-"))
    if series not in releases:  # it supports nothing newer than its successors do
        is_past = 0 < high < target.minor
        return (PROBLEM, f"supports 1.{high} at most") if is_past else (UNKNOWN, "it is older than the table")
    span = f"1.{low} to 1.{high}" if low and high else f"up to 1.{high}" if high else f"1.{low} and later"
    if low <= target.minor <= (high or NEWEST_RELEASED):
        return OK, f"supports {span}"
    if target.minor > NEWEST_KUBERNETES and high in (0, NEWEST_KUBERNETES):
        return UNKNOWN, f"the table of {AS_OF} ends at Kubernetes 1.{NEWEST_KUBERNETES}"
    return PROBLEM, f"supports {span}"


def _finding(add_on: AddOn, version: str, detail: str, target: Version) -> Finding:
    message = f"{add_on.name} {version} {detail}, and not 1.{target.minor}."
    fitting = [release for release in add_on.releases if _verdict(add_on, release, target)[0] == OK]
    advice = f"Its release {min(fitting, key=_series)} supports that" if fitting else "No known release supports that"
    return Finding("addon_unsupported", WARNING, "Add-on", "", add_on.name, message, f"{advice}. See {add_on.source}")
