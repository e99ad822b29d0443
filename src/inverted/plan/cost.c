/*
 * cost.c
 *	  Estimates for the access method gpu: how many rows match @@@, and what a search costs.
 *
 * Selectivity comes from the index's own document frequencies, so it needs no ANALYZE. Costs are
 * those of the CPU executor, so that a plan does not depend on the state of the engine.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "core/inverted/reader.h"
#include "scan/scan.h"
#include "inverted/plan/operand.h"
#include "inverted/plan/path.h"
#include "store/access.h"
#include "inverted/rank/ranking.h"

PG_FUNCTION_INFO_V1(gx_text_selectivity);

#define UNKNOWN_SELECTIVITY 0.001

/* How many of the words under a prefix are looked at. */
#define PREFIX_SAMPLE 256

/*
 * The last segments are passed over while together they have less than this share of the rows.
 * Autovacuum lets ANALYZE's statistics lag by a tenth.
 */
#define NEGLIGIBLE_SHARE (1.0 / 32)

/* Postings or filter values that are decoded in the time of one cpu_operator_cost. */
#define ROWS_PER_OPERATOR 10

/*
 * A plain index scan reads pages in order, as a bitmap scan does, and lacks only its prefetching.
 * Below this many rows it is the faster, which a claim of some correlation tells the planner.
 */
#define FEW_ROWS 200

typedef struct Estimate
{
	Relation index;
	int column;
	TSQuery tree;
	const GxInvReader *readers;
	int nreaders;
	double documents; /* rows whose column is not NULL */
	Selectivity result;
} Estimate;

/* The number of postings under a prefix. */
static double
prefix_postings(const Estimate *estimate, GxInvText prefix)
{
	double postings = 0;

	for (int i = 0; i < estimate->nreaders; i++)
	{
		const GxInvReader *reader = &estimate->readers[i];
		GxInvSpan span = gx_inv_find(reader, estimate->column, prefix, true);
		uint32 stride = span.count / PREFIX_SAMPLE + 1;

		for (uint32 at = 0; at < span.count; at += stride)
			postings += (double) stride *
						gx_inv_entry(reader, estimate->column, span.first + at, NULL).rows;
	}
	return postings;
}

/* Spellings are taken for terms, and what typos add is a guess. */
static double
pattern_postings(const Estimate *estimate, GxInvPattern pattern)
{
	double guess = (pattern.typos + (pattern.kind == GX_INV_SPELLING_REGEX)) * UNKNOWN_SELECTIVITY *
				   estimate->documents;
	GxInvText term = pattern.text;
	double postings;

	if (pattern.kind == GX_INV_PREFIX)
		return prefix_postings(estimate, term);
	if (pattern.kind != GX_INV_WHOLE)
		(void) gx_inv_pattern_term(&pattern, &term);
	postings = (double) gx_inv_df(estimate->readers, estimate->nreaders, estimate->column,
								  term.bytes, term.size);
	if (pattern.kind == GX_INV_SPELLING_PREFIX)
		postings = Max(postings, prefix_postings(estimate, gx_inv_pattern_typed(&pattern)));
	return postings + guess;
}

/* The share of documents that match a subtree, if words occur independently. */
static Selectivity
item_selectivity(const Estimate *estimate, const QueryItem *item)
{
	Selectivity left;
	Selectivity right;

	check_stack_depth();
	if (item->type == QI_VAL)
		return Min(pattern_postings(estimate, gx_operand_pattern(estimate->tree, &item->qoperand)) /
					   estimate->documents,
				   1);
	right = item_selectivity(estimate, item + 1);
	if (item->qoperator.oper == OP_NOT)
		return 1 - right;
	left = item_selectivity(estimate, item + item->qoperator.left);
	return item->qoperator.oper == OP_OR ? left + right - left * right : left * right;
}

