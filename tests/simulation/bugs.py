"""Deliberate bugs in the engine, each of which the simulation must catch. A checker that cannot fail proves nothing."""

from unittest.mock import patch

from bothways.agents import looks
from bothways.agents.link import agent, contents, converging, creating, deleting, joining, naming, opening
from bothways.agents.link.locks import mirror_locks
from bothways.agents.link.visit import Visit
from bothways.tables.records import Side

BUGS = {}  # by name: a patch, to be used as a context manager


def bug(owner, name):
    def register(replacement):
        BUGS[replacement.__name__] = patch.object(owner, name, replacement)

    return register


@bug(deleting, "edited")
async def a_delete_beats_an_edit(*_):
    return False


@bug(deleting, "edited")
async def every_delete_is_undone(*_):
    return True


@bug(Visit, "report_conflict")
def the_losing_value_is_dropped(*_):
    pass


@bug(contents.Contents, "_both_edited")
async def the_losing_bytes_are_overwritten(self):
    await self._overwrite(self.v.winner())
    return True


@bug(Visit, "_same")
def the_guard_compares_nothing(*_):
    return True


@bug(Visit, "check_readers")
async def a_secret_outruns_its_folders_restriction(*_):
    pass


@bug(opening, "check_inside")
async def a_folder_opens_before_it_is_cleared(*_):
    pass


@bug(creating, "find_copy")
async def an_unanswered_create_is_sent_again(v, attempt):
    creating._abandon(v)
    v.link.life += 1


@bug(naming, "untangle")
def neither_of_two_crossed_moves_gives_way(*_):
    return False


@bug(agent, "is_echo")
def new_bytes_of_the_same_size_pass_for_an_echo(look, side, folder):
    return looks.is_echo(look, side, folder=True)


@bug(contents, "note_of")
def versions_are_sent_again_after_a_crash(*_):
    return None


@bug(joining, "_same")
async def files_of_one_name_are_taken_for_equal(v, id):
    other = await v.ctx.get(0, id)
    if not other or other.folder != v.node(1).folder:
        return None
    sides = Side(), Side()
    for side, node in zip(sides, (other, v.node(1)), strict=True):
        contents.remember(side, node, contents.EMPTY)
    return sides


@bug(converging, "mirror_locks")
async def every_look_takes_the_guard(v):
    if not await mirror_locks(v):
        await v.guard(0)
        return False
    return True
