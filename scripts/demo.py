#!/usr/bin/env python3
"""Indexes a dictionary and its cross-references in a throwaway cluster, and queries them."""

import re
import textwrap

from harness import gcide
from harness.cluster import running_cluster
from harness.connection import Connection
from harness.installation import private_installation

QUERIES = {
    "A lookup": """
        SELECT term, cardinality(ids) AS entries, ids[:4] AS first_ids
          FROM gpu_postings('entries_body', ARRAY['cuckoo', 'elephants', 'the'])""",
    "A search": """
        SELECT word, round(-(body <#> 'bird that lays eggs in other nests')::numeric, 2) AS score
          FROM entries ORDER BY body <#> 'bird that lays eggs in other nests' LIMIT 5""",
    "A count": """
        SELECT count(*) FROM entries WHERE body @@@ 'water or fire -"fire engine"'""",
    "A pattern: words whose entries refer to each other in a ring": """
        SELECT * FROM gpu_match('refers', '(a)->(b)->(c)->(a)', mode => 'subgraphs')
            AS m(a text, b text, c text) LIMIT 5""",
    "A pattern count: 4-cycles": """
        SELECT gpu_count('refers', '(a)-(b)-(c)-(d)-(a)', mode => 'subgraphs')""",
}


def load(db: Connection) -> None:
    entries = gcide.entries()
    words = [entry.split(maxsplit=1)[0].lower() for entry in entries]
    references = {
        (word, target.lower())
        for word, entry in zip(words, entries, strict=True)
        for target in re.findall(r"\{([A-Za-z]+)\}", entry)
    }
    db.rows("CREATE TABLE entries (id int, word text, body text)")
    db.rows("CREATE TABLE refers (src text, dst text)")
    rows = (f"{i}\t{words[i]}\t{entry}\n" for i, entry in enumerate(entries))
    db.copy("COPY entries FROM STDIN", ["".join(rows).encode()])
    edges = (f"{src}\t{dst}\n" for src, dst in sorted(references))
    db.copy("COPY refers FROM STDIN", ["".join(edges).encode()])
    db.rows("VACUUM ANALYZE")
    print(f"Loaded {len(entries):,} GCIDE entries and {len(references):,} cross-references.\n")


def build(db: Connection, name: str, definition: str) -> None:
    statement = f"CREATE INDEX {name} ON {definition}"
    print(f"{statement};\n    {db.timed(statement)[0]:.2f} s")
    db.rows("SELECT gpu_prewarm($1)", name)


def show(db: Connection, title: str, query: str) -> None:
    gpu_queries = "SELECT gpu_queries FROM gpu_index_status"
    first = db.timed(query)[0]
    before = db.value(gpu_queries)
    seconds, rows = db.timed(query)
    device = "CPU" if db.value(gpu_queries) == before else "GPU"
    print(f"\n-- {title}{textwrap.dedent(query)};")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("    " + " | ".join(map(str.ljust, row, widths)).rstrip())
    print(f"    {seconds * 1e3:.2f} ms on the {device} ({first * 1e3:.2f} ms the first time)")


def main() -> None:
    with (
        private_installation() as installation,
        running_cluster(installation, {"fsync": "off"}) as cluster,
        cluster.connect() as db,
    ):
        load(db)
        build(db, "entries_body", "entries USING gpu (body) INCLUDE (id)")
        build(db, "refers_graph", "refers USING gpu_graph (src, dst)")
        for title, query in QUERIES.items():
            show(db, title, query)
        device, reason = db.rows("SELECT device, no_gpu_reason FROM gpu_index_status")[0]
        print(f"\nDevice: {device}" + (f" ({reason})" if reason else ""))


if __name__ == "__main__":
    main()
