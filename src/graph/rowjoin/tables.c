/*
 * tables.c
 *	  Decides how a row join reads each of its members, and each of their columns.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "graph/plan/path.h"
#include "graph/rowjoin/builder.h"
#include "scan/scan.h"

/* A scan is cheap if it costs at most this share of PostgreSQL's whole join. */
#define CHEAP_SHARE 0.5

/* A request holds all given rows. */
#define MAX_GIVEN_CELLS 5e7

/*
 * setrefs.c rewrites a subquery's links to its children in place, which it can do only once. Nor
 * may its grouping sets be mapped to columns a second time. And two plans would share the
 * parameters of its InitPlans and LATERAL subqueries, which each takes to be its own.
 */
static bool
is_simple_subquery(const PlannerInfo *root, const RelOptInfo *rel)
{
	const PlannerInfo *below = rel->subroot;

	if (below == NULL || below->append_rel_list != NIL || below->minmax_aggs != NIL ||
		below->rowMarks != NIL || below->parse->cteList != NIL ||
		below->parse->setOperations != NULL || below->parse->groupingSets != NIL ||
		below->init_plans != NIL || gx_may_be_volatile(root, (Node *) below->parse))
		return false;
	for (int i = 1; i < below->simple_rel_array_size; i++)
	{
		const RelOptInfo *inner = below->simple_rel_array[i];

		if (inner != NULL && (inner->subplan_params != NIL ||
							  !gx_may_plan_twice(unconstify(PlannerInfo *, below), inner)))
			return false;
	}
	return true;
}

bool
gx_may_plan_twice(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = planner_rt_fetch(rel->relid, root);
	ListCell *cell;

	foreach(cell, entry->inh ? root->append_rel_list : NIL)
	{
		const AppendRelInfo *link = lfirst(cell);
		RelOptInfo *child = root->simple_rel_array[link->child_relid];

		if (link->parent_relid == rel->relid && child != NULL && !IS_DUMMY_REL(child) &&
			!gx_may_plan_twice(root, child))
			return false;
	}
	if (entry->rtekind == RTE_SUBQUERY)
		return entry->inh || is_simple_subquery(root, rel);
	return entry->relkind != RELKIND_FOREIGN_TABLE && entry->tablesample == NULL &&
		   entry->rtekind != RTE_TABLEFUNC && !entry->self_reference &&
		   !gx_may_be_volatile(root, (Node *) list_make2(entry->functions, entry->values_lists));
}

int
gx_row_member_of(const GxRowBuilder *builder, const Var *column)
{
	int member = 0;

	for (; (int) builder->members[member].rel->relid != column->varno; member++)
		Assert(member + 1 < builder->nmembers);
	return member;
}

/* Where a leaf's index has a member's column, as in GxRowInput; or -1. */
static int
place_in_leaf(const GxJoinLeaf *leaf, const Var *column)
{
	const IndexOptInfo *index = leaf->index;
	AttrNumber number = gx_join_leaf_column(leaf, column->varattno);
	Oid type = gx_column_type(column).base;

	for (int place = 0; place < index->ncolumns && number > 0; place++)
	{
		if (index->indexkeys[place] != number)
			continue;
		if (place >= index->nkeycolumns)
			return GX_COLUMN_INCLUDED + place - index->nkeycolumns;
		if (index->opcintype[place] == (type == VARCHAROID ? TEXTOID : type))
			return leaf->reversed && place <= GX_TARGET ? GX_TARGET - place : place;
	}
	return -1;
}

static int
place_in_indexes(const GxJoinMember *member, const Var *column)
{
	int place = column->varattno > 0 ? place_in_leaf(linitial(member->leaves), column) : -1;
	ListCell *cell;

	foreach(cell, place >= 0 ? member->leaves : NIL)
		if (place_in_leaf(lfirst(cell), column) != place)
			return -1;
	return gx_column_type(column).scale >= 0 ? place : -1;
}

bool
gx_row_is_stored(const GxRowBuilder *builder, const Var *column)
{
	int member = gx_row_member_of(builder, column);

	return builder->spec.tables[member].given
			   ? column->varattno > 0 && gx_column_type(column).length != -2
			   : place_in_indexes(&builder->members[member], column) >= 0;
}

