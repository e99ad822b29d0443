/*
 * predicate.h
 *	  Conditions that PostgreSQL evaluates once for each value in a column's dictionary.
 *
 * A predicate is a boolean expression in which $1 is the value, and later parameters are operands
 * that stay the same during a scan. It may meet values of rows that the query never reads, so an
 * error in the data is held back: the value's rows are rechecked, which raises it if it is due.
 */
#ifndef GX_PREDICATE_H
#define GX_PREDICATE_H

#include "nodes/params.h"
#include "nodes/primnodes.h"

#include "inverted/search.h"

typedef enum GxTermVerdict
{
	GX_TERM_FAILS,
	GX_TERM_PASSES,
	GX_TERM_UNDECIDED
} GxTermVerdict;

typedef struct GxJudgedTerm
{
	GxTermBytes term;
	GxTermVerdict verdict;
} GxJudgedTerm;

typedef struct GxPredicate
{
	const GxColumn *column;
	GxTermBytes field; /* of a jsonb column, from gx_json_field; else empty */
	Expr *expression;
	ParamListInfo parameters;
} GxPredicate;

extern Node *gx_predicate_parameter(int number, Oid type, Oid collation);

/* Whether a column's keys give the values that an operator needs; invalid for any other use. */
extern bool gx_predicate_may_read(const GxColumn *column, Oid opno);

/* Whether a predicate may call a function on values that no row of the result has. */
extern bool gx_predicate_may_call(Oid function, Oid opno);

/* The terms of a column, or of a field of it, in a searcher's view, ascending; then NULL. */
extern GxJudgedTerm *gx_column_dictionary(GxSearcher *searcher, int column, GxTermBytes field,
										  size_t *count);

/* The same for a predicate, each with its verdict. */
extern GxJudgedTerm *gx_predicate_judge(const GxPredicate *predicate, GxSearcher *searcher,
										size_t *count);

/*
 * Writes a key with GX_SK_PREDICATE. Its argument is the expression as text, and its strategy the
 * number of its operands: the field, and the parameters from $2. Returns false if it is inexact.
 */
extern bool gx_predicate_write(GxInvWriter *writer, GxSearcher *searcher, const ScanKeyData *key);

/* How many terms a predicate would be evaluated for, counting each in every segment that has it. */
extern double gx_predicate_terms(Relation index, int column, GxTermBytes field);

#endif
