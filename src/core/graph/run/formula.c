/*
 * formula.c
 *	  Chooses between a formula of factors and a join.
 *
 * A formula reads the whole graph, however few the matches. A join's work grows with the partial
 * matches, however small the graph.
 */
#include "core/graph/factor/formula.h"
#include "core/graph/run/run.h"

#include <math.h>

/* A formula's planning may take this share of a join's cost, up to so many microseconds. */
#define PLANNING_SHARE 0.05
#define PLANNING_LIMIT 20000

/* No formula takes less than so many steps. */
#define FEWEST_STEPS 8

/* Until there is a formula, a join is planned as if that took so many microseconds. */
#define FIRST_RIVAL 12000

/* Up to so many vertices, a formula is planned in less time than the filters run. */
#define FEW_VERTICES 6

/* A formula passes over the lists at least once. Planning one would build more of them. */
static double
least_cost(const GxRun *run)
{
	double entries = 0;

	for (int i = 0; i < run->narcs; i++)
		entries = GX_MAX(entries, run->adjacencies[run->arcs[i].route]->entries);
	return FEWEST_STEPS * run->facts.costs.step + entries * run->facts.costs.factor;
}

/* A guess would not do: at these shapes it can be a thousand times too high. */
static double
cost_of_joined(const GxRun *whole, const GxJoinedTerm *term)
{
	GxRun run;

	gx_run_start_variant(whole, term->query, &run);
	gx_run_open_graph(&run);
	gx_run_plan_join(&run);
	gx_free(run.plan.terms);
	return GX_FILTER_STEPS * run.facts.costs.step + run.plan.cost;
}

/* A formula that beats a join of some cost, or NULL. */
static GxFormula *
plan_formula(GxRun *run, int root, double join_cost)
{
	double worth = join_cost / gx_graph_tuning.factor_gain;
	int64_t start = gx_now();
	GxFormula *formula;

	if (worth < least_cost(run))
		return NULL;
	formula = gx_formula_plan(run, root, GX_MIN(worth * PLANNING_SHARE, PLANNING_LIMIT));
	for (int i = 0; formula != NULL && i < formula->njoined && formula->cost < worth; i++)
		formula->cost += cost_of_joined(run, &formula->joined[i]);
	run->report.plan_ms += gx_milliseconds_since(start);

	/* Each piece of a count by groups computes them all. */
	if (formula != NULL && root >= 0 && run->request->best_groups == 0)
		formula->cost *= ceil((double) run->facts.vertices / run->request->max_rows);
	return formula != NULL && formula->cost < worth ? formula : NULL;
}

bool
gx_run_has_formula(GxRun *run, double cost)
{
	return !gx_run_has_flag(run, GX_GRAPH_NO_FACTORS) && gx_has_factors(&run->query) &&
		   plan_formula(run, -1, cost) != NULL;
}

/* With no test for filters to make use of, a guess at the join is enough to start from. */
static GxFormula *
plan_formula_first(GxRun *run, int root, bool *possible)
{
	int64_t start = gx_now();
	GxFormula *formula;

	gx_run_open_graph(run);
	run->report.graph_ms += gx_milliseconds_since(start);
	formula = plan_formula(run, root, gx_plan_guess(&run->query, &run->facts));

	/* Where the formula has one term, further terms cannot help a join either. */
	if (formula != NULL && formula->count.nterms <= 1 && formula->njoined == 0)
		return formula;
	run->facts.rival = formula != NULL ? formula->cost : 0;
	*possible = gx_run_plan(run);
	return formula;
}

static GxFormula *
plan_join_first(GxRun *run, int root, bool *possible)
{
	GxFormula *formula;

	run->facts.rival = FIRST_RIVAL;
	*possible = gx_run_plan(run);
	if (!*possible)
		return NULL;
	formula = plan_formula(run, root, run->plan.cost);
	run->facts.rival = formula != NULL ? formula->cost : 0;
	if (run->plan.hurried && (formula == NULL || formula->cost > 2 * FIRST_RIVAL))
		gx_run_plan_join(run);
	return formula;
}

GxFormula *
gx_run_choose_formula(GxRun *run, int root, bool *possible)
{
	GxFormula *formula = NULL;

	*possible = true;
	if (run->job->tentative || gx_run_has_flag(run, GX_GRAPH_NO_FACTORS) ||
		!gx_has_factors(&run->query))
		*possible = gx_run_plan(run);
	else if (run->query.ntests == 0 && run->query.nvertices <= FEW_VERTICES)
		formula = plan_formula_first(run, root, possible);
	else
		formula = plan_join_first(run, root, possible);
	if (formula == NULL || !*possible ||
		(run->plan.nterms > 0 && formula->cost * gx_graph_tuning.factor_gain > run->plan.cost))
		return NULL;
	run->plan.nterms = 0;
	run->report.method = GX_METHOD_FACTORS;
	run->report.terms = formula->count.nterms + formula->njoined;
	return formula;
}

bool
gx_run_drop_formula(GxRun *run)
{
	run->report.method = GX_METHOD_JOIN;
	run->report.terms = 0;
	run->facts = (GxFacts){0};
	run->masks = NULL;
	return gx_run_plan(run);
}
