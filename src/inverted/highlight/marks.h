/*
 * marks.h
 *	  Finds the words by which a text matches a search.
 */
#ifndef GX_HIGHLIGHT_MARKS_H
#define GX_HIGHLIGHT_MARKS_H

#include "inverted/analysis/parsed.h"
#include "inverted/highlight/fragments.h"

/* None if the text does not match. Allocated in the current memory context. */
extern GxMarks gx_find_marks(Oid config, const char *text, size_t size, const GxParsed *search);

#endif
