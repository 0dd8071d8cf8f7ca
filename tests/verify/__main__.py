"""`make verify`: the forecast against the truth, over several Kubernetes versions."""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.lab.programs import RELEASES

from .trial import try_version

FALSE_ALARM_LIMIT = 0.02
_SEEDS_A_VERSION = 1000


def main():
    parser = argparse.ArgumentParser(prog="make verify ARGS=", description=__doc__)
    parser.add_argument("--cases", type=int, default=2000, help="at least this many, shared among the versions")
    parser.add_argument("--versions", nargs="+", default=list(RELEASES))
    parser.add_argument("--seed", type=int, default=0, help="that of the first scene")
    parser.add_argument("--jobs", type=int, default=2, help="control planes to run at once")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each case there, as SEED-ROUND.json")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    share = options.cases / len(options.versions)
    with ProcessPoolExecutor(options.jobs) as pool:
        runs = [
            pool.submit(try_version, version, options.seed + number * _SEEDS_A_VERSION, share, options.keep)
            for number, version in enumerate(options.versions)
        ]
    outcomes = [outcome for run in runs for outcome in run.result()]
    counts = Counter(outcome.kind for outcome in outcomes)
    for kind, count in sorted(counts.items()):
        print(f"{count:6} {kind}")
    drains = sum(count for kind, count in counts.items() if kind.startswith("drain"))
    refused, warned = (counts[f"drain: {alarm}, yet went well"] / drains for alarm in ("refused", "warned"))
    print(f"{len(outcomes)} cases. False alarms among {drains} drains: {refused:.1%} refused, {warned:.1%} warned")
    return any(outcome.is_fault for outcome in outcomes) or refused + warned >= FALSE_ALARM_LIMIT


sys.exit(main())
