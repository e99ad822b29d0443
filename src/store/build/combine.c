/*
 * combine.c
 *	  Merges a build's runs into the index, sharing the work among its crew.
 *
 * Every member takes the same steps over the same runs. The members write the parts of a segment,
 * and the leader joins them as it fills the index's pages.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "pgstat.h"

#include "store/build/parallel.h"

/* The most runs that one merge takes. */
#define MERGE_WIDTH 512

/* Several parts for each member let all end together. A part below some size is not worth it. */
#define MEMBER_PARTS 3
#define SMALLEST_PART ((uint64) 128 * 1024)
#define MOST_PARTS 256

/* Runs that become one segment. */
typedef struct Group
{
	GxSegment *inputs; /* with room for MOST_PARTS more */
	int count;
	uint32 rows;
	uint64 bytes;
} Group;

static GxBlob
blob_of(const GxRun *run)
{
	return (GxBlob){.size = run->size, .bytes = run->bytes};
}

/* Groups the first of some runs with as many of the next as it can. */
static Group
take_group(const GxRun *runs, size_t count)
{
	Group group = {.inputs = GX_NEW_ZERO(GxSegment, count + MOST_PARTS)};

	for (const GxRun *run = runs;
		 run < runs + count && group.rows + run->rows <= GX_SEGMENT_MAX_ROWS; run++)
	{
		group.inputs[group.count++] = (GxSegment){blob_of(run), .rows = run->rows};
		group.rows += run->rows;
		group.bytes += run->size;
	}
	return group;
}

/* Merges more runs than one merge takes into fewer, a group to a task. */
static const GxRun *
merge_pass(GxCrew *crew, const GxFormat *format, const GxRun *runs, size_t *count, size_t memory)
{
	size_t width = Min(GX_CEIL_DIV(*count, MERGE_WIDTH / 8), MERGE_WIDTH);
	uint32 task = gx_crew_take(crew);

	for (size_t done = 0, number = 0; done < *count; number++)
	{
		MemoryContext outer = gx_scratch_begin();
		Group group = take_group(runs + done, Min(width, *count - done));

		if (number == task)
		{
			format->merge(group.inputs, group.count, memory, gx_crew_begin_run(crew));
			gx_crew_end_run(crew, task, group.rows);
			task = gx_crew_take(crew);
		}
		done += group.count;
		gx_scratch_end(outer);
	}
	return gx_crew_gather(crew, count);
}

/* What a merge keeps in memory is a small share of what it writes, so even one process cuts it. */
static int
count_parts(const GxCrew *crew, const Group *group, size_t memory)
{
	uint64 parts = crew->size > 1 ? (uint64) crew->size * MEMBER_PARTS : 1;

	parts = Max(Min(parts, group->bytes / SMALLEST_PART), group->bytes / (2 * memory) + 1);
	return (int) Min(parts, MOST_PARTS);
}

/* Has the crew take one of a format's steps for each part, and returns the results. */
static const GxRun *
write_parts(GxCrew *crew, const Group *group, int nparts,
			void (*step)(const GxSegment *, int, int, int, GxSink *))
{
	size_t count;

	for (uint32 part; (part = gx_crew_take(crew)) < (uint32) nparts;)
	{
		MemoryContext outer = gx_scratch_begin();

		step(group->inputs, group->count, (int) part, nparts, gx_crew_begin_run(crew));
		gx_crew_end_run(crew, part, 0);
		gx_scratch_end(outer);
	}
	return gx_crew_gather(crew, &count);
}

static GxBlob *
merge_in_parts(GxCrew *crew, const GxFormat *format, Group *group, int nparts)
{
	GxBlob *parts = GX_NEW(GxBlob, nparts);
	const GxRun *written;

	if (format->prepare_part != NULL)
	{
		written = write_parts(crew, group, nparts, format->prepare_part);
		for (int i = 0; i < nparts; i++)
			group->inputs[group->count + i].data = blob_of(&written[i]);
	}
	written = write_parts(crew, group, nparts, format->merge_part);
	for (int i = 0; i < nparts; i++)
		parts[i] = blob_of(&written[i]);
	return parts;
}

static void
write_segment(GxCrew *crew, Relation index, Group *group, size_t memory)
{
	const GxFormat *format = gx_store_method(index)->format;
	int nparts = count_parts(crew, group, memory);
	GxBlob *parts = nparts > 1 ? merge_in_parts(crew, format, group, nparts) : NULL;
	GxEntry entry = {.rows = group->rows};
	GxSink *out;

	if (crew->member > 0)
		return;
	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_WRITE);
	out = gx_blob_begin(index);
	if (parts != NULL)
		format->join_parts(group->inputs, group->count, parts, nparts, out);
	else
		format->merge(group->inputs, group->count, memory, out);
	entry.data = gx_blob_end(out);
	gx_meta_publish(index, &(GxChange){.added = &entry});
}

void
gx_combine_runs(GxCrew *crew, Relation index, const GxRun *runs, size_t count, size_t memory)
{
	pgstat_progress_update_param(PROGRESS_CREATEIDX_SUBPHASE, GX_PHASE_MERGE);
	while (count > MERGE_WIDTH)
		runs = merge_pass(crew, gx_store_method(index)->format, runs, &count, memory);
	for (size_t done = 0; done < count;)
	{
		MemoryContext outer = gx_scratch_begin();
		Group group = take_group(runs + done, count - done);

		write_segment(crew, index, &group, memory);
		done += group.count;
		gx_scratch_end(outer);
	}
}
