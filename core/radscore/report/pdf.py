"""An assessment as an Encapsulated PDF."""

import io

from pydicom import uid
from pydicom.dataset import Dataset

from radscore.report.assessment import Assessment
from radscore.report.chain import Link
from radscore.report.picture import companion, draw_page


def build_pdf(assessment: Assessment, link: Link) -> Dataset:
    content = io.BytesIO()
    draw_page(assessment).save(content, "PDF")
    document = companion(assessment, link, uid.EncapsulatedPDFStorage)
    document.Modality = "DOC"
    document.MIMETypeOfEncapsulatedDocument = "application/pdf"
    document.EncapsulatedDocument = content.getvalue()
    return document
