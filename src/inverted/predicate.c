/*
 * predicate.c
 *	  Evaluates a condition for each value in a column's dictionary, and writes those that pass.
 */
#include "postgres.h"

#include "catalog/pg_language.h"
#include "catalog/pg_opfamily.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/inverted/reader.h"
#include "inverted/class/json.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/predicate.h"
#include "scan/attempt.h"

/* To unite more lists than this takes longer than to recheck the rows. */
#define MAX_LISTS 65536

Node *
gx_predicate_parameter(int number, Oid type, Oid collation)
{
	Param *parameter = makeNode(Param);

	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = number;
	parameter->paramtype = type;
	parameter->paramtypmod = -1;
	parameter->paramcollid = collation;
	parameter->location = -1;
	return (Node *) parameter;
}

/* The keys of char(n) lack the padding, which its comparisons ignore. */
bool
gx_predicate_may_read(const GxColumn *column, Oid opno)
{
	if (column->type != BPCHAROID)
		return column->class == &gx_key_class && column->type != NUMERICOID &&
			   column->type != INTERVALOID;
	return column->class->kind == GX_INV_KEY && op_in_opfamily(opno, BPCHAR_BTREE_FAM_OID);
}

static bool
serves_an_index(Oid opno)
{
	CatCList *families = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(opno));
	bool found = families->n_members > 0;

	ReleaseSysCacheList(families);
	return found;
}

/*
 * An error is held back without a subtransaction, so the function must be one that holds nothing:
 * a pure one of PostgreSQL's own, or compiled code that indexes call on dead rows too.
 */
bool
gx_predicate_may_call(Oid function, Oid opno)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc procedure;
	bool pure, compiled;

	if (!HeapTupleIsValid(tuple))
		return false;
	procedure = (Form_pg_proc) GETSTRUCT(tuple);
	compiled = !procedure->proretset && procedure->provolatile != PROVOLATILE_VOLATILE &&
			   (procedure->prolang == INTERNALlanguageId || procedure->prolang == ClanguageId);
	pure = function < FirstGenbkiObjectId && procedure->provolatile == PROVOLATILE_IMMUTABLE;
	ReleaseSysCache(tuple);
	return compiled && (pure || serves_an_index(opno) || serves_an_index(get_negator(opno)));
}

/* The distinct terms that start with a prefix, in the segments of a view. */
typedef struct Dictionary
{
	Relation index;
	int column;
	GxInvText prefix;
	GxJudgedTerm *terms;
	size_t count; /* there is room for one more */
} Dictionary;

static void
add_segment(Dictionary *dictionary, const GxInvReader *reader)
{
	GxInvSpan span = gx_inv_find(reader, dictionary->column, dictionary->prefix, true);
	GxJudgedTerm *merged = GX_NEW(GxJudgedTerm, dictionary->count + span.count + 1);
	const GxJudgedTerm *old = dictionary->terms;
	const GxJudgedTerm *end = old + dictionary->count;
	size_t count = 0;

	for (uint32 i = 0; i < span.count; i++)
	{
		GxInvText text;
		int order = 1;

		CHECK_FOR_INTERRUPTS();
		(void) gx_inv_entry(reader, dictionary->column, span.first + i, &text);
		while (old < end && (order = gx_inv_text_compare(
								 (GxInvText){old->term.bytes, old->term.size}, text)) < 0)
			merged[count++] = *old++;
		old += order == 0;
		merged[count++] = (GxJudgedTerm){{text.bytes, text.size}};
	}
	while (old < end)
		merged[count++] = *old++;
	gx_free(dictionary->terms);
	dictionary->terms = merged;
	dictionary->count = count;
}

/* The smallest segments go first, so that the longest dictionary is copied once. */
static void
read_dictionary(const GxView *view, void *arg)
{
	Dictionary *dictionary = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	dictionary->terms = GX_NEW(GxJudgedTerm, 1);
	dictionary->count = 0;
	for (int i = view->nsegments - 1; i >= 0; i--)
		add_segment(dictionary, &readers[i]);
}

static void
count_terms(void *arg)
{
	Dictionary *dictionary = arg;
	GxView *view = gx_view_open(dictionary->index);
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	for (int i = 0; i < view->nsegments; i++)
		dictionary->count +=
			gx_inv_find(&readers[i], dictionary->column, dictionary->prefix, true).count;
	gx_view_close(view);
}

double
gx_predicate_terms(Relation index, int column, GxTermBytes field)
{
	Dictionary dictionary = {index, column, {field.bytes, field.size}};

	(void) gx_view_attempt(count_terms, &dictionary);
	return (double) dictionary.count;
}

/* A predicate, ready to run. */
typedef struct Judge
{
	const GxPredicate *predicate;
	ExprState *state;
	ExprContext *context;
	GxJudgedTerm *next;
	GxJudgedTerm *end;
} Judge;

static Judge
open_judge(const GxPredicate *predicate)
{
	Judge judge = {predicate, ExecInitExpr(predicate->expression, NULL),
				   CreateStandaloneExprContext()};

	judge.context->ecxt_param_list_info = predicate->parameters;
	return judge;
}

