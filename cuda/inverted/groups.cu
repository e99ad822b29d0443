/*
 * groups.cu
 *	  Groups the rows that match.cu found, once those in doubt have been set apart as hits.
 *
 * A block owns a few windows of one segment for one set, a warp one of those windows, and a lane
 * one of its rows at a time. Bound by the latency of reading values.
 *
 * A set with few slots is grouped right behind match.cu. Any other waits for the number of rows,
 * which sizes its table.
 */
#include <algorithm>

#include "columns/groups.cuh"
#include "inverted/collect.cuh"
#include "inverted/inputs.cuh"

#define THREADS (GX_INV_COLLECT_WARPS * GX_WARP)

/* A direct table may have this many slots for each row, or be this small. */
#define SLOTS_PER_ROW 2
#define FEW_SLOTS 8192

/* One set in one segment. */
struct GxInvGroupWork
{
	GxDeviceGroups table;
	uint32_t search;
	uint32_t segment;
	uint32_t windows;
	uint32_t block_end; /* the blocks of the work up to this one */
	uint32_t unnested;
	uint32_t table_number; /* consecutive items may share one */
};

/* The work of one launch, and its tables. */
struct GxInvGrouping
{
	const GxInvGroupWork *work;
	const GxInvGroupWork *uploaded;
	uint32_t count;
	GxGroupTables tables;
};

struct LoadingTable
{
	GxCudaStream *stream;
	const GxInvLoader *loader;
};

static void *
load_table(GxDerived *into, void *arg)
{
	const LoadingTable *loading = (const LoadingTable *) arg;
	void *table = gx_resident_bytes(loading->stream, into, loading->loader->table_size);

	gx_copy(loading->stream, table, loading->loader->table, loading->loader->table_size);
	gx_sync(loading->stream);
	return table;
}

void
gx_inv_cache_loaders(GxCudaStream *stream, GxInvJob *job)
{
	uint32_t ninputs = job->request.ngroup_inputs;

	job->loaders = gx_inv_open_loaders(job->job, &job->request, job->readers);
	for (size_t i = 0; job->loaders != nullptr && i < (size_t) job->nsegments * ninputs; i++)
	{
		GxInvLoader *loader = &job->loaders[i];
		GxDerivedKey key = gx_inv_table_key(&job->readers[i / ninputs], &loader->input);
		LoadingTable loading = {stream, loader};

		key.kind = loader->input.origin == GX_INV_FROM_ELEMENT ? "elements on the GPU"
															   : "decimals on the GPU";
		if (loader->table != nullptr)
			loader->table = gx_derive(job->job, &key, load_table, &loading);
	}
}

static const GxInvLoader *
loaders_of(const GxInvPass *pass, uint32_t slice)
{
	return pass->job->loaders +
		   (size_t) pass->slices[slice].segment * pass->job->request.ngroup_inputs;
}

void
gx_inv_plan_groups(GxInvWave *wave, const GxInvPass *pass, GxInvSearch *search)
{
	uint32_t ninputs = pass->job->request.ngroup_inputs;
	GxInvLoader *loaders =
		gx_upload_room(&wave->upload, (size_t) pass->nslices * ninputs, &search->loaders);

	search->nloaders = ninputs;
	for (uint32_t s = 0; s < pass->nslices; s++)
	{
		for (uint32_t i = 0; i < ninputs; i++)
		{
			*loaders++ = loaders_of(pass, s)[i];
			search->doubts |= loaders_of(pass, s)[i].doubts;
		}
	}
	wave->doubts |= search->doubts;
}

/* Not inlined, so that its stack and registers do not burden the rows of plain columns. */
static __device__ __attribute__((noinline)) GxInterval
evaluate(const GxInvSearch &search, const GxInvDeviceSegment &segment, uint32_t number,
		 uint32_t row)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	for (uint32_t i = 0; i < search.query.ninputs; i++)
		inputs[i] = gx_inv_device_input(segment, search.inputs[i], row);
	return gx_inv_evaluate(search.instructions, &search.expressions[number], inputs);
}

static __device__ __forceinline__ GxGroupValue
load_column(const GxInvDeviceSegment &segment, const GxInvLoader &loader, uint32_t row)
{
	return {gx_inv_load_code(&loader, segment.code(loader.array, row)),
			segment.null(loader.array, row)};
}

