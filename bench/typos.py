"""Typos, completion and several columns in the shop, beside Tantivy; and suggestions.

Each statement is timed once, with typos or a prefix drawn anew, as people would type them.
"""

import functools
import itertools
import random
import statistics
import string
import time
from collections.abc import Callable, Sequence
from typing import Any

from harness.gcide import long_words, sentences
from lib import Bench, main, named
from lib.tables import prewarmed
from textlib import setup, shop, tantivy_shop

WARM_UP = 10
SEARCHES = 40
DISTINCT_WORDS = 1_000_000
WORDS_IN_ROW = 10
ACROSS = (
    f"SELECT id FROM {shop.TABLE} WHERE (title, body) @@@ {{1}}"
    " ORDER BY (title, body) <#> {1} LIMIT 10"
)

Words = list[str]


def misspelled(generator: random.Random, word: str) -> str:
    """A letter dropped, added or replaced, or two swapped."""
    at = generator.randrange(len(word) - 1)
    letter = generator.choice(string.ascii_lowercase)
    one, other = word[at], word[at + 1]
    edit = generator.choice([other, letter + one + other, letter + other, other + one])
    return word[:at] + edit + word[at + 2 :]


def with_typos(generator: random.Random, words: Words, /) -> Words:
    return [misspelled(generator, word) for word in words]


def as_they_are(_: random.Random, words: Words, /) -> Words:
    return words


def cut_at(letters: int) -> Callable[[random.Random, Words], Words]:
    return lambda _, words: [*words[:-1], words[-1][:letters]]


TARGETS: list[tuple[str, str, Callable[[random.Random, Words], Words], float]] = [
    (
        "Top 10 of three words with a typo each",
        "gpu_any('{0}', typos => 1)",
        with_typos,
        0.5e-3,
    ),
    (
        "Top 10 with a two-letter prefix last",
        "gpu_any('{0}', prefix => true)",
        cut_at(2),
        0.4e-3,
    ),
]


@functools.cache
def searches_of(bench: Bench) -> list[Words]:
    return [words[:3] for words in setup.passages(bench).queries(2000) if len(words) >= 3]


def drawn(bench: Bench, name: str, typing: Callable[[random.Random, Words], Words]) -> list[Words]:
    generator = random.Random(f"{bench.seed} {name}")
    chosen = generator.sample(searches_of(bench), WARM_UP + SEARCHES)
    return [typing(generator, words) for words in chosen]


def once_each(
    bench: Bench, statements: Sequence[str], device: str = "auto", commits: bool = False
) -> float:
    generator = random.Random(f"{bench.seed} {statements[0]}")
    times = []
    with bench.cluster.connect() as writer, bench.db.configured({"gpu_index.device": device}):
        for statement in statements:
            if commits:
                writer.rows(shop.update(generator.randrange(setup.passages(bench).rows)))
            times.append(bench.db.seconds(statement))
    return statistics.median(times[WARM_UP:])


def top(search: str, where: str = "", then: str = "") -> str:
    return f"SELECT id FROM {shop.TABLE} {where} ORDER BY body <#> {search}{then} LIMIT 10"


def filled(form: str, searches: Sequence[Words]) -> list[str]:
    return [form.format(" ".join(words)) for words in searches]


def check_scores(bench: Bench, search: str, words: Words) -> None:
    """The index's scores are those that the operator gives the texts, on either device."""
    search = search.format(" ".join(words))
    best = f"SELECT body, body <#> {search} FROM {shop.TABLE} ORDER BY 2 LIMIT 5"
    alone = f"SELECT $1::text <#> gpu_query('{shop.INDEX}', {search})"
    for device in shop.devices(bench):
        with bench.db.configured({"gpu_index.device": device}):
            for body, score in bench.db.rows(best):
                bench.check(search, score, bench.db.value(alone, body))


def in_tantivy(bench: Bench, searches: Sequence[Words], prefix: bool) -> tuple[str, float] | None:
    """Its fuzzy and prefix queries give every match one score, which spares it the frequencies."""
    peer = tantivy_shop.load(bench)
    if peer is None:
        return None
    fuzzy = functools.partial(peer.library.Query.fuzzy_term_query, peer.schema, "body")

    def seconds(words: Words) -> float:
        start = time.perf_counter()
        parts: list[Any] = (
            [peer.parse(" ".join(words[:-1])), fuzzy(words[-1], 0, prefix=True)]
            if prefix
            else [fuzzy(word, 1) for word in words]
        )
        query = peer.library.Query.boolean_query([(peer.library.Occur.Should, p) for p in parts])
        peer.searcher.search(query, 10, count=False)
        return time.perf_counter() - start

    return "Tantivy", statistics.median([seconds(words) for words in searches][WARM_UP:])


