"""Text search on a table that is being written, beside its times on a quiet one.

The table is the shop. Only pgbench prepares its statements. Answers are checked against
PostgreSQL's own scans of the table under the same snapshot.
"""

import functools
import statistics
from concurrent.futures import ThreadPoolExecutor

from lib import Bench, main, named
from textlib import setup, shop
from textlib.shop import CHANGED_PERCENT, TABLE

CLIENTS = 64
UPDATES_PER_SECOND = 1000
PARTITIONS = 1000
OTHER_ROWS = 1000

# Seconds in which the new connections copy what they read of a changed index's segments.
WARM_UP = 2

# Each is a statement with a place for the words, how they are joined, and the targets for one
# client after a commit and for many beside the updates.
WORK = {
    "Top 10": (f"SELECT id FROM {TABLE} ORDER BY body <#> '{{}}' LIMIT 10", " ", 0.00025, 100_000),
    "Count": (f"SELECT count(*) FROM {TABLE} WHERE body @@@ '{{}}'", " or ", 0.0003, 70_000),
    "One facet": (
        f"SELECT category, count(*) FROM {TABLE} WHERE body @@@ '{{}}' GROUP BY category",
        " or ",
        0.00045,
        None,
    ),
}


def statements(bench: Bench, work: str) -> list[str]:
    form, joint, _, _ = WORK[work]
    return shop.statements(bench, form, joint)


def engine_bytes(bench: Bench) -> int:
    total = "SELECT sum(device_bytes + host_bytes) FROM gpu_index_resident"
    return int(bench.db.value(f"{total} WHERE index = '{shop.INDEX}'::regclass") or 0)


@functools.cache
def quiet_figures(bench: Bench) -> dict[tuple[str, str], float]:
    shop.quiet(bench)
    figures = {
        (work, device): shop.one_client(bench, statements(bench, work), device)
        for device in shop.devices(bench)
        for work in WORK
    }
    for work in ("Top 10", "Count"):
        figures[work, "clients"] = bench.pgbench(
            statements(bench, work), CLIENTS, warm_up=1
        ).per_second
    figures["engine", "bytes"] = engine_bytes(bench)
    return figures


def check_answers(bench: Bench) -> None:
    """Compares counts, facets and rankings with bitmap scans, which fetch each row."""
    count = f"SELECT count(*) FROM {TABLE} WHERE body @@@ '{{}}'"
    for words in shop.queries(bench)[:4]:
        search = " or ".join(words[:2])
        facet = WORK["One facet"][0].format(search)
        checked = [count.format(search), f"{facet} ORDER BY 1"]
        checked.append(
            f"SELECT id FROM {TABLE} WHERE body @@@ '{search}' AND brand < 10"
            f" ORDER BY body <#> '{' '.join(words[:2])}', id LIMIT 10"
        )
        bench.db.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
        found = [bench.db.rows(statement) for statement in checked]
        bench.db.rows("SET LOCAL enable_indexscan = off")
        expected = [bench.db.rows(statement) for statement in checked]
        bench.db.rows("COMMIT")
        bench.check(search, found, expected)


def quiet(bench: Bench) -> None:
    """Measures what the other sections are compared with."""
    quiet_figures(bench)


def other_commits(bench: Bench) -> None:
    """Tells what the changed table costs, what any commit does, and what new statistics do."""
    work = statements(bench, "Top 10")
    record = functools.partial(bench.record, f"Top 10, {CHANGED_PERCENT}% changed, after")
    record(shop.one_client(bench, work), variant="no commit")

    # Under one snapshot the index has nothing to follow, so what these commits add is not its work.
    bench.db.rows(f"CREATE TABLE other AS SELECT * FROM {TABLE} WHERE id < {OTHER_ROWS}")
    bench.db.rows(f"CREATE INDEX ON other (id); CREATE INDEX ON other USING gpu ({shop.INDEXED})")
    bench.db.rows("BEGIN ISOLATION LEVEL REPEATABLE READ")
    unseen = shop.one_client(
        bench, work, commits=True, write=lambda row: shop.update(row % OTHER_ROWS, "other")
    )
    bench.db.rows("COMMIT; DROP TABLE other")
    record(unseen, variant="another table's commit, under one snapshot")
    anew = f"UPDATE {TABLE} SET body = body || ' anew' WHERE id = {{}}".format
    record(shop.one_client(bench, work, commits=True, write=anew), variant="a commit of new text")


