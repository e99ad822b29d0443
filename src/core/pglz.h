/*
 * pglz.h
 *	  Decodes pglz, PostgreSQL's default compression, with few branches that depend on the text.
 */
#ifndef GX_PGLZ_H
#define GX_PGLZ_H

#include "core/base.h"

/* So many bytes past the end of the input may be read, and past that of the output written. */
#define GX_PGLZ_SLACK 288

/* Returns false unless the input is sound and gives exactly size bytes. */
extern bool gx_pglz_decode(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);

#endif
