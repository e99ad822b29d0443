/*
 * merge.h
 *	  The inputs of a merge of graph segments, whole or in parts.
 */
#ifndef GX_CORE_GRAPH_SEGMENT_MERGE_H
#define GX_CORE_GRAPH_SEGMENT_MERGE_H

#include "core/graph/segment/write.h"

/* Where the ranks of 64 strings start, and the least. Their width is their number of words. */
typedef struct GxRankGroup
{
	uint32_t word;
	uint32_t base;
} GxRankGroup;

/* The ranks that some of an input's strings have in the output. They ascend, so they pack well. */
typedef struct GxRanks
{
	uint32_t first;			   /* of those strings, in the input */
	uint32_t base;			   /* to add to each rank */
	const GxRankGroup *groups; /* followed by one that says where the words end */
	const uint64_t *words;
} GxRanks;

typedef struct GxGraphInput
{
	GxGraphReader reader;
	const uint64_t *dead;
	GxRanks *ranks; /* in order */
	uint32_t nranks;

	/* The strings or rows that a step has yet to read. */
	uint32_t next;
	uint32_t end;

	uint32_t leaf; /* its node in the tournament */

	/* The live rows of the current block. */
	uint32_t at;
	uint32_t count;
	GxGraphRow rows[GX_GRAPH_BLOCK_ROWS];
	GxIncludedRow *included; /* theirs; NULL if the segment has no such columns */
} GxGraphInput;

/* merge.c */
extern GxGraphInput *gx_graph_inputs_open(const GxSegment *segments, int count);

/* Decodes the next live rows, with the output's ranks if known. False if there are none. */
extern bool gx_graph_input_read(GxGraphInput *input);

/* Writes the rows from next to end of every input, which have both ends, in order. */
extern void gx_graph_merge_edges(GxGraphInput *inputs, int count, GxGraphWriter *writer);

/* Writes every input's rows that lack an end. */
extern void gx_graph_copy_dangling(GxGraphInput *inputs, int count, GxGraphWriter *writer);

/* ranks.c */

/* Writes the union of the strings from next to end that live rows hold, and sets ranks for them. */
extern void gx_graph_merge_strings(GxGraphInput *inputs, int count, GxGraphWriter *writer);

/* The output's rank for a string of an input. */
extern GxKey gx_graph_output_rank(const GxGraphInput *input, GxKey stored);

#endif
