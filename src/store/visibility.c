/*
 * visibility.c
 *	  Decides which of a view's rows a snapshot sees, reading as little of the heap as it can.
 *
 * VACUUM removes a row from the index before it marks the row's page all-visible. So the
 * visibility map holds for a view's rows if, after the map was read, the index still has the
 * view's generation.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "store/internal.h"

/* A page of the visibility map has two bits for each heap block, all-visible being the lower. */
#define MAP_PAGE_BLOCKS ((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * 4)
#define MAP_WORD_BLOCKS 32
#define MAP_VISIBLE_BITS UINT64CONST(0x5555555555555555)

#define PAGE_WORDS GX_BITMAP_WORDS(MaxHeapTuplesPerPage + 1)

/* Pages are pinned this far ahead of their use, so that their cache misses overlap. */
#define PINS_AHEAD 4

/* A row that has to be looked up in the heap. */
typedef struct Lookup
{
	GxTid tid;
	size_t place;
} Lookup;

#define ST_SORT sort_lookups
#define ST_ELEMENT_TYPE Lookup
#define ST_COMPARE(a, b) (((a)->tid > (b)->tid) - ((a)->tid < (b)->tid))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Reads heap pages for one snapshot. */
typedef struct HeapReader
{
	Relation heap;
	Snapshot snapshot;
	BufferAccessStrategy strategy;
	Buffer buffer;
	bool serializable;
	TransactionId seen_xmin; /* another transaction, whose inserts the snapshot sees */
} HeapReader;

void
gx_predicate_lock(Relation heap, Relation index, Snapshot snapshot)
{
	PredicateLockRelation(heap, snapshot);
	PredicateLockRelation(index, snapshot);
}

static HeapReader
reader_start(Relation heap, Snapshot snapshot, size_t pages)
{
	HeapReader reader = {.heap = heap, .snapshot = snapshot};

	reader.serializable = CheckForSerializableConflictOutNeeded(heap, snapshot);
	if (pages > (size_t) NBuffers / 4 && RelationGetNumberOfBlocks(heap) > (uint32) NBuffers / 4)
		reader.strategy = GetAccessStrategy(BAS_BULKREAD);
	return reader;
}

static Buffer
reader_pin(const HeapReader *reader, BlockNumber block)
{
	CHECK_FOR_INTERRUPTS();
	return ReadBufferExtended(reader->heap, MAIN_FORKNUM, block, RBM_NORMAL, reader->strategy);
}

static Page
reader_lock(HeapReader *reader, Buffer buffer)
{
	reader->buffer = buffer;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	return BufferGetPage(buffer);
}

/* Follows a HOT chain on the locked page to the version that the snapshot sees, if any. */
static pg_noinline OffsetNumber
search_chain(HeapReader *reader, OffsetNumber root)
{
	ItemPointerData pointer;
	HeapTupleData tuple;
	TransactionId xmin;

	ItemPointerSet(&pointer, BufferGetBlockNumber(reader->buffer), root);
	if (!heap_hot_search_buffer(&pointer, reader->heap, reader->buffer, reader->snapshot, &tuple,
								NULL, true))
		return InvalidOffsetNumber;

	xmin = HeapTupleHeaderGetXmin(tuple.t_data);
	if (IsMVCCSnapshot(reader->snapshot) && !reader->serializable &&
		!TransactionIdIsCurrentTransactionId(xmin))
		reader->seen_xmin = xmin;
	return ItemPointerGetOffsetNumber(&pointer);
}

/*
 * The offset of the visible version of the row that starts at root, which is on the page.
 * Neighbors mostly come from one transaction and were never deleted, which settles them.
 */
