/*
 * groups.c
 *	  Makes one piece of a count by groups, which go by the numbers of their vertices.
 */
#include "core/graph/factor/formula.h"
#include "core/graph/run/wide.h"

/* The fewest vertices whose groups are counted in one join. */
#define GROUP_WINDOW 65536

#define HUBS_PER_GROUP 3

/* The counts of some consecutive vertices, in the host's memory. */
typedef struct Window
{
	uint32_t first;
	uint32_t count;
	uint64_t *weights;
} Window;

/* The least weight that a window's groups need, by a selection from a buffer that is pruned. */
static uint64_t
least_weight(const Window *window, uint64_t best)
{
	uint64_t least = 1;
	uint32_t kept = 0;
	GxKey *largest;

	if (best == 0 || best >= window->count)
		return least;
	largest = GX_NEW(GxKey, 2 * best);
	for (uint32_t i = 0; i < window->count; i++)
	{
		if (window->weights[i] >= least)
			largest[kept++] = -(GxKey) window->weights[i];
		if (kept == 2 * best || (i + 1 == window->count && kept >= best))
		{
			gx_keys_sort(largest, kept);
			kept = (uint32_t) best;
			least = (uint64_t) -largest[best - 1];
		}
	}
	gx_free(largest);
	return least;
}

/* Appends the wanted groups, if there are any. Returns the vertex to go on from. */
static uint32_t
append_groups(GxRun *run, const Window *window, GxGraphReply *reply)
{
	uint64_t least = least_weight(window, run->request->best_groups);
	GxPass pass = {.vertices = run->csr->vertices, .first = window->first};
	size_t mark = run->device->csr->mark(run->device->csr);
	uint32_t end = 0; /* of the wanted ones */
	uint32_t seen = 0;
	GxKey *ids;

	for (uint32_t rows = 0; seen < window->count && rows < run->request->max_rows; seen++)
		if (window->weights[seen] >= least)
		{
			end = seen + 1;
			rows++;
		}
	if (end == 0)
		return window->first + seen;
	ids = GX_NEW(GxKey, end);
	pass.ids = gx_run_allocate(run, end * sizeof(GxKey));
	run->device->filter->pass(run, GX_PASS_IDENTIFY, &pass, end);
	gx_run_fetch(run, ids, pass.ids, end * sizeof(GxKey));
	run->device->csr->release(run->device->csr, mark);
	for (uint32_t i = 0; i < end; i++)
		if (window->weights[i] >= least)
		{
			ids[reply->count] = ids[i];
			window->weights[reply->count++] = window->weights[i];
		}
	reply->cells = gx_message_append(&run->job->reply, ids, reply->count, sizeof(GxKey));
	reply->weights =
		gx_message_append(&run->job->reply, window->weights, reply->count, sizeof(uint64_t));
	return window->first + seen;
}

static uint32_t
join_groups(GxRun *run, uint32_t next, GxGraphReply *reply)
{
	uint32_t vertices = run->facts.vertices;
	uint32_t most =
		GX_MIN(GX_MIN(GX_MAX(run->request->max_rows, GROUP_WINDOW), GX_MAX_CELLS), vertices);
	GxTally *by_root = gx_run_allocate(run, most * sizeof(GxTally));
	GxTally *tallies = GX_NEW(GxTally, most);
	Window window = {.weights = GX_NEW(uint64_t, most)};
	GxProgram program;

	gx_program_build(&program, run, &run->plan.terms[0]);
	while (reply->count == 0 && next < vertices)
	{
		window.first = next;
		window.count = GX_MIN(most, vertices - next);
		program.roots = (GxRange){next, next + window.count};
		gx_run_clear(run, by_root, window.count * sizeof(GxTally));
		run->device->join->count(run, &program, by_root);
		gx_run_fetch(run, tallies, by_root, window.count * sizeof(GxTally));
		for (uint32_t i = 0; i < window.count; i++)
			window.weights[i] = gx_tally_weight(run, tallies[i]);
		next = append_groups(run, &window, reply);
	}
	return next;
}

static Window
fetch_window(GxRun *run, const uint64_t *by_root, uint32_t first, uint32_t end)
{
	Window window = {first, end - first, GX_NEW(uint64_t, end - first)};

	gx_run_fetch(run, window.weights, by_root + first, window.count * sizeof(uint64_t));
	for (uint32_t i = 0; i < window.count; i++)
		if (window.weights[i] > INT64_MAX)
			window.weights[i] = gx_tally_weight(run, window.weights[i]);
	return window;
}

/* Moves *next on. Returns false if the counts may be too large for the formula. */
static bool
compute_groups(GxRun *run, GxFormula *formula, uint32_t *next, GxGraphReply *reply)
{
	uint64_t best = run->request->best_groups;
	uint32_t end = run->facts.vertices;
	uint64_t *by_root = gx_csr_zeros(run->device->csr, end * sizeof(uint64_t));
	Window window = {0};

	if (!gx_formula_count_groups(formula, by_root))
		return false;

	/* The best groups are mostly hubs, so those show how far the others need be fetched. */
	if (best > 0 && best < end / HUBS_PER_GROUP)
	{
		window = fetch_window(run, by_root, 0, (uint32_t) best * HUBS_PER_GROUP);
		end = gx_formula_last_group(formula, by_root, least_weight(&window, best));
		end = GX_MAX(end, *next);
	}
	if (end <= window.count)
		window = (Window){*next, end - *next, window.weights + *next};
	else
		window = fetch_window(run, by_root, *next, end);
	*next = append_groups(run, &window, reply);
	if (*next == end)
		*next = run->facts.vertices;
	return true;
}

void
gx_run_groups(GxRun *run, GxGraphReply *reply)
{
	const GxGraphRequest *request = run->request;
	bool possible;
	GxFormula *formula =
		gx_run_choose_formula(run, *GX_SPAN(uint8_t, request, request->outputs), &possible);
	uint32_t next = request->cursor.started ? request->cursor.last[0] : 0;

	if (!possible || request->action == GX_GRAPH_PLAN || next >= run->facts.vertices)
		return;
	if (formula == NULL || !compute_groups(run, formula, &next, reply))
	{
		if (formula != NULL && !gx_run_drop_formula(run))
			return;
		next = join_groups(run, next, reply);
	}
	if (next < run->facts.vertices)
		reply->cursor = (GxGraphCursor){.started = true, .last = {next}};
}
