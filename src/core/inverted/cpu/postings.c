/*
 * postings.c
 *	  Reads whole posting lists on the CPU.
 */
#include "core/inverted/cpu/scope.h"

#define GRAIN 256

/* Terms are looked up this many at a time, so that few are looked up in vain. */
#define LOOKUP_TERMS 8192

typedef struct Lists
{
	const GxInvRequest *request;
	const GxInvReader *readers;
	size_t nsegments;
	uint32_t found;		 /* terms looked up so far */
	GxInvEntry *entries; /* for each term, for each segment */
	uint64_t *starts;	 /* of the room for each list */
	uint64_t *tagged;	 /* of each posting */
	GxInvPostings *reply;
	uint32_t *frequencies;
} Lists;

static void
look_up(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Lists *lists = arg;

	for (uint64_t i = lists->found + begin; i < lists->found + end; i++)
	{
		const GxInvTerm *term = &lists->request->terms[i];

		for (size_t s = 0; s < lists->nsegments; s++)
			lists->entries[i * lists->nsegments + s] = gx_inv_lookup(
				&lists->readers[s], term->column, gx_inv_request_text(lists->request, term->text));
	}
}

/* Looks up the terms that fit the budget, and returns how many those are. */
static uint32_t
choose_lists(Lists *lists)
{
	const GxInvRequest *request = lists->request;

	lists->starts[0] = 0;
	for (uint32_t i = 0; i < request->nterms; i++)
	{
		if (i == lists->found)
		{
			uint32_t count = GX_MIN(request->nterms - i, LOOKUP_TERMS);

			gx_parallel_for(count, GRAIN, look_up, lists);
			lists->found += count;
		}
		lists->starts[i + 1] = lists->starts[i];
		for (size_t s = 0; s < lists->nsegments; s++)
			lists->starts[i + 1] += lists->entries[i * lists->nsegments + s].rows;
		if (i > 0 && lists->starts[i + 1] > request->header.budget)
			return i;
	}
	return request->nterms;
}

/* Writes a list's postings in one segment from at on, and returns where they end. */
GX_INV_HOT static uint64_t
read_list(const Lists *lists, const GxInvReader *reader, GxInvEntry entry, uint64_t at)
{
	bool want_ids = (lists->request->header.flags & GX_INV_WANT_IDS) != 0;
	int64_t *keys = gx_inv_postings_keys(lists->reply);
	GxInvDecoded decoded;
	GxInvCursor cursor;

	for (gx_inv_cursor_open(&cursor, reader, entry); cursor.row != GX_INV_END;
		 gx_inv_cursor_next_block(&cursor))
	{
		gx_inv_cursor_decode(&cursor, cursor.shape.count, &decoded);
		for (uint32_t i = 0; i < cursor.shape.count; i++)
		{
			GxInvHit hit;

			if (gx_inv_is_dead(reader, decoded.rows[i]) ||
				!gx_inv_hit(lists->request, reader, decoded.rows[i], &hit))
				continue;
			lists->tagged[at] = hit.tagged;
			keys[at] = want_ids ? hit.id : (int64_t) gx_inv_tid(hit.tagged);
			lists->frequencies[at++] = decoded.frequencies[i];
		}
		if (cursor.number % 1024 == 1023)
			gx_check_cancel();
	}
	return at;
}

static void
read_lists(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Lists *lists = arg;

	for (uint64_t i = begin; i < end; i++)
	{
		uint64_t at = lists->starts[i];

		for (size_t s = 0; s < lists->nsegments; s++)
		{
			if (lists->entries[i * lists->nsegments + s].rows > 0)
				at = read_list(lists, &lists->readers[s], lists->entries[i * lists->nsegments + s],
							   at);
		}
		gx_inv_postings_ends(lists->reply)[i] = at;
	}
}

/* Closes the gaps that dead and hidden rows left, and lists the exceptions. */
static void
close_gaps(const Lists *lists, GxBuffer *exceptions)
{
	uint64_t *ends = gx_inv_postings_ends(lists->reply);
	int64_t *keys = gx_inv_postings_keys(lists->reply);
	uint64_t to = 0;

	for (uint64_t i = 0; i < lists->reply->nlists; i++)
	{
		for (uint64_t from = lists->starts[i]; from < ends[i]; from++, to++)
		{
			if (lists->tagged[from] != gx_inv_tid(lists->tagged[from]))
				gx_sink_write(&exceptions->sink, &(GxInvException){to, lists->tagged[from]},
							  sizeof(GxInvException));
			keys[to] = keys[from];
			lists->frequencies[to] = lists->frequencies[from];
		}
		ends[i] = to;
	}
	lists->reply->npostings = to;
}

void
gx_inv_run_postings(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	Lists lists = {request, readers, job->nsegments,
				   .entries = GX_NEW(GxInvEntry, (size_t) request->nterms * job->nsegments),
				   .starts = GX_NEW(uint64_t, (size_t) request->nterms + 1)};
	uint32_t nlists = choose_lists(&lists);
	uint64_t room = lists.starts[nlists];
	GxBuffer exceptions;

	/* The keys are written in place. The reply is then cut back to them, and the rest appended. */
	lists.reply = gx_inv_postings_reply(job, nlists, room, 0);
	lists.tagged = GX_NEW(uint64_t, room);
	lists.frequencies = GX_NEW(uint32_t, room);
	gx_parallel_for(nlists,
					GX_MAX((uint64_t) nlists * GRAIN * 64 / (room + 64 * (uint64_t) nlists + 1), 1),
					read_lists, &lists);
	gx_buffer_init(&exceptions);
	close_gaps(&lists, &exceptions);

	room = lists.reply->npostings;
	job->reply.sink.size =
		(uint8_t *) (gx_inv_postings_keys(lists.reply) + room) - job->reply.bytes;
	lists.reply->nexceptions = exceptions.sink.size / sizeof(GxInvException);
	gx_inv_check_reply_size(job->reply.sink.size + exceptions.sink.size + room * sizeof(uint32_t));
	gx_sink_write(&job->reply.sink, exceptions.bytes, exceptions.sink.size);
	gx_sink_write(&job->reply.sink, lists.frequencies, room * sizeof(uint32_t));

	gx_free(exceptions.bytes);
	gx_free(lists.frequencies);
	gx_free(lists.tagged);
	gx_free(lists.starts);
	gx_free(lists.entries);
}
