/*
 * build.c
 *	  Builds a segment in memory from records.
 *
 * Adding a row gives each token its term's number and appends it to the column's tokens.
 * Finishing sorts the rows and the terms, and then moves every token to its place in one pass.
 */
#include "core/hash.h"
#include "core/inverted/record_reader.h"
#include "core/inverted/segment/encode.h"
#include "core/inverted/sort.h"

#define ITEMS(buffer, type) ((type *) (buffer).bytes)
#define COUNT(buffer, type) ((buffer).sink.size / sizeof(type))

/* A value for each row so far; later rows are NULL. */
typedef struct Values
{
	GxBuffer values; /* uint64_t */
	GxBuffer nulls;	 /* bool */
} Values;

/* Each spelling of a term counts as a term of its own, until the lists are written. */
typedef struct Term
{
	uint64_t head;
	uint64_t offset;	/* in the column's texts */
	uint32_t size;		/* with the spelling, as a record has it */
	uint32_t term_size; /* without */
} Term;

typedef struct Token
{
	uint32_t owner; /* its term; once in its place, its row */
	uint32_t occurrence;
} Token;

typedef struct Column
{
	Values values; /* for a key column, the term's number */

	GxBuffer terms; /* Term */
	GxBuffer texts;
	GxHashTable table;	 /* of the terms */
	GxBuffer tokens;	 /* Token */
	GxBuffer token_ends; /* uint32_t for each row */
	uint32_t *ranks;	 /* of a key column's terms, once sorted */
	bool unspelled;		 /* a row lacks its spellings */

	GxBuffer stored;
	GxBuffer stored_ends; /* uint64_t for each row */

	Values *elements;
	uint32_t nelements;
} Column;

typedef struct Builder
{
	GxInvSource source;
	size_t memory;
	GxBuffer rows; /* GxInvKeyed: the TID, and the order of arrival */
	Values ids;
	Column columns[];
} Builder;

/* Appends to a buffer, counting whatever memory that takes. */
static inline void *
extend(Builder *builder, GxBuffer *buffer, size_t size)
{
	size_t capacity = buffer->capacity;
	void *room;

	if (buffer->sink.size + size + GX_BLOB_SLACK <= capacity)
	{
		buffer->sink.size += size;
		return buffer->bytes + buffer->sink.size - size;
	}
	room = gx_buffer_extend(buffer, size);
	builder->memory += buffer->capacity - capacity;
	return room;
}

#define APPEND(builder, buffer, type) ((type *) extend(builder, &(buffer), sizeof(type)))

/* Sets the value of the row being added. */
static void
set_value(Builder *builder, Values *values, uint64_t value)
{
	size_t missing = builder->source.rows + 1 - COUNT(values->nulls, bool);
	bool *nulls = extend(builder, &values->nulls, missing);
	uint64_t *numbers = extend(builder, &values->values, missing * sizeof(uint64_t));

	for (size_t i = 0; i < missing; i++)
	{
		nulls[i] = i + 1 < missing;
		numbers[i] = value;
	}
}

static void
read_scalar(Builder *builder, GxInvRecordReader *input, Values *values)
{
	uint64_t value;

	if (*gx_record_take(input, 1) == 0)
		return;
	memcpy(&value, gx_record_take(input, sizeof(value)), sizeof(value));
	set_value(builder, values, value);
}

static GxInvText
term_text(const Column *column, uint32_t number)
{
	const Term *term = ITEMS(column->terms, Term) + number;

	return (GxInvText){column->texts.bytes + term->offset, term->term_size};
}

typedef struct Sought
{
	const Column *column;
	GxInvText text;
	uint32_t term_size;
	uint64_t head;
} Sought;

static inline bool
is_term(const void *arg, uint32_t number)
{
	const Sought *sought = arg;
	const Term *term = ITEMS(sought->column->terms, Term) + number;

	return term->head == sought->head && term->size == sought->text.size &&
		   term->term_size == sought->term_size &&
		   (term->size <= 8 || memcmp(sought->column->texts.bytes + term->offset,
									  sought->text.bytes, term->size) == 0);
}

static void
add_term(Builder *builder, Column *column, const Sought *sought)
{
	GxInvText text = sought->text;

	if (sought->term_size > GX_INV_MAX_TERM_SIZE)
		gx_fail(GX_ERROR_LIMIT, "an indexed term may have at most %u bytes", GX_INV_MAX_TERM_SIZE);
	*APPEND(builder, column->terms, Term) =
		(Term){sought->head, column->texts.sink.size, text.size, sought->term_size};
	memcpy(extend(builder, &column->texts, text.size), text.bytes, text.size);

	/* A term has up to four slots. Finishing sorts the terms and counts their tokens. */
	builder->memory += 4 * sizeof(GxHashSlot) + 2 * sizeof(GxInvKeyed);
}

