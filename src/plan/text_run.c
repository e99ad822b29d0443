/*
 * text_run.c
 *	  One execution of a custom scan's search: from its arguments' values to hits or counts.
 */
#include "postgres.h"

#include "inverted/rank/ranking.h"
#include "plan/text_run.h"

/* A larger factor could overflow, which SQL reports, and a smaller one underflow. */
#define MAX_FACTOR 1e100
#define MIN_FACTOR 1e-100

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
factor_of(const GxTextPlan *plan, const GxTextArguments *arguments, int part)
{
	double factor = DatumGetFloat8(arguments->factors[part].value);

	return plan->order.parts[part].negated ? 0.0 - factor : factor + 0.0;
}

/* Whether the index can compute a part whose query is not NULL. */
static bool
can_rank(const GxTextPlan *plan, const GxTextArguments *arguments, int part, const GxColumn *column)
{
	double factor = arguments->factors[part].isnull ? -1 : factor_of(plan, arguments, part);

	return (factor == 0 || (factor >= MIN_FACTOR && factor <= MAX_FACTOR)) &&
		   (column->class != &gx_text_class ||
			DatumGetGxTextQuery(arguments->queries[part].value)->config == column->config);
}

static GxTextYield
ranked_yield(const GxTextPlan *plan, const GxTextArguments *arguments,
			 const GxDescription *description)
{
	GxTextYield yield = GX_YIELD_HITS;

	for (int i = 0; i < plan->order.nparts; i++)
	{
		const GxPlannedPart *part = &plan->order.parts[i];

		if (arguments->queries[i].isnull && !part->null_is_zero)
			return GX_YIELD_UNSCORED;
		if (arguments->queries[i].isnull ||
			!can_rank(plan, arguments, i, &description->columns[part->column]))
			yield = GX_YIELD_UNRANKED;
	}
	return yield;
}

static void
write_parts(GxInvWriter *writer, const GxTextPlan *plan, const GxTextArguments *arguments,
			const GxDescription *description)
{
	for (int i = 0; i < plan->order.nparts; i++)
	{
		const GxPlannedPart *part = &plan->order.parts[i];
		const GxColumn *column = &description->columns[part->column];
		Datum query = arguments->queries[i].value;
		GxRanking ranking;

		if (column->class == &gx_text_class)
			gx_ranking_of_query(&ranking, DatumGetGxTextQuery(query), arguments->statement);
		else
			gx_ranking_of_array(&ranking, column, query);
		gx_ranking_write(&ranking, part->column, factor_of(plan, arguments, i), part->null_is_zero,
						 writer);
	}
}

/* Whether the keys alone leave out the rows in which a column is NULL. */
static bool
keys_exclude_nulls(const GxTextPlan *plan, int column)
{
	for (int i = 0; i < plan->nkeys; i++)
	{
		int next_flags = i + 1 < plan->nkeys ? plan->keys[i + 1].flags : 0;

		if (plan->keys[i].column == column &&
			(plan->keys[i].flags & (SK_SEARCHNULL | GX_SK_OR)) == 0 && (next_flags & GX_SK_OR) == 0)
			return true;
	}
	return false;
}

static bool
score_may_be_null(const GxTextPlan *plan, GxSearcher *searcher)
{
	for (int i = 0; i < plan->order.nparts; i++)
	{
		const GxPlannedPart *part = &plan->order.parts[i];

		if (!part->null_is_zero && !keys_exclude_nulls(plan, part->column) &&
			gx_column_has_nulls(searcher, part->column))
			return true;
	}
	return false;
}

static void
open_hits(GxTextRun *run, const GxTextPlan *plan, const GxTextArguments *arguments,
		  GxSearcher *searcher, const ScanKeyData *keys)
{
	bool ranks = plan->shape == GX_SHAPE_RANKED && run->yield == GX_YIELD_HITS;
	GxInvWriter writer;
	void *request;
	size_t size;

	gx_inv_writer_init(&writer, ranks ? GX_INV_TOP : GX_INV_ROWS,
					   arguments->want_ids ? GX_INV_WANT_IDS : 0);
	gx_inv_query_begin(&writer);
	writer.query.limit = arguments->first_piece;
	run->recheck = !gx_conditions_write(&writer, searcher->description, keys, plan->nkeys);
	if (ranks)
	{
		writer.query.flags = GX_INV_TAIL;
		write_parts(&writer, plan, arguments, searcher->description);
	}
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_ranked_open(&run->hits, searcher, request, size,
				   ranks && plan->order.nulls_first && score_may_be_null(plan, searcher));
}

/* Returns false if the conditions need a recheck. */
static bool
count_rows(GxTextRun *run, const GxTextPlan *plan, GxSearcher *searcher, const ScanKeyData *keys)
{
	if (plan->facet_column >= 0)
		return gx_search_facets(searcher, keys, plan->nkeys, plan->facet_column, &run->counts,
								&run->ncounts);
	run->counts = palloc0(sizeof(GxFacet));
	if (!gx_search_count(searcher, keys, plan->nkeys, &run->counts->count))
		return false;
	run->ncounts = run->counts->count > 0;
	return true;
}

void
gx_text_run(GxTextRun *run, const GxTextPlan *plan, const GxTextArguments *arguments,
			GxSearcher *searcher)
{
	const ScanKeyData *keys = make_keys(plan, arguments->keys);

	run->recheck = false;
	if (plan->shape == GX_SHAPE_COUNT && count_rows(run, plan, searcher, keys))
	{
		run->yield = GX_YIELD_COUNTS;
		return;
	}
	run->yield = ranked_yield(plan, arguments, searcher->description);
	open_hits(run, plan, arguments, searcher, keys);
}
