/*
 * placement.c
 *	  The policy that migrates a partition or leaves it to be read zero-copy.
 *
 * In hybrid mode a partition migrates when its recent reads have cost as much as one copy. It
 * takes the coldest frame, provided that the step alone repays the copy or that it is clearly
 * hotter than that frame's partition; so partitions that keep being used stay.
 */
#include "core/placement.h"
#include "core/sort.h"

/* The steps of an era. */
#define HALF_LIFE 2048

/* The heat of a free frame. */
#define FREE (-1)

/* What a step that gives no activity reads of each partition. */
#define MUCH (4 * GX_PARTITION_SIZE)

static inline bool
ranks_after(const void *one, const void *other, const void *arg)
{
	const GxRanked *a = one;
	const GxRanked *b = other;

	return a->key != b->key ? a->key > b->key : a->item > b->item;
}

/* By a heap, since the caller holds a lock: this may neither allocate nor be canceled. */
static void
sort_ranked(GxRanked *ranked, size_t count)
{
	gx_heap_make(GX_ITEMS(GxRanked, ranks_after, NULL), ranked, count);
	while (count > 1)
	{
		GxRanked last = ranked[0];

		gx_heap_pop(GX_ITEMS(GxRanked, ranks_after, NULL), ranked, &count);
		ranked[count] = last;
	}
}

static uint32_t
era_now(const GxFrames *frames)
{
	return (uint32_t) (frames->step / HALF_LIFE);
}

static int64_t
heat_now(const GxFrames *frames, const GxPartition *partition)
{
	return (int64_t) (partition->heat >> GX_MIN(era_now(frames) - partition->era, 63));
}

void
gx_placed_init(GxPlaced *placed, void *space, uint32_t count)
{
	GxPartition *partitions = space;

	*placed = (GxPlaced){
		.partitions = partitions, .wanted = (GxRanked *) (partitions + count), .count = count};
	for (uint32_t p = 0; p < count; p++)
		partitions[p] = (GxPartition){.frame = -1};
}

void
gx_vacate(GxFrame *frame)
{
	if (frame->owner != NULL)
	{
		frame->owner->partitions[frame->partition].frame = -1;
		frame->owner->resident--;
	}
	*frame = (GxFrame){0};
}

/* Lists the frames that may be taken, with their heat, the coldest first and the rest unsorted. */
static int
list_victims(const GxFrames *frames, GxRanked *victims)
{
	int count = 0;

	for (int f = 0; f < frames->count; f++)
	{
		const GxFrame *frame = &frames->frames[f];
		GxRanked victim = {FREE, f};
		bool coldest;

		if (frame->pins > 0)
			continue;
		if (frame->owner != NULL)
			victim.key = heat_now(frames, &frame->owner->partitions[frame->partition]);
		coldest = count > 0 && victim.key < victims[0].key;
		victims[count++] = coldest ? victims[0] : victim;
		if (coldest)
			victims[0] = victim;
	}
	return count;
}

static uint64_t
bytes_read(const uint64_t *active, uint32_t partition)
{
	return active != NULL ? active[partition] : MUCH;
}

/* Whether a step that reads so much of a partition migrates it, whatever came before. */
static bool
repays_copy(uint64_t bytes, GxAccessMode mode)
{
	return mode == GX_ACCESS_MIGRATE ? bytes > 0
									 : mode == GX_ACCESS_HYBRID && bytes >= GX_MIGRATE_BYTES;
}

/* Warms the active partitions, pins those that have a frame, and lists those that want one. */
static int
route_resident(GxFrames *frames, GxPlaced *placed, const uint64_t *active, GxAccessMode mode,
			   GxRoute *routes, GxRanked *wanted)
{
	int count = 0;

	for (uint32_t p = 0; p < placed->count; p++)
	{
		GxPartition *partition = &placed->partitions[p];

		routes[p] = (GxRoute){.frame = -1};
		if (bytes_read(active, p) == 0 || mode == GX_ACCESS_ZERO_COPY)
			continue;
		partition->heat = heat_now(frames, partition) + bytes_read(active, p);
		partition->era = era_now(frames);
		if (partition->frame < 0)
		{
			if (mode == GX_ACCESS_MIGRATE || partition->heat >= GX_MIGRATE_BYTES)
				wanted[count++] = (GxRanked){-(int64_t) bytes_read(active, p), (int) p};
		}
		else if (!frames->frames[partition->frame].loading)
		{
			routes[p].frame = partition->frame;
			frames->frames[partition->frame].pins++;
		}
	}
	return count;
}

