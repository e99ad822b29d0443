/*
 * statistics.c
 *	  BM25's statistics of an index, fixed for a statement and summed over partitions.
 *
 * A statement keeps a view of each partition's index from its first ranking on, so that neither
 * its own writes nor other sessions' move a score. An operator has no moment at which to close a
 * relation, so the indexes stay locked but not open; a view's segments need no more.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "inverted/rank/statistics.h"

/*
 * A look-up visits every segment. A statement that has made this many visits, for a batch, a
 * lateral join or many partitions, goes on to remember up to so many frequencies.
 */
#define VISITS_BEFORE_MEMO 256
#define MEMO_TERMS (1 << 18)

typedef struct MemoKey
{
	const uint8 *bytes;
	uint32 size;
	int column;
} MemoKey;

typedef struct MemoEntry
{
	MemoKey key;
	uint64 df;
	uint32 hash;
	char status;
} MemoEntry;

#define SH_PREFIX memo
#define SH_ELEMENT_TYPE MemoEntry
#define SH_KEY_TYPE MemoKey
#define SH_KEY key
#define SH_HASH_KEY(table, key) (hash_bytes((key).bytes, (int) (key).size) + (key).column)
#define SH_EQUAL(table, a, b)                                                                      \
	((a).size == (b).size && (a).column == (b).column &&                                           \
	 memcmp((a).bytes, (b).bytes, (a).size) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) ((entry)->hash)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Leaf
{
	Oid index;
	GxView *view;
} Leaf;

struct GxStatistics
{
	dlist_node link;
	MemoryContextCallback unlink;
	MemoryContext context; /* a child of the statement's */
	GxStatementStamp stamp;
	Oid index;
	Oid reader; /* a role that may read the table, if one has been checked */
	bool fixed; /* something has been computed from the views */
	const GxDescription *description;
	GxInvReader *readers; /* NULL until the views are open */
	int nreaders;
	int totaled; /* a column, or -1 */
	GxInvTotals totals;
	uint64 visits;
	memo_hash *memo; /* NULL at first */
	int nleaves;
	Leaf leaves[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct Reading
{
	GxStatistics *statistics;
	GxStatisticsBody body;
	void *arg;
} Reading;

/* Those of all running statements. */
static dlist_head open_statistics = DLIST_STATIC_INIT(open_statistics);

GxStatementStamp
gx_statement_stamp(void)
{
	GxStatementStamp stamp = {0};

	if (ActiveSnapshotSet())
	{
		Snapshot snapshot = GetActiveSnapshot();

		stamp.xmin = snapshot->xmin;
		stamp.xmax = snapshot->xmax;
		stamp.command = snapshot->curcid;
	}
	return stamp;
}

void
gx_refuse_row_security(Oid table)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot rank table \"%s\" by BM25 under row-level security", get_rel_name(table)),
		errdetail("Scores would reveal how many hidden rows hold each word."),
		errhint("Rank with ts_rank, which reads only the row itself, or give each tenant a "
				"partition and query that."));
}

int
gx_first_text_column(const GxDescription *description, Oid index)
{
	int column = gx_find_column(description, &gx_text_class);

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" has no searchable text column", get_rel_name(index)));
	return column;
}

Oid
gx_text_index_config(Oid index)
{
	GxIndexTree *tree = gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_NONE);
	const GxDescription *description = gx_describe(tree->index);

	gx_index_tree_close(tree);
	return description->columns[gx_first_text_column(description, index)].config;
}

void
gx_check_no_row_security(Oid index)
{
	Oid table = IndexGetRelation(index, true);

	if (OidIsValid(table) && check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		gx_refuse_row_security(table);
}

/* Raises an error unless the user may read every row of the index's columns. */
static void
check_access(Oid index)
{
	gx_check_no_row_security(index);
	gx_index_tree_close(gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_ROWS));
}

static void
unlink_statistics(void *arg)
{
	dlist_delete(&((GxStatistics *) arg)->link);
}

static GxStatistics *
make_statistics(Oid index, MemoryContext statement, GxStatementStamp stamp)
{
	GxIndexTree *tree = gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_NONE);
	MemoryContext context =
		AllocSetContextCreate(statement, "gpu_index statistics", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GxStatistics *statistics =
		palloc0(offsetof(GxStatistics, leaves) + tree->nleaves * sizeof(Leaf));

	statistics->context = context;
	statistics->stamp = stamp;
	statistics->index = index;
	statistics->description = gx_describe_tree(tree);
	statistics->nleaves = tree->nleaves;
	for (int i = 0; i < tree->nleaves; i++)
		statistics->leaves[i].index = RelationGetRelid(tree->leaves[i].index);
	MemoryContextSwitchTo(caller);
	gx_index_tree_close(tree);

	statistics->unlink.func = unlink_statistics;
	statistics->unlink.arg = statistics;
	MemoryContextRegisterResetCallback(context, &statistics->unlink);
	dlist_push_head(&open_statistics, &statistics->link);
	return statistics;
}

