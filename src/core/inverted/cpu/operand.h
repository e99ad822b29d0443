/*
 * operand.h
 *	  A query's program as it is compiled for one segment: a tree of operands.
 */
#ifndef GX_INVERTED_OPERAND_H
#define GX_INVERTED_OPERAND_H

#include "core/inverted/cpu/filter.h"

/* Lists are intersected outright if the rarest holds at most one row in this many. */
#define GX_INV_SPARSE_SHARE 64

/* A prefix with more lists than this is united once, not in every window. */
#define GX_INV_MOST_LISTS 8

typedef enum GxInvOperandKind
{
	GX_INV_OPERAND_LIST,
	GX_INV_OPERAND_BITMAP,
	GX_INV_OPERAND_ROWS, /* of the scope, ascending; count says how many */
	GX_INV_OPERAND_CHECK,
	GX_INV_OPERAND_POSITIONS,
	GX_INV_OPERAND_WITHIN,
	GX_INV_OPERAND_LIKE,
	GX_INV_OPERAND_NOT,
	GX_INV_OPERAND_AT_LEAST, /* its operands go rarest first */
	GX_INV_OPERAND_AND,		 /* of no operands: every row */
	GX_INV_OPERAND_OR		 /* of no operands: no row */
} GxInvOperandKind;

/* Tests a phrase, or a term with weights, against the positions in rows. */
typedef struct GxInvPositional GxInvPositional;

/* The working memory that all such tests of one program share, since they take turns. */
typedef struct GxInvPhraseSpace GxInvPhraseSpace;

typedef struct GxInvOperand
{
	GxInvOperandKind kind;
	uint32_t rows; /* at most this many match; for GX_INV_OPERAND_ROWS, about so many */
	uint32_t count;
	struct GxInvOperand *operands;
	union
	{
		GxInvCursor *cursor;
		uint64_t *bitmap; /* from the word of the scope's first row */
		uint32_t *found;
		GxInvCheck *check;
		GxInvPositional *positional;
		const GxInvNode *node;
	};
} GxInvOperand;

static inline bool
gx_inv_matches_all(const GxInvOperand *operand)
{
	return operand->kind == GX_INV_OPERAND_AND && operand->count == 0;
}

/* How many of the first operands of an OR or an AT_LEAST hold all its rows between them. */
static inline uint32_t
gx_inv_leading_operands(const GxInvOperand *operand)
{
	return operand->count - (operand->kind == GX_INV_OPERAND_OR ? 0 : operand->node->quantity - 1);
}

/* The query's program. */
extern GxInvOperand gx_inv_compile(const GxInvScope *scope);

/* Narrows an operand by the lists of a filter's keys; false unless they are few and short. */
extern bool gx_inv_compile_keys(const GxInvScope *scope, GxInvOperand *operand,
								const GxInvCheck *check);

/* The rows of the scope that all of some lists hold. It uses up their cursors. */
extern GxInvOperand gx_inv_intersect(const GxInvScope *scope, const GxInvOperand *lists,
									 uint32_t nlists);

/* Makes an operand of some rows; counts those before a row; sets the bits of those in a window. */
extern GxInvOperand gx_inv_rows_operand(const GxInvScope *scope, uint32_t *rows, uint32_t count);
extern uint32_t gx_inv_rows_before(const GxInvOperand *operand, uint32_t row);
extern void gx_inv_mark_rows(const GxInvOperand *operand, const GxInvWindow *window,
							 uint64_t *bits);

/* Tests so many rows at once, without windows. Keeps those that match, and returns how many. */
#define GX_INV_POSITIONAL_ROWS 1024
extern uint32_t gx_inv_positional_rows(const GxInvScope *scope, const GxInvNode *root,
									   uint32_t *rows, uint32_t count);

/* Creates *space if it is NULL. No test may run until all that share it are made. */
extern GxInvPositional *gx_inv_positional(const GxInvScope *scope, const GxInvNode *root,
										  GxInvPhraseSpace **space);

/* These clear the bits of the candidates that do not match. */
extern void gx_inv_positional_window(GxInvPositional *positional, const GxInvWindow *window,
									 uint64_t *bits);
extern void gx_inv_overlap_window(const GxInvReader *reader, const GxInvOperand *operand,
								  const GxInvWindow *window, uint64_t *bits);
extern void gx_inv_like_window(const GxInvScope *scope, const GxInvNode *node,
							   const GxInvWindow *window, uint64_t *bits);

#endif
