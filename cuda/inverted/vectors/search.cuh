/*
 * search.cuh
 *	  A search for the nearest vectors as kernels see it. README.md has the steps.
 */
#ifndef GX_INVERTED_VECTORS_SEARCH_CUH
#define GX_INVERTED_VECTORS_SEARCH_CUH

#include "core/inverted/vectors/search.h"
#include "inverted/batch.cuh"

GX_STATIC_ASSERT(GX_VEC_PARTIALS == GX_WARP);

/* Rows go in groups, for which a word has a bit each. A sample takes the best of each. */
#define GX_VEC_GROUP_ROWS 32

/* A segment, with the codes or the posting lists that screen it. */
struct GxVecSegment
{
	GxInvDeviceSegment rows;
	GxPagedView screen;
	GxVecCenter center;
	uint32_t first_tile; /* a screen's tiles are numbered through all segments */

	/* A row's place numbers it through all segments, as the bitmaps of match.cu do. */
	__device__ uint32_t first_place() const
	{
		return rows.first_window * GX_INV_WARP_ROWS;
	}
};

/* A row that the screen let through, with the bound on its key. */
struct __align__(8) GxVecEntry
{
	float reach;
	uint32_t place;
};

/* Either count may pass its list's room. The search is then run again with more. */
struct GxVecProgress
{
	double floor; /* enough rows reach this score */
	uint32_t nentries;
	uint32_t nfound;
	uint32_t nended; /* of the blocks that hand in */
};

struct GxVecSearch
{
	GxInvQuery query;
	GxVecValue needle;
	double needle_total; /* gx_vec_magnitude of a sparse one */
	const GxPageMask *mask;
	uint32_t flags;			  /* of the request */
	const uint32_t *admitted; /* a bit for each place; NULL for every live row */
	double known_floor;		  /* from an earlier run */

	GxVecEntry *entries;
	uint32_t *leaders;	   /* room for limit places, or for those of all the entries */
	GxVecCandidate *found; /* in staging */
	uint32_t entry_room;
	uint32_t found_room;

	/* Rows below this key lie after the resume point. */
	__device__ float ceiling(GxVecSpace space) const
	{
		if ((query.flags & GX_INV_RESUME) == 0)
			return HUGE_VALF;
		return gx_vec_below(gx_vec_least_key(space, query.after_score));
	}
};

/* A dense needle, for one segment. The limits are on gx_vec_reach. */
struct __align__(16) GxVecCoded
{
	GxVecNeedleTerms terms;
	double offset;
	float floor;
	float ceiling;
};

/* Searches that share their passes over some segments. */
struct GxVecWave
{
	GxVecSpace space;
	const GxVecSegment *segments;
	uint32_t nsegments;
	uint32_t ntiles;
	bool paged; /* some screen does not fit on the device */
	const GxVecSearch *searches;
	GxVecProgress *progress;
	uint32_t count;
	uint32_t most_rows; /* the highest limit */

	/* The different bitmaps of the searches; none if one of them takes every live row. */
	const uint32_t *const *bitmaps;
	uint32_t nbitmaps;

	/* The sample is every stride-th tile, and gives each search so many entries. */
	uint32_t stride;
	uint32_t nsampled;

	/* Dense needles go in teams, each of which reads the codes once. Both arrays go by segment. */
	uint32_t team_size;
	uint32_t nteams;
	GxVecCoded *coded;
	int8_t *needle_codes;

	__device__ int8_t *team_codes(uint32_t s, uint32_t team) const
	{
		return needle_codes +
			   (size_t) (s * nteams + team) * team_size * gx_vec_code_steps(space) * GX_VEC_STEP;
	}

	__device__ uint32_t segment_of_tile(uint32_t tile) const
	{
		return gx_first_where(nsegments - 1,
							  [&](uint32_t s) { return segments[s + 1].first_tile > tile; });
	}

	__device__ uint32_t segment_of_place(uint32_t place) const
	{
		return gx_first_where(nsegments - 1,
							  [&](uint32_t s) { return segments[s + 1].first_place() > place; });
	}

	__device__ void add_entry(uint32_t q, GxVecEntry entry) const
	{
		uint32_t slot = atomicAdd(&progress[q].nentries, 1u);

		if (slot < searches[q].entry_room)
			searches[q].entries[slot] = entry;
	}
};

/* A bit for each live row of the group that starts at a row. */
static __device__ inline uint32_t
gx_vec_live_rows(const GxInvDeviceSegment &segment, uint32_t first)
{
	if (first >= segment.end_row)
		return 0;

	uint32_t rows = GX_ALL_LANES >> (GX_VEC_GROUP_ROWS - min(segment.end_row - first, 32u));

	return segment.dead == nullptr ? rows : rows & ~((const uint32_t *) segment.dead)[first / 32];
}

static __device__ inline GxVecValue
gx_vec_device_value(const GxInvDeviceSegment &segment, GxVecSpace space, uint32_t row)
{
	const GxInvDeviceColumn &column = segment.layout->columns[space.column];
	const GxInvArray &lengths = column.stored.values;

	if (column.stored.kind == GX_INV_STORED)
	{
		GxInvText stored = segment.stored(space.column, row);

		return gx_vec_stored_value(space, stored.bytes, stored.size);
	}
	return {segment.bytes.whole, column.elements, row, space.dimensions,
			!segment.null(lengths, row) && space.dimensions <= column.stored.nelements &&
				lengths.base + segment.code(lengths, row) == space.dimensions};
}

/* Gives every lane the sum, added in the order that measure.h asks for. */
static __device__ inline double
gx_vec_warp_sum(double value)
{
	for (int half = GX_WARP / 2; half > 0; half /= 2)
		value += __shfl_xor_sync(GX_ALL_LANES, value, half);
	return value;
}

/* What the cache keeps to screen a segment. */
struct GxVecScreened
{
	GxPaged *paged;
	size_t size;
	GxVecCenter center;
};

/* codes.cu and sparse.cu: the structure for a segment, and the launches that use it. */
const GxVecScreened *gx_vec_cache_codes(GxCudaStream *stream, GxJob *job, const GxInvReader *reader,
										GxVecSpace space);
const GxVecScreened *gx_vec_cache_postings(GxCudaStream *stream, GxJob *job,
										   const GxInvReader *reader, GxVecSpace space);

/* Forms the teams, and queues the coding of their needles. */
void gx_vec_launch_needles(GxCudaStream *stream, GxVecWave *wave);

/* These enter the best row of each sampled group, or else all that may reach the floor. */
void gx_vec_launch_dense(GxCudaStream *stream, const GxVecWave *wave, bool sample);
void gx_vec_launch_sparse(GxCudaStream *stream, const GxVecWave *wave, bool sample);

/* hopper.cu: does the latter for many needles, or returns false if it is not the one to. */
bool gx_vec_launch_hopper(GxCudaStream *stream, const GxVecWave *wave);

/* measure.cu: raises the floors by the best entries; and hands in the entries that reach them. */
void gx_vec_launch_raise(GxCudaStream *stream, const GxVecWave *wave, bool sample);
void gx_vec_launch_measure(GxCudaStream *stream, const GxVecWave *wave, GxVecProgress *reports);

#endif
