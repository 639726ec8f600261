"""The report shows the right numbers, is frank about weak results, and survives awkward studies."""

import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from radscore.model.estimate import Estimate
from radscore.tables.read import read_table
from radscore_training.report import findings as f
from radscore_training.report.blocks import show
from radscore_training.report.verdict import headline
from radscore_training.report.write import write_report
from radscore_training.statistics.logistic import fit_firth
from support.study_findings import bare_findings, full_findings, scored_split

pytestmark = pytest.mark.filterwarnings("error")
FINDINGS = full_findings()
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_report(FINDINGS, tmp_path_factory.mktemp("report")).parent


def labels(path):
    return list(ElementTree.parse(path).iter(f"{SVG}text"))


def simulated(cases, role="validation", **parts):
    random = np.random.default_rng(1)
    risks = 1 / (1 + np.exp(-1.5 * random.normal(size=cases)))
    return scored_split(random.random(cases) < risks, risks, role, role.title(), **parts)


def test_every_figure_and_table_is_in_the_page_and_beside_it(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    figures = dict(re.findall(r'id="figure-(.+?)">\s*<img .*?base64,(.+?)"', page))
    assert " ".join(figures) == (
        "cohort-flow roc roc-partial confusion rad-score calibration calibration-bootstrap "
        "decision-curves icc lasso-path coefficients correlations classifiers learning-curve "
        "odds-ratios nomogram shap shap-dependence shap-cases shap-2"
    )
    for name, data in figures.items():
        assert b64decode(data) == (folder / "figures" / f"{name}.svg").read_bytes()
    tables = re.findall(r'id="table-(.+?)"', page)
    assert " ".join(tables) == (
        "left-out baseline baseline-by-cohort auc performance subgroups rad-score calibration "
        "reclassification selection icc signature feature-sources classifiers odds-ratios "
        "formulas shap shap-2"
    )
    assert all(len(read_table(folder / "tables" / f"{name}.csv")) for name in tables)
    assert not re.search(r'src="(?!data:)|<script|<link|>nan<', page)


def test_tables_hold_the_right_numbers(folder):
    splits = {split.name: split for split in FINDINGS.splits}
    table = read_table(folder / "tables" / "auc.csv")
    aucs = zip(table.text("Cohort"), table.text("Model"), table.numbers("AUC"), strict=True)
    for cohort, model, auc in aucs:
        split = splits[cohort]
        assert auc == pytest.approx(roc_auc_score(split.outcomes, split.probabilities[model]))
    table, split = read_table(folder / "tables" / "performance.csv"), splits["Validation"]
    found = split.probabilities["Fusion"][split.outcomes == 1] >= FINDINGS.thresholds["Fusion"]
    assert table.numbers("Sensitivity")[0] == found.mean()
    table = read_table(folder / "tables" / "calibration.csv")
    degrees = dict(zip(table.text("Cohort"), table.numbers("df"), strict=True))
    assert degrees == {"Validation": 10, "External": 10, "Training": 8}


def test_a_ruler_on_the_nomogram_gives_the_models_probability(folder):
    rows = {}
    for label in labels(folder / "figures" / "nomogram.svg"):
        if "middle" in label.get("style"):
            rows.setdefault(float(label.get("y")), {})[label.text] = float(label.get("x"))
    points, rad_score, volume, stage, total, risk = (rows[y] for y in sorted(rows))
    marks = np.array([rad_score["1"], volume["20"], stage["III"]])
    added = ((marks - points["0"]) / (points["100"] - points["0"])).sum()
    place = total["0"] + added * (total["100"] - total["0"])
    logit = np.log(9) * (place - risk["0.5"]) / (risk["0.9"] - risk["0.5"])
    assert logit == pytest.approx(FINDINGS.regressions[1].fit.logits([[1, 20, 0, 1]])[0], abs=1e-4)


def test_a_browser_draws_every_figure_from_the_page_alone(folder, tmp_path, program):
    page = re.sub("<meta http-equiv.*", "", (folder / "report.html").read_text(encoding="utf-8"))
    count = "[...document.images].filter(image => image.naturalWidth > 200).length"
    (tmp_path / "alone.html").write_text(
        f"{page}<script>onload = () => document.title = 'drawn ' + {count}</script>", "utf-8"
    )
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [program("chromium"), *flags, f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "alone.html").as_uri()], capture_output=True, timeout=120, check=True
    )
    assert b"<title>drawn 20</title>" in shown.stdout


def test_a_new_report_leaves_no_figure_of_the_old_one(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "figures" / "mine.svg").touch()
    write_report(bare_findings(simulated(60)), tmp_path)
    names = {path.stem for path in tmp_path.glob("*/*")}
    assert {"mine", "roc"} <= names
    assert not {"nomogram", "odds-ratios"} & names


def test_the_headline_is_never_the_training_figure():
    training, folds, external, validation = (
        simulated(200, role) for role in ("training", "cross-validation", "external", "validation")
    )
    assert headline(bare_findings(training, folds, external, validation)).split is validation
    assert headline(bare_findings(training, folds, external)).split is external
    assert headline(bare_findings(training, folds)).split is folds
    with pytest.raises(ValueError, match="not fitted on"):
        headline(bare_findings(training))


