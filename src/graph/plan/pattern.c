/*
 * pattern.c
 *	  Turns the clauses of a join into a pattern.
 *
 * A clause becomes the first of these that can express it: a shared vertex, a comparison of
 * vertices, a bind or an edge label, a filter on one table's rows, or a check
 * on each result row.
 *
 * An end is one of the two id columns of a member, numbered 2 * member + column.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "rewrite/rewriteManip.h"
#include "utils/selfuncs.h"

#include "graph/plan/pattern.h"
#include "scan/scan.h"

#define NO_END (-1)

typedef struct Builder
{
	GxJoinPattern *pattern;
	GxJoinSpec *spec;
	int leader[2 * GX_JOIN_MAX_TABLES];	 /* union-find over the ends */
	bool strict[2 * GX_JOIN_MAX_TABLES]; /* some clause rejects NULL there */
	int vertex[2 * GX_JOIN_MAX_TABLES];
	List *unscanned; /* filters on one table that become checks */
} Builder;

int
gx_join_member_of(const GxJoinPattern *pattern, const Var *column)
{
	int member = 0;

	for (; (int) pattern->members[member].rel->relid != column->varno; member++)
		Assert(member + 1 < pattern->spec.ntables);
	return member;
}

/* The index column that an operand is, or -1. Its member goes to *member. */
static int
key_of(const Builder *builder, Node *operand, int *member)
{
	const Var *var = gx_operand_column(operand);

	if (var == NULL)
		return -1;
	*member = gx_join_member_of(builder->pattern, var);
	for (int key = 0; key < GX_GRAPH_COLUMNS; key++)
		if (builder->pattern->members[*member].keys[key] == var->varattno)
			return key;
	return -1;
}

/* The same for an operand of a test, which must read the column as the index does. */
static int
tested_key(const Builder *builder, const GxKeyTest *test, int side, int *member)
{
	int key = test->strategy != 0 ? key_of(builder, test->operands[side], member) : -1;

	return key >= 0 && builder->pattern->members[*member].types[key] == test->types[side] ? key
																						  : -1;
}

static int
tested_end(const Builder *builder, const GxKeyTest *test, int side)
{
	int member;
	int key = tested_key(builder, test, side, &member);

	return key == GX_SOURCE || key == GX_TARGET ? 2 * member + key : NO_END;
}

static int
leader_of(const Builder *builder, int end)
{
	while (builder->leader[end] != end)
		end = builder->leader[end];
	return end;
}

/* Reads a clause as a relation between two ends. Returns its strategy, or 0. */
static int
relates_ends(const Builder *builder, const RestrictInfo *clause, int *ends)
{
	GxKeyTest test = gx_key_test(clause);

	ends[0] = tested_end(builder, &test, 0);
	ends[1] = test.array ? NO_END : tested_end(builder, &test, 1);
	return ends[0] != NO_END && ends[1] != NO_END ? test.strategy : 0;
}

/* Makes vertices of the equalities among clauses, and returns the other clauses. */
static List *
merge_equal_ends(Builder *builder, List *clauses)
{
	List *rest = NIL;
	ListCell *cell;
	int ends[2];

	foreach(cell, clauses)
		if (relates_ends(builder, lfirst(cell), ends) == BTEqualStrategyNumber)
		{
			builder->leader[leader_of(builder, ends[0])] = leader_of(builder, ends[1]);
			builder->strict[ends[0]] = builder->strict[ends[1]] = true;
		}
		else
			rest = lappend(rest, lfirst(cell));
	return rest;
}

/* Ties the ends of a table that is not inner to ends of the inner join. One may stay free. */
static bool
attach_subquery(Builder *builder, int number)
{
	const GxJoinMember *member = &builder->pattern->members[number];
	int attached = 0;
	ListCell *cell;
	int ends[2];

	foreach(cell, member->conditions)
	{
		int own;
		int other;

		if (relates_ends(builder, lfirst(cell), ends) != BTEqualStrategyNumber)
			return false;
		own = ends[ends[1] / 2 == number];
		other = ends[ends[1] / 2 != number];
		if (own / 2 != number || (attached >> own % 2 & 1) != 0 ||
			builder->pattern->members[other / 2].role != GX_ROLE_INNER)
			return false;
		attached |= 1 << own % 2;
		builder->leader[leader_of(builder, own)] = leader_of(builder, other);
		builder->strict[own] = true;

		/* NOT EXISTS and LEFT JOIN keep the outer row whose end is NULL. */
		builder->strict[other] |= member->role == GX_ROLE_EXISTS;
	}
	for (int end = 0; end < 2; end++)
		if ((attached >> end & 1) == 0)
			builder->vertex[2 * number + end] = GX_ANY_VERTEX;

	/* The engine has optional edges only with a free end. */
	return attached == GX_GRAPH_ENDS ? member->role != GX_ROLE_OPTIONAL : attached != 0;
}

