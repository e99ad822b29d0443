"""The default text search configuration beside english, highlighting, and the quality of ranking.

Scale 1 is the 4 million passages, and 10,000 documents of 10 kB made of them. The section
`relevance` needs GPU_INDEX_COLLECTIONS to name a folder with the public test collections Cranfield
(cran.all.1400, cran.qry, cranqrel) and CISI (CISI.ALL, CISI.QRY, CISI.REL).
"""

import functools
import html
import math
import os
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from lib import Bench, main, named
from lib.tables import build, prewarmed
from textlib import setup, shop

LONG_DOCUMENTS = 10_000
PASSAGES_IN_DOCUMENT = 30
BUILD_ALLOWANCE = 1.25

# The files of documents, questions and judgements, and the nDCG@10 of bm25s.
COLLECTIONS = {
    "Cranfield": ("cran.all.1400", "cran.qry", "cranqrel", 0.392),
    "CISI": ("CISI.ALL", "CISI.QRY", "CISI.REL", 0.405),
}


def cost(bench: Bench) -> None:
    """On a quarter of the passages."""
    ours = setup.texts_index(bench)
    bench.db.rows("BEGIN")
    index = f"{setup.texts(bench).table} {setup.INDEXED} WITH (config = english)"
    theirs = build(bench, "trial", index)
    bench.db.rows("ROLLBACK")
    for work, unit, value, other in [
        ("Build with gpu_english", "s", ours.seconds, theirs.seconds),
        ("Index size with gpu_english", "B", ours.size, theirs.size),
    ]:
        bench.record(work, value, unit, ("english", other), bound=other * BUILD_ALLOWANCE)


@functools.cache
def long_documents(bench: Bench, compression: str) -> str:
    """Makes a table of documents that are compressed and stored out of line."""
    table = f"articles_{compression}"
    rows = round(LONG_DOCUMENTS * bench.scale)
    bench.db.rows(f"CREATE TABLE {table} (id bigint, body text COMPRESSION {compression})")
    bench.parallel(
        f"INSERT INTO {table} SELECT id / {PASSAGES_IN_DOCUMENT}, string_agg(body, E'\\n')"
        f" FROM {shop.TABLE} WHERE id >= {first * PASSAGES_IN_DOCUMENT}"
        f" AND id < {min(first + 200, rows) * PASSAGES_IN_DOCUMENT} GROUP BY 1"
        for first in range(0, rows, 200)
    )
    bench.db.rows(f"VACUUM ANALYZE {table}")
    prewarmed(bench, f"{table}_gpu", f"{table} USING gpu (body) INCLUDE (id)")
    return table


def check_marks(bench: Bench, table: str) -> None:
    """A highlight is a piece of its text, and marks just the words with a stem of the search."""
    for words in shop.queries(bench)[:8]:
        search = " or ".join(words)
        best = f"SELECT body, gpu_highlight(body, $1) FROM {table} ORDER BY body <#> $1 LIMIT 3"
        for body, shown in bench.db.rows(best, search):
            marked = re.findall("<b>(.*?)</b>", shown)
            matches = "SELECT to_tsvector('gpu_english', $1) @@ websearch_to_tsquery('english', $2)"
            verdicts = {bench.db.value(matches, html.unescape(mark), search) for mark in marked}
            bench.check("marked words", verdicts, {"t"})
            bench.check(
                "fragment", html.unescape(re.sub("</?b>", "", shown)) in body, expected=True
            )


def time_top(bench: Bench, table: str, column: str, searches: int = setup.QUERIES) -> float:
    form = f"SELECT id, {column} FROM {table} ORDER BY body <#> '{{0}}' LIMIT 10"
    return shop.one_client(bench, shop.statements(bench, form)[:searches])


def highlights(bench: Bench, table: str, documents: str, bound: float) -> None:
    check_marks(bench, table)
    seconds = time_top(bench, table, "gpu_highlight(body, '{0}')")
    headline = "ts_headline('english', body, websearch_to_tsquery('english', '{0}'))"
    peer = ("ts_headline", time_top(bench, table, headline, 6)) if bench.peers else None
    bench.record(f"Top 10 of {documents}, highlighted", seconds, "s", peer, bound=bound)


def highlight(bench: Bench) -> None:
    shop.quiet(bench)
    methods = "SELECT unnest(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
    tables = {method: long_documents(bench, method) for (method,) in bench.db.rows(methods)}
    highlights(bench, shop.TABLE, "passages", 0.25e-3)
    for method, table in tables.items():
        highlights(bench, table, f"10 kB documents in {method}", 0.6e-3)
    # Its stemmer has the whole text analyzed, and not just the places that spell a word.
    french = "gpu_highlight(body, gpu_websearch('gpu_french', '{0}'))"
    bench.record(
        "Top 10 of those in pglz, highlighted in French",
        time_top(bench, tables["pglz"], french, 20),
    )


def read_records(path: Path, fields: str) -> list[str]:
    """Some fields of each record in a file of the SMART format."""
    records = re.split(r"^\.I .*$", path.read_text("latin-1"), flags=re.MULTILINE)[1:]
    texts = []
    for record in records:
        _, *parts = re.split(r"^\.([A-Z]) *$", record, flags=re.MULTILINE)
        named_parts = zip(parts[::2], parts[1::2], strict=True)
        texts.append(
            " ".join(" ".join(text for name, text in named_parts if name in fields).split())
        )
    return texts


def read_judgements(path: Path) -> dict[int, set[int]]:
    """The relevant documents of each question. Cranfield grades a question's own source as -1."""
    relevant = defaultdict(set)
    for question, document, grade, *_ in map(str.split, path.read_text("latin-1").splitlines()):
        if int(grade) >= 0:
            relevant[int(question)].add(int(document))
    return relevant


def ndcg(ranked: Sequence[int], relevant: set[int]) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = sum(gain for gain, row in zip(gains, ranked, strict=False) if row in relevant)
    return found / sum(gains[: len(relevant)])


def relevance(bench: Bench) -> None:
    """Titles and abstracts in one column, and each question as it stands."""
    if "GPU_INDEX_COLLECTIONS" not in os.environ:
        return
    folder = Path(os.environ["GPU_INDEX_COLLECTIONS"])
    best = "SELECT id FROM abstracts ORDER BY body <#> gpu_any($1), id LIMIT 10"
    for name, (documents, questions, judgements, bound) in COLLECTIONS.items():
        bench.db.rows("CREATE TABLE abstracts (id int, body text)")
        for number, body in enumerate(read_records(folder / documents, "TW"), 1):
            bench.db.rows("INSERT INTO abstracts VALUES ($1, $2)", str(number), body)
        build(bench, "abstracts_gpu", "abstracts USING gpu (body) INCLUDE (id)")
        asked = read_records(folder / questions, "W")
        score = statistics.fmean(
            ndcg([int(row) for (row,) in bench.db.rows(best, asked[question - 1])], relevant)
            for question, relevant in read_judgements(folder / judgements).items()
        )
        bench.record(f"nDCG@10 on {name}", 100 * score, "%", bound=100 * bound)
        bench.db.rows("DROP TABLE abstracts")


SECTIONS = named(highlight, cost, relevance)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
