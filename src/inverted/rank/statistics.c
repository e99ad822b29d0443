/*
 * statistics.c
 *	  BM25's statistics of some indexes, fixed for a statement and summed over their leaves.
 *
 * A leaf is the index of a table, a partition or an inheritance child.
 * A statement keeps a view of each leaf from its first ranking on, so that neither
 * its own writes nor other sessions' move a score. An operator has no moment at which to close a
 * relation, so the indexes stay locked but not open; a view's segments need no more.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "inverted/rank/statistics.h"
#include "inverted/tree.h"
#include "store/access.h"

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
	int shift;	  /* what to add to a column's number in the first source, for that in this one */
	GxView *view; /* NULL unless the leaf has opened one itself */
} Leaf;

struct GxStatistics
{
	dlist_node link;
	MemoryContextCallback unlink;
	MemoryContext context; /* a child of the statement's */
	GxStatementStamp stamp;
	GxStatisticsSource *sources;
	Oid *checked; /* for each source, a role that may read it, if one has been checked */
	int nsources; /* 0 if this only holds views from the statement's start, for others to use */
	bool fixed;	  /* something has been computed from the views */
	const GxDescription *description;
	GxInvReader *readers; /* NULL until the views are open */
	int *shifts;		  /* for each reader, that of its leaf */
	int nreaders;
	int totaled; /* a column, or -1 */
	GxInvTotals totals;
	uint64 visits;
	memo_hash *memo; /* NULL at first */
	List *leaves;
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

	if (OidIsValid(table) && gx_policies_apply(table, InvalidOid))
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
new_statistics(MemoryContext statement)
{
	MemoryContext context =
		AllocSetContextCreate(statement, "gpu_index statistics", ALLOCSET_DEFAULT_SIZES);
	GxStatistics *statistics = MemoryContextAllocZero(context, sizeof(GxStatistics));

	statistics->context = context;
	statistics->stamp = gx_statement_stamp();
	return statistics;
}

/* Lets the rest of the statement find statistics, once an error cannot leave them half made. */
static GxStatistics *
publish(GxStatistics *statistics)
{
	statistics->unlink.func = unlink_statistics;
	statistics->unlink.arg = statistics;
	MemoryContextRegisterResetCallback(statistics->context, &statistics->unlink);
	dlist_push_head(&open_statistics, &statistics->link);
	return statistics;
}

/* Adds a tree's leaves, and closes it. */
static void
add_leaves(GxStatistics *statistics, GxIndexTree *tree, int shift)
{
	for (int i = 0; i < tree->nleaves; i++)
	{
		Leaf *leaf = palloc(sizeof(Leaf));

		*leaf = (Leaf){RelationGetRelid(tree->leaves[i].index), shift};
		statistics->leaves = lappend(statistics->leaves, leaf);
	}
	gx_index_tree_close(tree);
}

static GxStatistics *
make_statistics(const GxStatisticsSource *sources, int count, MemoryContext statement)
{
	GxStatistics *statistics = new_statistics(statement);
	MemoryContext caller = MemoryContextSwitchTo(statistics->context);

	statistics->nsources = count;
	statistics->sources =
		memcpy(palloc(count * sizeof(*sources)), sources, count * sizeof(*sources));
	statistics->checked = palloc0(count * sizeof(Oid));
	for (int i = 0; i < count; i++)
	{
		GxIndexTree *tree =
			gx_index_tree_open(sources[i].index, &gx_inverted_method, GX_ACCESS_NONE);
		const GxDescription *description;

		if (!sources[i].only)
			gx_tree_add_twins(tree, GX_ACCESS_NONE, false);
		description = gx_describe_tree(tree);
		if (i == 0)
			statistics->description = description;
		add_leaves(statistics, tree, sources[i].column - sources[0].column);
	}
	MemoryContextSwitchTo(caller);
	return publish(statistics);
}

/* Rechecks of concurrently updated rows, and SQL functions, run in descendant contexts. */
static bool
context_within(MemoryContext inner, MemoryContext outer)
{
	while (inner != NULL && inner != outer)
		inner = inner->parent;
	return inner != NULL;
}

/* Rankings of different columns of one index share its statistics. */
static bool
has_sources(const GxStatistics *statistics, const GxStatisticsSource *sources, int count)
{
	const GxStatisticsSource *own = statistics->sources;

	if (statistics->nsources != count)
		return false;
	for (int i = 0; i < count; i++)
		if (own[i].index != sources[i].index || own[i].only != sources[i].only ||
			own[i].column - own[0].column != sources[i].column - sources[0].column)
			return false;
	return true;
}

/* Finds a statement's statistics, and drops those that an earlier one left in its context. */
static GxStatistics *
find_statistics(const GxStatisticsSource *sources, int count, MemoryContext statement)
{
	GxStatementStamp stamp = gx_statement_stamp();
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &open_statistics)
	{
		GxStatistics *statistics = dlist_container(GxStatistics, link, iter.cur);
		MemoryContext owner = statistics->context->parent;

		if (!has_sources(statistics, sources, count) || !context_within(statement, owner))
			continue;
		if (gx_same_statement(statistics->stamp, stamp))
			return statistics;
		if (owner == statement)
			MemoryContextDelete(statistics->context);
	}
	return NULL;
}

