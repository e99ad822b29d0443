"""What the benchmarks share: a cluster, timing, pgbench, and the table of results.

A benchmark is a module of sections, run through main():

    def top_ten(bench: Bench) -> None: ...
    main(__doc__, {"top-ten": top_ten})
"""

import argparse
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.cluster import Cluster, running_cluster
from harness.installation import PROCESSORS, pg_config, private_installation

Rows = list[tuple[str, ...]]

SETTINGS = {
    "shared_buffers": f"{PROCESSORS * 512}MB",
    "maintenance_work_mem": "2GB",
    "max_wal_size": "32GB",
    "max_connections": "200",
    "max_worker_processes": str(PROCESSORS + 8),
    "max_parallel_workers": str(PROCESSORS),
    "max_parallel_maintenance_workers": str(PROCESSORS),
    "autovacuum": "off",
    "fsync": "off",
    "jit": "off",
}


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Load:
    """What pgbench measured. Times are in seconds."""

    per_second: float
    mean: float
    p99: float


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    peer: str
    peer_value: float | None
    gain: float | None
    target: str
    met: bool | None


def shown(value: float, unit: str) -> str:
    if unit == "s" and value < 1:
        return f"{value * 1e6:.3g} µs" if value < 999e-6 else f"{value * 1e3:.3g} ms"
    if unit == "B":
        return f"{value / 2**20:,.1f} MB"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return number + (unit if unit.startswith("/") else f" {unit}")


class Bench:
    """A running cluster, a session on it, and the figures recorded so far."""

    def __init__(self, cluster: Cluster, arguments: argparse.Namespace) -> None:
        self.cluster = cluster
        self.db = cluster.connect()
        self.arguments = arguments
        self.scale: float = arguments.scale
        self.seed: int = arguments.seed
        self.peers: bool = not arguments.no_peers
        self.has_gpu = self.db.value("SELECT no_gpu_reason IS NULL FROM gpu_index_status") == "t"
        self.figures: list[Figure] = []
        if not self.scale:
            self.scale = 1 if self.has_gpu else 0.025

    def restart(self) -> None:
        self.db.close()
        self.cluster.restart()
        self.db = self.cluster.connect()

    def has_extension(self, name: str) -> bool:
        return bool(self.db.rows("SELECT 1 FROM pg_available_extensions WHERE name = $1", name))

    def time(self, sql: str, *parameters: str, warm: bool = True) -> tuple[float, Rows]:
        """The median seconds of a statement, over as many runs as fit in a quarter second."""
        seconds, rows = self.db.timed(sql, *parameters)
        times = [] if warm else [seconds]
        spent = sum(times)
        while not times or spent < 0.25:
            times.append(self.db.timed(sql, *parameters)[0])
            spent += times[-1]
        return statistics.median(times), rows

    def pgbench(self, scripts: Sequence[str], clients: int, options: str = "") -> Load:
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
        per_second = float(output.split("tps = ")[1].split()[0])
        return Load(per_second, statistics.fmean(times), times[len(times) * 99 // 100])

    @staticmethod
    def check(work: str, got: object, expected: object) -> None:
        if got != expected:
            raise WrongAnswerError(f"{work}: got {got!s:.300}, expected {expected!s:.300}")

    def record(
        self,
        work: str,
        value: float,
        unit: str = "s",
        peer: tuple[str, float] | None = None,
        *,
        times: float | None = None,
        bound: float | None = None,
    ) -> None:
        """Prints a figure. Less is better in seconds ("s") and bytes ("B"), more in other units.

        The target is to be `times` better than the peer, or to reach `bound`.
        """
        less = unit in ("s", "B")
        gain = None if peer is None else peer[1] / value if less else value / peer[1]
        target, met = "", None
        if times is not None and gain is not None:
            target, met = f"{times:g}x", gain >= times
        elif bound is not None:
            target, met = shown(bound, unit), value <= bound if less else value >= bound
        name, theirs = peer or ("", None)
        self.figures.append(Figure(work, value, unit, name, theirs, gain, target, met))
        line = f"{work:<58}{shown(value, unit):>16}"
        if theirs is not None:
            line += f"  {name} {shown(theirs, unit)}, {gain:,.2f}x"
        if target:
            line += f"  [target {target}: {'met' if met else 'MISSED'}]"
        print(line, flush=True)


def parse_arguments(description: str | None, sections: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--scale", type=float, default=0, help="1 with a GPU, else 0.025")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=3, help="of each pgbench run")
    parser.add_argument("--no-peers", action="store_true", help="time gpu_index alone")
    parser.add_argument("--json", type=Path, help="append the figures to this file")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    return arguments


def main(
    description: str | None,
    sections: Mapping[str, Callable[[Bench], None]],
    preload: Sequence[str] = (),
    optional: Sequence[str] = (),
    needs_gpu: bool = False,
) -> None:
    """Runs the sections named on the command line, or all but the optional ones.

    preload names peers that need shared_preload_libraries; those installed are loaded.
    """
    arguments = parse_arguments(description, list(sections))
    installed = [name for name in preload if Path(pg_config("pkglibdir"), f"{name}.so").exists()]
    settings = SETTINGS | {"shared_preload_libraries": ",".join(installed)}
    failed = False
    with private_installation() as installation, running_cluster(installation, settings) as cluster:
        bench = Bench(cluster, arguments)
        device = bench.db.value("SELECT device FROM gpu_index_status")
        print(f"{pg_config('version')}, {PROCESSORS} processors, {device}, scale {bench.scale:g}")
        if needs_gpu and not bench.has_gpu:
            print("Skipped: there is no GPU.")
            return
        for name in arguments.sections or [name for name in sections if name not in optional]:
            start = time.monotonic()
            try:
                sections[name](bench)
            except Exception:
                traceback.print_exc()
                print(cluster.log.read_text(errors="replace")[-1500:], file=sys.stderr)
                failed = True
            print(f"-- {name} took {time.monotonic() - start:.1f} s", flush=True)
        if arguments.json:
            with open(arguments.json, "a", encoding="utf-8") as out:
                out.writelines(json.dumps(asdict(figure)) + "\n" for figure in bench.figures)
    sys.exit(failed)
