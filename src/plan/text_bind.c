/*
 * text_bind.c
 *	  Binds @@@ and <#> to the index of their left operand.
 *
 * The operators' support functions rewrite "body @@@ words" as "body @@@ gpu_bind(model, words)".
 * The model is a constant that holds the index's configuration and, for <#>, the index itself.
 * Only plans hold it, never views, and a plan is made anew when its table's indexes change.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "inverted/rank/ranking.h"
#include "plan/text_bind.h"
#include "plan/text_origin.h"

PG_FUNCTION_INFO_V1(gx_text_matches_support);
PG_FUNCTION_INFO_V1(gx_text_rank_support);

/* An index that searches the left operand. */
typedef struct Candidate
{
	Oid index;
	int column;
	const GxDescription *description;
	List *predicate;
} Candidate;

/* A call of one of the operators. */
typedef struct Binding
{
	PlannerInfo *root;
	const char *name; /* of the operator */
	Oid function;
	Expr *document;
	Expr *query;
	Oid schema; /* the extension's */
	Oid query_type;
	List *origins;
} Binding;

/* Planning one search asks about the same few functions many times. */
static struct
{
	Oid function;
	PGFunction address;
} known_functions[16];

static void
forget_functions(Datum arg, int cache, uint32 hash)
{
	memset(known_functions, 0, sizeof(known_functions));
}

bool
gx_function_is(Oid function, PGFunction address)
{
	static bool watching = false;
	int slot = (int) (function % lengthof(known_functions));
	FmgrInfo info;

	if (function < FirstNormalObjectId)
		return false;
	if (known_functions[slot].function == function)
		return known_functions[slot].address == address;
	if (!watching)
		CacheRegisterSyscacheCallback(PROCOID, forget_functions, 0);
	watching = true;
	fmgr_info(function, &info);
	known_functions[slot].function = function;
	known_functions[slot].address = info.fn_addr;
	return info.fn_addr == address;
}

const GxTextQuery *
gx_constant_query(const Node *node)
{
	const Const *constant = (const Const *) node;

	return IsA(node, Const) && !constant->constisnull ? DatumGetGxTextQuery(constant->constvalue)
													  : NULL;
}

/* A constant query, or the constant model of a call of gpu_bind; else NULL. */
static const GxTextQuery *
model_of(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (!IsA(node, FuncExpr))
		return gx_constant_query(node);
	if (gx_function_is(call->funcid, gx_text_query_bind_text) ||
		gx_function_is(call->funcid, gx_text_query_bind_tree) ||
		gx_function_is(call->funcid, gx_text_query_bind_query))
		return gx_constant_query(linitial(call->args));
	return NULL;
}

/* The constant configuration of a call of gpu_websearch; else InvalidOid. */
static Oid
websearch_config(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (!IsA(node, FuncExpr) || !gx_function_is(call->funcid, gx_text_query_websearch) ||
		!IsA(linitial(call->args), Const))
		return InvalidOid;
	return DatumGetObjectId(linitial_node(Const, call->args)->constvalue);
}

Oid
gx_estimate_config(PlannerInfo *root, Node *expression)
{
	const GxTextQuery *model;

	if (type_is_array(exprType(expression)))
		return InvalidOid;
	model = model_of(estimate_expression_value(root, expression));
	return model != NULL ? model->config : websearch_config(expression);
}

/* The searchable column of an index that holds an expression, or -1. */
static int
column_holding(Relation index, const GxDescription *description, const Node *expression)
{
	List *expressions = RelationGetIndexExpressions(index);
	int next = 0;

	for (int i = 0; i < description->ncolumns; i++)
	{
		AttrNumber attribute = index->rd_index->indkey.values[i];
		bool same = attribute != InvalidAttrNumber
						? IsA(expression, Var) && ((const Var *) expression)->varattno == attribute
						: equal(gx_strip_relabels(list_nth(expressions, next++)), expression);

		if (same && description->columns[i].class == &gx_text_class)
			return i;
	}
	return -1;
}

