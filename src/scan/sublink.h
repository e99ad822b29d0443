/*
 * sublink.h
 *	  Reads IN and EXISTS, before planning, as a comparison of a column with a subquery's keys.
 */
#ifndef GX_SCAN_SUBLINK_H
#define GX_SCAN_SUBLINK_H

#include "nodes/parsenodes.h"

/* "column operator key" */
typedef struct GxKeyComparison
{
	Oid opno;
	Oid collation;
	Node *column; /* a Var, perhaps relabelled */
	Node *key;
} GxKeyComparison;

/* Appends the places of the conditions that an AND joins, as Node **. */
extern void gx_collect_conjuncts(Node **place, List **conjuncts);

/* Reads a clause that has a column, of so many levels up, on one of its sides. */
extern bool gx_read_comparison(Node *clause, int side, Index levels_up,
							   GxKeyComparison *comparison);

/*
 * Returns the keys by which a condition is "column operator ANY (ARRAY(keys))", or NULL. The caller
 * must refuse keys that still read the row. Their type may be only relabelled to that of the key.
 */
extern SubLink *gx_read_sublink(Node *condition, GxKeyComparison *comparison);

/* ARRAY(query). Unless NULL, a key replaces what the query selects. */
extern SubLink *gx_array_of_keys(Query *query, Node *key);

#endif
