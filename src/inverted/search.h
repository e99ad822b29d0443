/*
 * search.h
 *	  Runs requests against one index on behalf of a snapshot.
 *
 * A searcher shares a view's segments between the engine and this backend, merges their replies,
 * and opens a new view when a standby has lost a page of the old one. It takes no predicate locks.
 * No reply has or counts a row that the searcher's policy hides; see policy.h.
 */
#ifndef GX_SEARCH_H
#define GX_SEARCH_H

#include "core/inverted/reply.h"
#include "inverted/condition.h"
#include "worker/call.h"

typedef struct GxSearcher
{
	Relation index;
	Relation heap;
	Snapshot snapshot;
	struct GxPolicy *policy; /* may be NULL */
	const GxDescription *description;
	GxView *view; /* any function below may replace it */
	GxCallStats stats;

	/* private */
	MemoryContext context;
	GxCallInput input;
	GxCall call;
	bool started;
	const GxPageMask *mask; /* for the view, once a request has needed it */
	uint64 passes;
	void *masked; /* the latest request that has been given a mask */
} GxSearcher;

/* The snapshot must have been taken already. Lasts until closed, or the current context goes. */
extern GxSearcher *gx_searcher_open(GxLeaf leaf, Snapshot snapshot);
extern void gx_searcher_close(GxSearcher *searcher);

/* Adds what the searcher's calls have cost to a sum, unless that would tell of hidden rows. */
extern void gx_searcher_add_stats(const GxSearcher *searcher, GxCallStats *sum);

/* The rows in the view, dead and invisible ones included. */
extern double gx_searcher_rows(const GxSearcher *searcher);

/* A guess at how many replaced row versions the view has for each live row. */
extern double gx_searcher_surplus(const GxSearcher *searcher);

/* Runs body, which reads the view's segments, as often as it takes to finish on one view. */
extern void gx_searcher_read(GxSearcher *searcher, void (*body)(const GxView *view, void *arg),
							 void *arg);

/* The same for a body that can do with a view in which some rows are loose. */
extern void gx_searcher_glance(GxSearcher *searcher, void (*body)(const GxView *view, void *arg),
							   void *arg);

/*
 * Runs a request from gx_inv_writer_finish. Between the two calls the backend may do other work,
 * but may start no other request. The reply is as if one executor had seen every segment: a
 * GxInvReply or GxInvPostings in the current memory context. Nothing checks the heap here.
 */
extern void gx_searcher_start(GxSearcher *searcher, const void *request, size_t size);
extern void *gx_searcher_finish(GxSearcher *searcher);

/*
 * Adds the snapshot's page mask to a request that has none, and runs it. passes is how often the
 * request's rows, taken in order, cross the table: the number of its queries or lists.
 */
extern void *gx_searcher_run_masked(GxSearcher *searcher, const void *request, size_t size,
									uint32 passes);

/* Runs a request that has its mask on a view of the caller's, within gx_view_attempt. */
extern void *gx_view_search(GxView *view, const GxPageMask *mask, const void *request, size_t size);

/*
 * Removes the hits that the snapshot does not see, and returns how many remain. With current, the
 * TID in each hit becomes that of the visible row version, at the cost of reading its heap page.
 */
extern size_t gx_searcher_keep_visible(GxSearcher *searcher, GxInvHit *hits, size_t count,
									   bool current);

/* Streams the hits of a request with one query, for GX_INV_ROWS or GX_INV_TOP. */
typedef struct GxCursor
{
	GxSearcher *searcher;
	void *request; /* changed in place */
	size_t size;
	GxInvReply *reply;
	bool done;
} GxCursor;

/* The query's limit is the size of the first piece. Later pieces grow. */
extern void gx_cursor_open(GxCursor *cursor, GxSearcher *searcher, void *request, size_t size);

/* Makes the next piece start after a hit. */
extern void gx_cursor_resume(GxCursor *cursor, const GxInvHit *last);

/*
 * The next piece, visible or not, in the current memory context; 0 hits at the end. Frees the
 * piece before it. The caller may change the hits, as gx_searcher_keep_visible does.
 */
extern size_t gx_cursor_next(GxCursor *cursor, GxInvHit **hits);

/* Makes the next piece start with the best hit below a score. */
extern void gx_cursor_skip(GxCursor *cursor, double score);

/* Opens a cursor over the rows that pass conditions, in TID order. Returns false if inexact. */
extern bool gx_cursor_open_rows(GxCursor *cursor, GxSearcher *searcher, const ScanKeyData *keys,
								int nkeys, uint32 flags, uint64 first_piece);

/* Counts the visible rows that pass conditions. Returns false, at once, if they are inexact. */
extern bool gx_search_count(GxSearcher *searcher, const ScanKeyData *keys, int nkeys,
							uint64 *count);

#endif
