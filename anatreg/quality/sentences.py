"""What is said of a result. The fixed words are kept apart from the figures, so that Slicer can translate them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Sentence = dict[str, Any]
"""Ready for JSON: `template`, and a text or another sentence for each of its fields."""


def translatable(template: str) -> str:
    """Imported under the name of an underscore, by which Slicer's extraction of messages knows a template."""
    return template


_ = translatable


def say(template: str, **values: float | str | Sentence) -> Sentence:
    """Numbers get two digits, which is all that an estimate of an error has."""
    return {"template": template} | {
        name: value if isinstance(value, str | dict) else np.format_float_positional(value, 2, False, False, "-")
        for name, value in values.items()
    }


def structure_called(name: str) -> str | Sentence:
    """A label alone would read as a figure."""
    return say(_("structure {label}"), label=name) if name.isdigit() else name


def text_of(*sentences: Mapping[str, Any], translate: Callable[[str], str] = str) -> str:
    return " ".join(
        translate(sentence["template"]).format_map(
            {name: one if isinstance(one, str) else text_of(one, translate=translate) for name, one in sentence.items()}
        )
        for sentence in sentences
    )


def about_targets(typical: float, highest: float, name: str, count: int) -> Sentence:
    """`name` is that of the one with the `highest` bound. Slicer also says this of a result in a reopened scene."""
    words = _("Expect about {typical} mm at the targets, and up to {highest} mm at {name}.")
    if count == 1:
        words = _("Expect about {typical} mm at {name}. A margin of {highest} mm holds it nine times in ten.")
    return say(words, typical=typical, highest=highest, name=structure_called(name) or say(_("the target")))
