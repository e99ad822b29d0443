/*
 * content.c
 *	  Names the texts of the rows that a mask shows, wherever those rows lie.
 *
 * A view and a mask are their own name, unless they can be shown to have the texts of the last that
 * this backend used. The index tells which rows have appeared and disappeared since, and the heap
 * whether those that came have the values of those that went. The first backend to find out tells
 * the others through the memo.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"

#include "inverted/statistics/history.h"
#include "inverted/statistics/memo.h"

/* More pages than this, or rows that come or go, are not compared. */
#define MOST_CHANGES 128

typedef struct Rows
{
	GxTid tids[MOST_CHANGES];
	int count; /* may exceed the room */
} Rows;

typedef struct Change
{
	const GxPageMask *before;
	const GxPageMask *after;
	Rows added; /* to the index, visible or not */
	Rows appeared;
	Rows gone;
} Change;

static void
add_row(Rows *rows, GxTid tid)
{
	if (rows->count < MOST_CHANGES)
		rows->tids[rows->count] = tid;
	rows->count++;
}

static bool
shows(const GxPageMask *mask, GxTid tid)
{
	return gx_page_mask_test(mask, tid) == GX_VISIBLE;
}

/* What the earlier mask says of a row that was added since means nothing. */
static void
note_row(Change *change, GxTid tid)
{
	bool visible = shows(change->after, tid);

	if (visible == shows(change->before, tid))
		return;
	for (int i = 0; i < change->added.count; i++)
		if (change->added.tids[i] == tid)
			return;
	add_row(visible ? &change->appeared : &change->gone, tid);
}

static void
note_page(Change *change, GxCensus *census, BlockNumber block)
{
	const GxInvReader *readers = gx_census_readers(census);

	for (const GxInvReader *reader = readers; reader < readers + census->nsegments; reader++)
		for (uint32 row = gx_first_row_on(reader, block); gx_row_is_on(reader, row, block); row++)
			if (!gx_inv_is_dead(reader, row))
				note_row(change, gx_row_tid(reader, row));
	for (int i = 0; i < census->nloose; i++)
		if (GX_TID_BLOCK(gx_view_row(census->view, i).tid) == block)
			note_row(change, gx_view_row(census->view, i).tid);
}

/* Lists the rows that have come and gone between two contents. Returns false if it cannot. */
static bool
find_change(GxCensus *census, const GxContent *earlier, const GxContent *later, Change *change)
{
	BlockNumber blocks[MOST_CHANGES];
	int nblocks;

	if (earlier->mask == NULL || !gx_id_equal(earlier->index, later->index))
		return false;
	*change = (Change){earlier->mask, later->mask};
	change->added.count =
		gx_view_new_rows(census->view, earlier->mark, change->added.tids, MOST_CHANGES);
	if (change->added.count < 0)
		return false;
	nblocks = gx_page_mask_compare(earlier->mask, later->mask, blocks, MOST_CHANGES);
	for (int i = 0; i < nblocks; i++)
		note_page(change, census, blocks[i]);
	for (int i = 0; i < change->added.count; i++)
		if (shows(later->mask, change->added.tids[i]))
			add_row(&change->appeared, change->added.tids[i]);
	return nblocks >= 0 && Max(change->appeared.count, change->gone.count) <= MOST_CHANGES;
}

static uint32
text_columns(Relation index)
{
	const GxDescription *description = gx_describe(index);
	uint32 columns = 0;

	for (int i = 0; i < description->ncolumns; i++)
		columns |= (uint32) OidIsValid(description->columns[i].config) << i;
	pfree(unconstify(GxDescription *, description));
	return columns;
}

/* The table's columns from which some of the index's come, as pull_varattnos gives them. */
static Bitmapset *
sources_of(Relation index, uint32 columns)
{
	Bitmapset *sources = NULL;

	for (; columns != 0; columns &= columns - 1)
	{
		AttrNumber source = index->rd_index->indkey.values[gx_lowest_bit(columns)];

		if (source != 0)
			sources = bms_add_member(sources, source - FirstLowInvalidHeapAttributeNumber);
		else
			pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &sources);
	}
	return sources;
}

/* The digests are secret, so that no user can make two sets of texts add up alike. */
static bool
keeps_texts(const GxCensus *census, uint32 columns, const Change *change)
{
	const Bitmapset *sources;
	uint64 sum = 0;

	if (change->appeared.count != change->gone.count)
		return false;
	sources = sources_of(census->view->index, columns);
	for (int i = 0; i < change->gone.count; i++)
	{
		GxId appeared = gx_shared()->run;
		GxId gone = gx_shared()->run;

		if (!gx_row_digest(census->heap, change->appeared.tids[i], sources, &appeared) ||
			!gx_row_digest(census->heap, change->gone.tids[i], sources, &gone))
			return false;
		sum += appeared.low - gone.low;
	}

	/* After VACUUM, other rows may have been at those TIDs. */
	return sum == 0 && gx_view_current(census->view);
}

/* A backend that cannot compare keeps its name to itself, or the others would lose theirs. */
static uint64
name_content(GxCensus *census, const GxContent *earlier, const GxContent *later)
{
	uint64 state =
		gx_id_join(gx_id_extend(later->index, later->version), gx_page_mask_digest(later->mask))
			.low;
	Change change;
	uint64 id;

	if (gx_memo_find(later->index, state, &id))
		return id;
	if (!find_change(census, earlier, later, &change))
		return state;
	id = keeps_texts(census, later->columns, &change) ? earlier->id : state;
	gx_memo_write(later->index, state, id);
	return id;
}

const GxContent *
gx_content_of(GxCensus *census)
{
	const GxView *view = census->view;
	GxContent *kept = &gx_history_kept(view)->content;
	GxContent content;

	if (kept->mask == census->mask && kept->version == view->version)
		return kept;
	content = (GxContent){.mask = census->mask,
						  .index = gx_view_origin(view),
						  .version = view->version,
						  .mark = gx_view_mark(view, (GxViewMark){0})};
	content.columns =
		gx_id_equal(kept->index, content.index) ? kept->columns : text_columns(view->index);
	content.id = name_content(census, kept, &content);
	(void) gx_page_mask_hold(content.mask);
	if (kept->mask != NULL)
		gx_page_mask_release(kept->mask);
	*kept = content;
	return kept;
}
