/*
 * sort.c
 *	  Sorts 64-bit integers.
 */
#include "core/sort.h"

#define KEYS_PER_CHUNK (1 << 18)
#define MAX_DIGIT_BITS 11

/* From so many keys on, a radix sort beats comparisons. */
#define MANY_KEYS 256

/* One pass of a radix sort, from the least significant digit. */
typedef struct SortPass
{
	uint64_t *from;
	uint64_t *to;
	uint32_t *places; /* by digit, then by chunk */
	uint64_t chunks;
	uint32_t digits;
	int shift;
} SortPass;

static void
count_digits(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const SortPass pass = *(const SortPass *) arg;
	uint32_t counts[1 << MAX_DIGIT_BITS];

	memset(counts, 0, pass.digits * sizeof(uint32_t));
	for (uint64_t i = begin; i < end; i++)
		counts[pass.from[i] >> pass.shift & (pass.digits - 1)]++;
	for (uint32_t digit = 0; digit < pass.digits; digit++)
		pass.places[digit * pass.chunks + begin / KEYS_PER_CHUNK] = counts[digit];
}

static void
scatter_keys(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const SortPass pass = *(const SortPass *) arg;
	uint32_t places[1 << MAX_DIGIT_BITS];

	for (uint32_t digit = 0; digit < pass.digits; digit++)
		places[digit] = pass.places[digit * pass.chunks + begin / KEYS_PER_CHUNK];
	for (uint64_t i = begin; i < end; i++)
		pass.to[places[pass.from[i] >> pass.shift & (pass.digits - 1)]++] = pass.from[i];
}

/* An even number of passes leaves the keys where they were. */
void
gx_radix_sort(uint64_t *keys, uint32_t count, int bits)
{
	int passes = GX_ROUND_UP(GX_CEIL_DIV(bits, MAX_DIGIT_BITS), 2);
	SortPass pass = {.from = keys, .chunks = GX_CEIL_DIV((uint64_t) count, KEYS_PER_CHUNK)};
	int width;

	if (count < 2 || bits == 0)
		return;
	width = GX_CEIL_DIV(bits, passes);
	pass.digits = 1u << width;
	pass.to = GX_NEW(uint64_t, count);
	pass.places = GX_NEW(uint32_t, pass.digits * pass.chunks);
	for (pass.shift = 0; pass.shift < passes * width; pass.shift += width)
	{
		uint64_t *emptied = pass.from;

		gx_parallel_for(count, KEYS_PER_CHUNK, count_digits, &pass);
		gx_running_sums(pass.places, pass.digits * pass.chunks, 0);
		gx_parallel_for(count, KEYS_PER_CHUNK, scatter_keys, &pass);
		pass.from = pass.to;
		pass.to = emptied;
	}
	gx_free(pass.places);
	gx_free(pass.to);
}

static inline bool
key_before(const void *one, const void *other, const void *arg)
{
	return *(const int64_t *) one < *(const int64_t *) other;
}

/* Offsets from the least key are unsigned, and often have few digits. */
static void
sort_by_offsets(int64_t *keys, uint32_t count)
{
	uint64_t *offsets = (uint64_t *) keys;
	int64_t least = keys[0];
	uint64_t bits = 0;

	for (uint32_t i = 0; i < count; i++)
		least = GX_MIN(least, keys[i]);
	for (uint32_t i = 0; i < count; i++)
		bits |= offsets[i] -= (uint64_t) least;
	gx_radix_sort(offsets, count, gx_bit_width(bits));
	for (uint32_t i = 0; i < count; i++)
		offsets[i] += (uint64_t) least;
}

void
gx_keys_sort(int64_t *keys, uint32_t count)
{
	uint32_t sorted = 1;

	while (sorted < count && keys[sorted - 1] <= keys[sorted])
		sorted++;
	if (sorted < count && count >= MANY_KEYS)
		sort_by_offsets(keys, count);
	else if (sorted < count)
		gx_merge_sort(GX_ITEMS(int64_t, key_before, NULL), keys, count);
}

uint32_t
gx_keys_sort_unique(int64_t *keys, uint32_t count)
{
	uint32_t kept = 0;

	gx_keys_sort(keys, count);
	for (uint32_t i = 0; i < count; i++)
		if (kept == 0 || keys[i] != keys[kept - 1])
			keys[kept++] = keys[i];
	return kept;
}
