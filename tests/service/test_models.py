"""Versions under control, and the loop from outcomes to the next version."""

import shutil
from pathlib import Path

import pytest
from scipy.stats import mannwhitneyu

from radscore.cli.main import main
from radscore.model.bundle import open_bundle
from radscore.report.text import as_text
from radscore.tables.read import read_table
from radscore.tables.write import write_csv
from radscore_service.config import SiteConfig
from radscore_service.health import status_of
from radscore_service.registry import versions
from radscore_service.registry.drift import drift_of
from radscore_service.registry.outcomes import compare
from radscore_service.registry.views import list_versions
from radscore_service.site import open_site
from radscore_service.studies.history import audit_trail
from support.running_service import eventually, running_service
from support.service_cases import DEMO_MODEL, MODEL, new_study, variant_of_demo

RECIPE = Path(__file__).parents[2] / "tools" / "phantom-demo.yaml"
IMAGING = "imaging only"


@pytest.fixture
def models(tmp_path):
    return lambda *words: main(["models", *map(str, words), f"--data-dir={tmp_path / 'data'}"])


def roles(folder):
    with open_site(SiteConfig(data_dir=folder)) as site:
        return {it.version: it.role for it in list_versions(site)}


def test_a_damaged_bundle_and_a_second_one_of_the_same_version_are_refused(
    models, tmp_path, capsys
):
    damaged = shutil.copytree(DEMO_MODEL, tmp_path / "damaged")
    (damaged / "fusion.onnx").write_bytes(b"")
    assert models("install", damaged) == 1
    assert "damaged" in capsys.readouterr().err
    assert models("install", DEMO_MODEL) == models("install", DEMO_MODEL) == 0
    assert models("install", variant_of_demo(tmp_path / "twin", description="Other")) == 1
    assert "new --version" in capsys.readouterr().err
    assert roles(tmp_path / "data") == {"1": "installed"}


def test_a_phantom_or_chance_level_model_needs_an_audited_override(models, tmp_path, capsys):
    chance = open_bundle(DEMO_MODEL).manifest.validation.model_dump() | {"interval": [0.45, 0.7]}
    models("install", DEMO_MODEL)
    models(
        "install", variant_of_demo(tmp_path / "2", version="2", phantom=False, validation=chance)
    )
    models("install", variant_of_demo(tmp_path / "3", version="3", phantom=False))
    for version, why in (("1", "phantoms"), ("2", "no better than chance")):
        assert models("promote", MODEL, version) == 1
        assert why in capsys.readouterr().err
    assert models("promote", MODEL, "2", "--override=A silent trial") == 0
    assert models("promote", MODEL, "3") == 0
    assert roles(tmp_path / "data") == {"1": "installed", "2": "installed", "3": "live"}
    assert models("rollback", MODEL) == 0
    assert roles(tmp_path / "data")["2"] == "live"
    assert models("rollback", MODEL) == 1
    assert roles(tmp_path / "data")["2"] == "live"
    assert (models("rollback", MODEL, "2"), models("rollback", MODEL, "2")) == (0, 1)
    with open_site(SiteConfig(data_dir=tmp_path / "data")) as site:
        assert any("A silent trial" in it.detail for it in audit_trail(site))


def test_a_route_with_only_a_shadow_is_a_problem(models, tmp_path):
    assert models("install", DEMO_MODEL) == models("shadow", MODEL, "1") == 0
    with open_site(SiteConfig(data_dir=tmp_path / "data", routes=[{"model": MODEL}])) as site:
        assert any("no version is live" in it for it in status_of(site).problems)


def test_a_version_for_another_outcome_does_not_take_over_unnoticed(models, tmp_path, capsys):
    for version, name in (("1", "Recurrence"), ("2", "recurrence"), ("3", "Outcome")):
        outcome = {"name": name}
        changes = {"version": version, "phantom": False, "outcome": outcome}
        assert models("install", variant_of_demo(tmp_path / version, **changes)) == 0
        assert models("promote", MODEL, version) == (version == "3")
    assert "'Outcome' where the live version predicts 'recurrence'" in capsys.readouterr().err
    assert models("promote", MODEL, "3", "--override=Reworded") == 0


def test_a_promotion_outlives_a_restart_with_the_old_model_option(models, tmp_path):
    config = SiteConfig(data_dir=tmp_path / "data", model=DEMO_MODEL)
    with open_site(config, create=True) as site:
        versions.serve_configured(site, "test")
        models("install", variant_of_demo(tmp_path / "2", version="2", phantom=False))
        models("promote", MODEL, "2")
        versions.serve_configured(site, "test")
    assert roles(tmp_path / "data") == {"1": "installed", "2": "live"}


