"""Counts of small patterns of every shape: dense or sparse, induced or not, directed and labelled.

Each count is checked against the CPU's: a slow one on a smaller graph of the same kind.
"""

import itertools
import math
import random
import statistics
import time

import graph_writes
from graphs import published, tables
from graphs.shapes import CLIQUE_4, CYCLE_4, FIVE_VERTICES, TRIANGLE, Shape, clique, parsed
from harness.connection import CanceledError, SqlError
from lib import Bench, Peer, main, named

BY_JOIN = {"gpu_index.enable_factors": "off"}

PATIENCE = 0.5  # seconds, with a random pattern
CHECKED = 50  # of those, are also counted by the join

TARGETS = {
    parsed("4-cliques with a tail", "01 02 03 12 13 23 34"): 0.005,
    parsed("houses", "01 12 23 30 04 14"): 0.03,
    parsed("5-cycles", "01 12 23 34 40"): 0.04,
    parsed("wheels of four", "01 12 23 30 04 14 24 34"): 0.1,
    parsed("6-cycles", "01 12 23 34 45 50"): 0.25,
}


def patiently(
    bench: Bench, sql: str, patience: float, twice_below: float = 0.005
) -> tuple[float, int | None]:
    """The seconds and the count. That is None if the patience is too short, or bigint is."""
    start = time.perf_counter()
    with bench.db.configured({"statement_timeout": math.ceil(patience * 1000)}):
        try:
            first, rows = bench.db.timed(sql)
            seconds = bench.db.seconds(sql) if first < twice_below else first
        except CanceledError:
            return patience, None
        except SqlError as error:
            if "out of range" not in str(error):
                raise
            return time.perf_counter() - start, None
    return min(first, seconds), int(rows[0][0])


def check_on_cpu(bench: Bench, work: str, sql: str) -> None:
    if bench.has_gpu:
        with bench.db.configured({"gpu_index.device": "gpu"}):
            rows = bench.db.rows(sql)
        with bench.db.configured({"gpu_index.device": "cpu"}):
            bench.check(work, rows, bench.db.rows(sql))


def warm(bench: Bench, scale: int, skew: int = 57) -> str:
    table = tables.rmat(bench, scale, skew)
    bench.db.rows(f"{TRIANGLE.count(table)}; SELECT gpu_count('{table}', '()-()-()')")
    return table


def method(bench: Bench, sql: str) -> str:
    lines = (row[0].strip() for row in bench.db.rows(f"EXPLAIN (COSTS OFF) {sql}"))
    return " ".join(line for line in lines if line.startswith(("Method", "Terms")))


def time_shape(bench: Bench, shape: Shape, bound: float, variant: str = "") -> int | None:
    table, induced = warm(bench, 17), variant == "induced"
    check_on_cpu(bench, shape.name, shape.count(tables.rmat(bench, 13, 57), induced))
    seconds, count = patiently(bench, shape.count(table, induced), max(4 * bound, 0.4), 0.2)
    print(f"{shape.name} {variant}: {count}; {method(bench, shape.count(table, induced))}")
    work = f"{table}: {shape.name}"
    bench.record(work, seconds, variant=variant if count is not None else "gave up", bound=bound)
    return count


def targets(bench: Bench) -> None:
    for shape, bound in TARGETS.items():
        count = time_shape(bench, shape, bound)
        if bound < 0.1:  # the others take the join seconds
            with bench.db.configured(BY_JOIN):
                bench.check(shape.name, count, int(bench.db.value(shape.count(warm(bench, 17)))))


def five(bench: Bench) -> None:
    for variant, shape in itertools.product(("not induced", "induced"), FIVE_VERTICES):
        time_shape(bench, shape, 0.1, variant)


def cliques(bench: Bench) -> None:
    for scale, times in published.GLUMIN_MS.items():
        table = warm(bench, scale)
        for size, milliseconds in times.items():
            shape = clique(f"{size}-cliques", size)
            check_on_cpu(bench, shape.name, shape.count(tables.rmat(bench, 13, 57)))
            seconds, count = bench.count(shape.count(table), warm=False)
            print(f"{shape.name}: {count}")
            peer = Peer("GLumin", milliseconds / 1000) if bench.scale == 1 else None
            bench.record(table, seconds, peer=peer, variant=shape.name, times=4)


def mixed(bench: Bench, scale: int) -> str:
    """An R-MAT graph whose edges have random directions."""
    table = tables.rmat(bench, scale, 57)
    query = tables.randomly_directed(table, "0 AS kind")
    return tables.from_query(bench, f"{table}_mixed", query)


def quarters(bench: Bench) -> str:
    """One of four labels for each vertex."""
    ids = f"generate_series(0, {1 << tables.shrunk(bench, 18)}) i"
    kinds = f"SELECT i, hashint4(i) & 3 AS kind FROM {ids}"
    return tables.from_query(bench, "quarters", kinds, "i, kind")


