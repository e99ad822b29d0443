/*
 * key.c
 *	  The operator classes for filter columns whose values are kept as byte strings.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

#include "core/inverted/numeric.h"
#include "inverted/class/value.h"
#include "inverted/field.h"

static GxTermBytes
rank_key(GxNumericRank rank)
{
	uint8 *key = palloc(1);

	*key = rank;
	return (GxTermBytes){key, 1};
}

static GxTermBytes
numeric_key(Numeric number)
{
	const char *digits = numeric_normalize(number);
	bool negative = *digits == '-';
	uint8 flip = negative ? 0xFF : 0;
	uint8 *key = palloc(strlen(digits) + GX_NUMERIC_EXPONENT_BYTES + 2);
	uint32 size = 1 + GX_NUMERIC_EXPONENT_BYTES;
	uint32 exponent;

	if (numeric_is_nan(number))
		return rank_key(GX_NUMERIC_NAN);
	if (numeric_is_inf(number))
		return rank_key(negative ? GX_NUMERIC_MINUS_INFINITY : GX_NUMERIC_INFINITY);
	digits += negative;
	exponent = GX_NUMERIC_EXPONENT_BIAS + strcspn(digits, ".");
	for (; *digits == '0' || *digits == '.'; digits++)
		exponent -= *digits == '0';
	if (*digits == '\0')
		return rank_key(GX_NUMERIC_ZERO);
	key[0] = negative ? GX_NUMERIC_NEGATIVE : GX_NUMERIC_POSITIVE;
	for (int i = 0; i < GX_NUMERIC_EXPONENT_BYTES; i++)
		key[GX_NUMERIC_EXPONENT_BYTES - i] = (uint8) (exponent >> 8 * i) ^ flip;
	for (; *digits != '\0'; digits++)
		if (*digits != '.')
			key[size++] = (uint8) *digits ^ flip;
	key[size++] = flip;
	return (GxTermBytes){key, size};
}

double
gx_numeric_key_value(GxTermBytes key)
{
	const uint8 *bytes = key.bytes;
	int rank = key.size > 0 ? bytes[0] : GX_NUMERIC_NAN;
	uint8 flip = rank == GX_NUMERIC_NEGATIVE ? 0xFF : 0;
	int exponent = 0;
	StringInfoData text;

	if (rank == GX_NUMERIC_MINUS_INFINITY || rank == GX_NUMERIC_INFINITY)
		return rank == GX_NUMERIC_INFINITY ? HUGE_VAL : -HUGE_VAL;
	if (key.size <= GX_NUMERIC_EXPONENT_BYTES)
		return rank == GX_NUMERIC_ZERO ? 0 : NAN;
	for (int i = 1; i <= GX_NUMERIC_EXPONENT_BYTES; i++)
		exponent = exponent << 8 | (bytes[i] ^ flip);
	initStringInfo(&text);
	appendStringInfoString(&text, rank == GX_NUMERIC_NEGATIVE ? "-0." : "0.");
	for (uint32 i = 1 + GX_NUMERIC_EXPONENT_BYTES; i + 1 < key.size; i++)
		appendStringInfoChar(&text, (char) (bytes[i] ^ flip));
	appendStringInfo(&text, "e%d", exponent - GX_NUMERIC_EXPONENT_BIAS);
	return strtod(text.data, NULL);
}

GxTermBytes
gx_value_key(Oid type, Datum value)
{
	GxTermBytes key;

	if (type == UUIDOID)
		return (GxTermBytes){DatumGetUUIDP(value)->data, UUID_LEN};
	if (type == NUMERICOID)
		return numeric_key(DatumGetNumeric(value));
	key = gx_varlena_key(value);
	if (type == BPCHAROID)
		key.size = bpchartruelen(unconstify(void *, key.bytes), (int) key.size);
	return key;
}

void
gx_require_deterministic(GxColumn *column)
{
	if (OidIsValid(column->collation) && !get_collation_isdeterministic(column->collation))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("filter and trigram columns need a deterministic collation"),
						errhint("Index lower(column) COLLATE \"C\", or leave the column out.")));
}

static void
encode_key(const GxColumn *column, Datum value, StringInfo record)
{
	gx_field_bytes(record, gx_field_check(gx_value_key(column->type, value)));
}

/* Writes the keys below one. No key of an ordered type is a prefix of another. */
static void
write_below(GxInvWriter *writer, GxTermBytes key)
{
	uint8 *high = memcpy(palloc(key.size + 1), key.bytes, key.size);
	uint32 size = key.size - 1;

	if (high[size] > 0)
	{
		high[size++]--;
		high[size++] = 0xFF;
	}
	gx_inv_write_key_range(writer, "", 0, high, size);
}

static void
write_above(GxInvWriter *writer, GxTermBytes key)
{
	uint8 *low = memcpy(palloc0(key.size + 1), key.bytes, key.size);
	uint8 high[UUID_LEN];

	memset(high, 0xFF, sizeof(high));
	gx_inv_write_key_range(writer, low, key.size + 1, high, sizeof(high));
}

/* For <>, condition.c asks for = and inverts the filter. */
static bool
write_key(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	GxTermBytes value = gx_value_key(column->type, argument);

	if (key->sk_strategy < BTEqualStrategyNumber)
		write_below(writer, value);
	if (key->sk_strategy > BTEqualStrategyNumber)
		write_above(writer, value);
	if (key->sk_strategy != BTLessStrategyNumber && key->sk_strategy != BTGreaterStrategyNumber)
		gx_inv_write_key_range(writer, value.bytes, value.size, value.bytes, value.size);
	return true;
}

static Datum
decode_key(const GxColumn *column, uint64 scalar, GxTermBytes key)
{
	if (column->type != UUIDOID)
		return PointerGetDatum(cstring_to_text_with_len(key.bytes, (int) key.size));
	return PointerGetDatum(memcpy(palloc0(UUID_LEN), key.bytes, Min(key.size, UUID_LEN)));
}

const GxClass gx_key_class = {.kind = GX_INV_KEY,
							  .describe = gx_require_deterministic,
							  .encode = encode_key,
							  .write = write_key,
							  .decode = decode_key};

GX_CLASS_FUNCTION(gx_key_class);

/* For numeric and char(n), whose keys lose the scale and the padding. */
static const GxClass gx_reduced_key_class = {.kind = GX_INV_KEY,
											 .describe = gx_require_deterministic,
											 .encode = encode_key,
											 .write = write_key};

GX_CLASS_FUNCTION(gx_reduced_key_class);
