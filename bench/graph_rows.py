"""Joins that read amounts and times, on the payments with B-trees in both directions.

Statements are not prepared. Those from busy accounts give the mean over the same hundred.
"""

import contextlib
import itertools
import multiprocessing
import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field

from graph_writes import TABLE, accounts, busy_accounts, make_quiet, payment
from graphs import peers
from harness.cluster import Cluster
from harness.connection import CanceledError, Connection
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
        "Top 10 such rings by total amount",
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
    ),
    (
        "Rings whose amounts fall",
        f"SELECT count(*) FROM {RINGS} AND b.amount < 0.9 * a.amount AND {{}}",
        False,
    ),
    (
        "Top 10 accounts by amount two hops from one",
        top("b.dst", "sum(b.amount)", HOPS + " WHERE {} GROUP BY b.dst"),
        True,
    ),
    (
        "Rings of four within a day through one account",
        f"""SELECT count(*) FROM {HOPS} JOIN {TABLE} c ON c.src = b.dst
            JOIN {TABLE} d ON d.src = c.dst AND d.dst = a.src
            WHERE {IN_ORDER} AND d.at > c.at AND d.at < a.at + interval '1 day' AND {{}}""",
        True,
    ),
    (
        "Fan-in, then fan-out within an hour",
        top(
            "a.dst",
            "count(*)",
            HOPS + " WHERE b.at > a.at AND b.at < a.at + interval '1 hour' AND {} GROUP BY a.dst",
        ),
        False,
    ),
    (
        "Accounts that share a payee with one within a day",
        f"""SELECT count(DISTINCT b.src) FROM {TABLE} a JOIN {TABLE} b ON b.dst = a.dst
            WHERE b.at BETWEEN a.at - interval '1 day' AND a.at + interval '1 day' AND {{}}""",
        True,
    ),
)

# What follows from a ring's conditions. Without it, PostgreSQL would try every path.
IMPLIED = {
    "c.at < a.at + interval '7 days'": "c.at > a.at AND b.at < a.at + interval '7 days'",
    "d.at < a.at + interval '1 day'": "d.at > a.at AND c.at > a.at"
    " AND b.at < a.at + interval '1 day' AND c.at < a.at + interval '1 day'",
}

# A peer is stopped once a case has taken it so long, and so many times as long as the CPU.
PEER_SECONDS, PEER_TIMES = 1.5, 2.1

# The generated joins run on so many copies of their tables at once, half of them beside a writer.
COPIES = 4

# So many cold joins follow each REINDEX.
COLD_JOINS = 50

# A generated join is stopped after so many seconds. New statistics can ruin PostgreSQL's plan.
LONGEST_JOIN = 0.2

# The value of gpu_index.enable_join on each side. The control shows how much is noise.
SIDES = {"on": "on", "off": "off", "control": "off"}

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


def warm(db: Connection, *statements: str) -> None:
    """With PostgreSQL's joins ruled out, a statement builds its lists and does not switch."""
    with db.configured({f"enable_{way}": "off" for way in ("nestloop", "hashjoin", "mergejoin")}):
        for sql in statements:
            db.rows(sql)


def mean_seconds(
    bench: Bench, statements: list[str], writes: bool = False
) -> tuple[float, list[Rows]]:
    """The mean of each statement's median over three rounds or more.

    A lone statement that takes half a second gets just one.
    """
    rounds: list[list[tuple[float, Rows]]] = []
    start = time.monotonic()
    while len(rounds) < 3 or time.monotonic() < start + 0.15:
        rounds.append([])
        for sql in statements:
            if writes:
                bench.db.rows(payment(-1, -2))
            rounds[-1].append(bench.db.timed(sql))
        if len(statements) == 1 and not writes and rounds[0][0][0] > 0.5:
            break
    seconds = statistics.fmean(
        statistics.median(s for s, _ in runs) for runs in zip(*rounds, strict=True)
    )
    return seconds, [rows for _, rows in rounds[-1]]


def statements_of(sql: str, bound: bool, busy: list[int]) -> list[str]:
    return [sql.format(f"a.src = {account}") for account in busy] if bound else [sql.format("true")]


def check_some(bench: Bench, work: str, sql: str) -> None:
    """Against PostgreSQL's nested loops, from accounts that are not so busy."""
    modest = random.Random(bench.seed).sample(range(accounts(bench)), 20)
    some = sql.format(f"a.src IN ({', '.join(map(str, modest))})")
    oracle = some
    for condition, implied in IMPLIED.items():
        oracle = oracle.replace(condition, f"{condition} AND {implied}")
    with bench.db.configured(OFF | SERIAL | {"enable_hashjoin": "off", "enable_mergejoin": "off"}):
        expected = bench.db.rows(oracle)
    warm(bench.db, some)
    bench.check(work, bench.db.rows(some), expected)


