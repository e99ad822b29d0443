"""Tables and indexes that the sections of the text benchmark share. Each is made on first use."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.installation import PROCESSORS
from lib import Bench, Load, Rows

from .passages import Corpus

ROWS = 4_000_000
QUERIES = 120
SERIAL = "-c max_parallel_workers_per_gather=0"


@dataclass(frozen=True)
class Build:
    seconds: float
    size: int


def build(bench: Bench, name: str, definition: str) -> Build:
    seconds, _ = bench.db.timed(f"CREATE INDEX {name} ON {definition}")
    return Build(seconds, int(bench.db.value("SELECT pg_relation_size($1)", name)))


def passages(bench: Bench) -> Corpus:
    return Corpus("passages", round(ROWS * bench.scale), bench.seed)


@functools.cache
def load(bench: Bench, corpus: Corpus) -> None:
    corpus.load(bench.cluster)


@functools.cache
def gpu_index(bench: Bench, corpus: Corpus) -> Build:
    load(bench, corpus)
    name = f"{corpus.table}_gpu"
    built = build(bench, name, f"{corpus.table} USING gpu (body, category) INCLUDE (id)")
    bench.db.rows("SELECT gpu_prewarm($1)", name)
    return built


@functools.cache
def id_index(bench: Bench, corpus: Corpus) -> None:
    load(bench, corpus)
    bench.db.rows(f"CREATE INDEX ON {corpus.table} (id)")


@functools.cache
def bm25_index(bench: Bench, corpus: Corpus) -> Build | None:
    """pg_textsearch's index, unless that is missing or peers are skipped."""
    if not bench.peers or not bench.has_extension("pg_textsearch"):
        return None
    load(bench, corpus)
    bench.db.rows("SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS pg_textsearch")
    definition = f"{corpus.table} USING bm25 (body) WITH (text_config = 'english')"
    return build(bench, f"{corpus.table}_bm25", definition)


@functools.cache
def gin_table(bench: Bench, corpus: Corpus) -> str:
    """A table of (id, words) that holds the rows' stored tsvectors, with a GIN index."""
    load(bench, corpus)
    name = f"{corpus.table}_vectors"
    bench.db.rows(f"CREATE TABLE {name} (id bigint, words tsvector)")
    fill = f"INSERT INTO {name} SELECT id, to_tsvector('english', body) FROM {corpus.table}"
    answers(bench, [f"{fill} WHERE id % {PROCESSORS} = {part}" for part in range(PROCESSORS)])
    bench.db.rows(f"ALTER TABLE {name} SET (parallel_workers = {PROCESSORS})")
    build(bench, f"{name}_gin", f"{name} USING gin (words)")
    bench.db.rows(f"VACUUM (ANALYZE) {name}")
    return name


def answers(bench: Bench, statements: Sequence[str], settings: str = "") -> list[Rows]:
    """The rows of each statement, run on all processors after some SET commands."""

    def run(share: Sequence[str]) -> list[Rows]:
        with bench.cluster.connect() as db:
            db.rows("SET max_parallel_workers_per_gather = 0; SET client_min_messages = warning;")
            return [db.rows(f"{settings}; {statement}") for statement in share]

    with ThreadPoolExecutor(PROCESSORS) as pool:
        shares = list(pool.map(run, [statements[n::PROCESSORS] for n in range(PROCESSORS)]))
    return [shares[n % PROCESSORS][n // PROCESSORS] for n in range(len(statements))]


def pgbench(bench: Bench, statements: Sequence[str], clients: int = 1, options: str = "") -> Load:
    scripts = [f"{statement};\n" for statement in statements]
    return bench.pgbench(scripts, clients, f"{SERIAL} -c client_min_messages=warning {options}")
