"""Tables that several areas of the corners read. Each is made on first use; none may be changed."""

import functools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from harness.gcide import long_words, sentences
from harness.installation import PROCESSORS

from .bench import Bench
from .sides import Sides
from .tables import two_of, zipf

SENTENCES, VOCABULARY, CATEGORIES, LABELS = 100_000, 100_000, 100, 8


# How to make each table, by its name.
MAKERS: dict[str, Callable[[Sides], None]] = {}


def make(bench: Bench, size: str, names: Iterable[str]) -> None:
    """Makes those that are missing, all at once, in the schemas that every area sees."""
    missing = [name for name in names if not bench.exists(f"{size}.{name}")]
    sides = [Sides(bench, size, schema=size) for _ in missing]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name, s: MAKERS[name](s), missing, sides))
    for s in sides:
        s.close()
    # The others' transactions kept each maker's own VACUUM from marking pages all-visible.
    bench.parallel(f"VACUUM {size}{side}.{name}" for name in missing for side in ("", "_plain"))


def shared(maker: Callable[[Sides], None]) -> Callable[[Sides], None]:
    """Turns a function that makes the table of its name into one that makes sure of it."""
    MAKERS[maker.__name__] = maker
    return functools.wraps(maker)(lambda s: make(s.bench, s.size, [maker.__name__]))


@shared
def documents(s: Sides) -> None:
    """(id, body, category): two sentences of a dictionary, and one of 100 categories.

    Ours has gpu (body, category) INCLUDE (id). The other has a column words with the stored
    tsvector, GIN on it, and a B-tree on category.
    """
    joins = two_of(s.db, "sentences", s.random.sample(sentences(), min(SENTENCES, s.rows)), s.seed)
    s.db.rows(
        "CREATE UNLOGGED TABLE documents AS"
        f" SELECT id, a.piece || ' ' || b.piece AS body, abs(hashint4(id) % {CATEGORIES}) category"
        f" FROM generate_series(0, {s.rows - 1}) id {joins}"
    )
    s.db.rows(f"ALTER TABLE documents SET (parallel_workers = {PROCESSORS})")
    s.db.rows(
        f"SET max_parallel_workers_per_gather = {PROCESSORS}; SET parallel_tuple_cost = 0;"
        f"CREATE UNLOGGED TABLE {s.schema}_plain.documents"
        " AS SELECT *, to_tsvector('gpu_english', body) AS words FROM documents;"
        "ALTER TABLE documents RESET (parallel_workers)"
    )
    s.finish(
        "documents", ["gpu (body, category) INCLUDE (id)"], ["gin (words)", "btree (category)"]
    )


@shared
def sets(s: Sides) -> None:
    """(id, tags int[], words tsvector): eight each of Zipf's 1, 2, ... and w1, w2, ...

    Ours has gpu (tags) INCLUDE (id) and gpu (words) INCLUDE (id), and the other has GIN on each.
    """
    tags = ", ".join([zipf(VOCABULARY)] * 8)
    words = " || ' ' || ".join(f"'w' || {zipf(VOCABULARY)} || ':{n + 1}'" for n in range(8))
    s.table(
        "sets",
        f"id, ARRAY[{tags}] AS tags, ({words})::tsvector AS words",
        ["gpu (tags) INCLUDE (id)", "gpu (words) INCLUDE (id)"],
        ["gin (tags)", "gin (words)"],
    )


@shared
def names(s: Sides) -> None:
    """(id, name): two words of a dictionary, with gpu_trgm_ops INCLUDE (id) or pg_trgm's GIN."""
    words = sorted({w for text in s.random.sample(sentences(), 20_000) for w in long_words(text)})
    s.db.rows("CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA public")
    s.db.rows("CREATE EXTENSION IF NOT EXISTS fuzzystrmatch SCHEMA public")
    s.table(
        "names",
        "id, a.piece || ' ' || b.piece AS name",
        ["gpu (name gpu_trgm_ops) INCLUDE (id)"],
        ["gin (name gin_trgm_ops)"],
        source=two_of(s.db, "words", words, s.seed),
    )


def vertex_count(s: Sides) -> int:
    return s.rows // 4


@shared
def edges(s: Sides) -> None:
    """(src, dst, label): twice s.rows distinct edges, nearly, without loops. Low ids are hubs.

    Ours has gpu_graph (src, dst, label), and the other B-trees on (src, dst) and (dst, src).
    """
    end = f"floor({vertex_count(s)} * random() ^ 2)::int"
    s.table_as(
        "edges",
        f"SELECT src, dst, abs(hashint4(src + 7 * dst) % {LABELS}) AS label"
        f" FROM (SELECT DISTINCT {end} src, {end} dst FROM generate_series(1, {2 * s.rows})) drawn"
        " WHERE src <> dst",
        ["gpu_graph (src, dst, label)"],
        ["btree (src, dst)", "btree (dst, src)"],
    )


@shared
def vertices(s: Sides) -> None:
    """(id, kind) for the vertices of edges, with gpu_graph or a B-tree on (id, kind)."""
    columns = f"id, floor(random() * {LABELS})::int AS kind"
    s.table(
        "vertices", columns, ["gpu_graph (id, kind)"], ["btree (id, kind)"], rows=vertex_count(s)
    )