static bool
displaces(const GxPlaced *placed, GxRanked wanted, GxRanked victim, GxAccessMode mode)
{
	return repays_copy(-wanted.key, mode) ||
		   (int64_t) placed->partitions[wanted.item].heat >= 2 * victim.key;
}

/* Sorts the partitions that can displace any victim, and the victims. Most steps have none. */
static int
rank_contenders(GxPlaced *placed, int nwanted, GxRanked *victims, int nvictims, GxAccessMode mode)
{
	int count = 0;

	for (int w = 0; w < nwanted && nvictims > 0; w++)
		if (displaces(placed, placed->wanted[w], victims[0], mode))
			placed->wanted[count++] = placed->wanted[w];
	if (count > 0)
	{
		sort_ranked(placed->wanted, count);
		sort_ranked(victims, nvictims);
	}
	return count;
}

void
gx_place(GxFrames *frames, GxPlaced *placed, const uint64_t *active, GxAccessMode mode,
		 GxRoute *routes, GxTraffic *traffic)
{
	GxRanked *wanted = placed->wanted;
	GxRanked *victims = frames->victims;
	GxTraffic step = {0};
	int nwanted;
	int nvictims;

	frames->step++;
	nwanted = route_resident(frames, placed, active, mode, routes, wanted);
	nvictims = nwanted > 0 ? list_victims(frames, victims) : 0;
	nwanted = rank_contenders(placed, nwanted, victims, nvictims, mode);
	for (int w = 0, v = 0; w < nwanted && v < nvictims; w++)
	{
		int p = wanted[w].item;
		GxFrame *frame = &frames->frames[victims[v].item];

		if (!displaces(placed, wanted[w], victims[v], mode))
			continue;
		GX_ASSERT(frame->pins == 0 && placed->partitions[p].frame < 0);
		gx_vacate(frame);
		*frame = (GxFrame){.owner = placed, .partition = p, .pins = 1, .loading = true};
		placed->partitions[p].frame = victims[v].item;
		placed->resident++;
		routes[p] = (GxRoute){.frame = victims[v++].item, .copy = true};
		step.migrated_bytes += GX_PARTITION_SIZE;
	}
	for (uint32_t p = 0; p < placed->count; p++)
		if (routes[p].frame < 0)
			step.zero_copy_bytes += bytes_read(active, p);
	traffic->migrated_bytes += step.migrated_bytes;
	traffic->zero_copy_bytes += step.zero_copy_bytes;
	placed->traffic.migrated_bytes += step.migrated_bytes;
	placed->traffic.zero_copy_bytes += step.zero_copy_bytes;
}

bool
gx_frames_suffice(const GxFrames *frames, const GxPlaced *placed, const uint64_t *active,
				  GxAccessMode mode)
{
	int64_t spare = 0;

	for (int f = 0; f < frames->count; f++)
		spare += frames->frames[f].pins == 0;
	for (uint32_t p = 0; p < placed->count; p++)
	{
		int frame = placed->partitions[p].frame;

		if (frame < 0)
			spare -= repays_copy(bytes_read(active, p), mode);
		else
			spare -= bytes_read(active, p) > 0 && frames->frames[frame].pins == 0;
	}
	return spare >= 0;
}

void
gx_mark_copied(GxFrames *frames, const GxRoute *routes, uint32_t count)
{
	for (uint32_t p = 0; p < count; p++)
		if (routes[p].copy)
			frames->frames[routes[p].frame].loading = false;
}

void
gx_unpin(GxFrames *frames, const GxRoute *routes, uint32_t count)
{
	for (uint32_t p = 0; p < count; p++)
	{
		GxFrame *frame;

		if (routes[p].frame < 0)
			continue;
		frame = &frames->frames[routes[p].frame];
		GX_ASSERT(frame->pins > 0);
		frame->pins--;
		if (routes[p].copy && frame->loading)
			gx_vacate(frame);
	}
}
