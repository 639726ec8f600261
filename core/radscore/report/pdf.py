"""An assessment as an Encapsulated PDF: the picture's page on white, with real text."""

import io
from functools import cache

from PIL import Image, ImageDraw
from pydicom import uid
from pydicom.dataset import Dataset
from reportlab.lib.pagesizes import A4, landscape
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from radscore.report import codes, items, typeface
from radscore.report.assessment import Assessment
from radscore.report.chain import Link
from radscore.report.identity import MAKER
from radscore.report.packing import to_dataset
from radscore.report.page import lay_out
from radscore.report.picture import companion
from radscore.report.sheet import Ink, Inset, Shape, Sheet, Words

PAPER: dict[Ink, str] = {
    "ground": "#ffffff",
    "panel": "#dcdfe4",
    "rule": "#b0b5bd",
    "text": "#111111",
    "faint": "#50555e",
    "up": "#b35400",
    "down": "#0a5c96",
    "alarm": "#b3130a",
    "caution": "#755600",
}
# In points. With the page's own, it clears what printers cannot reach.
_MARGIN = 14
_OVERSAMPLING = 3


def build_pdf(assessment: Assessment, link: Link) -> Dataset:
    attributes = companion(assessment, link, uid.EncapsulatedPDFStorage)
    title = attributes["SeriesDescription"]
    content = _render(lay_out(assessment, link), title)
    return to_dataset(
        {
            **attributes,
            "Modality": "DOC",
            "AcquisitionDateTime": "",
            "DocumentTitle": title,
            "ConceptNameCodeSequence": items.coded(codes.REPORT),
            "VerificationFlag": "UNVERIFIED",
            "MIMETypeOfEncapsulatedDocument": "application/pdf",
            "EncapsulatedDocument": content,
            "EncapsulatedDocumentLength": len(content),
        }
    )


def _render(sheet: Sheet, title: str) -> bytes:
    width, height = landscape(A4) if sheet.width > sheet.height else A4
    scale = min((width - 2 * _MARGIN) / sheet.width, (height - 2 * _MARGIN) / sheet.height)
    canvas = Canvas(None, (width, height), initialFontName=_registered("notos"), lang="en")
    canvas.setTitle(title)
    canvas.setCreator(MAKER)
    canvas.setAuthor(MAKER)
    # A PDF's y runs upwards, so each mark's is negated from here.
    canvas.translate((width - scale * sheet.width) / 2, height - _MARGIN)
    canvas.scale(scale, scale)
    for mark in sheet.marks:
        match mark:
            case Words(face="cjk"):
                _draw_as_image(canvas, mark)
            case Words():
                _draw_as_text(canvas, mark)
            case Shape(corners, ink):
                path = canvas.beginPath()
                path.moveTo(corners[0][0], -corners[0][1])
                for x, y in corners[1:]:
                    path.lineTo(x, -y)
                canvas.setFillColor(PAPER[ink])
                canvas.drawPath(path, stroke=0, fill=1)
            case Inset(x, y, image):
                canvas.drawImage(ImageReader(image), x, -y - image.height, *image.size)
    return bytes(canvas.getpdfdata())


def _draw_as_text(canvas: Canvas, words: Words) -> None:
    name = _registered(words.face)
    text = canvas.beginText(words.x, -words.baseline)
    text.setFont(name, words.size)
    text.setFillColor(PAPER[words.ink])
    # The layout measured whole pixels.
    laid_out = typeface.width(words.text, words.size, words.face == "notosbo")
    text.setHorizScale(100 * laid_out / (pdfmetrics.stringWidth(words.text, name, words.size) or 1))
    text.textOut(words.text)
    canvas.drawText(text)


def _draw_as_image(canvas: Canvas, words: Words) -> None:
    """ReportLab cannot embed this font's kind of outlines, and a viewer may have no other."""
    size = words.size * _OVERSAMPLING
    font = typeface.font(words.face, size)
    image = Image.new("RGBA", (int(font.getlength(words.text)) + 1, 2 * size), PAPER[words.ink])
    ink = Image.new("L", image.size)
    ImageDraw.Draw(ink).text((0, 1.5 * size), words.text, 255, font, "ls")
    image.putalpha(ink)
    extent = image.width / _OVERSAMPLING, 2 * words.size
    canvas.drawImage(ImageReader(image), words.x, -words.baseline - words.size / 2, *extent, "auto")


@cache
def _registered(face: typeface.Face) -> str:
    pdfmetrics.registerFont(TTFont(face, io.BytesIO(typeface.font_file(face))))
    return face
