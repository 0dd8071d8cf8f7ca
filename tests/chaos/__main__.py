"""Plays seeded whole rolls through ansible-playbook on the lab, and judges them from outside. See docs/chaos.md."""

import argparse
import multiprocessing
import secrets
import signal
import sys
from pathlib import Path

from tests.lab.cluster import Lab

from .runs import ROOT
from .seeds import play_seed


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="the first seed (default: random)")
    parser.add_argument("--count", type=int, default=1, help="how many consecutive seeds to play")
    parser.add_argument("--jobs", type=int, default=1, help="how many to play at once, each on a lab of its own")
    parser.add_argument("--checkout", type=Path, default=ROOT, help="the checkout of the collection to drive")
    parser.add_argument("--output", type=Path, default=ROOT / "build/chaos", help="for results.txt and failed seeds")
    parser.add_argument("--keep", action="store_true", help="keep the output of the seeds that pass, too")
    options = parser.parse_args()
    options.checkout, options.output = options.checkout.resolve(), options.output.resolve()
    if options.count < 1 or options.jobs < 1:
        parser.error("--count and --jobs must be at least 1")
    if not (options.checkout / ".dev/ansible_collections/safeupgrade/k8s").is_dir():
        parser.error(f"{options.checkout} has no .dev/ansible_collections/safeupgrade/k8s. Run `make setup` there.")
    return options


def _job(options: argparse.Namespace, taken, passed) -> None:
    # A shell's background job ignores SIGINT, and so would the playbooks that are to get it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Lab() as lab:
        while True:
            with taken.get_lock():
                number = taken.value
                taken.value += 1
            if number >= options.count:
                return
            result = play_seed(lab, options.seed + number, options.output, options.checkout, keeps_all=options.keep)
            with passed.get_lock(), open(options.output / "results.txt", "a") as results:
                passed.value += not result.violations
                print(result.line, file=results)
                print(result.report + "\n" if result.violations else result.line, flush=True)


def main() -> int:
    options = _parse()
    options.output.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    context = multiprocessing.get_context("fork")
    taken, passed = context.Value("i"), context.Value("i")
    count = min(options.jobs, options.count)
    jobs = [context.Process(target=_job, args=(options, taken, passed), daemon=True) for _ in range(count)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    print(f"{passed.value} of {options.count} seeds passed. The results are in {options.output / 'results.txt'}")
    return int(passed.value < options.count)


if __name__ == "__main__":
    sys.exit(main())
