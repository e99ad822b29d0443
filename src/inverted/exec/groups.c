/*
 * groups.c
 *	  Asks the index for a counting scan's cells, and turns their ordinals and keys into values.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/inverted/reader.h"
#include "inverted/class/value.h"
#include "inverted/exec/groups.h"
#include "inverted/loose.h"
#include "scan/translate.h"

/* A segment's table of elements has 32-bit offsets, and repeated elements add to this. */
#define MAX_ELEMENTS ((uint64) 1 << 30)

uint32
gx_cell_budget(const GxPlannedGroups *plan)
{
	return (uint32) Max(Min(get_hash_memory_limit(), MaxAllocSize) / plan->cell_size, plan->nsets);
}

static void
write_formulas(GxInvWriter *writer, const GxPlannedGroups *plan, List *formulas,
			   const NullableDatum *operands)
{
	ListCell *cell;

	for (int i = 0; i < plan->formula_inputs.count; i++)
		(void) gx_inv_write_input(writer, plan->formula_inputs.items[i]);
	foreach(cell, formulas)
	{
		uint32 length;
		const GxInstruction *code = gx_formula_compile(lfirst(cell), operands, &length);

		(void) gx_inv_write_expression(writer, code, length);
	}
}

static void
renumber(const GxPlannedGroups *plan, uint8 *input)
{
	if (*input != GX_NO_INPUT)
		*input = plan->values[*input].input;
}

static void
write_sets(GxInvWriter *writer, const GxPlannedGroups *plan)
{
	for (int i = 0; i < plan->ninputs; i++)
		gx_inv_write_group_input(writer, plan->inputs[i]);
	for (int i = 0; i < plan->nsets; i++)
	{
		GxGroupSet set = plan->sets[i];

		for (int key = 0; key < set.nkeys; key++)
			renumber(plan, &set.keys[key]);
		for (GxMeasure *measure = set.measures; measure < set.measures + set.nmeasures; measure++)
		{
			renumber(plan, &measure->input);
			renumber(plan, &measure->filter);
		}
		gx_inv_write_set(writer, &set);
	}
}

/* The inputs of the request that are added up in sums that show their signs, a bit each. */
static uint32
signed_inputs(const GxPlannedGroups *plan)
{
	uint32 inputs = 0;

	for (const GxGroupSet *set = plan->sets; set < plan->sets + plan->nsets; set++)
		for (int i = 0; i < set->nmeasures; i++)
			if (set->measures[i].signs)
				inputs |= 1u << plan->values[set->measures[i].input].input;
	return inputs;
}

/* Adds inputs that no set reads, but that make a row doubtful in which one of some others is 0. */
static void
doubt_zeros(GxInvWriter *writer, const GxPlannedGroups *plan, uint32 inputs)
{
	for (; inputs != 0; inputs &= inputs - 1)
	{
		GxInvGroupInput input = plan->inputs[gx_lowest_bit(inputs)];

		gx_inv_write_group_input(writer, (GxInvGroupInput){input.origin, input.number, 0, 1});
	}
}

static bool
lack_signs(const GxCells *cells)
{
	const GxGroupSet *sets = cells->plan->sets;

	for (const uint64 *cell = cells->next; cell < cells->end;
		 cell += gx_cell_words(&sets[gx_cell_set(cell)]))
		if (gx_cell_lacks_sign(&sets[gx_cell_set(cell)], cell))
			return true;
	return false;
}

typedef struct Sizing
{
	const GxPlannedGroups *plan;
	bool fits;
} Sizing;

