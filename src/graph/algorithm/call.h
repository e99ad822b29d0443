/*
 * call.h
 *	  One call of gpu_components, gpu_pagerank or gpu_shortest_paths.
 */
#ifndef GX_GRAPH_ALGORITHM_CALL_H
#define GX_GRAPH_ALGORITHM_CALL_H

#include "access/tupdesc.h"
#include "nodes/pathnodes.h"
#include "utils/jsonb.h"

#include "graph/query.h"
#include "scan/groups/groups.h"

typedef struct GxAlgorithmColumn
{
	GxAlgorithmField field;
	GxValueWriter writer; /* of an id, or of those in a route */
	int16 length;		  /* these three are of a route's elements */
	bool by_value;
	char alignment;
} GxAlgorithmColumn;

typedef struct GxAlgorithmCall
{
	GxQuery query; /* the caller may set its profile */
	GxQueryInput input;
	GxAlgorithm algorithm;
	GxValueKind kind; /* of the graph's ids */
	GxUnknownStrings unknown;

	/* A type is InvalidOid, and seeds are NULL, if there are none. */
	GxValues source;
	GxValues targets;
	GxValues labels;
	Jsonb *seeds;

	GxAlgorithmColumn *columns;
	int ncolumns;
	const GxKey *latest; /* row of the reply */
	uint64 weight;		 /* the rows that it stands for; 1 unless they are grouped */
	bool repeats;		 /* the caller wants it again */
} GxAlgorithmCall;

/* Whether a function is one of the three, and which. kind may be NULL. */
extern bool gx_is_algorithm(Oid function, GxAlgorithmKind *kind);
extern bool gx_is_algorithm_call(const Node *node);

/* Whether it is a call of gpu_shortest_paths without targets. */
extern bool gx_is_search_for_all(const Node *node);

/*
 * Checks the arguments and opens the index, ready for gx_query_start. columns are the function's.
 * Returns NULL if a required argument is NULL.
 */
extern GxAlgorithmCall *gx_algorithm_open(GxAlgorithmKind kind, const NullableDatum *arguments,
										  TupleDesc columns, Snapshot snapshot);
extern void gx_algorithm_close(GxAlgorithmCall *call);

/*
 * Before the query starts, and in this order, the caller may say that it wants only the rows with
 * some ids in a column, the best rows as gx_algorithm_best has found, some of the columns, and
 * each value of a lone column just once.
 */
extern void gx_algorithm_pin(GxAlgorithmCall *call, int column, GxValues ids);
extern void gx_algorithm_keep_best(GxAlgorithmCall *call, const List *choices);
extern void gx_algorithm_keep_columns(GxAlgorithmCall *call, const int *columns, int count);
extern void gx_algorithm_group(GxAlgorithmCall *call);

/* What a column of a call in FROM holds. */
extern GxAlgorithmField gx_algorithm_field(const RangeTblFunction *function, AttrNumber column);

/* The column of such a call that holds a field other than the id or the route, or NULL. */
extern Var *gx_algorithm_column(const RangeTblFunction *function, Index relid,
								GxAlgorithmField field);

/* Gives the next row's columns, allocated in the current context. Returns false at the end. */
extern bool gx_algorithm_next(GxAlgorithmCall *call, Datum *values);

/*
 * Makes one cell of all rows, whose only column is a cost or a rank. Returns false, and leaves them
 * unread, if some are so large that an aggregate might overflow.
 */
extern bool gx_algorithm_total(GxAlgorithmCall *call, const GxGroupSet *set, GxCell *cell);

/* best.c: the items of a list that says which rows a query needs. */
typedef enum GxBestItem
{
	GX_BEST_ROWS,	/* or 0 for all up to the bound */
	GX_BEST_COLUMN, /* from 0; or -1 if any rows will do */
	GX_BEST_DESCENDING,
	GX_BEST_BOUND /* a bigint Const, as in a GxAlgorithm */
} GxBestItem;

/* Such lists for a relation, any one of which is enough. Some may be NIL. */
extern List *gx_algorithm_best(PlannerInfo *root, const RelOptInfo *rel);

/* Whether such a list leaves just the rows that pass a relation's conditions on a cost or a rank.
 */
extern bool gx_algorithm_best_is_exact(const RelOptInfo *rel, const RangeTblFunction *function,
									   const List *choices);

/* arguments.c: reads a call's arguments, and then opens its index. */
extern bool gx_algorithm_read_arguments(GxAlgorithmCall *call, const NullableDatum *arguments);

#endif
