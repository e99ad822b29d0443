/*
 * array.c
 *	  The operator class for arrays as sets of elements, and the <#> operator on them.
 *
 * An element's term is equal to another's exactly when the elements are equal. Types that have no
 * such form, like jsonb or citext, are indexed by hash, and their matches are rechecked.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "inverted/class/value.h"
#include "inverted/field.h"

/* In arrays up to this size, comparing every pair of elements is faster than sorting them. */
#define SHORT_ARRAY_BYTES 256

static bool
has_exact_terms(Oid type, Oid collation)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return !OidIsValid(collation) || get_collation_isdeterministic(collation);
		case BYTEAOID:
		case UUIDOID:
		case NUMERICOID:
			return true;
		default:
			return gx_has_ordinals(type);
	}
}

static void
describe_array(GxColumn *column)
{
	if (!OidIsValid(lookup_type_cache(column->type, TYPECACHE_EQ_OPR)->eq_opr))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("could not identify an equality operator for type %s",
							   format_type_be(column->type))));
	column->hashed = !has_exact_terms(column->type, column->collation);
	column->lossy_strategies = column->hashed ? PG_UINT32_MAX : 1 << GX_ARRAY_EQUAL_STRATEGY;
}

/* Without a hash function, all elements look alike. */
static uint64
hash_element(const GxColumn *column, Datum element)
{
	TypeCacheEntry *type = lookup_type_cache(column->type, TYPECACHE_HASH_PROC_FINFO);

	if (!OidIsValid(type->hash_proc))
		return 0;
	return DatumGetUInt32(FunctionCall1Coll(&type->hash_proc_finfo, column->collation, element));
}

/* The term for an element. One made of a number goes in space, without its leading zeros. */
static GxTermBytes
element_term(const GxColumn *column, Datum element, uint64 *space)
{
	uint64 number;
	uint32 size;

	if (!column->hashed && (column->typlen < 0 || column->type == UUIDOID))
		return gx_value_key(column->type, element);
	number = column->hashed ? hash_element(column, element)
							: (uint64) gx_value_ordinal(column->type, element);
	size = GX_CEIL_DIV(gx_bit_width(number), 8);
	*space = pg_hton64(number);
	return (GxTermBytes){(const char *) (space + 1) - size, size};
}

GxTermBytes
gx_array_term(const GxColumn *column, Datum element)
{
	return element_term(column, element, palloc(sizeof(uint64)));
}

bool
gx_terms_are_elements(const GxColumn *column)
{
	return column->class == &gx_array_class && !column->hashed && column->type != FLOAT4OID &&
		   column->type != FLOAT8OID && column->type != NUMERICOID && column->type != BPCHAROID;
}

Datum
gx_array_element(const GxColumn *column, GxTermBytes term)
{
	uint64 number = 0;

	if (column->typlen < 0 || column->type == UUIDOID)
		return gx_key_value(column, term);
	for (uint32 i = 0; i < term.size; i++)
		number = number << 8 | ((const uint8 *) term.bytes)[i];
	return gx_ordinal_value(column->type, (int64) number);
}

static Datum *
read_elements(ArrayType *array, int16 typlen, bool typbyval, char typalign, uint32 *count)
{
	Datum *elements;
	bool *isnull;
	int total;

	deconstruct_array(array, ARR_ELEMTYPE(array), typlen, typbyval, typalign, &elements, &isnull,
					  &total);
	*count = 0;
	for (int i = 0; i < total; i++)
		if (!isnull[i])
			elements[(*count)++] = elements[i];
	return elements;
}

/* The term of each element that is not NULL. */
static GxTermBytes *
all_terms(const GxColumn *column, Datum value, uint32 *count, bool *has_null)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Datum *elements =
		read_elements(array, column->typlen, column->typbyval, column->typalign, count);
	GxTermBytes *terms = gx_alloc(*count * (sizeof(GxTermBytes) + sizeof(uint64)));
	uint64 *spaces = (uint64 *) (terms + *count);

	*has_null = array_contains_nulls(array);
	for (uint32 i = 0; i < *count; i++)
		terms[i] = element_term(column, elements[i], &spaces[i]);
	return terms;
}

