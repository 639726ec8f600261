"""Runs the commands of a page of the manual as they stand there."""

import re
import shlex
from pathlib import Path

from radscore.cli.main import main

ROOT = Path(__file__).parents[2]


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
