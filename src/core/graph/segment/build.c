/*
 * build.c
 *	  Builds a graph segment in memory from records.
 */
#include "core/graph/segment/write.h"
#include "core/hash.h"
#include "core/sort.h"

/* A distinct string. Until the dictionary is sorted, rows hold its number in order of arrival. */
typedef struct Word
{
	uint64_t offset;
	uint32_t length;
} Word;

typedef struct Builder
{
	GxGraphSchema schema;
	GxIncludedSchema included;
	GxBuffer rows;	   /* those with both ends */
	GxBuffer dangling; /* the others */

	/*
	 * If there are included columns, each row's label and then a GxIncludedRow that ends with its
	 * last value. The row has its number here in place of its label, so that sorting moves no more.
	 */
	GxBuffer extras;
	GxBuffer text;
	GxBuffer words;
	GxHashTable table; /* of the words */
} Builder;

void *
gx_graph_build_begin(const void *layout)
{
	Builder *builder = GX_NEW_ZERO(Builder, 1);

	builder->schema = ((const GxGraphLayout *) layout)->schema;
	builder->included = ((const GxGraphLayout *) layout)->included;
	gx_buffer_init(&builder->extras);
	gx_buffer_init(&builder->rows);
	gx_buffer_init(&builder->dangling);
	gx_buffer_init(&builder->text);
	gx_buffer_init(&builder->words);
	gx_hash_grow(&builder->table);
	return builder;
}

static GxGraphString
word_string(const Builder *builder, uint64_t number)
{
	const Word *word = (const Word *) builder->words.bytes + number;

	return (GxGraphString){
		word->length > 0 ? (const char *) builder->text.bytes + word->offset : "", word->length};
}

typedef struct Sought
{
	const Builder *builder;
	GxGraphString string;
} Sought;

static inline bool
is_word(const void *arg, uint32_t number)
{
	const Sought *sought = arg;

	return gx_graph_string_compare(word_string(sought->builder, number), sought->string) == 0;
}

/* The number of a string, which is added if it is new. */
static uint32_t
intern(Builder *builder, GxGraphString string)
{
	Word word = {builder->text.sink.size, string.length};
	Sought sought = {builder, string};
	uint32_t number;

	if (gx_hash_find(&builder->table, (uint32_t) gx_graph_string_hash(string), is_word, &sought,
					 &number))
		return number;
	if (string.length > 0)
		gx_sink_write(&builder->text.sink, string.bytes, string.length);
	gx_sink_write(&builder->words.sink, &word, sizeof(word));
	return number;
}

/* Steps over the next bytes of a record. */
static const char *
take(const char **at, const char *end, size_t size)
{
	if (size > (size_t) (end - *at))
		gx_fail(GX_ERROR_CORRUPT, "a graph record is cut short");
	*at += size;
	return *at - size;
}

static GxGraphString
take_string(const char **at, const char *end)
{
	GxGraphString string;

	memcpy(&string.length, take(at, end, sizeof(uint32_t)), sizeof(uint32_t));
	string.bytes = take(at, end, string.length);
	return string;
}

static size_t
extra_words(const Builder *builder)
{
	return 2 + (size_t) builder->included.count;
}

static void
add_included(Builder *builder, GxGraphRow *kept, const char *at, const char *end)
{
	size_t size = extra_words(builder) * sizeof(GxKey);
	GxIncludedRow row = {(uint8_t) *take(&at, end, 1)};
	GxKey *extra;

	for (int column = 0; column < builder->included.count; column++)
		if (gx_included_is_string(&row, builder->included, column))
			row.values[column] = intern(builder, take_string(&at, end));
		else if ((row.nulls >> column & 1) == 0)
			memcpy(&row.values[column], take(&at, end, sizeof(GxKey)), sizeof(GxKey));
	extra = gx_buffer_extend(&builder->extras, size);
	extra[0] = kept->key[GX_LABEL];
	memcpy(extra + 1, &row, size - sizeof(GxKey));
	kept->key[GX_LABEL] = (GxKey) (builder->extras.sink.size / size - 1);
}

GxGraphRow *
gx_graph_build_row(void *state, const GxGraphRow *row, const GxGraphString *strings)
{
	Builder *builder = state;
	GxBuffer *list = (row->nulls & GX_GRAPH_ENDS) == 0 ? &builder->rows : &builder->dangling;
	GxGraphRow *kept = gx_buffer_extend(list, sizeof(GxGraphRow));

	*kept = *row;
	for (int column = 0; column < GX_GRAPH_COLUMNS && (builder->schema.strings | row->nulls) != 0;
		 column++)
		if (gx_graph_is_string(row, builder->schema, column))
			kept->key[column] = intern(builder, strings[column]);
		else if ((row->nulls >> column & 1) != 0)
			kept->key[column] = 0;
	return kept;
}

size_t
gx_graph_build_add(void *state, GxTid tid, const void *record, size_t size)
{
	Builder *builder = state;
	const char *at = record;
	const char *end = at + size;
	GxGraphRow row = {.tid = tid,
					  .nulls = *take(&at, end, 1) & ((1 << builder->schema.columns) - 1)};
	GxGraphString strings[GX_GRAPH_COLUMNS] = {{""}, {""}, {""}};
	GxGraphRow *kept;

	for (int column = 0; column < builder->schema.columns; column++)
		if (gx_graph_is_string(&row, builder->schema, column))
			strings[column] = take_string(&at, end);
		else if ((row.nulls >> column & 1) == 0)
			memcpy(&row.key[column], take(&at, end, sizeof(GxKey)), sizeof(GxKey));
	kept = gx_graph_build_row(builder, &row, strings);
	if (builder->included.count > 0)
		add_included(builder, kept, at, end);
	return 2 * builder->rows.sink.size + builder->extras.sink.size + builder->dangling.sink.size +
		   builder->text.sink.size + builder->table.nslots * sizeof(GxHashSlot) +
		   builder->table.count * (sizeof(Word) + 2 * sizeof(GxGraphRow));
}

