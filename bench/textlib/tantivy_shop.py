"""The shop in Tantivy, if its Python package is installed.

It is called in process, on one segment, with PostgreSQL's stop words and an English stemmer.
"""

import functools
import importlib.util
import json
import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any

from harness.cluster import Cluster
from harness.installation import PROCESSORS, pg_config
from lib import Bench

from . import setup, shop

# Tantivy merges by itself once there are eight segments of like size.
SEGMENTS = max(PROCESSORS, 8)
BYTES_PER_ROW = 1500
LEAST_BYTES = 50_000_000

NUMBERS = ("id", "category", "brand", "tenant", "created", "price", "tags")
DOCUMENT = """id, body, category, brand, tenant, created - date '2020-01-01' AS created, price,
              tags, meta ->> 'lang' AS lang"""


def open_index(folder: Path) -> Any:  # noqa: ANN401
    """Has the fields body, lang and NUMBERS, of which created counts days."""
    import tantivy

    fields = tantivy.SchemaBuilder()
    fields.add_text_field("body", tokenizer_name="english")
    fields.add_text_field("lang", fast=True, tokenizer_name="raw", index_option="basic")
    for name in NUMBERS:
        fields.add_integer_field(name, indexed=name != "id", fast=True)
    stop_words = Path(pg_config("sharedir"), "tsearch_data/english.stop").read_text("utf-8")
    analyzer = (
        tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.custom_stopword(stop_words.split()))
        .filter(tantivy.Filter.stemmer("english"))
    )
    index = tantivy.Index(fields.build(), str(folder))
    index.register_tokenizer("english", analyzer.build())
    return index


def write_segment(cluster: Cluster, folder: Path, source: str, rows: int) -> None:
    """Indexes so many rows of a FROM and a WHERE, in a folder of their own."""
    writer = open_index(folder).writer(max(rows * BYTES_PER_ROW, LEAST_BYTES), 1)
    with cluster.connect() as db:
        db.rows("SET max_parallel_workers_per_gather = 0")
        for (document,) in db.rows(f"SELECT row_to_json(d) FROM (SELECT {DOCUMENT} {source}) d"):
            writer.add_json(document)
    writer.commit()
    writer.wait_merging_threads()


def merge(folders: Sequence[Path], whole: Path) -> None:
    listings = [json.loads((folder / "meta.json").read_bytes()) for folder in folders]
    for file in (file for folder in folders for file in folder.glob("[!.]*")):
        file.replace(whole / file.name)
    segments = [segment for listing in listings for segment in listing["segments"]]
    (whole / "meta.json").write_text(json.dumps(listings[0] | {"segments": segments}), "utf-8")
    writer = open_index(whole).writer(LEAST_BYTES, 1)
    writer.commit()  # which starts the merge
    writer.wait_merging_threads()


def write_index(bench: Bench) -> Path:
    """Returns the folder of an index, which other processes have written and merged.

    One Python process takes longer to hand over the documents than Tantivy does to index them.
    """
    rows = setup.passages(bench).rows
    step = -(-rows // SEGMENTS)
    whole, *folders = (bench.cluster.installation.directory("peer") for _ in range(SEGMENTS + 1))
    sources = [
        f"FROM {shop.TABLE} WHERE id >= {n * step} AND id < {(n + 1) * step}"
        for n in range(SEGMENTS)
    ]
    with ProcessPoolExecutor(PROCESSORS, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(write_segment, repeat(bench.cluster), folders, sources, repeat(step)))
        pool.submit(merge, folders, whole).result()
    return whole


class Peer:
    def __init__(self, bench: Bench) -> None:
        self.library = importlib.import_module("tantivy")
        self.index = open_index(write_index(bench))
        self.schema = self.index.schema
        self.searcher = self.index.searcher()
        found = self.searcher.num_segments, self.searcher.num_docs
        bench.check("Tantivy's index", found, (1, setup.passages(bench).rows))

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
    shop.fill(bench)
    return Peer(bench)


def figure(
    bench: Bench, search: Callable[[Any, Any], object], form: str = "{0}", count: int | None = None
) -> tuple[str, float] | None:
    """For Bench.record: the time of search(searcher, query), with the shop's words in a form."""
    peer = load(bench)
    if peer is None:
        return None
    texts = shop.statements(bench, form, " ")[:count]
    return "Tantivy", peer.seconds(texts, functools.partial(search, peer.searcher))
