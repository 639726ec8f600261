"""An assessment as a one-page Secondary Capture, for viewers that show no SR."""

from PIL import Image, ImageDraw
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from radscore.report.assessment import Assessment
from radscore.report.chain import Link, new_uid, uid_for
from radscore.report.identity import file_under


def draw_page(assessment: Assessment) -> Image.Image:
    page = Image.new("RGB", (1024, 256))
    lines = [*map(assessment.describe, assessment.findings), *assessment.notices]
    ImageDraw.Draw(page).text((8, 8), "\n".join(lines), font_size=16)
    return page


def companion(assessment: Assessment, link: Link, sop_class: uid.UID) -> Dataset:
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class, new_uid()
    dataset.SeriesInstanceUID = uid_for(link.series_uid, sop_class)
    dataset.InstanceNumber = link.number
    file_under(dataset, assessment.study)
    return dataset


def build_picture(assessment: Assessment, link: Link) -> Dataset:
    page = draw_page(assessment)
    picture = companion(assessment, link, uid.SecondaryCaptureImageStorage)
    picture.Modality = "OT"
    picture.Columns, picture.Rows = page.size
    picture.SamplesPerPixel, picture.PhotometricInterpretation = 3, "RGB"
    picture.BitsAllocated, picture.BitsStored, picture.HighBit = 8, 8, 7
    picture.PixelRepresentation = picture.PlanarConfiguration = 0
    picture.add_new("PixelData", "OB", page.tobytes())
    return picture
