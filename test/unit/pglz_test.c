/*
 * pglz_test.c
 *	  Checks the decoder for pglz on random items, sound and damaged.
 */
#include "core/pglz.h"
#include "unit.h"

#define MOST_ITEMS 300
#define LONGEST_MATCH 273
#define GUARD 0xA5

typedef struct Sample
{
	uint8_t packed[4 * MOST_ITEMS + GX_PGLZ_SLACK];
	uint8_t text[MOST_ITEMS * LONGEST_MATCH];
	size_t packed_size;
	size_t size;
} Sample;

static void
add_match(Sample *sample)
{
	size_t reach = unit_random(2) ? 20 : 4095;
	size_t distance = 1 + unit_random(GX_MIN(sample->size, reach));
	size_t length = 3 + unit_random(unit_random(8) ? 18 : LONGEST_MATCH - 2);

	sample->packed[sample->packed_size++] = (uint8_t) (distance >> 8 << 4 | GX_MIN(length - 3, 15));
	sample->packed[sample->packed_size++] = (uint8_t) distance;
	if (length >= 18)
		sample->packed[sample->packed_size++] = (uint8_t) (length - 18);
	for (; length > 0; length--, sample->size++)
		sample->text[sample->size] = sample->text[sample->size - distance];
}

static void
draw(Sample *sample)
{
	uint64_t count = 1 + unit_random(MOST_ITEMS);
	uint64_t matches = unit_random(11);
	size_t control = 0;

	memset(sample, 0, sizeof(*sample));
	for (uint64_t item = 0; item < count; item++)
	{
		if (item % 8 == 0)
			control = sample->packed_size++;
		if (item > 0 && unit_random(10) < matches)
		{
			sample->packed[control] |= 1 << item % 8;
			add_match(sample);
		}
		else
			sample->packed[sample->packed_size++] = sample->text[sample->size++] =
				(uint8_t) unit_random(256);
	}
}

/* Whether it decodes to its text, as so many bytes. */
static bool
decodes(const Sample *sample, size_t size)
{
	uint8_t *out = memset(gx_alloc(size + GX_PGLZ_SLACK + 1), GUARD, size + GX_PGLZ_SLACK + 1);
	bool same = gx_pglz_decode(sample->packed, sample->packed_size, out, size) &&
				memcmp(out, sample->text, GX_MIN(size, sample->size)) == 0;

	CHECK(out[size + GX_PGLZ_SLACK] == GUARD, "wrote past the slack of %zu bytes", size);
	gx_free(out);
	return same;
}

static void
gives_the_text_or_refuses(void)
{
	Sample *sample = GX_NEW(Sample, 1);

	for (int round = 0; round < 2000 * unit_scale(); round++)
	{
		draw(sample);
		CHECK(decodes(sample, sample->size), "round %d", round);
		CHECK(!decodes(sample, sample->size + 1), "too long a text in round %d", round);
		CHECK(!decodes(sample, unit_random(sample->size)), "too short a text in round %d", round);
		sample->packed_size--;
		CHECK(!decodes(sample, sample->size), "a cut input in round %d", round);
		for (size_t i = 0; i < sample->packed_size; i += 1 + unit_random(40))
			sample->packed[i] = (uint8_t) unit_random(256);
		(void) decodes(sample, sample->size);
	}
}

int
main(void)
{
	RUN(gives_the_text_or_refuses);
	return unit_finish();
}