/* Whole indexes come before partial ones, and wide ones first, since they serve more queries. */
static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	const Candidate *x = lfirst(a);
	const Candidate *y = lfirst(b);

	if ((x->predicate == NIL) != (y->predicate == NIL))
		return x->predicate == NIL ? -1 : 1;
	if (x->description->ncolumns != y->description->ncolumns)
		return y->description->ncolumns - x->description->ncolumns;
	return (x->index > y->index) - (x->index < y->index);
}

/* The valid indexes of an origin that have this configuration, if one is given; best first. */
static List *
find_candidates(const GxOrigin *origin, Oid config)
{
	Relation table = table_open(origin->table, NoLock);
	List *indexes = RelationGetIndexList(table);
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid && gx_store_method(index) == &gx_inverted_method)
		{
			Candidate *candidate = palloc(sizeof(Candidate));

			candidate->index = RelationGetRelid(index);
			candidate->description = gx_describe(index);
			candidate->column = column_holding(index, candidate->description, origin->expression);
			candidate->predicate = RelationGetIndexPredicate(index);
			if (candidate->column >= 0 &&
				(!OidIsValid(config) || config == candidate->description->config))
				candidates = lappend(candidates, candidate);
		}
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	list_sort(candidates, compare_candidates);
	return candidates;
}

static char *
origin_text(const GxOrigin *origin)
{
	return deparse_expression(origin->expression,
							  deparse_context_for(get_rel_name(origin->table), origin->table),
							  false, false);
}

static __attribute__((noreturn)) void
refuse_unindexed(const Binding *binding, const GxOrigin *origin, Oid config)
{
	char *table = DatumGetCString(DirectFunctionCall1(regclassout, origin->table));
	char *column = origin_text(origin);
	char kind = get_rel_relkind(origin->table);
	char *key = IsA(origin->expression, Var) ? column : psprintf("(%s)", column);
	char *options = "";

	if (OidIsValid(config))
		options = psprintf(" WITH (config = %s)", quote_literal_cstr(DatumGetCString(
													  DirectFunctionCall1(regconfigout, config))));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("operator %s needs a gpu index on %s of table %s", binding->name, column, table),
			kind == RELKIND_FOREIGN_TABLE
				? errhint("Match a foreign table by gpu_websearch('english', 'words').")
				: errhint("CREATE INDEX ON %s USING gpu (%s)%s;", table, key, options));
}

static void
refuse_ambiguous(const Binding *binding, const Candidate *one, const Candidate *other)
{
	ereport(
		ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		errmsg("operator %s has several gpu indexes to choose from", binding->name),
		errdetail("Indexes \"%s\" and \"%s\" differ in their %s.", get_rel_name(one->index),
				  get_rel_name(other->index),
				  one->description->config != other->description->config ? "configuration"
																		 : "statistics"),
		errhint("Name one: ... %s gpu_query(%s, 'words').", binding->name,
				quote_literal_cstr(DatumGetCString(DirectFunctionCall1(regclassout, one->index)))));
}

/* Whether two indexes of one table rank alike. A partial index yields to a whole one. */
static bool
same_statistics(const Candidate *best, const Candidate *other)
{
	if (best->predicate == NIL && other->predicate != NIL)
		return true;
	return best->description->k1 == other->description->k1 &&
		   best->description->b == other->description->b &&
		   equal(best->predicate, other->predicate);
}

/* The index that speaks for all of the left operand's indexes. Raises an error if none does. */
static const Candidate *
choose_index(const Binding *binding, Oid config, bool ranks)
{
	const Candidate *best = NULL;
	ListCell *cell;

	foreach(cell, binding->origins)
	{
		List *candidates = find_candidates(lfirst(cell), config);
		const Candidate *first;
		ListCell *each;

		if (candidates == NIL)
			refuse_unindexed(binding, lfirst(cell), config);
		first = linitial(candidates);
		best = best != NULL ? best : first;
		if (ranks && (first->index != best->index || first->column != best->column))
			refuse_ambiguous(binding, best, first);
		foreach(each, candidates)
		{
			const Candidate *other = lfirst(each);

			if (other->description->config != best->description->config ||
				(ranks && !same_statistics(best, other)))
				refuse_ambiguous(binding, best, other);
		}
	}
	return best;
}

