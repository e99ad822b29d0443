/*
 * postinglist.c
 *	  Gathers one term's visible postings from replies, and makes SQL arrays of them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "compat.h"
#include "inverted/postinglist.h"

/* States of a posting. */
#define HIDDEN 1
#define NULL_ID 2

static void
settle_exceptions(GxListReader *reader, GxSearcher *searcher)
{
	const GxInvException *exceptions = gx_inv_postings_exceptions(reader->reply);
	uint64 count = reader->reply->nexceptions;
	GxTid *tids = GX_NEW(GxTid, count);
	bool *visible = GX_NEW(bool, count);
	size_t unsure = 0;

	for (uint64 i = 0; i < count; i++)
		if (exceptions[i].tagged & GX_INV_UNSURE)
			tids[unsure++] = gx_inv_tid(exceptions[i].tagged);
	gx_rows_visible(searcher->view, searcher->heap, searcher->snapshot, tids, unsure, visible,
					NULL);
	unsure = 0;
	for (uint64 i = 0; i < count; i++)
	{
		uint8 *state = &reader->states[exceptions[i].posting];

		if (exceptions[i].tagged & GX_INV_NULL_ID)
			*state = NULL_ID;
		if ((exceptions[i].tagged & GX_INV_UNSURE) && !visible[unsure++])
			*state = HIDDEN;
	}
	gx_free(tids);
	gx_free(visible);
}

static void
follow_tids(GxListReader *reader, GxSearcher *searcher)
{
	GxTid *keys = (GxTid *) gx_inv_postings_keys(reader->reply);
	uint64 count = reader->reply->npostings;
	GxTid *current = GX_NEW(GxTid, count);
	bool *visible = GX_NEW(bool, count);

	gx_rows_visible(searcher->view, searcher->heap, searcher->snapshot, keys, count, visible,
					current);
	for (uint64 i = 0; i < count; i++)
	{
		if (visible[i])
			keys[i] = current[i];
		else
			reader->states[i] = HIDDEN;
	}
	gx_free(current);
	gx_free(visible);
}

void
gx_list_reader_open(GxListReader *reader, GxSearcher *searcher, GxInvPostings *reply, bool ids)
{
	*reader = (GxListReader){.reply = reply};
	if (ids && reply->nexceptions == 0)
		return;
	reader->states = gx_alloc_zero(reply->npostings);
	if (ids)
		settle_exceptions(reader, searcher);
	else
		follow_tids(reader, searcher);
}

/* Makes room for more postings. */
static void
reserve(GxPostingList *list, size_t more)
{
	list->items = gx_realloc(list->items, (list->count + more) * sizeof(GxPosting));
}

void
gx_list_add_next(GxPostingList *list, GxListReader *reader)
{
	const int64 *keys = gx_inv_postings_keys(reader->reply);
	const uint32 *frequencies = gx_inv_postings_frequencies(reader->reply);
	uint64 end = gx_inv_postings_ends(reader->reply)[reader->next_list++];
	GxPosting *out;

	reserve(list, end - reader->next_posting);
	out = list->items + list->count;
	for (uint64 i = reader->next_posting; i < end; i++)
	{
		uint8 state = reader->states != NULL ? reader->states[i] : 0;

		*out = (GxPosting){keys[i], frequencies[i], state == NULL_ID};
		out += state != HIDDEN;
	}
	list->count = out - list->items;
	reader->next_posting = end;
}

void
gx_list_add_hits(GxPostingList *list, const GxInvHit *hits, size_t count, bool ids)
{
	reserve(list, count);
	for (const GxInvHit *hit = hits; hit < hits + count; hit++)
		list->items[list->count++] =
			(GxPosting){ids ? hit->id : (int64) gx_inv_tid(hit->tagged), (uint32) hit->score,
						(hit->tagged & GX_INV_NULL_ID) != 0};
}

/* Frequencies break ties, so that the order does not depend on how rows lie in segments. */
static inline bool
precedes(const GxPosting *a, const GxPosting *b)
{
	if (a->null != b->null)
		return b->null;
	return a->key != b->key ? a->key < b->key : a->frequency < b->frequency;
}

static inline const GxPosting *
run_end(const GxPosting *at, const GxPosting *end)
{
	if (at < end)
		for (at++; at < end && !precedes(at, at - 1);)
			at++;
	return at;
}

