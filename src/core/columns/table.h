/*
 * table.h
 *	  The host's table of the groups of one set, which takes rows a batch at a time, or cells.
 */
#ifndef GX_COLUMNS_TABLE_H
#define GX_COLUMNS_TABLE_H

#include "core/columns/groups.h"
#include "core/hash.h"
#include "core/segment.h"

GX_BEGIN_C

/* A few inputs of so many rows stay in the first-level cache. */
#define GX_GROUP_BATCH 512

/* One input of a batch of rows. */
typedef struct GxGroupColumn
{
	int64_t ordinals[GX_GROUP_BATCH];
	bool nulls[GX_GROUP_BATCH]; /* not read unless has_nulls */
	bool has_nulls;
} GxGroupColumn;

typedef struct GxGroupTable
{
	GxGroupLayout layout;
	uint64_t *words;  /* the slots of a direct table; or else the cells, in order of arrival */
	GxHashTable hash; /* numbers those cells */
} GxGroupTable;

extern void gx_group_table_init(GxGroupTable *table, const GxGroupLayout *layout);
extern void gx_group_table_free(GxGroupTable *table);

/* columns has one for each input. */
extern void gx_group_table_add_rows(GxGroupTable *table, const GxGroupColumn *columns,
									uint32_t count);
extern void gx_group_table_add_cell(GxGroupTable *table, const uint64_t *cell);

/* Appends the table's cells, and returns how many. */
extern uint32_t gx_group_table_cells(const GxGroupTable *table, GxBuffer *out);

/* Appends some cells of a set in ascending order of their keys, with NULL last. */
extern void gx_sort_cells(const GxGroupSet *set, const uint64_t *cells, uint32_t count,
						  GxBuffer *out);

GX_END_C

#endif
