/*
 * bind.c
 *	  Binds @@@ and <#> to the indexes of their left operand.
 *
 * Binding rewrites "body @@@ words" as "body @@@ gpu_bind(model, words)". The model is a constant
 * that holds the indexes' configuration and, for <#>, the indexes themselves. Only plans hold it,
 * never views, and a plan is made anew when its table's indexes change.
 *
 * A Var means nothing without its scope, so a call is bound only where that is certain:
 *
 * 1. Before planning, one pass walks the statement and carries the scope along. It settles nearly
 *    every call. It raises no error, because a call may stand in a view's column that is not used.
 *
 * That pass does not see the bodies of SQL functions, which the planner inlines later. Nor does it
 * see a connection's first statement, whose planning is what loads this library. For these, and to
 * report the calls that it could not bind,
 *
 * 2. the operators' support functions bind a call if they can prove its scope, and
 * 3. each query level is walked once more when it has been simplified. This finds ANY and ALL, for
 *    which no support function is called.
 *
 * A call that is still unbound raises an error if it runs. gpu_highlight is bound as @@@ is, but
 * has the default configuration if it is not.
 */
#include "postgres.h"

#include "catalog/pg_language.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "inverted/highlight/highlight.h"
#include "inverted/plan/bind.h"
#include "inverted/plan/choice.h"
#include "inverted/plan/citus.h"
#include "inverted/plan/forms.h"
#include "inverted/plan/operand.h"
#include "inverted/rank/ranking.h"

PG_FUNCTION_INFO_V1(gx_text_matches_support);
PG_FUNCTION_INFO_V1(gx_text_rank_support);
PG_FUNCTION_INFO_V1(gx_highlight_support);

typedef enum FunctionKind
{
	ORDINARY,
	EXPANDABLE, /* the planner may put another expression or query in its place */
	MATCHES,	/* a form of @@@ that needs binding */
	RANKS,		/* any form of <#> */
	HIGHLIGHTS	/* a form of gpu_highlight or gpu_highlight_positions that can be bound */
} FunctionKind;

/* A call of one of the operators. */
typedef struct Call
{
	GxChoice choice;
	Expr *document;
	Expr *query;
	Oid schema;		   /* the extension's */
	Oid document_type; /* as the function declares it */
	Oid query_type;
	bool optional; /* it can run unbound */
} Call;

/* A walk that binds calls in place. */
typedef struct Pass
{
	PlannerInfo *root; /* NULL before planning */
	bool matches_only;
} Pass;

GxBinding *gx_binding;

static Oid
called_function(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_OpExpr:
			return ((const OpExpr *) node)->opfuncid;
		case T_ScalarArrayOpExpr:
			return ((const ScalarArrayOpExpr *) node)->opfuncid;
		case T_FuncExpr:
			return ((const FuncExpr *) node)->funcid;
		default:
			return InvalidOid;
	}
}

static FunctionKind
function_kind(Oid function)
{
	HeapTuple tuple;
	Oid language, support;

	if (function < FirstNormalObjectId)
		return ORDINARY;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		return ORDINARY;
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	support = ((Form_pg_proc) GETSTRUCT(tuple))->prosupport;
	ReleaseSysCache(tuple);

	/* Any function may have been given these support functions. */
	if (gx_function_is(support, gx_text_matches_support) &&
		gx_function_is(function, gx_text_unbound))
		return MATCHES;
	if (gx_function_is(support, gx_text_rank_support) &&
		(gx_function_is(function, gx_text_unbound) || gx_function_is(function, gx_text_rank)))
		return RANKS;
	if (gx_function_is(support, gx_highlight_support) &&
		(gx_function_is(function, gx_highlight_text) ||
		 gx_function_is(function, gx_highlight_tree)))
		return HIGHLIGHTS;
	return language == SQLlanguageId || OidIsValid(support) ? EXPANDABLE : ORDINARY;
}

static bool
is_searching(const Node *node)
{
	return function_kind(called_function(node)) != ORDINARY;
}