def directed(bench: Bench) -> None:
    if not bench.exists(graph_writes.TABLE):
        graph_writes.payments(bench)
    for name, ring, bound in (
        ("directed triangles", "(a)->()->()->(a)", 0.0025),
        ("directed 4-cycles", "(a)->()->()->()->(a)", 0.03),
    ):
        sql = f"SELECT gpu_count('%s', '{ring}', mode => 'subgraphs')"
        check_on_cpu(bench, name, sql % mixed(bench, 17))
        bench.record(f"Payments: {name}", bench.count(sql % graph_writes.TABLE)[0], bound=bound)
    table = mixed(bench, 17)
    for name, house in (
        ("induced houses with a label", "(a)-(b)-()-()-(a)-(:1)-(b)"),
        ("induced directed houses", "(a)->(b)->()->()->(a)->()<-(b)"),
    ):
        sql = f"SELECT gpu_count('%s', '{house}', vertices => '{quarters(bench)}', induced => true)"
        check_on_cpu(bench, name, sql % mixed(bench, 11))
        bench.record(f"{table}: {name}", bench.count(sql % table)[0])
    for shape in (TRIANGLE, CLIQUE_4, clique("5-cliques", 5)):
        check_on_cpu(bench, shape.name, shape.self_join(table))
        undirected = Peer("undirected", bench.count(shape.count(table))[0])
        bench.db.rows(f"DEALLOCATE ALL; PREPARE mixed AS {shape.self_join(table)}")
        work = f"{table}: {shape.name} as a plain join"
        bench.record(work, bench.count("EXECUTE mixed")[0], peer=undirected, times=0.5)


def stray(bench: Bench) -> None:
    """Plain joins, before and after one row breaks the way in which the edges are stored."""
    edges = tables.rmat(bench, 16, 57)
    for shape, name, rows, change in (
        (CLIQUE_4, "one row reversed", "", "UPDATE {} SET src = dst, dst = src"),
        (
            CYCLE_4,
            "one reverse missing",
            f"UNION ALL SELECT dst, src FROM {edges}",
            "DELETE FROM {}",
        ),
    ):
        table = tables.from_query(bench, "stray", f"TABLE {edges} {rows}")
        bench.db.rows(f"DEALLOCATE ALL; PREPARE stray AS {shape.self_join(table)}")
        before = Peer("without it", bench.count("EXECUTE stray")[0])
        row = f"SELECT ctid FROM {table} ORDER BY hashint4(src * 31 + dst) LIMIT 1"
        bench.db.rows(f"{change.format(table)} WHERE ctid = ({row})")
        seconds = bench.count("EXECUTE stray")[0]
        bench.record(f"{edges}: {shape.name} as a plain join, {name}", seconds, peer=before)
        check_on_cpu(bench, name, shape.self_join(table))
        bench.db.rows(f"DROP TABLE {table}")


def local(bench: Bench) -> None:
    """The vertices that are in the most triangles and 4-cliques."""
    table = warm(bench, 17)
    for shape in (TRIANGLE, CLIQUE_4):
        sql = f"""SELECT v0, count(*) FROM gpu_match('%s', '{shape.pattern()}') AS m(v0 int)
                  GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"""
        check_on_cpu(bench, shape.name, sql % table)
        total = Peer("their total", bench.count(shape.count(table))[0])
        work = f"{table}: {shape.name} of each vertex, top 10"
        bench.record(work, bench.time(sql % table)[0], peer=total, times=0.5)


def listed(bench: Bench) -> None:
    table = warm(bench, 17)
    call = TRIANGLE.count(table).replace("SELECT gpu_count", "gpu_match")
    sql = f"SELECT count(v0), sum(v1) FROM {call} AS m(v0 int, v1 int, v2 int)"
    with bench.db.configured({"max_parallel_workers_per_gather": 6}):
        seconds, count = statistics.median_low(bench.count(sql, warm=False) for _ in range(5))
    bench.check("triangles", count, int(bench.db.value(TRIANGLE.count(table))))
    work = f"{table}: triangles into an aggregate"
    bench.record(work, count / seconds, "/s", variant="6 workers", bound=100e6)


def draw_pattern(draws: random.Random) -> str:
    """A random tree of 4 to 8 vertices with some more edges, directions and labels."""
    count = draws.randint(4, 8)
    edges = {(draws.randrange(b), b) for b in range(1, count)}
    edges |= set(draws.sample(list(itertools.combinations(range(count), 2)), draws.randint(0, 4)))
    labels = [f"(v{v}:{draws.randrange(4)})" for v in range(count) if draws.random() < 0.5]
    arrows = [f"(v{a}){draws.choice(('-', '->', '<-'))}(v{b})" for a, b in sorted(edges)]
    return ", ".join(labels + arrows)


def time_drawn(bench: Bench, sql: str, checked: bool) -> float:
    seconds, count = patiently(bench, sql, PATIENCE)
    if checked and count is not None and "factors" in method(bench, sql):
        with bench.db.configured(BY_JOIN):
            join_count = patiently(bench, sql, 0.025, 0)[1]
        if join_count is not None:
            bench.check(sql, count, join_count)
    return seconds


def drawn(bench: Bench) -> None:
    """On a skewed graph, where they take longer than on an even one or a grid."""
    draws = random.Random(bench.seed)
    patterns = [draw_pattern(draws) for _ in range(200)]
    sql = f"SELECT gpu_count('{{}}', '{{}}', vertices => '{quarters(bench)}', mode => 'subgraphs')"
    for pattern in patterns[:20]:
        check_on_cpu(bench, pattern, sql.format(mixed(bench, 7), pattern))
    table = mixed(bench, 13)
    times = [
        time_drawn(bench, sql.format(table, pattern), number < CHECKED)
        for number, pattern in enumerate(patterns)
    ]
    work = f"{table}: 200 random patterns"
    bench.record(work, statistics.median(times), variant="median")
    bench.record(work, max(times), variant="slowest")


SECTIONS = named(targets, five, cliques, directed, stray, local, listed, drawn)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
