/*
 * statistics.c
 *	  BM25's statistics of the rows that a statement sees, summed over some indexes.
 *
 * They depend only on the snapshot, so all of a statement's rankings share them, and its own writes
 * move no score. inverted/statistics/ does the counting.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "inverted/rank/statistics.h"
#include "inverted/statistics/corpus.h"
#include "store/access.h"
#include "store/context.h"
#include "store/open.h"

/* A statement that has counted this many groups, for a batch or a join, goes on to remember them.
 */
#define GROUPS_BEFORE_MEMO 64
#define MEMO_GROUPS (1 << 20)

typedef struct MemoEntry
{
	GxId key;
	uint64 df;
	char status;
} MemoEntry;

#define SH_PREFIX memo
#define SH_ELEMENT_TYPE MemoEntry
#define SH_KEY_TYPE GxId
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key).low)
#define SH_EQUAL(table, a, b) gx_id_equal(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct GxStatistics
{
	dlist_node link;
	MemoryContextCallback unlink;
	MemoryContext context; /* a child of the statement's */
	GxStatementStamp stamp;
	GxStatisticsSource *sources;
	GxPolicy **policies; /* of each source, or NULL */
	bool follow_settings;
	GxCorpus **corpora;
	Oid *checked; /* for each source, a role that may read it, if one has been checked */
	int nsources;
	uint32 totaled; /* a bit for each column */
	GxInvTotals totals[GX_INV_MAX_COLUMNS];
	uint64 counted;
	memo_hash *memo; /* NULL at first */
};

GX_STATIC_ASSERT(GX_INV_MAX_COLUMNS <= 32);

/* Those of all running statements. */
static dlist_head open_statistics = DLIST_STATIC_INIT(open_statistics);

int
gx_first_text_column(const GxDescription *description, Oid index)
{
	int column = gx_find_column(description, &gx_text_class);

	if (column < 0)
		column = gx_find_column(description, &gx_tsvector_class);
	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("index \"%s\" has no searchable text column", get_rel_name(index)));
	return column;
}

const GxColumn *
gx_searchable_column(Relation index, const GxDescription *description, const char *name)
{
	const GxColumn *column =
		name != NULL && *name != '\0'
			? gx_column_named(index, description, name)
			: &description->columns[gx_first_text_column(description, RelationGetRelid(index))];

	if (!OidIsValid(column->config))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("column \"%s\" of index \"%s\" is not searchable text", name,
					   RelationGetRelationName(index)));
	return column;
}

Oid
gx_text_index_config(Oid index, const char *name)
{
	GxLeaf named = gx_index_open(index, &gx_inverted_method);
	const GxDescription *description = gx_describe(named.index);
	const GxColumn *column = gx_searchable_column(named.index, description, name);

	gx_index_close(named, NoLock);
	for (int i = 0; name == NULL && i < description->ncolumns; i++)
		if (description->columns[i].class == column->class &&
			description->columns[i].config != column->config)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
					errmsg("the columns of index \"%s\" differ in their configuration",
						   get_rel_name(index)),
					errhint("Name one: gpu_query('index', 'words', 'column')."));
	return column->config;
}

/* Raises an error unless the user may read the index's columns. */
static void
check_access(Oid index)
{
	gx_index_tree_close(gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_ROWS));
}

static void
unlink_statistics(void *arg)
{
	dlist_delete(&((GxStatistics *) arg)->link);
}

