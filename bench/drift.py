"""Whether latency and memory drift under a long run of inserts, updates and deletes.

The shop and the payments are each written 1,000 times a second, with autovacuum at its defaults,
while one session reads both. The run has ten periods of --seconds each, so `--seconds 60` takes ten
minutes. That is why run.py leaves it out.
"""

import itertools
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import graph_writes
import writes
from lib import Bench, main, named
from textlib import setup, shop

PERIODS = 10
WRITES_PER_SECOND = 1000

# The last period's latency over that of the second, since the first starts on quiet tables.
MOST_DRIFT = 1.25

MEMORY = {
    "Engine memory": "SELECT sum(device_bytes + host_bytes) FROM gpu_index_resident",
    "The reader's memory": "SELECT sum(total_bytes) FROM pg_backend_memory_contexts",
}


def shop_writers(bench: Bench) -> list[str]:
    rows = setup.passages(bench).rows
    bench.db.rows(f"CREATE SEQUENCE new_ids START {rows}")
    changes = (
        f"""INSERT INTO {shop.TABLE} (id, {shop.INDEXED})
            SELECT nextval('new_ids'), {shop.INDEXED} FROM {shop.TABLE} WHERE id = :id""",
        shop.update(":id"),
        f"DELETE FROM {shop.TABLE} WHERE id = :id",
    )
    return [f"\\set id random(0, {rows - 1})\n{change}" for change in changes]


def payment_writers(bench: Bench) -> list[str]:
    values = graph_writes.random_account(bench, "s") + graph_writes.random_account(bench, "d")
    values += f"\\set p random(0, {graph_writes.pages_of(bench) - 1})\n\\set r random(1, 150)\n"
    row = "ctid = format('(%s,%s)', :p::int, :r::int)::tid"
    changes = (
        graph_writes.payment(":s", ":d"),
        f"UPDATE {graph_writes.TABLE} SET dst = :d WHERE {row}",
        f"DELETE FROM {graph_writes.TABLE} WHERE {row}",
    )
    return [values + change for change in changes]


def readings(bench: Bench, busy: list[int]) -> dict[str, list[str]]:
    accounts = random.Random(bench.seed).choices(range(graph_writes.accounts(bench)), k=64)
    return {work: writes.statements(bench, work) for work in writes.WORK} | {
        "Payers of one account": [graph_writes.payers(account) for account in accounts],
        "What one account reaches": [graph_writes.reach(account) for account in busy],
    }


def period(bench: Bench, reads: dict[str, list[str]], *writers: list[str]) -> dict[str, float]:
    """The median seconds of each kind of reading beside the writers, and the memory by the end."""
    times: dict[str, list[float]] = {work: [] for work in reads}
    with ThreadPoolExecutor(len(writers)) as pool:
        writing = [pool.submit(bench.pgbench, each, 2, rate=WRITES_PER_SECOND) for each in writers]
        end = time.monotonic() + bench.arguments.seconds
        for turn in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
            for work, statements in reads.items():
                times[work].append(bench.db.seconds(statements[turn % len(statements)]))
        memory = {work: float(bench.db.value(sql) or 0) for work, sql in MEMORY.items()}
        rate = sum(each.result().per_second for each in writing)
    return {work: statistics.median(times[work]) for work in reads} | memory | {"Writes": rate}


def drift(bench: Bench) -> None:
    shop.quiet(bench)
    graph_writes.make_quiet(bench)
    busy = graph_writes.busy_accounts(bench, 32) or [0]
    reads = readings(bench, busy)
    writers = shop_writers(bench), payment_writers(bench)
    bench.db.rows("ALTER SYSTEM SET autovacuum = on")
    bench.db.rows("SELECT pg_reload_conf()")
    periods = []
    for number in range(1, PERIODS + 1):
        periods.append(period(bench, reads, *writers))
        print(number, *(f"{value:.3g}" for value in periods[-1].values()), flush=True)
    for work, base in periods[1].items():
        unit = "s" if work in reads else "B" if work in MEMORY else "/s"
        for number in (1, 2, PERIODS // 2, PERIODS):
            bench.record(
                work,
                periods[number - 1][work],
                unit,
                variant=f"by {number * bench.arguments.seconds} s",
                bound=MOST_DRIFT * base if number == PERIODS and unit != "/s" else None,
            )
    runs = "SELECT sum(autovacuum_count), sum(autoanalyze_count) FROM pg_stat_user_tables"
    print("Autovacuum's VACUUMs and ANALYZEs:", *bench.db.rows(runs)[0])
    writes.check_answers(bench)
    graph_writes.check_payers(bench, busy)


SECTIONS = named(drift)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
