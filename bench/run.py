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
from graphs import published, tables
from lib import Bench, main
from lib.programs import built
from textlib import setup, shop, tantivy_shop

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

# Sections that change the shop follow all that need it quiet.
LAST = r"\w+\.changed|writes\.(?!quiet).*"

# These would not fit ten minutes, and run only when they are named.
APART = r"memory\.(huge|threshold)|vectors\.(huge|sparse)|term_table\..*|shards\..*"


def rmat_graphs(bench: Bench) -> None:
    for scale, skew in published.RMAT:
        tables.rmat(bench, scale, skew)


def large_tables(bench: Bench) -> None:
    """Sections make what they lack. Much of that work is serial, so a whole run overlaps it."""
    built("rmat")
    tables.rmat(bench, 20, 57)
    setup.load(bench, setup.passages(bench))
    bench.together(
        lambda own: (shop.make(own), tantivy_shop.load(own)),
        paths.timed_payments,
        paths.weighted_rmat,
        rmat_graphs,
        graph.halving_labels,
        lambda own: graph_patterns.mixed(own, 20),
        vectors.with_pgvector(vectors.fill_dense),
    )
    bench.db.rows("CHECKPOINT")


if __name__ == "__main__":
    sections = {
        f"{suite.__name__}.{name}": section
        for suite in SUITES
        for name, section in suite.SECTIONS.items()
    }
    # The corners restart the server, which takes longer once large tables have filled its buffers.
    first = {name: section for name, section in sections.items() if name.startswith("corners.")}
    sections = first | {"tables": large_tables} | sections
    for name in [name for name in sections if re.fullmatch(LAST, name)]:
        sections[name] = sections.pop(name)
    need_gpu = [name for name in sections if name.startswith(("term_table.", "memory."))]
    apart = [name for name in sections if re.fullmatch(APART, name)]
    main(__doc__, sections, need_gpu, finish=corners.summary, apart=apart)
