/*
 * run.cu
 *	  Finds the nearest vectors on the GPU, for a batch of jobs.
 *
 * Jobs that search the same space of the same segments form a party, whose queries share waves.
 */
#include <algorithm>

#include "inverted/gather.cuh"
#include "inverted/vectors/search.cuh"

#define WAVE_SEARCHES 1024

/* The sample has one tile in this many; and more if that gives too few entries for a limit. */
#define DENSE_STRIDE 32
#define SPARSE_STRIDE 16
#define SAMPLED_FOR_EACH 8
#define LEAST_SAMPLED 256

/* For each row of the sample that reaches the floor, up to so many others come close, as a rule. */
#define NEAR_MISSES 16
#define SPARE_ENTRIES 8192
#define SPARE_FOUND 64

struct Job
{
	GxInvJob opened;
	GxInvPass pass;
	const GxVecScreened **screened;
	const uint32_t *admitted;
	GxBuffer *found; /* for each query */
};

/* A query, until a run has had room for all that it found. */
struct Task
{
	Job *job;
	uint32_t number;
	double floor;
	uint64_t entry_room;
	uint64_t found_room;

	const GxInvQuery *query() const
	{
		return &job->opened.request.queries[number];
	}
};

static GxVecSpace
space_of(const Job *job)
{
	return gx_vec_space(&job->opened.request);
}

static bool
is_idle(const Job *job)
{
	return job->opened.nsegments == 0 || job->opened.request.nqueries == 0;
}

static bool
same_party(const Job *a, const Job *b)
{
	auto same = [](const GxSegment &one, const GxSegment &other)
	{
		return gx_id_equal(one.data.id, other.data.id) &&
			   gx_id_equal(one.tombstones.id, other.tombstones.id);
	};
	const GxJob *one = a->opened.job, *other = b->opened.job;
	GxVecSpace spaces[2] = {space_of(a), space_of(b)};

	return memcmp(&spaces[0], &spaces[1], sizeof(GxVecSpace)) == 0 &&
		   std::equal(one->segments, one->segments + one->nsegments, other->segments,
					  other->segments + other->nsegments, same);
}

static const GxVecScreened **
cache_screens(GxCudaStream *stream, const Job *job)
{
	const GxVecScreened **screened = GX_NEW(const GxVecScreened *, job->opened.nsegments);
	GxVecSpace space = space_of(job);

	for (uint32_t s = 0; s < job->opened.nsegments; s++)
		screened[s] = (space.type == GX_VEC_SPARSE ? gx_vec_cache_postings : gx_vec_cache_codes)(
			stream, job->opened.job, &job->opened.readers[s], space);
	return screened;
}

/* Of a segment that does not fit, only what the conditions read is worth moving in. */
static GxPagedView
place_segment(GxUpload *upload, const GxInvJob *job, const GxInvSlice *slice)
{
	GxPaged *paged = job->cached[slice->segment]->paged;
	uint64_t *active = nullptr;

	if (!gx_paged_fits(paged))
	{
		GxInvDistinct distinct = gx_inv_distinct_terms(upload, &job->request);
		GxInvDemand demand = gx_inv_demand(&job->request, slice->reader, &distinct);

		active = gx_inv_new_activity(slice->reader);
		gx_inv_add_activity(&demand, slice, active);
		gx_inv_add_list_activity(&demand, active);
	}
	return gx_paged_prepare(upload->stream, paged, active);
}

/* A needle reads all the codes, or its share of the lists. */
static GxPagedView
place_screen(GxCudaStream *stream, const GxVecScreened *screened, double share)
{
	size_t partitions = GX_CEIL_DIV(screened->size, GX_PARTITION_SIZE) + 1;
	uint64_t *active = gx_paged_fits(screened->paged) ? nullptr : GX_NEW(uint64_t, partitions);

	if (active != nullptr)
		std::fill_n(active, partitions, (uint64_t) (share * GX_PARTITION_SIZE));
	return gx_paged_prepare(stream, screened->paged, active);
}

