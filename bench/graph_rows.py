"""Joins that read amounts and times, on the payments with B-trees in both directions.

Statements are not prepared. Those from busy accounts give the mean over the same hundred.
"""

import contextlib
import itertools
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from graph_writes import TABLE, accounts, busy_accounts, make_quiet, payment
from graphs import peers
from harness.connection import CanceledError
from harness.installation import PROCESSORS
from lib import Bench, Peer, Rows, main, named
from lib.tables import parts

HOPS = f"{TABLE} a JOIN {TABLE} b ON b.src = a.dst"
TRIANGLES = f"{HOPS} JOIN {TABLE} c ON c.src = b.dst AND c.dst = a.src"
IN_ORDER = "b.at > a.at AND c.at > b.at"
RINGS = f"{TRIANGLES} WHERE {IN_ORDER} AND c.at < a.at + interval '7 days'"
LARGE = "a.amount > 9000 AND b.amount > 9000 AND c.amount > 9000"


def top(key: str, value: str, rest: str) -> str:
    return f"SELECT {key}, {value} AS x FROM {rest} ORDER BY x DESC, {key} LIMIT 10"


# Each has a place for a condition on a.src, and says whether that is a busy account. The sum
# of its column x is compared with the peers.
CASES = (
    (
        "Rings in time order within 7 days",
        f"SELECT count(*) AS x FROM {RINGS} AND {{}}",
        False,
        0.03,
    ),
    (
        "Their top 10 by total amount",
        top("a.src, b.src, c.src", "a.amount + b.amount + c.amount", RINGS + " AND {}"),
        False,
        0.035,
    ),
    (
        "Triangles of payments above 9,000",
        f"SELECT count(*) AS x FROM {TRIANGLES} WHERE {LARGE} AND {{}}",
        False,
        0.003,
    ),
    (
        "Rings in time order through one account",
        f"SELECT count(*) AS x FROM {RINGS} AND {{}}",
        True,
        0.001,
    ),
    (
        "Sum of amounts two hops from one",
        f"SELECT sum(b.amount) AS x FROM {HOPS} WHERE {{}}",
        True,
        0.0004,
    ),
    (
        "Top 10 accounts by paths of two hops from one",
        top("b.dst", "count(*)", HOPS + " WHERE {} GROUP BY b.dst"),
        True,
        0.0007,
    ),
)

# The same with one thing more, and shapes that nothing was tuned to.
NEIGHBOURS = (
    (
        "Rings by day",
        top("date_trunc('day', a.at)", "count(*)", RINGS + " AND {} GROUP BY 1"),
        False,
        None,
    ),
    (
        "Rings whose amounts fall",
        f"SELECT count(*) FROM {RINGS} AND b.amount < 0.9 * a.amount AND {{}}",
        False,
        None,
    ),
    (
        "Top 10 accounts by amount two hops from one",
        top("b.dst", "sum(b.amount)", HOPS + " WHERE {} GROUP BY b.dst"),
        True,
        None,
    ),
    (
        "Rings of four within a day through one account",
        f"""SELECT count(*) FROM {HOPS} JOIN {TABLE} c ON c.src = b.dst
            JOIN {TABLE} d ON d.src = c.dst AND d.dst = a.src
            WHERE {IN_ORDER} AND d.at > c.at AND d.at < a.at + interval '1 day' AND {{}}""",
        True,
        None,
    ),
    (
        "Fan-in, then fan-out within an hour",
        top(
            "a.dst",
            "count(*)",
            HOPS + " WHERE b.at > a.at AND b.at < a.at + interval '1 hour' AND {} GROUP BY a.dst",
        ),
        False,
        None,
    ),
    (
        "Accounts that share a payee with one within a day",
        f"""SELECT count(DISTINCT b.src) FROM {TABLE} a JOIN {TABLE} b ON b.dst = a.dst
            WHERE b.at BETWEEN a.at - interval '1 day' AND a.at + interval '1 day' AND {{}}""",
        True,
        None,
    ),
)

# What follows from a ring's conditions. Without it, PostgreSQL would try every path.
IMPLIED = {
    "c.at < a.at + interval '7 days'": "c.at > a.at AND b.at < a.at + interval '7 days'",
    "d.at < a.at + interval '1 day'": "d.at > a.at AND c.at > a.at"
    " AND b.at < a.at + interval '1 day' AND c.at < a.at + interval '1 day'",
}

# For all the statements of one case.
PEER_SECONDS = 2

OFF = {"gpu_index.enable_join": "off"}
SERIAL = {"max_parallel_workers_per_gather": 0}


