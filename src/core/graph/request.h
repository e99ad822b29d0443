/*
 * request.h
 *	  What a graph job is asked, and what it answers.
 *
 * A request is a GxGraphRequest followed by the arrays that its spans name. A match is a binding
 * of the pattern's vertices that passes every edge, label test, bind and comparison. Ids and
 * labels travel as the job's keys (segment/keys.h).
 */
#ifndef GX_GRAPH_REQUEST_H
#define GX_GRAPH_REQUEST_H

#include "core/columns/program.h"
#include "core/graph/segment/segment.h"
#include "core/job.h"
#include "core/pagemask.h"

GX_BEGIN_C

#define GX_PATTERN_MAX_VERTICES 32
#define GX_PATTERN_MAX_EDGES 1024
#define GX_PATTERN_MAX_RELATIONS 64
#define GX_PATH_MAX_LENGTH 1000
#define GX_PATH_UNBOUNDED UINT16_MAX

/* An array inside a request or a reply. It starts at a multiple of 8. */
typedef struct GxSpan
{
	uint32_t offset; /* bytes from the start of the message */
	uint32_t count;	 /* elements */
} GxSpan;

#define GX_SPAN(type, message, span) ((const type *) ((const uint8_t *) (message) + (span).offset))

/* One partition of a relation: some of the job's segments, and which of their rows count. */
typedef struct GxRelationPart
{
	uint32_t first_segment;
	uint32_t nsegments;
	GxSpan mask;	   /* a resolved GxPageMask, packed */
	uint32_t reversed; /* for a row join: 1 if its ends change places */
	GxSpan policy; /* one GxEdgeCondition that its rows must pass, or none; not for a row join */
} GxRelationPart;

/* The rows of one index. All relations of a request share their ids. */
typedef struct GxRelation
{
	GxSpan parts;	   /* GxRelationPart */
	uint32_t vertices; /* 1 if its rows are (id, label), 0 if they are edges */
	uint32_t unused;
} GxRelation;

/* Flags of a GxPatternEdge. */
#define GX_EDGE_UNDIRECTED 1 /* a row in either direction will do */
#define GX_EDGE_ABSENT 2	 /* there must be no such row */
#define GX_EDGE_MULTIPLIES 4 /* the match counts once for each such row, as in a SQL join */
#define GX_EDGE_OPTIONAL 8	 /* with that, for an open edge: or once if there is none */

/* The far end of an open edge, which is directed, one step long and for homomorphisms only. */
#define GX_ANY_VERTEX 0xFF

/*
 * An edge, or with other lengths than 1 to 1 a path: some walk of an allowed length exists, over
 * any vertices. from equals to for a loop.
 */
typedef struct GxPatternEdge
{
	uint8_t from;
	uint8_t to;
	uint8_t relation;
	uint8_t flags;
	uint16_t min_length; /* may be 0 */
	uint16_t max_length; /* or GX_PATH_UNBOUNDED */
	GxSpan labels;		 /* GxKey alternatives; none means any label */
} GxPatternEdge;

static inline bool
gx_edge_is_open(const GxPatternEdge *edge)
{
	return edge->from == GX_ANY_VERTEX || edge->to == GX_ANY_VERTEX;
}

/* The vertex has one of these labels; with none, it has a row in the relation. */
typedef struct GxLabelTest
{
	uint32_t vertex;
	uint32_t relation;
	GxSpan labels; /* GxKey */
} GxLabelTest;

/* The vertex has one of these ids, given in any order. */
typedef struct GxBind
{
	uint32_t vertex;
	uint32_t unused;
	GxSpan ids; /* GxKey */
} GxBind;

typedef enum GxComparisonKind
{
	GX_COMPARE_DIFFERENT,
	GX_COMPARE_LESS,
	GX_COMPARE_LESS_OR_EQUAL
} GxComparisonKind;

/* Compares the keys of two vertices, whose order means nothing for strings. */
typedef struct GxComparison
{
	uint8_t left;
	uint8_t right;
	uint16_t kind; /* GxComparisonKind */
} GxComparison;

typedef enum GxAlgorithmKind
{
	GX_ALGORITHM_COMPONENTS,
	GX_ALGORITHM_PAGERANK,
	GX_ALGORITHM_PATHS,
	GX_ALGORITHM_REACH, /* the vertices that the sources reach, but for themselves */
	GX_ALGORITHM_HOP	/* the far ends of the sources' edges */
} GxAlgorithmKind;

/* Which way an algorithm follows edges. */
typedef enum GxHeading
{
	GX_HEADING_OUT,
	GX_HEADING_IN,
	GX_HEADING_BOTH
} GxHeading;

/* What an algorithm's outputs name, in place of vertices. Rows can be grouped by a class. */
typedef enum GxAlgorithmField
{
	GX_FIELD_ID,
	GX_FIELD_COMPONENT, /* a class: the smallest id in it */
	GX_FIELD_STEPS,		/* a class */
	GX_FIELD_MEASURE,	/* a rank or a cost, as the ordinal of a float8 */
	GX_FIELD_ROUTE,		/* its last link */
	GX_ALGORITHM_FIELDS
} GxAlgorithmField;