def peer_mean(
    bench: Bench, duckdb: peers.DuckDb, statements: list[str], answers: list[Rows], patience: float
) -> Peer:
    """A peer that is stopped gets the remaining statements for free."""
    seconds = 0.0
    for sql, answer in zip(statements, answers, strict=True):
        total = f"SELECT coalesce(sum(x), 0) FROM ({sql}) AS answer"
        result = duckdb.count_once(total, patience - seconds)
        peer = result.beside(bench, sql, sum(int(row[-1] or 0) for row in answer))
        seconds += result.seconds
        if peer.stopped or seconds > patience - 0.01:
            return Peer(peer.name, seconds / len(statements), stopped=True)
    return Peer(peer.name, seconds / len(statements))


def first_device(bench: Bench) -> str:
    return "auto" if bench.has_gpu else "cpu"


def quiet(bench: Bench) -> None:
    """DuckDB is the best other. It beats the B-trees even for the rings through one account."""
    prepare(bench)
    busy = busy_accounts(bench, 100)
    schema = f'CREATE TABLE {TABLE} (src int, dst int, amount int, "at" timestamptz)'
    duckdb = peers.DuckDb(bench, [TABLE], schema) if peers.installed(bench, "duckdb") else None

    first: dict[str, list[Rows]] = {}
    for work, sql, bound, target in CASES:
        statements = statements_of(sql, bound, busy)
        warm(bench.db, *statements)
        timed = {}
        for device in dict.fromkeys((first_device(bench), "cpu")):
            with bench.db.configured({"gpu_index.device": device}):
                timed[device], answers = mean_seconds(bench, statements)
            bench.check(f"{work} on each device", answers, first.setdefault(work, answers))
        patience = max(PEER_SECONDS, PEER_TIMES * timed["cpu"] * len(statements))
        peer = peer_mean(bench, duckdb, statements, answers, patience) if duckdb else None
        if bench.has_gpu:
            bench.record(work, timed["auto"], peer=peer, variant="auto", bound=target)
        bench.record(work, timed["cpu"], peer=peer, variant="cpu", times=2)
        check_some(bench, work, sql)


def neighbours(bench: Bench) -> None:
    prepare(bench)
    busy = busy_accounts(bench, 100)
    for work, sql, bound in NEIGHBOURS:
        statements = statements_of(sql, bound, busy)
        warm(bench.db, *statements)
        bench.record(work, mean_seconds(bench, statements)[0], variant=first_device(bench))
        check_some(bench, work, sql)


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


@dataclass
class Trial:
    """A join's times on each side."""

    sql: str
    state: str
    times: dict[str, list[float]] = field(default_factory=dict)

    def slowdown(self, side: str = "on") -> float:
        seconds, off = (statistics.median(self.times[one]) for one in (side, "off"))
        return max(seconds - 0.0002, 0) / off


