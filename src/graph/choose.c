/*
 * choose.c
 *	  Finds the graph index that a function's argument stands for.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "graph/method.h"
#include "store/open.h"

/* Whether the catalog names gpu_graph as an index's method. Takes no lock on it. */
static bool
is_graph_index(Oid index)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result = ((Form_pg_class) GETSTRUCT(tuple))->relam == gx_graph_method_oid();
	ReleaseSysCache(tuple);
	return result;
}

/* The expression that an index column is built on, or NULL for a table's column. */
static Node *
column_expression(Relation index, int column)
{
	int position = 0;

	if (index->rd_index->indkey.values[column] != 0)
		return NULL;
	for (int before = 0; before < column; before++)
		position += index->rd_index->indkey.values[before] == 0;
	return list_nth(RelationGetIndexExpressions(index), position);
}

/* Whether two indexes give the same answers where only so many columns matter, but for direction.
 */
static bool
interchangeable(Relation a, Relation b, int columns, bool reversed)
{
	columns = Min(columns, IndexRelationGetNumberOfKeyAttributes(a));
	columns = Min(columns, IndexRelationGetNumberOfKeyAttributes(b));
	for (int column = 0; column < columns; column++)
	{
		int twin = reversed && column <= GX_TARGET ? GX_TARGET - column : column;

		if (twin >= columns ||
			a->rd_index->indkey.values[column] != b->rd_index->indkey.values[twin] ||
			!equal(column_expression(a, column), column_expression(b, twin)))
			return false;
	}
	return gx_graph_is_bipartite(a) == gx_graph_is_bipartite(b);
}

static void
report_no_index(Relation table, const char *partial)
{
	const char *name = RelationGetRelationName(table);

	if (partial != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("table \"%s\" has only partial gpu_graph indexes", name),
				errhint("Name one, such as %s, to match within its rows.",
						quote_literal_cstr(partial)));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" has no valid gpu_graph index", name),
			errhint("Run CREATE INDEX ON %s USING gpu_graph (source, target) for edges, or "
					"(id, label) for vertices.",
					gx_relation_name(RelationGetRelid(table))));
}

/* How far an index is from having the wanted number of columns. Too few is worst. */
static int
misfit(Relation index, int wanted)
{
	int columns = IndexRelationGetNumberOfKeyAttributes(index);

	return columns >= wanted ? columns - wanted : GX_GRAPH_COLUMNS + wanted - columns;
}

/*
 * Leaves out the indexes that are another's with its ends exchanged. A table's edges lead from the
 * column that comes first in it, which unlike the indexes' ages is the same after a restore.
 */
static List *
without_reversed(List *indexes)
{
	List *kept = list_copy(indexes);
	ListCell *one;
	ListCell *other;

	foreach(one, indexes)
		foreach(other, indexes)
		{
			const int16 *columns = ((Relation) lfirst(other))->rd_index->indkey.values;

			if (one != other && interchangeable(lfirst(one), lfirst(other), GX_TARGET + 1, true) &&
				columns[GX_SOURCE] > columns[GX_TARGET])
				kept = list_delete_ptr(kept, lfirst(other));
		}
	return kept;
}

/* The best of several indexes, which must all describe the same graph. */
static Relation
best_index(Relation table, List *indexes, int wanted)
{
	Relation best = linitial(indexes);
	ListCell *cell;

	foreach(cell, indexes)
		if (misfit(lfirst(cell), wanted) < misfit(best, wanted))
			best = lfirst(cell);
	foreach(cell, indexes)
		if (lfirst(cell) != best && misfit(lfirst(cell), wanted) < GX_GRAPH_COLUMNS &&
			!interchangeable(best, lfirst(cell), wanted, false))
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
					errmsg("table \"%s\" has several gpu_graph indexes that differ",
						   RelationGetRelationName(table)),
					errhint("Name an index in place of the table, such as %s or %s.",
							quote_literal_cstr(gx_relation_name(RelationGetRelid(best))),
							quote_literal_cstr(
								gx_relation_name(RelationGetRelid((Relation) lfirst(cell))))));
	return best;
}

int
gx_graph_included_column(Relation index, const char *name)
{
	AttrNumber number = get_attnum(index->rd_index->indrelid, name);
	int first = IndexRelationGetNumberOfKeyAttributes(index);

	for (int column = first; column < IndexRelationGetNumberOfAttributes(index); column++)
		if (index->rd_index->indkey.values[column] == number)
			return column - first;
	return -1;
}

/* Those of some indexes that include a column; or all of them, if none does or it is NULL. */
static List *
indexes_including(List *indexes, const char *name)
{
	List *including = NIL;
	ListCell *cell;

	foreach(cell, name != NULL ? indexes : NIL)
		if (gx_graph_included_column(lfirst(cell), name) >= 0)
			including = lappend(including, lfirst(cell));
	return including != NIL ? including : indexes;
}

static Oid
index_of_table(Relation table, int wanted, const char *included)
{
	const char *partial = NULL;
	List *indexes = NIL;
	ListCell *cell;
	Oid chosen;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index;

		if (!is_graph_index(lfirst_oid(cell)))
			continue;
		index = index_open(lfirst_oid(cell), AccessShareLock);
		if (index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL)
		{
			indexes = lappend(indexes, index);
			continue;
		}
		if (index->rd_index->indisvalid)
			partial = gx_relation_name(lfirst_oid(cell));
		index_close(index, AccessShareLock);
	}
	if (indexes == NIL)
		report_no_index(table, partial);
	chosen = RelationGetRelid(
		best_index(table, indexes_including(without_reversed(indexes), included), wanted));
	foreach(cell, indexes)
		index_close(lfirst(cell), NoLock);
	return chosen;
}

/* An index covers one table, while a query on the table would also read its children. */
static void
refuse_inheritance(Relation table)
{
	if (table->rd_rel->relkind == RELKIND_RELATION && table->rd_rel->relhassubclass &&
		find_inheritance_children(RelationGetRelid(table), NoLock) != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" has inheritance children", RelationGetRelationName(table)),
				errdetail("Its indexes do not hold their rows."),
				errhint("Use declarative partitioning."));
}

GxIndexTree *
gx_graph_index_open(Oid relation, int columns, const char *included)
{
	char kind = get_rel_relkind(relation);

	if (kind == '\0')
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relation));
	if (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW || kind == RELKIND_PARTITIONED_TABLE)
	{
		Relation table = relation_open(relation, AccessShareLock);

		refuse_inheritance(table);
		relation = index_of_table(table, columns, included);
		relation_close(table, NoLock);
	}
	else if (kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or an index", get_rel_name(relation)),
				errhint("Name a table that has a gpu_graph index, or that index."));
	return gx_index_tree_open(relation, &gx_graph_method, GX_ACCESS_ROWS);
}
