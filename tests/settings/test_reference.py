import re
from pathlib import Path

from bothways.settings import load
from bothways.settings.reference import refresh
from bothways.settings.variables import REFERENCE

CHECKOUT = Path(__file__).parents[2]
MANUAL = (CHECKOUT / "docs" / "configuration.md").read_text(encoding="utf-8")


def test_the_manual_lists_the_keys_as_they_are():
    assert refresh(MANUAL) == MANUAL, "run `make docs`"


def test_the_manuals_example_loads(tmp_path, monkeypatch):
    example = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
    for name in REFERENCE.findall(example):
        monkeypatch.setenv(name, "x")
    (file := tmp_path / "bothways.yaml").write_text(example)
    assert [route.name for route in load(file).routes] == ["projects", "policies"]
