/*
 * join.cuh
 *	  The join on the GPU: batches of partial matches, taken through a program step by step.
 *
 * A partial match is a row: a vertex, and the row of the previous depth that it extends. A step
 * extends a batch of rows into batches of bounded size, and each of those is finished before the
 * next is made, so memory does not grow with the number of partial matches.
 *
 * Work is cut by entries, not by vertices. The pivots of a group of consecutive rows are laid end
 * to end and cut into tasks of bounded size, one to a block. So a hub is many
 * tasks, short lists share one, and rows of a group with the same list fetch it from memory once.
 */
#ifndef GX_GRAPH_JOIN_JOIN_CUH
#define GX_GRAPH_JOIN_JOIN_CUH

#include "core/graph/join/executor.h"
#include "stream.cuh"

#define GX_GROUP_ROWS 256

/* A row's place in a memoized step's table. */
#define GX_NO_SLOT 0x7FFFFFFFu
#define GX_FOLLOWER 0x80000000u /* another row counts for the slot */

/* The rows of the current batch at each depth. */
struct GxAncestry
{
	uint32_t *parents[GX_PATTERN_MAX_VERTICES];
	uint32_t *vertices[GX_PATTERN_MAX_VERTICES];

	/* Writes the vertices of a row that binds so many depths, from some depth on. */
	__device__ __forceinline__ void load(uint32_t row, int depths, int shallowest, uint32_t *bound,
										 uint32_t stride) const
	{
		for (int depth = depths - 1; depth >= shallowest; depth--)
		{
			bound[depth * stride] = vertices[depth][row];
			row = parents[depth][row];
		}
	}
};

struct GxMatchBatch
{
	uint32_t rows;
	GxTally *worths; /* by row: the product so far. NULL in a listing where nothing multiplies */
	GxTally *sums;	 /* by row: the count of the current step; 0 between steps */

	/* While the current step is memoized: each row's slot, and the slots' counts. */
	uint32_t *slots;
	GxTally *memoized;

	/* Where a row's count of the current step adds up. */
	__device__ __forceinline__ GxTally *sum_of(uint32_t row) const
	{
		uint32_t slot = slots == nullptr ? GX_NO_SLOT : slots[row] & ~GX_FOLLOWER;

		return slot == GX_NO_SLOT ? &sums[row] : &memoized[slot];
	}

	__device__ __forceinline__ bool takes_part(uint32_t row) const
	{
		if (slots != nullptr)
			return (slots[row] & GX_FOLLOWER) == 0;
		return worths == nullptr || worths[row] != 0;
	}
};

/* One step over some of a batch's rows. */
struct GxStepWork
{
	GxProgram program; /* with its checks on the device */
	GxAncestry ancestry;
	GxMatchBatch batch;
	uint32_t step;
	uint32_t first_row;
	uint32_t end_row;
	const volatile int *canceled;

	/* The tasks before each group; or NULL, and each group is cut into as many as splits. */
	const uint64_t *tasks_before;
	uint32_t splits;
	uint32_t task_entries; /* the most in a task that tasks_before counts */
	uint64_t first_task;   /* of a launch */

	__host__ __device__ uint32_t groups() const
	{
		return GX_CEIL_DIV(end_row - first_row, GX_GROUP_ROWS);
	}

	/* The first depth that the step reads. */
	__device__ __forceinline__ int shallowest() const
	{
		const GxJoinStep *own = &program.steps[step];

		return gx_lowest_bit(own->context | GX_ONLY(own->depth));
	}
};

struct GxJoinCounters
{
	uint32_t finished_groups;
	uint32_t rows;
	unsigned long long weighed; /* candidates that passed in steps that make no rows */
};

/* What a step's paths are tried with next: so many rows at once, in room for so many pairs. */
struct GxPathSizes
{
	uint64_t rows;
	uint64_t pairs;
};

struct GxJoin
{
	GxRun *run;
	GxCudaStream *stream;
	GxStepWork work;
	GxCheck *checks; /* the host's copy */
	bool ordered;
	uint32_t batch_limits[GX_PATTERN_MAX_VERTICES]; /* by step */
	uint32_t batch_rows[GX_PATTERN_MAX_VERTICES];	/* a listing's batches grow to those */
	GxPathSizes path_sizes[GX_PATTERN_MAX_VERTICES];
	bool stopped;

	GxJoinCounters *counters; /* on the device */
	uint32_t rows_made;		  /* their last value of rows */
	uint64_t *answer;		  /* staging */

	const uint32_t ***partitions; /* by route, for adjacencies that the device does not hold */

	int64_t last_report;
	void *owner;
};

/* Adds to a tally that other threads add to as well. */
static __device__ __forceinline__ void
gx_tally_add(GxTally *sum, GxTally addend)
{
	for (uint32_t *limb = (uint32_t *) sum; addend != 0; limb++)
	{
		uint32_t part = (uint32_t) addend;

		addend >>= 32;
		if (part != 0 && atomicAdd(limb, part) + part < part)
			addend++;
	}
}

/* Copies to the host through the driver's own buffers, which is far cheaper than pinning. */
static inline void
gx_hand_over(GxCudaStream *stream, void *host, const void *memory, size_t size)
{
	gx_sync(stream);
	gx_copy(stream, host, memory, size);
	gx_sync(stream);
}

/* join.cu */
GxJoin *gx_join_start(GxRun *run, const GxProgram *program, bool ordered);
void gx_join_upload_checks(GxJoin *join);

/* Charges the time since the last call, and some rows, to a step, if EXPLAIN wants to know. */
void gx_join_report(GxJoin *join, int step, uint64_t rows);

/* Adds what each row's candidates are worth to its sum. For steps whose children are direct. */
void gx_join_sum(GxJoin *join, int step, const GxMatchBatch *batch);

/* Extends a batch by a step, and gives each new batch to a consumer until join->stopped. */
typedef void (*GxConsumer)(GxJoin *join, int step, const GxMatchBatch *from, GxMatchBatch *made);
void gx_join_extend(GxJoin *join, int step, const GxMatchBatch *batch, GxConsumer consume);

/* tasks.cu: launches over join->work. */
uint64_t gx_tasks_measure(GxJoin *join);
void gx_tasks_sum(GxJoin *join, uint64_t tasks);

/* extend.cu: makes the first rows that fit a batch, and returns how many there would be. */
uint32_t gx_tasks_extend(GxJoin *join, uint64_t tasks, const GxMatchBatch *into);

/* hop.cu: makes the step's paths and wedges, for as many of the work's rows as fit. */
void gx_join_follow_paths(GxJoin *join);

/* paging.cu */
void gx_join_start_paging(GxJoin *join);
void gx_join_place(GxJoin *join);

/* count.cu, list.cu */
GxTally gx_join_count_gpu(GxRun *run, const GxProgram *program, GxTally *by_root);
void gx_join_list_gpu(GxRun *run, const GxProgram *program, const GxOutput *output, GxPiece *piece);

#endif
