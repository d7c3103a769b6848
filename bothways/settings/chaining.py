"""Reads the entries under `chains:`."""

from functools import partial
from typing import Any

from bothways.chains.building import Chains, Misfit, assemble, blanks
from bothways.chains.parts import PartSettings
from bothways.settings.mistakes import Mistakes
from bothways.settings.validation import validate


def read_chains(entries: dict[str, Any], mistakes: Mistakes) -> Chains:
    """From now on, settings can name them."""

    def check(name: str, model: type[PartSettings], given: Any, position: int, label: str) -> PartSettings | None:
        return validate(model, given, ("chains", name, position, label), mistakes)

    chains = Chains()
    for name, items in entries.items():
        folder = mistakes.file_of(("chains", name)).absolute().parent
        if any(blanks(items)):
            chains.templates[name] = items, folder
            continue
        try:
            chains.ready[name] = assemble(name, items, folder, partial(check, name))
        except Misfit as error:
            chains.ready[name] = None
            mistakes.add(("chains", name, error.position), str(error))
    mistakes.context["chains"] = chains
    return chains
