/*
 * merge.c
 *	  Merges graph segments, streaming their rows through a tournament tree.
 *
 * Beyond a block of rows for each input, memory goes to the output's directory: a bit for each row.
 */
#include "core/graph/segment/merge.h"

/* A player in the tournament: an input and the ends of its current row, as unsigned keys. */
typedef struct Player
{
	uint64_t source;
	uint64_t target;
	uint64_t input;
} Player;

GxGraphInput *
gx_graph_inputs_open(const GxSegment *segments, int count)
{
	GxGraphInput *inputs = GX_NEW(GxGraphInput, count);

	for (int i = 0; i < count; i++)
	{
		memset(&inputs[i], 0, offsetof(GxGraphInput, rows));
		gx_graph_open(&inputs[i].reader, &segments[i]);
		inputs[i].dead = gx_segment_dead(&segments[i]);
		inputs[i].included = inputs[i].reader.footer.included.count > 0
								 ? GX_NEW(GxIncludedRow, GX_GRAPH_BLOCK_ROWS)
								 : NULL;
	}
	return inputs;
}

static void
translate_rows(GxGraphInput *input)
{
	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
		for (uint32_t i = 0; i < input->count; i++)
			if (gx_graph_is_string(&input->rows[i], input->reader.footer.schema, column))
				input->rows[i].key[column] =
					gx_graph_output_rank(input, input->rows[i].key[column]);
	for (int column = 0; column < input->reader.footer.included.count; column++)
		for (uint32_t i = 0; i < input->count; i++)
			if (gx_included_is_string(&input->included[i], input->reader.footer.included, column))
				input->included[i].values[column] =
					gx_graph_output_rank(input, input->included[i].values[column]);
}

static void
keep_row(GxGraphInput *input, uint32_t number)
{
	if (input->included != NULL)
		input->included[input->count] = input->included[number];
	input->rows[input->count++] = input->rows[number];
}

static inline void
copy_row(const GxGraphInput *input, uint32_t number, GxGraphWriter *writer)
{
	if (input->included != NULL)
		writer->included[writer->waiting] = input->included[number];
	gx_graph_write_row(writer, &input->rows[number]);
}

bool
gx_graph_input_read(GxGraphInput *input)
{
	input->at = input->count = 0;
	while (input->count == 0 && input->next < input->end)
	{
		uint32_t first = input->next;
		uint32_t count =
			GX_MIN(input->end - first, GX_GRAPH_BLOCK_ROWS - first % GX_GRAPH_BLOCK_ROWS);

		gx_graph_read(&input->reader, first, count, input->rows);
		if (input->included != NULL)
			gx_graph_read_included(&input->reader, first, count, input->included);
		input->next += count;
		if (input->dead == NULL)
			input->count = count;
		else
			for (uint32_t i = 0; i < count; i++)
				if (!gx_bit_test(input->dead, first + i))
					keep_row(input, i);
	}
	if (input->nranks > 0)
		translate_rows(input);
	return input->count > 0;
}

static inline Player
player_of(const GxGraphInput *inputs, uint64_t input)
{
	const GxKey *key = inputs[input].rows[inputs[input].at].key;
	const uint64_t sign = (uint64_t) 1 << 63;

	return (Player){(uint64_t) key[GX_SOURCE] ^ sign, (uint64_t) key[GX_TARGET] ^ sign, input};
}

/* Leaves the lesser of two players in *winner. Has no branch, since neither is the likelier. */
static inline void
play(Player *winner, Player *loser)
{
	uint64_t swap = -(uint64_t) (((unsigned __int128) loser->source << 64 | loser->target) <
								 ((unsigned __int128) winner->source << 64 | winner->target));
	Player change = {(winner->source ^ loser->source) & swap,
					 (winner->target ^ loser->target) & swap,
					 (winner->input ^ loser->input) & swap};

	*winner = (Player){winner->source ^ change.source, winner->target ^ change.target,
					   winner->input ^ change.input};
	*loser = (Player){loser->source ^ change.source, loser->target ^ change.target,
					  loser->input ^ change.input};
}

/* Plays out the subtree at node, whose leaves are count to 2 * count - 1. Returns the winner. */
static Player
play_subtree(const GxGraphInput *inputs, const int *playing, Player *losers, int count, int node)
{
	Player winner;

	if (node >= count)
		return player_of(inputs, playing[node - count]);
	winner = play_subtree(inputs, playing, losers, count, 2 * node);
	losers[node] = play_subtree(inputs, playing, losers, count, 2 * node + 1);
	play(&winner, &losers[node]);
	return winner;
}

/* Writes rows in order until one of the playing inputs has none left, and returns its place. */
static int
merge_until_exhausted(GxGraphInput *inputs, const int *playing, int count, Player *losers,
					  GxGraphWriter *writer)
{
	Player winner = play_subtree(inputs, playing, losers, count, 1);

	for (int place = 0; place < count; place++)
		inputs[playing[place]].leaf = count + place;
	for (;;)
	{
		GxGraphInput *input = &inputs[winner.input];

		copy_row(input, input->at++, writer);
		if (input->at == input->count && !gx_graph_input_read(input))
			return (int) input->leaf - count;
		winner = player_of(inputs, winner.input);
		for (uint32_t node = input->leaf / 2; node > 0; node /= 2)
			play(&winner, &losers[node]);
	}
}

void
gx_graph_merge_edges(GxGraphInput *inputs, int count, GxGraphWriter *writer)
{
	Player *losers = GX_NEW(Player, count);
	int *playing = GX_NEW(int, count);
	int left = 0;

	for (int i = 0; i < count; i++)
		if (gx_graph_input_read(&inputs[i]))
			playing[left++] = i;
	for (; left > 0; left--)
	{
		int place = merge_until_exhausted(inputs, playing, left, losers, writer);

		playing[place] = playing[left - 1];
	}
	gx_free(playing);
	gx_free(losers);
}

void
gx_graph_copy_dangling(GxGraphInput *inputs, int count, GxGraphWriter *writer)
{
	for (GxGraphInput *input = inputs; input < inputs + count; input++)
	{
		input->next = input->reader.footer.edges;
		input->end = input->reader.footer.rows;
		while (gx_graph_input_read(input))
			for (uint32_t i = 0; i < input->count; i++)
				copy_row(input, i, writer);
	}
}

void
gx_graph_merge(const GxSegment *segments, int count, size_t memory, GxSink *out)
{
	GxGraphInput *inputs = gx_graph_inputs_open(segments, count);
	GxGraphWriter *writer = gx_graph_writer_begin(gx_graph_layout(&inputs->reader.footer), out);

	for (int i = 0; i < count; i++)
		inputs[i].end = inputs[i].reader.footer.strings;
	if (gx_graph_has_strings(&writer->footer))
		gx_graph_merge_strings(inputs, count, writer);
	for (int i = 0; i < count; i++)
	{
		inputs[i].next = 0;
		inputs[i].end = inputs[i].reader.footer.edges;
	}
	gx_graph_merge_edges(inputs, count, writer);
	gx_graph_copy_dangling(inputs, count, writer);
	gx_graph_writer_finish(writer);
	gx_free(inputs);
}
