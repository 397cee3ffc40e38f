"""The manual's examples run. A block marked `py`, not `python`, needs more than CI has."""

import json
import re
from pathlib import Path

import matplotlib as mpl
import pytest

from sbmsim.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.filterwarnings("ignore:.* trials warned")
@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code in examples(page):
        if "CLAIM = " in code:
            Path("example.py").write_text(code, encoding="utf-8")
            assert main(["reproduce", "example.py", "--jobs", "1"]) == 0
            (claim,) = json.loads(Path("out/claims.json").read_text())["claims"]
            assert claim["verdict"] == "holds"
        else:
            exec(code, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
