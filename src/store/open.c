/*
 * open.c
 *	  Opens an index for a function, making the checks that the planner and executor would.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "store/access.h"
#include "store/citus/catalog.h"
#include "store/name.h"
#include "store/open.h"
#include "store/policy.h"

char *
gx_relation_name(Oid relation)
{
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

static __attribute__((noreturn)) void
report_not_an_index(Oid relation)
{
	const char *name = get_rel_name(relation);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index with OID %u does not exist", relation));
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not an index", name),
			errhint("Name an index of the gpu_index extension."));
	pg_unreachable();
}

/* Opens the table before the index, as everyone else does. */
static GxLeaf
open_pair(Oid index)
{
	Oid heap = IndexGetRelation(index, true);
	GxLeaf pair = {0};

	if (OidIsValid(heap))
		pair.heap = try_relation_open(heap, AccessShareLock);
	if (pair.heap != NULL)
		pair.index = try_relation_open(index, AccessShareLock);
	if (pair.index == NULL || pair.index->rd_index == NULL ||
		pair.index->rd_index->indrelid != heap)
		report_not_an_index(index);
	return pair;
}

static void
check_method(Relation index, const GxStoreMethod *method)
{
	const GxStoreMethod *found = gx_store_method(index);

	if (found == NULL || (method != NULL && found != method))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is the wrong kind of index", RelationGetRelationName(index)),
				errdetail("This function cannot read an index that uses access method \"%s\".",
						  get_am_name(index->rd_rel->relam)));
}

/*
 * Whether the snapshot may see row versions that were already replaced when the index was built
 * over their HOT chains. It cannot if it sees the transaction that built the index.
 */
static bool
too_new_for(Relation index, Snapshot snapshot)
{
	TransactionId builder = HeapTupleHeaderGetXmin(index->rd_indextuple->t_data);

	if (!index->rd_index->indcheckxmin)
		return false;
	if (TransactionIdIsCurrentTransactionId(builder))
		return IsolationUsesXactSnapshot() ||
			   HeapTupleHeaderGetCmin(index->rd_indextuple->t_data) >= snapshot->curcid;
	return XidInMVCCSnapshot(builder, snapshot);
}

/* By a snapshot, or if that is NULL by the latest commits. */
static bool
is_valid_for(Relation index, Snapshot snapshot)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool valid;

	InvalidateCatalogSnapshot();
	ScanKeyInit(&key, Anum_pg_index_indexrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(index)));
	scan = systable_beginscan(catalog, IndexRelidIndexId, true, snapshot, 1, &key);
	tuple = systable_getnext(scan);
	valid = tuple != NULL && ((Form_pg_index) GETSTRUCT(tuple))->indisvalid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return valid;
}

/* An index that REINDEX CONCURRENTLY has replaced since it was named is still kept up to date. */
static bool
is_just_replaced(Relation index)
{
	return !index->rd_index->indisvalid && index->rd_index->indisready &&
		   (gx_index_was_valid(RelationGetRelid(index)) ||
			is_valid_for(index, GetActiveSnapshot()));
}

/* A commit shows in the catalogs a moment before the caches hear of it. */
static bool
is_valid_in_catalog(Relation index)
{
	return is_valid_for(index, NULL);
}

static void
check_valid(Relation index)
{
	if (!index->rd_index->indisvalid && !is_valid_in_catalog(index))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("index \"%s\" is not valid", RelationGetRelationName(index)),
			index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX
				? errhint(
					  "Attach an index of each partition with ALTER INDEX ... ATTACH PARTITION.")
				: errhint("Wait for its build to finish, or REINDEX it."));
}

void
gx_check_leaf(GxLeaf leaf, GxAccess access)
{
	if (RELATION_IS_OTHER_TEMP(leaf.heap))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary tables of other sessions"));
	if (!RelationIsPermanent(leaf.heap) && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary or unlogged relations during recovery"));
	if (access == GX_ACCESS_NONE)
		return;

	if (gx_sharding_of(RelationGetRelid(leaf.heap)) != GX_UNSHARDED)
		gx_refuse_sharded(RelationGetRelid(leaf.heap));
	if (!RelationIsScannable(leaf.heap))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("materialized view \"%s\" has not been populated",
					   RelationGetRelationName(leaf.heap)),
				errhint("Use the REFRESH MATERIALIZED VIEW command."));
	if (too_new_for(leaf.index, GetActiveSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("index \"%s\" is newer than this transaction's snapshot",
					   RelationGetRelationName(leaf.index)),
				errhint("Try again in a new transaction."));
	gx_predicate_lock(leaf.heap, leaf.index, GetActiveSnapshot());
}

static int
compare_leaves(const void *a, const void *b)
{
	Oid left = RelationGetRelid(((const GxLeaf *) a)->heap);
	Oid right = RelationGetRelid(((const GxLeaf *) b)->heap);

	return (left > right) - (left < right);
}

void
gx_refuse_foreign_part(const GxIndexTree *tree, Oid table)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("index \"%s\" does not cover foreign partition \"%s\"",
				   RelationGetRelationName(tree->index), get_rel_name(table)),
			errhint("Call the function on each server."));
}

