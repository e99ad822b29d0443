/*
 * census.c
 *	  Counts the rows of one index that a snapshot sees: their lengths, and those that hold a word.
 *
 * Where no row is hidden, the dictionaries have the answer. Otherwise the lists of small segments
 * are read here. For the large ones an earlier count, by any backend, is corrected for the rows
 * that have flipped since. What has no such count is counted by a request, as count(*) would be.
 *
 * The result is kept under the name of the rows' texts, and most counts are found there at once.
 *
 * A policy's keys go into those requests, and into the names of their counts. Under a policy, what
 * would be read here is left to a request too.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/inverted/expand.h"
#include "core/inverted/reply.h"
#include "inverted/condition.h"
#include "inverted/loose.h"
#include "inverted/search.h"
#include "inverted/statistics/memo.h"
#include "inverted/statistics/tally.h"
#include "worker/call.h"

/* A request has at most this many queries, which bounds its size. */
#define REQUEST_GROUPS 16384

/* In place of a number of segments: all of them, and the loose rows. */
#define WHOLE_VIEW (-1)

GxCensus *
gx_census_open(GxLeaf leaf, Snapshot snapshot, int shift)
{
	GxCensus *census = palloc0(sizeof(GxCensus));
	const GxPolicyKeys *keys = gx_policy_keys(leaf.policy, leaf.index);

	gx_predicate_lock(leaf.heap, leaf.index, snapshot);
	for (;; gx_view_close(census->view))
	{
		census->view =
			leaf.policy != NULL ? gx_view_open(leaf.index) : gx_inverted_view(leaf.index);
		census->mask = leaf.policy != NULL && keys == NULL
						   ? gx_policy_mask(leaf.policy, leaf.heap)
						   : gx_page_mask(census->view, leaf.heap, snapshot, true);
		if (census->mask != NULL)
			break;
		CHECK_FOR_INTERRUPTS();
	}
	if (keys != NULL)
	{
		census->description = gx_describe(leaf.index);
		unconstify(GxDescription *, census->description)->policy = keys;
	}
	census->nsegments = census->view->nsegments;
	census->nloose = census->view->nloose;
	census->heap = leaf.heap;
	census->shift = shift;
	census->policed = leaf.policy != NULL;
	census->whole = !census->policed;
	for (int i = 0; census->whole && i < census->nsegments; i++)
	{
		GxInvReader reader = gx_inv_open_directory(&census->view->segments[i]);

		census->whole = reader.segment->dead == 0 && gx_inv_all_visible(&reader, census->mask);
	}
	return census;
}

const GxInvReader *
gx_census_readers(GxCensus *census)
{
	MemoryContext caller = MemoryContextSwitchTo(gx_view_context(census->view));

	if (census->readers == NULL)
		census->readers = gx_inv_open(census->view->segments, census->nsegments);
	MemoryContextSwitchTo(caller);
	return census->readers;
}

/* Keys start from a secret, so that no user can make two words share one. */
static GxId
key_of(GxTallied tallied, uint64 detail)
{
	return gx_id_extend(gx_id_extend(gx_shared()->run, tallied), detail);
}

GxId
gx_term_group_id(const GxTermGroup *group, int shift)
{
	GxId id = key_of(GX_TALLY_GROUP, group->nterms);

	for (const GxGroupTerm *term = group->terms; term < group->terms + group->nterms; term++)
		id = gx_id_of_bytes(gx_id_extend(id, (term->column + shift) << 16 |
												 term->pattern.kind << 8 | term->pattern.typos),
							term->pattern.text.bytes, term->pattern.text.size);
	return id;
}

/* The key of a count under the census's policy. */
static GxId
own_key(const GxCensus *census, GxId key)
{
	return census->description != NULL ? gx_id_join(key, census->description->policy->id) : key;
}

/* What names the rows' texts, or NULL if counts are not kept under that. */
static const GxContent *
content_of(GxCensus *census)
{
	return census->whole || census->policed ? NULL : gx_content_of(census);
}

/* The key of a count over all of a content's rows. */
static GxId
content_key(const GxContent *content, GxId key)
{
	return gx_id_extend(key, content->index.low);
}

