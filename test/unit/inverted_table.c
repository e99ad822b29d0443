/*
 * inverted_table.c
 *	  Makes a random table, and the segments of an inverted index on it.
 */
#include <stdio.h>

#include "inverted_model.h"

const GxInvSchema model_schema = {MODEL_COLUMNS,
								  {GX_INV_TERMS, GX_INV_TERMS, GX_INV_TERMS, GX_INV_KEY,
								   GX_INV_SCALAR, GX_INV_VECTOR, GX_INV_STORED}};

static const char *const alphabet[] = {"a", "b",  "c", "d", "e",  "%",
									   "_", "\\", "é", "è", "語", "😀"};

#define LETTERS (sizeof(alphabet) / sizeof(alphabet[0]))

/* What varies from table to table. */
typedef struct Style
{
	uint32_t words_per_row;
	uint32_t null_one_in;
	bool weights;
	bool stripped;
	uint64_t price_base;
	uint64_t price_spread;
} Style;

/* Word number i spells i in four letters, zero and 0xFF among them, after a stem. */
static GxInvText
make_word(uint32_t number)
{
	static const char *const stems[] = {"", "", "sevenly", "a-stem-that-is-longer-than-a-slot-"};
	const char *stem = stems[gx_mix(number) % 4];
	uint8_t *bytes = gx_alloc(64);
	uint32_t size = (uint32_t) snprintf((char *) bytes, 64, "%s", stem);

	for (; number > 0; number = (number - 1) / 4)
		bytes[size++] = (uint8_t) "xy\0\xFF"[(number - 1) % 4];
	return (GxInvText){bytes, size};
}

uint32_t
model_word(const ModelTable *table)
{
	uint64_t bound = (uint64_t) 2 << unit_random(gx_bit_width(table->nwords));

	return (uint32_t) unit_random(GX_MIN(bound, table->nwords));
}

/* The ending 0 leaves the word as it is, and an odd one replaces its last byte. */
GxInvText
model_spelling(const ModelTable *table, ModelToken token, uint8_t *out)
{
	GxInvText word = table->words[token.word];
	uint32_t size = word.size - (word.size > 0 && token.ending % 2 == 1);

	memcpy(out, word.bytes, size);
	for (uint32_t rest = token.ending / 2; rest > 0; rest = (rest - 1) / 3)
	{
		const char *letter = (const char *[]){"x", "s", "é"}[(rest - 1) % 3];

		for (; *letter != '\0'; letter++)
			out[size++] = (uint8_t) *letter;
	}
	return (GxInvText){out, size};
}

/* Some words have one spelling, some a few, and the first very many. */
static uint32_t
random_ending(uint32_t word)
{
	if (word % 4 == 1)
		return word % 3;
	return model_chance(2) ? 0 : (uint32_t) unit_random(word == 0 ? 200 : 1 + word % 7);
}

static uint8_t
random_letter(void)
{
	return (uint8_t) unit_random(model_chance(4) ? LETTERS : 4);
}

ModelName
model_name(const ModelTable *table, bool near)
{
	ModelName from = near ? table->rows[unit_random(table->nrows)].name : (ModelName){0};
	uint32_t extra = near ? 0 : (uint32_t) unit_random(model_chance(60) ? MODEL_MAX_NAME / 2 : 12);
	ModelName name = {0, gx_alloc(2 * from.length + extra)};

	for (uint32_t i = 0; i < from.length; i++)
	{
		if (model_chance(12))
			name.letters[name.length++] = random_letter();
		if (!model_chance(12))
			name.letters[name.length++] = from.letters[i];
	}
	while (extra-- > 0)
		name.letters[name.length++] = random_letter();
	return name;
}

void
model_spell(ModelName name, GxBuffer *out)
{
	gx_buffer_extend(out, 0);
	for (uint32_t i = 0; i < name.length; i++)
		gx_sink_write(&out->sink, alphabet[name.letters[i]], strlen(alphabet[name.letters[i]]));
}

uint32_t
model_trigram(ModelName name, uint32_t i)
{
	uint32_t trigram = 0;

	for (uint32_t at = i; at < i + 3; at++)
		trigram = trigram << 8 | (at < 2 || at - 2 >= name.length ? LETTERS : name.letters[at - 2]);
	return trigram;
}

