"""Tables and indexes that the sections of the text benchmark share. Each is made on first use."""

import functools
from collections.abc import Sequence

from harness.installation import PROCESSORS
from lib import Bench
from lib.tables import Build, build, parts, prewarmed

from .passages import Corpus

Queries = Sequence[Sequence[str]]

ROWS = 4_000_000
QUERIES = 120


def passages(bench: Bench) -> Corpus:
    return Corpus("passages", round(ROWS * bench.scale), bench.seed)


@functools.cache
def has_pg_textsearch(bench: Bench) -> bool:
    """Restarts the server with it. Until then, its hooks add nothing to any statement's time."""
    if not bench.peers or not bench.has_extension("pg_textsearch"):
        return False
    bench.preload("pg_textsearch")
    bench.db.rows("CREATE EXTENSION pg_textsearch")
    return True


@functools.cache
def load(bench: Bench, corpus: Corpus) -> None:
    has_pg_textsearch(bench)
    corpus.load(bench.cluster)


@functools.cache
def gpu_index(bench: Bench, corpus: Corpus) -> Build:
    load(bench, corpus)
    definition = f"{corpus.table} USING gpu (body, category) INCLUDE (id)"
    return prewarmed(bench, f"{corpus.table}_gpu", definition)


def id_index(bench: Bench, corpus: Corpus) -> None:
    load(bench, corpus)
    bench.db.rows(f"CREATE INDEX IF NOT EXISTS {corpus.table}_id ON {corpus.table} (id)")


@functools.cache
def bm25_index(bench: Bench, corpus: Corpus) -> Build | None:
    """pg_textsearch's index, unless that is missing or peers are skipped."""
    if not has_pg_textsearch(bench):
        return None
    load(bench, corpus)
    definition = f"{corpus.table} USING bm25 (body) WITH (text_config = 'english')"
    return build(bench, f"{corpus.table}_bm25", definition)


def gin_table(bench: Bench, table: str) -> str:
    """Makes a table of (id, words) that holds another's stored tsvectors, with a GIN index."""
    name = f"{table}_vectors"
    bench.db.rows(f"CREATE UNLOGGED TABLE {name} (id bigint, words tsvector)")
    fill = f"INSERT INTO {name} SELECT id, to_tsvector('gpu_english', body) FROM {table}"
    bench.parallel(f"{fill} WHERE {part}" for part in parts(bench, table))
    bench.db.rows(f"ALTER TABLE {name} SET (parallel_workers = {PROCESSORS})")
    bench.db.rows(f"VACUUM (ANALYZE) {name}")
    build(bench, f"{name}_gin", f"{name} USING gin (words)")
    return name


def top_statements(corpus: Corpus, queries: Queries, k: int = 10, where: str = "") -> list[str]:
    return [
        f"SELECT id FROM {corpus.table} {where} ORDER BY body <#> '{' '.join(words)}' LIMIT {k}"
        for words in queries
    ]


def peer_statements(bench: Bench, corpus: Corpus, queries: Queries, k: int = 10) -> list[str]:
    """pg_textsearch's form of top_statements, or nothing if it takes no part."""
    if bm25_index(bench, corpus) is None:
        return []
    return [
        f"SELECT id FROM {corpus.table} ORDER BY body <@>"
        f" to_bm25query('{' '.join(words)}', '{corpus.table}_bm25') LIMIT {k}"
        for words in queries
    ]
