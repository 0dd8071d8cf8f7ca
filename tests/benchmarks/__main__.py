"""`make bench`: whole processes, timed beside their peers."""

import argparse

from . import cost, drain, roll, scale

BENCHMARKS = {
    "drain": drain.measure,
    "roll": roll.measure,
    "spread": roll.measure_spread,
    "cost": cost.measure,
    "growth": cost.measure_growth,
    "plan": scale.measure_plans,
    "inventory": cost.measure_inventory,
    "full": scale.measure_full,
    "helm": scale.measure_helm,
    "limit": scale.measure_limit,
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument("names", nargs="*", metavar="|".join(BENCHMARKS), default=list(BENCHMARKS))
parser.add_argument("--runs", type=int, default=3, help="how often each is run")
options = parser.parse_args()
for name in options.names:
    BENCHMARKS[name](options.runs)