static void
make_tokens(const ModelTable *table, const Style *style, ModelRow *row, int column)
{
	uint32_t most = column == BODY ? 2 * style->words_per_row * (model_chance(200) ? 40 : 1) : 4;
	uint32_t count = row->null[column] ? 0 : (uint32_t) unit_random(most + 1);
	ModelToken *tokens = GX_NEW(ModelToken, count);
	bool stripped = column == TAGS || (style->stripped && model_chance(5));
	uint32_t position = model_chance(500) ? 70000 : 0;

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t word = model_word(table);
		bool repeated = false;

		for (uint32_t j = 0; j < i && column == TAGS; j++)
			repeated |= tokens[j].word == word;
		row->length[column] += !repeated;

		/* Two words may share a position, or a stop word may leave a gap. */
		if (i == 0 || tokens[i - 1].word <= word || !model_chance(10))
			position += 1 + model_chance(6);
		tokens[i] = (ModelToken){word, position, style->weights ? (int) unit_random(4) : 0};
		tokens[i].ending = style->weights ? 0 : random_ending(word);
		if (stripped || (style->stripped && word % 7 == 3))
			tokens[i] = (ModelToken){word, 0, 0};
	}
	row->tokens[column] = tokens;
	row->ntokens[column] = count;
}

static void
make_row(const ModelTable *table, const Style *style, ModelRow *row)
{
	for (int column = 0; column < MODEL_COLUMNS; column++)
		row->null[column] = style->null_one_in > 0 && model_chance(style->null_one_in);
	for (int column = BODY; column <= TAGS; column++)
		make_tokens(table, style, row, column);
	row->null_id = style->null_one_in > 0 && model_chance(style->null_one_in);
	row->id = (int64_t) (style->price_base + unit_random(style->price_spread) - 5);
	row->category = model_word(table);
	row->price = style->price_base + unit_random(style->price_spread);

	/* With both ends of the range, no code is left that could stand for something else. */
	if (style->price_spread == UINT64_MAX && model_chance(3))
		row->price = model_chance(2) ? 0 : UINT64_MAX;
	row->nelements = row->null[POINT] ? 0 : (uint32_t) unit_random(MODEL_ELEMENTS + 1);
	for (uint32_t i = 0; i < row->nelements; i++)
	{
		row->elements[i] = unit_random((uint64_t) 10 << 12 * i);
		row->null_element[i] = model_chance(10);
	}
	row->name = model_name(table, false);
}

static uint8_t *
write_scalar(uint8_t *at, bool null, uint64_t value)
{
	return null ? gx_record_null(at) : gx_record_scalar(gx_record_present(at), value);
}

static uint8_t *
write_name(uint8_t *at, ModelName name)
{
	GxBuffer text;

	for (uint32_t i = 0; i < name.length + 2; i++)
		at = gx_record_token(at, &(uint32_t){model_trigram(name, i)}, 3, 0, 0);
	gx_buffer_init(&text);
	model_spell(name, &text);
	at = gx_record_bytes(gx_record_length(at, name.length), text.bytes, (uint32_t) text.sink.size);
	gx_free(text.bytes);
	return at;
}

static uint8_t *
write_field(const ModelTable *table, const ModelRow *row, int column, uint8_t *at)
{
	if (row->null[column] || column == PRICE)
		return write_scalar(at, row->null[column], row->price);
	at = gx_record_present(at);
	if (column == CATEGORY)
		return gx_record_bytes(at, table->words[row->category].bytes,
							   table->words[row->category].size);
	if (column == NAME)
		return write_name(at, row->name);
	if (column == POINT)
	{
		at = gx_record_number(at, row->nelements);
		for (uint32_t i = 0; i < row->nelements; i++)
			at = write_scalar(at, row->null_element[i], row->elements[i]);
		return at;
	}
	at[-1] = GX_RECORD_SPELLED;
	for (uint32_t i = 0; i < row->ntokens[column]; i++)
	{
		ModelToken token = row->tokens[column][i];
		GxInvText word = table->words[token.word];
		uint8_t room[MODEL_MAX_SPELLING];
		GxInvText spelling = model_spelling(table, token, room);

		/* The builder must drop a repeat at the same position. */
		for (int copies = 1 + (token.position % 9 == 1); copies > 0; copies--)
			at = token.ending == 0
					 ? gx_record_token(at, word.bytes, word.size, token.position, token.weight)
					 : gx_record_word(at, word.bytes, word.size, spelling.bytes, spelling.size,
									  token.position);
	}
	return gx_record_length(at, row->length[column]);
}