def test_a_chain_keeps_its_version_until_it_is_rescored(tmp_path, capsys):
    with running_service(DEMO_MODEL, tmp_path) as live:
        images, mask, redraw = new_study()
        live.send([*images, mask])
        study = live.settled(mask, IMAGING).id
        later, later_mask, _ = new_study()
        live.send(later)
        live.settled(later_mask, "waiting")
        live.command("models", "install", variant_of_demo(tmp_path / "2", version="2"))
        live.command("models", "promote", MODEL, "2", "--override=A test")
        live.send([redraw(reading=1), later_mask])
        live.settled(mask, IMAGING)
        assert live.settled(later_mask, IMAGING).chains[0].version == "2"
        live.command("jobs", "rescore", study)
        (chain,) = live.settled(mask, IMAGING).chains
        assert [it.model[-1] for it in chain.reports] == ["1", "1", "2"]
        history = " ".join(as_text(live.held_by_pacs(mask)[-1]).split())
        assert "This one has another version of the model." in history
        live.command("models", "rollback", MODEL)
        assert (
            f"score of {MODEL} 2: {study} {live.view(later_mask).id}\n" in capsys.readouterr().out
        )


def test_a_former_shadows_score_does_not_outlive_its_contour(tmp_path):
    with running_service(DEMO_MODEL, tmp_path) as live:
        live.command("models", "install", variant_of_demo(tmp_path / "2", version="2"))
        live.command("models", "shadow", MODEL, "2")
        images, mask, redraw = new_study()
        live.send([*images, mask])
        live.settled(mask, IMAGING, IMAGING)
        live.command("models", "promote", MODEL, "2", "--override=A test")
        live.send([redraw(reading=1)])
        eventually(lambda: len(live.held_by_pacs(mask)) == 2)
        (shadow,) = (it for it in live.view(mask).chains if it.shadow)
        assert shadow.results == []
        assert drift_of(live.service.site, MODEL, "2") == []


def test_outcomes_train_the_next_version_which_is_judged_on_later_cases(tmp_path, capsys):
    quiet = {"destinations": {}, "workers": 2}
    with running_service(DEMO_MODEL, tmp_path, **quiet) as live:
        site = live.service.site

        def scan(count, shadowed):
            rows, masks = [], []
            for number in range(count):
                images, mask, _ = new_study(positive=number % 2 == 1)
                live.send([*images, mask])
                # Both classes in each texture, so that no AUC is 1.
                outcome = "yes" if (number % 2 == 1) != (number % 7 == 0) else "no"
                rows.append([mask.PatientID, mask.AccessionNumber, f"T{1 + number % 4}", outcome])
                masks.append(mask)
            table = tmp_path / "known.csv"
            write_csv(table, ["Patient ID", "Accession", "T stage", "Outcome"], rows)
            eventually(lambda: not site.spool.incoming())
            assert live.command("clinical", "import", table) == 0
            assert live.command("models", "outcomes", MODEL, table) == 0
            for mask in masks:
                wanted = ["scored"] * (1 + shadowed)
                eventually(lambda m=mask, w=wanted: [it.state for it in live.view(m).chains] == w)
            return masks

        masks = scan(40, shadowed=False)
        shifts = drift_of(site, MODEL)
        assert {it.kind for it in shifts} == {"score", "clinical", "feature"}
        assert not any(it.drifted for it in shifts)

        export = tmp_path / "export"
        assert live.command("models", "export", MODEL, f"--out={export}") == 0
        assert len(read_table(export / "cohort.csv")) == 40
        secrets = [masks[0].PatientID, masks[0].StudyInstanceUID, masks[0].StudyDate]
        for file in (it for it in export.rglob("*") if it.is_file()):
            assert not any(it.encode() in file.read_bytes() or it in str(file) for it in secrets)
        options = [f"--cohort={export / 'cohort.csv'}", "--version=2", f"--out={tmp_path / 'v2'}"]
        assert main(["train", str(RECIPE), *options]) == 0

        assert live.command("models", "install", tmp_path / "v2" / "model") == 0
        assert live.command("models", "shadow", MODEL, "2") == 0
        later = scan(10, shadowed=True)
        found = eventually(lambda: len((it := compare(site, MODEL)).pairs) == 50 and it)
        assert (found.with_outcome, found.exported) == (10, 40)
        positives, negatives = (
            [it.shadow for it in found.pairs if it.outcome is side] for side in (True, False)
        )
        expected = mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)
        assert found.shadow_auc.value == pytest.approx(expected)
        assert all(not it.reports for it in live.view(later[0]).chains if it.shadow)

        # The exported files give what DICOM gave: the shadow scores its training cases alike.
        trained = read_table(tmp_path / "v2" / "predictions.csv").numbers("probability")
        served = [it.shadow for it in found.pairs if it.outcome is None]
        assert sorted(served) == pytest.approx(sorted(trained), abs=1e-6)
        capsys.readouterr()
        for words in (["list"], ["show", MODEL, "2"], ["compare", MODEL], ["drift", MODEL]):
            assert live.command("models", *words) == 0
        assert "by DeLong's test" in capsys.readouterr().out


def test_a_changed_case_mix_shows_as_drift(tmp_path):
    with running_service(DEMO_MODEL, tmp_path, destinations={}, workers=2) as live:
        for _ in range(24):
            images, mask, _ = new_study(positive=True)
            live.send([*images, mask])

        def scores():
            return [it for it in drift_of(live.service.site, MODEL) if it.kind == "score"]

        (shift,) = eventually(lambda: [it for it in scores() if it.lesions == 24])
        assert shift.drifted
