"""Search under row security, beside the same search by a role that no policy binds.

The table is the shop, with 50 tenants. Each statement is another tenant's, so that few find the
statistics of their words already counted. Answers are checked against a copy of one tenant's rows.
"""

import functools
import itertools
import random
import statistics

import graph_writes
from graphs.shapes import TRIANGLE
from lib import Bench, main, named
from textlib import setup, shop
from textlib.shop import CHANGED_PERCENT, TABLE
from writes import WORK, statements

TENANTS = 50
TENANT = "current_setting('app.tenant')::int"
TARGETS = {"Top 10": 0.0003, "Count": 0.0002}
POLICIES = {
    "a tenant policy": f"tenant = {TENANT}",
    "a table of members": f"tenant IN (SELECT tenant FROM members WHERE member = {TENANT})",
    "a tenant's or public rows": f"tenant = {TENANT} OR category = 0",
    "a function of the tenant": "tenant::text = current_setting('app.tenant')",
}
MASKS = {
    "a mask of 1,000 shared rows": f"id IN (SELECT id FROM shares WHERE member = {TENANT})",
    "a mask that no index helps to make": f"id % {TENANTS} = {TENANT}",
}
SHARED_ROWS = 1000

TURNS = itertools.count()


@functools.cache
def add_role(bench: Bench) -> None:
    rows = setup.passages(bench).rows
    bench.db.rows(f"""
        CREATE ROLE tenant;
        CREATE TABLE members AS SELECT member, (member + 7 * n) % {TENANTS} AS tenant
        FROM generate_series(0, {TENANTS - 1}) member, generate_series(0, 2) n;
        CREATE TABLE shares AS
        SELECT n % {TENANTS} AS member, abs(hashint8(n) % {rows})::bigint AS id
        FROM generate_series(1, {TENANTS * SHARED_ROWS}) n;
        CREATE INDEX ON shares (member, id);
        GRANT SELECT ON members, shares TO tenant""")
    bench.db.rows("VACUUM ANALYZE shares")


def set_policy(bench: Bench, table: str, condition: str) -> None:
    add_role(bench)
    bench.db.rows(f"""
        GRANT SELECT ON {table} TO tenant;
        ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
        DROP POLICY IF EXISTS reading ON {table};
        CREATE POLICY reading ON {table} USING ({condition})""")


