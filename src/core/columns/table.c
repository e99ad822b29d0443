/*
 * table.c
 *	  The host's table of the groups of one set, which takes rows a batch at a time, or cells.
 *
 * A batch is worked through one key and then one measure at a time, so that each loop is short and
 * has no decision left in it.
 */
#include "core/columns/table.h"
#include "core/sort.h"

#define FIRST_CELLS 32

void
gx_group_table_init(GxGroupTable *table, const GxGroupLayout *layout)
{
	*table = (GxGroupTable){*layout};
	if (layout->nslots > 0)
	{
		table->words = GX_NEW_ZERO(uint64_t, layout->nslots * gx_group_totals(&layout->set));
		return;
	}
	table->words = GX_NEW(uint64_t, FIRST_CELLS * gx_cell_words(&layout->set));
	gx_hash_grow(&table->hash);
}

void
gx_group_table_free(GxGroupTable *table)
{
	gx_free(table->words);
	gx_free(table->hash.slots);
}

typedef struct Sought
{
	const uint64_t *cells;
	const uint64_t *cell;
	uint32_t nkeys;
	uint32_t width;
} Sought;

static inline bool
has_keys(const void *arg, uint32_t number)
{
	const Sought *sought = arg;
	const uint64_t *cell = sought->cells + (size_t) number * sought->width;
	uint64_t differences = 0;

	for (uint32_t i = 0; i <= sought->nkeys; i++)
		differences |= cell[i] ^ sought->cell[i];
	return differences == 0;
}

static void
start_cell(GxGroupTable *table, uint32_t number, const uint64_t *keys, uint32_t nkeys)
{
	size_t width = gx_cell_words(&table->layout.set);

	if (number >= FIRST_CELLS && (number & (number - 1)) == 0)
		table->words = gx_realloc(table->words, 2 * width * number * sizeof(uint64_t));
	for (size_t i = 0; i < width; i++)
		table->words[number * width + i] = i <= nkeys ? keys[i] : 0;
}

/* The number of the cell with this head and these keys. May move the cells. */
GX_GENERIC uint32_t
find_cell(GxGroupTable *table, const uint64_t *keys, uint32_t nkeys)
{
	Sought sought = {table->words, keys, nkeys, gx_cell_words(&table->layout.set)};
	uint32_t number;

	if (!gx_hash_find(&table->hash, (uint32_t) gx_cell_hash(keys, nkeys), has_keys, &sought,
					  &number))
		start_cell(table, number, keys, nkeys);
	return number;
}

static uint64_t *
totals_for(GxGroupTable *table, const uint64_t *cell)
{
	const GxGroupLayout *layout = &table->layout;
	size_t number = 0;

	if (layout->nslots == 0)
	{
		number = find_cell(table, cell, layout->set.nkeys);
		return table->words + number * gx_cell_words(&layout->set) + 1 + layout->set.nkeys;
	}
	for (uint32_t i = 0; i < layout->set.nkeys; i++)
		number = number * layout->radices[i] +
				 gx_group_digit(layout->lows[i], layout->radices[i], gx_cell_key(cell, i));
	return table->words + number * gx_group_totals(&layout->set);
}

void
gx_group_table_add_cell(GxGroupTable *table, const uint64_t *cell)
{
	const GxGroupSet *set = &table->layout.set;
	uint64_t *totals = totals_for(table, cell);

	for (uint32_t i = 0; i < gx_group_totals(set); i++)
		totals[i] = gx_measure_fold(gx_total_kind(set, i), totals[i], cell[1 + set->nkeys + i]);
}

static inline GxGroupValue
value_at(const GxGroupColumn *column, uint32_t row)
{
	return (GxGroupValue){column->ordinals[row], column->has_nulls && column->nulls[row]};
}

GX_GENERIC void
find_cells(GxGroupTable *table, const GxGroupColumn *columns, uint32_t count, uint32_t nkeys,
		   uint32_t *places)
{
	for (uint32_t row = 0; row < count; row++)
	{
		uint64_t keys[1 + GX_GROUP_MAX_KEYS];

		keys[0] = (uint64_t) table->layout.number << 32;
		for (uint32_t i = 0; i < nkeys; i++)
			gx_cell_set_key(keys, i, value_at(&columns[table->layout.set.keys[i]], row));
		places[row] = find_cell(table, keys, nkeys);
	}
}

GX_GENERIC void
find_slots(const GxGroupLayout *layout, const GxGroupColumn *columns, uint32_t count,
		   uint32_t *restrict places)
{
	memset(places, 0, count * sizeof(uint32_t));
	for (uint32_t i = 0; i < layout->set.nkeys; i++)
	{
		const GxGroupColumn *column = &columns[layout->set.keys[i]];
		uint32_t radix = layout->radices[i];
		uint32_t low = (uint32_t) layout->lows[i];

		/* As gx_group_digit, but in 32 bits, of which a vector holds twice as many. */
		for (uint32_t row = 0; !column->has_nulls && row < count; row++)
			places[row] =
				places[row] * radix + GX_MIN((uint32_t) column->ordinals[row] - low, radix - 1);
		for (uint32_t row = 0; column->has_nulls && row < count; row++)
			places[row] =
				places[row] * radix + gx_group_digit(layout->lows[i], radix, value_at(column, row));
	}
}

/* One total of each row of a batch. */
typedef struct Totals
{
	uint64_t *first;		/* in the table's first slot or cell */
	size_t stride;			/* from there to the next */
	const uint32_t *places; /* NULL if all rows are in the first */
	uint32_t count;
} Totals;

