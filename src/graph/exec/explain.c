/*
 * explain.c
 *	  Shows in EXPLAIN how a join became a pattern.
 */
#include "postgres.h"

#include "compat.h"
#include "graph/exec/scan.h"
#include "graph/plan/match.h"
#include "scan/scan.h"

static char *
name_of(const GxJoinScan *scan, int number)
{
	return strVal(list_nth(gx_join_item(scan, GX_JOIN_NAMES), number));
}

static char *
vertex_name(const GxJoinScan *scan, int vertex)
{
	return vertex == GX_ANY_VERTEX ? "" : name_of(scan, vertex);
}

static char *
table_name(const GxJoinScan *scan, int table)
{
	return name_of(scan, scan->spec.nvertices + table);
}

static char *
comparison_text(const GxJoinScan *scan, GxComparison comparison)
{
	static const char *const operators[] = {"<>", "<", "<="};

	return psprintf("%s %s %s", name_of(scan, comparison.left), operators[comparison.kind],
					name_of(scan, comparison.right));
}

/* The pattern, much as gpu_match would take it, with each edge named after its table. */
static List *
pattern_text(const GxJoinScan *scan)
{
	static const char *const prefixes[] = {"", "EXISTS ", "NOT ", "OPTIONAL "};
	const GxJoinSpec *spec = &scan->spec;
	List *parts = NIL;

	for (int i = 0; i < spec->ntables; i++)
		parts = lappend(parts, psprintf("%s(%s)-[%s]->(%s)", prefixes[spec->tables[i].role],
										vertex_name(scan, spec->tables[i].vertex[GX_SOURCE]),
										table_name(scan, i),
										vertex_name(scan, spec->tables[i].vertex[GX_TARGET])));
	for (int i = 0; i < spec->ncomparisons; i++)
		parts = lappend(parts, comparison_text(scan, spec->comparisons[i]));
	return parts;
}

static void
explain_steps(const GxJoinScan *scan, ExplainState *es)
{
	const GxJoinSpec *spec = &scan->spec;
	char *names[GX_PATTERN_MAX_VERTICES];

	for (int i = 0; i < spec->nvertices; i++)
		names[i] = vertex_name(scan, i);
	gx_query_explain(scan->profile, names, es);
}

void
gx_join_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	const GxJoinScan *scan = (const GxJoinScan *) node;
	const GxJoinSpec *spec = &scan->spec;
	List *expressions = gx_join_plan(scan)->custom_exprs;
	List *fetched = NIL;

	ExplainPropertyList("Pattern", pattern_text(scan), es);
	for (int i = 0; i < spec->nconstants; i++)
		gx_scan_explain(node,
						spec->constants[i].label
							? psprintf("Label of %s", table_name(scan, spec->constants[i].subject))
							: psprintf("Bind %s", vertex_name(scan, spec->constants[i].subject)),
						list_nth(expressions, i), ancestors, es);
	for (int i = 0; i < scan->nfetched; i++)
		fetched = lappend(fetched, table_name(scan, scan->fetched[i]));
	if (fetched != NIL)
		ExplainPropertyList("Fetch", fetched, es);
	gx_scan_explain(node, "Check", (Node *) list_copy_tail(expressions, spec->nconstants),
					ancestors, es);
	if (spec->action == GX_GRAPH_COUNT_GROUPS && !spec->counted)
		ExplainPropertyText(spec->distinct ? "Each Once" : "Counted By",
							vertex_name(scan, spec->columns[0].subject), es);
	if (scan->profile != NULL)
		explain_steps(scan, es);
}