def as_tenants(bench: Bench, work: list[str], device: str = "auto", commits: bool = False) -> float:
    """The median seconds of some statements, each after another session's update if asked."""
    generator = random.Random(bench.seed)
    times: list[float] = []
    settings = {"role": "tenant", "gpu_index.device": device}
    with bench.cluster.connect() as writer, bench.db.configured(settings):
        for statement in work * 4:
            if commits:
                writer.rows(shop.update(generator.randrange(setup.passages(bench).rows)))

            # A cycle of a prime length pairs a statement with another tenant in each round.
            bench.db.rows(f"SET app.tenant = {next(TURNS) % 47}")
            times.append(bench.db.seconds(statement))

            # The first may load the index, and would leave time for too few others.
            if len(times) > 2 and sum(times[1:]) > 0.2:
                break
    return statistics.median(times[len(times) // 4 :])


def check_answers(bench: Bench) -> None:
    checked = [f"{statements(bench, 'One facet')[0]} ORDER BY 1", *statements(bench, "Count")[:2]]
    scores = f"SELECT body <#> '{{0}}' AS score FROM {TABLE} ORDER BY score LIMIT 10"
    checked += shop.statements(bench, scores, " ")[:2]
    with bench.cluster.connect() as db:
        db.rows("SET ROLE tenant; SET app.tenant = 7")
        found = [db.rows(statement) for statement in checked]
        db.rows(f"CREATE TEMP TABLE {TABLE} AS SELECT body, category FROM {TABLE}")
        db.rows(f"CREATE INDEX ON {TABLE} USING gpu (body, category)")
        bench.check("answers under a policy", found, [db.rows(statement) for statement in checked])


def policies(bench: Bench) -> None:
    shop.quiet(bench)
    exempt = {
        (work, device): shop.one_client(bench, statements(bench, work), device)
        for device in shop.devices(bench)
        for work in WORK
    }
    for number, name in enumerate(POLICIES):
        set_policy(bench, TABLE, POLICIES[name])
        for (work, device), seconds in exempt.items():
            if number > 0 and (work not in TARGETS or device != shop.devices(bench)[0]):
                continue
            bench.record(
                f"{work} under {name}",
                as_tenants(bench, statements(bench, work), device),
                "s",
                ("no policy", seconds),
                variant=device,
                bound=TARGETS.get(work) if number == 0 and device == "auto" else None,
            )
        if number == 2 or bench.scale < 0.1:
            check_answers(bench)


def masks(bench: Bench) -> None:
    """Beside the time that PostgreSQL takes to find the role's rows, which is the least."""
    shop.quiet(bench)
    for name, condition in MASKS.items():
        set_policy(bench, TABLE, condition)
        scan = f"SELECT max(ctid) FROM {TABLE} WHERE {condition}"
        scans = [scan.replace(TENANT, str(n)) for n in range(40 if "shared" in name else 3)]
        finding = ("finding its rows", statistics.median(map(bench.db.seconds, scans)))
        seconds = as_tenants(bench, statements(bench, "Top 10"))
        bench.record(f"Top 10 under {name}", seconds, "s", finding, variant="auto")
        if "shared" in name or bench.scale < 0.1:
            check_answers(bench)


def payees(account: int) -> str:
    return graph_writes.bound("(a)->(b)", account)


def patterns(bench: Bench) -> None:
    """Each tenant has a fiftieth of the payments, by their amounts."""
    table = graph_writes.TABLE
    if not bench.exists(table):
        graph_writes.make_quiet(bench)
    set_policy(bench, table, f"amount % {TENANTS} = {TENANT}")
    accounts = random.Random(bench.seed).choices(range(graph_writes.accounts(bench)), k=50)
    lookups = [payees(account) for account in accounts]
    exempt = ("no policy", statistics.median(map(bench.db.seconds, lookups * 3)))
    seconds = as_tenants(bench, lookups)
    bench.record("Payees of one account under a policy", seconds, "s", exempt, variant="auto")

    bench.db.rows(f"CREATE INDEX by_tenant ON {table} USING gpu_graph (src, dst) INCLUDE (amount)")
    sieved, masked = TRIANGLE.count("by_tenant"), TRIANGLE.count(f"{table}_graph")
    exempt = ("no policy", bench.time(sieved)[0])
    with bench.cluster.connect() as writer, bench.db.configured({"role": "tenant"}):

        def in_turn(sql: str, tenants: int, commits: bool = False) -> float:
            times = []
            for tenant in range(tenants):
                if commits:
                    writer.rows(graph_writes.payment(tenant, tenant + 1))
                bench.db.rows(f"SET app.tenant = {tenant}")
                times.append(bench.db.seconds(sql))
            return statistics.median(times)

        for work, seconds in (
            ("a tenant policy, the tenant's first", in_turn(sieved, 9)),
            ("a tenant policy", in_turn(sieved, 9)),
            ("a tenant policy, a commit before each", in_turn(sieved, 9, commits=True)),
            ("a mask", in_turn(masked, 3)),
        ):
            bench.record(f"Triangles under {work}", seconds, "s", exempt, variant="auto")
        bench.check("triangles", bench.db.value(sieved), bench.db.value(masked))
        scan = f"SELECT count(DISTINCT dst) FROM {table} WHERE src = 1 AND dst <> 1"
        bench.check("payees", bench.db.value(payees(1)), bench.db.value(scan))
    bench.db.rows("DROP INDEX by_tenant")


def changed(bench: Bench) -> None:
    shop.changed(bench)
    set_policy(bench, TABLE, POLICIES["a tenant policy"])
    for work in TARGETS:
        bench.record(
            f"{work} under a tenant policy, {CHANGED_PERCENT}% changed, a commit before each",
            as_tenants(bench, statements(bench, work), commits=True),
        )
    check_answers(bench)


SECTIONS = named(policies, masks, patterns, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