/* Gives the party's first job its pass, and describes the segments to the party's waves. */
static GxVecWave
open_party(GxUpload *upload, Job *job)
{
	GxInvJob *opened = &job->opened;
	GxVecWave party = {space_of(job), nullptr, opened->nsegments};
	bool sparse = party.space.type == GX_VEC_SPARSE;
	GxInvSlice *slices = GX_NEW(GxInvSlice, party.nsegments);
	GxInvDeviceSegment *rows = GX_NEW(GxInvDeviceSegment, party.nsegments);
	GxVecSegment *segments = GX_NEW(GxVecSegment, party.nsegments);

	job->pass = {opened, slices};
	for (uint32_t s = 0; s < party.nsegments; s++)
	{
		slices[s] = {&opened->readers[s], s, 0, opened->readers[s].segment->rows};
		rows[s] =
			gx_inv_add_slice(upload->stream, &job->pass, place_segment(upload, opened, &slices[s]));
		segments[s] = {rows[s], place_screen(upload->stream, job->screened[s], sparse ? 0.1 : 1),
					   job->screened[s]->center, party.ntiles};
		party.paged |= !gx_paged_fits(job->screened[s]->paged);

		/* Dense tiles are numbered as the words of a bitmap are, so no span has two segments. */
		party.ntiles = sparse ? party.ntiles + GX_CEIL_DIV(slices[s].end_row, GX_VEC_TILE_ROWS)
							  : job->pass.windows * (GX_INV_WARP_ROWS / GX_VEC_GROUP_ROWS);
	}
	if ((uint64_t) job->pass.windows * GX_INV_WARP_ROWS > INT32_MAX)
		gx_fail(GX_ERROR_LIMIT, "the GPU searches at most %d vectors of one index", INT32_MAX);
	job->pass.uploaded = gx_upload(upload, rows, party.nsegments);
	party.segments = gx_upload(upload, segments, party.nsegments);
	return party;
}

/* Plans for match.cu to find the rows that each job's conditions and mask admit, if it has any. */
static GxInvWave
plan_matches(GxUpload *upload, Job *jobs, uint32_t count)
{
	GxInvWave wave = {upload->stream, *upload, gx_scratch_room(upload->stream)};

	wave.tasks = GX_NEW(GxInvTask, count);
	wave.searches = GX_NEW(GxInvSearch, count);
	for (Job *job = jobs; job < jobs + count; job++)
	{
		GxInvQuery query = job->opened.request.queries[0];

		if (query.nnodes == 0 && query.nfilters == 0 && job->opened.request.mask == nullptr)
			continue;
		query.flags = 0;
		job->pass = jobs->pass;
		job->pass.job = &job->opened;
		job->opened.request.header.output = GX_INV_ROWS;
		wave.tasks[wave.count] = {&job->pass, 0, false, GX_INV_NULL_SCORE, query};
		gx_inv_plan(&wave);
		job->opened.request.header.output = GX_INV_DISTANCES;
		job->admitted = (const uint32_t *) wave.searches[wave.count - 1].listed;
	}
	*upload = wave.upload;
	return wave;
}

static void
plan_sample(GxVecWave *wave, const Task *tasks)
{
	bool sparse = wave->space.type == GX_VEC_SPARSE;
	uint32_t groups = sparse ? GX_VEC_TILE_ROWS / GX_VEC_GROUP_ROWS : 1; /* of a tile */

	for (const Task *task = tasks; task < tasks + wave->count; task++)
		wave->most_rows =
			(uint32_t) std::clamp<uint64_t>(task->query()->limit, wave->most_rows, UINT32_MAX);

	uint64_t wanted = GX_MAX((uint64_t) wave->most_rows * SAMPLED_FOR_EACH, LEAST_SAMPLED);

	wave->stride = (uint32_t) std::clamp<uint64_t>((uint64_t) wave->ntiles * groups / wanted, 1,
												   sparse ? SPARSE_STRIDE : DENSE_STRIDE);
	wave->nsampled = GX_CEIL_DIV(wave->ntiles, wave->stride) * groups;
}

static Task
first_task(Job *job, uint32_t number, uint64_t rows)
{
	uint64_t limit = GX_MIN(job->opened.request.queries[number].limit, rows);

	return {job, number, GX_INV_NULL_SCORE,
			GX_MIN(limit * DENSE_STRIDE * NEAR_MISSES + SPARE_ENTRIES, rows),
			GX_MIN(2 * limit + SPARE_FOUND, rows)};
}

/* Each search's lists are cut from these. */
struct Lists
{
	GxVecEntry *entries;
	uint32_t *leaders;
	GxVecCandidate *found;
};

