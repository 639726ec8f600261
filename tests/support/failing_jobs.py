"""A job that kills its worker, which imports it from here."""

import os

from radscore.dicom.study import read_studies
from radscore_service.scoring.worker import score


def crash_on_second_contour(job):
    if any(len(study.mask_files) > 1 for study in read_studies(job.files)):
        os._exit(9)
    return score(job)
