"""A clinical number that the headers also state, on a site with an old PACS."""

import json

from radscore.model.bundle import checksums
from support.running_console import running_console
from support.service_cases import new_study, variant_of_demo


def weight_model(folder):
    """The demo's, whose ordered T stage is read as a weight of 0 to 3."""
    weight = {"name": "weight", "unit": "kg", "limits": {"min": 0, "max": 3}}
    cohort = json.loads((variant_of_demo(folder, clinical=[weight]) / "cohort.json").read_text())
    for case in cohort["typical"]:
        case["clinical"] = {"weight": int(case["clinical"]["t_stage"][1]) - 1.0}
    (folder / "cohort.json").write_text(json.dumps(cohort | {"level_shares": {}}))
    files = {it.name: it.read_bytes() for it in folder.iterdir() if it.name != "SHA256SUMS"}
    (folder / "SHA256SUMS").write_bytes(checksums(files))
    return folder


def test_a_number_is_checked_kept_as_typed_and_saved_only_if_edited(tmp_path):
    with running_console(tmp_path, weight_model(tmp_path / "m"), sr_class="basic-text") as console:
        images, mask, _ = new_study(PatientWeight=2)
        console.live.send([*images, mask])
        here = f"/studies/{console.live.settled(mask, 'scored').id}"
        browser = console.browser("reader")
        page = browser.get(here).text
        assert "headers give 2" in page
        assert 'name="value:weight (kg)"' in page

        def save(typed, was=""):
            fields = {"value:weight (kg)": typed, "was:weight (kg)": was}
            return browser.submit(f"{here}/clinical", patient_id=mask.PatientID, **fields)

        refused = save("15").text
        assert "must be from 0 to 3 in kg" in refused
        assert 'value="15"' in refused
        assert save(" 1,5 kg").is_redirect
        # From a page that was opened before that.
        assert save("").headers["location"].endswith("unchanged")
        (chain,) = console.live.settled(mask, "scored").chains
        assert chain.results[0]["clinical"] == {"weight": 1.5}
        assert "Weight: 1.5 kg" in browser.get(f"{here}/reports/{chain.reports[-1].id}").text
