/*
 * merge.c
 *	  Merges segments, leaving out their dead rows.
 *
 * Rows are merged first, into stretches that stay consecutive. Inputs that cover different parts
 * of a table give few stretches, so the working memory is one decoded block for each input and
 * little else. Terms and postings are then merged through heaps, a stretch at a time.
 *
 * A part of a merge is laid out as a segment of all the rows, but holds only a range of each
 * column's terms and some of the arrays. join.c puts the parts together.
 */
#include "core/inverted/cursor.h"
#include "core/inverted/segment/encode.h"
#include "core/inverted/sort.h"

/* Live rows that are consecutive both in an input and in the output. */
typedef struct Stretch
{
	uint32_t from; /* the first, in the input */
	uint32_t to;   /* the first, in the output */
	uint32_t count;
	uint32_t input;
} Stretch;

/* For 64 rows of an input: those that end a stretch, and how many stretches end earlier. */
typedef struct RankBlock
{
	uint64_t lasts;
	uint64_t before;
} RankBlock;

typedef struct Input
{
	const GxInvReader *reader;
	uint32_t row;			/* the next to be placed */
	GxBuffer stretches;		/* Stretch */
	RankBlock *rank_blocks; /* NULL until a block spans stretches */
	uint32_t **key_maps;	/* for each key column, the output's number of each term */

	uint32_t term;
	uint32_t end_term;
	GxInvSpellings current; /* that term */

	/* The postings of the current block that are not yet written, with the output's rows. */
	GxInvCursor cursor;
	const Stretch *stretch;
	GxInvPostingRun run;
	const uint32_t *run_end;
	GxInvDecoded decoded;
	uint32_t lengths[GX_INV_BLOCK_ROWS];
	GxBuffer occurrences;
	GxBuffer spellings;
	uint32_t nspellings;
} Input;

typedef struct Merge
{
	GxInvSource source;
	Input *inputs;
	uint32_t ninputs;
	const GxInvReader *largest;
	GxBuffer stretches;		/* Stretch, in the output's order */
	const Stretch *stretch; /* the last one read */
	GxInvKeyed *heap;		/* of inputs, by TID and later by term */
	GxInvKeyed *lists;		/* of the inputs that hold a term, by row */
} Merge;

/* Gives the top of a heap a new key, or drops it if the key is UINT64_MAX. */
static inline void
heap_update(GxInvKeyed *heap, uint32_t *count, uint64_t key)
{
	heap[0].key = key;
	if (key == UINT64_MAX)
		heap[0] = heap[--*count];
	gx_inv_heap_settle(heap, *count, NULL, NULL);
}

/* The lowest key below the top of a heap. */
static inline uint64_t
heap_second(const GxInvKeyed *heap, uint32_t count)
{
	return GX_MIN(count > 1 ? heap[1].key : UINT64_MAX, count > 2 ? heap[2].key : UINT64_MAX);
}

/* Skips dead rows, and returns the TID of the next; UINT64_MAX if there is none. */
static uint64_t
next_tid(Input *input)
{
	const GxInvReader *reader = input->reader;

	while (input->row < reader->segment->rows && gx_inv_is_dead(reader, input->row))
		input->row++;
	if (input->row == reader->segment->rows)
		return UINT64_MAX;
	return gx_inv_value(reader, &reader->directory->tids, input->row) & (UINT64_MAX >> 16);
}

