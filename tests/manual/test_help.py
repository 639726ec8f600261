import re

import pytest

from radscore.cli.main import build_app, main


@pytest.mark.parametrize("words", [[], ["--help"], ["-h"]])
def test_the_list_of_commands_says_what_each_does(words, capsys):
    assert main(words) == 0
    described = re.findall(r"^\W ([a-z]+) +[A-Z]\w+", capsys.readouterr().out, re.MULTILINE)
    assert sorted(described) == sorted(it for it in build_app() if not it.startswith("-"))
