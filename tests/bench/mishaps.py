"""The history's simulation, for long: many unlucky sites, each with a seed of its own.

.venv/bin/python -m tests.bench.mishaps [--sites N] [--polls N]
"""

import argparse
import sys
from collections import Counter

from tests import labs
from tests.bench.polls import row
from tests.history.simulation import World


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sites", type=int, default=96)
    parser.add_argument("--polls", type=int, default=1440)
    arguments, tally = parser.parse_args(), Counter(faults=0)
    for seed in range(arguments.sites):
        with labs.scratch_folder() as folder:
            world = World(seed, folder).run(arguments.polls)
            for fault in world.faults():
                print(f"seed {seed}: {fault}", flush=True)
                tally["faults"] += 1
        tally.update(world.tally)
    for name, number in tally.most_common():
        row(name, f"{number:,}")
    return tally["faults"] > 0


if __name__ == "__main__":
    sys.exit(main())
