/*
 * buffer.c
 *	  A sink that collects its bytes in job memory.
 */
#include "core/segment.h"

/* Makes room for size more bytes, and for the slack that lets them serve as a blob. */
static void *
reserve(GxBuffer *buffer, size_t size)
{
	size_t needed = buffer->sink.size + size + GX_BLOB_SLACK;

	if (needed > buffer->capacity)
	{
		buffer->capacity = GX_MAX(needed, 2 * buffer->capacity + 256);
		buffer->bytes = gx_realloc(buffer->bytes, buffer->capacity);
	}
	return buffer->bytes + buffer->sink.size;
}

static void
append(GxSink *sink, const void *bytes, size_t size)
{
	if (size > 0)
		memcpy(reserve((GxBuffer *) sink, size), bytes, size);
}

void
gx_buffer_init(GxBuffer *buffer)
{
	*buffer = (GxBuffer){.sink.write = append};
}

void *
gx_buffer_extend(GxBuffer *buffer, size_t size)
{
	void *room = reserve(buffer, size);

	buffer->sink.size += size;
	return room;
}