static void
end_query(const GxCensus *census, GxInvWriter *writer)
{
	if (census->description != NULL)
		(void) gx_conditions_write(writer, census->description, NULL, 0);
	gx_inv_query_end(writer);
}

/* Runs the writer's request over some of the view's segments. */
static GxInvReply *
run_request(const GxCensus *census, GxInvWriter *writer, int first, int nsegments)
{
	GxCallInput input = {census->view, first, nsegments, census->mask};
	GxCall call = {.service = GX_SERVICE_INVERTED, .inputs = &input, .ninputs = 1};
	void *request = gx_inv_writer_finish(writer, census->mask, &call.request_size);

	call.request = request;
	if (nsegments == WHOLE_VIEW)
		call.reply = gx_view_search(census->view, census->mask, request, call.request_size);
	else
	{
		call.local_cost =
			gx_inv_cost(census->view->segments + first, nsegments, request, call.request_size);
		gx_call(&call);
	}
	gx_free(request);
	return call.reply;
}

/* The values of a text column are its lengths. */
static GxInvTotals
request_totals(const GxCensus *census, int column, int first, int nsegments)
{
	GxGroupSet set = {
		.nmeasures = 2,
		.measures = {{GX_MEASURE_SKIPPED, 0, GX_NO_INPUT}, {GX_MEASURE_SUM, 0, GX_NO_INPUT}}};
	GxInvTotals totals = {0};
	const uint64 *cell;
	GxInvWriter writer;
	GxInvReply *reply;

	gx_inv_writer_init(&writer, GX_INV_GROUPS, 0);
	gx_inv_write_group_input(&writer, (GxInvGroupInput){GX_INV_FROM_VALUE, column});
	gx_inv_write_set(&writer, &set);
	gx_inv_query_begin(&writer);
	end_query(census, &writer);
	reply = run_request(census, &writer, first, nsegments);
	cell = gx_inv_reply_cells(reply);
	if (reply->nwords > 0)
		totals = (GxInvTotals){cell[1] - cell[2], cell[3]};
	pfree(reply);
	return totals;
}

static GxTally
total_tally(const GxCensus *census, const GxHistory *history, GxTallied tallied, int column)
{
	return (GxTally){census, history, own_key(census, key_of(tallied, column)), tallied, column};
}

/* Brings a total up to date from this backend's last value or the memo's, whichever is later. */
static bool
update_total(const GxTally *tally, GxDatedSum *value)
{
	GxDatedSum recalled = value->flips < tally->history->nflips ? gx_tally_recall(tally) : *value;

	if (recalled.flips > value->flips)
		*value = recalled;
	return gx_tally_update(tally, value);
}

/* A request for totals reads every row, so the history keeps them too, for one policy. */
static GxInvTotals
large_totals(const GxCensus *census, GxHistory *history, int column)
{
	GxTally rows = total_tally(census, history, GX_TALLY_ROWS, column);
	GxTally length = total_tally(census, history, GX_TALLY_LENGTH, column);
	GxKeptTotals *kept = &history->kept[column];

	if (history->nlarge == 0)
		return (GxInvTotals){0};
	if (!gx_id_equal(kept->key, rows.key))
		*kept = (GxKeptTotals){rows.key};
	if (!update_total(&rows, &kept->rows) || !update_total(&length, &kept->length))
	{
		GxInvTotals totals = request_totals(census, column, 0, history->nlarge);

		kept->rows = (GxDatedSum){totals.rows, history->nflips};
		kept->length = (GxDatedSum){totals.length, history->nflips};
		(void) gx_tally_update(&rows, &kept->rows);
		(void) gx_tally_update(&length, &kept->length);
	}
	return (GxInvTotals){kept->rows.sum, kept->length.sum};
}

static GxInvTotals
small_totals(const GxInvReader *reader, const GxSmallSegment *small, int column)
{
	const GxInvArray *lengths = &reader->columns[column].values;
	GxInvTotals totals = gx_inv_totals(reader, 1, column);

	for (uint32 i = 0; small->nhidden > 0 && i < GX_BITMAP_WORDS(reader->segment->rows); i++)
		for (uint64 left = small->hidden[i]; left != 0; left &= left - 1)
		{
			uint32 row = 64 * i + gx_lowest_bit(left);

			totals.length -= gx_inv_value(reader, lengths, row);
			totals.rows -= !gx_inv_null(reader, lengths, row);
		}
	return totals;
}

