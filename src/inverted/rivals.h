/*
 * rivals.h
 *	  Settles how a new index stands to those that search the same text in another way.
 */
#ifndef GX_INVERTED_RIVALS_H
#define GX_INVERTED_RIVALS_H

/* Has an index looked at when its transaction commits. Until then it is only half made. */
extern void gx_note_new_index(Oid index);

#endif
