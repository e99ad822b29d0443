"""gpu_count beside GPU research systems, DuckDB and Kuzu.

At --scale 1 and --seed 1, the R-MAT counts are checked against published ones, and otherwise
against SQL self-joins or, beside a GPU, the CPU.
GPU_INDEX_DATA names a folder with SNAP's and gMatch's graphs.
"""

import statistics

from graphs import peers, published, tables
from graphs.shapes import CYCLE_4, TRIANGLE, Shape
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


def build(bench: Bench) -> None:
    table = tables.bare_rmat(bench, tables.shrunk(bench, 20), 57)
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
    """Beside the faster of DuckDB and Kuzu. Larger patterns and graphs take them many seconds."""
    table = tables.social(bench)
    work = f"{table}: triangles on the CPU"
    with bench.db.configured({"gpu_index.device": "cpu"}):
        seconds, count = bench.count(TRIANGLE.count(table))
    results = []
    if peers.installed(bench, "duckdb"):
        results.append(peers.DuckDb(bench, [table], patience=0.5).count(TRIANGLE.self_join(table)))
    if peers.installed(bench, "kuzu"):
        results.append(peers.Kuzu(bench, table, patience=0.5).count_cliques(TRIANGLE))
    times = [result.beside(bench, work, count) for result in results]
    bench.record(work, seconds, peer=min(times, key=lambda peer: peer.value, default=None), times=2)


SECTIONS = named(build, counts, labelled, cpu)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
