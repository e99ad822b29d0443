/*
 * conditions.c
 *	  Turns the clauses of a join into the conditions of a row join.
 *
 * A clause becomes the first of these that can express it: a join to the elements of a list, a
 * condition for the engine, or a check that PostgreSQL makes on each match.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "graph/plan/path.h"
#include "graph/rowjoin/builder.h"
#include "graph/value.h"
#include "planner.h"
#include "scan/scan.h"

static bool
is_end(const GxRowBuilder *builder, int input)
{
	GxRowInput column = builder->spec.inputs[input];

	return !builder->spec.tables[column.table].given && column.column <= GX_TARGET;
}

/* Whether a formula compares two of its leaves as they are, so that it is never unknown. */
static bool
is_plain_comparison(const Expr *formula)
{
	const OpExpr *call = (const OpExpr *) formula;
	Oid types[2];

	if (!IsA(call, OpExpr) || list_length(call->args) != 2)
		return false;
	for (int side = 0; side < 2; side++)
	{
		Node *operand = gx_strip_relabels(list_nth(call->args, side));

		if (!IsA(operand, Var) && !IsA(operand, Const))
			return false;
		types[side] = exprType(list_nth(call->args, side));
	}
	if (gx_value_kind(types[0]) == GX_VALUE_INTEGER)
		return gx_value_kind(types[1]) == GX_VALUE_INTEGER;
	return types[0] == types[1] && types[0] != NUMERICOID && types[0] != INTERVALOID;
}

/* An IN list on an end is a table, from which the join can start. */
static bool
add_list(GxRowBuilder *builder, const RestrictInfo *clause)
{
	GxRowSpec *spec = &builder->spec;
	GxKeyTest test = gx_key_test(clause);
	const Var *column =
		test.array && gx_pinned_side(&test) == 0 ? gx_operand_column(test.operands[0]) : NULL;
	GxRowExpression *condition = &spec->conditions[spec->nconditions];
	Expr *formula;
	int input;
	bool exact;

	if (column == NULL || !gx_row_is_stored(builder, column) ||
		(input = gx_row_input(builder, column, GX_AS_STORED)) < 0 || !is_end(builder, input) ||
		spec->ninputs == GX_ROW_MAX_INPUTS ||
		(input = gx_row_add_list(builder, test.operands[1], test.types[1])) < 0)
		return false;

	/* The formula for "column = 0" gets the list's column as a second input in place of the 0. */
	formula = gx_row_translate(builder, gx_bigint_operation("=", gx_stored_column(column), 0),
							   false, condition, &exact);
	lsecond(((OpExpr *) formula)->args) = copyObject(linitial(((OpExpr *) formula)->args));
	lsecond_node(Var, ((OpExpr *) formula)->args)->varattno++;
	condition->inputs[condition->ninputs++] = (uint8) input;
	builder->conditions = lappend(builder->conditions, formula);
	spec->nconditions++;
	return true;
}

/* A doubtful row meets it in its turn, since it may guard a later clause against an error. */
static void
add_check(GxRowBuilder *builder, RestrictInfo *clause)
{
	builder->rechecks = lappend(builder->rechecks, clause->clause);
	builder->checks = lappend(builder->checks, clause->clause);
	builder->overcount /=
		Max(clause_selectivity(builder->root, (Node *) clause, 0, JOIN_INNER, NULL), 1e-9);
}

static bool
add_clause(GxRowBuilder *builder, RestrictInfo *clause, uint8 owner)
{
	GxRowSpec *spec = &builder->spec;
	GxRowExpression *condition = &spec->conditions[spec->nconditions];
	Expr *formula;
	bool exact;
	bool reads_end = false;

	if (spec->nconditions == GX_ROW_MAX_CONDITIONS)
		return gx_join_decline("it has too many conditions");
	if (owner == GX_NO_TABLE && add_list(builder, clause))
		return true;
	formula = gx_row_translate(builder, clause->clause, false, condition, &exact);

	/* PostgreSQL can hash any equality, where the engine would try every pair of rows. */
	if (gx_is_join_equality(clause) && (formula == NULL || !is_plain_comparison(formula)))
		return gx_join_decline(
			"it joins on an expression, or on a type that the index cannot compare");
	if (formula == NULL && owner != GX_NO_TABLE)
		return gx_join_decline("the index cannot test a condition of an outer join or EXISTS");
	if (formula == NULL)
	{
		add_check(builder, clause);
		return true;
	}
	for (int i = 0; i < condition->ninputs; i++)
	{
		int table = spec->inputs[condition->inputs[i]].table;

		if (owner != GX_NO_TABLE && spec->inputs[condition->inputs[i]].scale != GX_AS_STORED)
			return gx_join_decline("the index cannot test a condition of an outer join or EXISTS");
		if (table != owner && spec->tables[table].role != GX_ROLE_INNER)
			return gx_join_decline("a condition reads the outer side of another join");
		reads_end |= is_end(builder, condition->inputs[i]);
	}
	builder->end_ties += reads_end && gx_is_join_equality(clause);
	if (owner == GX_NO_TABLE && !is_plain_comparison(formula))
		builder->rechecks = lappend(builder->rechecks, clause->clause);
	condition->owner = owner;
	builder->conditions = lappend(builder->conditions, formula);
	spec->nconditions++;
	return true;
}

static bool
add_clauses(GxRowBuilder *builder, List *clauses, uint8 owner)
{
	ListCell *cell;

	foreach(cell, gx_cheapest_first(builder->root, clauses))
		if (!add_clause(builder, lfirst(cell), owner))
			return false;
	return true;
}

/* PostgreSQL has put both columns of "a.dst = 5 AND b.src = a.dst" to 5, and dropped the join. */
static bool
is_pinned(const GxRowBuilder *builder)
{
	for (int i = 0; i < builder->nmembers; i++)
		if (!builder->spec.tables[i].given && gx_join_may_be_pinned(builder->members[i].rel))
			return true;
	return false;
}

GxRowBuilder *
gx_row_build(PlannerInfo *root, RelOptInfo *join, const GxRival *rival, bool scan_all)
{
	GxRowBuilder *builder;
	List *clauses;

	if (gx_join_tree(join)->ntables > GX_ROW_MAX_TABLES)
		return NULL;
	builder = palloc0(sizeof(GxRowBuilder));
	builder->root = root;
	builder->rel = join;
	builder->rival = rival;
	builder->overcount = 1;
	builder->nmembers = gx_join_tree(join)->ntables;
	if (!gx_join_tree_members(join, builder->members, &clauses) ||
		!gx_row_add_tables(builder, clauses, join->reltarget->exprs, scan_all))
		return NULL;

	/* A table's own tests come first, since other checks may fail on the rows that they drop. */
	for (int i = 0; i < builder->nmembers; i++)
	{
		const GxJoinMember *member = &builder->members[i];
		GxRowTableRef table = builder->spec.tables[i];
		uint8 owner = table.role == GX_ROLE_INNER ? GX_NO_TABLE : (uint8) i;

		if (!add_clauses(builder, table.given ? NIL : gx_join_restrictions(member), owner) ||
			!add_clauses(builder, member->conditions, owner))
			return NULL;
	}
	if (!add_clauses(builder, clauses, GX_NO_TABLE))
		return NULL;
	if (builder->end_ties > 0 || is_pinned(builder) || builder->spec.nrelations == 0)
		return builder;
	gx_join_decline("it joins on no column that a gpu_graph index has as an end");
	return NULL;
}