@dataclass
class Moves:
    """Skewed payments with B-trees on each end and on the time, in a schema of their own."""

    cluster: Cluster
    number: int
    vertices: int
    seed: int

    def connect(self, patience: float = 30) -> Connection:
        db = self.cluster.connect()
        db.rows(f"SET search_path = moves_{self.number}, public")
        db.rows("SET max_parallel_workers_per_gather = 0")
        db.rows(f"SET statement_timeout = {round(1000 * patience)}")
        return db

    def make(self, count: int) -> list[str]:
        """Returns so many joins that PostgreSQL answers within 25 ms. The note is not included."""
        vertices, seekers = self.vertices, max(PROCESSORS // COPIES, 1)
        with self.connect() as db:
            db.rows(f"""
                SELECT setseed(1.0 / {self.seed + self.number});
                CREATE SCHEMA moves_{self.number};
                CREATE TABLE moves AS
                SELECT floor({vertices} * random() ^ 2)::int AS src,
                    floor({vertices} * random() ^ 3)::int AS dst,
                    (random() * 10000)::int AS amount, i % 7 AS note,
                    timestamptz '2026-01-01' + i * interval '365 days' / {10 * vertices} AS at
                FROM generate_series(1, {10 * vertices}) AS i;
                CREATE TABLE seen AS SELECT floor(random() * {vertices})::int AS account
                FROM generate_series(1, {2 * vertices});
                CREATE INDEX ON moves (src, at); CREATE INDEX ON moves (dst, at);
                CREATE INDEX ON moves (at);
                CREATE INDEX ON seen (account); CREATE INDEX ON seen USING gpu_graph (account);
                CREATE INDEX moves_graph ON moves USING gpu_graph (src, dst)
                INCLUDE (amount, at)""")
            db.rows("VACUUM ANALYZE moves, seen")

        def seek(seeker: int) -> list[str]:
            generator = random.Random(f"{self.seed} {self.number} {seeker}")
            found: list[str] = []
            with self.connect(0.025) as db, db.configured(OFF):
                while len(found) < count / seekers:
                    sql = selective_join(generator, vertices)
                    with contextlib.suppress(CanceledError):
                        db.rows(sql)
                        found.append(sql)
            return found

        with ThreadPoolExecutor(seekers) as pool:
            joins = [sql for found in pool.map(seek, range(seekers)) for sql in found][:count]
        with self.connect(0.1) as db:
            for sql in joins[:50]:
                with contextlib.suppress(CanceledError):
                    warm(db, sql)
        return joins

    @contextlib.contextmanager
    def writer(self) -> Iterator[None]:
        """Commits about 1,000 payments a second, between accounts that no join meets."""
        done: list[bool] = []

        def write() -> None:
            with self.connect() as db:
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

    def time(self, joins: list[str], cold: bool) -> list[Trial]:
        """In each of three rounds another side goes first, and finds the CPU's caches cold."""
        writing = self.number % 2 == 1
        state = f"{'cold' if cold else 'warm'}, {'a writer' if writing else 'quiet'}"
        trials = [Trial(sql, state) for sql in joins]
        answers: dict[str, Rows] = {}
        writer = self.writer() if writing else contextlib.nullcontext()
        with self.connect(LONGEST_JOIN) as db, self.connect() as builder, writer:
            for lead, (number, trial) in itertools.product(range(3), enumerate(trials)):
                if cold and number % COLD_JOINS == 0:
                    builder.rows("REINDEX INDEX moves_graph")
                for side in (2 * list(SIDES))[lead : lead + 3]:
                    db.rows(f"SET gpu_index.enable_join = {SIDES[side]}")
                    seconds = LONGEST_JOIN
                    with contextlib.suppress(CanceledError):
                        seconds, rows = db.timed(trial.sql)
                        Bench.check(trial.sql, rows, answers.setdefault(trial.sql, rows))
                    trial.times.setdefault(side, []).append(seconds)
        return trials


def report_joins(bench: Bench, trials: list[Trial]) -> None:
    work = f"{len(trials):,} generated selective joins"
    for side in ("on", "control"):
        slowdowns = [trial.slowdown(side) for trial in trials]
        within = statistics.fmean(slowdown <= 1.2 for slowdown in slowdowns)
        for name, value, unit, target in (
            ("share within 1.2 times PostgreSQL's", within, "", 0.99),
            ("least gain", 1 / max(slowdowns), "x", 1 / 3),
        ):
            bound = target if side == "on" else None
            bench.record(f"{work}: {name}", value, unit, variant=side, bound=bound)
    for trial in sorted(trials, key=Trial.slowdown, reverse=True)[:3]:
        print(trial)


def generated(bench: Bench) -> None:
    """Each copy has a process, so that no timing waits for Python's lock."""
    vertices = max(round(50_000 * bench.scale), 5000)
    half = round(2000 * bench.scale**0.5 / COPIES / 2)
    copies = [Moves(bench.cluster, number, vertices, bench.seed) for number in range(COPIES)]
    trials: list[Trial] = []
    processes = min(COPIES, max(PROCESSORS // 4, 1))
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        joins = list(pool.map(Moves.make, copies, [2 * half] * COPIES))
        for cold in (False, True):
            halves = [own[cold::2] for own in joins]
            trials += itertools.chain(*pool.map(Moves.time, copies, halves, [cold] * COPIES))
    report_joins(bench, trials)
    bench.db.rows(f"DROP SCHEMA {', '.join(f'moves_{n}' for n in range(COPIES))} CASCADE")


def changed(bench: Bench) -> None:
    """1% of the payments get another amount, and are not vacuumed. It drops the suite's indexes."""
    prepare(bench)
    busy = busy_accounts(bench, 100)
    before = {}
    for work, sql, bound, _ in CASES:
        warm(bench.db, *statements_of(sql, bound, busy))
        before[work] = mean_seconds(bench, statements_of(sql, bound, busy))[0]
    bench.parallel(
        f"""UPDATE {TABLE} SET amount = 10000 - amount
            WHERE hashint4(src # amount) % 100 = 0 AND {part}"""
        for part in parts(bench, TABLE)
    )
    for work, sql, bound, _ in CASES:
        warm(bench.db, *statements_of(sql, bound, busy))
        seconds = mean_seconds(bench, statements_of(sql, bound, busy), writes=True)[0]
        quiet_time = before[work]
        bench.record(
            f"{work}, 1% changed, a commit before each",
            seconds,
            "s",
            ("quiet", quiet_time),
            bound=2 * quiet_time,
        )
        check_some(bench, work, sql)
    bench.db.rows(f"DROP INDEX {TABLE}_rows, {TABLE}_out, {TABLE}_in")


SECTIONS = named(quiet, neighbours, changed, generated)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
