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

/* A step marks bitmaps once it has an entry for so many vertices, and has at most so many. */
#define VERTICES_PER_MARK 16
#define MAX_BITMAPS 16

/* A pull's first tasks are long, and it asks for a list so many tasks ahead. */
#define PULL_GRAIN 4096
#define TASKS_AHEAD 16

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

/* Takes a cache line from other cores while the thread goes on, which an atomic operation cannot.
 */
static inline void
prefetch_to_write(const void *address)
{
#ifdef __x86_64__
	__asm__("prefetchw %0" : : "m"(*(const char *) address));
#else
	__builtin_prefetch(address, 1);
#endif
}

/* Takes at most 64 entries. It stores nothing while it reads, so that the reads can overlap. */
static inline void
sift(const GxSearch *search, Sieve *sieve, uint32_t vertex, uint32_t first, uint32_t count)
{
	const uint32_t *neighbours = &search->lists.neighbours[first];
	bool relaxes = search->move == GX_MOVE_RELAX;
	uint64_t cost = relaxes ? search->pushed[vertex] : 0;
	uint64_t useful = 0;

	if (relaxes)
		for (uint32_t i = 0; i < count; i++)
			useful |= (uint64_t) (gx_cost_after(cost, search->weights[first + i]) <
								  GX_PEEK(&search->costs[neighbours[i]]))
					  << i;
	else
		for (uint32_t i = 0; i < count; i++)
			useful |= (uint64_t) is_awaited(search, neighbours[i]) << i;
	for (; useful != 0; useful &= useful - 1)
	{
		uint32_t to = neighbours[gx_lowest_bit(useful)];

		if (search->move != GX_MOVE_TRACE)
			prefetch_to_write(relaxes ? (void *) &search->costs[to] : &search->steps[to]);
		sieve->entries[sieve->count] = first + gx_lowest_bit(useful);
		sieve->owners[sieve->count++] = vertex;
	}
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
	if (search->weights != NULL)
	{
		__builtin_prefetch(&search->weights[search->lists.offsets[vertex]]);
		__builtin_prefetch(&search->weights[search->lists.offsets[vertex + 1]]);
	}
}

/* A move along one layer of the rows that the base lacks, from one of their ends. */
typedef struct Adding
{
	const GxSearch *search;
	const GxLayer *layer;
	int end;
} Adding;

static inline void
follow_added(const Adding *adding, const GxChangedRow *row, Gathering *gathering)
{
	const GxSearch *search = adding->search;
	int end = adding->end;

	if (gx_change_neighbour(&search->changes->forward, adding->layer, row, end) != GX_NO_VERTEX &&
		gx_change_effect(adding->layer, row) > 0)
		gather(search, gathering, gx_search_arrive(search, row->ends[end], row->ends[!end]));
}

/* Items are the frontier's vertices. */
GX_HOT static void
push_added(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Adding adding = *(const Adding *) arg;
	const GxChangedRows *rows = adding.layer->rows;
	Gathering gathering;

	for (gathering.count = 0; begin < end; begin++)
	{
		uint32_t vertex = adding.search->from.vertices[begin];
		const GxChangedRow *row;

		if (!gx_may_have_rows(&adding.search->changes->forward, rows, adding.end, vertex))
			continue;
		for (uint32_t place = gx_first_change(rows, adding.end, vertex);
			 (row = gx_change_at(rows, adding.end, vertex, place)) != NULL; place++)
			if (is_awaited(adding.search, row->ends[!adding.end]))
				follow_added(&adding, row, &gathering);
	}
	hand_in(adding.search, &gathering);
}

/* Items are the layer's rows. As in a pull, the steps tell which vertices are in the frontier. */
GX_HOT static void
pick_added(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Adding adding = *(const Adding *) arg;
	const GxSearch search = *adding.search;
	const GxChangedRow *rows = adding.layer->rows->rows;
	Gathering gathering;

	for (gathering.count = 0; begin < end; begin++)
		if (is_awaited(&search, rows[begin].ends[!adding.end]) &&
			GX_PEEK(&search.steps[rows[begin].ends[adding.end]]) == search.round - 1)
			follow_added(&adding, &rows[begin], &gathering);
	hand_in(adding.search, &gathering);
}

/* A wide move reads a whole layer in order. A single hop has no rounds, and so cannot. */
static void
move_along_added(const GxSearch *search)
{
	const GxListChanges *lists = &search->changes->forward;
	const GxLayer *last = lists->changes->layers + lists->changes->nlayers;
	uint64_t width = (uint64_t) search->from.count + search->from.entries;

	for (const GxLayer *layer = lists->changes->layers; layer < last; layer++)
		for (int end = 0; end < 2 && layer->kind == GX_LAYER_ADDED; end++)
		{
			Adding adding = {search, layer, end};

			if (!gx_end_is_listed(lists, end))
				continue;
			if (search->round > 0 && layer->rows->count <= width)
				gx_parallel_for(layer->rows->count, PULL_GRAIN, pick_added, &adding);
			else
				gx_parallel_for(search->from.count, CHANGE_GRAIN, push_added, &adding);
		}
}

