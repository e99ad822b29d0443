"""Paths, components and ranks, beside the plain SQL that computes the same."""

from lib import shared_tables
from lib.survey import Survey

RECURSION = "recursive query"
ROUNDS = 3


def levels(start: int, depth: int, kind: str = "UNION") -> str:
    return f"""WITH RECURSIVE reached (id, steps) AS (SELECT {start}, 0 {kind}
        SELECT dst, steps + 1 FROM reached JOIN edges ON src = id WHERE steps < {depth})"""


def shortest(s: Survey, start: int, goal: int) -> None:
    s.query(
        "gpu_shortest_paths, up to 3 steps",
        RECURSION,
        f"SELECT id, steps FROM gpu_shortest_paths('edges', {start}, max_steps => 3)",
        f"{levels(start, 3)} SELECT id, min(steps) FROM reached GROUP BY id",
    )
    least = f"{levels(start, 6)} SELECT min(steps) FROM reached WHERE id = {goal}"
    pair = f"gpu_shortest_paths('edges', {start}, ARRAY[{goal}], max_steps => 6)"
    s.query("gpu_shortest_paths, one pair", RECURSION, f"SELECT min(steps) FROM {pair}", least)
    s.query(
        "Cypher's shortestPath",
        RECURSION,
        "SELECT min(cardinality(p) - 1)"
        " FROM gpu_match('edges', 'p = shortestPath((a)-[*..6]->(b))',"
        f""" mode => 'cypher', bind => '{{"a": {start}, "b": {goal}}}') AS m(p int[])""",
        least,
    )


def recursions(s: Survey, start: int) -> None:
    for depth in (1, 3):
        s.query(
            f"WITH RECURSIVE to depth {depth}", RECURSION, f"{levels(start, depth)} TABLE reached"
        )

    # Without loops, a walk of up to three edges repeats one only by going there and back.
    walks = f"{levels(start, 3, 'UNION ALL')} SELECT count(*) - 1"
    back = f"edges a JOIN edges b ON (b.src, b.dst) = (a.dst, a.src) WHERE a.src = {start}"
    s.query(
        "Cypher's trails of 1 to 3 edges",
        RECURSION,
        "SELECT gpu_count('edges', '(a)-[*1..3]->(b)', mode => 'cypher',"
        f""" bind => '{{"a": {start}}}')""",
        f"{walks} - (SELECT count(*) FROM {back}) FROM reached",
    )


def with_columns(s: Survey, start: int) -> None:
    """A quarter of the edges, with a number that serves as a weight and as a time."""
    s.table_as(
        "roads",
        "SELECT src, dst, 1 + (hashint4(src - dst) & 1023) AS km FROM edges WHERE label < 2",
        ["gpu_graph (src, dst) INCLUDE (km)"],
        ["btree (src, dst)"],
    )
    walks = f"""WITH RECURSIVE walks (id, steps, cost, last) AS (SELECT {start}, 0, 0, 0 UNION ALL
        SELECT dst, steps + 1, cost + km, km FROM walks JOIN roads ON src = id WHERE steps < 3"""
    s.query(
        "gpu_shortest_paths with weights, up to 3 steps",
        RECURSION,
        "SELECT id, cost"
        f" FROM gpu_shortest_paths('roads', {start}, weight => 'km', max_steps => 3)",
        f"{walks}) SELECT id, min(cost) FROM walks GROUP BY id",
    )
    match = "gpu_match('roads', '{}', mode => 'cypher') AS m(a int, {}) WHERE a = " + str(start)
    s.query(
        "Cypher's paths in time order",
        RECURSION,
        "SELECT b FROM " + match.format("(a)-[*1..3 ORDER BY km]->(b)", "b int"),
        f"{walks} AND km > last) SELECT id FROM walks WHERE steps > 0",
    )
    s.query(
        "Cypher's edge variables",
        "B-tree joins",
        "SELECT (r).km + (t).km FROM " + match.format("(a)-[r]->()-[t]->()", "r roads, t roads"),
        f"SELECT r.km + t.km FROM roads r JOIN roads t ON t.src = r.dst WHERE r.src = {start}",
    )


def components(s: Survey) -> None:
    s.query(
        "gpu_components, the size of one",
        RECURSION,
        "SELECT count(*) FROM gpu_components('edges') AS c(id int, component int)"
        " WHERE component = 0",
        """WITH RECURSIVE reached (id) AS (SELECT 0 UNION SELECT far FROM reached JOIN
               (SELECT src, dst FROM edges UNION ALL SELECT dst, src FROM edges) e (near, far)
               ON near = id)
           SELECT count(*) FROM reached""",
    )


def ranks(s: Survey) -> None:
    rounds = "".join(
        f""", r{n + 1} AS (
            SELECT id, degree, coalesce(got, 0) + (1 - sum(got) OVER ()) / count(*) OVER () AS rank
            FROM r0 LEFT JOIN (SELECT dst AS id, 0.85 * sum(rank / degree) AS got
                               FROM r{n} JOIN edges ON src = id GROUP BY dst) passed USING (id))"""
        for n in range(ROUNDS)
    )
    best = "ORDER BY rank DESC LIMIT 3"
    s.query(
        f"gpu_pagerank, {ROUNDS} rounds",
        "plain SQL",
        f"SELECT id FROM gpu_pagerank('edges', iterations => {ROUNDS})"
        f" AS r(id int, rank float8) {best}",
        f"""WITH r0 AS (SELECT id, sum(leaves) AS degree, 1::float8 / count(*) OVER () AS rank
                FROM (SELECT src, 1 FROM edges UNION ALL SELECT dst, 0 FROM edges) e (id, leaves)
                GROUP BY id){rounds}
            SELECT id FROM r{ROUNDS} {best}""",
    )


def survey(s: Survey) -> None:
    shared_tables.edges(s)
    start, goal = s.random.sample(range(shared_tables.vertex_count(s)), 2)
    shortest(s, start, goal)
    recursions(s, start)
    with_columns(s, start // 100)
    components(s)
    ranks(s)
