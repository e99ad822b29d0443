"""Graphs at the SQL level: plain joins, and gpu_match's rows on their way through a query."""

from lib import shared_tables
from lib.survey import Survey

JOINS = "B-tree joins"


def path(table: str = "edges") -> str:
    return f"{table} a JOIN {table} b ON b.src = a.dst"


def ring(table: str = "edges") -> str:
    return f"{path(table)} JOIN {table} c ON c.src = b.dst AND c.dst = a.src"


def make_tables(s: Survey) -> None:
    """An eighth of the edges, for cases that read every match: plain, named, and partitioned."""
    gpu, plain = ["gpu_graph (src, dst)"], ["btree (src, dst)"]
    some = f"FROM edges WHERE label < {shared_tables.LABELS // 8}"
    s.table_as("timed", f"SELECT src, dst, hashint4(src - dst) & 1023 AS at {some}", gpu, plain)
    s.table_as("paid", "TABLE timed", ["gpu_graph (src, dst) INCLUDE (at)"], plain)
    s.table_as("named", "SELECT 'user' || src AS src, 'user' || dst AS dst FROM timed", gpu, plain)
    s.both(
        "CREATE TABLE parted (src int, dst int) PARTITION BY HASH (dst);"
        + "".join(
            f"CREATE UNLOGGED TABLE part{n} PARTITION OF parted"
            f" FOR VALUES WITH (MODULUS 8, REMAINDER {n});"
            for n in range(8)
        )
        + "INSERT INTO parted SELECT src, dst FROM timed"
    )
    s.finish("parted", gpu, plain)


def whole_tables(s: Survey) -> None:
    timed = ring("timed")
    cases = {
        "count of rings": f"SELECT count(*) FROM {ring()}",
        "count of rings, text ids": f"SELECT count(*) FROM {ring('named')}",
        "count of rings, 8 partitions": f"SELECT count(*) FROM {ring('parted')}",
        "rings with fetched columns": f"SELECT sum(a.at + c.at) FROM {timed}",
        "rings under a filter": f"SELECT count(*) FROM {timed} WHERE a.at < 500",
        "rings in time order": f"SELECT count(*) FROM {timed} WHERE a.at < b.at AND b.at < c.at",
        "rings in time order, included": f"SELECT count(*) FROM {ring('paid')}"
        " WHERE a.at < b.at AND b.at < c.at",
        "sums by vertex, included, top 10": f"SELECT a.src, sum(b.at) FROM {path('paid')}"
        " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
        "vertices on a ring, by EXISTS": "SELECT count(*) FROM vertices v"
        f" WHERE EXISTS (SELECT FROM {timed} WHERE a.src = v.id)",
        "paths by a vertex's kind": f"SELECT v.kind, count(*) FROM {path('timed')}"
        " JOIN vertices v ON v.id = b.dst GROUP BY 1",
        "distinct ends of paths": f"SELECT count(DISTINCT b.dst) FROM {path('timed')}",
        "paths with an optional step": f"SELECT count(*) FROM {path()}"
        " LEFT JOIN edges c ON c.src = b.dst",
        "every path into an aggregate, text ids": "SELECT count(a.src = b.dst)"
        f" FROM {path('named')}",
    }
    for name, sql in cases.items():
        s.query(name, JOINS, sql)
    s.query("first ten rings", JOINS, f"SELECT a.src, b.src FROM {ring()} LIMIT 10", compare=len)


def few_vertices(s: Survey) -> None:
    vertex = shared_tables.vertex_count(s) // 2
    cases = {
        "edges from one vertex": f"SELECT dst FROM edges WHERE src = {vertex}",
        "edges to one vertex": f"SELECT src FROM edges WHERE dst = {vertex}",
        "edges from 20 outer rows": "SELECT dst"
        f" FROM generate_series({vertex + 1}, {vertex + 20}) id JOIN edges ON src = id",
        "two steps from one vertex": f"SELECT b.dst FROM {path()} WHERE a.src = {vertex}",
        "two steps to one vertex": f"SELECT a.src FROM {path()} WHERE b.dst = {vertex}",
    }
    for name, sql in cases.items():
        s.query(name, JOINS, sql)


def matches(s: Survey) -> None:
    match = "gpu_match('timed', '(a)->(b)->(c)', mode => 'homomorphisms') m(a int, c int)"
    join = f"(SELECT a.src a, b.dst c FROM {path('timed')}) m"
    for name, sql in {
        "gpu_match into an aggregate": "SELECT sum(a - c) FROM {}",
        "gpu_match by vertex, top 10": "SELECT a, count(*) FROM {} GROUP BY 1"
        " ORDER BY 2 DESC, 1 LIMIT 10",
        "gpu_match into a join": "SELECT sum(kind) FROM {} JOIN vertices ON id = c",
    }.items():
        s.query(name, JOINS, sql.format(match), sql.format(join))


def survey(s: Survey) -> None:
    shared_tables.edges(s)
    shared_tables.vertices(s)
    make_tables(s)
    whole_tables(s)
    few_vertices(s)
    matches(s)
