"""Undirected patterns, as gpu_count's text and as the SQL that counts each subgraph once."""

import itertools
from dataclasses import dataclass

Pairs = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Shape:
    name: str
    edges: Pairs
    ordered: Pairs  # pairs of vertices whose ids ascend, which leaves one match per subgraph

    def pattern(self) -> str:
        return ", ".join(f"(v{a})-(v{b})" for a, b in self.edges)

    def count(self, table: str, induced: bool = False) -> str:
        options = "mode => 'subgraphs'" + (", induced => true" if induced else "")
        return f"SELECT gpu_count('{table}', '{self.pattern()}', {options})"

    def is_clique(self) -> bool:
        return set(self.edges) == set(self.ordered)

    def self_join(self, table: str) -> str:
        """For a table with each edge both ways or, for a clique, only with src < dst."""
        tables, conditions = [], []
        columns: dict[int, str] = {}
        for number, edge in enumerate(self.edges):
            tables.append(f"{table} e{number}")
            for vertex, column in zip(edge, (f"e{number}.src", f"e{number}.dst"), strict=True):
                if columns.setdefault(vertex, column) != column:
                    conditions.append(f"{column} = {columns[vertex]}")
        if not self.is_clique():
            conditions += [f"{columns[a]} < {columns[b]}" for a, b in self.ordered]
        return f"SELECT count(*) FROM {', '.join(tables)} WHERE {' AND '.join(conditions)}"


def clique(name: str, size: int) -> Shape:
    edges = tuple(sorted(itertools.combinations(range(size), 2), key=lambda edge: edge[::-1]))
    return Shape(name, edges, edges)


def parsed(name: str, edges: str) -> Shape:
    """From pairs of digits. It has no self-join."""
    return Shape(name, tuple((int(pair[0]), int(pair[1])) for pair in edges.split()), ())


TRIANGLE = clique("triangles", 3)
CLIQUE_4 = clique("4-cliques", 4)
CLIQUE_5 = clique("5-cliques", 5)
DIAMOND = Shape("diamonds", ((0, 1), (0, 2), (1, 2), (0, 3), (1, 3)), ((0, 1), (2, 3)))
CYCLE_4 = Shape("4-cycles", ((0, 1), (1, 2), (2, 3), (3, 0)), ((0, 1), (0, 2), (0, 3), (1, 3)))

# The 21 connected graphs on five vertices.
FIVE_VERTICES = (
    parsed("stars", "01 02 03 04"),
    parsed("forks", "01 02 03 34"),
    parsed("paths", "01 12 23 34"),
    parsed("crickets", "01 02 12 03 04"),
    parsed("bulls", "01 02 12 03 14"),
    parsed("triangles with a long tail", "01 02 12 03 34"),
    parsed("4-cycles with a tail", "01 12 23 30 04"),
    parsed("5-cycles", "01 12 23 34 40"),
    parsed("bow ties", "01 02 12 03 04 34"),
    parsed("darts", "01 02 12 03 13 04"),
    parsed("kites", "01 02 12 03 13 24"),
    parsed("houses", "01 12 23 30 04 14"),
    parsed("K(2, 3)", "02 03 04 12 13 14"),
    parsed("books of three pages", "01 02 03 04 12 13 14"),
    parsed("gems", "01 02 03 04 12 23 34"),
    parsed("4-cliques with a tail", "01 02 03 12 13 23 34"),
    parsed("wheels less a spoke", "02 03 04 12 13 14 23"),
    parsed("4-cliques with an ear", "01 02 03 12 13 23 04 14"),
    parsed("wheels of four", "01 12 23 30 04 14 24 34"),
    parsed("5-cliques less an edge", "01 02 03 04 12 13 14 23 24"),
    CLIQUE_5,
)
