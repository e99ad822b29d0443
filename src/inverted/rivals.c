/*
 * rivals.c
 *	  Settles how a new index stands to those that search the same text in another way.
 *
 * Two indexes are rivals if they hold the same text of the same rows, but differ in configuration
 * or in BM25's constants. The older one serves the operators. OIDs would tell their age only until
 * a REINDEX CONCURRENTLY or a restore, so rivals are numbered by their option "generation", which
 * both keep.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "inverted/describe.h"
#include "inverted/options.h"
#include "inverted/rivals.h"

static List *new_indexes;

/* A key column of an index, as its expression or as the table's column number. */
static const void *
key_of(Relation index, int column)
{
	const int16 *keys = index->rd_index->indkey.values;
	int before = 0;

	if (keys[column] != 0)
		return makeInteger(keys[column]);
	for (int i = 0; i < column; i++)
		before += keys[i] == 0;
	return list_nth(RelationGetIndexExpressions(index), before);
}

static bool
are_rivals(Relation one, Relation other)
{
	const GxDescription *x = gx_describe(one);
	const GxDescription *y = gx_describe(other);

	if (!equal(RelationGetIndexPredicate(one), RelationGetIndexPredicate(other)))
		return false;
	for (const GxColumn *a = x->columns; a < x->columns + x->ncolumns; a++)
		for (const GxColumn *b = y->columns; b < y->columns + y->ncolumns; b++)
			if (OidIsValid(a->config) && OidIsValid(b->config) &&
				(a->config != b->config || x->k1 != y->k1 || x->b != y->b) &&
				equal(key_of(one, a->number), key_of(other, b->number)))
				return true;
	return false;
}

/* If a new index has rivals, gives a generation to each of them that lacks one, and then to it. */
static void
number_rivals(const GxIndexTree *tree)
{
	List *unnumbered = NIL;
	bool rivals = false;
	int last = 0;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(tree->heap))
	{
		Relation other = index_open(lfirst_oid(cell), AccessShareLock);

		if (gx_store_method(other) == &gx_inverted_method && are_rivals(tree->index, other))
		{
			rivals = true;
			if (gx_options_generation(other) == GX_NO_GENERATION)
				unnumbered = lappend_oid(unnumbered, lfirst_oid(cell));
			else
				last = Max(last, gx_options_generation(other));
		}
		index_close(other, AccessShareLock);
	}
	if (!rivals)
		return;

	/* Several may be new in one transaction. */
	unnumbered = lappend_oid(unnumbered, RelationGetRelid(tree->index));
	list_sort(unnumbered, list_oid_cmp);
	foreach(cell, unnumbered)
	{
		last = Min(last + 1, GX_NO_GENERATION - 1);
		gx_options_write(lfirst_oid(cell), 0, "generation", psprintf("%d", last));
	}
}

/* CREATE INDEX on a partitioned table adopts a partition's index without comparing options. */
static void
refuse_adopted_rivals(const GxIndexTree *tree)
{
	const GxDescription *description = gx_describe(tree->index);

	for (const GxLeaf *leaf = tree->leaves; leaf < tree->leaves + tree->nleaves; leaf++)
		if (!gx_same_configs(gx_describe(leaf->index), description))
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("index \"%s\" would adopt \"%s\", which has another text search "
						   "configuration",
						   RelationGetRelationName(tree->index),
						   RelationGetRelationName(leaf->index)),
					errhint("Drop that index first, or index only the partitions."));
}

static void
settle(Oid index)
{
	GxIndexTree *tree = gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_NONE);

	refuse_adopted_rivals(tree);
	if (gx_options_generation(tree->index) == GX_NO_GENERATION)
		number_rivals(tree);
	gx_index_tree_close(tree);
}

static void
end_transaction(XactEvent event, void *arg)
{
	List *indexes = new_indexes;
	ListCell *cell;

	new_indexes = NIL;
	if (indexes == NIL || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach(cell, indexes)
		if (get_rel_relkind(lfirst_oid(cell)) != '\0')
			settle(lfirst_oid(cell));
	PopActiveSnapshot();
}

void
gx_note_new_index(Oid index)
{
	static bool watching = false;
	MemoryContext caller;

	/* pg_upgrade must bring over whatever there was. */
	if (IsBinaryUpgrade)
		return;
	if (!watching)
		RegisterXactCallback(end_transaction, NULL);
	watching = true;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	new_indexes = lappend_oid(new_indexes, index);
	MemoryContextSwitchTo(caller);
}
