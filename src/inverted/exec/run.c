/*
 * run.c
 *	  One execution of a custom scan's search: from its arguments' values to hits or counts.
 */
#include "postgres.h"

#include "pgstat.h"

#include "inverted/class/value.h"
#include "inverted/rank/ranking.h"
#include "inverted/similar/similarity.h"
#include "inverted/vectors/distance.h"
#include "inverted/exec/run.h"

/* A merge reads further in each of its searches than it returns. */
#define MERGE_DEPTH 8

/* One execution while it starts. */
typedef struct Start
{
	const GxTextPlan *plan;
	const GxTextArguments *arguments;
	const GxSearchers *searchers;
	const ScanKeyData *keys;
} Start;

static ScanKeyData *
make_keys(const GxTextPlan *plan, const NullableDatum *arguments)
{
	ScanKeyData *keys = palloc(plan->nkeys * sizeof(ScanKeyData));

	for (int i = 0; i < plan->nkeys; i++)
	{
		keys[i] = gx_planned_scan_key(&plan->keys[i]);
		keys[i].sk_argument = arguments[i].value;
		keys[i].sk_flags |= arguments[i].isnull ? SK_ISNULL : 0;
	}
	return keys;
}

static double
factor_of(const Start *start, int part)
{
	double factor = DatumGetFloat8(start->arguments->factors[part].value);

	/* Either way a -0 becomes 0. */
	return start->plan->order.parts[part].negated ? 0.0 - factor : factor + 0.0;
}

static const GxColumn *
column_of(const Start *start, int part)
{
	const GxDescription *description = start->searchers->of_part[part]->description;

	return &description->columns[start->plan->order.parts[part].column];
}

/* Whether the index can compute a part. */
static bool
can_rank(const Start *start, int part)
{
	NullableDatum query = start->arguments->queries[part];
	const GxColumn *column = column_of(start, part);
	double factor = start->arguments->factors[part].isnull ? -1 : factor_of(start, part);

	if (query.isnull)
		return false;
	if (start->plan->order.parts[part].similarity != 0)
		return gx_similarity_ranks(start->searchers->own, column, query.value);
	if (gx_vector_class(column) != NULL)
		return gx_distance_ranks(start->searchers->own, column->number, query.value);
	return (factor == 0 || (factor >= GX_MIN_FACTOR && factor <= GX_MAX_FACTOR)) &&
		   (column->class != &gx_text_class ||
			DatumGetGxTextQuery(query.value)->config == column->config);
}

/* Whether the score is a distance of arrays, which the index gives as NULL where that fails. */
static bool
nulls_may_fail(const Start *start)
{
	return start->arguments->queries != NULL && start->plan->order.is_distance &&
		   gx_vector_class(column_of(start, 0))->is_array;
}

static GxTextScores
known_scores(const Start *start)
{
	const GxPlannedOrder *order = &start->plan->order;
	GxTextScores scores = order->zero_varies ? GX_SCORES_BUT_ZERO : GX_SCORES_ALL;

	if (start->arguments->queries == NULL)
		return GX_SCORES_NULL;
	for (int i = 0; i < order->nparts; i++)
	{
		if (start->arguments->queries[i].isnull && !order->parts[i].null_is_zero)
			return GX_SCORES_NULL;
		if (!can_rank(start, i))
			scores = nulls_may_fail(start) ? GX_SCORES_NULL : GX_SCORES_NONE;
		else if (scores == GX_SCORES_ALL && factor_of(start, i) == 0)
			scores = GX_SCORES_BUT_ZERO;
	}
	return scores;
}

static void
write_part(GxInvWriter *writer, const Start *start, int number)
{
	const GxPlannedPart *part = &start->plan->order.parts[number];
	const GxColumn *column = column_of(start, number);
	Datum query = start->arguments->queries[number].value;
	GxRanking ranking;

	if (part->similarity != 0)
	{
		gx_similarity_write_part(writer, column, part->similarity, query);
		return;
	}
	if (start->plan->order.is_distance)
	{
		gx_distance_write(writer, column, part->metric, query, start->plan->order.nan_first);
		writer->header.flags |= start->plan->order.is_unread ? GX_VEC_ORDER_ONLY : 0;
		return;
	}
	if (OidIsValid(column->config))
		gx_ranking_of_query(&ranking, DatumGetGxTextQuery(query), start->arguments->statement);
	else
		gx_ranking_of_array(&ranking, column, query);
	gx_ranking_write(&ranking, part->column, factor_of(start, number), part->null_is_zero, writer);
}

bool
gx_text_can_score(const GxTextPlan *plan, const GxTextArguments *arguments,
				  const GxSearchers *searchers)
{
	for (int i = 0; i < plan->order.nparts; i++)
		if (!can_rank(&(Start){plan, arguments, searchers}, i))
			return false;
	return true;
}

bool
gx_text_write(GxInvWriter *writer, const GxTextPlan *plan, const GxTextArguments *arguments,
			  const GxSearchers *searchers, bool scores)
{
	bool exact = gx_conditions_write(writer, searchers->own->description,
									 make_keys(plan, arguments->keys), plan->nkeys);

	for (int i = 0; scores && i < plan->order.nparts; i++)
		write_part(writer, &(Start){plan, arguments, searchers}, i);
	return exact;
}

