/*
 * fragments.c
 *	  Chooses the parts of a text that show most of a search, and writes them with their marks.
 *
 * Here a word is what stands between spaces, or one character of a script without them. A window
 * slides over the marks, and the best is widened to a fragment. Only the text near marks is read.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "core/bits.h"
#include "inverted/analysis/unicode.h"
#include "inverted/highlight/fragments.h"

#define ST_SORT sort_marks
#define ST_ELEMENT_TYPE GxMark
#define ST_COMPARE(a, b) (((a)->start > (b)->start) - ((a)->start < (b)->start))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* A window's score is the sum of these. One of each outweighs any number of the next. */
#define POINTS_FOR_NEW_TERM (INT64CONST(1) << 45)
#define POINTS_FOR_TERM (INT64CONST(1) << 28)
#define POINTS_FOR_MARK 1

typedef struct Span
{
	const char *start;
	const char *end;
} Span;

/* Consecutive marks. */
typedef struct Window
{
	int first;
	int end;
} Window;

typedef struct Chooser
{
	Span text;
	GxMarks marks;
	int words;
	int64 *numbers; /* of each mark's word, but no gap counts for more than a fragment holds */
	bool *shown;	/* each mark that a fragment has */
	bool *known;	/* each term that one has */
	int *counts;	/* of each term in the sliding window */
} Chooser;

static const char *
skip_spaces(const char *at, const char *end)
{
	for (GxChar next; at < end && gx_is_space((next = gx_char_at(at, end)).code);)
		at += next.size;
	return at;
}

/* From within a word to its end. */
static const char *
word_end(const char *at, const char *end)
{
	bool unspaced = false;

	for (const char *start = at;;)
	{
		GxChar next;

		while (!unspaced && at < end && (int8) *at > ' ')
			at++;
		next = gx_char_at(at, end);
		if (at == end || gx_is_space(next.code) ||
			(at > start && next.class > GX_CHAR_MARK &&
			 (unspaced || next.class == GX_CHAR_UNSPACED)))
			return at;
		unspaced |= next.class == GX_CHAR_UNSPACED;
		at += next.size;
	}
}

/*
 * Passes fewer than *count words, of those that end in a run of ASCII, and subtracts how many. It
 * takes eight bytes at a time, since a loop over a word's bytes mispredicts its end.
 */
static const char *
skip_ascii_words(const char *at, const char *end, int *count)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);
	const uint64 tops = ones * HIGHBIT;
	const char *passed = at;
	uint64 after_space = HIGHBIT;

	for (uint64 bytes; end - at >= 8; at += 8)
	{
		uint64 spaces, ends;
		int found;

		memcpy(&bytes, at, 8);

		/* Adding HIGHBIT - c to a byte of ASCII sets its top bit if it is at least c. */
		spaces = ((bytes + ones * (HIGHBIT - '\t')) ^ (bytes + ones * (HIGHBIT - '\r' - 1)) ^
				  (bytes + ones * (HIGHBIT - ' ')) ^ (bytes + ones * (HIGHBIT - ' ' - 1))) &
				 tops;
		ends = spaces & ~(spaces << 8 | after_space);
		found = (int) ((ends >> 7) * ones >> 56);
		if ((bytes & tops) != 0 || found >= *count)
			break;
		*count -= found;
		passed = found > 0 ? at + gx_bit_width(ends) / 8 - 1 : passed;
		after_space = spaces >> 56;
	}
	return passed;
}

/* Passes up to *count words and the spaces before them, and subtracts how many there were. */
static const char *
skip_words(const char *at, const char *end, int *count)
{
	at = skip_ascii_words(at, end, count);
	for (const char *start; *count > 0 && (start = skip_spaces(at, end)) < end; --*count)
		at = word_end(start, end);
	return at;
}

