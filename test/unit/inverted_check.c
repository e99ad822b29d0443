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
				  hits[i].group == wanted->group,
			  "query %u, hit %u: %" PRIx64 " scoring %.17g, not %" PRIx64 " scoring %.17g",
			  expected->number, i, hits[i].tagged, hits[i].score, wanted->tagged, wanted->score);
	}
	CHECK(count == expected->count, "query %u: %u hits, not %u", expected->number, count,
		  expected->count);
}

/* A group's value in a form that can be compared: for a key, its text. */
typedef struct Value
{
	bool null;
	uint64_t scalar;
	GxInvText key;
} Value;

static int
compare_values(Value a, Value b)
{
	if (a.null || b.null)
		return a.null - b.null;
	return a.key.bytes != NULL ? gx_inv_text_compare(a.key, b.key)
							   : GX_INV_ORDER(a.scalar, b.scalar);
}

static Value
group_value(const Expected *expected, const GxInvReply *reply, const GxInvGroup *group)
{
	GxInvString key = gx_inv_range_end(group->value);

	if (expected->batch->header.group_column == PRICE)
		return (Value){group->null, group->value};
	return (Value){group->null, 0, {gx_inv_reply_bytes(reply) + key.offset, key.size}};
}

static Value
row_value(const Expected *expected, const ModelRow *row)
{
	if (expected->batch->header.group_column == PRICE)
		return (Value){row->null[PRICE], row->price};
	return (Value){row->null[CATEGORY], 0, expected->table->words[row->category]};
}

/* Checks the groups, and gives each expected hit the number of its group. */
static void
check_groups(Expected *expected, const GxInvReply *reply, const GxInvResult *result)
{
	const GxInvGroup *groups = gx_inv_reply_groups(reply) + result->first_group;
	uint32_t *sure = GX_NEW_ZERO(uint32_t, result->ngroups);
	bool *used = GX_NEW_ZERO(bool, result->ngroups);

	for (GxInvHit *hit = expected->hits; hit < expected->hits + expected->count; hit++)
	{
		Value value = row_value(expected, row_of(expected->table, hit));
		uint32_t at = 0;

		for (uint32_t count = result->ngroups; count > 0; count /= 2)
			at += compare_values(group_value(expected, reply, &groups[at + count / 2]), value) < 0
					  ? count - count / 2
					  : 0;
		CHECK(at < result->ngroups &&
				  compare_values(group_value(expected, reply, &groups[at]), value) == 0,
			  "query %u: a group is missing or out of order", expected->number);
		hit->group = at;
		sure[at] += !(hit->tagged & GX_INV_UNSURE);
		used[at] = true;
	}
	for (uint32_t i = 0; i < result->ngroups; i++)
		CHECK(used[i] && groups[i].count == sure[i],
			  "query %u: group %u counts %" PRIu64 ", not %u", expected->number, i, groups[i].count,
			  sure[i]);
}

static void
check_result(Expected *expected, const GxInvReply *reply)
{
	const GxInvResult *result = gx_inv_reply_results(reply) + expected->number;
	uint32_t output = expected->batch->header.output;
	uint32_t unsure = 0;

	if (output == GX_INV_GROUPS)
		check_groups(expected, reply, result);
	if (output == GX_INV_COUNT || output == GX_INV_GROUPS)
	{
		for (uint32_t i = 0; i < expected->count; i++)
		{
			if (expected->hits[i].tagged & GX_INV_UNSURE)
				expected->hits[unsure++] = expected->hits[i];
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
