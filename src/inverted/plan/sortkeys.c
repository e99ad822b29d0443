/*
 * sortkeys.c
 *	  Finds how a gpu index can rank rows by a query's sort keys: as formulas of columns and scores.
 */
#include "postgres.h"

#include "access/genam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "compat.h"
#include "inverted/class/value.h"
#include "inverted/plan/inputs.h"
#include "inverted/plan/sortkeys.h"
#include "inverted/predicate.h"
#include "planner.h"
#include "scan/scan.h"
#include "scan/translate.h"

/* Of the quals that the index applies; it evaluates them for many rows. */
#define MAX_APPLIED 8

/* A later key with more values than this is quicker to apply to the rows that tie. */
#define MAX_LATER_LABELS 256

/* The translation of one expression. */
typedef struct Reading
{
	GxSortSearch *sort;
	const Expr *key; /* the whole of it, if it is a sort key */
	GxPlannedSortKey *planned;
} Reading;

/* A sum of the index's own <#>. Sets negated if its value is minus the sum, as that of one <#> is.
 */
static GxTextOrder *
read_sum(const GxTextSearch *search, Node *node, bool *negated)
{
	GxTextOrder *sum = NULL;

	if (IsA(node, Var) || exprType(node) != FLOAT8OID || gx_is_distance(node))
		return NULL;
	for (int descending = 0; sum == NULL && descending <= 1; descending++)
	{
		sum = gx_read_score(search, node, descending);
		*negated = !descending;
	}
	return sum == NULL || gx_order_spans_indexes(&sum->planned) ? NULL : sum;
}

static bool
same_part(const GxTextOrder *order, int number, const GxTextOrder *sum, int part)
{
	const GxPlannedPart *one = &order->planned.parts[number];
	const GxPlannedPart *other = &sum->planned.parts[part];

	return one->negated == other->negated && one->null_is_zero == other->null_is_zero &&
		   equal(list_nth(order->operators, number), list_nth(sum->operators, part)) &&
		   equal(list_nth(order->factors, number), list_nth(sum->factors, part));
}

static void
add_part(GxTextOrder *order, const GxTextOrder *sum, int part, Node *factor)
{
	order->planned.parts[order->planned.nparts++] = sum->planned.parts[part];
	order->operators = lappend(order->operators, list_nth(sum->operators, part));
	order->queries = lappend(order->queries, list_nth(sum->queries, part));
	order->factors = lappend(order->factors, factor);
}

static void
drop_parts(GxTextOrder *order, int kept)
{
	order->planned.nparts = kept;
	order->operators = list_truncate(order->operators, kept);
	order->queries = list_truncate(order->queries, kept);
	order->factors = list_truncate(order->factors, kept);
}

/*
 * Finds or adds the parts of a sum, in the order in which they are added up, and returns a bit for
 * each. Returns 0 for factors that are not known to be safe: the program then multiplies by them.
 */
static uint8
sum_parts(GxTextOrder *order, const GxTextOrder *sum)
{
	int before = order->planned.nparts;
	uint8 parts = 0;

	for (int part = 0, number = 0; part < sum->planned.nparts; part++, number++)
	{
		double factor = fabs(gx_constant_value(list_nth(sum->factors, part)));

		while (number < order->planned.nparts && !same_part(order, number, sum, part))
			number++;
		if (number == GX_INV_MAX_PARTS || !(factor >= GX_MIN_FACTOR && factor <= GX_MAX_FACTOR))
		{
			drop_parts(order, before);
			return 0;
		}
		if (number == order->planned.nparts)
			add_part(order, sum, part, list_nth(sum->factors, part));
		parts |= 1 << number;
	}
	return parts;
}

/* How many values PostgreSQL would have to sort to rank by a column of byte strings; 0 if it must
 * not. */
