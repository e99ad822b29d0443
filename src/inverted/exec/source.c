/*
 * source.c
 *	  Reads the rows of a sorted scan from the index, best first by their highest ranks.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "inverted/class/value.h"
#include "inverted/exec/state.h"
#include "scan/ordinal.h"
#include "scan/translate.h"

static void
compile_formulas(GxSorting *run, GxSearcher *searcher)
{
	const GxPlannedSort *plan = run->plan;
	const GxPlannedSortKey *keys = plan->keys + plan->ngrouping;
	List *formulas = lsecond(run->arguments.planned);

	run->codes = palloc(list_length(formulas) * sizeof(GxCode));
	for (int i = 0; i < list_length(formulas); i++)
		if (i < plan->nranked && keys[i].labeled)
			run->codes[i] = gx_label_code(searcher, plan, &keys[i]);
		else
			run->codes[i].instructions = gx_formula_compile(
				list_nth(formulas, i), run->arguments.operands, &run->codes[i].length);
}

/* With no key to rank by, all rows tie. The search then serves to score them. */
static void
write_formulas(GxInvWriter *writer, const GxSorting *run)
{
	const GxPlannedSort *plan = run->plan;

	for (int i = 0; i < plan->inputs.count; i++)
		(void) gx_inv_write_input(writer, plan->inputs.items[i]);
	if (plan->nranked == 0)
		gx_inv_write_key(writer, &(GxInstruction){GX_OP_CONSTANT, GX_MAY_BE_VALUE}, 1, 0);
	for (int i = 0; i < list_length(lsecond(run->arguments.planned)); i++)
	{
		GxCode code = run->codes[i];

		if (i < plan->nranked)
			gx_inv_write_key(writer, code.instructions, code.length,
							 plan->keys[plan->ngrouping + i].flags);
		else
			(void) gx_inv_write_expression(writer, code.instructions, code.length);
	}
}

/* Whether the only formula is one <#>, best first. Executors put its NULLs last. */
static bool
ranks_by_score(const GxTextScan *scan)
{
	const GxSorting *run = scan->sort.run;
	const GxPlannedSort *plan = run->plan;
	const GxPlannedPart *part = scan->plan->order.parts;
	int flags = plan->keys[plan->ngrouping].flags;

	if (plan->nranked != 1 || list_length(lsecond(run->arguments.planned)) != 1 ||
		scan->plan->order.nparts != 1 || plan->inputs.items->kind != GX_INV_INPUT_SCORE ||
		gx_program_bare_input(run->codes->instructions, run->codes->length) != 0)
		return false;
	return fabs(DatumGetFloat8(run->arguments.factors->value)) == 1 && !part->null_is_zero &&
		   plan->inputs.items->negated == ((flags & GX_INV_KEY_DESCENDING) == 0) &&
		   ((flags & GX_INV_KEY_NULLS_FIRST) == 0 ||
			!gx_column_has_nulls(scan->searchers.own, part->column));
}

static void
open_search(GxTextScan *scan, bool ranked, bool skips_seen)
{
	GxSorting *run = scan->sort.run;
	GxSearcher *searcher = scan->searchers.own;
	bool by_score = skips_seen ? run->source.by_score : ranked && ranks_by_score(scan);
	bool sorted = ranked && !by_score;
	GxInvWriter writer;
	void *request;
	size_t size;

	run->source =
		(GxSortedSource){.ranked = ranked, .by_score = by_score, .reached = {HUGE_VAL, UINT64_MAX}};
	gx_inv_writer_init(&writer, ranked ? GX_INV_TOP : GX_INV_ROWS, sorted ? GX_INV_SORTED : 0);
	gx_inv_query_begin(&writer);
	writer.query.limit = run->round;
	writer.query.flags = ranked ? GX_INV_TAIL : 0;
	run->source.recheck =
		!gx_text_write(&writer, scan->plan, &run->arguments, &scan->searchers, ranked);
	if (skips_seen)
		gx_seen_exclude(run->seen, searcher->description, &writer);
	if (sorted)
		write_formulas(&writer, run);
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	gx_cursor_open(&run->source.cursor, searcher, request, size);
}

