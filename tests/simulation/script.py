"""From a seed to a script: the setting, and a list of steps. A script replays exactly, and can be cut down."""

from dataclasses import dataclass, field, fields
from random import Random

from tests.simulation.users import ACTIONS

FAULTS = {"crash": 3, "outage": 2, "lose_answers": 2, "fail_requests": 1.5, "truncate": 0.7, "calm": 1}
# These mean nothing by themselves, so they are drawn only some time after what they undo.
SEQUELS = {
    "delete": "restore",
    "move_out": "move_in",
    "lock": "unlock",
    "check_out": "check_in",
    "write": "revert",
    "comment": "change_comment",
}
# Actions that get in each other's way.
THEMES = (
    "set_permission toggle_inheritance set_owner tidy_and_share seal_and_save move move_folder delete",
    "write toggle_versioning lock check_out set_mime rename",
    "create_folder move_folder nest move rename swap_names copy",
    "delete move_out move move_folder create_file write set_text",
    "create_file create_folder create_common_file rename delete",
)


@dataclass(frozen=True)
class Step:
    do: str  # one of ACTIONS or FAULTS
    side: int = 0
    seed: int = 1
    focus: int = 0
    # First wait so many seconds, and then for so many of the sync's requests other than polls.
    pause: float = 0
    requests: int = 0


@dataclass(frozen=True)
class Script:
    """Each default is the plainest choice, which is what shrinking tries."""

    seed: int = 0
    steps: tuple[Step, ...] = field(default=(), repr=False)
    poll: float = 2
    prefer: str | None = None
    latency: float = 0.002  # the most, each way
    event_delay: float = 0
    duplicates: float = 0
    # By side.
    skew_ms: tuple[int, int] = (0, 0)
    late_commit_ms: tuple[int, int] = (0, 0)
    extraction_ms: tuple[int | None, int | None] = (None, None)
    refuse_packages: tuple[bool, bool] = (False, False)
    tracking: tuple[str, str] = ("open", "open")
    final_comparison: bool = False

    def dump(self):
        return _changed(self) | {"steps": [_changed(step) for step in self.steps]}

    @classmethod
    def load(cls, data):
        setting = {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}
        return cls(**setting | {"steps": tuple(Step(**step) for step in data["steps"])})


def _changed(item):
    return {each.name: value for each in fields(item) if (value := getattr(item, each.name)) != each.default}


def draw(seed):
    """Each seed uses only some kinds of step, so that the rare ones meet each other."""
    dice = Random(seed)

    def sides(chance, *choices, otherwise):
        return tuple(dice.choice(choices) if dice.random() < chance else otherwise for _ in range(2))

    share, theme = dice.choice(((0.25, ""), (0.5, ""), (1, ""), *((0.05, theme) for theme in THEMES)))
    menu = {name: weight for name, weight in ACTIONS.items() if name not in SEQUELS.values()}
    menu = {name: weight for name, weight in menu.items() if dice.random() < share or name in theme.split()} or menu
    boost = sum(menu.values()) / 40
    menu |= {name: weight * boost for name, weight in FAULTS.items() if dice.random() < 0.6}
    tokens = iter(dice.sample(range(100, 1000), 60))
    favourites = (next(tokens), next(tokens))

    first = ["create_folder"] * dice.randint(2 * ("move_folder" in theme), 3) + ["create_file"] * dice.randint(1, 3)
    steps = [Step(name, int(dice.random() < 0.3), next(tokens)) for name in first]
    if dice.random() < 0.75:
        steps.append(Step("calm"))
    lean, sequels = dice.choice((0.5, 0.5, 0.5, 0.1)), []
    for name in dice.choices(list(menu), list(menu.values()), k=dice.randint(4, 18)):
        side = int(dice.random() < lean)
        if sequels and dice.random() < 0.3:
            name, side = sequels.pop(dice.randrange(len(sequels)))
        elif name in SEQUELS and dice.random() < ACTIONS[SEQUELS[name]] / ACTIONS[name]:
            sequels.append((SEQUELS[name], side))
        pause = dice.choice((0, 0, 0, 0, 0, 0.1, 1, 3))
        requests = dice.choice((0, 0, dice.randint(1, 4), dice.randint(1, 15)))
        focus = dice.choice((0, favourites[0], *favourites))
        steps.append(Step(name, side, next(tokens), focus, pause, requests))

    return Script(
        seed=seed,
        steps=tuple(steps),
        poll=dice.choice((0.5, 2, 2, 2)),
        prefer=dice.choice((None, None, None, None, "a", "b")),
        latency=dice.choice((0.002, 0.02, 0.1)),
        event_delay=dice.choice((0, 0.05, 2)),
        duplicates=dice.choice((0, 0, 0.15)),
        skew_ms=sides(0.2, -7_200_000, -3000, 700, 3000, 7_200_000, otherwise=0),
        late_commit_ms=sides(0.15, 300, 3000, 3000, 20_000, otherwise=0),
        extraction_ms=sides(0.12, 50, 1500, otherwise=None),
        refuse_packages=sides(0.15, True, otherwise=False),
        tracking=sides(0.08, "closed", "off", otherwise="open"),
        final_comparison=dice.random() < 0.15,
    )
