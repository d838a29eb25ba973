"""Runs the documentation. Each page runs top to bottom, in a scratch folder, against a live server.

docs/manual.md says how each kind of code block is treated.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

from gatcore.datasets.catalogue import CATALOGUE
from gatlab import Client
from gatlab.cli import app
from gatlab.spec_files import parse_value
from tests.support.cluster import environment
from tests.support.service import Service

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
DEFAULT_ADDRESS = re.compile(r"(http://)?(127\.0\.0\.1|localhost):8000")
FENCE = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|[(|&;] ?|bin/|=\S+ )gatlab ([a-z-][^\n|&;)]*)", re.MULTILINE)
SHELL = """
curl() { command curl --fail-with-body --noproxy '*' "$@"; }
touch .variables && source .variables
trap "export -p > '$PWD/.variables'" EXIT
set -aeo pipefail
"""

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


class Block(NamedTuple):
    tag: str
    title: str
    text: str


def blocks(page):
    return [Block(*groups) for groups in FENCE.findall(page.read_text())]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Not the shared one, since pages take dataset names and make tokens."""
    with Service(
        tmp_path_factory.mktemp("docs"), auth="off", layers=ROOT / "examples/my_layers.py"
    ) as running:
        yield running


@each_page
def test_the_examples_work(page, server, tmp_path, monkeypatch, request):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)
    for name, value in {"GATLAB_URL": server.url, "GATLAB_HOME": str(server.home)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__docs__"}

    for tag, title, written in blocks(page):
        text = DEFAULT_ADDRESS.sub(server.url, written)
        spec = tag in ("json", "yaml") and re.search(r'^(data|\s*\{?.*"data"):', text, re.MULTILINE)
        if (spec or tag in ("sh", "python")) and set(re.findall(r"[\w-]+", text)) & set(CATALOGUE):
            request.getfixturevalue("shared_data")
        if spec and "data" in (fields := parse_value(text)):
            with Client() as client:
                assert client.validate(fields)["points"]
        if title:
            Path(title).write_text(text)
        elif tag == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif tag == "sh":
            result = subprocess.run(["bash", "-c", SHELL + text], capture_output=True, text=True)
            assert result.returncode == 0, f"{text}\n{result.stdout[-2000:]}\n{result.stderr}"


@each_page
def test_commands_that_are_not_run_exist(page):
    scripts = "\n".join(block.text for block in blocks(page) if block.tag == "bash").replace("\\\n", " ")
    for line in COMMAND.findall(re.sub(r"#.*", "", scripts)):
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {
            "--help",
            *(flag for option in command.params for flag in (*option.opts, *option.secondary_opts)),
        }
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_the_page_on_layers_shows_the_example_files():
    shown = {block.title: block.text for block in blocks(ROOT / "docs/own-layer.md")}
    assert (ROOT / "examples/my_layers.py").read_text().endswith(shown["my_layers.py"])


def test_the_readme_links_lead_somewhere():
    """`make docs` checks the links of every other page, but the README is no part of the site."""
    targets = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", README.read_text()))
    assert targets
    for page, _, anchor in (target.partition("#") for target in targets):
        assert (ROOT / page).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (ROOT / page).read_text().lower()
