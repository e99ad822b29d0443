/*
 * cuckoo.h
 *	  The layout of the bucketed cuckoo table that maps strings to numbers, and its probe.
 *
 * A key lies in one of two buckets, or in a small stash. A bucket is one 64-byte read. A key
 * moves to its second bucket only when the first is full, and buckets never empty, so most probes
 * end at the first. Short keys lie whole in their slots. The slot of a longer one says where its
 * bytes are, and the probe compares them: equal hashes are never taken for equal keys.
 */
#ifndef GX_CUCKOO_H
#define GX_CUCKOO_H

#include "core/bits.h"

#define GX_CUCKOO_WAYS 4
#define GX_CUCKOO_STASH 16
#define GX_CUCKOO_INLINE 11 /* the longest key that fits in a slot */
#define GX_CUCKOO_MAX_KEY ((1u << 24) - 1)
#define GX_CUCKOO_ABSENT UINT32_MAX

/* The low bits of a long key's head, which hold the offset of its bytes. */
#define GX_CUCKOO_OFFSET_MASK (((uint64_t) 1 << 40) - 1)
#define GX_CUCKOO_LONG 0x80u

/*
 * Short key: head and tail hold its bytes, padded with zeros, and in the last byte its size.
 * Long key: head holds 24 bits of hash and the offset; tail, the size and GX_CUCKOO_LONG.
 * An empty slot has all bits set.
 */
typedef struct __attribute__((aligned(16))) GxCuckooSlot
{
	uint64_t head;
	uint32_t tail;
	uint32_t value;
} GxCuckooSlot;

GX_STATIC_ASSERT(sizeof(GxCuckooSlot) * GX_CUCKOO_WAYS == 64);

/* A view of a table, which owns nothing. */
typedef struct GxCuckoo
{
	GxCuckooSlot *slots; /* the buckets, then the stash */
	const uint8_t *text; /* what long keys' offsets count from */
	uint64_t seed;		 /* picks the hash functions */
	uint32_t buckets;
	uint32_t stashed;
} GxCuckoo;

typedef struct GxCuckooKey
{
	const uint8_t *bytes; /* any alignment; the aligned words that hold them are read whole */
	uint32_t size;
} GxCuckooKey;

/* A key's two buckets, and its slot but for the value and a long key's offset. */
typedef struct GxCuckooHome
{
	GxCuckooSlot slot;
	uint32_t first;
	uint32_t second;
} GxCuckooHome;

/* How many buckets count keys get: they fill two thirds of the slots. */
GX_INLINE uint32_t
gx_cuckoo_bucket_count(uint32_t count)
{
	return (uint32_t) ((uint64_t) count * 3 / (2 * GX_CUCKOO_WAYS) + 1);
}

/* The seed for an attempt at building. A random salt keeps others from choosing keys that clash. */
GX_INLINE uint64_t
gx_cuckoo_seed(uint64_t salt, int attempt)
{
	return gx_mix(salt + (uint64_t) attempt);
}

GX_INLINE uint64_t
gx_cuckoo_slot_count(uint32_t buckets)
{
	return (uint64_t) buckets * GX_CUCKOO_WAYS + GX_CUCKOO_STASH;
}

/* Up to eight bytes of a key, from a position on. */
GX_INLINE uint64_t
gx_cuckoo_word(GxCuckooKey key, uint32_t position)
{
	size_t skew = (uintptr_t) key.bytes % 8;

	if (position >= key.size)
		return 0;
	return gx_bits_get((const uint64_t *) (key.bytes - skew), (skew + position) * 8,
					   (int) GX_MIN(key.size - position, 8) * 8);
}