static GxInvExpression *
keys_of(const GxCursor *cursor)
{
	GxInvRequest request;

	gx_inv_request_open(&request, NULL, cursor->request, cursor->size);
	return unconstify(GxInvExpression *, request.expressions);
}

static void
fit_keys(const GxView *view, void *arg)
{
	GxCursor *cursor = arg;

	gx_inv_fit_keys(cursor->request, cursor->size, gx_inv_open(view->segments, view->nsegments),
					view->nsegments);
}

/* The ordinals of a key's type. For a whole number, those nearest to 0 that fit in some bits. */
static GxInterval
likely_range(const GxPlannedSortKey *key, uint32 bits)
{
	int64 most;

	if (key->labeled)
		return gx_between(0, GX_MAX_LABELS);
	if (key->flags & GX_INV_KEY_FLOAT)
		return gx_unknown();
	if (!gx_has_ordinals(key->type))
		return gx_between(0, GX_INV_HEAD_END);
	most = (int64) 1 << Min(8 * get_typlen(key->type) - 1, Max((int) bits - 2, 0));
	return gx_between(-most, most);
}

/*
 * The fields decide how many rows tie, and so how many are read. The index's ranges are also those
 * of hidden rows, whose extremes a formula could search out by that number.
 */
static void
fit_keys_by_type(GxSorting *run)
{
	const GxPlannedSortKey *planned = run->plan->keys + run->plan->ngrouping;
	GxInvExpression *keys = keys_of(&run->source.cursor);
	uint32 left = GX_INV_TIE_BITS;

	for (int i = 1; i < run->plan->nranked; i++)
		left = gx_inv_fit_key(&keys[i], likely_range(&planned[i], left), left);
}

void
gx_source_open(GxTextScan *scan, bool ranked)
{
	GxSorting *run = scan->sort.run;

	if (ranked)
		compile_formulas(run, scan->searchers.own);
	open_search(scan, ranked, false);
	if (!ranked || run->source.by_score)
		return;
	if (scan->searchers.own->policy != NULL)
		fit_keys_by_type(run);
	else if (run->plan->nranked > 1)
		gx_searcher_read(scan->searchers.own, fit_keys, &run->source.cursor);
	memcpy(run->fields, keys_of(&run->source.cursor), run->plan->nranked * sizeof(GxInvExpression));
}

/* The ranks must keep their meaning, so the keys keep their fields. */
void
gx_source_skip_seen(GxTextScan *scan)
{
	GxSorting *run = scan->sort.run;
	GxSortedSource before = run->source;
	const GxInvHit *last = &before.piece[before.next - 1];

	Assert(before.ranked && before.next > 0);
	open_search(scan, true, true);
	if (!before.by_score)
		memcpy(keys_of(&run->source.cursor), run->fields,
			   run->plan->nranked * sizeof(GxInvExpression));
	gx_cursor_resume(&run->source.cursor, last);
	run->source.reached = before.reached;
	pfree(before.cursor.request);
	pfree(before.cursor.reply);
}

uint64
gx_source_advance(GxTextScan *scan, uint64 most)
{
	GxSortedSource *source = &scan->sort.run->source;
	uint64 count;

	if (source->next == source->size)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->context);

		source->size = gx_cursor_next(&source->cursor, &source->piece);
		source->next = 0;
		for (size_t i = 0; source->by_score && i < source->size; i++)
			source->piece[i].tie = GX_INV_CERTAIN;
		MemoryContextSwitchTo(caller);
	}
	count = Min(most, source->size - source->next);
	gx_fetcher_start(scan->fetcher, count > 0 ? source->piece + source->next : NULL, count);
	source->next += count;
	source->exhausted = source->cursor.done && source->next == source->size;
	if (source->ranked && count > 0)
		source->reached =
			(GxInvRank){source->piece[source->next - 1].score, source->piece[source->next - 1].tie};
	return count;
}

