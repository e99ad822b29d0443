#!/usr/bin/env python3
"""Searches dictionary entries by their words and by their meaning, in a throwaway cluster.

Needs pgvector, and: pip install huggingface_hub numpy onnxruntime 'tokenizers>=1'
"""

import argparse
import random
from collections.abc import Sequence
from typing import Any

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer

from harness import gcide
from harness.cluster import running_cluster
from harness.connection import Connection
from harness.installation import private_installation

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"  # the same weights, in a form that needs no PyTorch
BATCH = 32

HYBRID = """
WITH by_meaning AS (
    SELECT id, embedding <=> $1 AS distance FROM entries ORDER BY distance LIMIT 50
), by_words AS (
    SELECT id, body <#> gpu_any($2) AS distance FROM entries
    WHERE body @@@ gpu_any($2) ORDER BY distance LIMIT 50
), ranks AS (
    SELECT id, rank() OVER (ORDER BY distance) FROM by_meaning
    UNION ALL
    SELECT id, rank() OVER (ORDER BY distance) FROM by_words
)
SELECT round(sum(1.0 / (60 + rank)), 4) AS score, left(body, 90)
FROM ranks JOIN entries USING (id) GROUP BY id, body ORDER BY score DESC, id LIMIT 5"""


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
        self.model = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, "onnx/model.onnx"))

    def batch(self, texts: Sequence[str]) -> Any:  # noqa: ANN401
        """The mean of each text's token embeddings, scaled to length 1."""
        tokens = self.tokenizer.encode_batch(texts, padding=Padding())
        ids = numpy.array([text.ids for text in tokens])
        mask = numpy.array([text.attention_mask for text in tokens])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = (self.model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return (sums / numpy.linalg.norm(sums, axis=1, keepdims=True)).astype("f4")

    def __call__(self, texts: Sequence[str]) -> Any:  # noqa: ANN401
        starts = range(0, len(texts), BATCH)
        return numpy.vstack([self.batch(texts[start : start + BATCH]) for start in starts])


def literal(embedding: Sequence[float]) -> str:
    return f"[{','.join(map(str, embedding))}]"


def load(db: Connection, texts: Sequence[str], embeddings: Sequence[Sequence[float]]) -> None:
    db.rows("CREATE EXTENSION gpu_index_vector CASCADE")
    db.rows("CREATE TABLE entries (id serial PRIMARY KEY, body text, embedding vector(384))")
    rows = zip(texts, map(literal, embeddings), strict=True)
    db.copy(
        "COPY entries (body, embedding) FROM STDIN",
        (f"{text}\t{embedding}\n".encode() for text, embedding in rows),
    )
    db.rows("CREATE INDEX ON entries USING gpu (body, embedding vector_cosine_ops) INCLUDE (id)")
    db.rows("VACUUM ANALYZE entries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default="a bird that lives near water")
    parser.add_argument("--entries", type=int, default=2000, help="how many to embed")
    parser.add_argument("--save", help="only write the embeddings to this .npy file")
    arguments = parser.parse_args()

    # Texts of like lengths make batches with little padding.
    short = [entry for entry in gcide.entries() if 60 < len(entry) < 160]
    texts = sorted(random.Random(1).sample(short, min(arguments.entries, len(short))), key=len)
    embed = Embedder()
    embeddings = embed(texts)
    if arguments.save:
        numpy.save(arguments.save, numpy.random.default_rng(1).permutation(embeddings))
        return
    with (
        private_installation() as installation,
        running_cluster(installation, {"fsync": "off"}) as cluster,
        cluster.connect() as db,
    ):
        load(db, texts, embeddings)
        for row in db.rows(HYBRID, literal(embed([arguments.query])[0]), arguments.query):
            print(*row)


if __name__ == "__main__":
    main()
