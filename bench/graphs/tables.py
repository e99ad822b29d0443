"""Makes the benchmarks' tables, each when it is first asked for."""

import lzma
import math
import os
from pathlib import Path

from harness.installation import DATA, SERVER_USER
from lib import Bench
from lib.programs import run_program


def add_graph_index(bench: Bench, table: str, columns: str = "src, dst") -> str:
    if not bench.exists(f"{table}_graph"):
        bench.db.rows(f"CREATE INDEX {table}_graph ON {table} USING gpu_graph ({columns})")
    return table


def add_btree(bench: Bench, table: str) -> str:
    if not bench.exists(f"{table}_btree"):
        bench.db.rows(f"CREATE INDEX {table}_btree ON {table} (src, dst)")
    return table


def shrunk(bench: Bench, scale: int) -> int:
    """An R-MAT scale, lowered by --scale."""
    return max(scale + round(math.log2(bench.scale)), 6)


def bare_rmat(bench: Bench, scale: int, skew: int, weighted: bool = False) -> str:
    """A frozen table of sorted R-MAT edges, each once with src < dst.

    Only a weighted one is logged, as a table must be that is read beside a writer.
    """
    table = f"{'weighted' if weighted else 'rmat'}_{scale}_{skew}"
    if bench.exists(table):
        return table
    with bench.cluster.connect() as creator:
        columns = "src int, dst int, weight int" if weighted else "src int, dst int"
        creator.rows(f"CREATE {'' if weighted else 'UNLOGGED'} TABLE {table} ({columns})")
        path = bench.cluster.data / creator.value("SELECT pg_relation_filepath($1)", table)
    run_program("rmat", scale, skew, bench.seed, path, *(["weighted"] if weighted else []))
    for file in path.parent.glob(f"{path.name}[._]*"):
        os.chown(file, SERVER_USER.pw_uid, SERVER_USER.pw_gid)
    bench.db.rows(f"ANALYZE {table}")
    return table


def rmat(bench: Bench, scale: int, skew: int) -> str:
    return add_graph_index(bench, bare_rmat(bench, shrunk(bench, scale), skew))


def from_query(bench: Bench, table: str, query: str, columns: str = "src, dst") -> str:
    if not bench.exists(table):
        bench.db.rows(f"CREATE UNLOGGED TABLE {table} AS {query}")
        bench.db.rows(f"VACUUM ANALYZE {table}")
    return add_graph_index(bench, table, columns)


def randomly_directed(table: str, column: str) -> str:
    """A query for a table's edges, half of them reversed, with one more column."""
    kept = "hashint4(src * 31 + dst) % 2 = 0"
    return f"""SELECT CASE WHEN {kept} THEN src ELSE dst END AS src,
                      CASE WHEN {kept} THEN dst ELSE src END AS dst, {column} FROM {table}"""


def from_file(bench: Bench, table: str, file: Path, tag: bytes = b"") -> str:
    """The first two numbers of each line of an xz file that starts with tag."""
    if not bench.exists(table):
        lines = lzma.decompress(file.read_bytes()).splitlines()
        pairs = (line[len(tag) :].split()[:2] for line in lines if line.startswith(tag))
        bench.db.rows(f"CREATE TABLE {table} (src int, dst int)")
        bench.db.copy(f"COPY {table} FROM STDIN", [b"\n".join(map(b"\t".join, pairs)) + b"\n"])
        bench.db.rows(f"VACUUM ANALYZE {table}")
    return add_graph_index(bench, table)


def social(bench: Bench) -> str:
    """SNAP's facebook graph or, without the public data or at a small scale, one like it."""
    file = DATA / "snap" / "facebook_combined.txt.xz"
    if file.exists() and bench.scale >= 1:
        return from_file(bench, "facebook", file)
    return rmat(bench, 13, 57)
