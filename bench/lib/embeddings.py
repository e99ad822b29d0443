"""Vectors for the benchmarks, drawn with NumPy and written in pgvector's binary formats."""

import os
import struct
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.installation import PROCESSORS, ROOT

from .bench import Bench

DIMENSIONS = 768
VOCABULARY, ROW_TERMS, QUERY_TERMS = 30_522, 120, 40
PIECE_ROWS = 1000
COPY_HEADER, COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"

# A .npy file with a row for each text; scripts/hybrid_search.py --save writes one.
EMBEDDINGS = Path(os.environ.get("GPU_INDEX_EMBEDDINGS") or ROOT / "build/embeddings.npy")
HELD_OUT = 512

Array = Any
Generator = Any

# Gives so many vectors, as a matrix of bytes with a row for each.
Draw = Callable[[Generator, int], Array]


def generator(bench: Bench, *stream: int) -> Generator:
    import numpy

    return numpy.random.default_rng([bench.seed, *stream])


def side_by_side(*columns: bytes | Array) -> Array:
    """The bytes of some matrices' rows, joined. A constant goes into every row."""
    import numpy

    count = max(len(column) for column in columns if not isinstance(column, bytes))
    return numpy.hstack(
        [
            numpy.tile(numpy.frombuffer(column, "u1"), (count, 1))
            if isinstance(column, bytes)
            else column.reshape(count, -1).view("u1")
            for column in columns
        ]
    )


def dense(matrix: Array, element: str = ">f4") -> Array:
    return side_by_side(struct.pack(">hh", matrix.shape[1], 0), matrix.astype(element))


def normal(random: Generator, count: int) -> Array:
    return dense(random.standard_normal((count, DIMENSIONS), "f4"))


def normal_halves(random: Generator, count: int) -> Array:
    return dense(random.standard_normal((count, DIMENSIONS), "f4"), ">f2")


def real(queries: bool) -> Draw:
    """Embeddings put end to end until they have DIMENSIONS. Queries have texts of their own."""
    import numpy

    stored = numpy.load(EMBEDDINGS).astype("f4")
    pool = stored[:HELD_OUT] if queries else stored[HELD_OUT:]
    each = max(DIMENSIONS // pool.shape[1], 1)
    return lambda random, count: dense(
        pool[random.integers(len(pool), size=(count, each))].reshape(count, -1)
    )


def sparse(terms: int) -> Draw:
    """One term from each of some bands of the vocabulary, whose widths grow as in Zipf's law.

    A row and a query then share about two terms.
    """
    import numpy

    growth = numpy.geomspace(3, 1600, ROW_TERMS)
    widths = (growth * VOCABULARY / growth.sum()).astype(int)
    starts = widths.cumsum() - widths

    def draw(random: Generator, count: int) -> Array:
        bands = numpy.sort(random.choice(ROW_TERMS, terms, replace=False))
        indices = starts[bands] + random.random((count, terms), "f4") * (widths[bands] - 0.01)
        weights = random.standard_exponential((count, terms), "f4") * 0.6 + 0.01
        header = struct.pack(">iii", VOCABULARY, terms, 0)
        return side_by_side(header, indices.astype(">i4"), weights.astype(">f4"))

    return draw


def fill(bench: Bench, table: str, rows: int, draw: Draw) -> None:
    """Copies (id, tenant, embedding) into a table, on all processors. There are 100 tenants."""
    import numpy

    def pieces(share: int) -> Iterator[bytes]:
        yield COPY_HEADER
        for first in range(share * PIECE_ROWS, rows, PROCESSORS * PIECE_ROWS):
            random = generator(bench, 1, first)
            ids: Array = numpy.arange(first, min(first + PIECE_ROWS, rows), dtype=">i4")
            tenants = random.integers(100, size=len(ids)).astype(">i4")
            values = draw(random, len(ids))
            fields, size = struct.pack(">h", 3), struct.Struct(">i").pack
            yield side_by_side(
                fields + size(4), ids, size(4), tenants, size(values.shape[1]), values
            ).tobytes()
        yield COPY_TRAILER

    def copy(share: int) -> None:
        with bench.cluster.connect() as db:
            db.copy(f"COPY {table} (id, tenant, embedding) FROM STDIN BINARY", pieces(share))

    with ThreadPoolExecutor(PROCESSORS) as pool:
        list(pool.map(copy, range(PROCESSORS)))


def array_parameter(values: list[bytes], element_type: int) -> bytes:
    header = struct.pack(">5i", 1, 0, element_type, len(values), 1)
    return header + b"".join(struct.pack(">i", len(value)) + value for value in values)
