"""Counts and kernel times of G2Miner, gMatch and GLumin, measured on one H100 80GB."""

from .shapes import CLIQUE_4, CLIQUE_5, CYCLE_4, DIAMOND, TRIANGLE, Shape

# By R-MAT scale and skew: the count, and the milliseconds of G2Miner, the faster on every row.
RMAT: dict[tuple[int, int], dict[Shape, tuple[int, float]]] = {
    (18, 57): {
        TRIANGLE: (82_582_195, 2.5),
        CLIQUE_4: (2_256_563_786, 35.6),
        CLIQUE_5: (54_389_628_900, 775),
        DIAMOND: (45_499_806_289, 58.8),
        CYCLE_4: (51_038_670_229, 3_253),
    },
    (20, 57): {
        TRIANGLE: (423_845_025, 14.8),
        CLIQUE_4: (17_046_629_685, 243),
        DIAMOND: (382_064_617_255, 336),
        CYCLE_4: (452_449_228_246, 31_733),
    },
    (22, 45): {
        TRIANGLE: (18_312_138, 27.7),
        CLIQUE_4: (2_057_006, 38.0),
        DIAMOND: (501_577_937, 121),
        CYCLE_4: (6_697_210_024, 14_114),
    },
}

FACEBOOK = {
    TRIANGLE: (1_612_010, 0.07),
    CLIQUE_4: (30_004_668, 0.63),
    DIAMOND: (228_787_050, 0.82),
    CYCLE_4: (144_023_053, 2.0),
}

# gMatch's milliseconds on its 22 labelled patterns.
GITHUB_MS = (
    *(19, 3, 22, 41, 23, 19, 29, 4, 12, 56, 7),
    *(13, 75, 378, 80, 2_059, 3_875, 363, 527, 19, 150, 12_266),
)

# The GAP suite's own timers on R-MAT 22 57, undirected, on the 16 cores of the same host, in ms.
GAP_MS = {"bfs": 10.5, "sssp": 115.0, "cc": 22.0, "pr": 629.0}

# GLumin's milliseconds on R-MAT graphs of skew 57, by scale and by the size of the clique.
GLUMIN_MS: dict[int, dict[int, float]] = {
    17: {4: 10.1, 5: 30.5, 6: 296, 7: 6_722},
    18: {4: 15.2, 5: 79.6},
    20: {4: 76.5, 5: 642},
}
