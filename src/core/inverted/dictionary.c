/*
 * dictionary.c
 *	  Looks up a segment's terms, and the statistics that BM25 draws from them.
 *
 * A look-up searches the heads in the group table, which are compact enough to stay in cache,
 * and then one group.
 */
#include "core/inverted/reader.h"

/* About the size of a group of words. */
#define GROUP_BYTES (GX_INV_GROUP_TERMS * (sizeof(GxInvEntry) + 10))

/* A place between terms: just after text, or after everything that starts with it. */
typedef struct Target
{
	GxInvText text;
	uint64_t head;
	bool prefix;
} Target;

/* A search asks for the whole group at once, rather than miss the cache at each step. */
static inline const GxInvEntry *
group_entries(const GxInvReader *reader, int column, uint32_t group, bool searched)
{
	const GxBlob *data = &reader->segment->data;
	const GxInvColumn *described = &reader->columns[column];
	uint32_t count = gx_inv_group_terms(described, group);
	uint64_t slot = described->groups + ((uint64_t) gx_inv_column_groups(described) + group) * 8;
	uint64_t offset = *(const uint64_t *) gx_blob_at(data, slot, 8);
	const GxInvEntry *entries = gx_inv_aligned_at(data, offset, count * sizeof(GxInvEntry));

	for (size_t at = 0; searched && at < GROUP_BYTES; at += 64)
		__builtin_prefetch((const uint8_t *) entries + at);
	gx_blob_at(data, offset + count * sizeof(GxInvEntry), entries[count - 1].text_end);
	return entries;
}

const GxInvEntry *
gx_inv_group(const GxInvReader *reader, int column, uint32_t group)
{
	return group_entries(reader, column, group, false);
}

static inline GxInvText
group_text(const GxInvEntry *entries, uint32_t count, uint32_t slot)
{
	uint32_t begin = slot == 0 ? 0 : entries[slot - 1].text_end;
	uint32_t end = entries[slot].text_end;

	gx_inv_expect(begin <= end && end <= entries[count - 1].text_end);
	return (GxInvText){(const uint8_t *) (entries + count) + begin, end - begin};
}

static inline GxInvEntry
checked_entry(const GxInvReader *reader, GxInvEntry entry)
{
	gx_inv_expect(entry.rows > 0 && entry.rows <= reader->directory->rows);
	return entry;
}

GxInvEntry
gx_inv_entry(const GxInvReader *reader, int column, uint32_t term, GxInvText *text)
{
	uint32_t group = term / GX_INV_GROUP_TERMS;
	uint32_t slot = term % GX_INV_GROUP_TERMS;
	const GxInvEntry *entries;

	gx_inv_expect(term < reader->columns[column].nterms);
	entries = gx_inv_group(reader, column, group);
	if (text != NULL)
		*text = group_text(entries, gx_inv_group_terms(&reader->columns[column], group), slot);
	return checked_entry(reader, entries[slot]);
}

/* Whether a term of the segment, which may be read past its end, lies before the target. */
static inline bool
precedes(GxInvText term, const Target *target)
{
	uint64_t head;

	if (target->prefix)
		term.size = GX_MIN(term.size, target->text.size);
	head = gx_inv_padded_head(term);
	if (head != target->head)
		return head < target->head;
	return gx_inv_tail_compare(term, target->text) <= 0;
}

/* The number of groups whose first term lies before the target. */
static uint32_t
groups_before(const GxInvReader *reader, int column, const Target *target)
{
	const GxInvColumn *described = &reader->columns[column];
	uint32_t ngroups = gx_inv_column_groups(described);
	const uint64_t *heads =
		gx_blob_at(&reader->segment->data, described->groups, (uint64_t) ngroups * 8);
	uint32_t group = 0;

	for (uint32_t count = ngroups; count > 0; count /= 2)
	{
		uint32_t middle = group + count / 2;
		bool before = heads[middle] < target->head;

		if (heads[middle] == target->head || target->prefix)
		{
			GxInvText first;

			gx_inv_entry(reader, column, middle * GX_INV_GROUP_TERMS, &first);
			before = precedes(first, target);
		}
		group += (count - count / 2) & -(uint32_t) before;
	}
	return group;
}

/* The terms of a column that lie before a target, and the last of them. */
typedef struct Before
{
	uint32_t count;
	GxInvEntry entry;
	GxInvText text;
} Before;

static Before
terms_before(const GxInvReader *reader, int column, GxInvText text, bool prefix)
{
	Target target = {text, gx_inv_head(text.bytes, text.size), prefix};
	uint32_t group = groups_before(reader, column, &target);
	const GxInvEntry *entries;
	uint32_t slot = 0;
	uint32_t nterms;

	if (group-- == 0)
		return (Before){0};
	entries = group_entries(reader, column, group, true);
	nterms = gx_inv_group_terms(&reader->columns[column], group);
	for (uint32_t count = nterms - 1; count > 0; count /= 2)
		slot += (count - count / 2) &
				-(uint32_t) precedes(group_text(entries, nterms, slot + 1 + count / 2), &target);
	return (Before){group * GX_INV_GROUP_TERMS + slot + 1, entries[slot],
					group_text(entries, nterms, slot)};
}

/* Finds a term, and sets its entry, which has no rows if it is absent. */
static GxInvSpan
find_term(const GxInvReader *reader, int column, GxInvText term, GxInvEntry *entry)
{
	Before before = terms_before(reader, column, term, false);
	bool found = before.count > 0 && before.text.size == term.size &&
				 gx_inv_text_compare(before.text, term) == 0;

	*entry = found ? checked_entry(reader, before.entry) : (GxInvEntry){0};
	return (GxInvSpan){before.count - found, found};
}

GxInvSpan
gx_inv_find(const GxInvReader *reader, int column, GxInvText term, bool prefix)
{
	GxInvEntry entry;
	GxInvSpan span = find_term(reader, column, term, &entry);

	if (prefix)
	{
		uint32_t end = terms_before(reader, column, term, true).count;

		gx_inv_expect(end >= span.first);
		span.count = end - span.first;
	}
	return span;
}

GxInvEntry
gx_inv_lookup(const GxInvReader *reader, int column, GxInvText term)
{
	GxInvEntry entry;

	find_term(reader, column, term, &entry);
	return entry;
}

GxInvEntry
gx_inv_lookup_next(const GxInvReader *reader, int column, GxInvText term, uint32_t *next)
{
	GxInvEntry entry;
	GxInvSpan span;

	if (*next > 0 && *next < reader->columns[column].nterms)
	{
		GxInvText text;

		entry = gx_inv_entry(reader, column, *next, &text);
		if (gx_inv_text_compare(text, term) == 0)
		{
			++*next;
			return entry;
		}
	}
	span = find_term(reader, column, term, &entry);
	*next = span.first + span.count;
	return entry;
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
	}
	return totals;
}

uint64_t
gx_inv_df(const GxInvReader *readers, int count, int column, const void *term, uint32_t size)
{
	uint64_t df = 0;

	for (const GxInvReader *reader = readers; reader < readers + count; reader++)
	{
		GxInvEntry entry;
		GxInvSpan span;

		gx_inv_expect((uint32_t) column < reader->directory->ncolumns);
		span = find_term(reader, column, (GxInvText){term, size}, &entry);
		if (span.count > 0)
			df += entry.rows;
	}
	return df;
}
