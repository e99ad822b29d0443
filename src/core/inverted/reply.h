/*
 * reply.h
 *	  The reply to a request over an inverted index: its layout, and how executors write it.
 */
#ifndef GX_INVERTED_REPLY_H
#define GX_INVERTED_REPLY_H

#include "core/inverted/request.h"

GX_BEGIN_C

/* Flags above the TID in a tagged TID. */
#define GX_INV_UNSURE ((uint64_t) 1 << 62)	/* on a uncertain page: check the heap */
#define GX_INV_NULL_ID ((uint64_t) 1 << 63) /* set only if ids were asked for */

GX_INLINE GxTid
gx_inv_tid(uint64_t tagged)
{
	return tagged & (((uint64_t) 1 << 48) - 1);
}

typedef struct GxInvHit
{
	uint64_t tagged;
	union
	{
		int64_t id;	  /* 0 if NULL or not asked for */
		uint64_t tie; /* if sorted: with score, the row's highest rank */
	};
	double score; /* if ranked, and see GX_INV_WANT_FREQUENCY; else 0 */
} GxInvHit;

/* The order of ranked hits. */
GX_INLINE bool
gx_inv_hit_before(const GxInvHit *a, const GxInvHit *b, bool sorted)
{
	if (sorted && a->score == b->score && a->tie != b->tie)
		return a->tie > b->tie;
	return gx_inv_ranks_before(a->score, gx_inv_tid(a->tagged), b->score, gx_inv_tid(b->tagged));
}

/*
 * One query's result. For GX_INV_ROWS and ranked outputs, fewer hits than the limit means that
 * there are no more. For GX_INV_COUNT and GX_INV_GROUPS the count and the cells leave out the
 * unsure rows and the doubtful ones (loader.h), which are the hits, in TID order.
 */
typedef struct GxInvResult
{
	uint64_t count;
	uint32_t first_hit;
	uint32_t nhits;
} GxInvResult;

/* More hits than this are no way to group. */
#define GX_INV_MAX_UNGROUPED ((uint64_t) 1 << 25)

/*
 * Followed by the results, the hits, the cells and the bytes of their strings. Cells go set by set,
 * and ascend by their keys. Sums of floats alone may depend on how they were found.
 */
typedef struct GxInvReply
{
	uint32_t nresults;
	uint32_t nhits;
	uint32_t nwords; /* of the cells */
	uint32_t nbytes;
	uint64_t overflowed; /* there are too many cells or hits, and the reply has nothing */
} GxInvReply;

static inline const GxInvResult *
gx_inv_reply_results(const GxInvReply *reply)
{
	return (const GxInvResult *) (reply + 1);
}

static inline const GxInvHit *
gx_inv_reply_hits(const GxInvReply *reply)
{
	return (const GxInvHit *) (gx_inv_reply_results(reply) + reply->nresults);
}

static inline const uint64_t *
gx_inv_reply_cells(const GxInvReply *reply)
{
	return (const uint64_t *) (gx_inv_reply_hits(reply) + reply->nhits);
}

static inline const uint8_t *
gx_inv_reply_bytes(const GxInvReply *reply)
{
	return (const uint8_t *) (gx_inv_reply_cells(reply) + reply->nwords);
}

/* A posting that needs a second look, because its row is unsure or its id is NULL. */
typedef struct GxInvException
{
	uint64_t posting;
	uint64_t tagged;
} GxInvException;

/*
 * The reply to GX_INV_POSTINGS. It answers the first nlists terms: at least one, and as many as
 * have, dead and hidden rows included, at most the request's budget of postings together. A
 * list goes segment by segment, and by TID within each. Followed by:
 *
 *	uint64_t ends[nlists]					postings up to the end of each list
 *	int64_t keys[npostings]					ids (0 if NULL), or else TIDs
 *	GxInvException exceptions[nexceptions]	ascending
 *	uint32_t frequencies[npostings]
 */
typedef struct GxInvPostings
{
	uint64_t nlists;
	uint64_t npostings;
	uint64_t nexceptions;
} GxInvPostings;

GX_INLINE uint64_t *
gx_inv_postings_ends(const GxInvPostings *reply)
{
	return (uint64_t *) (reply + 1);
}

GX_INLINE int64_t *
gx_inv_postings_keys(const GxInvPostings *reply)
{
	return (int64_t *) (gx_inv_postings_ends(reply) + reply->nlists);
}

GX_INLINE GxInvException *
gx_inv_postings_exceptions(const GxInvPostings *reply)
{
	return (GxInvException *) (gx_inv_postings_keys(reply) + reply->npostings);
}

GX_INLINE uint32_t *
gx_inv_postings_frequencies(const GxInvPostings *reply)
{
	return (uint32_t *) (gx_inv_postings_exceptions(reply) + reply->nexceptions);
}

/* Fails with GX_ERROR_LIMIT if a reply cannot have this size. */
extern void gx_inv_check_reply_size(uint64_t size);

/* Appends a reply of these dimensions to the job, for the caller to fill. */
extern GxInvPostings *gx_inv_postings_reply(GxJob *job, uint64_t nlists, uint64_t npostings,
											uint64_t nexceptions);

/*
 * What some rows of one segment add to one query's result. Hits and cells may come in any order,
 * there may be more hits than the limit, and a group may have a cell in each share. For a string, a
 * cell has the number of the segment's term. What comes in order is merged faster.
 */
typedef struct GxInvShare
{
	uint32_t query;
	uint32_t segment;
	uint64_t count;
	const GxInvHit *hits;
	uint32_t nhits;
	bool overflowed;
	uint64_t *cells; /* merging changes them */
	uint64_t nwords;
	const uint8_t *strings; /* only if the share is a whole reply, which has no segment */
} GxInvShare;

struct GxInvReader;

/* Merges shares, which ascend by query, into the job's reply. A query may have any number. */
extern void gx_inv_reply_write(GxJob *job, const GxInvRequest *request,
							   const struct GxInvReader *readers, const GxInvShare *shares,
							   size_t nshares);

/* Merges and frees the replies to one request for groups, from two sets of segments. */
extern GxInvReply *gx_inv_merge_group_replies(const void *request, size_t size, GxInvReply *a,
											  GxInvReply *b);

GX_END_C

#endif