def test_a_sound_study_has_no_warning():
    assert headline(bare_findings(simulated(300))).warnings == ()


@pytest.mark.parametrize(
    ("split", "warning"),
    [
        (scored_split([0, 1] * 40, np.linspace(0.4, 0.6, 80)), "no better than chance, as far"),
        (replace(simulated(200), outcomes=1 - simulated(200).outcomes), "but worse"),
        (simulated(40), "Too few events to validate on"),
        (scored_split([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9]), "separated perfectly"),
        (scored_split([1, 1], [0.1, 0.2]), "No AUC can be measured"),
        (scored_split([0, 0, 1], [0.1, 0.2, 0.8]), "no better than chance"),
        (scored_split([0, 1] * 40, [0.5] * 80), "no better than chance"),
        (scored_split([0, 1] * 40, [0.0, 1.0, 1.0, 1.0] * 20), "do not match the observed"),
    ],
)
def test_weak_results_are_stated_above_all_else(split, warning, tmp_path):
    page = write_report(bare_findings(split), tmp_path).read_text(encoding="utf-8")
    assert warning in page[: page.index("</header>")]


def test_phantoms_and_a_small_training_cohort_are_stated():
    warnings = headline(bare_findings(simulated(30, "training"), simulated(300), phantom=True))
    assert [w.split(":")[0] for w in warnings.warnings] == [
        "Trained on phantoms",
        "Too few events to train on",
    ]


def test_cross_validation_uses_each_folds_threshold_and_counts_cases_once(tmp_path):
    thresholds = {"Fusion": np.array([0.1, 0.1, 0.9, 0.9])}
    pair = [0, 1, 0, 1], [0.05, 0.2, 0.8, 0.95]
    folds = scored_split(*pair, "cross-validation", "Folds", thresholds=thresholds)
    write_report(bare_findings(scored_split(*pair, "training", "Training"), folds), tmp_path)
    assert read_table(tmp_path / "tables/performance.csv").numbers("Accuracy").tolist() == [1, 0.5]
    assert "4 cases listed" in [text.text for text in labels(tmp_path / "figures/cohort-flow.svg")]


def test_users_text_stays_text_and_reports_repeat_exactly(tmp_path):
    text = "=<b>$\\x$ & 腫瘍"
    split = replace(simulated(60), name=text, variables={text: [text, ""] * 30})
    findings = bare_findings(split, left_out=[(text, text)], notes=[text], positive=text)
    page = write_report(findings, tmp_path / "a").read_text(encoding="utf-8")
    assert "=<b>" not in page
    assert "=&lt;b&gt;$\\x$ &amp; 腫瘍" in page
    assert text in [label.text for label in labels(tmp_path / "a/figures/cohort-flow.svg")]
    assert f"'{text}" in (tmp_path / "a/tables/left-out.csv").read_text(encoding="utf-8")
    assert write_report(findings, tmp_path / "b").read_text(encoding="utf-8") == page


def test_separated_constant_and_missing_inputs(tmp_path):
    split = simulated(60, patients=[str(i // 2) for i in range(60)], subgroups={"Sex": [""] * 60})
    y, noise = split.outcomes, split.probabilities["Fusion"]
    design = np.column_stack([y * (noise > 0.7), np.ones(60), noise])
    terms = [f.Term("Marker", ("no", "yes")), f.Term("Constant"), f.Term("Noise")]
    gaps = np.where(np.arange(60)[:, None] < 5, np.nan, design)
    findings = bare_findings(
        replace(split, variables={"Absent": np.full(60, np.nan), "Constant": np.ones(60)}),
        regressions=[
            f.Regression("Screened", terms, gaps, y),
            f.Regression("Fusion", terms, design, y, fit_firth(design, y)),
        ],
        signature=f.Signature(["a", "b", "c"], gaps),
        contributions=[f.Contributions("Fusion", ["a", "b", "c"], gaps, 0 * design, 0.5)],
        iccs={"Same reader": np.full(3, np.nan)},
        lasso=f.LassoPath(np.array([1, 0.5]), np.zeros((2, 3)), 1.0),
    )
    write_report(findings, tmp_path)
    table = read_table(tmp_path / "tables" / "odds-ratios.csv")
    assert np.isnan(table.numbers("Univariable OR")).tolist() == [True, True, False] * 2
    assert np.isnan(table.numbers("Multivariable OR")[3:]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("value", "style", "printed"),
    [
        (Estimate(3.715, 1.58, 8.737), "ratio", "3.715 (1.580~8.737)"),
        (1.000042, "ratio", "1.000042"),
        (Estimate(18 / 22, 0.597, 0.948), "percent", "81.8% (59.7~94.8)"),
        (0.0004, "p", "<0.001"),
        (-0.0001, "decimal", "0.000"),
        (12345.6, "significant", "12,346"),
        (np.nan, "p", "~"),
    ],
)
def test_printed_numbers(value, style, printed):
    assert show(value, style) == printed.replace("~", "\N{EN DASH}")
