"""Times gpu_index beside the alternative, for the cases in corner_cases/."""

import re
import statistics
from collections.abc import Callable, Mapping

from harness.connection import CanceledError, Connection, Rows

from .bench import median_of
from .figures import Figure, Peer
from .sides import Sides

# In seconds: how long a statement is repeated, and when ours and the alternative are stopped.
SPEND, OUR_PATIENCE, THEIR_PATIENCE = 0.005, 3, 0.1

Settings = Mapping[str, object]

# What of an answer is compared.
Digest = Callable[[Rows], object]

# Every statement that a case has run on our side.
statements: list[str] = []


def repeated(db: Connection, sql: str, prepared: bool, warm: bool) -> tuple[float, Rows]:
    """The median seconds after a first run, and the rows. Unless warm, a slow first run counts."""
    if prepared:
        db.rows(f"DEALLOCATE ALL; PREPARE measured AS {sql}")
        sql = "EXECUTE measured"
    seconds, rows = db.timed(sql)
    if warm or seconds < 5 * SPEND:
        seconds = median_of(lambda: db.seconds(sql), SPEND)
    return seconds, rows


class Survey(Sides):
    """The cases of one area at one size. An error in a case is reported, and the rest go on."""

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
            times, answer = self._on_each_device(
                ours, compare or sorted, prepared, our_settings or {}
            )
            patience = max(THEIR_PATIENCE, 2.5 * max(times.values()))
            timeout = {"statement_timeout": round(patience * 1000)}
            try:
                with self.plain.configured({**timeout, **(their_settings or {})}):
                    seconds, rows = repeated(self.plain, theirs or ours, prepared, warm=False)
            except CanceledError:
                self.record(name, times, Peer(beside, patience, stopped=True))
                return
            if compare:
                self.bench.check(f"beside {beside}", answer, compare(rows))
            self.record(name, times, Peer(beside, seconds))

    def _on_each_device(
        self, sql: str, digest: Digest, prepared: bool, settings: Settings
    ) -> tuple[dict[str, float], object]:
        """Their seconds, and the answer that they agree on. The others warm auto up."""
        times, answers = {}, {}
        for device in ("gpu", "cpu", "auto") if self.bench.has_gpu else ("cpu",):
            limits = {"gpu_index.device": device, "statement_timeout": f"{OUR_PATIENCE}s"}
            with self.db.configured({**limits, **settings}):
                times[device], rows = repeated(self.db, sql, prepared, warm=device != "auto")
            answers[device] = digest(rows)
        for device, answer in answers.items():
            self.bench.check(f"{device} beside cpu", answer, answers["cpu"])
        return times, answers["cpu"]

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