/* taken is NULL if all rows are. */
GX_GENERIC void
fold_rows(uint32_t kind, Totals totals, const int64_t *ordinals, const bool *taken)
{
	uint64_t lone = 0;

	for (uint32_t row = 0; totals.places == NULL && row < totals.count; row++)
		lone = gx_measure_fold(kind, lone,
							   gx_measure_row(kind, ordinals[row], taken == NULL || taken[row]));
	*totals.first = gx_measure_fold(kind, *totals.first, lone);
	for (uint32_t row = 0; totals.places != NULL && row < totals.count; row++)
	{
		uint64_t *total = totals.first + totals.places[row] * totals.stride;

		*total = gx_measure_fold(kind, *total,
								 gx_measure_row(kind, ordinals[row], taken == NULL || taken[row]));
	}
}

/* Marks the rows that a measure takes. Returns NULL if it is sure to take all. */
GX_GENERIC const bool *
find_taken(GxMeasure measure, const GxGroupColumn *columns, uint32_t count, bool *taken)
{
	const GxGroupColumn *filter = measure.filter == GX_NO_INPUT ? NULL : &columns[measure.filter];
	bool has_nulls = measure.input != GX_NO_INPUT && columns[measure.input].has_nulls;

	if (filter == NULL && !has_nulls)
		return NULL;
	memset(taken, true, count);
	for (uint32_t row = 0; filter != NULL && row < count; row++)
		taken[row] = filter->ordinals[row] > 0;
	for (uint32_t row = 0; filter != NULL && filter->has_nulls && row < count; row++)
		taken[row] &= !filter->nulls[row];
	for (uint32_t row = 0; has_nulls && row < count; row++)
		taken[row] &= !columns[measure.input].nulls[row];
	return taken;
}

#define FOLD_CASE(kind)                                                                            \
	case kind:                                                                                     \
		if (taken == NULL)                                                                         \
			fold_rows(kind, totals, ordinals, NULL);                                               \
		else                                                                                       \
			fold_rows(kind, totals, ordinals, taken);                                              \
		break

GX_GENERIC void
take_measure(GxMeasure measure, Totals totals, const GxGroupColumn *columns)
{
	bool room[GX_GROUP_BATCH];
	const bool *taken = find_taken(measure, columns, totals.count, room);
	const int64_t *ordinals = columns[measure.input == GX_NO_INPUT ? 0 : measure.input].ordinals;

	if (measure.kind == GX_MEASURE_SKIPPED && taken == NULL)
		return;
	switch (measure.kind)
	{
		FOLD_CASE(GX_MEASURE_SKIPPED);
		FOLD_CASE(GX_MEASURE_SUM);
		FOLD_CASE(GX_MEASURE_SUM_HIGH);
		FOLD_CASE(GX_MEASURE_SUM_FLOAT4);
		FOLD_CASE(GX_MEASURE_SUM_FLOAT8);
		FOLD_CASE(GX_MEASURE_MIN);
		FOLD_CASE(GX_MEASURE_MAX);
		default:
			GX_ASSERT(false);
	}
}

GX_HOT void
gx_group_table_add_rows(GxGroupTable *table, const GxGroupColumn *columns, uint32_t count)
{
	const GxGroupSet *set = &table->layout.set;
	bool direct = table->layout.nslots > 0;
	uint32_t places[GX_GROUP_BATCH];
	Totals totals = {NULL, direct ? gx_group_totals(set) : gx_cell_words(set),
					 table->layout.nslots == 1 ? NULL : places, count};

	GX_ASSERT(count > 0 && count <= GX_GROUP_BATCH);
	if (direct)
		find_slots(&table->layout, columns, count, places);
	else if (set->nkeys == 1)
		find_cells(table, columns, count, 1, places);
	else
		find_cells(table, columns, count, set->nkeys, places);

	totals.first = table->words + (direct ? 0 : 1 + set->nkeys);
	*totals.first += totals.places == NULL ? count : 0;
	for (uint32_t row = 0; totals.places != NULL && row < count; row++)
		totals.first[places[row] * totals.stride]++;
	for (uint32_t i = 0; i < set->nmeasures; i++)
	{
		totals.first++;
		take_measure(set->measures[i], totals, columns);
	}
}

uint32_t
gx_group_table_cells(const GxGroupTable *table, GxBuffer *out)
{
	bool direct = table->layout.nslots > 0;
	uint32_t count = direct ? gx_group_used_slots(&table->layout, table->words) : table->hash.count;
	size_t size = (size_t) count * gx_cell_words(&table->layout.set) * sizeof(uint64_t);

	if (count > 0 && direct)
		gx_group_cells(&table->layout, table->words, gx_buffer_extend(out, size));
	else if (count > 0)
		memcpy(gx_buffer_extend(out, size), table->words, size);
	return count;
}

static inline bool
cell_before(const void *one, const void *other, const void *set)
{
	for (uint32_t i = 0; i < ((const GxGroupSet *) set)->nkeys; i++)
	{
		GxGroupValue a = gx_cell_key(*(const uint64_t *const *) one, i);
		GxGroupValue b = gx_cell_key(*(const uint64_t *const *) other, i);

		if (a.null != b.null || a.ordinal != b.ordinal)
			return a.null != b.null ? b.null : a.ordinal < b.ordinal;
	}
	return false;
}

void
gx_sort_cells(const GxGroupSet *set, const uint64_t *cells, uint32_t count, GxBuffer *out)
{
	size_t width = gx_cell_words(set);
	const uint64_t **order = GX_NEW(const uint64_t *, count);
	uint64_t *sorted = gx_buffer_extend(out, count * width * sizeof(uint64_t));

	for (size_t i = 0; i < count; i++)
		order[i] = cells + i * width;
	gx_merge_sort(GX_ITEMS(const uint64_t *, cell_before, set), order, count);
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < width; j++)
			*sorted++ = order[i][j];
	gx_free(order);
}
