/*
 * values.h
 *	  The rows whose values a join compares: collected by values.c, sent by choices.c.
 */
#ifndef GX_GRAPH_EXEC_VALUES_H
#define GX_GRAPH_EXEC_VALUES_H

#include "nodes/execnodes.h"

#include "graph/query.h"
#include "graph/plan/join.h"

/* Where a row version lies. */
typedef struct GxRowPlace
{
	uint64 leaf : 16;
	uint64 tid : 48;
} GxRowPlace;

typedef struct GxValuedRow
{
	GxRowPlace place;
	uint16 nulls;  /* the set of fields that are NULL */
	uint16 failed; /* and of those whose computing raised an error */
	uint8 null_ends;

	/* The ends, with numbers for strings, and then a key for each of the relation's fields. */
	GxKey cells[FLEXIBLE_ARRAY_MEMBER];
} GxValuedRow;

typedef struct GxValuedRelation
{
	GxBuffer rows;
	size_t stride;
	uint32 count;
	uint16 fields; /* the set of its own */
	uint16 gaps;   /* those that are NULL or failed in some row */
	int null_ends; /* rows with other NULL ends are left out */
	Oid types[2];  /* of the ends; InvalidOid if the index has no such column */
} GxValuedRelation;

typedef struct GxRowValues
{
	const GxJoinSpec *spec;
	GxValuedRelation relations[GX_JOIN_MAX_TABLES];
	GxBuffer strings;					   /* GxGraphString: the ids that are strings, by number */
	uint16 failed;						   /* the set of fields that failed in some row */
	ErrorData *errors[GX_JOIN_MAX_VALUES]; /* the first of each */
	struct GxValueWork *work;

	/* By choice, for the latest request: its relation's row for each row that it can pick. */
	const uint32 *chosen[GX_PATTERN_MAX_VERTICES];
} GxRowValues;

/* fields are their expressions. */
extern GxRowValues *gx_row_values_begin(const GxJoinSpec *spec, const GxQueryInput *inputs,
										List *fields);
extern void gx_row_values_add(GxRowValues *values, int relation, GxRowPlace place,
							  TupleTableSlot *scanned);
extern void gx_row_values_finish(GxRowValues *values);

static inline GxValuedRow *
gx_valued_row(const GxValuedRelation *relation, uint32 number)
{
	return (GxValuedRow *) (relation->rows.bytes + number * relation->stride);
}

/* A field's place among those of its relation. */
static inline int
gx_field_slot(const GxRowValues *values, int field)
{
	return gx_popcount(values->relations[values->spec->fields[field].relation].fields &
					   ((1 << field) - 1));
}

/* As the failing table of a query: it is the join itself, and no error query (see run.c). */
#define GX_NO_TABLE (-1)

/*
 * Adds the rows and their comparisons to a request. The join itself leaves out the rows in which a
 * compared field failed. An error query takes only those of one table, and all rows of the others;
 * it leaves the comparisons of fields that failed anywhere to gx_row_values_agree.
 */
extern void gx_row_values_describe(GxRowValues *values, GxQuery *query, int failing);

/* The row that a table has in a match, given the number that the engine lists for its choice. */
static inline const GxValuedRow *
gx_chosen_row(const GxRowValues *values, const GxJoinTable *table, GxKey number)
{
	return gx_valued_row(&values->relations[table->relation],
						 values->chosen[table->choice][number]);
}

/*
 * Whether the rows of an error query's match, by table, pass each comparison that can be computed.
 */
extern bool gx_row_values_agree(const GxRowValues *values, const GxValuedRow *const *rows);

#endif