static double
count_labels(const Reading *reading, const GxColumn *column)
{
	const GxTextSearch *search = &reading->sort->search;
	Relation index;
	double count;

	/* The values of hidden rows stay unread. */
	if (gx_has_security_quals(search->root, search->index->rel) ||
		!gx_predicate_may_read(column, reading->planned->order))
		return 0;
	index = index_open(search->index->indexoid, NoLock);
	count = gx_predicate_terms(index, column->number, (GxTermBytes){""});
	index_close(index, NoLock);
	return count <= (reading->sort->plan->nranked == 0 ? GX_MAX_LABELS : MAX_LATER_LABELS) ? count
																						   : 0;
}

/* A whole column of byte strings is ranked by their start, or by the nearest float to a numeric. */
static int
whole_key_input(Reading *reading, GxInvInput input)
{
	GxPlannedSortKey *key = reading->planned;
	const GxColumn *column = &reading->sort->search.description->columns[input.column];

	key->labeled = type_is_enum(key->type);
	if (input.kind == GX_INV_INPUT_CODE || input.kind == GX_INV_INPUT_NUMERIC)
	{
		double labels = count_labels(reading, column);

		/* Labels also make a long key certain, which lets the next key rank its rows. */
		key->labeled = labels > 0;
		reading->sort->labels += labels;
		if (!key->labeled && !gx_keys_are_ordered(column->type, key->collation))
			return -1;
		input.kind = input.kind == GX_INV_INPUT_NUMERIC ? GX_INV_INPUT_NEAREST : GX_INV_INPUT_HEAD;
	}
	key->input = (int8) gx_input_number(&reading->sort->plan->inputs, input);
	return key->input;
}

static int
find_input(Expr *expression, void *context)
{
	Reading *reading = context;
	GxSortSearch *sort = reading->sort;
	const GxTextOrder *sum;
	GxInvInput input;
	bool negated;

	if (gx_column_input(&sort->search, (Node *) expression, &input))
		return expression == reading->key ? whole_key_input(reading, input)
										  : gx_input_number(&sort->plan->inputs, input);
	sum = read_sum(&sort->search, (Node *) expression, &negated);
	if (sum == NULL)
		return -1;
	input = (GxInvInput){GX_INV_INPUT_SCORE, 0, sum_parts(&sort->order, sum), negated};
	return input.parts == 0 ? -1 : gx_input_number(&sort->plan->inputs, input);
}

/* Adds the formula of a sort key or, if planned is NULL, of a qual. Changes nothing if it fails. */
static bool
add_formula(GxSortSearch *sort, Expr *expression, GxPlannedSortKey *planned)
{
	Reading reading = {sort, planned != NULL ? expression : NULL, planned};
	GxTranslator translator = {find_input, &reading, sort->operands};
	int ninputs = sort->plan->inputs.count;
	int nparts = sort->order.planned.nparts;
	bool exact;
	Expr *formula = gx_translate(&translator, expression, &exact);

	sort->operands = translator.arguments;
	if (formula != NULL)
	{
		sort->formulas = lappend(sort->formulas, formula);
		return true;
	}
	sort->plan->inputs.count = ninputs;
	drop_parts(&sort->order, nparts);
	return false;
}

/* Whether an expression has anything that a scan must not compute ahead of the plan above. */
static bool
is_beyond_scan(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, PlaceHolderVar) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
			IsA(node, GroupingFunc) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) ||
			expression_tree_walker(node, is_beyond_scan, context));
}

/* Describes a path key in terms of one member of its class. Returns false if that will not do. */
static bool
describe_key(const GxSortSearch *sort, const PathKey *key, const EquivalenceMember *member,
			 GxPlannedSortKey *planned)
{
	Oid type = getBaseType(exprType((Node *) member->em_expr));
	const TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	bool descends = gx_pathkey_descends(key);

	*planned = (GxPlannedSortKey){
		type, descends ? entry->gt_opr : entry->lt_opr, key->pk_eclass->ec_collation,
		(descends ? GX_INV_KEY_DESCENDING : 0) |
			(key->pk_nulls_first ? GX_INV_KEY_NULLS_FIRST : 0) |
			(type == FLOAT8OID || type == NUMERICOID ? GX_INV_KEY_FLOAT : 0),
		-1};
	return bms_equal(member->em_relids, sort->search.index->rel->relids) &&
		   key->pk_opfamily == entry->btree_opf && OidIsValid(planned->order) &&
		   !key->pk_eclass->ec_has_volatile && !is_beyond_scan((Node *) member->em_expr, NULL) &&
		   !expression_returns_set((Node *) member->em_expr);
}

