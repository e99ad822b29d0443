/*
 * dictionary.c
 *	  Looks up a segment's terms, and the statistics that BM25 draws from them.
 *
 * A look-up searches the heads in the group table, which are compact enough to stay in cache,
 * and then one group.
 */
#include "core/inverted/reader.h"

/* One column's terms. */
typedef struct Dictionary
{
	const GxInvReader *reader;
	int column;
	const uint64_t *heads;
	uint32_t ngroups;
} Dictionary;

/* A place between terms: before text, or after everything that starts with it. */
typedef struct Target
{
	GxInvText text;
	uint64_t head;
	bool past_prefix;
} Target;

const GxInvEntry *
gx_inv_group(const GxInvReader *reader, int column, uint32_t group)
{
	const GxBlob *data = &reader->segment->data;
	const GxInvColumn *described = &reader->columns[column];
	uint32_t count = gx_inv_group_terms(described, group);
	uint64_t slot = described->groups + ((uint64_t) gx_inv_column_groups(described) + group) * 8;
	uint64_t offset = *(const uint64_t *) gx_blob_at(data, slot, 8);
	const GxInvEntry *entries = gx_inv_aligned_at(data, offset, count * sizeof(GxInvEntry));

	gx_blob_at(data, offset + count * sizeof(GxInvEntry), entries[count - 1].text_end);
	return entries;
}

static inline GxInvText
group_text(const GxInvEntry *entries, uint32_t count, uint32_t slot)
{
	uint32_t begin = slot == 0 ? 0 : entries[slot - 1].text_end;
	uint32_t end = entries[slot].text_end;

	gx_inv_expect(begin <= end && end <= entries[count - 1].text_end);
	return (GxInvText){(const uint8_t *) (entries + count) + begin, end - begin};
}

GxInvEntry
gx_inv_entry(const GxInvReader *reader, int column, uint32_t term, GxInvText *text)
{
	uint32_t group = term / GX_INV_GROUP_TERMS;
	uint32_t slot = term % GX_INV_GROUP_TERMS;
	const GxInvEntry *entries;

	gx_inv_expect(term < reader->columns[column].nterms);
	entries = gx_inv_group(reader, column, group);
	gx_inv_expect(entries[slot].rows > 0 && entries[slot].rows <= reader->directory->rows);
	if (text != NULL)
		*text = group_text(entries, gx_inv_group_terms(&reader->columns[column], group), slot);
	return entries[slot];
}

/* Whether a term of the segment, which may be read past its end, lies before the target. */
static inline bool
precedes(GxInvText term, const Target *target)
{
	uint64_t head;

	if (target->past_prefix)
		term.size = GX_MIN(term.size, target->text.size);
	head = gx_inv_padded_head(term);
	if (head != target->head)
		return head < target->head;
	return gx_inv_text_compare(term, target->text) < (int) target->past_prefix;
}

/* Whether a group's first term lies before the target. */
static inline bool
group_precedes(const Dictionary *dictionary, uint32_t group, const Target *target)
{
	GxInvText first;

	if (!target->past_prefix && dictionary->heads[group] != target->head)
		return dictionary->heads[group] < target->head;
	gx_inv_entry(dictionary->reader, dictionary->column, group * GX_INV_GROUP_TERMS, &first);
	return precedes(first, target);
}

/* The number of terms that lie before the target. */
static uint32_t
count_before(const Dictionary *dictionary, const Target *target)
{
	const GxInvEntry *entries;
	uint32_t group = 0;
	uint32_t slot = 1;
	uint32_t nterms;

	for (uint32_t count = dictionary->ngroups; count > 0; count /= 2)
		group +=
			(count - count / 2) & -(uint32_t) group_precedes(dictionary, group + count / 2, target);
	if (group-- == 0)
		return 0;

	entries = gx_inv_group(dictionary->reader, dictionary->column, group);
	nterms = gx_inv_group_terms(&dictionary->reader->columns[dictionary->column], group);
	for (uint32_t count = nterms - 1; count > 0; count /= 2)
		slot += (count - count / 2) &
				-(uint32_t) precedes(group_text(entries, nterms, slot + count / 2), target);
	return group * GX_INV_GROUP_TERMS + slot;
}

