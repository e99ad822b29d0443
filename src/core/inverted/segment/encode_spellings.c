/*
 * encode_spellings.c
 *	  Numbers the spellings of the term that is being written.
 */
#include "core/inverted/packing.h"
#include "core/inverted/segment/encode_spellings.h"

#define ITEMS(buffer, type) ((type *) (buffer).bytes)
#define COUNT(buffer, type) ((buffer).sink.size / sizeof(type))

typedef struct Offered
{
	GxInvText text;
	uint32_t number; /* GX_INV_END until it occurs */
} Offered;

typedef struct Numbered
{
	GxInvText text;
	uint32_t rows;
	uint32_t last_row;
} Numbered;

/* Most terms have a few spellings, among which a search needs no table. */
#define FEW_SPELLINGS 16

void
gx_inv_speller_init(GxInvSpeller *speller)
{
	*speller = (GxInvSpeller){0};
	gx_buffer_init(&speller->offered);
	gx_buffer_init(&speller->numbered);
	gx_buffer_init(&speller->numbers);
	gx_buffer_init(&speller->records);
	gx_inv_speller_offer(speller, (GxInvText){NULL, 0});
}

void
gx_inv_speller_free(GxInvSpeller *speller)
{
	gx_free(speller->offered.bytes);
	gx_free(speller->numbered.bytes);
	gx_free(speller->numbers.bytes);
	gx_free(speller->records.bytes);
}

uint32_t
gx_inv_speller_offer(GxInvSpeller *speller, GxInvText text)
{
	gx_inv_expect(text.size < GX_INV_SPELLED_AS_TERM);
	*(Offered *) gx_buffer_extend(&speller->offered, sizeof(Offered)) = (Offered){text, GX_INV_END};
	return (uint32_t) COUNT(speller->offered, Offered) - 1;
}

typedef struct Sought
{
	const Numbered *numbered;
	GxInvText text;
} Sought;

static inline bool
is_sought(const void *arg, uint32_t number)
{
	const Sought *sought = arg;
	GxInvText text = sought->numbered[number].text;

	if (text.bytes == NULL || sought->text.bytes == NULL)
		return text.bytes == sought->text.bytes;
	return gx_inv_text_compare(text, sought->text) == 0;
}

/* The number of a text, which is the next one if the text is new. */
static uint32_t
find_number(GxInvSpeller *speller, GxInvText text)
{
	const Numbered *numbered = ITEMS(speller->numbered, Numbered);
	uint32_t count = (uint32_t) COUNT(speller->numbered, Numbered);
	Sought sought = {numbered, text};
	uint32_t number = 0;

	while (number < GX_MIN(count, FEW_SPELLINGS) && !is_sought(&sought, number))
		number++;
	if (number < FEW_SPELLINGS)
		return number;
	if (speller->table.slots == NULL)
		gx_hash_grow(&speller->table);
	sought.numbered += FEW_SPELLINGS;
	gx_hash_find(&speller->table,
				 (uint32_t) gx_inv_text_hash(text, gx_inv_head(text.bytes, text.size)), is_sought,
				 &sought, &number);
	return FEW_SPELLINGS + number;
}

static inline uint32_t
number_of(GxInvSpeller *speller, uint32_t id)
{
	Offered *offered = ITEMS(speller->offered, Offered) + id;

	if (offered->number != GX_INV_END)
		return offered->number;
	offered->number = find_number(speller, offered->text);
	if (offered->number == COUNT(speller->numbered, Numbered))
		*(Numbered *) gx_buffer_extend(&speller->numbered, sizeof(Numbered)) =
			(Numbered){offered->text, 0, GX_INV_END};
	return offered->number;
}

void
gx_inv_speller_add(GxInvSpeller *speller, const GxInvPostingRun *run, uint32_t count, size_t before,
				   size_t noccurrences)
{
	size_t listed = COUNT(speller->numbers, uint32_t);
	const uint32_t *ids = run->spellings;
	uint32_t *numbers;

	if (ids == NULL && listed == 0 && number_of(speller, run->first_spelling) == 0)
	{
		ITEMS(speller->numbered, Numbered)->rows += count;
		return;
	}
	numbers =
		gx_buffer_extend(&speller->numbers, (before + noccurrences - listed) * sizeof(uint32_t));
	memset(numbers, 0, (before - listed) * sizeof(uint32_t));
	numbers += before - listed;
	for (uint32_t i = 0; i < count; i++)
	{
		for (const uint32_t *end = numbers + run->frequencies[i]; numbers < end; numbers++)
		{
			Numbered *numbered;

			*numbers = number_of(speller, run->first_spelling + (ids != NULL ? *ids++ : 0));
			numbered = ITEMS(speller->numbered, Numbered) + *numbers;
			numbered->rows += numbered->last_row != run->rows[i];
			numbered->last_row = run->rows[i];
		}
	}
}

uint32_t
gx_inv_speller_end_block(GxInvSpeller *speller, GxBuffer *positions)
{
	const uint32_t *numbers = ITEMS(speller->numbers, uint32_t);
	size_t count = COUNT(speller->numbers, uint32_t);
	uint32_t used = 0;
	uint32_t width;

	for (size_t i = 0; i < count; i++)
		used |= numbers[i];
	width = gx_inv_spelling_width((uint32_t) gx_bit_width(used));
	if (width > 0)
		gx_inv_pack_values(numbers, count, 0, 0, width,
						   gx_buffer_extend(positions, GX_CEIL_DIV(count * width, 32) * 4));
	speller->numbers.sink.size = 0;
	return width;
}

void
gx_inv_speller_record(GxInvSpeller *speller, uint32_t slot, GxInvText text, uint32_t rows)
{
	GxInvSpellingHead head = {(uint8_t) slot,
							  text.bytes == NULL ? GX_INV_SPELLED_AS_TERM : text.size, rows};

	gx_sink_write(&speller->records.sink, &head, sizeof(head));
	if (text.size > 0)
		gx_sink_write(&speller->records.sink, text.bytes, text.size);
}

void
gx_inv_speller_end_term(GxInvSpeller *speller, uint32_t slot)
{
	const Numbered *numbered = ITEMS(speller->numbered, Numbered);
	size_t count = COUNT(speller->numbered, Numbered);

	for (size_t i = 0; i < count && (count > 1 || numbered->text.bytes != NULL); i++)
		gx_inv_speller_record(speller, slot, numbered[i].text, numbered[i].rows);
	speller->numbered.sink.size = 0;
	speller->offered.sink.size = sizeof(Offered);
	ITEMS(speller->offered, Offered)->number = GX_INV_END;
	if (speller->table.slots != NULL)
		gx_free(speller->table.slots);
	speller->table = (GxHashTable){0};
}

void
gx_inv_speller_end_group(GxInvSpeller *speller, GxSink *out)
{
	uint32_t size = (uint32_t) speller->records.sink.size;

	if (speller->records.sink.size > UINT32_MAX)
		gx_fail(GX_ERROR_LIMIT, "a word has too many spellings");
	gx_sink_write(out, &size, sizeof(size));
	if (size > 0)
		gx_sink_write(out, speller->records.bytes, size);
	speller->records.sink.size = 0;
}
