"""gpu_count and gpu_match beside GPU research systems, self-joins, DuckDB and Kuzu.

At --scale 1 and --seed 1, the R-MAT counts are checked against published ones, and otherwise
against SQL self-joins or, beside a GPU, the CPU.
GPU_INDEX_DATA names a folder with SNAP's and gMatch's graphs.
"""

import json
import random
import statistics

from graphs import peers, published, tables
from graphs.shapes import CLIQUE_4, CYCLE_4, TRIANGLE, Shape
from harness.installation import DATA
from lib import Bench, Peer, main, named
from lib.tables import build as build_index


def is_published(bench: Bench) -> bool:
    return bench.scale == 1 and bench.seed == 1


def check_unpublished(bench: Bench, shape: Shape, table: str, count: int) -> None:
    """Against a self-join where that takes seconds, and otherwise against the CPU."""
    if shape is TRIANGLE and bench.scale < 0.05:
        peers.postgres(bench, shape.self_join(table)).beside(bench, shape.name, count)
    elif bench.has_gpu:
        with bench.db.configured({"gpu_index.device": "cpu"}):
            bench.check(shape.name, count, int(bench.db.value(shape.count(table))))


def counts(bench: Bench) -> None:
    if (table := tables.social(bench)) == "facebook":
        for shape, (expected, milliseconds) in published.FACEBOOK.items():
            seconds, count = bench.count(shape.count(table))
            bench.check(shape.name, count, expected)
            bench.record(table, seconds, peer=("G2Miner", milliseconds / 1000), variant=shape.name)
    gains = []
    for (scale, skew), shapes in published.RMAT.items():
        table = tables.rmat(bench, scale, skew)
        for shape, (expected, milliseconds) in shapes.items():
            seconds, count = bench.count(shape.count(table))
            if not is_published(bench):
                check_unpublished(bench, shape, table, count)
                bench.record(table, seconds, variant=shape.name)
                continue
            bench.check(f"{table}: {shape.name}", count, expected)
            peer, times = Peer("G2Miner", milliseconds / 1000), 20 if shape is CYCLE_4 else 1
            bench.record(table, seconds, peer=peer, variant=shape.name, times=times)
            gains += [] if shape is CYCLE_4 else [peer.value / seconds]
    if gains:
        mean = statistics.geometric_mean(gains)
        bench.record("R-MAT triangles, cliques and diamonds: mean gain", mean, "x", bound=2)


def github_counts(bench: Bench) -> list[tuple[str, int]]:
    """gMatch's labelled patterns as statements, with their counts."""
    folder = DATA / "github"
    if not folder.exists():
        print(f"skipped: {folder} is absent")
        return []
    tables.from_file(bench, "github", folder / "data.graph.xz", b"e")
    tables.from_file(bench, "github_labels", folder / "data.graph.xz", b"v")
    cases = []
    for number, count in enumerate((folder / "expected_output.txt").read_text().split()):
        text = (folder / "query_graph" / f"Q_{number}.graph").read_text()
        pattern = ", ".join(
            f"(v{a}:{b})" if kind == "v" else f"(v{a})-(v{b})"
            for kind, a, b, *_ in map(str.split, text.strip().splitlines()[1:])
        )
        sql = f"SELECT gpu_count('github', '{pattern}', vertices => 'github_labels')"
        cases.append((sql, int(count)))
    return cases if bench.scale >= 1 else cases[:12]


def labelled(bench: Bench) -> None:
    ours = []
    for number, (sql, expected) in enumerate(github_counts(bench)):
        seconds, count = bench.count(sql)
        bench.check(f"Q_{number}", count, expected)
        ours.append(seconds)
    if not ours:
        return
    print("Each in µs:", *(round(seconds * 1e6) for seconds in ours))
    theirs = [milliseconds / 1000 for milliseconds in published.GITHUB_MS[: len(ours)]]
    mean, their_mean = statistics.geometric_mean(ours), statistics.geometric_mean(theirs)
    bench.record(
        f"github: {len(ours)} labelled patterns, mean", mean, peer=("gMatch", their_mean), times=3
    )
    for words, number in (
        ("with the least gain", min(range(len(ours)), key=lambda n: theirs[n] / ours[n])),
        ("the slowest", ours.index(max(ours))),
    ):
        work = f"github: Q_{number}, {words}"
        bench.record(work, ours[number], peer=("gMatch", theirs[number]), times=1)


