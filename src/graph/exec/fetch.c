/*
 * fetch.c
 *	  Reads from the heap the columns that a join needs beside its ids.
 *
 * Finding an edge's rows in the index and reading them takes ten times as long as a probe of a hash
 * table, and a large join meets each edge in many matches. So their columns are cached, within
 * the memory that hash joins of these tables could use.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/heap.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat.h"
#include "graph/exec/fetch.h"

#define SEEKS_BEFORE_CACHING 256
#define MOST_CACHED_ROWS 64 /* of one edge */

#define NO_RELATION GX_JOIN_MAX_TABLES

typedef struct GxRowPlace
{
	uint64 leaf : 16;
	uint64 tid : 48;
} GxRowPlace;

/* The rows of a relation that have two ends. */
typedef struct Sought
{
	GxKey ends[2];
	uint32 relation;
} Sought;

typedef struct CacheEntry
{
	Sought sought;
	NullableDatum *cells; /* the relation's columns, row after row */
	uint8 rows;
	char status;
} CacheEntry;

static inline bool
same_rows(Sought a, Sought b)
{
	return a.ends[0] == b.ends[0] && a.ends[1] == b.ends[1] && a.relation == b.relation;
}

#define SH_PREFIX cache
#define SH_ELEMENT_TYPE CacheEntry
#define SH_KEY_TYPE Sought
#define SH_KEY sought
#define SH_HASH_KEY(table, key)                                                                    \
	((uint32) gx_mix(gx_mix((key).ends[0]) + (key).ends[1] + (key).relation))
#define SH_EQUAL(table, a, b) same_rows(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* Where a column of a relation goes in the scan's tuple. */
typedef struct Output
{
	int column;
	int to;
} Output;

typedef struct Table
{
	const GxQueryInput *input;
	uint8 relation;
	List *columns; /* that any table of the relation needs: their numbers in each leaf */
	Output *outputs;
	int noutputs;
	GxLeafReader *readers;

	/* The rows of the latest seek: cells that are cached, or else places to read. */
	Sought sought;
	const NullableDatum *cells;
	GxBuffer places;
	size_t count;
	size_t next;
} Table;

struct GxFetches
{
	const GxQuery *query;
	Datum *datums;
	bool *nulls;
	MemoryContext context;
	Table tables[GX_JOIN_MAX_TABLES];

	MemoryContext cache_context;
	cache_hash *cache; /* NULL while nothing is cached */
	size_t limit;
	bool full;
	int64 uncached_seeks; /* seeks until caching starts */
	uint64 hits;
};

GxLeafReader *
gx_leaf_readers(const GxIndexTree *tree)
{
	GxLeafReader *readers = palloc(tree->nleaves * sizeof(GxLeafReader));

	for (int leaf = 0; leaf < tree->nleaves; leaf++)
		readers[leaf] = (GxLeafReader){tree->leaves[leaf].heap, CurrentMemoryContext};
	return readers;
}

void
gx_leaf_readers_end(GxLeafReader *readers, int count)
{
	for (GxLeafReader *reader = readers; reader < readers + count; reader++)
		if (reader->fetch != NULL)
		{
			ExecDropSingleTupleTableSlot(reader->slot);
			table_index_fetch_end(reader->fetch);
		}
}

TupleTableSlot *
gx_leaf_read(GxLeafReader *reader, GxTid tid, Snapshot snapshot)
{
	ItemPointerData pointer;
	bool again = false;

	if (reader->fetch == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->context);

		reader->fetch = gx_index_fetch_begin(reader->heap);
		reader->slot = table_slot_create(reader->heap, NULL);
		MemoryContextSwitchTo(caller);
	}
	if (reader->held == tid)
		return reader->slot;
	gx_tid_to_pointer(tid, &pointer);
	reader->held =
		table_index_fetch_tuple(reader->fetch, &pointer, snapshot, reader->slot, &again, NULL) ? tid
																							   : 0;
	return reader->held != 0 ? reader->slot : NULL;
}

/* The position of a column among those of a relation, to which it is added if it is new. */
static int
position_of(List **columns, List *numbers)
{
	ListCell *cell;

	foreach(cell, *columns)
		if (equal(lfirst(cell), numbers))
			return foreach_current_index(cell);
	*columns = lappend(*columns, numbers);
	return list_length(*columns) - 1;
}