static inline OffsetNumber
visible_version(HeapReader *reader, Page page, OffsetNumber root)
{
	ItemId item = PageGetItemId(page, root);

	if (ItemIdIsNormal(item) && TransactionIdIsValid(reader->seen_xmin))
	{
		HeapTupleHeader tuple = (HeapTupleHeader) PageGetItem(page, item);

		if ((tuple->t_infomask & HEAP_XMAX_INVALID) != 0 && !HeapTupleHeaderIsHeapOnly(tuple) &&
			HeapTupleHeaderGetXmin(tuple) == reader->seen_xmin)
			return root;
	}
	return search_chain(reader, root);
}

/* The same for any offset. On an all-visible page the line pointer tells, without the tuple. */
static OffsetNumber
find_version(HeapReader *reader, Page page, OffsetNumber root)
{
	ItemId item;

	if (root < FirstOffsetNumber || root > PageGetMaxOffsetNumber(page))
		return InvalidOffsetNumber;
	if (!PageIsAllVisible(page) || reader->snapshot->takenDuringRecovery)
		return visible_version(reader, page, root);
	item = PageGetItemId(page, root);
	if (ItemIdIsRedirected(item))
		return ItemIdGetRedirect(item);
	return ItemIdIsNormal(item) ? root : InvalidOffsetNumber;
}

/* Pins the page of a row, starts loading its line pointer, and returns the next page's first row.
 */
static const Lookup *
pin_ahead(const HeapReader *reader, const Lookup *row, const Lookup *end, Buffer *buffer)
{
	BlockNumber block = GX_TID_BLOCK(row->tid);
	PageHeader page;

	*buffer = reader_pin(reader, block);
	page = (PageHeader) BufferGetPage(*buffer);
	__builtin_prefetch(page);
	__builtin_prefetch(page->pd_linp + Min(GX_TID_OFFSET(row->tid), MaxHeapTuplesPerPage) - 1);
	while (row < end && GX_TID_BLOCK(row->tid) == block)
		row++;
	return row;
}

/* Looks rows up in the heap, each page once. */
static void
look_up(Relation heap, Snapshot snapshot, Lookup *lookups, size_t count, bool *visible,
		GxTid *current)
{
	HeapReader reader = reader_start(heap, snapshot, count);
	const Lookup *end = lookups + count;
	const Lookup *ahead = lookups;
	Buffer pinned[PINS_AHEAD];
	size_t pins = 0;

	sort_lookups(lookups, count);
	for (size_t done = 0; lookups < end; done++)
	{
		BlockNumber block = GX_TID_BLOCK(lookups->tid);
		Page page;

		while (ahead < end && pins - done < PINS_AHEAD)
			ahead = pin_ahead(&reader, ahead, end, &pinned[pins++ % PINS_AHEAD]);
		page = reader_lock(&reader, pinned[done % PINS_AHEAD]);
		for (; lookups < end && GX_TID_BLOCK(lookups->tid) == block; lookups++)
		{
			OffsetNumber offset = find_version(&reader, page, GX_TID_OFFSET(lookups->tid));

			visible[lookups->place] = offset != InvalidOffsetNumber;
			if (current != NULL)
				current[lookups->place] = GX_TID(block, offset);
		}
		UnlockReleaseBuffer(reader.buffer);
	}
	FreeAccessStrategy(reader.strategy);
}

