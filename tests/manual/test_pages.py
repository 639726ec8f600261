"""No page has a command that no test runs, or a link that leads nowhere."""

import ast
import re
from functools import cache

import pytest

from support.manual import ROOT, Page, commands, shell_blocks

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
def taken():
    """The page and the start of each block that a test asks `commands` for."""
    sources = (it.read_text() for it in ROOT.glob("tests/**/test_*.py"))
    calls = (re.findall(r'\bcommands\(\s*("[^"]+\.md",\s*"[^"]+")', it) for it in sources)
    return {ast.literal_eval(it) for own in calls for it in own}


@pytest.mark.parametrize("page", PAGES)
def test_a_test_takes_every_shell_block(page):
    shell = shell_blocks(page)
    if page in FOLLOWED_BY:
        assert shell == Page(page).blocks("sh")
        assert f'Page("{page}")' in (ROOT / "tests" / FOLLOWED_BY[page]).read_text()
    else:
        starts = tuple(start for own, start in taken() if own == page)
        assert [it for it in shell if not it.startswith(starts)] == []


def test_each_block_that_a_test_takes_is_there():
    """Also for the slow tests, which CI does not run."""
    assert all(commands(*it) for it in taken())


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