static __device__ bool
is_doubtful(const GxInvSearch &search, const GxInvDeviceSegment &segment, const GxInvLoader &loader,
			uint32_t row)
{
	if (loader.input.origin == GX_INV_FROM_ELEMENT)
	{
		const uint32_t *end;
		const uint32_t *first = gx_inv_load_elements(&loader, row, &end);

		return first < end && *first == GX_INV_NO_ELEMENT;
	}
	if (loader.input.origin == GX_INV_FROM_EXPRESSION)
	{
		GxInterval value = evaluate(search, segment, loader.input.number, row);

		return !gx_is_certain(value) ||
			   (value.may == GX_MAY_BE_VALUE && gx_inv_doubts(&loader.input, value.low));
	}

	GxGroupValue value = load_column(segment, loader, row);

	return !value.null && gx_inv_doubts(&loader.input, value.ordinal);
}

/* A row without elements is in no group, whatever its other inputs are. */
static __device__ bool
has_doubtful_input(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	bool doubtful = false;

	for (uint32_t i = 0; i < search.nloaders; i++)
	{
		const GxInvLoader &loader = search.loaders[s * search.nloaders + i];
		const uint32_t *end;

		if (loader.input.origin == GX_INV_FROM_ELEMENT &&
			gx_inv_load_elements(&loader, row, &end) == end)
			return false;
		doubtful =
			doubtful || (loader.doubts && is_doubtful(search, search.segments[s], loader, row));
	}
	return doubtful;
}

/* Moves the doubtful rows of a warp's window from those to count to those to list. */
static __global__ void
__launch_bounds__(THREADS)
	set_doubtful_apart(const GxInvSearch *searches, uint32_t nsearches, uint32_t windows)
{
	__shared__ uint16_t all_rows[GX_INV_COLLECT_WARPS][GX_INV_WARP_ROWS];
	uint16_t *rows = all_rows[threadIdx.x / GX_WARP];
	uint32_t item = blockIdx.x * GX_INV_COLLECT_WARPS + threadIdx.x / GX_WARP;
	const GxInvSearch &search = searches[gx_first_where(nsearches - 1, [&](uint32_t i)
														{ return searches[i].window_end > item; })];

	if (item >= windows || !search.doubts)
		return;

	uint32_t window = item - (search.window_end - search.windows);
	uint32_t s = search.segment_of(window);
	uint32_t count = gx_inv_unpack_window(search.counted, window, rows);

	for (uint32_t i = threadIdx.x % GX_WARP; i < count; i += GX_WARP)
	{
		size_t word = (size_t) window * GX_WARP + rows[i] / 64;
		GxAtomicWord bit = 1ull << rows[i] % 64;

		if (!has_doubtful_input(search, s, search.segments[s].window_row(window) + rows[i]))
			continue;
		atomicAnd((GxAtomicWord *) &search.counted[word], ~bit);
		atomicOr((GxAtomicWord *) &search.listed[word], bit);
		atomicAdd((GxAtomicWord *) &search.tallies[window], 1 - (1ull << 32));
	}
}

void
gx_inv_launch_doubts(GxInvWave *wave)
{
	if (wave->doubts)
		gx_launch(wave->stream, set_doubtful_apart,
				  GX_CEIL_DIV(wave->matched_windows, GX_INV_COLLECT_WARPS), THREADS, 0,
				  wave->uploaded, wave->count, wave->matched_windows);
}

template <typename T>
static __device__ void
copy_to_shared(T *to, const T *from, uint32_t count)
{
	for (uint32_t i = threadIdx.x; i < count * sizeof(T) / sizeof(uint64_t); i += THREADS)
		((uint64_t *) to)[i] = ((const uint64_t *) from)[i];
}

/* What a block needs to add a row. */
struct Grouper
{
	const GxInvSearch &search;
	const GxInvDeviceSegment &segment;
	const GxInvLoader *loaders;
	const GxBlockGroups &groups;
	uint32_t unnested;

