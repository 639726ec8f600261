"""One study as its scanner, its contouring tool and the people around it know it."""

import random
import time
from datetime import timedelta
from itertools import count

import httpx

from radscore.phantom.study import SCANNED, phantom_study, write_study
from radscore_service.studies.views import study_view
from radscore_service.studies.worklist import worklist
from soak.judge import Truth

SEGMENTS = ("Phantom lesion", "Oedema")


class Story:
    def __init__(self, soak, number):
        self.soak, self.number = soak, number
        self.random = random.Random(f"{soak.seed} {number}")
        self.told = []
        self._seed = 10_000 * (soak.seed + 1) + number
        self._options = {"mask": self.random.choice(["seg", "rtstruct"]), "positive": number % 2}
        self._folders = (soak.folder / "sent" / str(number) / str(it) for it in count())
        self._paths, self._hours = {}, count(1)
        self.images = phantom_study(self._seed, **self._options, segments=())
        self.uid = self.images[0].StudyInstanceUID
        self.patient_id, self.name = self.images[0].PatientID, str(self.images[0].PatientName)
        # The contour files that count, the arguments that drew the newest, and UIDs ruled out.
        self.contours, self.drawing, self.ruled_out = [], {}, []
        self.stage = self.instead = self.version = None
        self.scored, self.scores, self.former_ids = True, 1, set()
        self.has_a_report = True

    @property
    def truth(self):
        if not self.has_a_report:
            return None
        files = tuple(self.paths([*self.images, *self.contours]))
        options = (f"--set=t_stage={self.stage}",) if self.stage else ()
        return Truth(
            *(self.patient_id, self.name, files, options, self.scored, self.instead),
            *(self.version, frozenset(self.former_ids), self.scores),
        )

    def draw(self, hour=None, **drawing):
        """A contour file, by default newer than all before it."""
        created = SCANNED + timedelta(hours=hour or next(self._hours))
        identity = {"PatientID": self.patient_id, "PatientName": self.name}
        options = self._options | identity | {"segments": SEGMENTS, "created": created} | drawing
        self.hour = (created - SCANNED) / timedelta(hours=1)
        return phantom_study(self._seed, **options)[-1]

    def contour(self, **drawing):
        """Draws the version that counts from now on."""
        self.drawing = drawing
        self.contours.append(self.draw(**drawing))
        return self.contours[-1]

    def paths(self, datasets):
        if new := [it for it in datasets if id(it) not in self._paths]:
            for dataset, path in zip(new, write_study(new, next(self._folders)), strict=True):
                self._paths[id(dataset)] = dataset, path
        return [self._paths[id(it)][1] for it in datasets]

    def send(self, datasets, *options):
        """Never repeats what was acknowledged, which would hide its loss."""
        waiting = self.paths(datasets)

        def all_sent():
            del waiting[: self.soak.hospital.send(waiting, *options)]
            return not waiting

        self.until(all_sent, "its objects are acknowledged")

    def archive(self, datasets):
        self.until(lambda: self.soak.hospital.pacs.upload(datasets), "the PACS takes its images")

    def command(self, group, name, *arguments):
        study = self.view().id
        with self.soak.troubles.ledger_writable:
            status, said = self.soak.hospital.service.command(group, name, study, *arguments)
        assert status == 0, said

    def view(self):
        """What a person sees of it, once all that was sent has been taken in."""
        self.soak.hospital.await_intake(self.soak.patience)
        (study_id,) = {it.study_id for it in worklist(self.soak.site, self.uid)}
        return study_view(self.soak.site, study_id)

    def reports(self):
        return self.soak.judge.reports(self.uid)

    def faults(self):
        return self.soak.judge.faults(self.reports(), self.truth)

    def see_report(self):
        """Waits until the PACS tells the truth so far."""
        self.until(lambda: not self.faults(), "the PACS tells the truth", self.faults)

    def pause(self):
        """The next change races this one's job, or follows its report."""
        if self.random.random() < 0.5:
            self.see_report()
        else:
            self.sleep()

    def sleep(self):
        time.sleep(self.random.uniform(0, 1.5))

    def until(self, condition, what, explain=str):
        deadline = time.monotonic() + self.soak.patience
        while True:
            try:
                if condition():
                    return
            except httpx.TransportError:
                pass
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited in vain until {what} {explain()}")
            time.sleep(0.3)
