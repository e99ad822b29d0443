/*
 * cpu.c
 *	  The CPU's threads as a device for the algorithms.
 */
#include "core/graph/algorithm/device.h"

/* Items, and entries of a push, that are worth waking another thread for. */
#define ITEM_GRAIN 16384
#define ENTRY_GRAIN 32768

/* The vertices that a thread gathers before it reserves room for them in the frontier. */
#define GATHERED 1024

typedef struct Loop
{
	const void *arguments;
	uint64_t *total;
} Loop;

/* A private copy of the arguments lets the compiler keep them in registers. */
#define DEFINE_RUNNER(name, Arguments)                                                             \
	GX_HOT __attribute__((flatten)) static void run_##name(void *arg, uint64_t begin,              \
														   uint64_t end, int thread)               \
	{                                                                                              \
		const Loop *loop = arg;                                                                    \
		const Arguments arguments = *(const Arguments *) loop->arguments;                          \
		uint64_t sum = 0;                                                                          \
                                                                                                   \
		for (; begin < end; begin++)                                                               \
			sum += gx_step_##name(&arguments, (uint32_t) begin);                                   \
		if (loop->total != NULL)                                                                   \
			gx_atomic_add_wide(loop->total, sum);                                                  \
	}

GX_ALGORITHM_STEPS(DEFINE_RUNNER)

static void
cpu_run(GxCsrDevice *device, GxAlgorithmStep step, const void *arguments, uint32_t items,
		uint64_t *total)
{
	static const GxRangeBody runners[] = {GX_ALGORITHM_STEPS(GX_LIST_RUNNER)};

	gx_parallel_for(items, ITEM_GRAIN, runners[step], &(Loop){arguments, total});
}

static GxLists
cpu_place(GxCsrDevice *device, const GxAdjacency *adjacency)
{
	return gx_lists_of(adjacency);
}

typedef struct Gathering
{
	uint32_t count;
	uint32_t vertices[GATHERED];
} Gathering;

static void
hand_in(const GxSearch *search, Gathering *gathering)
{
	uint64_t size = 0;

	for (uint32_t i = 0; i < gathering->count; i++)
		size += gx_frontier_size(search, gathering->vertices[i]);
	size = size > 0 ? gx_atomic_add_wide(search->gathered, size) : 0;
	for (uint32_t i = 0; i < gathering->count; i++)
	{
		gx_frontier_put(search, size, gathering->vertices[i]);
		size += gx_frontier_size(search, gathering->vertices[i]);
	}
	gathering->count = 0;
}

static inline void
gather(const GxSearch *search, Gathering *gathering, uint32_t vertex)
{
	if (vertex == GX_NO_VERTEX)
		return;
	gathering->vertices[gathering->count++] = vertex;
	if (gathering->count == GATHERED)
		hand_in(search, gathering);
}

GX_HOT static void
push(void *arg, uint64_t begin, uint64_t end, int thread)
{
	GxSearch search = *(const GxSearch *) arg;
	const GxFrontier *from = &search.from;
	uint32_t place = gx_frontier_owner(from, 0, from->count - 1, (uint32_t) begin);
	Gathering gathering;

	/* This tells the compiler to leave out the tests for one. */
	search.lists.overlay = NULL;
	for (gathering.count = 0; begin < end; place++)
	{
		uint32_t vertex = from->vertices[place];
		uint32_t entry = search.lists.offsets[vertex] + ((uint32_t) begin - from->starts[place]);
		uint32_t last = (uint32_t) GX_MIN(search.lists.offsets[vertex + 1], entry + (end - begin));

		for (begin += last - entry; entry < last; entry++)
			gather(arg, &gathering, gx_search_push(&search, vertex, entry));
	}
	hand_in(arg, &gathering);
}

GX_HOT static void
pick(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const GxSearch search = *(const GxSearch *) arg;
	Gathering gathering;

	for (gathering.count = 0; begin < end; begin++)
		gather(arg, &gathering, gx_search_pick(&search, (uint32_t) begin));
	hand_in(arg, &gathering);
}

static void
cpu_advance(GxCsrDevice *device, const GxSearch *search, uint32_t items)
{
	if (search->move < GX_MOVE_PULL)
		gx_parallel_for(items, ENTRY_GRAIN, push, (void *) search);
	else
		gx_parallel_for(items, ITEM_GRAIN, pick, (void *) search);
}

/* The longest tasks come first, so the last pieces of the loop are short. */
GX_HOT static void
sum_tasks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const GxPageRank *work = arg;
	const uint32_t *neighbours = work->in.neighbours;
	const uint32_t *shares = work->shares;

	for (; begin < end; begin++)
	{
		GxTask task = work->in.tasks[begin];
		uint64_t sum = 0;

		for (uint32_t entry = task.begin, last = gx_task_end(&work->in, task); entry < last;
			 entry++)
			sum += gx_share_unpack(shares[neighbours[entry]]);
		gx_add_shares(work, task.vertex, gx_degree(&work->in, task.vertex) <= GX_BLOCK_TASK, sum);
	}
}

static void
cpu_sum_shares(GxCsrDevice *device, const GxPageRank *work)
{
	gx_parallel_for(work->in.level_start[GX_LEVELS], GATHERED, sum_tasks, (void *) work);
}

const GxAlgorithmDevice gx_algorithms_cpu = {cpu_run, cpu_place, cpu_advance, cpu_sum_shares};
