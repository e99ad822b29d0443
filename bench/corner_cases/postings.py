"""The work done on posting lists, in fresh indexes and in worn ones, beside GIN."""

from corner_cases.text import COMMON_WORDS, text_query
from lib import shared_tables
from lib.survey import Survey

COUNT = "SELECT count(*) FROM {table} WHERE {{match}}"
TOP = "SELECT id FROM {table} WHERE {{match}} ORDER BY {{score}} LIMIT 10"


def words(s: Survey) -> None:
    first, second = s.random.sample(COMMON_WORDS, 2)
    count, top = COUNT.format(table="documents"), TOP.format(table="documents")
    text_query(s, "count of a phrase", count, "'\"small genus\"'")
    text_query(s, "count of one word without another", count, f"'{first} -{second}'")
    text_query(s, "count in a range of categories", count + " AND category < 30", f"'{first}'")
    text_query(
        s,
        "counts by category",
        "SELECT category, count(*) FROM documents WHERE {match} GROUP BY 1",
        f"'{first} or {second}'",
    )
    text_query(s, "top 10 of six words", top, f"'{' or '.join(COMMON_WORDS)}'", ranks=True)
    filtered = top.replace("ORDER", "AND category = 7 ORDER")
    text_query(s, "top 10 under a filter", filtered, f"'{first} or {second}'", ranks=True)
    for name, query in [("a short prefix", "s:*"), ("a prefix in a phrase", "small <-> g:*")]:
        s.query(
            f"count of {name}",
            "GIN",
            f"SELECT count(*) FROM documents WHERE body @@@ '{query}'::tsquery",
            f"SELECT count(*) FROM documents WHERE words @@ '{query}'::tsquery",
        )


def lists(s: Survey) -> None:
    shared_tables.sets(s)
    terms = "ARRAY(SELECT n::text FROM generate_series(1000, 1199) n)"
    join = "FROM generate_series(1000, 1199) n LEFT JOIN sets ON tags @> ARRAY[n] GROUP BY n"
    s.query(
        "gpu_postings",
        "GIN",
        f"SELECT term, ids FROM gpu_postings('sets_index', {terms})",
        f"SELECT n, array_remove(array_agg(id::bigint ORDER BY id), NULL) {join}",
    )
    s.query(
        "gpu_posting_tids",
        "GIN",
        f"SELECT term, cardinality(ctids) FROM gpu_posting_tids('sets_index', {terms})",
        f"SELECT n, count(sets.ctid) {join}",
    )
    tags = "'{5, 20, 70, 300}'"
    shared = " + ".join(f"(tags @> '{{{tag}}}')::int" for tag in (5, 20, 70, 300))
    s.query(
        "<#> on arrays",
        "GIN",
        f"SELECT -(tags <#> {tags}) FROM sets WHERE tags && {tags} ORDER BY 1 DESC LIMIT 10",
        f"SELECT {shared} FROM sets WHERE tags && {tags} ORDER BY 1 DESC LIMIT 10",
    )


def strings(s: Survey) -> None:
    shared_tables.names(s)
    s.query(
        "LIKE with two letters",
        "sequential scan",
        "SELECT count(*) FROM names WHERE name LIKE '%ox%'",
    )


def worn_queries(s: Survey, state: str) -> None:
    search = "'{} or {}'".format(*s.random.sample(COMMON_WORDS, 2))
    text_query(s, f"count, {state}", COUNT.format(table="worn"), search)
    text_query(s, f"top 10, {state}", TOP.format(table="worn"), search, ranks=True)


def worn(s: Survey) -> None:
    """A table that grows by inserts, and then loses some rows."""
    rows = s.rows // 8
    s.both(f"CREATE UNLOGGED TABLE worn AS SELECT * FROM documents WHERE id < {rows // 2}")
    s.db.rows("CREATE INDEX ON worn USING gpu (body) INCLUDE (id)")
    s.plain.rows("CREATE INDEX ON worn USING gin (words)")
    s.both(f"INSERT INTO worn SELECT * FROM documents WHERE id BETWEEN {rows // 2} AND {rows}")
    s.both("ANALYZE worn")
    worn_queries(s, "half of the rows just inserted")
    s.both("DELETE FROM worn WHERE id % 6 = 0")
    s.both("VACUUM ANALYZE worn")
    worn_queries(s, "a sixth of the rows vacuumed away")


def survey(s: Survey) -> None:
    shared_tables.documents(s)
    words(s)
    lists(s)
    strings(s)
    worn(s)
