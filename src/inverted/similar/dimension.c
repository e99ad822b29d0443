/*
 * dimension.c
 *	  The dimensions that probes test, and their values as double precision.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/float.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "core/inverted/reader.h"
#include "inverted/class/value.h"
#include "inverted/search.h"
#include "inverted/similar/dimension.h"

#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)

/* A number is (ordinal + offset) * multiplier / divisor. */
typedef struct Scale
{
	double offset;
	double multiplier;
	double divisor;
} Scale;

static Scale
scale_of(Oid type)
{
	switch (type)
	{
		case DATEOID:
			return (Scale){EPOCH_DAYS, SECS_PER_DAY, 1};
		case TIMEOID:
			return (Scale){0, 1, USECS_PER_SEC};
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return (Scale){EPOCH_DAYS * (double) USECS_PER_DAY, 1, USECS_PER_SEC};
		default:
			return (Scale){0, 1, 1};
	}
}

static bool
is_float(Oid type)
{
	return type == FLOAT4OID || type == FLOAT8OID;
}

TupleDesc
gx_probe_fields(Oid type)
{
	static const Oid types[GX_PROBE_FIELDS] = {INT4OID, INT4OID, FLOAT8OID, FLOAT8OID, FLOAT4OID};
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
	bool intact = fields->natts == GX_PROBE_FIELDS;

	for (int i = 0; intact && i < GX_PROBE_FIELDS; i++)
		intact = TupleDescAttr(fields, i)->atttypid == types[i];
	if (!intact)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("type %s has been altered", format_type_be(type))));
	return fields;
}

/* Raises a space's dimensions to the length of a view's longest array. */
static void
measure_arrays(const GxView *view, void *arg)
{
	GxSpace *space = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	for (int i = 0; i < view->nsegments; i++)
		space->ndimensions =
			Max(space->ndimensions, readers[i].columns[space->positions->number].nelements);
}

GxSpace
gx_space(const GxIndexTree *tree)
{
	const GxDescription *description = gx_describe(tree->index);
	int positions = gx_find_column(description, &gx_position_class);
	GxSpace space = {tree->index, description, NULL, description->ncolumns};

	if (positions < 0)
		return space;
	space.positions = &description->columns[positions];
	space.ndimensions = 0;

	/* The longest array may be in a row that a policy hides. */
	for (int i = 0; tree->policy == NULL && i < tree->nleaves; i++)
	{
		GxSearcher *searcher = gx_searcher_open(tree->leaves[i], GetActiveSnapshot());

		gx_searcher_read(searcher, measure_arrays, &space);
		gx_searcher_close(searcher);
	}
	if (space.ndimensions == 0)
		space.ndimensions = GX_INV_MAX_ELEMENTS;
	return space;
}

GxDimension
gx_dimension(const GxSpace *space, int32 dim)
{
	Relation index = space->index;
	const GxColumn *column;

	if (dim < 1 || dim > space->ndimensions)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("index \"%s\" has no dimension %d", RelationGetRelationName(index), dim),
			 errdetail("Its %s run from 1 to %d.",
					   space->positions ? "array positions" : "key columns", space->ndimensions)));
	if (space->positions != NULL)
		return (GxDimension){space->positions, dim};
	column = &space->description->columns[dim - 1];
	if (!(column->class->kind == GX_INV_SCALAR && gx_is_dimension(column->type)) &&
		!(column->class->kind == GX_INV_KEY && column->type == NUMERICOID))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("column %d of index \"%s\" cannot be probed", dim,
							   RelationGetRelationName(index)),
						errhint("Probes test numbers, booleans, dates and times. To probe the "
								"positions of an array, index it with gpu_position_ops.")));
	return (GxDimension){column, 0};
}

static double
number_of(Scale scale, double ordinal)
{
	return (ordinal + scale.offset) * scale.multiplier / scale.divisor;
}

/* The ordinal that stands for the number if there is one, or else what lies between two. */
static double
ordinal_of(Scale scale, double number)
{
	double ordinal = number * scale.divisor / scale.multiplier - scale.offset;

	return number_of(scale, rint(ordinal)) == number ? rint(ordinal) : ordinal;
}

static uint64
clamp_scalar(double ordinal)
{
	if (!FLOAT8_FITS_IN_INT64(ordinal))
		return ordinal < 0 ? 0 : UINT64_MAX;
	return gx_inv_from_signed((int64) ordinal);
}

static GxTermBytes
numeric_key(double number)
{
	return gx_value_key(NUMERICOID, DirectFunctionCall1(float8_numeric, Float8GetDatum(number)));
}

void
gx_dimension_write(GxInvWriter *writer, GxDimension dimension, double low, double high)
{
	Oid type = dimension.column->type;

	if (type == NUMERICOID)
	{
		GxTermBytes from = numeric_key(low), to = gx_last_equal_key(type, numeric_key(high));

		gx_inv_write_key_range(writer, from.bytes, from.size, to.bytes, to.size);
	}
	else if (is_float(type))
	{
		GxPlace from = gx_place_float(type, low);

		gx_inv_write_range(writer, gx_inv_from_signed(from.floor + !from.equal),
						   gx_inv_from_signed(gx_place_float(type, high).floor));
	}
	else
		gx_inv_write_range(writer, clamp_scalar(ceil(ordinal_of(scale_of(type), low))),
						   clamp_scalar(floor(ordinal_of(scale_of(type), high))));
}

double
gx_dimension_read(const GxInvReader *reader, GxDimension dimension, uint32 row)
{
	const GxColumn *column = dimension.column;
	GxInvFilter probe = {.column = column->number, .element = dimension.element};
	const GxInvArray *array = gx_inv_filter_array(reader, &probe);
	uint64 scalar = gx_inv_value(reader, array, row);
	GxInvText key;

	if (gx_inv_null(reader, array, row))
		return get_float8_nan();
	if (column->type == FLOAT4OID)
		return DatumGetFloat4(gx_ordinal_value(column->type, gx_inv_to_signed(scalar)));
	if (column->type == FLOAT8OID)
		return DatumGetFloat8(gx_ordinal_value(column->type, gx_inv_to_signed(scalar)));
	if (column->type != NUMERICOID)
		return number_of(scale_of(column->type), (double) gx_inv_to_signed(scalar));
	gx_inv_entry(reader, column->number, (uint32) scalar, &key);
	return gx_numeric_key_value((GxTermBytes){key.bytes, key.size});
}