static void
estimate_from_view(void *arg)
{
	Estimate *estimate = arg;
	GxView *view = gx_view_open_loose(estimate->index);
	double rows = 0;
	double least;
	int count;

	if (view->nstored == 0 || view->nloose >= view->segments->rows * NEGLIGIBLE_SHARE)
		gx_view_complete(view);
	count = view->nsegments;
	for (int i = 0; i < count; i++)
		rows += view->segments[i].rows;
	for (least = rows * (1 - NEGLIGIBLE_SHARE);
		 count > 0 && rows - view->segments[count - 1].rows > least;)
		rows -= view->segments[--count].rows;
	estimate->readers = gx_inv_open(view->segments, count);
	estimate->nreaders = count;
	estimate->documents = (double) gx_inv_totals(estimate->readers, count, estimate->column).rows;
	if (estimate->documents > 0)
		estimate->result =
			item_selectivity(estimate, GETQUERY(estimate->tree)) * estimate->documents / rows;
	gx_view_close(view);
}

bool
gx_has_inverted_index(const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
		if (gx_is_inverted_index(lfirst(cell)))
			return true;
	return false;
}

const GxDescription *
gx_planner_describe(const IndexOptInfo *index)
{
	Relation relation = index_open(index->indexoid, NoLock);
	const GxDescription *description = gx_describe(relation);

	index_close(relation, NoLock);
	return description;
}

/* The column of an index that can tell how many values of an expression match, or -1. */
static int
informed_column(PlannerInfo *root, IndexOptInfo *index, Node *document, Oid config)
{
	if (!gx_is_inverted_index(index))
		return -1;
	for (int i = 0; i < index->nkeycolumns; i++)
		if (match_index_to_operand(document, i, index) &&
			gx_planner_describe(index)->columns[i].config == config &&
			gx_may_estimate(root, index, i))
			return i;
	return -1;
}

static Selectivity
query_selectivity(PlannerInfo *root, const RelOptInfo *rel, Node *document,
				  const GxTextQuery *query)
{
	Estimate estimate = {.tree = gx_text_query_parsed(query).tree, .result = UNKNOWN_SELECTIVITY};
	ListCell *cell;

	if (estimate.tree->size == 0)
		return 0;
	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		estimate.column = informed_column(root, index, document, query->config);
		if (estimate.column < 0)
			continue;
		estimate.index = index_open(index->indexoid, NoLock);
		if (estimate.index->rd_rel->relkind == RELKIND_INDEX)
			(void) gx_view_attempt(estimate_from_view, &estimate);
		index_close(estimate.index, NoLock);
		break;
	}
	return estimate.result;
}

/* A word in one column and another in the next is taken to be rare. */
static Selectivity
across_selectivity(PlannerInfo *root, const RelOptInfo *rel, Node *row, const GxTextQuery *query)
{
	GxParsed search = gx_text_query_parsed(query);
	Selectivity none = 1;
	ListCell *cell;

	if (!IsA(row, RowExpr))
		return UNKNOWN_SELECTIVITY;
	foreach(cell, ((RowExpr *) row)->args)
	{
		Oid config =
			search.nconfigs > 0 ? search.configs[foreach_current_index(cell)] : query->config;
		const GxPackedSearch *own = gx_text_query_search(query);

		if (search.nconfigs > 0 && search.plain != NULL)
			own = gx_search_parse(config, search.plain, strlen(search.plain));
		none *=
			1 - query_selectivity(root, rel, lfirst(cell), gx_text_query_make(config, NULL, own));
	}
	return 1 - none;
}

