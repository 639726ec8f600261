"""What each series and segment of a study was taken for, as plain data for people to read."""

from typing import Any

from radscore.case.case import Case
from radscore.case.stacks import taken_for
from radscore.case.versions import is_newer
from radscore.dicom.study import Study

MAX_LISTED = 200


def survey_of(study: Study, case: Case | None) -> dict[str, Any]:
    roles = {stack: name for name, stack in case.stacks.items()} if case else {}
    used = {it for lesion in case.lesions for it in lesion.segments.values()} if case else set()
    used_files = {segment.file for segment in used}
    return {
        "stacks": [
            {
                "series_uid": stack.series_uid,
                "name": stack.name,
                "taken_for": taken_for(stack),
                "why": stack.why,
                "slices": len(stack.planes),
                "used_as": roles.get(stack),
            }
            for stack in study.stacks[:MAX_LISTED]
        ],
        "contours": [
            {
                "uid": file.uid,
                "name": file.name,
                "author": file.author,
                "older": file not in used_files and any(is_newer(it, file) for it in used_files),
                "segments": [
                    {"label": segment.label, "used": segment in used}
                    for segment in study.segments
                    if segment.file is file
                ][:MAX_LISTED],
            }
            for file in study.mask_files[:MAX_LISTED]
        ],
        "set_aside": [it.reason for it in study.set_aside[:MAX_LISTED]],
    }
