"""Shortest paths, components and PageRank, beside the GAP suite's times, Kuzu and pgRouting.

Each answer is checked against the other device's, and against what a pattern or the table says.
"""

import functools
import json
import math
import random
import statistics

import graph_writes
from graphs import peers, published, tables
from lib import Bench, Peer, main, named
from lib.tables import parts

WEIGHTED = "src, dst) INCLUDE (weight"
WEIGHT = "weight => 'weight'"
PAIRS = 50
SOURCES = 8


def devices(bench: Bench) -> tuple[str, ...]:
    return ("auto", "cpu") if bench.has_gpu else ("cpu",)


def weighted_rmat(bench: Bench) -> str:
    """R-MAT's edges with weights from 1 to 255."""
    table = tables.bare_rmat(bench, tables.shrunk(bench, 22), 57, weighted=True)
    return tables.add_graph_index(bench, table, WEIGHTED)


@functools.cache
def connected(bench: Bench) -> list[int]:
    """Vertices drawn evenly from the largest component, as GAP draws its sources."""
    table = weighted_rmat(bench)
    start = bench.db.value(f"SELECT src FROM {table} TABLESAMPLE SYSTEM (5) REPEATABLE (1) LIMIT 1")
    drawn = random.Random(bench.seed).sample(range(1 << tables.shrunk(bench, 22)), 8 * PAIRS)
    found = bench.db.rows(f"SELECT id FROM {search(table, start, f'targets => ARRAY{drawn}')}")
    return sorted((int(row[0]) for row in found), key=drawn.index)


def search(table: str, source: object, *arguments: str) -> str:
    listed = ", ".join([f"'{table}'", str(source), "direction => 'both'", *arguments])
    return f"gpu_shortest_paths({listed})"


def on_each_device(
    bench: Bench,
    work: str,
    sql: str | list[str],
    target: float | None = None,
    gap: str = "",
    other: peers.Result | None = None,
) -> list[str]:
    """Records the mean time on each device, and returns the first row, on which all agree."""
    peer = Peer("GAP", published.GAP_MS[gap] / 1000) if gap and bench.scale == 1 else None
    answers = []
    for device in devices(bench):
        with bench.db.configured({"gpu_index.device": device}):
            timed = [bench.time(each) for each in ([sql] if isinstance(sql, str) else sql)]
        seconds, rows = statistics.fmean(seconds for seconds, _ in timed), timed[0][1]
        bound = target if device == "auto" else peer.value if peer else None
        beside = other.beside(bench, work, int(rows[0][0])) if other else peer
        bench.record(work, seconds, peer=beside, variant=device, bound=bound)
        answers += [rows for _, rows in timed]
    bench.check(f"{work} on both devices", answers, [answers[0]] * len(answers))
    return list(answers[0][0])


def distances(bench: Bench) -> None:
    table, source = weighted_rmat(bench), connected(bench)[0]
    steps, costs = search(table, source), search(table, source, WEIGHT)
    pattern = f"""SELECT gpu_count('{table}', '(a)-[*0..]-(b)', bind => '{{"a": {source}}}')"""
    within_reach = [bench.db.value(pattern)]
    sources = connected(bench)[:SOURCES]
    for work, calls, target, gap in (
        ("Steps from one vertex to all", [search(table, each) for each in sources], 0.0006, "bfs"),
        (
            "Weighted distances from one vertex",
            [search(table, each, WEIGHT) for each in sources[:3]],
            0.01,
            "sssp",
        ),
    ):
        counts = [f"SELECT count(*) FROM {call}" for call in calls]
        bench.check(work, on_each_device(bench, work, counts, target, gap), within_reach)
    grouped = f"SELECT steps, count(*) FROM {steps} GROUP BY 1 ORDER BY 1"
    on_each_device(bench, "Vertices at each number of steps", grouped)
    for work, call, column in (("Mean steps", steps, "steps"), ("Mean distance", costs, "cost")):
        seconds, rows = bench.time(f"SELECT avg({column}) FROM {call}")
        listed = bench.db.rows(
            f"SELECT avg({column}) FROM (SELECT {column} FROM {call} OFFSET 0) s"
        )
        bench.check(work, rows, listed)
        bench.record(f"{work} from one vertex", seconds, variant="auto")


