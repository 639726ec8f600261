"""No page has a command that no test runs, or a link that leads nowhere."""

import ast
import re
import shlex
from functools import cache

import pytest

from radscore.cli.main import build_app
from support.manual import COMMAND, PLACEHOLDER, ROOT, Page, code_spans, commands, shell_blocks

PAGES = ["README.md", *sorted(str(it.relative_to(ROOT)) for it in ROOT.glob("docs/*.md"))]
# These tests follow the whole page, and fail if a command is left over.
FOLLOWED_BY = {
    "docs/administrators.md": "manual/test_walk_through.py",
    "docs/physicists.md": "manual/test_walk_through.py",
    "docs/dicom.md": "manual/test_walk_through.py",
    "docs/recipes.md": "manual/test_walk_through.py",
    "docs/api.md": "console/test_commands.py",
    "docs/console.md": "console/test_commands.py",
}


@cache
def taken(helper="commands"):
    """Each page, and its block or span, that a test asks this helper for."""
    sources = (it.read_text() for it in ROOT.glob("tests/**/test_*.py"))
    call = rf"""\b{helper}\(\s*("[^"]+\.md"),\s*("[^"]+"|'[^']+')"""
    return {tuple(map(ast.literal_eval, it)) for own in sources for it in re.findall(call, own)}


@cache
def command_names():
    commands = build_app().resolved_commands()
    return {*commands, *(name for group in commands.values() for name in group)}


def is_command(span):
    """A program's line, or a part of one of radscore's."""
    first, *rest = span.split()
    if first == "radscore":
        return bool(rest) and rest[0] in command_names()
    return first.startswith("--") or first in command_names() or bool(COMMAND.match(span))


def fixed_words(line):
    words = (it.strip("[]") for it in shlex.split(line, comments=True))
    return {re.sub(PLACEHOLDER, "", it) for it in words} - {"", "radscore"}


@cache
def lines_that_run():
    blocks = "".join(block for page in PAGES for block in shell_blocks(page))
    lines = blocks.replace("\\\n", " ").splitlines()
    # These are what runs the tests.
    checks = re.findall(r"^(lint|test\S*):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    lines += [f"make {it}" for it in checks] + [span for _, span in taken("mentioned")]
    return [fixed_words(it) for it in lines]


@pytest.mark.parametrize("page", PAGES)
def test_a_test_takes_every_shell_block(page):
    shell = shell_blocks(page)
    if page in FOLLOWED_BY:
        assert shell == Page(page).blocks("sh")
        assert f'Page("{page}")' in (ROOT / "tests" / FOLLOWED_BY[page]).read_text()
    else:
        starts = tuple(start for own, start in taken() if own == page)
        assert [it for it in shell if not it.startswith(starts)] == []


# The benchmarks' page names in this way the jobs that its shell block runs.
@pytest.mark.parametrize("page", [it for it in PAGES if it != "docs/benchmarks.md"])
def test_each_command_in_a_sentence_is_part_of_one_that_a_test_runs(page):
    spans = filter(is_command, code_spans(page))
    assert [it for it in spans if not any(map(fixed_words(it).issubset, lines_that_run()))] == []


def test_all_that_a_test_takes_is_there():
    """Also for the slow tests, which CI does not run."""
    assert all(commands(*it) for it in taken())
    assert all(span in code_spans(page) for page, span in taken("mentioned"))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    page = ROOT / page
    for target, _, anchor in (
        it.partition("#") for it in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
