/*
 * rows.c
 *	  Has PostgreSQL find the rows that pass a policy: all of them, as masks, or those among a few.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "store/context.h"
#include "store/policy/query.h"
#include "store/shared.h"
#include "store/visibility/rowset.h"
#include "store/visibility/state.h"

typedef struct Leaf
{
	Oid table;
	GxRowSet rows;
	GxPageMask *mask; /* once the rows have been turned into it */
} Leaf;

/* The rows that a policy's query has returned. */
typedef struct GxPolicyRows
{
	GxHeld held;
	GxId occasion;
	HTAB *leaves;
	Leaf *latest;
	GxId seed;
	GxId digest; /* a sum, since the rows come in any order */
} GxPolicyRows;

/* To start a query, and to scan a page, take about as long as to fetch so many rows. */
#define FETCHES_PER_QUERY 20
#define FETCHES_PER_PAGE 4

/* A function may be called for each row of a query, so the rows of so many policies are kept. */
#define KEPT_ROWS 4

static MemoryContext keeper = NULL; /* holds them, until the transaction ends */
static GxPolicyRows *kept[KEPT_ROWS];
static int nkept = 0;

static Leaf *
find_leaf(HTAB *leaves, Oid table)
{
	bool found;
	Leaf *leaf = hash_search(leaves, &table, HASH_ENTER, &found);

	if (!found)
	{
		leaf->mask = NULL;
		gx_row_set_init(&leaf->rows);
	}
	return leaf;
}

static void
take_row(TupleTableSlot *row, void *arg)
{
	GxPolicyRows *collection = arg;
	Oid table = DatumGetObjectId(row->tts_values[0]);
	GxTid tid = gx_tid_from_pointer((ItemPointer) DatumGetPointer(row->tts_values[1]));
	GxId digest = gx_id_extend(gx_id_extend(collection->seed, table), tid);

	/* A foreign partition has no index, and its TIDs are another server's. */
	if (collection->latest == NULL || collection->latest->table != table)
	{
		if (get_rel_relkind(table) == RELKIND_FOREIGN_TABLE)
			return;
		collection->latest = find_leaf(collection->leaves, table);
	}
	gx_row_set_add(&collection->latest->rows, tid);
	collection->digest.high += digest.high;
	collection->digest.low += digest.low;
}

/*
 * Names all that a stable policy can depend on. A rollback to a savepoint changes what a snapshot
 * sees, but not the snapshot.
 */
static GxId
occasion_of(const GxPolicy *policy)
{
	uint64 facts[] = {policy->table, policy->reader, GetUserId(), GetCurrentSubTransactionId(),
					  GetCurrentStatementStartTimestamp()};

	return gx_id_of_bytes(gx_id_of_bytes(gx_settings_id(), facts, sizeof(facts)), &policy->stamp,
						  sizeof(policy->stamp));
}

static GxPolicyRows *
collect_rows(const GxPolicy *policy, GxId occasion)
{
	GxPolicyRows *rows = gx_held_create(sizeof(GxPolicyRows));
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(Leaf), .hcxt = rows->held.context};

	rows->occasion = occasion;
	rows->digest = rows->seed = gx_shared()->run;
	rows->leaves =
		hash_create("gpu_index policy rows", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	gx_policy_run(policy, gx_policy_query(policy), NULL, NULL,
				  (GxRowReceiver){.context = rows->held.context, take_row, rows});
	return rows;
}

static void
forget_kept(void *arg)
{
	keeper = NULL;
	nkept = 0;
}

static GxPolicyRows *
keep(GxPolicyRows *rows)
{
	static MemoryContextCallback callback;

	if (nkept == KEPT_ROWS)
		MemoryContextDelete(keeper);
	if (keeper == NULL)
	{
		keeper = AllocSetContextCreate(TopTransactionContext, "gpu_index policies",
									   ALLOCSET_SMALL_SIZES);
		gx_on_reset(keeper, &callback, forget_kept, NULL);
	}
	gx_held_tie(&rows->held, keeper);
	return kept[nkept++] = rows;
}

static GxPolicyRows *
rows_of(GxPolicy *policy)
{
	GxPolicyRows *rows = NULL;
	GxId occasion;

	if (policy->rows != NULL)
		return policy->rows;
	occasion = occasion_of(policy);
	for (int i = 0; i < nkept; i++)
		if (gx_id_equal(kept[i]->occasion, occasion))
			rows = kept[i];
	if (rows == NULL)
		rows = keep(collect_rows(policy, occasion));
	gx_held_tie(&rows->held, policy->context);
	return policy->rows = rows;
}