/* Flags of a GxAlgorithm. */
#define GX_ALGORITHM_TARGETED 1	  /* only the targets have rows */
#define GX_ALGORITHM_SEEDED 2	  /* the sources are PageRank's seeds */
#define GX_ALGORITHM_DESCENDING 4 /* the best rows are those with the greatest values */
#define GX_ALGORITHM_BOUNDED 8	  /* ungrouped rows that are worse than the bound are left out */

#define GX_ANY_STEPS UINT32_MAX
#define GX_NO_LINK UINT32_MAX

typedef enum GxWeightKind
{
	GX_WEIGHT_NONE,
	GX_WEIGHT_INTEGER,
	GX_WEIGHT_DECIMAL, /* the digits of a numeric, or INT64_MAX for NaN */
	GX_WEIGHT_FLOAT4,
	GX_WEIGHT_FLOAT8
} GxWeightKind;

/* An included column that holds the edges' weights. */
typedef struct GxWeightColumn
{
	uint32_t kind; /* GxWeightKind */
	uint32_t number;
	double divisor; /* a power of ten for decimals, and else 1 */
} GxWeightColumn;

/* What a row must pass to be an edge: an expression of the column program, or none. */
typedef struct GxEdgeCondition
{
	GxSpan code; /* GxInstruction */
	uint32_t ninputs;
	uint32_t floats;						/* the set of the inputs that are */
	uint8_t columns[GX_PROGRAM_MAX_INPUTS]; /* a GxGraphColumn; after those come the included */
} GxEdgeCondition;

/*
 * Asks for a row for each vertex of the one relation, in place of matches. All come in one reply,
 * in no particular order.
 */
typedef struct GxAlgorithm
{
	uint32_t kind;	  /* GxAlgorithmKind */
	uint32_t heading; /* GxHeading */
	uint32_t flags;
	uint32_t rounds; /* of PageRank; or the most steps in a path, or GX_ANY_STEPS */
	double damping;
	GxSpan sources; /* GxKey; for paths, just one */
	GxSpan targets; /* GxKey */
	GxSpan labels;	/* GxKey, ascending: the edges have one of these; none means any */
	GxWeightColumn weight;
	GxEdgeCondition condition; /* for GX_ALGORITHM_REACH and GX_ALGORITHM_HOP */

	/* Unless 0, rows that so many others are better than may be left out. */
	uint32_t best;
	uint32_t order; /* by GX_FIELD_STEPS or GX_FIELD_MEASURE; with GX_FIELD_ID any rows will do */
	GxKey bound;	/* a value of that field, which is not negative */
} GxAlgorithm;

static inline bool
gx_algorithm_is_weighted(const GxAlgorithm *algorithm)
{
	return algorithm->weight.kind != GX_WEIGHT_NONE;
}

typedef enum GxMatchMode
{
	GX_MODE_EMBEDDINGS,
	GX_MODE_SUBGRAPHS, /* of each class, the match whose ids come first in vertex order */
	GX_MODE_HOMOMORPHISMS
} GxMatchMode;

typedef enum GxGraphAction
{
	GX_GRAPH_COUNT,
	GX_GRAPH_LIST,
	GX_GRAPH_COUNT_GROUPS, /* lists each value of the one output vertex with its count */
	GX_GRAPH_PLAN,		   /* filters and plans for the action in planned, and stops */
	GX_GRAPH_PREWARM	   /* builds what patterns over the relations usually need */
} GxGraphAction;

/* Flags of a GxGraphRequest. The last three, for benchmarks and tests, change no match. */
#define GX_GRAPH_INDUCED 1	 /* no edge of relation 0 but the pattern's joins matched vertices */
#define GX_GRAPH_EXPLAIN 2	 /* the reply reports on the plan */
#define GX_GRAPH_BIPARTITE 4 /* a source and a target with the same id are different vertices */
#define GX_GRAPH_SATURATE 8	 /* a row's weight stops at INT64_MAX rather than raise an error */
#define GX_GRAPH_NO_REFINEMENT 16 /* skips the second filter stage */
#define GX_GRAPH_WHOLE_LISTS 32	  /* schedules one task for each vertex, however large */
#define GX_GRAPH_NO_FACTORS 64	  /* counts by no formula of factors */

/* Where a listing stands. It is all zero at the start; after that, copy it from the last reply. */
typedef struct GxGraphCursor
{
	uint32_t started;
	uint32_t finished;
	uint8_t order[GX_PATTERN_MAX_VERTICES];
	uint32_t last[GX_PATTERN_MAX_VERTICES];
} GxGraphCursor;

