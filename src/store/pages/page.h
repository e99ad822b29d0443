/*
 * page.h
 *	  Reads and writes stamped pages.
 */
#ifndef GX_STORE_PAGES_PAGE_H
#define GX_STORE_PAGES_PAGE_H

#include "storage/bufmgr.h"

#include "compat.h"
#include "store/pages/layout.h"
#include "store/store.h"

static inline GxStamp *
gx_page_stamp(Page page)
{
	return (GxStamp *) PageGetContents(page);
}

static inline void *
gx_page_payload(Page page)
{
	return (char *) page + GX_PAYLOAD_OFFSET;
}

static inline size_t
gx_page_used(Page page)
{
	return ((PageHeader) page)->pd_lower - GX_PAYLOAD_OFFSET;
}

static inline void
gx_page_set_used(Page page, size_t used)
{
	((PageHeader) page)->pd_lower = GX_PAYLOAD_OFFSET + used;
}

extern void gx_corrupt(Relation index, const char *format, ...) pg_attribute_printf(2, 3)
	__attribute__((noreturn));
extern GxId gx_random_id(void);
extern uint32 gx_checksum(const void *bytes, size_t size);
extern Buffer gx_page_lock(Relation index, BlockNumber block, int mode,
						   BufferAccessStrategy strategy);
extern bool gx_page_is(Page page, GxId owner, uint32 position);
extern void gx_page_fill(Page page, GxStamp stamp, const void *payload, size_t size);
extern void gx_page_write(Relation index, BlockNumber block, GxStamp stamp, const void *payload,
						  size_t size, BufferAccessStrategy strategy);

#endif
