/*
 * segment_merge.c
 *	  Merges graph segments, streaming their rows through a tournament tree.
 *
 * Beyond a block of rows for each input, memory goes to the output's directory (a bit for each
 * row) and, where ids are strings, to eight bytes for each string of the output and about one for
 * each string of an input.
 */
#include "core/graph/segment_write.h"

/* Where the ranks of 64 strings start, and the least of them. Their width is their number of words.
 */
typedef struct RankGroup
{
	uint32_t word;
	uint32_t base;
} RankGroup;

/* The ranks that an input's strings have in the output. They ascend, so they pack well. */
typedef struct Ranks
{
	GxBuffer groups;
	GxBuffer words;
	uint32_t waiting[64];
} Ranks;

typedef struct Input
{
	GxGraphReader reader;
	const uint64_t *dead;
	uint64_t *used; /* a bit for each string that a live row holds; NULL if no row is dead */
	Ranks ranks;

	uint32_t next_string;
	GxGraphString string;

	uint32_t next_row; /* the first that is not decoded yet */
	uint32_t at;
	uint32_t count;
	GxGraphRow rows[GX_GRAPH_BLOCK_ROWS];
} Input;

/* A player in the tournament: an input and the ends of its current row. */
typedef struct Player
{
	GxKey key[2];
	Input *input;
} Player;

/* Packs the waiting ranks, of which there are count. */
static void
pack_ranks(Ranks *ranks, uint32_t count)
{
	RankGroup group = {(uint32_t) (ranks->words.sink.size / 8), ranks->waiting[0]};
	int width = gx_bit_width(ranks->waiting[count - 1] - group.base);
	uint64_t *words = memset(gx_buffer_extend(&ranks->words, width * 8), 0, width * 8);

	for (uint32_t i = 0; i < count; i++)
		gx_bits_put(words, i * width, width, ranks->waiting[i] - group.base);
	gx_sink_write(&ranks->groups.sink, &group, sizeof(group));
}

/* Notes the rank of an input's next string. */
static void
pass_string(Input *input, uint32_t rank)
{
	Ranks *ranks = &input->ranks;
	uint32_t waiting = input->next_string++ % 64 + 1;

	ranks->waiting[waiting - 1] = rank;
	if (waiting == 64 || input->next_string == input->reader.footer.strings)
		pack_ranks(ranks, waiting);
	if (input->next_string == input->reader.footer.strings)
		gx_sink_write(&ranks->groups.sink, &(RankGroup){(uint32_t) (ranks->words.sink.size / 8)},
					  sizeof(RankGroup));
}

static uint32_t
checked_rank(const Input *input, GxKey rank)
{
	if ((uint64_t) rank >= input->reader.footer.strings)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment refers to a string that it lacks");
	return (uint32_t) rank;
}

static GxKey
output_rank(const Input *input, GxKey stored)
{
	uint32_t rank = checked_rank(input, stored);
	const RankGroup *group = (const RankGroup *) input->ranks.groups.bytes + rank / 64;
	int width = (int) (group[1].word - group->word);

	return group->base +
		   (GxKey) gx_bits_get((const uint64_t *) input->ranks.words.bytes + group->word,
							   rank % 64 * width, width);
}

/* Decodes the next live rows before limit. Returns false if there are none. */
static bool
refill(Input *input, uint32_t limit)
{
	input->at = input->count = 0;
	while (input->count == 0 && input->next_row < limit)
	{
		uint32_t first = input->next_row;
		uint32_t count = GX_MIN(limit - first, GX_GRAPH_BLOCK_ROWS - first % GX_GRAPH_BLOCK_ROWS);

		gx_graph_read(&input->reader, first, count, input->rows);
		input->next_row += count;
		if (input->dead == NULL)
			input->count = count;
		else
			for (uint32_t i = 0; i < count; i++)
				if (!gx_bit_test(input->dead, first + i))
					input->rows[input->count++] = input->rows[i];
	}
	return input->count > 0;
}

/* The same, with the output's ranks. */
static bool
refill_translated(Input *input, uint32_t limit)
{
	const GxGraphFooter *footer = &input->reader.footer;

	if (!refill(input, limit))
		return false;
	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
		for (uint32_t i = 0; i < input->count && footer->schema.strings != 0; i++)
			if (gx_graph_is_string(&input->rows[i], footer->schema, column))
				input->rows[i].key[column] = output_rank(input, input->rows[i].key[column]);
	return true;
}

static void
find_used_strings(Input *input)
{
	const GxGraphFooter *footer = &input->reader.footer;

	input->used = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(footer->strings));
	while (refill(input, footer->rows))
		for (uint32_t i = 0; i < input->count; i++)
			for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
				if (gx_graph_is_string(&input->rows[i], footer->schema, column))
					gx_bit_set(input->used, checked_rank(input, input->rows[i].key[column]));
	input->next_row = 0;
}