/* Checks that the rows, or their elements, are few enough to be summed exactly. */
static void
check_size(const GxView *view, void *arg)
{
	Sizing *sizing = arg;
	uint64 rows = view->nloose;

	for (int i = 0; i < view->nsegments; i++)
		rows += view->segments[i].rows;
	sizing->fits = rows < GX_GROUP_MAX_ROWS;
	for (const GxInvGroupInput *input = sizing->plan->inputs;
		 input < sizing->plan->inputs + sizing->plan->ninputs; input++)
	{
		const GxInvReader *readers = input->origin == GX_INV_FROM_ELEMENT
										 ? gx_inv_open(view->segments, view->nsegments)
										 : NULL;

		rows = 0;
		for (int i = 0; readers != NULL && i < view->nsegments; i++)
			rows += readers[i].columns[input->number].total_length;
		for (int i = 0; readers != NULL && i < view->nloose; i++)
			rows += gx_loose_brief(view, i)->lengths[input->number];
		sizing->fits &= rows < MAX_ELEMENTS;
	}
}

/* What a scan's cells are asked for with. */
typedef struct Asking
{
	GxSearcher *searcher;
	const ScanKeyData *keys;
	int nkeys;
	List *formulas;
	const NullableDatum *operands;
} Asking;

/* zeros are the inputs for doubt_zeros. */
static bool
request_cells(GxCells *cells, const Asking *asking, uint32 zeros)
{
	GxSearcher *searcher = asking->searcher;
	Sizing sizing = {cells->plan};
	GxInvWriter writer;
	GxInvReply *reply;
	void *request;
	size_t size;

	gx_inv_writer_init(&writer, GX_INV_GROUPS, 0);
	gx_inv_query_begin(&writer);
	if (!gx_conditions_write(&writer, searcher->description, asking->keys, asking->nkeys))
		return false;
	write_formulas(&writer, cells->plan, asking->formulas, asking->operands);
	gx_searcher_glance(searcher, check_size, &sizing);
	if (!sizing.fits || cells->plan->ninputs + gx_popcount(zeros) > GX_GROUP_MAX_INPUTS)
		return false;
	writer.header.budget = gx_cell_budget(cells->plan);
	write_sets(&writer, cells->plan);
	doubt_zeros(&writer, cells->plan, zeros);
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &size);
	reply = gx_searcher_run_masked(searcher, request, size, 1);
	cells->strings = gx_inv_reply_bytes(reply);
	cells->next = gx_inv_reply_cells(reply);
	cells->end = cells->next + reply->nwords;
	cells->hits = unconstify(GxInvHit *, gx_inv_reply_hits(reply));

	/* Reading the rows would tell too, but these lookups count towards a mask that spares them. */
	cells->nhits = gx_searcher_keep_visible(searcher, cells->hits, reply->nhits, false);
	return !reply->overflowed;
}

/* Without inputs, the cell of each set is just a head and the number of rows. */
static bool
count_cells(GxCells *cells, GxSearcher *searcher, const ScanKeyData *keys, int nkeys)
{
	uint64 *words = palloc(sizeof(uint64) * 2 * cells->plan->nsets);
	uint64 count;

	if (!gx_search_count(searcher, keys, nkeys, &count))
		return false;
	cells->next = words;
	for (int i = 0; count > 0 && i < cells->plan->nsets; i++)
	{
		Assert(gx_cell_words(&cells->plan->sets[i]) == 2);
		*words++ = (uint64) i << 32;
		*words++ = count;
	}
	cells->end = words;
	return true;
}

static int
fewer_first(Datum a, Datum b, void *arg)
{
	return (a < b) - (a > b);
}

/* Drops the cells that have fewer rows than so many others. There is one set. */
static void
keep_largest(GxCells *cells, int wanted)
{
	size_t width = gx_cell_words(cells->plan->sets);
	size_t rows = 1 + cells->plan->sets->nkeys;
	binaryheap *largest = binaryheap_allocate(wanted, fewer_first, NULL);
	uint64 *kept = unconstify(uint64 *, cells->next);
	uint64 least = 0;

	for (const uint64 *cell = cells->next; cell < cells->end; cell += width)
	{
		if (cell[rows] <= least)
			continue;
		if (largest->bh_size < wanted)
			binaryheap_add(largest, UInt64GetDatum(cell[rows]));
		else
			binaryheap_replace_first(largest, UInt64GetDatum(cell[rows]));
		if (largest->bh_size == wanted)
			least = DatumGetUInt64(binaryheap_first(largest));
	}
	for (const uint64 *cell = cells->next; cell < cells->end; cell += width)
		if (cell[rows] >= least)
			kept = (uint64 *) memmove(kept, cell, width * sizeof(uint64)) + width;
	cells->end = kept;
}

