"""A search and a pattern with bound parameters, from psycopg 3: search.py CONNINFO"""

import sys

import psycopg
from psycopg.types.json import Jsonb

with psycopg.connect(sys.argv[1], autocommit=True) as db:
    # psycopg prepares a statement at its fifth use, which a transaction pooler may not allow.
    if "pooled" in sys.argv:
        db.prepare_threshold = None
    for _ in range(12):
        found = db.execute(
            "SELECT id FROM docs WHERE body @@@ %(q)s ORDER BY body <#> %(q)s LIMIT %(k)s",
            {"q": "cuckoo or o'clock", "k": 2},
        ).fetchall()
        batch = db.execute(
            "SELECT id FROM gpu_search(%s, %s, %s)", ["docs_body", ["nest", "hash"], 1]
        ).fetchall()
        reached = db.execute(
            "SELECT c FROM gpu_match(%s, %s, bind => %s) AS m(c int) ORDER BY c",
            ["follows", "(a)->(b)->(c)", Jsonb({"a": 1})],
        ).fetchall()
    for rows in (found, batch, reached):
        print(*(row[0] for row in rows))