/* How many words on from one place another lies, up to a limit. */
static int
distance(const char *from, const char *to, const char *end, int limit)
{
	int left = limit;

	/* One character past the place settles its word, however long that is. */
	if (end - to > MAX_MULTIBYTE_CHAR_LEN)
		end = to + MAX_MULTIBYTE_CHAR_LEN;
	for (from = skip_spaces(skip_ascii_words(from, to, &left), to); left > 0 && from < to; left--)
	{
		from = word_end(from, end);
		if (from > to)
			break;
		from = skip_spaces(from, to);
	}
	return limit - left;
}

/* The start of the word that is so many before that of a place, or of the first in a span. */
static const char *
step_back(Span span, const char *place, int count)
{
	const char *at = place;
	int excess;

	/* Only ASCII can be recognised backwards in every encoding. This may go too far. */
	for (int i = 0; i <= count && at > span.start; i++)
	{
		while (i > 0 && at > span.start && gx_is_space((uint8) at[-1]))
			at--;
		while (at > span.start && !gx_is_space((uint8) at[-1]))
			at--;
	}
	excess = distance(at, place, span.end, PG_INT32_MAX) - count;
	return skip_spaces(skip_words(at, span.end, &excess), place);
}

/* Puts a mark into the sliding window, or with -1 takes it out. Returns the change in score. */
static int64
count_mark(Chooser *chooser, int mark, int change)
{
	int term = chooser->marks.items[mark].term;
	int64 points = POINTS_FOR_MARK;

	chooser->counts[term] += change;
	if (chooser->counts[term] == (change > 0))
		points += POINTS_FOR_TERM + (chooser->known[term] ? 0 : POINTS_FOR_NEW_TERM);
	return change * points;
}

/* The first of the best windows that hold no mark already shown. It is empty if all are. */
static Window
best_window(Chooser *chooser)
{
	Window best = {0}, window = {0};
	int64 best_score = 0, score = 0;

	CHECK_FOR_INTERRUPTS();
	for (; window.first < chooser->marks.count; window.first++)
	{
		window.end = Max(window.end, window.first);
		while (window.end < chooser->marks.count && !chooser->shown[window.end] &&
			   chooser->numbers[window.end] - chooser->numbers[window.first] < chooser->words)
			score += count_mark(chooser, window.end++, 1);
		if (score > best_score)
		{
			best_score = score;
			best = window;
		}
		if (window.first < window.end)
			score += count_mark(chooser, window.first, -1);
	}
	return best;
}

/* Adds words on both sides of a window, within a span that no other fragment reaches into. */
static Span
widen(const Chooser *chooser, Window window, Span room)
{
	const GxMark *last = &chooser->marks.items[window.end - 1];
	int64 held = chooser->numbers[window.end - 1] - chooser->numbers[window.first] + 1 +
				 distance(last->start, last->end - 1, room.end, chooser->words);
	int spare = (int) Max(chooser->words - held, 0);
	int missing = chooser->words;
	Span span = {step_back(room, chooser->marks.items[window.first].start, spare / 2)};

	span.end = skip_words(span.start, room.end, &missing);
	if (missing > 0)
		span.start = step_back(room, span.start, missing);
	return span;
}

/* Adds the best fragment to those in order of the text. Returns false if all marks are shown. */
static bool
add_fragment(Chooser *chooser, Span *fragments, int count)
{
	Window window = best_window(chooser);
	Span room = chooser->text;
	int place = 0;

	if (window.end == 0)
		return false;
	while (place < count && fragments[place].start < chooser->marks.items[window.first].start)
		room.start = fragments[place++].end;
	if (place < count)
		room.end = fragments[place].start;
	memmove(fragments + place + 1, fragments + place, (count - place) * sizeof(Span));
	fragments[place] = widen(chooser, window, room);
	for (int i = 0; i < chooser->marks.count; i++)
		if (chooser->marks.items[i].start >= fragments[place].start &&
			chooser->marks.items[i].start < fragments[place].end)
			chooser->shown[i] = chooser->known[chooser->marks.items[i].term] = true;
	return true;
}