/* A term without bytes stands for NULL. */
static GxTermVerdict
evaluate(const Judge *judge, GxTermBytes term)
{
	const GxPredicate *predicate = judge->predicate;
	ParamExternData *value = predicate->parameters->params;
	uint32 skipped = predicate->field.size;
	bool isnull;

	value->isnull = term.bytes == NULL;
	if (!value->isnull && predicate->column->class != &gx_json_class)
		value->value = gx_key_value(predicate->column, term);
	else if (!value->isnull &&
			 !gx_json_value((GxTermBytes){(const char *) term.bytes + skipped, term.size - skipped},
							&value->value))
		return GX_TERM_UNDECIDED;
	return DatumGetBool(ExecEvalExpr(judge->state, judge->context, &isnull)) && !isnull
			   ? GX_TERM_PASSES
			   : GX_TERM_FAILS;
}

static void
judge_remaining(void *arg)
{
	Judge *judge = arg;
	MemoryContext caller = MemoryContextSwitchTo(judge->context->ecxt_per_tuple_memory);

	for (size_t judged = 0; judge->next < judge->end; judge->next++, judged++)
	{
		CHECK_FOR_INTERRUPTS();
		if (judged % 64 == 0)
			ResetExprContext(judge->context);
		judge->next->verdict = evaluate(judge, judge->next->term);
	}
	MemoryContextSwitchTo(caller);
}

GxJudgedTerm *
gx_column_dictionary(GxSearcher *searcher, int column, GxTermBytes field, size_t *count)
{
	Dictionary dictionary = {.column = column, .prefix = {field.bytes, field.size}};

	gx_searcher_read(searcher, read_dictionary, &dictionary);
	dictionary.terms[dictionary.count] = (GxJudgedTerm){0};
	*count = dictionary.count;
	return dictionary.terms;
}

GxJudgedTerm *
gx_predicate_judge(const GxPredicate *predicate, GxSearcher *searcher, size_t *count)
{
	GxJudgedTerm *terms =
		gx_column_dictionary(searcher, predicate->column->number, predicate->field, count);
	Judge judge = open_judge(predicate);

	judge.next = terms;
	judge.end = terms + *count + 1;
	while (!gx_attempt_on_values(judge_remaining, &judge))
		judge.next++->verdict = GX_TERM_UNDECIDED;
	FreeExprContext(judge.context, true);
	return terms;
}

/* A filter with a range for each run of keys that do not fail, or if inverted of those that do. */
static void
write_runs(GxInvWriter *writer, int column, const GxJudgedTerm *terms, size_t count, bool inverted)
{
	gx_inv_write_filter(writer, column, inverted ? GX_INV_NULL_OR_NOT_IN : GX_INV_IN);
	for (size_t first = 0, end; first < count; first = end + 1)
	{
		for (end = first; end < count && (terms[end].verdict == GX_TERM_FAILS) == inverted;)
			end++;
		if (end > first)
			gx_inv_write_key_range(writer, terms[first].term.bytes, terms[first].term.size,
								   terms[end - 1].term.bytes, terms[end - 1].term.size);
	}
}

/* The rows of the terms that do not fail, or if inverted all but those of the terms that do. */
static bool
write_lists(GxInvWriter *writer, int column, const GxJudgedTerm *terms, size_t count, bool inverted)
{
	size_t lists = 0;

	for (size_t i = 0; i < count; i++)
		lists += (terms[i].verdict == GX_TERM_FAILS) == inverted;
	if (lists > MAX_LISTS)
	{
		gx_inv_write_operator(writer, GX_INV_AND, 0);
		return false;
	}
	for (size_t i = 0; i < count; i++)
		if ((terms[i].verdict == GX_TERM_FAILS) == inverted)
			gx_inv_write_term(writer, column, terms[i].term.bytes, terms[i].term.size, false, 0);
	gx_inv_write_operator(writer, GX_INV_OR, (uint32) lists);
	if (inverted)
		gx_inv_write_operator(writer, GX_INV_NOT, 1);
	return true;
}

static GxPredicate
read_predicate(const GxDescription *description, const ScanKeyData *key)
{
	GxPredicate predicate = {
		&description->columns[key->sk_attno - 1], gx_varlena_key(gx_key_operand(key, 0).value),
		stringToNode(TextDatumGetCString(key->sk_argument)), makeParamList(key->sk_strategy)};

	for (int i = 0; i < predicate.parameters->numParams; i++)
		predicate.parameters->params[i] =
			(ParamExternData){gx_key_operand(key, i).value, gx_key_operand(key, i).isnull,
							  .ptype = key[1 + i].sk_subtype};

	/* Each value in turn takes the field's place. */
	predicate.parameters->params[0].ptype = key->sk_subtype;
	return predicate;
}

bool
gx_predicate_write(GxInvWriter *writer, GxSearcher *searcher, const ScanKeyData *key)
{
	GxPredicate predicate = read_predicate(searcher->description, key);
	int column = predicate.column->number;
	size_t count;
	GxJudgedTerm *terms = gx_predicate_judge(&predicate, searcher, &count);
	bool null_fails = terms[count].verdict == GX_TERM_FAILS;
	bool exact = true;

	/* A filter is exact however many keys it has, so a recheck tells nothing of hidden ones. */
	if (predicate.column->class->kind == GX_INV_KEY)
		write_runs(writer, column, terms, count, !null_fails);
	else
		exact = write_lists(writer, column, terms, count, !null_fails);
	for (size_t i = 0; i <= count; i++)
		exact &= terms[i].verdict != GX_TERM_UNDECIDED;
	gx_free(terms);
	return exact;
}
