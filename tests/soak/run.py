"""Tells many stories at once, among troubles, and then has the PACS judged."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from radscore_service.config import SiteConfig
from radscore_service.site import Site, open_site
from soak.hospital import Hospital, hospital
from soak.judge import Judge
from soak.plots import TURNS, plot_of
from soak.story import Story
from soak.troubles import RESERVE_BYTES, Troubles
from support.service_cases import DEMO_MODEL, variant_of_demo

# Enough for every step of the plots.
STUDIES_A_ROUND = len(TURNS) + 1
SETTINGS = {
    "model": str(DEMO_MODEL),
    "workers": 2,
    "quiet_seconds": 0.5,
    "wait_seconds": 2,
    "clinical": {"wait_seconds": 0.5},
    "reserve_gb": RESERVE_BYTES / 1e9,
}
# Longer than all of those waits, so that a report which should not come has had its chance.
AFTERMATH_SECONDS = 3


@dataclass(frozen=True)
class Soak:
    seed: int
    folder: Path
    hospital: Hospital
    site: Site
    judge: Judge
    troubles: Troubles
    # How many seconds a story waits for any one thing.
    patience: float


@dataclass(frozen=True)
class Verdict:
    faults: list[str]
    counts: Counter
    steps: Counter
    log: str


def soak(program, folder, *, seed, rounds, more_turns, seconds, small_disk=None, patience=300):
    bundles = {"1": DEMO_MODEL, "2": variant_of_demo(folder / "version-2", version="2")}
    settings = SETTINGS | {"data_dir": str((small_disk or folder) / "data")}
    with (
        hospital(program, folder, retrieve="get", **settings) as live,
        open_site(SiteConfig.load(live.service.config)) as site,
    ):
        assert live.service.command("models", "install", bundles["2"])[0] == 0
        troubles = Troubles(live, seed, small_disk, seconds)
        stage = Soak(seed, folder, live, site, Judge(live.pacs, bundles), troubles, patience)
        stories, faults = _tell_all(stage, rounds, more_turns)
        live.await_intake()
        time.sleep(AFTERMATH_SECONDS)
        troubles.check_alive()
        if status := live.service.stop():
            faults.append(f"The service ended with status {status}.")
        faults += [f"{_title(it)}: {fault}." for it in stories for fault in it.faults()]
        reports = len(live.pacs.find(Modality="SR"))
    counts = Counter(studies=len(stories), reports=reports) + troubles.counts
    steps = Counter(step for story in stories for step in story.told)
    return Verdict(faults + troubles.faults, counts, steps, "".join(live.service.log))


def _tell_all(stage, rounds, more_turns):
    stories, telling = [], {}
    with ThreadPoolExecutor(3 * STUDIES_A_ROUND) as pool:
        for _ in range(rounds):
            # Troubles meet a busy service, but not an ever longer queue.
            while sum(not it.done() for it in telling) > STUDIES_A_ROUND:
                stage.troubles.check_alive()
                time.sleep(0.2)
            new = [Story(stage, len(stories) + it) for it in range(STUDIES_A_ROUND)]
            stories += new
            telling |= {pool.submit(_tell, it, more_turns): it for it in new}
            stage.troubles.one_round()
        while wait(telling, 1).not_done:
            stage.troubles.check_alive()
    failed = ((story, future.exception()) for future, story in telling.items())
    return stories, [f"{_title(story)}: {error!r}." for story, error in failed if error]


def _tell(story, more_turns):
    for step in plot_of(story, more_turns):
        if story.told:
            story.pause()
        story.told.append(step.__name__)
        step(story)
    story.see_report()


def _title(story):
    return f"{story.patient_id} ({', '.join(story.told)})"
