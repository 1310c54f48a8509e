"""Every `sh` and `python` block in the docs runs, and every link leads somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.extra
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, command, serving, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
            continue
        for program, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "curl":
                with serving() as (_, address):
                    words = [word.replace("http://127.0.0.1:8000", address) for word in words]
                    assert "results" in json.loads(subprocess.check_output([program, *words]))
            elif program == "python":
                subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
            elif "--ray" in words:
                subprocess.run([sys.executable, "-m", program, *words], check=True)
            elif program != "scripts/test":
                assert program in ("pppl", "scripts/run")
                assert command(*words).status == 0, words


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("results/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or re.search(rf"^#+ {anchor.replace('-', '.')}$", target.read_text("utf-8"), re.M | re.I)


@pytest.mark.parametrize("language", ["zh", "en"])
def test_the_example_reports_are_current(command, language):
    stored = json.loads((ROOT / f"results/result.{language}.json").read_text("utf-8"))
    fresh = json.loads(command("score", ROOT / f"examples/sentences.{language}.txt", "--format", "json").out)
    assert [record["ppl"] for record in fresh] == pytest.approx([record["ppl"] for record in stored], rel=1e-3)
