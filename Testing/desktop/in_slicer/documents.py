"""The console examples in the docs."""

import re
from contextlib import chdir
from pathlib import Path

import slicer

PAGE = Path(__file__).parents[3] / "docs" / "slicer.md"


def check_the_console_examples_run_in_order(folder):
    examples, names = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S), {"slicer": slicer}
    assert len(examples) >= 5
    with chdir(folder):
        for example in examples:
            exec(compile(example, PAGE.name, "exec"), names)