/* The number of a term, which is added if it is new. The input stands after its spelling, if any.
 */
static inline uint32_t
number_term(Builder *builder, Column *column, GxInvText term, const GxInvRecordReader *input)
{
	GxInvText text = {term.bytes, (uint32_t) (input->at - term.bytes)};
	Sought sought = {column, text, term.size};
	uint32_t number;

	sought.head = input->end - text.bytes >= 8 ? gx_inv_padded_head(text)
											   : gx_inv_head(text.bytes, text.size);
	if (!gx_hash_find(&column->table, (uint32_t) gx_inv_text_hash(text, sought.head), is_term,
					  &sought, &number))
		add_term(builder, column, &sought);
	return number;
}

static void
read_tokens(Builder *builder, GxInvRecordReader *input, Column *column)
{
	bool spelled = input->at[-1] == GX_RECORD_SPELLED;

	column->unspelled |= !spelled;
	for (GxInvText text; gx_record_take_term(input, spelled, &text);)
	{
		uint32_t term = number_term(builder, column, text, input);

		*APPEND(builder, column->tokens, Token) = (Token){term, gx_record_take_number(input)};
	}
	set_value(builder, &column->values, gx_record_take_number(input));
}

static void
read_key(Builder *builder, GxInvRecordReader *input, Column *column)
{
	uint32_t term = number_term(builder, column,
								gx_record_take_text(input, gx_record_take_number(input)), input);

	*APPEND(builder, column->tokens, Token) = (Token){term, 0};
	set_value(builder, &column->values, term);
}

static void
read_vector(Builder *builder, GxInvRecordReader *input, Column *column)
{
	uint32_t count = gx_record_take_number(input);

	if (count > GX_INV_MAX_ELEMENTS)
		gx_fail(GX_ERROR_LIMIT, "an array indexed by position may have at most %d elements",
				GX_INV_MAX_ELEMENTS);
	if (count > column->nelements)
	{
		column->elements = gx_realloc(column->elements, count * sizeof(Values));
		memset(column->elements + column->nelements, 0,
			   (count - column->nelements) * sizeof(Values));
		column->nelements = count;
	}
	set_value(builder, &column->values, count);
	for (uint32_t i = 0; i < count; i++)
		read_scalar(builder, input, &column->elements[i]);
}

static void
read_field(Builder *builder, GxInvRecordReader *input, Column *column, int kind)
{
	if (kind == GX_INV_SCALAR)
		read_scalar(builder, input, &column->values);
	else if (*gx_record_take(input, 1) == 0)
		return;
	else if (kind == GX_INV_KEY)
		read_key(builder, input, column);
	else if (kind == GX_INV_VECTOR)
		read_vector(builder, input, column);
	else
		read_tokens(builder, input, column);

	if (kind == GX_INV_STORED)
	{
		GxInvText value = gx_record_take_text(input, gx_record_take_number(input));

		memcpy(extend(builder, &column->stored, value.size), value.bytes, value.size);
	}
}

size_t
gx_inv_build_add(void *state, GxTid tid, const void *record, size_t size)
{
	Builder *builder = state;
	GxInvRecordReader input = {record, (const uint8_t *) record + size};
	size_t most_tokens = 0;

	read_scalar(builder, &input, &builder->ids);
	for (uint32_t i = 0; i < builder->source.schema.ncolumns; i++)
	{
		Column *column = &builder->columns[i];
		int kind = builder->source.schema.kinds[i];

		read_field(builder, &input, column, kind);
		if (gx_inv_has_terms(kind))
			*APPEND(builder, column->token_ends, uint32_t) =
				(uint32_t) COUNT(column->tokens, Token);
		if (kind == GX_INV_STORED)
			*APPEND(builder, column->stored_ends, uint64_t) = column->stored.sink.size;
		most_tokens = GX_MAX(most_tokens, COUNT(column->tokens, Token));
	}
	gx_inv_expect(input.at == input.end);
	*APPEND(builder, builder->rows, GxInvKeyed) = (GxInvKeyed){tid, builder->source.rows++};

	/* Tokens are counted in 32 bits, so ask to be finished well before that overflows. */
	if (most_tokens > INT32_MAX / 2)
		return SIZE_MAX / 2;
	return builder->memory + most_tokens * sizeof(Token) + builder->source.rows * sizeof(uint64_t);
}

