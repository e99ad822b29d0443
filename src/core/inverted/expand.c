/*
 * expand.c
 *	  Finds the posting lists of a segment for which a pattern stands.
 */
#include "core/inverted/expand.h"
#include "core/inverted/vocabulary.h"

/* Most blocks have fewer occurrences than this. */
#define RUNNING_COUNTS (4 * GX_INV_BLOCK_ROWS)

typedef struct Members
{
	GxBuffer items;
	uint32_t own_term; /* of the pattern, whose whole list is a member already; or GX_INV_END */
} Members;

/* A term all of whose spellings are taken is one member, and its spellings need no reading. */
static void
take_members(void *arg, const GxInvWord *words, uint32_t count, uint32_t distance, uint32_t shared)
{
	Members *members = arg;
	GxInvMember *first = gx_buffer_extend(&members->items, count * sizeof(GxInvMember));
	GxInvMember *next = first;

	for (const GxInvWord *word = words; word < words + count; word++)
	{
		/* Spellings that have no byte in common may include an empty one, which is never taken. */
		bool whole = word->common >= GX_MAX(shared, 1);

		*next = (GxInvMember){word->term, whole ? GX_INV_ANY_SPELLING : word->spelling};
		next += word->term != members->own_term && (!whole || word->spelling == 0);
	}
	members->items.sink.size -= (first + count - next) * sizeof(GxInvMember);
}

static GxInvExpansion
expand(GxJob *job, const GxInvScanner *scanner, const GxInvReader *reader, int column,
	   const GxInvPattern *pattern)
{
	Members members = {.own_term = GX_INV_END};
	GxInvAutomaton automaton;
	GxInvSpan span = {0, 0};
	GxInvText term;

	if (!gx_inv_goes_by_spelling(pattern->kind))
		return (GxInvExpansion){
			gx_inv_find(reader, column, pattern->text, pattern->kind == GX_INV_PREFIX)};
	gx_buffer_init(&members.items);
	if (gx_inv_pattern_term(pattern, &term))
		span = gx_inv_find(reader, column, term, false);
	if (span.count > 0)
	{
		members.own_term = span.first;
		gx_sink_write(&members.items.sink, &(GxInvMember){span.first, GX_INV_ANY_SPELLING},
					  sizeof(GxInvMember));
	}
	gx_inv_automaton_init(&automaton, pattern);
	gx_inv_find_words(job, scanner, reader, column, &automaton, take_members, &members);
	gx_free(automaton.regex);
	return (GxInvExpansion){{0, (uint32_t) (members.items.sink.size / sizeof(GxInvMember))},
							(const GxInvMember *) members.items.bytes};
}

GxInvExpansion
gx_inv_expand(const GxInvReader *reader, int column, const GxInvPattern *pattern)
{
	return expand(NULL, NULL, reader, column, pattern);
}

void
gx_inv_expand_request(GxJob *job, GxInvRequest *request, const GxInvReader *readers)
{
	GxInvExpansion *expansions = NULL;

	for (uint32_t t = 0; t < request->nterms; t++)
	{
		GxInvPattern pattern = gx_inv_term_pattern(request, &request->terms[t]);

		if (!gx_inv_goes_by_spelling(pattern.kind))
			continue;
		if (expansions == NULL)
			expansions = GX_NEW(GxInvExpansion, (size_t) job->nsegments * request->nterms);
		for (size_t s = 0; s < (size_t) job->nsegments; s++)
			expansions[s * request->nterms + t] =
				expand(job, request->scanner, &readers[s], request->terms[t].column, &pattern);
		gx_check_cancel();
	}
	request->expansions = expansions;
}

void
gx_inv_expanded_open(GxInvExpanded *expanded, const GxInvReader *reader, int column,
					 GxInvExpansion expansion, uint32_t begin, uint32_t end)
{
	expanded->reader = reader;
	expanded->column = column;
	expanded->expansion = expansion;
	expanded->begin = begin;
	expanded->end = end;
	expanded->next = 0;
	expanded->cursor.row = GX_INV_END;
}

