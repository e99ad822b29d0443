/*
 * dimension.h
 *	  The dimensions that probes test, and their values as double precision.
 *
 * Dates and timestamps are seconds since 1970, times are seconds since midnight, as
 * extract(epoch ...) gives them, and booleans are 0 and 1.
 */
#ifndef GX_DIMENSION_H
#define GX_DIMENSION_H

#include "inverted/describe.h"

typedef struct GxDimension
{
	const GxColumn *column;
	int element; /* from 1 in a column of gpu_position_ops, else 0 */
} GxDimension;

/* The fields of the type gpu_probe. */
typedef enum GxProbeField
{
	GX_PROBE_QUERY_NO,
	GX_PROBE_DIM,
	GX_PROBE_LO,
	GX_PROBE_HI,
	GX_PROBE_WEIGHT,
	GX_PROBE_FIELDS
} GxProbeField;

/* The descriptor of gpu_probe, given its OID. */
extern TupleDesc gx_probe_fields(Oid type);

/* The positions of an index's column of gpu_position_ops if it has one, or else its key columns. */
typedef struct GxSpace
{
	Relation index;
	const GxDescription *description;
	const GxColumn *positions; /* NULL if there is no such column */
	int ndimensions;
} GxSpace;

extern GxSpace gx_space(const GxIndexTree *tree);

/* A dimension by its number, from 1. */
extern GxDimension gx_dimension(const GxSpace *space, int32 dim);

/* Adds the values from low to high to the writer's open probe. */
extern void gx_dimension_write(GxInvWriter *writer, GxDimension dimension, double low, double high);

struct GxInvReader;

/* A row's value; NaN if it is NULL. */
extern double gx_dimension_read(const struct GxInvReader *reader, GxDimension dimension,
								uint32 row);

#endif
