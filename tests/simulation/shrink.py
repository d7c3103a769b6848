"""Cutting a failing script down to one that a person can follow."""

from dataclasses import fields, replace

from tests.simulation.script import Script
from tests.simulation.world import play

# Removing a step shifts the timing of the rest, so a race is given a few draws of the delays to show again.
_DRAWS = 2


def _simpler(script):
    steps = script.steps
    for size in (len(steps) // 3, 1):
        for start in reversed(range(0, len(steps), size or len(steps) + 1)):
            yield lambda now, cut=steps[start : start + size]: replace(
                now, steps=tuple(step for step in now.steps if not any(step is each for each in cut))
            )
    for each in fields(Script):
        if each.name not in ("seed", "steps"):
            yield lambda now, each=each: replace(now, **{each.name: each.default})
    for step in steps:
        plain = replace(step, pause=0, requests=0)
        yield lambda now, old=step, new=plain: replace(now, steps=tuple(new if s is old else s for s in now.steps))


def shrink(script, kind):
    """A script that breaks the same promise, and from which no single step or setting can be taken."""
    while True:
        start = script
        for simplify in _simpler(start):
            if (simpler := simplify(script)) != script:
                for draw in range(_DRAWS):
                    attempt = replace(simpler, seed=simpler.seed + draw)
                    if (violation := play(attempt)) and violation.kind == kind:
                        script = attempt
                        break
        if len(script.steps) == len(start.steps):
            return script
