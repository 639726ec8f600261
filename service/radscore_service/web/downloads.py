"""What pages and the API hand out as files. No file's name says whose it is."""

import io
import time
from collections.abc import Iterator

from fastapi import Response
from PIL import Image
from pydicom import dcmread

from radscore.errors import Refusal
from radscore.report.assessment import PHANTOM_MODEL, RESEARCH_USE
from radscore.tables.write import write_csv
from radscore.text import when
from radscore_service.ledger.audit import audit
from radscore_service.ledger.state import Kind
from radscore_service.site import Site
from radscore_service.studies.views import document_of
from radscore_service.studies.worklist import lines_of

MAX_EXPORTED = 200_000
_COLUMNS = (
    *("Study", "Patient ID", "Patient name", "Accession number", "Study date", "Description"),
    *("Changed", "Model", "State", "Detail", "Undelivered", "Notice"),
)


def worklist_csv(site: Site, who: str, search: str, state: str | None) -> Response:
    count = 0

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal count
        for count, it in enumerate(lines_of(site, search, state, MAX_EXPORTED + 1), 1):
            if count > MAX_EXPORTED:
                raise Refusal(f"That is over {MAX_EXPORTED:,} rows. Choose a state, or search.")
            yield (
                *(
                    it.study_id,
                    it.patient_id,
                    it.patient_name,
                    it.accession,
                    it.date,
                    it.description,
                ),
                *(when(it.changed_at), it.model, it.state, it.summary, it.undelivered),
                f"{PHANTOM_MODEL} " * it.phantom + RESEARCH_USE,
            )

    # Excel needs the byte-order mark to show accents.
    text = io.TextIOWrapper(content := io.BytesIO(), "utf-8-sig", newline="")
    write_csv(text, _COLUMNS, rows())
    text.detach()
    with site.ledger.begin() as session:
        audit(session, who, "exported the worklist", f"{count} rows")
    return _attachment(content.getvalue(), "text/csv", f"worklist-{time.strftime('%Y-%m-%d')}.csv")


def picture_png(site: Site, report_id: int) -> Response:
    picture = dcmread(io.BytesIO(document_of(site, report_id, Kind.PICTURE)))
    image = Image.frombytes("RGB", (picture.Columns, picture.Rows), picture.PixelData)
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    return Response(png.getvalue(), media_type="image/png")


def report_dicom(site: Site, report_id: int) -> Response:
    content = document_of(site, report_id, Kind.SR)
    return _attachment(content, "application/dicom", f"report-{report_id}.dcm")


def _attachment(content: bytes, media_type: str, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=media_type, headers=headers)
