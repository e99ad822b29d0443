/*
 * operator.c
 *	  Finds the strategy by which a column serves an operator.
 *
 * An operator class can list only the operators that exist when it is made, and only for all the
 * types and collations that it takes. The others are recognised here, and so serve custom scans
 * alone: the comparisons of a type whose keys agree with them, and those of other extensions.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_language.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "inverted/class/value.h"
#include "inverted/plan/match.h"

/* An extension's operator, by the C function behind it. */
typedef struct Foreign
{
	const char *library;
	const char *symbol;
	const GxClass *class;
	StrategyNumber strategy;
} Foreign;

static const Foreign foreign_operators[] = {
	{"_int", "_int_overlap", &gx_array_class, GX_INTARRAY_STRATEGIES + GX_OVERLAP_STRATEGY},
	{"_int", "_int_contains", &gx_array_class, GX_INTARRAY_STRATEGIES + GX_CONTAINS_STRATEGY},
	{"_int", "_int_contained", &gx_array_class, GX_INTARRAY_STRATEGIES + GX_CONTAINED_STRATEGY},
	{"_int", "boolop", &gx_array_class, GX_QUERY_INT_STRATEGY}};

static char *
function_source(HeapTuple function, AttrNumber attribute)
{
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, function, attribute, &isnull);

	return isnull ? "" : TextDatumGetCString(source);
}

static StrategyNumber
foreign_strategy(const GxColumn *column, Oid opno)
{
	HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(get_opcode(opno)));
	const char *library, *symbol;

	if (!HeapTupleIsValid(function))
		return InvalidStrategy;
	library = ((Form_pg_proc) GETSTRUCT(function))->prolang == ClanguageId
				  ? function_source(function, Anum_pg_proc_probin)
				  : "";
	symbol = function_source(function, Anum_pg_proc_prosrc);
	ReleaseSysCache(function);
	if (last_dir_separator(library) != NULL)
		library = last_dir_separator(library) + 1;
	for (const Foreign *known = foreign_operators;
		 known < foreign_operators + lengthof(foreign_operators); known++)
		if (known->class == column->class && strcmp(known->library, library) == 0 &&
			strcmp(known->symbol, symbol) == 0)
			return known->strategy;
	return InvalidStrategy;
}

/* Sets the key's strategy and subtype, if a column serves an operator. */
static bool
find_strategy(const IndexOptInfo *index, const GxColumn *column, Oid opno, GxMatch *match)
{
	Oid collation = index->indexcollations[column->number];
	int strategy;
	Oid left_type;

	match->beyond_class = !op_in_opfamily(opno, index->opfamily[column->number]) ||
						  (OidIsValid(collation) && collation != match->key.collation);
	if (!match->beyond_class)
		get_op_opfamily_properties(opno, index->opfamily[column->number], false, &strategy,
								   &left_type, &match->key.subtype);
	else if (column->class->kind == GX_INV_KEY)
		strategy = gx_key_strategy(column->type, opno, match->key.collation);
	else
		strategy = opno >= FirstNormalObjectId ? foreign_strategy(column, opno) : InvalidStrategy;
	match->key.strategy = (StrategyNumber) strategy;
	return strategy != InvalidStrategy;
}

/* One expression may be several columns of the index. */
bool
gx_match_operator(const GxTextSearch *search, Node *operand, Oid opno, Oid collation,
				  Node *argument, GxMatch *match)
{
	for (int i = 0; i < search->index->nkeycolumns && OidIsValid(opno); i++)
	{
		const GxColumn *column = &search->description->columns[i];
		GxMatch found = {{match->key.flags, i, .collation = collation}, argument};

		if (match_index_to_operand(operand, i, search->index) &&
			find_strategy(search->index, column, opno, &found) &&
			gx_is_argument(search, argument) && gx_column_serves(search->root, column, argument))
		{
			*match = found;
			return true;
		}
	}
	return false;
}
