"""The engine's views, and what a new connection pays on its first query."""

from lib import shared_tables
from lib.survey import Survey


def first_queries(s: Survey) -> None:
    shared_tables.sets(s)
    shared_tables.edges(s)
    vertex = s.random.randrange(100)
    cases = {
        "a rare element": ("GIN", f"SELECT id FROM sets WHERE tags && '{{{1000 + vertex}}}'"),
        "a common element": ("GIN", "SELECT count(*) FROM sets WHERE tags && '{1}'"),
        "a vertex's edges": ("B-tree", f"SELECT dst FROM edges WHERE src = {vertex}"),
    }
    for name, (beside, sql) in cases.items():
        s.both(sql)
        s.close()
        s.connect()
        s.once(f"A connection's first query: {name}", beside, sql)


def survey(s: Survey) -> None:
    first_queries(s)
    if s.large:
        for view, beside in (("status", "pg_stat_activity"), ("resident", "pg_stat_all_indexes")):
            ours, theirs = (
                f"SELECT count(*) >= 0 FROM {name}" for name in (f"gpu_index_{view}", beside)
            )
            s.query(f"gpu_index_{view}", beside, ours, theirs)