static bool
term_before(void *column, uint32_t term, uint32_t other)
{
	return gx_inv_text_compare(term_text(column, term), term_text(column, other)) < 0;
}

static GxInvKeyed *
sort_terms(Column *column, uint32_t nterms)
{
	GxInvKeyed *sorted = GX_NEW(GxInvKeyed, nterms);

	for (uint32_t i = 0; i < nterms; i++)
		sorted[i] = (GxInvKeyed){gx_inv_padded_head(term_text(column, i)), i};
	gx_inv_sort(sorted, nterms, term_before, column);
	return sorted;
}

/* Orders the tokens by term and then by row. ends[term] becomes where the term's tokens end. */
static Token *
place_tokens(const Builder *builder, const Column *column, const GxInvKeyed *sorted, uint32_t *ends)
{
	const Token *tokens = ITEMS(column->tokens, Token);
	const uint32_t *token_ends = ITEMS(column->token_ends, uint32_t);
	size_t ntokens = COUNT(column->tokens, Token);
	Token *placed = GX_NEW(Token, ntokens);
	uint32_t start = 0;

	for (size_t i = 0; i < ntokens; i++)
		ends[tokens[i].owner]++;
	for (size_t i = 0; i < COUNT(column->terms, Term); i++)
	{
		uint32_t count = ends[sorted[i].item];

		ends[sorted[i].item] = start;
		start += count;
	}
	for (uint32_t row = 0; row < builder->source.rows; row++)
	{
		uint32_t arrival = ITEMS(builder->rows, GxInvKeyed)[row].item;

		for (uint32_t i = arrival == 0 ? 0 : token_ends[arrival - 1]; i < token_ends[arrival]; i++)
			placed[ends[tokens[i].owner]++] = (Token){row, tokens[i].occurrence};
		if (row % 4096 == 0)
			gx_check_cancel();
	}
	return placed;
}

/*
 * Encodes up to a block of one term's postings from its placed tokens, and returns the first
 * token left. The occurrences are gathered over the tokens already read.
 */
static Token *
encode_tokens(GxInvTermEncoder *encoder, Token *token, const Token *end,
			  const uint32_t *row_lengths, const uint32_t *spellings, uint32_t first_spelling)
{
	uint32_t rows[GX_INV_BLOCK_ROWS];
	uint32_t frequencies[GX_INV_BLOCK_ROWS];
	uint32_t lengths[GX_INV_BLOCK_ROWS];
	uint32_t *occurrence = &token->owner;
	GxInvPostingRun run = {rows, frequencies, lengths, occurrence, spellings, first_spelling};
	uint32_t count = 0;

	for (; token < end && count < GX_INV_BLOCK_ROWS; count++)
	{
		rows[count] = token->owner;
		lengths[count] = row_lengths[token->owner];
		frequencies[count] = 1;
		*occurrence++ = token->occurrence;
		for (token++; token < end && token->owner == rows[count]; token++)
		{
			uint32_t position = token->occurrence >> 2;

			gx_inv_expect(position >= occurrence[-1] >> 2);
			if (position != 0 && position == occurrence[-1] >> 2)
				continue;
			*occurrence++ = token->occurrence;
			frequencies[count]++;
		}
	}
	gx_inv_encode_postings(encoder, &run, count);
	return token;
}

/* Each row's length, in the segment's order; 0 in a key column. */
static uint32_t *
collect_lengths(const Builder *builder, int number)
{
	const GxBuffer *values = &builder->columns[number].values.values;
	uint32_t *lengths = GX_NEW_ZERO(uint32_t, builder->source.rows);

	if (builder->source.schema.kinds[number] == GX_INV_KEY)
		return lengths;
	for (uint32_t row = 0; row < builder->source.rows; row++)
	{
		uint32_t arrival = ITEMS(builder->rows, GxInvKeyed)[row].item;

		if (arrival < COUNT(*values, uint64_t))
			lengths[row] = (uint32_t) ITEMS(*values, uint64_t)[arrival];
	}
	return lengths;
}

/* Writes the lists of a column's terms. */
typedef struct Lister
{
	const Column *column;
	GxInvTermEncoder *encoder;
	const uint32_t *lengths;
	const uint32_t *ends; /* of each term's placed tokens */
	Token *placed;
	Token *token; /* the first that is left */

	/* For the current term. */
	GxBuffer texts;
	GxBuffer heap;
	GxBuffer tokens;
	GxBuffer spellings;
} Lister;

static void *
refill(GxBuffer *buffer, size_t size)
{
	buffer->sink.size = 0;
	return gx_buffer_extend(buffer, size);
}

