"""Text search on a table that is being written, beside its times on a quiet one.

The table is the passages with a shop's columns, logged. pg_stat_statements is loaded where it is
installed, and only pgbench prepares its statements. Answers are checked against PostgreSQL's own
scans of the table under the same snapshot.
"""

import functools
import random
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.installation import PROCESSORS
from lib import Bench, main, named
from lib.tables import parts, prewarmed
from textlib import setup

TABLE = "shop"
CLIENTS = 64
UPDATES_PER_SECOND = 1000
CHANGED_PERCENT = 2
ROUNDS = 3

# Each is a statement with a place for the words, how they are joined, and the targets for one
# client after a commit and for many beside the updates.
WORK = {
    "Top 10": (f"SELECT id FROM {TABLE} ORDER BY body <#> '{{}}' LIMIT 10", " ", 0.00025, 100_000),
    "Count": (f"SELECT count(*) FROM {TABLE} WHERE body @@@ '{{}}'", " or ", 0.0003, 70_000),
    "One facet": (
        f"SELECT category, count(*) FROM {TABLE} WHERE body @@@ '{{}}' GROUP BY category",
        " or ",
        0.00045,
        None,
    ),
}


def statements(bench: Bench, work: str) -> list[str]:
    form, joint, _, _ = WORK[work]
    return [form.format(joint.join(words)) for words in queries(bench)]


@functools.cache
def queries(bench: Bench) -> list[list[str]]:
    return setup.passages(bench).queries(setup.QUERIES)


def update(row: object) -> str:
    return f"UPDATE {TABLE} SET price = (price + 1) % 10000 WHERE id = {row}"


def devices(bench: Bench) -> Sequence[str]:
    return ("auto", "cpu") if bench.has_gpu else ("cpu",)


def engine_bytes(bench: Bench) -> int:
    total = "SELECT sum(device_bytes + host_bytes) FROM gpu_index_resident"
    return int(bench.db.value(f"{total} WHERE index = '{TABLE}_gpu'::regclass") or 0)


def make_shop(bench: Bench) -> None:
    corpus = setup.passages(bench)
    if bench.has_extension("pg_stat_statements"):
        bench.preload("pg_stat_statements")
    if not bench.exists(corpus.table):
        corpus.load(bench.cluster)
    shop = f"""SELECT id, body, left(body, 40) AS title, category,
                      abs(hashint8(id) % 1000) AS brand, abs(hashint8(id + 1) % 50) AS tenant,
                      date '2020-01-01' + abs(hashint8(id + 2) % 2000) AS created,
                      abs(hashint8(id + 3) % 10000) AS price,
                      ARRAY[abs(hashint8(id + 4) % 38), abs(hashint8(id + 5) % 38)] AS tags
               FROM {corpus.table}"""
    bench.db.rows(f"CREATE TABLE {TABLE} WITH (parallel_workers = {PROCESSORS}) AS {shop} LIMIT 0")
    bench.parallel(f"INSERT INTO {TABLE} {shop} WHERE {p}" for p in parts(bench, corpus.table))
    bench.db.rows(f"CREATE UNIQUE INDEX ON {TABLE} (id)")
    bench.db.rows(f"VACUUM ANALYZE {TABLE}")
    columns = "body, title, category, brand, tenant, created, price, tags"
    prewarmed(bench, f"{TABLE}_gpu", f"{TABLE} USING gpu ({columns}) INCLUDE (id)")


