/*
 * rows.cu
 *	  Brings stored rows to the GPU: whole segments to stay, or slices for one scan.
 */
#include "graph/csr/csr.cuh"

/*
 * A relation up to this part of the limit stays on the device, for later adjacencies and patches.
 */
#define SEGMENT_SHARE 8

/* The driver copies pageable memory with one thread, so all threads first move it to a bounce
 * buffer. */
#define BOUNCE_BYTES ((size_t) 4 << 20)
#define BOUNCE_GRAIN ((size_t) 256 << 10)
#define LEAST_FERRIED ((size_t) 1 << 20)

#define MAX_SLICE_BYTES ((size_t) 16 << 20)
#define MAX_FIELD_BYTES (sizeof(GxIncludedBlock) + GX_GRAPH_BLOCK_ROWS * sizeof(uint64_t))
#define MAX_BLOCK_BYTES                                                                            \
	(sizeof(GxGraphBlock) + (GX_GRAPH_FIELDS + GX_GRAPH_MAX_INCLUDED) * MAX_FIELD_BYTES)

struct Loading
{
	uint8_t *to;
	const uint8_t *from;
};

static void
fill_bounce(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Loading *loading = (const Loading *) arg;

	memcpy(loading->to + begin, loading->from + begin, end - begin);
}

/* One buffer is loaded while the other crosses. */
static const uint8_t *
upload(GxCsrGpu *gpu, void *to, const void *from, size_t size)
{
	if (size < LEAST_FERRIED)
	{
		gx_copy(gpu->stream, to, from, size);
		return (const uint8_t *) to;
	}
	if (gpu->bounce == NULL)
		gpu->bounce = gx_staging<uint8_t>(gpu->stream, 2 * BOUNCE_BYTES);
	for (size_t done = 0; done < size; done += BOUNCE_BYTES, gpu->turn ^= 1)
	{
		Loading loading = {gpu->bounce + gpu->turn * BOUNCE_BYTES, (const uint8_t *) from + done};
		size_t load = GX_MIN(BOUNCE_BYTES, size - done);

		gx_parallel_for(load, BOUNCE_GRAIN, fill_bounce, &loading);
		gx_sync(gpu->stream);
		gx_copy(gpu->stream, (uint8_t *) to + done, loading.to, load);
	}
	return (const uint8_t *) to;
}

/* Uploads into a derived structure, or with none into scratch. */
static const uint8_t *
upload_into(GxCsrGpu *gpu, GxDerived *into, const void *from, size_t size)
{
	return upload(gpu,
				  into == NULL ? gx_scratch_bytes(gpu->stream, size)
							   : gx_resident_bytes(gpu->stream, into, size),
				  from, size);
}

/* A segment's rows, with the translation of its ranks on the device. */
static GxOpenRows
open_segment(GxCsr *csr, int segment, GxDerived *into)
{
	GxGraphRows rows = gx_graph_rows(csr->job, &csr->keys, segment);

	if (rows.keys != NULL)
		rows.keys = (const GxKey *) upload_into((GxCsrGpu *) csr->device, into, rows.keys,
												rows.footer.strings * sizeof(GxKey));
	return {rows, csr->segments[segment].data.size + GX_BLOB_SLACK};
}

struct Keeping
{
	GxCsr *csr;
	int segment;
};

static void *
keep_rows(GxDerived *into, void *arg)
{
	const Keeping *work = (const Keeping *) arg;
	GxCsrGpu *gpu = (GxCsrGpu *) work->csr->device;
	GxOpenRows *kept = (GxOpenRows *) gx_derived_alloc(into, sizeof(GxOpenRows));

	*kept = open_segment(work->csr, work->segment, into);
	kept->rows.bytes = upload_into(gpu, into, kept->rows.bytes, kept->distant);
	kept->distant = 0;
	gx_sync(gpu->stream);
	return kept;
}

GxOpenRows
gx_open_rows_gpu(GxCsr *csr, const GxCsrSource *source)
{
	int segment = source->segment;
	uint64_t bytes = 0;

	for (const GxCsrSource *other = csr->sources; other < csr->sources + csr->nsources; other++)
		if (other->relation == source->relation)
			bytes += csr->segments[other->segment].data.size;
	if (bytes > gx_gpu_usage().limit / SEGMENT_SHARE)
		return open_segment(csr, segment, NULL);

	GxId *ids = GX_NEW(GxId, csr->keys.count);
	GxDerivedKey key = {"graph rows", ids, gx_graph_keys_origins(&csr->keys, segment, ids)};
	Keeping work = {csr, segment};

	return *(const GxOpenRows *) gx_derive(csr->job, &key, keep_rows, &work);
}

/*
 * Copies the blocks of some rows and their part of the directory, and shifts the pointers so that
 * the rows keep their numbers. A damaged directory can have blocks in any order.
 */
static GxGraphRows
upload_slice(GxCsrGpu *gpu, const GxOpenRows *open, uint32_t first, uint32_t count)
{
	GxGraphRows rows = open->rows;
	const GxGraphEntry *directory = (const GxGraphEntry *) (rows.bytes + rows.footer.directory);
	uint32_t first_block = first / GX_GRAPH_BLOCK_ROWS;
	uint32_t blocks = GX_CEIL_DIV(first + count, GX_GRAPH_BLOCK_ROWS) - first_block;
	uint64_t begin = open->distant;
	uint64_t end = 0;
	const uint8_t *entries;

	for (uint32_t block = first_block; block < first_block + blocks; block++)
	{
		begin = GX_MIN(begin, directory[block].offset);
		end = GX_MAX(end, directory[block].offset + MAX_BLOCK_BYTES + GX_BLOB_SLACK);
	}
	entries = upload_into(gpu, NULL, directory + first_block, blocks * sizeof(GxGraphEntry));
	rows.bytes =
		upload_into(gpu, NULL, rows.bytes + begin, GX_MIN(end, open->distant) - begin) - begin;
	rows.footer.directory = (uint64_t) (entries - first_block * sizeof(GxGraphEntry) - rows.bytes);
	return rows;
}

void
gx_run_rows_gpu(GxCsrDevice *device, const GxOpenRows *rows, GxCsrStep step, GxRowScan *scan,
				uint32_t count)
{
	GxCudaStream *stream = gx_stream_of(device);
	size_t mark = gx_scratch_mark(stream);
	size_t row_bytes = rows->distant / rows->rows.footer.rows + 1;
	size_t slice = GX_MIN(gx_scratch_room(stream) / 2, MAX_SLICE_BYTES) / row_bytes + 1;

	for (uint32_t end = scan->first + count; scan->first < end; scan->first += count)
	{
		count = (uint32_t) GX_MIN(end - scan->first, rows->distant > 0 ? slice : SIZE_MAX);
		scan->rows = rows->distant > 0 ? upload_slice((GxCsrGpu *) device, rows, scan->first, count)
									   : rows->rows;
		device->run(device, step, scan, count);
		gx_scratch_release(stream, mark);
	}
}
