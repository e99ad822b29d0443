/*
 * bind.c
 *	  Binds @@@ and <#> to the index of their left operand.
 *
 * The operators' support functions rewrite "body @@@ words" as "body @@@ gpu_bind(model, words)".
 * The model is a constant that holds the index's configuration and, for <#>, the index itself.
 * Only plans hold it, never views, and a plan is made anew when its table's indexes change.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "inverted/rank/ranking.h"
#include "inverted/plan/bind.h"
#include "inverted/plan/choice.h"
#include "inverted/plan/operand.h"

PG_FUNCTION_INFO_V1(gx_text_matches_support);
PG_FUNCTION_INFO_V1(gx_text_rank_support);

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

/*
 * Notes in a plan that it ranks by an index. This is the one list that reaches the executor in all
 * versions. The plan cache ignores such an item, which holds the OID itself.
 */
static void
note_statistics(PlannerGlobal *plan, Oid index)
{
	PlanInvalItem *item = makeNode(PlanInvalItem);

	item->cacheId = INDEXRELID;
	item->hashValue = index;
	plan->invalItems = lappend(plan->invalItems, item);
}

void
gx_fix_statistics(const PlannedStmt *plan, MemoryContext statement)
{
	ListCell *cell;

	foreach(cell, plan->invalItems)
	{
		const PlanInvalItem *item = lfirst(cell);

		if (item->cacheId == INDEXRELID)
			gx_statistics_fix(item->hashValue, statement);
	}
}

/* Binds a query to an index's statistics. */
static Expr *
bind_to_index(const Binding *binding, const GxCandidate *candidate, Expr *query)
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
	note_statistics(plan, candidate->index);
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
		const GxTextQuery *model = gx_model_of((Node *) binding->query);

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
	Oid config =
		gx_choose_index(binding->name, binding->origins, InvalidOid, false)->description->config;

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

/* The planner may have copied sort keys, and the values below outer joins. */
static void
bind_arrays_in_copies(PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell, *member;

	foreach(cell, root->eq_classes)
		foreach(member, lfirst_node(EquivalenceClass, cell)->ec_members)
			(void) bind_arrays_in((Node *) lfirst_node(EquivalenceMember, member)->em_expr, root);
	(void) bind_arrays_in((Node *) root->placeholder_list, root);
	(void) bind_arrays_in((Node *) rel->reltarget->exprs, root);
}

void
gx_bind_arrays(PlannerInfo *root, const RelOptInfo *rel)
{
	Index table = rel->relid;

	(void) query_tree_walker(root->parse, bind_arrays_in, root,
							 QTW_IGNORE_RC_SUBQUERIES | QTW_IGNORE_JOINALIASES);
	bind_arrays_in_copies(root, rel);

	/* Partitions above this one have copied their restrictions and targets already. */
	while (root->append_rel_array != NULL && root->append_rel_array[table] != NULL)
	{
		const RelOptInfo *parent;

		table = root->append_rel_array[table]->parent_relid;
		parent = root->simple_rel_array[table];
		(void) bind_arrays_in((Node *) extract_actual_clauses(parent->baserestrictinfo, false),
							  root);
		(void) bind_arrays_in((Node *) parent->reltarget->exprs, root);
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

	foreach(cell, gx_find_candidates(linitial(binding->origins), InvalidOid))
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
					 : gx_websearch_config((Node *) binding.query);
		if (!OidIsValid(config))
			PG_RETURN_POINTER(bound_call(&binding, bind_to_each_index(&binding)));
	}
	foreach(cell, binding.origins)
		if (((GxOrigin *) lfirst(cell))->row_security)
			gx_refuse_row_security(((GxOrigin *) lfirst(cell))->table);
	PG_RETURN_POINTER(bound_call(
		&binding,
		bind_to_index(&binding, gx_choose_index(binding.name, binding.origins, config, true),
					  binding.query)));
}