def warm(bench: Bench) -> None:
    """A pooled connection has read the dictionary's pages. Exact words tell it of no pattern."""
    shop.quiet(bench)
    once_each(bench, filled(top("gpu_any('{0}')"), searches_of(bench)))


def ranking(bench: Bench) -> None:
    warm(bench)
    for work, search, typing, bound in TARGETS:
        times = {}
        for device in shop.devices(bench):
            searches = drawn(bench, work + device, typing)
            times[device] = once_each(bench, filled(top(search), searches), device)
        peer = in_tantivy(bench, searches, prefix="prefix" in search)
        for device, seconds in times.items():
            gain, most = (2, None) if device == "cpu" else (None, bound)
            bench.record(work, seconds, "s", peer, variant=device, times=gain, bound=most)
        check_scores(bench, search, searches[0])


def neighbours(bench: Bench) -> None:
    warm(bench)
    typos, prefix = "gpu_any('{0}', typos => 1)", "gpu_any('{0}', prefix => true)"
    every = "gpu_all('{0}', typos => 1, prefix => true)"
    count = f"SELECT count(*) FROM {shop.TABLE} WHERE body @@@"
    for work, form, typing in [
        ("Top 10 with two typos allowed", top("gpu_any('{0}', typos => 2)"), with_typos),
        ("Top 10 with typos, filtered", top(typos, "WHERE category = 7"), with_typos),
        (
            "Top 10 with typos and a prefix, all words",
            top(every, f"WHERE body @@@ {every}"),
            cut_at(4),
        ),
        ("Top 10 with a one-letter prefix", top(prefix), cut_at(1)),
        ("Top 10 across two columns, all words", ACROSS.replace("{1}", "'{0}'"), as_they_are),
        ("Top 10 across two columns, with typos", ACROSS.replace("{1}", typos), with_typos),
        ("Count with typos", f"{count} {typos}", with_typos),
        ("Count with a two-letter prefix", f"{count} {prefix}", cut_at(2)),
    ]:
        for device in shop.devices(bench):
            statements = filled(form, drawn(bench, work + device, typing))
            bench.record(work, once_each(bench, statements, device), variant=device)


def spliced_words(generator: random.Random, count: int) -> Words:
    """Distinct words, each the start of a real one and the end of another."""
    real = [word for line in generator.sample(sentences(), 20_000) for word in long_words(line)]
    words = dict.fromkeys(real[: count // 10])
    while len(words) < count:
        lacking = count - len(words)
        heads, tails = (generator.choices(real, k=lacking) for _ in range(2))
        cuts = generator.choices(list(itertools.product(range(2, 7), repeat=2)), k=lacking)
        pieces = zip(heads, tails, cuts, strict=True)
        words |= dict.fromkeys(head[:a] + tail[-b:] for head, tail, (a, b) in pieces)
    return list(words)


def suggestions(bench: Bench) -> None:
    generator = random.Random(bench.seed)
    words = spliced_words(generator, max(round(DISTINCT_WORDS * bench.scale), 1000))
    rows = (words[at : at + WORDS_IN_ROW] for at in range(0, len(words), WORDS_IN_ROW))
    bench.db.rows("CREATE TABLE vocabulary (body text)")
    text = "".join(" ".join([*row, generator.choice(words[:1000])]) + "\n" for row in rows)
    bench.db.copy("COPY vocabulary FROM STDIN", [text.encode()])
    bench.db.rows("VACUUM ANALYZE vocabulary")
    prewarmed(bench, "vocabulary_gpu", "vocabulary USING gpu (body) WITH (config = 'gpu_simple')")
    word = words[-1]
    own = "SELECT word, distance FROM gpu_suggest('vocabulary_gpu', $1, 1)"
    seconds, found = bench.db.timed(own, word)
    bench.check("a word is nearest to itself", [list(row) for row in found], [[word, "0"]])
    bench.record("gpu_suggest, the first call", seconds)
    for device in shop.devices(bench):
        typed = [with_typos(generator, [w]) for w in generator.sample(words, WARM_UP + SEARCHES)]
        calls = filled("SELECT * FROM gpu_suggest('vocabulary_gpu', '{0}', 5)", typed)
        seconds, bound = once_each(bench, calls, device), 0.3e-3 if device == "auto" else None
        bench.record("gpu_suggest among a million words", seconds, variant=device, bound=bound)
    bench.db.rows("DROP TABLE vocabulary")


def changed(bench: Bench) -> None:
    """After 2% of the rows were updated, and with a commit before each search."""
    shop.changed(bench)
    for work, search, typing, _ in TARGETS:
        statements = filled(top(search), drawn(bench, f"{work} changed", typing))
        seconds = once_each(bench, statements, commits=True)
        bench.record(f"{work}, {shop.CHANGED_PERCENT}% changed, a commit before each", seconds)


SECTIONS = named(ranking, suggestions, neighbours, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