static void
add_totals(GxInvTotals *sum, GxInvTotals totals)
{
	sum->rows += totals.rows;
	sum->length += totals.length;
}

/* A policy's mask has no history, so that all segments count as small ones. */
static GxHistory *
history_of(const GxCensus *census)
{
	static GxHistory none;

	if (census->policed && census->description == NULL)
		return &none;
	return gx_history_at(census->view, census->readers, census->nsegments, census->mask);
}

static bool
sees_loose(const GxCensus *census, int number)
{
	return gx_page_mask_test(census->mask, gx_view_row(census->view, number).tid) == GX_VISIBLE;
}

static GxInvTotals
loose_totals(const GxCensus *census, int column)
{
	GxInvTotals totals = {0};

	for (int i = 0; i < census->nloose; i++)
	{
		const GxInvBrief *brief = gx_loose_brief(census->view, i);

		if ((brief->present >> column & 1) != 0 && sees_loose(census, i))
			add_totals(&totals, (GxInvTotals){1, brief->lengths[column]});
	}
	return totals;
}

static void
count_totals(GxCensus *census, int column, GxInvTotals *sum)
{
	GxHistory *history;

	(void) gx_census_readers(census);
	add_totals(sum, loose_totals(census, column));
	if (census->whole)
	{
		add_totals(sum, gx_inv_totals(census->readers, census->nsegments, column));
		return;
	}
	history = history_of(census);
	add_totals(sum, large_totals(census, history, column));
	if (census->policed && history->nlarge < census->nsegments)
		add_totals(sum, request_totals(census, column, history->nlarge,
									   census->nsegments - history->nlarge));
	for (int i = 0; !census->policed && i < history->nsmall; i++)
		add_totals(sum,
				   small_totals(&census->readers[history->nlarge + i], &history->small[i], column));
}

void
gx_census_totals(GxCensus *census, int column, GxInvTotals *sum)
{
	const GxContent *content = content_of(census);
	GxInvTotals totals = {0};
	GxId rows, length;

	column += census->shift;
	if (content == NULL || (content->columns >> column & 1) == 0)
	{
		count_totals(census, column, sum);
		return;
	}
	rows = content_key(content, key_of(GX_TALLY_ROWS, column));
	length = content_key(content, key_of(GX_TALLY_LENGTH, column));
	if (!gx_memo_find(rows, content->id, &totals.rows) ||
		!gx_memo_find(length, content->id, &totals.length))
	{
		totals = (GxInvTotals){0};
		count_totals(census, column, &totals);
		gx_memo_write(rows, content->id, totals.rows);
		gx_memo_write(length, content->id, totals.length);
	}
	add_totals(sum, totals);
}

/* The rows in the lists of a group of one term, hidden ones included. */
static uint64
listed_rows(const GxCensus *census, const GxInvReader *readers, int count, const GxTermGroup *group)
{
	return gx_inv_df(readers, count, group->terms->column + census->shift,
					 group->terms->pattern.text.bytes, group->terms->pattern.text.size);
}

static uint64
count_in_small(const GxCensus *census, const GxInvReader *reader, const GxSmallSegment *small,
			   const GxTermGroup *group)
{
	size_t size = GX_BITMAP_WORDS(reader->segment->rows) * sizeof(uint64);
	uint64 *marked;
	uint64 rows = 0;

	if (gx_is_one_term(group))
		return gx_shown_rows(reader, small,
							 gx_inv_lookup(reader, group->terms->column + census->shift,
										   group->terms->pattern.text));
	marked = memcpy(gx_alloc(size), small->hidden, size);
	for (const GxGroupTerm *term = group->terms; term < group->terms + group->nterms; term++)
	{
		int column = term->column + census->shift;
		GxInvExpanded lists;

		gx_inv_expanded_open(&lists, reader, column, gx_inv_expand(reader, column, &term->pattern),
							 0, reader->segment->rows);
		while (gx_inv_expanded_next(&lists))
			for (const uint32 *row = lists.postings.rows; row < lists.postings.rows + lists.count;
				 row++)
			{
				rows += !gx_bit_test(marked, *row);
				gx_bit_set(marked, *row);
			}
	}
	gx_free(marked);
	return rows;
}

