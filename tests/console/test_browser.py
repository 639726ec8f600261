"""The console in real Chromium. RADSCORE_SCREENSHOTS names a folder for pictures of the pages."""

import os
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from radscore.report import codes
from radscore_service.registry import versions
from radscore_service.studies.worklist import worklist
from support.crowded_ledger import crowd
from support.running_console import running_console
from support.running_service import probabilities, results
from support.service_cases import (
    DEMO_MODEL,
    MODEL,
    cold_probability,
    edited,
    new_study,
    variant_of_demo,
)

expect.set_options(timeout=30_000)
# What a screen reader or a narrow window would stumble on.
FAULTS = """() => [
  ...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select")]
    .filter((it) => !it.labels.length && !it.ariaLabel).map((it) => it.outerHTML),
  ...[...document.images]
    .filter((it) => !it.hasAttribute("alt") || !it.naturalWidth).map((it) => it.src),
  ...(document.querySelectorAll("h1").length === 1 ? [] : ["not one title"]),
  ...(document.documentElement.scrollWidth > innerWidth ? ["too wide"] : []),
]"""


@pytest.fixture(scope="module")
def chromium(program):
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def page(chromium):
    """It fails a test on a script's error, or on anything that the security policy blocks."""
    page = chromium.new_page(viewport={"width": 1360, "height": 760}, color_scheme="dark")
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda said: "Security Policy" in said.text and errors.append(said.text))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.close()
    assert not errors


def log_in(page, console, role, path="/", account=None):
    name, password = account or console.user(role)
    page.goto(console.url + path)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")


def press(page, name, within=None):
    with page.expect_navigation():
        (within or page).get_by_role("button", name=name, exact=True).click()


def look(page, name, *words):
    for said in words:
        expect(page.locator("main")).to_contain_text(said)
    page.wait_for_function("() => [...document.images].every((it) => it.complete)")
    for width in (400, 1360):
        page.set_viewport_size({"width": width, "height": 760})
        assert page.evaluate(FAULTS) == [], name
        if folder := os.environ.get("RADSCORE_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def test_a_reader_gives_the_t_stage_and_the_fusion_report_reaches_the_pacs(console, page, tmp_path):
    log_in(page, console, "reader")
    images, mask, _ = new_study(PatientName="Lovelace^Ada")
    page.get_by_role("searchbox").fill("lovelace")
    look(page, "no-match", "No study matches")
    console.live.send([*images, mask])
    expect(page.get_by_role("row", name="Lovelace")).to_contain_text("Clinical values are missing")
    page.get_by_role("link", name="Lovelace, Ada").click()
    look(page, "waiting", "It waits until")
    assert console.live.held_by_pacs(mask) == []

    page.get_by_label("T stage").select_option("T3")
    press(page, "Save and score")
    look(page, "scored", "Probability of Planted outcome", "Picture to pacs: delivered")
    (report,) = console.live.held_by_pacs(mask)
    expected = cold_probability([*images, mask], tmp_path, "--set=t_stage=T3")
    assert probabilities(report, codes.PROBABILITY) == [expected]
    assert "Lovelace" not in page.title()

    page.get_by_text("Withdraw the score").click()
    page.get_by_label("Reason").fill("It is a cyst")
    press(page, "Withdraw")
    look(page, "withdrawn", "Report 2")
    expect(page.locator("#results")).not_to_contain_text("Probability")
    expect(page.locator("#results img")).to_have_count(0)
    console.live.settled(mask, "withdrawn")
    assert "It is a cyst" in results(console.live.held_by_pacs(mask)[1])
    page.get_by_role("link", name="Report 1").click()
    look(page, "replaced-report", "no longer holds", "Imaging Measurement Report 1")
    page.context.clear_cookies()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()


def test_a_physicist_chooses_a_contour_and_confirms_an_identity(console, page):
    images, mask, redraw, view = console.scored()
    live, rival = console.live, redraw(reading=1, created=datetime(2020, 1, 1, 10))
    live.send([rival])
    live.settled(mask, "not scored")
    log_in(page, console, "physicist", f"/studies/{view.id}")
    look(page, "tie", "A person has to choose")
    page.get_by_label(f"Rule out contour file {rival.SOPInstanceUID}").check()
    press(page, "Save the choice")
    live.settled(mask, "scored")

    page.get_by_label("T stage").select_option("T4")
    live.send(edited([*images, mask], PatientID="OTHER-1", PatientName="Other^Person"))
    look(page, "held", "Who is the patient?")
    expect(page.locator("#results")).not_to_contain_text("Probability")
    expect(page.get_by_label("T stage")).to_have_value("T4")
    stale = console.browser("reader")
    press(page, "This is the patient", page.get_by_role("row", name="Other, Person"))
    live.settled(mask, "withdrawn", "waiting")
    look(page, "other-patient", "for another patient", "Clinical values are missing")
    form = {"patient_id": mask.PatientID, "value:t_stage": "T4"}
    answer = stale.submit(f"/studies/{view.id}/clinical", **form)
    assert (answer.status_code, "is of patient" in answer.text) == (422, True)
    assert 'value="T4" selected' not in answer.text
    assert live.view(mask).chains[1].inputs[0].value is None
    lines = worklist(console.site, mask.StudyInstanceUID)
    assert {it.patient_id: it.state for it in lines} == {
        mask.PatientID: "withdrawn",
        "OTHER-1": "waiting",
    }


@pytest.mark.filterwarnings("ignore:.*intended person name")
def test_text_from_headers_stays_text(console, page):
    markup = '<b>"x"</b><img src=x>{{7*7}}\''
    images, mask, _ = new_study(PatientName=markup, PatientID=markup, StudyDescription=markup)
    images = edited(images, SeriesDescription=markup, BodyPartExamined="KNEE")
    mask.SegmentSequence[0].SegmentLabel = markup
    console.live.send([*images, mask], "<b>SENDER</b>")
    view = console.live.settled(mask, "not scored")
    log_in(page, console, "administrator")
    here = f"/studies/{view.id}"
    report = f"{here}/reports/{view.chains[0].reports[0].id}"
    for path in ("/", f"/?search={markup}", here, report, "/audit"):
        page.goto(console.url + path)
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator("b, img[src=x]")).to_have_count(0)