static void
place_rows(Merge *merge)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < merge->ninputs; i++)
	{
		merge->heap[count] = (GxInvKeyed){next_tid(&merge->inputs[i]), i};
		count += merge->heap[count].key != UINT64_MAX;
	}
	gx_inv_sort(merge->heap, count, NULL, NULL);
	while (count > 0)
	{
		Input *input = &merge->inputs[merge->heap[0].item];
		const GxInvArray *tids = &input->reader->directory->tids;
		Stretch stretch = {input->row, merge->source.rows, 0, merge->heap[0].item};
		uint64_t second = heap_second(merge->heap, count);
		uint64_t tid;

		/* The runs of a build follow one another whole. */
		if (input->reader->segment->dead == 0 && tids->base + tids->max_code < second)
		{
			stretch.count = input->reader->segment->rows - 1 - input->row;
			input->row += stretch.count;
		}
		do
		{
			stretch.count++;
			input->row++;
			tid = next_tid(input);
		} while (tid < second && input->row == stretch.from + stretch.count);

		if (stretch.count > GX_SEGMENT_MAX_ROWS - merge->source.rows)
			gx_fail(GX_ERROR_LIMIT, "a segment has too many rows");
		merge->source.rows += stretch.count;
		gx_sink_write(&input->stretches.sink, &stretch, sizeof(stretch));
		gx_sink_write(&merge->stretches.sink, &stretch, sizeof(stretch));
		heap_update(merge->heap, &count, tid);
		gx_check_cancel();
	}

	/* A last stretch that every row lies before, so that searches need no bounds. */
	for (uint32_t i = 0; i < merge->ninputs; i++)
		gx_sink_write(&merge->inputs[i].stretches.sink, &(Stretch){.from = GX_INV_END},
					  sizeof(Stretch));
	merge->stretch = (const Stretch *) merge->stretches.bytes;
}

static RankBlock *
make_rank_blocks(const Input *input)
{
	size_t words = GX_BITMAP_WORDS(input->reader->segment->rows);
	RankBlock *rank_blocks = GX_NEW_ZERO(RankBlock, words);

	for (const Stretch *stretch = (const Stretch *) input->stretches.bytes; stretch->count > 0;
		 stretch++)
	{
		uint32_t last = stretch->from + stretch->count - 1;

		rank_blocks[last / 64].lasts |= (uint64_t) 1 << (last % 64);
	}
	for (size_t i = 1; i < words; i++)
		rank_blocks[i].before = rank_blocks[i - 1].before + gx_popcount(rank_blocks[i - 1].lasts);
	return rank_blocks;
}

/* The first of an input's stretches that ends after row. */
static inline const Stretch *
find_stretch(const Input *input, uint32_t row)
{
	RankBlock rank_block = input->rank_blocks[row / 64];

	return (const Stretch *) input->stretches.bytes + rank_block.before +
		   gx_popcount(rank_block.lasts & (((uint64_t) 1 << (row % 64)) - 1));
}

/* Drops what belongs to dead postings, whose rows are GX_INV_END, from a value for each occurrence.
 */
static inline void
keep_live(const GxInvDecoded *decoded, uint32_t count, uint32_t *values)
{
	const uint32_t *from = values;

	for (uint32_t i = 0; i < count; i++)
	{
		for (uint32_t j = 0; j < decoded->frequencies[i]; j++)
			values[j] = *from++;
		values += decoded->frequencies[i] & -(uint32_t) (decoded->rows[i] != GX_INV_END);
	}
}

/*
 * Maps a decoded block's postings one by one, drops the dead, and returns how many are left. A dead
 * posting is written like any other and then overwritten, since a branch would be a guess.
 */
static uint32_t
map_postings(Input *input, uint32_t count)
{
	GxInvDecoded *decoded = &input->decoded;
	uint32_t kept = 0;

	if (input->rank_blocks == NULL)
		input->rank_blocks = make_rank_blocks(input);
	input->stretch = find_stretch(input, decoded->rows[count - 1]);

	/* In a loop of its own, so that its cache misses overlap. */
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t row = decoded->rows[i];
		const Stretch *stretch = find_stretch(input, row);

		decoded->rows[i] = (row - stretch->from + stretch->to) | -(uint32_t) (row < stretch->from);
	}
	keep_live(decoded, count, (uint32_t *) input->occurrences.bytes);
	if (input->run.spellings != NULL)
		keep_live(decoded, count, (uint32_t *) input->spellings.bytes);
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t live = decoded->rows[i] != GX_INV_END;

		decoded->rows[kept] = decoded->rows[i];
		decoded->frequencies[kept] = decoded->frequencies[i];
		input->lengths[kept] = input->lengths[i];
		kept += live;
	}
	return kept;
}

