#!/usr/bin/env python3
"""Indexes a dictionary and its cross-references in a throwaway cluster, and queries them."""

import re
import sys
import textwrap

from harness import gcide
from harness.cluster import running_cluster
from harness.connection import Connection
from harness.installation import make, make_lines, private_installation

SEARCH = "gpu_any('bird that lays eggs in other nests')"
PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adjective", "adv": "adverb"}

QUERIES = {
    "A lookup": """
        SELECT term, cardinality(ids) AS entries, ids[:4] AS first_ids
          FROM gpu_postings('entries_body', ARRAY['cuckoo', 'elephants', 'the'])""",
    "A pattern: words whose entries refer to each other in a ring": """
        SELECT * FROM gpu_match('refers', '(a)->(b)->(c)->(a)', mode => 'subgraphs')
            AS m(a text, b text, c text) LIMIT 5""",
    "A pattern count: 4-cycles": """
        SELECT gpu_count('refers', '(a)-(b)-(c)-(d)-(a)', mode => 'subgraphs')""",
    "A search page: the best entries, each with the words that matched": f"""
        SELECT word, count(*) OVER () AS matches,
               gpu_highlight(body, {SEARCH},
                             words => 9, before => '[', after => ']', escape => false)
          FROM entries WHERE body @@@ {SEARCH}
         ORDER BY body <#> {SEARCH} LIMIT 5""",
    "Its facet: the matches by part of speech": f"""
        SELECT part, count(*) FROM entries WHERE body @@@ {SEARCH}
         GROUP BY part ORDER BY count(*) DESC LIMIT 4""",
    "A path: the fewest cross-references from one word to another": """
        SELECT steps, array_to_string(path, ' - ') AS path
          FROM gpu_shortest_paths('refers', 'cuckoo', ARRAY['clock'], direction => 'both')""",
}


def compile_extension() -> None:
    """Counts the files as make starts on them: on a terminal each, and else each tenth."""
    make("build/postgresql")  # the stamp, which a dry run would otherwise take for changed
    total = make("--dry-run", "--old-file=always").count(" -c ")
    live = sys.stdout.isatty()
    count = 0
    for line in make_lines():
        if line.startswith("gpu_index:"):
            print(line, end="")
        elif " -c " in line:
            count += 1
            if live or count * 10 % total < 10:
                end = "\r" if live and count < total else "\n"
                print(f"Compiling file {count} of {total}", end=end, flush=True)


def part_of_speech(entry: str) -> str:
    found = re.search(r", (n|v|a|adv)\.", entry[:100])
    return PARTS_OF_SPEECH[found[1]] if found else "other"


def load(db: Connection) -> None:
    entries = gcide.entries()
    words = [entry.split(maxsplit=1)[0].lower() for entry in entries]
    references = {
        (word, target.lower())
        for word, entry in zip(words, entries, strict=True)
        for target in re.findall(r"\{([A-Za-z]+)\}", entry)
    }
    db.rows("CREATE TABLE entries (id int, word text, part text, body text)")
    db.rows("CREATE TABLE refers (src text, dst text)")
    rows = (
        f"{i}\t{words[i]}\t{part_of_speech(entry)}\t{entry}\n" for i, entry in enumerate(entries)
    )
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
    compile_extension()
    with (
        private_installation() as installation,
        running_cluster(installation, {"fsync": "off"}) as cluster,
        cluster.connect() as db,
    ):
        load(db)
        build(db, "entries_body", "entries USING gpu (body, part gpu_value_ops) INCLUDE (id)")
        build(db, "refers_graph", "refers USING gpu_graph (src, dst)")
        device, reason = db.rows("SELECT device, no_gpu_reason FROM gpu_index_status")[0]
        print(f"\nDevice: {device}" + (f" ({reason})" if reason else ""))
        for title, query in QUERIES.items():
            show(db, title, query)


if __name__ == "__main__":
    main()
