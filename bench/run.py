"""Every suite in one cluster. Name a suite, such as text, or a section, such as text.top."""

import re
from concurrent.futures import ThreadPoolExecutor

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
    memory,
    text,
    analysis,
    typos,
    sorts,
    facets,
    filters,
    graph_writes,
    graph_rows,
    security,
    writes,
    disk,
    shards,
    term_table,
)

# These restart the server. After the large tables, the engine would have to load those again.
FIRST = r"corners\..*|graph\.build"

# Sections that change the shop or the payments follow all that need them quiet.
LAST = r"(?!paths)\w+\.changed|writes\.(?!quiet).*"

# These would not fit ten minutes, and run only when they are named.
APART = r"memory\.(huge|threshold)|vectors\.(huge|sparse)|graph_joins\.lsqb|(term_table|shards)\..*"


def rmat_graphs(bench: Bench) -> None:
    for scale, skew in published.RMAT:
        tables.rmat(bench, scale, skew)


def shop_and_tantivy(bench: Bench) -> None:
    shop.fill(bench)
    with ThreadPoolExecutor(1) as pool:
        peer = pool.submit(tantivy_shop.load, bench)
        shop.make(bench)
        peer.result()


def vectors_and_pytorch(bench: Bench) -> None:
    vectors.with_pgvector(vectors.fill_dense)(bench)
    vectors.load_pytorch(bench)


def large_tables(bench: Bench) -> None:
    """Sections make what they lack. Much of that work is serial, so a whole run overlaps it."""
    tables.rmat(bench, 20, 57)
    setup.texts(bench)
    shop.draw_passages(bench)
    bench.together(
        shop_and_tantivy,
        paths.timed_payments,
        paths.weighted_rmat,
        paths.road_grid,
        rmat_graphs,
        memory.vertex_labels,
        vectors_and_pytorch,
    )
    bench.db.rows("CHECKPOINT")


if __name__ == "__main__":
    sections = {
        f"{suite.__name__}.{name}": section
        for suite in SUITES
        for name, section in suite.SECTIONS.items()
    }
    first = {name: section for name, section in sections.items() if re.fullmatch(FIRST, name)}
    sections = first | {"tables": large_tables} | sections
    for name in [name for name in sections if re.fullmatch(LAST, name)]:
        sections[name] = sections.pop(name)
    need_gpu = [name for name in sections if name.startswith(("term_table.", "memory."))]
    apart = [name for name in sections if re.fullmatch(APART, name)]
    main(__doc__, sections, need_gpu, finish=corners.summary, apart=apart)
