/*
 * collect.cu
 *	  Turns the bitmaps of match.cu into counts and hits, and has groups.cu group the rows.
 *
 * The counts come first. They tell the host how much room the hits and large tables of groups need,
 * and which segments have any.
 *
 * A block sums one search's counts. Listing gives a warp a window and a lane a row, and is bound by
 * the bus.
 */
#include <cub/block/block_scan.cuh>

#include "inverted/collect.cuh"

#define TALLY_THREADS 1024
#define HIT_WORDS (sizeof(GxInvHit) / sizeof(uint64_t))

/* What is wanted from one segment for one search. */
struct GxInvPiece
{
	uint32_t search;
	uint32_t segment;
	uint32_t window_end; /* the windows of the pieces up to this one */
	uint32_t windows;
	uint32_t nhits;
	bool overflowed; /* it has too many hits for groups, and lists none */
	GxInvHit *hits;	 /* in staging */
};

/* A block turns a search's tallies into running sums, a thread for each window. */
static __global__ void
__launch_bounds__(TALLY_THREADS) sum_tallies(const GxInvSearch *searches)
{
	typedef cub::BlockScan<uint64_t, TALLY_THREADS, cub::BLOCK_SCAN_WARP_SCANS> Scan;
	__shared__ Scan::TempStorage storage;
	const GxInvSearch &search = gx_inv_share_search(&searches[blockIdx.x]);
	uint64_t before = 0;

	if (search.method != GX_INV_COLLECT)
		return;
	for (uint32_t first = 0; first <= search.windows; first += TALLY_THREADS)
	{
		uint32_t window = first + threadIdx.x;
		uint64_t tally = window < search.windows ? search.tallies[window] : 0;
		uint64_t total;

		Scan(storage).ExclusiveSum(tally, tally, total);
		if (window <= search.windows)
			search.tallies[window] = before + tally;
		before += total;
		__syncthreads();
	}

	/* A carry between the two halves cancels out, since a segment's own sums fit. */
	for (uint32_t s = threadIdx.x; s < search.nsegments; s += TALLY_THREADS)
	{
		uint32_t end =
			s + 1 < search.nsegments ? search.segments[s + 1].first_window : search.windows;

		search.totals[s] = search.tallies[end] - search.tallies[search.segments[s].first_window];
	}
}

void
gx_inv_launch_tally(GxInvWave *wave)
{
	if (wave->by_method[GX_INV_COLLECT] > 0)
		gx_launch(wave->stream, sum_tallies, wave->count, TALLY_THREADS, 0, wave->uploaded);
}

/* How often a row holds the query's first term. */
static __device__ uint32_t
first_frequency(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	GxInvPosting posting;

	return search.query.nterms > 0 && search.list(0, s).find(row, &posting) ? posting.frequency()
																			: 0;
}

static __device__ GxInvHit
listed_hit(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	GxInvHit hit = {};

	gx_inv_identify(search.segments[s], search.mask, search.header.flags, row, &hit);
	if (search.header.output == GX_INV_ROWS && (search.header.flags & GX_INV_WANT_FREQUENCY) != 0)
		hit.score = first_frequency(search, s, row);
	return hit;
}

/* Hits pass through shared memory, so that they cross the bus as whole words in order. */
static __device__ void
list_hits(const GxInvSearch &search, const GxInvPiece &piece, uint32_t window, uint16_t *rows)
{
	__shared__ GxInvHit all_hits[GX_INV_COLLECT_WARPS][GX_WARP];
	GxInvHit *hits = all_hits[threadIdx.x / GX_WARP];
	uint32_t lane = threadIdx.x % GX_WARP;
	uint32_t first_window = search.segments[piece.segment].first_window;
	uint32_t before =
		(uint32_t) (search.tallies[first_window + window] - search.tallies[first_window]);

	if (before >= piece.nhits)
		return;

	uint32_t count =
		min(gx_inv_unpack_window(search.listed, first_window + window, rows), piece.nhits - before);

	for (uint32_t first = 0; first < count; first += GX_WARP)
	{
		uint64_t *out = (uint64_t *) (piece.hits + before + first);

		if (first + lane < count)
			hits[lane] =
				listed_hit(search, piece.segment,
						   search.segments[piece.segment].window_row(first_window + window) +
							   rows[first + lane]);
		__syncwarp();
		for (uint32_t i = lane; i < min(count - first, (uint32_t) GX_WARP) * HIT_WORDS;
			 i += GX_WARP)
			out[i] = ((const uint64_t *) hits)[i];
		__syncwarp();
	}
}