/* Reads a call. Returns false if it is bound already. */
static bool
read_call(Call *call, Oid function, bool ranks, List *args)
{
	const GxTextQuery *model;
	Oid *types;
	int count;

	*call = (Call){.choice.ranks = ranks, .document = linitial(args), .query = lsecond(args)};
	call->schema = get_func_namespace(function);
	(void) get_func_signature(function, &types, &count);
	call->document_type = types[0];
	call->query_type =
		GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("gpu_query"), call->schema);
	if (exprType((Node *) call->query) != call->query_type || call->document_type == RECORDOID)
		return true;
	model = gx_model_of((Node *) call->query);
	return model == NULL || model->source.column == 0;
}

/* Whether a parameter's value could choose among the indexes. */
static bool
depends_on_values(const GxChoice *choice)
{
	ListCell *cell;

	foreach(cell, choice->origins)
		if (gx_has_parameters((Node *) gx_origin_restrictions(lfirst(cell), NULL)))
			return true;
	return false;
}

/* Whether it could, and the plan is a generic one. */
static bool
lacks_values(const GxChoice *choice)
{
	return gx_binding != NULL && choice->root != NULL && choice->root->glob->boundParams == NULL &&
		   depends_on_values(choice);
}

static GxTextQuery *
choose_model(const Call *call, Oid config)
{
	GxChoice quietly = call->choice;
	GxTextQuery *model;

	quietly.quiet = true;
	model = gx_choose_model(&quietly, config);
	if (model != NULL || call->choice.quiet)
		return model;
	if (!lacks_values(&call->choice))
		return call->optional ? NULL : gx_choose_model(&call->choice, config);
	gx_binding->needs_values = true;
	return NULL;
}

/* Parameters have no values before planning, so a choice that they could settle is put off. */
static List *
possible_models(const GxChoice *choice, const char *name)
{
	bool ambiguous;
	List *models = gx_possible_models(choice, name, &ambiguous);

	if (ambiguous && choice->root == NULL && depends_on_values(choice))
		return NIL;
	if (ambiguous && lacks_values(choice))
		gx_binding->needs_values = true;
	return models;
}

/*
 * The models to bind a call to, in turn. A query of <#> that may name its index at run time gets
 * one for each index. The one that it names then supplies the column's number, the other parts'
 * indexes and the statement's right to read them.
 */
static List *
find_models(const Call *call)
{
	Oid config = InvalidOid;
	GxTextQuery *model;

	if (exprType((Node *) call->query) == call->query_type)
	{
		const GxTextQuery *value = gx_constant_query((Node *) call->query);

		config = value != NULL && !OidIsValid(value->source.index)
					 ? value->config
					 : gx_websearch_config((Node *) call->query);
		if (!OidIsValid(config))
			return possible_models(&call->choice, gx_index_name_in((Node *) call->query));
	}
	model = choose_model(call, config);
	return model != NULL ? list_make1(model) : NIL;
}

/* gpu_bind(model, query), folded if the query is a constant. */
static Expr *
bind_to_model(const Call *call, GxTextQuery *model, Expr *query)
{
	Oid types[2] = {call->query_type, getBaseType(exprType((Node *) query))};
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("gpu_bind"),
								   PointerGetDatum(buildoidvector(types, 2)), call->schema);
	Const *constant =
		makeConst(call->query_type, -1, InvalidOid, -1, PointerGetDatum(model), false, false);

	/* Before planning, folding is left to the planner, which skips what cannot be reached. */
	if (call->choice.root == NULL || !IsA(query, Const) || ((Const *) query)->constisnull)
		return (Expr *) makeFuncExpr(function, call->query_type, list_make2(constant, query),
									 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	constant->constvalue =
		OidFunctionCall2(function, constant->constvalue, ((Const *) query)->constvalue);
	return (Expr *) constant;
}

/* The array of ANY or ALL, with each element bound. */
static Expr *
bind_elements(const Call *call, GxTextQuery *model)
{
	CaseTestExpr *element = makeNode(CaseTestExpr);
	ArrayCoerceExpr *array = makeNode(ArrayCoerceExpr);

	element->typeId = get_base_element_type(exprType((Node *) call->query));
	element->typeMod = -1;
	array->arg = call->query;
	array->elemexpr = bind_to_model(call, model, &element->xpr);
	array->resulttype = get_array_type(call->query_type);
	array->resulttypmod = -1;
	array->coerceformat = COERCE_EXPLICIT_CAST;
	array->location = -1;
	if (call->choice.root != NULL && IsA(call->query, Const))
		return (Expr *) eval_const_expressions(NULL, (Node *) array);
	return &array->xpr;
}