static bool
number_vertices(Builder *builder)
{
	GxJoinSpec *spec = builder->spec;

	for (int end = 0; end < 2 * spec->ntables; end++)
		if (builder->leader[end] == end && builder->vertex[end] != GX_ANY_VERTEX)
			builder->vertex[end] = spec->nvertices++;
	for (int end = 0; end < 2 * spec->ntables; end++)
	{
		builder->vertex[end] = builder->vertex[leader_of(builder, end)];
		spec->tables[end / 2].vertex[end % 2] = (uint8) builder->vertex[end];
	}
	return spec->nvertices <= GX_PATTERN_MAX_VERTICES;
}

/* Equal ends are one vertex by now. */
static GxComparison
comparison_of(int left, int right, int strategy)
{
	if (strategy == GX_NOT_EQUAL)
		return (GxComparison){left, right, GX_COMPARE_DIFFERENT};
	if (strategy > BTEqualStrategyNumber)
		return comparison_of(right, left, BTMaxStrategyNumber + 1 - strategy);
	Assert(strategy != BTEqualStrategyNumber);
	return (GxComparison){
		left, right, strategy == BTLessStrategyNumber ? GX_COMPARE_LESS : GX_COMPARE_LESS_OR_EQUAL};
}

static bool
add_comparison(Builder *builder, const RestrictInfo *clause)
{
	GxJoinSpec *spec = builder->spec;
	int ends[2];
	int strategy = relates_ends(builder, clause, ends);

	if (strategy == 0 || builder->vertex[ends[0]] == builder->vertex[ends[1]] ||
		spec->ncomparisons == GX_JOIN_MAX_CONDITIONS)
		return false;
	spec->comparisons[spec->ncomparisons++] =
		comparison_of(builder->vertex[ends[0]], builder->vertex[ends[1]], strategy);
	builder->strict[ends[0]] = builder->strict[ends[1]] = true;
	return true;
}

static bool
has_label(const GxJoinSpec *spec, int member)
{
	for (int i = 0; i < spec->nconstants; i++)
		if (spec->constants[i].label && spec->constants[i].subject == member)
			return true;
	return false;
}

/* Takes a clause that makes an index column equal to values that are the same for every row. */
static bool
add_constant(Builder *builder, const RestrictInfo *clause)
{
	GxJoinSpec *spec = builder->spec;
	GxKeyTest test = gx_key_test(clause);
	int side = clause == builder->pattern->parameter
				   ? bms_equal(clause->right_relids, builder->pattern->members[0].rel->relids)
				   : gx_pinned_side(&test);
	int member = 0;
	int key = side >= 0 ? tested_key(builder, &test, side, &member) : -1;

	if (key < 0 || spec->nconstants == GX_JOIN_MAX_CONDITIONS)
		return false;

	/* An edge has one list of labels, and a bind in a subquery would also hold the outer vertex. */
	if (key == GX_LABEL ? has_label(spec, member)
						: builder->pattern->members[member].role != GX_ROLE_INNER)
		return false;
	spec->constants[spec->nconstants++] =
		(GxJoinConstant){test.types[!side], test.array, key == GX_LABEL,
						 key == GX_LABEL ? member : builder->vertex[2 * member + key]};
	builder->pattern->constants = lappend(builder->pattern->constants, test.operands[!side]);
	if (key != GX_LABEL)
		builder->strict[2 * member + key] = true;
	return true;
}

static bool
add_not_null(Builder *builder, const RestrictInfo *clause)
{
	const NullTest *test = (const NullTest *) clause->clause;
	int member;
	int key;

	if (!IsA(test, NullTest) || test->nulltesttype != IS_NOT_NULL)
		return false;
	key = key_of(builder, (Node *) test->arg, &member);
	if (key != GX_SOURCE && key != GX_TARGET)
		return false;
	builder->strict[2 * member + key] = true;
	return true;
}

List *
gx_join_restrictions(const GxJoinMember *member)
{
	const GxJoinLeaf *leaf = linitial(member->leaves);

	/* The planner does not fill in indrestrictinfo for a table that it has proved empty. */
	Assert(!IS_DUMMY_REL(leaf->rel));
	return leaf->rel == member->rel ? leaf->index->indrestrictinfo : member->rel->baserestrictinfo;
}

