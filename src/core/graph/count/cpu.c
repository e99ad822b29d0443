/*
 * cpu.c
 *	  Deals an adjacency's tasks to the CPU's threads.
 */
#include "core/graph/count/cpu.h"

/* By level, so that a piece is worth the handing out and yet leaves no thread far behind. */
static const uint32_t piece_tasks[GX_LEVELS] = {8, 64, 1024};

#define LEAST_SHARED 16384

typedef struct Dealing
{
	const uint32_t *level_start;
	GxRangeBody body;
	void *arg;
	uint64_t first_piece[GX_LEVELS + 1];
} Dealing;

static void
run_pieces(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Dealing *dealing = arg;

	for (uint64_t piece = begin; piece < end; piece++)
	{
		int level = piece >= dealing->first_piece[GX_LEVEL_THREAD] ? GX_LEVEL_THREAD
					: piece >= dealing->first_piece[GX_LEVEL_WARP] ? GX_LEVEL_WARP
																   : GX_LEVEL_BLOCK;
		uint64_t first = dealing->level_start[level] +
						 (piece - dealing->first_piece[level]) * piece_tasks[level];

		dealing->body(dealing->arg, first,
					  GX_MIN(first + piece_tasks[level], dealing->level_start[level + 1]), thread);
	}
}

void
gx_parallel_tasks(const GxAdjacency *lists, GxRangeBody body, void *arg)
{
	const uint32_t *start = lists->level_start;
	Dealing dealing = {start, body, arg};
	uint64_t *first = dealing.first_piece;

	for (int level = 0; level < GX_LEVELS; level++)
		first[level + 1] =
			first[level] + GX_CEIL_DIV(start[level + 1] - start[level], piece_tasks[level]);

	/* A few short lists are done before another thread could wake. */
	gx_parallel_for(first[GX_LEVELS], lists->degree_squares < LEAST_SHARED ? first[GX_LEVELS] : 1,
					run_pieces, &dealing);
}
