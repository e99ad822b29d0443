/*
 * segment.cu
 *	  Loads an inverted segment onto the device, checks it and builds its term tables.
 *
 * A thread checks a term or a row, and a warp shares out the blocks of a long list. Bound by the
 * latency of the longest list.
 */
#include "inverted/segment/cuckoo.cuh"
#include "inverted/segment/segment.cuh"

#define CHECK_THREADS 128
#define SMALLEST_PAGE 4096
#define FAULT_PIECE (32 << 20)

/* One column of a segment that has not been checked yet. It serves as a cuckoo table's keys. */
struct UncheckedColumn
{
	const uint8_t *bytes;
	uint64_t size;
	uint32_t rows;
	GxInvColumn column;

	/* Finds a term's entry and text, unless they lie outside the segment. */
	__device__ bool read(uint32_t term, GxInvEntry *entry, GxCuckooKey *text) const
	{
		uint64_t group = *(const uint64_t *) (bytes + gx_inv_group_pointer(column, term));
		uint64_t texts =
			group + gx_inv_group_terms(&column, term / GX_INV_GROUP_TERMS) * sizeof(GxInvEntry);

		if (group > size || texts > size || group % alignof(GxInvEntry) != 0)
			return false;

		const GxInvEntry *own = (const GxInvEntry *) (bytes + group) + term % GX_INV_GROUP_TERMS;
		uint32_t start = term % GX_INV_GROUP_TERMS == 0 ? 0 : own[-1].text_end;

		if (own->text_end - start > GX_INV_MAX_TERM_SIZE || own->text_end < start ||
			texts + own->text_end > size)
			return false;
		*entry = *own;
		*text = {bytes + texts + start, own->text_end - start};
		return true;
	}

	__device__ GxCuckooKey operator()(uint32_t term) const
	{
		GxInvEntry entry;
		GxCuckooKey text = {bytes, 0};

		read(term, &entry, &text);
		return text;
	}

	/* Whether a block has count postings, whose rows ascend within its range. */
	__device__ bool block_is_sound(const GxInvBlock &block, uint32_t count) const
	{
		GxInvShape shape = gx_inv_shape(block.place);
		const uint32_t *words = (const uint32_t *) (bytes + shape.offset);
		uint32_t least = block.first_row;

		if (!gx_inv_block_valid(&block, rows, size) || shape.count != count)
			return false;
		for (uint32_t posting = 0; posting < count; posting++)
		{
			uint32_t row = gx_inv_row(words, &shape, block.first_row, posting);

			if (row < least || row > block.last_row)
				return false;
			least = row + 1;
		}
		return gx_inv_packed_size(words, &shape, shape.position_width) +
				   gx_inv_packed_size(words, &shape, shape.spelling_width) <=
			   size - block.positions;
	}

	__device__ static bool follows(const GxInvBlock &block, const GxInvBlock &before)
	{
		GxInvShape shape = gx_inv_shape(before.place);

		return block.first_row > before.last_row &&
			   gx_inv_shape(block.place).offset >= shape.offset + gx_inv_block_size(&shape);
	}

	/* Checks a lane's share of a list that has a skip table. */
	__device__ bool blocks_are_sound(uint64_t offset, uint32_t postings) const
	{
		const GxInvBlock *blocks = (const GxInvBlock *) (bytes + offset);
		uint32_t count = gx_inv_list_blocks(postings);

		if (offset > size || (count + 1) * sizeof(GxInvBlock) > size - offset ||
			offset % sizeof(GxInvBlock) != 0)
			return false;
		for (uint32_t b = threadIdx.x % GX_WARP; b < count; b += GX_WARP)
		{
			if (!block_is_sound(blocks[b],
								GX_MIN(postings - b * GX_INV_BLOCK_ROWS, GX_INV_BLOCK_ROWS)) ||
				(b > 0 && !follows(blocks[b], blocks[b - 1])))
				return false;
		}
		return true;
	}
};

/*
 * A thread checks one term, and its list if that is one block. The warp then shares out the
 * blocks of its longer lists. Bound by the latency of the longest list.
 */
static __global__ void
check_terms(UncheckedColumn column, uint32_t *damaged)
{
	uint64_t term = (uint64_t) blockIdx.x * blockDim.x + threadIdx.x;
	GxInvEntry entry = {};
	GxCuckooKey text;
	bool sound = term >= column.column.nterms || column.read((uint32_t) term, &entry, &text);

	if (entry.rows > 0 && entry.rows <= GX_INV_BLOCK_ROWS)
		sound = column.block_is_sound(gx_inv_only_block(entry.place, column.rows), entry.rows);
	for (uint32_t owners = __ballot_sync(GX_ALL_LANES, entry.rows > GX_INV_BLOCK_ROWS); owners != 0;
		 owners &= owners - 1)
	{
		int owner = gx_lowest_bit(owners);
		uint64_t offset = __shfl_sync(GX_ALL_LANES, entry.place, owner);

		sound &= column.blocks_are_sound(offset, __shfl_sync(GX_ALL_LANES, entry.rows, owner));
	}
	if (!sound)
		*damaged = 1;
}

