"""Patterns on a table of payments that is being written, beside their times on a quiet one.

The table is logged, pg_stat_statements is loaded where it is installed, and only pgbench prepares
its statements. Lookups are checked against scans of the table under the same snapshot, and the
larger patterns against an index that is built afresh. Each section leaves the table quiet.
"""

import itertools
import random
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager

from graphs import tables
from graphs.shapes import CLIQUE_4, TRIANGLE
from harness.installation import PROCESSORS
from lib import Bench, main, named
from lib.bench import Load
from lib.tables import parts

TABLE = "pay"
CLIENTS = 64
WRITES_PER_SECOND = 1000

# A series has so many commits, but lasts from the one time to the other in its statements.
COMMITS = 60
FEWEST_SECONDS, MOST_SECONDS = 0.05, 0.5

# Each series of commits must delete rows that the earlier ones have left.
SERIES = itertools.count()


def bound(pattern: str, account: object, table: str = TABLE) -> str:
    return f"SELECT gpu_count('{table}', '{pattern}', bind => jsonb_build_object('a', {account}))"


def payers(account: object) -> str:
    return bound("(a)<-(b)", f"{account}::int")


def two_hops(account: object) -> str:
    return bound("(a)<-(b)<-(c)", f"{account}::int")


def reach(account: int) -> str:
    return bound("(a)-[*]->(b)", account)


def payment(source: object, target: object) -> str:
    return f"INSERT INTO {TABLE} VALUES ({source}, {target}, 1, now())"


def accounts(bench: Bench) -> int:
    return 1 << tables.shrunk(bench, 20)


def payments(bench: Bench) -> None:
    """R-MAT's edges in random directions, each processor's share in the order of random times."""
    if bench.has_extension("pg_stat_statements"):
        bench.preload("pg_stat_statements")
    edges = tables.bare_rmat(bench, tables.shrunk(bench, 20), 57)
    drawn = tables.randomly_directed(
        edges, "hashint8(src * 2097152::bigint + dst) & 2147483647 AS h"
    )
    bench.db.rows(f"CREATE TABLE {TABLE} (src int, dst int, amount int, at timestamptz)")
    bench.parallel(
        f"""INSERT INTO {TABLE}
            SELECT src, dst, h % 10001, timestamptz '2026-01-01' + h / 68 * interval '1 s'
            FROM ({drawn}) AS drawn WHERE h % {PROCESSORS} = {share} ORDER BY h"""
        for share in range(PROCESSORS)
    )
    bench.db.rows(f"VACUUM ANALYZE {TABLE}")
    tables.add_graph_index(bench, TABLE)


def rebuild(bench: Bench) -> None:
    """Leaves one segment, every page all-visible, and an index that the engine has not met."""
    bench.db.rows(f"DROP INDEX {TABLE}_graph")
    bench.db.rows(f"VACUUM {TABLE}")
    tables.add_graph_index(bench, TABLE)


def make_quiet(bench: Bench) -> None:
    """Makes the table unless it is there, and waits for the engine to have it."""
    if not bench.exists(TABLE):
        payments(bench)

    # Until the engine has started, a session answers by itself.
    for _ in range(100):
        bench.db.rows(payers(0))
        if engine_bytes(bench) > 0:
            return
    raise RuntimeError("the engine did not start")


def busy_accounts(bench: Bench, count: int) -> list[int]:
    """The sources of random rows."""
    percent = min(1 / bench.scale, 100)
    sample = f"SELECT src FROM {TABLE} TABLESAMPLE SYSTEM ({percent}) REPEATABLE ({bench.seed})"
    return [int(row[0]) for row in bench.db.rows(f"{sample} ORDER BY amount, at LIMIT {count}")]


def engine_bytes(bench: Bench) -> int:
    total = """SELECT sum(device_bytes + host_bytes) FROM gpu_index_resident
               WHERE index = $1::regclass"""
    return int(bench.db.value(total, f"{TABLE}_graph") or 0)


