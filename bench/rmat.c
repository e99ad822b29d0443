/*
 * rmat.c
 *	  Writes a reproducible R-MAT graph as the files of a table.
 *
 *	rmat SCALE SKEW SEED TABLE_FILE [weighted]
 *
 * The graph has 2^SCALE vertices and 16 draws for each; SKEW is the percentage of draws that take
 * the top-left quadrant. Each edge appears once, as two int4 with the smaller first, and if
 * weighted a third from 1 to 255. The random numbers are SplitMix64's, so any thread can jump to
 * any draw.
 */
#include <stdio.h>
#include <stdlib.h>

#include "rmat_table.h"
#include "unit/unit.h"

#define BUCKETS 256
#define DIGIT_BITS 11
#define CHUNKS 64
#define GOLDEN_GAMMA 0x9E3779B97F4A7C15ull

static int scale;
static unsigned skew;
static uint64_t seed;
static const char *table_file;
static bool weighted;

/* The edges of each chunk of draws, by the bucket that they go to. */
static GxBuffer drawn[CHUNKS][BUCKETS];

/* Each bucket's distinct edges, and how many rows of the table come before them. */
static uint64_t *edges_of[BUCKETS];
static uint64_t rows_before[BUCKETS + 1];

/* A bijection, so that an id says nothing about its degree. */
static uint64_t
scatter_id(uint64_t id)
{
	uint64_t mask = ((uint64_t) 1 << scale) - 1;

	id = (id * 0x9E3779B1u + 1) & mask;
	return ((id ^ id >> scale / 2) * 0x85EBCA6Bu) & mask;
}

/* The ends of the number-th draw, the smaller in the high half. */
static uint64_t
draw(uint64_t number)
{
	unsigned side = (100 - skew) * 19 / 43;
	uint64_t row = 0;
	uint64_t column = 0;

	for (int level = 1; level <= scale; level++)
	{
		unsigned percent = gx_mix(seed + (number * scale + level) * GOLDEN_GAMMA) % 100;
		unsigned quadrant =
			(percent >= skew) + (percent >= skew + side) + (percent >= skew + 2 * side);

		row = 2 * row + quadrant / 2;
		column = 2 * column + quadrant % 2;
	}
	row = scatter_id(row);
	column = scatter_id(column);
	return GX_MIN(row, column) << 32 | GX_MAX(row, column);
}

/* Small ids are more often the smaller end, so the buckets' ranges of sources grow. */
static int
bucket_of(uint64_t edge)
{
	double left = 1 - (double) (edge >> 32) / (double) ((uint64_t) 1 << scale);

	return (int) ((1 - left * left) * BUCKETS);
}

static void
draw_chunk(void *arg, uint64_t chunk, uint64_t end, int thread)
{
	uint64_t draws = ((uint64_t) 16 << scale) / CHUNKS;

	for (int bucket = 0; bucket < BUCKETS; bucket++)
		gx_buffer_init(&drawn[chunk][bucket]);
	for (uint64_t number = chunk * draws; number < (chunk + 1) * draws; number++)
	{
		uint64_t edge = draw(number);

		if (edge >> 32 != (uint32_t) edge)
			gx_sink_write(&drawn[chunk][bucket_of(edge)].sink, &edge, sizeof(edge));
	}
}

/* A radix sort by the bits that ids use. Returns whichever array holds the result. */
static uint64_t *
sort_edges(uint64_t *edges, uint64_t *spare, size_t count)
{
	for (int half = 0; half < 64; half += 32)
		for (int shift = half; shift < half + scale; shift += DIGIT_BITS)
		{
			size_t starts[(1 << DIGIT_BITS) + 1] = {0};
			uint64_t *sorted = spare;

			for (size_t i = 0; i < count; i++)
				starts[(edges[i] >> shift) % (1 << DIGIT_BITS) + 1]++;
			for (int digit = 0; digit < 1 << DIGIT_BITS; digit++)
				starts[digit + 1] += starts[digit];
			for (size_t i = 0; i < count; i++)
				sorted[starts[(edges[i] >> shift) % (1 << DIGIT_BITS)]++] = edges[i];
			spare = edges;
			edges = sorted;
		}
	return edges;
}

/* Leaves the bucket's number of distinct edges in rows_before[bucket + 1]. */
static void
finish_bucket(void *arg, uint64_t bucket, uint64_t end, int thread)
{
	size_t size = 0;
	size_t distinct = 0;
	uint64_t *edges;
	uint64_t *spare;
	const uint64_t *sorted;

	for (int chunk = 0; chunk < CHUNKS; chunk++)
		size += drawn[chunk][bucket].sink.size;
	edges = edges_of[bucket] = gx_alloc(size + 1);
	spare = gx_alloc(size + 1);
	size = 0;
	for (int chunk = 0; chunk < CHUNKS; chunk++)
		if (drawn[chunk][bucket].bytes != NULL)
		{
			memcpy((char *) edges + size, drawn[chunk][bucket].bytes,
				   drawn[chunk][bucket].sink.size);
			size += drawn[chunk][bucket].sink.size;
		}

	sorted = sort_edges(edges, spare, size / sizeof(*edges));
	for (size_t i = 0; i < size / sizeof(*edges); i++)
		if (distinct == 0 || sorted[i] != edges[distinct - 1])
			edges[distinct++] = sorted[i];
	gx_free(spare);
	rows_before[bucket + 1] = distinct;
}

/* Looks first in the bucket of the thread's last row. */
static uint64_t
row_at(uint64_t number)
{
	static _Thread_local int bucket;

	while (number < rows_before[bucket] || number >= rows_before[bucket + 1])
		bucket = (bucket + 1) % BUCKETS;
	return edges_of[bucket][number - rows_before[bucket]];
}

static void
generate(void)
{
	gx_parallel_for(CHUNKS, 1, draw_chunk, NULL);
	gx_parallel_for(BUCKETS, 1, finish_bucket, NULL);
	for (int bucket = 0; bucket < BUCKETS; bucket++)
		rows_before[bucket + 1] += rows_before[bucket];
	write_table(table_file, rows_before[BUCKETS], row_at, weighted);
}

int
main(int argc, char **argv)
{
	weighted = argc == 6 && strcmp(argv[5], "weighted") == 0;
	if (argc == 5 + weighted)
	{
		scale = (int) strtol(argv[1], NULL, 10);
		skew = (unsigned) strtoul(argv[2], NULL, 10);
		seed = strtoull(argv[3], NULL, 10);
		table_file = argv[4];
	}
	if (scale < 2 || scale > 28 || skew < 25 || skew > 90)
	{
		fprintf(stderr, "usage: rmat SCALE(2-28) SKEW(25-90) SEED TABLE_FILE [weighted]\n");
		return 2;
	}
	RUN(generate);
	return unit_finish();
}
