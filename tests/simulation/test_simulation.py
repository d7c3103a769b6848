import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from bothways.simulator import Simulator
from tests.simulation.bugs import BUGS
from tests.simulation.desk import EDITORS, Desk, enrol, over_http
from tests.simulation.script import Script, Step, draw
from tests.simulation.shrink import shrink
from tests.simulation.users import ACTIONS, User
from tests.simulation.world import play

HERE = Path(__file__).parent
SEEDS, BATCH = 500, 25


def cases(file, name):
    found = [json.loads(line) for line in (HERE / file).read_text().splitlines()]
    return pytest.mark.parametrize("case", found, ids=[case[name] for case in found])


def with_other_delays(script, count):
    """Any change to the engine shifts the timing of a race, so a case is run with several draws of the delays."""
    return (replace(script, seed=script.seed + number) for number in range(count))


@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_no_seed_breaks_a_promise(first):
    broken = {seed: str(violation) for seed in range(first, first + BATCH) if (violation := play(draw(seed)))}
    assert not broken, 'see why with: make simulate ARGS="--replay SEED --shrink"'


@cases("regressions.jsonl", "fault")
def test_a_script_that_once_failed_passes(case):
    for script in with_other_delays(Script.load(case["script"]), 2):
        assert play(script) is None


@cases("bugs.jsonl", "bug")
def test_a_deliberate_bug_is_caught(case):
    script = Script.load(case["script"])
    assert play(script) is None
    with BUGS[case["bug"]]:
        assert any(found and found.kind == case["breaks"] for found in map(play, with_other_delays(script, 20)))


def test_every_bug_has_its_case():
    assert [json.loads(line)["bug"] for line in (HERE / "bugs.jsonl").read_text().splitlines()] == list(BUGS)


def test_a_failure_shrinks_to_the_steps_that_cause_it():
    kinds = ("create_file", "set_text", "calm", "crash", "set_permission", "calm", "delete")
    script = Script(steps=tuple(Step(kind, seed=number) for number, kind in enumerate(kinds, 1)), duplicates=0.2)
    with BUGS["every_delete_is_undone"]:
        small = shrink(script, play(script).kind)
    assert ([step.do for step in small.steps], small.duplicates) == (["create_file", "calm", "delete"], 0)


def test_a_seed_gives_the_same_run_in_any_process():
    code = (
        "from tests.simulation.world import play; from tests.simulation.script import draw\n"
        "for seed in range(6): play(draw(seed), trace := []); print([line[:40] for line in trace])"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=HERE.parents[1], env=os.environ | {"PYTHONHASHSEED": n}
        )
        for n in ("1", "2")
    )
    assert first == second


def test_the_checks_import_nothing_of_the_product():
    code = "import sys, tests.simulation.leaks; assert 'bothways' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=HERE.parents[1], check=True)


def test_every_action_works_over_http():
    client = httpx.Client(transport=Simulator(seed=1).sync_transport(), base_url="http://127.0.0.1")
    enrol(Desk(over_http(client), "admin", "admin"), "password")
    desk = Desk(over_http(client), EDITORS[0], "password")
    folders = ({"name": name, "nodeType": "cm:folder"} for name in ("in", "out"))
    user = User(desk, *(desk.call("POST", "/nodes/-shared-/children", body)["id"] for body in folders))
    names = ["create_folder", "create_file"] * 4 + [*ACTIONS, "create_file", "comment"] * 8
    said = [(name, user.act(name, seed, seed // 20 + 1)) for seed, name in enumerate(names, 1)]
    assert {name for name, text in said if not text.startswith("refused")} == set(ACTIONS)
