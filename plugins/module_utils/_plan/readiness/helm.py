# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Whether Helm could still upgrade each of its releases."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ..._model.add_ons import REMOVED_APIS
from ..._model.finding import WARNING, Finding
from ..._model.observations import HelmRelease
from ..._model.text import counted, listed
from ..._model.version import Version
from .facts import NOT_CHECKED, OK, PROBLEM, Facts, Row, unread

_COMPARISON = re.compile(r"([<>=!~^]*)\s*v?(\d+(?:\.\d+){0,2})[^\s,]*")
_FIX = "Upgrade the release to a newer chart first. Once an API is gone, that needs Helm's plugin mapkubeapis."


def helm_releases_fit(facts: Facts) -> Iterator[Row]:
    if facts.target is None or isinstance(facts.releases, str):
        yield unread(facts, "Helm releases", str(facts.releases))
        return
    fine = 0
    for release in facts.releases:
        subject = f"Helm release {release.namespace}/{release.name}"
        if release.is_damaged:
            yield Row(subject, NOT_CHECKED, "its Secret cannot be decoded")
        elif problem := _problem(release, facts.target):
            about = ("Helm release", release.namespace, release.name, f"{subject}: {problem}.")
            yield Row(subject, PROBLEM, problem, Finding("helm_api_removed", WARNING, *about, _FIX))
        else:
            fine += 1
    yield Row("Helm releases", OK, f"{counted(fine, 'release')} with nothing that 1.{facts.target.minor} refuses")


def _problem(release: HelmRelease, target: Version) -> str:
    removed = [
        f"{api} (removed in 1.{_removed_in(api)})" for api in release.apis if 0 < _removed_in(api) <= target.minor
    ]
    problems = [f"its manifest holds {listed(removed)}"] if removed else []
    if not satisfies(target, release.kube_version):
        problems.append(f"its chart needs Kubernetes {release.kube_version}")
    return ", and ".join(problems)


@cache
def _removed_in(api: str) -> int:
    return next((minor for minor, pattern in REMOVED_APIS if re.fullmatch(pattern, api)), 0)


def satisfies(version: Version, constraint: str) -> bool:
    """Says whether a version meets a chart's kubeVersion. A minor version meets it if a patch release does."""
    patches = (0, 99) if version.is_channel else (version.patch,)
    for alternative in constraint.split("||"):
        comparisons = _COMPARISON.findall(re.sub(r"(\S+) +- +(\S+)", r">=\1 <=\2", alternative))
        if any(all(_holds((*version.series, patch), *item) for item in comparisons) for patch in patches):
            return True
    return False


def _holds(version: tuple[int, ...], operator: str, text: str) -> bool:
    """Says whether a version passes one comparison.

    A bound with fewer parts, such as 1.30 or 1.30.x, stands for all the versions that begin so.
    """
    bound = tuple(map(int, text.split(".")))
    own = version[: len(bound)]
    if operator.startswith(("~", "^")):
        fixed = 1 if operator == "^" else min(2, len(bound))
        return own >= bound and own[:fixed] == bound[:fixed]
    if operator == "!=":
        return own != bound
    return ("<" if own < bound else ">" if own > bound else "=") in (operator or "=")
