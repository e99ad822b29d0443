/*
 * parts.c
 *	  Merges graph segments in parts, each with an equal share of the strings or of the rows.
 *
 * A part is a segment of its own, followed by a trailer. A part of the dictionary has no rows, and
 * its trailer has the ranks of each input's strings. A part of the rows has no dictionary, and all
 * but the last hold whole blocks, so that joining them only copies.
 */
#include "core/graph/segment/merge.h"

/* Where a part of the dictionary keeps an input's GxRanks. */
typedef struct StoredRanks
{
	uint64_t first;
	uint64_t groups;
	uint64_t words;
} StoredRanks;

/* Ends a part. */
typedef struct Trailer
{
	uint64_t size; /* of its segment */
	uint64_t seen; /* as in its writer */
} Trailer;

/* A string or an edge of an input. */
typedef struct Item
{
	const GxGraphInput *input;
	uint32_t number;
} Item;

/* Returns a number with the sign of a less b. */
typedef int (*Order)(Item a, Item b);

static int
by_string(Item a, Item b)
{
	return gx_graph_string_compare(gx_graph_string(&a.input->reader, a.number),
								   gx_graph_string(&b.input->reader, b.number));
}

static GxKey
key_of(Item edge, GxGraphColumn column)
{
	const GxGraphBlock *block =
		gx_graph_block(&edge.input->reader, edge.number / GX_GRAPH_BLOCK_ROWS);
	GxKey key = gx_graph_block_row(block, edge.number % GX_GRAPH_BLOCK_ROWS).key[column];

	return edge.input->reader.footer.schema.strings >> column & 1
			   ? gx_graph_output_rank(edge.input, key)
			   : key;
}

static int
by_column(Item a, Item b, GxGraphColumn column)
{
	GxKey left = key_of(a, column);
	GxKey right = key_of(b, column);

	return (left > right) - (left < right);
}

static int
by_source(Item a, Item b)
{
	return by_column(a, b, GX_SOURCE);
}

static int
by_ends(Item a, Item b)
{
	int order = by_source(a, b);

	return order != 0 ? order : by_column(a, b, GX_TARGET);
}

