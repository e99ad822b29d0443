"""Shapes that have counters of their own, and the building and patching of the Level-CSR."""

from graphs.shapes import CLIQUE_4, CYCLE_4, DIAMOND, TRIANGLE
from lib.survey import Survey

JOINS = "B-tree joins"
GPU, PLAIN = ["gpu_graph (src, dst)"], ["btree (src, dst)"]


def rising(s: Survey, name: str, pairs: str, rows: int = 0) -> None:
    """A table of the distinct edges among pairs, columns a and b of a series id, with src < dst."""
    s.table_as(
        name,
        "SELECT DISTINCT least(a, b) src, greatest(a, b) dst"
        f" FROM (SELECT {pairs} FROM generate_series(1, {rows or s.rows // 4}) id) drawn"
        " WHERE a <> b",
        GPU,
        PLAIN,
    )


def skewed(s: Survey) -> str:
    end = f"floor({s.rows // 20} * random() ^ 2)::int"
    return f"{end} a, {end} b"


def shapes(s: Survey) -> None:
    rising(s, "skewed", skewed(s))
    s.table_as("mutual", "TABLE skewed UNION ALL SELECT dst, src FROM skewed", GPU, PLAIN)
    for shape in (TRIANGLE, CLIQUE_4):
        s.query(shape.name, JOINS, shape.count("skewed"), shape.self_join("skewed"))
    for shape in (DIAMOND, CYCLE_4):
        s.query(shape.name, JOINS, shape.count("mutual"), shape.self_join("mutual"))
    s.query(
        "directed triangles with a leaf",
        JOINS,
        "SELECT gpu_count('skewed', '(a)->(b)->(c)<-(a), (c)->(d)')",
        TRIANGLE.self_join("skewed").replace(" WHERE", ", skewed t WHERE t.src = e1.dst AND"),
    )


def unusual_graphs(s: Survey) -> None:
    side = round((s.rows // 4) ** 0.5)
    graphs = {
        "a path": "id a, id + 1 b",
        "a star": "0 a, id b",
        "a complete bipartite graph": f"id % {side} a, {side} + id / {side} b",
        "a complete graph": f"id % {side} a, id / {side} b",
    }
    for number, (name, pairs) in enumerate(graphs.items()):
        table = f"unusual{number}"
        rising(s, table, pairs)
        s.query(f"triangles of {name}", JOINS, TRIANGLE.count(table), TRIANGLE.self_join(table))


def first_counts(s: Survey) -> None:
    """The first count builds the Level-CSR, and the first after a write patches it."""
    ids = {"dense": "{}", "scattered": "hashint8extended({}, 0)", "text": "md5({}::text)"}
    for name, form in ids.items():
        a, b = form.format("src"), form.format("dst")
        ends = f"least({a}, {b}) src, greatest({a}, {b}) dst"
        s.table_as(name + "_ids", f"SELECT {ends} FROM skewed", GPU, PLAIN)
        counts = TRIANGLE.count(name + "_ids"), TRIANGLE.self_join(name + "_ids")
        s.once(f"first triangles, {name} ids", JOINS, *counts)

    counts = TRIANGLE.count("dense_ids"), TRIANGLE.self_join("dense_ids")
    grow = "INSERT INTO dense_ids SELECT 0, max(dst) + 1 FROM dense_ids"
    s.once("triangles after an INSERT", JOINS, *counts, before=grow, undo="SELECT")
    shrink = "DELETE FROM dense_ids WHERE (src + dst) % 100 = 0"
    s.once("triangles after a DELETE of 1%", JOINS, *counts, before=shrink)


def survey(s: Survey) -> None:
    shapes(s)
    unusual_graphs(s)
    first_counts(s)