/* Rechecks of concurrently updated rows, and SQL functions, run in descendant contexts. */
static bool
context_within(MemoryContext inner, MemoryContext outer)
{
	while (inner != NULL && inner != outer)
		inner = inner->parent;
	return inner != NULL;
}

/* Finds a statement's statistics, and drops those that an earlier one left in its context. */
static GxStatistics *
find_statistics(Oid index, MemoryContext statement, GxStatementStamp stamp)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &open_statistics)
	{
		GxStatistics *statistics = dlist_container(GxStatistics, link, iter.cur);
		MemoryContext owner = statistics->context->parent;

		if (statistics->index != index || !context_within(statement, owner))
			continue;
		if (gx_same_statement(statistics->stamp, stamp))
			return statistics;
		if (owner == statement)
			MemoryContextDelete(statistics->context);
	}
	return NULL;
}

GxStatistics *
gx_statistics(const GxStatisticsSource *source, MemoryContext statement)
{
	GxStatementStamp stamp = gx_statement_stamp();
	GxStatistics *statistics = find_statistics(source->index, statement, stamp);
	bool check = !source->granted && (statistics == NULL || statistics->reader != GetUserId());

	if (check)
		check_access(source->index);
	if (statistics == NULL)
		statistics = make_statistics(source->index, statement, stamp);
	if (check)
		statistics->reader = GetUserId();
	return statistics;
}

const GxDescription *
gx_statistics_description(const GxStatistics *statistics)
{
	return statistics->description;
}

/* Opens a view of each partition, in place of any that it had. */
static void
open_views(GxStatistics *statistics)
{
	MemoryContext caller = MemoryContextSwitchTo(statistics->context);
	GxInvReader *readers;
	int count = 0;

	for (int i = 0; i < statistics->nleaves; i++)
	{
		Leaf *leaf = &statistics->leaves[i];
		Relation index = index_open(leaf->index, NoLock);

		if (leaf->view != NULL)
			gx_view_close(leaf->view);
		leaf->view = NULL;
		leaf->view = gx_view_open(index);
		index_close(index, NoLock);
		count += leaf->view->nsegments;
	}
	readers = palloc(count * sizeof(GxInvReader));
	count = 0;
	for (int i = 0; i < statistics->nleaves; i++)
	{
		const GxView *view = statistics->leaves[i].view;

		memcpy(readers + count, gx_inv_open(view->segments, view->nsegments),
			   view->nsegments * sizeof(GxInvReader));
		count += view->nsegments;
	}
	statistics->totaled = -1;
	statistics->readers = readers;
	statistics->nreaders = count;
	MemoryContextSwitchTo(caller);
}

static void
read_new_views(void *arg)
{
	Reading *reading = arg;

	open_views(reading->statistics);
	reading->body(reading->statistics->readers, reading->statistics->nreaders, reading->arg);
}

void
gx_statistics_read(GxStatistics *statistics, GxStatisticsBody body, void *arg)
{
	Reading reading = {statistics, body, arg};

	if (statistics->fixed)
		body(statistics->readers, statistics->nreaders, arg);
	while (!statistics->fixed)
		statistics->fixed = gx_view_attempt(read_new_views, &reading);
}

static void
read_nothing(const GxInvReader *readers, int count, void *arg)
{
}

void
gx_statistics_fix(Oid index, MemoryContext statement)
{
	GxStatisticsSource source = {.index = index, .granted = true};

	gx_statistics_read(gx_statistics(&source, statement), read_nothing, NULL);
}

GxInvTotals
gx_statistics_totals(GxStatistics *statistics, int column)
{
	if (statistics->totaled != column)
		statistics->totals = gx_inv_totals(statistics->readers, statistics->nreaders, column);
	statistics->totaled = column;
	return statistics->totals;
}

uint64
gx_statistics_df(GxStatistics *statistics, int column, GxInvText term)
{
	MemoKey key = {term.bytes, term.size, column};
	MemoEntry *entry = statistics->memo != NULL ? memo_lookup(statistics->memo, key) : NULL;
	uint64 df;
	bool found;

	if (entry != NULL)
		return entry->df;
	df = gx_inv_df(statistics->readers, statistics->nreaders, column, term.bytes, term.size);
	statistics->visits += statistics->nreaders;
	if (statistics->memo == NULL && statistics->fixed && statistics->visits > VISITS_BEFORE_MEMO)
		statistics->memo = memo_create(statistics->context, 1024, NULL);
	if (statistics->memo != NULL && statistics->memo->members < MEMO_TERMS)
	{
		key.bytes =
			memcpy(MemoryContextAlloc(statistics->context, term.size), term.bytes, term.size);
		memo_insert(statistics->memo, key, &found)->df = df;
	}
	return df;
}
