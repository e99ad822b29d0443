/*
 * pagerank.c
 *	  PageRank, plain or personalised, for a given number of rounds.
 */
#include "core/graph/algorithm/task.h"

/* Rounds need nothing from the host, which waits for so many at a time only to see a cancel. */
#define QUEUED_ROUNDS 32

/* Returns the number of seeds. */
static uint64_t
assign_roles(GxAlgorithmTask *task, GxPageRank *work)
{
	GxCsrDevice *device = task->csr->device;
	GxVertexList seeds = {0};
	uint64_t count;

	if ((task->algorithm->flags & GX_ALGORITHM_SEEDED) != 0)
	{
		seeds = gx_task_find(task, task->algorithm->sources);
		work->seeds = device->share(device, seeds.vertices, seeds.count * sizeof(uint32_t));
	}
	count = gx_task_sum(task, GX_STEP_assign_roles, work, work->in.vertices);
	return work->seeds == NULL ? count : gx_task_sum(task, GX_STEP_mark_seeds, work, seeds.count);
}

GxResults
gx_rank_pages(GxAlgorithmTask *task)
{
	const GxAlgorithm *algorithm = task->algorithm;
	GxCsrDevice *device = task->csr->device;
	uint32_t vertices = task->csr->vertices.count;
	GxPageRank work = {.damping = algorithm->damping};
	uint64_t *totals = gx_csr_zeros(device, (algorithm->rounds + (size_t) 1) * sizeof(uint64_t));
	uint64_t seeds;

	work.out = *gx_task_adjacency(task, task->forward);
	work.in = *gx_task_adjacency(task, task->backward);
	work.roles = GX_SCRATCH(device, uint8_t, vertices);
	work.shares = GX_SCRATCH(device, uint32_t, vertices);
	work.sums = GX_SCRATCH(device, uint64_t, vertices);
	seeds = assign_roles(task, &work);
	if (seeds == 0)
		return (GxResults){0};
	work.lists = task->device->place(device, &work.in);
	work.seed_part = 1.0 / (double) seeds;
	work.passed = totals;
	for (uint32_t round = 1; round <= algorithm->rounds; round++)
	{
		uint64_t *passed = &totals[round];

		task->device->run(device, GX_STEP_divide_ranks, &work, vertices, passed);
		work.passed = passed;
		task->device->sum_shares(device, &work);
		if (round % QUEUED_ROUNDS == 0)
			device->fetch(device, &(uint64_t){0}, passed, sizeof(uint64_t));
	}
	gx_task_run(task, GX_STEP_finish_ranks, &work, vertices);
	return (GxResults){.count = vertices, .measures = work.sums};
}