def prepare(bench: Bench) -> None:
    if bench.exists(f"{TABLE}_rows"):
        return
    make_quiet(bench)
    bench.parallel(
        (
            f"CREATE INDEX {TABLE}_rows ON {TABLE} USING gpu_graph (src, dst) INCLUDE (amount, at)",
            f"CREATE INDEX {TABLE}_out ON {TABLE} (src, dst)",
            f"CREATE INDEX {TABLE}_in ON {TABLE} (dst, src)",
        )
    )


def warm(bench: Bench, *statements: str) -> None:
    """With PostgreSQL's joins ruled out, a statement builds its lists and does not switch."""
    with bench.db.configured(
        {f"enable_{way}": "off" for way in ("nestloop", "hashjoin", "mergejoin")}
    ):
        for sql in statements:
            bench.db.rows(sql)


def mean_seconds(
    bench: Bench, statements: list[str], writes: bool = False
) -> tuple[float, list[Rows]]:
    """Each statement's best of some rounds, of which slow statements get just one."""
    rounds: list[list[tuple[float, Rows]]] = []
    start = time.monotonic()
    while not rounds or (len(rounds) < 5 and time.monotonic() < start + 0.25):
        rounds.append([])
        for sql in statements:
            if writes:
                bench.db.rows(payment(-1, -2))
            rounds[-1].append(bench.db.timed(sql))
    seconds = statistics.fmean(
        statistics.median(s for s, _ in runs) for runs in zip(*rounds, strict=True)
    )
    return seconds, [rows for _, rows in rounds[-1]]


def statements_of(sql: str, bound: bool, busy: list[int]) -> list[str]:
    return [sql.format(f"a.src = {account}") for account in busy] if bound else [sql.format("true")]


def check_some(bench: Bench, work: str, sql: str, accounts_tried: list[int]) -> None:
    """Against PostgreSQL's nested loops, from accounts that are not so busy."""
    some = sql.format(f"a.src IN ({', '.join(map(str, accounts_tried))})")
    oracle = some
    for condition, implied in IMPLIED.items():
        oracle = oracle.replace(condition, f"{condition} AND {implied}")
    with bench.db.configured(OFF | SERIAL | {"enable_hashjoin": "off", "enable_mergejoin": "off"}):
        expected = bench.db.rows(oracle)
    warm(bench, some)
    bench.check(work, bench.db.rows(some), expected)


def peer_mean(
    bench: Bench, run: Callable[[str], peers.Result], statements: list[str], answers: list[Rows]
) -> Peer:
    """A peer that is stopped gets the remaining statements for free."""
    seconds = 0.0
    for sql, answer in zip(statements, answers, strict=True):
        result = run(f"SELECT coalesce(sum(x), 0) FROM ({sql}) AS answer")
        peer = result.beside(bench, sql, sum(int(row[-1] or 0) for row in answer))
        seconds += result.seconds
        if peer.stopped or seconds > PEER_SECONDS:
            return Peer(peer.name, seconds / len(statements), stopped=True)
    return Peer(peer.name, seconds / len(statements))


def measure(
    bench: Bench, cases: tuple[tuple[str, str, bool, float | None], ...], devices: list[str]
) -> None:
    prepare(bench)
    busy = busy_accounts(bench, 100)
    modest = random.Random(bench.seed).sample(range(accounts(bench)), 40)
    schema = f'CREATE TABLE {TABLE} (src int, dst int, amount int, "at" timestamptz)'
    runs: list[Callable[[str], peers.Result]] = [lambda sql: peers.postgres(bench, sql)]
    if peers.installed(bench, "duckdb") and cases is CASES:
        runs.append(peers.DuckDb(bench, [TABLE], schema).count)
    for work, sql, bound, target in cases:
        statements = statements_of(sql, bound, busy)
        peer = first = None
        warm(bench, *statements)
        for device in devices:
            with bench.db.configured({"gpu_index.device": device}):
                seconds, answers = mean_seconds(bench, statements)
            first = first or answers
            bench.check(f"{work} on each device", answers, first)
            if bench.peers and target and peer is None:
                others = (peer_mean(bench, run, statements, answers) for run in runs)
                peer = min(others, key=lambda other: other.value)
            on_gpu = device == "auto"
            bench.record(
                work,
                seconds,
                peer=peer,
                variant=device,
                bound=target if on_gpu else None,
                times=None if on_gpu else 2,
            )
        check_some(bench, work, sql, modest)