/* Takes what it can of a member's own clauses. Returns the one that became its label, if any. */
static RestrictInfo *
add_restrictions(Builder *builder, int number, List *clauses)
{
	bool inner = builder->pattern->members[number].role == GX_ROLE_INNER;
	RestrictInfo *label = NULL;
	ListCell *cell;

	foreach(cell, clauses)
	{
		if (add_constant(builder, lfirst(cell)))
		{
			if (label == NULL && has_label(builder->spec, number))
				label = lfirst(cell);
		}
		else if (add_not_null(builder, lfirst(cell)) ||
				 (inner && add_comparison(builder, lfirst(cell))))
			continue;
		else if (inner && !builder->pattern->may_scan)
			builder->unscanned = lappend(builder->unscanned, lfirst(cell));
		else
			builder->spec->tables[number].masked = true;
	}
	return label;
}

/* Of the system columns, only a lookup in a plain table gives one: the ctid. */
static bool
may_fetch(const Builder *builder, const GxJoinMember *member, AttrNumber column)
{
	if (column != SelfItemPointerAttributeNumber)
		return gx_join_has_column(member, column);
	return builder->spec->ntables == 1 && ((GxJoinLeaf *) linitial(member->leaves))->columns == NIL;
}

/* Makes a column part of the scan's tuple. */
static bool
add_column(Builder *builder, Var *var)
{
	GxJoinPattern *pattern = builder->pattern;
	GxJoinSpec *spec = builder->spec;
	GxJoinColumn *column = &spec->columns[spec->ncolumns];
	int member = 0;
	int key;

	if (list_member(pattern->columns, var))
		return true;
	if (!IsA(var, Var) || spec->ncolumns == GX_JOIN_MAX_COLUMNS)
		return false;
	key = var->varattno > 0 ? key_of(builder, (Node *) var, &member) : -1;
	if (key == GX_SOURCE || key == GX_TARGET)
	{
		*column =
			(GxJoinColumn){pattern->members[member].types[key], builder->vertex[2 * member + key]};
		if (pattern->members[member].role == GX_ROLE_NOT_EXISTS ||
			pattern->members[member].role == GX_ROLE_OPTIONAL || column->subject == GX_ANY_VERTEX)
			return false;
	}
	else
	{
		*column = (GxJoinColumn){InvalidOid, member};
		spec->tables[member].fetched = true;
		if (pattern->members[member].role != GX_ROLE_INNER ||
			!may_fetch(builder, &pattern->members[member], var->varattno))
			return false;
	}
	pattern->columns = lappend(pattern->columns, var);
	spec->ncolumns++;
	return true;
}

static List *
columns_in(Node *expression)
{
	return pull_var_clause(expression, PVC_INCLUDE_PLACEHOLDERS | PVC_RECURSE_AGGREGATES);
}

static bool
add_columns(Builder *builder, Node *expression)
{
	ListCell *cell;

	foreach(cell, columns_in(expression))
		if (!add_column(builder, lfirst(cell)))
			return false;
	return true;
}

/* A table's own tests must come first, since other checks may fail on the rows that they drop. */
static bool
add_check(Builder *builder, RestrictInfo *clause, bool first)
{
	List *checks = builder->pattern->checks;

	builder->pattern->checks = first ? lcons(clause, checks) : lappend(checks, clause);
	return ++builder->spec->nchecks <= GX_JOIN_MAX_CONDITIONS &&
		   add_columns(builder, (Node *) clause->clause);
}

/* Takes the join's clauses other than equal ends. PostgreSQL makes better use of an equality. */
static bool
add_join_clauses(Builder *builder, List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *clause = lfirst(cell);

		if (add_comparison(builder, clause))
			continue;
		if (gx_is_join_equality(clause) || !add_check(builder, clause, false))
			return false;
		builder->pattern->overcount /= clause->norm_selec > 0 && clause->norm_selec <= 1
										   ? clause->norm_selec
										   : DEFAULT_INEQ_SEL;
	}
	return true;
}

/* Tables are fetched in their order, and each check runs as soon as its columns are there. */
static void
place_checks(Builder *builder)
{
	GxJoinSpec *spec = builder->spec;
	ListCell *check;
	ListCell *cell;

	foreach(check, builder->pattern->checks)
		foreach(cell, columns_in((Node *) lfirst_node(RestrictInfo, check)->clause))
		{
			uint8 *depth = &spec->check_depths[foreach_current_index(check)];
			int fetched = 0;
			int member = 0;
			int key = key_of(builder, lfirst(cell), &member);

			for (int i = 0; i <= member && key != GX_SOURCE && key != GX_TARGET; i++)
				fetched += spec->tables[i].fetched;
			*depth = (uint8) Max(*depth, fetched);
		}
}

bool
gx_same_restrictions(const RelOptInfo *one, const RelOptInfo *other)
{
	Node *filter = copyObject((Node *) extract_actual_clauses(one->baserestrictinfo, false));

	ChangeVarNodes(filter, (int) one->relid, (int) other->relid, 0);
	return equal(filter, extract_actual_clauses(other->baserestrictinfo, false));
}

