/*
 * ledger.c
 *	  Sums over the partitions of an index, which a backend keeps between statements.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "inverted/statistics/ledger.h"
#include "store/context.h"

/* A backend keeps so many ledgers, and each starts afresh when its sums take so many bytes. */
#define MAX_LEDGERS 16
#define MAX_BYTES ((size_t) 16 << 20)

typedef struct Sum
{
	GxId key;
	uint64 counted_at;
	uint64 sum;
	uint64 shares[FLEXIBLE_ARRAY_MEMBER];
} Sum;

struct GxLedger
{
	dlist_node node;
	MemoryContext context;
	Oid index;
	List *parents; /* the partitioned tables and indexes */
	bool outdated; /* the list of partitions may be */
	uint64 listing;
	GxLedgerPart *partitions; /* by table */
	int npartitions;
	bool disturbed; /* a partition has been invalidated since the watch advanced */
	uint64 reader;
	GxWatch watch;
	uint64 clock;	   /* grows as the watch advances */
	uint64 changed_at; /* the latest of the partitions' */
	HTAB *sums;		   /* NULL at first */
};

static dlist_head ledgers = DLIST_STATIC_INIT(ledgers); /* the latest used first */

/* A partition starts with its table's OID. */
static GxLedgerPart *
find_partition(const GxLedger *ledger, Oid table)
{
	return ledger->npartitions == 0 ? NULL
									: bsearch(&table, ledger->partitions, ledger->npartitions,
											  sizeof(GxLedgerPart), oid_cmp);
}

/* TRUNCATE and the like give a table a new file, whose pages the watch would not know. */
static void
note_invalidation(Datum arg, Oid relation)
{
	dlist_iter iter;

	dlist_foreach(iter, &ledgers)
	{
		GxLedger *ledger = dlist_container(GxLedger, node, iter.cur);
		GxLedgerPart *partition = find_partition(ledger, relation);

		ledger->outdated |= !OidIsValid(relation) || list_member_oid(ledger->parents, relation);
		if (partition != NULL)
		{
			partition->invalidated = true;
			ledger->disturbed = true;
		}
	}
}

static void
list_partitions(GxLedger *ledger, Oid index, Oid table, GxBuffer *found)
{
	bool detaching = false;
	List *tables;
	ListCell *cell;

	check_stack_depth();
	ledger->parents = lappend_oid(lappend_oid(ledger->parents, index), table);
	tables = find_inheritance_children_extended(table, true, NoLock, &detaching, NULL);

	/* Snapshots differ on a partition that is being detached. An invalid index may yet gain one. */
	ledger->outdated |= detaching || (index == ledger->index && !get_index_isvalid(index));
	foreach(cell, find_inheritance_children(index, NoLock))
	{
		GxLedgerPart child = {IndexGetRelation(lfirst_oid(cell), true), lfirst_oid(cell), index,
							  .vocabulary.owner = ledger->context};

		if (!list_member_oid(tables, child.table))
			continue;
		if (get_rel_relkind(child.index) == RELKIND_PARTITIONED_INDEX)
			list_partitions(ledger, child.index, child.table, found);
		else
			gx_sink_write(&found->sink, &child, sizeof(child));
	}
}

static void
fill_ledger(GxLedger *ledger, Oid table)
{
	static uint64 listings = 0;
	MemoryContext caller = MemoryContextSwitchTo(ledger->context);
	GxBuffer found;

	gx_buffer_init(&found);
	list_partitions(ledger, ledger->index, table, &found);
	MemoryContextSwitchTo(caller);
	if (found.sink.size > 0)
		qsort(found.bytes, found.sink.size / sizeof(GxLedgerPart), sizeof(GxLedgerPart), oid_cmp);
	ledger->partitions = (GxLedgerPart *) found.bytes;
	ledger->npartitions = (int) (found.sink.size / sizeof(GxLedgerPart));
	ledger->listing = ++listings;
}

static GxLedger *
make_ledger(Oid index, Oid table)
{
	static bool registered = false;
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "gpu_index ledger", ALLOCSET_DEFAULT_SIZES);
	GxLedger *ledger = MemoryContextAllocZero(context, sizeof(GxLedger));

	if (!registered)
		CacheRegisterRelcacheCallback(note_invalidation, 0);
	registered = true;
	ledger->context = context;
	ledger->index = index;
	dlist_push_head(&ledgers, &ledger->node);
	fill_ledger(ledger, table);
	return ledger;
}

/* Drops the ledgers that are too many, and this index's if a new reader cannot use it. */
static GxLedger *
find_ledger(Oid index, uint64 reader)
{
	dlist_mutable_iter iter;
	int seen = 0;

	dlist_foreach_modify(iter, &ledgers)
	{
		GxLedger *ledger = dlist_container(GxLedger, node, iter.cur);
		bool wanted = ledger->index == index;

		/* An error may have left one without a listing. */
		if (wanted && ledger->listing != 0 && (!ledger->outdated || ledger->reader == reader))
		{
			dlist_move_head(&ledgers, &ledger->node);
			return ledger;
		}
		if (wanted || ++seen == MAX_LEDGERS)
		{
			dlist_delete(&ledger->node);
			MemoryContextDelete(ledger->context);
		}
	}
	return NULL;
}

