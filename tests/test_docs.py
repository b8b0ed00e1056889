"""The examples of the manual work, and its links lead somewhere."""

import re
import shlex
import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

import hyperspec
from hyperspec.cli.app import app
from tests.support import ROOT
from tests.support import hyperspec as command

TUTORIAL = ROOT / "docs" / "tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


STUDIES = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "yaml"))
    if re.search(r"^dataset:", block, re.MULTILINE) and page != TUTORIAL
]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("data", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_tutorial_runs_in_an_empty_folder_and_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = ""
    for line in "".join(blocks(TUTORIAL, "sh")).splitlines():
        _, *arguments = shlex.split(line)
        result = CliRunner().invoke(app, arguments + ["--jobs", "1"] * (arguments[0] == "run"))
        assert result.exit_code == 0, f"{line}\n{result.output}{result.exception!r}"
        printed += result.output

    files, *outputs = blocks(TUTORIAL, "text")
    named = re.findall(r"`(runs/\S+|\w+\.(?:html|csv|yaml))`", TUTORIAL.read_text("utf-8"))
    for path in [line.split()[0] for line in files.splitlines()] + named:
        assert (tmp_path / path).exists(), path
    for line in "".join(outputs).splitlines():
        assert " ".join(line.split()) in " ".join(printed.split())
    assert (tmp_path / "study.yaml").read_text("utf-8").endswith(*blocks(TUTORIAL, "yaml"))
    lab, predicted = pd.read_csv("data/orchard/july_lab.csv"), pd.read_csv("july.csv")
    assert predicted["predicted"].corr(lab["chlorophyll"]) > 0.9


@pytest.mark.parametrize("text", STUDIES)
def test_a_study_in_the_docs_runs(checkout, text):
    (checkout / "study.yaml").write_text(text, "utf-8")
    assert set(hyperspec.run("study.yaml", jobs=1).cells["status"]) == {"ok"}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_the_programs_of_a_page_run_and_show_or_assert_something(checkout, page, capsys):
    program = "\n".join(blocks(page, "python"))
    exec(compile(program, page.name, "exec"), {"__name__": __name__})
    assert capsys.readouterr().out or "assert " in program


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_methods_page_is_what_make_reference_writes():
    assert (ROOT / "docs" / "methods.md").read_text("utf-8") == command("methods", "--markdown").stdout


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []
