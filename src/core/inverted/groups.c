/*
 * groups.c
 *	  Merges the cells that the shares of a request found.
 *
 * Each segment numbers its strings in its own way. So the strings that occur are first ranked
 * together, and the cells are rewritten to hold those ranks. From then on they are only numbers.
 */
#include "core/inverted/groups.h"
#include "core/columns/table.h"
#include "core/inverted/segment/encode.h"
#include "core/inverted/sort.h"

/* So many recent codes are remembered, since cells repeat them. */
#define MEMO_SLOTS 256

/* Cells are merged in a direct table if that has no more than so many slots for each. */
#define SLOTS_PER_CELL 4

typedef struct Memo
{
	const void *source; /* a reader, or a reply's bytes */
	uint64_t code;
	uint32_t input;
	uint32_t number;
} Memo;

/* The cells of one set in one share. */
typedef struct Run
{
	const GxInvShare *share;
	uint64_t *cells;
	uint32_t count;
	uint32_t set;
} Run;

typedef struct Merger
{
	const GxInvRequest *request;
	const GxInvReader *readers;
	const GxInvShare *share; /* whose cells are being rewritten */

	GxHashTable numbers; /* of the strings */
	GxBuffer texts;		 /* a GxInvText for each number */
	Memo *memos;
	GxInvKeyed *order; /* for each rank, the number */
	uint32_t *ranks;   /* for each number */
	uint64_t *places;  /* for each rank, its string in the reply plus one, or 0 */
	GxBuffer bytes;
} Merger;

typedef uint64_t (*Rewrite)(Merger *merger, uint32_t input, uint64_t value);

static bool
is_string(const Merger *merger, uint32_t input)
{
	return gx_inv_origin_is_string(merger->request->group_inputs[input].origin);
}

/* Rewrites each string in some cells: keys that are not NULL, and extremes that have a row. */
GX_GENERIC void
rewrite_strings(Merger *merger, Run run, Rewrite rewrite)
{
	const GxGroupSet *set = &merger->request->sets[run.set];
	size_t width = gx_cell_words(set);
	uint64_t *end = run.cells + run.count * width;

	for (uint32_t i = 0; i < set->nkeys; i++)
		for (uint64_t *cell = run.cells; is_string(merger, set->keys[i]) && cell < end;
			 cell += width)
			if (!gx_cell_key(cell, i).null)
				cell[1 + i] = rewrite(merger, set->keys[i], cell[1 + i]);
	for (uint32_t i = 0; i < set->nmeasures; i++)
	{
		GxMeasure measure = set->measures[i];

		if (!gx_measure_is_extreme(measure.kind) || !is_string(merger, measure.input))
			continue;
		for (uint64_t *total = run.cells + 2 + set->nkeys + i; total < end; total += width)
			if (*total != 0)
				*total = gx_measure_extreme(
					measure.kind,
					rewrite(merger, measure.input, gx_measure_extreme(measure.kind, *total)));
	}
}

static GxInvText
text_of(const Merger *merger, uint32_t input, uint64_t code)
{
	int column = (int) merger->request->group_inputs[input].number;
	GxInvString string = gx_inv_range_end(code);
	const GxInvReader *reader;
	GxInvText text;

	if (merger->readers == NULL)
		return (GxInvText){merger->share->strings + string.offset, string.size};
	reader = &merger->readers[merger->share->segment];
	gx_inv_expect(code < reader->columns[column].nterms);
	(void) gx_inv_entry(reader, column, (uint32_t) code, &text);
	return text;
}

static const GxInvText *
texts_of(const Merger *merger)
{
	return (const GxInvText *) merger->texts.bytes;
}

typedef struct Sought
{
	const GxInvText *texts;
	GxInvText text;
} Sought;

static inline bool
is_text(const void *arg, uint32_t number)
{
	const Sought *sought = arg;

	return gx_inv_text_compare(sought->texts[number], sought->text) == 0;
}