/* Puts the value of each <#> at the end of the scan's tuple. */
static void
set_scores(const GxTextScan *scan, const GxInvHit *hit, TupleTableSlot *tuple)
{
	const GxSortedSource *source = &scan->sort.run->source;
	int nparts = scan->plan->order.nparts;
	const double *scores = source->by_score
							   ? &hit->score
							   : (const double *) gx_inv_reply_bytes(source->cursor.reply) +
									 (hit - source->piece) * nparts;

	for (int i = 0; i < nparts; i++)
	{
		int column = tuple->tts_nvalid - nparts + i;

		tuple->tts_values[column] = Float8GetDatum(0.0 - scores[i]);
		tuple->tts_isnull[column] = scores[i] == GX_INV_NULL_SCORE;
	}
}

const GxInvHit *
gx_source_next(GxTextScan *scan)
{
	const GxSortedSource *source = &scan->sort.run->source;
	ExprContext *context = scan->base.ss.ps.ps_ExprContext;
	const GxInvHit *hit;

	while ((hit = gx_fetcher_next(scan->fetcher)) != NULL)
	{
		TupleTableSlot *tuple = gx_tuple_from_row(
			scan, scan->row, source->ranked ? &(NullableDatum){0} : NULL, source->recheck);

		if (tuple == NULL)
			continue;
		if (source->ranked)
			set_scores(scan, hit, tuple);
		context->ecxt_scantuple = tuple;
		if (ExecQual(scan->sort.qual, context))
			return hit;
		InstrCountFiltered1(scan, 1);
	}
	return NULL;
}

static GxInterval
key_input(const GxTextScan *scan, const GxPlannedSortKey *key, Datum value, bool null)
{
	const GxInvInput *input =
		key->input < 0 ? NULL : &scan->sort.run->plan->inputs.items[key->input];
	GxTermBytes bytes;

	if (null || input == NULL || !gx_inv_input_reads_key(input))
		return gx_formula_interval(key->type, value, null);
	bytes = gx_column_key(&scan->searchers.own->description->columns[input->column], value);
	return gx_inv_key_input(input, (GxInvText){bytes.bytes, bytes.size});
}

/* The value of a ranked key, as the program has it. */
static GxInterval
key_interval(const GxTextScan *scan, int number, Datum value, bool null)
{
	const GxSorting *run = scan->sort.run;
	const GxPlannedSortKey *key = &run->plan->keys[run->plan->ngrouping + number];
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	if (!key->labeled)
		return key_input(scan, key, value, null);
	inputs[key->input] = key_input(scan, key, value, null);
	return gx_program_evaluate(run->codes[number].instructions, run->codes[number].length, inputs);
}

GxInvRank
gx_source_lowest_rank(const GxTextScan *scan, const GxInvHit *hit, const Datum *values,
					  const bool *nulls)
{
	const GxSorting *run = scan->sort.run;
	const GxPlannedSort *plan = run->plan;
	uint64 spare = (1 << GX_INV_SPARE_BITS) - 1;
	GxInvRank rank = {hit->score, hit->tie};
	GxInterval intervals[GX_INV_MAX_KEYS] = {0};

	if (!run->source.ranked)
		return GX_LAST_RANK;
	if ((rank.tie & spare) != GX_INV_CERTAIN)
	{
		for (int i = 0, key = plan->ngrouping; i < plan->nranked; i++, key++)
			intervals[i] = key_interval(scan, i, values[key], nulls[key]);
		rank = gx_inv_rank_of(run->fields, plan->nranked, intervals, false);
	}

	/* Further keys decide among the rows of one rank, so the row must wait for all of those. */
	if (plan->ngrouping + plan->nranked < plan->nkeys)
		rank.tie &= ~spare;
	return rank;
}
