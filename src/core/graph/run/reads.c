/*
 * reads.c
 *	  Works out what a bound plan reads, and so whether to lay changes over the lists or copy them.
 */
#include "core/graph/csr/changes.h"
#include "core/graph/run/run.h"

/* One thread and an overlay beat a copy of the lists for a plan that reads this share of them. */
#define OVERLAID_SHARE (1.0 / 64)

/* About the least time that the GPU takes over such a copy. */
#define MERGE_TIME GX_MILLISECOND

/* What the CPU's copy costs for each row, in the units of an overlay's work. */
#define COPY_WORK 16

/* About the nanoseconds for one such unit. */
#define WORK_TIME 2

/* Whether every search of the plan starts from given ids, and not from all vertices. */
static bool
starts_from_ids(const GxRun *run)
{
	GxVertexSet bound = gx_tested_vertices(&run->query, GX_TEST_BOUND);

	for (const GxTerm *term = run->plan.terms; term < run->plan.terms + run->plan.nterms; term++)
	{
		GxVertexSet starts = 0;

		gx_for_each_vertex(vertex, bound)
			starts |= GX_ONLY(term->merged_into[vertex]);
		for (const GxNode *node = term->nodes; node < term->nodes + term->nnodes; node++)
			if (node->depth == 0 && !GX_HAS(starts, node->vertex))
				return false;
	}
	return true;
}

bool
gx_run_reads_one_list(const GxRun *run)
{
	return run->query.nvertices <= 2 && run->query.nlinks <= 1 &&
		   (run->query.nlinks == 0 || gx_link_is_edge(&run->query, run->query.links));
}

/*
 * Whether the overlays for this snapshot have cost as much as a copy. Making one then at most
 * doubles the work, and lets a table that is no longer written be read at full speed.
 */
static bool
has_paid_for_copy(GxRun *run)
{
	GxAccount *account;

	if (gx_run_reads_one_list(run))
		return false;
	run->changes->meter->account = account = gx_csr_account(run->csr, (GxId){0, 0});
	return __atomic_load_n(&account->work, __ATOMIC_RELAXED) / COPY_WORK > run->csr->rows;
}

/* An overlay has kept the other threads out of the join. */
void
gx_run_charge_join(const GxRun *run)
{
	if (run->overlaid && !run->job->tentative && gx_thread_count() > 1 &&
		run->changes->meter->account != NULL)
		gx_atomic_add_wide(
			&run->changes->meter->account->work,
			(uint64_t) (GX_MAX(run->report.join_ms, 0) * GX_MILLISECOND / WORK_TIME));
}

GxMerging
gx_run_choose_merging(GxRun *run, double graph_size)
{
	const GxTerm *term = &run->plan.terms[0];
	double rows = 0;

	if (!run->overlaid || !starts_from_ids(run))
		return GX_MERGE_COPY;
	if (has_paid_for_copy(run))
		return GX_MERGE_PAID_COPY;
	if (run->job->tentative)
		run->changes->meter->most_work = MERGE_TIME / WORK_TIME;

	/* The lists of the last steps, which a count need not read, are merged at most once each. */
	for (int i = 0; i < term->nnodes; i++)
		rows += term->nodes[i].visits * run->plan.nterms;
	if (rows <= GX_MAX(OVERLAID_SHARE * graph_size, gx_graph_tuning.unfiltered_rows))
	{
		run->merge_time = MERGE_TIME;
		return GX_MERGE_OVERLAY;
	}

	/* An estimate can be far too high, as for a path that soon meets its goal. */
	return run->job->tentative ? GX_MERGE_OVERLAY : GX_MERGE_COPY;
}

/* Whether the CPU is likely to know a path's goal. If not, it only searches forward. */
static bool
is_searched_from_both_ends(const GxRun *run, const GxLink *link)
{
	const GxPatternQuery *query = &run->query;
	GxVertexSet known = gx_tested_vertices(query, GX_TEST_BOUND);

	for (const GxLink *other = query->links; other < query->links + query->nlinks; other++)
		known |= other->kind == GX_LINK_SAME ? GX_ONLY(other->from) | GX_ONLY(other->to) : 0;
	return !run->device->csr->gpu && gx_route_is_path(&query->routes[link->route]) &&
		   GX_HAS(known, link->from) && GX_HAS(known, link->to);
}

/* Clears the flags of the routes that lead from a term's vertices to later ones. */
static void
note_reads(const GxRun *run, const GxTerm *term, bool *unread)
{
	const GxPatternQuery *query = &run->query;
	int places[GX_PATTERN_MAX_VERTICES] = {0};
	bool wedges = false;

	for (int i = 0; i < term->nnodes; i++)
	{
		gx_for_each_vertex(vertex, term->nodes[i].twins | GX_ONLY(term->nodes[i].vertex))
			places[vertex] = i;
		wedges |= term->nodes[i].wedged;
	}
	for (const GxLink *link = query->links; link < query->links + query->nlinks; link++)
		for (int backward = 0; link->kind <= GX_LINK_ABSENT && backward <= 1; backward++)
		{
			int from = places[term->merged_into[backward ? link->to : link->from]];
			int to = places[term->merged_into[backward ? link->from : link->to]];

			/* Wedges go back along a link. */
			if (from <= to || wedges || is_searched_from_both_ends(run, link))
				unread[gx_link_route(query, link, backward)] = false;
		}
}

const bool *
gx_run_unread_routes(const GxRun *run)
{
	const GxPatternQuery *query = &run->query;
	bool *unread = memset(GX_NEW(bool, query->nroutes), true, query->nroutes);

	for (int i = 0; i < query->ntests; i++)
		if (query->tests[i].kind < GX_TEST_BOUND)
			unread[query->tests[i].route] = false;
	for (int i = 0; i < run->plan.nterms; i++)
		note_reads(run, &run->plan.terms[i], unread);
	return unread;
}
