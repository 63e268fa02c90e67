"""The examples in docs/python.md."""

import re
from pathlib import Path

MANUAL = Path(__file__).parents[1] / "docs/python.md"


def test_the_examples_run_and_do_what_they_say(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)), {})
    printed = capsys.readouterr().out
    assert "absent.stl cannot be read" in printed
    assert "Stopped at" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "result", "table.csv"]