static inline int
compare_terms(const GxTermBytes *a, const GxTermBytes *b)
{
	if (a->size != b->size)
		return a->size < b->size ? -1 : 1;
	return memcmp(a->bytes, b->bytes, a->size);
}

#define ST_SORT sort_terms
#define ST_ELEMENT_TYPE GxTermBytes
#define ST_COMPARE(a, b) compare_terms(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Moves the distinct terms to the front, and returns how many there are. */
static uint32
keep_distinct(GxTermBytes *terms, uint32 count)
{
	uint32 kept = 0;

	sort_terms(terms, count);
	for (uint32 i = 0; i < count; i++)
		if (kept == 0 || compare_terms(&terms[kept - 1], &terms[i]) != 0)
			terms[kept++] = terms[i];
	return kept;
}

GxTermBytes *
gx_array_terms(const GxColumn *column, Datum array, uint32 *count, bool *has_null)
{
	GxTermBytes *terms = all_terms(column, array, count, has_null);

	*count = keep_distinct(terms, *count);
	return terms;
}

/* A NULL adds to the length but has no term, so that no array contains this one. */
static void
encode_array(const GxColumn *column, Datum value, StringInfo record)
{
	uint32 count;
	bool has_null;
	GxTermBytes *terms = all_terms(column, value, &count, &has_null);

	for (uint32 i = 0; i < count; i++)
		gx_field_token(record, terms[i], 0, 0);
	gx_field_length(record, keep_distinct(terms, count) + has_null);
}

static bool
write_elements(const GxColumn *column, int strategy, Datum argument, GxInvWriter *writer)
{
	uint32 count;
	bool has_null;
	GxTermBytes *terms = gx_array_terms(column, argument, &count, &has_null);

	if (strategy == GX_CONTAINS_STRATEGY && has_null)
	{
		gx_inv_write_operator(writer, GX_INV_OR, 0);
		return true;
	}
	for (uint32 i = 0; i < count; i++)
		gx_inv_write_term(writer, column->number, terms[i].bytes, terms[i].size, false, 0);
	if (strategy == GX_OVERLAP_STRATEGY)
		gx_inv_write_operator(writer, GX_INV_OR, count);
	else if (strategy == GX_CONTAINED_STRATEGY ||
			 (strategy == GX_ARRAY_EQUAL_STRATEGY && count == 0 && !has_null))
		gx_inv_write_within(writer, column->number, count, GX_INV_WHOLE_ROW, 1);
	else if (count > 0)
		gx_inv_write_operator(writer, GX_INV_AND, count);
	else
		gx_inv_write_present(writer, column->number);
	return !column->hashed && strategy != GX_ARRAY_EQUAL_STRATEGY;
}

/* A query_int as intarray stores it. Its items are in postfix order. */
typedef struct IntQuery
{
	int32 vl_len_;
	int32 count;
	struct
	{
		int16 type;
		int16 left; /* from an operator to its first operand */
		int32 value;
	} items[FLEXIBLE_ARRAY_MEMBER];
} IntQuery;

#define INT_QUERY_VALUE 2

static bool
write_int_query(const GxColumn *column, Datum argument, GxInvWriter *writer)
{
	const IntQuery *query = (IntQuery *) PG_DETOAST_DATUM(argument);
	bool negates = false;

	for (int i = 0; i < query->count; i++)
	{
		int32 value = query->items[i].value;
		uint64 space;
		GxTermBytes term = element_term(column, Int32GetDatum(value), &space);

		if (query->items[i].type == INT_QUERY_VALUE)
			gx_inv_write_term(writer, column->number, term.bytes, term.size, false, 0);
		else if (value == '!')
			gx_inv_write_operator(writer, GX_INV_NOT, 1);
		else
			gx_inv_write_operator(writer, value == '&' ? GX_INV_AND : GX_INV_OR, 2);
		negates |= query->items[i].type != INT_QUERY_VALUE && value == '!';
	}
	if (negates)
		gx_inv_write_present(writer, column->number);
	gx_inv_write_operator(writer, GX_INV_AND, 1 + negates);
	return true;
}

