/*
 * page.c
 *	  Reads and writes stamped pages.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "port/pg_crc32c.h"
#include "storage/lmgr.h"

#include "store/pages/page.h"

/* Reports damage, with a detail made from format. */
void
gx_corrupt(Relation index, const char *format, ...)
{
	char detail[256];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
			errmsg("index \"%s\" is damaged", RelationGetRelationName(index)),
			errdetail_internal("%s", detail), errhint("Please REINDEX it."));
}

GxId
gx_random_id(void)
{
	GxId id;

	if (!pg_strong_random(&id, sizeof(id)))
		ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("could not generate a random id"));
	return id;
}

uint32
gx_checksum(const void *bytes, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, size);
	FIN_CRC32C(crc);
	return crc;
}

/* The buffer manager rejects some damaged pages itself, without knowing the remedy. */
static void
suggest_reindex(void *index)
{
	if (geterrcode() == ERRCODE_DATA_CORRUPTED)
		errhint("Please REINDEX \"%s\".", RelationGetRelationName((Relation) index));
}

/* Pins and locks a block. */
Buffer
gx_page_lock(Relation index, BlockNumber block, int mode, BufferAccessStrategy strategy)
{
	ErrorContextCallback context = {error_context_stack, suggest_reindex, index};
	Buffer buffer;

	error_context_stack = &context;
	buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
	error_context_stack = context.previous;
	LockBuffer(buffer, mode);
	return buffer;
}

/* Whether a page has a sound header and this stamp. */
bool
gx_page_is(Page page, GxId owner, uint32 position)
{
	const GxStamp *stamp = gx_page_stamp(page);

	return ((PageHeader) page)->pd_upper == BLCKSZ && gx_page_used(page) <= GX_PAYLOAD &&
		   gx_id_equal(stamp->owner, owner) && stamp->position == position;
}

/* Replaces all that a page holds. */
void
gx_page_fill(Page page, GxStamp stamp, const void *payload, size_t size)
{
	PageInit(page, BLCKSZ, 0);
	*gx_page_stamp(page) = stamp;
	memcpy(gx_page_payload(page), payload, size);
	gx_page_set_used(page, size);
}

/* Overwrites a block without reading it, and logs its image. */
void
gx_page_write(Relation index, BlockNumber block, GxStamp stamp, const void *payload, size_t size,
			  BufferAccessStrategy strategy)
{
	Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_ZERO_AND_LOCK, strategy);

	START_CRIT_SECTION();
	gx_page_fill(BufferGetPage(buffer), stamp, payload, size);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}