const GxPageMask *
gx_policy_mask(GxPolicy *policy, Relation heap)
{
	BufferUsage before = pgBufferUsage;
	GxPolicyRows *rows = rows_of(policy);
	MemoryContext caller = MemoryContextSwitchTo(rows->held.context);
	Leaf *leaf = find_leaf(rows->leaves, RelationGetRelid(heap));

	if (leaf->mask == NULL)
		leaf->mask = gx_row_set_mask(&leaf->rows, heap);
	MemoryContextSwitchTo(caller);

	/* Whether a caller comes to need the mask can depend on hidden rows, so EXPLAIN is not told. */
	pgBufferUsage = before;
	return leaf->mask;
}

GxId
gx_policy_rows_id(GxPolicy *policy)
{
	return rows_of(policy)->digest;
}

/* The policy's query with "WHERE ctid = ANY ($1)". */
static Query *
select_by_tids(const GxPolicy *policy)
{
	Query *query = gx_policy_query(policy);
	ScalarArrayOpExpr *among = makeNode(ScalarArrayOpExpr);
	Param *tids = makeNode(Param);

	tids->paramkind = PARAM_EXTERN;
	tids->paramid = 1;
	tids->paramtype = TIDARRAYOID;
	tids->paramtypmod = -1;
	among->opno = TIDEqualOperator;
	among->opfuncid = F_TIDEQ;
	among->useOr = true;
	among->args = list_make2(copyObject(llast_node(TargetEntry, query->targetList)->expr), tids);
	query->jointree->quals = make_and_qual((Node *) among, query->jointree->quals);
	return query;
}

/* The rows of one table that a query has returned. */
typedef struct Passed
{
	Oid table;
	GxBuffer tids;
} Passed;

static void
take_passed(TupleTableSlot *row, void *arg)
{
	Passed *passed = arg;
	GxTid tid = gx_tid_from_pointer((ItemPointer) DatumGetPointer(row->tts_values[1]));

	if (DatumGetObjectId(row->tts_values[0]) == passed->table)
		gx_sink_write(&passed->tids.sink, &tid, sizeof(tid));
}

static int
compare_tids(const void *a, const void *b)
{
	return (*(const GxTid *) a > *(const GxTid *) b) - (*(const GxTid *) a < *(const GxTid *) b);
}

/* Clears the flags of the row versions that fail. */
static void
test_versions(GxPolicy *policy, Relation heap, const GxTid *versions, size_t count, bool *passes)
{
	ArrayBuildState *array = initArrayResult(TIDOID, CurrentMemoryContext, false);
	ParamListInfo parameters = makeParamList(1);
	Passed passed = {RelationGetRelid(heap)};
	ItemPointerData pointer;
	size_t npassed;

	for (size_t i = 0; i < count; i++)
	{
		if (!passes[i])
			continue;
		gx_tid_to_pointer(versions[i], &pointer);
		accumArrayResult(array, PointerGetDatum(&pointer), false, TIDOID, CurrentMemoryContext);
	}
	parameters->params[0] =
		(ParamExternData){makeArrayResult(array, CurrentMemoryContext), .ptype = TIDARRAYOID};
	gx_buffer_init(&passed.tids);
	gx_policy_run(policy, policy->by_tids == NULL ? select_by_tids(policy) : NULL, &policy->by_tids,
				  parameters,
				  (GxRowReceiver){.context = CurrentMemoryContext, take_passed, &passed});
	npassed = passed.tids.sink.size / sizeof(GxTid);
	if (npassed > 0)
		qsort(passed.tids.bytes, npassed, sizeof(GxTid), compare_tids);
	for (size_t i = 0; i < count; i++)
		passes[i] =
			passes[i] && npassed > 0 &&
			bsearch(&versions[i], passed.tids.bytes, npassed, sizeof(GxTid), compare_tids) != NULL;

	/* A subquery that is evaluated whole is so for each batch. */
	policy->spent += policy->by_tids->planTree->startup_cost;
}

void
gx_policy_rows_pass(GxPolicy *policy, const GxView *view, Relation heap, const GxTid *tids,
					size_t count, bool *passes)
{
	BufferUsage before = pgBufferUsage;
	MemoryContext outer = gx_scratch_begin();

	policy->spent += FETCHES_PER_QUERY + (double) count;
	if (policy->rows == NULL &&
		policy->spent < (double) RelationGetNumberOfBlocks(heap) * FETCHES_PER_PAGE)
	{
		GxTid *versions = GX_NEW(GxTid, count);

		gx_rows_visible(view, heap, GetActiveSnapshot(), tids, count, passes, versions);
		test_versions(policy, heap, versions, count, passes);
	}
	else
	{
		const GxPageMask *mask = gx_policy_mask(policy, heap);

		for (size_t i = 0; i < count; i++)
			passes[i] = gx_page_mask_test(mask, tids[i]) == GX_VISIBLE;
	}
	gx_scratch_end(outer);
	pgBufferUsage = before;
}
