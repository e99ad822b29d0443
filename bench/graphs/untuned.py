"""Graphs and patterns of other kinds than the yardsticks'. Answers are checked on the CPU."""

import math
import random
import statistics

from harness.connection import SqlError
from lib import Bench

from . import tables
from .peers import counted, settings
from .shapes import CLIQUE_4, CYCLE_4, TRIANGLE

PATIENCE = "500ms"


def on_both_devices(bench: Bench, work: str, sql: str, record: bool = True) -> float | None:
    """Times a count beside the CPU's. Returns None if it takes longer than PATIENCE."""
    results = []
    for device in ("auto", "cpu") if bench.has_gpu and bench.peers else ("auto",):
        try:
            with settings(bench, {"gpu_index.device": device, "statement_timeout": PATIENCE}):
                bench.db.rows(sql)
                results.append(bench.db.timed(sql))
        except SqlError as error:
            if "timeout" not in str(error) and "range" not in str(error):
                raise
            break
    if not results:
        print(f"{work}: no answer in {PATIENCE}, or none in bigint: {sql}")
        return None
    bench.check(work, results[0][1], results[-1][1])
    if record:
        bench.record(work, results[0][0], peer=("CPU", results[1][0]) if results[1:] else None)
    return results[0][0]


def random_pattern(generator: random.Random, size: int, labels: int) -> str:
    """A random tree with half as many edges again, labelled vertices and some directions."""
    edges = {(generator.randrange(vertex), vertex) for vertex in range(1, size)}
    while len(edges) < (size - 1) * 3 // 2:
        first, second = sorted(generator.sample(range(size), 2))
        edges.add((first, second))
    parts = [f"(v{vertex}:{generator.randrange(labels)})" for vertex in range(size)]
    parts += [f"(v{a}){generator.choice(['-', '->', '<-'])}(v{b})" for a, b in sorted(edges)]
    return ", ".join(parts)


def random_patterns(bench: Bench) -> None:
    edges = tables.rmat(bench, 16, 45)
    query = f"SELECT i AS src, i % 16 AS dst FROM generate_series(0, {2**16}) i"
    labels = tables.from_query(bench, "sixteen_labels", query)
    generator = random.Random(bench.seed)
    for size in (5, 8, 12, 16):
        times = []
        for _ in range(3):
            pattern = random_pattern(generator, size, 16)
            sql = f"SELECT gpu_count('{edges}', '{pattern}', vertices => '{labels}')"
            times.append(on_both_devices(bench, f"{size} vertices", sql, record=False))
        if None not in times:
            median = statistics.median(filter(None, times))
            bench.record(f"random labelled patterns of {size} vertices, median", median)


def directed_patterns(bench: Bench) -> None:
    label = "hashint4(src + dst) & 3 AS label"
    query = tables.randomly_directed(tables.rmat(bench, 18, 57), label)
    table = tables.from_query(bench, "directed", query, "src, dst, label")
    patterns = {
        "directed 3-cycles": "'(a)->(b)->(c)->(a)'",
        "directed 4-cycles": "'(a)->(b)->(c)->(d)->(a)'",
        "edge-labelled triangles": "'(a)-[:0]->(b)-[:1|2]->(c)<-[:3]-(a)'",
        "induced paths of 3 vertices": "'(a)-[:0]->(b)-[:1]->(c)', induced => true",
        "reach of 100 vertices in 1 to 3 steps": f"""'(a)-[*1..3]->(b)',
            bind => '{{"a": {list(range(100))}}}'""",
    }
    for work, arguments in patterns.items():
        on_both_devices(bench, work, f"SELECT gpu_count('{table}', {arguments})")


def regular_graphs(bench: Bench) -> None:
    side = int(1000 * math.sqrt(bench.scale))
    grid = f"""SELECT i AS src, i + step AS dst
               FROM generate_series(0, {side * side - 1}) i, unnest(ARRAY[1, {side}]) step
               WHERE i + step < {side * side} AND (step > 1 OR i % {side} < {side - 1})"""
    seconds, count = counted(bench, CYCLE_4.count(tables.from_query(bench, "grid", grid)))
    bench.check("grid", count, (side - 1) ** 2)
    bench.record(f"{side} x {side} grid: 4-cycles", seconds)
    hexagons = "SELECT gpu_count('grid', '(a)-()-()-()-()-()-(a)', mode => 'subgraphs')"
    seconds, count = counted(bench, hexagons)
    bench.check("grid", count, 2 * (side - 1) * (side - 2))
    bench.record(f"{side} x {side} grid: 6-cycles", seconds)

    leaves = side * side
    star = f"SELECT 0 AS src, i AS dst FROM generate_series(1, {leaves}) i"
    tables.from_query(bench, "star", star)
    claws = "SELECT gpu_count('star', '()-(a)-(), (a)-()', mode => 'subgraphs')"
    cases = {"claws": (claws, math.comb(leaves, 3))}
    cases |= {shape.name: (shape.count("star"), 0) for shape in (TRIANGLE, CYCLE_4)}
    for work, (sql, expected) in cases.items():
        seconds, count = counted(bench, sql)
        bench.check(work, count, expected)
        bench.record(f"star of {leaves:,} leaves: {work}", seconds)


def never_vacuumed(bench: Bench) -> None:
    clean = tables.rmat(bench, 18, 57)
    bench.db.rows(f"CREATE UNLOGGED TABLE unvacuumed AS TABLE {clean}")
    tables.add_graph_index(bench, "unvacuumed")
    for shape in (TRIANGLE, CLIQUE_4):
        theirs, expected = counted(bench, shape.count(clean))
        seconds, count = counted(bench, shape.count("unvacuumed"))
        bench.check(shape.name, count, expected)
        bench.record(f"{clean}, never vacuumed: {shape.name}", seconds, peer=("vacuumed", theirs))


def untuned(bench: Bench) -> None:
    for part in (random_patterns, directed_patterns, regular_graphs, never_vacuumed):
        part(bench)