/* Opens the indexes of a partitioned table's leaf partitions. */
static void
open_leaves(GxIndexTree *tree, GxAccess access)
{
	List *tables = find_all_inheritors(RelationGetRelid(tree->heap), AccessShareLock, NULL);
	List *indexes = find_all_inheritors(RelationGetRelid(tree->index), AccessShareLock, NULL);
	ListCell *cell;

	foreach(cell, tables)
		if (access != GX_ACCESS_NONE && get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			gx_refuse_foreign_part(tree, lfirst_oid(cell));

	tree->leaves = GX_NEW(GxLeaf, list_length(indexes));
	foreach(cell, indexes)
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_INDEX &&
			list_member_oid(tables, IndexGetRelation(lfirst_oid(cell), false)))
			tree->leaves[tree->nleaves++] = open_pair(lfirst_oid(cell));
	qsort(tree->leaves, tree->nleaves, sizeof(GxLeaf), compare_leaves);
}

static bool
is_partitioned(Relation index)
{
	return index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX;
}

GxLeaf
gx_index_open(Oid index, const GxStoreMethod *method)
{
	GxLeaf named = open_pair(index);

	check_method(named.index, method);
	return named;
}

void
gx_index_close(GxLeaf pair, LOCKMODE lock)
{
	index_close(pair.index, lock);
	table_close(pair.heap, lock);
}

GxIndexTree *
gx_index_tree_open(Oid index, const GxStoreMethod *method, GxAccess access)
{
	GxLeaf named = open_pair(index);
	GxIndexTree *tree = GX_NEW_ZERO(GxIndexTree, 1);

	/*
	 * Only now, and only this one: REINDEX CONCURRENTLY can make an index, or a partition's, look
	 * invalid at any later moment, though our lock on the table keeps it up to date.
	 */
	if (access != GX_ACCESS_NONE && !is_just_replaced(named.index))
		check_valid(named.index);
	check_method(named.index, method);
	if (access != GX_ACCESS_NONE)
		gx_check_index_access(named.index);
	if (access == GX_ACCESS_WHOLE)
		gx_check_no_policies(named.index);
	if (access == GX_ACCESS_ROWS)
		tree->policy = gx_policy(RelationGetRelid(named.heap), GetUserId(), NULL);

	tree->index = named.index;
	tree->heap = named.heap;
	if (is_partitioned(named.index))
		open_leaves(tree, access);
	else
	{
		tree->leaves = GX_NEW(GxLeaf, 1);
		tree->leaves[tree->nleaves++] = named;
	}
	for (int i = 0; i < tree->nleaves; i++)
	{
		tree->leaves[i].policy = tree->policy;
		gx_check_leaf(tree->leaves[i], access);
	}
	return tree;
}

void
gx_index_tree_extend(GxIndexTree *tree, List *indexes, GxAccess access)
{
	GxLeaf *leaves = GX_NEW(GxLeaf, tree->nleaves + list_length(indexes));
	ListCell *cell;

	tree->leaves = memcpy(leaves, tree->leaves, tree->nleaves * sizeof(GxLeaf));
	foreach(cell, indexes)
	{
		leaves[tree->nleaves] = open_pair(lfirst_oid(cell));
		leaves[tree->nleaves].policy = tree->policy;
		gx_check_leaf(leaves[tree->nleaves++], access);
	}
	qsort(leaves, tree->nleaves, sizeof(GxLeaf), compare_leaves);
}

void
gx_index_tree_close(GxIndexTree *tree)
{
	for (int i = 0; i < tree->nleaves; i++)
		if (tree->leaves[i].index != tree->index)
			gx_index_close(tree->leaves[i], NoLock);
	gx_index_close((GxLeaf){tree->index, tree->heap}, NoLock);
}