GxSegment
model_segment(const ModelTable *table, const ModelRow **rows, uint32_t count)
{
	void *builder = gx_inverted_format.begin(&model_schema);
	GxBuffer out;

	for (uint32_t i = 0; i < count; i++)
	{
		uint8_t *record = gx_alloc(192 * (rows[i]->ntokens[BODY] + (size_t) 32));
		uint8_t *at = write_scalar(record, rows[i]->null_id, gx_inv_from_signed(rows[i]->id));

		for (int column = 0; column < MODEL_COLUMNS; column++)
			at = write_field(table, rows[i], column, at);
		gx_inverted_format.add(builder, rows[i]->tid, record, at - record);
		gx_free(record);
	}
	gx_buffer_init(&out);
	gx_inverted_format.finish(builder, &out.sink);
	return (GxSegment){.data = unit_blob(&out), .rows = count};
}

/* Describes the dead among a segment's rows, which are given in TID order. */
static GxBlob
make_tombstones(const GxSegment *segment, const ModelRow **rows)
{
	size_t size = GX_BITMAP_WORDS(segment->rows) * sizeof(uint64_t);
	uint64_t *dead = gx_alloc_zero(size);
	GxBuffer out;

	for (uint32_t i = 0; i < segment->rows; i++)
	{
		if (rows[i]->dead)
			gx_bit_set(dead, i);
	}
	gx_buffer_init(&out);
	gx_sink_write(&out.sink, dead, size);
	return unit_blob(&out);
}

/* Builds the segment of the rows that were dealt to one share, if there are any. */
static void
add_segment(ModelTable *table, const uint8_t *shares, int share)
{
	const ModelRow **rows = GX_NEW(const ModelRow *, table->nrows);
	const ModelRow **shuffled = GX_NEW(const ModelRow *, table->nrows);
	GxSegment *segment = &table->segments[table->nsegments];
	uint32_t dead_one_in = model_chance(2) ? 0 : 2 << unit_random(8);
	bool shuffle = model_chance(2);
	uint32_t count = 0;
	uint32_t dead = 0;

	for (ModelRow *row = table->rows; row < table->rows + table->nrows; row++)
	{
		uint32_t other = shuffle ? (uint32_t) unit_random(count + 1) : count;

		if (shares[row - table->rows] != share)
			continue;
		row->segment = (uint8_t) table->nsegments;
		row->dead = row > table->rows && dead_one_in > 0 && model_chance(dead_one_in);
		dead += row->dead;
		rows[count] = shuffled[count] = row;
		shuffled[count++] = shuffled[other];
		shuffled[other] = row;
	}
	if (count == 0)
		return;
	*segment = model_segment(table, shuffled, count);
	if (dead > 0)
		segment->tombstones = make_tombstones(segment, rows);
	segment->dead = dead;
	table->nsegments++;
}

/* Deals the rows out in runs, most of them to the first segment. */
static void
add_segments(ModelTable *table)
{
	uint8_t *shares = gx_alloc(table->nrows);
	int nshares = 1 + (int) unit_random(MODEL_MAX_SEGMENTS);
	uint32_t run = 1 << unit_random(gx_bit_width(table->nrows));
	int share = 0;

	for (uint32_t i = 0; i < table->nrows; i++)
	{
		if (model_chance(run))
			share = model_chance(2) ? 0 : (int) unit_random(nshares);
		shares[i] = (uint8_t) share;
	}
	for (share = 0; share < nshares; share++)
		add_segment(table, shares, share);
}

ModelTable *
model_table(uint32_t nrows, uint32_t words_per_row)
{
	static const uint32_t null_rates[] = {0, 0, 20, 20, 3};
	ModelTable *table = GX_NEW_ZERO(ModelTable, 1);
	Style style = {words_per_row, null_rates[unit_random(5)], model_chance(2), model_chance(4)};
	GxTid tid = GX_TID(unit_random(100), 0);

	if (nrows < 100 && model_chance(20))
		style.null_one_in = 1;
	style.price_spread =
		UINT64_MAX >> (model_chance(4) ? unit_random(3) * 20 : 50 + unit_random(14));
	style.price_base = unit_random(UINT64_MAX - style.price_spread);
	table->nwords = 4 + (uint32_t) unit_random(model_chance(3) ? 20 : nrows + 50);
	table->words = GX_NEW(GxInvText, table->nwords);
	for (uint32_t i = 0; i < table->nwords; i++)
		table->words[i] = make_word(i);
	table->nrows = nrows;
	table->rows = GX_NEW_ZERO(ModelRow, nrows);
	for (uint32_t i = 0; i < nrows; i++)
	{
		tid = GX_TID_OFFSET(tid) > 100 || model_chance(20)
				  ? GX_TID(GX_TID_BLOCK(tid) + 1 + model_chance(9), 1)
				  : tid + 1 + model_chance(4);
		table->rows[i].tid = tid;
		make_row(table, &style, &table->rows[i]);
	}
	add_segments(table);
	return table;
}
