/*
 * pieces.h
 *	  Builds each piece of the pending log once for all backends.
 */
#ifndef GX_STORE_READ_PIECES_H
#define GX_STORE_READ_PIECES_H

#include "store/pages/log.h"
#include "store/read/copy.h"

/*
 * A copy of the segment for the reader's records that start before bound, which it steps over.
 * owner is the index's id.
 */
extern GxBlobCopy *gx_piece_make(GxLogReader *reader, GxId owner, uint64 bound, uint32 *rows);

#endif
