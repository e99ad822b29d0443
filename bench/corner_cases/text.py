"""The operators of the gpu access method as users write them, beside GIN and pg_trgm."""

from harness.gcide import long_words, sentences
from lib import shared_tables
from lib.survey import Survey

COMMON_WORDS = ["water", "light", "place", "plant", "person", "state"]
PARTITIONS = 16
LATERAL_QUERIES = 8


def text_query(s: Survey, name: str, template: str, search: str, *, ranks: bool = False) -> None:
    """A statement with {match} and {score}, beside @@ and ts_rank on a stored tsvector.

    The two scores differ, so of a statement that ranks only the number of rows is compared.
    """
    parsed = f"websearch_to_tsquery('gpu_english', {search})"
    s.query(
        name,
        "GIN",
        template.format(match=f"body @@@ {search}", score=f"(body <#> {search})"),
        template.format(match=f"words @@ {parsed}", score=f"-ts_rank(words, {parsed})"),
        compare=len if ranks else sorted,
    )


def matching(s: Survey, word: str) -> None:
    rows = "SELECT id, category FROM documents WHERE {match}"
    text_query(s, "@@@, rows", rows, f"'{word}'")
    text_query(
        s, "@@@, NOT", "SELECT count(*) FROM documents WHERE NOT {match} AND category < 3", "'use'"
    )
    text_query(
        s,
        "@@@ outside an index scan",
        "SELECT count(*) FILTER (WHERE {match}) FROM documents WHERE category < 5",
        f"'{word}'",
    )
    count = "SELECT count(*) FROM documents WHERE "
    for name, ours, theirs in [
        ("@@@ with a tsquery", f"to_tsquery('{word[:3]}:*')", f"to_tsquery('{word[:3]}:*')"),
        ("@@@ ANY", f"ANY (ARRAY['{word}', 'salt'])", f"to_tsquery('{word} | salt')"),
        (
            "gpu_any",
            f"gpu_any('{word} salt use', at_least => 2)",
            f"to_tsquery('{word} & (salt | use) | salt & use')",
        ),
        ("gpu_all", f"gpu_all('{word} -use')", f"to_tsquery('{word} & use')"),
        (
            "gpu_phrase",
            f"gpu_phrase('salt {word}', slop => 1)",
            f"to_tsquery('salt <-> {word} | salt <2> {word}')",
        ),
        (
            "gpu_near",
            f"gpu_near('salt {word}', 0)",
            f"to_tsquery('salt <-> {word} | {word} <-> salt')",
        ),
        ("gpu_websearch", f"gpu_websearch('gpu_english', '{word} -a')", f"to_tsquery('{word}')"),
    ]:
        s.query(name, "GIN", f"{count} body @@@ {ours}", f"{count} words @@ {theirs}")
    lexemes = "SELECT count(*) FROM documents, {} WHERE category = 1 AND id % 8 = 0"
    s.query(
        "gpu_lexemes",
        "to_tsvector",
        lexemes.format("gpu_lexemes('gpu_english', body)"),
        lexemes.format("unnest(to_tsvector('gpu_english', body))"),
    )


def ranking(s: Survey, word: str) -> None:
    matches = "FROM documents WHERE {match}"
    for name, template in [
        ("<#> with OFFSET", f"SELECT id, body {matches} ORDER BY {{score}} LIMIT 10 OFFSET 200"),
        ("<#> of every match", f"SELECT id, {{score}} {matches}"),
        ("<#> in an aggregate", f"SELECT category, avg({{score}}) {matches} GROUP BY 1"),
        ("<#> times a column", f"SELECT id {matches} ORDER BY {{score}} * category LIMIT 10"),
    ]:
        text_query(s, name, template, f"'{word}'", ranks=True)
    parsed = f"to_tsquery('{word}')"
    for name, query in [
        ("gpu_query", f"gpu_query('documents_index', '{word}')"),
        ("gpu_query with a tsquery", f"gpu_query('documents_index', {parsed})"),
        ("<#> with a tsquery from FROM", "q"),
    ]:
        top = f"SELECT id FROM documents, {parsed} q WHERE {{}} ORDER BY {{}} LIMIT 10"
        ours = top.format("body @@@ q", f"body <#> {query}")
        s.query(name, "GIN", ours, top.format("words @@ q", "-ts_rank(words, q)"), compare=len)


