/*
 * search.h
 *	  The request for the nearest vectors, its reply, and what both executors share.
 *
 * The request has the output GX_INV_DISTANCES. A query has a program and filters like any other,
 * and its needle is a GxVecSpace followed by a stored vector. All the queries of a request have the
 * same space, program and filters.
 *
 * An executor cannot know a score to the last bit; see measure.h. So it replies with every row that
 * may be among the best limit after the resume point, and the backend settles those.
 */
#ifndef GX_VECTORS_SEARCH_H
#define GX_VECTORS_SEARCH_H

#include "core/inverted/reader.h"
#include "core/inverted/reply.h"
#include "core/inverted/vectors/postings.h"

GX_BEGIN_C

/* A flag of the request: only the rows' order matters, not their scores. */
#define GX_VEC_ORDER_ONLY 0x100

typedef struct GxVecCandidate
{
	GxInvHit hit; /* without a score */
	GxVecBounds bounds;
	uint32_t segment; /* of the job */
	uint32_t row;
	GxInvString vector; /* in the reply's bytes, as a needle would have it; may be left out */
} GxVecCandidate;

/* Followed by the candidates of one query after another, by descending low bound, and the bytes. */
typedef struct GxVecReply
{
	uint64_t nqueries;
	uint64_t ends[]; /* of each query's candidates */
} GxVecReply;

static inline GxVecCandidate *
gx_vec_reply_candidates(const GxVecReply *reply)
{
	return (GxVecCandidate *) (reply->ends + reply->nqueries);
}

static inline const uint8_t *
gx_vec_reply_bytes(const GxVecReply *reply)
{
	uint64_t count = reply->nqueries == 0 ? 0 : reply->ends[reply->nqueries - 1];

	return (const uint8_t *) (gx_vec_reply_candidates(reply) + count);
}

/* Whether a row with this score comes after the query's resume point. */
GX_INLINE bool
gx_vec_is_new(const GxInvQuery *query, double score, GxTid tid)
{
	return (query->flags & GX_INV_RESUME) == 0 ||
		   gx_inv_ranks_before(query->after_score, query->after_tid, score, tid);
}

/* Whether a query has resumed past every row that a screen gives a finite bound. */
GX_INLINE bool
gx_vec_is_past_numbers(const GxInvQuery *query)
{
	return (query->flags & GX_INV_RESUME) != 0 && query->after_score <= -GX_VEC_INFINITE_SCORE;
}

/* Whether a job, which has not been checked, asks for vectors. */
static inline bool
gx_vec_is_asked(const void *request, size_t size)
{
	return size >= sizeof(GxInvHeader) &&
		   ((const GxInvHeader *) request)->output == GX_INV_DISTANCES;
}

/* request.c */

/* Gives the writer's open query its needle, and returns room for a stored vector of this size. */
extern void *gx_vec_write_needle(GxInvWriter *writer, GxVecSpace space, uint32_t size);

/* Whether a query's needle, which lies within the request, is sound. */
extern bool gx_vec_needle_is_valid(const GxInvRequest *request, const GxInvQuery *query);

/* The space of a request that has a query. */
static inline GxVecSpace
gx_vec_space(const GxInvRequest *request)
{
	return *(const GxVecSpace *) (request->bytes + request->queries->needle.offset);
}

static inline GxInvText
gx_vec_needle_bytes(const GxInvRequest *request, const GxInvQuery *query)
{
	GxInvText bytes = {request->bytes + query->needle.offset + sizeof(GxVecSpace),
					   query->needle.size - (uint32_t) sizeof(GxVecSpace)};

	return bytes;
}

static inline GxVecValue
gx_vec_needle(const GxInvRequest *request, const GxInvQuery *query)
{
	GxInvText bytes = gx_vec_needle_bytes(request, query);

	return gx_vec_stored_value(gx_vec_space(request), bytes.bytes, bytes.size);
}

/* reply.c */

/*
 * Sorts a query's candidates by descending low bound, drops those that cannot be in its answer, and
 * returns how many are left. Sets *floor to a score that the whole answer reaches.
 */
extern size_t gx_vec_prune(GxVecCandidate *candidates, size_t count, const GxInvQuery *query,
						   double *floor);

/* Notes which of some pruned candidates need their exact score, in an array of count items. */
extern void gx_vec_find_unsettled(const GxVecCandidate *candidates, size_t count,
								  const GxInvQuery *query, uint32_t flags, bool *unsettled);

/* Writes the job's reply from a buffer of candidates, in any order, for each query. */
extern void gx_vec_reply_write(GxJob *job, const GxInvRequest *request, const GxInvReader *readers,
							   GxBuffer *found);

/* read.c */

/* A row's vector, which is then readable. */
extern GxVecValue gx_vec_read(const GxInvReader *reader, GxVecSpace space, uint32_t row);

/*
 * Lets a backend forget the vectors of some rows, if they are many. Returns the first row that it
 * has not been asked to forget.
 */
extern uint32_t gx_vec_release(const GxInvReader *reader, GxVecSpace space, uint32_t first,
							   uint32_t end);

/* The size of a row's vector, which is present, and its bytes, as a needle would have them. */
extern uint32_t gx_vec_size(const GxInvReader *reader, GxVecSpace space, uint32_t row);
extern void gx_vec_copy(const GxInvReader *reader, GxVecSpace space, uint32_t row, void *out);

/* Finds a center for a segment's dense vectors. elements has room for it. */
extern GxVecCenter gx_vec_center(const GxInvReader *reader, GxVecSpace space, float *elements);

/* Names the codes or the posting lists of a segment, for gx_derive. */
extern GxDerivedKey gx_vec_derived_key(const char *kind, const GxInvReader *reader,
									   GxVecSpace space);

/* postings.c */

/* A segment's posting lists while they are made. */
typedef struct GxVecPostings
{
	const GxInvReader *reader;
	GxVecSpace space;
	GxVecTile *tiles; /* and one more, which has only the size of the whole as its first offset */
	uint32_t ntiles;
} GxVecPostings;

extern GxVecPostings gx_vec_postings_plan(const GxInvReader *reader, GxVecSpace space);

/* Writes some tiles, from the first one's first offset on, and notes their peaks. */
extern void gx_vec_postings_write(const GxVecPostings *plan, uint32_t first, uint32_t count,
								  uint8_t *out);

/* The sum of the magnitudes of a sparse vector. */
extern double gx_vec_magnitude(const GxVecValue *needle);

/* cpu.c */

extern void gx_vec_run(GxJob *job, const GxInvRequest *request, const GxInvReader *readers);

/* About how many microseconds one thread needs for so many of a segment's rows. */
extern double gx_vec_cost(const GxInvRequest *request, const GxInvReader *reader, double rows);

GX_END_C

#endif
