"""Times gpu_index beside the alternative, for the cases in corner_cases/.

Each side has a session and schemas of its own. A table's name means the copy with gpu_index's
indexes on our side and the copy with PostgreSQL's on the other, so the alternative is often the
same statement.
"""

import functools
import random
import re
import statistics
from collections.abc import Callable, Mapping, Sequence

from harness.connection import CanceledError, Connection, Rows

from .bench import Bench, median_of
from .figures import Figure, Peer
from .tables import inserts, series

SMALL_ROWS, LARGE_ROWS = 2_000, 400_000

# In seconds: how long a statement is repeated, and when ours and the alternative are stopped.
SPEND, OUR_PATIENCE, THEIR_PATIENCE = 0.01, 3, 0.2

Settings = Mapping[str, object]

# What of an answer is compared.
Digest = Callable[[Rows], object]

# Every statement that a case has run on our side.
statements: list[str] = []


@functools.cache
def fresh_seed(bench: Bench) -> int:
    seed: int = bench.arguments.seed or random.randrange(2, 1_000_000)
    print(f"The corners have --seed {seed}")
    return seed


def repeated(db: Connection, sql: str, prepared: bool, warm: bool) -> tuple[float, Rows]:
    """The median seconds after a first run, and the rows. Unless warm, a slow first run counts."""
    if prepared:
        db.rows(f"DEALLOCATE ALL; PREPARE measured AS {sql}")
        sql = "EXECUTE measured"
    seconds, rows = db.timed(sql)
    if warm or seconds < 5 * SPEND:
        seconds = median_of(lambda: db.seconds(sql), SPEND)
    return seconds, rows


