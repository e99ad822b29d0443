/*
 * tree.h
 *	  Opens a gpu index together with its twins on inheritance children.
 *
 * PostgreSQL ties the indexes of partitions to their parent's, but not those of inheritance
 * children. A child's twin is its index with the same definition and configuration.
 */
#ifndef GX_INVERTED_TREE_H
#define GX_INVERTED_TREE_H

#include "store/store.h"

/* Adds the twins to a tree. A child that has none is an error. */
extern void gx_tree_add_twins(GxIndexTree *tree, GxAccess access);

/* Opens an index for a function, which then reads what a query on the index's table would. */
extern GxIndexTree *gx_inverted_tree_open(Oid index);

#endif
