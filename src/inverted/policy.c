/*
 * policy.c
 *	  A table's policy as conditions on the columns of a gpu index.
 *
 * This runs where there is no planner, as in a function or an operator, and with the values of the
 * policy's settings and subqueries at hand. It takes the forms that a tenant's policy has,
 * and asks for the values that pass any other condition on one column.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "inverted/class/value.h"
#include "inverted/condition.h"
#include "inverted/policy.h"
#include "inverted/predicate.h"
#include "scan/sublink.h"
#include "planner.h"
#include "store/shared.h"

/* What the keys may add to a request, unless it has a single query. */
#define MAX_REPEATED_BYTES ((size_t) 4 << 20)

typedef struct Matching
{
	GxPolicy *policy;
	Relation index;
	const GxDescription *description;
	List *matches; /* in postfix order */
	List *opaque;  /* the conditions that are no keys, but can be turned into lists of values */
	int nested;	   /* how many of those are under an OR */
} Matching;

/* A condition as a key, and the expression for its argument. */
typedef struct Match
{
	ScanKeyData key;
	Node *argument; /* NULL if there is none */
} Match;

/* Whether an operand is a column of the index, whose table may number it otherwise. */
static bool
is_column(const Matching *matching, Node *operand, int column)
{
	const Var *var = (Var *) gx_strip_relabels(operand);
	Form_pg_index definition = matching->index->rd_index;

	if (!IsA(var, Var) || var->varattno <= 0)
		return false;
	if (definition->indrelid == matching->policy->table)
		return definition->indkey.values[column] == var->varattno;
	return definition->indkey.values[column] ==
		   get_attnum(definition->indrelid,
					  get_attname(matching->policy->table, var->varattno, false));
}

static bool
find_strategy(const Matching *matching, const GxColumn *column, Oid opno, ScanKeyData *key)
{
	key->sk_attno = (AttrNumber) (column->number + 1);
	(void) gx_find_strategy(column, matching->index->rd_opfamily[column->number], opno, key);

	/* A search of text would have to be bound to the column's configuration first. */
	return key->sk_strategy != InvalidStrategy && column->class != &gx_text_class;
}

static bool
match_operator(const Matching *matching, Node *operand, Oid opno, Node *argument, Match *match)
{
	match->argument = argument;
	if (!OidIsValid(opno) || !gx_policy_is_constant(argument))
		return false;
	for (int i = 0; i < matching->description->ncolumns; i++)
		if (is_column(matching, operand, i) &&
			find_strategy(matching, &matching->description->columns[i], opno, &match->key))
			return true;
	return false;
}

static bool
match_comparison(const Matching *matching, const OpExpr *clause, Match *match)
{
	Node *left = get_leftop(clause);
	Node *right = get_rightop(clause);

	match->key.sk_collation = clause->inputcollid;
	return right != NULL &&
		   (match_operator(matching, left, clause->opno, right, match) ||
			match_operator(matching, right, get_commutator(clause->opno), left, match));
}

/* Matches "value = ANY (column)" as "column && ARRAY[value]". */
static bool
match_member(const Matching *matching, const ScalarArrayOpExpr *clause, Match *match)
{
	Node *value = linitial(clause->args);
	Node *column = lsecond(clause->args);
	ArrayExpr *array = makeNode(ArrayExpr);

	array->array_typeid = exprType(column);
	array->array_collid = clause->inputcollid;
	array->element_typeid = exprType(value);
	array->elements = list_make1(value);
	match->key.sk_flags = 0;
	return get_element_type(array->array_typeid) == array->element_typeid &&
		   clause->opno == lookup_type_cache(array->element_typeid, TYPECACHE_EQ_OPR)->eq_opr &&
		   match_operator(matching, column, OID_ARRAY_OVERLAP_OP, (Node *) array, match);
}

static bool
match_any(const Matching *matching, const ScalarArrayOpExpr *clause, Match *match)
{
	match->key.sk_flags = SK_SEARCHARRAY;
	match->key.sk_collation = clause->inputcollid;
	return clause->useOr && (match_operator(matching, linitial(clause->args), clause->opno,
											lsecond(clause->args), match) ||
							 match_member(matching, clause, match));
}

static bool
match_sublink(const Matching *matching, Node *condition, Match *match)
{
	GxKeyComparison comparison;
	SubLink *keys = gx_read_sublink(condition, &comparison);

	if (keys == NULL)
		return false;
	match->key.sk_flags = SK_SEARCHARRAY;
	match->key.sk_collation = comparison.collation;
	return match_operator(matching, comparison.column, comparison.opno, (Node *) keys, match);
}

