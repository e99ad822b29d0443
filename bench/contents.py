"""Which of a run's figures each table of the pages shows. The benchmark prints more."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lib.figures import Figure
from lib.markdown import Row, rows_of


@dataclass(frozen=True)
class Pick:
    """The rows of some sections whose labels begin so; both are regular expressions.

    Of them, `worst` keeps the one for which it is greatest. A label may hold {work} and {count}.
    """

    sections: str
    works: str = ""
    label: str = "{work}"
    worst: Callable[[Figure], float] | None = None

    def rows(self, figures: Sequence[Figure]) -> list[Row]:
        own = (f for f in figures if re.fullmatch(rf"({self.sections})(\..*)?", f.section))
        rows = [row for row in rows_of(own) if re.match(self.works, row.label)]
        count, worst = len(rows), self.worst
        if rows and worst:
            rows = [max(rows, key=lambda row: worst(row.first()))]
        return [replace(row, label=self.label.format(work=row.label, count=count)) for row in rows]


def slowest(sections: str, kind: str, works: str = "") -> Pick:
    return Pick(sections, works, f"Slowest of {{count}} {kind} ({{work}})", lambda f: f.value)


def least_gain(sections: str, kind: str, works: str = "") -> Pick:
    return Pick(
        sections, works, f"Least gain of {{count}} {kind} ({{work}})", lambda f: -(f.gain or 0)
    )


# A headline's time beside a writer is the first that its picks have.
HEADLINES = {
    "Newest 10 matches among 4 million passages": [Pick("sorts", "Newest 10 matches$")],
    "Top 10 by BM25 and price": [Pick("sorts", "Top 10 by score times")],
    "Three facets of the matches": [Pick("facets", "Three facets$")],
    "Exact top 10 of a million vectors": [Pick("vectors.dense", "One query$")],
    "4-cliques among 16 million edges": [
        Pick("graph_patterns.cliques", "rmat_20_57, 4-cliques"),
        Pick("graph_writes.commits", "4-cliques"),
    ],
    "Triangles of large payments, 16 million rows": [Pick("graph_rows", "Triangles")],
    "Breadth first over 64 million edges": [Pick("paths.(distances|changed)", "Steps from one")],
}

BY_WORK = {
    "search": [
        Pick("text.(top|match)|writes.commits", "Top 10$|Count$|One facet$"),
        Pick("writes.commits", "Top 10.*another table", "Top 10 under an unchanged snapshot"),
        Pick("sorts.(quiet|changed)"),
        Pick("facets.(quiet|changed)"),
        Pick("filters", "Top 10 under a j|Top 10 of a rare"),
        slowest("(sorts|facets).others", "other sorts and facets"),
        Pick("typos.(ranking|changed|suggestions)"),
        slowest("typos.neighbours", "other typed searches"),
        Pick("analysis.highlight"),
        Pick("text.batch", label="`gpu_search`, 10,000 queries in one call"),
        Pick("writes.partitions"),
        Pick("writes.clients", r".*clients beside [\d,]+ updates/s$"),
        Pick("writes.clients", "Top 10.*p99", "The updates' p99 under that load"),
        Pick("writes.clients", "Top 10.*memory", "Engine memory under that load"),
    ],
    "policies": [
        Pick("security.(policies|changed)", "(Top 10|Count) under a tenant policy|Top.*function"),
        Pick("security.masks", "Top"),
    ],
    "graph_policies": [Pick("security.patterns", "Triangles")],
    "strings": [
        Pick("similarity", "ORDER|gpu_fuzzy|rows|count", "Names: {work}"),
        Pick("vectors.dense", "Build", "Vectors: build and load"),
        Pick("vectors.dense", "One query$", "Vectors: one query"),
        Pick("vectors.dense", "Filter that passes 1%", "Vectors: under a filter that passes 1%"),
        Pick("vectors.dense", "256.*prepared$|64", "Vectors: {work}"),
        Pick("vectors.dense", "One query, nor", "Vectors: with GPU memory for 2/3 of their codes"),
        Pick("vectors.dense", "Text"),
        Pick("vectors.(cpu|hnsw)", "(?!.*build)"),
        Pick("signatures"),
    ],
    "patterns": [
        Pick("graph_patterns.cliques", "rmat_20_57, 4"),
        least_gain("graph_patterns.cliques", "cliques"),
        least_gain("graph.counts", "counts", "facebook|rmat"),
        Pick("graph.(labelled|cpu)", ".*(mean|CPU)"),
        slowest("graph_patterns.five", "shapes of five"),
        Pick("graph_patterns.directed", "Payments|.*directed houses"),
        Pick("graph_patterns.(listed|drawn)", "(?!.*median)"),
        least_gain("graph_patterns.(directed|stray)", "joins", ".*plain join"),
        Pick("graph_joins.cyclic", ".*plain"),
    ],
    "payments": [
        Pick("graph_rows.(quiet|changed)"),
        Pick("graph_writes.commits", "Payers of a busy account$|What|Triangles"),
        Pick("graph_writes.lookups", "Payers"),
        Pick("paths.recursion", "WITH"),
        Pick("paths.recursion", "Those accounts", "WITH RECURSIVE: the sum of their ids"),
        least_gain("paths.cypher", "patterns", "Cypher: .*(later|week)"),
        Pick("graph_rows.generated", ".*within.*, on$", "Generated joins: share within 1.2×"),
        Pick("graph_rows.generated", ".*least gain, on$", "Generated joins: least gain"),
    ],
    "paths": [
        Pick("paths.(distances|pairs|whole|changed)", "Steps from|Weighted|Short|The 10|PageRank"),
        Pick("paths.roads", ".*weight$", "One pair on the grid"),
        Pick("paths.roads", ".*few$", "One pair on the grid, before landmarks"),
        least_gain("paths.beside_kuzu", "on the CPU and `rmat_15_57`"),
    ],
    "disk": [Pick("disk", "(?!.*second)"), Pick("graph.build", ".*(build|restart)")],
    "large": [
        Pick("vectors.(huge|sparse)", ".*one query"),
        Pick("memory.huge", ".*under 1 GB, second"),
        Pick("memory.threshold", "Share.* 32 bytes"),
        Pick("term_table", ".*24 bytes, find", "Term table's kernel: finds among 50 million keys"),
        least_gain("graph_joins.lsqb", "joins", "LSQB-shaped q"),
    ],
}

BY_VARIANT = {
    "limits": [Pick("memory.(text|graph)", "(One|Batch|Triangle|Selective) ")],
    "shards": [Pick("shards", "Build|.*GPU|.*clients")],
}

# The tables that a run of their own sections rewrites. A whole run has only those of the last.
OWN_RUNS = ("shards", "large", "graph_policies")