/* The operands of <#> on a Citus table, or NIL to leave them as they are. */
static List *
sharded_operands(Call *call)
{
	Const *value = gx_sharded_operand(call->choice.origins, call->query, call->query_type);
	const GxTextQuery *bound, *serving;
	ListCell *cell;

	if (value == NULL || value->constisnull)
		return NIL;
	call->query = &value->xpr;
	foreach(cell, find_models(call))
		value = castNode(Const, eval_const_expressions(
									NULL, (Node *) bind_to_model(call, lfirst(cell), &value->xpr)));
	bound = value->consttype == call->query_type ? gx_constant_query((Node *) value) : NULL;
	serving = bound != NULL ? choose_model(call, bound->config) : NULL;

	/* A shard is told only the configuration, and cannot be made to take another index. */
	if (serving == NULL || serving->source.index != bound->source.index)
		return NIL;
	return list_make2(call->document, gx_sharded_query(call->choice.origins, value));
}

/* The model for @@@ on a row. Where the columns differ in their configuration, it has them all. */
static List *
row_models(Call *call, const GxQueryScope *scope)
{
	List *columns = gx_row_columns((Node *) call->document);
	Oid configs[INDEX_MAX_KEYS];
	GxTextQuery *model = NULL;
	bool differ = false;
	ListCell *cell;

	foreach(cell, columns)
	{
		call->choice.origins = gx_trace_origins(scope, lfirst(cell));
		model = call->choice.origins != NIL ? choose_model(call, InvalidOid) : NULL;
		if (model == NULL)
			return NIL;
		configs[foreach_current_index(cell)] = model->config;
		differ |= model->config != configs[0];
	}

	/* Several configurations have no text form to send, so a shard binds such a call itself. */
	if (model == NULL || (differ && gx_has_sharded_origin(call->choice.origins)))
		return NIL;
	call->document = copyObject(call->document);
	((RowExpr *) call->document)->args = columns;
	if (differ)
		model = gx_text_query_make(configs[0], NULL,
								   gx_search_across(configs, list_length(columns), NULL, 0, NULL));
	return list_make1(model);
}

static void
set_dependencies(Call *call)
{
	call->choice.dependencies = call->choice.root != NULL ? &call->choice.root->glob->relationOids
														  : &gx_binding->dependencies;
}

/*
 * What a call of <#> stands for, or NULL. PostgreSQL reads "tags <#> '{a,b}'" as a search, since it
 * prefers text to any array. That is meant only where the column's words are indexed.
 */
static OpExpr *
other_form(Call *call, const GxQueryScope *scope, Oid collation)
{
	Node *document = (Node *) call->document;
	Node *query = (Node *) call->query;
	bool ambiguous;

	if (!call->choice.ranks)
		return NULL;
	if (call->document_type == RECORDOID && IsA(document, RowExpr))
		return gx_sum_of_ranks(call->schema, gx_row_columns(document), query);
	if (call->document_type != TEXTARRAYOID || !gx_may_be_array(query, scope != NULL))
		return NULL;
	call->choice.origins = scope != NULL ? gx_trace_origins(scope, document) : NIL;
	if (call->choice.origins != NIL)
	{
		set_dependencies(call);
		if (gx_possible_models(&call->choice, NULL, &ambiguous) != NIL)
			return NULL;
	}
	return gx_rank_of_arrays(call->schema, document, query, collation);
}

/* The operands of a call once it is bound, or NIL if it cannot be. */
static List *
bound_operands(Call *call, const GxQueryScope *scope, bool array)
{
	List *models;
	Expr *query;
	ListCell *cell;

	set_dependencies(call);
	if (call->document_type == RECORDOID)
		models = call->choice.ranks ? NIL : row_models(call, scope);
	else
	{
		call->choice.origins = gx_trace_origins(scope, (Node *) call->document);
		if (call->choice.origins == NIL)
			return NIL;
		if (!array)
			call->query = gx_inline_function_column(scope, call->query);
		if (call->choice.ranks && gx_has_sharded_origin(call->choice.origins))
			return sharded_operands(call);
		models = find_models(call);
	}
	query = call->query;
	foreach(cell, models)
		query =
			array ? bind_elements(call, lfirst(cell)) : bind_to_model(call, lfirst(cell), query);
	return models != NIL ? list_make2(call->document, query) : NIL;
}

