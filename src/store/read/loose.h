/*
 * loose.h
 *	  A backend's copy of the newest records of the pending log, which are in no large piece yet.
 */
#ifndef GX_STORE_READ_LOOSE_H
#define GX_STORE_READ_LOOSE_H

#include "store/pages/log.h"
#include "store/read/copy.h"

/* It only grows, so each version of the index that holds it has some of its first rows. */
typedef struct GxLoose GxLoose;

/* Starts one at a position in the log. It goes with the current context until it is held. */
extern GxLoose *gx_loose_create(GxId owner, uint64 begin);
extern void gx_loose_hold(GxLoose *loose);
extern void gx_loose_drop(GxLoose *loose);

/* Adds the records up to meta's end of the log. Returns false if they have been flushed since. */
extern bool gx_loose_extend(GxLoose *loose, Relation index, const GxMeta *meta);

extern int gx_loose_count(const GxLoose *loose);

/* Where a row's record starts in the log; for the row after the last, where that one ends. */
extern uint64 gx_loose_position(const GxLoose *loose, int number);

extern GxLooseRow gx_loose_row(const GxLoose *loose, int number);

/* As gx_view_row_notes. */
extern void *gx_loose_notes(GxLoose *loose, int number, size_t size);

/* The segment of some rows. Unless it is held, it lasts until the next call for that first row. */
extern GxBlobCopy *gx_loose_piece(GxLoose *loose, Relation index, int first, int count);

#endif