/* Whether two members read the same rows of the same indexes. */
static bool
same_rows(const Builder *builder, int first, int second)
{
	const GxJoinMember *a = &builder->pattern->members[first];
	const GxJoinMember *b = &builder->pattern->members[second];
	ListCell *left;
	ListCell *right;

	if (builder->spec->tables[first].null_ends != builder->spec->tables[second].null_ends ||
		builder->spec->tables[first].masked != builder->spec->tables[second].masked ||
		list_length(a->leaves) != list_length(b->leaves))
		return false;
	forboth(left, a->leaves, right, b->leaves)
	{
		const GxJoinLeaf *one = lfirst(left);
		const GxJoinLeaf *other = lfirst(right);

		if (one->index->indexoid != other->index->indexoid ||
			(builder->spec->tables[first].masked && !gx_same_restrictions(one->rel, other->rel)))
			return false;
	}
	return true;
}

static void
assign_relations(Builder *builder)
{
	GxJoinSpec *spec = builder->spec;

	for (int i = 0; i < spec->ntables; i++)
	{
		int twin = 0;

		spec->tables[i].role = (uint8) builder->pattern->members[i].role;
		spec->tables[i].null_ends = (uint8) (!builder->strict[2 * i] << GX_SOURCE |
											 !builder->strict[2 * i + 1] << GX_TARGET);
		while (twin < i && !same_rows(builder, twin, i))
			twin++;
		spec->tables[i].relation =
			twin < i ? spec->tables[twin].relation : (uint8) spec->nrelations++;
	}
}

bool
gx_join_can_move(const PlannerInfo *root, List *clauses)
{
	ListCell *cell;

	foreach(cell, clauses)
		if (lfirst_node(RestrictInfo, cell)->pseudoconstant ||
			gx_may_be_volatile(root, (Node *) lfirst_node(RestrictInfo, cell)->clause))
			return false;
	return true;
}

static bool
choose_indexes(PlannerInfo *root, GxJoinPattern *pattern, List *outputs)
{
	List *clauses = pattern->parameter != NULL ? list_make1(pattern->parameter) : pattern->clauses;

	for (int i = 0; i < pattern->spec.ntables; i++)
		clauses = list_concat_copy(clauses, pattern->members[i].conditions);
	for (int i = 0; i < pattern->spec.ntables; i++)
		if (!gx_join_can_move(root, pattern->members[i].rel->baserestrictinfo) ||
			!gx_join_choose_indexes(root, &pattern->members[i], clauses, outputs))
			return false;
	return gx_join_can_move(root, clauses);
}

bool
gx_join_pattern_build(PlannerInfo *root, GxJoinPattern *pattern, List *outputs)
{
	Builder builder = {pattern, &pattern->spec};
	int ntables = pattern->spec.ntables;
	List *restrictions[GX_JOIN_MAX_TABLES];
	RestrictInfo *labels[GX_JOIN_MAX_TABLES];
	List *clauses;

	Assert(ntables > 0 && ntables <= GX_JOIN_MAX_TABLES);
	Assert(pattern->parameter == NULL || ntables == 1);
	if (!choose_indexes(root, pattern, outputs))
		return false;
	pattern->overcount = 1;
	for (int end = 0; end < 2 * ntables; end++)
		builder.leader[end] = end;
	clauses = merge_equal_ends(&builder, pattern->clauses);
	for (int i = 0; i < ntables; i++)
	{
		restrictions[i] = gx_join_restrictions(&pattern->members[i]);
		if (pattern->members[i].role == GX_ROLE_INNER)
			restrictions[i] = merge_equal_ends(&builder, restrictions[i]);
		else if (!attach_subquery(&builder, i))
			return false;
	}
	if (!number_vertices(&builder) ||
		(pattern->parameter != NULL && !add_constant(&builder, pattern->parameter)))
		return false;
	for (int i = 0; i < ntables; i++)
		labels[i] = add_restrictions(&builder, i, restrictions[i]);
	if (!add_columns(&builder, (Node *) outputs) ||
		!add_join_clauses(&builder, list_concat(builder.unscanned, clauses)))
		return false;

	/* Rows are fetched by their ends, so those with other labels must be weeded out again. */
	for (int i = 0; i < ntables; i++)
		if (labels[i] != NULL && pattern->spec.tables[i].fetched &&
			!pattern->spec.tables[i].masked && !add_check(&builder, labels[i], true))
			return false;
	place_checks(&builder);
	assign_relations(&builder);
	return true;
}

bool
gx_join_is_bound(const GxJoinSpec *spec)
{
	for (int i = 0; i < spec->nconstants; i++)
		if (!spec->constants[i].label)
			return true;
	return false;
}
