"""The shop: the passages with columns to filter, sort and group by, as in production.

The table is logged, pg_stat_statements is loaded where it is installed, and statements are not
prepared. Suites share it. A section asks for it `quiet` or `changed`:

    @functools.cache
    def quiet_figures(bench: Bench) -> ...:
        shop.quiet(bench)
        ...

    def changed(bench: Bench) -> None:
        before = quiet_figures(bench)
        shop.changed(bench)
        after = shop.one_client(bench, statements, device, commits=True)

To make it quiet again takes a build, so run.py runs the sections named `changed` after the others.
"""

import functools
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.installation import PROCESSORS
from lib import Bench
from lib.tables import parts, prewarmed

from . import setup

TABLE = "shop"
INDEX = "shop_gpu"
INDEXED = "body, title, category, brand, tenant, created, price, tags, meta"
LANGUAGES = 200
CHANGED_PERCENT = 2
ROUNDS = 3


@dataclass
class State:
    is_changed: bool = False


@functools.cache
def queries(bench: Bench) -> list[list[str]]:
    return setup.passages(bench).queries(setup.QUERIES)


def statements(bench: Bench, form: str, joint: str = " or ") -> list[str]:
    """The form with each query's words in the place of {0}."""
    return [form.format(joint.join(words)) for words in queries(bench)]


def update(row: object, table: str = TABLE) -> str:
    return f"UPDATE {table} SET price = (price + 1) % 10000 WHERE id = {row}"


def devices(bench: Bench) -> Sequence[str]:
    return ("auto", "cpu") if bench.has_gpu else ("cpu",)


@functools.cache
def draw_passages(bench: Bench) -> None:
    """It forks, so it must run before other threads do."""
    setup.passages(bench).fill(bench.cluster, "UNLOGGED TABLE")


@functools.cache
def fill(bench: Bench) -> None:
    corpus = setup.passages(bench)
    draw_passages(bench)
    shop = f"""SELECT id, body, left(body, 40) AS title, category,
                      abs(hashint8(id) % 1000) AS brand, abs(hashint8(id + 1) % 50) AS tenant,
                      date '2020-01-01' + abs(hashint8(id + 2) % 2000) AS created,
                      abs(hashint8(id + 3) % 10000) AS price,
                      ARRAY[abs(hashint8(id + 4) % 38), abs(hashint8(id + 5) % 38)] AS tags,
                      jsonb_build_object('lang', 'l' || abs(hashint8(id + 7) % {LANGUAGES})) AS meta
               FROM {corpus.table}"""
    bench.db.rows(f"CREATE TABLE {TABLE} WITH (parallel_workers = {PROCESSORS}) AS {shop} LIMIT 0")
    bench.parallel(f"INSERT INTO {TABLE} {shop} WHERE {p}" for p in parts(bench, corpus.table))
    bench.db.rows(f"DROP TABLE {corpus.table}")
    bench.db.rows(f"CREATE UNIQUE INDEX ON {TABLE} (id)")


@functools.cache
def make(bench: Bench) -> State:
    fill(bench)
    bench.db.rows(f"VACUUM ANALYZE {TABLE}")
    prewarmed(bench, INDEX, f"{TABLE} USING gpu ({INDEXED}) INCLUDE (id)")
    return State()


def quiet(bench: Bench) -> None:
    """Makes the table, or vacuums it and builds its index again if it has been changed."""
    state = make(bench)
    if state.is_changed:
        bench.db.rows(f"VACUUM (INDEX_CLEANUP ON) {TABLE}")
        bench.db.rows(f"REINDEX INDEX {INDEX}")
        bench.db.rows("SELECT gpu_prewarm($1)", INDEX)
        state.is_changed = False


def changed(bench: Bench) -> None:
    """Updates some rows at random, and does not vacuum."""
    state = make(bench)
    if not state.is_changed:
        chosen = f"abs(hashint8(id + 6) % 100) < {CHANGED_PERCENT}"
        bench.parallel(f"{update('id')} AND {chosen} AND id % 4 = {share}" for share in range(4))
        state.is_changed = True


def one_client(
    bench: Bench,
    work: Sequence[str],
    device: str = "auto",
    commits: bool = False,
    write: Callable[[int], str] = update,
) -> float:
    """The median seconds of some statements, each after another session's update if asked."""
    generator = random.Random(f"{bench.seed} {work[0]} {device} {write(0)}")
    rows = setup.passages(bench).rows
    times = []
    with bench.cluster.connect() as writer, bench.db.configured({"gpu_index.device": device}):
        for statement in [*work] * (1 + ROUNDS):
            if commits:
                writer.rows(write(generator.randrange(rows)))
            times.append(bench.db.seconds(statement))
            if len(times) > 20 and sum(times) > 2:
                break
    return statistics.median(times[len(times) // (1 + ROUNDS) :])


def record_changed(
    bench: Bench, name: str, work: Sequence[str], device: str, quiet_seconds: float
) -> None:
    """Times statements with a commit before each, which may take twice their quiet time."""
    seconds = one_client(bench, work, device, commits=True)
    title = f"{name}, {CHANGED_PERCENT}% changed, a commit before each"
    beside = ("quiet", quiet_seconds)
    bench.record(title, seconds, "s", beside, variant=device, bound=2 * quiet_seconds)
