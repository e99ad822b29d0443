/*
 * tree.h
 *	  Builds a TSQuery from its items in postfix order.
 */
#ifndef GX_ANALYSIS_TREE_H
#define GX_ANALYSIS_TREE_H

#include "lib/stringinfo.h"
#include "tsearch/ts_type.h"

#include "inverted/analysis/dictionary.h"

typedef struct GxTreeBuilder
{
	StringInfoData items; /* QueryItem */
	StringInfoData spans; /* uint32: the items of each subtree that no operator has taken */
	StringInfoData bytes;
} GxTreeBuilder;

extern void gx_tree_begin(GxTreeBuilder *builder);
extern void gx_tree_push(GxTreeBuilder *builder, const GxLexeme *lexeme);

/* Joins the last two subtrees by OP_AND, OP_OR or OP_PHRASE. */
extern void gx_tree_join(GxTreeBuilder *builder, int op, int distance);

/* The only subtree that is left, or an empty query. */
extern TSQuery gx_tree_finish(GxTreeBuilder *builder);

/* Some lexemes, joined by OP_AND or OP_OR. */
extern TSQuery gx_tree_of_list(const GxLexemeList *list, int op);

#endif
