"""From a file to its bytes and its text, within stated limits."""

import bz2
import gzip
import io
import lzma
import os
import re
import unicodedata
import zlib
from collections.abc import Callable
from typing import IO, Any

from .. import memory
from ..atomic import FilePath
from .options import InputFile

MAX_BYTES = 2**31  # after unpacking
MAX_LINE_BYTES = 2**24
MAX_LINES = 100_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 300_000_000
HELD_BYTES = 2**28  # a longer file is measured before it is held, so that refusing it takes little memory
COPIES = 4  # of a file, in memory at once while it is read
TREES = ("XML", "GML", "Pajek")  # libraries hold these as many small objects, so they may be half as long
PACKED: dict[bytes, Callable[..., Any]] = {rb"\x1f\x8b": gzip.open, rb"BZh\d[1\x17]": bz2.open, rb"\xfd7zXZ": lzma.open}

# How the formats other than a table begin, after any comments
_COMMENTS = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s*+[#%].*+)*+\s*+"
FORMATS = {
    "SciPy .npz": rb"PK\x03\x04",
    "Parquet": rb"PAR1[\x00-\x1f]",
    "Matrix Market": rb"(?i:(?:.*+\n){0,30}?.{0,9}%\s*MatrixMarket\W)",
    "XML": _COMMENTS + rb"<(?:\?xml|!|(?:\w+:)?(?:graphml|gexf))",
    "GML": _COMMENTS + rb'(?:(?!graph\b)\w++\s++(?:"[^"]*+"|[\d.]++)\s*+)*+graph\s*+\[',
    "Pajek": _COMMENTS + rb"(?i:\*(?:network|vertices)\s)",
    "DOT": _COMMENTS + rb"(?://.*+\s*+)*+(?:strict )?(?:di)?graph\b[^{,;\t]{0,100}\{(?!['}])",
    "DIMACS": rb"(?:c\b.*+\s*+)*+p +[a-z]+ +\d+ +\d+\s",
    "JSON": _COMMENTS + rb'(?:\[\s*+)?\{\s*+"',
}


def read_bytes(file: InputFile, path: FilePath) -> bytes:
    """The content of a file or pipe, unpacked if it is gzip, bzip2 or xz. Its format goes into `file.reading`."""
    try:
        with open(path, "rb") as raw:
            file.limit("bytes", os.fstat(raw.fileno()).st_size, MAX_BYTES)
            unpack = next((unpack for start, unpack in PACKED.items() if re.match(start, raw.peek(8))), None)
            return _within_limits(file, unpack(raw) if unpack else raw, raw.seekable())
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if cause := getattr(error, "strerror", None):
            raise file.error(None, f"cannot read it ({cause})", "Check the path") from error
        raise file.error(None, f"the packed data is damaged or cut short ({error})", "Fetch it again") from error


def _within_limits(file: InputFile, stream: IO[bytes], can_rewind: bool) -> bytes:
    held = io.BytesIO()
    size = lines = cells = 0
    while chunk := stream.read(MAX_LINE_BYTES):
        if not size:
            start = chunk[:100_000].replace(b"\0", b"")  # so that UTF-16 begins as UTF-8 does
            file.reading.format = next((name for name, begins in FORMATS.items() if re.match(begins, start)), "table")
            delimiter = max(b",;\t|", key=start.count)
        size += len(chunk)
        file.limit("bytes", size, MAX_BYTES // 2 if file.reading.format in TREES else MAX_BYTES)
        if file.reading.format in ("table", "Matrix Market", "Pajek"):
            line_ends = chunk.count(b"\n") or chunk.count(b"\r")
            if not line_ends and len(chunk) == MAX_LINE_BYTES:
                raise file.error(lines + 1, f"the line is over {MAX_LINE_BYTES:,} bytes long", "Give a table")
            lines += line_ends
            cells += chunk.count(delimiter)
            file.limit("lines", lines, MAX_LINES)
            file.limit("cells", cells, MAX_CELLS)
        if size <= HELD_BYTES or not can_rewind:
            held.write(chunk)
    if held.tell() == size:
        return held.getvalue()
    held.close()
    memory.require(COPIES * size, f"reading {file.reading.file}", "use a part of the data")
    stream.seek(0)
    return stream.read(size)


def decode(file: InputFile, data: bytes) -> str:
    """The text, in Unicode's composed form, with no byte-order mark and with \\n for every line end."""
    encoding = file.options.encoding
    remedy = f"Name the file's encoding with {file.flag('encoding')}, such as cp1252 or utf-16"
    try:
        text = data.decode(encoding)
    except LookupError as error:
        raise file.error(None, f"there is no text encoding {encoding!r}", remedy) from error
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise file.error(line, f"byte {error.object[error.start]:#04x} is not {encoding}", remedy) from error
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise file.error(text.count("\n", 0, text.index("\0")) + 1, f"a NUL byte is not {encoding} text", remedy)
    return unicodedata.normalize("NFC", text.replace("\ufeff", ""))