/* A thread checks that one row's stored value ends after the last row's, and within bounds. */
static __global__ void
check_stored(const uint8_t *bytes, GxInvArray ends, uint32_t rows, uint32_t *damaged)
{
	const uint64_t *words = (const uint64_t *) (bytes + ends.offset);
	uint32_t row = blockIdx.x * blockDim.x + threadIdx.x;

	if (row >= rows)
		return;

	uint64_t code = gx_inv_array_code(words, &ends, row);
	uint64_t begin = row == 0 ? 0 : ends.base + gx_inv_array_code(words, &ends, row - 1);

	if (code > ends.max_code || ends.base + code < begin || ends.base + code - begin > INT32_MAX)
		*damaged = 1;
}

struct Loading
{
	GxCudaStream *stream;
	const GxInvReader *reader;
	GxDerived *into;
	uint8_t *bytes;
	uint32_t *damaged; /* in staging */
};

/* Queues the check of a column's terms, and builds their table. */
static GxCuckoo
load_terms(const Loading *loading, const GxInvColumn *column)
{
	const GxSegment *segment = loading->reader->segment;
	UncheckedColumn unchecked = {loading->bytes, segment->data.size, segment->rows, *column};
	uint32_t buckets = gx_cuckoo_bucket_count(column->nterms);
	GxCuckoo table = {
		gx_resident<GxCuckooSlot>(loading->stream, loading->into, gx_cuckoo_slot_count(buckets)),
		loading->bytes, 0, buckets, 0};

	gx_launch(loading->stream, check_terms, GX_CEIL_DIV((uint64_t) column->nterms, CHECK_THREADS),
			  CHECK_THREADS, 0, unchecked, loading->damaged);
	gx_cuckoo_build(loading->stream, &table, unchecked, column->nterms, segment->data.id.low);
	return table;
}

static const GxInvArray *
load_elements(const Loading *loading, int column)
{
	uint32_t count = loading->reader->columns[column].nelements;
	GxInvArray *elements = gx_resident<GxInvArray>(loading->stream, loading->into, count);
	GxInvArray *staged = gx_staging<GxInvArray>(loading->stream, count);

	for (uint32_t e = 0; e < count; e++)
		staged[e] = *gx_inv_element(loading->reader, column, e + 1);
	gx_copy(loading->stream, elements, staged, count * sizeof(GxInvArray));
	return elements;
}

static void
load_columns(const Loading *loading, GxInvLayout *layout)
{
	uint32_t rows = layout->directory.rows;
	uint32_t dimensions = 0;

	for (int c = 0; c < (int) layout->directory.ncolumns; c++)
	{
		const GxInvColumn *column = &loading->reader->columns[c];

		layout->columns[c] = {*column, nullptr, {}, dimensions};
		dimensions += gx_inv_column_dimensions(column);
		if (column->nelements > 0)
			layout->columns[c].elements = load_elements(loading, c);
		if (column->kind == GX_INV_STORED)
			gx_launch(loading->stream, check_stored, GX_CEIL_DIV(rows, CHECK_THREADS),
					  CHECK_THREADS, 0, loading->bytes, column->stored_ends, rows,
					  loading->damaged);
		if (column->nterms > 0)
			layout->columns[c].terms = load_terms(loading, column);
	}
}

/* The driver's copy would take a new mapping's page faults one by one. */
static void
fault_in(void *bytes, uint64_t begin, uint64_t end, int thread)
{
	for (uint64_t offset = begin; offset < end; offset += SMALLEST_PAGE)
		(void) ((const volatile uint8_t *) bytes)[offset];
}

static void *
load_segment(GxDerived *into, void *arg)
{
	Loading *loading = (Loading *) arg;
	GxCudaStream *stream = loading->stream;
	const GxBlob *data = &loading->reader->segment->data;
	size_t layout_size = offsetof(GxInvLayout, columns) +
						 loading->reader->directory->ncolumns * sizeof(GxInvDeviceColumn);
	GxInvLayout *layout = (GxInvLayout *) gx_resident_bytes(stream, into, layout_size);
	GxInvLayout *staged = gx_staging<GxInvLayout>(stream, 1);
	GxInvCached *cached = (GxInvCached *) gx_derived_alloc(into, sizeof(GxInvCached));

	*cached = {gx_paged_create(stream, into, data->size + GX_BLOB_SLACK, &loading->bytes), layout};
	loading->into = into;
	loading->damaged = gx_staging<uint32_t>(stream, 1);
	*loading->damaged = 0;
	gx_parallel_for(data->size, FAULT_PIECE, fault_in, (void *) gx_blob_at(data, 0, data->size));
	gx_copy(stream, loading->bytes, gx_blob_at(data, 0, data->size), data->size + GX_BLOB_SLACK);
	staged->directory = *loading->reader->directory;
	load_columns(loading, staged);
	gx_copy(stream, layout, staged, layout_size);
	gx_sync(stream);
	if (*loading->damaged != 0)
		gx_inv_corrupt();
	return cached;
}

const GxInvCached *
gx_inv_cache_segment(GxCudaStream *stream, GxJob *job, const GxInvReader *reader)
{
	GxDerivedKey key = {"posting lists and term table", &reader->segment->data.id, 1};
	Loading loading = {stream, reader};

	return (const GxInvCached *) gx_derive(job, &key, load_segment, &loading);
}
