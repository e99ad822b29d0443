"""Nearest strings, tuples and vectors, and near duplicates."""

import string

from lib import shared_tables
from lib.survey import Survey

DIMENSIONS, HASHES = 32, 32
SCAN = "a scan"


def misspelled(s: Survey, count: int) -> list[str]:
    """Names with one letter replaced."""
    ids = [s.random.randrange(s.rows) for _ in range(count)]
    names = [name for (name,) in s.db.rows(f"SELECT name FROM names WHERE id = ANY(ARRAY{ids})")]
    cuts = [(name, s.random.randrange(len(name))) for name in names]
    return [f"{n[:at]}{s.random.choice(string.ascii_lowercase)}{n[at + 1 :]}" for n, at in cuts]


def strings(s: Survey) -> None:
    shared_tables.names(s)
    far = "".join(s.random.choices(string.ascii_lowercase, k=15))
    for name, queries in {
        "gpu_fuzzy, one name": misspelled(s, 1),
        "gpu_fuzzy, a name far from all": [far],
        "gpu_fuzzy, 20 names": misspelled(s, 20),
    }.items():
        s.query(
            name,
            "levenshtein",
            f"SELECT distance FROM gpu_fuzzy('names_index', ARRAY{queries}, 10)",
            f"SELECT distance FROM unnest(ARRAY{queries}) query, LATERAL"
            " (SELECT levenshtein(name, query) AS distance FROM names ORDER BY 1 LIMIT 10) nearest",
            prepared=True,
        )


def tuples(s: Survey) -> None:
    s.table(
        "homes",
        "id, (random() * 8)::int AS rooms, round(random() * 200)::real / 2 AS area,"
        " (1e6 * random() ^ 2)::int AS price",
        ["gpu (rooms, area, price) INCLUDE (id)"],
        ["btree (area)"],
    )
    point = [s.random.randrange(8), s.random.randrange(100), s.random.randrange(1_000_000)]
    columns = dict(zip(("rooms", "area", "price"), point, strict=True))
    within = " + ".join(f"(abs({column} - {at}) <= 2)::int" for column, at in columns.items())
    s.query(
        "gpu_similar, three columns",
        SCAN,
        f"SELECT score FROM gpu_similar('homes_index', gpu_probes(ARRAY{point}, 2), 10)",
        f"SELECT {within} FROM homes ORDER BY 1 DESC LIMIT 10",
        prepared=True,
    )
    covered = " + ".join(
        f"(abs({column} - {at}) <= (SELECT percentile_disc(0.05)"
        f" WITHIN GROUP (ORDER BY abs({column} - {at})) FROM homes))::int"
        for column, at in columns.items()
    )
    s.query(
        "gpu_similar with gpu_probes_covering",
        "percentiles",
        "SELECT score FROM gpu_similar('homes_index',"
        f" gpu_probes_covering('homes_index', ARRAY{point}, 0.05), 10)",
        f"SELECT {covered} FROM homes ORDER BY 1 DESC LIMIT 10",
        compare=len,
        prepared=True,
    )
    s.query(
        "Counts for each value of a float",
        "B-tree",
        "SELECT area, count(*) FROM homes GROUP BY area",
        prepared=True,
    )


def vectors(s: Survey) -> None:
    """Uniform vectors have no clusters, so signatures give a different answer."""
    signatures = {
        "euclidean": f"gpu_lsh_euclidean({{}}, 1, {HASHES})",
        "cosine": f"gpu_lsh_cosine({{}}, {HASHES})",
    }
    s.table(
        "points",
        f"id, id % 100 AS kind, ARRAY[{', '.join(['random() - 0.5'] * DIMENSIONS)}]::real[] AS v",
        ["gpu (v gpu_cosine_ops, kind) INCLUDE (id)"]
        + [f"gpu ({signature.format('v')} gpu_position_ops)" for signature in signatures.values()],
        ["btree (kind)"],
        rows=max(s.rows // 4, 2000),
    )
    query = f"'{{{','.join(str(s.random.random() - 0.5) for _ in range(DIMENSIONS))}}}'::real[]"
    for number, (metric, signature) in enumerate(signatures.items(), 2):
        nearest = f"ORDER BY gpu_{metric}_distance(v, {query}) LIMIT 10"
        exact = f"SELECT id FROM points {nearest}"
        s.query(f"Ten nearest by gpu_{metric}_distance", SCAN, exact, compare=list, prepared=True)
        probes = f"gpu_probes({signature.format(query)}, {int(metric == 'euclidean')})"
        s.query(
            f"Ten of 100 candidates by gpu_lsh_{metric}",
            SCAN,
            "SELECT id FROM points WHERE ctid = ANY(ARRAY("
            f"SELECT ctid FROM gpu_similar('points_index{number}', {probes}, 100))) {nearest}",
            exact,
            compare=len,
            prepared=True,
        )
    batch = f"SELECT id FROM gpu_nearest('points_index', {query}, 10)"
    s.query("Ten nearest by gpu_nearest", SCAN, batch, exact, compare=list, prepared=True)
    filtered = f"SELECT id FROM points WHERE kind = 7 {nearest}"
    s.query("Ten nearest vectors under a filter", "B-tree", filtered, compare=list, prepared=True)


def near_duplicates(s: Survey) -> None:
    """Twelve words from each of some overlapping stretches of a random text."""
    words = f"SELECT 'w' || abs(hashint4(n + {s.seed})) FROM generate_series(3 * id, 3 * id + 11) n"
    s.table(
        "articles",
        "id, signature, gpu_bands(signature) AS bands",
        ["gpu (bands)", "gpu (signature gpu_position_ops)"],
        ["gin (bands)"],
        rows=max(s.rows // 10, 2000),
        source=f", gpu_minhash(gpu_shingles(array_to_string(ARRAY({words}), ' ')), {HASHES})"
        " signature",
    )
    text = s.db.value(f"SELECT array_to_string(ARRAY({words}), ' ') FROM (VALUES (7)) one (id)")
    body = f"(SELECT gpu_minhash(gpu_shingles('{text}'), {HASHES}))"
    s.query(
        "Near duplicates of 200 rows by gpu_bands",
        "GIN",
        "SELECT a.id, b.id FROM articles a JOIN articles b ON b.bands && a.bands WHERE a.id < 200",
        prepared=True,
    )
    s.query(
        "Near duplicates of one text",
        "GIN",
        f"SELECT id FROM articles WHERE bands && gpu_bands({body})",
        prepared=True,
    )
    agreeing = " + ".join(f"(signature[{n}] = query[{n}])::int" for n in range(1, HASHES + 1))
    s.query(
        "gpu_similar, the most equal hashes of gpu_shingles",
        SCAN,
        f"SELECT score FROM gpu_similar('articles_index2', gpu_probes({body}), 10)",
        f"SELECT * FROM (SELECT {agreeing} AS score FROM articles, {body} given (query)"
        " ORDER BY 1 DESC LIMIT 10) best WHERE score > 0",
        prepared=True,
    )


def survey(s: Survey) -> None:
    strings(s)
    tuples(s)
    vectors(s)
    near_duplicates(s)
