/*
 * cliques.c
 *	  Counts cliques, and the triangles on each edge, on CPU threads.
 */
#include "core/graph/count/cpu.h"

#define FILTER_SLOTS 16384
#define WORK_PER_CHECK 16384 /* a set costs its words squared */
#define LONG_SET_WORDS 8	 /* a longer one is polled for a cancel at every member */

/* One thread's view of a task. */
typedef struct Pivot
{
	const GxCliqueCount *work;
	const uint32_t *members;
	uint32_t vertex;
	uint32_t first; /* the entry of members[0] */
	uint32_t count; /* of members */
	uint32_t words; /* in a set of members */
	uint32_t unchecked;

	/* A row for each member, with the earlier members that it is adjacent to; then a stack. */
	uint64_t *matrix;
	size_t capacity;
	uint32_t *hits; /* for one member: the positions of the earlier ones adjacent to it */
	uint32_t *hit_entries;
	uint32_t *support;			  /* of the pivot's own entries; all zero between tasks */
	uint8_t filter[FILTER_SLOTS]; /* 1 at the members' low bits; all zero between tasks */
} Pivot;

typedef struct Count
{
	const GxCliqueCount *work;
	GxTotal *total;
	Pivot **pivots; /* by thread */
} Count;

/* Finds the hits of a member of the core by testing its row there. */
static inline uint32_t
probe_core(const Pivot *pivot, uint32_t row)
{
	const GxCore *core = &pivot->work->core;
	const uint32_t *members = pivot->members;
	uint32_t start = gx_core_row(members[row]);
	const uint32_t *bits = core->bits + start;
	uint32_t *hits = pivot->hits;
	uint32_t nhits = 0;

	for (uint32_t column = 0; column < row; column++)
	{
		hits[nhits] = column;
		nhits += bits[members[column] / 32] >> members[column] % 32 & 1;
	}
	if (core->entries != NULL)
		for (uint32_t i = 0; i < nhits; i++)
			pivot->hit_entries[i] = gx_core_entry(core, start, members[hits[i]]);
	return nhits;
}

/* Finds the hits of any other member by reading its list. */
static inline uint32_t
scan_list(const Pivot *pivot, uint32_t row)
{
	const GxAdjacency *lists = &pivot->work->lists;
	const uint32_t *members = pivot->members;
	uint32_t last = lists->offsets[members[row] + 1];
	const uint32_t *neighbours = lists->neighbours;
	uint32_t *passed = pivot->hit_entries;
	uint32_t npassed = 0;
	uint32_t column = 0;
	uint32_t nhits = 0;

	/* Every entry is written and only a likely member is kept, so the loop has no branch. */
	for (uint32_t entry = lists->offsets[members[row]]; entry < last; entry++)
	{
		passed[npassed] = entry;
		npassed += pivot->filter[neighbours[entry] % FILTER_SLOTS];
	}
	for (uint32_t i = 0; i < npassed; i++)
	{
		uint32_t vertex = neighbours[passed[i]];

		column = gx_lower_bound(members, column, row, vertex);
		pivot->hits[nhits] = column;
		passed[nhits] = passed[i];
		nhits += members[column] == vertex;
	}
	return nhits;
}

static void
add_support(const Pivot *pivot, uint32_t row, uint32_t nhits)
{
	pivot->support[row] += nhits;
	if (pivot->work->by_vertex)
		for (uint32_t i = 0; i < nhits; i++)
			pivot->support[pivot->hits[i]]++;
	else
		for (uint32_t i = 0; i < nhits; i++)
		{
			pivot->support[pivot->hits[i]]++;
			gx_atomic_add(&pivot->work->support[pivot->hit_entries[i]], 1);
		}
}

static inline uint64_t
weigh_hits(const Pivot *pivot, uint32_t row, uint32_t nhits)
{
	uint64_t weight = 0;

	for (uint32_t i = 0; i < nhits; i++)
		weight += gx_triad_weight(pivot->work, pivot->vertex, pivot->first + row,
								  pivot->first + pivot->hits[i], pivot->hit_entries[i]);
	return weight;
}