/* The entries of the frontier's vertex at some place, from one position up to another at most. */
static inline GxRange
entries_at(const GxSearch *search, uint32_t place, uint64_t begin, uint64_t end)
{
	const GxFrontier *from = &search->from;
	const uint32_t *offsets = &search->lists.offsets[from->vertices[place]];
	uint32_t first = offsets[0] + ((uint32_t) begin - from->starts[place]);

	if (place + LISTS_AHEAD < from->count)
		prefetch_list(search, from->vertices[place + LISTS_AHEAD]);
	return (GxRange){first, (uint32_t) GX_MIN(offsets[1], first + (end - begin))};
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
		GxRange range = entries_at(&search, place, begin, end);

		begin += range.end - range.begin;
		for (uint32_t size; (size = GX_MIN(range.end - range.begin, SIFTED)) > 0;
			 range.begin += size)
		{
			sift(&search, &sieve, from->vertices[place], range.begin, size);
			if (sieve.count >= SIFTED)
				push_sifted(arg, &sieve, &gathering);
		}
	}
	push_sifted(arg, &sieve, &gathering);
	hand_in(arg, &gathering);
}

/*
 * In a wide step the threads would keep taking the cache lines of the steps from each other. So
 * each marks its entries' vertices in a bitmap of its own, and those are then read in order.
 */
typedef struct Marking
{
	const GxSearch *search;
	uint64_t *bitmaps;
	uint64_t count;
	uint64_t words; /* of each */
} Marking;

GX_HOT static void
mark_part(void *arg, uint64_t part, uint64_t next_part, int thread)
{
	const Marking *marking = arg;
	const GxSearch search = *marking->search;
	const uint32_t *neighbours = search.lists.neighbours;
	uint64_t *bitmap = marking->bitmaps + part * marking->words;
	uint64_t begin = search.from.entries * part / marking->count;
	uint64_t end = search.from.entries * next_part / marking->count;
	uint32_t place = gx_frontier_owner(&search.from, 0, search.from.count - 1, (uint32_t) begin);

	memset(bitmap, 0, marking->words * sizeof(uint64_t));
	for (; begin < end; place++)
	{
		GxRange range = entries_at(&search, place, begin, end);

		begin += range.end - range.begin;
		for (uint32_t entry = range.begin; entry < range.end; entry++)
		{
			uint64_t is_edge = search.weights == NULL || search.weights[entry] != GX_NO_MEASURE;

			is_edge &= !gx_is_struck(search.patch.struck, entry);
			bitmap[neighbours[entry] / 64] |= is_edge << neighbours[entry] % 64;
		}
		if (place % GATHERED == 0)
			gx_check_cancel();
	}
}

/* Items are words. */
GX_HOT static void
claim_marked(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Marking marking = *(const Marking *) arg;
	uint32_t *steps = marking.search->steps;
	Gathering gathering;

	for (gathering.count = 0; begin < end; begin++)
	{
		uint64_t marked = 0;

		for (uint64_t part = 0; part < marking.count; part++)
			marked |= marking.bitmaps[part * marking.words + begin];
		for (; marked != 0; marked &= marked - 1)
		{
			uint32_t vertex = (uint32_t) begin * 64 + gx_lowest_bit(marked);

			if (steps[vertex] != GX_NO_CLASS)
				continue;
			steps[vertex] = marking.search->round;
			gather(marking.search, &gathering, vertex);
		}
	}
	hand_in(marking.search, &gathering);
}

static void
step_by_bitmaps(const GxSearch *search)
{
	Marking marking = {search, .words = GX_BITMAP_WORDS(search->vertices)};

	marking.count = GX_MIN(GX_CEIL_DIV(search->from.entries, ENTRY_GRAIN),
						   (uint32_t) GX_MIN(gx_thread_count(), MAX_BITMAPS));
	marking.bitmaps = GX_NEW(uint64_t, marking.count * marking.words);
	gx_parallel_for(marking.count, 1, mark_part, &marking);
	gx_parallel_for(marking.words, ITEM_GRAIN / 64, claim_marked, &marking);
	gx_free(marking.bitmaps);
}

GX_HOT static void
pick(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const GxSearch search = *(const GxSearch *) arg;
	bool prefetches = search.move == GX_MOVE_PULL && !search.loose;
	Gathering gathering;

	for (gathering.count = 0; begin < end; begin++)
	{
		if (prefetches && begin + TASKS_AHEAD < end)
		{
			GxTask task = search.back.tasks[begin + TASKS_AHEAD];
			uint32_t is_new = GX_PEEK(&search.steps[task.vertex]) == GX_NO_CLASS;

			__builtin_prefetch(&search.back.neighbours[task.begin & -is_new]);
		}
		gather(arg, &gathering, gx_search_pick(&search, (uint32_t) begin));
	}
	hand_in(arg, &gathering);
}

static void
cpu_advance(GxCsrDevice *device, const GxSearch *search, uint32_t items)
{
	if (search->move == GX_MOVE_STEP && search->costs == NULL && search->changes == NULL &&
		!search->loose && (uint64_t) items * VERTICES_PER_MARK > search->vertices)
		step_by_bitmaps(search);
	else if (search->move < GX_MOVE_PULL && !search->loose)
		gx_parallel_for(items, ENTRY_GRAIN, push, (void *) search);
	else
		gx_parallel_for(items, search->move == GX_MOVE_PULL ? PULL_GRAIN : ITEM_GRAIN, pick,
						(void *) search);
	if (search->changes != NULL && search->move <= GX_MOVE_PULL)
		move_along_added(search);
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
