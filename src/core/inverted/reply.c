/*
 * reply.c
 *	  Merges what an executor found into a reply, whose bytes do not depend on how it was found.
 */
#include "core/inverted/groups.h"
#include "core/inverted/order.h"
#include "core/inverted/sort.h"

typedef struct Merger
{
	const GxInvRequest *request;
	GxBuffer *reply;
	const GxInvReader *readers;
	int nsegments;
	GxBuffer bytes; /* the scores of sorted hits, or stored ids */

	/* For one query. */
	GxBuffer hits;
	GxBuffer order;
} Merger;

void
gx_inv_check_reply_size(uint64_t size)
{
	if (size >= GX_MESSAGE_LIMIT)
		gx_fail(GX_ERROR_LIMIT, "the result of a batch of searches must be smaller than 4 GB");
}

GxInvPostings *
gx_inv_postings_reply(GxJob *job, uint64_t nlists, uint64_t npostings, uint64_t nexceptions)
{
	uint64_t size = sizeof(GxInvPostings) + nlists * sizeof(uint64_t) +
					npostings * (sizeof(int64_t) + sizeof(uint32_t)) +
					nexceptions * sizeof(GxInvException);
	GxInvPostings *reply;

	gx_inv_check_reply_size(size);
	reply = gx_buffer_extend(&job->reply, size);
	*reply = (GxInvPostings){nlists, npostings, nexceptions};
	return reply;
}

/* Empties a buffer, and returns room for count items in it. */
static void *
reuse(GxBuffer *buffer, size_t count, size_t size)
{
	buffer->sink.size = 0;
	return gx_buffer_extend(buffer, count * size);
}

static bool
lower_tid(void *hits, uint32_t one, uint32_t other)
{
	return gx_inv_tid(((GxInvHit *) hits)[one].tagged) <
		   gx_inv_tid(((GxInvHit *) hits)[other].tagged);
}

static bool
higher_rank(void *hits, uint32_t one, uint32_t other)
{
	return gx_inv_hit_before((GxInvHit *) hits + one, (GxInvHit *) hits + other, true);
}

/* Hits go by this key, then by their tie-breaks if they are sorted, and then by TID. */
static inline uint64_t
key_of(const GxInvHit *hit, bool ranked)
{
	return ranked ? ~gx_inv_double_key(hit->score) : gx_inv_tid(hit->tagged);
}

/* Appends the first of a query's hits to the reply, in order, and returns how many. */
static uint32_t
merge_hits(Merger *merger, GxInvHit *hits, uint32_t count, uint64_t limit)
{
	bool ranked = gx_inv_is_ranked(merger->request->header.output);
	GxInvKeyed *order = reuse(&merger->order, count, sizeof(GxInvKeyed));
	GxInvHit *out;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (GxInvKeyed){key_of(&hits[i], ranked), i};
	gx_inv_sort(order, count,
				merger->request->header.flags & GX_INV_SORTED ? higher_rank : lower_tid, hits);
	count = (uint32_t) GX_MIN(count, limit);
	gx_inv_check_reply_size(merger->reply->sink.size + count * sizeof(GxInvHit));
	out = gx_buffer_extend(merger->reply, count * sizeof(GxInvHit));
	for (uint32_t i = 0; i < count; i++)
		out[i] = hits[order[i].item];
	return count;
}

/* Whether the shares' hits, one share after another, are in order already. */
static bool
hits_are_ordered(const GxInvShare *shares, size_t nshares, bool ranked)
{
	uint64_t last_key = 0;
	GxTid last_tid = 0;

	for (const GxInvShare *share = shares; share < shares + nshares; share++)
	{
		for (uint32_t i = 0; i < share->nhits; i++)
		{
			uint64_t key = key_of(&share->hits[i], ranked);
			GxTid tid = gx_inv_tid(share->hits[i].tagged);

			if (key < last_key || (key == last_key && tid < last_tid))
				return false;
			last_key = key;
			last_tid = tid;
		}
	}
	return true;
}

