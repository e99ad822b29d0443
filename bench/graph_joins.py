"""Plain SQL joins that run as patterns, beside gpu_count and DuckDB."""

import itertools
import re
import statistics

from graphs import peers, tables
from graphs.shapes import CLIQUE_4
from harness.installation import ROOT
from lib import Bench, main, named
from lib.tables import inserts

LSQB = ROOT / "test" / "lsqb"

# At scale 1, these make 10 million rows in all.
PEOPLE, FORUMS, POSTS, COMMENTS, TAGS = 6_000, 60_000, 600_000, 2_400_000, 16_000


def cyclic(bench: Bench) -> None:
    """What it costs to plan six tables. PostgreSQL and DuckDB take seconds to join them."""
    table = tables.add_btree(bench, tables.social(bench))
    sql = CLIQUE_4.self_join(table)
    bench.db.rows(f"PREPARE cyclic AS {sql}")
    pattern = peers.Result("gpu_count", *bench.count(CLIQUE_4.count(table)))
    for way, statement in (("plain", sql), ("prepared", "EXECUTE cyclic")):
        work = f"{table}: 4-cliques as a {way} join"
        seconds, count = bench.count(statement)
        bench.record(work, seconds, peer=pattern.beside(bench, work, count), times=0.67)


def lsqb_rows(scale: float) -> dict[str, tuple[int, str]]:
    """The size of each table, and its columns given the row's number id. Comments follow posts."""
    people, forums, posts, comments = (int(n * scale) for n in (PEOPLE, FORUMS, POSTS, COMMENTS))

    def skewed(count: int, first: int = 0) -> str:
        return f"{first} + floor({count} * random() * random())"

    person, tag, post, comment = (
        skewed(people),
        skewed(TAGS),
        skewed(posts),
        skewed(comments, posts),
    )
    parents = f"CASE id % 2 WHEN 0 THEN {post} END, CASE id % 2 WHEN 1 THEN {comment} END"
    return {
        "country": (100, "id, id % 6"),
        "city": (1400, f"id, {skewed(100)}"),
        "person": (people, f"id, {skewed(1400)}"),
        "forum": (forums, f"id, {person}"),
        "post": (posts, f"id, {person}, {skewed(forums)}, id % 100"),
        "comment": (comments, f"{posts} + id, {person}, id % 100, {parents}"),
        "tag": (TAGS, f"id, {skewed(70)}"),
        "tagclass": (70, "id, nullif(id / 4, id)"),
        "forum_hasmember_person": (forums * 30, f"{skewed(forums)}, {person}"),
        "comment_hastag_tag": (comments, f"{comment}, {tag}"),
        "post_hastag_tag": (posts, f"{post}, {tag}"),
        "person_hasinterest_tag": (people * 20, f"{person}, {tag}"),
        "person_likes_comment": (comments // 2, f"{person}, {comment}"),
        "person_likes_post": (posts, f"{person}, {post}"),
        "person_knows_person": (people * 20, f"{person}, {person}"),
    }


def lsqb_file(name: str) -> str:
    return (LSQB / f"{name}.sql").read_text(encoding="utf-8")


def load_lsqb(bench: Bench) -> list[str]:
    """Returns the tables' names."""
    rows = lsqb_rows(bench.scale)
    bench.db.rows(lsqb_file("schema").replace("CREATE TABLE", "CREATE UNLOGGED TABLE"))
    pieces = [inserts(table, columns, size, bench.seed) for table, (size, columns) in rows.items()]
    # In turns, since sessions that extend the same table wait for each other.
    bench.parallel(filter(None, itertools.chain(*itertools.zip_longest(*pieces))))
    bench.db.rows("INSERT INTO person_knows_person SELECT friend, person FROM person_knows_person")
    bench.parallel(f"VACUUM ANALYZE {table}" for table in rows)
    bench.parallel(re.findall("CREATE.*", lsqb_file("indexes")))
    return list(rows)


def lsqb(bench: Bench) -> None:
    names = load_lsqb(bench)
    duckdb = None
    if peers.installed(bench, "duckdb"):
        duckdb = peers.DuckDb(bench, names, lsqb_file("schema"))
    gains = []
    for number, sql in enumerate(lsqb_file("queries").split(";")[:-1], 1):
        seconds, count = bench.count(sql)
        peer = duckdb.count(sql).beside(bench, f"q{number}", count) if duckdb else None
        gains += [peer.value / seconds] if peer else []
        bench.record(f"LSQB-shaped q{number}", seconds, peer=peer)
    if gains:
        bench.record("LSQB-shaped: mean gain", statistics.geometric_mean(gains), "x", bound=10)
    bench.db.rows(f"DROP TABLE {', '.join(names)} CASCADE")


SECTIONS = named(cyclic, lsqb)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