def rows(bench: Bench) -> None:
    table = tables.social(bench)
    call = TRIANGLE.count(table).replace("SELECT gpu_count", "gpu_match")
    seconds, count = bench.count(
        f"SELECT count(v0), sum(v1) FROM {call} AS m(v0 int, v1 int, v2 int)"
    )
    bench.check("triangles", count, int(bench.db.value(TRIANGLE.count(table))))
    bench.record(f"{table}: triangles into an aggregate", count / seconds, "/s", bound=20e6)
    table = tables.rmat(bench, 18, 57)
    sql = f"SELECT * FROM gpu_match('{table}', '(a)-()-()-()-(e)') AS m(a int, e int) LIMIT 10"
    bench.record(f"{table}: first 10 paths of 5 vertices", bench.time(sql)[0])


def hops(bench: Bench) -> None:
    table = tables.add_btree(bench, tables.rmat(bench, 18, 45))
    ours = f"""SELECT count(c) FROM gpu_match('{table}', '(a)->(b)->(c)',
               bind => jsonb_build_object('a', :start::int)) AS m(c int)"""
    theirs = f"""SELECT count(y.dst) FROM {table} x JOIN {table} y ON y.src = x.dst
                 WHERE x.src = :start"""
    vertices = 2 ** tables.shrunk(bench, 18)
    with bench.db.configured({"gpu_index.enable_join": "off"}):
        for start in random.Random(bench.seed).sample(range(vertices), 50):
            got, joined = (bench.db.rows(q.replace(":start", str(start))) for q in (ours, theirs))
            bench.check(f"two hops from {start}", got, joined)
    pick = f"\\set start random(0, {vertices - 1})\n"
    for clients, words in ((1, "one client"), (64, "64 clients")):
        rate = bench.pgbench([pick + ours], clients, warm_up=1).per_second
        joined_rate = bench.pgbench(
            [pick + theirs], clients, "gpu_index.enable_join=off", warm_up=1
        )
        peer = ("B-tree", joined_rate.per_second)
        bench.record(f"Two hops from one vertex, {words}", rate, "/s", peer, times=1)


def writes(bench: Bench) -> None:
    table = tables.rmat(bench, 20, 57)
    clean = bench.count(TRIANGLE.count(table))[0]
    vertex = f"random() * {2 ** tables.shrunk(bench, 20)}"
    times = []
    for _ in range(3):
        bench.db.rows(f"""
            INSERT INTO {table} SELECT {vertex}, {vertex} FROM generate_series(1, 10000);
            DELETE FROM {table} WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM {table} TABLESAMPLE BERNOULLI (1) ORDER BY random() LIMIT 1000
            ))""")
        seconds, count = bench.db.timed(TRIANGLE.count(table))
        times.append(seconds)
    bench.db.rows(f"REINDEX INDEX {table}_graph")
    bench.check("triangles after writes", count, bench.db.rows(TRIANGLE.count(table)))
    work = f"{table}: triangles after 10,000 inserts, 1,000 deletes"
    bench.record(work, statistics.median(times), peer=("clean", clean), bound=2 * clean + 0.02)
    bench.db.rows(f"DROP TABLE {table}")