/* A warp owns a window of a piece, and a lane one of its rows at a time. Bound by the bus. */
static __global__ void
__launch_bounds__(GX_INV_COLLECT_WARPS *GX_WARP)
	list_rows(const GxInvSearch *searches, const GxInvPiece *pieces, uint32_t npieces)
{
	__shared__ uint16_t all_rows[GX_INV_COLLECT_WARPS][GX_INV_WARP_ROWS];
	uint32_t item = blockIdx.x * GX_INV_COLLECT_WARPS + threadIdx.x / GX_WARP;
	const GxInvPiece *piece =
		pieces + gx_first_where(npieces, [&](uint32_t i) { return pieces[i].window_end > item; });

	if (piece < pieces + npieces)
		list_hits(searches[piece->search], *piece, item - (piece->window_end - piece->windows),
				  all_rows[threadIdx.x / GX_WARP]);
}

static GxTid
row_tid(const GxInvReader *reader, uint32_t row)
{
	return gx_inv_value(reader, &reader->directory->tids, row);
}

/* How many of a segment's listed rows can be in the answer, given the segments wholly before it. */
static uint32_t
hits_wanted(const GxInvPass *pass, const GxInvSearch *search, uint32_t s)
{
	uint64_t limit = search->query.limit;

	if (search->header.output != GX_INV_ROWS || (uint32_t) search->totals[s] == 0)
		return (uint32_t) search->totals[s];

	GxTid first = row_tid(pass->slices[s].reader, pass->slices[s].first_row);

	for (uint32_t other = 0; other < pass->nslices; other++)
	{
		const GxInvSlice *slice = &pass->slices[other];
		uint32_t listed = (uint32_t) search->totals[other];

		if (listed > 0 && row_tid(slice->reader, slice->end_row - 1) < first)
			limit -= GX_MIN(limit, listed);
	}
	return (uint32_t) GX_MIN(limit, (uint32_t) search->totals[s]);
}

/*
 * Lists a piece for each segment in which a search has rows. One that is only counted has no
 * window.
 */
static uint32_t
list_pieces(GxInvWave *wave, GxBuffer *buffer)
{
	GxInvPiece last = {};

	for (uint32_t i = 0; i < wave->count; i++)
	{
		const GxInvSearch *search = &wave->searches[i];
		const GxInvPass *pass = wave->tasks[i].pass;

		for (uint32_t s = 0; s < pass->nslices && search->method == GX_INV_COLLECT; s++)
		{
			if (search->totals[s] == 0)
				continue;

			GxInvPiece piece = {i, s, last.window_end, 0, hits_wanted(pass, search, s)};

			piece.overflowed = search->header.output == GX_INV_GROUPS &&
							   pass->job->nhits + piece.nhits > GX_INV_MAX_UNGROUPED;
			piece.nhits = piece.overflowed ? 0 : piece.nhits;
			if (piece.nhits > 0)
				piece.windows = gx_inv_slice_windows(&pass->slices[s]);
			piece.window_end += piece.windows;
			gx_inv_count_hits(pass->job, piece.nhits);
			piece.hits = gx_staging<GxInvHit>(wave->stream, piece.nhits);
			gx_sink_write(&buffer->sink, &piece, sizeof(piece));
			last = piece;
		}
	}
	return (uint32_t) (buffer->sink.size / sizeof(GxInvPiece));
}

/* Fills the pieces' hits, and finds their cells. */
static void
run_pieces(GxInvWave *wave, const GxInvPiece *pieces, uint32_t npieces)
{
	uint32_t windows = pieces[npieces - 1].window_end;

	if (windows > 0)
	{
		const GxInvPiece *uploaded = gx_upload(&wave->upload, pieces, npieces);

		gx_upload_flush(&wave->upload);
		gx_launch(wave->stream, list_rows, GX_CEIL_DIV(windows, GX_INV_COLLECT_WARPS),
				  GX_INV_COLLECT_WARPS * GX_WARP, 0, wave->uploaded, uploaded, npieces);
	}

	GxInvGrouping *grouping = gx_inv_open_grouping(wave, true);

	gx_inv_launch_grouping(wave, grouping);
	if (grouping != nullptr || windows > 0)
		gx_sync(wave->stream);
	gx_inv_close_grouping(wave, grouping);
}

void
gx_inv_collect(GxInvWave *wave)
{
	GxBuffer buffer;

	gx_buffer_init(&buffer);

	uint32_t npieces = list_pieces(wave, &buffer);
	const GxInvPiece *pieces = (const GxInvPiece *) buffer.bytes;

	if (npieces == 0)
		return;
	run_pieces(wave, pieces, npieces);
	for (const GxInvPiece *piece = pieces; piece < pieces + npieces; piece++)
	{
		const GxInvSearch *search = &wave->searches[piece->search];
		const GxInvTask *task = &wave->tasks[piece->search];
		const GxInvSlice *slice = &task->pass->slices[piece->segment];
		GxInvShare *share = gx_inv_add_share(task->pass->job, task->number, slice->segment);

		share->count = search->totals[piece->segment] >> 32;
		share->hits = piece->hits;
		share->nhits = piece->nhits;
		share->overflowed = piece->overflowed;
	}
	gx_free(buffer.bytes);
}
