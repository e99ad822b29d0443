/*
 * settle.c
 *	  Gives the candidates for the nearest vectors their exact distances, and so their order.
 *
 * The distances come from the function that a sequential scan would call, on the vectors that the
 * reply encloses or else on those in the index. The table is not read.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/vectors/distance.h"

typedef struct Settler
{
	const GxSearcher *searcher;
	const GxVectorShare *shares;
	GxInvRequest request;
	GxVecSpace space;
	const GxColumn *column;
	const GxVectorClass *class;
	const GxInvReader *readers; /* once needed */
} Settler;

#define ST_SORT sort_by_rank
#define ST_ELEMENT_TYPE GxInvHit
#define ST_COMPARE(a, b)                                                                           \
	((a) == (b) ? 0                                                                                \
	 : gx_inv_ranks_before((a)->score, gx_inv_tid((a)->tagged), (b)->score,                        \
						   gx_inv_tid((b)->tagged))                                                \
		 ? -1                                                                                      \
		 : 1)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static Datum
make_value(const Settler *settler, const uint8 *bytes, uint32 size)
{
	void *room;
	Datum value = gx_vector_from_stored(settler->class, size, &room);

	memcpy(room, bytes, size);
	gx_vector_complete(settler->class, value);
	return value;
}

/* A long scan may come to read every vector, so the backend keeps none of their pages. */
static Datum
read_stored(const Settler *settler, const GxInvReader *reader, uint32 row)
{
	const GxInvColumn *column = &reader->columns[settler->space.column];
	uint64 begin = row == 0 ? 0 : gx_inv_value(reader, &column->stored_ends, row - 1);
	uint64 size = gx_inv_value(reader, &column->stored_ends, row) - begin;
	void *room;
	Datum value;

	gx_inv_expect(size <= (uint64) 9 * GX_VEC_MAX_ELEMENTS);
	value = gx_vector_from_stored(settler->class, (uint32) size, &room);
	gx_blob_copy(&reader->segment->data, column->stored + begin, size, room);
	gx_vector_complete(settler->class, value);
	return value;
}

static Datum
value_of(Settler *settler, const GxVecCandidate *candidate)
{
	const GxView *view = settler->searcher->view;
	const GxVectorShare *share =
		&settler->shares[(int) candidate->segment >= settler->shares[1].first];
	const GxInvReader *reader;
	void *room;
	Datum value;

	if (candidate->vector.size > 0)
		return make_value(settler, gx_vec_reply_bytes(share->reply) + candidate->vector.offset,
						  candidate->vector.size);
	if (settler->readers == NULL)
		settler->readers = gx_inv_open(view->segments, view->nsegments);
	reader = &settler->readers[candidate->segment];
	if (settler->column->class->kind == GX_INV_STORED)
		return read_stored(settler, reader, candidate->row);
	value = gx_vector_from_stored(settler->class,
								  gx_vec_size(reader, settler->space, candidate->row), &room);
	gx_vec_copy(reader, settler->space, candidate->row, room);
	gx_vector_complete(settler->class, value);
	return value;
}

static double
exact_score(Settler *settler, const GxVecCandidate *candidate, Datum needle)
{
	Datum row = value_of(settler, candidate);
	double distance = gx_vector_distance(settler->searcher->index, settler->column,
										 settler->space.metric, row, needle);

	CHECK_FOR_INTERRUPTS();
	pfree(DatumGetPointer(row));
	return gx_vec_score_of(settler->space, distance);
}

static size_t
candidates_before(const GxVectorShare *share, uint32 query)
{
	return share->reply == NULL || query == 0 ? 0 : share->reply->ends[query - 1];
}

/* Puts a query's candidates from both shares in out, and returns how many may be in its answer. */
static size_t
gather(const Settler *settler, uint32 query, GxVecCandidate *out)
{
	size_t count = 0;
	double floor;

	for (const GxVectorShare *share = settler->shares; share < settler->shares + 2; share++)
	{
		for (size_t i = candidates_before(share, query); i < candidates_before(share, query + 1);
			 i++)
		{
			out[count] = gx_vec_reply_candidates(share->reply)[i];
			out[count++].segment += share->first;
		}
	}
	if (settler->shares[1].reply == NULL)
		return count;
	return gx_vec_prune(out, count, &settler->request.queries[query], &floor);
}

/* Writes a query's hits, and returns how many there are. */
static uint32
settle_query(Settler *settler, const GxInvQuery *query, const GxVecCandidate *candidates,
			 size_t count, GxInvHit *hits)
{
	GxInvText bytes = gx_vec_needle_bytes(&settler->request, query);
	bool *unsettled = GX_NEW(bool, count);
	Datum needle = 0;
	size_t kept = 0;

	gx_vec_find_unsettled(candidates, count, query, settler->request.header.flags, unsettled);
	for (size_t i = 0; i < count; i++)
	{
		if (unsettled[i] && needle == 0)
			needle = make_value(settler, bytes.bytes, bytes.size);
		hits[kept] = candidates[i].hit;

		/* No other row scores within a settled one's bounds, so the lower can resume after it. */
		hits[kept].score =
			unsettled[i] ? exact_score(settler, &candidates[i], needle) : candidates[i].bounds.low;
		kept += gx_vec_is_new(query, hits[kept].score, gx_inv_tid(hits[kept].tagged));
	}
	gx_free(DatumGetPointer(needle));
	gx_free(unsettled);
	sort_by_rank(hits, kept);
	return (uint32) Min(kept, query->limit);
}

GxInvReply *
gx_distance_settle(const GxSearcher *searcher, const GxVectorShare shares[2])
{
	Settler settler = {searcher, shares};
	uint32 nqueries = (uint32) shares->reply->nqueries;
	size_t total =
		candidates_before(&shares[0], nqueries) + candidates_before(&shares[1], nqueries);
	GxVecCandidate *candidates = GX_NEW(GxVecCandidate, total);
	GxInvReply *reply =
		gx_alloc(sizeof(GxInvReply) + nqueries * sizeof(GxInvResult) + total * sizeof(GxInvHit));
	GxInvResult *results = (GxInvResult *) (reply + 1);

	gx_inv_request_open(&settler.request, NULL, searcher->call.request,
						searcher->call.request_size);
	settler.space = gx_vec_space(&settler.request);
	settler.column = &searcher->description->columns[settler.space.column];
	settler.class = gx_vector_class(settler.column);
	*reply = (GxInvReply){.nresults = nqueries};
	for (uint32 q = 0; q < nqueries; q++)
	{
		results[q] = (GxInvResult){.first_hit = reply->nhits};
		results[q].nhits = settle_query(&settler, &settler.request.queries[q], candidates,
										gather(&settler, q, candidates),
										(GxInvHit *) (results + nqueries) + reply->nhits);
		reply->nhits += results[q].nhits;
	}
	gx_free(candidates);
	return reply;
}
