"""The passages of the shop, and a quarter as many in a table of their own."""

import functools
from collections.abc import Sequence

from lib import Bench
from lib.tables import Build, prewarmed

from .passages import Corpus

Queries = Sequence[Sequence[str]]

ROWS = 4_000_000
QUERIES = 120
INDEXED = "USING gpu (body) INCLUDE (id)"


def passages(bench: Bench) -> Corpus:
    return Corpus("passages", round(ROWS * bench.scale), bench.seed)


@functools.cache
def texts(bench: Bench) -> Corpus:
    corpus = Corpus("texts", round(ROWS / 4 * bench.scale), bench.seed)
    corpus.load(bench.cluster)
    return corpus


@functools.cache
def texts_index(bench: Bench) -> Build:
    return prewarmed(bench, "texts_gpu", f"{texts(bench).table} {INDEXED}")


def top_statements(table: str, queries: Queries, k: int = 10) -> list[str]:
    return [
        f"SELECT id FROM {table} ORDER BY body <#> '{' '.join(words)}' LIMIT {k}"
        for words in queries
    ]