/* The restriction estimator of @@@. */
Datum
gx_text_selectivity(PG_FUNCTION_ARGS)
{
	PlannerInfo *root = (PlannerInfo *) PG_GETARG_POINTER(0);
	List *args = (List *) PG_GETARG_POINTER(2);
	Selectivity selectivity = UNKNOWN_SELECTIVITY;
	VariableStatData document;
	const GxTextQuery *query;
	Node *other;
	bool across = gx_function_is(get_opcode(PG_GETARG_OID(1)), gx_text_matches_across);
	bool on_left;

	/* Any role may name this estimator in an operator of its own, on operands of any type. */
	if (!(across || gx_function_is(get_opcode(PG_GETARG_OID(1)), gx_text_matches)) ||
		!get_restriction_variable(root, args, PG_GETARG_INT32(3), &document, &other, &on_left))
		PG_RETURN_FLOAT8(selectivity);
	query = on_left && document.rel->indexlist != NIL ? gx_constant_query(other) : NULL;
	if (query != NULL)
		selectivity = (across ? across_selectivity : query_selectivity)(root, document.rel,
																		document.var, query);
	ReleaseVariableStats(document);
	CLAMP_PROBABILITY(selectivity);
	PG_RETURN_FLOAT8(selectivity);
}

Cost
gx_search_startup_cost(void)
{
	return 2 * random_page_cost;
}

Cost
gx_search_run_cost(PlannerInfo *root, const IndexOptInfo *index, List *term_clauses)
{
	Selectivity share =
		clauselist_selectivity(root, term_clauses, (int) index->rel->relid, JOIN_INNER, NULL);

	return share * index->tuples * cpu_operator_cost / ROWS_PER_OPERATOR;
}

/* Whether a column finds nothing to search by in a constant, as in a pattern without a trigram. */
static bool
lacks_terms(const IndexOptInfo *index, const GxColumn *column, const OpExpr *clause)
{
	const Const *argument = lsecond(clause->args);
	ScanKeyData key = {.sk_strategy = (StrategyNumber) get_op_opfamily_strategy(
						   clause->opno, index->opfamily[column->number])};
	GxInvWriter writer;

	if (!IsA(argument, Const) || argument->constisnull ||
		(column->lossy_strategies >> key.sk_strategy & 1) == 0)
		return false;
	gx_inv_writer_init(&writer, GX_INV_ROWS, 0);
	gx_inv_query_begin(&writer);
	(void) column->class->write(column, &key, argument->constvalue, &writer);
	return writer.sections[GX_INV_SECTION_TERMS].sink.size == 0;
}

/* Whether every row would be rechecked for a clause, as for one in another configuration. */
static bool
defeats_index(PlannerInfo *root, const IndexOptInfo *index, const GxColumn *column,
			  const RestrictInfo *restriction)
{
	const OpExpr *clause = (OpExpr *) restriction->clause;

	if (!IsA(clause, OpExpr))
		return false;
	if (column->class->kind == GX_INV_STORED)
		return lacks_terms(index, column, clause);
	return !gx_column_serves(root, column, lsecond(clause->args));
}

void
gx_text_costestimate(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
					 Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	IndexOptInfo *index = path->indexinfo;
	const GxDescription *description = index->hypothetical ? NULL : gx_planner_describe(index);
	List *useful = NIL;
	List *term_clauses = NIL;
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);
		const GxColumn *column = description ? &description->columns[clause->indexcol] : NULL;

		if (column != NULL && defeats_index(root, index, column, linitial(clause->indexquals)))
			continue;
		useful = list_concat(useful, clause->indexquals);
		if (column == NULL || gx_column_has_terms(column))
			term_clauses = list_concat(term_clauses, clause->indexquals);
	}
	*selectivity = clauselist_selectivity(root, add_predicate_to_index_quals(index, useful),
										  (int) index->rel->relid, JOIN_INNER, NULL);
	*startup_cost = gx_search_startup_cost() + index_other_operands_eval_cost(root, useful);
	*total_cost = *startup_cost + gx_search_run_cost(root, index, term_clauses) +
				  *selectivity * index->rel->tuples * cpu_index_tuple_cost;
	*correlation = *selectivity * index->rel->tuples < FEW_ROWS ? 0.5 : 0;
	*pages = 1;

	/* A query that needs no column is offered an index-only scan, which this index cannot do. */
	if (path->path.pathtype == T_IndexOnlyScan)
	{
		*startup_cost = *total_cost = 2 * disable_cost;
		gx_path_rule_out(&path->path);
	}
}