GxFetches *
gx_fetches_begin(const GxQuery *query, const GxJoinSpec *spec, List *numbers, Datum *datums,
				 bool *nulls)
{
	GxFetches *fetches = palloc0(sizeof(GxFetches));
	List *columns[GX_JOIN_MAX_TABLES] = {0};

	fetches->query = query;
	fetches->datums = datums;
	fetches->nulls = nulls;
	fetches->context = CurrentMemoryContext;
	fetches->uncached_seeks = SEEKS_BEFORE_CACHING;
	for (int i = 0; i < spec->ncolumns; i++)
	{
		Table *table = &fetches->tables[spec->columns[i].subject];

		if (OidIsValid(spec->columns[i].type))
			continue;
		if (table->input == NULL)
		{
			table->relation = spec->tables[spec->columns[i].subject].relation;
			table->input = &query->inputs[table->relation];
			table->outputs = palloc(spec->ncolumns * sizeof(Output));
			table->readers = gx_leaf_readers(table->input->tree);
			table->sought.relation = NO_RELATION;
			gx_buffer_init(&table->places);
			gx_buffer_extend(&table->places, 0); /* allocates in this context, not a row's */
			fetches->limit += get_hash_memory_limit();
		}
		table->outputs[table->noutputs++] =
			(Output){position_of(&columns[table->relation], list_nth(numbers, i)), i};
	}
	for (int i = 0; i < spec->ntables; i++)
		fetches->tables[i].columns = columns[spec->tables[i].relation];
	return fetches;
}

void
gx_fetches_end(GxFetches *fetches)
{
	for (Table *table = fetches->tables; table < fetches->tables + GX_JOIN_MAX_TABLES; table++)
		if (table->input != NULL)
			gx_leaf_readers_end(table->readers, table->input->tree->nleaves);
}

/* If few of the rows were met again, the cache stays off for several times as long. */
void
gx_fetches_release(GxFetches *fetches)
{
	if (!fetches->full)
		return;
	fetches->uncached_seeks =
		fetches->hits < fetches->cache->members / 4 ? 8 * (int64) fetches->cache->members : 0;
	MemoryContextDelete(fetches->cache_context);
	fetches->cache = NULL;
	fetches->full = false;
	fetches->hits = 0;

	/* The tables' latest cells were in the cache, so no seek may find itself repeated. */
	for (int i = 0; i < GX_JOIN_MAX_TABLES; i++)
		fetches->tables[i].sought.relation = NO_RELATION;
}

/* Adds the places of a segment's rows with the ends that a table seeks. */
static void
add_places(const GxGraphKeys *keys, Table *table, int leaf, int segment)
{
	const GxGraphReader *reader = &keys->readers[segment];
	const GxPageMask *mask = gx_query_mask(table->input, leaf);
	uint32 first;
	uint32 count = gx_graph_keys_find_edge(keys, segment, table->sought.ends, &first);

	for (uint32 number = first; number < first + count; number++)
	{
		const GxGraphBlock *block = gx_graph_block(reader, number / GX_GRAPH_BLOCK_ROWS);
		GxRowPlace place = {leaf, gx_graph_block_tid(block, number % GX_GRAPH_BLOCK_ROWS)};

		if (!gx_graph_row_dead(reader, number) &&
			(mask == NULL || gx_page_mask_test(mask, place.tid) == GX_VISIBLE))
			gx_sink_write(&table->places.sink, &place, sizeof(place));
	}
}

static void
find_places(const GxFetches *fetches, Table *table)
{
	table->places.sink.size = 0;
	for (int leaf = 0; leaf < table->input->tree->nleaves; leaf++)
		for (int i = 0; i < gx_query_segment_count(table->input, leaf); i++)
			add_places(&fetches->query->keys, table, leaf, gx_query_segment(table->input, leaf, i));
	table->cells = NULL;
	table->count = table->places.sink.size / sizeof(GxRowPlace);
}

static Datum
read_column(TupleTableSlot *row, int number, bool *isnull)
{
	return number > 0 ? slot_getattr(row, number, isnull) : slot_getsysattr(row, number, isnull);
}

