/*
 * search.c
 *	  Shortest paths from one source, and the reach of several, in rounds on a whole device.
 *
 * Without weights this is direction-optimizing breadth-first search. With them it is rho-stepping:
 * each round relaxes the edges of the cheapest pending vertices, up to a budget of entries. Steps
 * and routes then come from a breadth-first search over the tight edges.
 */
#include "core/graph/algorithm/task.h"
#include "core/sort.h"

/* A pull pays once the frontier has this share of the entries that a pull could have to read. */
#define PULL_SHARE 16

/* A round of relaxation has a budget of this share of all entries, which samples measure out. */
#define BUDGET_SHARE 16
#define SAMPLES 512

typedef struct Rounds
{
	GxAlgorithmTask *task;
	GxCsrDevice *device;
	GxSearch search;
	GxResults results;
	GxAdjacency forward; /* that of the search's lists */
} Rounds;

static GxFrontier
make_frontier(GxCsrDevice *device, const GxSearch *search)
{
	GxFrontier frontier = {GX_SCRATCH(device, uint32_t, search->vertices),
						   GX_SCRATCH(device, uint32_t, search->vertices)};

	if (search->patch.nloose > 0)
		frontier.stamps = gx_csr_zeros(device, search->vertices * sizeof(uint32_t));
	return frontier;
}

static void
turn_over(GxSearch *search)
{
	GxFrontier spent = search->from;

	search->from = search->to;
	search->to = spent;
}

/* Readies the arrays that a kind of push needs, and makes the source the frontier. */
static void
start(Rounds *rounds, GxMove move)
{
	GxSearch *search = &rounds->search;

	search->move = move;
	search->round = 0;
	search->to.count = 1;
	search->to.stamp++;
	search->to.entries =
		(uint32_t) gx_task_sum(rounds->task, GX_STEP_start_search, search, search->vertices);
	turn_over(search);
}

/* Queues a push from the frontier, or a pick among so many items. */
static void
move_on(Rounds *rounds, GxMove move, uint32_t items)
{
	GxSearch *search = &rounds->search;

	if (rounds->task->csr->job->tentative && items > gx_graph_tuning.serial_entries)
		gx_fail(GX_ERROR_SLOW, "the search is too wide for a CPU");
	search->move = move;
	search->gathered = gx_task_counter(rounds->task);
	rounds->task->device->advance(rounds->device, search, items);
	search->loose = search->patch.nloose > 0 && move <= GX_MOVE_PULL;
	if (search->loose)
		rounds->task->device->advance(rounds->device, search, search->patch.nloose);
	search->loose = false;
}

/* The same, and waits for the next frontier. */
static void
gather(Rounds *rounds, GxMove move, uint32_t items)
{
	GxSearch *search = &rounds->search;
	uint64_t size;

	search->to.stamp++;
	move_on(rounds, move, items);
	rounds->device->fetch(rounds->device, &size, search->gathered, sizeof(size));
	search->to.count = (uint32_t) (size >> 32);
	search->to.entries = (uint32_t) size;
}

/* Chooses the parents of the vertices that this round has reached, if routes are wanted. */
static void
trace(Rounds *rounds)
{
	if (rounds->search.parents != NULL && rounds->search.to.count > 0)
		move_on(rounds, GX_MOVE_TRACE, rounds->search.from.entries);
}

/* Where a vertex may be reached again, its parent of each round becomes a link of its own. */
static void
take_links(Rounds *rounds)
{
	GxSearch *search = &rounds->search;
	size_t size = 2 * sizeof(uint32_t) * search->to.count;
	uint32_t *pairs;

	if (search->parents == NULL || size == 0)
		return;
	gx_task_run(rounds->task, GX_STEP_take_parents, search, search->to.count);
	pairs = gx_alloc(size);
	rounds->device->fetch(rounds->device, pairs, search->traced, size);
	gx_routes_extend(&rounds->task->routes, pairs, search->to.count);
	gx_free(pairs);
}

static bool
has_reached_targets(Rounds *rounds)
{
	GxReporting work = {rounds->results};
	uint32_t targets = rounds->results.nchosen;

	return rounds->results.chosen != NULL &&
		   gx_task_sum(rounds->task, GX_STEP_count_rows, &work, targets) == targets;
}

static bool
may_go_on(const Rounds *rounds)
{
	const GxSearch *search = &rounds->search;

	/* A vertex with no entries in the base may have added rows. */
	bool adds = search->changes != NULL || search->patch.nloose > 0;

	return (adds ? search->from.count : search->from.entries) > 0 &&
		   search->round < rounds->task->algorithm->rounds;
}