/* Finds the edges from the members from first_row on to earlier ones, and returns their number. */
GX_HOT static uint64_t
find_edges(Pivot *pivot, uint32_t first_row)
{
	const GxCliqueCount *work = pivot->work;
	uint64_t edges = 0;

	for (uint32_t row = GX_MAX(first_row, 1); row < pivot->count; row++)
	{
		uint32_t nhits = pivot->members[row] < work->core.vertices ? probe_core(pivot, row)
																   : scan_list(pivot, row);

		gx_prefetch_lists(&work->lists, pivot->first + row, &work->lists, work->core.vertices);
		edges += work->dyads == NULL ? nhits : weigh_hits(pivot, row, nhits);
		if (work->support != NULL)
			add_support(pivot, row, nhits);
		else if (work->size > 3)
			for (uint32_t i = 0; i < nhits; i++)
				gx_bit_set(pivot->matrix + (size_t) row * pivot->words, pivot->hits[i]);
		if (row % 256 == 0)
			gx_check_cancel();
	}
	return edges;
}

static inline const uint64_t *
row_of(const Pivot *pivot, uint32_t member)
{
	return pivot->matrix + (size_t) member * pivot->words;
}

GX_HOT static uint64_t
edges_within(const Pivot *pivot, const uint64_t *set, uint32_t words)
{
	uint64_t edges = 0;

	for (uint32_t word = 0; word < words; word++)
		for (uint64_t rest = set[word]; rest != 0; rest &= rest - 1)
		{
			const uint64_t *row = row_of(pivot, word * 64 + gx_lowest_bit(rest));

			for (uint32_t i = 0; i <= word; i++)
				edges += gx_popcount(set[i] & row[i]);
		}
	return edges;
}

/* spare has room for another set. */
GX_HOT static uint64_t
triangles_within(const Pivot *pivot, const uint64_t *set, uint32_t words, uint64_t *spare)
{
	uint64_t triangles = 0;

	for (uint32_t word = 0; word < words; word++)
		for (uint64_t rest = set[word]; rest != 0; rest &= rest - 1)
		{
			const uint64_t *row = row_of(pivot, word * 64 + gx_lowest_bit(rest));

			if (words > LONG_SET_WORDS)
				gx_check_cancel();
			for (uint32_t i = 0; i <= word; i++)
				spare[i] = set[i] & row[i];
			triangles += edges_within(pivot, spare, word + 1);
		}
	return triangles;
}

/* The members in one word of a set that are adjacent to one outside it, before or after it. */
static inline uint64_t
adjacent_word(const Pivot *pivot, const uint64_t *set, uint32_t word, uint32_t member)
{
	uint64_t bits = set[word] & row_of(pivot, member)[word];

	for (uint64_t rest = word >= member / 64 ? set[word] : 0; rest != 0; rest &= rest - 1)
		bits |= (uint64_t) gx_bit_test(row_of(pivot, word * 64 + gx_lowest_bit(rest)), member)
				<< gx_lowest_bit(rest);
	return bits;
}

static uint64_t cliques_within(Pivot *pivot, uint64_t *set, uint32_t words, uint32_t size,
							   uint32_t optional);

/* Counts the cliques with a member that is not adjacent to one, and takes those out of the set. */
static inline uint64_t
branch_apart_from(Pivot *pivot, uint64_t *set, uint32_t words, uint32_t size, uint32_t optional,
				  uint32_t member)
{
	uint64_t *next = set + pivot->words;
	uint64_t cliques = 0;

	for (uint32_t word = words; word-- > member / 64;)
		for (uint64_t apart = set[word] & ~adjacent_word(pivot, set, word, member); apart != 0;
			 apart &= set[word])
		{
			uint32_t last = word * 64 + 63 - __builtin_clzll(apart);
			uint32_t used = 0;

			set[word] ^= (uint64_t) 1 << last % 64;
			for (uint32_t i = 0; i < words; i++)
			{
				next[i] = adjacent_word(pivot, set, i, last);
				used = next[i] != 0 ? i + 1 : used;
			}
			cliques =
				gx_saturating_add(cliques, cliques_within(pivot, next, used, size - 1, optional));
		}
	return cliques;
}

/*
 * The cliques of size members, at least 3, within a set and so many optional members (steps.h).
 * Uses the set up. Room for size - 2 more sets follows it.
 */
GX_HOT static uint64_t
cliques_within(Pivot *pivot, uint64_t *set, uint32_t words, uint32_t size, uint32_t optional)
{
	uint32_t population = 0;
	uint64_t cliques = 0;
	uint64_t edges;

	pivot->unchecked += words * words + 1;
	if (pivot->unchecked > WORK_PER_CHECK)
	{
		gx_check_cancel();
		pivot->unchecked = 0;
	}
	for (uint32_t word = 0; word < words; word++)
		population += gx_popcount(set[word]);
	if (population + optional < size)
		return 0;
	edges = size > 3 || optional > 0 ? edges_within(pivot, set, words) : 0;
	if (size == 3)
		return triangles_within(pivot, set, words, set + pivot->words) + optional * edges +
			   gx_optional_triangles(optional, population);
	if (edges == gx_choose(population, 2))
		return gx_choose(population + optional, size);
	for (uint32_t word = 0; word < words; word++)
		for (; set[word] != 0; optional++)
		{
			uint32_t first = word * 64 + gx_lowest_bit(set[word]);

			set[word] &= set[word] - 1;
			cliques = gx_saturating_add(
				cliques, branch_apart_from(pivot, set, words, size, optional, first));
		}
	return gx_saturating_add(cliques, gx_choose(optional, size));
}

