/*
 * graph_case.h
 *	  A graph and a pattern in plain arrays, as a job and as a problem for brute force.
 */
#ifndef GX_UNIT_GRAPH_CASE_H
#define GX_UNIT_GRAPH_CASE_H

#include "core/graph/request.h"

GX_BEGIN_C

/* Relation 0 holds edges, 1 holds vertex labels, and 2 holds other edges. */
#define CASE_RELATIONS 3
#define CASE_LABELS 1

/* A set of small keys. For labels, the empty set means any. */
typedef uint64_t CaseKeys;

typedef struct CaseRow
{
	int from;
	int to; /* a vertex's label */
	int label;
	bool hidden;
} CaseRow;

typedef struct CaseEdge
{
	GxPatternEdge edge; /* without its labels */
	CaseKeys labels;
} CaseEdge;

typedef struct GraphCase
{
	CaseRow *rows[CASE_RELATIONS];
	int nrows[CASE_RELATIONS];
	int nids;

	GxMatchMode mode;
	uint32_t flags;
	bool tentative;
	bool as_if_huge; /* runs with thresholds under which a small graph takes a large one's ways */
	bool by_factors; /* and then counts by a formula wherever there is one */
	int nvertices;
	int nedges;
	int ncomparisons;
	CaseEdge edges[GX_PATTERN_MAX_EDGES];
	GxComparison comparisons[4];
	CaseKeys labels[GX_PATTERN_MAX_VERTICES][2]; /* up to two tests */
	CaseKeys bind[GX_PATTERN_MAX_VERTICES];		 /* empty if not bound */

	/* Made on first use. */
	GxSegment segments[2 * CASE_RELATIONS];
	GxRelationPart parts[CASE_RELATIONS];
	int nsegments;
} GraphCase;

/* Rows of ids, each followed by its weight. */
typedef struct CaseRows
{
	GxBuffer buffer;
	size_t count;
	int columns;
} CaseRows;

extern GraphCase *case_new(int nids, int nvertices, GxMatchMode mode);
extern void case_add_row(GraphCase *test, int relation, CaseRow row);
extern CaseEdge *case_add_edge(GraphCase *test, int from, int to, uint8_t flags);

/* The stored id of a small number. The order differs, and the ids are far from dense. */
extern GxKey case_id(int number);

/* A request whose outputs are the first so many vertices. */
extern GxBuffer case_request(GraphCase *test, GxGraphAction action, int outputs);

/* Runs a request on a stream, or on the CPU if that is NULL. */
struct GxCudaStream;
extern GxError case_run(GraphCase *test, const GxBuffer *request, struct GxCudaStream *stream,
						GxBuffer *reply);

/* Prints the pattern as a TAP comment. */
extern void case_describe(const GraphCase *test);

extern void case_rows_init(CaseRows *rows, int columns);
extern void case_rows_add(CaseRows *rows, const GxKey *ids, uint64_t weight);

/* Sorts rows and adds up the weights of equal ones. */
extern void case_rows_normalize(CaseRows *rows);

/* All matches by brute force, for at most 32 ids. Returns false if they are more than limit. */
extern bool case_solve(const GraphCase *test, CaseRows *matches, size_t limit);

GX_END_C

#endif
