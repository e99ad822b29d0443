/*
 * choices.c
 *	  Writes the rows whose values a join compares into a request, as tables to choose from.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "graph/exec/values.h"

#define LEFT_OUT UINT32_MAX
#define PREFETCH_ROWS 16

/* Some of a relation's rows. Each member but the first is a set of fields. */
typedef struct Selection
{
	uint16 relation;
	uint16 not_null;
	uint16 not_failed;
	uint16 some_failed; /* unless it is empty */
} Selection;

typedef struct Writer
{
	GxQuery *query;
	GxKey *string_keys; /* by number */
	const GxValuedRelation *relation;
	bool strings[2];
} Writer;

static Selection
selection_of(const GxRowValues *values, int number, int failing)
{
	const GxJoinTable *table = &values->spec->tables[number];
	uint16 gaps = table->fields & values->relations[table->relation].gaps;

	return (Selection){table->relation, gaps, failing == GX_NO_TABLE ? gaps : 0,
					   failing == number ? gaps : 0};
}

static bool
is_selected(const GxValuedRow *row, Selection selection)
{
	return ((row->nulls & selection.not_null) | (row->failed & selection.not_failed)) == 0 &&
		   (selection.some_failed == 0 || (row->failed & selection.some_failed) != 0);
}

static inline GxKey
end_key(const Writer *writer, const GxValuedRow *row, int end)
{
	if ((row->null_ends >> end & 1) != 0)
		return writer->strings[end] ? writer->query->null_string : writer->query->null_id;
	return writer->strings[end] ? writer->string_keys[row->cells[end]] : row->cells[end];
}

/* Counts the selected rows into their buckets, and returns their numbers in that order. */
static uint32 *
group_rows(const Writer *writer, Selection selection, uint32 bits, uint32 *starts)
{
	uint32 count = writer->relation->count;
	uint32 *buckets = GX_NEW(uint32, count);
	uint32 *order = GX_NEW(uint32, count);

	for (uint32 i = 0; i < count; i++)
	{
		const GxValuedRow *row = gx_valued_row(writer->relation, i);

		buckets[i] = is_selected(row, selection)
						 ? gx_row_bucket(end_key(writer, row, GX_SOURCE),
										 end_key(writer, row, GX_TARGET), bits)
						 : LEFT_OUT;
	}
	CHECK_FOR_INTERRUPTS();
	memset(starts, 0, (((size_t) 1 << bits) + 1) * sizeof(uint32));
	for (uint32 i = 0; i < count; i++)
		if (buckets[i] != LEFT_OUT)
			starts[buckets[i]]++;
	for (uint32 bucket = 1; bucket <= 1u << bits; bucket++)
		starts[bucket] += starts[bucket - 1];

	/*
	 * A counting sort: filling each bucket from its end leaves starts at the buckets' beginnings.
	 */
	for (uint32 i = count; i-- > 0;)
		if (buckets[i] != LEFT_OUT)
			order[--starts[buckets[i]]] = i;
	gx_free(buckets);
	return order;
}

static void
write_cells(const Writer *writer, const uint32 *order, uint32 count, uint32 width, GxKey *cells)
{
	for (uint32 i = 0; i < count; i++, cells += width)
	{
		const GxValuedRow *row = gx_valued_row(writer->relation, order[i]);
		const GxValuedRow *later =
			gx_valued_row(writer->relation, order[Min(i + PREFETCH_ROWS, count - 1)]);

		CHECK_FOR_INTERRUPTS();
		__builtin_prefetch(later);
		__builtin_prefetch(&later->cells[width - 1]);
		cells[GX_SOURCE] = end_key(writer, row, GX_SOURCE);
		cells[GX_TARGET] = end_key(writer, row, GX_TARGET);
		for (uint32 cell = GX_ROW_ENDS; cell < width; cell++)
			cells[cell] = row->cells[cell];
	}
}

/* Appends a table of the selected rows, and returns their numbers in its order. */
static uint32 *
write_table(Writer *writer, const GxRowValues *values, Selection selection, GxRowTable *table)
{
	const GxValuedRelation *relation = writer->relation = &values->relations[selection.relation];
	GxBuffer *message = &writer->query->request;
	uint32 width = GX_ROW_ENDS + gx_popcount(relation->fields);
	uint32 bits = gx_bit_width(relation->count / 2);
	uint32 *order;
	uint32 count;

	for (int end = 0; end < 2; end++)
		writer->strings[end] = gx_value_kind(relation->types[end]) > GX_VALUE_INTEGER;
	*table = (GxRowTable){.nfields = width - GX_ROW_ENDS, .bucket_bits = bits};
	table->starts = gx_message_append(message, NULL, ((size_t) 1 << bits) + 1, sizeof(uint32));
	order = group_rows(writer, selection, bits, (uint32 *) (message->bytes + table->starts.offset));
	count = GX_SPAN(uint32, message->bytes, table->starts)[table->starts.count - 1];
	table->cells = gx_message_append(message, NULL, (size_t) count * width, sizeof(GxKey));
	write_cells(writer, order, count, width, (GxKey *) (message->bytes + table->cells.offset));
	return order;
}