def one_client(bench: Bench, work: str, device: str, commits: bool) -> float:
    """The median seconds of the work's statements, each after another session's update if asked."""
    generator = random.Random(f"{bench.seed} {work} {device}")
    rows = setup.passages(bench).rows
    times = []
    with bench.cluster.connect() as writer, bench.db.configured({"gpu_index.device": device}):
        for statement in statements(bench, work) * (1 + ROUNDS):
            if commits:
                writer.rows(update(generator.randrange(rows)))
            times.append(bench.db.seconds(statement))
            if len(times) > 20 and sum(times) > 2:
                break
    return statistics.median(times[len(times) // (1 + ROUNDS) :])


@functools.cache
def quiet_figures(bench: Bench) -> dict[tuple[str, str], float]:
    """Makes the table and measures it, then updates some rows at random and does not vacuum."""
    make_shop(bench)
    quiet = {(w, d): one_client(bench, w, d, commits=False) for d in devices(bench) for w in WORK}
    for work in ("Top 10", "Count"):
        quiet[work, "clients"] = bench.pgbench(
            statements(bench, work), CLIENTS, warm_up=1
        ).per_second
    quiet["engine", "bytes"] = engine_bytes(bench)
    chosen = f"abs(hashint8(id + 6) % 100) < {CHANGED_PERCENT}"
    bench.parallel(f"{update('id')} AND {chosen} AND id % 4 = {share}" for share in range(4))
    return quiet


def check_answers(bench: Bench) -> None:
    """Compares counts, facets and rankings with bitmap scans, which fetch each row."""
    count = f"SELECT count(*) FROM {TABLE} WHERE body @@@ '{{}}'"
    for words in queries(bench)[:4]:
        search = " or ".join(words[:2])
        facet = WORK["One facet"][0].format(search)
        checked = [count.format(search), f"{facet} ORDER BY 1"]
        checked.append(
            f"SELECT id FROM {TABLE} WHERE body @@@ '{search}' AND brand < 10"
            f" ORDER BY body <#> '{' '.join(words[:2])}', id LIMIT 10"
        )
        bench.db.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
        found = [bench.db.rows(statement) for statement in checked]
        bench.db.rows("SET LOCAL enable_indexscan = off")
        expected = [bench.db.rows(statement) for statement in checked]
        bench.db.rows("COMMIT")
        bench.check(search, found, expected)


def commits(bench: Bench) -> None:
    quiet = quiet_figures(bench)
    for device in devices(bench):
        for work, (_, _, target, _) in WORK.items():
            bench.record(
                f"{work}, {CHANGED_PERCENT}% changed, a commit before each",
                one_client(bench, work, device, commits=True),
                "s",
                ("quiet", quiet[work, device]),
                variant=device,
                bound=target if device == "auto" else 3 * quiet[work, device],
            )
    check_answers(bench)


def connections(bench: Bench) -> None:
    quiet_figures(bench)
    counts = statements(bench, "Count")
    for statement in counts:
        bench.db.rows(statement)
    times = []
    for number, statement in enumerate(counts[:15]):
        bench.db.rows(update(number))
        with bench.cluster.connect() as db:
            db.rows(statements(bench, "Top 10")[number])
            times.append(db.seconds(statement))
    bench.record(
        f"A connection's first count, {CHANGED_PERCENT}% changed", statistics.median(times)
    )


def clients(bench: Bench) -> None:
    quiet = quiet_figures(bench)
    writer = f"\\set id random(0, {setup.passages(bench).rows - 1})\n{update(':id')}"
    write = functools.partial(bench.pgbench, [writer], 4, warm_up=1, rate=UPDATES_PER_SECOND)
    bench.record(f"{UPDATES_PER_SECOND:,} updates/s alone, p99", write().p99)
    with ThreadPoolExecutor(1) as pool:
        for work in ("Top 10", "Count"):
            writing = pool.submit(write)
            rate = bench.pgbench(statements(bench, work), CLIENTS, warm_up=1).per_second
            used = engine_bytes(bench)
            written = writing.result()
            name = f"{work}, {CLIENTS} clients beside {UPDATES_PER_SECOND:,} updates/s"
            bench.record(name, rate, "/s", ("quiet", quiet[work, "clients"]), bound=WORK[work][3])
            bench.record(name, written.per_second, "/s", variant="updates")
            bench.record(name, written.p99, variant="updates' p99")
            base = quiet["engine", "bytes"]
            bench.record(
                name, used, "B", ("quiet", base), variant="engine memory", bound=1.5 * base
            )
        writing = pool.submit(write)
        while not writing.done():
            check_answers(bench)
        writing.result()


SECTIONS = named(commits, connections, clients)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