/* The gpu_query form of the operator. */
static Oid
bound_operator(const Call *call)
{
	return GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid,
						   CStringGetDatum(call->choice.ranks ? "<#>" : "@@@"), call->document_type,
						   call->query_type, call->schema);
}

static void bind_node(Node *node, const GxQueryScope *scope, void *context);

/* Binds an operator in place. Returns false if it stays unbound. */
static bool
bind_operator(Node *node, bool ranks, const GxQueryScope *scope, PlannerInfo *root)
{
	bool array = IsA(node, ScalarArrayOpExpr);
	ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) node;
	OpExpr *plain = (OpExpr *) node;
	List **args = array ? &any->args : &plain->args;
	Oid *operator= array ? &any->opno : & plain->opno;
	Oid *function = array ? &any->opfuncid : &plain->opfuncid;
	const OpExpr *other;
	List *bound;
	Call call;

	if (!read_call(&call, *function, ranks, *args))
		return true;

	/* A subquery reports its own errors when it is planned, and knows its parameters then. */
	call.choice.root = root;
	call.choice.quiet = root == NULL || scope->query != root->parse;
	other = array ? NULL : other_form(&call, scope, plain->inputcollid);
	if (other != NULL)
	{
		*plain = *other;
		gx_visit(node, scope, bind_node, &(Pass){root});
		return true;
	}
	bound = bound_operands(&call, scope, array);
	if (bound == NIL)
		return false;
	*args = bound;
	*operator= bound_operator(&call);
	*function = get_opcode(*operator);
	return true;
}

/* Binds a call of gpu_highlight in place, as @@@ would be. Returns false if it stays unbound. */
static bool
bind_highlight(FuncExpr *function, const GxQueryScope *scope, PlannerInfo *root)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function->funcid));
	Form_pg_proc row = (Form_pg_proc) GETSTRUCT(tuple);

	/* Before planning, arguments may be named and in any order. */
	List *args = expand_function_arguments(function->args, false, function->funcresulttype, tuple);
	List *bound;
	Call call;

	(void) read_call(&call, function->funcid, false, args);
	call.optional = true;
	call.choice.root = root;
	call.choice.quiet = root == NULL || scope->query != root->parse;
	bound = bound_operands(&call, scope, false);
	if (bound == NIL)
		return false;
	row->proargtypes.values[1] = call.query_type;
	function->funcid =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, NameGetDatum(&row->proname),
						PointerGetDatum(&row->proargtypes), call.schema);
	function->args = list_concat(bound, list_copy_tail(args, 2));
	return true;
}

static void
bind_node(Node *node, const GxQueryScope *scope, void *context)
{
	const Pass *pass = context;
	FunctionKind kind = function_kind(called_function(node));
	bool settled;

	if (kind == ORDINARY || (kind == RANKS && pass->matches_only))
		return;
	if (kind == HIGHLIGHTS)
		settled = IsA(node, FuncExpr) && bind_highlight((FuncExpr *) node, scope, pass->root);
	else
		settled = kind != EXPANDABLE && !IsA(node, FuncExpr) &&
				  bind_operator(node, kind == RANKS, scope, pass->root);
	if (!settled && pass->root == NULL)
		gx_binding->complete = false;
}

void
gx_bind_statement(Query *statement, ParamListInfo parameters)
{
	*gx_binding = (GxBinding){.complete = true, .parameters = parameters};
	gx_visit_query(&(GxQueryScope){statement, NULL}, bind_node, &(Pass){NULL});
}

