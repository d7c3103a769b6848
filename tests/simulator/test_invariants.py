"""Whatever users do: a refused request changes nothing, a seed fixes every answer, and the feed tells the truth."""

import ast
import dataclasses
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import bothways.simulator
from bothways.simulator import Simulator

from .client import Clock, User, permissions

ACTIONS = (
    lambda a, b, name: ("POST", f"/nodes/{a}/children", {"name": name, "nodeType": "cm:folder"}),
    lambda a, b, name: ("POST", f"/nodes/{a}/children?majorVersion=true", {"name": name, "nodeType": "cm:content"}),
    lambda a, b, name: ("POST", f"/nodes/{a}/children", [{"name": n, "nodeType": "cm:folder"} for n in (name, "a")]),
    lambda a, b, name: ("PUT", f"/nodes/{a}", {"name": name, "aspectNames": ["cm:titled"]}),
    lambda a, b, name: ("PUT", f"/nodes/{a}", {"permissions": permissions(("guest", "Editor"), inherit=name == "a")}),
    lambda a, b, name: ("PUT", f"/nodes/{a}", {"name": name, "permissions": permissions(("nobody", "Editor"))}),
    lambda a, b, name: ("PUT", f"/nodes/{a}/content", name),
    lambda a, b, name: ("POST", f"/nodes/{a}/move", {"targetParentId": b, "name": name}),
    lambda a, b, name: ("POST", f"/nodes/{a}/copy", {"targetParentId": b, "name": name}),
    lambda a, b, name: ("POST", f"/nodes/{a}/secondary-children", {"childId": b, "assocType": "cm:contains"}),
    lambda a, b, name: ("POST", f"/nodes/{a}/targets", {"targetId": b, "assocType": "cm:attachments"}),
    lambda a, b, name: ("POST", f"/nodes/{a}/comments", {"content": name}),
    lambda a, b, name: ("POST", f"/nodes/{a}/tags", {"tag": name}),
    lambda a, b, name: ("POST", f"/nodes/{a}/versions/1.0/revert", {}),
    lambda a, b, name: ("DELETE", f"/nodes/{a}", None),
    lambda a, b, name: ("DELETE", f"/deleted-nodes/{a}", None),
    lambda a, b, name: ("POST", f"/deleted-nodes/{a}/restore", None),
)
SCRIPTS = st.lists(
    st.tuples(st.sampled_from(ACTIONS), st.integers(0, 20), st.integers(0, 20), st.sampled_from("abAc")),
    min_size=15,
    max_size=30,
)


def tables(sim):
    """Everything stored, without the counters, which keep their gaps."""
    state = sim.backup().state
    batches = state.transactions.batches, state.change_sets.batches
    return [{k: dataclasses.astuple(row) for k, row in table.items()} for table in (state.rows, state.acls, *batches)]


def play(script, *, check_refusals=False):
    clock = Clock()
    sim = Simulator(clock, seed=7)
    admin, answers = User(sim), []
    top = admin.folder("a")
    nodes = [top, admin.folder("b"), admin.folder("b", top), admin.file("c", top)]
    for action, first, second, name in script:
        method, path, body = action(nodes[first % len(nodes)], nodes[second % len(nodes)], name)
        before = check_refusals and tables(sim)
        response = admin.send(method, path, json=body)
        clock.now += 0.4
        answers.append((response.status_code, response.text))
        assert response.status_code < 500 or path.endswith("/restore"), response.text
        if response.is_error and check_refusals:
            assert tables(sim) == before
        if response.status_code == 201 and "nodeType" in response.json().get("entry", {}):
            nodes.append(response.json()["entry"]["id"])
    return sim, admin, nodes, answers


@settings(derandomize=True, deadline=None, max_examples=10)
@given(SCRIPTS)
def test_a_refused_request_changes_nothing(script):
    play(script, check_refusals=True)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(SCRIPTS)
def test_a_seed_fixes_every_answer_and_the_feed_agrees_with_rest(script):
    sim, admin, nodes, answers = play(script)
    assert play(script)[3] == answers
    live, trash = admin.rows(), admin.rows("archive")
    for node in nodes:
        assert (live[node]["status"] == "u") == (admin.status("GET", f"/nodes/{node}") == 200)
        assert (trash.get(node, {}).get("status") == "u") == (admin.status("GET", f"/deleted-nodes/{node}") == 200)
    for view in sim.view.at("Shared").walk():
        assert admin.metadata(view.id)["properties"]["{http://www.alfresco.org/model/content/1.0}name"] == view.name
        shown = admin.node(view.id, "permissions")["permissions"]
        above = admin.node(view.parent, "permissions")["permissions"]
        expected = above.get("locallySet", []) + above.get("inherited", []) if shown["isInheritanceEnabled"] else []
        assert set(map(str, shown.get("inherited", []))) == set(map(str, expected))


def test_the_simulator_imports_nothing_else_of_bothways():
    home = Path(bothways.simulator.__file__).parent
    for source in home.rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "bothways" not in ast.unparse(node), source
                assert getattr(node, "level", 0) <= len(source.relative_to(home).parts), source
