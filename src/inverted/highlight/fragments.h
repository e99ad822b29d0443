/*
 * fragments.h
 *	  Chooses the parts of a text that show most of a search, and writes them with their marks.
 */
#ifndef GX_HIGHLIGHT_FRAGMENTS_H
#define GX_HIGHLIGHT_FRAGMENTS_H

#include "lib/stringinfo.h"
#include "utils/array.h"

/* A word of the text that matched. */
typedef struct GxMark
{
	const char *start;
	const char *end;
	int term; /* which of the search's words it matched, from 0 */
} GxMark;

/* Marks in any order. They may overlap. */
typedef struct GxMarks
{
	GxMark *items;
	int count;
	int nterms;
} GxMarks;

typedef struct GxHighlightStyle
{
	int words; /* in a fragment, at most */
	int fragments;
	const char *before;
	const char *after;
	const char *separator;
	bool escape;
} GxHighlightStyle;

/* Appends the best fragments in the order of the text, or its beginning if it has no marks. */
extern void gx_write_fragments(StringInfo result, const char *text, size_t size, GxMarks marks,
							   const GxHighlightStyle *style);

/* An integer[][] of the characters before the start and before the end of each marked stretch. */
extern ArrayType *gx_mark_positions(const char *text, size_t size, GxMarks marks);

#endif
