"""What a section works with: sessions on the cluster, clocks, checks and the record."""

import argparse
import contextlib
import queue
import shutil
import statistics
import sys
import traceback
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.cluster import Cluster
from harness.connection import Connection, Rows
from harness.installation import PROCESSORS

from .figures import Figure, Peer, less_is_better, shown


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Load:
    """What pgbench measured. Times are in seconds."""

    per_second: float
    mean: float
    p99: float


def median_seconds(db: Connection, sql: str, *parameters: str, spend: float) -> float:
    """Over as many runs as fit in so many seconds, and one at least."""
    times = [db.seconds(sql, *parameters)]
    spent = times[0]
    while spent < spend:
        times.append(db.seconds(sql, *parameters))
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

    def reconnect(self) -> None:
        self.db.close()
        self.db = self.cluster.connect()

    def restart(self) -> None:
        self.cluster.restart()
        self.reconnect()

    def has_extension(self, name: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM pg_available_extensions WHERE name = $1", name))

    def exists(self, relation: str) -> bool:
        return self.db.value("SELECT to_regclass($1) IS NOT NULL", relation) == "t"

    def parallel(self, statements: Iterable[str], prologue: str = "") -> list[Rows]:
        """The rows of each statement, run on all processors by sessions that start so."""
        idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()

        def run(statement: str) -> Rows:
            try:
                db = idle.get_nowait()
            except queue.Empty:
                db = sessions.enter_context(self.cluster.connect())
                db.rows(f"SET work_mem = '256MB'; {prologue}")
            rows = db.rows(statement)
            idle.put(db)
            return rows

        with contextlib.ExitStack() as sessions, ThreadPoolExecutor(PROCESSORS) as pool:
            return list(pool.map(run, statements))

    def time(self, sql: str, *parameters: str, warm: bool = True) -> tuple[float, Rows]:
        """The median seconds of a statement after a first run, and its rows."""
        seconds, rows = self.db.timed(sql, *parameters)
        if warm or seconds < 0.1:
            seconds = median_seconds(self.db, sql, *parameters, spend=0.1)
        return seconds, rows

    def pgbench(self, scripts: Iterable[str], clients: int, options: str = "") -> Load:
        """Runs up to 128 scripts, picked at random, prepared. options is as in PGOPTIONS."""
        directory = self.cluster.installation.directory("pgbench")
        command = ["env", f"PGOPTIONS={options}", "pgbench", "-n", "-M", "prepared", "-l"]
        command += [f"--log-prefix={directory}/log", f"-T{self.arguments.seconds}"]
        command += [f"-c{clients}", f"-j{min(clients, max(PROCESSORS // 2, 1))}"]
        for number, script in enumerate(scripts):
            (directory / f"{number}.sql").write_text(script, encoding="utf-8")
            command.append(f"-f{directory}/{number}.sql")
        output = self.cluster.run(*command)
        times = sorted(
            int(line.split(maxsplit=3)[2]) / 1e6
            for log in directory.glob("log.*")
            for line in log.read_bytes().splitlines()
        )
        shutil.rmtree(directory)
        per_second = float(output.split("tps = ")[1].split()[0])
        return Load(per_second, statistics.fmean(times), times[len(times) * 99 // 100])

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
        self.keep(figure)
        if times is not None and figure.gain is not None:
            target, met = f"{times:g}×", figure.gain >= times
        elif bound is not None:
            target = shown(bound, unit)
            met = value <= bound if less_is_better(unit) else value >= bound
        else:
            print(figure, flush=True)
            return
        print(f"{figure}  [target {target}: {'met' if met else 'MISSED'}]", flush=True)
