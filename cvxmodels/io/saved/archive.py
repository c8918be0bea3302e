"""The container: a ZIP file of `solution.json`, numbered `.npy` arrays and a checksum."""

from __future__ import annotations

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from typing import IO, Any, TypeAlias

import numpy as np

from cvxmodels import __version__
from cvxmodels.errors import Error, InvalidInput, NotCertified
from cvxmodels.io.files import FilePath, as_path, replacing
from cvxmodels.numerics.arrays import Array
from cvxmodels.numerics.machine import require_memory

Document: TypeAlias = dict[str, Any]  # as `json` reads and writes it

FORMAT = 2
WRITER = f"cvxmodels {__version__}"
_DOCUMENT, _CHECKSUM = "solution.json", "sha256"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def write(path: FilePath, document: Document, arrays: Sequence[Array]) -> None:
    head = {"format": FORMAT, "written_by": WRITER}
    text = json.dumps(head | document, allow_nan=False).encode()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        digests = [_add(archive, _DOCUMENT, text)]
        for k, values in enumerate(arrays):
            np.save(content := io.BytesIO(), values, allow_pickle=False)
            digests.append(_add(archive, f"{k}.npy", content.getbuffer()))
        _add(archive, _CHECKSUM, _checksum(digests))


def read(path: FilePath) -> tuple[Document, list[Array]]:
    """The document and its arrays, from a whole and unaltered file of a known format."""
    try:
        with open(as_path(path), "rb") as file:
            return _read(path, file if file.seekable() else io.BytesIO(file.read()))
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror or error}.") from None


def _read(path: FilePath, file: IO[bytes]) -> tuple[Document, list[Array]]:
    if not b"PK".startswith(file.read(2)):
        raise _foreign(path)
    try:
        with zipfile.ZipFile(file) as archive:
            if _DOCUMENT not in archive.namelist():
                raise _foreign(path)
            # An array is held three times: as bytes, as an array, and as the problem's copy.
            unpacked = sum(member.file_size for member in archive.infolist())
            size = 3.0 * unpacked + 30.0 * archive.getinfo(_DOCUMENT).file_size
            require_memory(size, f"Opening {path}", "Open it on a larger machine.")
            document = json.loads(text := _member(archive, _DOCUMENT))
            _require_known_format(path, document)
            digests, arrays = [hashlib.sha256(text).digest()], []
            for k in range(len(archive.infolist()) - 2):
                digests.append(hashlib.sha256(content := _member(archive, f"{k}.npy")).digest())
                arrays.append(_array(content))
            checksum = _member(archive, _CHECKSUM)
    except Error:
        raise
    except Exception as error:  # ZIP, zlib, JSON and NumPy each report damage in many ways.
        raise InvalidInput(
            f"{path} is truncated or damaged ({str(error)[:200]}). Copy or save it again."
        ) from error
    if checksum.strip() != _checksum(digests):
        raise NotCertified(f"{path} was altered after it was saved: its checksum differs.", None)
    return document, arrays


def _require_known_format(path: FilePath, document: object) -> None:
    found = document.get("format") if isinstance(document, dict) else None
    if type(found) is not int or found < 1:
        raise _foreign(path)
    if found > FORMAT:
        raise InvalidInput(
            f"{path} is in format {found}, which is newer than the format {FORMAT} that cvxmodels "
            f"{__version__} reads. Upgrade cvxmodels."
        )


def _foreign(path: FilePath) -> InvalidInput:
    return InvalidInput(
        f"{path} is not a saved solution. Give a file written by solution.save or by --save."
    )


def _add(archive: zipfile.ZipFile, name: str, content: bytes | memoryview) -> bytes:
    # Compress only what shrinks: on most real data, deflating takes longer than the solve.
    sample = content[-(2**16) :]
    shrinks = len(zlib.compress(sample, 1)) < len(sample) / 2
    archive.writestr(zipfile.ZipInfo(name), content, _METHODS[shrinks], compresslevel=1)
    return hashlib.sha256(content).digest()


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in _METHODS:
        raise ValueError(f"{name} is packed by an unknown method")
    with archive.open(member) as stream:
        # Without a count, all of the stream would be inflated, whatever size it declares.
        return stream.read(member.file_size)


def _array(content: bytes) -> Array:
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array has an unknown header")
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufcUSmM" or not dtype.itemsize:
        raise ValueError(f"an array has the type {dtype}")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError("an array does not have the size that it declares")
    if max(shape, default=0) > max(len(content), 2**20):
        raise ValueError("an empty array declares a huge shape")
    values = np.load(io.BytesIO(content), allow_pickle=False)
    return values.astype(dtype.newbyteorder("="), copy=False)


def _checksum(digests: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(digests)).hexdigest().encode()
