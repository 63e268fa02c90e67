"""Slicer's translation of messages. It comes with the application, so without one they stay in English."""

try:
    from slicer.i18n import tr
except ImportError:

    def tr(text: str) -> str:
        return text


__all__ = ["tr"]