def check_payers(bench: Bench, chosen: list[int]) -> None:
    listed = ", ".join(map(str, chosen))
    scan = f"""SELECT dst, count(DISTINCT src) FROM {TABLE}
               WHERE dst + 0 IN ({listed}) AND src <> dst GROUP BY dst"""
    bench.db.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
    expected = {int(row[0]): row[1] for row in bench.db.rows(scan)}
    for account in chosen:
        got = bench.db.value(payers(account))
        bench.check(f"payers of {account}", got, expected.get(account, "0"))
    bench.db.rows("COMMIT")


def rate_beside(bench: Bench, reader: str, writers: list[str]) -> tuple[Load, Load, int]:
    """What the clients and the writers reach together, and the engine's bytes by then."""
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(bench.pgbench, writers, 4, warm_up=1, rate=WRITES_PER_SECOND)
        reading = bench.pgbench([reader], CLIENTS, warm_up=1)
        used = engine_bytes(bench)
        return reading, writing.result(), used


def random_account(bench: Bench, variable: str) -> str:
    return f"\\set {variable} random(0, {accounts(bench) - 1})\n"


def pages_of(bench: Bench, table: str = TABLE) -> int:
    return int(bench.db.value(f"SELECT relpages FROM pg_class WHERE oid = '{table}'::regclass"))


def lookups(bench: Bench) -> None:
    make_quiet(bench)
    busy = busy_accounts(bench, 32)
    reader = random_account(bench, "a") + payers(":a")

    # One payment in 32 goes to an account that is checked.
    writer = random_account(bench, "s") + random_account(bench, "d")
    writer += payment(":s", f"CASE WHEN :s % 32 = 0 THEN {busy[0]} ELSE :d END")
    removal = f"""\\set p random(0, {pages_of(bench) - 1})\n\\set r random(1, 150)
                  DELETE FROM {TABLE} WHERE ctid = format('(%s,%s)', :p::int, :r::int)::tid"""
    quiet = bench.pgbench([reader], CLIENTS, warm_up=1).per_second
    quiet_bytes = engine_bytes(bench)
    read, written, used = rate_beside(bench, reader, [writer])
    work = f"Payers of one account, {CLIENTS} clients beside {WRITES_PER_SECOND:,} inserts/s"
    bench.record(work, read.per_second, "/s", ("quiet", quiet), bound=200_000)
    bench.record("Inserts beside those clients", written.per_second, "/s")
    bench.record("Inserts beside those clients, p99", written.p99)
    work = "Engine memory beside those clients"
    bench.record(work, used, "B", ("quiet", quiet_bytes), bound=1.5 * quiet_bytes)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(bench.pgbench, [writer, removal], 4, rate=WRITES_PER_SECOND)
        while not writing.done():
            check_payers(bench, busy)
        writing.result()
    rebuild(bench)


def after_commits(
    bench: Bench, sql: str, busy: list[int], table: str = TABLE, rest: str = ", 1, now()"
) -> float:
    """The median seconds of a statement, each time after an edge is added and one is removed."""
    generator = random.Random(f"{bench.seed} {next(SERIES)}")
    pages = pages_of(bench, table)
    times: list[float] = []
    with bench.cluster.connect() as writer:
        while len(times) < 3 or sum(times[1:]) < (
            MOST_SECONDS if len(times) < COMMITS else FEWEST_SECONDS
        ):
            removal = f"DELETE FROM {table} WHERE ctid = '({generator.randrange(pages)},1)'"
            source, target = generator.sample(busy, 2)
            writer.rows(f"INSERT INTO {table} VALUES ({source}, {target}{rest}); {removal}")
            times.append(bench.db.seconds(sql))
    return statistics.median(times[1:])


