"""Plain SQL joins that run as patterns, beside PostgreSQL's own plans and DuckDB."""

import itertools
import random
import re
import statistics

from graphs import peers, tables
from graphs.shapes import CLIQUE_4, CYCLE_4, TRIANGLE
from harness.installation import ROOT
from lib import Bench, main, named
from lib.tables import inserts

LSQB = ROOT / "test" / "lsqb"

# At scale 1, these make 50 million rows in all.
PEOPLE, FORUMS, POSTS, COMMENTS, TAGS = 30_000, 300_000, 3_000_000, 12_000_000, 16_000


def cyclic(bench: Bench) -> None:
    one_way = tables.rmat(bench, 12, 45)
    both_ways = f"TABLE {one_way} UNION ALL SELECT dst, src FROM {one_way}"
    cases = (
        (TRIANGLE, tables.rmat(bench, 16, 57)),
        (CYCLE_4, tables.from_query(bench, f"{one_way}_both_ways", both_ways)),
        (CLIQUE_4, tables.social(bench)),
    )
    for shape, table in cases:
        work = f"{table}: {shape.name}"
        sql = shape.self_join(tables.add_btree(bench, table))
        seconds, count = bench.count(sql)
        bench.db.rows(f"DEALLOCATE ALL; PREPARE cyclic AS {sql}")
        rivals = [
            (peers.Result("gpu_index, prepared", *bench.count("EXECUTE cyclic")), None),
            (peers.Result("gpu_count", *bench.count(shape.count(table))), 0.67),
        ]
        if bench.peers:
            # The one that PostgreSQL finishes within seconds is left to finish.
            patience = 10 if shape is CLIQUE_4 else peers.PATIENCE
            rivals.append((peers.postgres(bench, sql, patience), 200))
        if peers.installed(bench, "duckdb"):
            rivals.append((peers.DuckDb(bench, [table]).count(sql), 20))
        for rival, times in rivals:
            bench.record(work, seconds, peer=rival.beside(bench, work, count), times=times)


def rings(bench: Bench) -> None:
    """Payments in a ring, in time order and within a window."""
    at = "date '2020-01-01' + (hashint4(src + 7 * dst) & 1023) AS at"
    query = tables.randomly_directed(tables.rmat(bench, 16, 57), at)
    table = tables.add_btree(bench, tables.from_query(bench, "payments", query))
    sql = f"""SELECT count(*) FROM {table} a JOIN {table} b ON b.src = a.dst AND b.at > a.at
              JOIN {table} c ON c.src = b.dst AND c.dst = a.src AND c.at > b.at
              WHERE c.at < a.at + 100"""
    seconds, count = bench.count(sql)
    some = f"{sql} AND a.src % 1000 = 7"
    peers.postgres(bench, some, 10).beside(bench, "some rings", int(bench.db.value(some)))
    peer = peers.postgres(bench, sql, 2).beside(bench, "rings", count) if bench.peers else None
    bench.record("Rings of payments in time order within a window", seconds, peer=peer)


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


def varied_join(generator: random.Random, table: str, vertices: int) -> str:
    count = generator.choice((2, 2, 3))
    conditions = [f"t{i}.src = t{i - 1}.dst" for i in range(1, count)]
    start = generator.randrange(vertices)
    selective = (f"t0.src = {start}", f"t0.src BETWEEN {start} AND {start + 50}", "t0.at < 1")
    if count == 3 and generator.random() < 0.5:
        conditions.append("t2.dst = t0.src")
    if count == 3 or generator.random() < 0.7:
        conditions.append(generator.choice(selective))
    conditions += generator.sample(("t1.at > t0.at", "t1.at < 50", "t0.src < t1.dst", "true"), 1)
    tail = ", ".join(f"{table} t{i}" for i in range(count)) + " WHERE " + " AND ".join(conditions)
    return generator.choice(
        (
            f"SELECT count(*) FROM {tail}",
            f"SELECT sum(t1.dst) FROM {tail}",
            f"SELECT sum(t0.at + t1.at) FROM {tail}",
            f"SELECT count(*) FROM (SELECT t0.src, t1.at FROM {tail} LIMIT 10) first_rows",
        )
    )


def gain(bench: Bench, sql: str, seconds_each: float) -> float:
    """The best time with gpu_index.enable_join off over the best with it on, taken in turns."""
    times: dict[bool, list[float]] = {True: [], False: []}
    while len(times[False]) < 4 or (len(times[False]) < 500 and sum(times[False]) < seconds_each):
        answers = []
        for enabled in (True, False) if len(times[False]) % 2 == 0 else (False, True):
            with bench.db.configured({"gpu_index.enable_join": enabled}):
                seconds, answer = bench.db.timed(sql)
            times[enabled].append(seconds)
            answers.append(answer)
        bench.check(sql, *answers)
    return min(times[False]) / min(times[True])


def varied(bench: Bench) -> None:
    """Small, selective and large joins with default settings. Close calls are timed for longer."""
    sizes = {"tiny": 100, "small": 5_000, "medium": 50_000}
    for table, size in sizes.items():
        vertex = f"(random() * {size // 5})::int"
        numbers = f"generate_series(1, {size}) i"
        query = f"SELECT {vertex} src, {vertex} dst, i % 100 AS at FROM {numbers}"
        tables.add_btree(bench, tables.from_query(bench, table, query))
    generator = random.Random(bench.seed)
    ratios = []
    for _ in range(200):
        table = generator.choice(list(sizes))
        sql = varied_join(generator, table, sizes[table] // 5)
        ratio = gain(bench, sql, 0.01)
        ratios.append((ratio if ratio > 0.95 else gain(bench, sql, 0.2), sql))
    worst, sql = min(ratios)
    mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
    bench.record("200 varied joins: mean gain", mean, "x")
    bench.record("200 varied joins: least gain", worst, "x", bound=0.91)
    print(f"the least is that of {sql}")


SECTIONS = named(cyclic, rings, lsqb, varied)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
