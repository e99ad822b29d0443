/*
 * cells.c
 *	  Turns the groups of a row join into cells for a grouping step (scan/groups/groups.h).
 *
 * Each set is a request of its own. A row counts in all sets, so doubtful rows can be listed beside
 * the cells only if there is one set. Otherwise, and if the groups are too many, all rows are.
 */
#include "postgres.h"

#include "graph/rowjoin/scan.h"
#include "scan/translate.h"

static bool
has_exact_sums(const GxGroupSet *set, const GxGraphReply *reply)
{
	const uint64 *cells = GX_SPAN(uint64, reply, reply->cells);
	bool wraps = false;
	bool signs = false;

	for (int i = 0; i < set->nmeasures; i++)
	{
		wraps |= set->measures[i].kind == GX_MEASURE_SUM;
		signs |= set->measures[i].signs;
	}
	for (uint64 i = 0; i < reply->count && (wraps || signs); i++, cells += gx_cell_words(set))
		if ((wraps && cells[1 + set->nkeys] >= GX_GROUP_MAX_ROWS) || gx_cell_lacks_sign(set, cells))
			return false;
	return true;
}

static void
ask_for(GxRowJoinScan *scan, GxRowEnd end)
{
	GxRowJoin *join = gx_row_request(scan);

	join->end = end;
	join->best = (GxRowBest){0};
	scan->listing = end != GX_END_GROUPS;
	gx_query_repeat(scan->query);
}

void
gx_row_gather_cells(GxRowJoinScan *scan)
{
	GxRowVerdict verdict = GX_ROW_ANSWERED;

	scan->set = 0;
	scan->next_cell = 0;
	for (int i = 0; i < scan->spec->nsets; i++)
	{
		const GxGraphReply *reply;
		size_t size;

		gx_row_request(scan)->set = scan->sets[i];
		if (i > 0)
			ask_for(scan, GX_END_GROUPS);
		reply = scan->query->reply;
		size = scan->query->call.reply_size;
		verdict = gx_row_verdict(reply);
		if (verdict > (scan->spec->nsets == 1 ? GX_GROUPS_DOUBTFUL : GX_ROW_ANSWERED) ||
			!has_exact_sums(&scan->sets[i], reply))
		{
			scan->replies = NIL;
			ask_for(scan, GX_END_ROWS);
			return;
		}
		if (i + 1 < scan->spec->nsets || verdict == GX_GROUPS_DOUBTFUL)
			reply = memcpy(gx_alloc(size), reply, size);
		scan->replies = lappend(scan->replies, unconstify(GxGraphReply *, reply));
	}
	if (verdict == GX_GROUPS_DOUBTFUL)
		ask_for(scan, GX_END_DOUBTFUL_ROWS);
}

static Datum
value_of(const GxRowJoinScan *scan, int input, int64 ordinal)
{
	const GxValueSpec *value = &scan->spec->value_types[input];

	return value->stored ? gx_row_datum(scan, value->column, ordinal)
						 : gx_formula_value(value->type, ordinal);
}

/* A least or greatest value of no rows is nonsense, but the grouping step does not read it. */
static void
fill_cell(GxRowJoinScan *scan, const GxGroupSet *set, const uint64 *words)
{
	GxCell *cell = &scan->cell;
	const uint64 *totals = words + 1 + set->nkeys;

	cell->set = scan->set;
	cell->sole = !scan->listing;
	cell->rows = totals[0];
	for (int i = 0; i < scan->spec->nvalues; i++)
		cell->inputs[i].isnull = true;
	for (int i = 0; i < set->nkeys; i++)
	{
		GxGroupValue key = gx_cell_key(words, i);

		cell->inputs[set->keys[i]] =
			(NullableDatum){key.null ? 0 : value_of(scan, set->keys[i], key.ordinal), key.null};
	}
	for (int i = 0; i < set->nmeasures; i++)
	{
		GxMeasure measure = set->measures[i];

		cell->measures[i] = gx_measure_is_extreme(measure.kind)
								? value_of(scan, measure.input,
										   (int64) gx_measure_extreme(measure.kind, totals[1 + i]))
								: UInt64GetDatum(totals[1 + i]);
	}
}

const GxCell *
gx_row_next_cell(GxRowJoinScan *scan)
{
	for (; scan->set < list_length(scan->replies); scan->set++, scan->next_cell = 0)
	{
		const GxGraphReply *reply = list_nth(scan->replies, scan->set);
		const GxGroupSet *set = &scan->sets[scan->set];

		if (scan->next_cell == reply->count)
			continue;
		fill_cell(scan, set,
				  GX_SPAN(uint64, reply, reply->cells) + scan->next_cell++ * gx_cell_words(set));
		return &scan->cell;
	}
	return NULL;
}