def route(table: str, source: object, target: object, *arguments: str) -> str:
    call = search(table, source, f"targets => ARRAY[{target}]", *arguments)
    return f"SELECT cost, to_json(path) FROM {call}"


def check_route(bench: Bench, table: str, ends: tuple[int, int], cost: float, *more: str) -> None:
    """With two targets, a search runs from one end only."""
    whole = search(table, ends[0], f"targets => ARRAY{list(ends)}", *more)
    bench.check("a route's cost", cost, float(bench.db.value(f"SELECT max(cost) FROM {whole}")))


def time_routes(
    bench: Bench, table: str, ends: list[tuple[int, int]], *arguments: str
) -> tuple[float, list[float]]:
    """The median seconds, and the costs. That of the first is checked by a whole search."""
    times, costs = [], []
    for source, target in ends:
        bench.db.rows(route(table, source, target, *arguments))
        seconds, rows = bench.db.timed(route(table, source, target, *arguments))
        path = json.loads(rows[0][1])
        bench.check("the ends of a route", (path[0], path[-1]), (source, target))
        times.append(seconds)
        costs.append(float(rows[0][0]))
    check_route(bench, table, ends[0], costs[0], *arguments)
    return statistics.median(times), costs


def pairs(bench: Bench) -> None:
    table, vertices = weighted_rmat(bench), connected(bench)
    ends = list(zip(vertices[:PAIRS], vertices[::-1], strict=False))
    work = "Shortest path between two vertices, with its route"
    bench.record(work, time_routes(bench, table, ends)[0], variant="auto", bound=0.0002)
    seconds = time_routes(bench, table, ends[:15], WEIGHT)[0]
    bench.record("The same by weight", seconds, variant="auto")
    picks = "".join(f"\\set {end} random(1, {len(vertices)})\n" for end in "st")
    listed = f"('{{{','.join(map(str, vertices))}}}'::int[])"
    rate = bench.pgbench([picks + route(table, f"{listed}[:s]", f"{listed}[:t]")], 64, warm_up=1)
    bench.record(f"{work}, 64 clients", rate.per_second, "/s", variant="auto", bound=100_000)


def largest_components(table: str) -> str:
    components = f"gpu_components('{table}') AS c(id int, component int)"
    return f"SELECT count(*), component FROM {components} GROUP BY 2 ORDER BY 1 DESC, 2 LIMIT 10"


def whole(bench: Bench) -> None:
    table = weighted_rmat(bench)
    sql = largest_components(table)
    largest = on_each_device(bench, "The 10 largest components", sql, 0.002, "cc")
    sql = f"SELECT count(*), min(id) FROM {search(table, connected(bench)[0])}"
    bench.check("the largest component", largest, list(bench.db.rows(sql)[0]))
    ranks = f"gpu_pagerank('{table}', direction => 'both') AS r(id int, rank float8)"
    sql = f"SELECT * FROM {ranks} ORDER BY 2 DESC, 1 LIMIT 10"
    on_each_device(bench, "PageRank, 20 rounds, top 10", sql, 0.011, "pr")
    total = bench.db.value(f"SELECT sum(rank)::numeric(9, 6) FROM {ranks}")
    bench.check("the sum of the ranks", total, "1.000000")


def changed(bench: Bench) -> None:
    """1% of the edges get another end, and are not vacuumed. It is the graph's last section."""
    table, vertices = weighted_rmat(bench), connected(bench)
    steps = f"SELECT count(*) FROM {search(table, vertices[0])}"
    costs = f"SELECT count(*) FROM {search(table, vertices[0], WEIGHT)}"
    ranks = f"gpu_pagerank('{table}', direction => 'both') AS r(id int, rank float8)"
    pair = route(table, vertices[0], vertices[-1])
    cases = {
        "Steps from one vertex to all": steps,
        "Weighted distances from one vertex": costs,
        "Shortest path between two vertices, with its route": pair,
        "The 10 largest components": largest_components(table),
        "PageRank, 20 rounds, top 10": f"SELECT * FROM {ranks} ORDER BY 2 DESC LIMIT 10",
    }
    quiet = {work: Peer("quiet", bench.time(sql)[0]) for work, sql in cases.items()}
    moved = f"(dst * 31::bigint + weight) % {1 << tables.shrunk(bench, 22)}"
    bench.parallel(
        f"UPDATE {table} SET dst = {moved} WHERE hashint4(src # dst) % 100 = 0 AND {part}"
        for part in parts(bench, table)
    )
    for work, sql in cases.items():
        seconds = graph_writes.after_commits(bench, sql, vertices, table, ", 1")
        bench.record(f"{work}, 1% changed, a commit before each", seconds, peer=quiet[work])
    with bench.db.configured({"gpu_index.device": "cpu"}):
        expected = bench.db.rows(steps)
    bench.check("reach after writes", [bench.db.rows(steps), bench.db.rows(costs)], [expected] * 2)


