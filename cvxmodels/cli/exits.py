"""How a command ends."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Exit(IntEnum):
    CERTIFIED = 0
    NOT_CERTIFIED = 1
    BAD_INPUT = 2
    FAULT = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Report(NamedTuple):
    """`text` is for standard output, and `complaint` for standard error."""

    text: str
    code: Exit = Exit.CERTIFIED
    complaint: str = ""
