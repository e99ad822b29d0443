/*
 * emit.h
 *	  What the parts of the translator share: writing instructions, and reading a formula.
 *
 * A formula is an expression whose Vars are the program's inputs and the scan's arguments. It is
 * compiled twice. While planning, the arguments are not known, and only success counts.
 */
#ifndef GX_SCAN_EMIT_H
#define GX_SCAN_EMIT_H

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "scan/ordinal.h"
#include "scan/translate.h"

/* A formula's Var has one of these for varno, and a number from 1 for varattno. */
#define GX_FORMULA_INPUT 1
#define GX_FORMULA_ARGUMENT 2

typedef struct GxEmitter
{
	GxInstruction *code;
	uint32 length;
	uint32 room;
	bool planning;
	const NullableDatum *arguments;
	bool loose;			/* the latest float or numeric is only a bound */
	Expr *case_operand; /* what a CaseTestExpr stands for */
} GxEmitter;

/* A call of a built-in operator or function, which its name and its types identify. */
typedef struct GxBuiltin
{
	const char *name;
	Oid result;
	int nargs;
	Expr *args[4];
	Oid types[4];
} GxBuiltin;

static inline bool
gx_calls(const GxBuiltin *call, const char *name, int nargs)
{
	return call->nargs == nargs && strcmp(call->name, name) == 0;
}

static inline bool
gx_is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline bool
gx_is_number_type(Oid type)
{
	return gx_is_integer_type(type) || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
}

static inline bool
gx_is_moment_type(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* emit.c. The emitters of instructions return true, so that they chain with those that can fail. */
extern bool gx_emit_instruction(GxEmitter *e, GxOpcode op, uint32 arg, int64 low, int64 high);
extern bool gx_emit_op(GxEmitter *e, GxOpcode op);
extern bool gx_emit_checked(GxEmitter *e, GxOpcode op, GxInterval limits);
extern bool gx_emit_constant(GxEmitter *e, GxInterval value);

/* Applies a binary operation on integers to the top of the stack and a constant. */
extern bool gx_emit_with(GxEmitter *e, GxOpcode op, int64 operand);

/* Starts a step function with its first value. Returns the handle for adding the others. */
extern uint32 gx_emit_steps(GxEmitter *e, GxOpcode op, GxInterval first);
extern void gx_emit_step(GxEmitter *e, uint32 steps, int64 from, GxInterval value);

/* The base type of an expression. */
extern Oid gx_formula_type(const Expr *expression);

/* Whether it is a constant or an argument, and whether a value that is not NULL is at hand. */
extern bool gx_formula_is_fixed(const Expr *expression);
extern bool gx_formula_fixed_value(const GxEmitter *e, const Expr *expression, Datum *value);

/*
 * For a fixed operand that has no such value. While planning, an argument is given the benefit of
 * the doubt.
 */
extern bool gx_emit_undecided(GxEmitter *e, const Expr *operand, const Expr *fixed);

/* expression.c. These push one value, or return false. */
extern bool gx_emit(GxEmitter *e, const Expr *expression);
extern bool gx_emit_as(GxEmitter *e, const Expr *expression, Oid type);

/* number.c and moment.c. A conversion applies to the top of the stack. */
extern bool gx_emit_number_call(GxEmitter *e, const GxBuiltin *call);
extern bool gx_emit_number_conversion(GxEmitter *e, Oid from, Oid to);
extern bool gx_emit_moment_call(GxEmitter *e, const GxBuiltin *call);
extern bool gx_emit_moment_conversion(GxEmitter *e, Oid from, Oid to);

/* steps.c */
extern bool gx_emit_membership(GxEmitter *e, const Expr *operand, const Expr *array);
extern bool gx_emit_width_bucket(GxEmitter *e, const GxBuiltin *call);
extern bool gx_emit_zone_shift(GxEmitter *e, bool to_local);

#endif
