/*
 * cpu.c
 *	  The CPU's threads as a device for the algorithms.
 */
#include "core/graph/algorithm/task.h"

/* Items, and entries of a push, that are worth waking another thread for. */
#define ITEM_GRAIN 16384
#define ENTRY_GRAIN 32768
#define CHANGE_GRAIN 2048

/* The vertices that a thread gathers before it reserves room for them in the frontier. */
#define GATHERED 1024

/* How many lists ahead one is asked for. Most are too short for the processor to do that itself. */
#define LISTS_AHEAD 8

/* The useful entries that a thread collects before it pushes along them. */
#define SIFTED 64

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

/* Whether the snapshot sees no row from one vertex to another, which an entry stands for. */
static inline bool
is_lost(const GxSearchChanges *changes, uint32_t from, uint32_t to, const GxAdjacency *lists,
		uint32_t entry)
{
	uint32_t lost =
		gx_bit_test(changes->losing, to) ? gx_rows_lost(&changes->forward, from, to) : 0;

	return lost > 0 && lost == gx_multiplicity(lists, entry);
}

bool
gx_search_has_lost(const GxSearch *search, uint32_t vertex, uint32_t entry)
{
	return is_lost(search->changes, search->back.neighbours[entry], vertex, &search->back, entry);
}

/* Whether a step or a trace would do anything at a vertex. Only then are changes looked up. */
static inline bool
is_awaited(const GxSearch *search, uint32_t vertex)
{
	return GX_PEEK(&search->steps[vertex]) ==
		   (search->move == GX_MOVE_TRACE ? search->round : GX_NO_CLASS);
}

/*
 * Few entries are worth a push, and each of those costs a wrong guess of a branch and an atomic
 * operation, which both stall the reading of the others. So they are first sifted out.
 */
typedef struct Sieve
{
	size_t count;
	uint32_t entries[2 * SIFTED];
	uint32_t owners[2 * SIFTED];
} Sieve;

static inline void
sift(const GxSearch *search, Sieve *sieve, uint32_t vertex, uint32_t entry, uint32_t last)
{
	const uint32_t *neighbours = search->lists.neighbours;
	const uint64_t *weights = search->weights;
	const uint64_t *costs = search->costs;
	size_t count = sieve->count;

	if (search->move == GX_MOVE_RELAX)
		for (uint64_t cost = search->pushed[vertex]; entry < last; entry++)
		{
			sieve->entries[count] = entry;
			count += gx_cost_after(cost, weights[entry]) < GX_PEEK(&costs[neighbours[entry]]);
		}
	else
		for (; entry < last; entry++)
		{
			sieve->entries[count] = entry;
			count += is_awaited(search, neighbours[entry]);
		}
	while (sieve->count < count)
		sieve->owners[sieve->count++] = vertex;
}

static void
push_sifted(const GxSearch *search, Sieve *sieve, Gathering *gathering)
{
	const GxSearchChanges *changes = search->changes;

	for (size_t i = 0; i < sieve->count; i++)
	{
		uint32_t entry = sieve->entries[i];

		if (changes == NULL || !is_lost(changes, sieve->owners[i], search->lists.neighbours[entry],
										&changes->base, entry))
			gather(search, gathering, gx_search_push(search, sieve->owners[i], entry));
	}
	sieve->count = 0;
}

static inline void
prefetch_list(const GxSearch *search, uint32_t vertex)
{
	__builtin_prefetch(&search->lists.neighbours[search->lists.offsets[vertex]]);
	if (search->move == GX_MOVE_RELAX)
	{
		__builtin_prefetch(&search->weights[search->lists.offsets[vertex]]);
		__builtin_prefetch(&search->weights[search->lists.offsets[vertex + 1]]);
	}
}

static inline void
push_layer(const GxSearch *search, const GxLayer *layer, int end, uint32_t vertex,
		   Gathering *gathering)
{
	const GxChangedRow *row;

	for (uint32_t place = gx_first_change(layer->rows, end, vertex);
		 (row = gx_change_at(layer->rows, end, vertex, place)) != NULL; place++)
		if (is_awaited(search, row->ends[!end]) &&
			gx_change_neighbour(&search->changes->forward, layer, row, end) != GX_NO_VERTEX &&
			gx_change_effect(layer, row) > 0)
			gather(search, gathering, gx_search_arrive(search, vertex, row->ends[!end]));
}

/* Pushes from some of the frontier's vertices along the rows that the base lacks. */
GX_HOT static void
push_added(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const GxSearch *search = arg;
	const GxListChanges *lists = &search->changes->forward;
	const GxLayer *last = lists->changes->layers + lists->changes->nlayers;
	Gathering gathering;

	gathering.count = 0;
	for (; begin < end; begin++)
	{
		uint32_t vertex = search->from.vertices[begin];

		if (!gx_bit_test(search->changes->gaining, vertex))
			continue;
		for (const GxLayer *layer = lists->changes->layers; layer < last; layer++)
			for (int side = 0; side < 2 && layer->kind == GX_LAYER_ADDED; side++)
				if (gx_may_have_rows(lists, layer->rows, side, vertex))
					push_layer(search, layer, side, vertex, &gathering);
	}
	hand_in(search, &gathering);
}

GX_HOT static void
push(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const GxSearch search = *(const GxSearch *) arg;
	const GxFrontier *from = &search.from;
	uint32_t place = gx_frontier_owner(from, 0, from->count - 1, (uint32_t) begin);
	Gathering gathering;
	Sieve sieve;

	sieve.count = 0;
	for (gathering.count = 0; begin < end; place++)
	{
		uint32_t vertex = from->vertices[place];
		uint32_t entry = search.lists.offsets[vertex] + ((uint32_t) begin - from->starts[place]);
		uint32_t last = (uint32_t) GX_MIN(search.lists.offsets[vertex + 1], entry + (end - begin));

		begin += last - entry;
		if (place + LISTS_AHEAD < from->count)
			prefetch_list(&search, from->vertices[place + LISTS_AHEAD]);
		for (uint32_t size; (size = GX_MIN(last - entry, SIFTED)) > 0; entry += size)
		{
			sift(&search, &sieve, vertex, entry, entry + size);
			if (sieve.count >= SIFTED)
				push_sifted(arg, &sieve, &gathering);
		}
	}
	push_sifted(arg, &sieve, &gathering);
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
	if (search->changes != NULL && search->move <= GX_MOVE_PULL)
		gx_parallel_for(search->from.count, CHANGE_GRAIN, push_added, (void *) search);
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
cpu_sum_shares(GxCsrDevice *device, GxPageRank *work)
{
	gx_parallel_for(work->in.level_start[GX_LEVELS], GATHERED, sum_tasks, work);
}

const GxAlgorithmDevice gx_algorithms_cpu = {cpu_run, cpu_place, cpu_advance, cpu_sum_shares};