def pages(s: Survey, word: str) -> None:
    matches = "FROM documents WHERE {match}"
    for name, template in [
        ("A page by a column", f"SELECT id {matches} ORDER BY category DESC, id LIMIT 10"),
        ("A page and its total", f"SELECT id, count(*) OVER () {matches} ORDER BY id LIMIT 10"),
        ("DISTINCT ON", f"SELECT DISTINCT ON (category) id {matches} ORDER BY category, id"),
        ("Aggregates", f"SELECT min(category), avg(category), count(DISTINCT category) {matches}"),
        ("ROLLUP", f"SELECT category / 10, count(*) {matches} GROUP BY ROLLUP (1)"),
    ]:
        text_query(s, name, f"SELECT page::text FROM ({template}) page", f"'{word}'")


def vocabulary(s: Survey, word: str) -> None:
    """The alternatives know only stems, or have other scores, so rows are at most counted."""
    stems = "ts_stat('SELECT words FROM documents')"
    s.query(
        "gpu_suggest",
        "ts_stat",
        f"SELECT word FROM gpu_suggest('documents_index', '{word[:2]}', 3, 0, prefix => true)",
        f"SELECT word FROM {stems} WHERE word ^@ '{word[:2]}' ORDER BY ndoc DESC LIMIT 3",
        compare=len,
    )
    text = "(SELECT body FROM documents WHERE category = 1 ORDER BY id LIMIT 1)"
    either = f"(SELECT replace(plainto_tsquery({text})::text, '&', '|')::tsquery)"
    s.query(
        "gpu_more_like",
        "GIN",
        f"SELECT id FROM documents ORDER BY body <#> gpu_more_like('documents_index', {text})"
        " LIMIT 1",
        f"SELECT id FROM documents WHERE words @@ {either}"
        f" ORDER BY ts_rank(words, {either}) DESC LIMIT 1",
        compare=len,
    )
    summed = f"gpu_sum_statistics(gpu_statistics('documents_index', '{word}'))"
    holding = f"FROM documents WHERE words @@ to_tsquery('{word}')"
    s.query("gpu_statistics", "GIN", f"SELECT ({summed})[3]", f"SELECT count(*) {holding}")
    s.query(
        "gpu_with_statistics",
        "GIN",
        "SELECT id FROM documents"
        f" ORDER BY body <#> (SELECT gpu_with_statistics('{word}', {summed})) LIMIT 1",
        f"SELECT id {holding} ORDER BY ts_rank(words, to_tsquery('{word}')) DESC LIMIT 1",
        compare=len,
    )


def many_queries(s: Survey) -> None:
    words = [w for text in s.random.sample(sentences(), 200) for w in long_words(text)[-1:]]
    queries = "ARRAY['" + "', '".join(words[:LATERAL_QUERIES]) + "']"
    top = f"SELECT id FROM unnest({queries}) q, LATERAL (SELECT id FROM documents WHERE {{match}}"
    top += " ORDER BY {score} LIMIT 10) best"
    text_query(s, "<#> in a LATERAL join", top, "q", ranks=True)
    join = f"SELECT q, category FROM unnest({queries}) q JOIN documents ON {{match}}"
    text_query(s, "@@@ in a join", join, "q")
    s.query(
        "gpu_search with ctid",
        "GIN",
        f"SELECT ctid FROM gpu_search('documents_index', {queries}, 10)",
        top.format(
            match="words @@ plainto_tsquery(q)", score="-ts_rank(words, plainto_tsquery(q))"
        ),
        compare=len,
    )


