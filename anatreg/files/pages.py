"""Self-contained HTML pages. Whatever passes through here as text is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from anatreg import __version__
from anatreg.files.whole import whole_file

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2630; max-width: 68rem; margin: 2rem auto; padding: 0 1.5rem; }
h1 { font-size: 1.7rem; margin-bottom: .8rem; }
h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem 1.2rem .35rem .6rem; text-align: left; vertical-align: top; border-bottom: 1px solid #dde3e9; }
th { border-bottom: 2px solid #8795a3; vertical-align: bottom; }
tbody tr:nth-child(even) { background: #f6f8fa; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.2rem; }
dt, figcaption, footer { color: #56636f; }
dd { margin: 0; overflow-wrap: anywhere; }
figure { margin: 1rem 0; break-inside: avoid; }
img { max-width: 100%; border: 1px solid #dde3e9; border-radius: 6px; }
footer { margin-top: 2.5rem; font-size: .85rem; }
a { color: #0072b2; }
.banner { padding: .7rem 1rem; border-left: 6px solid #8795a3; border-radius: 4px; background: #f1f4f7; }
.good { border-color: #009e73; background: #e3f5ef; }
.check { border-color: #e69f00; background: #fdf3de; }
.failed, .error { border-color: #d55e00; background: #fbe9dd; }
"""


class Markup(str):
    """Text that is HTML already."""


def element(tag: str, *contents: str, **attributes: str) -> Markup:
    """An attribute whose name is a Python keyword takes a trailing underscore."""
    opening = "".join(f' {name.rstrip("_")}="{escape(value)}"' for name, value in attributes.items())
    inside = "".join(part if isinstance(part, Markup) else escape(part) for part in contents)
    return Markup(f"<{tag}{opening}>{inside}</{tag}>")


def link(text: str, relative_path: str) -> Markup:
    return element("a", text, href=quote(relative_path))


def table(rows: Sequence[Sequence[str]], shades: Sequence[str] = ()) -> Markup:
    """The first row is the header. `shades` gives each later row a class."""
    header, *body = rows
    lines = [
        element("tr", *(element("td", cell) for cell in row), **({"class_": shades[index]} if shades else {}))
        for index, row in enumerate(body)
    ]
    heading = element("thead", element("tr", *(element("th", cell) for cell in header)))
    return element("table", heading, element("tbody", *lines))


def facts(pairs: Iterable[tuple[str, str]]) -> Markup:
    return element("dl", *(part for name, value in pairs for part in (element("dt", name), element("dd", value))))


def figure(caption: str, png: bytes) -> Markup:
    image = Markup(f'<img alt="{escape(caption)}" src="data:image/png;base64,{b64encode(png).decode()}">')
    return element("figure", image, element("figcaption", caption))


def write_page(path: Path, title: str, *sections: Markup) -> None:
    meta = Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head = element("head", meta, element("title", title), element("style", Markup(STYLE)))
    footer = element("footer", f"Made with anatreg {__version__}. For research; not a medical device.")
    page = element("html", head, element("body", element("h1", title), *sections, footer), lang="en")
    with whole_file(path) as staged:
        staged.write_text(f"<!DOCTYPE html>\n{page}\n", encoding="utf-8", errors="replace")