GxCells *
gx_find_cells(GxSearcher *searcher, const ScanKeyData *keys, int nkeys, List *planned,
			  const NullableDatum *operands)
{
	GxCells *cells = palloc0(sizeof(GxCells));
	Asking asking = {searcher, keys, nkeys, lsecond(planned), operands};
	uint32 zeros;

	cells->plan = (GxPlannedGroups *) DatumGetPointer(linitial_node(Const, planned)->constvalue);
	cells->description = searcher->description;
	cells->cell.sole = cells->plan->sole;
	if (cells->plan->ninputs == 0)
		return count_cells(cells, searcher, keys, nkeys) ? cells : NULL;
	if (!request_cells(cells, &asking, 0))
		return NULL;

	/* Zeros are common and sums of 0 are not, so only then are their rows read from the table. */
	zeros = signed_inputs(cells->plan);
	if (zeros != 0 && lack_signs(cells) && !request_cells(cells, &asking, zeros))
		return NULL;
	cells->cell.sole &= cells->nhits == 0;
	if (cells->cell.sole && cells->plan->largest > 0)
		keep_largest(cells, (int) cells->plan->largest);
	return cells;
}

static inline Datum
decode(const GxCells *cells, int number, uint64 word)
{
	const GxPlannedValue *value = &cells->plan->values[number];
	const GxInvGroupInput *input = &cells->plan->inputs[value->input];
	GxInvString string = gx_inv_range_end(word);
	GxTermBytes bytes;

	if (input->origin == GX_INV_FROM_SCALE)
		return Int32GetDatum((int32) word);
	if (!gx_inv_origin_is_string(input->origin))
		return gx_formula_value(value->type, (int64) word);
	bytes = (GxTermBytes){cells->strings + string.offset, string.size};
	if (input->origin == GX_INV_FROM_ELEMENT)
		return gx_array_element(&cells->description->columns[input->number], bytes);
	return gx_column_value(&cells->description->columns[input->number], bytes);
}

/* A total of 0 may be that of an extreme integer. That of a string or a numeric has no row. */
static inline Datum
decode_extreme(const GxCells *cells, GxMeasure measure, uint64 total)
{
	const GxPlannedValue *value = &cells->plan->values[measure.input];

	if (total == 0 && (value->type == NUMERICOID ||
					   gx_inv_origin_is_string(cells->plan->inputs[value->input].origin)))
		return (Datum) 0;
	return decode(cells, measure.input, gx_measure_extreme(measure.kind, total));
}

const GxCell *
gx_next_cell(GxCells *cells)
{
	const uint64 *words = cells->next;
	GxCell *cell = &cells->cell;
	const GxGroupSet *set;

	if (words == cells->end)
		return NULL;
	cell->set = (int) gx_cell_set(words);
	set = &cells->plan->sets[cell->set];
	cells->next += gx_cell_words(set);
	cell->rows = words[1 + set->nkeys];
	for (int i = 0; i < set->nkeys; i++)
	{
		bool null = gx_cell_key(words, i).null;

		cell->inputs[set->keys[i]] =
			(NullableDatum){null ? (Datum) 0 : decode(cells, set->keys[i], words[1 + i]), null};
	}
	for (int i = 0; i < set->nmeasures; i++)
	{
		GxMeasure measure = set->measures[i];
		uint64 total = words[2 + set->nkeys + i];

		cell->measures[i] = gx_measure_is_extreme(measure.kind)
								? decode_extreme(cells, measure, total)
								: UInt64GetDatum(total);
	}
	return cell;
}