def test_every_page_from_the_first_start_to_a_full_ledger(page, tmp_path, capsys):
    def visit(path, name, *words):
        page.goto(console.url + path)
        look(page, name, *words)

    with running_console(tmp_path, None, routes=[{"model": MODEL}]) as console:
        site, live = console.site, console.live
        visit("/", "first-start", "radscore users add")
        assert live.command("users", "add", "ada", "--role=administrator") == 0
        password = capsys.readouterr().out.splitlines()[0].split()[-1]
        log_in(page, console, None, account=("ada", "wrong"))
        look(page, "wrong-password", "is wrong")
        log_in(page, console, None, account=("ada", password))
        look(page, "choose-password", "Choose your password")
        page.get_by_label("One-time password").fill(password)
        for label in ("New password", "The same again"):
            page.get_by_label(label).fill("an engine that weaves")
        press(page, "Change the password")
        look(page, "empty-worklist", "No study has arrived yet", "needs attention")
        visit("/models", "empty-models", "No model is installed")
        visit("/status", "unhealthy", "no version is live")
        visit("/account", "empty-account", "There are no tokens")
        visit("/studies/1", "not-found", "There is no study 1")

        versions.install(site, "test", DEMO_MODEL)
        versions.install(site, "test", variant_of_demo(tmp_path / "2", version="2", phantom=False))
        page.goto(f"{console.url}/models")
        first, second = (page.locator(f"tr:has(a[href$='versions/{it}'])") for it in "12")
        first.get_by_label("Reason to promote").fill("To try it")
        press(page, "Promote", first)
        press(page, "Shadow", second)
        visit("/audit", "short-audit", "To try it")
        version, comparison = f"/models/{MODEL}/versions/1", f"/models/{MODEL}/comparison"
        visit(f"{version}/drift", "empty-drift", "scored nothing yet")
        visit(comparison, "empty-comparison", "No study has both")

        console.scored(("scored", "scored"))
        crowd(site, 119)
        visit("/studies/1", "study", "in shadow", "axial T1")
        visit("/?state=scored", "worklist", "MADE-119")
        page.get_by_role("link", name="Older").click()
        expect(page.locator("tbody tr")).to_have_count(50)
        expect(page.locator("tbody")).not_to_contain_text("MADE-119")
        visit(version, "card", "Validation: AUC 0.896")
        visit(f"{version}/drift", "drift", "of 14 quantities have drifted", "T stage")
        visit(comparison, "comparison", "Both scored 117", "DeLong")
        visit("/models", "models", "Compare live and shadow")
        press(page, "Promote", second)
        press(page, "Roll back to 1")
        expect(first).to_contain_text("Live")
        api = console.api("physicist")
        assert api.post(f"/models/{MODEL}/versions/2/rollback").status_code == 422
        assert [it["role"] for it in api.get("/models").json()] == ["live", "installed"]

        page.goto(f"{console.url}/status")
        press(page, "Echo destination pacs")
        look(page, "status", "Answers", "Healthy")
        page.goto(f"{console.url}/account")
        page.get_by_label("What it is for").fill("Tumour board")
        press(page, "Make a token")
        look(page, "account", "Copy the token now")
        page.goto(f"{console.url}/users")
        page.get_by_label("Name").fill("grace")
        press(page, "Add")
        look(page, "users", "Give grace this one-time password")
        press(page, "Disable", page.get_by_role("row", name="grace"))
        page.emulate_media(color_scheme="light")
        visit("/audit", "audit", "Disabled a user grace", "Rolled back")
        visit("/", "light-worklist", "Imaging only")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