/* gpu_bind(model, query), folded if the query is a constant. */
static Expr *
bind_to_model(const Binding *binding, GxTextQuery *model, Expr *query)
{
	Oid types[2] = {binding->query_type, getBaseType(exprType((Node *) query))};
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("gpu_bind"),
								   PointerGetDatum(buildoidvector(types, 2)), binding->schema);
	Const *constant =
		makeConst(binding->query_type, -1, InvalidOid, -1, PointerGetDatum(model), false, false);

	if (!IsA(query, Const))
		return (Expr *) makeFuncExpr(function, binding->query_type, list_make2(constant, query),
									 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	constant->constvalue =
		OidFunctionCall2(function, constant->constvalue, ((Const *) query)->constvalue);
	return (Expr *) constant;
}

/* Binds a query to an index's statistics. */
static Expr *
bind_to_index(const Binding *binding, const Candidate *candidate, Expr *query)
{
	GxStatisticsSource source = {candidate->index, (int16) (candidate->column + 1), true};
	PlannerGlobal *plan = binding->root->glob;
	ListCell *cell;

	foreach(cell, binding->origins)
	{
		const GxOrigin *origin = lfirst(cell);

		source.granted &= origin->granted && !origin->row_security;
	}
	plan->relationOids = lappend_oid(plan->relationOids, candidate->index);
	return bind_to_model(binding, gx_text_query_make(candidate->description->config, &source, NULL),
						 query);
}

/* The gpu_query form of the operator. */
static Oid
bound_operator(const Binding *binding)
{
	return GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(binding->name),
						   TEXTOID, binding->query_type, binding->schema);
}

static Node *
bound_call(const Binding *binding, Expr *query)
{
	Expr *result = make_opclause(bound_operator(binding), get_func_rettype(binding->function),
								 false, binding->document, query, InvalidOid,
								 exprCollation((Node *) binding->document));

	set_opfuncid((OpExpr *) result);
	return (Node *) result;
}

/* Reads a call. Returns false unless it is still unbound and its document can be traced. */
static bool
begin_binding(Binding *binding, PlannerInfo *root, const char *name, Oid function, List *args)
{
	*binding = (Binding){root, name, function, linitial(args), lsecond(args)};
	binding->schema = get_func_namespace(function);
	binding->query_type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
										  CStringGetDatum("gpu_query"), binding->schema);
	if (exprType((Node *) binding->query) == binding->query_type)
	{
		const GxTextQuery *model = model_of((Node *) binding->query);

		/* The planner simplifies some expressions twice. */
		if (model != NULL && model->source.column != 0)
			return false;
	}
	binding->origins = gx_trace_origins(root, (Node *) binding->document);
	return binding->origins != NIL;
}

/* The same for a support function's request, if that is to simplify a call. */
static bool
begin_simplifying(Binding *binding, const Node *request, const char *name)
{
	const SupportRequestSimplify *simplify = (const SupportRequestSimplify *) request;

	if (!IsA(request, SupportRequestSimplify) || simplify->root == NULL ||
		!begin_binding(binding, simplify->root, name, simplify->fcall->funcid,
					   simplify->fcall->args))
		return false;
	binding->query = gx_inline_function_column(binding->root, binding->query);
	return true;
}

/* Gives a query of @@@ the configuration of the document's indexes. */
static Expr *
bind_to_config(const Binding *binding, Expr *query)
{
	Oid config = choose_index(binding, InvalidOid, false)->description->config;

	return bind_to_model(binding, gx_text_query_make(config, NULL, NULL), query);
}

