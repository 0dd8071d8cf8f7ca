"""Plays and judges one seed, and words the result."""

import resource
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from pprint import pformat

from tests.lab.cluster import Lab

from .judge import Violation, judge
from .runs import ROOT
from .scenario import Scenario, draw
from .timeline import Entry, PodSeen, RunEnded, as_text
from .trial import Trial


@dataclass
class Result:
    scenario: Scenario
    entries: list[Entry]
    violations: list[Violation]
    directory: Path
    checkout: Path
    seconds: float
    cpu_seconds: float  # of Ansible and this process, without the control plane

    @property
    def line(self) -> str:
        runs = sum(isinstance(entry, RunEnded) for entry in self.entries)
        broken = ", ".join(dict.fromkeys(f"{item.invariant} {item.rule}" for item in self.violations))
        return (
            f"seed {self.scenario.seed}: {'FAILED' if broken else 'passed'} ({self.scenario.driver}, runs: {runs}, "
            f"{self.seconds:.0f}s, {self.cpu_seconds:.0f} CPU s) {broken}"
        ).strip()

    @property
    def report(self) -> str:
        """Its timeline leaves out the pods that no violation names."""
        messages = "\n".join(f"  [{item.invariant}] {item.message}" for item in self.violations)
        entries = [entry for entry in self.entries if not isinstance(entry, PodSeen) or entry.name in messages]
        checkout = f" --checkout {self.checkout}" if self.checkout != ROOT else ""
        lines = [
            self.line,
            messages,
            f"To repeat it: python -m tests.chaos --seed {self.scenario.seed}{checkout}",
            f"Each run's output and the whole timeline are in {self.directory}",
            pformat(self.scenario, width=120),
            as_text(entries),
        ]
        return "\n".join(lines)


def _cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def play_seed(lab: Lab, seed: int, output: Path, checkout: Path = ROOT, *, keeps_all: bool = False) -> Result:
    scenario, directory = draw(seed), output / f"seed-{seed}"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    started, cpu_before = time.monotonic(), _cpu_seconds()
    trial = Trial(lab, scenario, directory, checkout)
    entries = trial.play()
    violations = [Violation("test", "error", error) for error in trial.errors] or judge(scenario, entries)
    cost = time.monotonic() - started, _cpu_seconds() - cpu_before
    result = Result(scenario, entries, violations, directory, checkout, *cost)
    if violations or keeps_all:
        (directory / "report.txt").write_text(result.report + "\n")
        (directory / "timeline.txt").write_text(as_text(entries) + "\n")
    else:
        shutil.rmtree(directory)
    return result