/* Sets visible for the rows on all-visible pages, clears it for the rest, and counts those. */
static size_t
consult_map(Relation heap, const GxTid *tids, size_t count, bool *visible)
{
	Buffer buffer = InvalidBuffer;
	size_t unsure = 0;

	for (size_t i = 0; i < count; i++)
	{
		BlockNumber block = GX_TID_BLOCK(tids[i]);

		if (i > 0 && block == GX_TID_BLOCK(tids[i - 1]))
			visible[i] = visible[i - 1];
		else
			visible[i] = VM_ALL_VISIBLE(heap, block, &buffer);
		unsure += !visible[i];
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
	return unsure;
}

void
gx_rows_visible(const GxView *view, Relation heap, Snapshot snapshot, const GxTid *tids,
				size_t count, bool *visible, GxTid *current)
{
	size_t unsure = count;
	size_t found = 0;
	Lookup *lookups;

	if (current == NULL)
		unsure = consult_map(heap, tids, count, visible);
	if (unsure < count && !gx_view_current(view))
		unsure = count;
	if (unsure == 0)
		return;

	lookups = GX_NEW(Lookup, unsure);
	for (size_t i = 0; i < count; i++)
		if (unsure == count || !visible[i])
			lookups[found++] = (Lookup){tids[i], i};
	look_up(heap, snapshot, lookups, unsure, visible, current);
	gx_free(lookups);
}

/* Packs the even bits of a word into its lower half. */
static inline uint64
even_bits(uint64 word)
{
	word &= MAP_VISIBLE_BITS;
	word = (word | word >> 1) & UINT64CONST(0x3333333333333333);
	word = (word | word >> 2) & UINT64CONST(0x0F0F0F0F0F0F0F0F);
	word = (word | word >> 4) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word | word >> 8) & UINT64CONST(0x0000FFFF0000FFFF);
	return (word | word >> 16) & UINT64CONST(0x00000000FFFFFFFF);
}

static uint64 *
suspect_bitmap(GxPageMask *mask)
{
	return (uint64 *) (mask + 1);
}

/* Adds some of the 32 blocks from first to a mask, giving it its arrays if these are the first. */
static GxPageMask *
add_suspects(GxPageMask *mask, BlockNumber first, uint64 bits)
{
	if (mask->blocks - first < MAP_WORD_BLOCKS)
		bits &= ((uint64) 1 << (mask->blocks - first)) - 1;
	if (bits == 0)
		return mask;
	if (mask->size == sizeof(GxPageMask))
	{
		mask->size += 2 * GX_BITMAP_WORDS(mask->blocks) * sizeof(uint64);
		mask = gx_realloc(mask, mask->size);
		memset(mask + 1, 0, mask->size - sizeof(GxPageMask));
	}
	suspect_bitmap(mask)[first / 64] |= bits << (first % 64);
	return mask;
}

/* Adds the suspects of one page of the visibility map; words is NULL if it does not exist. */
static GxPageMask *
add_map_page(GxPageMask *mask, BlockNumber first, const uint64 *words)
{
	const uint32 stride = 16;
	uint32 count = GX_CEIL_DIV(Min(mask->blocks - first, MAP_PAGE_BLOCKS), MAP_WORD_BLOCKS);

	for (uint32 i = 0; i < count; i += stride)
	{
		uint64 common = 0;

		if (words != NULL && i + stride <= count)
		{
			common = MAP_VISIBLE_BITS;
			for (size_t j = 0; j < stride; j++)
				common &= (words + i)[j];
		}
		for (uint32 j = i; common != MAP_VISIBLE_BITS && j < Min(i + stride, count); j++)
			mask = add_suspects(mask, first + j * MAP_WORD_BLOCKS,
								even_bits(words != NULL ? ~words[j] : ~UINT64CONST(0)));
	}
	return mask;
}

/* Fills in the counts that follow from the bitmap of suspects. */
static void
count_suspects(GxPageMask *mask)
{
	uint64 words = GX_BITMAP_WORDS(mask->blocks);
	uint64 *suspect = suspect_bitmap(mask);

	mask->suspects = 0;
	for (uint64 i = 0; mask->size > sizeof(GxPageMask) && i < words; i++)
	{
		suspect[words + i] = mask->suspects;
		if (suspect[i] != 0)
			mask->suspects += gx_popcount(suspect[i]);
	}
	if (mask->suspects == 0)
		*mask = (GxPageMask){.size = sizeof(GxPageMask), .blocks = mask->blocks};
}

