"""Whether what the PACS holds for a study is right. It never looks at the ledger."""

import io
import os
import re
import tempfile
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from pydicom import dcmread

from radscore.report import codes
from soak.hospital import COMMAND_LINE, radscore
from support.running_service import items, results


@dataclass(frozen=True)
class Truth:
    """What a study's newest report has to say."""

    patient_id: str
    patient_name: str
    files: tuple[Path, ...]
    options: tuple[str, ...] = ()
    scored: bool = True
    # What it says instead of the files' result, as when a person withdrew that.
    instead: str | None = None
    # The model's version, where a rescore chose it. Otherwise it is the first report's.
    version: str | None = None
    # The patients that the study was once filed under.
    former_ids: frozenset[str] = field(default_factory=frozenset)
    # How many reports may have a score: no more than there were different inputs.
    most_scores: int = 1


class Judge:
    def __init__(self, pacs, bundles):
        """`bundles` are the model's folders, by version."""
        self._pacs, self._bundles = pacs, bundles
        self._reports, self._cold, self._order = {}, {}, {}
        self._lock, self._last_change = threading.Lock(), 0

    def reports(self, study_uid):
        """In the order in which the PACS stored them."""
        found = self._pacs.find(Modality="SR", StudyInstanceUID=study_uid)
        with self._lock:
            self._follow_changes()
        for key in set(found) - self._reports.keys():
            content = self._pacs.http.get(f"/instances/{key}/file").raise_for_status().content
            self._reports[key] = dcmread(io.BytesIO(content))
        return [self._reports[key] for key in sorted(found, key=self._order.__getitem__)]

    def faults(self, reports, truth):
        """`truth` is None for a study that must have no report."""
        if truth is None:
            return ["it has a report, and must have none"] * bool(reports)
        chains = defaultdict(list)
        for report in reports:
            chains[report.PatientID].append(report)
        found = [fault for chain in chains.values() for fault in _breaks(chain)]
        own = chains.pop(truth.patient_id, None)
        found += self._head_faults(own, truth) if own else ["it has no report"]
        for patient, chain in chains.items():
            if patient not in truth.former_ids:
                found.append(f"it has a report for {patient}, who was never confirmed")
            elif _numbers(chain[-1]):
                found.append(f"its score still stands for {patient}")
        if (scores := sum(bool(_numbers(it)) for it in reports)) > truth.most_scores:
            found.append(f"it has {scores} scores for {truth.most_scores} different inputs")
        return found

    def _follow_changes(self):
        done = False
        while not done:
            page = self._pacs.get(f"/changes?since={self._last_change}&limit=1000")
            stored = (it for it in page["Changes"] if it["ChangeType"] == "NewInstance")
            self._order |= {it["ID"]: it["Seq"] for it in stored}
            self._last_change, done = page["Last"], page["Done"]

    def _head_faults(self, chain, truth):
        head, version = chain[-1], truth.version or _version(chain[0])
        found = []
        if _version(head) != version:
            found.append(f"its head is of version {_version(head)}, not {version}")
        if head.PatientName != truth.patient_name:
            found.append(f"its head names {head.PatientName}")
        if truth.instead:
            said, numbers = truth.instead, []
        else:
            cold = self._cold_report(truth, version)
            said, numbers = results(cold), _numbers(cold)
            assert bool(numbers) == truth.scored, f"the soak's own study is at fault: {said}"
        if said not in results(head) or _numbers(head) != numbers:
            found.append(f"its head says '{results(head)}', not '{said}', or has other numbers")
        return found

    def _cold_report(self, truth, version):
        key = truth.files, truth.options, version
        if key not in self._cold:
            with tempfile.TemporaryDirectory() as scratch:
                (study := Path(scratch, "study")).mkdir()
                for number, file in enumerate(truth.files):
                    (study / f"{number}.dcm").symlink_to(file)
                with COMMAND_LINE, patch.dict(os.environ, RADSCORE_CACHE=scratch):
                    model = self._bundles[version]
                    radscore("score", model, study, f"--out={scratch}", *truth.options)
                self._cold[key] = dcmread(Path(scratch, "report.dcm"))
        return self._cold[key]


def _breaks(chain):
    if len({it.SeriesInstanceUID for it in chain}) > 1:
        yield "its reports are in several series"
    if (numbers := [int(it.InstanceNumber) for it in chain]) != list(range(1, len(chain) + 1)):
        yield f"its reports came in the order {numbers}"
    if _predecessor(chain[0]):
        yield "its first report names a predecessor"
    for earlier, later in pairwise(chain):
        if _predecessor(later) != earlier.SOPInstanceUID:
            yield f"report {later.InstanceNumber} does not name the one before it"


def _predecessor(report):
    for study in report.get("PredecessorDocumentsSequence", []):
        return study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
    return None


def _version(report):
    return re.search(r"version (\S+),", next(items(report, codes.MODEL)).TextValue)[1]


def _numbers(report):
    """Every probability, measurement and feature, to the last bit."""
    found = []
    for item in report.get("ContentSequence", []):
        for value in item.get("MeasuredValueSequence", []):
            found.append((item.ConceptNameCodeSequence[0].CodeValue, value.FloatingPointValue))
        found += _numbers(item)
    return found