/* A numeric that has no digits travels as a string, and to be compared as the nearest float too. */
static int
given_column(GxGivenSource *source, const Var *column, bool nearest)
{
	GxStoredType type = gx_column_type(column);
	ListCell *cell;

	if (type.scale < 0 && !nearest)
		type = gx_stored_type(BYTEAOID, -1);
	foreach(cell, source->columns)
		if (lfirst_node(Var, cell)->varattno == column->varattno &&
			source->spec.types[foreach_current_index(cell)].base == type.base)
			return foreach_current_index(cell);
	if (source->spec.ncolumns == GX_ROW_MAX_INPUTS)
		return -1;
	source->columns =
		lappend(source->columns, makeVar((int) source->rel->relid, column->varattno,
										 column->vartype, column->vartypmod, column->varcollid, 0));
	source->spec.types[source->spec.ncolumns] = type;
	return source->spec.ncolumns++;
}

static int
input_number(GxRowSpec *spec, int table, int column, uint8 scale)
{
	GxRowInput input = {(uint8) table, (uint8) column, scale};
	int number = 0;

	while (number < spec->ninputs && memcmp(&spec->inputs[number], &input, sizeof(input)) != 0)
		number++;
	if (column < 0 || number == GX_ROW_MAX_INPUTS)
		return -1;
	spec->inputs[number] = input;
	spec->ninputs = Max(spec->ninputs, number + 1);
	return number;
}

int
gx_row_input(GxRowBuilder *builder, const Var *column, uint8 scale)
{
	int member = gx_row_member_of(builder, column);
	GxRowTableRef table = builder->spec.tables[member];

	if (column->varattno == SelfItemPointerAttributeNumber)
		return input_number(&builder->spec, member, GX_COLUMN_PLACE, scale);
	return input_number(&builder->spec, member,
						table.given ? given_column(list_nth(builder->given, table.source), column,
												   scale == GX_AS_NEAREST)
									: place_in_indexes(&builder->members[member], column),
						scale);
}

static GxGivenSource *
add_source(GxRowBuilder *builder, int table)
{
	GxGivenSource *source = palloc0(sizeof(GxGivenSource));

	builder->spec.tables[table].given = true;
	builder->spec.tables[table].source = (uint8) builder->spec.ngiven++;
	builder->given = lappend(builder->given, source);
	return source;
}

int
gx_row_add_list(GxRowBuilder *builder, Node *array, Oid element)
{
	GxRowSpec *spec = &builder->spec;

	if (spec->ntables == GX_ROW_MAX_TABLES || spec->narguments == GX_ROW_MAX_ARGUMENTS)
		return -1;
	add_source(builder, spec->ntables)->spec = (GxGivenSpec){
		-1, (int16) spec->narguments++, true, 1, {gx_stored_type(element, -1)}, MAX_GIVEN_CELLS};
	builder->arguments = lappend(builder->arguments, array);
	return input_number(spec, spec->ntables++, 0, GX_AS_STORED);
}

static void
note_missing(GxRowBuilder *builder, const Var *column)
{
	RangeTblEntry *entry = planner_rt_fetch(column->varno, builder->root);

	if (column->varattno > 0)
		builder->missing = list_append_unique(
			builder->missing,
			makeString(psprintf("%s.%s", entry->eref->aliasname,
								get_rte_attribute_name(entry, column->varattno))));
}

/* Whether some clauses read a column of a member that its indexes lack. */
static bool
lacks_column(GxRowBuilder *builder, const GxJoinMember *member, List *clauses, bool only_equalities)
{
	bool lacks = false;
	ListCell *clause;
	ListCell *cell;

	foreach(clause, clauses)
	{
		const RestrictInfo *info = lfirst(clause);

		if (!bms_overlap(info->clause_relids, member->rel->relids) ||
			(only_equalities && !gx_is_join_equality(info)))
			continue;
		foreach(cell, pull_var_clause((Node *) info->clause, 0))
			if (lfirst_node(Var, cell)->varno == (int) member->rel->relid &&
				place_in_indexes(member, lfirst(cell)) < 0)
			{
				note_missing(builder, lfirst(cell));
				lacks = true;
			}
	}
	return lacks;
}

