"""Run seeds, or replay one: python -m tests.simulation --help"""

import argparse
import json
import logging
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.bugs import BUGS
from tests.simulation.script import Script, draw
from tests.simulation.shrink import shrink
from tests.simulation.world import play


def verdict(seed):
    violation = play(draw(seed))
    return violation and str(violation)


def prepare(bug):
    logging.disable()  # the engine reports each fault that it meets
    if bug:
        BUGS[bug].start()


def run_seeds(seeds, jobs, bug):
    started, failures = time.monotonic(), 0
    with ProcessPoolExecutor(jobs, initializer=prepare, initargs=(bug,)) as pool:
        for done, (seed, found) in enumerate(zip(seeds, pool.map(verdict, seeds, chunksize=5), strict=True), 1):
            if found:
                failures += 1
                print(f"seed {seed}: {found[:300]}", flush=True)
            if done % 500 == 0 or done == len(seeds):
                seconds = time.monotonic() - started
                print(f"{done} seeds, {seeds[0]} to {seed}: {failures} failed, in {seconds:.0f} s", flush=True)
    return failures


def replay(script, shrinking):
    if shrinking and (violation := play(script)):
        script = shrink(script, violation.kind)
    trace = []
    violation = play(script, trace)
    print(*trace, json.dumps(script.dump()), violation or "No promise was broken.", sep="\n")
    if violation and violation.__cause__:
        traceback.print_exception(violation.__cause__)
    return violation


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description="The seeded simulation.")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=2000, help="how many to run")
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    parser.add_argument("--replay", metavar="SEED|JSON", help="print all that happens in one seed or script")
    parser.add_argument("--shrink", action="store_true", help="with --replay: cut the script down first")
    parser.add_argument("--bug", choices=BUGS, metavar="NAME", help="first plant one of those in bugs.py")
    options = parser.parse_args()
    if options.replay is None:
        return run_seeds(range(options.first, options.first + options.seeds), options.jobs, options.bug)
    prepare(options.bug)
    given = json.loads(options.replay)
    return replay(draw(given) if isinstance(given, int) else Script.load(given), options.shrink)


if __name__ == "__main__":
    sys.exit(bool(main()))
