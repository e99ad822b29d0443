/*
 * open.h
 *	  What opening an index tree shares with its callers.
 */
#ifndef GX_STORE_OPEN_H
#define GX_STORE_OPEN_H

#include "store/store.h"

/* Locks and opens an index and its table, but no partition of them. Checks no privilege. */
extern GxLeaf gx_index_open(Oid index, const GxStoreMethod *method);
extern void gx_index_close(GxLeaf pair, LOCKMODE lock);

/* Checks that a leaf's pages can be read here, and for GX_ACCESS_ROWS hold all that they should. */
extern void gx_check_leaf(GxLeaf leaf, GxAccess access);

/* Adds indexes of inheritance children as leaves. They have the privileges of the tree's table. */
extern void gx_index_tree_extend(GxIndexTree *tree, List *indexes, GxAccess access);

/* Raises the error for a function that would miss the rows of a foreign partition or child. */
extern void gx_refuse_foreign_part(const GxIndexTree *tree, Oid table);

/* A name by which the user can reach a relation, for a hint. */
extern char *gx_relation_name(Oid relation);

#endif
