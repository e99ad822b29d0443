"""Undirected patterns, as gpu_count's text and as the SQL that counts each subgraph once."""

import itertools
from dataclasses import dataclass

Pairs = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Shape:
    name: str
    edges: Pairs
    ordered: Pairs  # pairs of vertices whose ids ascend, which leaves one match per subgraph

    def count(self, table: str) -> str:
        pattern = ", ".join(f"(v{a})-(v{b})" for a, b in self.edges)
        return f"SELECT gpu_count('{table}', '{pattern}', mode => 'subgraphs')"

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


TRIANGLE = clique("triangles", 3)
CLIQUE_4 = clique("4-cliques", 4)
CLIQUE_5 = clique("5-cliques", 5)
DIAMOND = Shape("diamonds", ((0, 1), (0, 2), (1, 2), (0, 3), (1, 3)), ((0, 1), (2, 3)))
CYCLE_4 = Shape("4-cycles", ((0, 1), (1, 2), (2, 3), (3, 0)), ((0, 1), (0, 2), (0, 3), (1, 3)))