/* Decodes the cursor's block into the input's run. */
GX_INV_HOT static void
decode_block(Input *input, int column)
{
	const GxInvColumn *described = &input->reader->columns[column];
	const Stretch stretch = *input->stretch;
	uint32_t count = input->cursor.shape.count;
	uint32_t *rows = input->decoded.rows;

	gx_inv_cursor_decode(&input->cursor, count, &input->decoded);
	input->run = (GxInvPostingRun){
		rows,
		input->decoded.frequencies,
		input->lengths,
		gx_inv_cursor_decode_occurrences(&input->cursor, &input->occurrences),
		gx_inv_cursor_decode_spellings(&input->cursor, input->nspellings, &input->spellings),
		input->run.first_spelling};
	if (gx_inv_has_tokens(described->kind))
		gx_inv_lengths(input->reader, &described->values, rows, count, input->lengths);
	else
		memset(input->lengths, 0, count * sizeof(uint32_t));

	if (rows[0] < stretch.from || rows[count - 1] >= stretch.from + stretch.count)
		count = map_postings(input, count);
	else
	{
		for (uint32_t i = 0; i < count; i++)
			rows[i] += stretch.to - stretch.from;
	}
	input->run_end = rows + count;
}

/* The output's row for the input's next posting; UINT64_MAX if there is none. */
static uint64_t
next_posting(Input *input, int column)
{
	while (input->run.rows == input->run_end)
	{
		if (input->cursor.row == GX_INV_END)
			return UINT64_MAX;
		decode_block(input, column);
		gx_inv_cursor_next_block(&input->cursor);
	}
	return *input->run.rows;
}

/* Writes the postings of the first count inputs in merge->lists. */
static void
merge_lists(Merge *merge, uint32_t count, int column, GxInvTermEncoder *encoder)
{
	GxInvKeyed *heap = merge->lists;

	gx_inv_sort(heap, count, NULL, NULL);
	while (count > 0)
	{
		Input *input = &merge->inputs[heap[0].item];
		uint64_t second = heap_second(heap, count);
		const uint32_t *end = input->run_end;

		if (end[-1] > second)
		{
			for (end = input->run.rows; *end < second;)
				end++;
		}
		gx_inv_encode_postings(encoder, &input->run, (uint32_t) (end - input->run.rows));
		heap_update(heap, &count, next_posting(input, column));
	}
}

/* Equal terms go by input, which as a rule is also the order of their rows. */
static inline bool
text_before(void *inputs, uint32_t input, uint32_t other)
{
	int order = gx_inv_tail_compare(((Input *) inputs)[input].current.text,
									((Input *) inputs)[other].current.text);

	return order < 0 || (order == 0 && input < other);
}

/* About where a list lies in its segment. These offsets ascend with the terms. */
static uint64_t
list_offset(GxInvEntry entry)
{
	return entry.rows > GX_INV_BLOCK_ROWS ? entry.place : gx_inv_shape(entry.place).offset;
}

/* Reads the input's current term into its heap item; false if it has no more. */
static bool
read_term(Input *input, int column, GxInvKeyed *item)
{
	const GxBlob *data = &input->reader->segment->data;

	if (input->term >= input->end_term)
		return false;
	gx_inv_spellings_move(&input->current, input->reader, column, input->term);
	gx_inv_expect(input->current.text.size <= GX_INV_MAX_TERM_SIZE);
	item->key = gx_inv_padded_head(input->current.text);

	/* There are too many inputs for the processor to follow them all. */
	__builtin_prefetch(data->bytes + GX_MIN(list_offset(input->current.entry) + 32, data->size));
	return true;
}

