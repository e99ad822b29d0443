/*
 * inverted_words_test.c
 *	  Seeks words in vocabularies large enough for the trie and the GPU, against brute force.
 */
#include <stdlib.h>

#include "core/inverted/reply.h"
#include "core/inverted/words.h"
#include "inverted_model.h"

#define ROWS 40000
#define MOST_LETTERS 9

/* Each row has one word. Its term lacks any last "s" or "e", so a term has several spellings. */
typedef struct Word
{
	uint8_t bytes[2 * MOST_LETTERS];
	uint32_t size;
} Word;

static GxInvText
text_of(const Word *word)
{
	return (GxInvText){word->bytes, word->size};
}

static Word
random_word(uint32_t letters)
{
	static const char *const alphabet[] = {"a", "b", "e", "s", "t", "\xC3\xA9", "\xC3\xA8"};
	Word word = {0};

	while (letters-- > 0)
		for (const char *at = alphabet[unit_random(7)]; *at != '\0'; at++)
			word.bytes[word.size++] = (uint8_t) *at;
	return word;
}

static GxSegment
make_segment(const Word *words, uint32_t count)
{
	void *builder = gx_inverted_format.begin(&(GxInvSchema){1, {GX_INV_TERMS}});
	GxBuffer bytes;

	for (uint32_t i = 0; i < count; i++)
	{
		const Word *word = &words[i];
		uint32_t stem = word->size - (strchr("se", word->bytes[word->size - 1]) != NULL);
		uint8_t record[128];
		uint8_t *at = gx_record_null(record);

		*at++ = GX_RECORD_SPELLED;
		at = gx_record_length(gx_record_word(at, word->bytes, stem, word->bytes, word->size, 1), 1);
		gx_inverted_format.add(builder, i, record, at - record);
	}
	gx_buffer_init(&bytes);
	gx_inverted_format.finish(builder, &bytes.sink);
	return (GxSegment){.data = unit_blob(&bytes), .rows = count};
}

static int
compare_words(const void *a, const void *b)
{
	return gx_inv_text_compare(text_of(a), text_of(b));
}

/* The near ones among some sorted words, best first. Returns how many they are. */
static uint32_t
brute_force(const Word *words, uint32_t count, const GxInvPattern *pattern, GxInvNearWord *near)
{
	uint32_t found = 0;

	for (uint32_t i = 0, end; i < count; i = end)
	{
		int distance =
			model_typos(pattern->text, text_of(&words[i]), pattern->kind == GX_INV_SPELLING_PREFIX);

		for (end = i + 1; end < count && compare_words(&words[i], &words[end]) == 0;)
			end++;
		if (distance <= pattern->typos)
			near[found++] = (GxInvNearWord){text_of(&words[i]), end - i, (uint32_t) distance};
	}
	qsort(near, found, sizeof(*near), gx_inv_near_word_order);
	return found;
}

static void *
run(struct GxCudaStream *stream, const GxSegment *segment, GxInvWriter *writer)
{
	GxJob job = {GX_SERVICE_INVERTED, segment, 1};

	job.request = gx_inv_writer_finish(writer, NULL, &job.request_size);
	CHECK(unit_execute(stream, (GxJob *[]){&job}, 1) == GX_OK, "%s", unit_message);
	return job.reply.bytes;
}

static void
check_pattern(struct GxCudaStream *stream, const GxSegment *segment, const GxInvPattern *pattern,
			  const GxInvNearWord *near, uint32_t count)
{
	uint32_t most = 1 + (uint32_t) unit_random(model_chance(2) ? 8 : 3000);
	const GxInvNearWord *words;
	GxInvWriter writer;
	GxInvWords *reply;
	uint64_t rows = 0;

	gx_inv_writer_init(&writer, GX_INV_WORDS, 0);
	writer.header.budget = most;
	gx_inv_write_listed_pattern(&writer, 0, pattern);
	words = gx_inv_reply_words(reply = run(stream, segment, &writer));
	CHECK(reply->count == GX_MIN(count, most), "%u words", (uint32_t) reply->count);
	for (uint32_t i = 0; i < reply->count; i++)
		CHECK(gx_inv_near_word_order(&words[i], &near[i]) == 0, "word %u is wrong", i);

	for (uint32_t i = 0; i < count; i++)
		rows += near[i].rows;
	gx_inv_writer_init(&writer, GX_INV_COUNT, 0);
	gx_inv_query_begin(&writer);
	gx_inv_write_pattern(&writer, 0, pattern, 0);
	gx_inv_query_end(&writer);
	CHECK(gx_inv_reply_results(run(stream, segment, &writer))->count == rows, "a wrong count");
}

static void
seek_among(uint32_t count)
{
	Word *words = GX_NEW(Word, count);
	GxInvNearWord *near = GX_NEW(GxInvNearWord, count);
	GxSegment segment;

	for (uint32_t i = 0; i < count; i++)
		words[i] = random_word(MOST_LETTERS - (uint32_t) unit_random(1 + unit_random(8)));
	segment = make_segment(words, count);
	qsort(words, count, sizeof(Word), compare_words);
	for (int round = 0; round < (unit_brief() ? 6 : 36 * unit_scale()); round++)
	{
		Word typed = random_word(1 + (uint32_t) unit_random(MOST_LETTERS));
		GxInvPattern pattern = {text_of(&typed),
								round % 2 == 0 ? GX_INV_SPELLING : GX_INV_SPELLING_PREFIX,
								(uint8_t) (round % 3)};
		uint32_t found = brute_force(words, count, &pattern, near);

		check_pattern(NULL, &segment, &pattern, near, found);
		if (unit_stream() != NULL)
			check_pattern(unit_stream(), &segment, &pattern, near, found);
	}
}

static void
few_words(void)
{
	seek_among(ROWS / 20);
}

static void
many_words(void)
{
	seek_among(ROWS);
}

int
main(void)
{
	RUN(few_words);
	RUN(many_words);
	return unit_finish();
}
