"""Search on Citus with one, two and four workers, where Citus is installed.

Every node is a cluster on this machine, and each worker has a fifth of its processors. Answers are
checked against a plain table on the coordinator.
"""

import contextlib
import os
from collections.abc import Iterator

from harness.cluster import Cluster, running_cluster
from lib import Bench, main, named
from lib.driver import SETTINGS
from textlib.passages import Corpus

ROWS = 250_000
QUERIES = 40
WORKERS = (1, 2, 4)
CLIENTS = 16

NODE = SETTINGS | {"shared_preload_libraries": "citus, gpu_index", "shared_buffers": "512MB"}
TOP = "SELECT id, body <#> '{words}' FROM {table} ORDER BY 2, 1 LIMIT 10"
FACET = "SELECT category, count(*) FROM {table} WHERE body @@@ gpu_any('{words}') GROUP BY 1"
INDEX = "CREATE INDEX ON {} USING gpu (body, category) INCLUDE (id)"


@contextlib.contextmanager
def node(bench: Bench, number: int) -> Iterator[Cluster]:
    """A cluster with Citus, which inherits its share of the processors from this process."""
    every = sorted(os.sched_getaffinity(0))
    share = len(every) // (1 + max(WORKERS))
    own = every[number * share : (number + 1) * share] or every
    settings = NODE | {"gpu_index.cpu_threads": str(len(own))}
    with contextlib.ExitStack() as stack:
        os.sched_setaffinity(0, own)
        try:
            cluster = stack.enter_context(running_cluster(bench.cluster.installation, settings))
        finally:
            os.sched_setaffinity(0, every)
        with cluster.connect() as db:
            db.rows("CREATE EXTENSION citus")
        yield cluster


def use_device(nodes: list[Cluster], device: str) -> None:
    for cluster in nodes:
        with cluster.connect() as db:
            db.rows(f"ALTER SYSTEM SET gpu_index.device = {device}")
            db.rows("SELECT pg_reload_conf()")


def measure(bench: Bench, head: Bench, corpus: Corpus, nodes: list[Cluster]) -> None:
    """Spreads a copy of the table over the workers that the coordinator has now."""
    table, variant = f"spread_{len(nodes)}", f"{len(nodes)} worker{'s' * (len(nodes) > 1)}"
    words = [" ".join(query) for query in corpus.queries(QUERIES)]
    top, facet = ([form.format(words=w, table=table) for w in words] for form in (TOP, FACET))
    head.db.rows(f"CREATE TABLE {table} (LIKE {corpus.table})")
    head.db.rows(f"SELECT create_distributed_table('{table}', 'id', shard_count => {len(nodes)})")
    head.db.rows(f"INSERT INTO {table} TABLE {corpus.table}")
    head.db.rows(f"VACUUM ANALYZE {table}")
    bench.record("Build", head.db.seconds(INDEX.format(table)), variant=variant)

    for device, name in [("auto", "GPU")] * bench.has_gpu + [("cpu", "CPU")]:
        use_device(nodes, device)
        head.db.rows(f"SELECT gpu_prewarm('{table}_body_category_id_idx')")
        for work, statements, gather in (
            ("Top 10", top, "on"),
            ("Top 10 by each shard's statistics", top, "off"),
            ("One facet", facet, "on"),
        ):
            with head.db.configured({"gpu_index.gather_statistics": gather}):
                times = [head.db.seconds(statement) for statement in statements * 3]
            bench.record(f"{work}, {name}", sorted(times)[len(times) // 2], variant=variant)
    rate = head.pgbench(facet, CLIENTS, warm_up=1).per_second
    bench.record(f"One facet, CPU, {CLIENTS} clients", rate, "/s", variant=variant)

    for statement in top[:5] + facet[:5]:
        plain = statement.replace(f"FROM {table}", f"FROM {corpus.table}")
        bench.check(statement, sorted(head.db.rows(statement)), sorted(head.db.rows(plain)))


def workers(bench: Bench) -> None:
    if not bench.has_extension("citus"):
        print("-- shards.workers needs Citus")
        return
    corpus = Corpus("passages", round(ROWS * bench.scale), bench.seed)
    with contextlib.ExitStack() as stack:
        coordinator = stack.enter_context(node(bench, 0))
        use_device([coordinator], "cpu")
        head = Bench(coordinator, bench.arguments)
        corpus.load(coordinator)
        head.db.rows(INDEX.format(corpus.table))
        head.db.rows("SELECT citus_set_coordinator_host($1, 5432)", str(coordinator.directory))
        nodes: list[Cluster] = []
        for number in range(1, max(WORKERS) + 1):
            nodes.append(stack.enter_context(node(bench, number)))
            head.db.rows("SELECT citus_add_node($1, 5432)", str(nodes[-1].directory))
            if number in WORKERS:
                measure(bench, head, corpus, nodes)


SECTIONS = named(workers)

if __name__ == "__main__":
    main(__doc__, SECTIONS)
