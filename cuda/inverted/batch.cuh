/*
 * batch.cuh
 *	  The host's side of the GPU executor: jobs, the waves of searches that answer them, and the
 *	  memory through which both reach the device.
 */
#ifndef GX_INVERTED_BATCH_CUH
#define GX_INVERTED_BATCH_CUH

#include "inverted/search.cuh"

/*
 * Small things on their way to the device. They are written side by side into staging memory,
 * and travel in one copy.
 */
struct GxUpload
{
	GxCudaStream *stream;
	uint8_t *host;
	uint8_t *device;
	size_t sent;
	size_t used;
	size_t capacity;
	size_t total; /* scratch taken so far */
};

/* Returns room, aligned to 16, that must be filled before the next call, and its device address. */
void *gx_upload_bytes(GxUpload *upload, size_t size, const void **device);

/* Queues the copy of what has been written. */
void gx_upload_flush(GxUpload *upload);

template <typename T>
static inline T *
gx_upload_room(GxUpload *upload, size_t count, const T **device)
{
	return (T *) gx_upload_bytes(upload, count * sizeof(T), (const void **) device);
}

template <typename T>
static inline const T *
gx_upload(GxUpload *upload, const T *items, size_t count)
{
	const T *device;

	memcpy(gx_upload_room(upload, count, &device), items, count * sizeof(T));
	return device;
}

struct GxInvJob
{
	GxJob *job;
	GxInvRequest request;
	GxInvRequest uploaded; /* the same, on the device */
	const GxInvReader *readers;
	const GxInvCached **cached;
	GxInvLoader *loaders; /* as gx_inv_open_loaders gives them, but with tables on the device */
	uint32_t nsegments;

	GxBuffer shares; /* of GxInvShare */
	uint64_t nhits;	 /* in all of them */
};

/* Some rows of a job's segment: all of them, unless it is streamed. */
struct GxInvSlice
{
	const GxInvReader *reader;
	uint32_t segment;
	uint32_t first_row;
	uint32_t end_row;
};

GX_INLINE uint32_t
gx_inv_slice_windows(const GxInvSlice *slice)
{
	return GX_CEIL_DIV(slice->end_row - slice->first_row, GX_INV_WARP_ROWS);
}

/* Slices that a job's queries search together. To the kernels, each is a segment. */
struct GxInvPass
{
	GxInvJob *job;
	const GxInvSlice *slices;
	uint32_t nslices;
	uint32_t windows;
	bool ordered; /* the segments have their rows in order for probe.cu */
	size_t room;  /* scratch set aside for its waves, if any */
	const GxInvDeviceSegment *uploaded;
};

/* What is left to do for a query in a pass. */
struct GxInvTask
{
	const GxInvPass *pass;
	uint32_t number;
	bool past_terms;	/* no row that is left earns points from a term */
	double least_score; /* earlier passes found enough rows that reach it */
	GxInvQuery query;
};

/* Searches that share launches. */
struct GxInvWave
{
	GxCudaStream *stream;
	GxUpload upload;
	size_t room;	/* the scratch that it should plan on */
	size_t scratch; /* taken so far, besides the upload's */

	GxInvTask *tasks;
	GxInvSearch *searches; /* one for each task */
	const GxInvSearch *uploaded;
	uint32_t count;
	uint8_t *rankings; /* in staging: ranking_size bytes for each search */
	size_t ranking_size;

	uint32_t by_method[GX_INV_SWEEP + 1];
	uint32_t sorted_by_terms; /* of those for rank.cu */
	GxBuffer unions[2];		  /* for unite.cu: bitmaps, and sums */
	size_t most_lists;		  /* of one search */
	uint32_t matched_windows;
	uint32_t phrase_nodes; /* in the largest phrase that is not plain */
	bool phrase_prefixes;  /* a phrase has a prefix */
	bool row_words;		   /* a program needs a word of shared memory for each row */
	bool doubts;		   /* a search for groups may have doubtful rows */
	uint32_t most_rows;	   /* the highest limit of a ranked search */
	uint32_t most_windows; /* of a ranked search */
	uint32_t workers;	   /* blocks for each ranked search */
};

template <typename T>
static inline T *
gx_inv_wave_scratch(GxInvWave *wave, size_t count)
{
	wave->scratch += GX_ROUND_UP(count * sizeof(T), 256);
	return gx_scratch<T>(wave->stream, count);
}

/* A slice as kernels see it, the next of its pass. Its lists are looked up on the device. */
GxInvDeviceSegment gx_inv_add_slice(GxCudaStream *stream, GxInvPass *pass, GxPagedView bytes);

