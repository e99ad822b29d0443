/*
 * tasks.h
 *	  Steps that cut an adjacency into tasks, for host and device.
 */
#ifndef GX_CORE_GRAPH_CSR_TASKS_H
#define GX_CORE_GRAPH_CSR_TASKS_H

#include "core/graph/csr/rows.h"

/* The vertices in an item. */
#define GX_TASK_GROUP 16

typedef struct GxDegreeSummary
{
	uint64_t squares;
	uint32_t max;
	uint32_t extent;
	uint32_t level_ends[GX_LEVELS];
} GxDegreeSummary;

typedef struct GxTaskCutting
{
	const uint32_t *offsets;
	uint32_t *before; /* [GX_LEVELS * (groups + 1)]: tasks before a level's and group's */
	GxTask *tasks;
	GxDegreeSummary *summary;
	uint32_t vertices;
	uint32_t groups;
} GxTaskCutting;

GX_INLINE int
gx_level_of(uint32_t degree)
{
	if (degree <= GX_THREAD_TASK)
		return GX_LEVEL_THREAD;
	return degree <= GX_WARP_TASK ? GX_LEVEL_WARP : GX_LEVEL_BLOCK;
}

GX_INLINE uint32_t *
gx_tasks_before(const GxTaskCutting *work, int level, uint32_t group)
{
	return &work->before[(uint64_t) level * (work->groups + 1) + group];
}

GX_INLINE uint32_t
gx_group_end(const GxTaskCutting *work, uint32_t group)
{
	return GX_MIN((group + 1) * GX_TASK_GROUP, work->vertices);
}

/* Prepares before for its scan, and sums up the degrees. Items are groups, and one more. */
GX_INLINE void
gx_step_count_tasks(const GxTaskCutting *work, uint32_t begin, uint32_t end)
{
	uint64_t squares = 0;
	uint32_t max = 0;
	uint32_t extent = 0;

	for (uint32_t group = begin; group < end; group++)
	{
		uint32_t tasks[GX_LEVELS] = {0};

		for (uint32_t vertex = group * GX_TASK_GROUP; vertex < gx_group_end(work, group); vertex++)
		{
			uint32_t degree = work->offsets[vertex + 1] - work->offsets[vertex];

			tasks[gx_level_of(degree)] += GX_CEIL_DIV(degree, GX_BLOCK_TASK);
			squares += (uint64_t) degree * degree;
			max = GX_MAX(max, degree);
			extent = degree > 0 ? vertex + 1 : extent;
		}
		for (int level = 0; level < GX_LEVELS; level++)
			*gx_tasks_before(work, level, group) = tasks[level];
	}
	if (max == 0)
		return;
	gx_atomic_add_wide(&work->summary->squares, squares);
	gx_atomic_max(&work->summary->max, max);
	gx_atomic_max(&work->summary->extent, extent);
}

/* Uses up before. Items are groups. */
GX_INLINE void
gx_step_write_tasks(const GxTaskCutting *work, uint32_t begin, uint32_t end)
{
	for (int level = 0; begin == 0 && level < GX_LEVELS; level++)
		work->summary->level_ends[level] = *gx_tasks_before(work, level, work->groups);
	for (uint32_t group = begin; group < end; group++)
		for (uint32_t vertex = group * GX_TASK_GROUP; vertex < gx_group_end(work, group); vertex++)
		{
			uint32_t last = work->offsets[vertex + 1];
			GxTask task = {vertex, work->offsets[vertex]};
			uint32_t *next = gx_tasks_before(work, gx_level_of(last - task.begin), group);
			uint32_t place = *next;

			for (; task.begin < last; task.begin += GX_BLOCK_TASK)
				work->tasks[place++] = task;
			*next = place;
		}
}

#endif
