/*
 * operand.c
 *	  What the planner can tell of the right operand of @@@ or <#>.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "inverted/plan/operand.h"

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

static bool
find_parameter(Node *node, void *context)
{
	return node != NULL && (IsA(node, Param) || expression_tree_walker(node, find_parameter, NULL));
}

bool
gx_has_parameters(Node *node)
{
	return find_parameter(node, NULL);
}

const GxTextQuery *
gx_constant_query(const Node *node)
{
	const Const *constant = (const Const *) node;

	return IsA(node, Const) && !constant->constisnull ? DatumGetGxTextQuery(constant->constvalue)
													  : NULL;
}

const GxTextQuery *
gx_model_of(const Node *node)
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

Oid
gx_websearch_config(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	if (!IsA(node, FuncExpr) || !gx_function_is(call->funcid, gx_text_query_websearch) ||
		!IsA(linitial(call->args), Const))
		return InvalidOid;
	return DatumGetObjectId(linitial_node(Const, call->args)->constvalue);
}

const char *
gx_index_name_in(const Node *node)
{
	const GxTextQuery *value = gx_constant_query(node);
	const FuncExpr *call = (const FuncExpr *) node;
	const Const *literal;
	List *names;

	if (value != NULL)
		return get_rel_name(value->source.index);
	if (!IsA(node, FuncExpr) || !(gx_function_is(call->funcid, gx_text_query_named_text) ||
								  gx_function_is(call->funcid, gx_text_query_named_tree)))
		return NULL;
	literal = linitial(call->args);
	if (!IsA(literal, Const) || literal->constisnull ||
		!SplitIdentifierString(TextDatumGetCString(literal->constvalue), '.', &names) ||
		names == NIL)
		return NULL;

	/* Digits may be an OID. */
	return isdigit(*(unsigned char *) llast(names)) ? NULL : llast(names);
}

Oid
gx_estimate_config(PlannerInfo *root, Node *expression)
{
	const GxTextQuery *model;

	if (type_is_array(exprType(expression)))
		return InvalidOid;

	/*
	 * Evaluating the operand would parse it. Only a gpu_query can bring a configuration of its own.
	 */
	model = gx_model_of(expression);
	if (model == NULL ||
		(IsA(expression, FuncExpr) &&
		 gx_function_is(((FuncExpr *) expression)->funcid, gx_text_query_bind_query)))
		model = gx_model_of(estimate_expression_value(root, expression));
	return model != NULL ? model->config : gx_websearch_config(expression);
}