static inline uint64_t
code_to_number(Merger *merger, uint32_t input, uint64_t code)
{
	const void *source = merger->readers == NULL ? (const void *) merger->share->strings
												 : &merger->readers[merger->share->segment];
	Memo *memo = &merger->memos[code % MEMO_SLOTS];
	Sought sought;
	uint64_t hash;

	if (memo->source == source && memo->code == code && memo->input == input)
		return memo->number;
	*memo = (Memo){source, code, input};
	sought = (Sought){texts_of(merger), text_of(merger, input, code)};
	hash = gx_inv_text_hash(sought.text, gx_inv_head(sought.text.bytes, sought.text.size));
	if (!gx_hash_find(&merger->numbers, (uint32_t) hash, is_text, &sought, &memo->number))
		gx_sink_write(&merger->texts.sink, &sought.text, sizeof(GxInvText));
	return memo->number;
}

static inline uint64_t
number_to_rank(Merger *merger, uint32_t input, uint64_t number)
{
	return merger->ranks[number];
}

/* Strings enter the reply when first used, so that it has none that only lost a comparison. */
static inline uint64_t
rank_to_string(Merger *merger, uint32_t input, uint64_t rank)
{
	GxInvText text = texts_of(merger)[merger->order[rank].item];

	if (merger->places[rank] == 0)
	{
		gx_inv_check_reply_size(merger->bytes.sink.size + text.size);
		merger->places[rank] =
			1 + gx_inv_string_end((GxInvString){(uint32_t) merger->bytes.sink.size, text.size});
		gx_sink_write(&merger->bytes.sink, text.bytes, text.size);
	}
	return merger->places[rank] - 1;
}

static bool
text_before(void *texts, uint32_t one, uint32_t other)
{
	return gx_inv_text_compare(((GxInvText *) texts)[one], ((GxInvText *) texts)[other]) < 0;
}

static void
rank_strings(Merger *merger, const Run *runs, size_t nruns)
{
	uint32_t count;

	merger->memos = GX_NEW_ZERO(Memo, MEMO_SLOTS);
	gx_hash_grow(&merger->numbers);
	for (const Run *run = runs; run < runs + nruns; run++)
	{
		merger->share = run->share;
		rewrite_strings(merger, *run, code_to_number);
		gx_check_cancel();
	}
	count = merger->numbers.count;
	merger->order = GX_NEW(GxInvKeyed, count);
	merger->ranks = GX_NEW(uint32_t, count);
	merger->places = GX_NEW_ZERO(uint64_t, count);
	for (uint32_t i = 0; i < count; i++)
		merger->order[i] =
			(GxInvKeyed){gx_inv_head(texts_of(merger)[i].bytes, texts_of(merger)[i].size), i};
	gx_inv_sort(merger->order, count, text_before, merger->texts.bytes);
	for (uint32_t i = 0; i < count; i++)
		merger->ranks[merger->order[i].item] = i;
	for (const Run *run = runs; run < runs + nruns; run++)
		rewrite_strings(merger, *run, number_to_rank);
}

static void
find_runs(const GxInvRequest *request, const GxInvShare *share, GxBuffer *runs)
{
	for (uint64_t *cell = share->cells; cell < share->cells + share->nwords;)
	{
		Run run = {share, cell, 0, gx_cell_set(cell)};
		uint32_t width = gx_cell_words(&request->sets[run.set]);

		for (; cell < share->cells + share->nwords && gx_cell_set(cell) == run.set; cell += width)
			run.count++;
		gx_sink_write(&runs->sink, &run, sizeof(run));
	}
}

