/*
 * hop.cu
 *	  Readies a step's paths and wedges, for as many of a batch's rows as there is room for.
 *
 * A thread owns a row or a source. These kernels are short, so their launches take the time.
 */
#include <math.h>

#include "graph/join/hop.cuh"

/* Runs grow to this length once there are enough of them to fill the device. */
#define LONGEST_RUN 512
#define MANY_RUNS 8192

/* The most room, for each row that a batch may have. */
#define ROOM_PER_ROW 256

/* A thread owns a row, and adds its vertex at some depth to the sources unless another has. */
static __global__ void
sources_kernel(const __grid_constant__ GxStepWork work, int depth, GxSources sources,
			   uint32_t *count)
{
	uint32_t row = work.first_row + (uint32_t) gx_hop_thread();
	uint32_t bound[GX_PATTERN_MAX_VERTICES];

	if (row >= work.end_row || !work.batch.takes_part(row))
		return;
	work.ancestry.load(row, work.program.steps[work.step].depth, depth, bound, 1);

	uint32_t *claimed = &sources.ranges[bound[depth]].end;

	if (*claimed == 0 && atomicExch(claimed, 1) == 0)
		sources.vertices[atomicAdd(count, 1)] = bound[depth];
}

GxSources
gx_hop_sources(GxJoin *join, int depth)
{
	const GxStepWork &work = join->work;
	uint32_t rows = work.end_row - work.first_row;
	uint32_t vertices = work.program.vertices.count;
	GxSources sources = {gx_scratch<uint32_t>(join->stream, GX_MIN(rows, vertices)),
						 gx_scratch<GxRange>(join->stream, vertices + 1), 0,
						 gx_bit_width(vertices)};
	uint32_t *count = &sources.ranges[vertices].end;

	gx_fill(join->stream, sources.ranges, 0, (vertices + 1ull) * sizeof(GxRange));
	gx_hop_launch(join, sources_kernel, rows, work, depth, sources, count);
	sources.count = gx_csr_fetch(join->run->device->csr, count);
	return sources;
}

/* A thread owns a source. */
static __global__ void
start_kernel(GxSources sources, uint64_t *pairs)
{
	uint32_t place = (uint32_t) gx_hop_thread();

	if (place >= sources.count)
		return;
	pairs[place] = sources.pair(place, sources.vertices[place]);
	sources.ranges[sources.vertices[place]] = {0, 0};
}

void
gx_hop_start(GxJoin *join, const GxSources &sources, uint64_t *pairs)
{
	gx_hop_launch(join, start_kernel, sources.count, sources, pairs);
}

void
gx_hop_add_up(GxJoin *join, GxHop *hop)
{
	gx_exclusive_sum(join->stream, hop->positions, hop->positions, hop->count + 1ull);
	gx_run_fetch(join->run, &hop->entries, hop->positions + hop->count, sizeof(hop->entries));
	hop->run = (uint32_t) GX_MIN(GX_ROUND_UP(hop->entries / MANY_RUNS + 1, GX_WARP), LONGEST_RUN);
	hop->canceled = join->stream->canceled;
}

/* Makes the lists of a path, or else of a wedged leaf. Returns their share of the room. */
static double
make_lists(GxJoin *join, GxCheck *check, const GxJoinStep *leaf, uint64_t room)
{
	GxSources sources = gx_hop_sources(join, check->source);
	uint64_t needed = leaf == nullptr ? gx_follow_path(join, sources, check, room)
									  : gx_tally_wedges(join, sources, leaf, room);

	return sources.count > 1 ? (double) needed / (double) room : 0;
}

/* Makes the lists of the work's step until one does not fit. Returns the largest share. */
static double
make_all_lists(GxJoin *join, uint64_t room)
{
	const GxProgram *program = &join->work.program;
	const GxJoinStep *step = &program->steps[join->work.step];
	double load = 0;

	for (uint32_t i = step->first_check; i < step->first_check + step->nchecks; i++)
		if (join->checks[i].path && load <= 1)
			load = fmax(load, make_lists(join, &join->checks[i], nullptr, room));
	gx_for_each_child(child, program, step)
		if (child->wedged && load <= 1)
			load = fmax(load, make_lists(join, &join->checks[child->first_check + GX_WEDGE_ENDS],
										 child, room));
	return load;
}

void
gx_join_follow_paths(GxJoin *join)
{
	GxStepWork *work = &join->work;
	uint64_t *at_once = &join->path_sizes[work->step].rows;
	uint64_t left = work->end_row - work->first_row;
	uint64_t room = GX_MIN(gx_scratch_room(join->stream) / 4,
						   (uint64_t) ROOM_PER_ROW * join->batch_limits[work->step]);
	size_t mark = gx_scratch_mark(join->stream);
	double load;

	/* A listing may need no more than the paths of its first source. */
	if (*at_once == 0)
		*at_once = join->ordered ? join->batch_rows[work->step] / GX_GROUP_ROWS : UINT32_MAX;
	do
	{
		uint64_t rows = GX_MIN(*at_once, left);

		gx_scratch_release(join->stream, mark);
		work->end_row = work->first_row + (uint32_t) rows;
		load = make_all_lists(join, room);
		if (load > 1)
			*at_once = GX_MAX((uint64_t) ((double) rows / fmax(1.25 * load, 2)), 1);
		else if (rows == *at_once && load < 0.4)
			*at_once *= load < 0.1 ? 4 : 2;
	} while (load > 1);
	gx_join_upload_checks(join);
}
