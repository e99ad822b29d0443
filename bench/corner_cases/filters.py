"""Filter columns of each kind, the operators of pg_trgm and intarray, and row security."""

from corner_cases.similarity import misspelled
from lib import shared_tables
from lib.survey import Survey
from lib.tables import zipf


def columns(s: Survey) -> None:
    s.table(
        "orders",
        f"id, md5((id / 8)::text)::uuid AS buyer, 'c' || {zipf(500)} AS code,"
        " timestamp '2024-01-01' + random() * interval '1 year' AS at,"
        f" jsonb_build_object('size', id % 97, 'k' || {zipf(50)}, true) AS meta",
        ["gpu (buyer, code gpu_value_ops, at, meta) INCLUDE (id)"],
        ["btree (buyer)", "btree (code)", "btree (at)", "gin (meta)"],
        rows=max(s.rows // 4, 2000),
    )
    for name, beside, condition in [
        ("= on a uuid", "B-tree", f"buyer = md5('{s.random.randrange(200)}')::uuid"),
        ("A range of text", "B-tree", "code BETWEEN 'c31' AND 'c33'"),
        ("A range of times", "B-tree", "at >= '2024-03-01' AND at < '2024-03-02'"),
        ("A function of a filter column", "a scan", "upper(code) = 'C77'"),
        ("@> on jsonb", "GIN", """meta @> '{"size": 7, "k2": true}'"""),
        ("?| on jsonb", "GIN", "meta ?| '{k30, k40}'"),
        ("A field of jsonb", "a scan", "(meta ->> 'size')::int > 95"),
    ]:
        s.query(name, beside, f"SELECT id FROM orders WHERE {condition}")
    s.query("The newest rows", "B-tree", "SELECT id FROM orders ORDER BY at DESC LIMIT 10")


def trigrams(s: Survey) -> None:
    shared_tables.names(s)
    (name,) = misspelled(s, 1)
    word = max(name.split(), key=len)
    for operator, text in [("%", name), ("<%", word), ("<<%", word)]:
        s.query(operator, "pg_trgm", f"SELECT id FROM names WHERE '{text}' {operator} name")
    for operator, text in [("<->", name), ("<<->", word)]:
        nearest = f"SELECT '{text}' {operator} name FROM names ORDER BY 1 LIMIT 10"
        s.query(f"ORDER BY {operator}", "a scan", nearest)


def intarray(s: Survey) -> None:
    """Its operators hide the built-in ones, so they go with this area's schema."""
    shared_tables.sets(s)
    s.db.rows("CREATE EXTENSION intarray SCHEMA area")
    count = "SELECT count(*) FROM sets WHERE tags "
    theirs = "OPERATOR(pg_catalog.&&) '{5, 9}' AND NOT tags OPERATOR(pg_catalog.@>) '{2}'"
    s.query("intarray's @@", "GIN", count + "@@ '(5 | 9) & !2'", count + theirs)


def policies(s: Survey) -> None:
    """pg_read_all_data is a role that every cluster has, and that policies bind."""
    s.both("ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (true)")
    role = {"role": "pg_read_all_data"}
    facet = "SELECT code, count(*) FROM orders WHERE at >= '2024-12-01' GROUP BY code"
    for name, policy in [("in the search", "code = ANY ('{c2, c7}')"), ("as a mask", "id % 3 = 0")]:
        s.both(f"ALTER POLICY own ON orders USING ({policy})")
        s.query(f"A policy {name}", "B-tree", facet, our_settings=role, their_settings=role)


def survey(s: Survey) -> None:
    columns(s)
    policies(s)
    trigrams(s)
    intarray(s)
