/*
 * scan.h
 *	  The executor's side of a row join.
 */
#ifndef GX_GRAPH_ROWJOIN_SCAN_H
#define GX_GRAPH_ROWJOIN_SCAN_H

#include "graph/exec/fetch.h"
#include "graph/rowjoin/spec.h"

/* Given rows, before their strings have keys. */
typedef struct GxGivenBuffer
{
	GxBuffer values; /* GxKey; for a string, a pointer to a GxGraphString */
	GxBuffer marks;
	uint32 rows;
} GxGivenBuffer;

typedef struct GxRowJoinScan
{
	CustomScanState base;
	const GxRowSpec *spec;
	const GxGivenSpec *given_specs;
	const GxGroupSet *sets;
	GxQueryInput inputs[GX_ROW_MAX_TABLES];
	List *opened;	 /* GxIndexTree of each leaf */
	List *arguments; /* ExprState, and then those of the bounds */
	ExprState *rechecks;
	ExprState *checks;
	GxLeafReader *readers[GX_ROW_MAX_TABLES]; /* of a fetched table, one for each leaf */
	GxQueryProfile *profile;
	bool started;

	/* From one start to the next. */
	MemoryContext pass_context;
	GxGivenBuffer given[GX_ROW_MAX_TABLES];
	double held; /* bytes in their strings */
	GxUnknownStrings unknown;
	GxQuery *query;
	size_t described; /* the bytes of the request before its relations */
	bool read;		  /* some of the result has been */
	double checks_left;
	bool rewinds; /* and must be read again */
	bool listing; /* the query has rows to read */

	/* The cells of each set, which follow those rows. */
	List *replies;
	int set;
	uint64 next_cell;
	GxCell cell;
} GxRowJoinScan;

static inline void *
gx_row_item(const GxRowJoinScan *scan, GxRowItem item)
{
	return list_nth(((CustomScan *) scan->base.ss.ps.plan)->custom_private, item);
}

/* The row join in the query's request, which may be changed before that is sent again. */
static inline GxRowJoin *
gx_row_request(const GxRowJoinScan *scan)
{
	GxBuffer *request = &scan->query->request;

	return (GxRowJoin *) (request->bytes + gx_graph_request(request)->row_join.offset);
}

/* Why a switch takes PostgreSQL's plan. */
typedef enum GxRowStart
{
	GX_START_DONE,
	GX_START_COLD,
	GX_START_TOO_LARGE,
	GX_START_UNDECIDED,
	GX_START_UNTRIED, /* PostgreSQL's plan has a head start, or has ended within it */
	GX_START_OUTCOMES
} GxRowStart;

/* scan.c. A rescan only rewinds; it is the switch that starts over, with the changed parameters. */
extern bool gx_is_row_scan(const PlanState *plan);
extern GxRowStart gx_row_scan_start(GxRowJoinScan *scan, Bitmapset *changed, double patience);

/* given.c */

/* Runs the child scans, and reads the lists. Returns false if they give too much. */
extern bool gx_given_collect(GxRowJoinScan *scan);
extern GxSpan gx_given_append(GxRowJoinScan *scan, GxQuery *query);

/* describe.c: the query's describe function. */
extern void gx_row_describe(GxQuery *query, void *scan);

/* rows.c */
extern Datum gx_row_datum(const GxRowJoinScan *scan, GxStoredType type, GxKey stored);

/* Fills the scan's tuple from the next listed row that passes, or returns false. */
extern bool gx_row_next_row(GxRowJoinScan *scan, TupleTableSlot *slot);

/* cells.c */

/* Takes the first set's reply, asks for the others, and for any rows that must be listed. */
extern void gx_row_gather_cells(GxRowJoinScan *scan);
extern const GxCell *gx_row_next_cell(GxRowJoinScan *scan);

/* warm.c: has a background worker build what the query lacked. */
extern void gx_row_warm_up(const GxRowJoinScan *scan);

/* A join that was cold no longer is, so building helps. */
extern void gx_row_note_warmth(void);

/* scan.c: opens a GX_ROW_RELATIONS item's indexes. Returns the trees to close. */
extern List *gx_row_open_inputs(List *relations, GxQueryInput *inputs);

#endif