static GxPatchedLists
lists_for(const Rounds *rounds, GxDirection direction)
{
	GxAlgorithmTask *task = rounds->task;

	if (rounds->search.changes == NULL)
		return gx_task_searched(task, direction);
	return (GxPatchedLists){*gx_csr_adjacency(gx_csr_base(task->csr), task->edges, direction)};
}

static void
pull(Rounds *rounds)
{
	GxSearch *search = &rounds->search;
	GxPatchedLists back = {rounds->forward, NULL, search->patch};

	if (rounds->task->backward != rounds->task->forward)
		back = lists_for(rounds, rounds->task->backward);
	search->back = back.lists;
	search->struck_back = back.patch.struck;
	gather(rounds, GX_MOVE_PULL, search->back.level_start[GX_LEVELS]);
}

/* Goes on from the frontier of round 0. */
static void
count_steps(Rounds *rounds)
{
	GxSearch *search = &rounds->search;
	const GxAlgorithmTask *task = rounds->task;
	uint64_t unread = search->lists.entries;

	/* To merge changes into the reverse lists too would cost more than pulling saves. */
	bool may_pull =
		search->weights == NULL && (task->backward == task->forward || search->changes != NULL ||
									search->patch.struck != NULL || !gx_csr_has_changes(task->csr));

	while (may_go_on(rounds) && !has_reached_targets(rounds))
	{
		search->round++;
		unread -= search->from.entries;
		if (may_pull && search->from.entries > gx_graph_tuning.pulled_entries &&
			search->from.entries > (unread + search->vertices) / PULL_SHARE)
			pull(rounds);
		else
			gather(rounds, GX_MOVE_STEP, search->from.entries);
		trace(rounds);
		turn_over(search);
	}
	if (search->parents != NULL)
		rounds->device->fetch(rounds->device,
							  gx_routes_of_parents(&rounds->task->routes, search->vertices),
							  search->parents, search->vertices * sizeof(uint32_t));
}

/* A cost up to which the pending vertices have about so many entries; or none, if all have fewer.
 */
static uint64_t
sample_bound(Rounds *rounds, uint64_t budget)
{
	GxSearch *search = &rounds->search;
	int64_t samples[SAMPLES];

	GX_ASSERT(budget < search->lists.entries);
	gx_task_run(rounds->task, GX_STEP_sample_costs, search, SAMPLES);
	rounds->device->fetch(rounds->device, samples, search->samples, sizeof(samples));
	gx_keys_sort(samples, SAMPLES);
	return (uint64_t) samples[budget * SAMPLES / search->lists.entries];
}

static void
find_costs(Rounds *rounds)
{
	GxSearch *search = &rounds->search;
	uint64_t budget = GX_MAX(search->lists.entries / BUDGET_SHARE, gx_graph_tuning.relaxed_entries);

	search->samples = GX_SCRATCH(rounds->device, uint64_t, search->nsamples = SAMPLES);
	search->gathers = true;
	for (start(rounds, GX_MOVE_RELAX); search->from.count > 0; turn_over(search))
	{
		gx_task_run(rounds->task, GX_STEP_fix_costs, search, search->from.count);
		(search->gathers ? gather : move_on)(rounds, GX_MOVE_RELAX, search->from.entries);
		if (search->gathers && search->to.entries <= budget)
			continue;

		/* Once no pending vertex is left out, the pushes can again name them all. */
		search->bound = sample_bound(rounds, budget);
		search->gathers = search->bound == GX_NO_MEASURE;
		gather(rounds, GX_MOVE_DUE, search->vertices);
	}
}

/* Bellman and Ford's method: after each round, costs are those of paths with so many steps. */
static void
find_costs_within_steps(Rounds *rounds)
{
	GxSearch *search = &rounds->search;

	if (search->parents != NULL)
	{
		search->traced = GX_SCRATCH(rounds->device, uint32_t, 2 * (size_t) search->vertices);
		gx_routes_start(&rounds->task->routes, search->source, search->vertices);
	}
	search->gathers = true;
	for (start(rounds, GX_MOVE_RELAX); may_go_on(rounds); turn_over(search))
	{
		search->round++;
		gx_task_run(rounds->task, GX_STEP_fix_costs, search, search->from.count);
		gather(rounds, GX_MOVE_RELAX, search->from.entries);
		trace(rounds);
		take_links(rounds);
	}
}

/* Makes room for the steps, and for the routes if they are wanted. */
static void
prepare_steps(Rounds *rounds)
{
	GxSearch *search = &rounds->search;

	rounds->results.classes = search->steps =
		GX_SCRATCH(rounds->device, uint32_t, search->vertices);
	if (!gx_task_wants(rounds->task, GX_FIELD_ROUTE))
		return;
	search->order = gx_task_id_order(rounds->task);
	search->parents = GX_SCRATCH(rounds->device, uint32_t, search->vertices);
}

