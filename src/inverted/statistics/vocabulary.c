/*
 * vocabulary.c
 *	  How many visible rows of one partition hold each of its words, to be read without opening it.
 *
 * One is made once the look-ups that it would have spared have cost as much, so a partition that
 * keeps changing never gets one. It goes by the content id of its rows, and thus outlasts whatever
 * leaves their texts alone. Backends share all but the smallest as files.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "inverted/statistics/history.h"
#include "inverted/statistics/memo.h"
#include "inverted/statistics/vocabulary.h"
#include "store/context.h"
#include "store/files.h"

#define FILE_NAME "words"

/* Costs, where 1 is that of entering a word: about 50 ns. */
#define OPENING_COST 160
#define COUNT_COST 8
#define LOOSE_ROW_COST 32
#define FILE_COST 2048
#define POSTINGS_FOR_ONE 16

/* One that is no dearer stays in its backend, and one that is dearer is not made. */
#define MOST_PRIVATE_COST 1024
#define MOST_COST ((uint64) 1 << 20)

/* A backend holds no more, since Linux allows a process 65,530 mappings. */
#define MOST_HELD 16384

/* Followed by the slots. */
typedef struct Head
{
	uint64 content;
	uint32 columns;
	uint32 nslots;
	GxInvTotals totals[GX_INV_MAX_COLUMNS];
} Head;

static int nheld = 0;

GxWordKey
gx_word_key(int column, GxInvText word)
{
	GxId id = gx_id_of_bytes(gx_id_extend(gx_shared()->run, column), word.bytes, word.size);

	return (GxWordKey){id.high, (uint32) id.low, column};
}

static uint64
count_terms(const GxInvReader *readers, int count, uint32 columns)
{
	uint64 terms = 0;

	for (const GxInvReader *reader = readers; reader < readers + count; reader++)
		for (uint32 left = columns; left != 0; left &= left - 1)
			terms += reader->columns[gx_lowest_bit(left)].nterms;
	return terms;
}

/* Every row is tested, and if any is hidden, every list is read. */
static uint64
estimate_cost(GxCensus *census, uint32 columns)
{
	const GxInvReader *readers = gx_census_readers(census);
	uint64 postings = 0;

	for (int i = 0; i < census->nsegments; i++)
		postings += readers[i].segment->rows;
	for (uint32 left = columns; !census->whole && left != 0; left &= left - 1)
		postings += gx_inv_totals(readers, census->nsegments, gx_lowest_bit(left)).length;
	return count_terms(readers, census->nsegments, columns) + postings / POSTINGS_FOR_ONE +
		   (uint64) census->nloose * LOOSE_ROW_COST;
}

static void
enter_words(Head *head, const GxInvReader *reader, const GxSmallSegment *hidden, int column)
{
	GxWordSlot *slots = (GxWordSlot *) (head + 1);

	for (uint32 term = 0; term < reader->columns[column].nterms; term++)
	{
		GxInvText text;
		uint32 rows = gx_shown_rows(reader, hidden, gx_inv_entry(reader, column, term, &text));
		GxWordKey word = gx_word_key(column, text);
		GxWordSlot *slot = &slots[gx_word_slot(slots, head->nslots, &word)];

		CHECK_FOR_INTERRUPTS();
		*slot = (GxWordSlot){word.tag, slot->rows + rows};
	}
}

static size_t
size_of(uint32 nslots)
{
	return sizeof(Head) + nslots * sizeof(GxWordSlot);
}

static Head *
count_words(GxCensus *census, uint64 content, uint32 columns)
{
	GxView *view = census->view;
	const GxInvReader *readers;
	uint32 nslots;
	Head *head;

	gx_view_complete(view);
	readers = gx_inv_open(view->segments, view->nsegments);
	nslots = count_terms(readers, view->nsegments, columns) * 3 / 2 + 1;
	head = palloc0(size_of(nslots));
	*head = (Head){content, columns, nslots};
	for (const GxInvReader *reader = readers; reader < readers + view->nsegments; reader++)
	{
		GxSmallSegment hidden = gx_hidden_rows(reader, census->mask);

		for (uint32 left = columns; left != 0; left &= left - 1)
			enter_words(head, reader, &hidden, gx_lowest_bit(left));
	}
	for (uint32 left = columns; left != 0; left &= left - 1)
		gx_census_totals(census, gx_lowest_bit(left) - census->shift,
						 &head->totals[gx_lowest_bit(left)]);
	return head;
}