static inline bool
word_before(const void *one, const void *other, const void *builder)
{
	return gx_graph_string_compare(
			   word_string(builder, ((const GxGraphRow *) one)->key[GX_LABEL]),
			   word_string(builder, ((const GxGraphRow *) other)->key[GX_LABEL])) < 0;
}

/* Sorts words that agree before depth, 16 bytes at a time. Their numbers ride as labels. */
static void
sort_words(const Builder *builder, GxGraphRow *order, uint32_t count, uint32_t depth)
{
	if (count < 8 || depth >= 128)
	{
		gx_merge_sort(GX_ITEMS(GxGraphRow, word_before, builder), order, count);
		return;
	}
	for (uint32_t i = 0; i < count; i++)
	{
		GxGraphString string = word_string(builder, order[i].key[GX_LABEL]);

		order[i].key[GX_SOURCE] = gx_graph_prefix_key(string, depth);
		order[i].key[GX_TARGET] = gx_graph_prefix_key(string, depth + 8);
	}
	gx_graph_sort(order, count);
	for (uint32_t begin = 0, end = 1; begin < count; begin = end++)
	{
		while (end < count && !gx_graph_row_before(order[begin].key, order[end].key))
			end++;
		if (end - begin > 1)
			sort_words(builder, order + begin, end - begin, depth + 16);
	}
}

/* Writes the strings in order, and puts their ranks in the rows' ends. Returns each one's rank. */
static GxKey *
write_dictionary(Builder *builder, GxGraphWriter *writer)
{
	GxGraphRow *order = GX_NEW_ZERO(GxGraphRow, builder->table.count);
	GxBuffer *lists[] = {&builder->rows, &builder->dangling};
	GxGraphSchema ends = {2, builder->schema.strings & GX_GRAPH_ENDS};
	GxKey *ranks;

	for (uint32_t i = 0; i < builder->table.count; i++)
		order[i].key[GX_LABEL] = i;
	sort_words(builder, order, builder->table.count, 0);
	ranks = GX_NEW(GxKey, builder->table.count);
	for (uint32_t rank = 0; rank < builder->table.count; rank++)
	{
		ranks[order[rank].key[GX_LABEL]] = rank;
		gx_graph_write_string(writer, word_string(builder, order[rank].key[GX_LABEL]));
	}
	for (int list = 0; list < 2; list++)
		for (size_t i = 0; i < lists[list]->sink.size / sizeof(GxGraphRow); i++)
			gx_graph_translate((GxGraphRow *) lists[list]->bytes + i, ends, ranks,
							   builder->table.count);
	gx_free(order);
	return ranks;
}

/* Gives a row its label back, and the writer its included values. */
static void
restore_extras(const Builder *builder, const GxKey *ranks, GxGraphRow *row, GxIncludedRow *included)
{
	size_t words = extra_words(builder);
	const GxKey *extra = (const GxKey *) builder->extras.bytes + row->key[GX_LABEL] * words;

	row->key[GX_LABEL] = extra[0];
	memcpy(included, extra + 1, (words - 1) * sizeof(GxKey));
	for (int column = 0; column < builder->included.count && ranks != NULL; column++)
		if (gx_included_is_string(included, builder->included, column))
			included->values[column] = ranks[included->values[column]];
}

/* ranks is NULL if no row has a string. */
static void
write_rows(const Builder *builder, const GxKey *ranks, GxBuffer *rows, GxGraphWriter *writer)
{
	for (size_t i = 0; i < rows->sink.size / sizeof(GxGraphRow); i++)
	{
		GxGraphRow *row = (GxGraphRow *) rows->bytes + i;

		if (builder->included.count > 0)
			restore_extras(builder, ranks, row, &writer->included[writer->waiting]);
		if (ranks != NULL && gx_graph_is_string(row, builder->schema, GX_LABEL))
			row->key[GX_LABEL] = ranks[row->key[GX_LABEL]];
		gx_graph_write_row(writer, row);
	}
	gx_free(rows->bytes);
}

void
gx_graph_build_finish(void *state, GxSink *out)
{
	Builder *builder = state;
	GxGraphWriter *writer =
		gx_graph_writer_begin((GxGraphLayout){builder->schema, builder->included}, out);
	GxKey *ranks = NULL;

	gx_free(builder->table.slots);
	if (builder->table.count > 0)
		ranks = write_dictionary(builder, writer);
	gx_free(builder->text.bytes);
	gx_free(builder->words.bytes);
	gx_graph_sort((GxGraphRow *) builder->rows.bytes, builder->rows.sink.size / sizeof(GxGraphRow));
	write_rows(builder, ranks, &builder->rows, writer);
	write_rows(builder, ranks, &builder->dangling, writer);
	gx_free(ranks);
	gx_free(builder->extras.bytes);
	gx_graph_writer_finish(writer);
	gx_free(builder);
}
