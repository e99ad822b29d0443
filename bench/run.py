"""Every suite in one cluster. Name a suite, such as text, or a section, such as text.top."""

import re

import analysis
import corners
import disk
import facets
import filters
import graph
import graph_joins
import graph_patterns
import graph_rows
import graph_writes
import memory
import paths
import security
import shards
import signatures
import similarity
import sorts
import term_table
import text
import typos
import vectors
import writes
from lib import main

# The first two restart the server, which takes longer once other suites have filled its buffers.
SUITES = (
    corners,
    graph,
    graph_joins,
    paths,
    graph_patterns,
    similarity,
    signatures,
    vectors,
    text,
    analysis,
    typos,
    term_table,
    memory,
    graph_writes,
    graph_rows,
    sorts,
    shards,
    disk,
    facets,
    filters,
    security,
    writes,
)

# Sections that change the shop follow all that need it quiet. The longest comes last.
LAST = r"\w+\.changed|writes\.(?!quiet).*|memory\.huge"

if __name__ == "__main__":
    sections = {
        f"{suite.__name__}.{name}": section
        for suite in SUITES
        for name, section in suite.SECTIONS.items()
    }
    late = [name for name in sections if re.fullmatch(LAST, name)]
    for name in sorted(late, key=lambda name: name == "memory.huge"):
        sections[name] = sections.pop(name)
    need_gpu = [name for name in sections if name.startswith(("term_table.", "memory."))]
    main(__doc__, sections, need_gpu, finish=corners.summary)