static uint64
count_in_loose(const GxCensus *census, const GxTermGroup *group)
{
	uint64 marked[GX_BITMAP_WORDS(GX_MOST_LOOSE_ROWS)] = {0};
	uint64 rows = 0;

	for (const GxGroupTerm *term = group->terms;
		 census->nloose > 0 && term < group->terms + group->nterms; term++)
	{
		int column = term->column + census->shift;
		uint64 key = gx_inv_brief_key(column, &term->pattern);

		for (int i = 0; i < census->nloose; i++)
		{
			if (!gx_inv_brief_may_hold(gx_loose_brief(census->view, i), key) ||
				gx_bit_test(marked, i) || !sees_loose(census, i) ||
				!gx_loose_holds(census->view, i, column, &term->pattern))
				continue;
			gx_bit_set(marked, i);
			rows++;
		}
	}
	return rows;
}

static GxTally
group_tally(const GxCensus *census, const GxHistory *history, const GxTermGroup *group)
{
	return (GxTally){census, history, own_key(census, gx_term_group_id(group, census->shift)),
					 GX_TALLY_GROUP, .group = group};
}

/* Counts a group in the large segments without a request, if it can. */
static bool
recall_count(const GxCensus *census, GxHistory *history, const GxTermGroup *group, uint64 *count)
{
	GxDatedSum value;
	GxTally tally;
	int column;

	*count = 0;
	if (history->nlarge == 0 || group->nterms == 0)
		return true;
	tally = group_tally(census, history, group);
	value = gx_tally_recall(&tally);
	if (gx_tally_update(&tally, &value))
	{
		*count = value.sum;
		return true;
	}
	if (!gx_is_one_term(group) || census->policed)
		return false;

	/* Rows are often hidden only in the small segments. */
	column = group->terms->column + census->shift;
	*count = listed_rows(census, census->readers, history->nlarge, group);
	return *count == 0 || large_totals(census, history, column).rows ==
							  gx_inv_totals(census->readers, history->nlarge, column).rows;
}

static void
write_group(const GxCensus *census, GxInvWriter *writer, const GxTermGroup *group)
{
	int shift = census->shift;

	gx_inv_query_begin(writer);
	for (const GxGroupTerm *term = group->terms; term < group->terms + group->nterms; term++)
		gx_inv_write_pattern(writer, term->column + shift, &term->pattern, 0);
	if (group->nterms != 1)
		gx_inv_write_operator(writer, GX_INV_OR, group->nterms);
	end_query(census, writer);
}

/* Groups that are left to a request over some segments. */
typedef struct Asking
{
	const GxCensus *census;
	const GxTermGroup *groups;
	uint64 *rows; /* for each group, to add to */
	int first;
	int nsegments;
	const GxHistory *history; /* if they are its large segments, whose counts are kept */
	uint32 *numbers;
	uint32 count;
} Asking;

static void
request_counts(Asking *asking)
{
	GxInvWriter writer;
	GxInvReply *reply;

	if (asking->count == 0)
		return;
	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	for (uint32 i = 0; i < asking->count; i++)
		write_group(asking->census, &writer, &asking->groups[asking->numbers[i]]);
	reply = run_request(asking->census, &writer, asking->first, asking->nsegments);
	for (uint32 i = 0; i < asking->count; i++)
	{
		uint32 number = asking->numbers[i];
		uint64 count = gx_inv_reply_results(reply)[i].count;

		if (asking->history != NULL)
		{
			GxTally tally = group_tally(asking->census, asking->history, &asking->groups[number]);

			(void) gx_tally_update(&tally, &(GxDatedSum){count, asking->history->nflips});
		}
		asking->rows[number] += count;
	}
	asking->count = 0;
	pfree(reply);
}

static void
ask(Asking *asking, uint32 number)
{
	const GxDescription *description = asking->census->description;

	asking->numbers[asking->count++] = number;
	if (asking->count ==
		gx_policy_most_queries(description != NULL ? description->policy : NULL, REQUEST_GROUPS))
		request_counts(asking);
}

