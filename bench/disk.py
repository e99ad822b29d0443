"""Builds, inserts and the first query after a restart, on a real disk and with fsync on.

The tables and the WAL are in a cluster of their own under /var/tmp, or under GPU_INDEX_DISK.
"""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.cleanup import afterwards
from harness.cluster import running_cluster
from lib import Bench, main, named
from lib.driver import SETTINGS
from lib.tables import build
from textlib.passages import Corpus
from textlib.setup import top_statements

ROWS = 1_000_000
CLIENTS = 16
DURABLE = SETTINGS | {"fsync": "on", "shared_buffers": "1GB"}
GPU = "gpu (body) INCLUDE (id)"
GIN = "gin (to_tsvector('gpu_english', body))"


@contextlib.contextmanager
def on_disk(bench: Bench) -> Iterator[Bench]:
    work = Path(tempfile.mkdtemp(prefix="gpu_index.", dir=os.getenv("GPU_INDEX_DISK", "/var/tmp")))
    work.chmod(0o755)
    installation = dataclasses.replace(bench.cluster.installation, work=work)
    with afterwards(["rm", "-rf", str(work)]), running_cluster(installation, DURABLE) as cluster:
        yield Bench(cluster, bench.arguments)


def forget_pages(directory: Path) -> None:
    """Takes the files out of the operating system's cache. A shutdown has written them."""
    for file in filter(Path.is_file, directory.rglob("*")):
        with contextlib.suppress(FileNotFoundError), open(file, "rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def insert_rate(disk: Bench, corpus: Corpus, name: str, method: str = "") -> float:
    disk.db.rows(f"CREATE TABLE {name} AS SELECT * FROM {corpus.table} WHERE id % 40 = 0")
    if method:
        disk.db.rows(f"CREATE INDEX ON {name} USING {method}")
    script = (
        f"\\set id random(0, {corpus.rows - 1})\n"
        f"INSERT INTO {name} SELECT * FROM {corpus.table} WHERE id = :id"
    )
    return disk.pgbench([script], CLIENTS, warm_up=1).per_second


def durable(bench: Bench) -> None:
    corpus = Corpus("passages", round(ROWS * bench.scale), bench.seed)
    first, second = top_statements(corpus.table, corpus.queries(2))
    with on_disk(bench) as disk:
        corpus.load(disk.cluster)
        disk.db.rows(f"CREATE INDEX ON {corpus.table} (id)")
        disk.db.rows("CHECKPOINT")
        built = build(disk, "passages_gpu", f"{corpus.table} USING {GPU}")
        bench.record(f"Build, {corpus.rows:,} passages", built.seconds)

        peers = {"no index": ""} | ({"GIN": GIN} if bench.peers else {})
        ours = insert_rate(disk, corpus, "inserted", GPU)
        for number, (peer, method) in enumerate(peers.items()):
            rate = insert_rate(disk, corpus, f"inserted_{number}", method)
            bench.record(f"Single-row inserts, {CLIENTS} clients", ours, "/s", (peer, rate))

        expected = disk.db.rows(first)
        disk.restart()
        forget_pages(disk.cluster.data / "base")
        seconds, found = disk.db.timed(first)
        bench.check("after a restart", found, expected)
        bench.record("Top 10, the first query after a restart, from the disk", seconds)
        bench.record("Top 10, the second", disk.db.seconds(second))


SECTIONS = named(durable)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
