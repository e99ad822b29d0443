/*
 * upload.cu
 *	  Gathers small things in staging memory, so that one copy takes them to the device.
 */
#include "inverted/batch.cuh"

#define FIRST_CAPACITY ((size_t) 64 * 1024)

void
gx_upload_flush(GxUpload *upload)
{
	if (upload->used > upload->sent)
		gx_copy(upload->stream, upload->device + upload->sent, upload->host + upload->sent,
				upload->used - upload->sent);
	upload->sent = upload->used;
}

void *
gx_upload_bytes(GxUpload *upload, size_t size, const void **device)
{
	size = GX_ROUND_UP(size, 16);
	if (upload->host == nullptr || size > upload->capacity - upload->used)
	{
		gx_upload_flush(upload);
		upload->capacity = GX_MAX(size, upload->total / 4) + FIRST_CAPACITY;
		upload->host = gx_staging<uint8_t>(upload->stream, upload->capacity);
		upload->device = gx_scratch<uint8_t>(upload->stream, upload->capacity);
		upload->total += upload->capacity;
		upload->used = upload->sent = 0;
	}
	*device = upload->device + upload->used;
	upload->used += size;
	return upload->host + upload->used - size;
}
