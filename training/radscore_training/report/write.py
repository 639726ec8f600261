"""Writes the study report: one HTML page, with its figures as SVG and its tables as CSV."""

import re
from base64 import b64encode
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from radscore.errors import Refusal
from radscore.tables.write import write_csv
from radscore_training.report.blocks import Chart, show
from radscore_training.report.cohort import cohort_section
from radscore_training.report.discrimination import confusion_of, discrimination_section
from radscore_training.report.drawing import house_style
from radscore_training.report.explanation import explanation_section
from radscore_training.report.findings import Findings
from radscore_training.report.methods import statistics_paragraph
from radscore_training.report.regression import regression_section
from radscore_training.report.selection import selection_section
from radscore_training.report.usefulness import usefulness_section
from radscore_training.report.verdict import headline, split_auc, validated_splits

_SECTIONS = {
    "Cohort": cohort_section,
    "Discrimination": discrimination_section,
    "Calibration and usefulness": usefulness_section,
    "Signature": selection_section,
    "Regression": regression_section,
    "Explanation": explanation_section,
}


def write_report(findings: Findings, folder: Path) -> Path:
    """Returns the page, which needs none of the files beside it."""
    verdict = headline(findings)
    with house_style():
        built = {title: list(section(findings)) for title, section in _SECTIONS.items()}
    sections = {title: blocks for title, blocks in built.items() if blocks}
    blocks = [block for section in sections.values() for block in section]
    at_threshold = confusion_of(findings, verdict.split, findings.main_model)

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"show": show, "base64": lambda data: b64encode(data).decode()}
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    template = (files("radscore_training.report") / "report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        findings=findings,
        verdict=verdict,
        measures=at_threshold.measures() if at_threshold else {},
        others=[
            (split, split_auc(split, findings.main_model))
            for split in validated_splits(findings)[1:]
        ],
        sections=sections,
        statistics=statistics_paragraph(findings, {block.name for block in blocks}),
    )
    try:
        _remove_earlier_report(folder)
        for part in ("figures", "tables"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        for block in blocks:
            if isinstance(block, Chart):
                (folder / "figures" / f"{block.name}.svg").write_bytes(block.svg)
            else:
                target = folder / "tables" / f"{block.name}.csv"
                write_csv(target, block.csv_columns(), block.csv_rows())
        (folder / "report.html").write_text(page, encoding="utf-8")
    except OSError as error:
        raise Refusal(f"Cannot write the report in {folder}: {error.strerror}.") from None
    return folder / "report.html"


def _remove_earlier_report(folder: Path) -> None:
    """Another model's nomogram must not stay among these figures. Users' own files do stay."""
    page = folder / "report.html"
    if page.is_file():
        links = re.findall(rb'class="file" href="(\w+/[\w-]+\.(?:svg|csv))"', page.read_bytes())
        for link in links:
            (folder / link.decode()).unlink(missing_ok=True)
