/*
 * count_oracle.h
 *	  Small graphs whose shapes are counted by brute force, for tests of the counters.
 */
#ifndef GX_UNIT_COUNT_ORACLE_H
#define GX_UNIT_COUNT_ORACLE_H

#include "csr_fixture.h"

/* A graph of small ids, as a fixture and as lists for the oracle. */
typedef struct Graph
{
	Fixture fixture;
	uint32_t size;
	bool *adjacent; /* [size * size] */
	uint32_t **lists;
	uint32_t *degrees;
} Graph;

typedef struct Pattern
{
	uint32_t size;
	uint32_t neighbours[GX_PATTERN_MAX_VERTICES];
} Pattern;

typedef struct Expected
{
	GxShape shape;
	uint64_t count;
} Expected;

extern Graph new_graph(uint32_t size);

/* Adds a row. The oracle ignores hidden ones, loops and repeats. */
extern void add_edge(Graph *graph, uint32_t a, uint32_t b, bool hidden);

/* Counts by backtracking. With ascending, only the matches whose vertices ascend. */
extern uint64_t embeddings(const Graph *graph, const Pattern *pattern, bool ascending);
extern void connect_pattern(Pattern *pattern, uint32_t a, uint32_t b);
extern uint64_t automorphisms(const Pattern *pattern);

/* A body for fixture_run, whose argument is an Expected. */
extern void check_count(GxCsr *csr, void *arg);
extern void expect_subgraphs(Fixture *fixture, GxShapeKind kind, uint32_t size, uint64_t count);

/* These compare the counters on each device with the oracle. */
extern void check_cliques(Graph *graph, uint32_t size);

/* Checks diamonds and K(2, n) against the common neighbours of every pair. */
extern void check_pairs(Graph *graph);
extern void check_directed_triangles(Graph *graph);

#endif