class Survey:
    """The cases of one area at one size. An error in a case is reported, and the rest go on."""

    def __init__(self, bench: Bench, size: str, schema: str = "area") -> None:
        self.bench = bench
        self.size = size
        self.large = size == "large"
        self.rows = max(round(LARGE_ROWS * bench.scale), SMALL_ROWS) if self.large else SMALL_ROWS
        self.seed = fresh_seed(bench) + self.large
        self.random = random.Random(self.seed)
        self.schema = schema
        path = f"{schema}, {size}, public"
        self.prologues = (
            f"SET search_path = {path}",
            f"SET search_path = {schema}_plain, {size}_plain, {path};"
            " SET gpu_index.enable_join = off",
        )
        self.connect()
        self.db.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        self.db.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}_plain")

    def connect(self) -> None:
        self.db, self.plain = self.bench.cluster.connect(), self.bench.cluster.connect()
        self.db.rows(self.prologues[0])
        self.plain.rows(self.prologues[1])

    def close(self) -> None:
        self.db.close()
        self.plain.close()

    def restart(self) -> None:
        self.close()
        self.bench.restart()
        self.connect()

    def both(self, sql: str) -> None:
        """Runs a statement on each side, untimed."""
        self.db.rows(sql)
        self.plain.rows(sql)

    def table(
        self,
        name: str,
        columns: str,
        gpu: Sequence[str] = (),
        plain: Sequence[str] = (),
        *,
        rows: int = 0,
        source: str = "",
        logged: bool = False,
        vacuum: bool = True,
    ) -> None:
        """Makes both copies of SELECT columns FROM generate_series(0, rows - 1) id source.

        gpu and plain hold what follows USING in each side's indexes, which are then named
        NAME_index, NAME_index2 and so on.
        """
        kind = "TABLE" if logged else "UNLOGGED TABLE"
        copies = (f"{self.schema}.{name}", f"{self.schema}_plain.{name}")
        self.db.rows(f"CREATE {kind} {copies[0]} AS {series(columns, 0, 0, source)}")
        self.bench.parallel(
            inserts(copies[0], columns, rows or self.rows, self.seed, source), self.prologues[0]
        )
        self.db.rows(f"CREATE {kind} {copies[1]} AS TABLE {copies[0]}")
        self.finish(name, gpu, plain, vacuum)

    def table_as(
        self, name: str, query: str, gpu: Sequence[str] = (), plain: Sequence[str] = ()
    ) -> None:
        """The same from any query, on one processor."""
        self.db.rows(f"SELECT setseed({self.random.random()})")
        with self.db.configured({"work_mem": "256MB"}):
            self.db.rows(f"CREATE UNLOGGED TABLE {self.schema}.{name} AS {query}")
        self.db.rows(f"CREATE UNLOGGED TABLE {self.schema}_plain.{name} AS TABLE {name}")
        self.finish(name, gpu, plain)

    def finish(
        self, name: str, gpu: Sequence[str], plain: Sequence[str], vacuum: bool = True
    ) -> None:
        """Indexes, vacuums and analyzes both copies of a table."""
        copies = {f"{self.schema}.{name}": gpu, f"{self.schema}_plain.{name}": plain}
        indexes = [
            f"CREATE INDEX {name}_index{number + 1 if number else ''} ON {copy} USING {definition}"
            for copy, definitions in copies.items()
            for number, definition in enumerate(definitions)
        ]
        command = "VACUUM ANALYZE" if vacuum else "ANALYZE"
        self.bench.parallel(indexes, self.prologues[0])
        self.bench.parallel((f"{command} {copy}" for copy in copies), self.prologues[0])

    def wants(self, name: str) -> bool:
        return re.search(self.bench.arguments.cases, name) is not None

    def query(
        self,
        name: str,
        beside: str,
        ours: str,
        theirs: str = "",
        *,
        compare: Digest | None = sorted,
        prepared: bool = False,
        our_settings: Settings | None = None,
        their_settings: Settings | None = None,
    ) -> None:
        """Times a query on each device, and the alternative named beside: theirs, or the same.

        compare is sorted if the order of rows is open, list if it is not, len if only their number
        is certain, or None if the alternative answers another question. The devices' answers are
        compared in any case.
        """
        if not self.wants(name):
            return
        statements.append(ours)
        with self.bench.attempt(f"{name}, {self.size}"):
            times, answers = {}, {}
            for device in ("gpu", "auto", "cpu") if self.bench.has_gpu else ("cpu",):
                settings = {"gpu_index.device": device, "statement_timeout": f"{OUR_PATIENCE}s"}
                with self.db.configured({**settings, **(our_settings or {})}):
                    times[device], rows = repeated(self.db, ours, prepared, warm=True)
                answers[device] = (compare or sorted)(rows)
            for device, answer in answers.items():
                self.bench.check(f"{device} beside cpu", answer, answers["cpu"])

            patience = max(THEIR_PATIENCE, 2.5 * max(times.values()))
            timeout = {"statement_timeout": round(patience * 1000)}
            try:
                with self.plain.configured({**timeout, **(their_settings or {})}):
                    seconds, rows = repeated(self.plain, theirs or ours, prepared, warm=False)
            except CanceledError:
                self.record(name, times, Peer(beside, patience, stopped=True))
                return
            if compare:
                self.bench.check(f"beside {beside}", answers["cpu"], compare(rows))
            self.record(name, times, Peer(beside, seconds))

    def once(
        self,
        name: str,
        beside: str,
        ours: str,
        theirs: str = "",
        *,
        check: str | tuple[str, str] = "",
        before: str = "",
        undo: str = "",
        restart: bool = False,
    ) -> None:
        """Times work that cannot simply be repeated, such as a build, a write or a VACUUM.

        Each side first runs before, untimed. The work's rows are compared, and then those of the
        query check, or of a pair of ours and theirs. Given an undo, quick work runs five times.
        Work that --cases leaves out is still done, since later cases may depend on it.
        """
        statements.append(ours)
        with self.bench.attempt(f"{name}, {self.size}"):
            checks = (check, check) if isinstance(check, str) else check
            medians, answers = [], []
            for side, sql in enumerate((ours, theirs or ours)):
                if restart:
                    self.restart()
                db = (self.db, self.plain)[side]
                times: list[float] = []
                while not times or (undo and len(times) < 5 and sum(times) < 5 * SPEND):
                    for statement in filter(None, (undo if times else "", before)):
                        db.rows(statement)
                    seconds, rows = db.timed(sql)
                    times.append(seconds)
                medians.append(statistics.median(times))
                answers.append((sorted(rows), sorted(db.rows(checks[side] or "SELECT"))))
            self.bench.check(f"beside {beside}", *answers)
            if self.wants(name):
                self.record(name, {"auto": medians[0]}, Peer(beside, medians[1]))

    def cold(self, name: str, beside: str, ours: str, theirs: str = "") -> None:
        """Times the first query after a restart of the server. The sessions are then new ones."""
        if self.wants(name):
            self.once(name, beside, ours, theirs, restart=True)

    def record(self, name: str, times: Mapping[str, float], peer: Peer) -> None:
        """Keeps a figure for each device, and prints them on one line."""
        line = f"{name:<52} {self.size}"
        for device, seconds in sorted(times.items()):
            figure = Figure(self.bench.section, name, f"{self.size} {device}", seconds, "s", *peer)
            self.bench.keep(figure)
            line += f"  {device} {figure.shown():>8} {figure.shown_gain():>8}"
        print(f"{line}  {peer.name} {figure.shown_peer()}", flush=True)
