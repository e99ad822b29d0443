/*
 * segment_merge.c
 *	  Merges graph segments, streaming their rows through a tournament tree.
 *
 * Beyond a block of rows for each input, memory goes to the output's directory (a bit for each
 * row) and, where ids are strings, to eight bytes for each string.
 */
#include "core/graph/segment_write.h"

#define UNUSED_STRING (-1)

typedef struct Input
{
	GxGraphReader reader;
	const uint64_t *dead;
	GxKey *ranks; /* of its strings in the output */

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
	for (uint32_t i = 0; i < input->count && input->ranks != NULL; i++)
		gx_graph_translate(&input->rows[i], footer->schema, input->ranks, footer->strings);
	return true;
}

/* Marks the strings that only dead rows hold. */
static void
find_unused_strings(Input *input)
{
	const GxGraphFooter *footer = &input->reader.footer;

	memset(input->ranks, 0xff, footer->strings * sizeof(GxKey));
	while (refill(input, footer->rows))
		for (uint32_t i = 0; i < input->count; i++)
			for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
				if (gx_graph_is_string(&input->rows[i], footer->schema, column))
					input->ranks[GX_MIN((uint64_t) input->rows[i].key[column],
										footer->strings - 1)] = 0;
	input->next_row = 0;
}

/* Moves to the next string in use. Returns false at the end. */
static bool
next_string(Input *input)
{
	while (input->next_string < input->reader.footer.strings)
		if (input->ranks[input->next_string++] != UNUSED_STRING)
		{
			input->string = gx_graph_string(&input->reader, input->next_string - 1);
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
		input->ranks = GX_NEW_ZERO(GxKey, input->reader.footer.strings);
		if (input->dead != NULL)
			find_unused_strings(input);
		if (next_string(input))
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
		input->ranks[input->next_string - 1] = writer->footer.strings - 1;
		if (!next_string(input))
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
		gx_free(input->ranks);
	}
	gx_graph_writer_finish(writer);
	gx_free(inputs);
}
