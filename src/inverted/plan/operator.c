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
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "inverted/class/trigram.h"
#include "inverted/class/value.h"
#include "inverted/condition.h"
#include "inverted/plan/match.h"
#include "inverted/similar/similarity.h"

/* An extension's operator, by the C function behind it. */
typedef struct Foreign
{
	const char *library;
	const char *symbol;
	StrategyNumber strategy;
} Foreign;

static const Foreign array_operators[] = {
	{"_int", "_int_overlap", GX_INTARRAY_STRATEGIES + GX_OVERLAP_STRATEGY},
	{"_int", "_int_contains", GX_INTARRAY_STRATEGIES + GX_CONTAINS_STRATEGY},
	{"_int", "_int_contained", GX_INTARRAY_STRATEGIES + GX_CONTAINED_STRATEGY},
	{"_int", "boolop", GX_QUERY_INT_STRATEGY},
	{NULL}};

static const Foreign trigram_operators[] = {
	{"pg_trgm", "similarity_op", GX_SIMILAR},
	{"pg_trgm", "word_similarity_commutator_op", GX_HAS_SIMILAR_PART},
	{"pg_trgm", "strict_word_similarity_commutator_op", GX_HAS_SIMILAR_WORDS},
	{"pg_trgm", "word_similarity_op", GX_IS_SIMILAR_PART},
	{"pg_trgm", "strict_word_similarity_op", GX_IS_SIMILAR_WORDS},
	{NULL}};

/* By the argument that is the column, then by whether the nearest rows have the highest value. */
static const Foreign *const trigram_orders[2][2] = {
	{(Foreign[]){{"pg_trgm", "similarity_dist", GX_SIMILAR},
				 {"pg_trgm", "word_similarity_dist_commutator_op", GX_HAS_SIMILAR_PART},
				 {"pg_trgm", "strict_word_similarity_dist_commutator_op", GX_HAS_SIMILAR_WORDS},
				 {NULL}},
	 (Foreign[]){{"pg_trgm", "similarity", GX_SIMILAR}, {NULL}}},
	{(Foreign[]){{"pg_trgm", "similarity_dist", GX_SIMILAR},
				 {"pg_trgm", "word_similarity_dist_op", GX_HAS_SIMILAR_PART},
				 {"pg_trgm", "strict_word_similarity_dist_op", GX_HAS_SIMILAR_WORDS},
				 {NULL}},
	 (Foreign[]){{"pg_trgm", "similarity", GX_SIMILAR},
				 {"pg_trgm", "word_similarity", GX_HAS_SIMILAR_PART},
				 {"pg_trgm", "strict_word_similarity", GX_HAS_SIMILAR_WORDS},
				 {NULL}}}};

static char *
function_source(HeapTuple function, AttrNumber attribute)
{
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, function, attribute, &isnull);

	return isnull ? "" : TextDatumGetCString(source);
}

static StrategyNumber
foreign_strategy(const Foreign *known, Oid oid)
{
	HeapTuple function =
		oid >= FirstNormalObjectId ? SearchSysCache1(PROCOID, ObjectIdGetDatum(oid)) : NULL;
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
	for (; known->library != NULL; known++)
		if (strcmp(known->library, library) == 0 && strcmp(known->symbol, symbol) == 0)
			return known->strategy;
	return InvalidStrategy;
}

static bool
has_word_trigrams(const GxColumn *column)
{
	return column->class == &gx_trigram_class && column->companion > 0;
}

/* Sets the key's strategy and subtype, if a column serves an operator. */
static bool
find_strategy(const IndexOptInfo *index, const GxColumn *column, Oid opno, GxTextMatch *match)
{
	ScanKeyData key = {.sk_collation = match->key.collation};
	int strategy = InvalidStrategy;

	match->beyond_class = !gx_find_strategy(column, index->opfamily[column->number], opno, &key);
	match->key.subtype = key.sk_subtype;
	if (!match->beyond_class || column->class->kind == GX_INV_KEY)
		strategy = key.sk_strategy;
	else if (column->class == &gx_array_class)
		strategy = foreign_strategy(array_operators, get_opcode(opno));
	else if (has_word_trigrams(column))
	{
		strategy = foreign_strategy(trigram_operators, get_opcode(opno));
		match->operands = list_make1(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
											   ObjectIdGetDatum(get_opcode(opno)), false, true));
	}
	match->key.strategy = (StrategyNumber) strategy;
	return strategy != InvalidStrategy;
}

/* One expression may be several columns of the index. */
bool
gx_match_operator(const GxTextSearch *search, Node *operand, Oid opno, Oid collation,
				  Node *argument, GxTextMatch *match)
{
	for (int i = 0; i < search->index->nkeycolumns && OidIsValid(opno); i++)
	{
		const GxColumn *column = &search->description->columns[i];
		GxTextMatch found = {{match->key.flags, i, .collation = collation}, argument};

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

GxTextOrder *
gx_read_similarity(const GxTextSearch *search, Node *node, bool descending)
{
	GxOperation call = gx_as_operation(node);
	bool second = call.first != NULL && gx_is_scan_constant(call.first);
	GxSimilarity similarity = foreign_strategy(trigram_orders[second][descending], call.function);
	Node *query = second ? call.first : call.second;
	GxTextOrder *order;
	int column = 0;

	if (similarity == InvalidStrategy || !gx_is_scan_constant(query))
		return NULL;
	while (!has_word_trigrams(&search->description->columns[column]) ||
		   !match_index_to_operand(second ? call.second : call.first, column, search->index))
		if (++column == search->index->nkeycolumns)
			return NULL;
	order = palloc0(sizeof(GxTextOrder));
	order->planned = (GxPlannedOrder){.descending = descending, .nparts = 1};
	order->planned.parts[0] =
		(GxPlannedPart){search->index->indexoid, column, .similarity = similarity};
	order->score = (Expr *) makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_make1(node), InvalidOid,
										 InvalidOid, COERCE_IMPLICIT_CAST);
	order->queries = list_make1(query);
	order->factors = list_make1(makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
										  Float8GetDatum(1), false, FLOAT8PASSBYVAL));
	return order;
}