/* Appends the first hits of such shares to the reply. */
static void
append_hits(Merger *merger, const GxInvShare *shares, size_t nshares, uint64_t limit,
			GxInvResult *result)
{
	uint64_t count = 0;

	for (size_t i = 0; i < nshares; i++)
		count += shares[i].nhits;
	count = GX_MIN(count, limit);
	gx_inv_check_reply_size(merger->reply->sink.size + count * sizeof(GxInvHit));
	for (GxInvHit *out = gx_buffer_extend(merger->reply, count * sizeof(GxInvHit));
		 result->nhits < count; shares++)
	{
		uint32_t taken = (uint32_t) GX_MIN(shares->nhits, count - result->nhits);

		if (taken > 0)
			memcpy(out + result->nhits, shares->hits, taken * sizeof(GxInvHit));
		result->nhits += taken;
	}
}

/* The stored id of a hit that has its row's number. A share may mix segments, so the TID tells. */
static GxInvText
stored_id(const Merger *merger, const GxInvHit *hit)
{
	uint32_t row = (uint32_t) hit->id;

	for (const GxInvReader *reader = merger->readers;; reader++)
	{
		gx_inv_expect(reader < merger->readers + merger->nsegments);
		if (row < reader->segment->rows &&
			gx_inv_tid(gx_inv_value(reader, &reader->directory->tids, row)) ==
				gx_inv_tid(hit->tagged) &&
			!gx_inv_is_dead(reader, row))
			return gx_inv_stored(reader, (int) merger->request->header.id_column, row);
	}
}

/* Replaces the rows' numbers by the places of their stored ids. Only NULL has no bytes. */
static void
enclose_ids(Merger *merger, GxInvHit *hits, uint32_t count)
{
	for (GxInvHit *hit = hits; hit < hits + count; hit++)
	{
		GxInvText id = stored_id(merger, hit);
		size_t size = GX_ROUND_UP(id.size, 8);

		hit->id = (int64_t) merger->bytes.sink.size;
		if (id.size == 0)
			hit->tagged |= GX_INV_NULL_ID;
		else
			memcpy(memset(gx_buffer_extend(&merger->bytes, size), 0, size), id.bytes, id.size);
	}
}

static void
merge_query(Merger *merger, const GxInvQuery *query, const GxInvShare *shares, size_t nshares,
			GxInvResult *result)
{
	uint32_t output = merger->request->header.output;
	bool counts = output == GX_INV_COUNT || output == GX_INV_GROUPS;
	uint64_t limit = counts ? UINT64_MAX : query->limit;
	GxInvHit *hits;

	for (size_t i = 0; counts && i < nshares; i++)
		result->count += shares[i].count;
	if (!(merger->request->header.flags & GX_INV_SORTED) &&
		hits_are_ordered(shares, nshares, gx_inv_is_ranked(output)))
	{
		append_hits(merger, shares, nshares, limit, result);
		return;
	}
	reuse(&merger->hits, 0, 0);
	for (const GxInvShare *share = shares; share < shares + nshares; share++)
		gx_sink_write(&merger->hits.sink, share->hits, share->nhits * sizeof(GxInvHit));
	gx_inv_check_reply_size(merger->hits.sink.size / sizeof(GxInvHit));
	hits = (GxInvHit *) merger->hits.bytes;
	result->nhits =
		merge_hits(merger, hits, (uint32_t) (merger->hits.sink.size / sizeof(GxInvHit)), limit);
}

static bool
has_overflowed(const GxInvShare *shares, size_t nshares)
{
	uint64_t nhits = 0;

	for (size_t i = 0; i < nshares; i++)
		nhits += shares[i].overflowed ? GX_INV_MAX_UNGROUPED + 1 : shares[i].nhits;
	return nhits > GX_INV_MAX_UNGROUPED;
}

