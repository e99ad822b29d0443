"""Builds, writes, VACUUM and upkeep, and counts on a table that VACUUM has not seen."""

from dataclasses import dataclass

from lib.survey import Survey
from lib.tables import series, zipf


@dataclass(frozen=True)
class Kind:
    """A kind of indexed table. Each pair is ours and the alternative's."""

    name: str
    table: str
    beside: str
    columns: str
    share: float  # of the survey's rows
    using: tuple[str, str]
    count: tuple[str, str]
    change: str  # what an UPDATE sets


def kinds() -> list[Kind]:
    tags = ", ".join([zipf(100_000)] * 8)
    words = " || ' ' || ".join([f"'w' || {zipf(100_000)}"] * 8)
    tagged = "SELECT count(*) FROM tagged WHERE tags && '{2}'"
    return [
        Kind(
            "int[]",
            "tagged",
            "GIN",
            f"id, ARRAY[{tags}] AS tags",
            0.05,
            ("gpu (tags)", "gin (tags)"),
            (tagged, tagged),
            "tags = tags || 2",
        ),
        Kind(
            "Text",
            "texts",
            "GIN",
            f"id, {words} AS body",
            0.02,
            ("gpu (body)", "gin (to_tsvector('gpu_english', body))"),
            (
                "SELECT count(*) FROM texts WHERE body @@@ 'w2'",
                "SELECT count(*) FROM texts WHERE to_tsvector('gpu_english', body) @@ 'w2'",
            ),
            "body = body || ' w2'",
        ),
        Kind(
            "Edges",
            "links",
            "B-tree",
            f"id, {zipf(100_000)} AS src, hashint4(id)::bigint << 24 | id AS dst",
            0.2,
            ("gpu_graph (src, dst)", "btree (src, dst)"),
            ("SELECT gpu_count('links', '(a)->(b)')", "SELECT count(*) FROM links"),
            "src = src + 1",
        ),
    ]


def builds(s: Survey, kind: Kind) -> None:
    ours, theirs = (f"{kind.table}_index ON {kind.table} USING {using}" for using in kind.using)
    s.once(
        f"{kind.name}: CREATE INDEX",
        kind.beside,
        f"CREATE INDEX {ours}",
        f"CREATE INDEX {theirs}",
        undo=f"DROP INDEX {kind.table}_index",
        check=kind.count,
    )
    s.both(f"ANALYZE {kind.table}")
    s.query(f"{kind.name}: count before any VACUUM", kind.beside, *kind.count)
    reindex = f"REINDEX INDEX CONCURRENTLY {kind.table}_index"
    s.once(f"{kind.name}: REINDEX CONCURRENTLY", kind.beside, reindex, check=kind.count)


def writes(s: Survey, kind: Kind, rows: int) -> None:
    table = kind.table
    s.table_as("more", series(kind.columns, rows, rows + rows // 2))
    singly = f"FOR r IN SELECT * FROM more LIMIT 500 LOOP INSERT INTO {table} SELECT r.*; END LOOP"
    cases = {
        "500 single INSERTs": f"DO $$ DECLARE r {table}; BEGIN {singly}; END $$",
        "INSERT of half as many rows": f"INSERT INTO {table} TABLE more OFFSET 500",
        "UPDATE of 5% of the rows": f"UPDATE {table} SET {kind.change} WHERE id % 20 = 0",
    }
    for name, sql in cases.items():
        s.once(f"{kind.name}: {name}", kind.beside, sql, check=kind.count)
    s.query(f"{kind.name}: count after that UPDATE", kind.beside, *kind.count)
    s.both("DROP TABLE more")


def vacuums(s: Survey, kind: Kind) -> None:
    cases = {"those writes": "false", "one DELETE": "id = 1", "a DELETE of half": "id % 2 = 1"}
    for name, condition in cases.items():
        s.once(
            f"{kind.name}: VACUUM after {name}",
            kind.beside,
            f"VACUUM {kind.table}",
            before=f"DELETE FROM {kind.table} WHERE {condition}",
            check=kind.count,
        )


def upkeep(s: Survey) -> None:
    s.db.rows("CREATE EXTENSION IF NOT EXISTS amcheck SCHEMA public")
    s.db.rows("CREATE EXTENSION IF NOT EXISTS pg_prewarm SCHEMA public")
    s.db.rows("CREATE EXTENSION IF NOT EXISTS pgstattuple SCHEMA public")
    cases = {
        "gpu_index_check": ("amcheck", "bt_index_check('links_index', true)"),
        "gpu_index_segments": ("pgstatindex", "pgstatindex('links_index')"),
        "gpu_prewarm": ("pg_prewarm", "pg_prewarm('links_index')"),
    }
    for name, (beside, theirs) in cases.items():
        ours = f"{name}('links_index')"
        s.once(name, beside, *(f"SELECT count(*) > 0 FROM {call}" for call in (ours, theirs)))


def survey(s: Survey) -> None:
    for kind in kinds():
        rows = round(s.rows * kind.share) if s.large else s.rows
        s.table(kind.table, kind.columns, rows=rows, logged=True, vacuum=False)
        builds(s, kind)
        writes(s, kind, rows)
        vacuums(s, kind)
    upkeep(s)
    if s.large:
        s.cold("int[]: count after a restart", "GIN", kinds()[0].count[0])
