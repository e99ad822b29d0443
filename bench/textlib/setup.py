"""Tables and indexes that the sections of the text benchmark share. Each is made on first use."""

import functools
from collections.abc import Sequence

from lib import Bench
from lib.tables import Build, prewarmed

from .passages import Corpus

Queries = Sequence[Sequence[str]]

ROWS = 4_000_000
QUERIES = 120


def passages(bench: Bench) -> Corpus:
    return Corpus("passages", round(ROWS * bench.scale), bench.seed)


@functools.cache
def load(bench: Bench, corpus: Corpus) -> None:
    corpus.load(bench.cluster)


@functools.cache
def gpu_index(bench: Bench, corpus: Corpus) -> Build:
    load(bench, corpus)
    definition = f"{corpus.table} USING gpu (body, category) INCLUDE (id)"
    return prewarmed(bench, f"{corpus.table}_gpu", definition)


def top_statements(corpus: Corpus, queries: Queries, k: int = 10, where: str = "") -> list[str]:
    return [
        f"SELECT id FROM {corpus.table} {where} ORDER BY body <#> '{' '.join(words)}' LIMIT {k}"
        for words in queries
    ]