static GxKey *
keys_of_strings(const GxRowValues *values, const GxGraphKeys *keys)
{
	size_t count = values->strings.sink.size / sizeof(GxGraphString);
	GxKey *found = GX_NEW(GxKey, count);

	for (size_t i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found[i] = gx_graph_key_of(keys, ((const GxGraphString *) values->strings.bytes)[i]);
	}
	return found;
}

/* Gives each table that has fields a choice. Those that select the same rows share them. */
static void
write_choices(GxRowValues *values, GxQuery *query, int failing)
{
	const GxJoinSpec *spec = values->spec;
	Writer writer = {query, keys_of_strings(values, &query->keys)};
	Selection selections[GX_JOIN_MAX_VALUES];
	const uint32 *orders[GX_JOIN_MAX_VALUES];
	GxRowTable tables[GX_JOIN_MAX_VALUES];
	GxRowChoice choices[GX_JOIN_MAX_VALUES];
	int ntables = 0;
	GxSpan spans[2];

	for (int i = 0; i < spec->ntables; i++)
	{
		const GxJoinTable *table = &spec->tables[i];
		int twin = 0;

		if (table->fields == 0)
			continue;
		selections[ntables] = selection_of(values, i, failing);

		/* The search ends at the new selection itself if no earlier one is the same. */
		while (memcmp(&selections[twin], &selections[ntables], sizeof(Selection)) != 0)
			twin++;
		if (twin == ntables)
			orders[ntables++] = write_table(&writer, values, selections[twin], &tables[twin]);
		values->chosen[table->choice] = orders[twin];
		choices[table->choice] =
			(GxRowChoice){twin, table->vertex[GX_SOURCE], table->vertex[GX_TARGET]};
	}
	spans[0] = gx_message_append(&query->request, tables, ntables, sizeof(GxRowTable));
	spans[1] = gx_message_append(&query->request, choices, spec->nchoices, sizeof(GxRowChoice));
	gx_graph_request(&query->request)->row_tables = spans[0];
	gx_graph_request(&query->request)->row_choices = spans[1];
}

void
gx_row_values_describe(GxRowValues *values, GxQuery *query, int failing)
{
	const GxJoinSpec *spec = values->spec;
	GxRowComparison comparisons[lengthof(spec->value_comparisons)];
	int count = 0;
	GxSpan span;

	write_choices(values, query, failing);
	for (int i = 0; i < spec->nvalue_comparisons; i++)
	{
		GxJoinValue left = spec->values[spec->value_comparisons[i].left];
		GxJoinValue right = spec->values[spec->value_comparisons[i].right];

		if (failing == GX_NO_TABLE || (values->failed & (1 << left.field | 1 << right.field)) == 0)
			comparisons[count++] = (GxRowComparison){
				spec->tables[left.table].choice, gx_field_slot(values, left.field),
				spec->tables[right.table].choice, gx_field_slot(values, right.field),
				spec->value_comparisons[i].kind};
	}
	span = gx_message_append(&query->request, comparisons, count, sizeof(GxRowComparison));
	gx_graph_request(&query->request)->row_comparisons = span;
}

/* Reads a value in a match. Returns false if it could not be computed. */
static bool
read_value(const GxRowValues *values, const GxValuedRow *const *rows, int number, GxKey *key)
{
	GxJoinValue value = values->spec->values[number];

	*key = rows[value.table]->cells[GX_ROW_ENDS + gx_field_slot(values, value.field)];
	return (rows[value.table]->failed >> value.field & 1) == 0;
}

bool
gx_row_values_agree(const GxRowValues *values, const GxValuedRow *const *rows)
{
	for (int i = 0; i < values->spec->nvalue_comparisons; i++)
	{
		GxComparison comparison = values->spec->value_comparisons[i];
		GxKey left;
		GxKey right;

		if (read_value(values, rows, comparison.left, &left) &&
			read_value(values, rows, comparison.right, &right) &&
			(left == right ? comparison.kind != GX_COMPARE_LESS_OR_EQUAL
						   : left > right && comparison.kind != GX_COMPARE_DIFFERENT))
			return false;
	}
	return true;
}