def beside_kuzu(bench: Bench) -> None:
    """On the CPU, over a graph that Kuzu loads in a second."""
    if not peers.installed(bench, "kuzu"):
        return
    table = tables.bare_rmat(bench, min(tables.shrunk(bench, 22), 15), 57, weighted=True)
    tables.add_graph_index(bench, table, WEIGHTED)
    kuzu = peers.Kuzu(bench, table, peers.PATIENCE, ", weight INT32")
    kuzu.session.execute("CALL project_graph('G', ['V'], ['E'])")
    [(source, target)] = bench.db.rows(f"SELECT min(src), max(dst) FROM {table}")
    start = f"MATCH (a:V {{id: {source}}})"
    for work, sql, query in (
        (
            "Steps from one vertex to all",
            f"sum(steps) FROM {search(table, source)}",
            f"{start}-[e:E* SHORTEST]-(b:V) RETURN sum(length(e))",
        ),
        (
            "Weighted distances from one vertex",
            f"sum(cost) FROM {search(table, source, WEIGHT)}",
            f"{start}-[e:E* WSHORTEST(weight)]-(b:V) RETURN sum(cost(e))",
        ),
        (
            "Shortest path between two vertices, with its route",
            f"cardinality(path) FROM {search(table, source, f'targets => ARRAY[{target}]')}",
            f"{start}-[e:E* SHORTEST]-(b:V {{id: {target}}}) RETURN size(nodes(e)) + 2",
        ),
        (
            "Components",
            f"count(DISTINCT component) FROM gpu_components('{table}') c (id int, component int)",
            "CALL weakly_connected_components('G') RETURN count(DISTINCT group_id)",
        ),
        (
            "PageRank, 20 rounds, the first vertex",
            f"id FROM gpu_pagerank('{table}') r (id int, rank float8) ORDER BY rank DESC LIMIT 1",
            "CALL page_rank('G', maxIterations := 20, tolerance := 0.0) "
            "RETURN node.id ORDER BY rank DESC LIMIT 1",
        ),
        (
            "Recursive reachability",
            f"* FROM ({reached(table, int(source))}) r",
            f"{start}-[:E* SHORTEST]->(b:V) RETURN count(*) + 1",
        ),
    ):
        with bench.db.configured({"gpu_index.device": "cpu"}):
            seconds, count = bench.count(f"SELECT {sql}")
        bench.record(work, seconds, peer=kuzu.count(query).beside(bench, work, count), times=2)


def pgrouting(bench: Bench, ends: tuple[int, int], cost: float) -> Peer | None:
    if not (bench.peers and bench.has_extension("pgrouting")):
        return None
    bench.db.rows("CREATE EXTENSION IF NOT EXISTS pgrouting CASCADE")
    edges = "SELECT number AS id, src AS source, dst AS target, weight AS cost FROM roads"

    # pgr_bdDijkstra can miss the cheapest path.
    seconds, rows = bench.db.timed(
        f"SELECT max(agg_cost) FROM pgr_dijkstra('{edges}', {ends[0]}, {ends[1]}, false)"
    )
    bench.check("the cost beside pgRouting's", cost, float(rows[0][0]))
    return Peer("pgRouting", seconds)


def grid_side(bench: Bench) -> int:
    return round(1000 * math.sqrt(bench.scale))


def road_grid(bench: Bench) -> str:
    """A square grid, with weights from 1 to 100."""
    side = grid_side(bench)
    grid = f"""SELECT 2 * v + down AS number, v AS src, v + step AS dst,
                      1 + (hashint4(2 * v + down) & 2147483647) % 100 AS weight
               FROM generate_series(0, {side * side - 1}) v,
                    (VALUES (0, 1), (1, {side})) s (down, step)
               WHERE v + step < {side * side} AND (down = 1 OR v % {side} < {side - 1})"""
    return tables.from_query(bench, "roads", grid, WEIGHTED)


