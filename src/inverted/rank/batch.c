/*
 * batch.c
 *	  Runs many top-k queries over an index, for gpu_search and the functions like it.
 *
 * Queries go in pieces. While the engine answers one piece, the backend writes the next. A query
 * that loses hits to invisible rows is resumed, and the partitions' hits are merged by score.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "utils/memutils.h"

#include "inverted/policy.h"
#include "inverted/rank/batch.h"
#include "inverted/stream.h"
#include "inverted/tree.h"

/* The engine idles while the first piece is written, so that one is smaller. */
#define FIRST_PIECE_QUERIES 256
#define PIECE_QUERIES 1024
#define PIECE_HITS (1 << 18)

/* An index beyond the GPU's memory crosses the bus again for each piece, so those are large. */
#define STREAMED_PIECE_QUERIES 32768

/* Each time a query is resumed it asks for this many times more spare hits. */
#define RESUME_GROWTH 4

#define CTID_COLUMN 3
#define VALUE_COLUMN 4

/* The visible hits of a query, best first. */
typedef struct Answer
{
	GxInvHit *hits;
	uint32 count;
} Answer;

/* A query that is being asked of one partition. */
typedef struct Asking
{
	uint32 query;
	uint64 limit;
	bool resumes;
	GxInvHit last; /* if so, the hit after which */
} Asking;

/* Some queries, as a request. */
typedef struct Round
{
	Asking *askings;
	uint32 count;
	void *request;
	size_t size;
} Round;

typedef struct Piece
{
	MemoryContext context;
	uint32 first;
	Round round;
	Answer *answers;
} Piece;

typedef struct Run
{
	GxStream stream;
	GxQueryBatch *batch;
	MemoryContext context;
	GxSearcher **searchers; /* of each partition; NULL before the first row */
	bool want_ctid;
	Piece current; /* answered */
	Piece next;	   /* written */
	uint32 query;  /* of the current piece, whose rows are being given */
	uint32 rank;   /* how many of them have been */
	ItemPointerData ctid;
} Run;

static Datum
score_as_real(double score)
{
	return Float4GetDatum((float4) score);
}

GxQueryBatch *
gx_batch_init(Oid index, int32 k, Jsonb *filter)
{
	GxQueryBatch *batch = palloc0(sizeof(GxQueryBatch));

	if (k < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("k must not be negative"));
	batch->tree = gx_inverted_tree_open(index);
	batch->description = gx_describe_tree(batch->tree);
	unconstify(GxDescription *, batch->description)->policy =
		gx_policy_keys(batch->tree->policy, batch->tree->index);
	batch->output = GX_INV_TOP;
	batch->k = (uint32) k;
	batch->value = score_as_real;
	if (filter != NULL)
		batch->keys = gx_filter_keys(batch->tree, filter, &batch->nkeys);
	return batch;
}

static void
write_round(const GxQueryBatch *batch, Round *round)
{
	GxInvWriter writer;

	gx_inv_writer_init(&writer, batch->output,
					   OidIsValid(batch->description->id_type) ? GX_INV_WANT_IDS : 0);
	for (uint32 i = 0; i < round->count; i++)
	{
		const Asking *asking = &round->askings[i];

		CHECK_FOR_INTERRUPTS();
		gx_inv_query_begin(&writer);
		writer.query.limit = asking->limit;
		if (asking->resumes)
		{
			writer.query.flags = GX_INV_RESUME;
			writer.query.after_score = asking->last.score;
			writer.query.after_tid = gx_inv_tid(asking->last.tagged);
		}
		(void) gx_conditions_write(&writer, batch->description, batch->keys, batch->nkeys);
		batch->write(batch, asking->query, &writer);
		gx_inv_query_end(&writer);
	}
	round->request = gx_inv_writer_finish(&writer, NULL, &round->size);
}

/* The most queries for the piece that starts at a query. */
static uint32
piece_queries(const Run *run, uint32 first)
{
	GxCallStats stats = {0};

	if (first == 0)
		return FIRST_PIECE_QUERIES;
	for (int i = 0; i < run->batch->tree->nleaves; i++)
		gx_searcher_add_stats(run->searchers[i], &stats);
	return stats.migrated_bytes + stats.zero_copy_bytes > 0 ? STREAMED_PIECE_QUERIES
															: PIECE_QUERIES;
}