/* The first of an input's terms that falls to a part, or to a later one. */
static uint32_t
first_term(const Merge *merge, const GxInvReader *reader, int column, uint32_t part)
{
	const GxInvReader *largest = merge->largest;
	uint32_t nterms = largest->columns[column].nterms;
	uint32_t term = 0;
	uint64_t begin, wanted;
	GxInvText text;

	if (reader->columns[column].kind == GX_INV_KEY)
		return part > gx_inv_field_part(&merge->source, (GxInvField){column, 0})
				   ? reader->columns[column].nterms
				   : 0;
	if (part == 0)
		return 0;
	if (part >= merge->source.nparts || nterms == 0)
		return reader->columns[column].nterms;

	/* The largest input stands for all, and its lists are cut into equal shares of their bytes. */
	begin = list_offset(gx_inv_entry(largest, column, 0, NULL));
	wanted = begin + (largest->columns[column].groups - begin) / merge->source.nparts * part;
	for (uint32_t count = nterms - 1; count > 0; count /= 2)
	{
		if (list_offset(gx_inv_entry(largest, column, term + count / 2, NULL)) < wanted)
			term += count - count / 2;
	}
	gx_inv_entry(largest, column, term, &text);
	return gx_inv_find(reader, column, text, false).first;
}

/* Puts every input that has terms in the column on the heap, and returns how many there are. */
static uint32_t
start_terms(Merge *merge, int column, GxInvTermEncoder *encoder)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < merge->ninputs; i++)
	{
		Input *input = &merge->inputs[i];
		const GxInvColumn *described = &input->reader->columns[column];

		gx_inv_note_spelled(encoder, described->spellings);
		if (described->kind == GX_INV_KEY)
			input->key_maps[column] = GX_NEW(uint32_t, described->nterms);
		gx_inv_touch(input->reader, &described->values, 0, input->reader->segment->rows - 1);
		input->term = first_term(merge, input->reader, column, merge->source.part);
		input->end_term = first_term(merge, input->reader, column, merge->source.part + 1);
		merge->heap[count].item = i;
		count += read_term(input, column, &merge->heap[count]);
	}
	gx_inv_sort(merge->heap, count, text_before, merge->inputs);
	return count;
}

/* Stands an input on the first posting of its current term. */
static void
open_list(Input *input, GxInvTermEncoder *encoder)
{
	GxInvSpelling spelling;

	input->run.first_spelling = 0;
	input->nspellings = input->current.implied;
	while (!input->current.implied && gx_inv_spellings_next(&input->current, &spelling))
		input->run.first_spelling =
			gx_inv_offer_spelling(encoder, gx_inv_offered_text(&input->current, spelling)) -
			input->nspellings++;
	gx_inv_cursor_open(&input->cursor, input->reader, input->current.entry);
	input->stretch = (const Stretch *) input->stretches.bytes;
}

static void
source_terms(GxInvSource *source, int column, GxInvTermEncoder *encoder)
{
	Merge *merge = (Merge *) source;
	GxInvKeyed *heap = merge->heap;
	uint32_t count = start_terms(merge, column, encoder);
	uint32_t nterms = 0;

	while (count > 0)
	{
		GxInvText text = merge->inputs[heap[0].item].current.text;
		uint64_t head = heap[0].key;
		uint32_t nlists = 0;

		do
		{
			Input *input = &merge->inputs[heap[0].item];

			open_list(input, encoder);
			merge->lists[nlists] = (GxInvKeyed){next_posting(input, column), heap[0].item};
			nlists += merge->lists[nlists].key != UINT64_MAX;
			if (input->key_maps[column] != NULL)
				input->key_maps[column][input->term] = nterms;
			input->term++;
			if (read_term(input, column, &heap[0]))
				gx_inv_expect(heap[0].key > head ||
							  gx_inv_text_compare(text, input->current.text) < 0);
			else
				heap[0] = heap[--count];
			gx_inv_heap_settle(heap, count, text_before, merge->inputs);
		} while (count > 0 && heap[0].key == head &&
				 gx_inv_tail_compare(merge->inputs[heap[0].item].current.text, text) == 0);

		merge_lists(merge, nlists, column, encoder);
		nterms += gx_inv_encode_term(encoder, text) != GX_INV_END;
	}
}

/* The stretch that holds a row of the output. Rows are asked for in ascending passes. */
static const Stretch *
stretch_of(Merge *merge, uint32_t row)
{
	if (row < merge->stretch->to)
		merge->stretch = (const Stretch *) merge->stretches.bytes;
	while (row >= merge->stretch->to + merge->stretch->count)
		merge->stretch++;
	return merge->stretch;
}

