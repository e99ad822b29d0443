"""The GNU Collaborative International Dictionary of English, from Debian's dict-gcide."""

import gzip
import os
import re
from pathlib import Path

PATH = Path(os.environ.get("GCIDE", "/usr/share/dictd/gcide.dict.dz"))


def entries() -> list[str]:
    """Each entry on one line, without backslashes or source tags."""
    text = gzip.decompress(PATH.read_bytes()).decode("latin1")
    found = []
    for paragraph in re.split(r"\n\n(?=\S)", text):
        if words := paragraph.replace("[1913 Webster]", "").replace("\\", " ").split():
            found.append(" ".join(words))
    return found
