/*
 * groups.c
 *	  Merges the groups that the shares of a query counted.
 *
 * Within a segment, codes order as their values do. So a share's groups, and its hits, are each a
 * stream in order of code, and a heap merges the streams by value.
 */
#include "core/inverted/groups.h"
#include "core/inverted/sort.h"

typedef struct Stream
{
	const GxInvReader *reader;
	const GxInvGroup *groups; /* or else */
	GxInvHit *hits;
	GxInvKeyed *order; /* NULL if they are in order already */
	uint32_t count;
	uint32_t next;

	/* The current item. */
	uint32_t item;
	GxInvGroup group;
	GxInvText text; /* of a key */
} Stream;

static inline uint64_t
code_of(const Stream *stream, uint32_t item)
{
	return stream->hits == NULL ? stream->groups[item].value : stream->hits[item].group;
}

static inline bool
is_null(const Stream *stream, uint32_t item)
{
	return stream->hits == NULL ? stream->groups[item].null != 0
								: (stream->hits[item].tagged & GX_INV_NULL_GROUP) != 0;
}

/*
 * Orders a stream's items that have the same code: NULL comes after the value that shares its code.
 */
static bool
null_last(void *stream, uint32_t item, uint32_t other)
{
	return is_null(stream, item) != is_null(stream, other) ? is_null(stream, other) : item < other;
}

static inline bool
follows_previous(Stream *stream, uint32_t item)
{
	uint64_t previous = code_of(stream, item - 1);

	return previous < code_of(stream, item) ||
		   (previous == code_of(stream, item) && null_last(stream, item - 1, item));
}

static void
order_stream(Stream *stream)
{
	uint32_t ordered = 1;

	while (ordered < stream->count && follows_previous(stream, ordered))
		ordered++;
	if (ordered >= stream->count)
		return;
	stream->order = GX_NEW(GxInvKeyed, stream->count);
	for (uint32_t i = 0; i < stream->count; i++)
		stream->order[i] = (GxInvKeyed){code_of(stream, i), i};
	gx_inv_sort(stream->order, stream->count, null_last, stream);
}

/* Moves to the stream's next item, and returns the key by which that is merged. */
static inline uint64_t
advance(Stream *stream, int column)
{
	const GxInvColumn *described = &stream->reader->columns[column];
	uint64_t code;

	stream->item = stream->order == NULL ? stream->next : stream->order[stream->next].item;
	stream->next++;
	code = code_of(stream, stream->item);
	stream->group = (GxInvGroup){0, stream->hits == NULL ? stream->groups[stream->item].count : 0,
								 is_null(stream, stream->item)};
	stream->text = (GxInvText){NULL};
	if (stream->group.null)
		return UINT64_MAX;
	if (described->kind != GX_INV_KEY)
		return stream->group.value = described->values.base + code;
	gx_inv_entry(stream->reader, column, (uint32_t) code, &stream->text);
	return gx_inv_padded_head(stream->text);
}

/* Orders items whose keys are equal. */
static inline bool
item_before(const Stream *a, const Stream *b)
{
	if (a->group.null || b->group.null)
		return a->group.null < b->group.null;
	return a->text.bytes != NULL && gx_inv_tail_compare(a->text, b->text) < 0;
}

static inline bool
stream_before(void *streams, uint32_t one, uint32_t other)
{
	return item_before((Stream *) streams + one, (Stream *) streams + other);
}

static GxInvGroup *
start_group(GxInvGroupMerger *merger, const Stream *stream)
{
	GxInvGroup *group = gx_buffer_extend(&merger->groups, sizeof(GxInvGroup));

	*group = (GxInvGroup){stream->group.value, 0, stream->group.null};
	if (stream->text.bytes != NULL)
	{
		group->value =
			gx_inv_string_end((GxInvString){(uint32_t) merger->bytes.sink.size, stream->text.size});
		gx_sink_write(&merger->bytes.sink, stream->text.bytes, stream->text.size);
	}
	return group;
}

/* Opens the streams that are not empty, and returns how many those are. */
static uint32_t
open_streams(const GxInvGroupMerger *merger, const GxInvShare *shares, size_t nshares,
			 GxInvHit *hits, Stream *streams)
{
	uint32_t count = 0;

	for (const GxInvShare *share = shares; share < shares + nshares; hits += share++->nhits)
	{
		const GxInvReader *reader = &merger->readers[share->segment];

		if (share->ngroups > 0)
			streams[count++] = (Stream){reader, share->groups, .count = share->ngroups};
		if (share->nhits > 0 && hits != NULL)
			streams[count++] = (Stream){reader, .hits = hits, .count = share->nhits};
	}
	return count;
}

uint32_t
gx_inv_merge_groups(GxInvGroupMerger *merger, const GxInvShare *shares, size_t nshares,
					GxInvHit *hits)
{
	Stream *streams = GX_NEW(Stream, 2 * nshares);
	GxInvKeyed *heap = GX_NEW(GxInvKeyed, 2 * nshares);
	uint32_t count = open_streams(merger, shares, nshares, hits, streams);
	GxInvGroup *group = NULL;
	uint32_t ngroups = 0;
	uint64_t key = 0;
	Stream first = {0}; /* as it stood when the group began */

	for (uint32_t i = 0; i < count; i++)
	{
		order_stream(&streams[i]);
		heap[i] = (GxInvKeyed){advance(&streams[i], merger->column), i};
	}
	gx_inv_sort(heap, count, stream_before, streams);
	while (count > 0)
	{
		Stream *stream = &streams[heap[0].item];

		if (group == NULL || heap[0].key != key || item_before(&first, stream))
		{
			group = start_group(merger, stream);
			key = heap[0].key;
			first = *stream;
			if (++ngroups % 65536 == 0)
				gx_check_cancel();
		}
		group->count += stream->group.count;
		if (stream->hits != NULL)
		{
			stream->hits[stream->item].group = ngroups - 1;
			stream->hits[stream->item].tagged &= ~GX_INV_NULL_GROUP;
		}
		if (stream->next < stream->count)
			heap[0].key = advance(stream, merger->column);
		else
		{
			gx_free(stream->order);
			heap[0] = heap[--count];
		}
		gx_inv_heap_settle(heap, count, stream_before, streams);
	}
	gx_free(heap);
	gx_free(streams);
	return ngroups;
}