/* Writes the next piece, which starts at a query. Past the last query it is empty. */
static void
write_piece(Run *run, uint32 first)
{
	const GxQueryBatch *batch = run->batch;
	Piece *piece = &run->next;
	uint32 most = gx_policy_most_queries(batch->description->policy,
										 Min(piece_queries(run, first), PIECE_HITS / batch->k + 1));
	MemoryContext caller = MemoryContextSwitchTo(piece->context);
	Round *round = &piece->round;

	MemoryContextReset(piece->context);
	piece->first = first;
	round->count = Min(batch->nqueries - first, most);
	round->askings = palloc(round->count * sizeof(Asking));
	for (uint32 i = 0; i < round->count; i++)
		round->askings[i] = (Asking){.query = first + i, .limit = Min(batch->k, PIECE_HITS)};
	if (round->count > 0)
		write_round(batch, round);
	MemoryContextSwitchTo(caller);
}

/* Merges more hits into an answer, which keeps the best k. Earlier hits win ties. */
static void
merge_into(Answer *answer, Answer more, uint32 k)
{
	Answer old = *answer;
	uint32 from_old = 0;

	answer->count = (uint32) Min((uint64) old.count + more.count, k);
	if (old.count == 0 || more.count == 0)
	{
		answer->hits = old.count == 0 ? more.hits : old.hits;
		return;
	}
	answer->hits = GX_NEW(GxInvHit, answer->count);
	for (uint32 i = 0; i < answer->count; i++)
	{
		uint32 from_more = i - from_old;

		if (from_more == more.count ||
			(from_old < old.count && old.hits[from_old].score >= more.hits[from_more].score))
			answer->hits[i] = old.hits[from_old++];
		else
			answer->hits[i] = more.hits[from_more];
	}
}

/* Which of a reply's hits are visible, and their TIDs as the caller wants them. */
typedef struct Sight
{
	bool *visible;
	GxTid *tids;
} Sight;

static Sight
look_at(const GxSearcher *searcher, const GxInvReply *reply, bool want_ctid)
{
	const GxInvHit *hits = gx_inv_reply_hits(reply);
	GxTid *tids = GX_NEW(GxTid, reply->nhits);
	Sight sight = {GX_NEW(bool, reply->nhits), want_ctid ? GX_NEW(GxTid, reply->nhits) : tids};

	for (uint32 i = 0; i < reply->nhits; i++)
		tids[i] = gx_inv_tid(hits[i].tagged);
	gx_rows_visible(searcher->view, searcher->heap, searcher->snapshot, tids, reply->nhits,
					sight.visible, want_ctid ? sight.tids : NULL);
	return sight;
}

/* Moves a result's visible hits to its front. */
static Answer
keep_visible(GxInvHit *hits, const GxInvResult *result, Sight sight)
{
	Answer answer = {hits + result->first_hit, 0};

	for (uint32 i = result->first_hit; i < result->first_hit + result->nhits; i++)
	{
		GxInvHit hit = hits[i];

		/* Only a search for vectors returns rows that have no score. */
		if (!sight.visible[i] || hit.score == GX_INV_NULL_SCORE)
			continue;
		hit.tagged ^= gx_inv_tid(hit.tagged) ^ sight.tids[i];
		answer.hits[answer.count++] = hit;
	}
	return answer;
}

/* Adds a reply to a partition's answers, and returns the queries that have to be resumed. */
static Round
take_reply(const Run *run, const GxSearcher *searcher, const Round *round, GxInvReply *reply,
		   Answer *answers)
{
	GxInvHit *hits = unconstify(GxInvHit *, gx_inv_reply_hits(reply));
	Sight sight = look_at(searcher, reply, run->want_ctid);
	Round again = {.askings = palloc(round->count * sizeof(Asking))};

	for (uint32 i = 0; i < round->count; i++)
	{
		const GxInvResult *result = &gx_inv_reply_results(reply)[i];
		Asking asking = round->askings[i];
		Answer *answer = &answers[asking.query - run->current.first];
		Answer more;

		if (result->nhits > 0)
			asking.last = hits[result->first_hit + result->nhits - 1];
		more = keep_visible(hits, result, sight);
		merge_into(answer, more, run->batch->k);
		if (answer->count == run->batch->k || result->nhits < asking.limit ||
			asking.last.score == GX_INV_NULL_SCORE)
			continue;
		asking.resumes = true;
		asking.limit = Min(run->batch->k - answer->count +
							   (uint64) RESUME_GROWTH * (result->nhits - more.count),
						   Max(PIECE_HITS / round->count, run->batch->k));
		again.askings[again.count++] = asking;
	}
	return again;
}