def commits(bench: Bench) -> None:
    before = quiet_figures(bench)
    shop.changed(bench)
    for device in shop.devices(bench):
        for work, (_, _, target, _) in WORK.items():
            bench.record(
                f"{work}, {CHANGED_PERCENT}% changed, a commit before each",
                shop.one_client(bench, statements(bench, work), device, commits=True),
                "s",
                ("quiet", before[work, device]),
                variant=device,
                bound=target if device == "auto" else 3 * before[work, device],
            )
    other_commits(bench)
    check_answers(bench)


def clients(bench: Bench) -> None:
    before = quiet_figures(bench)
    shop.changed(bench)
    writer = f"\\set id random(0, {setup.passages(bench).rows - 1})\n{shop.update(':id')}"
    write = functools.partial(bench.pgbench, [writer], 4, rate=UPDATES_PER_SECOND)
    bench.record(f"{UPDATES_PER_SECOND:,} updates/s alone, p99", write().p99)
    with ThreadPoolExecutor(1) as pool:
        for work in ("Top 10", "Count"):
            writing = pool.submit(write, warm_up=WARM_UP)
            rate = bench.pgbench(statements(bench, work), CLIENTS, warm_up=WARM_UP).per_second
            used = engine_bytes(bench)
            written = writing.result()
            name = f"{work}, {CLIENTS} clients beside {UPDATES_PER_SECOND:,} updates/s"
            bench.record(name, rate, "/s", ("quiet", before[work, "clients"]), bound=WORK[work][3])
            bench.record(name, written.per_second, "/s", variant="updates")
            bench.record(name, written.p99, variant="updates' p99")
            base = before["engine", "bytes"]
            bench.record(
                name, used, "B", ("quiet", base), variant="engine memory", bound=1.5 * base
            )
        writing = pool.submit(write)
        while not writing.done():
            check_answers(bench)
        writing.result()


def partitions(bench: Bench) -> None:
    """Ranks in one tenant's partition, with the scores of the whole table."""
    shop.make(bench)
    bench.db.rows(
        "CREATE TABLE tenants (tenant int, id bigint, body text) PARTITION BY LIST (tenant)"
    )
    create = "CREATE TABLE tenant_{0} PARTITION OF tenants FOR VALUES IN ({0})"
    bench.db.rows(";".join(map(create.format, range(PARTITIONS))))
    rows = f"SELECT id, body FROM {TABLE} WHERE id < {10 * PARTITIONS}"
    bench.db.rows(f"INSERT INTO tenants SELECT id % {PARTITIONS}, * FROM ({rows}) shop")
    bench.db.rows(f"CREATE TABLE whole AS {rows}")
    for table in ("tenants", "whole"):
        bench.db.rows(f"CREATE INDEX ON {table} USING gpu (body)")
    form = "SELECT id, body <#> '{}' FROM {} ORDER BY 2, 1 LIMIT 10"
    searches = [" ".join(words) for words in shop.queries(bench)[:60]]
    work = [form.format(search, "tenants WHERE tenant = 7") for search in searches]
    name = f"Top 10 in one of {PARTITIONS:,} partitions"
    for variant in ("new words", "known words"):
        bench.record(name, statistics.median(map(bench.db.seconds, work[:30])), variant=variant)
    times = []
    for number, statement in enumerate(work[30:]):
        for table in ("tenants", "whole"):
            where = f"tenant = {number} AND" if table == "tenants" else ""
            bench.db.rows(f"DELETE FROM {table} WHERE {where} id = {number}")
        times.append(bench.db.seconds(statement))
    bench.record(name, statistics.median(times), variant="new words, a commit before each")
    for search, statement in zip(searches, work, strict=True):
        same = form.format(search, f"whole WHERE id % {PARTITIONS} = 7")
        bench.check(name, bench.db.rows(statement), bench.db.rows(same))
    bench.db.rows("DROP TABLE tenants, whole")


SECTIONS = named(quiet, commits, clients, partitions)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
