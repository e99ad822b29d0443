/*
 * postinglist.h
 *	  Gathers one term's visible postings from replies, and makes SQL arrays of them.
 */
#ifndef GX_POSTINGLIST_H
#define GX_POSTINGLIST_H

#include "inverted/search.h"

typedef struct GxPosting
{
	int64 key; /* an id, or a TID */
	uint32 frequency;
	bool null;
} GxPosting;

/* Starts as zeros, and grows in the current memory context. */
typedef struct GxPostingList
{
	GxPosting *items;
	size_t count;
} GxPostingList;

/* Reads a reply's lists in order. */
typedef struct GxListReader
{
	const GxInvPostings *reply;
	uint64 next_list;
	uint64 next_posting;
	uint8 *states; /* of each posting; NULL if all are visible and have their key */
} GxListReader;

/* Checks the heap where the reply needs it. TIDs become those of the visible row versions. */
extern void gx_list_reader_open(GxListReader *reader, GxSearcher *searcher, GxInvPostings *reply,
								bool ids);

/* Makes the arrays of the next list if it is ids that need no change. Otherwise does nothing. */
extern bool gx_list_copy_next(GxListReader *reader, Datum *ids, Datum *frequencies);

extern void gx_list_add_next(GxPostingList *list, GxListReader *reader);

/* Adds visible hits whose scores are frequencies. */
extern void gx_list_add_hits(GxPostingList *list, const GxInvHit *hits, size_t count, bool ids);

/* Sorts a list by key, NULLs last, into a bigint[] or a tid[], and an int[]. */
extern void gx_list_arrays(GxPostingList *list, bool ids, Datum *keys, Datum *frequencies);

#endif
