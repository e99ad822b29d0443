/*
 * request.c
 *	  Checks a request from a channel, and turns it into a job over cached blobs.
 */
#include <math.h>

#include "engine/cache.h"
#include "engine/server.h"

typedef struct Reader
{
	const uint8_t *next;
	size_t left;
} Reader;

#define LOADED_BYTES_PER_MICROSECOND 500

/* The blobs that a request needs and the cache lacks. */
typedef struct Lack
{
	const void *connection;
	double cost;
	GxBuffer *wanted;
	bool absent;
	bool arriving;
	double patience; /* if not 0, it alone decides whether a blob is loaded */
	bool too_slow;	 /* an absent one takes longer than that to load */
} Lack;

static void
require(bool condition)
{
	if (!condition)
		gx_fail(GX_ERROR_INVALID, "the engine received a malformed request");
}

static const void *
take(Reader *reader, uint64_t count, size_t size)
{
	const void *taken = reader->next;

	require(count <= reader->left / size);
	reader->next += count * size;
	reader->left -= count * size;
	return taken;
}

static void
find_blob(const GxIndexName *index, const GxBlobName *name, const void *enclosed, Lack *lack,
		  GxBlob *blob)
{
	double cost = lack->cost;
	GxBlobState presence;

	require(name->size < (uint64_t) 1 << 46);
	if (name->size == 0)
		return;
	if (lack->patience > 0)
		cost = (double) name->size <= lack->patience * LOADED_BYTES_PER_MICROSECOND ? HUGE_VAL : 0;
	presence = gx_cache_find(index, name, enclosed, cost, lack->connection, blob);
	if (presence == GX_ARRIVING && lack->patience > 0)
		presence = GX_ABSENT;
	if (presence == GX_WANTED)
		gx_sink_write(&lack->wanted->sink, &name->id, sizeof name->id);
	lack->absent |= presence == GX_ABSENT;
	lack->arriving |= presence == GX_ARRIVING;
	lack->too_slow |= presence == GX_ABSENT && lack->patience > 0 && cost == 0;
}

/* The reader has the data of an enclosed segment next. */
static void
find_segment(const GxIndexName *index, const GxRequestSegment *named, Reader *reader, Lack *lack,
			 GxSegment *segment)
{
	require(named->rows <= GX_SEGMENT_MAX_ROWS && named->dead <= named->rows);
	*segment = (GxSegment){.rows = named->rows, .dead = named->dead};
	segment->tombstones.id = named->tombstones.id;
	require(!named->enclosed || named->data.size <= GX_MAX_ENCLOSED);
	find_blob(index, &named->data, named->enclosed ? take(reader, named->data.size, 1) : NULL, lack,
			  &segment->data);
	find_blob(index, &named->tombstones, NULL, lack, &segment->tombstones);
}

/*
 * Every backend needs a new mask at the same moment, and copying it costs less than doing without
 * the engine. So the load is reserved for no connection, and all that lack it are asked.
 */
static void
find_mask(const GxRequestIndex *index, Lack *lack, GxBlob *mask)
{
	Lack anyone = {NULL, HUGE_VAL, lack->wanted};

	find_blob(&index->name, &index->mask, NULL, &anyone, mask);
	lack->absent |= anyone.absent;
}

static uint64_t
blob_bytes(const GxRequestSegment *named)
{
	return named->data.size + named->tombstones.size + (uint64_t) 2 * GX_BLOB_SLACK;
}

/* Without this, a backend would copy its segments for every query, only to have them refused. */
static void
require_room(const GxRequestSegment *named, uint32_t count)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		bytes += blob_bytes(&named[i]);

	/* A job may name a segment twice, but the cache holds it once. */
	for (uint32_t i = 0; i < count && bytes > gx_cache_host_limit(); i++)
	{
		uint32_t first = 0;

		while (!gx_id_equal(named[first].data.id, named[i].data.id))
			first++;
		if (first < i)
			bytes -= blob_bytes(&named[i]);
	}
	if (bytes > gx_cache_host_limit())
		gx_fail(GX_ERROR_MEMORY, "the query's segments do not fit in gpu_index.host_memory_limit");
}

/*
 * Room is made when blobs are asked for, because the main thread, which takes them in, must not
 * wait. What several backends have loaded into the same room is evened out by their next requests.
 */
static void
make_room(const Lack *lack)
{
	const GxId *wanted = (const GxId *) lack->wanted->bytes;
	size_t count = lack->wanted->sink.size / sizeof *wanted;

	if (gx_make_host_room(count > 0 ? gx_cache_awaited_bytes(wanted, count) : 0) || count == 0)
		return;
	gx_cache_cancel_loads(lack->connection);
	gx_fail(GX_ERROR_MEMORY, "running queries leave no room in gpu_index.host_memory_limit");
}

GxOutcome
gx_request_open(const uint8_t *body, size_t size, const void *connection, GxJob *job,
				GxAccessMode *mode)
{
	Reader reader = {body, size};
	const GxRequestHead *head = take(&reader, 1, sizeof *head);
	const GxRequestIndex *indexes = take(&reader, head->nindexes, sizeof *indexes);
	const GxId *current = take(&reader, head->ncurrent, sizeof *current);
	const GxRequestSegment *named = take(&reader, head->nsegments, sizeof *named);
	Reader current_ids = {(const uint8_t *) current, head->ncurrent * sizeof *current};
	GxSegment *segments = GX_NEW(GxSegment, head->nsegments);
	GxBlob *masks = GX_NEW(GxBlob, head->nindexes);
	Lack lack = {connection, head->local_cost, &job->reply, .patience = head->patience};

	require(head->service <= GX_LIST_RESIDENT && head->access_mode <= GX_ACCESS_ZERO_COPY);
	require_room(named, head->nsegments);
	*mode = head->access_mode;
	*job = (GxJob){.service = head->service,
				   .segments = segments,
				   .request = take(&reader, head->request_size, 1),
				   .request_size = head->request_size,
				   .tentative = head->tentative != 0,
				   .masks = masks,
				   .patience = head->patience};
	gx_buffer_init(&job->reply);

	for (const GxRequestIndex *index = indexes; index < indexes + head->nindexes; index++)
	{
		require(index->name.path[GX_PATH_LENGTH - 1] == '\0' &&
				index->nsegments <= head->nsegments - job->nsegments);
		gx_cache_note_index(index, take(&current_ids, index->ncurrent, sizeof(GxId)));
		for (uint32_t i = 0; i < index->nsegments; i++, job->nsegments++)
			find_segment(&index->name, &named[job->nsegments], &reader, &lack,
						 &segments[job->nsegments]);
		if (index->mask.size > 0)
			find_mask(index, &lack, &masks[job->nmasks++]);
	}
	if (lack.too_slow)
	{
		gx_cache_cancel_loads(connection);
		gx_fail(GX_ERROR_COLD, "the query's segments are not loaded");
	}
	make_room(&lack);
	if (job->reply.sink.size > 0)
		return GX_OUTCOME_LOAD;
	if (lack.absent)
		return GX_OUTCOME_COLD;
	return lack.arriving ? GX_OUTCOME_SOON : GX_OUTCOME_DONE;
}