/* Merges each pair of ascending runs. Returns the number of runs that this leaves at most. */
static size_t
merge_runs(const GxPosting *at, const GxPosting *end, GxPosting *out)
{
	size_t runs = 0;

	for (; at < end; runs++)
	{
		const GxPosting *middle = run_end(at, end);
		const GxPosting *stop = run_end(middle, end);
		const GxPosting *right = middle;

		while (at < middle && right < stop)
			*out++ = precedes(right, at) ? *right++ : *at++;
		while (at < middle)
			*out++ = *at++;
		while (right < stop)
			*out++ = *right++;
		at = stop;
	}
	return runs;
}

/* A natural merge sort: where ids follow the table's order, each segment gives one run. */
static void
sort_list(GxPostingList *list)
{
	GxPosting *spare;
	size_t runs;

	if (list->count == 0 ||
		run_end(list->items, list->items + list->count) == list->items + list->count)
		return;
	spare = GX_NEW(GxPosting, list->count);
	do
	{
		GxPosting *merged = spare;

		CHECK_FOR_INTERRUPTS();
		runs = merge_runs(list->items, list->items + list->count, merged);
		spare = list->items;
		list->items = merged;
	} while (runs > 1);
}

/* An array for the caller to fill, whose last elements may be NULL. */
static ArrayType *
make_array(Oid type, size_t width, size_t count, size_t nulls)
{
	size_t header = nulls > 0 ? ARR_OVERHEAD_WITHNULLS(1, count) : ARR_OVERHEAD_NONULLS(1);
	size_t size = header + (count - nulls) * width;
	ArrayType *array;

	if (count == 0)
		return construct_empty_array(type);
	if (!AllocSizeIsValid(size) || count > MaxArraySize)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a posting list of %zu rows does not fit in an array", count),
						errhint("Select the rows with a WHERE clause instead.")));
	array = memset(palloc(size), 0, header);
	SET_VARSIZE(array, size);
	array->ndim = 1;
	array->dataoffset = nulls > 0 ? (int32) header : 0;
	array->elemtype = type;
	ARR_DIMS(array)[0] = (int) count;
	ARR_LBOUND(array)[0] = 1;
	for (size_t i = 0; nulls > 0 && i < count - nulls; i++)
		ARR_NULLBITMAP(array)[i / 8] |= 1 << i % 8;
	return array;
}

static Datum
copy_array(Oid type, size_t width, const void *items, size_t count)
{
	ArrayType *array = make_array(type, width, count, 0);

	memcpy(ARR_DATA_PTR(array), items, count * width);
	return PointerGetDatum(array);
}

bool
gx_list_copy_next(GxListReader *reader, Datum *ids, Datum *frequencies)
{
	uint64 first = reader->next_posting;
	uint64 count = gx_inv_postings_ends(reader->reply)[reader->next_list] - first;
	const int64 *keys = gx_inv_postings_keys(reader->reply) + first;

	if (reader->states != NULL)
		return false;
	for (uint64 i = 1; i < count; i++)
		if (keys[i - 1] >= keys[i])
			return false;
	*ids = copy_array(INT8OID, sizeof(int64), keys, count);
	*frequencies = copy_array(INT4OID, sizeof(int32),
							  gx_inv_postings_frequencies(reader->reply) + first, count);
	reader->next_posting += count;
	reader->next_list++;
	return true;
}

void
gx_list_arrays(GxPostingList *list, bool ids, Datum *keys, Datum *frequencies)
{
	size_t present = list->count;
	ArrayType *key_array, *frequency_array;
	char *key_data;
	int32 *frequency_data;

	sort_list(list);
	while (present > 0 && list->items[present - 1].null)
		present--;
	key_array = make_array(ids ? INT8OID : TIDOID, ids ? sizeof(int64) : sizeof(ItemPointerData),
						   list->count, list->count - present);
	frequency_array = make_array(INT4OID, sizeof(int32), list->count, 0);
	key_data = ARR_DATA_PTR(key_array);
	frequency_data = (int32 *) ARR_DATA_PTR(frequency_array);
	for (size_t i = 0; i < present; i++)
	{
		if (ids)
			((int64 *) key_data)[i] = list->items[i].key;
		else
			gx_tid_to_pointer(list->items[i].key, (ItemPointer) key_data + i);
	}
	for (size_t i = 0; i < list->count; i++)
		frequency_data[i] = (int32) list->items[i].frequency;
	*keys = PointerGetDatum(key_array);
	*frequencies = PointerGetDatum(frequency_array);
}
