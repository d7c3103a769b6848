"""One mechanism for reshaping flat records, whatever they come from. Pure, apart from the user's own functions.

    mapping = compile_mapping([{"rename": {"TITLE": "cm:title"}}, {"split": {"field": "tags", "by": ";"}}])
    mapping.forward({"TITLE": "Plan", "tags": "a; b"})    # {"cm:title": "Plan", "tags": ("a", "b")}
    mapping.backward({"cm:title": "Plan"})                # {"TITLE": "Plan"}

In a settings model, declare `mapping: tuple[Step, ...]`, and pass that to `compile_mapping`.
"""

from bothways.mapping.compiled import Mapping, compile_mapping
from bothways.mapping.records import ASPECTS, FOLDER, NAME, PATH, TYPE, Record, Unmappable
from bothways.mapping.settings import Step
from bothways.mapping.templates import Template

__all__ = [
    "ASPECTS",
    "FOLDER",
    "NAME",
    "PATH",
    "TYPE",
    "Mapping",
    "Record",
    "Step",
    "Template",
    "Unmappable",
    "compile_mapping",
]
