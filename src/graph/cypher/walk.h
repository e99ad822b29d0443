/*
 * walk.h
 *	  gpu_cypher_paths, which lists the paths of an edge that no join stands for.
 *
 * It reads each vertex's steps once, a level at a time, and holds only one path. It knows the graph
 * through queries that steps.c writes, which obey privileges and policies like the pattern's joins.
 */
#ifndef GX_GRAPH_CYPHER_WALK_H
#define GX_GRAPH_CYPHER_WALK_H

#include "executor/execdesc.h"
#include "utils/sortsupport.h"

#include "graph/value.h"

typedef enum GxWalkOption
{
	GX_WALK_LEFTWARD = 1, /* the arrays are to end at the start */
	GX_WALK_RISING = 2,	  /* each step is later than the one before */
	GX_WALK_FALLING = 4,
	GX_WALK_ONE_STEP = 8, /* from each vertex: that to the smallest id */
	GX_WALK_GIVES_IDS = 16,
	GX_WALK_GIVES_KEYS = 32,
	GX_WALK_GIVES_ROWS = 64
} GxWalkOption;

/* The columns of the query for all steps. A step keeps those before the ids. */
typedef enum GxStepColumn
{
	GX_STEP_KEY, /* a tid or a text, which tells rows apart; NULL if no row gives two steps */
	GX_STEP_TIME,
	GX_STEP_DEADLINE, /* the latest time in a path that begins with this row; NULL for none */
	GX_STEP_HORIZON,  /* no earlier row has a later deadline. NULL unless times fall */
	GX_STEP_ROW,
	GX_STEP_FAR,
	GX_STEP_NEAR,
	GX_STEP_INDEXED /* both ends again, in the types that their index has */
} GxStepColumn;

typedef struct GxStep
{
	struct GxWalkVertex *far;
	Datum values[GX_STEP_FAR];
	uint32 digest; /* equal for the steps of one row */
	bool has[GX_STEP_FAR];
} GxStep;

typedef struct GxWalkVertex
{
	GxGraphString bytes;
	Datum id;
	GxStep *steps; /* if there are times, in the order in which they must pass */
	int count;
	int distance; /* from the goal; -1 if unknown */
	int way;	  /* from the start of the latest search that found it */
	bool wanted;  /* its steps have been read, or will be next */
	bool read;
} GxWalkVertex;

typedef struct GxWalkGraph
{
	int options;
	Oid id_type;
	TupleDesc columns; /* of the steps */
	SortSupportData time_order;
	QueryDesc *all_steps;
	QueryDesc *some_steps;
	QueryDesc *level_steps; /* from some vertices to some others, if there is a search */
	Cost spent;				/* on those */
	Cost some_cost;			/* of some_steps, once the engine is warm */
	int single_reads;
	double memory_limit;

	MemoryContext context; /* of all that follows but the search */
	HTAB *vertices;
	List *wanted; /* GxWalkVertex: not yet read */
	bool whole;	  /* every step has been read */

	/*
	 * For shortest paths, only steps toward a goal count. This query gives the id and the distance
	 * of the vertices in the array p.among, or of all, that are at most p.steps from the goal
	 * p.start. With p.outward, it searches from the walk's start instead.
	 */
	QueryDesc *search;
	GxWalkVertex *goal;
	int radius; /* up to which all vertices have been read */
	int levels; /* read for single starts */
} GxWalkGraph;

/* lists.c. The caller has set options and id_type. The graph lasts as long as the executor. */
extern void gx_walk_open(GxWalkGraph *graph, const char *steps, const char *search, Oid row_type,
						 EState *estate);

/*
 * Returns the vertex at which a walk starts. If there is a search, length is its distance to the
 * goal, and the steps of all paths there are read.
 */
extern GxWalkVertex *gx_walk_prepare(GxWalkGraph *graph, Datum start, Datum goal, int length);

/* Reads a vertex's steps if need be, and perhaps those of all paths of some length from a start. */
extern void gx_walk_visit(GxWalkGraph *graph, GxWalkVertex *vertex, GxWalkVertex *start,
						  int length);

/* Notes that a vertex's steps will be needed, and reads those of all such vertices. */
extern void gx_walk_want(GxWalkGraph *graph, GxWalkVertex *vertex);
extern void gx_walk_read(GxWalkGraph *graph);

static inline bool
gx_walk_is_timed(const GxWalkGraph *graph)
{
	return (graph->options & (GX_WALK_RISING | GX_WALK_FALLING)) != 0;
}

/* Positive if one time comes after another on the way. */
static inline int
gx_walk_compare(GxWalkGraph *graph, Datum one, Datum other)
{
	return ApplySortComparator(one, false, other, false, &graph->time_order);
}

#endif