static void
count_group(Asking *asking, uint32 number)
{
	const GxCensus *census = asking->census;
	const GxTermGroup *group = &asking->groups[number];
	uint64 *rows = &asking->rows[number];
	GxHistory *history;
	uint64 count;

	*rows += count_in_loose(census, group);
	if (census->whole && gx_is_one_term(group))
	{
		*rows += listed_rows(census, census->readers, census->nsegments, group);
		return;
	}
	history = history_of(census);
	for (int i = 0; !census->policed && i < history->nsmall; i++)
		*rows += count_in_small(census, &census->readers[history->nlarge + i], &history->small[i],
								group);
	asking->nsegments = history->nlarge;
	asking->history = history;
	if (recall_count(census, history, group, &count))
		*rows += count;
	else
		ask(asking, number);
}

/*
 * Whether a group is best left to one request over all segments. Here its patterns would be tested
 * against every word of the small ones, whose words the engine keeps ready.
 */
static bool
goes_by_request(const GxCensus *census, const GxTermGroup *group)
{
	for (uint32 i = 0; i < group->nterms; i++)
		if (gx_inv_goes_by_spelling(group->terms[i].pattern.kind))
			return census->nloose > 0 || history_of(census)->nlarge < census->nsegments;
	return false;
}

static void
count_groups(GxCensus *census, const GxTermGroup *groups, uint32 count, uint64 *rows)
{
	Asking asking = {census, groups, rows, .numbers = GX_NEW(uint32, Min(count, REQUEST_GROUPS))};
	Asking whole = {census, groups, rows, .nsegments = WHOLE_VIEW,
					.numbers = GX_NEW(uint32, Min(count, REQUEST_GROUPS))};

	(void) gx_census_readers(census);
	for (uint32 i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		rows[i] = 0;
		if (goes_by_request(census, &groups[i]))
			ask(&whole, i);
		else
			count_group(&asking, i);
	}
	request_counts(&whole);
	request_counts(&asking);
	asking.first = asking.nsegments;
	asking.nsegments = census->nsegments - asking.first;
	asking.history = NULL;
	for (uint32 i = 0; census->policed && asking.nsegments > 0 && i < count; i++)
		if (!goes_by_request(census, &groups[i]))
			ask(&asking, i);
	request_counts(&asking);
	gx_free(whole.numbers);
	gx_free(asking.numbers);
}

/* The same text may have spellings in one segment and none in another, which 0.1.0 wrote. */
static bool
follows_from(const GxContent *content, const GxTermGroup *group, int shift)
{
	for (const GxGroupTerm *term = group->terms; term < group->terms + group->nterms; term++)
		if ((content->columns >> (term->column + shift) & 1) == 0 ||
			gx_inv_goes_by_spelling(term->pattern.kind))
			return false;
	return true;
}

/* A group whose count the memo lacks. */
typedef struct Lacked
{
	GxId key;
	uint32 number;
	bool is_kept;
} Lacked;

void
gx_census_count(GxCensus *census, const GxTermGroup *groups, uint32 count, uint64 *rows)
{
	const GxContent *content = content_of(census);
	GxTermGroup *wanted;
	Lacked *lacked;
	uint64 *counted;
	uint32 nlacked = 0;

	if (content == NULL)
	{
		count_groups(census, groups, count, rows);
		return;
	}
	wanted = GX_NEW(GxTermGroup, count);
	lacked = GX_NEW(Lacked, count);
	counted = GX_NEW(uint64, count);
	for (uint32 i = 0; i < count; i++)
	{
		Lacked group = {content_key(content, gx_term_group_id(&groups[i], census->shift)), i,
						follows_from(content, &groups[i], census->shift)};

		if (group.is_kept && gx_memo_find(group.key, content->id, &rows[i]))
			continue;
		wanted[nlacked] = groups[i];
		lacked[nlacked++] = group;
	}
	if (nlacked > 0)
		count_groups(census, wanted, nlacked, counted);
	for (uint32 i = 0; i < nlacked; i++)
	{
		rows[lacked[i].number] = counted[i];
		if (lacked[i].is_kept)
			gx_memo_write(lacked[i].key, content->id, counted[i]);
	}
	gx_free(wanted);
	gx_free(lacked);
	gx_free(counted);
}