def commits(bench: Bench) -> None:
    """1% of the payments get another payee, and are not vacuumed."""
    make_quiet(bench)
    busy = busy_accounts(bench, 32)
    cases = {
        "Payers of a busy account": (payers(busy[0]), None),
        "What one account reaches": (reach(busy[0]), 0.002),
        "Triangles": (TRIANGLE.count(TABLE), 0.0035),
        CLIQUE_4.name: (CLIQUE_4.count(TABLE), None),
        "Two hops from a busy account": (two_hops(busy[0]), None),
    }
    devices = ("auto", "cpu") if bench.has_gpu else ("cpu",)
    runs = [(name, device) for name in cases for device in devices]
    runs = [run for run in runs if run != (CLIQUE_4.name, "cpu")]

    def on(device: str) -> AbstractContextManager[None]:
        return bench.db.configured({"gpu_index.device": device})

    def answer(name: str, device: str) -> str:
        with on(device):
            return bench.db.value(cases[name][0])

    quiet = {}
    for name, device in runs:
        with on(device):
            quiet[name, device] = bench.time(cases[name][0])[0]
    quiet_bytes = engine_bytes(bench)

    # Much of what a commit costs a lookup is the same if it is to another table.
    bench.db.rows(f"CREATE TABLE other AS TABLE {TABLE} LIMIT 1000; ANALYZE other")
    seconds = after_commits(bench, payers(busy[0]), busy, "other")
    work = "Payers of a busy account, quiet, a commit to another table before each"
    bench.record(work, seconds, "s", ("quiet", quiet[runs[0]]), variant=devices[0])
    bench.db.rows("DROP TABLE other")
    moved = f"(dst * 31::bigint + amount) % {accounts(bench)}"
    bench.parallel(
        f"UPDATE {TABLE} SET dst = {moved} WHERE amount % 100 = 0 AND {part}"
        for part in parts(bench, TABLE)
    )
    for name, device in runs:
        sql, target = cases[name]
        base = quiet[name, device]
        most = target if device == "auto" and target else 3 * base
        with on(device):
            seconds = after_commits(bench, sql, busy)
        bench.record(
            f"{name}, 1% changed, a commit before each",
            seconds,
            "s",
            ("quiet", base),
            variant=device,
            bound=None if name == CLIQUE_4.name else most,
        )
        if (name, device) == ("Triangles", "cpu"):
            work, used = "Engine memory after those commits", engine_bytes(bench)
            bench.record(work, used, "B", ("quiet", quiet_bytes), bound=1.5 * quiet_bytes)

    # Two hops may have had a settled copy made, which is as large as the lists that they read.
    bench.record("Engine memory after two hops", engine_bytes(bench), "B", ("quiet", quiet_bytes))

    check_payers(bench, busy)
    answers = [answer(*run) for run in runs]
    rebuild(bench)
    fresh = {name: answer(name, devices[0]) for name in dict(runs)}
    bench.check("answers after writes", answers, [fresh[name] for name, _ in runs])


def after_inserts(bench: Bench, sql: str, before: int, insert: Callable[[int], str]) -> float:
    """The median seconds of a count of payers, each time after another payer is added."""
    times = []
    for added in range(1, 301):
        bench.db.rows(insert(added))
        seconds, answer = bench.db.timed(sql)
        bench.check("payers after a write", int(answer[0][0]), before + added)
        times.append(seconds)
    return statistics.median(times)


def after_write(bench: Bench, scale: int) -> float:
    """The seconds of a lookup on the CPU, for an account with few payers in an R-MAT graph."""
    table = tables.add_graph_index(bench, tables.bare_rmat(bench, scale, 50, weighted=True))
    account = bench.db.value(f"""
        SELECT a FROM generate_series(0, {(1 << scale) - 1}) AS a
        WHERE ({bound("(a)<-(b)", "a", table)}) BETWEEN 5 AND 15 LIMIT 1""")
    before = int(bench.db.value(f"SELECT count(*) FROM {table} WHERE dst + 0 = {account}"))
    sql = bound("(a)<-(b)", account, table)
    seconds = after_inserts(
        bench, sql, before, lambda added: f"INSERT INTO {table} VALUES ({-added}, {account})"
    )
    bench.db.rows(f"DROP TABLE {table}")
    return seconds


def sizes(bench: Bench) -> None:
    with bench.db.configured({"gpu_index.device": "cpu"}):
        small, large = (after_write(bench, tables.shrunk(bench, scale)) for scale in (16, 21))
    work = "Payers of one account after a write, on the CPU"
    bench.record(f"{work}, 1 million payments", small)
    bench.record(f"{work}, 33 million payments", large, bound=1.25 * small)


SECTIONS = named(lookups, commits, sizes)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
