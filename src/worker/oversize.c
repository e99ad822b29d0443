/*
 * oversize.c
 *	  Lets a backend keep the structures of a graph that the engine has no room for.
 *
 * Building them takes seconds, and a pattern from a bound vertex then takes microseconds. So a
 * backend that the engine has turned away gets an allowance for its own cache (local.c). The
 * allowances of all backends are counted in the control block, and share one limit.
 */
#include "postgres.h"

#include "storage/ipc.h"

#include "core/clock.h"
#include "worker/client.h"
#include "worker/oversize.h"

#define MAX_GRAPHS 4

/* The engine is asked again after this long, and an allowance unused for as long is given up. */
#define LIFE (60 * GX_SECOND)

/* All backends together keep at most this part of the machine's memory. */
#define MEMORY_SHARE 4

typedef struct Graph
{
	Oid index;
	uint64 bytes; /* 0 in a free slot */
	int64 refused_at;
	int64 used_at;
	uint64 host_limit; /* under which it was refused */
} Graph;

static Graph graphs[MAX_GRAPHS];
static uint64 allowance;

/* Changes a graph's allowance, unless that takes more than the other backends have left. */
static void
allow(Graph *graph, uint64 bytes)
{
	GxControlBlock *control = gx_client_control();
	int64 change = (int64) (bytes - graph->bytes);

	if (control != NULL)
	{
		uint64 total = control->backends_keep;
		uint64 wanted;

		/* A new worker starts its count at zero, so there may be less to take back. */
		do
		{
			wanted = (uint64) Max((int64) total + change, 0);
			if (change > 0 && wanted > control->memory_size / MEMORY_SHARE)
				return;
		} while (!atomic_compare_exchange_weak(&control->backends_keep, &total, wanted));
	}
	allowance += change;
	graph->bytes = bytes;
}

static void
give_all_back(int code, Datum arg)
{
	for (int i = 0; i < MAX_GRAPHS; i++)
		allow(&graphs[i], 0);
}

/* A call's graph goes by its first index. Returns its slot, or else the longest unused. */
static Graph *
find_graph(Oid index)
{
	Graph *oldest = graphs;

	for (Graph *graph = graphs; graph < graphs + MAX_GRAPHS; graph++)
	{
		if (graph->index == index)
			return graph;
		if (graph->used_at < oldest->used_at)
			oldest = graph;
	}
	return oldest;
}

/* Other patterns take about as long as the build, and gain more from the engine if it has room. */
static bool
is_short_pattern(const GxCall *call)
{
	return call->prefer_cpu && call->ninputs > 0 && gx_client_control() != NULL;
}

bool
gx_oversize_is_kept(const GxCall *call)
{
	const Graph *graph;
	Oid index;

	if (allowance == 0 || !is_short_pattern(call))
		return false;
	index = RelationGetRelid(call->inputs->view->index);
	graph = find_graph(index);
	return graph->index == index && graph->bytes > 0 && gx_now() - graph->refused_at < LIFE &&
		   graph->host_limit == gx_client_control()->host_limit;
}

void
gx_oversize_note(const GxCall *call, uint64 bytes)
{
	static bool registered;
	Graph *graph;
	Oid index;

	if (!(call->found_no_room && is_short_pattern(call)) && !gx_oversize_is_kept(call))
		return;
	if (!registered)
		on_proc_exit(give_all_back, 0);
	registered = true;
	index = RelationGetRelid(call->inputs->view->index);
	graph = find_graph(index);
	if (graph->index != index)
		allow(graph, 0);
	graph->index = index;
	graph->used_at = gx_now();
	if (call->found_no_room)
	{
		graph->refused_at = graph->used_at;
		graph->host_limit = gx_client_control()->host_limit;
	}

	/* Twice over, so that patterns which follow the edges in either direction can alternate. */
	allow(graph, Max(graph->bytes, 2 * bytes));
}

uint64
gx_oversize_allowance(void)
{
	for (int i = 0; i < MAX_GRAPHS && allowance > 0; i++)
		if (gx_now() - graphs[i].used_at > LIFE)
			allow(&graphs[i], 0);
	return allowance;
}
