"""Graphs at the SQL level: plain joins, and gpu_match's rows on their way through a query."""

from lib import shared_tables
from lib.survey import Survey

PATH = "edges a JOIN edges b ON b.src = a.dst"
RING = f"{PATH} JOIN edges c ON c.src = b.dst AND c.dst = a.src"
JOINS = "B-tree joins"


def plain_joins(s: Survey) -> None:
    """The same SQL on both sides."""
    vertex = shared_tables.vertex_count(s) // 2
    known = "SELECT FROM edges k WHERE k.src = b.dst AND k.dst = a.src"
    cases = {
        "count of two-step paths": f"SELECT count(*) FROM {PATH}",
        "count of rings": f"SELECT count(*) FROM {RING}",
        "rows of rings": f"SELECT a.src, b.src, c.src FROM {RING}",
        "rings, with a fetched column": f"SELECT sum(a.label + c.label) FROM {RING}",
        "rings under a filter": f"SELECT count(*) FROM {RING} WHERE a.label < 4",
        "rings in rising order": f"SELECT count(*) FROM {RING} WHERE a.label < b.label"
        " AND b.label < c.label",
        "rings by vertex": f"SELECT a.src, count(*) FROM {RING} GROUP BY 1",
        "paths by vertex, top 10": f"SELECT a.src, count(*) FROM {PATH} GROUP BY 1"
        " ORDER BY 2 DESC, 1 LIMIT 10",
        "paths, sum of an id": f"SELECT sum(a.src) FROM {PATH}",
        "paths, distinct ids": f"SELECT count(DISTINCT b.dst) FROM {PATH}",
        "paths by a vertex's kind": f"SELECT v.kind, count(*) FROM {PATH}"
        " JOIN vertices v ON v.id = b.dst GROUP BY 1",
        "paths that EXISTS closes": f"SELECT count(*) FROM {PATH} WHERE EXISTS ({known})",
        "vertices on a ring": "SELECT count(*) FROM vertices v"
        f" WHERE EXISTS (SELECT FROM {RING} WHERE a.src = v.id)",
        "paths with an optional third step": f"SELECT count(*) FROM {PATH}"
        " LEFT JOIN edges c ON c.src = b.dst",
        "paths to a dead end": f"SELECT count(*) FROM {PATH}"
        " WHERE NOT EXISTS (SELECT FROM edges c WHERE c.src = b.dst)",
        "one vertex's edges": f"SELECT dst FROM edges WHERE src = {vertex}",
        "edges to one vertex": f"SELECT src FROM edges WHERE dst = {vertex}",
        "two steps from one vertex": f"SELECT b.dst FROM {PATH} WHERE a.src = {vertex}",
        "rings through one vertex": f"SELECT b.src, c.src FROM {RING} WHERE a.src = {vertex}",
    }
    for name, sql in cases.items():
        s.query(name, JOINS, sql)
    s.query(
        "first ten rings", JOINS, f"SELECT a.src, b.src, c.src FROM {RING} LIMIT 10", compare=len
    )


def other_tables(s: Survey) -> None:
    """Text ids, and partitions."""
    gpu, plain = ["gpu_graph (src, dst)"], ["btree (src, dst)"]
    some = f"FROM edges WHERE label < {shared_tables.LABELS // 4}"
    s.table_as("named", f"SELECT 'user' || src AS src, 'user' || dst AS dst {some}", gpu, plain)
    s.both(
        "CREATE TABLE parted (src int, dst int) PARTITION BY HASH (dst);"
        + "".join(
            f"CREATE UNLOGGED TABLE part{n} PARTITION OF parted"
            f" FOR VALUES WITH (MODULUS 8, REMAINDER {n});"
            for n in range(8)
        )
        + f"INSERT INTO parted SELECT src, dst {some}"
    )
    s.finish("parted", gpu, plain)
    for table, kind in (("named", "text ids"), ("parted", "8 partitions")):
        ring, path = RING.replace("edges", table), PATH.replace("edges", table)
        s.query(f"count of rings, {kind}", JOINS, f"SELECT count(*) FROM {ring}")
        s.query(f"rows of paths, {kind}", JOINS, f"SELECT count(a.src = b.dst) FROM {path}")


def matches(s: Survey) -> None:
    match = "gpu_match('edges', '(a)-[:0]->(b)->(c)', mode => 'homomorphisms') m(a int, c int)"
    join = f"(SELECT a.src a, b.dst c FROM {PATH} WHERE a.label = 0) m"
    for name, sql in {
        "gpu_match into an aggregate": "SELECT sum(a - c) FROM {}",
        "gpu_match into a join": "SELECT sum(kind) FROM {} JOIN vertices ON id = c",
    }.items():
        s.query(name, JOINS, sql.format(match), sql.format(join))


def survey(s: Survey) -> None:
    shared_tables.edges(s)
    shared_tables.vertices(s)
    plain_joins(s)
    other_tables(s)
    matches(s)