def build(bench: Bench) -> None:
    table = tables.bare_rmat(bench, tables.shrunk(bench, 22), 45)
    bench.db.rows(f"DROP INDEX IF EXISTS {table}_graph")
    ours = build_index(bench, f"{table}_graph", f"{table} USING gpu_graph (src, dst)")
    their_seconds = their_size = None
    if bench.peers:
        theirs = build_index(bench, "compared", f"{table} (src, dst)")
        bench.db.rows("DROP INDEX compared")
        their_seconds, their_size = Peer("B-tree", theirs.seconds), Peer("B-tree", theirs.size)
    bench.record(f"{table}: build", ours.seconds, "s", their_seconds, times=1)
    bench.record(f"{table}: size", ours.size, "B", their_size, times=2)
    bench.restart()
    seconds, first = bench.db.timed(TRIANGLE.count(table))
    bench.check("first query", first, bench.db.rows(TRIANGLE.count(table)))
    bench.record(f"{table}: triangles, first query after a restart", seconds, bound=2)


def cpu(bench: Bench) -> None:
    for table in (tables.social(bench), tables.rmat(bench, 18, 57)):
        duckdb = (
            peers.DuckDb(bench, [table], patience=0.5) if peers.installed(bench, "duckdb") else None
        )
        kuzu = peers.Kuzu(bench, table, patience=0.5) if peers.installed(bench, "kuzu") else None
        for shape in (TRIANGLE, CLIQUE_4):
            work = f"{table}: {shape.name} on the CPU"
            with bench.db.configured({"gpu_index.device": "cpu"}):
                seconds, count = bench.count(shape.count(table))
            results = [duckdb.count(shape.self_join(table))] if duckdb else []
            results += [kuzu.count_cliques(shape)] if kuzu else []
            times = [result.beside(bench, work, count) for result in results]
            bench.record(
                work, seconds, peer=min(times, key=lambda peer: peer.value, default=None), times=2
            )


def candidates(bench: Bench, sql: str, stage: str) -> int:
    plan = json.loads(bench.db.value(f"EXPLAIN (FORMAT JSON) {sql}"))[0]["Plan"]
    return sum(step[stage] for step in plan["Steps"])


def house_with_a_rare_label(bench: Bench) -> dict[str, str]:
    """Each label has half as many vertices as the one before."""
    table = tables.rmat(bench, 22, 45)
    label = "floor(ln(4096::float8 / ((hashint4(i) & 4095) + 1)) / ln(2::float8))::int"
    ids = f"generate_series(0, {1 << tables.shrunk(bench, 22)}) i"
    kinds = f"SELECT i AS id, {label} AS label FROM {ids}"
    tables.from_query(bench, "kinds", kinds, "id, label")
    house = "(a:6)-(b:1)-(c:0)-(d:2)-(a), (b)-(e:3)-(c)"
    count = f"SELECT gpu_count('{table}', '{house}', vertices => 'kinds')"
    return {f"{table}: labelled houses": count}


def stages(bench: Bench) -> None:
    """What Level-CSR buys over one task for each vertex, and what refinement removes."""
    table = tables.rmat(bench, 18, 57)
    tailed = f"SELECT gpu_count('{table}', '(a)->(b)->(c)<-(a), (c)->(d)')"
    cases = {f"{table}: triangles": TRIANGLE.count(table), f"{table}: tailed triangles": tailed}
    github = github_counts(bench)
    labelled = {f"github: Q_{number}": github[number][0] for number in (6, 11) if github}
    for work, sql in (cases | labelled | house_with_a_rare_label(bench)).items():
        seconds, count = bench.count(sql)
        bench.record(work, seconds, variant="default")
        for setting in ("enable_levels", "enable_refinement"):
            with bench.db.configured({f"gpu_index.{setting}": "off", "statement_timeout": "5s"}):
                seconds, same = bench.count(sql)
            bench.check(work, count, same)
            bench.record(work, seconds, variant=f"{setting} off")
        if work not in cases:
            kept = candidates(bench, sql, "Refined") / candidates(bench, sql, "Screened")
            bench.record(work, 100 - 100 * kept, "%", variant="candidates refined away")


SECTIONS = named(build, counts, labelled, rows, hops, writes, cpu, stages)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