/* The first of an input's items from low to high that is not before the pivot. */
static uint32_t
search(const GxGraphInput *input, uint32_t low, uint32_t high, Item pivot, Order order,
	   bool ties_before)
{
	while (low < high)
	{
		uint32_t middle = low + (high - low) / 2;

		if (order((Item){input, middle}, pivot) < (int) ties_before)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The item at a place among those from next to end, taken input by input. */
static Item
item_at(const GxGraphInput *input, uint64_t place)
{
	for (; place >= input->end - input->next; input++)
		place -= input->end - input->next;
	return (Item){input, input->next + (uint32_t) place};
}

/*
 * Finds the item that has rank others before it, among the total that lie below each input's end.
 * Ties go by input. Sets cuts to the number of those others in each input.
 */
static Item
select_item(GxGraphInput *inputs, int count, uint64_t total, uint64_t rank, Order order,
			uint32_t *cuts)
{
	for (uint64_t round = 1;; round++)
	{
		Item pivot = item_at(inputs, gx_mix(round) % total);
		uint64_t before = 0;

		gx_check_cancel();
		for (int i = 0; i < count; i++)
		{
			const GxGraphInput *input = &inputs[i];

			cuts[i] = input == pivot.input ? pivot.number
										   : search(input, input->next, input->end, pivot, order,
													input < pivot.input);
			before += cuts[i] - input->next;
		}
		if (before == rank)
			return pivot;
		for (int i = 0; i < count; i++)
			if (before > rank)
				inputs[i].end = cuts[i];
			else
				inputs[i].next = cuts[i] + (&inputs[i] == pivot.input);
		total = before > rank ? before : total - before - 1;
		rank -= before > rank ? 0 : before + 1;
	}
}

/* Gives each input all its strings, or all its edges, in cuts too, and returns their total. */
static uint64_t
take_all(GxGraphInput *inputs, int count, bool strings, uint32_t *cuts)
{
	uint64_t total = 0;

	for (int i = 0; i < count; i++)
	{
		inputs[i].next = 0;
		inputs[i].end = strings ? inputs[i].reader.footer.strings : inputs[i].reader.footer.edges;
		total += cuts[i] = inputs[i].end;
	}
	return total;
}

/* Finds where a part of the dictionary starts in each input. Equal strings stay together. */
static uint32_t *
cut_strings(GxGraphInput *inputs, int count, int part, int nparts)
{
	uint32_t *cuts = GX_NEW(uint32_t, count);
	uint64_t total = take_all(inputs, count, true, cuts);
	uint64_t rank = total * part / nparts;
	Item first;

	if (rank == total)
		return cuts;
	first = select_item(inputs, count, total, rank, by_string, cuts);
	for (int i = 0; i < count; i++)
		cuts[i] = search(&inputs[i], 0, cuts[i], first, by_string, false);
	return cuts;
}

/*
 * The same for a part of the rows. Tells a writer, if any, about its first source's earlier rows.
 */
static uint32_t *
cut_edges(GxGraphInput *inputs, int count, int part, int nparts, GxGraphWriter *writer)
{
	uint32_t *cuts = GX_NEW(uint32_t, count);
	uint64_t total = take_all(inputs, count, false, cuts);
	uint64_t rank = total * part / nparts / GX_GRAPH_BLOCK_ROWS * GX_GRAPH_BLOCK_ROWS;
	Item first;

	if (part == nparts || total == 0)
		return cuts;
	first = select_item(inputs, count, total, rank, by_ends, cuts);
	for (int i = 0; writer != NULL && i < count; i++)
		writer->degree += cuts[i] - search(&inputs[i], 0, cuts[i], first, by_source, false);
	if (writer != NULL)
		writer->source = key_of(first, GX_SOURCE);
	return cuts;
}

static void
take_between(GxGraphInput *inputs, int count, uint32_t *begin, uint32_t *end)
{
	for (int i = 0; i < count; i++)
	{
		inputs[i].next = begin[i];
		inputs[i].end = end[i];
	}
	gx_free(begin);
	gx_free(end);
}

/* Writes the ranks that merging gave each input, and then where they are. */
static void
write_ranks(const GxGraphInput *inputs, int count, GxSink *out)
{
	StoredRanks *stored = GX_NEW(StoredRanks, count);

	for (int i = 0; i < count; i++)
	{
		const GxRanks *ranks = inputs[i].ranks;
		size_t ngroups = GX_CEIL_DIV(inputs[i].end - ranks->first, 64);

		stored[i] = (StoredRanks){.first = ranks->first, .groups = out->size};
		gx_sink_write(out, ranks->groups, (ngroups + 1) * sizeof(GxRankGroup));
		stored[i].words = out->size;
		gx_sink_write(out, ranks->words, ranks->groups[ngroups].word * sizeof(uint64_t));
	}
	gx_sink_write(out, stored, count * sizeof(StoredRanks));
	gx_free(stored);
}

void
gx_graph_prepare_part(const GxSegment *segments, int count, int part, int nparts, GxSink *out)
{
	GxGraphInput *inputs = gx_graph_inputs_open(segments, count);
	GxGraphWriter *writer = gx_graph_writer_begin(gx_graph_layout(&inputs->reader.footer), out);
	uint32_t *begin = cut_strings(inputs, count, part, nparts);
	Trailer trailer = {0};

	take_between(inputs, count, begin, cut_strings(inputs, count, part + 1, nparts));
	gx_graph_merge_strings(inputs, count, writer);
	gx_graph_writer_finish(writer);
	trailer.size = out->size;
	write_ranks(inputs, count, out);
	gx_sink_write(out, &trailer, sizeof(trailer));
}

static const Trailer *
trailer_of(const GxBlob *part)
{
	return (const Trailer *) (part->bytes + part->size) - 1;
}

static GxGraphPart
open_part(const GxBlob *part)
{
	const Trailer *trailer = trailer_of(part);

	return (GxGraphPart){part->bytes, (const GxGraphFooter *) (part->bytes + trailer->size) - 1,
						 (int) trailer->seen};
}

/* Points the inputs at their ranks in the parts of the dictionary. */
static void
load_ranks(GxGraphInput *inputs, int count, const GxSegment *prepared, int nparts)
{
	GxRanks *ranks = GX_NEW(GxRanks, (size_t) count * nparts);
	uint32_t base = 0;

	for (int part = 0; part < nparts; part++)
	{
		const GxBlob *blob = &prepared[part].data;
		const StoredRanks *stored = (const StoredRanks *) trailer_of(blob) - count;

		for (int i = 0; i < count; i++)
		{
			inputs[i].ranks = ranks + (size_t) i * nparts;
			inputs[i].ranks[inputs[i].nranks++] =
				(GxRanks){(uint32_t) stored[i].first, base,
						  (const GxRankGroup *) (blob->bytes + stored[i].groups),
						  (const uint64_t *) (blob->bytes + stored[i].words)};
		}
		base += open_part(blob).footer->strings;
	}
}

void
gx_graph_merge_part(const GxSegment *segments, int count, int part, int nparts, GxSink *out)
{
	GxGraphInput *inputs = gx_graph_inputs_open(segments, count);
	GxGraphWriter *writer = gx_graph_writer_begin(gx_graph_layout(&inputs->reader.footer), out);
	Trailer trailer;
	uint32_t *begin;

	if (gx_graph_has_strings(&writer->footer))
		load_ranks(inputs, count, segments + count, nparts);
	begin = cut_edges(inputs, count, part, nparts, writer);
	take_between(inputs, count, begin, cut_edges(inputs, count, part + 1, nparts, NULL));
	gx_graph_merge_edges(inputs, count, writer);
	if (part == nparts - 1)
		gx_graph_copy_dangling(inputs, count, writer);
	trailer.seen = gx_graph_writer_finish(writer);
	trailer.size = out->size;
	gx_sink_write(out, &trailer, sizeof(trailer));
}

void
gx_graph_join_parts(const GxSegment *segments, int count, const GxBlob *parts, int nparts,
					GxSink *out)
{
	GxGraphPart *strings = GX_NEW(GxGraphPart, nparts);
	GxGraphPart *rows = GX_NEW(GxGraphPart, nparts);

	for (int part = 0; part < nparts; part++)
	{
		strings[part] = open_part(&segments[count + part].data);
		rows[part] = open_part(&parts[part]);
	}
	gx_graph_write_joined(strings, rows, nparts, out);
	gx_free(rows);
	gx_free(strings);
}