/* Appends the hits, and fills in the results, for which there is room after the header. */
static void
merge_queries(Merger *merger, const GxInvShare *shares, size_t nshares, GxInvReply *header)
{
	size_t next = 0;

	gx_buffer_init(&merger->bytes);
	gx_buffer_init(&merger->hits);
	gx_buffer_init(&merger->order);
	for (uint32_t i = 0; i < header->nresults; i++)
	{
		GxInvResult result = {.first_hit = header->nhits};
		size_t first = next;
		GxInvHit *hits;

		while (next < nshares && shares[next].query == i)
			next++;
		if (next > first)
			merge_query(merger, &merger->request->queries[i], shares + first, next - first,
						&result);
		((GxInvResult *) (merger->reply->bytes + sizeof(*header)))[i] = result;
		hits = (GxInvHit *) (merger->reply->bytes + merger->reply->sink.size) - result.nhits;
		if (merger->request->header.flags & GX_INV_SORTED)
			gx_inv_score_hits(merger->request, &merger->request->queries[i], merger->readers,
							  merger->nsegments, hits, result.nhits, &merger->bytes);
		if (merger->request->header.flags & GX_INV_WANT_STORED_IDS)
			enclose_ids(merger, hits, result.nhits);
		header->nhits += result.nhits;
	}
	gx_inv_check_reply_size(merger->reply->sink.size + merger->bytes.sink.size);
	header->nbytes = (uint32_t) merger->bytes.sink.size;
	gx_sink_write(&merger->reply->sink, merger->bytes.bytes, merger->bytes.sink.size);
	gx_free(merger->bytes.bytes);
	gx_free(merger->hits.bytes);
	gx_free(merger->order.bytes);
}

static void
write_reply(Merger merger, const GxInvShare *shares, size_t nshares)
{
	const GxInvRequest *request = merger.request;
	GxBuffer *reply = merger.reply;
	GxInvReply header = {request->nqueries};
	size_t empty = sizeof(header) + request->nqueries * sizeof(GxInvResult);
	bool groups = request->header.output == GX_INV_GROUPS;
	bool fits = !groups || !has_overflowed(shares, nshares);

	gx_buffer_extend(reply, empty);
	if (fits)
		merge_queries(&merger, shares, nshares, &header);
	if (!fits ||
		(groups && !gx_inv_merge_groups(request, merger.readers, shares, nshares, reply, &header)))
	{
		header = (GxInvReply){request->nqueries, .overflowed = true};
		memset(reply->bytes, 0, empty);
		reply->sink.size = empty;
	}
	memcpy(reply->bytes, &header, sizeof(header));
}

void
gx_inv_reply_write(GxJob *job, const GxInvRequest *request, const GxInvReader *readers,
				   const GxInvShare *shares, size_t nshares)
{
	write_reply((Merger){request, &job->reply, readers, job->nsegments}, shares, nshares);
}

static GxInvShare
share_of(GxInvReply *reply)
{
	return (GxInvShare){.count = gx_inv_reply_results(reply)->count,
						.hits = gx_inv_reply_hits(reply),
						.nhits = reply->nhits,
						.overflowed = reply->overflowed != 0,
						.cells = (uint64_t *) gx_inv_reply_cells(reply),
						.nwords = reply->nwords,
						.strings = gx_inv_reply_bytes(reply)};
}

GxInvReply *
gx_inv_merge_group_replies(const void *bytes, size_t size, GxInvReply *a, GxInvReply *b)
{
	GxInvShare shares[] = {share_of(a), share_of(b)};
	GxInvRequest request;
	GxBuffer reply;

	gx_inv_request_open(&request, NULL, bytes, size);
	gx_buffer_init(&reply);
	write_reply((Merger){&request, &reply}, shares, 2);
	gx_free(a);
	gx_free(b);
	return (GxInvReply *) reply.bytes;
}
