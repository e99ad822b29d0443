/*
 * spellings.h
 *	  Reads how a term was spelled in the text, on the host. format.h has the layout.
 */
#ifndef GX_INVERTED_SPELLINGS_H
#define GX_INVERTED_SPELLINGS_H

#include "core/inverted/reader.h"

GX_BEGIN_C

typedef struct GxInvSpelling
{
	GxInvText text; /* the term's own bytes, at the same address, if it was spelled so */
	uint32_t rows;	/* that have it, dead ones included */
} GxInvSpelling;

/* Stands on a term of a column, and on those of its spellings that have not been read. */
typedef struct GxInvSpellings
{
	uint32_t term;
	GxInvText text;
	GxInvEntry entry;
	const GxInvReader *reader;
	int column;
	const uint8_t *at;
	const uint8_t *end; /* of the group's records */
	bool implied;		/* the term has no record, and its only spelling is yet to be read */
} GxInvSpellings;

/* Moves to a term, which is quick if it is the next. A new *spellings must be all zeros. */
extern void gx_inv_spellings_move(GxInvSpellings *spellings, const GxInvReader *reader, int column,
								  uint32_t term);

/* Reads the term's next spelling. They come by number, and there is at least one. */
static inline bool
gx_inv_spellings_next(GxInvSpellings *spellings, GxInvSpelling *out)
{
	GxInvSpellingHead head;
	bool implied = spellings->implied;

	out->text = spellings->text;
	out->rows = spellings->entry.rows;
	spellings->implied = false;
	if (spellings->at == spellings->end || *spellings->at != spellings->term % GX_INV_GROUP_TERMS)
		return implied;
	gx_inv_expect((size_t) (spellings->end - spellings->at) >= sizeof(head));
	memcpy(&head, spellings->at, sizeof(head));
	spellings->at += sizeof(head);
	out->rows = head.rows;
	if (head.size == GX_INV_SPELLED_AS_TERM)
		return true;
	gx_inv_expect(head.size <= spellings->end - spellings->at);
	out->text.bytes = spellings->at;
	out->text.size = head.size;
	spellings->at += head.size;
	return true;
}

GX_END_C

#endif