GX_INLINE GxCuckooHome
gx_cuckoo_home(const GxCuckoo *table, GxCuckooKey key)
{
	GxCuckooHome home;
	uint64_t head = gx_cuckoo_word(key, 0);
	uint64_t next = gx_cuckoo_word(key, 8);
	uint64_t hash = gx_mix(gx_mix(head ^ table->seed) + (next ^ (uint64_t) key.size << 40));

	for (uint32_t position = 16; position < key.size; position += 8)
		hash = gx_mix(hash + gx_cuckoo_word(key, position));
	if (key.size <= GX_CUCKOO_INLINE)
	{
		home.slot.head = head;
		home.slot.tail = (uint32_t) next | key.size << 24;
	}
	else
	{
		home.slot.head = hash << 40;
		home.slot.tail = key.size | GX_CUCKOO_LONG << 24;
	}
	home.slot.value = GX_CUCKOO_ABSENT;
	home.first = (uint32_t) ((hash >> 32) * table->buckets >> 32);
	home.second = (uint32_t) ((hash & UINT32_MAX) * table->buckets >> 32);
	return home;
}

/* Reads a slot, on the device with one load. */
GX_INLINE GxCuckooSlot
gx_cuckoo_load(const GxCuckooSlot *slot)
{
#ifdef __CUDA_ARCH__
	uint4 words = __ldg((const uint4 *) slot);

	return {(uint64_t) words.y << 32 | words.x, words.z, words.w};
#else
	return *slot;
#endif
}

/* Whether a slot has a short key's bytes, or a long key's size and hash. */
GX_INLINE bool
gx_cuckoo_resembles(GxCuckooSlot slot, GxCuckooSlot wanted, GxCuckooKey key)
{
	uint64_t compared = key.size <= GX_CUCKOO_INLINE ? UINT64_MAX : ~GX_CUCKOO_OFFSET_MASK;

	return (((slot.head & compared) ^ wanted.head) | (slot.tail ^ wanted.tail)) == 0;
}

/* Compares a long key with the bytes of a slot that resembles it. */
GX_INLINE bool
gx_cuckoo_long_equal(const GxCuckoo *table, uint64_t head, GxCuckooKey key)
{
	GxCuckooKey stored = {table->text + (head & GX_CUCKOO_OFFSET_MASK), key.size};
	uint64_t difference = 0;

	for (uint32_t position = 0; position < key.size; position += 8)
		difference |= gx_cuckoo_word(stored, position) ^ gx_cuckoo_word(key, position);
	return difference == 0;
}

/* A key's value, or GX_CUCKOO_ABSENT. */
GX_INLINE uint32_t
gx_cuckoo_find(const GxCuckoo *table, GxCuckooKey key)
{
	GxCuckooHome home;
	uint32_t places = 2 + GX_CEIL_DIV(table->stashed, GX_CUCKOO_WAYS);

	if (key.size > GX_CUCKOO_MAX_KEY)
		return GX_CUCKOO_ABSENT;
	home = gx_cuckoo_home(table, key);

	/* The stash is read as further buckets. */
	for (uint32_t place = 0; place < places; place++)
	{
		uint64_t bucket = place == 0   ? home.first
						  : place == 1 ? home.second
									   : table->buckets + place - 2;
		const GxCuckooSlot *slots = table->slots + bucket * GX_CUCKOO_WAYS;
		uint32_t resembling = 0;
		GxCuckooSlot slot;
		GxCuckooSlot found = home.slot;

		for (int way = 0; way < GX_CUCKOO_WAYS; way++)
		{
			slot = gx_cuckoo_load(&slots[way]);
			if (gx_cuckoo_resembles(slot, home.slot, key))
			{
				resembling |= 1u << way;
				found = slot;
			}
		}
		if (resembling != 0 && key.size <= GX_CUCKOO_INLINE)
			return found.value;
		for (; resembling != 0; resembling &= resembling - 1)
		{
			found = gx_cuckoo_load(&slots[gx_lowest_bit(resembling)]);
			if (gx_cuckoo_long_equal(table, found.head, key))
				return found.value;
		}
		if (slot.value == GX_CUCKOO_ABSENT)
			break;
	}
	return GX_CUCKOO_ABSENT;
}

#endif
