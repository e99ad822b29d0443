/*
 * match_explain.c
 *	  Shows a graph query's plan and times in EXPLAIN.
 */
#include "postgres.h"

#include "compat.h"
#include "graph/plan/match.h"

static const char *
method_name(uint32 method)
{
	switch (method)
	{
		case GX_METHOD_CLIQUES:
			return "cliques";
		case GX_METHOD_TRIANGLES:
			return "triangles";
		case GX_METHOD_WEDGES:
			return "wedges";
		case GX_METHOD_FACTORS:
			return "factors";
		case GX_METHOD_SEARCH:
			return "search";
		case GX_METHOD_VARIANTS:
			return "variants";
		default:
			return "join";
	}
}

static bool
shows_times(const ExplainState *es)
{
	return es->analyze && es->timing;
}

static void
explain_step_as_text(const GxStepReport *step, uint32 number, const char *name, ExplainState *es)
{
	StringInfoData line;

	initStringInfo(&line);
	appendStringInfo(&line, "%s (%s) screened=" UINT64_FORMAT " refined=" UINT64_FORMAT,
					 step->counted ? "count" : "extend", name, step->screened, step->refined);
	if (es->costs)
		appendStringInfo(&line, " estimate=%.0f", step->estimate);
	if (es->analyze)
		appendStringInfo(&line, " rows=" UINT64_FORMAT, step->rows);
	if (shows_times(es))
		appendStringInfo(&line, " time=%.3f ms", step->ms);
	ExplainPropertyText(psprintf("Step %u", number + 1), line.data, es);
}

static void
explain_step_as_group(const GxStepReport *step, const char *name, ExplainState *es)
{
	ExplainOpenGroup("Step", NULL, true, es);
	ExplainPropertyText("Vertex", name, es);
	ExplainPropertyBool("Counted", step->counted != 0, es);
	ExplainPropertyUInteger("Screened", NULL, step->screened, es);
	ExplainPropertyUInteger("Refined", NULL, step->refined, es);
	if (es->costs)
		ExplainPropertyFloat("Estimate", NULL, step->estimate, 0, es);
	if (es->analyze)
		ExplainPropertyUInteger("Rows", NULL, step->rows, es);
	if (shows_times(es))
		ExplainPropertyFloat("Time", "ms", step->ms, 3, es);
	ExplainCloseGroup("Step", NULL, true, es);
}

static void
explain_steps(const GxGraphReport *report, char *const *names, ExplainState *es)
{
	List *order = NIL;

	for (uint32 i = 0; i < report->nsteps; i++)
		order = lappend(order, names[report->steps[i].vertex]);
	ExplainPropertyList("Order", order, es);
	ExplainOpenGroup("Steps", "Steps", false, es);
	for (uint32 i = 0; i < report->nsteps; i++)
		if (es->format == EXPLAIN_FORMAT_TEXT)
			explain_step_as_text(&report->steps[i], i, list_nth(order, (int) i), es);
		else
			explain_step_as_group(&report->steps[i], list_nth(order, (int) i), es);
	ExplainCloseGroup("Steps", "Steps", false, es);
}

static void
explain_report(const GxGraphReport *report, char *const *names, ExplainState *es)
{
	ExplainPropertyText("Method", method_name(report->method), es);
	ExplainPropertyUInteger("Graph Vertices", NULL, report->vertices, es);
	ExplainPropertyFloat("Symmetries", NULL, report->automorphisms, 0, es);
	if (report->terms > 1)
		ExplainPropertyUInteger(report->method == GX_METHOD_FACTORS ? "Terms Summed"
																	: "Joins Summed",
								NULL, report->terms, es);
	if (report->nsteps > 0)
		explain_steps(report, names, es);
	if (!shows_times(es))
		return;
	ExplainPropertyFloat("Level-CSR Time", "ms", report->graph_ms, 3, es);
	ExplainPropertyFloat("Screening Time", "ms", report->screen_ms, 3, es);
	ExplainPropertyFloat("Refinement Time", "ms", report->refine_ms, 3, es);
	ExplainPropertyFloat("Ordering Time", "ms", report->plan_ms, 3, es);
	ExplainPropertyFloat("Join Time", "ms", report->join_ms, 3, es);
}

void
gx_query_explain(const GxQueryProfile *profile, char *const *names, ExplainState *es)
{
	if (profile->reported)
		explain_report(&profile->report, names, es);
	if (profile->walks > 0)
		ExplainPropertyUInteger("Walks From Bound Vertices", NULL, profile->walks, es);
	if (es->analyze)
		gx_call_explain(&profile->calls, es);
}