/* The engine starts from inner tables only. Such an EXISTS is an inner join to its distinct rows.
 */
static bool
is_tied_by_equalities(const GxJoinMember *member)
{
	ListCell *cell;

	foreach(cell, member->conditions)
	{
		GxKeyTest test = gx_key_test(lfirst(cell));

		if (test.strategy != BTEqualStrategyNumber || !gx_is_join_equality(lfirst(cell)) ||
			gx_operand_column(test.operands[0]) == NULL ||
			gx_operand_column(test.operands[1]) == NULL)
			return false;
	}
	return member->role == GX_ROLE_EXISTS && member->conditions != NIL;
}

static bool
is_better_given(GxRowBuilder *builder, const GxJoinMember *member, List *clauses, List *ties,
				bool scan_all)
{
	List *own = gx_join_restrictions(member);
	bool cheap = own != NIL && gx_rival_scan_cost(builder->rival, member->rel,
												  member->rel->cheapest_total_path) <=
								   CHEAP_SHARE * builder->rival->cost;
	bool filtered = lacks_column(builder, member, own, false);
	bool compared = lacks_column(builder, member, clauses, false);

	/* Only inner tables can be fetched and checked, and a check cannot lead to the next table. */
	return lacks_column(builder, member, ties, false) ||
		   lacks_column(builder, member, clauses, true) || (compared && scan_all) ||
		   (filtered && (cheap || scan_all || member->role != GX_ROLE_INNER)) ||
		   (cheap && is_tied_by_equalities(member));
}

/* Whether two relations are the same rows, of which a scan can give any column. */
static bool
same_scan(PlannerInfo *root, const RelOptInfo *one, const RelOptInfo *other)
{
	const RangeTblEntry *a = planner_rt_fetch(one->relid, root);
	const RangeTblEntry *b = planner_rt_fetch(other->relid, root);

	if (a->rtekind != b->rtekind || a->inh || b->inh)
		return false;
	if (a->rtekind == RTE_CTE
			? a->ctelevelsup != b->ctelevelsup || strcmp(a->ctename, b->ctename) != 0
			: a->rtekind != RTE_RELATION || a->relid != b->relid)
		return false;
	return gx_same_restrictions(one, other);
}

static bool
add_given(GxRowBuilder *builder, int number)
{
	GxJoinMember *member = &builder->members[number];
	bool distinct = is_tied_by_equalities(member);
	GxGivenSource *source;
	ListCell *cell;

	if (!gx_may_plan_twice(builder->root, member->rel))
		return false;
	if (distinct)
		builder->spec.tables[number].role = GX_ROLE_INNER;
	foreach(cell, distinct ? NIL : builder->given)
	{
		source = lfirst(cell);
		if (source->spec.distinct || !same_scan(builder->root, source->rel, member->rel))
			continue;
		builder->spec.tables[number].given = source->shared = true;
		builder->spec.tables[number].source = (uint8) foreach_current_index(cell);
		return true;
	}
	source = add_source(builder, number);
	source->rel = member->rel;
	source->spec.distinct = distinct;
	source->spec.max_rows = MAX_GIVEN_CELLS / Max(list_length(member->rel->reltarget->exprs), 1);

	/* PostgreSQL might stop early, even in a relation that has no end. */
	if (builder->root->tuple_fraction > 0)
		source->spec.max_rows = Min(source->spec.max_rows, 10 * member->rel->rows + 10000);
	return true;
}

static void
add_indexed(GxRowBuilder *builder, int number)
{
	List *indexes = NIL;
	List *reversed = NIL;
	List *relation;
	ListCell *cell;
	int source = 0;

	foreach(cell, builder->members[number].leaves)
	{
		indexes = lappend_oid(indexes, ((GxJoinLeaf *) lfirst(cell))->index->indexoid);
		reversed = lappend_int(reversed, ((GxJoinLeaf *) lfirst(cell))->reversed);
	}
	relation = list_make2(indexes, reversed);
	builder->relations = list_append_unique(builder->relations, relation);
	builder->spec.nrelations = list_length(builder->relations);
	while (!equal(list_nth(builder->relations, source), relation))
		source++;
	builder->spec.tables[number].source = (uint8) source;
}