	__device__ __forceinline__ GxGroupValue load(uint32_t input, uint32_t row,
												 const uint32_t *element) const
	{
		if (input == unnested)
			return {*element}; /* NOLINT(clang-analyzer-core.NullDereference): an input exists */
		if (loaders[input].input.origin != GX_INV_FROM_EXPRESSION)
			return load_column(segment, loaders[input], row);

		GxInterval value = evaluate(search, segment, loaders[input].input.number, row);

		return {value.low, value.may == GX_MAY_BE_NULL};
	}

	__device__ __forceinline__ void add(uint32_t row) const
	{
		const uint32_t *end = nullptr;
		const uint32_t *element =
			unnested == GX_NO_INPUT ? nullptr : gx_inv_load_elements(&loaders[unnested], row, &end);
		uint32_t times = unnested == GX_NO_INPUT ? 1 : (uint32_t) (end - element);

		for (uint32_t i = 0; i < times; i++)
			groups.add([&](uint32_t input) { return load(input, row, element + i); });
	}
};

static __global__ void
__launch_bounds__(THREADS)
	group_rows(const GxInvSearch *searches, const GxInvGroupWork *all_work, uint32_t nwork)
{
	__shared__ uint16_t all_rows[GX_INV_COLLECT_WARPS][GX_INV_WARP_ROWS];
	__shared__ uint64_t words[GX_GROUP_SHARED_WORDS];
	__shared__ GxInvLoader loaders[GX_GROUP_MAX_INPUTS];
	__shared__ GxInvDeviceSegment segment;
	__shared__ GxInvGroupWork work;
	const GxInvGroupWork *own =
		all_work +
		gx_first_where(nwork - 1, [&](uint32_t i) { return all_work[i].block_end > blockIdx.x; });
	const GxInvSearch &search = searches[own->search];

	copy_to_shared(&work, own, 1);
	copy_to_shared(&segment, &search.segments[own->segment], 1);
	copy_to_shared(loaders, search.loaders + own->segment * search.nloaders, search.nloaders);
	__syncthreads();

	GxBlockGroups groups(work.table, words);
	Grouper grouper = {search, segment, loaders, groups, work.unnested};
	uint16_t *rows = all_rows[threadIdx.x / GX_WARP];
	uint32_t block = blockIdx.x + GX_CEIL_DIV(work.windows, GX_INV_COLLECT_WARPS) - work.block_end;
	uint32_t window = block * GX_INV_COLLECT_WARPS + threadIdx.x / GX_WARP;

	if (window < work.windows)
	{
		uint32_t count = gx_inv_unpack_window(search.counted, segment.first_window + window, rows);

		for (uint32_t i = threadIdx.x % GX_WARP; i < count; i += GX_WARP)
			grouper.add(segment.window_row(segment.first_window + window) + rows[i]);
	}
	groups.close();
}

/* Whether a set's cells hold codes of strings, which each segment numbers in its own way. */
static bool
holds_strings(const GxInvRequest *request, const GxGroupSet *set)
{
	auto is_string = [&](uint32_t input)
	{ return gx_inv_origin_is_string(request->group_inputs[input].origin); };

	return std::any_of(set->keys, set->keys + set->nkeys, is_string) ||
		   std::any_of(set->measures, set->measures + set->nmeasures,
					   [&](GxMeasure measure)
					   { return gx_measure_is_extreme(measure.kind) && is_string(measure.input); });
}

/* One direct table for all of a pass's segments, which spares merging. No slots if there is none.
 */
static GxGroupLayout
common_layout(const GxInvPass *pass, uint32_t set)
{
	const GxInvRequest *request = &pass->job->request;
	GxInvLoader widest[GX_GROUP_MAX_INPUTS];

	if (holds_strings(request, &request->sets[set]))
		return {};
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
	{
		widest[i].range = {};
		for (uint32_t s = 0; s < pass->nslices; s++)
			widest[i].range = gx_hull(widest[i].range, loaders_of(pass, s)[i].range);
	}
	return gx_inv_lay_out(request, widest, set, FEW_SLOTS);
}