/* run.cu: caches an open job's segments, perhaps those of the one before, and uploads its request.
 */
void gx_inv_load_job(GxUpload *upload, GxInvJob *job, const GxInvJob *previous);

/* wave.cu: uploads a planned wave, and queues the kernels that leave its bitmaps of rows. */
void gx_inv_launch_matches(GxInvWave *wave);

/* passes.cu: answers a job some of whose segments do not lie whole on the device. */
void gx_inv_run_passes(GxUpload *upload, GxInvJob *job);

/* wave.cu: writes a task for each query of a pass, and runs tasks until all are done. */
void gx_inv_list_tasks(const GxInvPass *pass, GxInvTask *tasks);
void gx_inv_run_tasks(GxUpload *upload, GxInvTask *tasks, size_t count);

/* Notes that a job has found more hits, and fails if no reply could hold them. */
static inline void
gx_inv_count_hits(GxInvJob *job, uint64_t count)
{
	job->nhits += count;
	gx_inv_check_reply_size(job->nhits * sizeof(GxInvHit));
}

/* Starts a share of a job's reply, for the caller to fill. */
GxInvShare *gx_inv_add_share(GxInvJob *job, uint32_t query, uint32_t segment);

/* plan.cu: describes the wave's next task as a search. */
void gx_inv_plan(GxInvWave *wave);

/* sorted.cu: chooses the method of that search, if it is sorted and its terms have been weighed. */
GxInvMethod gx_inv_plan_sorted(GxInvWave *wave, const GxInvTask *task, GxInvSearch *search,
							   bool few_terms);

/* program.cu: tells the search of the wave's next task what its patterns stand for. */
void gx_inv_plan_patterns(GxInvWave *wave, GxInvSearch *search);

/* program.cu: translates the nodes of the wave's next task into its search's steps. */
void gx_inv_compile(GxInvWave *wave, GxInvSearch *search);

/* unite.cu: takes over a step of that search, if so many lists in a segment are worth it. */
void gx_inv_plan_union(GxInvWave *wave, GxInvStep *step, const GxInvStep *uploaded, uint32_t lists);

/* unite.cu: uploads the wave's bitmaps or sums to be made, and later queues their kernel. */
const struct GxInvUnion *gx_inv_upload_unions(GxInvWave *wave, bool sums);
void gx_inv_launch_unions(GxInvWave *wave, bool sums, const struct GxInvUnion *uploaded);

/* groups.cu: opens a job's loaders; and gives a search those of its pass. */
void gx_inv_cache_loaders(GxCudaStream *stream, GxInvJob *job);
void gx_inv_plan_groups(GxInvWave *wave, const GxInvPass *pass, GxInvSearch *search);

/*
 * groups.cu: the sets with few slots, or once the tallies are in the others; NULL if there is none.
 * Closing follows a wait for the stream, and adds their cells to the jobs' shares.
 */
struct GxInvGrouping *gx_inv_open_grouping(GxInvWave *wave, bool tallied);
void gx_inv_launch_grouping(GxInvWave *wave, struct GxInvGrouping *grouping);
void gx_inv_close_grouping(const GxInvWave *wave, struct GxInvGrouping *grouping);

/* Each of these queues one file's kernels for the searches that need them. */
void gx_inv_launch_prepare(GxInvWave *wave);
void gx_inv_launch_match(GxInvWave *wave);
void gx_inv_launch_doubts(GxInvWave *wave);
void gx_inv_launch_tally(GxInvWave *wave);
void gx_inv_launch_rank(GxInvWave *wave);
void gx_inv_launch_probe(GxInvWave *wave);
void gx_inv_launch_fuzzy(GxInvWave *wave);
void gx_inv_launch_sweep(GxInvWave *wave);
void gx_inv_launch_merge(GxInvWave *wave);

/* top.cu: decides how many blocks rank each search, and gives the searches their pools. */
void gx_inv_assign_workers(GxInvWave *wave);

/* collect.cu: once the tallies are in, fetches hits and groups and adds the shares. */
void gx_inv_collect(GxInvWave *wave);

/* vocabulary.cu: a GxInvScanner's function, whose argument is the stream. */
const struct GxInvFoundWord *gx_inv_scan_words(void *arg, const struct GxInvScan *scan,
											   uint32_t *count);

/* postings.cu: answers GX_INV_POSTINGS. */
void gx_inv_fetch_postings(GxCudaStream *stream, const GxInvPass *pass);

#endif