def several_indexes(s: Survey, word: str) -> None:
    s.both(
        "CREATE UNLOGGED TABLE pages AS SELECT *, left(body, 30) AS title FROM documents"
        f" WHERE id < {s.rows // 25}; CREATE INDEX ON pages (id)"
    )
    s.db.rows("CREATE INDEX ON pages USING gpu (title); CREATE INDEX ON pages USING gpu (body)")
    s.plain.rows("CREATE INDEX ON pages USING gin (words)")
    s.both("ANALYZE pages")
    s.query(
        "<#> summed over two indexes",
        "GIN",
        f"SELECT id FROM pages WHERE body @@@ '{word}'"
        f" ORDER BY 2 * (title <#> '{word}') + (body <#> '{word}') LIMIT 10",
        f"SELECT id FROM pages, to_tsquery('{word}') q WHERE words @@ q"
        " ORDER BY 2 * ts_rank(to_tsvector(title), q) + ts_rank(words, q) DESC LIMIT 10",
        compare=len,
    )
    tie = "SELECT id FROM pages ORDER BY {score}, id LIMIT 10"
    text_query(s, "<#> with a tie-break among zeros", tie, "'unheardof'")


def partitions(s: Survey, word: str) -> None:
    s.both("CREATE TABLE parts (LIKE documents) PARTITION BY HASH (id)")
    s.both(
        ";".join(
            f"CREATE UNLOGGED TABLE part_{n} PARTITION OF parts"
            f" FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {n})"
            for n in range(PARTITIONS)
        )
    )
    s.both(f"INSERT INTO parts SELECT * FROM documents WHERE id < {s.rows // 25}; ANALYZE parts")
    s.db.rows("CREATE INDEX ON parts USING gpu (body) INCLUDE (id)")
    s.plain.rows("CREATE INDEX ON parts USING gin (words)")
    top = "SELECT id FROM parts WHERE {match} ORDER BY {score} LIMIT 10"
    text_query(s, f"<#> over {PARTITIONS} partitions", top, f"'{word}'", ranks=True)


def sets(s: Survey) -> None:
    shared_tables.sets(s)
    rare = s.random.randrange(20_000, 40_000)
    for name, condition in [
        ("&&, rare elements", f"tags && '{{{rare}, {rare + 1}}}'"),
        ("@>", "tags @> '{3, 9}'"),
        ("<@", "tags <@ '{1, 2, 3, 4, 5, 6, 7, 8, 9}'"),
        ("= on arrays", "tags = '{1, 1, 2, 1, 30, 1, 1, 2}'"),
        ("@@ with a phrase", "words @@ 'w5 <-> w7'"),
    ]:
        s.query(name, "GIN", f"SELECT id, tags FROM sets WHERE {condition}", prepared=True)


def strings(s: Survey) -> None:
    shared_tables.names(s)
    for name, condition in [
        ("LIKE", "LIKE '%ater%'"),
        ("ILIKE", "ILIKE '%Ater%'"),
        ("~", "~ 'at(er|ch)s'"),
        ("~*", "~* '^Wat(er|ch)'"),
        ("= on trigrams", "= 'water plant'"),
    ]:
        s.query(name, "pg_trgm", f"SELECT id FROM names WHERE name {condition}")


def survey(s: Survey) -> None:
    shared_tables.documents(s)
    s.both("SET default_text_search_config = 'public.gpu_english'")
    word = s.random.choice(COMMON_WORDS)
    matching(s, word)
    ranking(s, word)
    pages(s, word)
    vocabulary(s, word)
    many_queries(s)
    several_indexes(s, word)
    partitions(s, word)
    sets(s)
    strings(s)
    s.query("filters alone", "B-tree", "SELECT id FROM documents WHERE category IN (3, 40)")
