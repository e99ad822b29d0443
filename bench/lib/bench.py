"""What a section works with: sessions on the cluster, clocks, checks and the record."""

import argparse
import contextlib
import copy
import queue
import shutil
import statistics
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from harness.cluster import Cluster
from harness.connection import Connection, Parameter, Rows
from harness.installation import PROCESSORS

from .figures import Figure, Peer, less_is_better, shown

# For single statements. Under the default work_mem, GIN's bitmaps would lose their precision.
SERIAL = {"max_parallel_workers_per_gather": "0", "work_mem": "256MB", "statement_timeout": "30s"}


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Load:
    """What pgbench measured. Times are in seconds."""

    per_second: float
    mean: float
    p99: float


def read_load(logs: Iterable[Path], warm_up: int) -> Load:
    """From pgbench's logs of each transaction, without those that end in the first seconds."""
    lines = (line.split() for log in logs for line in log.read_bytes().splitlines())
    done = [(int(line[4]) + int(line[5]) / 1e6, int(line[2]) / 1e6) for line in lines]
    start = min(end - seconds for end, seconds in done) + warm_up
    times = sorted(seconds for end, seconds in done if end > start)
    per_second = len(times) / (max(done)[0] - start)
    return Load(per_second, statistics.fmean(times), times[len(times) * 99 // 100])


def median_of(measure: Callable[[], float], spend: float) -> float:
    """Over as many measurements as fit in so many seconds, and one at least."""
    times = [measure()]
    spent = times[0]
    while spent < spend:
        times.append(measure())
        spent += times[-1]
    return statistics.median(times)


class Bench:
    """A running cluster, a session on it, and the figures recorded so far."""

    def __init__(self, cluster: Cluster, arguments: argparse.Namespace) -> None:
        self.cluster = cluster
        self.db = cluster.connect()
        self.arguments = arguments
        self.has_gpu = self.db.value("SELECT no_gpu_reason IS NULL FROM gpu_index_status") == "t"
        self.scale: float = arguments.scale or (1 if self.has_gpu else 0.025)
        self.seed: int = arguments.seed or 1
        self.peers: bool = not arguments.no_peers
        self.section = ""
        self.figures: list[Figure] = []
        self.failures: list[str] = []

    # What functools.cache keeps for a Bench then holds for the copies that together() makes.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bench) and other.cluster is self.cluster

    def __hash__(self) -> int:
        return id(self.cluster)

    def together(self, *makers: Callable[["Bench"], object]) -> None:
        """Runs functions that make different tables at once, each with a session of its own."""

        def run(maker: Callable[[Bench], object]) -> None:
            own = copy.copy(self)
            with self.attempt(f"one of the {self.section}"), self.cluster.connect() as own.db:
                maker(own)

        with ThreadPoolExecutor(len(makers)) as pool:
            list(pool.map(run, makers))
        # The others' transactions kept each maker's VACUUM from marking pages all-visible.
        unmarked = self.db.rows(
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relallvisible < relpages"
            " AND relnamespace = 'public'::regnamespace"
        )
        self.parallel(f"VACUUM (PROCESS_TOAST false) {table}" for (table,) in unmarked)

    def reconnect(self) -> None:
        self.db.close()
        self.db = self.cluster.connect()

    def restart(self) -> None:
        self.cluster.restart()
        self.reconnect()

    def preload(self, library: str) -> None:
        """Restarts the server with a library, beside those that other suites have preloaded."""
        loaded = self.db.value("SHOW shared_preload_libraries").replace(",", " ").split()
        if library not in loaded:
            libraries = ", ".join([*loaded, library])
            self.db.rows(f"ALTER SYSTEM SET shared_preload_libraries = {libraries}")
            self.restart()

    def has_extension(self, name: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM pg_available_extensions WHERE name = $1", name))

    def exists(self, relation: str) -> bool:
        return self.db.value("SELECT to_regclass($1) IS NOT NULL", relation) == "t"

    def resident_bytes(self, index: str) -> int:
        total = "SELECT sum(device_bytes) FROM gpu_index_resident WHERE index = $1::regclass"
        return int(self.db.value(total, index) or 0)

    def parallel(self, statements: Iterable[str], prologue: str = "") -> list[Rows]:
        """The rows of each statement, run on all processors by sessions that start so."""
        idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

        def run(statement: str) -> Rows:
            try:
                db = idle.get_nowait()
            except queue.Empty:
                db = sessions.enter_context(self.cluster.connect())
                db.rows(
                    f"SET work_mem = '256MB'; SET max_parallel_workers_per_gather = 0; {prologue}"
                )
            rows = db.rows(statement)
            idle.put(db)
            return rows

        with contextlib.ExitStack() as sessions, ThreadPoolExecutor(PROCESSORS) as pool:
            return list(pool.map(run, statements))

    def time(self, sql: str, *parameters: Parameter, warm: bool = True) -> tuple[float, Rows]:
        """The median seconds after a first run, and the rows. Unless warm, a slow first counts."""
        seconds, rows = self.db.timed(sql, *parameters)
        if warm or seconds < 0.1:
            seconds = median_of(lambda: self.db.seconds(sql, *parameters), spend=0.1)
        return seconds, rows

    def count(self, sql: str, warm: bool = True) -> tuple[float, int]:
        """The same for a statement that returns a count."""
        seconds, rows = self.time(sql, warm=warm)
        return seconds, int(rows[0][0])

    def latency(self, statements: Sequence[str], device: str = "auto") -> float:
        """The mean seconds of some statements, prepared and without parallel query.

        It is taken from the median round after a first, or from the first if that takes a second.
        """
        with self.cluster.connect() as db, db.configured(SERIAL | {"gpu_index.device": device}):
            names = [f"s{number}".encode() for number in range(len(statements))]
            for name, statement in zip(names, statements, strict=True):
                db.rows(f"PREPARE {name.decode()} AS {statement}")

            def one_round() -> float:
                return sum(map(db.prepared_seconds, names))

            first = one_round()
            return (first if first > 1 else median_of(one_round, spend=0.2)) / len(names)

    def pgbench(
        self, scripts: Iterable[str], clients: int, *settings: str, warm_up: int = 0, rate: int = 0
    ) -> Load:
        """Runs up to 128 scripts, picked at random, prepared. A setting is NAME=VALUE.

        The first warm_up seconds come on top of --seconds, and do not count. A rate limits the
        transactions in a second.
        """
        options = " ".join(
            f"-c {setting}" for setting in [*map("=".join, SERIAL.items()), *settings]
        )
        directory = self.cluster.installation.directory("pgbench")
        command = ["env", f"PGOPTIONS={options}", "pgbench", "-n", "-M", "prepared", "-l"]
        command += [f"--log-prefix={directory}/log", f"-T{warm_up + self.arguments.seconds}"]
        command += [f"-c{clients}", f"-j{min(clients, max(PROCESSORS // 2, 1))}"]
        command += [f"-R{rate}"] if rate else []
        for number, script in enumerate(scripts):
            (directory / f"{number}.sql").write_text(f"{script};\n", encoding="utf-8")
            command.append(f"-f{directory}/{number}.sql")
        self.cluster.run(*command)
        load = read_load(directory.glob("log.*"), warm_up)
        shutil.rmtree(directory)
        return load

    @staticmethod
    def check(work: str, got: object, expected: object) -> None:
        if got != expected:
            raise WrongAnswerError(f"{work}: got {got!s:.300}, expected {expected!s:.300}")

    @contextlib.contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """Reports an error and goes on. The run then fails at its end."""
        try:
            yield
        except Exception:
            print(f"FAILED: {work}\n{traceback.format_exc(limit=-6)}", file=sys.stderr, flush=True)
            self.failures.append(work)
            self.keep(Figure("failed", work, "", 0, ""))

    def keep(self, figure: Figure) -> None:
        self.figures.append(figure)
        if self.arguments.json:
            figure.append_to(self.arguments.json)

    def record(
        self,
        work: str,
        value: float,
        unit: str = "s",
        peer: Peer | tuple[str, float] | None = None,
        *,
        variant: str = "",
        times: float | None = None,
        bound: float | None = None,
    ) -> None:
        """Prints and keeps a figure. Less is better in "s" and "B", and more in other units.

        The target is to be `times` better than the peer, or to reach `bound`.
        """
        figure = Figure(self.section, work, variant, value, unit, *(peer or ()))
        target, met = "", True
        if times is not None and figure.gain is not None:
            target, met = f"{times:g}×", figure.gain >= times
        elif bound is not None:
            target = shown(bound, unit)
            met = value <= bound if less_is_better(unit) else value >= bound
        self.keep(replace(figure, missed=not met))
        verdict = f"  [target {target}: {'met' if met else 'MISSED'}]" if target else ""
        print(f"{figure}{verdict}", flush=True)
