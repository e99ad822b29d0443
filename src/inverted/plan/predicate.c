/*
 * predicate.c
 *	  Finds the conditions that depend on one value of a dictionary: a filter column, or a field
 *	  of a jsonb column. See inverted/predicate.h.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "inverted/class/json.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/plan/match.h"
#include "inverted/predicate.h"
#include "scan/translate.h"
#include "store/access.h"

/* In units of cpu_operator_cost, which is some 30 ns: a key, a field's value and its list, a row.
 */
#define KEY_COST 2
#define FIELD_COST 15
#define ROW_COST 50

/* So little is spent in any case, since the number of rows is often a guess. */
#define SPARE_COST 4000

/* What a predicate depends on. */
typedef struct Subject
{
	int column; /* -1 if there is none */
	Const *field;
	bool as_text; /* the field is read by ->> or #>> */
} Subject;

static Const *
bytes_constant(Oid type, void *bytes)
{
	return makeConst(type, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

/* In a path, what starts like a number may also be a place in an array. */
static bool
add_keys(List **keys, const Node *node, bool in_path)
{
	const Const *constant = (const Const *) node;
	bool array = exprType(node) == TEXTARRAYOID;
	GxArguments added;

	if (!IsA(node, Const) || constant->constisnull || (!array && exprType(node) != TEXTOID) ||
		(array && array_contains_nulls(DatumGetArrayTypeP(constant->constvalue))))
		return false;
	added = gx_key_arguments(&(ScanKeyData){.sk_flags = array ? SK_SEARCHARRAY : 0,
											.sk_argument = constant->constvalue});
	for (int i = 0; i < added.count; i++)
	{
		if (in_path && strspn(TextDatumGetCString(added.values[i]), " \t\n\v\f\r+-0123456789") > 0)
			return false;
		*keys = lappend(*keys, DatumGetPointer(added.values[i]));
	}
	return true;
}

/* The jsonb column of which an expression is a field, or -1. Lists the keys that lead there. */
static int
read_field(const GxTextSearch *search, Node *node, List **keys)
{
	GxOperation call = gx_as_operation(node);
	bool path = call.function == F_JSONB_EXTRACT_PATH || call.function == F_JSONB_EXTRACT_PATH_TEXT;
	const SubscriptingRef *subscripts = (SubscriptingRef *) node;
	int column;
	ListCell *cell;

	for (int i = 0; i < search->index->nkeycolumns; i++)
		if (search->description->columns[i].class == &gx_json_class &&
			match_index_to_operand(node, i, search->index))
			return i;
	if (path || call.function == F_JSONB_OBJECT_FIELD || call.function == F_JSONB_OBJECT_FIELD_TEXT)
	{
		column = read_field(search, call.first, keys);
		return column >= 0 && add_keys(keys, call.second, path) ? column : -1;
	}
	if (IsA(node, SubscriptingRef) && subscripts->refcontainertype == JSONBOID &&
		subscripts->refassgnexpr == NULL)
	{
		column = read_field(search, (Node *) subscripts->refexpr, keys);
		foreach(cell, subscripts->refupperindexpr)
			column = add_keys(keys, lfirst(cell), true) ? column : -1;
		return column;
	}
	return -1;
}

static Subject
field_subject(const GxTextSearch *search, Node *node)
{
	List *keys = NIL;
	int column = read_field(search, node, &keys);
	bytea *field = column >= 0 && keys != NIL ? gx_json_field(keys) : NULL;

	if (field == NULL)
		return (Subject){-1};
	return (Subject){column, bytes_constant(BYTEAOID, field), exprType(node) == TEXTOID};
}

bool
gx_match_field(const GxTextSearch *search, Node *operand, Oid opno, Oid collation, Node *argument,
			   GxTextMatch *match)
{
	Subject subject = opno == TextEqualOperator ? field_subject(search, operand) : (Subject){-1};

	if (subject.column < 0 || !OidIsValid(collation) || !get_collation_isdeterministic(collation) ||
		!gx_is_argument(search, argument))
		return false;
	*match = (GxTextMatch){{match->key.flags, subject.column, GX_JSON_FIELD_STRATEGY},
						   argument,
						   list_make1(subject.field),
						   .beyond_class = true};
	return true;
}

/* The making of a predicate from a clause. */
typedef struct Abstraction
{
	const GxTextSearch *search;
	Subject subject;
	Oid value_type;
	List *parameters; /* from $2 */
	Oid opno;		  /* right above the node that is being visited, if any */
	bool conditional; /* PostgreSQL may not evaluate that node */
	bool failed;
} Abstraction;

static Subject
subject_of(const Abstraction *abstraction, Node *node)
{
	const GxTextSearch *search = abstraction->search;

	for (int i = 0; i < search->index->nkeycolumns; i++)
		if (gx_predicate_may_read(&search->description->columns[i], abstraction->opno) &&
			match_index_to_operand(node, i, search->index))
			return (Subject){i, bytes_constant(BYTEAOID, cstring_to_text(""))};
	return field_subject(search, node);
}

/* What stands for an occurrence of the subject. */
static Node *
abstract_subject(Abstraction *abstraction, Subject subject, const Node *node)
{
	Oid type = subject.as_text ? JSONBOID : exprType(node);
	Node *value =
		gx_predicate_parameter(1, type, subject.as_text ? InvalidOid : exprCollation(node));

	abstraction->failed |=
		abstraction->subject.column >= 0 &&
		(abstraction->subject.column != subject.column ||
		 !equal(abstraction->subject.field, subject.field) || abstraction->value_type != type);
	abstraction->subject = subject;
	abstraction->value_type = type;
	if (!subject.as_text)
		return value;
	return (Node *) makeFuncExpr(
		F_JSONB_EXTRACT_PATH_TEXT, TEXTOID,
		list_make2(value, bytes_constant(TEXTARRAYOID, construct_empty_array(TEXTOID))),
		exprCollation(node), InvalidOid, COERCE_EXPLICIT_CALL);
}

/* Whether a cast through text reads nothing but settings. */
static bool
is_plain_cast(const CoerceViaIO *cast)
{
	Oid from = exprType((Node *) cast->arg);
	Oid to = cast->resulttype;

	return (from == TEXTOID || from == VARCHAROID) &&
		   (gx_is_dimension(to) || to == NUMERICOID || to == UUIDOID || to == INTERVALOID ||
			to == INETOID);
}

static bool
may_evaluate(Node *node)
{
	switch (nodeTag(node))
	{
		case T_OpExpr:
		case T_DistinctExpr:
			return gx_predicate_may_call(get_opcode(((OpExpr *) node)->opno),
										 ((OpExpr *) node)->opno);
		case T_ScalarArrayOpExpr:
			return gx_predicate_may_call(get_opcode(((ScalarArrayOpExpr *) node)->opno),
										 ((ScalarArrayOpExpr *) node)->opno);
		case T_FuncExpr:
			return gx_predicate_may_call(((FuncExpr *) node)->funcid, InvalidOid);
		case T_CoerceViaIO:
			return is_plain_cast((CoerceViaIO *) node);
		case T_CoalesceExpr:
			/* The scan would evaluate an operand that this may skip. */
			return list_length(((CoalesceExpr *) node)->args) == 2 &&
				   IsA(lsecond(((CoalesceExpr *) node)->args), Const);
		default:
			return IsA(node, BoolExpr) || IsA(node, NullTest) || IsA(node, BooleanTest) ||
				   IsA(node, RelabelType);
	}
}

static Node *
abstract(Node *node, void *context)
{
	Abstraction *abstraction = context;
	bool conditional = abstraction->conditional;
	Subject subject;

	if (node == NULL || abstraction->failed || IsA(node, Const))
		return node;
	if (IsA(node, List))
		return expression_tree_mutator(node, abstract, context);

	/* An operand is evaluated at once. Within the predicate, its error is held back. */
	if (gx_is_scan_constant(node) && (!conditional || gx_argument_cannot_fail(node)))
	{
		abstraction->parameters = lappend(abstraction->parameters, node);
		return gx_predicate_parameter(1 + list_length(abstraction->parameters), exprType(node),
									  exprCollation(node));
	}
	subject = subject_of(abstraction, node);
	if (subject.column >= 0)
		return abstract_subject(abstraction, subject, node);
	abstraction->failed = !may_evaluate(node);
	abstraction->opno = IsA(node, OpExpr) ? ((OpExpr *) node)->opno : InvalidOid;
	abstraction->conditional |= gx_may_skip_operands(node);
	node = expression_tree_mutator(node, abstract, context);
	abstraction->opno = InvalidOid;
	abstraction->conditional = conditional;
	return node;
}

static double
dictionary_size(const GxTextSearch *search, Subject subject)
{
	Relation index;
	double terms;

	if (!gx_may_estimate(search->root, search->index, subject.column))
		return DEFAULT_NUM_DISTINCT;
	index = index_open(search->index->indexoid, NoLock);
	terms = gx_predicate_terms(index, subject.column, gx_varlena_key(subject.field->constvalue));
	index_close(index, NoLock);
	return terms;
}

/* How many rows the scan would read from the table to test a restriction there. */
static double
rows_to_test(const GxTextSearch *search, RestrictInfo *restriction)
{
	double rows = gx_candidate_rows(search);
	double limit = search->root->limit_tuples;

	if (limit > 0 && gx_is_only_table(search->root))
		return Min(rows, limit / Max(gx_selectivity_of(search, list_make1(restriction)), 1e-9));
	return rows;
}

bool
gx_match_predicate(GxTextSearch *search, RestrictInfo *restriction, GxTextMatch *match)
{
	Abstraction abstraction = {search, {-1}};
	Node *expression = abstract((Node *) restriction->clause, &abstraction);
	Subject subject = abstraction.subject;
	double cost;

	/* The dictionary has the values of hidden rows too, which an error or a recheck would betray.
	 */
	if (OidIsValid(search->policy.table) && contain_leaked_vars((Node *) restriction->clause))
		return false;
	if (abstraction.failed || subject.column < 0 ||
		list_length(abstraction.parameters) >= PG_UINT16_MAX)
		return false;
	cost = dictionary_size(search, subject) *
		   (search->description->columns[subject.column].class == &gx_json_class ? FIELD_COST
																				 : KEY_COST);
	if (cost > SPARE_COST && cost > ROW_COST * rows_to_test(search, restriction))
		return false;
	search->predicate_cost += cost * cpu_operator_cost;
	fix_opfuncids(expression);
	*match =
		(GxTextMatch){{GX_SK_PREDICATE, subject.column, 1 + list_length(abstraction.parameters),
					   abstraction.value_type},
					  (Node *) bytes_constant(TEXTOID, cstring_to_text(nodeToString(expression))),
					  lcons(subject.field, abstraction.parameters),
					  .beyond_class = true};
	return true;
}