/* Adds a set for the segments in which it has few slots; or, once tallied, for the others. */
static void
list_work(const GxInvWave *wave, uint32_t search, uint32_t set, bool tallied, GxBuffer *work,
		  GxBuffer *tables)
{
	const GxInvPass *pass = wave->tasks[search].pass;
	const GxInvRequest *request = &pass->job->request;
	uint32_t unnested = gx_inv_unnested_input(request);
	GxGroupLayout common = common_layout(pass, set);

	for (uint32_t s = 0; s < pass->nslices; s++)
	{
		const GxInvLoader *loaders = loaders_of(pass, s);
		uint64_t rows = tallied ? wave->searches[search].totals[s] >> 32 : 0;
		GxGroupLayout layout =
			common.nslots > 0 ? common : gx_inv_lay_out(request, loaders, set, FEW_SLOTS);

		if (tallied ? layout.nslots > 0 || rows == 0 : layout.nslots == 0)
			continue;
		rows *= unnested == GX_NO_INPUT ? 1 : loaders[unnested].most_elements;
		if (tallied)
			layout = gx_inv_lay_out(request, loaders, set, SLOTS_PER_ROW * rows);
		if (s == 0 || common.nslots == 0)
			*(GxDeviceGroups *) gx_buffer_extend(tables, sizeof(GxDeviceGroups)) =
				gx_device_groups(&layout, GX_MIN(rows, request->header.budget));
		*(GxInvGroupWork *) gx_buffer_extend(work, sizeof(GxInvGroupWork)) = {
			{},
			search,
			s,
			gx_inv_slice_windows(&pass->slices[s]),
			0,
			unnested,
			(uint32_t) (tables->sink.size / sizeof(GxDeviceGroups)) - 1};
	}
}

GxInvGrouping *
gx_inv_open_grouping(GxInvWave *wave, bool tallied)
{
	GxBuffer listed;
	GxBuffer tables;

	gx_buffer_init(&listed);
	gx_buffer_init(&tables);
	for (uint32_t i = 0; i < wave->count; i++)
		for (uint32_t set = 0; set < wave->tasks[i].pass->job->request.nsets; set++)
			list_work(wave, i, set, tallied, &listed, &tables);
	if (listed.sink.size == 0)
		return nullptr;

	GxInvGroupWork *work = (GxInvGroupWork *) listed.bytes;
	uint32_t count = (uint32_t) (listed.sink.size / sizeof(GxInvGroupWork));
	GxInvGrouping *grouping = GX_NEW(GxInvGrouping, 1);
	uint32_t blocks = 0;

	*grouping = {work,
				 nullptr,
				 count,
				 {wave->stream, (GxDeviceGroups *) tables.bytes, work[count - 1].table_number + 1}};
	gx_clear_group_tables(&grouping->tables);
	for (uint32_t i = 0; i < count; i++)
	{
		work[i].table = grouping->tables.tables[work[i].table_number];
		work[i].block_end = blocks += GX_CEIL_DIV(work[i].windows, GX_INV_COLLECT_WARPS);
	}
	grouping->uploaded = gx_upload(&wave->upload, work, count);
	return grouping;
}

void
gx_inv_launch_grouping(GxInvWave *wave, GxInvGrouping *grouping)
{
	if (grouping == nullptr)
		return;
	gx_upload_flush(&wave->upload);
	gx_launch(wave->stream, group_rows, grouping->work[grouping->count - 1].block_end, THREADS, 0,
			  wave->uploaded, grouping->uploaded, grouping->count);
	gx_fetch_group_tables(&grouping->tables);
}

void
gx_inv_close_grouping(const GxInvWave *wave, GxInvGrouping *grouping)
{
	if (grouping == nullptr)
		return;
	for (uint32_t i = 0; i < grouping->count; i++)
	{
		const GxInvGroupWork *work = &grouping->work[i];
		const GxInvTask *task = &wave->tasks[work->search];
		uint32_t ncells;

		if (i > 0 && work[-1].table_number == work->table_number)
			continue;

		GxInvShare *share = gx_inv_add_share(task->pass->job, task->number,
											 task->pass->slices[work->segment].segment);

		share->cells = gx_read_group_table(&grouping->tables, work->table_number, &ncells);
		share->overflowed = share->cells == nullptr && ncells > 0;
		share->nwords =
			share->overflowed ? 0 : (uint64_t) ncells * gx_cell_words(&work->table.layout.set);
	}
	gx_free((void *) grouping->work);
	gx_free(grouping->tables.tables);
	gx_free(grouping);
}