Datum
gx_text_matches_support(PG_FUNCTION_ARGS)
{
	Binding binding;

	if (!begin_simplifying(&binding, (Node *) PG_GETARG_POINTER(0), "@@@"))
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(bound_call(&binding, bind_to_config(&binding, binding.query)));
}

/* Rewrites "body @@@ ANY (array)" in place, to bind each element. */
static void
bind_elements(const Binding *binding, ScalarArrayOpExpr *clause)
{
	CaseTestExpr *element = makeNode(CaseTestExpr);
	ArrayCoerceExpr *array = makeNode(ArrayCoerceExpr);

	element->typeId = get_base_element_type(exprType((Node *) binding->query));
	element->typeMod = -1;
	array->arg = binding->query;
	array->elemexpr = bind_to_config(binding, &element->xpr);
	array->resulttype = get_array_type(binding->query_type);
	array->resulttypmod = -1;
	array->coerceformat = COERCE_EXPLICIT_CAST;
	array->location = -1;
	clause->args =
		list_make2(binding->document, eval_const_expressions(binding->root, (Node *) array));
	clause->opno = bound_operator(binding);
	clause->opfuncid = get_opcode(clause->opno);
}

static bool
bind_arrays_in(Node *node, void *root)
{
	ScalarArrayOpExpr *clause = (ScalarArrayOpExpr *) node;
	Binding binding;

	if (node == NULL || IsA(node, Query))
		return false;
	if (IsA(node, ScalarArrayOpExpr) && gx_function_is(clause->opfuncid, gx_text_unbound) &&
		begin_binding(&binding, root, "@@@", clause->opfuncid, clause->args))
		bind_elements(&binding, clause);
	return expression_tree_walker(node, bind_arrays_in, root);
}

void
gx_bind_arrays(PlannerInfo *root, const RelOptInfo *rel)
{
	Index table = rel->relid;

	(void) query_tree_walker(root->parse, bind_arrays_in, root,
							 QTW_IGNORE_RANGE_TABLE | QTW_IGNORE_CTE_SUBQUERIES);

	/* Partitions above this one have copied their restrictions already. */
	while (root->append_rel_array != NULL && root->append_rel_array[table] != NULL)
	{
		table = root->append_rel_array[table]->parent_relid;
		(void) bind_arrays_in(
			(Node *) extract_actual_clauses(root->simple_rel_array[table]->baserestrictinfo, false),
			root);
	}
}

/*
 * A query that may name its index at run time is bound to each index of the column in turn. The
 * one that it names then supplies the column's number and the statement's right to read it.
 */
static Expr *
bind_to_each_index(const Binding *binding)
{
	Expr *query = binding->query;
	ListCell *cell;

	foreach(cell, find_candidates(linitial(binding->origins), InvalidOid))
		query = bind_to_index(binding, lfirst(cell), query);
	return query;
}

Datum
gx_text_rank_support(PG_FUNCTION_ARGS)
{
	Binding binding;
	Oid config = InvalidOid;
	ListCell *cell;

	if (!begin_simplifying(&binding, (Node *) PG_GETARG_POINTER(0), "<#>"))
		PG_RETURN_POINTER(NULL);
	if (exprType((Node *) binding.query) == binding.query_type)
	{
		const GxTextQuery *value = gx_constant_query((Node *) binding.query);

		config = value != NULL && !OidIsValid(value->source.index)
					 ? value->config
					 : websearch_config((Node *) binding.query);
		if (!OidIsValid(config))
			PG_RETURN_POINTER(bound_call(&binding, bind_to_each_index(&binding)));
	}
	foreach(cell, binding.origins)
		if (((GxOrigin *) lfirst(cell))->row_security)
			gx_refuse_row_security(((GxOrigin *) lfirst(cell))->table);
	PG_RETURN_POINTER(bound_call(
		&binding, bind_to_index(&binding, choose_index(&binding, config, true), binding.query)));
}