static bool
write_array(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	if (key->sk_strategy == GX_QUERY_INT_STRATEGY)
		return write_int_query(column, argument, writer);
	if (key->sk_strategy > GX_INTARRAY_STRATEGIES &&
		array_contains_nulls(DatumGetArrayTypeP(argument)))
	{
		gx_inv_write_present(writer, column->number); /* the recheck raises intarray's error */
		return false;
	}
	return write_elements(column, key->sk_strategy % GX_INTARRAY_STRATEGIES, argument, writer);
}

const GxClass gx_array_class = {
	.kind = GX_INV_TERMS, .describe = describe_array, .encode = encode_array, .write = write_array};

GX_CLASS_FUNCTION(gx_array_class);

/* equal is NULL for a type whose equal values are the same datum. */
static inline bool
holds_element(FmgrInfo *equal, Oid collation, const Datum *elements, uint32 count, Datum element)
{
	CHECK_FOR_INTERRUPTS();
	for (uint32 i = 0; i < count; i++)
		if (equal == NULL ? elements[i] == element
						  : DatumGetBool(FunctionCall2Coll(equal, collation, elements[i], element)))
			return true;
	return false;
}

/* Counts shared elements by comparing each pair. */
static uint32
count_equal_pairs(const GxColumn *column, FmgrInfo *equal, ArrayType *left, ArrayType *right)
{
	uint32 na, nb, shared = 0;
	Datum *a = read_elements(left, column->typlen, column->typbyval, column->typalign, &na);
	Datum *b = read_elements(right, column->typlen, column->typbyval, column->typalign, &nb);

	for (uint32 i = 0; i < na; i++)
		shared += holds_element(equal, column->collation, b, nb, a[i]) &&
				  !holds_element(equal, column->collation, a, i, a[i]);
	return shared;
}

static uint32
count_equal_terms(const GxColumn *column, ArrayType *left, ArrayType *right)
{
	uint32 na, nb, shared = 0;
	bool has_null;
	const GxTermBytes *a = gx_array_terms(column, PointerGetDatum(left), &na, &has_null);
	const GxTermBytes *b = gx_array_terms(column, PointerGetDatum(right), &nb, &has_null);

	for (uint32 i = 0, j = 0; i < na && j < nb;)
	{
		int order = compare_terms(&a[i], &b[j]);

		shared += order == 0;
		i += order <= 0;
		j += order >= 0;
	}
	return shared;
}

static uint32
count_shared(const GxColumn *column, ArrayType *left, ArrayType *right)
{
	if (column->hashed)
		return count_equal_pairs(
			column, &lookup_type_cache(column->type, TYPECACHE_EQ_OPR_FINFO)->eq_opr_finfo, left,
			right);
	if (column->typbyval && column->type != FLOAT4OID && column->type != FLOAT8OID &&
		Max(ARR_SIZE(left), ARR_SIZE(right)) <= SHORT_ARRAY_BYTES)
		return count_equal_pairs(column, NULL, left, right);
	return count_equal_terms(column, left, right);
}

const GxColumn *
gx_array_argument(FunctionCallInfo fcinfo, ArrayType *array)
{
	GxColumn *column = fcinfo->flinfo->fn_extra;

	if (column != NULL)
		return column;
	column = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(GxColumn));
	column->type = getBaseType(ARR_ELEMTYPE(array));
	column->collation = PG_GET_COLLATION();
	get_typlenbyvalalign(column->type, &column->typlen, &column->typbyval, &column->typalign);
	describe_array(column);
	fcinfo->flinfo->fn_extra = column;
	return column;
}

PG_FUNCTION_INFO_V1(gx_array_rank);

/* anyarray <#> anyarray: minus the number of distinct shared elements. */
Datum
gx_array_rank(PG_FUNCTION_ARGS)
{
	ArrayType *left = PG_GETARG_ARRAYTYPE_P(0);
	uint32 shared = count_shared(gx_array_argument(fcinfo, left), left, PG_GETARG_ARRAYTYPE_P(1));

	PG_RETURN_FLOAT8((double) -(int64) shared);
}