def first_device(bench: Bench) -> list[str]:
    return ["auto" if bench.has_gpu else "cpu"]


def quiet(bench: Bench) -> None:
    measure(bench, CASES, ["auto", "cpu"] if bench.has_gpu else ["cpu"])


def neighbours(bench: Bench) -> None:
    measure(bench, NEIGHBOURS, first_device(bench))


def selective_join(generator: random.Random, vertices: int) -> str:
    """A path or a ring of two to five tables, from a narrow start and in short windows."""
    count = generator.randint(2, 5)
    last = f"t{count - 1}"

    def account() -> int:
        return generator.randrange(vertices)

    moment = f"timestamptz '2026-01-01' + interval '{generator.randrange(8760)} h'"
    where = [
        generator.choice(
            (
                f"t0.src = {account()}",
                f"{last}.dst = {account()}",
                f"t0.src IN ({', '.join(str(account()) for _ in range(generator.randint(2, 12)))})",
                f"t0.src BETWEEN {(low := account())} AND {low + 10}",
                f"t0.at BETWEEN {moment} AND {moment} + interval '1 h'",
                f"t0.src = {account()} AND {last}.dst = {account()}",
            )
        )
    ]
    for i in range(1, count):
        after = f"t{i}.at > t{i - 1}.at"
        narrow = (
            f"{after} AND t{i}.at < t{i - 1}.at + interval '{generator.choice((1, 24, 168))} h'",
            f"t{i}.amount BETWEEN 0.9 * t{i - 1}.amount AND t{i - 1}.amount",
            f"t{i}.amount > {generator.choice((9000, 9900))}",
        )
        wide = (after, f"t{i}.note <> t{i - 1}.note", "true") if count < 4 else ()
        where += [f"t{i}.src = t{i - 1}.dst", generator.choice(narrow + wide)]
    where += generator.choice(
        (
            [],
            [],
            [f"{last}.dst = t0.src"],
            [f"NOT EXISTS (SELECT FROM seen WHERE account = {last}.dst)"],
        )
    )
    rest = f"FROM {', '.join(f'moves t{i}' for i in range(count))} WHERE {' AND '.join(where)}"
    return generator.choice(
        (
            f"SELECT count(*) {rest}",
            f"SELECT sum({last}.amount) {rest}",
            f"SELECT sum(t0.note) {rest}",
            f"SELECT {last}.dst, count(*) {rest} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
            f"SELECT {last}.at {rest} ORDER BY 1 DESC LIMIT 10",
            f"SELECT count(*) FROM (SELECT t0.note, {last}.at {rest} LIMIT 10) AS some_rows",
        )
    )


def make_moves(bench: Bench, vertices: int) -> None:
    """Skewed payments with B-trees on each end and on the time. The note is not included."""
    bench.db.rows(f"""
        SELECT setseed(1.0 / {bench.seed});
        CREATE TABLE moves AS
        SELECT floor({vertices} * random() ^ 2)::int AS src,
               floor({vertices} * random() ^ 3)::int AS dst,
               (random() * 10000)::int AS amount, i % 7 AS note,
               timestamptz '2026-01-01' + i * interval '365 days' / {10 * vertices} AS at
        FROM generate_series(1, {10 * vertices}) AS i;
        CREATE TABLE seen AS
        SELECT floor(random() * {vertices})::int AS account FROM generate_series(1, {2 * vertices});
        CREATE INDEX ON moves (src, at); CREATE INDEX ON moves (dst, at);
        CREATE INDEX ON moves (at);
        CREATE INDEX ON seen (account); CREATE INDEX ON seen USING gpu_graph (account);
        CREATE INDEX moves_graph ON moves USING gpu_graph (src, dst) INCLUDE (amount, at)""")
    bench.db.rows("VACUUM ANALYZE moves, seen")


