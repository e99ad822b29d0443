/*
 * columns.cu
 *	  Schedules a count of wedges, in one pass or, where the lists do not fit, in many.
 *
 * Wedges with different far ends are tallied apart. So the far lists are cut by the numbers in
 * them, and one such band of columns stays on the device while the pivots stream past it.
 *
 * The kernels here only cut the lists: a thread owns a sample, or a few lanes a vertex. Bound by
 * the bus. wedges.cu does the counting.
 */
#include <algorithm>

#include "graph/count/pipeline.cuh"
#include "primitives.cuh"

#define BAND_THREADS 256
#define BAND_READERS 8 /* lanes that share a list */
#define SAMPLES_PER_BAND 1024

struct Band
{
	uint32_t first; /* column */
	uint32_t end;
	uint32_t *offsets;
	uint32_t *neighbours; /* NULL while the lists are measured */
};

/*
 * Writes the length of each list's part in a band, or copies that part. A group of lanes owns one
 * of a chunk's vertices. Bound by the bus, which brings the chunks.
 */
static __global__ void
band_kernel(const GxAdjacency lists, GxStretch vertices, const Band band)
{
	uint32_t thread = blockIdx.x * BAND_THREADS + threadIdx.x;
	uint32_t vertex = vertices.begin + thread / BAND_READERS;

	if (vertex >= vertices.end)
		return;

	uint32_t last = lists.offsets[vertex + 1];
	uint32_t begin = gx_lower_bound(lists.neighbours, lists.offsets[vertex], last, band.first);
	uint32_t count = gx_lower_bound(lists.neighbours, begin, last, band.end) - begin;

	if (band.neighbours != NULL)
		for (uint32_t i = thread % BAND_READERS; i < count; i += BAND_READERS)
			band.neighbours[band.offsets[vertex] + i] = lists.neighbours[begin + i];
	else if (thread % BAND_READERS == 0)
		band.offsets[vertex] = count;
}

static void
sweep_band(const GxPipeline *far, const Band &band)
{
	gx_pipeline_each(
		far, 0,
		[&](uint32_t chunk, const GxAdjacency &lists)
		{
			GxStretch vertices = {far->cuts[chunk].vertex, far->cuts[chunk + 1].vertex};
			uint64_t threads = (uint64_t) (vertices.end - vertices.begin) * BAND_READERS;

			gx_launch(far->stream, band_kernel, GX_CEIL_DIV(threads, BAND_THREADS), BAND_THREADS, 0,
					  lists, vertices, band);
		});
}

/* A thread owns a sample, taken at a random place in its stretch of the entries. */
static __global__ void
sample_kernel(const GxAdjacency lists, uint32_t *samples, uint32_t count)
{
	uint64_t sample = blockIdx.x * BAND_THREADS + threadIdx.x;

	samples[sample] =
		lists.neighbours[(sample * lists.entries + gx_mix(sample) % lists.entries) / count];
}

/* The columns at which bands of about equal size start, and the end of the last. */
static const uint32_t *
cut_bands(GxCudaStream *stream, const GxAdjacency *far, uint32_t bands)
{
	uint32_t count = bands * SAMPLES_PER_BAND;
	uint32_t *columns = gx_staging<uint32_t>(stream, count);

	gx_launch(stream, sample_kernel, count / BAND_THREADS, BAND_THREADS, 0, *far, columns, count);
	gx_sync(stream);
	std::sort(columns, columns + count);
	for (uint32_t band = 0; band < bands; band++)
		columns[band] = band == 0 ? 0 : columns[band * SAMPLES_PER_BAND];
	columns[bands] = far->vertices;
	return columns;
}

/* Counts the wedges whose far ends are in a range. Only later pivots have any. */
static void
sweep_pivots(const GxPipeline *near, GxWedgeCount work, uint32_t first, uint32_t end)
{
	uint32_t skipped = 0;

	while (skipped + 1 < near->chunks && near->cuts[skipped + 1].vertex <= first)
		skipped++;
	gx_pipeline_each(near, skipped,
					 [&](uint32_t chunk, const GxAdjacency &lists)
					 {
						 work.tallied.near = lists;
						 gx_count_wedges_pass(near->stream, &work, first, end);
					 });
}

/* A band's space is a tenth larger than its share, since the bands are cut by a sample. */
static void
sweep_bands(GxCudaStream *stream, const GxWedgeCount *work)
{
	size_t budget = gx_pipeline_reserve(stream, &work->tallied.far);
	GxPipeline near = gx_pipeline_open(stream, &work->tallied.near, budget / GX_CHUNK_SHARE);
	GxPipeline far = gx_pipeline_open(stream, &work->tallied.far, budget / GX_CHUNK_SHARE / 2);
	size_t offsets = work->tallied.far.vertices + (size_t) 1;
	size_t taken = near.bytes + far.bytes + offsets * sizeof(uint32_t);
	size_t space = (budget - GX_MIN(taken, budget / 4 * 3)) / sizeof(uint32_t);
	uint32_t bands = (uint32_t) (work->tallied.far.entries / (space / 11 * 10) + 1);
	const uint32_t *columns = cut_bands(stream, &work->tallied.far, bands);
	Band band = {0, 0, gx_scratch<uint32_t>(stream, offsets)};
	uint32_t *usual = gx_scratch<uint32_t>(stream, space);
	uint32_t *entries = gx_staging<uint32_t>(stream, 1);
	size_t mark = gx_scratch_mark(stream);
	GxWedgeCount part = *work;

	for (const uint32_t *column = columns; column < columns + bands; column++)
	{
		band = {column[0], column[1], band.offsets};
		gx_fill(stream, band.offsets + work->tallied.far.vertices, 0, sizeof(uint32_t));
		sweep_band(&far, band);
		gx_exclusive_sum(stream, band.offsets, band.offsets, offsets);
		gx_copy(stream, entries, band.offsets + work->tallied.far.vertices, sizeof(uint32_t));
		gx_sync(stream);
		band.neighbours = *entries <= space ? usual : gx_scratch<uint32_t>(stream, *entries);
		sweep_band(&far, band);
		part.tallied.far.offsets = band.offsets;
		part.tallied.far.neighbours = band.neighbours;
		sweep_pivots(&near, part, band.first, band.end);
		gx_scratch_release(stream, mark);
	}
}

void
gx_count_wedges_gpu(GxCudaStream *stream, const GxWedgeCount *work)
{
	size_t mark = gx_scratch_mark(stream);

	if (gx_pipeline_wanted(stream, &work->tallied.far))
		sweep_bands(stream, work);
	else if (gx_pipeline_wanted(stream, &work->tallied.near))
	{
		GxPipeline near = gx_pipeline_open(stream, &work->tallied.near,
										   gx_pipeline_reserve(stream, &work->tallied.near) / 4);

		sweep_pivots(&near, *work, 0, GX_NO_VERTEX);
	}
	else
		gx_count_wedges_pass(stream, work, 0, GX_NO_VERTEX);
	gx_scratch_release(stream, mark);
}