/*
 * A join above may drop the rows on which a key fails. The scan can defer the error of a formula,
 * which calls nothing but arithmetic. It cannot if an append has it yield the key itself.
 */
static bool
may_compute_key(GxSortSearch *sort, Node *key, bool ranked)
{
	Node *bare = gx_strip_relabels(key);
	GxInvInput input;
	bool negated;

	if (gx_is_only_table(sort->search.root) || IsA(bare, Var) ||
		gx_column_input(&sort->search, key, &input) ||
		read_sum(&sort->search, key, &negated) != NULL)
		return true;
	sort->plan->defers_errors = true;
	return ranked && sort->search.index->rel->reloptkind == RELOPT_BASEREL;
}

static bool
add_key(GxSortSearch *sort, const PathKey *key, bool ranked)
{
	GxPlannedSortKey *planned = &sort->plan->keys[sort->plan->nkeys];
	ListCell *cell;

	foreach(cell, gx_class_members(key->pk_eclass, sort->search.index->rel->relids))
	{
		const EquivalenceMember *member = lfirst(cell);

		if (!describe_key(sort, key, member, planned) ||
			!may_compute_key(sort, (Node *) member->em_expr, ranked) ||
			(ranked && !add_formula(sort, member->em_expr, planned)))
			continue;
		sort->order.keys = lappend(sort->order.keys, member->em_expr);
		sort->plan->nkeys++;
		sort->plan->nranked += ranked;
		return true;
	}
	return false;
}

/* One pair of a row comparison, under the operator that is strict or else the one that is not. */
static Expr *
compare_pair(const RowCompareExpr *rows, int number, bool strict)
{
	Oid family = list_nth_oid(rows->opfamilies, number);
	Oid opno = list_nth_oid(rows->opnos, number);
	bool less = get_op_opfamily_strategy(opno, family) < BTEqualStrategyNumber;
	int strategy =
		less ? BTLessEqualStrategyNumber - strict : BTGreaterEqualStrategyNumber + strict;
	Oid left, right;
	Expr *pair;

	op_input_types(opno, &left, &right);
	opno = get_opfamily_member(family, left, right, (int16) strategy);
	if (!OidIsValid(opno))
		return (Expr *) makeBoolConst(true, false);
	pair = make_opclause(opno, BOOLOID, false, list_nth(rows->largs, number),
						 list_nth(rows->rargs, number), InvalidOid,
						 list_nth_oid(rows->inputcollids, number));
	set_opfuncid((OpExpr *) pair);
	return pair;
}

/* What follows from (a, b) < (x, y) for its first pairs: a <= x AND (a < x OR b <= y). */
static Expr *
implied_by_rows(const RowCompareExpr *rows, int pairs)
{
	Expr *implied = compare_pair(rows, pairs - 1, false);

	for (int i = pairs - 2; i >= 0; i--)
		implied = make_andclause(
			list_make2(compare_pair(rows, i, false),
					   make_orclause(list_make2(compare_pair(rows, i, true), implied))));
	return implied;
}

/* The qual stays with the scan, so the index need only leave out most of the rows that fail it. */
static bool
apply_qual(GxSortSearch *sort, Expr *qual)
{
	const RowCompareExpr *rows = (RowCompareExpr *) qual;
	bool bounded;

	if (!IsA(qual, RowCompareExpr))
		return add_formula(sort, qual, NULL);
	bounded = gx_add_bound(&sort->search, (Node *) compare_pair(rows, 0, false));
	for (int pairs = Min(list_length(rows->opnos), GX_INV_MAX_KEYS); pairs > bounded; pairs--)
		if (add_formula(sort, implied_by_rows(rows, pairs), NULL))
			return true;
	return bounded;
}

