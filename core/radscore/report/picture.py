"""An assessment as a one-page Secondary Capture, for viewers that show no SR."""

from PIL import Image, ImageDraw
from pydicom import uid
from pydicom.dataset import Dataset

from radscore.report.assessment import Assessment
from radscore.report.chain import Link, uid_for
from radscore.report.identity import MAKER, SERIES_NUMBER, new_object
from radscore.report.packing import Attributes, to_dataset
from radscore.report.page import lay_out
from radscore.report.sheet import Ink, Inset, Shape, Words
from radscore.report.typeface import font
from radscore.report.wording import flags

# No white ground to dazzle in a dark room, and every ink is light enough to read in grey.
SCREEN: dict[Ink, str] = {
    "ground": "#000000",
    "panel": "#3a3e45",
    "rule": "#50555e",
    "text": "#f0f0f0",
    "faint": "#b0b5bd",
    "up": "#ffb000",
    "down": "#6cc0f0",
    "alarm": "#ff9c8f",
    "caution": "#f0dc78",
}


def draw_page(assessment: Assessment, link: Link) -> Image.Image:
    sheet = lay_out(assessment, link)
    page = Image.new("RGB", (sheet.width, sheet.height), SCREEN["ground"])
    draw = ImageDraw.Draw(page)
    for mark in sheet.marks:
        match mark:
            case Words(x, baseline, text, face, size, ink):
                draw.text((round(x), round(baseline)), text, SCREEN[ink], font(face, size), "ls")
            case Shape(corners, ink):
                draw.polygon(corners, SCREEN[ink])
            case Inset(x, y, image):
                page.paste(image, (x, y))
    return page


def companion(assessment: Assessment, link: Link, sop_class: uid.UID) -> Attributes:
    """Each has a series to itself: a viewer opens a series at its first, oldest image."""
    status = [flag.title for flag in flags(assessment, link)][:1]
    name = assessment.model.manifest.name
    return {
        **new_object(assessment.study, sop_class),
        "SeriesInstanceUID": uid_for(link.series_uid, sop_class, str(link.number)),
        "SeriesNumber": SERIES_NUMBER + link.number,
        "SeriesDescription": " ".join([MAKER, str(link.number), *status, name])[:64],
        "InstanceNumber": link.number,
        "ConversionType": "WSD",
        "BurnedInAnnotation": "YES",
    }


def build_picture(assessment: Assessment, link: Link) -> Dataset:
    page = draw_page(assessment, link)
    return to_dataset(
        {
            **companion(assessment, link, uid.SecondaryCaptureImageStorage),
            "Modality": "OT",
            "ImageType": "DERIVED\\SECONDARY",
            "Laterality": "",
            "PatientOrientation": "",
            "Columns": page.width,
            "Rows": page.height,
            "SamplesPerPixel": 3,
            "PhotometricInterpretation": "RGB",
            "PlanarConfiguration": 0,
            "BitsAllocated": 8,
            "BitsStored": 8,
            "HighBit": 7,
            "PixelRepresentation": 0,
            "PixelData": page.tobytes(),
        }
    )