def quick_joins(bench: Bench, vertices: int, count: int) -> list[str]:
    """Joins that PostgreSQL answers within 50 ms, sought on half the processors."""

    def seek(seed: int) -> list[str]:
        generator = random.Random(f"{bench.seed} {seed}")
        found: list[str] = []
        with bench.cluster.connect() as db, db.configured(OFF | SERIAL | {"statement_timeout": 50}):
            while len(found) < count / 20:
                sql = selective_join(generator, vertices)
                with contextlib.suppress(CanceledError):
                    db.rows(sql)
                    found.append(sql)
        return found

    with ThreadPoolExecutor(max(PROCESSORS // 2, 1)) as pool:
        return [sql for found in pool.map(seek, range(20)) for sql in found][:count]


@dataclass
class Trial:
    """A join's best times with enable_join on and off."""

    sql: str
    cold: bool
    on: float = math.inf
    off: float = math.inf

    def slowdown(self) -> float:
        return max(self.on - 0.0002, 0) / self.off

    def time(self, bench: Bench) -> None:
        bench.db.rows("SET gpu_index.enable_join = off")
        off, expected = bench.db.timed(self.sql)
        bench.db.rows("SET gpu_index.enable_join = on")
        on, rows = bench.db.timed(self.sql)
        bench.check(self.sql, rows, expected)
        self.on, self.off = min(self.on, on), min(self.off, off)


@contextlib.contextmanager
def writer(bench: Bench) -> Iterator[None]:
    """Commits about 1,000 payments a second, between accounts that no join meets."""
    done: list[bool] = []

    def write() -> None:
        with bench.cluster.connect() as db:
            while not done:
                db.rows(
                    "INSERT INTO moves"
                    " SELECT -1 - random() * 1e6, -2e6 - random() * 1e6, 0, 0, '2020-01-01'"
                )
                time.sleep(0.0008)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield
        finally:
            done.append(True)
            writing.result()


def try_joins(bench: Bench, statements: list[str], cold: bool) -> list[Trial]:
    """A cold join comes soon after a REINDEX. One that seems slow is timed up to thrice more."""
    trials = suspects = [Trial(sql, cold) for sql in statements]
    bench.db.rows("ANALYZE moves, seen")
    for _ in range(4):
        for number, trial in enumerate(suspects):
            if cold and number % 100 == 0:
                bench.db.rows("REINDEX INDEX moves_graph")
            trial.time(bench)
        suspects = [trial for trial in suspects if trial.slowdown() > 1.2]
        print(f"{len(suspects)} of {len(trials)} {'cold' if cold else 'warm'} joins seem slow")
    return trials


def time_joins(bench: Bench, statements: list[str]) -> None:
    """A quarter of the joins in each state."""
    trials: list[Trial] = []
    with bench.db.configured(SERIAL):
        with bench.db.configured({"statement_timeout": 100}):
            for sql in statements[:100]:
                with contextlib.suppress(CanceledError):
                    warm(bench, sql)
        for number, (cold, writing) in enumerate(itertools.product((False, True), repeat=2)):
            with writer(bench) if writing else contextlib.nullcontext():
                trials += try_joins(bench, statements[number::4], cold)
    trials.sort(key=Trial.slowdown, reverse=True)
    work = f"{len(trials):,} generated selective joins"
    within = sum(trial.slowdown() <= 1.2 for trial in trials) / len(trials)
    bench.record(f"{work}: share within 1.2 times PostgreSQL's", within, "", bound=0.99)
    bench.record(f"{work}: least gain", 1 / trials[0].slowdown(), "x", bound=1 / 3)
    for trial in trials[:20]:
        if trial.slowdown() > 1.2:
            print(trial)


def generated(bench: Bench) -> None:
    vertices = max(round(50_000 * bench.scale), 5000)
    make_moves(bench, vertices)
    time_joins(bench, quick_joins(bench, vertices, round(2000 * bench.scale**0.5)))
    bench.db.rows("DROP TABLE moves, seen")


def changed(bench: Bench) -> None:
    """1% of the payments get another amount, and are not vacuumed. It drops the suite's indexes."""
    prepare(bench)
    busy = busy_accounts(bench, 100)
    modest = random.Random(bench.seed).sample(range(accounts(bench)), 40)
    before = {}
    for work, sql, bound, _ in CASES:
        warm(bench, *statements_of(sql, bound, busy))
        before[work] = mean_seconds(bench, statements_of(sql, bound, busy))[0]
    bench.parallel(
        f"""UPDATE {TABLE} SET amount = 10000 - amount
            WHERE hashint4(src # amount) % 100 = 0 AND {part}"""
        for part in parts(bench, TABLE)
    )
    for work, sql, bound, _ in CASES:
        warm(bench, *statements_of(sql, bound, busy))
        seconds = mean_seconds(bench, statements_of(sql, bound, busy), writes=True)[0]
        quiet_time = before[work]
        bench.record(
            f"{work}, 1% changed, a commit before each",
            seconds,
            "s",
            ("quiet", quiet_time),
            bound=2 * quiet_time,
        )
        check_some(bench, work, sql, modest)
    bench.db.rows(f"DROP INDEX {TABLE}_rows, {TABLE}_out, {TABLE}_in")


SECTIONS = named(quiet, neighbours, changed, generated)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