static bool
match_null_test(const Matching *matching, const NullTest *test, Match *match)
{
	match->key.sk_flags = test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL;
	for (int i = 0; i < matching->description->ncolumns; i++)
		if (is_column(matching, (Node *) test->arg, i))
			match->key.sk_attno = (AttrNumber) (i + 1);
	return !test->argisrow && match->key.sk_attno != InvalidAttrNumber;
}

static bool
match_flag(const Matching *matching, Node *condition, Match *match)
{
	GxFlagTest test = gx_flag_test(condition);

	return match_operator(matching, test.flag, BooleanEqualOperator, test.value, match);
}

static bool
match_condition(const Matching *matching, Node *condition, Match *match)
{
	switch (nodeTag(condition))
	{
		case T_OpExpr:
			return match_comparison(matching, (OpExpr *) condition, match);
		case T_ScalarArrayOpExpr:
			return match_any(matching, (ScalarArrayOpExpr *) condition, match);
		case T_SubLink:
			return match_sublink(matching, condition, match);
		case T_NullTest:
			return match_null_test(matching, (NullTest *) condition, match);
		default:
			return match_flag(matching, condition, match);
	}
}

/* Whether no function can tell a column's equal values apart, as it can 0 and -0, or 1 and 1.0. */
static bool
equals_are_identical(const GxColumn *column, Oid collation)
{
	if (column->class->kind == GX_INV_SCALAR)
		return column->type != FLOAT4OID && column->type != FLOAT8OID;
	return gx_predicate_may_read(column, InvalidOid) && gx_keys_are_unique(column->type, collation);
}

/* The only column that a condition reads, if its values can be listed; else NULL. */
static const Var *
sole_column(const Matching *matching, Node *condition)
{
	List *columns = pull_vars_of_level(condition, 0);
	ListCell *cell;

	foreach(cell, columns)
		if (!IsA(lfirst(cell), Var) ||
			lfirst_node(Var, cell)->varattno != linitial_node(Var, columns)->varattno)
			return NULL;
	if (columns == NIL || contain_volatile_functions(condition))
		return NULL;
	for (int i = 0; i < matching->description->ncolumns; i++)
		if (is_column(matching, linitial(columns), i) &&
			equals_are_identical(&matching->description->columns[i],
								 linitial_node(Var, columns)->varcollid))
			return linitial(columns);
	return NULL;
}

static bool add_condition(Matching *matching, Node *condition, bool nested);

/* Appends the matches for a condition. With no NOT above it, a NULL counts as false. */
static bool
add_matches(Matching *matching, Node *condition, bool nested)
{
	Match *match = palloc0(sizeof(Match));
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(condition) || is_orclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			if (!add_condition(matching, lfirst(cell), true))
				return false;
		match->key.sk_flags = GX_SK_JOIN;
		match->key.sk_strategy = is_orclause(condition) ? GX_INV_OR : GX_INV_AND;
		match->key.sk_argument = UInt32GetDatum(list_length(((BoolExpr *) condition)->args));
	}
	else if (!match_condition(matching, condition, match))
		return false;
	match->key.sk_flags |= nested ? GX_SK_NESTED : 0;
	matching->matches = lappend(matching->matches, match);
	return true;
}

/* The same, or else notes the whole condition as opaque, after which the matches are of no use. */
static bool
add_condition(Matching *matching, Node *condition, bool nested)
{
	int nopaque = list_length(matching->opaque);
	int nnested = matching->nested + nested;

	if (add_matches(matching, condition, nested))
		return true;
	matching->opaque = lappend(list_truncate(matching->opaque, nopaque), condition);
	matching->nested = nnested;
	return nnested <= 1 && sole_column(matching, condition) != NULL;
}

static bool
match_conditions(Matching *matching, List *conditions)
{
	ListCell *cell;

	matching->matches = matching->opaque = NIL;
	matching->nested = 0;
	foreach(cell, conditions)
		if (!add_condition(matching, lfirst(cell), false))
			return false;
	return true;
}

/* No values are asked for until it is known that they would spare the mask. */
static bool
match_policy(Matching *matching)
{
	Node *whole = (Node *) make_andclause(matching->policy->conditions);
	ListCell *cell;

	if (!match_conditions(matching, matching->policy->conditions))
		return false;
	if (matching->opaque == NIL)
		return true;
	foreach(cell, matching->opaque)
	{
		Node *test = gx_policy_by_values(matching->policy, lfirst(cell),
										 sole_column(matching, lfirst(cell)));

		if (test == NULL)
			return false;
		whole = gx_policy_replace(whole, lfirst(cell), test);
	}
	return match_conditions(matching, ((BoolExpr *) whole)->args) && matching->opaque == NIL;
}

