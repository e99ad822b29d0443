/*
 * scalar.c
 *	  The operator classes for filter columns whose values fit in 64 bits.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "core/columns/interval.h"
#include "inverted/class/value.h"
#include "inverted/field.h"

/* More than any time zone has ever shifted at once. */
#define ZONE_SLACK (2 * USECS_PER_DAY)

GxPlace
gx_place_float(Oid type, double number)
{
	float4 nearest = (float4) number;

	if (type == FLOAT8OID)
		return (GxPlace){gx_float8_ordinal(number), true};
	return (GxPlace){gx_float4_ordinal(nearest) - (nearest > number),
					 isnan(number) || nearest == number};
}

/* A date's midnight. One past the range of timestamps lies between that range and infinity. */
static Timestamp
midnight(DateADT date)
{
	if (DATE_NOT_FINITE(date))
		return DATE_IS_NOBEGIN(date) ? DT_NOBEGIN : DT_NOEND;
	return Min(date * (int64) 1, END_TIMESTAMP / USECS_PER_DAY) * USECS_PER_DAY;
}

/* The session's offset from UTC around a time, local or not. Returns false if it changes there. */
static bool
zone_offset(Timestamp time, int64 *offset)
{
	pg_time_t early = time / USECS_PER_SEC - ZONE_SLACK / USECS_PER_SEC +
					  (int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
	long before = 0, after;
	int before_dst, after_dst;
	pg_time_t change;
	int found = pg_next_dst_boundary(&early, &before, &before_dst, &change, &after, &after_dst,
									 session_timezone);

	*offset = before * USECS_PER_SEC;
	return found == 0 || (found > 0 && change - early > 2 * ZONE_SLACK / USECS_PER_SEC);
}

/* Places a date or timestamp among the values of another of those types. */
static GxPlace
place_time(Oid type, Oid argument_type, Datum argument)
{
	Timestamp time = argument_type == DATEOID ? midnight(DatumGetDateADT(argument))
											  : DatumGetTimestamp(argument);
	GxPlace place = {time, true};

	if (TIMESTAMP_NOT_FINITE(time))
	{
		if (type == DATEOID)
			place.floor = TIMESTAMP_IS_NOBEGIN(time) ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
		return place;
	}
	if ((type == TIMESTAMPTZOID) != (argument_type == TIMESTAMPTZOID))
	{
		int64 offset;

		if (!zone_offset(time, &offset) || !IS_VALID_TIMESTAMP(time + ZONE_SLACK))
			place.slack = ZONE_SLACK;
		place.floor += type == TIMESTAMPTZOID ? -offset : offset;
	}
	if (type == DATEOID)
	{
		int64 rest = place.floor % USECS_PER_DAY;

		place = (GxPlace){place.floor / USECS_PER_DAY - (rest < 0), rest == 0,
						  place.slack / USECS_PER_DAY};
	}
	return place;
}

static GxPlace
place_argument(Oid type, Oid argument_type, Datum argument)
{
	if (!OidIsValid(argument_type) || argument_type == ANYENUMOID || argument_type == type)
		return (GxPlace){gx_value_ordinal(type, argument), true};
	switch (argument_type)
	{
		case FLOAT4OID:
			return gx_place_float(type, DatumGetFloat4(argument));
		case FLOAT8OID:
			return gx_place_float(type, DatumGetFloat8(argument));
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return place_time(type, argument_type, argument);
		default:
			return (GxPlace){gx_value_ordinal(argument_type, argument), true};
	}
}

static void
encode_scalar(const GxColumn *column, Datum value, StringInfo record)
{
	gx_field_scalar(record, gx_inv_from_signed(gx_value_ordinal(column->type, value)));
}

static bool
write_ordinals(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	GxPlace place = place_argument(column->type, key->sk_subtype, argument);
	uint64 floor = gx_inv_from_signed(place.floor);
	int strategy = key->sk_strategy;
	bool unequal = strategy == GX_NOT_EQUAL_STRATEGY;

	/* The values below, those above, and the equal one. <> counts as a strategy beyond >. */
	if ((strategy < BTEqualStrategyNumber || unequal) && !(place.equal && floor == 0))
		gx_inv_write_range(writer, 0, floor - place.equal);
	if ((strategy > BTEqualStrategyNumber) && floor < UINT64_MAX)
		gx_inv_write_range(writer, floor + 1, UINT64_MAX);
	if (place.slack > 0 || (place.equal && strategy >= BTLessEqualStrategyNumber &&
							strategy <= BTGreaterEqualStrategyNumber))
		gx_inv_write_range(writer, floor - place.slack, floor + place.slack);
	return place.slack == 0;
}

/*
 * Not from the catalog cache. A prepared statement whose transaction holds its locks already takes
 * in no invalidations, and yet it sees the rows of a label that has just been added.
 */
List *
gx_enum_labels(Oid type)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	List *labels = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		labels = lappend_oid(labels, ((Form_pg_enum) GETSTRUCT(tuple))->oid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return labels;
}

/* An enum's ordinals are OIDs, which are in no order, so each of its labels is compared. */
static void
write_labels(Oid type, int strategy, Datum argument, GxInvWriter *writer)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO);
	ListCell *cell;

	foreach(cell, gx_enum_labels(type))
	{
		Oid label = lfirst_oid(cell);
		int order =
			DatumGetInt32(FunctionCall2(&entry->cmp_proc_finfo, ObjectIdGetDatum(label), argument));

		if (order == 0 ? strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber
					   : (order < 0) == (strategy < BTEqualStrategyNumber))
			gx_inv_write_range(writer, gx_inv_from_signed(label), gx_inv_from_signed(label));
	}
}

static bool
write_scalar(const GxColumn *column, const ScanKeyData *key, Datum argument, GxInvWriter *writer)
{
	if (key->sk_strategy == BTEqualStrategyNumber || key->sk_strategy == GX_NOT_EQUAL_STRATEGY ||
		!type_is_enum(column->type))
		return write_ordinals(column, key, argument, writer);
	write_labels(column->type, key->sk_strategy, argument, writer);
	return true;
}

const GxClass gx_scalar_class = {
	.kind = GX_INV_SCALAR, .encode = encode_scalar, .write = write_scalar};

GX_CLASS_FUNCTION(gx_scalar_class);