static void
advance(GxLedger *ledger)
{
	GxBuffer files;
	GxNews news;
	size_t nfiles;

	gx_buffer_init(&files);
	news = gx_watch_advance(&ledger->watch, ledger->context, ledger->npartitions,
							GetActiveSnapshot(), &files);
	if (news == GX_NEWS_NONE && !ledger->disturbed)
		return;
	nfiles = files.sink.size / sizeof(uint32);
	if (nfiles > 0)
		qsort(files.bytes, nfiles, sizeof(uint32), oid_cmp);
	ledger->disturbed = false;
	ledger->clock++;
	for (GxLedgerPart *partition = ledger->partitions;
		 partition < ledger->partitions + ledger->npartitions; partition++)
	{
		if (partition->settled && !partition->invalidated && news != GX_NEWS_UNKNOWN &&
			(nfiles == 0 ||
			 bsearch(&partition->file, files.bytes, nfiles, sizeof(uint32), oid_cmp) == NULL))
			continue;
		partition->settled = partition->invalidated = partition->vocabulary.is_current = false;
		ledger->changed_at = partition->changed_at = ledger->clock;
	}
	gx_free(files.bytes);
}

GxLedger *
gx_ledger(Oid index, Oid table, uint64 reader)
{
	GxLedger *ledger;

	/* A lock on each partition would have done this. */
	AcceptInvalidationMessages();
	ledger = find_ledger(index, reader);
	if (ledger == NULL)
		ledger = make_ledger(index, table);
	if (ledger->reader != reader)
		advance(ledger);
	ledger->reader = reader;
	return ledger;
}

GxLedgerPart *
gx_ledger_partitions(const GxLedger *ledger, int *count, uint64 *listing)
{
	*count = ledger->npartitions;
	*listing = ledger->listing;
	return ledger->partitions;
}

void
gx_ledger_note(GxLedgerPart *partition, const GxView *view, Relation heap)
{
	if (partition->settled)
		return;
	partition->file = gx_feed_file(heap);
	partition->settled = gx_table_is_settled(view, heap, GetActiveSnapshot());
}

static size_t
sum_size(const GxLedger *ledger)
{
	return offsetof(Sum, shares) + ledger->npartitions * sizeof(uint64);
}

static uint32
capacity(const GxLedger *ledger)
{
	return Max(MAX_BYTES / sum_size(ledger), 2);
}

static void
make_room(GxLedger *ledger, uint32 count)
{
	HASHCTL control = {
		.keysize = sizeof(GxId), .entrysize = sum_size(ledger), .hcxt = ledger->context};

	if (ledger->sums != NULL && hash_get_num_entries(ledger->sums) + count <= capacity(ledger))
		return;
	hash_destroy(ledger->sums);
	ledger->sums = NULL;
	ledger->sums =
		hash_create("gpu_index sums", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Sums that are being brought up to date: those with the numbers from first on. */
typedef struct Recount
{
	Sum **sums;
	uint32 first;
	uint32 count;
	GxShareCounter counter;
	void *arg;
	uint32 *numbers;
	uint64 *shares;
} Recount;

static void
recount_partition(const GxLedger *ledger, int partition, const Recount *recount)
{
	uint32 count = 0;

	for (uint32 i = 0; i < recount->count; i++)
		if (recount->sums[i]->counted_at < ledger->partitions[partition].changed_at)
			recount->numbers[count++] = recount->first + i;
	if (count == 0)
		return;
	recount->counter(partition, recount->numbers, count, recount->shares, recount->arg);
	for (uint32 i = 0; i < count; i++)
	{
		Sum *sum = recount->sums[recount->numbers[i] - recount->first];

		sum->sum += recount->shares[i] - sum->shares[partition];
		sum->shares[partition] = recount->shares[i];
	}
}

static void
add_sums(GxLedger *ledger, const GxId *keys, const Recount *recount, uint64 *sums)
{
	bool stale = false;

	make_room(ledger, recount->count);
	for (uint32 i = 0; i < recount->count; i++)
	{
		bool found;
		Sum *sum = hash_search(ledger->sums, &keys[i], HASH_ENTER, &found);

		if (!found)
			memset(&sum->counted_at, 0, sum_size(ledger) - sizeof(GxId));
		stale |= sum->counted_at < ledger->changed_at;
		recount->sums[i] = sum;
	}
	for (int partition = 0; stale && partition < ledger->npartitions; partition++)
		recount_partition(ledger, partition, recount);
	for (uint32 i = 0; i < recount->count; i++)
	{
		recount->sums[i]->counted_at = ledger->clock;
		sums[i] += recount->sums[i]->sum;
	}
}

void
gx_ledger_add(GxLedger *ledger, const GxId *keys, uint32 count, GxShareCounter counter, void *arg,
			  uint64 *sums)
{
	uint32 most = Min(count, capacity(ledger));
	Recount recount = {GX_NEW(Sum *, most), .counter = counter, .arg = arg,
					   .numbers = GX_NEW(uint32, most), .shares = GX_NEW(uint64, most)};

	for (; recount.first < count; recount.first += recount.count)
	{
		recount.count = Min(most, count - recount.first);
		add_sums(ledger, keys + recount.first, &recount, sums + recount.first);
	}
}