GxInvSpan
gx_inv_find(const GxInvReader *reader, int column, GxInvText term, bool prefix)
{
	const GxInvColumn *described = &reader->columns[column];
	uint32_t ngroups = gx_inv_column_groups(described);
	Dictionary dictionary = {
		reader, column,
		gx_blob_at(&reader->segment->data, described->groups, (uint64_t) ngroups * 8), ngroups};
	Target target = {term, gx_inv_head(term.bytes, term.size), false};
	GxInvSpan span = {count_before(&dictionary, &target), 0};
	GxInvText found;

	if (prefix)
	{
		uint32_t end;

		target.past_prefix = true;
		end = count_before(&dictionary, &target);
		gx_inv_expect(end >= span.first);
		span.count = end - span.first;
	}
	else if (span.first < described->nterms)
	{
		gx_inv_entry(reader, column, span.first, &found);
		span.count = found.size == term.size && gx_inv_text_compare(found, term) == 0;
	}
	return span;
}

GxInvEntry
gx_inv_lookup(const GxInvReader *reader, int column, GxInvText term)
{
	GxInvSpan span = gx_inv_find(reader, column, term, false);

	return span.count == 0 ? (GxInvEntry){0} : gx_inv_entry(reader, column, span.first, NULL);
}

static const GxInvDeadColumn *
dead_column(const GxInvReader *reader, int column)
{
	const GxBlob *tombstones = &reader->segment->tombstones;
	uint64_t back = (reader->directory->ncolumns - column) * sizeof(GxInvDeadColumn);

	return gx_inv_aligned_at(tombstones, tombstones->size - back, sizeof(GxInvDeadColumn));
}

uint32_t
gx_inv_dead_rows(const GxInvReader *reader, int column, uint32_t term)
{
	const GxInvDeadColumn *dead;
	uint32_t first = 0;

	if (reader->segment->dead == 0)
		return 0;
	dead = dead_column(reader, column);
	for (uint32_t count = dead->nterms; count > 0; count /= 2)
	{
		const GxInvDeadTerm *middle =
			gx_inv_aligned_at(&reader->segment->tombstones,
							  dead->terms + (first + count / 2) * sizeof(*middle), sizeof(*middle));

		if (middle->term == term)
			return middle->rows;
		if (middle->term < term)
			first += count - count / 2;
	}
	return 0;
}

GxInvTotals
gx_inv_totals(const GxInvReader *readers, int count, int column)
{
	GxInvTotals totals = {0, 0};

	for (const GxInvReader *reader = readers; reader < readers + count; reader++)
	{
		gx_inv_expect((uint32_t) column < reader->directory->ncolumns);
		totals.rows += reader->columns[column].values.present;
		totals.length += reader->columns[column].total_length;
		if (reader->segment->dead > 0)
		{
			const GxInvDeadColumn *dead = dead_column(reader, column);

			totals.rows -= dead->present;
			totals.length -= dead->total_length;
		}
	}
	return totals;
}

uint64_t
gx_inv_df(const GxInvReader *readers, int count, int column, const void *term, uint32_t size)
{
	uint64_t df = 0;

	for (const GxInvReader *reader = readers; reader < readers + count; reader++)
	{
		GxInvSpan span;

		gx_inv_expect((uint32_t) column < reader->directory->ncolumns);
		span = gx_inv_find(reader, column, (GxInvText){term, size}, false);
		if (span.count > 0)
			df += gx_inv_entry(reader, column, span.first, NULL).rows -
				  gx_inv_dead_rows(reader, column, span.first);
	}
	return df;
}
