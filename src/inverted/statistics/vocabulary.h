/*
 * vocabulary.h
 *	  How many visible rows of one partition hold each of its words, to be read without opening it.
 */
#ifndef GX_STATISTICS_VOCABULARY_H
#define GX_STATISTICS_VOCABULARY_H

#include "inverted/statistics/census.h"

/* A secret digest of a word in a column. */
typedef struct GxWordKey
{
	uint64 tag;
	uint32 hash;
	int column;
} GxWordKey;

typedef struct __attribute__((packed)) GxWordSlot
{
	uint64 tag;
	uint32 rows; /* 0 if the slot is free */
} GxWordSlot;

/* All zero at first, but for the owner. */
typedef struct GxVocabulary
{
	bool is_current;		 /* the owner clears it when the partition may have changed */
	uint32 columns;			 /* a bit for each that it has; 0 until it is made */
	uint32 nslots;			 /* likewise 0 */
	const GxWordSlot *slots; /* probed linearly */
	const GxInvTotals *totals;
	MemoryContext owner;

	/* private */
	MemoryContext context; /* of the slots */
	uint64 content;		   /* see content.h */
	uint64 cost;		   /* of making it */
	uint64 spent;		   /* for want of it */
} GxVocabulary;

extern GxWordKey gx_word_key(int column, GxInvText word);

/*
 * Tells that a partition has been opened for so many counts that its vocabulary would have given.
 * Checks that against a census without a policy, and makes it if it has been paid for.
 */
extern void gx_vocabulary_note(GxVocabulary *vocabulary, GxCensus *census, uint32 counts);

static inline bool
gx_vocabulary_covers(const GxVocabulary *vocabulary, int column)
{
	return vocabulary->is_current && (vocabulary->columns >> column & 1) != 0;
}

static inline uint32
gx_word_home(const GxWordKey *word, uint32 nslots)
{
	return (uint32) ((uint64) word->hash * nslots >> 32);
}

/* The slot that has a word, or else a free one for it. */
static inline uint32
gx_word_slot(const GxWordSlot *slots, uint32 nslots, const GxWordKey *word)
{
	uint32 at = gx_word_home(word, nslots);

	while (slots[at].rows != 0 && slots[at].tag != word->tag)
		at = at + 1 < nslots ? at + 1 : 0;
	return at;
}

static inline void
gx_vocabulary_prefetch(const GxVocabulary *vocabulary, const GxWordKey *word)
{
	if (vocabulary->nslots > 0)
		__builtin_prefetch(&vocabulary->slots[gx_word_home(word, vocabulary->nslots)]);
}

/* For a word in a column that it covers. */
static inline uint32
gx_vocabulary_rows(const GxVocabulary *vocabulary, const GxWordKey *word)
{
	return vocabulary->slots[gx_word_slot(vocabulary->slots, vocabulary->nslots, word)].rows;
}

#endif