/* Adds the <#> that only the results or the quals read. A factor of 0 keeps them out of the search.
 */
static bool
add_other_scores(Node *node, void *context)
{
	GxSortSearch *sort = context;
	GxTextOrder *order = &sort->order;
	int before = order->planned.nparts;
	const GxTextOrder *sum;
	bool negated;

	/* A CASE may keep a query from raising an error, and the scan would evaluate it anyway. */
	if (node == NULL || IsA(node, PlaceHolderVar) || IsA(node, CaseExpr))
		return false;
	sum = IsA(node, OpExpr) ? read_sum(&sort->search, node, &negated) : NULL;
	if (sum == NULL)
		return expression_tree_walker(node, add_other_scores, context);
	for (int i = 0; i < sum->planned.nparts && order->planned.nparts < GX_INV_MAX_PARTS; i++)
		if (!list_member(order->operators, list_nth(sum->operators, i)))
			add_part(order, sum, i,
					 (Node *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
										Float8GetDatum(0), false, FLOAT8PASSBYVAL));
	sort->nscores += order->planned.nparts > before;
	return false;
}

static void
finish_search(GxSortSearch *sort)
{
	GxPlannedSort *plan = sort->plan;
	GxInvInput group;
	ListCell *cell;

	foreach(cell, sort->search.residual)
	{
		const RestrictInfo *restriction = lfirst(cell);

		if (!restriction->pseudoconstant && list_length(sort->applied) < MAX_APPLIED &&
			apply_qual(sort, restriction->clause))
			sort->applied = lappend(sort->applied, lfirst(cell));
	}
	for (int i = 0; i < plan->inputs.count; i++)
		sort->nscores += plan->inputs.items[i].kind == GX_INV_INPUT_SCORE;
	(void) add_other_scores((Node *) list_make2(sort->order.keys, gx_score_readers(&sort->search)),
							sort);
	plan->group_column = -1;
	if (plan->ngrouping == 1 &&
		gx_column_input(&sort->search, linitial(sort->order.keys), &group) &&
		group.kind != GX_INV_INPUT_ID)
		plan->group_column = group.column;
}

static GxSortSearch *
read_keys(const GxTextSearch *search, List *pathkeys, int ngrouping)
{
	Size size = offsetof(GxPlannedSort, keys) + list_length(pathkeys) * sizeof(GxPlannedSortKey);
	GxSortSearch *sort = palloc0(sizeof(GxSortSearch));
	GxPlannedSort *plan = sort->plan = palloc0(size);
	ListCell *cell;

	SET_VARSIZE(plan, size);
	plan->ngrouping = ngrouping;
	sort->search = *search;
	sort->search.keys = list_copy(search->keys);
	sort->search.arguments = list_copy(search->arguments);
	foreach(cell, pathkeys)
	{
		bool ranks = plan->nkeys == ngrouping + plan->nranked && plan->nranked < GX_INV_MAX_KEYS;

		if (ranks && add_key(sort, lfirst(cell), true))
			continue;
		if (!add_key(sort, lfirst(cell), false))
			break;
	}
	if (plan->nkeys <= ngrouping)
		return NULL;
	sort->pathkeys = list_copy_tail(list_truncate(list_copy(pathkeys), plan->nkeys), ngrouping);
	finish_search(sort);
	return plan->nranked > 0 || (sort->nscores > 1 && ngrouping == 0) ? sort : NULL;
}

/* The scan tests rows before the plan above asks for them, which a volatile qual would show. */
GxSortSearch *
gx_sort_search(const GxTextSearch *search, List *pathkeys, int ngrouping)
{
	const Query *query = search->root->parse;

	if (pathkeys == NIL || query->hasAggs || query->groupClause != NIL ||
		query->groupingSets != NIL ||
		gx_may_be_volatile(search->root, (Node *) extract_actual_clauses(search->residual, false)))
		return NULL;
	return read_keys(search, pathkeys, ngrouping);
}
