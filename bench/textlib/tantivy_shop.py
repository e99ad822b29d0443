"""The shop in Tantivy, if its Python package is installed.

It is called in process, on one segment, with PostgreSQL's stop words and an English stemmer.
"""

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.installation import pg_config
from lib import Bench
from lib.tables import parts

from . import shop

# Tantivy merges by itself once there are this many segments, one from each thread.
THREADS = 8
BYTES_PER_ROW = 1500
LEAST_BYTES_PER_THREAD = 50_000_000

NUMBERS = ("id", "category", "brand", "tenant", "created", "price", "tags")
DOCUMENT = """id, body, category, brand, tenant, created - date '2020-01-01' AS created, price,
              tags, meta ->> 'lang' AS lang"""


class Peer:
    """Has the fields body, lang and NUMBERS, of which created counts days."""

    def __init__(self, bench: Bench) -> None:
        import tantivy

        self.library = tantivy
        fields = tantivy.SchemaBuilder()
        fields.add_text_field("body", tokenizer_name="english")
        fields.add_text_field("lang", fast=True, tokenizer_name="raw", index_option="basic")
        for name in NUMBERS:
            fields.add_integer_field(name, indexed=name != "id", fast=True)
        self.schema = fields.build()
        self.index = tantivy.Index(self.schema, str(bench.cluster.installation.directory("peer")))
        self.index.register_tokenizer("english", self.analyzer())
        self.fill(bench)
        self.index.reload()
        self.searcher = self.index.searcher()

    def analyzer(self) -> object:
        stop_words = Path(pg_config("sharedir"), "tsearch_data/english.stop").read_text("utf-8")
        steps = self.library.Filter
        return (
            self.library.TextAnalyzerBuilder(self.library.Tokenizer.simple())
            .filter(steps.lowercase())
            .filter(steps.custom_stopword(stop_words.split()))
            .filter(steps.stemmer("english"))
            .build()
        )

    def fill(self, bench: Bench) -> None:
        rows = int(bench.db.value(f"SELECT count(*) FROM {shop.TABLE}"))
        memory = max(rows * BYTES_PER_ROW, THREADS * LEAST_BYTES_PER_THREAD)
        writer = self.index.writer(memory, THREADS)
        for part in parts(bench, shop.TABLE):
            documents = f"SELECT {DOCUMENT} FROM {shop.TABLE} WHERE {part}"
            for (document,) in bench.db.rows(f"SELECT row_to_json(d) FROM ({documents}) d"):
                writer.add_json(document)
        writer.commit()
        writer.wait_merging_threads()

    def parse(self, text: str) -> object:
        """A query in Tantivy's syntax. Bare words are sought in the body, and any will do."""
        # The strict parser refuses a query that has only stop words.
        return self.index.parse_query_lenient(text, ["body"])[0]

    def seconds(self, texts: Sequence[str], search: Callable[[Any], object]) -> float:
        """The median time to parse a query and search for it, after a first round."""
        times = []
        for text in [*texts] * 2:
            start = time.perf_counter()
            search(self.parse(text))
            times.append(time.perf_counter() - start)
        return statistics.median(times[len(texts) :])


@functools.cache
def load(bench: Bench) -> Peer | None:
    """None if the package is missing or peers are skipped."""
    if not bench.peers or importlib.util.find_spec("tantivy") is None:
        return None
    shop.make(bench)
    return Peer(bench)


def figure(
    bench: Bench, search: Callable[[Any, Any], object], form: str = "{0}"
) -> tuple[str, float] | None:
    """For Bench.record: the time of search(searcher, query), with the shop's words in a form."""
    peer = load(bench)
    if peer is None:
        return None
    texts = shop.statements(bench, form, " ")
    return "Tantivy", peer.seconds(texts, functools.partial(search, peer.searcher))
