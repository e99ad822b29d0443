"""The GNU Collaborative International Dictionary of English, from Debian's dict-gcide."""

import functools
import gzip
import os
import re
from pathlib import Path

PATH = Path(os.environ.get("GCIDE", "/usr/share/dictd/gcide.dict.dz"))


@functools.cache
def entries() -> list[str]:
    """Each entry on one line, without backslashes or source tags."""
    text = gzip.decompress(PATH.read_bytes()).decode("latin1")
    found = []
    for paragraph in re.split(r"\n\n(?=\S)", text):
        if words := paragraph.replace("[1913 Webster]", "").replace("\\", " ").split():
            found.append(" ".join(words))
    return found


@functools.cache
def sentences() -> list[str]:
    pieces = re.split(r"(?<=[a-z]{3}\.) |\n", "\n".join(entries()))
    return [piece for piece in pieces if 30 < len(piece) < 200]


def long_words(text: str) -> list[str]:
    return re.findall(r"\b[a-z]{4,}\b", text)
