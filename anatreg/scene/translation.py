"""Slicer's translation of messages. It comes with the application, so without one they stay in English."""

import re
from pkgutil import iter_modules

from anatreg import quality

try:
    from slicer.i18n import tr, translate
except ImportError:

    def tr(text: str) -> str:
        return text

    def translate(context: str, text: str) -> str:
        return text


__all__ = ["tr", "translated_template"]

VERDICT_CONTEXTS = [f"quality.{module.name}" for module in iter_modules(quality.__path__)]


def translated_template(template: str) -> str:
    """Slicer files each under the module that says it. As with `tr`, a translation with other fields is ignored."""
    translations = (translate(context, template) for context in VERDICT_CONTEXTS)
    return next((one for one in translations if one != template and _fields(one) == _fields(template)), template)


def _fields(template: str) -> set[str]:
    """With any stray brace."""
    return set(re.findall(r"\{\w+\}|[{}]", template))
