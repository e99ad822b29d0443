/*
 * translate.h
 *	  From PostgreSQL's expressions to those of the column program (core/columns/program.h).
 *
 * The planner turns an expression into a formula, or declines it. The executor compiles the formula
 * once it knows the parameters, the time and the time zone.
 *
 * Inputs and results are ordinals (scan/ordinal.h). A numeric is the ordinals of two float8 that
 * enclose it, and an interval is its microseconds.
 */
#ifndef GX_SCAN_TRANSLATE_H
#define GX_SCAN_TRANSLATE_H

#include "nodes/primnodes.h"

#include "core/columns/program.h"

typedef struct GxTranslator
{
	/*
	 * The input that the executor can supply for a subexpression, or -1. It is asked from the top
	 * down, about every node that reads the row: a column, a score, or a condition that the index
	 * can test. An input of a type without ordinals can only be passed on whole, or tested for
	 * NULL.
	 */
	int (*input)(Expr *expression, void *context);
	void *context;

	/* Grows by the subexpressions that the scan must evaluate when it starts: for custom_exprs. */
	List *arguments;

	/* Unless NULL, stands in for gx_argument_cannot_fail. */
	bool (*cannot_fail)(const Node *node);

	/* PostgreSQL may evaluate the expression for no row, so its arguments must not fail. */
	bool conditional;
} GxTranslator;

/*
 * Returns a formula, which can stand in custom_private, or NULL. Its exprType is the expression's.
 * Sets *exact if the result is certain for ordinary rows, so that gx_formula_value applies; if not,
 * it is a tight bound. Rows with infinities, errors and the like are unknown either way.
 */
extern Expr *gx_translate(GxTranslator *translator, Expr *expression, bool *exact);

/* Whether PostgreSQL may get a node's value without evaluating all of its operands. */
extern bool gx_may_skip_operands(const Node *node);

/* Whether an argument may be evaluated even if PostgreSQL would never come to it. */
extern bool gx_argument_cannot_fail(const Node *node);

/*
 * Returns a formula's instructions. arguments has a value for each of the translator's. If one
 * turns out to be beyond the program, such as an interval of months, the result is unknown.
 */
extern GxInstruction *gx_formula_compile(const Expr *formula, const NullableDatum *arguments,
										 uint32 *length);

/* The value that an exact formula's certain result stands for. A zero has lost its sign. */
extern Datum gx_formula_value(Oid type, int64 ordinal);

/* A value as the program has it: to supply an input, or to compare with a result. */
extern GxInterval gx_formula_interval(Oid type, Datum value, bool null);

#endif