/* Whether keys turn out exact for their values. Sets their request. */
static bool
are_exact(const GxDescription *description, GxPolicyKeys *keys, int count)
{
	GxInvWriter writer;
	const void *request;
	bool exact;

	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	gx_inv_query_begin(&writer);
	exact = gx_conditions_write(&writer, description, keys->keys, count);
	gx_inv_query_end(&writer);
	request = gx_inv_writer_finish(&writer, NULL, &keys->size);
	gx_inv_request_open(&keys->request, NULL, request, keys->size);
	keys->id = gx_id_of_bytes(gx_shared()->run, request, keys->size);
	return exact;
}

static GxPolicyKeys *
make_keys(GxPolicy *policy, Relation index)
{
	Matching matching = {policy, index, gx_describe(index)};
	GxPolicyKeys *keys = palloc0(sizeof(GxPolicyKeys));
	int count = 0;
	ListCell *cell;

	keys->index = RelationGetRelid(index);
	if (!match_policy(&matching))
		return keys;
	keys->keys = GX_NEW(ScanKeyData, list_length(matching.matches));
	foreach(cell, matching.matches)
	{
		const Match *match = lfirst(cell);
		ScanKeyData *key = &keys->keys[count++];
		const Const *value =
			match->argument != NULL ? gx_policy_evaluate(policy, match->argument) : NULL;

		*key = match->key;
		if (value != NULL && !value->constisnull)
			key->sk_argument = value->constvalue;
		else
			key->sk_flags |= SK_ISNULL;
	}
	keys->nkeys = are_exact(matching.description, keys, count) ? count : 0;
	return keys;
}

const GxPolicyKeys *
gx_policy_keys(GxPolicy *policy, Relation index)
{
	const GxPolicyKeys *keys = NULL;
	ListCell *cell;

	if (policy == NULL)
		return NULL;
	foreach(cell, policy->by_index)
		if (((GxPolicyKeys *) lfirst(cell))->index == RelationGetRelid(index))
			keys = lfirst(cell);
	if (keys == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(policy->context);

		policy->by_index = lappend(policy->by_index, make_keys(policy, index));
		keys = llast(policy->by_index);
		MemoryContextSwitchTo(caller);
	}
	return keys->nkeys > 0 ? keys : NULL;
}

uint32
gx_policy_most_queries(const GxPolicyKeys *keys, uint32 most)
{
	return keys == NULL ? most : (uint32) Min(most, MAX_REPEATED_BYTES / keys->size + 1);
}

GxId
gx_policy_id(GxPolicy *policy, Relation index)
{
	const GxPolicyKeys *keys = gx_policy_keys(policy, index);

	return keys != NULL ? keys->id : gx_policy_rows_id(policy);
}

bool
gx_policy_is_by_values(const GxInvRequest *request)
{
	for (const GxInvNode *node = request->nodes; node < request->nodes + request->queries->nnodes;
		 node++)
		if (node->op != GX_INV_TEST && node->op != GX_INV_AND && node->op != GX_INV_OR)
			return false;
	return true;
}

static bool
passes_filter(const GxInvRequest *request, uint32 place, const GxInvReader *reader, uint32 row)
{
	const GxInvFilter *filter = &request->filters[place];
	const GxInvArray *array = gx_inv_filter_array(reader, filter);
	GxInvRange *ranges = GX_NEW(GxInvRange, filter->nranges);
	uint32 count = gx_inv_filter_ranges(reader, request, filter, ranges);
	bool passes = gx_inv_filter_passes(filter->test, ranges, count, gx_inv_null(reader, array, row),
									   gx_inv_value(reader, array, row) - array->base);

	gx_free(ranges);
	return passes;
}

static bool
passes_node(const GxInvRequest *request, const GxInvNode *node, const GxInvReader *reader,
			uint32 row)
{
	bool any = node->op == GX_INV_OR;

	if (node->op == GX_INV_TEST)
		return passes_filter(request, gx_inv_test_place(request->queries, node), reader, row);
	for (uint32 back = 1; back < node->span; back += (node - back)->span)
		if (passes_node(request, node - back, reader, row) == any)
			return any;
	return !any;
}

bool
gx_policy_passes(const GxInvRequest *request, const GxInvReader *reader, uint32 row)
{
	const GxInvQuery *query = request->queries;

	for (uint32 i = 0; i < query->nfilters; i++)
		if (!passes_filter(request, i, reader, row))
			return false;
	return query->nnodes == 0 ||
		   passes_node(request, request->nodes + query->nnodes - 1, reader, row);
}
