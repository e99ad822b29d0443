/*
 * ranks.c
 *	  Merges the dictionaries of graph segments, and maps their ranks to those of the result.
 *
 * Memory goes to eight bytes for each string of the output, and about one for each of an input.
 */
#include "core/graph/segment/merge.h"
#include "core/sort.h"

/* An input whose strings are being merged. */
typedef struct StringCursor
{
	GxGraphInput *input;
	uint64_t *used; /* a bit for each string that a live row holds; NULL if no row is dead */
	GxGraphString string;
	GxKey head; /* its first bytes, which settle most comparisons */
	GxBuffer groups;
	GxBuffer words;
	uint32_t nwaiting;
	uint32_t waiting[64];
} StringCursor;

static uint32_t
checked_rank(const GxGraphInput *input, GxKey rank)
{
	if ((uint64_t) rank >= input->reader.footer.strings)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment refers to a string that it lacks");
	return (uint32_t) rank;
}

GxKey
gx_graph_output_rank(const GxGraphInput *input, GxKey stored)
{
	uint32_t rank = checked_rank(input, stored);
	const GxRanks *ranks = input->ranks;
	const GxRankGroup *group;
	int width;

	for (uint32_t count = input->nranks; count > 1; count -= count / 2)
		ranks += ranks[count / 2].first <= rank ? count / 2 : 0;
	rank -= ranks->first;
	group = ranks->groups + rank / 64;
	width = (int) (group[1].word - group->word);
	return (GxKey) (ranks->base + group->base +
					gx_bits_get(ranks->words + group->word, (uint64_t) (rank % 64) * width, width));
}

static void
add_group(StringCursor *cursor, uint32_t base)
{
	GxRankGroup group = {(uint32_t) (cursor->words.sink.size / 8), base};

	gx_sink_write(&cursor->groups.sink, &group, sizeof(group));
}

static void
pack_waiting(StringCursor *cursor)
{
	uint32_t base = cursor->waiting[0];
	size_t width = gx_bit_width(cursor->waiting[cursor->nwaiting - 1] - base);
	uint64_t *words;

	add_group(cursor, base);
	words = memset(gx_buffer_extend(&cursor->words, width * 8), 0, width * 8);
	for (uint32_t i = 0; i < cursor->nwaiting; i++)
		gx_bits_put(words, i * width, (int) width, cursor->waiting[i] - base);
	cursor->nwaiting = 0;
}

/* Notes the rank of an input's next string. */
static void
pass_string(StringCursor *cursor, uint32_t rank)
{
	cursor->waiting[cursor->nwaiting++] = rank;
	if (++cursor->input->next == cursor->input->end || cursor->nwaiting == 64)
		pack_waiting(cursor);
}

/* Reads the next string in use, giving rank to those that it skips. Returns false at the end. */
static bool
next_string(StringCursor *cursor, uint32_t rank)
{
	const GxGraphInput *input = cursor->input;

	for (; input->next < input->end; pass_string(cursor, rank))
		if (cursor->used == NULL || gx_bit_test(cursor->used, input->next))
		{
			cursor->string = gx_graph_string(&input->reader, input->next);
			cursor->head = gx_graph_prefix_key(cursor->string, 0);
			return true;
		}
	return false;
}

static uint64_t *
find_used_strings(const GxGraphInput *input)
{
	const GxGraphFooter *footer = &input->reader.footer;
	uint64_t *used = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(footer->strings));
	GxGraphInput pass = {.reader = input->reader,
						 .dead = input->dead,
						 .end = footer->rows,
						 .included = input->included};

	while (gx_graph_input_read(&pass))
		for (uint32_t i = 0; i < pass.count; i++)
		{
			for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
				if (gx_graph_is_string(&pass.rows[i], footer->schema, column))
					gx_bit_set(used, checked_rank(input, pass.rows[i].key[column]));
			for (int column = 0; column < footer->included.count; column++)
				if (gx_included_is_string(&pass.included[i], footer->included, column))
					gx_bit_set(used, checked_rank(input, pass.included[i].values[column]));
		}
	return used;
}

static void
start_cursor(StringCursor *cursor, GxGraphInput *input)
{
	cursor->input = input;
	cursor->used = input->dead != NULL ? find_used_strings(input) : NULL;
	gx_buffer_init(&cursor->groups);
	gx_buffer_init(&cursor->words);
	input->ranks = GX_NEW_ZERO(GxRanks, 1);
	input->ranks->first = input->next;
	input->nranks = 1;
}

static void
finish_cursor(StringCursor *cursor)
{
	add_group(cursor, 0);
	gx_buffer_extend(&cursor->words, 0);
	cursor->input->ranks->groups = (const GxRankGroup *) cursor->groups.bytes;
	cursor->input->ranks->words = (const uint64_t *) cursor->words.bytes;
	gx_free(cursor->used);
}

static inline bool
string_before(const void *one, const void *other, const void *arg)
{
	const StringCursor *a = *(StringCursor *const *) one;
	const StringCursor *b = *(StringCursor *const *) other;

	return a->head != b->head ? a->head < b->head
							  : gx_graph_string_compare(a->string, b->string) < 0;
}

void
gx_graph_merge_strings(GxGraphInput *inputs, int count, GxGraphWriter *writer)
{
	StringCursor *cursors = GX_NEW_ZERO(StringCursor, count);
	StringCursor **heap = GX_NEW(StringCursor *, count);
	GxGraphString last = {NULL, 0};
	size_t size = 0;

	for (int i = 0; i < count; i++)
	{
		start_cursor(&cursors[i], &inputs[i]);
		if (next_string(&cursors[i], 0))
			heap[size++] = &cursors[i];
	}
	gx_heap_make(GX_ITEMS(StringCursor *, string_before, NULL), heap, size);
	while (size > 0)
	{
		StringCursor *cursor = heap[0];

		if (last.bytes == NULL || gx_graph_string_compare(last, cursor->string) != 0)
		{
			gx_graph_write_string(writer, cursor->string);
			gx_check_cancel();
		}
		last = cursor->string;
		pass_string(cursor, writer->footer.strings - 1);
		if (!next_string(cursor, writer->footer.strings - 1))
			heap[0] = heap[--size];
		gx_heap_replace(GX_ITEMS(StringCursor *, string_before, NULL), heap, size, 0, heap);
	}
	for (int i = 0; i < count; i++)
		finish_cursor(&cursors[i]);
	gx_free(heap);
	gx_free(cursors);
}
