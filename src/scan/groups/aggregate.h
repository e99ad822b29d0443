/*
 * aggregate.h
 *	  One aggregate's way from measures or values, through its partial columns, to its result.
 */
#ifndef GX_SCAN_GROUPS_AGGREGATE_H
#define GX_SCAN_GROUPS_AGGREGATE_H

#include "scan/groups/plan.h"

/* The most partial columns of an aggregate that is measured. */
#define GX_PARTIAL_COLUMNS 3

/* Some columns of a tuple. */
typedef struct GxDatums
{
	Datum *values;
	bool *nulls;
} GxDatums;

typedef struct GxWantedMeasure
{
	GxMeasureKind kind;
	GxReading reading; /* of the argument */
} GxWantedMeasure;

/* Sets the kind and what goes with it. Returns false if the order of the rows may matter. */
extern bool gx_aggregate_classify(const Aggref *call, GxAggregate *aggregate);

/* The measures that would give an aggregate, and their number; 0 if there are none. */
extern int gx_aggregate_measures(const GxAggregate *aggregate, GxWantedMeasure *wanted);

/*
 * Appends a NULL constant for each partial column to *columns. Appends as many expressions to
 * *combined, over those columns of the outer tuple, that combine the columns of several.
 */
extern void gx_aggregate_columns(const GxAggregate *aggregate, const Aggref *call, List **columns,
								 List **combined);

/* Each fills partial columns that are NULL so far. */
extern void gx_aggregate_from_cell(const GxAggregate *aggregate, const GxCell *cell, GxDatums out);
extern void gx_aggregate_from_value(const GxAggregate *aggregate, Datum value, uint64 rows,
									GxDatums out);

extern NullableDatum gx_aggregate_result(const GxAggregate *aggregate, GxDatums in);

#endif
