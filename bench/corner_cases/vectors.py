"""pgvector's types beside its sequential scan, which is as exact. Needs pgvector."""

from lib.survey import Survey

DIMENSIONS, SPARSE_DIMENSIONS, NONZERO = 64, 1000, 8
SCAN = "a scan"


def dense(s: Survey) -> None:
    query = f"'[{','.join(f'{s.random.random() - 0.5:.3f}' for _ in range(DIMENSIONS))}]'"
    for name, column, operator, condition in [
        ("<-> on vector", "whole", "<->", "true"),
        ("<#> on vector", "whole", "<#>", "true"),
        ("<=> on halfvec", "half", "<=>", "true"),
        ("<-> under a filter that the index lacks", "whole", "<->", "kind = 7"),
    ]:
        distance = f"{column} {operator} {query}"
        sql = f"SELECT {distance} FROM items WHERE {condition} ORDER BY 1 LIMIT 10"
        s.query(name, SCAN, sql, compare=list)
    batch = "ARRAY(SELECT whole FROM items WHERE id < 8 ORDER BY id)"
    s.query(
        "gpu_nearest, 8 vectors",
        SCAN,
        f"SELECT id FROM gpu_nearest('items_index', {batch}, 10)",
        f"SELECT id FROM unnest({batch}) query,"
        " LATERAL (SELECT id FROM items ORDER BY whole <-> query LIMIT 10) nearest",
    )


def survey(s: Survey) -> None:
    if not s.bench.has_extension("vector"):
        print("pgvector is not installed")
        return
    s.db.rows("CREATE EXTENSION IF NOT EXISTS gpu_index_vector SCHEMA public CASCADE")
    numbers = ", ".join(["random() - 0.5"] * DIMENSIONS)
    stride = SPARSE_DIMENSIONS // NONZERO
    weights = ", ".join(
        f"{n * stride} + ceil({stride} * random() ^ 3)::int || ':' || random()::real"
        for n in range(NONZERO)
    )
    s.table(
        "items",
        f"id, id % 50 AS kind, ARRAY[{numbers}]::vector({DIMENSIONS}) AS whole,"
        f" ARRAY[{numbers}]::halfvec({DIMENSIONS}) AS half,"
        f" ('{{' || concat_ws(',', {weights}) || '}}/{SPARSE_DIMENSIONS}')"
        f"::sparsevec({SPARSE_DIMENSIONS}) AS sparse",
        [
            f"gpu ({column}) INCLUDE (id)"
            for column in ("whole vector_l2_ops", "half halfvec_cosine_ops", "sparse")
        ],
        rows=max(s.rows // 8, 2000),
    )
    dense(s)
    query = f"'{{1:0.5,{stride + 3}:1,{2 * stride + 40}:2}}/{SPARSE_DIMENSIONS}'"
    sql = f"SELECT sparse <#> {query} FROM items ORDER BY 1 LIMIT 10"
    s.query("<#> on sparsevec", SCAN, sql, compare=list)
