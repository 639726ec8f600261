"""Data sets from plain dictionaries.

A report has a content item for every feature of every lesion. pydicom's classes take about a
millisecond to build and write each, so they are packed here, and pydicom unpacks what is read.
"""

import struct
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from typing import Any

from pydicom import uid
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filereader import read_dataset

# By keyword: text, a number, bytes, or a list of items. None leaves the attribute out.
Attributes = dict[str, Any]

_ITEM = struct.Struct("<4sL")
_NUMBERS = {"US": struct.Struct("<H"), "UL": struct.Struct("<L"), "FD": struct.Struct("<d")}


def to_dataset(attributes: Attributes) -> Dataset:
    """In Latin-1 where that covers all of its text, since an older PACS may not know UTF-8."""
    try:
        content = pack(attributes | {"SpecificCharacterSet": "ISO_IR 100"}, "latin-1")
    except UnicodeEncodeError:
        content = pack(attributes | {"SpecificCharacterSet": "ISO_IR 192"}, "utf-8")
    dataset = read_dataset(BytesIO(content), is_implicit_VR=False, is_little_endian=True)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.file_meta.MediaStorageSOPClassUID = attributes["SOPClassUID"]
    dataset.file_meta.MediaStorageSOPInstanceUID = attributes["SOPInstanceUID"]
    return dataset


def pack(attributes: Mapping[str, Any], encoding: str = "ascii") -> bytes:
    """In explicit VR little endian. A value that is bytes already is taken as it is."""
    parts = []
    for keyword, vr, head, length in _layout(tuple(attributes)):
        value = attributes[keyword]
        if value is None:
            continue
        if isinstance(value, bytes):
            content = value
        elif vr == "SQ":
            items = [it if isinstance(it, bytes) else pack(it, encoding) for it in value]
            content = b"".join([_ITEM.pack(b"\xfe\xff\x00\xe0", len(it)) + it for it in items])
        elif vr in _NUMBERS:
            content = _NUMBERS[vr].pack(value)
        else:
            content = str(value).encode(encoding)
        if len(content) % 2:
            content += b"\0" if vr in ("UI", "OB") else b" "
        parts += [head, length.pack(len(content)), content]
    return b"".join(parts)


@cache
def _layout(keywords: tuple[str, ...]) -> list[tuple[str, str, bytes, struct.Struct]]:
    layout = []
    for keyword in sorted(keywords, key=keyword_dict.__getitem__):
        vr = dictionary_VR(keyword)[:2]
        head = struct.pack("<HH2s", *divmod(keyword_dict[keyword], 0x10000), vr.encode())
        length = struct.Struct("<2xL" if vr in ("SQ", "UT", "OB") else "<H")
        layout.append((keyword, vr, head, length))
    return layout