static void
release(void *arg)
{
	nheld--;
}

/* Takes over a copy of a small one, or if that is NULL the partition's file, if it fits. */
static bool
take(GxVocabulary *vocabulary, const GxView *view, const Head *small)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index vocabulary", ALLOCSET_SMALL_SIZES);
	const Head *head = small != NULL ? memcpy(MemoryContextAlloc(context, size_of(small->nslots)),
											  small, size_of(small->nslots))
									 : gx_map_published(view, FILE_NAME, context);

	if (head == NULL || head->content != vocabulary->content)
	{
		MemoryContextDelete(context);
		return false;
	}
	gx_on_reset(context, MemoryContextAlloc(context, sizeof(MemoryContextCallback)), release, NULL);
	nheld++;
	MemoryContextSetParent(context, vocabulary->owner);
	vocabulary->context = context;
	vocabulary->columns = head->columns;
	vocabulary->nslots = head->nslots;
	vocabulary->slots = (const GxWordSlot *) (head + 1);
	vocabulary->totals = head->totals;
	return true;
}

static void
make(GxVocabulary *vocabulary, GxCensus *census, uint32 columns, bool shared)
{
	MemoryContext outer = gx_scratch_begin();
	const Head *head = count_words(census, vocabulary->content, columns);

	if (!shared || gx_publish_file(census->view, FILE_NAME, NULL,
								   &(GxFilePart){head, size_of(head->nslots)}, 1))
		(void) take(vocabulary, census->view, shared ? NULL : head);
	gx_scratch_end(outer);

	/* If the disk is full, it is not tried again for these texts. */
	vocabulary->cost = PG_UINT64_MAX;
}

/* Adds to what has been spent, by all backends as far as the memo knows. Says whether it is enough.
 */
static bool
pay(GxVocabulary *vocabulary, GxId index, uint64 price, uint64 amount)
{
	GxId key = gx_id_of_bytes(index, FILE_NAME, strlen(FILE_NAME));
	uint64 shared;

	if (gx_memo_find(key, vocabulary->content, &shared))
		vocabulary->spent = Max(vocabulary->spent, shared);
	vocabulary->spent += amount;
	gx_memo_write(key, vocabulary->content, vocabulary->spent);

	/* The price varies by chance, so that one query does not make those of all partitions. */
	return vocabulary->spent >= price / 2 + key.high % (price + 1);
}

void
gx_vocabulary_note(GxVocabulary *vocabulary, GxCensus *census, uint32 counts)
{
	GxContent content = *gx_content_of(census);
	bool is_new = content.id != vocabulary->content;
	bool shared;

	if (is_new)
	{
		uint64 cost = estimate_cost(census, content.columns);

		if (vocabulary->context != NULL)
			MemoryContextDelete(vocabulary->context);
		*vocabulary =
			(GxVocabulary){.owner = vocabulary->owner, .content = content.id, .cost = cost};
	}
	vocabulary->is_current = true;
	if (vocabulary->context != NULL || vocabulary->cost > MOST_COST || nheld >= MOST_HELD)
		return;
	shared = vocabulary->cost > MOST_PRIVATE_COST;
	if (is_new && shared && take(vocabulary, census->view, NULL))
		return;
	if (pay(vocabulary, content.index, vocabulary->cost + (shared ? FILE_COST : 0),
			OPENING_COST + (uint64) counts * COUNT_COST) &&
		!(shared && take(vocabulary, census->view, NULL)))
		make(vocabulary, census, content.columns, shared);
}
