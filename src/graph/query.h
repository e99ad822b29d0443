/*
 * query.h
 *	  Runs a graph request over some indexes, as a snapshot sees them.
 *
 * Both gpu_match and the joins that the planner takes over come here. The caller opens the
 * indexes and describes the pattern; this adds views and masks, and fetches the reply's pieces.
 */
#ifndef GX_GRAPH_QUERY_H
#define GX_GRAPH_QUERY_H

#include "core/graph/request.h"
#include "graph/value.h"
#include "worker/call.h"

/* One partition of an input. */
typedef struct GxQueryPart
{
	Relation heap;
	struct GxPolicy *policy; /* may be NULL */
	GxView *view;
	int first_segment;					  /* among the job's */
	int null_segments[GX_GRAPH_ENDS + 1]; /* by null_ends, counted from the first; 0 if none */
	const GxPageMask *visible;			  /* NULL until it is needed */
	GxSpan condition;					  /* the policy in the request, if it is there */
	bool translated;					  /* that has been tried */
} GxQueryPart;

/* A relation of the request. Inputs that name the same tree share its parts. */
typedef struct GxQueryInput
{
	GxIndexTree *tree;
	bool vertices;		  /* its rows are (id, label) */
	int null_ends;		  /* the set of ends where NULL counts as an id; see nulls.h */
	GxPageMask **filters; /* the visible rows of each leaf that count; NULL for all */
	List *reversed;		  /* for a row join: for each leaf, whether its ends change places */
	GxQueryPart *parts;	  /* one for each leaf; set by gx_query_start */
} GxQueryInput;

static inline int
gx_query_segment_count(const GxQueryInput *input, int leaf)
{
	const GxQueryPart *part = &input->parts[leaf];

	return part->view->nsegments + (part->null_segments[input->null_ends] != 0);
}

/* The job's number for the i-th segment of an input's leaf. */
static inline int
gx_query_segment(const GxQueryInput *input, int leaf, int i)
{
	const GxQueryPart *part = &input->parts[leaf];

	return part->first_segment +
		   (i < part->view->nsegments ? i : part->null_segments[input->null_ends]);
}

/* The rows of a leaf that count. May be NULL if a walk answered the query and no filter applies. */
static inline const GxPageMask *
gx_query_mask(const GxQueryInput *input, int leaf)
{
	return input->filters != NULL ? input->filters[leaf] : input->parts[leaf].visible;
}

/* What EXPLAIN shows. Queries add to it, so one can serve every loop of a scan. */
typedef struct GxQueryProfile
{
	GxCallStats calls;
	bool reported;
	GxGraphReport report;
	uint64 walks; /* queries answered from the bound vertices' own rows */
} GxQueryProfile;

typedef struct GxQuery
{
	/* Set by the caller, which zeroes the rest. */
	GxQueryInput *inputs;
	int ninputs;
	Snapshot snapshot;
	GxGraphAction action;
	bool plan_only;
	bool saturates;		/* no weight becomes a count, so one beyond bigint is no error */
	uint64 rows_wanted; /* probably all that will be read; 0 if unknown */
	uint64 best_groups; /* see GxGraphRequest */
	struct GxSharedListing *shared; /* NULL unless other processes read some of the pieces */
	GxQueryProfile *profile;		/* may be NULL */
	double patience;				/* as in GxCall, for the first reply */

	/* Writes the pattern into request, using keys. Called again whenever the views change. */
	void (*describe)(struct GxQuery *query, void *arg);
	void *arg;

	GxGraphKeys keys;
	bool has_nulls;
	GxKey null_id;
	GxKey null_string;
	GxBuffer request;
	const GxGraphReply *reply;
	bool cold;		/* there is no reply, for want of patience */
	bool undecided; /* the engine could not test a policy, so each becomes a mask */

	/* The rows of the current piece that are still to be read. */
	const GxKey *cells;
	const uint64 *weights;
	uint64 rows_left;
	uint32 width; /* describe sets it for a row join */

	GxQueryPart *parts; /* of all inputs, one for each of the call's */
	GxCallInput *views;
	GxCall call;
	bool awaiting; /* the call is started, and not finished */
	MemoryContext piece_context;
} GxQuery;

/* Runs the query, up to its count or its first piece. It lives in the current memory context. */
extern void gx_query_start(GxQuery *query);

/* Answers a request that has no masks yet from its bound vertices' rows, or returns NULL. */
extern const GxGraphReply *gx_query_walk(GxQuery *query);

/* Sends the request again, perhaps changed, for its first piece over the same views. */
extern void gx_query_repeat(GxQuery *query);

/* Fetches the next piece of a listing. Returns false at its end. */
extern bool gx_query_continue(GxQuery *query);

/* The next row of a listing, a key for each output, or NULL. *weight is how often it counts. */
static inline const GxKey *
gx_query_next(GxQuery *query, uint64 *weight)
{
	if (query->rows_left == 0 && !gx_query_continue(query))
		return NULL;
	query->rows_left--;
	query->cells += query->width;
	*weight = query->weights != NULL ? *query->weights++ : 1;
	return query->cells - query->width;
}

/* Whether a key in a listing stands for NULL. */
static inline bool
gx_query_is_null(const GxQuery *query, GxValueKind kind, GxKey key)
{
	return query->has_nulls &&
		   key == (kind == GX_VALUE_INTEGER ? query->null_id : query->null_string);
}

/* Closes the views. */
extern void gx_query_end(GxQuery *query);

/* For gpu_prewarm. */
extern void gx_query_prewarm(const GxView *view, Relation heap);

/* Defines the settings. */
extern void gx_query_init(void);

#endif