typedef struct GxGraphRequest
{
	uint32_t action;  /* GxGraphAction */
	uint32_t planned; /* GxGraphAction, for GX_GRAPH_PLAN */
	uint32_t mode;	  /* GxMatchMode */
	uint32_t flags;
	uint32_t nvertices;
	uint32_t max_rows; /* of one piece of a listing; at least 1 */

	/* Unless 0, a group may be left out if at least so many others have larger counts. */
	uint64_t best_groups;

	GxSpan relations;	/* GxRelation */
	GxSpan edges;		/* GxPatternEdge */
	GxSpan label_tests; /* GxLabelTest; all must hold */
	GxSpan binds;		/* GxBind; all must hold */
	GxSpan comparisons; /* GxComparison */
	GxSpan outputs;		/* uint8_t: the vertex of each column of a listing */
	GxSpan algorithm;	/* one GxAlgorithm, or none */
	GxSpan row_join;	/* one GxRowJoin (rowjoin/request.h), or none */
	GxGraphCursor cursor;
} GxGraphRequest;

/* NULL if the request is for a pattern. */
static inline const GxAlgorithm *
gx_graph_algorithm(const GxGraphRequest *request)
{
	return request->algorithm.count > 0 ? GX_SPAN(GxAlgorithm, request, request->algorithm) : NULL;
}

/* What EXPLAIN shows of one vertex. Steps come in matching order. */
typedef struct GxStepReport
{
	uint32_t vertex;
	uint32_t counted;  /* 1 if its candidates were counted, not listed */
	uint64_t screened; /* candidates left by label, degree and signature */
	uint64_t refined;  /* candidates left by refinement */
	double estimate;   /* of rows */
	uint64_t rows;	   /* partial matches made; depends on the device */
	double ms;
} GxStepReport;

typedef enum GxGraphMethod
{
	GX_METHOD_JOIN,
	GX_METHOD_CLIQUES,
	GX_METHOD_TRIANGLES,
	GX_METHOD_WEDGES,
	GX_METHOD_FACTORS,
	GX_METHOD_SEARCH,
	GX_METHOD_VARIANTS /* absent edges, by inclusion and exclusion of patterns that have them */
} GxGraphMethod;

typedef struct GxGraphReport
{
	uint32_t method; /* GxGraphMethod */
	uint32_t terms;	 /* joins that add up to the count; the steps are those of the first */
	uint32_t nsteps;
	uint32_t overlaid;	  /* 1 if changes were merged into single lists, with no copy of them all */
	uint64_t vertices;	  /* in the graph */
	double automorphisms; /* of the pattern */
	double graph_ms;	  /* finding or building the Level-CSR */
	double screen_ms;
	double refine_ms;
	double plan_ms;
	double join_ms;
	GxStepReport steps[GX_PATTERN_MAX_VERTICES];
} GxGraphReport;

/*
 * A piece of a listing has at most max_rows rows, and none only if it is the last. Rows come in the
 * order that the first piece chose, whichever device makes the others. Without GX_GRAPH_EXPLAIN
 * and best_groups, all devices that hold the graph in their own memory give the same bytes.
 */
typedef struct GxGraphReply
{
	uint64_t count; /* matches, at most INT64_MAX; or the rows of this piece */
	GxSpan cells;	/* GxKey: an id for each output of each row, row after row */
	GxSpan weights; /* uint64_t for each row: its count; empty if all are 1 */
	GxSpan report;	/* one GxGraphReport, or none */

	/* Unless 0, only PostgreSQL can tell whether some row passes a GxEdgeCondition: no answer. */
	uint64_t undecided;

	/* For each link of an algorithm's routes. */
	GxSpan link_ids;	  /* GxKey */
	GxSpan link_previous; /* uint32_t: the link before, or GX_NO_LINK */

	GxGraphCursor cursor;
} GxGraphReply;

/* Starts a request, all zero, in a new buffer. Appending moves it: use gx_graph_request. */
extern void gx_graph_request_init(GxBuffer *buffer);

static inline GxGraphRequest *
gx_graph_request(GxBuffer *buffer)
{
	return (GxGraphRequest *) buffer->bytes;
}

/* The action that a request runs or plans. */
static inline GxGraphAction
gx_graph_planned_action(const GxGraphRequest *request)
{
	return (GxGraphAction) (request->action == GX_GRAPH_PLAN ? request->planned : request->action);
}

/* Appends an array to a message. With NULL elements, the caller fills it. */
extern GxSpan gx_message_append(GxBuffer *buffer, const void *elements, size_t count, size_t size);
extern GxSpan gx_message_append_mask(GxBuffer *buffer, const GxPageMask *mask);

/* Holds an algorithm to the edges with some labels, whose keys a request has in any order. */
extern void gx_algorithm_set_labels(GxAlgorithm *algorithm, GxBuffer *request, GxSpan labels);

/* Fails with GX_ERROR_INVALID unless the job's request is well formed. */
extern const GxGraphRequest *gx_graph_request_check(const GxJob *job);

/* Roughly the microseconds that a backend would need for a request over so many rows. */
extern double gx_graph_local_cost(const GxGraphRequest *request, double rows);

/* Whether a graph has no hubs, and so has long paths. wedges is the sum of its segments'. */
extern bool gx_graph_is_road_like(double rows, double wedges);

/*
 * Whether a request over so many rows is likely to be done on a CPU before the GPU would be.
 * wedges is the sum of its segments'.
 */
extern bool gx_graph_prefers_cpu(const GxGraphRequest *request, double rows, double wedges);

GX_END_C

#endif