/* Writes a term's spelling, unless that is the term itself, where there is room for its size. */
static GxInvText
spell_out(const Column *column, uint32_t number, uint8_t *at)
{
	GxInvText term = term_text(column, number);
	GxInvRecordReader input = {term.bytes + term.size,
							   term.bytes + ITEMS(column->terms, Term)[number].size};
	GxInvText rest;
	uint32_t shared;

	if (input.at == input.end)
		return (GxInvText){NULL, 0};
	rest = gx_record_take_spelling(&input, &shared);
	gx_inv_expect(shared <= term.size);
	memcpy(at, term.bytes, shared);
	memcpy(at + shared, rest.bytes, rest.size);
	return (GxInvText){at, shared + rest.size};
}

/* Gives the encoder some spellings of one term, whose ids then count from 1. */
static void
offer_spellings(Lister *lister, const GxInvKeyed *forms, uint32_t count)
{
	const Term *terms = ITEMS(lister->column->terms, Term);
	size_t size = 0;
	uint8_t *at;

	for (uint32_t i = 0; i < count; i++)
		size += terms[forms[i].item].size;
	at = refill(&lister->texts, size);
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvText spelling = spell_out(lister->column, forms[i].item, at);

		gx_inv_offer_spelling(lister->encoder, spelling);
		at += spelling.size;
	}
}

static inline uint64_t
token_order(Token token)
{
	return (uint64_t) token.owner << 32 | token.occurrence;
}

/* Merges the tokens of a term's spellings by row and position, and returns how many are left. */
static size_t
merge_spellings(Lister *lister, const GxInvKeyed *forms, uint32_t count)
{
	size_t total = lister->placed + lister->ends[forms[count - 1].item] - lister->token;
	GxInvKeyed *heap = refill(&lister->heap, count * (sizeof(GxInvKeyed) + sizeof(Token *)));
	const Token **next = (const Token **) (heap + count);
	Token *tokens = refill(&lister->tokens, total * sizeof(Token));
	uint32_t *spellings = refill(&lister->spellings, total * sizeof(uint32_t));
	uint64_t last = UINT64_MAX;
	size_t kept = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		next[i] = i == 0 ? lister->token : lister->placed + lister->ends[forms[i - 1].item];
		heap[i] = (GxInvKeyed){token_order(*next[i]), i};
	}
	gx_inv_sort(heap, count, NULL, NULL);
	while (count > 0)
	{
		uint32_t form = heap[0].item;

		/* A repeat at one position is dropped here, so that the two arrays stay in step. */
		tokens[kept] = *next[form]++;
		spellings[kept] = form;
		kept += heap[0].key >> 2 != last || (uint32_t) heap[0].key >> 2 == 0;
		last = heap[0].key >> 2;
		if (next[form] < lister->placed + lister->ends[forms[form].item])
			heap[0].key = token_order(*next[form]);
		else
			heap[0] = heap[--count];
		gx_inv_heap_settle(heap, count, NULL, NULL);
	}
	return kept;
}

/* Writes a term that has so many spellings, whose tokens go up to end, and returns its number. */
static uint32_t
write_term(Lister *lister, const GxInvKeyed *forms, uint32_t count, Token *end)
{
	const Term *term = ITEMS(lister->column->terms, Term) + forms->item;
	GxInvText text = term_text(lister->column, forms->item);
	bool spelled = count > 1 || term->size > term->term_size;
	const uint32_t *spellings = NULL;
	Token *first = lister->token;

	if (end == first + 1)
		return gx_inv_encode_lone_term(
			lister->encoder, text,
			spell_out(lister->column, forms->item, refill(&lister->texts, term->size)),
			first->owner, first->occurrence);
	if (spelled)
		offer_spellings(lister, forms, count);
	if (count > 1)
	{
		size_t merged = merge_spellings(lister, forms, count);

		first = ITEMS(lister->tokens, Token);
		end = first + merged;
		spellings = ITEMS(lister->spellings, uint32_t);
	}
	for (Token *token = first; token < end;)
		token = encode_tokens(lister->encoder, token, end, lister->lengths,
							  spellings != NULL ? spellings + (token - first) : NULL, spelled);
	return gx_inv_encode_term(lister->encoder, text);
}

/* How many of some sorted terms are spellings of the first. */
static uint32_t
count_spellings(const Column *column, const GxInvKeyed *sorted, uint32_t left)
{
	uint32_t count = 1;

	while (count < left && sorted[count].key == sorted->key &&
		   gx_inv_tail_compare(term_text(column, sorted[count].item),
							   term_text(column, sorted->item)) == 0)
		count++;
	return count;
}

