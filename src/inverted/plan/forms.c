/*
 * forms.c
 *	  Rewrites the forms of <#> that stand for other expressions.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "inverted/analysis/across.h"
#include "inverted/plan/forms.h"

static OpExpr *
make_operation(Oid schema, const char *name, Oid left_type, Oid right_type, Node *left, Node *right)
{
	Oid opno = GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(name), left_type,
							   right_type, schema);
	OpExpr *call = (OpExpr *) make_opclause(opno, FLOAT8OID, false, (Expr *) left, (Expr *) right,
											InvalidOid, exprCollation(left));

	set_opfuncid(call);
	return call;
}

List *
gx_row_columns(Node *row)
{
	List *columns = NIL;
	ListCell *cell;

	if (!IsA(row, RowExpr))
		return NIL;
	gx_check_across_columns(list_length(((RowExpr *) row)->args));
	foreach(cell, ((RowExpr *) row)->args)
	{
		Oid type = exprType(lfirst(cell));
		Node *column = coerce_to_target_type(
			NULL, lfirst(cell), type, type_is_array(getBaseType(type)) ? TEXTARRAYOID : TEXTOID, -1,
			COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);

		if (column == NULL)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("cannot search a column of type %s for words", format_type_be(type)));
		columns = lappend(columns, column);
	}
	return columns;
}

OpExpr *
gx_sum_of_ranks(Oid schema, List *columns, Node *query)
{
	Const *zero = makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8), Float8GetDatum(0), false,
							FLOAT8PASSBYVAL);
	Node *sum = list_length(columns) == 1 ? (Node *) zero : NULL;
	ListCell *cell;

	foreach(cell, columns)
	{
		CoalesceExpr *term = makeNode(CoalesceExpr);

		term->coalescetype = FLOAT8OID;
		term->location = -1;
		term->args = list_make2(make_operation(schema, "<#>", exprType(lfirst(cell)),
											   getBaseType(exprType(query)), lfirst(cell),
											   copyObject(query)),
								copyObject(zero));
		sum = sum == NULL ? (Node *) term
						  : (Node *) make_operation(PG_CATALOG_NAMESPACE, "+", FLOAT8OID, FLOAT8OID,
													sum, (Node *) term);
	}
	return (OpExpr *) sum;
}

bool
gx_may_be_array(Node *operand, bool variable)
{
	const Const *constant = (const Const *) operand;
	const char *literal;

	if (exprType(operand) != TEXTOID)
		return false;
	if (!IsA(operand, Const))
		return variable && IsA(operand, Param);
	if (constant->constisnull)
		return true;
	literal = TextDatumGetCString(constant->constvalue);
	literal += strspn(literal, " \t\n\r");
	return *literal == '{' || *literal == '[';
}

OpExpr *
gx_rank_of_arrays(Oid schema, Node *array, Node *literal, Oid collation)
{
	Node *other = coerce_to_target_type(NULL, literal, TEXTOID, TEXTARRAYOID, -1, COERCION_EXPLICIT,
										COERCE_EXPLICIT_CAST, -1);
	OpExpr *call;

	/* The input function of arrays is only stable, so the planner would not fold a constant. */
	if (IsA(literal, Const) && !((Const *) literal)->constisnull)
		other = (Node *) makeConst(
			TEXTARRAYOID, -1, exprCollation(literal), -1,
			OidInputFunctionCall(F_ARRAY_IN, TextDatumGetCString(((Const *) literal)->constvalue),
								 TEXTOID, -1),
			false, false);
	else if (IsA(other, CoerceViaIO))
		((CoerceViaIO *) other)->resultcollid = exprCollation(literal);
	call = make_operation(schema, "<#>", ANYARRAYOID, ANYARRAYOID, array, other);
	call->inputcollid = collation;
	return call;
}
