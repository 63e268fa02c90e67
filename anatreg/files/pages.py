"""Self-contained HTML pages. ElementTree escapes all text."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element, tostring

from anatreg import __version__
from anatreg.files.whole import whole_file


def element(tag: str, *contents: str | Element, **attributes: str) -> Element:
    """Text follows the children before it. An attribute whose name is a Python keyword takes a trailing underscore."""
    node = Element(tag, {name.rstrip("_"): value for name, value in attributes.items()})
    for part in contents:
        if isinstance(part, Element):
            node.append(part)
        elif len(node):
            node[-1].tail = part
        else:
            node.text = part
    return node


def link(text: str, relative_path: str) -> Element:
    return element("a", text, href=quote(relative_path))


def table(rows: Sequence[Sequence[str | Element]], shades: Sequence[str] = ()) -> Element:
    """The first row is the header. `shades` gives each later row a class."""
    header, *body = rows
    lines = [
        element("tr", *(element("td", cell) for cell in row), **({"class_": shades[index]} if shades else {}))
        for index, row in enumerate(body)
    ]
    heading = element("thead", element("tr", *(element("th", cell) for cell in header)))
    return element("table", heading, element("tbody", *lines))


def facts(pairs: Iterable[tuple[str, str]]) -> Element:
    return element("dl", *(part for name, value in pairs for part in (element("dt", name), element("dd", value))))


def figure(caption: str, png: bytes) -> Element:
    image = element("img", alt=caption, src=f"data:image/png;base64,{b64encode(png).decode()}")
    return element("figure", image, element("figcaption", caption))


def write_page(path: Path, title: str, *sections: Element) -> None:
    meta = element("meta", charset="utf-8"), element("meta", name="viewport", content="width=device-width")
    style = element("style", Path(__file__).with_name("page.css").read_text("utf-8"))
    head = element("head", *meta, element("title", title), style)
    footer = element("footer", f"Made with anatreg {__version__}. For research; not a medical device.")
    page = element("html", head, element("body", element("h1", title), *sections, footer), lang="en")
    with whole_file(path) as staged:
        staged.write_text(f"<!DOCTYPE html>\n{tostring(page, 'unicode', 'html')}\n", encoding="utf-8", errors="replace")