static void
source_terms(GxInvSource *source, int number, GxInvTermEncoder *encoder)
{
	Builder *builder = (Builder *) source;
	Column *column = &builder->columns[number];
	uint32_t nterms = (uint32_t) COUNT(column->terms, Term);
	GxInvKeyed *sorted = sort_terms(column, nterms);
	uint32_t *ends = GX_NEW_ZERO(uint32_t, nterms);
	uint32_t *lengths = collect_lengths(builder, number);
	Token *placed = place_tokens(builder, column, sorted, ends);
	Lister lister = {column, encoder, lengths, ends, placed, placed};

	gx_inv_note_spelled(encoder, column->unspelled ? GX_INV_SOME_SPELLINGS : GX_INV_ALL_SPELLINGS);

	/* Each term's end is replaced by its rank. */
	for (uint32_t i = 0, count; i < nterms; i += count)
	{
		Token *following;

		count = count_spellings(column, sorted + i, nterms - i);
		following = placed + ends[sorted[i + count - 1].item];
		ends[sorted[i].item] = write_term(&lister, sorted + i, count, following);
		lister.token = following;
	}
	column->ranks = ends;
	gx_free(lister.texts.bytes);
	gx_free(lister.heap.bytes);
	gx_free(lister.tokens.bytes);
	gx_free(lister.spellings.bytes);
	gx_free(placed);
	gx_free(lengths);
	gx_free(sorted);
}

static void
source_values(GxInvSource *source, GxInvField field, GxInvChunk *chunk)
{
	const Builder *builder = (Builder *) source;
	const GxInvKeyed *rows = ITEMS(builder->rows, GxInvKeyed) + chunk->first;
	const Values *values = &builder->ids;
	const uint32_t *ranks = NULL;

	if (field.column >= 0)
	{
		const Column *column = &builder->columns[field.column];

		values = field.element == 0 ? &column->values : &column->elements[field.element - 1];
		ranks = source->schema.kinds[field.column] == GX_INV_KEY ? column->ranks : NULL;
	}
	for (uint32_t i = 0; i < chunk->count; i++)
	{
		uint32_t arrival = rows[i].item;

		chunk->values[i] = rows[i].key;
		chunk->nulls[i] = false;
		if (field.column == GX_INV_FIELD_TID)
			continue;
		chunk->nulls[i] =
			arrival >= COUNT(values->nulls, bool) || ITEMS(values->nulls, bool)[arrival];
		if (chunk->nulls[i])
			continue;
		chunk->values[i] = ITEMS(values->values, uint64_t)[arrival];
		if (ranks != NULL)
			chunk->values[i] = ranks[chunk->values[i]];
	}
}

static GxInvText
stored_value(const Builder *builder, int number, uint32_t row)
{
	const Column *column = &builder->columns[number];
	const uint64_t *ends = ITEMS(column->stored_ends, uint64_t);
	uint32_t arrival = ITEMS(builder->rows, GxInvKeyed)[row].item;
	uint64_t begin = arrival == 0 ? 0 : ends[arrival - 1];

	return (GxInvText){column->stored.bytes + begin, (uint32_t) (ends[arrival] - begin)};
}

static uint32_t
source_stored_size(GxInvSource *source, int number, uint32_t row)
{
	return stored_value((Builder *) source, number, row).size;
}

static void
source_write_stored(GxInvSource *source, int number, GxSink *out)
{
	for (uint32_t row = 0; row < source->rows; row++)
	{
		GxInvText value = stored_value((Builder *) source, number, row);

		gx_sink_write(out, value.bytes, value.size);
		if (row % GX_INV_CHUNK_ROWS == 0)
			gx_check_cancel();
	}
}

/* The builder's buffers start as zeros: they are only ever extended, never used as sinks. */
void *
gx_inv_build_begin(const void *schema)
{
	const GxInvSchema *columns = schema;
	Builder *builder = gx_alloc_zero(sizeof(Builder) + columns->ncolumns * sizeof(Column));

	builder->source = (GxInvSource){
		*columns, 0, source_terms, source_values, source_stored_size, source_write_stored};
	for (uint32_t i = 0; i < columns->ncolumns; i++)
	{
		if (gx_inv_has_terms(columns->kinds[i]))
			gx_hash_grow(&builder->columns[i].table);
		if (columns->kinds[i] == GX_INV_STORED)
			extend(builder, &builder->columns[i].stored, 0);
	}
	return builder;
}

void
gx_inv_build_finish(void *state, GxSink *out)
{
	Builder *builder = state;

	gx_inv_sort(ITEMS(builder->rows, GxInvKeyed), builder->source.rows, NULL, NULL);
	gx_inv_encode(&builder->source, out);
}
