"""File and folder names from a user's text."""

import hashlib
import re
from unicodedata import normalize

LONGEST_FOLDER_NAME = 50  # in characters, of up to four bytes each
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w([\w -]*\w)?", re.IGNORECASE)  # Windows reserves those


def file_name_for(name: str) -> str:
    """The name if every system allows it. Without dots or slashes it can name no other place or file."""
    name = normalize("NFC", name)
    if _PLAIN_NAME.fullmatch(name) and len(name) <= LONGEST_FOLDER_NAME:
        return name
    words = re.findall(r"\w+", name[:LONGEST_FOLDER_NAME])
    return "-".join([*words, hashlib.sha256(name.encode()).hexdigest()[:8]])