/* Lays out a table for all the cells of a set. */
static GxGroupLayout
lay_out(const GxInvRequest *request, uint32_t number, const Run *runs, size_t nruns)
{
	const GxGroupSet *set = &request->sets[number];
	size_t width = gx_cell_words(set);
	GxInterval ranges[GX_GROUP_MAX_INPUTS] = {{0}};
	uint64_t count = 0;

	for (const Run *run = runs; run < runs + nruns; run++)
	{
		if (run->set != number)
			continue;
		count += run->count;
		for (uint32_t i = 0; i < set->nkeys; i++)
		{
			GxInterval range = ranges[set->keys[i]];

			for (size_t cell = 0; cell < run->count; cell++)
			{
				GxGroupValue key = gx_cell_key(run->cells + cell * width, i);

				range = gx_hull(range, key.null ? gx_null() : gx_exactly(key.ordinal));
			}
			ranges[set->keys[i]] = range;
		}
	}
	return gx_group_layout(request->sets, number, ranges,
						   GX_MIN(count, request->header.budget) * SLOTS_PER_CELL);
}

/* Appends the cells of a set that has several runs, in order. */
static uint32_t
merge_runs(GxGroupLayout layout, const Run *runs, size_t nruns, GxBuffer *reply)
{
	GxGroupTable table;
	uint32_t count;

	gx_group_table_init(&table, &layout);
	for (const Run *run = runs; run < runs + nruns; run++, gx_check_cancel())
		for (size_t i = 0; run->set == layout.number && i < run->count; i++)
			gx_group_table_add_cell(&table, run->cells + i * gx_cell_words(&layout.set));
	count = layout.nslots > 0 ? gx_group_table_cells(&table, reply) : table.hash.count;
	if (layout.nslots == 0)
		gx_sort_cells(&layout.set, table.words, count, reply);
	gx_group_table_free(&table);
	return count;
}

/* Appends a set's cells to the reply, and returns how many there are. */
static uint32_t
merge_set(Merger *merger, uint32_t number, const Run *runs, size_t nruns, GxBuffer *reply)
{
	size_t start = reply->sink.size;
	Run all = {.set = number};
	size_t found = 0;

	for (const Run *run = runs; run < runs + nruns; run++)
		if (run->set == number && found++ == 0)
			all = *run;
	if (found > 1)
		all.count = merge_runs(lay_out(merger->request, number, runs, nruns), runs, nruns, reply);
	else
		gx_sort_cells(&merger->request->sets[number], all.cells, all.count, reply);
	all.cells = (uint64_t *) (reply->bytes + start);
	rewrite_strings(merger, all, rank_to_string);
	return all.count;
}

static void
free_merger(Merger *merger)
{
	void *parts[] = {merger->numbers.slots, merger->texts.bytes, merger->memos,		 merger->order,
					 merger->ranks,			merger->places,		 merger->bytes.bytes};

	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		gx_free(parts[i]);
}

bool
gx_inv_merge_groups(const GxInvRequest *request, const GxInvReader *readers,
					const GxInvShare *shares, size_t nshares, GxBuffer *reply, GxInvReply *header)
{
	Merger merger = {request, readers};
	size_t start = reply->sink.size;
	bool strings = false;
	uint64_t ncells = 0;
	GxBuffer runs;
	size_t nruns;

	gx_buffer_init(&runs);
	gx_buffer_init(&merger.texts);
	gx_buffer_init(&merger.bytes);
	for (size_t i = 0; i < nshares; i++)
		find_runs(request, &shares[i], &runs);
	nruns = runs.sink.size / sizeof(Run);
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		strings |= is_string(&merger, i);
	if (strings)
		rank_strings(&merger, (const Run *) runs.bytes, nruns);
	for (uint32_t i = 0; i < request->nsets && ncells <= request->header.budget; i++)
		ncells += merge_set(&merger, i, (const Run *) runs.bytes, nruns, reply);
	if (ncells <= request->header.budget)
	{
		gx_inv_check_reply_size(reply->sink.size + merger.bytes.sink.size);
		header->nwords = (uint32_t) ((reply->sink.size - start) / sizeof(uint64_t));
		header->nbytes = (uint32_t) merger.bytes.sink.size;
		gx_sink_write(&reply->sink, merger.bytes.bytes, merger.bytes.sink.size);
	}
	gx_free(runs.bytes);
	free_merger(&merger);
	return ncells <= request->header.budget;
}
