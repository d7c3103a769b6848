import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from bothways.cli import main


def commands(group=main, words=()):
    for name, command in group.commands.items():
        yield (*words, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))


def test_help_imports_none_of_the_work():
    program = "import sys; from bothways.cli import main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "httpx", "aiohttp", "rocksdict", "rich", "asyncio"} & set(loaded)


@pytest.mark.parametrize(
    ("words", "command"), list(commands()), ids=lambda each: " ".join(each) if isinstance(each, tuple) else ""
)
def test_the_manual_covers_every_command_and_option(words, command):
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text()
    assert CliRunner().invoke(main, [*words, "--help"]).exit_code == 0
    assert " ".join(words) in manual
    for option in command.params:
        if isinstance(option, click.Option):
            assert any(re.search(f"{name}\\b", manual) for name in option.opts + option.secondary_opts), option.opts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sync -r project", "Did you mean 'projects'?"),
        ("sync -c missing.yaml", "no such file"),
        ("plan", "no such folder"),
        ("worker", "names no Kafka"),
        ("move --to kafka", "names no Kafka"),
        ("backup out.gz", "there is no state"),
        ("replay --since yesterday", "write a time such as"),
        ("replay --since 1h --offset 3", "only one of"),
        ("conflicts resolve abcdef --keep sydney", "There is no conflict"),
    ],
)
async def test_bad_usage_names_its_cause(world, words, message):
    assert message in (await world.cli(*words.split(), status=2)).err


async def test_a_route_without_any_root_is_a_config_mistake(world):
    assert "does not exist" in (await world.cli("sync", status=2)).out


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/Sites/plans/documentLibrary", "the site plans, which does not exist"),
        ("/Sites/plans", "a plain folder among the sites"),
        ("/company home/Shared/New", 'Write "london:/Shared/New"'),
    ],
)
async def test_a_root_is_not_made_where_it_cannot_be_meant(world, path, message):
    world.configure({"between": ["sydney:/Shared", f"london:{path}"]})
    for command in ("check", "plan", "sync"):
        result = await world.cli(command, status=2)
        assert message in " ".join((result.out + result.err).split())
    assert world.london.sim.view.at("/".join(path.split("/")[:3])) is None


async def test_init_writes_a_config_that_asks_for_its_passwords(world):
    await world.cli("init", "-c", "new/first.yaml")
    assert "SYDNEY_PASSWORD" in (await world.cli("check", "--offline", "-c", "new/first.yaml", status=2)).err
    assert "already exists" in (await world.cli("init", "-c", "new/first.yaml", status=2)).err


async def test_check_changes_nothing(world):
    world.sydney.mkdir()
    commits = []
    for site in (world.sydney, world.london):
        site.sim.after_commit.append(commits.append)
    assert "will be created by the first sync" in (await world.cli("check")).out
    assert not [commit for commit in commits if commit.nodes or commit.acls_changed]
    world.london.sim.faults.outage = "refuse"
    assert not (await world.cli("check", "--json", status=3)).json["ok"]
