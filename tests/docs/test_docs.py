"""The examples in the README and the docs are run, and must print what they show.

A `console` block is a shell session. A block whose first line is `# name.ext` or `-- name.ext` is written to that file.
A `pycon` block is a doctest. Each page starts in a copy of examples/bikes, or of the one that it has in STARTS,
with the other examples beside it.
`make docs` rewrites the output.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import flowkb
from flowkb.cli.app import COMMANDS, FLOW_COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STARTS = {
    "tutorial.md": "shop",
    "README.md": "tpch",
    "questions.md": "tpch",
    "series.md": "cafe",
    "dbt.md": "cafe",
    "workflows.md": "photos",
    "cwl.md": "reads",
}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
INTRODUCTION = """This page is generated from `--help` by `make docs`. After `kb --install-completion`, the Tab key completes commands,
flags, and the names of types and PEs, in bash, zsh and fish."""


def assert_current(page, text):
    if os.environ.get("FLOWKB_REWRITE_DOCS"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8") == text, "run `make docs`, and read the difference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_they_show(page, project):
    example = STARTS.get(page.name, "bikes")
    shutil.copytree(ROOT / "examples" / example, project, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", project.parent, dirs_exist_ok=True)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def session(command):
        ran = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command[1]}"], capture_output=True, text=True, env=environment
        )
        shown = re.sub(r"(?m)^[A-Z][a-z ]+[^.\n]*\.\.\.\n", "", ran.stdout)  # Progress shows only on a slow machine.
        return command[0] + shown.replace(str(project), f"/home/you/{example}")

    def run(block):
        language, body = block.groups()
        if language == "console":
            return f"```console\n{''.join(map(session, COMMAND.finditer(body)))}```"
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, {}, page.name, None, 0)
            assert doctest.DocTestRunner().run(test).failed == 0
        elif file := re.match(r"(?:#|--) (\S+\.\w+)\n", body):
            Path(file[1]).write_text(body, encoding="utf-8")
        return block[0]

    assert_current(page, BLOCK.sub(run, page.read_text(encoding="utf-8")))


def test_the_command_reference_is_the_help(kb, monkeypatch):
    monkeypatch.setenv("COLUMNS", "102")
    names = [*COMMANDS, *(f"flow {name}" for name in FLOW_COMMANDS)]
    sections = [("kb", "--help"), *((f"kb {name}", f"{name} --help") for name in names)]
    body = "".join(f"\n## {title}\n\n```text\n{kb(line).ok()}```\n" for title, line in sections)
    assert_current(ROOT / "docs" / "commands.md", f"# Commands\n\n{INTRODUCTION}\n{body}")


def test_every_link_leads_somewhere_and_every_page_and_public_name_is_listed():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), (page.name, link)
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text(encoding="utf-8")] == []
    assert [name for name in flowkb.__all__ if f"`{name}" not in (ROOT / "docs" / "python.md").read_text("utf-8")] == []


def anchors_of(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_to_a_section_names_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            if anchor not in anchors_of(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_path_in_the_architecture_exists():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`((?:\w+|\.pkg|\.ci)/[\w./]*)`", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
