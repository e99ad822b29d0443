/*
 * collect.cu
 *	  Turns the bitmaps of match.cu into counts, hits and groups.
 *
 * The counts come first. They tell the host how much room the hits and groups need, and which
 * segments have any.
 */
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "inverted/batch.cuh"

#define TALLY_THREADS 1024
#define THREADS 128
#define WARPS (THREADS / GX_WARP)
#define HIT_WORDS (sizeof(GxInvHit) / sizeof(uint64_t))

/* A warp counts a table of up to this many slots in shared memory first. */
#define FEW_SLOTS 512

/*
 * A slot of a table of groups. A direct table has one for each code, and a last one for NULL. In a
 * hash table a row stands for its value, so that 32 bits claim a slot.
 */
struct GroupSlot
{
	uint32_t row_plus_one; /* 0 if the slot is free, or the table direct */
	uint32_t count;
};

/* What is wanted from one segment for one search. */
struct Piece
{
	uint32_t search;
	uint32_t segment;
	uint32_t window_end; /* the windows of the pieces up to this one */
	uint32_t windows;
	uint32_t nhits;
	uint32_t nslots;
	size_t first_slot;
	bool direct;
	GxInvHit *hits; /* in staging */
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
		gx_launch(wave->lane, sum_tallies, wave->count, TALLY_THREADS, 0, wave->uploaded);
}

/* Writes out the rows of a bitmap's window, counted from its start. Returns their number. */
static __device__ uint32_t
unpack_window(const uint64_t *bitmap, uint32_t window, uint16_t *rows)
{
	typedef cub::WarpScan<uint32_t> Scan;
	__shared__ Scan::TempStorage storage[WARPS];
	uint32_t lane = threadIdx.x % GX_WARP;
	uint64_t word = bitmap[(size_t) window * GX_WARP + lane];
	uint32_t place;
	uint32_t count;

	__syncwarp();
	Scan(storage[threadIdx.x / GX_WARP]).ExclusiveSum(gx_popcount(word), place, count);
	for (; word != 0; word &= word - 1)
		rows[place++] = (uint16_t) (lane * 64 + gx_lowest_bit(word));
	__syncwarp();
	return count;
}

static __device__ uint64_t
group_in(const GxInvDeviceSegment &segment, const GxInvArray &array, uint32_t row)
{
	return segment.null(array, row) ? GX_INV_NULL_GROUP : segment.code(array, row);
}

static __device__ uint64_t
group_of(const GxInvSearch &search, uint32_t s, uint32_t row)
{
	return group_in(search.segments[s], search.segments[s].values(search.header.group_column), row);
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
	else if (search.header.output == GX_INV_GROUPS)
		hit.group = group_of(search, s, row);
	return hit;
}

