"""Typos and half-typed words, and searches of several columns, arrays and tsvectors."""

from corner_cases.text import COMMON_WORDS
from lib import shared_tables
from lib.survey import Survey

TOP = "SELECT id FROM {} WHERE {} ORDER BY {} LIMIT 10"


def as_typed(s: Survey, word: str) -> None:
    """Beside GIN, a table of some documents' stems gives the words that a search stands for."""
    s.db.rows("CREATE EXTENSION IF NOT EXISTS fuzzystrmatch SCHEMA public")
    s.plain.rows(
        "CREATE TABLE stems AS SELECT word FROM ts_stat('SELECT words FROM documents LIMIT 10000')"
    )
    stems = "(SELECT string_agg(quote_literal(word), '|')::tsquery FROM stems WHERE {})"
    typo, start, pattern = f"{word[:2]}q{word[3:]}", word[:3], f"{word[:2]}.{word[3:]}"
    for name, search, parsed in [
        (
            "a word with a typo",
            f"gpu_any('{typo}', typos => 1)",
            stems.format(f"levenshtein_less_equal(word, '{typo}', 1) <= 1"),
        ),
        ("a half-typed word", f"gpu_any('{start}', prefix => true)", f"to_tsquery('{start}:*')"),
        (
            "a regular expression",
            f"gpu_any('{pattern}', regex => true)",
            stems.format(f"word ~ '^{pattern}$'"),
        ),
    ]:
        s.query(
            f"top 10 of {name}",
            "GIN",
            TOP.format("documents", f"body @@@ {search}", f"body <#> {search}"),
            TOP.format(f"documents, (SELECT {parsed}) p (q)", "words @@ q", "-ts_rank(words, q)"),
            compare=None,
        )


def other_documents(s: Survey, first: str, second: str) -> None:
    s.table_as(
        "posts",
        "SELECT id, split_part(body, '.', 1) AS title, body, string_to_array(body, ',') AS clauses,"
        f" words FROM {s.size}_plain.documents WHERE id < {max(s.rows // 8, 2000)}",
        ["gpu (title, body, clauses gpu_text_array_ops) INCLUDE (id)", "gpu (words) INCLUDE (id)"],
        ["gin (words)"],
    )
    search, parsed = f"'{first} or {second}'", f"to_tsquery('{first} | {second}')"
    theirs = TOP.format("posts", f"words @@ {parsed}", f"-ts_rank(words, {parsed})")
    for name, match, score in [
        ("two columns", f"(title, body) @@@ {search}", f"(title, body) <#> {search}"),
        ("a text[]", f"clauses @@@ {search}", f"clauses <#> {search}::text"),
        ("a tsvector", f"words @@ {parsed}", f"words <#> {parsed}"),
    ]:
        s.query(f"top 10 of {name}", "GIN", TOP.format("posts", match, score), theirs, compare=len)
    s.query(
        "gpu_search with weights",
        "GIN",
        f"SELECT id FROM gpu_search('posts_index', ARRAY[{search}], weights => '{{2, 1, 0}}')",
        theirs,
        compare=len,
    )


def highlights(s: Survey, word: str) -> None:
    shown = "SELECT id FROM documents WHERE category = 1 AND id % 8 = 0 AND {}"
    marked = shown.format(f"ts_headline(body, to_tsquery('{word}')) LIKE '%<b>%'")
    for name, test in [("gpu_highlight", "LIKE '%<b>%'"), ("gpu_highlight_positions", "<> '{}'")]:
        s.query(name, "ts_headline", shown.format(f"{name}(body, '{word}') {test}"), marked)


def survey(s: Survey) -> None:
    shared_tables.documents(s)
    s.both("SET default_text_search_config = 'public.gpu_english'")
    first, second = s.random.sample(COMMON_WORDS, 2)
    as_typed(s, first)
    other_documents(s, first, second)
    highlights(s, second)
