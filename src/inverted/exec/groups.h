/*
 * groups.h
 *	  The cells of a counting scan, which is a supplier of groups (scan/groups/groups.h).
 */
#ifndef GX_INVERTED_EXEC_GROUPS_H
#define GX_INVERTED_EXEC_GROUPS_H

#include "inverted/exec/scan.h"
#include "inverted/search.h"
#include "scan/groups/groups.h"

/* One of the inputs that the sets name. Several may be the same one of the request. */
typedef struct GxPlannedValue
{
	Oid type;
	uint8 input;		  /* of the request */
	AttrNumber attribute; /* of the table, if the scan's quals read it; else 0 */
} GxPlannedValue;

/* Follows GxTextPlan in custom_private, as a bytea constant. The formulas follow it in turn. */
typedef struct GxPlannedGroups
{
	int32 vl_len_;
	bool sole;		  /* two cells of a set have keys that the query tells apart */
	uint32 cell_size; /* about, in bytes */
	uint32 largest;	  /* see gx_largest_groups */
	GxPlannedInputs formula_inputs;
	int ninputs;
	GxInvGroupInput inputs[GX_GROUP_MAX_INPUTS];
	int nvalues;
	GxPlannedValue values[GX_GROUP_MAX_INPUTS];
	int nsets;
	GxGroupSet sets[FLEXIBLE_ARRAY_MEMBER];
} GxPlannedGroups;

typedef struct GxCells
{
	const GxPlannedGroups *plan;
	const GxDescription *description;
	const uint8 *strings;
	const uint64 *next;
	const uint64 *end;

	/* The visible rows that are in no cell. */
	GxInvHit *hits;
	size_t nhits;

	GxCell cell;
} GxCells;

/* The most cells that a scan may hold. */
extern uint32 gx_cell_budget(const GxPlannedGroups *plan);

/*
 * Finds the cells, in the current memory context. planned is the tail of custom_private, and
 * operands are the values of its formulas' arguments. Returns NULL if the conditions need a
 * recheck, or the cells are too many.
 */
extern GxCells *gx_find_cells(GxSearcher *searcher, const ScanKeyData *keys, int nkeys,
							  List *planned, const NullableDatum *operands);

/* Moves to the next cell, whose values are in the current memory context; NULL at the end. */
extern const GxCell *gx_next_cell(GxCells *cells);

#endif
