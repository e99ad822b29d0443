/*
 * combine.c
 *	  Merges a build's runs into the index, sharing the work among its processes.
 *
 * Every member takes the same steps over the same runs. The members write the parts of a segment,
 * and then a few of them each join the parts and fill their share of the index's pages.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "pgstat.h"

#include "store/build/build.h"
#include "store/build/parallel.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/pages/meta.h"

/* The most runs that one merge takes. */
#define MERGE_WIDTH 512

/* Several parts for each member let all end together. A part below some size is not worth it. */
#define MEMBER_PARTS 3
#define SMALLEST_PART ((uint64) 128 * 1024)
#define MOST_PARTS 256

/* More writers than this would only wait for the WAL. */
#define MOST_WRITERS 6

/* Runs that become one segment. */
typedef struct RunGroup
{
	GxSegment *inputs; /* with room for MOST_PARTS more */
	int count;
	uint32 rows;
	uint64 bytes;
} RunGroup;

static GxBlob
blob_of(const GxSortedRun *run)
{
	return (GxBlob){.size = run->size, .bytes = run->bytes};
}

/* Groups the first of some runs with as many of the next as it can. */
static RunGroup
take_group(const GxSortedRun *runs, size_t count)
{
	RunGroup group = {.inputs = GX_NEW_ZERO(GxSegment, count + MOST_PARTS)};

	for (const GxSortedRun *run = runs;
		 run < runs + count && group.rows + run->rows <= GX_SEGMENT_MAX_ROWS; run++)
	{
		group.inputs[group.count++] = (GxSegment){blob_of(run), .rows = run->rows};
		group.rows += run->rows;
		group.bytes += run->size;
	}
	return group;
}

/* Merges more runs than one merge takes into fewer, a group to a task. */
static const GxSortedRun *
merge_pass(GxParallelBuild *parallel, const GxFormat *format, const GxSortedRun *runs,
		   size_t *count, size_t memory)
{
	size_t width = Min(GX_CEIL_DIV(*count, MERGE_WIDTH / 8), MERGE_WIDTH);
	uint32 task = gx_parallel_build_take(parallel);

	for (size_t done = 0, number = 0; done < *count; number++)
	{
		MemoryContext outer = gx_scratch_begin();
		RunGroup group = take_group(runs + done, Min(width, *count - done));

		if (number == task)
		{
			format->merge(group.inputs, group.count, memory, gx_parallel_build_begin_run(parallel));
			gx_parallel_build_end_run(parallel, task, group.rows);
			task = gx_parallel_build_take(parallel);
		}
		done += group.count;
		gx_scratch_end(outer);
	}
	return gx_parallel_build_gather(parallel, count);
}

/* What a merge keeps in memory is a small share of what it writes, so even one process cuts it. */
static int
count_parts(const GxParallelBuild *parallel, const RunGroup *group, size_t memory)
{
	uint64 parts = parallel->size > 1 ? (uint64) parallel->size * MEMBER_PARTS : 1;

	parts = Max(Min(parts, group->bytes / SMALLEST_PART), group->bytes / (2 * memory) + 1);
	return (int) Min(parts, MOST_PARTS);
}

/* Has the processes take one of a format's steps for each part, and returns the results. */
static const GxSortedRun *
write_parts(GxParallelBuild *parallel, const RunGroup *group, int nparts,
			void (*step)(const GxSegment *, int, int, int, GxSink *))
{
	size_t count;

	for (uint32 part; (part = gx_parallel_build_take(parallel)) < (uint32) nparts;)
	{
		MemoryContext outer = gx_scratch_begin();

		step(group->inputs, group->count, (int) part, nparts,
			 gx_parallel_build_begin_run(parallel));
		gx_parallel_build_end_run(parallel, part, 0);
		gx_scratch_end(outer);
	}
	return gx_parallel_build_gather(parallel, &count);
}

static GxBlob *
merge_in_parts(GxParallelBuild *parallel, const GxFormat *format, RunGroup *group, int nparts)
{
	GxBlob *parts = GX_NEW(GxBlob, nparts);
	const GxSortedRun *written;

	if (format->prepare_part != NULL)
	{
		written = write_parts(parallel, group, nparts, format->prepare_part);
		for (int i = 0; i < nparts; i++)
			group->inputs[group->count + i].data = blob_of(&written[i]);
	}
	written = write_parts(parallel, group, nparts, format->merge_part);
	for (int i = 0; i < nparts; i++)
		parts[i] = blob_of(&written[i]);
	return parts;
}

/* The leader draws the id of a blob that several members write. */
static GxId
agree_on_id(GxParallelBuild *parallel)
{
	size_t count;

	if (parallel->member == 0)
	{
		GxId id = gx_random_id();

		gx_sink_write(gx_parallel_build_begin_run(parallel), &id, sizeof(id));
		gx_parallel_build_end_run(parallel, 0, 0);
	}
	return *(const GxId *) gx_parallel_build_gather(parallel, &count)->bytes;
}

/* Hands the writers' shares to the leader's. The other members have none. */
static void
join_shares(GxParallelBuild *parallel, GxSink *share)
{
	const GxSortedRun *runs;
	GxBuffer extents;
	size_t count;

	if (share != NULL)
	{
		gx_blob_end_share(share, gx_parallel_build_begin_run(parallel));
		gx_parallel_build_end_run(parallel, parallel->member, 0);
	}
	runs = gx_parallel_build_gather(parallel, &count);
	if (parallel->member > 0)
		return;
	gx_buffer_init(&extents);
	for (size_t i = 0; i < count; i++)
		gx_sink_write(&extents.sink, runs[i].bytes, runs[i].size);
	gx_blob_join_shares(share, (GxExtent *) extents.bytes, extents.sink.size / sizeof(GxExtent));
}

static void
write_segment(GxParallelBuild *parallel, Relation index, RunGroup *group, size_t memory)
{
	const GxFormat *format = gx_store_method(index)->format;
	int nparts = count_parts(parallel, group, memory);
	GxBlob *parts = nparts > 1 ? merge_in_parts(parallel, format, group, nparts) : NULL;
	int writers = (int) Min(group->bytes / GX_STRIPE_SIZE + 1, Min(parallel->size, MOST_WRITERS));
	GxId id = writers > 1 ? agree_on_id(parallel) : gx_random_id();
	GxManifestEntry entry = {.rows = group->rows};
	GxSink *out = NULL;

	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_WRITE);
	if (parallel->member < writers)
	{
		out = gx_blob_begin_share(index, id, parallel->member, writers);
		if (parts != NULL)
			format->join_parts(group->inputs, group->count, parts, nparts, out);
		else
			format->merge(group->inputs, group->count, memory, out);
	}
	if (writers > 1)
		join_shares(parallel, out);
	if (parallel->member > 0)
		return;
	entry.data = gx_blob_end(out);
	gx_meta_publish(index, &(GxChange){.added = &entry});
}

void
gx_combine_runs(GxParallelBuild *parallel, Relation index, const GxSortedRun *runs, size_t count,
				size_t memory)
{
	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_MERGE);
	while (count > MERGE_WIDTH)
		runs = merge_pass(parallel, gx_store_method(index)->format, runs, &count, memory);
	for (size_t done = 0; done < count;)
	{
		MemoryContext outer = gx_scratch_begin();
		RunGroup group = take_group(runs + done, count - done);

		write_segment(parallel, index, &group, memory);
		done += group.count;
		gx_scratch_end(outer);
	}
}