static void
search_with_weights(Rounds *rounds)
{
	GxSearch *search = &rounds->search;

	rounds->results.measures = search->costs =
		GX_SCRATCH(rounds->device, uint64_t, search->vertices);
	search->pushed = GX_SCRATCH(rounds->device, uint64_t, search->vertices);
	if (rounds->task->algorithm->rounds != GX_ANY_STEPS)
	{
		prepare_steps(rounds);
		find_costs_within_steps(rounds);
		return;
	}
	find_costs(rounds);
	if (gx_task_wants(rounds->task, GX_FIELD_STEPS) || gx_task_wants(rounds->task, GX_FIELD_ROUTE))
	{
		prepare_steps(rounds);
		start(rounds, GX_MOVE_STEP);
		count_steps(rounds);
	}
}

/* The base's offsets, with empty lists for the vertices that only small segments have. */
static const uint32_t *
extend_offsets(GxCsrDevice *device, const GxAdjacency *base, uint32_t vertices)
{
	GxPatching work = {.base = *base, .offsets = GX_SCRATCH(device, uint32_t, vertices + 1)};

	device->run(device, GX_STEP_extend_offsets, &work, vertices + 1);
	return work.offsets;
}

/*
 * A search by steps reads most lists once at most, so on the CPU it is cheaper to correct the few
 * entries that reach a new vertex than to merge all the changes. Weights need a patch.
 */
static void
open_lists(Rounds *rounds)
{
	GxAlgorithmTask *task = rounds->task;
	GxCsr *csr = task->csr;
	GxSearch *search = &rounds->search;
	GxSearchChanges *changes = NULL;
	GxPatchedLists forward;

	if (!csr->device->gpu && !gx_algorithm_is_weighted(task->algorithm) &&
		task->algorithm->condition.code.count == 0 && gx_csr_has_changes(csr) &&
		gx_csr_changes(csr) != NULL)
		search->changes = changes = GX_NEW(GxSearchChanges, 1);
	forward = lists_for(rounds, task->forward);
	rounds->forward = forward.lists;
	search->lists = task->device->place(csr->device, &forward.lists);
	search->weights = forward.weights;
	search->patch = forward.patch;
	if (changes == NULL)
		return;
	*changes = (GxSearchChanges){forward.lists, {csr->changes, task->edges, task->forward}};
	changes->losing = gx_lost_neighbours(&changes->forward, search->vertices);
	if (forward.lists.vertices < search->vertices)
		search->lists.offsets = extend_offsets(csr->device, &forward.lists, search->vertices);
}

static Rounds
open_rounds(GxAlgorithmTask *task, uint32_t source)
{
	GxCsrDevice *device = task->csr->device;
	uint32_t vertices = task->csr->vertices.count;
	Rounds rounds = {task, device, {.source = source, .vertices = vertices}, {.count = vertices}};

	open_lists(&rounds);
	rounds.search.from = make_frontier(device, &rounds.search);
	rounds.search.to = make_frontier(device, &rounds.search);
	gx_task_choose_targets(task, &rounds.results);
	return rounds;
}

GxResults
gx_reach_in_rounds(GxAlgorithmTask *task)
{
	const GxAlgorithm *algorithm = task->algorithm;
	Rounds rounds = open_rounds(task, GX_NO_VERTEX);
	GxSearch *search = &rounds.search;

	search->sources = gx_task_number(task, algorithm->sources);
	prepare_steps(&rounds);
	gx_task_run(task, GX_STEP_start_search, search, search->vertices);
	gather(&rounds, GX_MOVE_SOURCES, algorithm->sources.count);
	turn_over(search);
	if (algorithm->kind == GX_ALGORITHM_REACH)
		count_steps(&rounds);
	gx_task_run(task, GX_STEP_forget_sources, search, algorithm->sources.count);
	if (algorithm->kind == GX_ALGORITHM_HOP && may_go_on(&rounds))
		move_on(&rounds, GX_MOVE_STEP, search->from.entries);
	return rounds.results;
}

GxResults
gx_search_in_rounds(GxAlgorithmTask *task, uint32_t source)
{
	Rounds rounds = open_rounds(task, source);

	if (gx_algorithm_is_weighted(task->algorithm))
		search_with_weights(&rounds);
	else
	{
		prepare_steps(&rounds);
		start(&rounds, GX_MOVE_STEP);
		count_steps(&rounds);
	}
	return rounds.results;
}