def roads(bench: Bench) -> None:
    table, side = road_grid(bench), grid_side(bench)
    generator = random.Random(bench.seed)
    ends = [(generator.randrange(side * side), generator.randrange(side * side)) for _ in range(9)]
    work = f"One pair on a grid of {side * side:,} vertices, by weight"
    seconds, costs = time_routes(bench, table, ends, WEIGHT)
    bench.record(f"{work}, the first few", seconds, variant="auto")
    for _ in range(8):
        bench.db.rows(route(table, 0, side * side - 1, WEIGHT))
    seconds, same = time_routes(bench, table, ends, WEIGHT)
    bench.check(work, same, costs)
    cost, median = sorted(zip(costs, ends, strict=True))[len(ends) // 2]
    peer = pgrouting(bench, median, cost)
    bench.record(work, seconds, peer=peer, variant="auto", times=50)
    if bench.has_gpu:
        with bench.db.configured({"gpu_index.device": "gpu"}):
            seconds, same = time_routes(bench, table, [median], WEIGHT)
        bench.check(work, same, [cost])
        bench.record(work, seconds, variant="gpu")
    times = []
    for page, (source, target) in enumerate(ends):
        bench.db.rows(f"UPDATE {table} SET weight = 101 - weight WHERE ctid = '({9 * page},1)'")
        seconds, rows = bench.db.timed(route(table, source, target, WEIGHT))
        times.append(seconds)
    check_route(bench, table, ends[-1], float(rows[0][0]), WEIGHT)
    seconds = statistics.median(times)
    bench.record(f"{work}, a commit before each", seconds, peer=peer, variant="auto", times=50)


def timed_payments(bench: Bench) -> str:
    """A copy of the payments whose index includes the other columns."""
    if not bench.exists(graph_writes.TABLE):
        graph_writes.payments(bench)
    if not bench.exists("trail"):
        bench.db.rows(f"CREATE UNLOGGED TABLE trail (LIKE {graph_writes.TABLE})")
        bench.parallel(
            f"INSERT INTO trail SELECT * FROM {graph_writes.TABLE} WHERE {part}"
            for part in parts(bench, graph_writes.TABLE)
        )
        bench.db.rows("VACUUM ANALYZE trail")
    return tables.add_graph_index(bench, "trail", "src, dst) INCLUDE (amount, at")


def reached(table: str, start: int, wanted: str = "count(*)", where: str = "true") -> str:
    step = f"SELECT e.dst FROM r JOIN {table} e ON e.src = r.id WHERE {where}"
    return f"WITH RECURSIVE r (id) AS (SELECT {start} UNION {step}) SELECT {wanted} FROM r"


def recursion(bench: Bench) -> None:
    table, start = timed_payments(bench), graph_writes.busy_accounts(bench, 1)[0]
    schema = f"CREATE TABLE {table} (src int, dst int, amount int, moment timestamptz)"
    duckdb = peers.DuckDb(bench, [table], schema) if peers.installed(bench, "duckdb") else None
    levels = f"""WITH RECURSIVE r (id, depth) AS (SELECT {start}, 0 UNION
                     SELECT e.dst, depth + 1 FROM r JOIN {table} e ON e.src = r.id WHERE depth < 3)
                 SELECT count(*) FROM r"""
    for work, sql, target in (
        ("WITH RECURSIVE: how many accounts one reaches", reached(table, start), 0.002),
        ("Those by payments above 1,000", reached(table, start, where="amount > 1000"), None),
        ("Those accounts, into a sum", reached(table, start, "sum(id)"), None),
        ("Accounts and depths up to 3", levels, None),
    ):
        other = (duckdb.count(sql) if duckdb else peers.postgres(bench, sql)) if target else None
        on_each_device(bench, work, sql, target, other=other)
    pattern = graph_writes.bound("(a)-[*0..]->(b)", start, table)
    bench.check("reach", bench.db.rows(reached(table, start)), bench.db.rows(pattern))
    constants = (f"amount > {1000 + number}" for number in range(1, 6))
    seconds = statistics.median(bench.db.seconds(reached(table, start, where=c)) for c in constants)
    bench.record("Those by payments above a new amount each time", seconds, variant="auto")


def tree(bench: Bench, rows: int) -> str:
    edges = f"SELECT n / 4 AS src, n AS dst FROM generate_series(1, {rows}) n"
    return tables.add_btree(bench, tables.from_query(bench, "tree", edges))


def small_recursion(bench: Bench) -> None:
    """Subtrees in a table that also has a B-tree. Like a join, none may be 1.2 times slower."""
    rows = round(1e6 * bench.scale)
    table = tree(bench, rows)
    for size in (10, 300, 3000):
        sql = reached(table, max(rows // size, 1), "sum(id)")
        times: dict[str, list[float]] = {"on": [], "off": []}
        answers = set()

        # In turns, since a few microseconds are less than the machine drifts by.
        for setting in ["on", "off"] * 5:
            with bench.db.configured({"gpu_index.enable_join": setting}):
                answers.add(bench.db.value(sql))
                times[setting] += [bench.db.seconds(sql) for _ in range(10)]
        bench.check("the different sums of a subtree", len(answers), 1)
        seconds, plain = map(statistics.median, times.values())
        work = f"WITH RECURSIVE: a subtree of about {size:,} rows"
        bench.record(work, seconds, peer=("B-tree", plain), variant="auto", times=1 / 1.2)


def cypher(bench: Bench) -> None:
    """Each count is checked by a plain join that says the same, or by gpu_shortest_paths."""
    table, (start, end) = timed_payments(bench), graph_writes.busy_accounts(bench, 2)
    hops = f"{table} a JOIN {table} b ON b.src = a.dst"
    trail = f"""SELECT count(*) FROM {hops} AND b.at > a.at JOIN {table} c ON c.src = b.dst
                AND c.at > b.at AND c.at <= a.at + interval '7 days'"""
    back = f"SELECT count(*) FROM {hops} AND b.dst = a.src AND b.at > a.at"
    shortest = f"gpu_shortest_paths('{table}', {start}, ARRAY[{end}])"
    week = "ORDER BY at WITHIN ''7 days''"
    for work, pattern, rest, plain in (
        (
            "payments that come back later",
            "(a)-[r]->(b)-[s]->(a)",
            f"(r {table}, s {table}) WHERE (s).at > (r).at",
            back,
        ),
        (
            "trails of 3 from one account, in time order within a week",
            f"(a)-[*3 {week}]->(b)",
            f"(a int) WHERE a = {start}",
            f"{trail} WHERE a.src = {start}",
        ),
        (
            "all rings of 3 in time order within a week",
            f"(a)-[*3 {week}]->(a)",
            "(a int)",
            f"{trail} WHERE c.dst = a.src",
        ),
    ):
        sql = f"SELECT count(*) FROM gpu_match('{table}', '{pattern}', mode => 'cypher') m {rest}"
        seconds, count = bench.count(sql)
        theirs, expected = bench.count(plain)
        bench.check(work, count, expected)
        bench.record(f"Cypher: {work}", seconds, peer=("plain join", theirs), variant="auto")
    bind = f"""mode => 'cypher', bind => '{{"a": {start}, "b": {end}}}'"""
    for selector in ("shortestPath", "allShortestPaths"):
        call = f"gpu_match('{table}', 'p = {selector}((a)-[*]->(b))', {bind}) m (p int[])"
        seconds, rows = bench.time(f"SELECT DISTINCT cardinality(p) - 1 FROM {call}")
        bench.check(selector, rows, bench.db.rows(f"SELECT steps FROM {shortest}"))
        bench.record(f"Cypher: {selector} between two accounts", seconds, variant="auto")
    for way, pattern in (("from", "(a)-[*10]->(b)"), ("to", "(b)-[*10]->(a)")):
        call = f"gpu_match('{table}', 'p = {pattern}', mode => 'cypher') m (a int, p int[])"
        seconds, rows = bench.time(f"SELECT cardinality(p) FROM {call} WHERE a = {start} LIMIT 100")
        bench.check("long paths", [row[0] for row in rows], ["11"] * 100)
        bench.record(
            f"Cypher: the first 100 paths of 10 {way} one account", seconds, variant="auto"
        )


SECTIONS = named(
    distances, pairs, whole, changed, beside_kuzu, roads, recursion, cypher, small_recursion
)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
