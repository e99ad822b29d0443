"""The general join behind gpu_match and gpu_count, beside self-joins and recursive queries."""

import itertools
import json
import re

from lib import shared_tables
from lib.survey import Survey

JOINS = "B-tree joins"
RECURSION = "recursive query"


def self_join(pattern: str, bind: dict[str, list[int]], distinct: bool = True) -> str:
    """The FROM and WHERE of a pattern of directed edges such as (a:1)->(b), (b)-[:2]->(c)."""
    tables: list[str] = []
    tests: list[str] = []
    columns: dict[str, str] = {}
    vertex = r"\((\w)(?::(\d))?\)"
    for edge in re.finditer(rf"(?={vertex}-(?:\[:(\d)\]-)?>{vertex})", pattern):
        source, source_kind, label, target, target_kind = edge.groups()
        alias = f"e{len(tables)}"
        tables.append(f"edges {alias}")
        tests += [f"{alias}.label = {label}"] if label else []
        for name, kind, end in ((source, source_kind, "src"), (target, target_kind, "dst")):
            if columns.setdefault(name, f"{alias}.{end}") != f"{alias}.{end}":
                tests.append(f"{alias}.{end} = {columns[name]}")
            elif kind:
                tables.append(f"vertices {name}")
                tests.append(f"{name}.id = {alias}.{end} AND {name}.kind = {kind}")
    tests += [f"{columns[name]} = ANY (ARRAY{ids})" for name, ids in bind.items()]
    if distinct:
        tests += [f"{a} <> {b}" for a, b in itertools.combinations(columns.values(), 2)]
    return f"FROM {', '.join(tables)} WHERE {' AND '.join(tests) or 'true'}"


def arguments(pattern: str, bind: dict[str, list[int]], table: str = "edges") -> str:
    labelled = ", vertices => 'vertices'" if re.search(r"\(\w:", pattern) else ""
    return f"'{table}', '{pattern}'{labelled}" + (f", bind => '{json.dumps(bind)}'" if bind else "")


def count(s: Survey, name: str, pattern: str, **bind: list[int]) -> None:
    ours = f"SELECT gpu_count({arguments(pattern, bind)})"
    s.query(name, JOINS, ours, f"SELECT count(*) {self_join(pattern, bind)}")


def some_vertices(s: Survey, number: int) -> list[int]:
    return s.random.sample(range(shared_tables.vertex_count(s)), number)


def whole_graph(s: Survey) -> None:
    count(s, "directed 4-cycles", "(a)->(b)->(c)->(d)->(a)")
    count(s, "two paths of 2 edges between the same ends", "(a)->(b)->(d), (a)->(c)->(d)")
    count(s, "triangles with vertex labels", "(a:0)->(b:1)->(c:2)->(a)")
    hexagon = "(a)-[:0]->(b)-[:1]->(c)-[:2]->(d)-[:3]->(e)-[:4]->(f)-[:5]->(a)"
    count(s, "6-cycles with edge labels", hexagon)
    count(s, "directed 4-cliques", "(a)->(b)->(c)->(d), (a)->(c), (b)->(d), (a)->(d)")
    count(s, "trees with edge labels", "(a)-[:0]->(b)-[:1]->(c), (a)-[:2]->(d)-[:3]->(e)")
    walks = "(a)->(b)->(c)->(d)"
    s.query(
        "homomorphisms of a path",
        JOINS,
        f"SELECT gpu_count({arguments(walks, {})}, mode => 'homomorphisms')",
        f"SELECT count(*) {self_join(walks, {}, distinct=False)}",
    )


def induced(s: Survey) -> None:
    pattern = "(a)-[:0]->(b)-[:1]->(c)"
    a, b, c = "e0.src", "e0.dst", "e1.dst"
    absent = (
        f"NOT EXISTS (SELECT FROM edges x WHERE (x.src, x.dst) = ({source}, {target}))"
        for source, target in ((b, a), (c, b), (a, c), (c, a))
    )
    s.query(
        "induced paths of 3 vertices",
        JOINS,
        f"SELECT gpu_count({arguments(pattern, {})}, induced => true)",
        f"SELECT count(*) {self_join(pattern, {})} AND {' AND '.join(absent)}",
    )


def near_a_vertex(s: Survey) -> None:
    count(s, "two hops into one vertex", "(c)->(b)->(a)", a=some_vertices(s, 1))
    count(s, "4-cycles through one vertex", "(a)->(b)->(c)->(d)->(a)", a=some_vertices(s, 1))
    count(s, "triangles through a hub", "(a)->(b)->(c)->(a)", a=[0])
    count(s, "two hops from 100 vertices", "(a)->(b)->(c)", a=some_vertices(s, 100))


def first_rows(s: Survey) -> None:
    for name, pattern in (("paths", "(a)->(b)->(c)->(d)"), ("triangles", "(a)->(b)->(c)->(a)")):
        ours = f"SELECT a FROM gpu_match({arguments(pattern, {})}) AS m(a int) LIMIT 10"
        theirs = f"SELECT e0.src {self_join(pattern, {})} LIMIT 10"
        s.query(f"first 10 {name}", JOINS, ours, theirs, compare=len)


def reach(table: str, starts: list[int], hops: int | None) -> str:
    """A recursive query for the pairs (start, id) of a walk of 1 to so many hops."""
    first, onward, more = (
        (", 1 AS hops", ", hops + 1", f"hops < {hops}") if hops else ("", "", "true")
    )
    return f"""WITH RECURSIVE reached AS (
        SELECT src AS start, dst AS id{first} FROM {table} WHERE src = ANY (ARRAY{starts})
        UNION SELECT start, dst{onward} FROM reached JOIN {table} ON src = id WHERE {more})"""


def count_reach(s: Survey, name: str, table: str, starts: list[int], hops: int | None) -> None:
    pattern = f"(a)-[*1..{hops or ''}]->(b)" if hops else "(a)-[*]->(b)"
    theirs = "SELECT count(*) FROM (SELECT DISTINCT start, id FROM reached WHERE id <> start) pairs"
    ours = f"SELECT gpu_count({arguments(pattern, {'a': starts}, table)})"
    s.query(name, RECURSION, ours, f"{reach(table, starts, hops)} {theirs}")


def paths(s: Survey) -> None:
    count_reach(s, "reach of 100 vertices in 1 to 3 steps", "edges", some_vertices(s, 100), 3)
    count_reach(s, "all that one vertex reaches", "edges", [1], None)
    starts = some_vertices(s, 20)
    s.query(
        "which of 20 vertices lie on a cycle of up to 3 edges",
        RECURSION,
        f"SELECT a FROM gpu_match({arguments('(a)-[*..3]->(a)', {'a': starts})}) AS m(a int)",
        f"{reach('edges', starts, 3)} SELECT DISTINCT id FROM reached WHERE id = start",
    )
    start, goal = some_vertices(s, 2)
    s.query(
        "whether one vertex reaches another",
        RECURSION,
        f"SELECT gpu_count({arguments('(a)-[*]->(b)', {'a': [start], 'b': [goal]})}) > 0",
        f"{reach('edges', [start], None)} SELECT EXISTS (SELECT FROM reached WHERE id = {goal})",
    )
    s.table(
        "chain",
        "id AS src, id + 1 AS dst",
        ["gpu_graph (src, dst)"],
        ["btree (src, dst)"],
        rows=s.rows // 10,
    )
    count_reach(s, "all of a long chain", "chain", [1], None)


def survey(s: Survey) -> None:
    shared_tables.edges(s)
    shared_tables.vertices(s)
    for part in (whole_graph, induced, near_a_vertex, first_rows, paths):
        part(s)
