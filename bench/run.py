"""Every suite in one cluster. Name a suite, such as text, or a section, such as text.top."""

import corners
import graph
import graph_joins
import graph_writes
import memory
import similarity
import term_table
import text
import vectors
import writes
from lib import main

# The first two restart the server, which takes longer once other suites have filled its buffers.
SUITES = (
    corners,
    graph,
    graph_joins,
    similarity,
    vectors,
    text,
    term_table,
    memory,
    graph_writes,
    writes,
)

# The longest.
LAST = "memory.huge"

if __name__ == "__main__":
    sections = {
        f"{suite.__name__}.{name}": section
        for suite in SUITES
        for name, section in suite.SECTIONS.items()
    }
    sections[LAST] = sections.pop(LAST)
    need_gpu = [name for name in sections if name.startswith(("term_table.", "memory."))]
    main(__doc__, sections, need_gpu, finish=corners.summary)
