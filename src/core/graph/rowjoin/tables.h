/*
 * tables.h
 *	  A join's tables on the host: their runs, and what is derived from each run.
 */
#ifndef GX_GRAPH_ROWJOIN_TABLES_H
#define GX_GRAPH_ROWJOIN_TABLES_H

#include "core/graph/rowjoin/lists.h"

#define GX_NO_COLUMN 0xFF
#define GX_COLUMN_SAMPLE 256

/* One allocation that holds a column, a list or a bitmap, so that it moves to a device whole. */
typedef struct GxRowBlock
{
	const uint8_t *bytes;
	size_t size;
	GxDerivedKey key; /* its kind is NULL if it lasts only as long as the job */
} GxRowBlock;

typedef struct GxHostColumn
{
	GxRowColumn column;
	GxRowBlock block;
	GxInterval range;
	double distinct;
	const GxKey *sample; /* of GX_COLUMN_SAMPLE random rows, those that are not NULL */
	uint32_t nsampled;
	const uint32_t *degrees; /* for an end, the rows by their value modulo ndegrees; or NULL */
	uint32_t ndegrees;
} GxHostColumn;

typedef struct GxHostList
{
	GxRowList list;
	GxRowBlock block;
} GxHostList;

typedef struct GxRunMember
{
	int segment;
	uint32_t part;
	bool reversed;
	const GxPageMask *mask; /* NULL if it hides none of the segment's rows */
} GxRunMember;

/* Segments of about one size, whose rows are numbered on from one to the next; or given rows. */
typedef struct GxHostRun
{
	GxRunMember *members;
	uint32_t nmembers;
	uint32_t rows;
	bool is_later; /* than its table's first */
	const GxGivenRows *given;
	GxDerivedKey key; /* for what is derived from it; as in GxRowBlock */
	GxHostColumn *columns[GX_ROW_MAX_INPUTS];
	GxHostList *lists[GX_ROW_MAX_INPUTS]; /* those in use so far, and their columns */
	uint16_t orders[GX_ROW_MAX_INPUTS];
	uint32_t nlists;
} GxHostRun;

/* The first run is the largest. */
typedef struct GxHostTable
{
	GxHostRun runs[GX_ROW_MAX_RUNS];
	uint32_t nruns;
	uint32_t rows;
} GxHostTable;

typedef struct GxHostTables
{
	GxJob *job;
	GxGraphKeys keys;
	double building;						/* microseconds, as estimated */
	GxHostTable *tables[GX_ROW_MAX_TABLES]; /* those with one source are the same */
} GxHostTables;

/* tables.c */
extern void gx_row_tables_open(GxHostTables *tables, GxJob *job, const GxRowJoin *join);

/* As gx_derive, for what takes so many microseconds to build, within the job's patience. */
extern void *gx_row_derive(GxHostTables *tables, GxDerivedKey key, double cost, GxDeriveBody body,
						   void *arg);

/* Finds or makes a structure of a run. body gets NULL for into if it is for this job alone. */
extern const void *gx_run_derive(GxHostTables *tables, const GxHostRun *run, GxDerivedKey *key,
								 const char *kind, uint64_t detail, GxDeriveBody body, void *arg);

/* Zeroed memory for such a body. */
extern void *gx_run_alloc(GxDerived *into, size_t size);

/* A bit for each of a run's rows that VACUUM has removed. It has no bytes if there is none. */
extern GxRowBlock gx_run_dead(GxHostTables *tables, const GxHostRun *run);

/* columns.c. In GX_COLUMN_PLACE, a member's number stands for its part's. */
extern const GxHostColumn *gx_run_column(GxHostTables *tables, GxHostRun *run, uint32_t column);

/* The share of a table's rows whose value lies in a range: from a degree, or from a sample. */
extern double gx_column_share(GxHostTables *tables, GxHostTable *table, uint32_t column, GxKey low,
							  GxKey high);

/* lists.c. Either column may be GX_NO_COLUMN, but the key only if the id is too. */
extern const GxHostList *gx_run_list(GxHostTables *tables, GxHostRun *run, uint32_t id,
									 uint32_t key);

#endif