/* Reads the next string in use, giving rank to those that it skips. Returns false at the end. */
static bool
next_string(Input *input, uint32_t rank)
{
	for (; input->next_string < input->reader.footer.strings; pass_string(input, rank))
		if (input->used == NULL || gx_bit_test(input->used, input->next_string))
		{
			input->string = gx_graph_string(&input->reader, input->next_string);
			return true;
		}
	return false;
}

static void
sift_down(Input **heap, int count, int at)
{
	for (int child; (child = 2 * at + 1) < count; at = child)
	{
		Input *parent = heap[at];

		if (child + 1 < count &&
			gx_graph_string_compare(heap[child + 1]->string, heap[child]->string) < 0)
			child++;
		if (gx_graph_string_compare(parent->string, heap[child]->string) <= 0)
			break;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Writes the union of the dictionaries, and gives each input its strings' new ranks. */
static void
merge_strings(Input *inputs, int count, GxGraphWriter *writer)
{
	Input **heap = GX_NEW(Input *, count);
	GxGraphString last = {NULL, 0};
	int size = 0;

	for (Input *input = inputs; input < inputs + count; input++)
	{
		if (input->reader.footer.strings == 0)
			continue;
		gx_buffer_init(&input->ranks.groups);
		gx_buffer_init(&input->ranks.words);
		if (input->dead != NULL)
			find_used_strings(input);
		if (next_string(input, 0))
			heap[size++] = input;
	}
	for (int at = size / 2 - 1; at >= 0; at--)
		sift_down(heap, size, at);
	while (size > 0)
	{
		Input *input = heap[0];

		if (last.bytes == NULL || gx_graph_string_compare(last, input->string) != 0)
			gx_graph_write_string(writer, input->string);
		last = input->string;
		pass_string(input, writer->footer.strings - 1);
		if (!next_string(input, writer->footer.strings - 1))
			heap[0] = heap[--size];
		sift_down(heap, size, 0);
		gx_check_cancel();
	}
	gx_free(heap);
}

static void
take_row(Player *player)
{
	memcpy(player->key, player->input->rows[player->input->at].key, sizeof(player->key));
}

/* Plays out the subtree at node, whose leaves are count to 2 * count - 1. Returns the winner. */
static int
play(const Player *players, int *losers, int count, int node)
{
	int left;
	int right;
	bool right_wins;

	if (node >= count)
		return node - count;
	left = play(players, losers, count, 2 * node);
	right = play(players, losers, count, 2 * node + 1);
	right_wins = gx_graph_row_before(players[right].key, players[left].key);
	losers[node] = right_wins ? left : right;
	return right_wins ? right : left;
}

/* Writes rows in order until a player has no edge left, and returns that player. */
static int
merge_until_exhausted(Player *players, int *losers, int count, GxGraphWriter *writer)
{
	for (int winner = play(players, losers, count, 1);;)
	{
		Input *input = players[winner].input;

		gx_graph_write_row(writer, &input->rows[input->at++]);
		if (input->at == input->count && !refill_translated(input, input->reader.footer.edges))
			return winner;
		take_row(&players[winner]);
		for (int node = (winner + count) / 2; node > 0; node /= 2)
		{
			int other = losers[node];
			int swap =
				(other ^ winner) & -gx_graph_row_before(players[other].key, players[winner].key);

			losers[node] = other ^ swap;
			winner ^= swap;
		}
	}
}

static void
merge_edges(Input *inputs, int count, GxGraphWriter *writer)
{
	Player *players = GX_NEW(Player, count);
	int *losers = GX_NEW(int, count);
	int playing = 0;

	for (Input *input = inputs; input < inputs + count; input++)
		if (refill_translated(input, input->reader.footer.edges))
		{
			players[playing].input = input;
			take_row(&players[playing++]);
		}
	for (; playing > 0; playing--)
		players[merge_until_exhausted(players, losers, playing, writer)] = players[playing - 1];
	gx_free(losers);
	gx_free(players);
}

void
gx_graph_merge(const GxSegment *segments, int count, size_t memory, GxSink *out)
{
	Input *inputs = GX_NEW_ZERO(Input, count);
	GxGraphWriter *writer;

	for (int i = 0; i < count; i++)
	{
		gx_graph_open(&inputs[i].reader, &segments[i]);
		inputs[i].dead = gx_segment_dead(&segments[i]);
	}
	writer = gx_graph_writer_begin(inputs[0].reader.footer.schema, out);
	merge_strings(inputs, count, writer);
	merge_edges(inputs, count, writer);
	for (Input *input = inputs; input < inputs + count; input++)
	{
		while (refill_translated(input, input->reader.footer.rows))
			for (uint32_t i = 0; i < input->count; i++)
				gx_graph_write_row(writer, &input->rows[i]);
		gx_free(input->used);
		gx_free(input->ranks.groups.bytes);
		gx_free(input->ranks.words.bytes);
	}
	gx_graph_writer_finish(writer);
	gx_free(inputs);
}
