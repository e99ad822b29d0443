/*
 * deletions.c
 *	  A table that leads from a typed word to the few words that may be within one edit of it.
 *
 * A word's keys are itself, and itself without each of its characters. Two words that one edit
 * parts share a key: "water" and the swapped "watre" both have "wate" (Mor and Fraenkel's deletion
 * neighbourhood). So a search reads a bucket for each typed character, where a trie has it visit
 * hundreds of nodes.
 */
#include "core/inverted/deletions.h"
#include "core/inverted/typos.h"

/* A longer word is too far from any that may have typos. */
#define MOST_CHARACTERS (GX_INV_MAX_TYPED + 1)

#define BASE 0x9E3779B97F4A7C15
#define BUCKET_ENTRIES 8

/* An entry is a word's number, and below that so many more bits of its key's hash. */
#define TAG_BITS 8
#define TAG_MASK ((1u << TAG_BITS) - 1)

struct GxInvDeletions
{
	uint32_t nbuckets;
	uint32_t *starts; /* of each bucket, and then the end of the last */
	uint32_t *entries;
};

/* Sets the hashes of a text's keys, which are polynomials in its characters. Returns how many. */
static uint32_t
hash_keys(GxInvText text, uint64_t *hashes)
{
	uint64_t heads[MOST_CHARACTERS + 1] = {0}; /* the hashes of the first so many characters */
	uint64_t power = 1;
	uint32_t length = 0;

	for (uint32_t at = 0; at < text.size; length++)
	{
		if (length == MOST_CHARACTERS)
			return 0;
		heads[length + 1] =
			heads[length] * BASE + gx_inv_next_character(text.bytes, text.size, &at);
	}
	hashes[length] = gx_mix(heads[length]);
	for (uint32_t i = length; i-- > 0; power *= BASE)
		hashes[i] = gx_mix(heads[length] + (heads[i] - heads[i + 1]) * power);
	return length + 1;
}

static inline uint32_t *
bucket_of(const GxInvDeletions *table, uint64_t hash)
{
	return table->starts + ((hash >> 32) * table->nbuckets >> 32);
}

/* Counts each bucket's entries; or, given the buckets' ends, fills them from there backwards. */
static void
enter_words(const GxInvDeletions *table, const GxInvWord *words, uint32_t count)
{
	uint64_t hashes[MOST_CHARACTERS + 1];

	for (uint32_t number = 0; number < count; number++)
	{
		uint32_t keys = hash_keys((GxInvText){words[number].bytes, words[number].size}, hashes);

		for (const uint64_t *hash = hashes; hash < hashes + keys; hash++)
		{
			if (table->entries == NULL)
				++*bucket_of(table, *hash);
			else
				table->entries[--*bucket_of(table, *hash)] =
					number << TAG_BITS | (*hash & TAG_MASK);
		}
		if (number % 65536 == 0)
			gx_check_cancel();
	}
}

GxInvDeletions *
gx_inv_deletions_make(GxDerived *into, const GxInvWord *words, uint32_t count)
{
	GxInvDeletions *table = gx_derived_alloc(into, sizeof(GxInvDeletions));
	uint32_t keys = 0;

	GX_ASSERT(count <= GX_INV_DELETIONS_WORDS);
	for (uint32_t i = 0; i < count; i++)
		keys += GX_MIN(words[i].size, MOST_CHARACTERS) + 1;
	table->nbuckets = keys / BUCKET_ENTRIES + 1;
	table->starts = gx_derived_alloc(into, (table->nbuckets + 1) * sizeof(uint32_t));
	enter_words(table, words, count);
	for (uint32_t i = 0; i < table->nbuckets; i++)
		table->starts[i + 1] += table->starts[i];
	table->entries = gx_derived_alloc(into, table->starts[table->nbuckets] * sizeof(uint32_t));
	enter_words(table, words, count);
	return table;
}

GxInvKeyed *
gx_inv_deletions_find(const GxInvDeletions *table, GxInvText typed, size_t *count)
{
	uint64_t hashes[MOST_CHARACTERS + 1];
	uint32_t keys = hash_keys(typed, hashes);
	size_t most = 1;
	GxInvKeyed *found;

	for (uint32_t i = 0; i < keys; i++)
	{
		const uint32_t *bucket = bucket_of(table, hashes[i]);

		__builtin_prefetch(table->entries + bucket[0]);
		most += bucket[1] - bucket[0];
	}
	found = GX_NEW(GxInvKeyed, most);
	*count = 0;
	for (uint32_t i = 0; i < keys; i++)
	{
		const uint32_t *bucket = bucket_of(table, hashes[i]);

		for (uint32_t at = bucket[0]; at < bucket[1]; at++)
		{
			found[*count] = (GxInvKeyed){.item = table->entries[at] >> TAG_BITS};
			*count += ((table->entries[at] ^ hashes[i]) & TAG_MASK) == 0;
		}
	}
	gx_inv_sort(found, *count, NULL, NULL);
	return found;
}
