/*
 * cpu.c
 *	  The CPU's counters, and how they hand an adjacency's tasks to its threads.
 */
#include "core/graph/count/cpu.h"

/* By level, so that a piece is worth the handing out and yet leaves no thread far behind. */
static const uint32_t piece_tasks[GX_LEVELS] = {8, 64, 1024};

#define LEAST_SHARED 16384

typedef struct Schedule
{
	const uint32_t *level_start;
	GxRangeBody body;
	void *arg;
	uint64_t first_piece[GX_LEVELS + 1];
} Schedule;

static void
run_pieces(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Schedule *schedule = arg;

	for (uint64_t piece = begin; piece < end; piece++)
	{
		int level = piece >= schedule->first_piece[GX_LEVEL_THREAD] ? GX_LEVEL_THREAD
					: piece >= schedule->first_piece[GX_LEVEL_WARP] ? GX_LEVEL_WARP
																	: GX_LEVEL_BLOCK;
		uint64_t first = schedule->level_start[level] +
						 (piece - schedule->first_piece[level]) * piece_tasks[level];

		schedule->body(schedule->arg, first,
					   GX_MIN(first + piece_tasks[level], schedule->level_start[level + 1]),
					   thread);
	}
}

void
gx_parallel_tasks(const GxAdjacency *lists, GxRangeBody body, void *arg)
{
	const uint32_t *start = lists->level_start;
	Schedule schedule = {start, body, arg};
	uint64_t *first = schedule.first_piece;

	for (int level = 0; level < GX_LEVELS; level++)
		first[level + 1] =
			first[level] + GX_CEIL_DIV(start[level + 1] - start[level], piece_tasks[level]);

	/* A few short lists are done before another thread could wake. */
	gx_parallel_for(first[GX_LEVELS], lists->degree_squares < LEAST_SHARED ? first[GX_LEVELS] : 1,
					run_pieces, &schedule);
}

GX_COUNT_STEPS(GX_DEFINE_RUNNER)

static void
run_step(GxCsrDevice *device, GxCountStep step, const void *arguments, uint32_t items)
{
	static const GxRangeBody runners[] = {GX_COUNT_STEPS(GX_LIST_RUNNER)};

	gx_parallel_for(items, GX_STEP_GRAIN, runners[step], (void *) arguments);
}

const GxCounters gx_counters_cpu = {run_step, gx_count_cliques_cpu, gx_count_books_whole,
									gx_count_wedges_cpu};
