"""Every Python snippet in the manual runs and prints what the page shows. Every example runs."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if SNIPPET.search(p.read_text("utf-8"))], ids=name
)
def test_snippets_run_in_page_order_and_print_what_is_shown(page, capsys):
    namespace = {"__name__": "__main__"}
    for snippet, shown in SNIPPET.findall(page.read_text("utf-8")):
        exec(compile(snippet, name(page), "exec"), namespace)
        printed = capsys.readouterr().out
        if shown:
            assert printed.split() == shown.split()


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=name)
def test_example_runs_and_reports(example, monkeypatch, capsys):
    if "load_probability" in example.read_text("utf-8"):
        pytest.skip("needs a download; tests/ks runs it on a local file")
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.strip()
