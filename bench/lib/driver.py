"""The command line, the cluster's settings, and the loop over sections."""

import argparse
import contextlib
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from harness.cluster import Cluster, running_cluster
from harness.connection import SqlError
from harness.installation import PROCESSORS, pg_config, private_installation

from .bench import Bench
from .figures import Figure

Section = Callable[[Bench], None]

SETTINGS = {
    "shared_buffers": f"{PROCESSORS * 512}MB",
    "maintenance_work_mem": "2GB",
    "max_wal_size": "32GB",
    "checkpoint_timeout": "1d",
    "max_connections": "200",
    "max_worker_processes": str(PROCESSORS + 8),
    "max_parallel_workers": str(PROCESSORS),
    "max_parallel_maintenance_workers": str(PROCESSORS),
    "autovacuum": "off",
    "fsync": "off",
    "jit": "off",
    "client_min_messages": "error",
}

# Seconds after which a section of a whole run on a GPU is stopped. The longest takes half of that.
PATIENCE = 60


def named(*sections: Section) -> dict[str, Section]:
    return {section.__name__: section for section in sections}


def parse_arguments(
    description: str | None, names: Sequence[str], apart: Container[str]
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--scale", type=float, help="1 with a GPU, else 0.025")
    parser.add_argument("--seed", type=int, help="1, and a fresh one for the corners")
    parser.add_argument("--seconds", type=int, default=1, help="of each pgbench run")
    parser.add_argument("--patience", type=float, help="seconds after which a section is stopped")
    parser.add_argument("--no-peers", action="store_true", help="time gpu_index alone")
    parser.add_argument("--json", type=Path, help="append each figure to this file")
    parser.add_argument("--cases", default="", help="only the corners that this pattern finds")
    parser.add_argument("--size", choices=("small", "large"), help="only these corners")
    arguments = parser.parse_args()
    usual = [name for name in names if name not in apart]

    def picked_by(word: str) -> list[str]:
        picked = [name for name in usual if word == name.split(".")[0]]
        picked = picked or [name for name in names if word in (name, name.split(".")[0])]
        return picked or parser.error(f"no such section: {word}")

    arguments.is_whole = not arguments.sections
    arguments.sections = [name for word in arguments.sections for name in picked_by(word)] or usual
    return arguments


def describe(bench: Bench) -> str:
    """The hardware, and the versions of PostgreSQL and of the peers that are installed."""
    parts = [bench.db.value("SELECT device FROM gpu_index_status"), f"{PROCESSORS} processors"]
    parts.append(pg_config("version"))
    extensions = bench.db.rows(
        "SELECT 'pgvector', default_version FROM pg_available_extensions WHERE name = 'vector'"
    )
    peers = ("duckdb", "kuzu", "tantivy", "torch")
    modules = [(name, version(name)) for name in peers if find_spec(name)]
    return ", ".join([*parts, *map(" ".join, extensions + modules), f"scale {bench.scale:g}"])


@contextlib.contextmanager
def stopped_after(cluster: Cluster, seconds: float | None) -> Iterator[None]:
    """A restart ends whatever waits for the server, and a signal what runs in Python."""

    def stop() -> None:
        print(f"Stopping the section after {seconds:g} s", file=sys.stderr, flush=True)
        restart(cluster)
        signal.pthread_kill(caller, signal.SIGALRM)

    def interrupt(*_: object) -> None:
        if not ended.is_set():
            raise TimeoutError("the section took too long")

    caller, ended = threading.get_ident(), threading.Event()
    signal.signal(signal.SIGALRM, interrupt)
    alarm = threading.Timer(seconds or threading.TIMEOUT_MAX, stop)
    alarm.start()
    try:
        yield
    finally:
        ended.set()
        alarm.cancel()
        alarm.join()


def restart(cluster: Cluster) -> None:
    """Also of a server that is down, or does not shut down in time."""
    with contextlib.suppress(subprocess.CalledProcessError):
        cluster.run("pg_ctl", "stop", "-m", "fast", "-t", "15")
    cluster.restart("immediate")


def recover(bench: Bench) -> None:
    """Waits until a crashed server is back. Sections make again the tables that it emptied."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(SqlError):
            bench.reconnect()
            break
        time.sleep(0.2)
    else:
        restart(bench.cluster)
        bench.reconnect()
    bench.db.rows("LOAD 'gpu_index'")
    bench.db.rows("ALTER SYSTEM RESET gpu_index.memory_limit")
    bench.db.rows("SELECT pg_reload_conf()")
    emptied = """SELECT oid::regclass FROM pg_class
                 WHERE relkind = 'r' AND relpersistence = 'u' AND pg_relation_size(oid) = 0"""
    for (table,) in bench.db.rows(emptied):
        bench.db.rows(f"DROP TABLE IF EXISTS {table} CASCADE")


def run_section(bench: Bench, name: str, section: Section) -> None:
    """Gives the section a new session, so that it inherits neither settings nor a failure."""
    start, failures = time.monotonic(), len(bench.failures)
    bench.section = name
    patience = bench.arguments.patience
    if patience is None and bench.arguments.is_whole and bench.has_gpu:
        patience = PATIENCE * max(bench.scale, 1) * (3 if name == "tables" else 1)
    with bench.attempt(name), stopped_after(bench.cluster, patience):
        bench.reconnect()
        section(bench)
    if len(bench.failures) > failures:
        print(bench.cluster.log.read_text(errors="replace")[-800:], file=sys.stderr)
        with bench.attempt(f"the recovery from {name}"):
            recover(bench)
    print(f"-- {name} took {time.monotonic() - start:.1f} s", flush=True)


def main(
    description: str | None,
    sections: Mapping[str, Section],
    need_gpu: Container[str] = (),
    finish: Section | None = None,
    apart: Container[str] = (),
) -> None:
    """Runs the sections named on the command line, or all but those set apart, in one cluster."""
    start = time.monotonic()
    # Python would wait for the running statement before it raised KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = parse_arguments(description, list(sections), apart)
    with private_installation() as installation, running_cluster(installation, SETTINGS) as cluster:
        bench = Bench(cluster, arguments)
        if bench.has_extension("pg_stat_statements"):
            bench.preload("pg_stat_statements")
        machine = describe(bench)
        print(machine, flush=True)
        for name in arguments.sections:
            if name in need_gpu and not bench.has_gpu:
                print(f"-- {name} needs a GPU")
            else:
                run_section(bench, name, sections[name])
            if arguments.is_whole:
                bench.keep(Figure("run", machine, "", time.monotonic() - start, "s"))
        if finish:
            with bench.attempt("the summary"):
                finish(bench)
    print(f"-- all took {time.monotonic() - start:.0f} s")
    if bench.failures:
        sys.exit(f"FAILED: {'; '.join(bench.failures)}")
