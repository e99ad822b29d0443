/*
 * placement_test.c
 *	  The policy that migrates partitions or leaves them to be read zero-copy.
 */
#include "core/placement.h"
#include "unit.h"

#define PARTITIONS 16

typedef struct Step
{
	GxRoute routes[PARTITIONS];
	GxTraffic traffic;
} Step;

static GxFrames
make_frames(int count)
{
	return (GxFrames){GX_NEW_ZERO(GxFrame, count), GX_NEW(GxRanked, count), count};
}

static GxPlaced *
make_data(void)
{
	GxPlaced *placed = GX_NEW(GxPlaced, 1);

	gx_placed_init(placed, gx_alloc(GX_PLACED_SPACE(PARTITIONS)), PARTITIONS);
	return placed;
}

static Step
begin_step(GxFrames *frames, GxPlaced *placed, const uint64_t *active, GxAccessMode mode)
{
	Step step = {0};

	gx_place(frames, placed, active, mode, step.routes, &step.traffic);
	return step;
}

static Step
whole_step(GxFrames *frames, GxPlaced *placed, const uint64_t *active, GxAccessMode mode)
{
	Step step = begin_step(frames, placed, active, mode);

	gx_mark_copied(frames, step.routes, PARTITIONS);
	gx_unpin(frames, step.routes, PARTITIONS);
	return step;
}

static void
each_mode_treats_dense_and_sparse_reads_its_own_way(void)
{
	const uint64_t active[PARTITIONS] = {GX_PARTITION_SIZE, 128};
	const GxTraffic expected[] = {[GX_ACCESS_HYBRID] = {GX_PARTITION_SIZE, 128},
								  [GX_ACCESS_MIGRATE] = {2 * GX_PARTITION_SIZE, 0},
								  [GX_ACCESS_ZERO_COPY] = {0, GX_PARTITION_SIZE + 128}};

	for (GxAccessMode mode = GX_ACCESS_HYBRID; mode <= GX_ACCESS_ZERO_COPY; mode++)
	{
		GxFrames frames = make_frames(4);
		Step step = whole_step(&frames, make_data(), active, mode);

		CHECK(memcmp(&step.traffic, &expected[mode], sizeof(GxTraffic)) == 0, "mode %d", mode);
	}
}

static void
a_partition_that_keeps_being_read_moves_in_and_stays(void)
{
	GxFrames frames = make_frames(1);
	GxPlaced *data = make_data();

	for (int i = 0; i < 1000; i++)
	{
		uint64_t active[PARTITIONS] = {0};

		active[i % 2 == 0 ? 0 : 1 + unit_random(PARTITIONS - 1)] = GX_MIGRATE_BYTES / 10;
		whole_step(&frames, data, active, GX_ACCESS_HYBRID);
	}
	CHECK(data->partitions[0].frame == 0, "the hot partition is not resident");
	CHECK(data->traffic.migrated_bytes == GX_PARTITION_SIZE, "it was displaced at some point");
}

static void
a_partition_that_is_no_longer_read_gives_way(void)
{
	uint64_t active[PARTITIONS] = {100 * GX_PARTITION_SIZE};
	GxFrames frames = make_frames(1);
	GxPlaced *data = make_data();

	whole_step(&frames, data, active, GX_ACCESS_HYBRID);
	active[0] = 0;
	active[1] = 1024;
	for (int i = 0; i < 20000; i++)
	{
		whole_step(&frames, data, active, GX_ACCESS_HYBRID);
		CHECK(i > 2000 || data->partitions[0].frame == 0, "it gave way after %d steps", i);
	}
	CHECK(data->partitions[1].frame == 0, "its heat never faded");
}

static void
repeated_full_scans_do_not_thrash(void)
{
	GxFrames frames = make_frames(4);
	GxPlaced *data = make_data();

	whole_step(&frames, data, NULL, GX_ACCESS_HYBRID);
	CHECK(whole_step(&frames, data, NULL, GX_ACCESS_HYBRID).traffic.migrated_bytes == 0, "copied");
}

static void
an_unfinished_copy_is_never_read(void)
{
	const uint64_t active[PARTITIONS] = {GX_PARTITION_SIZE};
	GxFrames frames = make_frames(2);
	GxPlaced *data = make_data();
	Step loading = begin_step(&frames, data, active, GX_ACCESS_HYBRID);

	CHECK(gx_frames_suffice(&frames, data, active, GX_ACCESS_HYBRID) &&
			  !gx_frames_suffice(&frames, data, NULL, GX_ACCESS_HYBRID),
		  "miscounted");
	CHECK(whole_step(&frames, data, active, GX_ACCESS_HYBRID).routes[0].frame < 0, "read early");
	gx_unpin(&frames, loading.routes, PARTITIONS);
	CHECK(whole_step(&frames, data, active, GX_ACCESS_HYBRID).routes[0].copy, "not copied again");
}

static void
running_steps_keep_their_frames(void)
{
	GxFrames frames = make_frames(6);
	GxPlaced *data[3] = {make_data(), make_data(), make_data()};
	Step steps[3];

	for (int i = 0; i < 3000; i++)
	{
		int which = i < 3 ? i : (int) unit_random(3);
		uint64_t active[PARTITIONS];

		for (int p = 0; p < PARTITIONS; p++)
			active[p] = unit_random(4) == 0 ? unit_random(GX_PARTITION_SIZE) : 0;
		if (i >= 3)
			gx_unpin(&frames, steps[which].routes, PARTITIONS);
		steps[which] = begin_step(&frames, data[which], active, (GxAccessMode) unit_random(3));
		if (unit_random(4) > 0)
			gx_mark_copied(&frames, steps[which].routes, PARTITIONS);
		for (int d = 0; d <= GX_MIN(i, 2); d++)
			for (uint32_t p = 0; p < PARTITIONS; p++)
			{
				int frame = steps[d].routes[p].frame;

				CHECK(frame < 0 || (frames.frames[frame].owner == data[d] &&
									frames.frames[frame].partition == p),
					  "step %d took a pinned frame", i);
			}
	}
}

int
main(void)
{
	RUN(each_mode_treats_dense_and_sparse_reads_its_own_way);
	RUN(a_partition_that_keeps_being_read_moves_in_and_stays);
	RUN(a_partition_that_is_no_longer_read_gives_way);
	RUN(repeated_full_scans_do_not_thrash);
	RUN(an_unfinished_copy_is_never_read);
	RUN(running_steps_keep_their_frames);
	return unit_finish();
}