static GxStatistics *
make_statistics(const GxStatisticsSource *sources, GxPolicy **policies, int count,
				MemoryContext statement)
{
	MemoryContext context =
		AllocSetContextCreate(statement, "gpu_index statistics", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	GxStatistics *statistics = palloc0(sizeof(GxStatistics));

	statistics->context = context;
	statistics->stamp = gx_statement_stamp();
	statistics->nsources = count;
	statistics->sources =
		memcpy(palloc(count * sizeof(*sources)), sources, count * sizeof(*sources));
	statistics->policies =
		memcpy(palloc(count * sizeof(GxPolicy *)), policies, count * sizeof(GxPolicy *));
	statistics->checked = palloc0(count * sizeof(Oid));
	statistics->corpora = palloc(count * sizeof(GxCorpus *));
	for (int i = 0; i < count; i++)
		statistics->corpora[i] =
			gx_corpus_open(&sources[i], policies[i], sources[i].column - sources[0].column);
	MemoryContextSwitchTo(caller);

	/* The rest of the statement finds them only now that an error cannot leave them half made. */
	gx_on_reset(context, &statistics->unlink, unlink_statistics, statistics);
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

/* Rankings of different columns of one index share its statistics. */
static bool
has_sources(const GxStatistics *statistics, const GxStatisticsSource *sources, GxPolicy **policies,
			int count)
{
	const GxStatisticsSource *own = statistics->sources;

	if (statistics->nsources != count)
		return false;
	for (int i = 0; i < count; i++)
		if (own[i].index != sources[i].index || own[i].only != sources[i].only ||
			statistics->policies[i] != policies[i] ||
			own[i].column - own[0].column != sources[i].column - sources[0].column)
			return false;
	return true;
}

/* Finds a statement's statistics, and drops those that an earlier one left in its context. */
static GxStatistics *
find_statistics(const GxStatisticsSource *sources, GxPolicy **policies, int count,
				MemoryContext statement)
{
	GxStatementStamp stamp = gx_statement_stamp();
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &open_statistics)
	{
		GxStatistics *statistics = dlist_container(GxStatistics, link, iter.cur);
		MemoryContext owner = statistics->context->parent;

		if (!has_sources(statistics, sources, policies, count) || !context_within(statement, owner))
			continue;
		if (gx_same_statement(statistics->stamp, stamp))
			return statistics;
		if (owner == statement && !gx_same_snapshot(statistics->stamp, stamp))
			MemoryContextDelete(statistics->context);
	}
	return NULL;
}

/*
 * A source that is not granted may be named in an expression of PL/pgSQL, whose context outlasts
 * changes of the settings that a policy reads. So that gets a policy of its own.
 */
static GxPolicy *
policy_of(const GxStatisticsSource *source, MemoryContext statement, bool *own)
{
	Oid table;

	if (source->granted)
		return gx_policy(source->table, source->reader, statement);
	table = IndexGetRelation(source->index, true);
	if (!OidIsValid(table) || !gx_policies_apply(table, GetUserId()))
		return NULL;
	*own = true;
	return gx_policy(table, GetUserId(), NULL);
}

GxStatistics *
gx_statistics(const GxStatisticsSource *sources, int count, MemoryContext statement)
{
	GxPolicy **policies = palloc(count * sizeof(GxPolicy *));
	GxStatistics *statistics;
	bool own = false;

	for (int i = 0; i < count; i++)
		policies[i] = policy_of(&sources[i], statement, &own);
	statistics = own ? NULL : find_statistics(sources, policies, count, statement);
	for (int i = 0; i < count; i++)
		if (!sources[i].granted && (statistics == NULL || statistics->checked[i] != GetUserId()))
			check_access(sources[i].index);
	if (statistics == NULL)
		statistics =
			make_statistics(sources, policies, count, own ? CurrentMemoryContext : statement);
	statistics->follow_settings |= own;
	for (int i = 0; i < count; i++)
		if (!sources[i].granted)
			statistics->checked[i] = GetUserId();
	return statistics;
}

GxStatistics *
gx_tree_statistics(const GxIndexTree *tree, MemoryContext statement)
{
	GxStatisticsSource source = {RelationGetRelid(tree->index)};
	GxPolicy *policy = tree->policy;
	GxStatistics *statistics = find_statistics(&source, &policy, 1, statement);

	if (statistics != NULL)
		return statistics;
	return make_statistics(&source, &policy, 1, policy != NULL ? policy->context : statement);
}

bool
gx_statistics_follow_settings(const GxStatistics *statistics)
{
	return statistics->follow_settings;
}

const GxDescription *
gx_statistics_description(const GxStatistics *statistics)
{
	return gx_corpus_description(statistics->corpora[0]);
}

GxInvTotals
gx_statistics_totals(GxStatistics *statistics, int column)
{
	GxInvTotals sum = {0};

	if ((statistics->totaled >> column & 1) != 0)
		return statistics->totals[column];
	for (int i = 0; i < statistics->nsources; i++)
		gx_corpus_totals(statistics->corpora[i], column, &sum);
	statistics->totaled |= 1u << column;
	return statistics->totals[column] = sum;
}

static void
count_afresh(GxStatistics *statistics, const GxTermGroup *groups, uint32 count, uint64 *dfs)
{
	memset(dfs, 0, count * sizeof(uint64));
	for (int i = 0; count > 0 && i < statistics->nsources; i++)
		gx_corpus_count(statistics->corpora[i], groups, count, dfs);
}

/* Counts the distinct groups that the memo lacks, and enters them. */
static void
fill_memo(GxStatistics *statistics, const GxTermGroup *groups, const GxId *keys, uint32 count)
{
	MemoryContext outer = gx_scratch_begin();
	memo_hash *seen = memo_create(CurrentMemoryContext, count, NULL);
	GxTermGroup *missing = GX_NEW(GxTermGroup, count);
	GxId *missing_keys = GX_NEW(GxId, count);
	uint64 *dfs = GX_NEW(uint64, count);
	uint32 nmissing = 0;
	bool found;

	for (uint32 i = 0; i < count; i++)
	{
		if (memo_lookup(statistics->memo, keys[i]) != NULL)
			continue;
		(void) memo_insert(seen, keys[i], &found);
		missing[nmissing] = groups[i];
		missing_keys[nmissing] = keys[i];
		nmissing += !found;
	}
	count_afresh(statistics, missing, nmissing, dfs);
	for (uint32 i = 0; i < nmissing; i++)
		memo_insert(statistics->memo, missing_keys[i], &found)->df = dfs[i];
	gx_scratch_end(outer);
}

static bool
recall(const GxStatistics *statistics, const GxId *keys, uint32 count, uint64 *dfs)
{
	for (uint32 i = 0; i < count; i++)
	{
		const MemoEntry *entry = memo_lookup(statistics->memo, keys[i]);

		if (entry == NULL)
			return false;
		dfs[i] = entry->df;
	}
	return true;
}

void
gx_statistics_count(GxStatistics *statistics, const GxTermGroup *groups, uint32 count, uint64 *dfs)
{
	GxId *keys;

	if ((statistics->counted += count) <= GROUPS_BEFORE_MEMO)
	{
		count_afresh(statistics, groups, count, dfs);
		return;
	}
	if (statistics->memo == NULL)
		statistics->memo = memo_create(statistics->context, 1024, NULL);
	keys = GX_NEW(GxId, count);
	for (uint32 i = 0; i < count; i++)
		keys[i] = gx_term_group_id(&groups[i], 0);
	while (!recall(statistics, keys, count, dfs))
	{
		if (statistics->memo->members > MEMO_GROUPS)
			memo_reset(statistics->memo);
		fill_memo(statistics, groups, keys, count);
	}
	gx_free(keys);
}
