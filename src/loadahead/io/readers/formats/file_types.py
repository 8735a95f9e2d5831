"""Detection of a file's type from its contents, because exports often name a CSV file ".xls"."""

import re
import zipfile
from io import BytesIO

# The first pattern that matches the start of a file gives its type.
SIGNATURES = frozendict(
    parquet=rb"PAR1",
    zip=rb"PK(\x03\x04|\x05\x06)",
    workbook=rb"\xd0\xcf\x11\xe0",
    gzip=rb"\x1f\x8b",
    bzip2=rb"BZh[1-9]1AY&SY",
    xz=rb"\xfd7zXZ",
    zstandard=rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18",
    # The rest are unsupported, and each has an entry under [unsupported] in readers.toml.
    archive=rb"7z\xbc\xaf|Rar!\x1a|\x1f\x9d|\x04\x22\x4d\x18|MSCF\0|.{257}ustar[\0 ]",
    pdf=rb"\s*%PDF-",
    image=rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM.{4}\0{4}|RIFF.{4}WEBP"
    rb"|.{4}ftyp(hei|mif|avif)",
    sqlite=rb"SQLite format 3\0",
    database=rb".{4}Standard (Jet|ACE) DB|.{8}DUCK.\0",
    old_excel=rb"\x09[\0\x02\x04\x08][\x04\x06\x08\x10]\0.{2}[\x05\x10\0]",
    document=rb"\{\\rtf",
    arrays=rb"\x89HDF|CDF[\x01\x02\x05]|GRIB.{3}[\x01\x02]|MATLAB \d\.\d MAT|\x93NUMPY",
    nem13=rb"100,NEM13",
    arrow=rb"ARROW1\0|FEA1\0",
)
# An office file is a zip archive with one of these members.
TYPES_BY_MEMBER = frozendict(
    {
        "word/document.xml": "document",
        "ppt/presentation.xml": "document",
        "index/document.iwa": "iwork",
        "xl/workbook.xml": "workbook",
        "xl/workbook.bin": "workbook",
        "[content_types].xml": "workbook",
    }
)
# The name of the first member, which is at byte 30, identifies even a truncated workbook.
WORKBOOK_START_PATTERN = re.compile(rb"\[Content_Types]|_rels/|docProps/|xl/")
SIGNATURE_BYTES = 512
ARCHIVE_TYPES = ("zip", "gzip", "bzip2", "xz", "zstandard")
JSON_PATTERN = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[{\]])')
# Record 100, which some portals omit, or else a record 200 as far as its unit and step.
NEM12_PATTERN = re.compile(
    rb'(?i)[\s,]*"?(100"?, *"?NEM12|200"?,([^,\n]*,){6}"?[a-z]+"?,"?\d+"?(,[^\n]*)?\s+"?300"?,)'
)


def detect_file_type(data: bytes) -> str:
    """Return a key of `SIGNATURES`, "iwork", or "text" for a file that has no signature."""
    start = data[:SIGNATURE_BYTES]
    matches = (name for name, pattern in SIGNATURES.items() if re.match(pattern, start, re.DOTALL))
    file_type = next(matches, "text")
    if file_type == "workbook" and "WordDocument".encode("utf-16-le") in data:
        return "workbook" if "Workbook".encode("utf-16-le") in data else "document"
    return _detect_zip_type(data) if file_type == "zip" else file_type


def detect_text_type(data: bytes) -> str:
    """Return "json", "nem12" or "delimited" for the UTF-8 text `data`."""
    if JSON_PATTERN.match(data):
        return "json"
    return "nem12" if NEM12_PATTERN.match(data) else "delimited"


def _detect_zip_type(data: bytes) -> str:
    if match := re.match(rb"mimetypeapplication/vnd\.oasis\.opendocument\.(spread)?", data[30:99]):
        return "workbook" if match[1] else "document"
    try:
        names = {name.lower() for name in zipfile.ZipFile(BytesIO(data)).namelist()}
    except zipfile.BadZipFile, NotImplementedError, ValueError:
        return "workbook" if WORKBOOK_START_PATTERN.match(data, 30) else "zip"
    if {"mimetype", "content.xml"} <= names:
        return "workbook"
    return next((TYPES_BY_MEMBER[name] for name in TYPES_BY_MEMBER if name in names), "zip")