/* The unresolved mask that the visibility map gives now. */
GxPageMask *
gx_suspect_pages(Relation heap)
{
	GxPageMask *mask = GX_NEW_ZERO(GxPageMask, 1);

	mask->size = sizeof(GxPageMask);
	mask->blocks = RelationGetNumberOfBlocks(heap);
	for (uint64 first = 0; first < mask->blocks; first += MAP_PAGE_BLOCKS)
	{
		Buffer buffer = InvalidBuffer;

		(void) visibilitymap_get_status(heap, first, &buffer);
		if (!BufferIsValid(buffer))
		{
			mask = add_map_page(mask, first, NULL);
			continue;
		}
		mask = add_map_page(mask, first, (const uint64 *) PageGetContents(BufferGetPage(buffer)));
		ReleaseBuffer(buffer);
	}
	count_suspects(mask);
	return mask;
}

/*
 * Sets a bit for each visible row of a page. Returns false if an index entry could point at a row
 * there that is not visible, and then raises *last to the highest bit set.
 */
static bool
resolve_page(HeapReader *reader, BlockNumber block, uint64 *bits, OffsetNumber *last)
{
	OffsetNumber highest = 0;
	bool all_visible = true;
	OffsetNumber count;
	Page page;

	page = reader_lock(reader, reader_pin(reader, block));
	count = Min(PageGetMaxOffsetNumber(page), MaxHeapTuplesPerPage);
	memset(bits, 0, PAGE_WORDS * sizeof(uint64));
	for (OffsetNumber root = FirstOffsetNumber; root <= count; root++)
	{
		ItemId item = PageGetItemId(page, root);

		if (visible_version(reader, page, root) != InvalidOffsetNumber)
		{
			gx_bit_set(bits, root);
			highest = root;
		}
		else if (ItemIdIsNormal(item)
					 ? !HeapTupleHeaderIsHeapOnly((HeapTupleHeader) PageGetItem(page, item))
					 : ItemIdIsUsed(item))
			all_visible = false;
	}
	UnlockReleaseBuffer(reader->buffer);
	if (!all_visible)
		*last = Max(*last, highest);
	return all_visible;
}

/*
 * Reads the suspect pages. Those whose rows are all visible stop being suspect, so a table that
 * was loaded and never vacuumed gets the same mask as a vacuumed one.
 */
static GxPageMask *
resolve_mask(GxPageMask *mask, Relation heap, Snapshot snapshot)
{
	HeapReader reader = reader_start(heap, snapshot, mask->suspects);
	uint64 words = GX_BITMAP_WORDS(mask->blocks);
	OffsetNumber last = 0;
	size_t kept = 0;
	uint64 *suspect;
	uint64 *rows;

	mask = gx_realloc(mask, mask->size + mask->suspects * PAGE_WORDS * sizeof(uint64));
	suspect = suspect_bitmap(mask);
	rows = suspect + 2 * words;
	for (uint64 i = 0; i < words; i++)
		for (uint64 bits = suspect[i]; bits != 0; bits &= bits - 1)
		{
			int bit = gx_lowest_bit(bits);

			if (resolve_page(&reader, i * 64 + bit, rows + kept * PAGE_WORDS, &last))
				suspect[i] &= ~((uint64) 1 << bit);
			else
				kept++;
		}
	FreeAccessStrategy(reader.strategy);

	mask->page_words = GX_BITMAP_WORDS(last + 1);
	for (size_t i = 1; i < kept; i++)
		memmove(rows + i * mask->page_words, rows + i * PAGE_WORDS,
				mask->page_words * sizeof(uint64));
	mask->size += kept * mask->page_words * sizeof(uint64);
	count_suspects(mask);
	return mask;
}

GxPageMask *
gx_page_mask(const GxView *view, Relation heap, Snapshot snapshot, bool resolve)
{
	GxPageMask *mask = gx_suspect_pages(heap);

	if (resolve && mask->suspects > 0)
		mask = resolve_mask(mask, heap, snapshot);
	if (gx_view_current(view))
		return mask;
	gx_free(mask);
	return NULL;
}