bool
gx_row_add_tables(GxRowBuilder *builder, List *clauses, List *outputs, bool scan_all)
{
	List *ties = NIL;

	for (int i = 0; i < builder->nmembers; i++)
		ties = list_concat(ties, builder->members[i].conditions);
	builder->spec.ntables = builder->nmembers;
	for (int i = 0; i < builder->nmembers; i++)
	{
		GxJoinMember *member = &builder->members[i];
		bool indexed;

		member->by_rows = true;
		indexed =
			gx_join_rel_indexed(builder->root, member->rel) &&
			gx_join_choose_indexes(builder->root, member, list_concat_copy(clauses, ties), outputs);
		builder->spec.tables[i].role = (uint8) member->role;
		if (!gx_join_can_move(builder->root, member->rel->baserestrictinfo))
			return gx_join_decline("a filter is volatile");
		if (indexed && !is_better_given(builder, member, clauses, ties, scan_all))
			add_indexed(builder, i);
		else if (!add_given(builder, i))
			return gx_join_decline(
				"%s has no gpu_graph index that serves, and cannot be scanned first",
				planner_rt_fetch(member->rel->relid, builder->root)->eref->aliasname);
	}
	return gx_join_can_move(builder->root, list_concat_copy(clauses, ties)) ||
		   gx_join_decline("a join condition is volatile");
}

static int
output_number(GxRowSpec *spec, int input)
{
	const uint8 *found = input < 0 ? NULL : memchr(spec->outputs, input, spec->noutputs);

	if (input < 0 || found != NULL)
		return input < 0 ? -1 : (int) (found - spec->outputs);
	spec->outputs[spec->noutputs] = (uint8) input;
	return spec->noutputs++;
}

static bool
add_field(GxRowBuilder *builder, Var *column, bool only_rechecked)
{
	GxRowSpec *spec = &builder->spec;
	int table = gx_row_member_of(builder, column);
	const GxJoinMember *member = &builder->members[table];
	GxRowField field = {gx_column_type(column), .table = (uint8) table,
						.fetched = !gx_row_is_stored(builder, column),
						.only_rechecked = only_rechecked};
	List *numbers = NIL;
	ListCell *cell;
	int output;

	foreach(cell, builder->fields)
		if (equal(lfirst(cell), column))
		{
			spec->fields[foreach_current_index(cell)].only_rechecked &= only_rechecked;
			return true;
		}
	if (spec->nfields == GX_ROW_MAX_FIELDS ||
		(member->role != GX_ROLE_INNER && member->role != GX_ROLE_OPTIONAL) ||
		(field.fetched &&
		 (spec->tables[table].given || !gx_join_has_column(member, column->varattno))))
		return false;
	output =
		output_number(spec, field.fetched ? input_number(spec, table, GX_COLUMN_PLACE, GX_AS_STORED)
										  : gx_row_input(builder, column, GX_AS_STORED));
	if (output < 0)
		return false;
	if (field.fetched)
		note_missing(builder, column);
	foreach(cell, field.fetched ? member->leaves : NIL)
		numbers = lappend_int(numbers, gx_join_leaf_column(lfirst(cell), column->varattno));
	if (field.type.scale < 0)
		field.type = gx_stored_type(BYTEAOID, -1);
	field.output = (uint8) output;
	spec->fields[spec->nfields++] = field;
	builder->fields = lappend(builder->fields, column);
	builder->fetches = lappend(builder->fetches, numbers);
	return true;
}

bool
gx_row_add_fields(GxRowBuilder *builder, Node *expression, bool only_rechecked)
{
	ListCell *cell;

	foreach(cell, pull_var_clause(expression, PVC_INCLUDE_PLACEHOLDERS))
		if (!IsA(lfirst(cell), Var) || !add_field(builder, lfirst(cell), only_rechecked))
			return gx_join_decline("it reads a whole row, a system column, or too many columns");
	return true;
}