/* Copies the columns of a table's visible rows into the current memory context. */
static void
copy_rows(const GxFetches *fetches, Table *table, CacheEntry *entry)
{
	NullableDatum *cell = entry->cells =
		palloc(table->count * list_length(table->columns) * sizeof(NullableDatum));

	entry->rows = 0;
	for (size_t i = 0; i < table->count; i++)
	{
		GxRowPlace place = ((const GxRowPlace *) table->places.bytes)[i];
		TupleTableSlot *row =
			gx_leaf_read(&table->readers[place.leaf], place.tid, fetches->query->snapshot);

		for (int column = 0; row != NULL && column < list_length(table->columns); column++, cell++)
		{
			int number = list_nth_int(list_nth(table->columns, column), place.leaf);
			const FormData_pg_attribute *type =
				number > 0 ? TupleDescAttr(row->tts_tupleDescriptor, number - 1)
						   : SystemAttributeDefinition((AttrNumber) number);

			cell->value = read_column(row, number, &cell->isnull);
			if (!cell->isnull)
				cell->value = datumCopy(cell->value, type->attbyval, type->attlen);
		}
		entry->rows += row != NULL;
	}
}

static const CacheEntry *
add_to_cache(GxFetches *fetches, Table *table)
{
	MemoryContext caller;
	CacheEntry *entry;
	bool found;

	if (fetches->cache == NULL)
	{
		fetches->cache_context =
			AllocSetContextCreate(fetches->context, "GpuJoin rows", ALLOCSET_DEFAULT_SIZES);
		fetches->cache = cache_create(fetches->cache_context, SEEKS_BEFORE_CACHING, NULL);
	}
	entry = cache_insert(fetches->cache, table->sought, &found);
	caller = MemoryContextSwitchTo(fetches->cache_context);
	copy_rows(fetches, table, entry);
	MemoryContextSwitchTo(caller);
	fetches->full = MemoryContextMemAllocated(fetches->cache_context, false) > fetches->limit;
	return entry;
}

void
gx_fetches_seek(GxFetches *fetches, int number, GxKey source, GxKey target)
{
	Table *table = &fetches->tables[number];
	Sought sought = {{source, target}, table->relation};
	const CacheEntry *entry;

	Assert(table->input != NULL);
	table->next = 0;

	/* Matches come sorted, so the same edge is often sought many times in a row. */
	if (same_rows(sought, table->sought))
		return;
	table->sought = sought;
	entry = fetches->cache != NULL ? cache_lookup(fetches->cache, sought) : NULL;
	fetches->hits += entry != NULL;
	if (entry == NULL)
	{
		find_places(fetches, table);
		if (--fetches->uncached_seeks > 0 || fetches->full || table->count > MOST_CACHED_ROWS)
			return;
		entry = add_to_cache(fetches, table);
	}
	table->cells = entry->cells;
	table->count = entry->rows;
}

static bool
read_next(GxFetches *fetches, Table *table)
{
	while (table->next < table->count)
	{
		GxRowPlace place = ((const GxRowPlace *) table->places.bytes)[table->next++];
		TupleTableSlot *row =
			gx_leaf_read(&table->readers[place.leaf], place.tid, fetches->query->snapshot);

		if (row == NULL)
			continue;
		for (const Output *output = table->outputs; output < table->outputs + table->noutputs;
			 output++)
			fetches->datums[output->to] =
				read_column(row, list_nth_int(list_nth(table->columns, output->column), place.leaf),
							&fetches->nulls[output->to]);
		return true;
	}
	return false;
}

bool
gx_fetches_next(GxFetches *fetches, int number)
{
	Table *table = &fetches->tables[number];
	const NullableDatum *row;

	if (table->next == table->count)
		return false;
	if (table->cells == NULL)
		return read_next(fetches, table);
	row = table->cells + table->next++ * list_length(table->columns);
	for (const Output *output = table->outputs; output < table->outputs + table->noutputs; output++)
	{
		fetches->datums[output->to] = row[output->column].value;
		fetches->nulls[output->to] = row[output->column].isnull;
	}
	return true;
}
