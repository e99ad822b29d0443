/*
 * encoding.c
 *	  Values of any type as keys, and back.
 *
 * A key is the value's own bytes, unless its type has a form here that sorts as the values do.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "access/nbtree.h"
#include "datatype/timestamp.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/inverted/numeric.h"
#include "core/inverted/reader.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "scan/scan.h"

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

/* A key's number as text, with at least so many places. */
static const char *
numeric_text(GxTermBytes key, int scale)
{
	const uint8 *bytes = key.bytes;
	int rank = key.size > 0 ? bytes[0] : GX_NUMERIC_NAN;
	uint8 flip = rank == GX_NUMERIC_NEGATIVE ? 0xFF : 0;
	int exponent = 0;
	int digits = 0;
	StringInfoData text;

	if (rank == GX_NUMERIC_MINUS_INFINITY || rank == GX_NUMERIC_INFINITY)
		return rank == GX_NUMERIC_INFINITY ? "Infinity" : "-Infinity";
	if (rank == GX_NUMERIC_ZERO)
		return psprintf("0e-%d", scale);
	if (rank == GX_NUMERIC_NAN || key.size <= GX_NUMERIC_EXPONENT_BYTES)
		return "NaN";
	for (int i = 1; i <= GX_NUMERIC_EXPONENT_BYTES; i++)
		exponent = exponent << 8 | (bytes[i] ^ flip);
	exponent -= GX_NUMERIC_EXPONENT_BIAS;
	initStringInfo(&text);
	appendStringInfoString(&text, rank == GX_NUMERIC_NEGATIVE ? "-0." : "0.");
	for (uint32 i = 1 + GX_NUMERIC_EXPONENT_BYTES; i < key.size && bytes[i] != flip; i++, digits++)
		appendStringInfoChar(&text, (char) (bytes[i] ^ flip));
	for (; digits < exponent + scale; digits++)
		appendStringInfoChar(&text, '0');
	appendStringInfo(&text, "e%d", exponent);
	return text.data;
}

double
gx_numeric_key_value(GxTermBytes key)
{
	return strtod(numeric_text(key, 0), NULL);
}

static GxTermBytes
with_scale(GxTermBytes key, uint32 scale)
{
	uint8 *bytes = memcpy(palloc(key.size + GX_NUMERIC_SCALE_BYTES), key.bytes, key.size);

	for (int i = GX_NUMERIC_SCALE_BYTES; i-- > 0; scale >>= 6)
		bytes[key.size + i] = GX_NUMERIC_SCALE_DIGIT | (scale & 63);
	return (GxTermBytes){bytes, key.size + GX_NUMERIC_SCALE_BYTES};
}

/* The family, the network, the length of its mask and the whole address. */
static GxTermBytes
address_key(const inet *address)
{
	int size = ip_addrsize(address);
	uint8 *key = palloc(2 * size + 2);

	key[0] = ip_family(address);
	for (int i = 0; i < size; i++)
		key[1 + i] = ip_addr(address)[i] & ~(0xFF >> Min(Max(ip_bits(address) - 8 * i, 0), 8));
	key[1 + size] = ip_bits(address);
	memcpy(key + 2 + size, ip_addr(address), size);
	return (GxTermBytes){key, 2 * size + 2};
}

static Datum
address_of(GxTermBytes key)
{
	const uint8 *bytes = key.bytes;
	inet *address = palloc0(sizeof(inet));
	int size;

	ip_family(address) = key.size > 0 ? bytes[0] : 0;
	size = ip_addrsize(address);
	gx_inv_expect(key.size == 2 * (uint32) size + 2);
	ip_bits(address) = bytes[1 + size];
	memcpy(ip_addr(address), bytes + 2 + size, size);
	SET_INET_VARSIZE(address);
	return InetPGetDatum(address);
}

/* Whole days and the microseconds left over. As in comparisons, a month has 30 days. */
static GxTermBytes
interval_key(const Interval *interval)
{
	int64 rest = interval->time % USECS_PER_DAY;
	int64 days = interval->month * (int64) DAYS_PER_MONTH + interval->day +
				 interval->time / USECS_PER_DAY - (rest < 0);
	uint64 *key = palloc(2 * sizeof(uint64));

	key[0] = pg_hton64(gx_inv_from_signed(days));
	key[1] = pg_hton64(rest < 0 ? rest + USECS_PER_DAY : rest);
	return (GxTermBytes){key, 2 * sizeof(uint64)};
}

/* Of the types that are passed by value and sort as their keys do, only money has a sign. */
static uint64
sign_bit(Oid type)
{
	return type == MONEYOID ? gx_inv_from_signed(0) : 0;
}

static GxTermBytes
image_key(Oid type, Datum value)
{
	int16 length;
	bool by_value;
	uint64 *number;

	get_typlenbyval(type, &length, &by_value);
	if (length == -1)
		return gx_varlena_key(value);
	if (!by_value)
		return (GxTermBytes){DatumGetPointer(value), length};
	number = palloc(sizeof(uint64));
	*number = pg_hton64(DatumGetUInt64(value) ^ sign_bit(type));
	return (GxTermBytes){(char *) (number + 1) - length, length};
}

