/*
 * rmat.c
 *	  Writes a reproducible R-MAT graph as files for parallel binary COPY.
 *
 *	rmat SCALE SKEW SEED sorted|shuffled DIRECTORY
 *
 * The graph has 2^SCALE vertices and 16 draws for each; SKEW is the percentage of draws that take
 * the top-left quadrant. Each edge appears once, as two int4 with the smaller first. The random
 * numbers are SplitMix64's, so any thread can jump to any draw.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "unit/unit.h"

#define FILES 32
#define CHUNKS 64
#define GOLDEN_GAMMA 0x9E3779B97F4A7C15ull

static int scale;
static unsigned skew;
static uint64_t seed;
static bool shuffled;
static const char *directory;

/* The edges of each chunk of draws, by the file that they go to. */
static GxBuffer drawn[CHUNKS][FILES];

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

/* Small ids are more often the smaller end, so the files' ranges of sources grow. */
static int
file_of(uint64_t edge)
{
	double left = 1 - (double) (edge >> 32) / (double) ((uint64_t) 1 << scale);

	return shuffled ? (int) (gx_mix(edge) % FILES) : (int) ((1 - left * left) * FILES);
}

static void
draw_chunk(void *arg, uint64_t chunk, uint64_t end, int thread)
{
	uint64_t draws = ((uint64_t) 16 << scale) / CHUNKS;

	for (int file = 0; file < FILES; file++)
		gx_buffer_init(&drawn[chunk][file]);
	for (uint64_t number = chunk * draws; number < (chunk + 1) * draws; number++)
	{
		uint64_t edge = draw(number);

		if (edge >> 32 != (uint32_t) edge)
			gx_sink_write(&drawn[chunk][file_of(edge)].sink, &edge, sizeof(edge));
	}
}

static int
compare_edges(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *) a;
	uint64_t right = *(const uint64_t *) b;

	if (shuffled)
		return (gx_mix(left) > gx_mix(right)) - (gx_mix(left) < gx_mix(right));
	return (left > right) - (left < right);
}

static void
write_file(void *arg, uint64_t file, uint64_t end, int thread)
{
	static const char header[19] = "PGCOPY\n\377\r\n";
	const uint64_t *edges;
	char path[4096];
	GxBuffer all;
	FILE *out;

	gx_buffer_init(&all);
	gx_buffer_extend(&all, 0);
	for (int chunk = 0; chunk < CHUNKS; chunk++)
		gx_sink_write(&all.sink, drawn[chunk][file].bytes, drawn[chunk][file].sink.size);
	qsort(all.bytes, all.sink.size / sizeof(*edges), sizeof(*edges), compare_edges);
	edges = (const uint64_t *) all.bytes;

	snprintf(path, sizeof(path), "%s/%02d.copy", directory, (int) file);
	out = fopen(path, "wb");
	CHECK(out != NULL, "cannot create %s", path);
	fwrite(header, 1, sizeof(header), out);
	for (size_t i = 0; i < all.sink.size / sizeof(*edges); i++)
	{
		uint32_t row[] = {htonl(2), htonl(4), htonl(edges[i] >> 32), htonl(4),
						  htonl((uint32_t) edges[i])};

		if (i == 0 || edges[i] != edges[i - 1])
			fwrite((const char *) row + 2, 1, sizeof(row) - 2, out);
	}
	fwrite("\377\377", 1, 2, out);
	CHECK(!ferror(out) && fclose(out) == 0, "cannot write %s", path);
}

static void
generate(void)
{
	gx_parallel_for(CHUNKS, 1, draw_chunk, NULL);
	gx_parallel_for(FILES, 1, write_file, NULL);
}

int
main(int argc, char **argv)
{
	if (argc == 6)
	{
		scale = (int) strtol(argv[1], NULL, 10);
		skew = (unsigned) strtoul(argv[2], NULL, 10);
		seed = strtoull(argv[3], NULL, 10);
		shuffled = strcmp(argv[4], "shuffled") == 0;
		directory = argv[5];
	}
	if (scale < 2 || scale > 28 || skew < 25 || skew > 90)
	{
		fprintf(stderr, "usage: rmat SCALE(2-28) SKEW(25-90) SEED sorted|shuffled DIRECTORY\n");
		return 2;
	}
	RUN(generate);
	return unit_finish();
}
