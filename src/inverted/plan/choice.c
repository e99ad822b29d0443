/*
 * choice.c
 *	  Chooses the index whose configuration and statistics @@@ or <#> uses.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "inverted/plan/choice.h"

/* The searchable column of an index that holds an expression, or -1. */
static int
column_holding(Relation index, const GxDescription *description, const Node *expression)
{
	List *expressions = RelationGetIndexExpressions(index);
	int next = 0;

	for (int i = 0; i < description->ncolumns; i++)
	{
		AttrNumber attribute = index->rd_index->indkey.values[i];
		bool same = attribute != InvalidAttrNumber
						? IsA(expression, Var) && ((const Var *) expression)->varattno == attribute
						: equal(gx_strip_relabels(list_nth(expressions, next++)), expression);

		if (same && description->columns[i].class == &gx_text_class)
			return i;
	}
	return -1;
}

/* Whole indexes come before partial ones, and wide ones first, since they serve more queries. */
static int
compare_candidates(const ListCell *a, const ListCell *b)
{
	const GxCandidate *x = lfirst(a);
	const GxCandidate *y = lfirst(b);

	if ((x->predicate == NIL) != (y->predicate == NIL))
		return x->predicate == NIL ? -1 : 1;
	if (x->description->ncolumns != y->description->ncolumns)
		return y->description->ncolumns - x->description->ncolumns;
	return (x->index > y->index) - (x->index < y->index);
}

List *
gx_find_candidates(const GxOrigin *origin, Oid config)
{
	Relation table = table_open(origin->table, NoLock);
	List *indexes = RelationGetIndexList(table);
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid && gx_store_method(index) == &gx_inverted_method)
		{
			GxCandidate *candidate = palloc(sizeof(GxCandidate));

			candidate->index = RelationGetRelid(index);
			candidate->description = gx_describe(index);
			candidate->column = column_holding(index, candidate->description, origin->expression);
			candidate->predicate = RelationGetIndexPredicate(index);
			if (candidate->column >= 0 &&
				(!OidIsValid(config) || config == candidate->description->config))
				candidates = lappend(candidates, candidate);
		}
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	list_sort(candidates, compare_candidates);
	return candidates;
}

static char *
origin_text(const GxOrigin *origin)
{
	return deparse_expression(origin->expression,
							  deparse_context_for(get_rel_name(origin->table), origin->table),
							  false, false);
}

static __attribute__((noreturn)) void
refuse_unindexed(const char *name, const GxOrigin *origin, Oid config)
{
	char *table = DatumGetCString(DirectFunctionCall1(regclassout, origin->table));
	char *column = origin_text(origin);
	char kind = get_rel_relkind(origin->table);
	char *key = IsA(origin->expression, Var) ? column : psprintf("(%s)", column);
	char *options = "";

	if (OidIsValid(config))
		options = psprintf(" WITH (config = %s)", quote_literal_cstr(DatumGetCString(
													  DirectFunctionCall1(regconfigout, config))));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("operator %s needs a gpu index on %s of table %s", name, column, table),
			kind == RELKIND_FOREIGN_TABLE
				? errhint("Match a foreign table by gpu_websearch('english', 'words').")
				: errhint("CREATE INDEX ON %s USING gpu (%s)%s;", table, key, options));
}

static void
refuse_ambiguous(const char *name, const GxCandidate *one, const GxCandidate *other)
{
	ereport(
		ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		errmsg("operator %s has several gpu indexes to choose from", name),
		errdetail("Indexes \"%s\" and \"%s\" differ in their %s.", get_rel_name(one->index),
				  get_rel_name(other->index),
				  one->description->config != other->description->config ? "configuration"
																		 : "statistics"),
		errhint("Name one: ... %s gpu_query(%s, 'words').", name,
				quote_literal_cstr(DatumGetCString(DirectFunctionCall1(regclassout, one->index)))));
}

/* Whether two indexes of one table rank alike. A partial index yields to a whole one. */
static bool
same_statistics(const GxCandidate *best, const GxCandidate *other)
{
	if (best->predicate == NIL && other->predicate != NIL)
		return true;
	return best->description->k1 == other->description->k1 &&
		   best->description->b == other->description->b &&
		   equal(best->predicate, other->predicate);
}

const GxCandidate *
gx_choose_index(const char *name, List *origins, Oid config, bool ranks)
{
	const GxCandidate *best = NULL;
	ListCell *cell;

	foreach(cell, origins)
	{
		List *candidates = gx_find_candidates(lfirst(cell), config);
		const GxCandidate *first;
		ListCell *each;

		if (candidates == NIL)
			refuse_unindexed(name, lfirst(cell), config);
		first = linitial(candidates);
		best = best != NULL ? best : first;
		if (ranks && (first->index != best->index || first->column != best->column))
			refuse_ambiguous(name, best, first);
		foreach(each, candidates)
		{
			const GxCandidate *other = lfirst(each);

			if (other->description->config != best->description->config ||
				(ranks && !same_statistics(best, other)))
				refuse_ambiguous(name, best, other);
		}
	}
	return best;
}