GxTermBytes
gx_value_key(Oid type, Datum value)
{
	GxTermBytes key;

	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
			return gx_varlena_key(value);
		case BPCHAROID:
			key = gx_varlena_key(value);
			key.size = bpchartruelen(unconstify(void *, key.bytes), (int) key.size);
			return key;
		case NUMERICOID:
			return numeric_key(DatumGetNumeric(value));
		case INETOID:
		case CIDROID:
			return address_key(DatumGetInetPP(value));
		case INTERVALOID:
			return interval_key(DatumGetIntervalP(value));
		default:
			return image_key(type, value);
	}
}

Datum
gx_key_value(const GxColumn *column, GxTermBytes key)
{
	uint64 number = 0;

	Assert(column->type != NUMERICOID && column->type != INTERVALOID);
	if (column->type == INETOID || column->type == CIDROID)
		return address_of(key);
	if (column->typlen == -1)
		return PointerGetDatum(cstring_to_text_with_len(key.bytes, (int) key.size));
	gx_inv_expect(key.size == (uint32) column->typlen);
	if (!column->typbyval)
		return PointerGetDatum(memcpy(palloc(key.size), key.bytes, key.size));
	memcpy((char *) (&number + 1) - key.size, key.bytes, key.size);
	number = pg_ntoh64(number) ^ sign_bit(column->type);
	/* NOLINTNEXTLINE(clang-diagnostic-return-stack-address): it is fetched by value */
	return fetch_att(&number, true, column->typlen);
}

bool
gx_keys_have_scales(const GxColumn *column)
{
	return column->type == NUMERICOID && gx_fixed_scale(column->typmod) < 0;
}

/* An interval's key has lost its units, and that of a char without a length its trailing spaces. */
bool
gx_keys_are_values(const GxColumn *column)
{
	return column->type != INTERVALOID && (column->type != BPCHAROID || column->typmod >= 0);
}

GxTermBytes
gx_column_key(const GxColumn *column, Datum value)
{
	GxTermBytes key = gx_value_key(column->type, value);
	Numeric number;

	if (!gx_keys_have_scales(column))
		return key;
	number = DatumGetNumeric(value);
	if (numeric_is_nan(number) || numeric_is_inf(number))
		return with_scale(key, 0);
	return with_scale(key,
					  DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(number))));
}

/* A column keeps its keys when its type loses its modifier, so any may have both kinds. */
GxTermBytes
gx_last_equal_key(Oid type, GxTermBytes key)
{
	return type == NUMERICOID ? with_scale(key, UINT32_MAX) : key;
}

Datum
gx_column_value(const GxColumn *column, GxTermBytes key)
{
	int scale;

	if (column->type == BPCHAROID)
		return DirectFunctionCall3(bpchar, gx_key_value(column, key), Int32GetDatum(column->typmod),
								   BoolGetDatum(false));
	if (column->type != NUMERICOID)
		return gx_key_value(column, key);
	scale = gx_keys_have_scales(column) ? gx_inv_numeric_scale(key.bytes, key.size)
										: gx_fixed_scale(column->typmod);
	gx_inv_expect(scale >= 0);
	return DirectFunctionCall3(numeric_in, CStringGetDatum(numeric_text(key, scale)),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

bool
gx_keys_are_ordered(Oid type, Oid collation)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case NAMEOID:
			return OidIsValid(collation) && gx_collation_is_c(collation);
		case BYTEAOID:
		case CIDROID:
		case INETOID:
		case INTERVALOID:
		case MACADDR8OID:
		case MACADDROID:
		case MONEYOID:
		case NUMERICOID:
		case PG_LSNOID:
		case UUIDOID:
			return true;
		default:
			return false;
	}
}

/* A B-tree asks the same before it keeps one copy of equal values. */
bool
gx_keys_are_unique(Oid type, Oid collation)
{
	const TypeCacheEntry *entry;
	Oid function;

	if (gx_keys_are_ordered(type, collation))
		return true;

	/* Equal values of char(n) may differ in their padding, which keys lack. */
	if (type == BPCHAROID)
		return OidIsValid(collation) && get_collation_isdeterministic(collation);
	entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	function = get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
								 BTEQUALIMAGE_PROC);
	return OidIsValid(function) && OidIsValid(collation) == type_is_collatable(type) &&
		   DatumGetBool(
			   OidFunctionCall1Coll(function, collation, ObjectIdGetDatum(entry->btree_opintype)));
}

StrategyNumber
gx_key_strategy(Oid type, Oid opno, Oid collation)
{
	const TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	int strategy = get_op_opfamily_strategy(opno, entry->btree_opf);
	Oid left, right;

	if (strategy == InvalidStrategy && OidIsValid(get_negator(opno)) &&
		get_op_opfamily_strategy(get_negator(opno), entry->btree_opf) == BTEqualStrategyNumber)
		strategy = GX_NOT_EQUAL_STRATEGY;
	op_input_types(opno, &left, &right);
	if (strategy == InvalidStrategy || left != entry->btree_opintype || right != left)
		return InvalidStrategy;
	if (strategy == BTEqualStrategyNumber || strategy == GX_NOT_EQUAL_STRATEGY)
		return gx_keys_are_unique(type, collation) ? strategy : InvalidStrategy;
	return gx_keys_are_ordered(type, collation) ? strategy : InvalidStrategy;
}
