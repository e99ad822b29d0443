/*
 * inputs.h
 *	  Finds the expressions that a gpu index can supply to the column program.
 */
#ifndef GX_INVERTED_PLAN_INPUTS_H
#define GX_INVERTED_PLAN_INPUTS_H

#include "inverted/plan/path.h"

/*
 * Whether an expression is a filter column of the index, or its id. If its type has no ordinals and
 * is not numeric, the input is its code.
 */
extern bool gx_column_input(const GxTextSearch *search, Node *node, GxInvInput *input);

/* Finds or adds an input, as a GxTranslator's callback does. Returns -1 if there is no room. */
extern int gx_input_number(GxPlannedInputs *inputs, GxInvInput input);

#endif
