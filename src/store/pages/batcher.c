/*
 * batcher.c
 *	  A sink that hands its bytes on in batches of one size.
 */
#include "postgres.h"

#include "store/pages/blob.h"

static void
gather(GxSink *sink, const void *bytes, size_t size)
{
	GxBatcher *batcher = (GxBatcher *) sink;

	for (size_t done = 0, piece; done < size; done += piece)
	{
		piece = Min(size - done, GX_BATCH_SIZE - batcher->gathered);
		if (piece == GX_BATCH_SIZE)
		{
			batcher->take(batcher, (const char *) bytes + done, piece);
			continue;
		}
		memcpy(batcher->batch + batcher->gathered, (const char *) bytes + done, piece);
		batcher->gathered += piece;
		if (batcher->gathered == GX_BATCH_SIZE)
			gx_batcher_flush(batcher);
	}
}

void
gx_batcher_init(GxBatcher *batcher, void (*take)(GxBatcher *, const char *, size_t))
{
	*batcher = (GxBatcher){.sink.write = gather, .take = take, .batch = palloc(GX_BATCH_SIZE)};
}

/* Hands on what is gathered, even if it is less than a batch. */
void
gx_batcher_flush(GxBatcher *batcher)
{
	batcher->take(batcher, batcher->batch, batcher->gathered);
	batcher->gathered = 0;
}