static void
source_values(GxInvSource *source, GxInvField field, GxInvChunk *chunk)
{
	Merge *merge = (Merge *) source;

	for (uint32_t done = 0; done < chunk->count;)
	{
		const Stretch *stretch = stretch_of(merge, chunk->first + done);
		const Input *input = &merge->inputs[stretch->input];
		const GxInvArray *array = gx_inv_field_array(input->reader, field);
		const uint32_t *key_map = field.column >= 0 ? input->key_maps[field.column] : NULL;
		uint32_t row = stretch->from + (chunk->first + done - stretch->to);
		uint32_t end = GX_MIN(stretch->from + stretch->count, row + chunk->count - done);

		gx_inv_touch(input->reader, array, row, end - 1);
		for (; row < end; row++, done++)
		{
			uint64_t value = array->base + gx_inv_code(input->reader, array, row);

			chunk->nulls[done] = gx_inv_null(input->reader, array, row);
			if (key_map != NULL && !chunk->nulls[done])
			{
				gx_inv_expect(value < input->reader->columns[field.column].nterms);
				value = key_map[value];
			}
			chunk->values[done] = value;
		}
	}
}

static uint32_t
source_stored_size(GxInvSource *source, int column, uint32_t row)
{
	Merge *merge = (Merge *) source;
	const Stretch *stretch = stretch_of(merge, row);

	return gx_inv_stored(merge->inputs[stretch->input].reader, column,
						 stretch->from + (row - stretch->to))
		.size;
}

/* The values of a stretch lie one after another. */
static void
source_write_stored(GxInvSource *source, int column, GxSink *out)
{
	const Merge *merge = (Merge *) source;
	const Stretch *stretches = (const Stretch *) merge->stretches.bytes;

	for (size_t i = 0; i < merge->stretches.sink.size / sizeof(Stretch); i++)
	{
		const GxInvReader *reader = merge->inputs[stretches[i].input].reader;
		GxInvText first = gx_inv_stored(reader, column, stretches[i].from);
		GxInvText last = gx_inv_stored(reader, column, stretches[i].from + stretches[i].count - 1);
		const GxBlob *data = &reader->segment->data;
		uint64_t size = last.bytes + last.size - first.bytes;

		gx_sink_write(out, gx_blob_at(data, first.bytes - data->bytes, size), size);
		gx_check_cancel();
	}
}

GxInvSource *
gx_inv_merge_source(const GxSegment *inputs, int count)
{
	const GxInvReader *readers = gx_inv_open(inputs, count);
	Merge *merge = GX_NEW(Merge, 1);

	*merge = (Merge){.source = {gx_inv_schema(readers), 0, source_terms, source_values,
								source_stored_size, source_write_stored},
					 .largest = readers,
					 .inputs = GX_NEW_ZERO(Input, count),
					 .ninputs = count,
					 .heap = GX_NEW(GxInvKeyed, count),
					 .lists = GX_NEW(GxInvKeyed, count)};
	gx_buffer_init(&merge->stretches);
	for (int i = 0; i < count; i++)
	{
		Input *input = &merge->inputs[i];

		input->reader = &readers[i];
		if (inputs[i].data.size > merge->largest->segment->data.size)
			merge->largest = &readers[i];
		input->key_maps = GX_NEW_ZERO(uint32_t *, merge->source.schema.ncolumns);
		gx_buffer_init(&input->stretches);
		gx_buffer_init(&input->occurrences);
		gx_buffer_init(&input->spellings);
	}
	place_rows(merge);
	gx_inv_expect(merge->source.rows > 0);
	return &merge->source;
}

void
gx_inv_merge_part(const GxSegment *inputs, int count, int part, int nparts, GxSink *out)
{
	GxInvSource *source = gx_inv_merge_source(inputs, count);

	source->nparts = nparts;
	source->part = part;
	gx_inv_encode(source, out);
}

void
gx_inv_merge(const GxSegment *inputs, int count, size_t memory, GxSink *out)
{
	gx_inv_merge_part(inputs, count, 0, 1, out);
}