/* Whether the keys alone leave out the rows in which a column is NULL. */
static bool
keys_exclude_nulls(const GxTextPlan *plan, int column)
{
	for (int i = 0; i < plan->nkeys; i++)
	{
		int next_flags = i + 1 < plan->nkeys ? plan->keys[i + 1].flags : 0;

		if (plan->keys[i].column == column &&
			(plan->keys[i].flags & (SK_SEARCHNULL | GX_SK_OR | GX_SK_ACROSS | GX_SK_OPERAND)) ==
				0 &&
			(next_flags & GX_SK_OR) == 0)
			return true;
	}
	return false;
}

static bool
may_be_null(const Start *start, int number)
{
	const GxPlannedPart *part = &start->plan->order.parts[number];

	if (nulls_may_fail(start) && part->metric == GX_VEC_COSINE)
		return true;
	return !part->null_is_zero &&
		   !(part->index == start->plan->index && keys_exclude_nulls(start->plan, part->column)) &&
		   gx_column_has_nulls(start->searchers->of_part[number], part->column);
}

/*
 * Opens a cursor that ranks by some parts, which are on one index; with none, it lists the rows.
 * Returns false if the conditions need a recheck.
 */
static bool
open_cursor(GxRankedCursor *cursor, const Start *start, int first, int nparts, uint64 first_piece)
{
	GxSearcher *searcher = nparts > 0 ? start->searchers->of_part[first] : start->searchers->own;
	bool own = searcher == start->searchers->own;
	bool nulls_first = false;
	GxInvWriter writer;
	void *request;
	size_t size;
	bool exact;

	gx_inv_writer_init(&writer, nparts > 0 ? GX_INV_TOP : GX_INV_ROWS, 0);
	writer.header.id_column = searcher->description->id_column;
	if (start->arguments->want_ids)
		writer.header.flags =
			writer.header.id_column > 0 ? GX_INV_WANT_STORED_IDS : GX_INV_WANT_IDS;
	gx_inv_query_begin(&writer);
	writer.query.limit = first_piece;
	writer.query.flags = nparts > 0 ? GX_INV_TAIL : 0;
	exact = gx_conditions_write(&writer, searcher->description, start->keys,
								own ? start->plan->nkeys : 0) &&
			own;
	for (int i = first; i < first + nparts; i++)
	{
		write_part(&writer, start, i);
		nulls_first |= start->plan->shape == GX_SHAPE_RANKED && start->plan->order.nulls_first &&
					   may_be_null(start, i);
	}
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_ranked_open(cursor, searcher, request, size, nulls_first);
	if (!own)
		pgstat_count_index_scan(searcher->index);
	return exact;
}

/* The index gives only the order of pg_trgm's similarities, or bounds. Rows give the values. */
static void
score_by_rows(GxTextRun *run, const GxPlannedOrder *order)
{
	run->scores = GX_SCORES_NONE;
	run->yield = order->parts->similarity == GX_SIMILAR ? GX_YIELD_HITS : GX_YIELD_MERGED;
	run->offset = !order->descending + GX_SIMILARITY_MARGIN;
}

bool
gx_text_has_matches(const GxTextPlan *plan, const GxTextArguments *arguments, GxSearcher *searcher)
{
	uint64 count;

	return gx_search_count(searcher, make_keys(plan, arguments->keys), plan->nkeys, &count) &&
		   count > 0;
}

void
gx_text_run(GxTextRun *run, const GxTextPlan *plan, const GxTextArguments *arguments,
			const GxSearchers *searchers)
{
	Start start = {plan, arguments, searchers, make_keys(plan, arguments->keys)};
	int nparts;

	*run = (GxTextRun){.yield = GX_YIELD_COUNTS,
					   .scores = known_scores(&start),
					   .nulls_may_fail = nulls_may_fail(&start)};
	if (arguments->want_cells)
		run->cells = gx_find_cells(searchers->own, start.keys, plan->nkeys, arguments->planned,
								   arguments->operands);
	if (run->cells != NULL)
		return;

	nparts =
		run->scores == GX_SCORES_NONE || run->scores == GX_SCORES_NULL ? 0 : plan->order.nparts;
	if (nparts > 0 && gx_order_spans_indexes(&plan->order))
	{
		Assert(plan->shape == GX_SHAPE_RANKED);
		run->yield = GX_YIELD_MERGED;
		run->cursors = palloc(nparts * sizeof(GxRankedCursor));
		for (int i = 0; i < nparts; i++)
			(void) open_cursor(&run->cursors[i], &start, i, 1,
							   MERGE_DEPTH * arguments->first_piece);
		return;
	}
	run->yield = plan->shape == GX_SHAPE_RANKED && run->scores == GX_SCORES_NONE ? GX_YIELD_SORTED
																				 : GX_YIELD_HITS;
	run->cursors = palloc(sizeof(GxRankedCursor));
	run->recheck = !open_cursor(run->cursors, &start, 0, nparts, arguments->first_piece);
	if (nparts > 0 && plan->order.parts->similarity != 0)
		score_by_rows(run, &plan->order);
}
