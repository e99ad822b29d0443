/*
 * pieces.h
 *	  Builds each piece of the pending log once for all backends.
 */
#ifndef GX_STORE_READ_PIECES_H
#define GX_STORE_READ_PIECES_H

#include "store/pages/log.h"
#include "store/read/copy.h"

/* A piece of more records than these is built by one backend at a time. */
#define GX_SMALL_PIECE (8 * 1024)

/*
 * A copy of the segment for the reader's records that start before bound, which it steps over.
 * owner is the index's id. If the piece is optional, returns NULL rather than wait for it.
 */
extern GxBlobCopy *gx_piece_make(GxLogReader *reader, GxId owner, uint64 bound, bool optional,
								 uint32 *rows);

/* Whether some backend is probably building a large piece for an index. */
extern bool gx_piece_is_building(GxId owner);

#endif
