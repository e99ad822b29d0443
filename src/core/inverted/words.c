/*
 * words.c
 *	  Answers GX_INV_WORDS: the words of some columns that are nearest to what was typed.
 */
#include <stdlib.h>

#include "core/hash.h"
#include "core/inverted/words.h"

/* A word, with the segment in which it was met last. */
typedef struct Met
{
	GxInvNearWord word;
	int segment;
} Met;

typedef struct Finder
{
	GxBuffer met;
	GxHashTable numbers;
	int segment;
	GxInvText sought;
} Finder;

int
gx_inv_near_word_order(const void *a, const void *b)
{
	const GxInvNearWord *one = a;
	const GxInvNearWord *other = b;

	if (one->distance != other->distance)
		return GX_INV_ORDER(one->distance, other->distance);
	if (one->rows != other->rows)
		return GX_INV_ORDER(other->rows, one->rows);
	return gx_inv_text_compare(one->text, other->text);
}

static bool
is_sought(const void *arg, uint32_t number)
{
	const Finder *finder = arg;

	return gx_inv_text_compare(((const Met *) finder->met.bytes)[number].word.text,
							   finder->sought) == 0;
}

static uint32_t
hash_text(GxInvText text)
{
	return (uint32_t) gx_id_of_bytes((GxId){0, 0}, text.bytes, text.size).low;
}

static void
take_words(void *arg, const GxInvWord *words, uint32_t count, uint32_t distance, uint32_t shared)
{
	Finder *finder = arg;

	for (const GxInvWord *word = words; word < words + count; word++)
	{
		uint32_t number;
		Met *met;

		finder->sought = (GxInvText){word->bytes, word->size};
		if (!gx_hash_find(&finder->numbers, hash_text(finder->sought), is_sought, finder, &number))
			*(Met *) gx_buffer_extend(&finder->met, sizeof(Met)) =
				(Met){{finder->sought, 0, distance}, -1};
		met = (Met *) finder->met.bytes + number;
		met->word.rows += word->rows;
		met->word.distance = GX_MIN(met->word.distance, distance);
		met->word.may_repeat |= met->segment == finder->segment;
		met->segment = finder->segment;
	}
}

/* The distinct words with at most so many typos. */
static Met *
find_within(GxJob *job, const GxInvRequest *request, const GxInvReader *readers, uint8_t typos,
			uint32_t *count)
{
	Finder finder = {0};

	gx_buffer_init(&finder.met);
	gx_hash_grow(&finder.numbers);
	for (; finder.segment < job->nsegments; finder.segment++)
		for (const GxInvTerm *term = request->terms; term < request->terms + request->nterms;
			 term++)
		{
			GxInvPattern pattern = gx_inv_term_pattern(request, term);
			GxInvAutomaton automaton;

			pattern.typos = GX_MIN(pattern.typos, typos);
			gx_inv_automaton_init(&automaton, &pattern);
			gx_inv_find_words(job, request->scanner, &readers[finder.segment], term->column,
							  &automaton, take_words, &finder);
		}
	*count = finder.numbers.count;
	gx_free(finder.numbers.slots);
	return (Met *) finder.met.bytes;
}

/* Sorts the best words to the front. One that is not before the last of a sorted front is dropped.
 */
static uint32_t
select_best(Met *words, uint32_t count, uint32_t most)
{
	uint32_t kept = 0;
	bool full = false;

	for (uint32_t i = 0; i < count; i++)
	{
		if (full && gx_inv_near_word_order(&words[i], &words[most - 1]) > 0)
			continue;
		words[kept++] = words[i];
		if (kept / 2 < most)
			continue;
		qsort(words, kept, sizeof(Met), gx_inv_near_word_order);
		kept = most;
		full = true;
	}
	if (kept > 1)
		qsort(words, kept, sizeof(Met), gx_inv_near_word_order);
	return GX_MIN(kept, most);
}

/* Each further typo costs some ten times as much, and is often not needed. */
void
gx_inv_run_words(GxJob *job, const GxInvRequest *request, const GxInvReader *readers)
{
	uint32_t most = request->header.budget;
	uint8_t most_typos = 0;
	uint32_t count = 0;
	Met *words = NULL;

	for (uint32_t i = 0; i < request->nterms; i++)
		most_typos = GX_MAX(most_typos, request->terms[i].typos);
	for (uint8_t typos = 0; typos <= most_typos && count < most; typos++)
	{
		gx_free(words);
		words = find_within(job, request, readers, typos, &count);
	}
	count = select_best(words, count, most);
	gx_sink_write(&job->reply.sink, &(GxInvWords){count}, sizeof(GxInvWords));
	for (uint32_t i = 0; i < count; i++)
	{
		GxInvNearWord *word =
			memset(gx_buffer_extend(&job->reply, sizeof(*word)), 0, sizeof(*word));

		word->text.size = words[i].word.text.size;
		word->rows = words[i].word.rows;
		word->distance = words[i].word.distance;
		word->may_repeat = words[i].word.may_repeat;
	}
	for (uint32_t i = 0; i < count; i++)
		gx_sink_write(&job->reply.sink, words[i].word.text.bytes, words[i].word.text.size);
	gx_free(words);
}

GxInvNearWord *
gx_inv_reply_words(GxInvWords *reply)
{
	GxInvNearWord *words = (GxInvNearWord *) (reply + 1);
	const uint8_t *bytes = (const uint8_t *) (words + reply->count);

	for (uint64_t i = 0; i < reply->count; bytes += words[i++].text.size)
		words[i].text.bytes = bytes;
	return words;
}
