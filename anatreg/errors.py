"""The errors that anatreg raises on purpose."""


class AnatregError(Exception):
    """Base of the errors below. The message is one sentence, fit to show to a user."""


class InputError(AnatregError, ValueError):
    """An input or option cannot be used. The message names the file or node, and the cause."""


class EmptyInputError(InputError):
    """A mask holds too little to use. Among several structures, that one is left out."""


class CancelledError(AnatregError):
    """Raised by a progress callback to stop the job."""
