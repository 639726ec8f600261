"""Runs the commands of a page of the manual as they stand there."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

from radscore.cli.main import main

ROOT = Path(__file__).parents[2]
SHELLS = {"sh", "bash", "shell", "console"}
COMMAND = re.compile(
    r"^(\$|radscore|make|pip|python3?|docker|sudo|curl|systemctl|journalctl|dask) ", re.MULTILINE
)
PLACEHOLDER = r"(?:^|(?<==))[A-Z]+$"


class Page:
    def __init__(self, path):
        self.text = (ROOT / path).read_text()
        lines = "".join(self.blocks("sh")).replace("\\\n", " ").splitlines()
        self.left = [words for line in lines if (words := shlex.split(line, comments=True))]

    def blocks(self, language):
        return re.findall(rf"```{language}\n(.*?)```", self.text, re.DOTALL)

    def take(self, start):
        """The next command, for one that the test has to run in its own way."""
        words = self.left.pop(0)
        assert " ".join(words).startswith(start)
        return words

    def run_to(self, start):
        """Runs the next commands, up to and with the first that starts so."""
        while True:
            words = self.take("radscore")[1:]
            assert main(words) == 0, words
            if " ".join(words).startswith(start):
                return


def shell_blocks(path):
    """Those that are marked so, and unmarked ones that hold a command."""
    tokens = MarkdownIt().parse((ROOT / path).read_text())
    blocks = (it for it in tokens if it.type in ("fence", "code_block"))
    return [
        it.content
        for it in blocks
        if it.info in SHELLS or (not it.info and COMMAND.search(it.content))
    ]


def commands(path, start):
    """The lines of the page's shell block that starts so, for a shell to run."""
    (block,) = (it for it in shell_blocks(path) if it.startswith(start))
    return block.replace("\\\n", " ").splitlines()


def code_spans(path):
    """The code inside the page's sentences and tables."""
    tokens = MarkdownIt().enable("table").parse((ROOT / path).read_text())
    parts = (part for token in tokens for part in token.children or ())
    return [it.content for it in parts if it.type == "code_inline"]


def mentioned(path, span, *values):
    """The words of a command in a sentence. Values replace its placeholders, or else follow it."""
    assert span in code_spans(path)
    left = list(map(str, values))
    words = [re.sub(PLACEHOLDER, lambda _: left.pop(0), it) for it in shlex.split(span)]
    return [*words[words[0] == "radscore" :], *left]