/* Hits pass through shared memory, so that they cross the bus as whole words in order. */
static __device__ void
list_hits(const GxInvSearch &search, const Piece &piece, uint32_t window, uint16_t *rows)
{
	__shared__ GxInvHit all_hits[WARPS][GX_WARP];
	GxInvHit *hits = all_hits[threadIdx.x / GX_WARP];
	uint32_t lane = threadIdx.x % GX_WARP;
	uint32_t first_window = search.segments[piece.segment].first_window;
	uint32_t before =
		(uint32_t) (search.tallies[first_window + window] - search.tallies[first_window]);

	if (before >= piece.nhits)
		return;

	uint32_t count =
		min(unpack_window(search.listed, first_window + window, rows), piece.nhits - before);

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

/* Adds to a direct table. Only a damaged code lies beyond it; the host notices the rows lost. */
static __device__ void
add_directly(const Piece &piece, uint32_t *counts, size_t stride, uint64_t group, uint32_t count)
{
	if (group == GX_INV_NULL_GROUP || group < piece.nslots - 1)
		atomicAdd(&counts[stride * min(group, (uint64_t) piece.nslots - 1)], count);
}

/* The same for a hash table, which only a damaged array has enough values to fill. */
static __device__ void
add_by_hash(const GxInvSearch &search, const Piece &piece, GroupSlot *slots, uint32_t row,
			uint64_t group, uint32_t count)
{
	uint32_t place = (uint32_t) ((gx_mix(group) >> 32) * piece.nslots >> 32);

	for (uint32_t tries = 0; tries < piece.nslots; tries++)
	{
		uint32_t owner = *(volatile uint32_t *) &slots[place].row_plus_one;

		if (owner == 0)
			owner = atomicCAS(&slots[place].row_plus_one, 0u, row + 1);
		if (owner == 0 || group_of(search, piece.segment, owner - 1) == group)
		{
			atomicAdd(&slots[place].count, count);
			return;
		}
		place = place + 1 == piece.nslots ? 0 : place + 1;
	}
}

/* Of the lanes whose rows are in one group, the first adds for all. */
static __device__ void
count_groups(const GxInvSearch &search, const Piece &piece, uint32_t begin, const uint16_t *rows,
			 uint32_t count, GroupSlot *slots)
{
	uint32_t lane = threadIdx.x % GX_WARP;

	for (uint32_t first = 0; first < count; first += GX_WARP)
	{
		uint32_t busy = __ballot_sync(GX_ALL_LANES, first + lane < count);

		if (first + lane >= count)
			break;

		uint32_t row = begin + rows[first + lane];
		unsigned long long group = group_of(search, piece.segment, row);
		uint32_t peers = __match_any_sync(busy, group);

		if (lane == (uint32_t) gx_lowest_bit(peers) && piece.direct)
			add_directly(piece, &slots->count, 2, group, gx_popcount(peers));
		else if (lane == (uint32_t) gx_lowest_bit(peers))
			add_by_hash(search, piece, slots, row, group, gx_popcount(peers));
	}
}

/* All warps would contend for a few slots, so each adds to them once. */
static __device__ void
count_few_groups(const GxInvSearch &search, const Piece &piece, uint32_t begin,
				 const uint16_t *rows, uint32_t count, GroupSlot *slots)
{
	__shared__ uint32_t all_counts[WARPS][FEW_SLOTS];
	uint32_t *counts = all_counts[threadIdx.x / GX_WARP];
	const GxInvDeviceSegment segment = search.segments[piece.segment];
	GxInvArray array = segment.values(search.header.group_column);
	uint32_t lane = threadIdx.x % GX_WARP;

	for (uint32_t i = lane; i < piece.nslots; i += GX_WARP)
		counts[i] = 0;
	__syncwarp();
	for (uint32_t i = lane; i < count; i += GX_WARP)
		add_directly(piece, counts, 1, group_in(segment, array, begin + rows[i]), 1);
	__syncwarp();
	for (uint32_t i = lane; i < piece.nslots; i += GX_WARP)
		if (counts[i] > 0)
			atomicAdd(&slots[i].count, counts[i]);
}

static __device__ void
group_window(const GxInvSearch &search, const Piece &piece, uint32_t window, uint16_t *rows,
			 GroupSlot *slots)
{
	const GxInvDeviceSegment &segment = search.segments[piece.segment];
	uint32_t begin = segment.window_row(segment.first_window + window);
	uint32_t count = unpack_window(search.counted, segment.first_window + window, rows);

	if (piece.direct && piece.nslots <= FEW_SLOTS)
		count_few_groups(search, piece, begin, rows, count, slots);
	else
		count_groups(search, piece, begin, rows, count, slots);
}

/*
 * A warp owns a window of a piece, and a lane one of its rows at a time. Hits are bound by the
 * bus, and groups by reading their values.
 */
static __global__ void
__launch_bounds__(THREADS) collect_pieces(const GxInvSearch *searches, const Piece *pieces,
										  uint32_t npieces, GroupSlot *slots)
{
	__shared__ uint16_t all_rows[WARPS][GX_INV_WINDOW_ROWS];
	uint16_t *rows = all_rows[threadIdx.x / GX_WARP];
	uint32_t item = blockIdx.x * WARPS + threadIdx.x / GX_WARP;
	uint32_t number =
		gx_first_where(npieces, [&](uint32_t i) { return pieces[i].window_end > item; });

	if (number == npieces)
		return;

	const Piece &piece = pieces[number];
	uint32_t window = item - (piece.window_end - piece.windows);

	if (piece.nhits > 0)
		list_hits(searches[piece.search], piece, window, rows);
	if (piece.nslots > 0)
		group_window(searches[piece.search], piece, window, rows, slots + piece.first_slot);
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

/* A direct table, unless that would be larger than a hash table that stays half free. */
static void
plan_slots(const GxInvPass *pass, const GxInvSearch *search, Piece *piece)
{
	uint64_t counted = search->totals[piece->segment] >> 32;

	if (search->header.output != GX_INV_GROUPS || counted == 0)
		return;

	uint64_t max_code =
		pass->slices[piece->segment].reader->columns[search->header.group_column].values.max_code;

	piece->direct = max_code <= 2 * counted;
	piece->nslots = (uint32_t) GX_MIN(max_code, 2 * counted) + 2;
}

static uint64_t
slot_value(const GxInvReader *reader, const GxInvArray *array, const Piece *piece, uint32_t number,
		   GroupSlot slot)
{
	if (piece->direct)
		return number == piece->nslots - 1 ? GX_INV_NULL_GROUP : number;
	return gx_inv_null(reader, array, slot.row_plus_one - 1)
			   ? GX_INV_NULL_GROUP
			   : gx_inv_code(reader, array, slot.row_plus_one - 1);
}

static void
read_groups(const GxInvReader *reader, const GxInvSearch *search, const Piece *piece,
			const GroupSlot *slots, GxInvShare *share)
{
	const GxInvArray *array = &reader->columns[search->header.group_column].values;
	GxInvGroup *groups = GX_NEW(GxInvGroup, piece->nslots);
	uint64_t rows = 0;

	for (uint32_t i = 0; i < piece->nslots; i++)
	{
		if (slots[i].count == 0)
			continue;
		groups[share->ngroups++] = {slot_value(reader, array, piece, i, slots[i]), slots[i].count};
		rows += slots[i].count;
	}
	if (rows != share->count)
		gx_inv_corrupt();
	share->groups = groups;
}

/*
 * Lists a piece for each segment in which a search has rows. One that is only counted has no
 * window.
 */
static uint32_t
list_pieces(GxInvWave *wave, GxBuffer *buffer)
{
	Piece last = {};

	for (uint32_t i = 0; i < wave->count; i++)
	{
		const GxInvSearch *search = &wave->searches[i];
		const GxInvPass *pass = wave->tasks[i].pass;

		for (uint32_t s = 0; s < pass->nslices && search->method == GX_INV_COLLECT; s++)
		{
			if (search->totals[s] == 0)
				continue;

			Piece piece = {i,
						   s,
						   last.window_end,
						   0,
						   hits_wanted(pass, search, s),
						   0,
						   last.first_slot + last.nslots};

			plan_slots(pass, search, &piece);
			if (piece.nhits > 0 || piece.nslots > 0)
				piece.windows = gx_inv_slice_windows(&pass->slices[s]);
			piece.window_end += piece.windows;
			gx_inv_count_hits(pass->job, piece.nhits);
			piece.hits = gx_staging<GxInvHit>(wave->lane, piece.nhits);
			gx_sink_write(&buffer->sink, &piece, sizeof(piece));
			last = piece;
		}
	}
	return (uint32_t) (buffer->sink.size / sizeof(Piece));
}

/* Fills the pieces' hits, and returns their tables of groups. */
static const GroupSlot *
run_pieces(GxInvWave *wave, const Piece *pieces, uint32_t npieces)
{
	GxLane *lane = wave->lane;
	const Piece *last = &pieces[npieces - 1];
	size_t nslots = last->first_slot + last->nslots;
	GroupSlot *slots = gx_scratch<GroupSlot>(lane, nslots);
	GroupSlot *staged = gx_staging<GroupSlot>(lane, nslots);

	if (last->window_end == 0)
		return staged;

	const Piece *uploaded = gx_upload(&wave->upload, pieces, npieces);

	gx_upload_flush(&wave->upload);
	if (nslots > 0)
		gx_fill(lane, slots, 0, nslots * sizeof(GroupSlot));
	gx_launch(lane, collect_pieces, GX_CEIL_DIV(last->window_end, WARPS), THREADS, 0,
			  wave->uploaded, uploaded, npieces, slots);
	if (nslots > 0)
		gx_copy(lane, staged, slots, nslots * sizeof(GroupSlot));
	gx_sync(lane);
	return staged;
}

void
gx_inv_collect(GxInvWave *wave)
{
	GxBuffer buffer;

	gx_buffer_init(&buffer);

	uint32_t npieces = list_pieces(wave, &buffer);
	const Piece *pieces = (const Piece *) buffer.bytes;

	if (npieces == 0)
		return;

	const GroupSlot *slots = run_pieces(wave, pieces, npieces);

	for (const Piece *piece = pieces; piece < pieces + npieces; piece++)
	{
		const GxInvSearch *search = &wave->searches[piece->search];
		const GxInvTask *task = &wave->tasks[piece->search];
		const GxInvSlice *slice = &task->pass->slices[piece->segment];
		GxInvShare *share = gx_inv_add_share(task->pass->job, task->number, slice->segment);

		share->count = search->totals[piece->segment] >> 32;
		share->hits = piece->hits;
		share->nhits = piece->nhits;
		if (piece->nslots > 0)
			read_groups(slice->reader, search, piece, slots + piece->first_slot, share);
	}
	gx_free(buffer.bytes);
}
