"""When two spellings are one structure's name."""

import re
from unicodedata import normalize


def loose_name(text: str) -> str:
    """The same for "Portal vein", "portal_vein" and "portal-vein". A sign at either end stays."""
    return re.sub(r"(?<=\S)[\s_-]+(?=\S)", " ", normalize("NFC", text).strip()).casefold()