static GxVecSearch
plan_search(const GxVecWave *wave, const Task *task, Lists *lists)
{
	const GxInvJob *job = &task->job->opened;
	GxVecSearch search = {*task->query(), gx_vec_needle(&job->request, task->query())};

	if (wave->space.type == GX_VEC_SPARSE)
		search.needle_total = gx_vec_magnitude(&search.needle);
	search.needle.bytes = job->uploaded.bytes + (search.needle.bytes - job->request.bytes);
	search.mask = job->uploaded.mask;
	search.flags = job->request.header.flags;
	search.admitted = task->job->admitted;
	search.known_floor = task->floor;
	search.entry_room = (uint32_t) GX_MAX(task->entry_room, wave->nsampled);
	search.found_room = (uint32_t) task->found_room;
	search.entries = lists->entries;
	search.leaders = lists->leaders;
	search.found = lists->found;
	lists->entries += search.entry_room;
	lists->leaders += GX_MIN(search.query.limit, search.entry_room);
	lists->found += search.found_room;
	return search;
}

static GxVecSearch *
plan_searches(GxUpload *upload, GxVecWave *wave, const Task *tasks)
{
	GxVecSearch *searches = GX_NEW(GxVecSearch, wave->count);
	const uint32_t **bitmaps = GX_NEW(const uint32_t *, wave->count);
	size_t entries = 0, leaders = 0, found = 0;

	for (const Task *task = tasks; task < tasks + wave->count; task++)
	{
		entries += GX_MAX(task->entry_room, wave->nsampled);
		leaders += GX_MIN(task->query()->limit, GX_MAX(task->entry_room, wave->nsampled));
		found += task->found_room;
		if (task == tasks || task->job != task[-1].job)
			bitmaps[wave->nbitmaps++] = task->job->admitted;
	}

	Lists lists = {gx_scratch<GxVecEntry>(upload->stream, entries),
				   gx_scratch<uint32_t>(upload->stream, leaders),
				   gx_staging<GxVecCandidate>(upload->stream, found)};

	for (uint32_t i = 0; i < wave->count; i++)
		searches[i] = plan_search(wave, &tasks[i], &lists);
	if (std::count(bitmaps, bitmaps + wave->nbitmaps, nullptr) > 0)
		wave->nbitmaps = 0;
	wave->bitmaps = gx_upload(upload, bitmaps, wave->nbitmaps);
	wave->searches = gx_upload(upload, searches, wave->count);
	wave->progress = gx_scratch<GxVecProgress>(upload->stream, wave->count);
	return searches;
}

/* Returns the searches' progress, once they have ended. */
static const GxVecProgress *
launch_wave(GxCudaStream *stream, GxVecWave *wave)
{
	GxVecProgress *progress = gx_staging<GxVecProgress>(stream, wave->count);
	bool sparse = wave->space.type == GX_VEC_SPARSE;

	if (!sparse)
		gx_vec_launch_needles(stream, wave);
	for (bool sample : {true, false})
	{
		(sparse ? gx_vec_launch_sparse : gx_vec_launch_dense)(stream, wave, sample);
		gx_vec_launch_raise(stream, wave, sample);
	}
	gx_vec_launch_measure(stream, wave, progress);
	gx_sync(stream);
	return progress;
}

/* Takes what a search found. If it lacked room, returns false with the task readied to run again.
 */
static bool
take_found(Task *task, const GxVecSearch *search, GxVecProgress progress)
{
	GxBuffer *found = &task->job->found[task->number];

	if (progress.nentries > search->entry_room || progress.nfound > search->found_room)
	{
		task->floor = progress.floor;
		task->entry_room = GX_MAX(task->entry_room, progress.nentries);
		task->found_room = GX_MAX(task->found_room, progress.nfound);
		return false;
	}

	/* Many ties may be cut short by their TIDs. */
	size_t count = progress.nfound <= 2 * search->query.limit + SPARE_FOUND
					   ? progress.nfound
					   : gx_vec_prune(search->found, progress.nfound, task->query(), &task->floor);

	gx_sink_write(&found->sink, search->found, count * sizeof(GxVecCandidate));
	return true;
}