/* Answers a request to a support function. */
static Node *
simplify_call(const Node *request, bool ranks)
{
	const SupportRequestSimplify *simplify = (const SupportRequestSimplify *) request;
	const GxQueryScope *scope;
	List *bound;
	Call call;
	OpExpr *result;

	if (!IsA(request, SupportRequestSimplify) || (gx_binding != NULL && gx_binding->complete) ||
		function_kind(simplify->fcall->funcid) != (ranks ? RANKS : MATCHES) ||
		!read_call(&call, simplify->fcall->funcid, ranks, simplify->fcall->args))
		return NULL;
	call.choice.root = simplify->root;
	scope = gx_prove_scope(simplify->root, (Node *) call.document, is_searching);

	/* The walk of this level will know which row is meant, and so may have more to choose by. */
	call.choice.quiet = scope != NULL && scope->row == GX_ROW_WRITTEN;
	result = other_form(&call, scope, simplify->fcall->inputcollid);
	if (result != NULL)
		return eval_const_expressions(simplify->root, (Node *) result);
	bound = scope != NULL ? bound_operands(&call, scope, false) : NIL;
	if (bound == NIL)
		return NULL;
	result = (OpExpr *) make_opclause(bound_operator(&call), simplify->fcall->funcresulttype, false,
									  linitial(bound), lsecond(bound), InvalidOid,
									  simplify->fcall->inputcollid);
	set_opfuncid(result);
	return (Node *) result;
}

Datum
gx_text_matches_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(simplify_call((Node *) PG_GETARG_POINTER(0), false));
}

Datum
gx_text_rank_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(simplify_call((Node *) PG_GETARG_POINTER(0), true));
}

Datum
gx_highlight_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *simplify = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	const GxQueryScope *scope;
	FuncExpr *call;

	if (!IsA(simplify, SupportRequestSimplify) || (gx_binding != NULL && gx_binding->complete) ||
		function_kind(simplify->fcall->funcid) != HIGHLIGHTS)
		PG_RETURN_POINTER(NULL);
	call = copyObject(simplify->fcall);
	scope = gx_prove_scope(simplify->root, linitial(call->args), is_searching);
	PG_RETURN_POINTER(scope != NULL && bind_highlight(call, scope, simplify->root) ? call : NULL);
}

/*
 * The copies that the planner has made of a level's expressions, if it was far along when a
 * subquery or a partition loaded the library. Some are in terms of partitions, which would have
 * the wrong statistics. But <#> loads the library early, by its support function.
 */
static List *
planner_copies(const PlannerInfo *root)
{
	List *copies = list_make1(root->placeholder_list);
	ListCell *cell, *member;

	foreach(cell, root->eq_classes)
		foreach(member, lfirst_node(EquivalenceClass, cell)->ec_members)
			copies = lappend(copies, lfirst_node(EquivalenceMember, member)->em_expr);
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		const RelOptInfo *rel = root->simple_rel_array[i];

		if (rel != NULL)
			copies = lappend(lappend(copies, rel->reltarget->exprs),
							 extract_actual_clauses(rel->baserestrictinfo, false));
	}
	return copies;
}

/*
 * The copies of the sort keys, which must stay equal to the target list's. A level that reads only
 * subqueries has made them before any hook runs.
 */
static List *
sort_key_copies(const PlannerInfo *root)
{
	List *copies = NIL;
	ListCell *cell, *member;

	foreach(cell, root->eq_classes)
		foreach(member, lfirst_node(EquivalenceClass, cell)->ec_members)
			if (lfirst_node(EquivalenceClass, cell)->ec_sortref != 0 &&
				!lfirst_node(EquivalenceMember, member)->em_is_child)
				copies = lappend(copies, lfirst_node(EquivalenceMember, member)->em_expr);
	return copies;
}

void
gx_bind_level(PlannerInfo *root)
{
	static GxBinding first_statement;
	GxBinding *binding = gx_binding != NULL ? gx_binding : &first_statement;
	GxQueryScope *scope;

	if (binding->complete || binding->seen == root)
		return;
	binding->seen = root;
	scope = gx_planner_scope(root);
	scope->row = GX_ROW_FOUND; /* until the walk enters a clause that reads the new row */
	gx_visit_query(scope, bind_node, &(Pass){root});
	gx_visit(
		(Node *) list_make3(root->append_rel_list, root->processed_tlist, sort_key_copies(root)),
		scope, bind_node, &(Pass){root});
	gx_visit((Node *) planner_copies(root), scope, bind_node, &(Pass){root, .matches_only = true});
}
