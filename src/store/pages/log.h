/*
 * log.h
 *	  The pending log, a ring of pages that holds the newest rows' records.
 */
#ifndef GX_STORE_PAGES_LOG_H
#define GX_STORE_PAGES_LOG_H

#include "store/pages/page.h"

#define GX_LOG_RECORD_LIMIT (256 * 1024)

/* A copy of part of the log. */
typedef struct GxLogReader
{
	Relation index;
	const char *next;
	uint64 position; /* of next */
	uint64 end;
} GxLogReader;

extern bool gx_log_append(Relation index, char *record, size_t size, GxTid tid, uint64 *pending);
extern bool gx_log_open(GxLogReader *reader, Relation index, const GxMeta *meta, uint64 from);
extern GxLogHeader gx_log_next(GxLogReader *reader);
extern uint32 gx_log_skip(GxLogReader *reader, uint64 bound);
extern uint32 gx_log_build(GxLogReader *reader, uint64 bound, GxSink *out);

#endif