/* How many of some tasks share a wave: as many as have room, and at least one. */
static uint32_t
wave_size(GxCudaStream *stream, const GxVecWave *party, const Task *tasks, size_t count)
{
	size_t needle = party->space.type == GX_VEC_SPARSE ? 0 : party->space.dimensions + GX_VEC_STEP;
	int64_t room = (int64_t) gx_scratch_room(stream) / 2;
	uint32_t taken = 0;

	for (; taken < GX_MIN(count, WAVE_SEARCHES) && room > 0; taken++)
		room -= (int64_t) (tasks[taken].entry_room * sizeof(GxVecEntry) +
						   tasks[taken].found_room * sizeof(GxVecCandidate) +
						   needle * party->nsegments);
	return taken;
}

/*
 * Runs a wave of the first tasks. Copies the unfinished ones to *again, and returns its size. The
 * matches go with the party's first wave, so that one copy uploads both.
 */
static uint32_t
run_wave(GxUpload *outer, GxInvWave *matches, GxVecWave wave, const Task *tasks, size_t count,
		 Task **again)
{
	GxUpload upload = *outer;
	size_t scratch = gx_scratch_mark(upload.stream);
	size_t staging = gx_staging_mark(upload.stream);

	wave.count = wave_size(upload.stream, &wave, tasks, count);
	plan_sample(&wave, tasks);

	GxVecSearch *searches = plan_searches(&upload, &wave, tasks);

	matches->upload = upload;
	if (matches->count > 0)
		gx_inv_launch_matches(matches);
	else
		gx_upload_flush(&upload);
	matches->count = 0;
	outer->sent = outer->used;

	const GxVecProgress *progress = launch_wave(upload.stream, &wave);

	for (uint32_t i = 0; i < wave.count; i++)
	{
		Task task = tasks[i];

		if (!take_found(&task, &searches[i], progress[i]))
			*(*again)++ = task;
	}
	gx_free(searches);
	gx_scratch_release(upload.stream, scratch);
	gx_staging_release(upload.stream, staging);
	return wave.count;
}

static void
run_party(GxUpload *upload, Job *jobs, uint32_t njobs)
{
	uint64_t rows = 0;
	size_t count = 0;

	jobs->screened = cache_screens(upload->stream, jobs);
	for (Job *job = jobs; job < jobs + njobs; job++)
	{
		gx_inv_load_job(upload, &job->opened, job > jobs ? &job[-1].opened : nullptr);
		count += job->opened.request.nqueries;
	}

	GxVecWave party = open_party(upload, jobs);
	Task *tasks = GX_NEW(Task, count);
	Task *end = tasks;
	GxInvWave matches = plan_matches(upload, jobs, njobs);

	for (uint32_t s = 0; s < party.nsegments; s++)
		rows += jobs->opened.readers[s].segment->rows;
	for (Job *job = jobs; job < jobs + njobs; job++)
		for (uint32_t q = 0; q < job->opened.request.nqueries; q++)
			*end++ = first_task(job, q, rows);
	while ((count = end - tasks) > 0)
	{
		end = tasks;
		for (size_t done = 0; done < count;)
			done += run_wave(upload, &matches, party, tasks + done, count - done, &end);
	}
}

static void
open_job(Job *job, GxJob *from)
{
	job->opened.job = from;
	job->opened.readers = gx_inv_job_open(from, nullptr, &job->opened.request);
	job->opened.nsegments = (uint32_t) from->nsegments;
	job->found = GX_NEW(GxBuffer, job->opened.request.nqueries);
	for (uint32_t q = 0; q < job->opened.request.nqueries; q++)
		gx_buffer_init(&job->found[q]);
}

void
gx_vec_run_gpu(GxCudaStream *stream, GxJob **batch, int count)
{
	Job *jobs = GX_NEW_ZERO(Job, count);
	GxUpload upload = {stream};

	for (int j = 0; j < count; j++)
		open_job(&jobs[j], batch[j]);

	Job *busy = std::partition(jobs, jobs + count, [](const Job &job) { return is_idle(&job); });

	while (busy < jobs + count)
	{
		Job *end = std::partition(busy + 1, jobs + count,
								  [&](const Job &job) { return same_party(busy, &job); });

		run_party(&upload, busy, (uint32_t) (end - busy));
		busy = end;
	}
	for (Job *job = jobs; job < jobs + count; job++)
		gx_vec_reply_write(job->opened.job, &job->opened.request, job->opened.readers, job->found);
}