/* Counts a task's cliques of more than three vertices. */
static uint64_t
count_in_matrix(Pivot *pivot, uint32_t first_row)
{
	uint32_t size = pivot->work->size;
	size_t words = (size_t) (pivot->count + size) * pivot->words;
	uint64_t cliques = 0;

	if (words > pivot->capacity)
	{
		gx_free(pivot->matrix);
		pivot->capacity = 2 * words;
		pivot->matrix = GX_NEW(uint64_t, pivot->capacity);
	}
	memset(pivot->matrix, 0, words * sizeof(uint64_t));
	if (find_edges(pivot, 0) < gx_choose(size - 1, 2))
		return 0;
	for (uint32_t row = first_row; row < pivot->count; row++)
	{
		uint64_t *set = pivot->matrix + (size_t) pivot->count * pivot->words;
		uint32_t used = row / 64 + 1;

		if (used > LONG_SET_WORDS)
			gx_check_cancel();
		if (size == 4)
			cliques += edges_within(pivot, row_of(pivot, row), used);
		else
			cliques = gx_saturating_add(
				cliques, cliques_within(pivot, memcpy(set, row_of(pivot, row), used * sizeof(*set)),
										used, size - 2, 0));
	}
	return cliques;
}

static void
mark_members(Pivot *pivot, uint8_t mark)
{
	for (uint32_t i = 0; i < pivot->count; i++)
		pivot->filter[pivot->members[i] % FILTER_SLOTS] = mark;
}

static uint64_t
count_task(Pivot *pivot, GxTask task)
{
	const GxAdjacency *lists = &pivot->work->lists;
	uint64_t cliques;

	pivot->vertex = task.vertex;
	pivot->first = lists->offsets[task.vertex];
	pivot->members = lists->neighbours + pivot->first;
	pivot->count = gx_task_end(lists, task) - pivot->first;
	pivot->words = (uint32_t) GX_BITMAP_WORDS(pivot->count);
	if (pivot->count < pivot->work->size - 1)
		return 0;
	GX_ASSERT(pivot->members[pivot->count - 1] < task.vertex);
	mark_members(pivot, 1);
	if (pivot->work->size == 3)
		cliques = find_edges(pivot, task.begin - pivot->first);
	else
		cliques = count_in_matrix(pivot, task.begin - pivot->first);
	mark_members(pivot, 0);
	if (pivot->work->by_vertex)
		gx_atomic_add(&pivot->work->support[gx_corner_place(pivot->vertex, 0)], (uint32_t) cliques);
	for (uint32_t i = 0; i < pivot->count && cliques > 0 && pivot->work->support != NULL; i++)
	{
		gx_atomic_add(&pivot->work->support[pivot->work->by_vertex
												? gx_corner_place(pivot->members[i], pivot->vertex)
												: pivot->first + i],
					  pivot->support[i]);
		pivot->support[i] = 0;
	}
	return cliques;
}

static void
count_tasks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Count *count = arg;
	const GxCliqueCount *work = count->work;
	Pivot *pivot = count->pivots[thread];
	uint64_t sum = 0;

	if (pivot == NULL)
	{
		pivot = count->pivots[thread] = GX_NEW_ZERO(Pivot, 1);
		pivot->work = work;
		pivot->hits = GX_NEW(uint32_t, work->lists.max_degree);
		pivot->support = GX_NEW_ZERO(uint32_t, work->lists.max_degree);
		pivot->hit_entries = GX_NEW(uint32_t, work->lists.max_degree);
	}
	for (uint64_t task = begin; task < end; task++)
		sum = gx_saturating_add(sum, count_task(pivot, work->lists.tasks[task]));
	gx_total_add(count->total, (uint32_t) thread * 8, sum);
}

uint64_t
gx_count_cliques_cpu(GxCsrDevice *device, const GxCliqueCount *work)
{
	Count count = {work, gx_total_begin(device), GX_NEW_ZERO(Pivot *, gx_thread_count())};

	gx_parallel_tasks(&work->lists, count_tasks, &count);
	return gx_total_end(device, count.total);
}
