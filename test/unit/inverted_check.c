/*
 * inverted_check.c
 *	  Compares a reply with the answers by brute force.
 */
#include <inttypes.h>

#include "inverted_model.h"

/* What one query should give. */
typedef struct Expected
{
	const ModelTable *table;
	const ModelBatch *batch;
	uint32_t number;
	GxInvHit *hits;
	uint32_t count;
} Expected;

static const ModelRow *
row_of(const ModelTable *table, const GxInvHit *hit)
{
	const ModelRow *row = table->rows;

	for (uint32_t count = table->nrows; count > 0; count /= 2)
		row += row[count / 2].tid < gx_inv_tid(hit->tagged) ? count - count / 2 : 0;
	return row;
}

static void
check_hits(const Expected *expected, const GxInvHit *hits, uint32_t count)
{
	for (uint32_t i = 0; i < GX_MIN(count, expected->count); i++)
	{
		const GxInvHit *wanted = &expected->hits[i];

		CHECK(hits[i].tagged == wanted->tagged && hits[i].id == wanted->id &&
				  memcmp((const char *) &hits[i].score, (const char *) &wanted->score,
						 sizeof(double)) == 0,
			  "query %u, hit %u: %" PRIx64 " scoring %.17g, not %" PRIx64 " scoring %.17g",
			  expected->number, i, hits[i].tagged, hits[i].score, wanted->tagged, wanted->score);
	}
	CHECK(count == expected->count, "query %u: %u hits, not %u", expected->number, count,
		  expected->count);
}

static void
check_result(Expected *expected, const GxInvReply *reply)
{
	const GxInvResult *result = gx_inv_reply_results(reply) + expected->number;
	uint32_t output = expected->batch->header.output;
	uint32_t unsure = 0;

	if (output == GX_INV_GROUPS)
		model_check_groups(expected->table, expected->batch, expected->hits, expected->count);
	if (reply->overflowed)
		expected->count = 0;
	if (output == GX_INV_COUNT || output == GX_INV_GROUPS)
	{
		for (uint32_t i = 0; i < expected->count; i++)
		{
			if (expected->hits[i].tagged & (GX_INV_UNSURE | MODEL_DOUBTFUL))
				expected->hits[unsure++] = expected->hits[i];
		}
		for (uint32_t i = 0; i < unsure; i++)
		{
			expected->hits[i].tagged &= ~MODEL_DOUBTFUL;
		}
		CHECK(result->count == expected->count - unsure, "query %u counts %" PRIu64 ", not %u",
			  expected->number, result->count, expected->count - unsure);
		expected->count = unsure;
	}
	else
		expected->count =
			(uint32_t) GX_MIN(expected->count, expected->batch->queries[expected->number].limit);
	check_hits(expected, gx_inv_reply_hits(reply) + result->first_hit, result->nhits);
}

static void
check_list(const Expected *expected, const GxInvPostings *reply, uint64_t *exception)
{
	uint64_t at = expected->number == 0 ? 0 : gx_inv_postings_ends(reply)[expected->number - 1];
	const GxInvException *exceptions = gx_inv_postings_exceptions(reply);

	CHECK(gx_inv_postings_ends(reply)[expected->number] == at + expected->count,
		  "list %u has the wrong length", expected->number);
	for (int segment = 0; segment < expected->table->nsegments; segment++)
	{
		for (const GxInvHit *hit = expected->hits; hit < expected->hits + expected->count; hit++)
		{
			int64_t key = expected->batch->header.flags & GX_INV_WANT_IDS
							  ? hit->id
							  : (int64_t) gx_inv_tid(hit->tagged);

			if (row_of(expected->table, hit)->segment != segment)
				continue;
			CHECK(gx_inv_postings_keys(reply)[at] == key &&
					  gx_inv_postings_frequencies(reply)[at] == hit->score,
				  "posting %" PRIu64 " is wrong", at);
			if (hit->tagged != gx_inv_tid(hit->tagged))
			{
				CHECK(*exception < reply->nexceptions && exceptions[*exception].posting == at &&
						  exceptions[*exception].tagged == hit->tagged,
					  "posting %" PRIu64 " lacks its exception", at);
				++*exception;
			}
			at++;
		}
	}
}

/* The number of lists that fit the budget. */
static uint32_t
lists_in_budget(const ModelTable *table, const ModelBatch *batch)
{
	uint64_t postings = 0;

	for (uint32_t i = 0; i < batch->nqueries; i++)
	{
		const ModelNode *term = batch->queries[i].program;

		for (uint32_t row = 0; row < table->nrows; row++)
			postings += model_frequency(table, &table->rows[row], term->column, term->text) > 0;
		if (i > 0 && postings > batch->header.budget)
			return i;
	}
	return batch->nqueries;
}

void
model_check(const ModelTable *table, const ModelBatch *batch)
{
	const GxInvPostings *postings = (const GxInvPostings *) batch->job.reply.bytes;
	const GxInvReply *reply = (const GxInvReply *) batch->job.reply.bytes;
	bool lists = batch->header.output == GX_INV_POSTINGS;
	uint32_t count = lists ? lists_in_budget(table, batch) : batch->nqueries;
	const uint8_t *end =
		lists ? (const uint8_t *) (gx_inv_postings_frequencies(postings) + postings->npostings)
			  : gx_inv_reply_bytes(reply) + reply->nbytes;
	uint64_t exceptions = 0;

	CHECK(end == batch->job.reply.bytes + batch->job.reply.sink.size,
		  "the reply has the wrong size");
	CHECK((lists ? postings->nlists : reply->nresults) == count,
		  "the reply answers too few or too many");
	for (uint32_t i = 0; i < count; i++)
	{
		Expected expected = {table, batch, i};

		expected.hits = model_hits(table, batch, &batch->queries[i], &expected.count);
		if (lists)
			check_list(&expected, postings, &exceptions);
		else
			check_result(&expected, reply);
		gx_free(expected.hits);
	}
	CHECK(!lists || exceptions == postings->nexceptions, "the reply has too many exceptions");
}
