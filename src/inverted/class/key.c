/*
 * key.c
 *	  The operator classes for filter columns whose values are kept as byte strings, and the class
 *	  for the types that have none of their own.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "inverted/class/value.h"
#include "inverted/field.h"

void
gx_require_deterministic(GxColumn *column)
{
	if (OidIsValid(column->collation) && !get_collation_isdeterministic(column->collation))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("filter and trigram columns need a deterministic collation"),
						errhint("Add COLLATE \"C\" to the column. A filter column then serves "
								"conditions in any collation.")));
}

static void
encode_key(const GxColumn *column, Datum value, StringInfo record)
{
	gx_field_bytes(record, gx_field_check(gx_column_key(column, value)));
}

/* For <>, condition.c asks for = and inverts the filter. */
static bool
write_key(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	GxTermBytes value = gx_value_key(column->type, argument);
	GxTermBytes last = gx_last_equal_key(column->type, value);

	switch (key->sk_strategy)
	{
		case BTLessStrategyNumber:
			gx_inv_write_keys_below(writer, value.bytes, value.size);
			break;
		case BTLessEqualStrategyNumber:
			gx_inv_write_key_range(writer, "", 0, last.bytes, last.size);
			break;
		case BTGreaterEqualStrategyNumber:
			gx_inv_write_keys_from(writer, value.bytes, value.size);
			break;
		case BTGreaterStrategyNumber:
			/* No string lies between one and itself with a zero appended. */
			gx_inv_write_keys_from(writer, memcpy(palloc0(last.size + 1), last.bytes, last.size),
								   last.size + 1);
			break;
		default:
			gx_inv_write_key_range(writer, value.bytes, value.size, last.bytes, last.size);
	}
	return true;
}

const GxClass gx_key_class = {.kind = GX_INV_KEY,
							  .describe = gx_require_deterministic,
							  .encode = encode_key,
							  .write = write_key};

GX_CLASS_FUNCTION(gx_key_class);

/* The operator classes of numeric and char(n) name this function. */
PG_FUNCTION_INFO_V1(gx_reduced_key_class_support);

Datum
gx_reduced_key_class_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&gx_key_class);
}

static void
choose_class(GxColumn *column)
{
	if (!OidIsValid(lookup_type_cache(column->type, TYPECACHE_LT_OPR)->lt_opr))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("a gpu index cannot hold type %s", format_type_be(column->type)),
						errdetail("The type has no default operator class for B-trees."),
						column->type == JSONOID ? errhint("Cast the column to jsonb.") : 0));
	column->class = gx_has_ordinals(column->type) ? &gx_scalar_class : &gx_key_class;
}

/* No column keeps this class. */
static const GxClass gx_any_class = {.describe = choose_class};

GX_CLASS_FUNCTION(gx_any_class);