GxStatistics *
gx_statistics(const GxStatisticsSource *sources, int count, MemoryContext statement)
{
	GxStatistics *statistics = find_statistics(sources, count, statement);

	for (int i = 0; i < count; i++)
		if (!sources[i].granted && (statistics == NULL || statistics->checked[i] != GetUserId()))
			check_access(sources[i].index);
	if (statistics == NULL)
		statistics = make_statistics(sources, count, statement);
	for (int i = 0; i < count; i++)
		if (!sources[i].granted)
			statistics->checked[i] = GetUserId();
	return statistics;
}

const GxDescription *
gx_statistics_description(const GxStatistics *statistics)
{
	return statistics->description;
}

/* The view of a leaf that the statement took as it started, or NULL. */
static GxView *
view_from_start(const GxStatistics *statistics, Oid index)
{
	dlist_iter iter;
	ListCell *cell;

	dlist_foreach(iter, &open_statistics)
	{
		const GxStatistics *held = dlist_container(GxStatistics, link, iter.cur);

		if (held->nsources > 0 || !gx_same_statement(held->stamp, statistics->stamp) ||
			!context_within(statistics->context, held->context->parent))
			continue;
		foreach(cell, held->leaves)
			if (((Leaf *) lfirst(cell))->index == index)
				return ((Leaf *) lfirst(cell))->view;
	}
	return NULL;
}

/* Opens a leaf's view, in place of any that it had. */
static GxView *
open_view(Leaf *leaf)
{
	Relation index = index_open(leaf->index, NoLock);

	if (leaf->view != NULL)
		gx_view_close(leaf->view);
	leaf->view = NULL;
	leaf->view = gx_view_open(index);
	index_close(index, NoLock);
	return leaf->view;
}

static void
open_views(GxStatistics *statistics)
{
	MemoryContext caller = MemoryContextSwitchTo(statistics->context);
	List *views = NIL;
	ListCell *leaf, *each;
	int count = 0;

	foreach(leaf, statistics->leaves)
	{
		GxView *view = view_from_start(statistics, ((Leaf *) lfirst(leaf))->index);

		view = view != NULL ? view : open_view(lfirst(leaf));
		views = lappend(views, view);
		count += view->nsegments;
	}
	statistics->readers = palloc(count * sizeof(GxInvReader));
	statistics->shifts = palloc(count * sizeof(int));
	statistics->nreaders = 0;
	statistics->totaled = -1;
	forboth(leaf, statistics->leaves, each, views)
	{
		const GxView *view = lfirst(each);
		const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

		for (int i = 0; i < view->nsegments; i++)
		{
			statistics->readers[statistics->nreaders] = readers[i];
			statistics->shifts[statistics->nreaders++] = ((Leaf *) lfirst(leaf))->shift;
		}
	}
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

/* Whether a relation is a valid gpu index. Most are tables, and cost one look-up. */
static bool
is_gpu_index(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	char kind;
	Oid method;

	if (!HeapTupleIsValid(tuple))
		return false;
	kind = ((Form_pg_class) GETSTRUCT(tuple))->relkind;
	method = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	return (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX) &&
		   method == get_index_am_oid("gpu", true) && get_index_isvalid(relation);
}

/* Takes a view of each leaf of an index. A standby runs no writes, so none is cut short. */
static void
hold_views(Oid index, MemoryContext statement)
{
	GxStatistics *statistics = new_statistics(statement);
	MemoryContext caller = MemoryContextSwitchTo(statistics->context);
	GxIndexTree *tree = gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_NONE);
	ListCell *cell;

	gx_tree_add_twins(tree, GX_ACCESS_NONE, true);
	add_leaves(statistics, tree, 0);
	foreach(cell, statistics->leaves)
		(void) open_view(lfirst(cell));
	MemoryContextSwitchTo(caller);
	(void) publish(statistics);
}

void
gx_statistics_fix(List *relations, MemoryContext statement)
{
	ListCell *cell;

	foreach(cell, relations)
		if (is_gpu_index(lfirst_oid(cell)))
			hold_views(lfirst_oid(cell), statement);
}

int
gx_statistics_column(const GxStatistics *statistics, int reader, int column)
{
	return column + statistics->shifts[reader];
}

GxInvTotals
gx_statistics_totals(GxStatistics *statistics, int column)
{
	GxInvTotals sum = {0};

	if (statistics->totaled == column)
		return statistics->totals;
	for (int i = 0; i < statistics->nreaders; i++)
	{
		GxInvTotals totals =
			gx_inv_totals(&statistics->readers[i], 1, gx_statistics_column(statistics, i, column));

		sum.rows += totals.rows;
		sum.length += totals.length;
	}
	statistics->totaled = column;
	return statistics->totals = sum;
}

uint64
gx_statistics_df(GxStatistics *statistics, int column, GxInvText term)
{
	MemoKey key = {term.bytes, term.size, column};
	MemoEntry *entry = statistics->memo != NULL ? memo_lookup(statistics->memo, key) : NULL;
	uint64 df = 0;
	bool found;

	if (entry != NULL)
		return entry->df;
	for (int i = 0; i < statistics->nreaders; i++)
		df += gx_inv_df(&statistics->readers[i], 1, gx_statistics_column(statistics, i, column),
						term.bytes, term.size);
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
