"""The passages workload: rows spliced from the sentences of a dictionary, and queries.

A row is four sentences drawn at random, so words keep their real frequencies and neighbours.
A query is two to five words of one sentence.
"""

import multiprocessing
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.cluster import Cluster
from harness.gcide import long_words, sentences
from harness.installation import PROCESSORS

CATEGORIES = 100
SENTENCES_PER_ROW = 4
ROWS_PER_CHUNK = 2000


@dataclass(frozen=True)
class Corpus:
    """A table of (id, body, category)."""

    table: str
    rows: int
    seed: int

    def generator_at(self, row: int) -> random.Random:
        """The random state after so many rows. Each sentence drawn takes 64 bits of it."""
        generator = random.Random(self.seed)
        for done in range(0, row, ROWS_PER_CHUNK):
            generator.getrandbits(64 * SENTENCES_PER_ROW * min(ROWS_PER_CHUNK, row - done))
        return generator

    def chunks(self, rows: range) -> Iterator[bytes]:
        generator = self.generator_at(rows.start)
        pool = sentences()
        for start in range(0, len(rows), ROWS_PER_CHUNK):
            lines = (
                f"{row}\t{' '.join(generator.choices(pool, k=SENTENCES_PER_ROW))}"
                f"\t{(row * 2654435761 >> 11) % CATEGORIES}\n"
                for row in rows[start : start + ROWS_PER_CHUNK]
            )
            yield "".join(lines).encode()

    def copy(self, cluster: Cluster, rows: range) -> None:
        with cluster.connect() as db:
            db.copy(f"COPY {self.table} FROM STDIN", self.chunks(rows))

    def fill(self, cluster: Cluster, kind: str = "TABLE") -> None:
        """Creates and fills the table, with a process for each processor."""
        sentences()
        share = -(-self.rows // PROCESSORS)
        loaders = [
            multiprocessing.get_context("fork").Process(
                target=self.copy, args=(cluster, range(self.rows)[start : start + share])
            )
            for start in range(0, self.rows, share)
        ]
        with cluster.connect() as db:
            db.rows(f"CREATE {kind} {self.table} (id bigint, body text, category integer)")
        for loader in loaders:
            loader.start()
        for loader in loaders:
            loader.join()
            if loader.exitcode != 0:
                raise RuntimeError(f"could not load {self.table}")

    def load(self, cluster: Cluster) -> None:
        self.fill(cluster)
        with cluster.connect() as db:
            db.rows(f"ALTER TABLE {self.table} SET (parallel_workers = {PROCESSORS})")
            db.rows(f"VACUUM (ANALYZE) {self.table}")

    def queries(self, count: int) -> list[list[str]]:
        """The first queries, each a list of words."""
        generator = self.generator_at(self.rows)
        found: list[list[str]] = []
        while len(found) < count:
            words = long_words(generator.choice(sentences()))
            if len(words) >= 5:
                found.append(generator.sample(words, 2 + len(found) % 4))
        return found


def random_words(generator: random.Random, count: int) -> list[str]:
    """Words drawn as often as they occur."""
    words: list[str] = []
    while len(words) < count:
        words += long_words(generator.choice(sentences()))
    return generator.sample(words, count)


def random_phrase(generator: random.Random) -> list[str]:
    """Two neighbouring words."""
    while True:
        pairs = re.findall(r"\b([a-z]{5,}) ([a-z]{5,})\b", generator.choice(sentences()))
        if pairs:
            return list(generator.choice(pairs))