/* Returns how many fragments it chose. */
static int
choose_fragments(Span text, GxMarks marks, const GxHighlightStyle *style, Span *fragments)
{
	Chooser chooser = {.text = text,
					   .marks = marks,
					   .words = style->words,
					   .numbers = palloc_extended(marks.count * sizeof(int64), MCXT_ALLOC_HUGE),
					   .shown = palloc0(marks.count * sizeof(bool)),
					   .known = palloc0(marks.nterms * sizeof(bool)),
					   .counts = palloc0(marks.nterms * sizeof(int))};
	int count = 0;

	chooser.numbers[0] = 0;
	for (int i = 1; i < marks.count; i++)
		chooser.numbers[i] =
			chooser.numbers[i - 1] +
			distance(marks.items[i - 1].start, marks.items[i].start, text.end, style->words);
	while (count < style->fragments && add_fragment(&chooser, fragments, count))
		count++;
	return count;
}

static void
write_text(StringInfo result, const char *at, const char *end, bool escape)
{
	static const char *const entities[256] = {
		['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};

	while (at < end)
	{
		const char *start = at;

		while (at < end && !(escape && entities[(uint8) *at] != NULL))
			at++;
		appendBinaryStringInfo(result, start, (int) (at - start));
		if (at < end)
			appendStringInfoString(result, entities[(uint8) *at++]);
	}
}

/* Takes the first of some sorted marks, with those that touch it and start before a limit. */
static Span
take_marks(GxMarks *marks, const char *limit)
{
	Span marked = {marks->items->start, marks->items->end};

	for (; marks->count > 0 && marks->items->start <= marked.end && marks->items->start < limit;
		 marks->items++, marks->count--)
		marked.end = Max(marked.end, marks->items->end);
	return marked;
}

/* Takes the marks that it has passed off the front of marks. */
static void
write_fragment(StringInfo result, Span span, GxMarks *marks, const GxHighlightStyle *style)
{
	const char *at = span.start;

	while (marks->count > 0 && marks->items->start < span.end)
	{
		Span marked = take_marks(marks, span.end);

		marked.start = Max(marked.start, at);
		marked.end = Min(marked.end, span.end);
		if (marked.start >= marked.end)
			continue;
		write_text(result, at, marked.start, style->escape);
		appendStringInfoString(result, style->before);
		write_text(result, marked.start, marked.end, style->escape);
		appendStringInfoString(result, style->after);
		at = marked.end;
	}
	write_text(result, at, span.end, style->escape);
}

void
gx_write_fragments(StringInfo result, const char *text, size_t size, GxMarks marks,
				   const GxHighlightStyle *style)
{
	Span whole = {text, text + size};
	Span *fragments = palloc(style->fragments * sizeof(Span));
	int count = 1;

	sort_marks(marks.items, marks.count);
	fragments[0] = (Span){text, skip_words(text, whole.end, &(int){style->words})};
	if (skip_spaces(fragments[0].end, whole.end) == whole.end)
		fragments[0] = whole;
	else if (marks.count > 0)
		count = choose_fragments(whole, marks, style, fragments);
	for (int i = 0; i < count; i++)
	{
		Span span = fragments[i];

		if (i > 0)
			appendStringInfoString(result, style->separator);
		while (i + 1 < count && skip_spaces(span.end, whole.end) >= fragments[i + 1].start)
			span.end = fragments[++i].end;
		write_fragment(result, span, &marks, style);
	}
}

ArrayType *
gx_mark_positions(const char *text, size_t size, GxMarks marks)
{
	Datum *ends = palloc(2 * sizeof(Datum) * marks.count);
	const char *at = text;
	int characters = 0;
	int count = 0;

	sort_marks(marks.items, marks.count);
	while (marks.count > 0)
	{
		Span marked = take_marks(&marks, text + size);

		characters += pg_mbstrlen_with_len(at, (int) (marked.start - at));
		ends[count++] = Int32GetDatum(characters);
		characters += pg_mbstrlen_with_len(marked.start, (int) (marked.end - marked.start));
		ends[count++] = Int32GetDatum(characters);
		at = marked.end;
	}
	return construct_md_array(ends, NULL, 2, (int[]){count / 2, 2}, (int[]){1, 1}, INT4OID,
							  sizeof(int32), true, TYPALIGN_INT);
}