/* Finishes the current piece's request to a partition, and merges its answers into the piece's. */
static void
finish_partition(Run *run, GxSearcher *searcher)
{
	Round round = run->current.round;
	Answer *answers = palloc0(round.count * sizeof(Answer));

	for (;;)
	{
		round = take_reply(run, searcher, &round, gx_searcher_finish(searcher), answers);
		if (round.count == 0)
			break;
		write_round(run->batch, &round);
		gx_searcher_start(searcher, round.request, round.size);
	}
	for (uint32 i = 0; i < run->current.round.count; i++)
		merge_into(&run->current.answers[i], answers[i], run->batch->k);
}

/* Answers the piece that has been written, and writes the one after it. */
static void
advance(Run *run)
{
	Piece spent = run->current;
	Piece *piece = &run->current;
	MemoryContext caller = MemoryContextSwitchTo(run->next.context);

	run->current = run->next;
	run->next = spent;
	piece->answers = palloc0(piece->round.count * sizeof(Answer));
	for (int i = 0; i < run->batch->tree->nleaves; i++)
	{
		gx_searcher_start(run->searchers[i], piece->round.request, piece->round.size);
		if (i == 0)
			write_piece(run, piece->first + piece->round.count);
		finish_partition(run, run->searchers[i]);
	}
	run->query = run->rank = 0;
	MemoryContextSwitchTo(caller);
}

static void
start(Run *run)
{
	const GxQueryBatch *batch = run->batch;
	const GxIndexTree *tree = batch->tree;
	Snapshot snapshot = run->stream.snapshot;
	MemoryContext caller = MemoryContextSwitchTo(run->context);

	run->want_ctid = (run->stream.wanted >> CTID_COLUMN & 1) != 0;
	run->batch->wants_value = (run->stream.wanted >> VALUE_COLUMN & 1) != 0;
	run->searchers = palloc(tree->nleaves * sizeof(GxSearcher *));
	for (int i = 0; i < tree->nleaves; i++)
	{
		run->searchers[i] = gx_searcher_open(tree->leaves[i], snapshot);
		pgstat_count_index_scan(tree->leaves[i].index);
	}
	run->current.context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index batch", ALLOCSET_DEFAULT_SIZES);
	run->next.context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index batch", ALLOCSET_DEFAULT_SIZES);
	if (batch->k > 0 && tree->nleaves > 0)
		write_piece(run, 0);
	MemoryContextSwitchTo(caller);
}

static bool
next_row(GxStream *stream, Datum *values, bool *nulls)
{
	Run *run = (Run *) stream;
	const GxQueryBatch *batch = run->batch;
	const GxInvHit *hit;
	uint32 query;

	if (run->searchers == NULL)
		start(run);
	while (run->query == run->current.round.count ||
		   run->rank == run->current.answers[run->query].count)
	{
		if (run->query < run->current.round.count)
		{
			run->query++;
			run->rank = 0;
		}
		else if (run->next.round.count > 0)
			advance(run);
		else
			return false;
	}
	hit = &run->current.answers[run->query].hits[run->rank++];
	query = run->current.first + run->query;
	gx_tid_to_pointer(gx_inv_tid(hit->tagged), &run->ctid);

	values[0] = Int32GetDatum(batch->numbers != NULL ? batch->numbers[query] : (int32) query + 1);
	values[1] = Int32GetDatum((int32) run->rank);
	values[2] = Int64GetDatum(hit->id);
	values[CTID_COLUMN] = PointerGetDatum(&run->ctid);
	values[VALUE_COLUMN] = batch->value(hit->score);
	nulls[0] = nulls[1] = nulls[VALUE_COLUMN] = false;
	nulls[2] = !OidIsValid(batch->description->id_type) || (hit->tagged & GX_INV_NULL_ID) != 0;
	nulls[CTID_COLUMN] = !run->want_ctid;
	return true;
}

static void
end_rows(GxStream *stream, GxCallStats *stats)
{
	const Run *run = (Run *) stream;

	for (int i = 0; run->searchers != NULL && i < run->batch->tree->nleaves; i++)
	{
		gx_searcher_add_stats(run->searchers[i], stats);
		gx_searcher_close(run->searchers[i]);
	}
	gx_index_tree_close(run->batch->tree);
}

Datum
gx_batch_return(FunctionCallInfo fcinfo, GxQueryBatch *batch)
{
	Run *run = palloc(sizeof(Run));

	*run = (Run){.stream = {next_row, end_rows}, .batch = batch, .context = CurrentMemoryContext};
	return gx_stream_return(fcinfo, batch != NULL ? &run->stream : NULL);
}
