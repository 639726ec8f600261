import re

import pytest

from support.manual import ROOT

PACKAGES = ("core/radscore/", "service/radscore_service/", "training/radscore_training/")


@pytest.mark.parametrize("package", PACKAGES)
def test_the_architecture_page_lists_each_part_of_a_package(package):
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split(f"| `{package}` |")[1].split("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    parts = [*(ROOT / package).glob("[!_]*.py"), *(ROOT / package).glob("*/__init__.py")]
    found = {f"{it.parent.name}/" if it.name == "__init__.py" else it.name for it in parts}
    assert set(re.findall(r"`(.*?)`", first_cells)) == found
