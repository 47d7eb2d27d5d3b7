"""The manual's links lead somewhere, and it leaves out no page, command or option."""

import re
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from tdcheck.ui.cli import app

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")])
TOKENS = {page: MarkdownIt().parse(page.read_text("utf-8")) for page in PAGES}


def anchors(page):
    """As GitHub spells them."""
    tokens = TOKENS[page]
    titles = (tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    for part in (child for token in TOKENS[page] for child in token.children or ()):
        address = part.attrs.get("href") or part.attrs.get("src")
        if address and "://" not in address:
            file, _, anchor = address.partition("#")
            yield (page.parent / (file or page.name)).resolve(), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = [(f, a) for f, a in links(page) if not f.exists() or (a and a not in anchors(f))]
    assert broken == []


def test_the_readme_lists_every_page():
    assert {file for file, _ in links(ROOT / "README.md")} >= set(PAGES) - {ROOT / "README.md"}


def test_pages_that_messages_name_exist():
    code = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert {ROOT / name for name in re.findall(r"docs/[\w-]+\.md", code)} <= set(PAGES)


@pytest.mark.parametrize("command", app.commands.values(), ids=app.commands)
def test_every_option_is_described(command):
    manual = "".join(page.read_text("utf-8") for page in PAGES if page.parent.name == "docs")
    options = [
        [*each.opts, *each.secondary_opts]
        for each in command.params
        if isinstance(each, click.Option)
    ]
    unsaid = [names for names in options if not any(name in manual for name in names)]
    assert f"tdcheck {command.name}" in manual and unsaid == []