/*
 * Replaces the frequencies of a block's postings, from the cursor's on, by those of a spelling. A
 * loop for each posting mispredicts, so they are differences of a running count where that fits.
 */
static inline void
count_spelling(const GxInvCursor *cursor, uint32_t spelling, uint32_t *frequencies)
{
	uint64_t count;
	const uint32_t *words = gx_inv_cursor_spellings(cursor, &count);
	uint64_t first = gx_inv_positions_before(cursor->words, &cursor->shape, cursor->posting);
	uint32_t numbers[RUNNING_COUNTS];
	uint32_t before[RUNNING_COUNTS + 1];

	if (count <= RUNNING_COUNTS)
	{
		gx_inv_unpack_values(words, cursor->shape.spelling_width, 0, count, 0, 0, numbers);
		before[0] = 0;
		for (uint32_t i = 0, sum = 0; i < count; i++)
			before[i + 1] = sum += numbers[i] == spelling;
	}
	for (size_t i = cursor->posting, stop = cursor->shape.count; i < stop; i++)
	{
		uint32_t all = frequencies[i];

		frequencies[i] =
			count <= RUNNING_COUNTS
				? before[first + all] - before[first]
				: gx_inv_count_spelled(gx_inv_spelled(words, &cursor->shape, first, spelling), all);
		first += all;
	}
}

/* Moves the wanted postings of a block, from first on, to its front. Returns how many they are. */
static inline uint32_t
keep_postings(GxInvDecoded *postings, uint32_t first, uint32_t stop, uint32_t end_row)
{
	uint32_t count = 0;

	/* With the bits known first, no store's address waits for a load. */
	for (; first < stop; first += 64)
	{
		uint64_t kept = 0;

		for (uint32_t i = GX_MIN(stop, first + 64); i-- > first;)
			kept += kept + ((postings->frequencies[i] > 0) & (postings->rows[i] < end_row));
		for (; kept != 0; kept &= kept - 1, count++)
		{
			postings->rows[count] = postings->rows[first + gx_lowest_bit(kept)];
			postings->frequencies[count] = postings->frequencies[first + gx_lowest_bit(kept)];
		}
	}
	return count;
}

/* Decodes the wanted postings of the cursor's block, and returns how many they are. */
static inline uint32_t
read_block(GxInvExpanded *expanded)
{
	const GxInvCursor *cursor = &expanded->cursor;

	gx_inv_cursor_decode(cursor, cursor->shape.count, &expanded->postings);
	if (expanded->spelling != GX_INV_ANY_SPELLING && cursor->shape.spelling_width > 0)
		count_spelling(cursor, expanded->spelling, expanded->postings.frequencies);
	else if (cursor->posting == 0 && cursor->block.last_row < expanded->end)
		return cursor->shape.count;
	return keep_postings(&expanded->postings, cursor->posting, cursor->shape.count, expanded->end);
}

GX_INV_HOT bool
gx_inv_expanded_next(GxInvExpanded *expanded)
{
	GxInvCursor *cursor = &expanded->cursor;
	uint32_t count = 0;

	while (cursor->row >= expanded->end)
	{
		GxInvMember member;

		if (expanded->next == expanded->expansion.span.count)
			return false;
		if (expanded->next % 64 == 0)
			gx_check_cancel();
		member = gx_inv_member(&expanded->expansion, expanded->next++);
		expanded->spelling = member.spelling;
		gx_inv_cursor_open(cursor, expanded->reader,
						   gx_inv_entry(expanded->reader, expanded->column, member.term, NULL));
		gx_inv_cursor_seek(cursor, expanded->begin);
	}

	/* A block's numbers are too narrow for the rare spellings that it lacks. */
	if (expanded->spelling == GX_INV_ANY_SPELLING ||
		(uint64_t) expanded->spelling >> cursor->shape.spelling_width == 0)
		count = read_block(expanded);
	expanded->count = count;
	gx_inv_cursor_next_block(cursor);
	return true;
}
