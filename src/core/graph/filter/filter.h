/*
 * filter.h
 *	  The passes that find each pattern vertex's candidates, item by item, for any device.
 *
 * Pattern vertices that an automorphism exchanges form a class and have the same candidates. Each
 * data vertex has a mask with a bit for each class, that of the class's first member.
 */
#ifndef GX_CORE_GRAPH_FILTER_FILTER_H
#define GX_CORE_GRAPH_FILTER_FILTER_H

#include "core/graph/state.h"

GX_BEGIN_C

/* A vertex with more neighbours than this keeps its classes without having to show a signature. */
#define GX_SIGNATURE_DEGREE 48

/* A test on single vertices, and the classes that must pass it. */
typedef struct GxClassTest
{
	GxCheck check;
	GxVertexSet classes;
} GxClassTest;

/* What the classes need from their lists in one adjacency. */
typedef struct GxDemand
{
	GxLists lists;
	uint8_t degree[GX_PATTERN_MAX_VERTICES];
	GxVertexSet signature[GX_PATTERN_MAX_VERTICES]; /* the classes needed among the neighbours */
} GxDemand;

typedef enum GxPassKind
{
	GX_PASS_FIND,	  /* by id and side: numbers = the vertices with ids */
	GX_PASS_IDENTIFY, /* by vertex from the first: ids = their ids */
	GX_PASS_SQUARE, /* by hub and run of words: kept = the square of bits, which starts as zeros */
	GX_PASS_SCREEN, /* by vertex: marks = the classes whose tests and degrees it meets */
	GX_PASS_SIGNATURE, /* by vertex: masks = its marks that its neighbours' marks support */
	GX_PASS_TOUCH,	   /* by share of a task: marks = round, for neighbours of the class */
	GX_PASS_CULL,	   /* by vertex: if not touched in this round, it leaves the classes */
	GX_PASS_SIFT,	   /* by word of 32 entries: kept and counts, for each of the classes */
	GX_PASS_NARROW,	   /* by class and word: numbers = the kept entries */
	GX_PASS_OFFSETS	   /* by class and vertex: offsets = where its narrowed list starts */
} GxPassKind;

/* The arguments of any pass. */
typedef struct GxPass
{
	GxVertices vertices;
	uint32_t *masks;
	uint32_t *marks;
	GxVertexSet classes;

	GxKey *ids;
	uint32_t *numbers;
	uint32_t first;

	const GxClassTest *tests;
	const GxDemand *demands;
	uint32_t ntests;
	uint32_t ndemands;
	GxPresence presence;
	GxVertexSet must_exist;

	GxAdjacency adjacency;
	uint32_t round;
	uint32_t share_shift[GX_LEVELS]; /* a task of each level has 1 << this many shares */

	uint32_t words;
	uint32_t *kept;	  /* [class * words + word]: a bit for each entry */
	uint32_t *counts; /* likewise: how many are kept; later, how many before */
	uint32_t *offsets;
} GxPass;

GX_INLINE uint32_t
gx_screen(const GxPass *pass, uint32_t vertex)
{
	GxVertexSet classes = pass->classes;

	for (uint32_t i = 0; i < pass->ntests; i++)
		if ((classes & pass->tests[i].classes) != 0 &&
			!gx_check_passes(&pass->tests[i].check, vertex, NULL, vertex))
			classes &= ~pass->tests[i].classes;
	if ((classes & pass->must_exist) != 0 &&
		!gx_vertex_exists(&pass->presence, &pass->vertices, vertex))
		classes &= ~pass->must_exist;
	for (uint32_t i = 0; i < pass->ndemands && classes != 0; i++)
	{
		GxRange range = gx_lists_range(&pass->demands[i].lists, vertex);

		gx_for_each_vertex(member, classes)
			if (range.end - range.begin < pass->demands[i].degree[member])
				classes &= ~GX_ONLY(member);
	}
	return classes;
}

GX_INLINE uint32_t
gx_screen_signature(const GxPass *pass, uint32_t vertex)
{
	GxVertexSet classes = pass->marks[vertex];

	for (uint32_t i = 0; i < pass->ndemands && classes != 0; i++)
	{
		const GxDemand *demand = &pass->demands[i];
		GxRange range = gx_lists_range(&demand->lists, vertex);
		GxVertexSet missing = 0;

		if (range.end - range.begin > GX_SIGNATURE_DEGREE)
			continue;
		gx_for_each_vertex(member, classes)
			missing |= demand->signature[member];
		for (uint32_t entry = range.begin; entry < range.end && missing != 0; entry++)
			missing &= ~pass->marks[demand->lists.neighbours[entry]];
		gx_for_each_vertex(member, missing != 0 ? classes : 0)
			if ((demand->signature[member] & missing) != 0)
				classes &= ~GX_ONLY(member);
	}
	return classes;
}

/* The number of shares in the tasks of one level. */
GX_INLINE uint64_t
gx_level_shares(const GxPass *pass, int level)
{
	const uint32_t *start = pass->adjacency.level_start;

	return (uint64_t) (start[level + 1] - start[level]) << pass->share_shift[level];
}

/* A share of a task is every so many of its entries. */
GX_INLINE void
gx_touch(const GxPass *pass, uint64_t share)
{
	const GxAdjacency *adjacency = &pass->adjacency;
	int level = 0;
	uint32_t shares;
	uint32_t end;
	GxTask task;

	for (; share >= gx_level_shares(pass, level); level++)
		share -= gx_level_shares(pass, level);
	GX_ASSERT(level < GX_LEVELS);
	task = adjacency->tasks[adjacency->level_start[level] + (share >> pass->share_shift[level])];
	if ((pass->masks[task.vertex] & pass->classes) == 0)
		return;
	shares = 1u << pass->share_shift[level];
	end = gx_task_end(adjacency, task);

	/* Threads that race for a mark all write the same value. */
	for (uint32_t entry = task.begin + (share & (shares - 1)); entry < end; entry += shares)
		pass->marks[adjacency->neighbours[entry]] = pass->round;
}

GX_INLINE void
gx_sift(const GxPass *pass, uint32_t word)
{
	uint32_t first = word * 32;
	uint32_t count = GX_MIN(pass->adjacency.entries - first, 32);
	uint32_t masks[32];
	size_t place = word;

	for (uint32_t i = 0; i < 32; i++)
		masks[i] = i < count ? pass->masks[pass->adjacency.neighbours[first + i]] : 0;
	gx_for_each_vertex(member, pass->classes)
	{
		uint32_t kept = 0;

		for (uint32_t i = 0; i < 32; i++)
			kept |= (masks[i] >> member & 1) << i;
		pass->kept[place] = kept;
		pass->counts[place] = gx_popcount(kept);
		place += pass->words;
	}
}

GX_INLINE void
gx_narrow(const GxPass *pass, uint32_t place)
{
	const uint32_t *entries = pass->adjacency.neighbours + (size_t) (place % pass->words) * 32;
	uint32_t *out = pass->numbers + pass->counts[place];

	for (uint32_t kept = pass->kept[place]; kept != 0; kept &= kept - 1)
		*out++ = entries[gx_lowest_bit(kept)];
}

GX_INLINE uint32_t
gx_narrowed_offset(const GxPass *pass, uint32_t item)
{
	uint32_t entry = pass->adjacency.offsets[item % (pass->vertices.count + 1)];
	size_t place = (size_t) (item / (pass->vertices.count + 1)) * pass->words + entry / 32;

	return pass->counts[place] + gx_popcount(pass->kept[place] & ((1u << entry % 32) - 1));
}

#define GX_SQUARE_RUN 32

GX_INLINE void
gx_fill_square(const GxPass *pass, uint32_t item)
{
	const GxAdjacency *lists = &pass->adjacency;
	uint32_t runs = GX_CEIL_DIV(pass->words, GX_SQUARE_RUN);
	uint32_t hub = item / runs;
	uint32_t first = item % runs * GX_SQUARE_RUN;
	uint32_t last = GX_MIN(first + GX_SQUARE_RUN, pass->words) - 1;
	uint32_t end = lists->offsets[hub + 1];

	for (uint32_t entry = gx_lower_bound(lists->neighbours, lists->offsets[hub], end, first * 32);
		 entry < end && lists->neighbours[entry] / 32 <= last; entry++)
		pass->kept[hub * pass->words + lists->neighbours[entry] / 32] |=
			1u << lists->neighbours[entry] % 32;
}

/* Does one item of a pass. */
GX_INLINE void
gx_pass_item(const GxPass *pass, GxPassKind kind, uint64_t item)
{
	uint32_t number = (uint32_t) item;

	if (kind == GX_PASS_FIND)
		pass->numbers[item] =
			gx_vertex_find(&pass->vertices, (int) (item % 2), pass->ids[item / 2]);
	else if (kind == GX_PASS_IDENTIFY)
		pass->ids[item] = gx_vertex_id(&pass->vertices, pass->first + number);
	else if (kind == GX_PASS_SQUARE)
		gx_fill_square(pass, number);
	else if (kind == GX_PASS_SCREEN)
		pass->marks[item] = gx_screen(pass, number);
	else if (kind == GX_PASS_SIGNATURE)
		pass->masks[item] = gx_screen_signature(pass, number);
	else if (kind == GX_PASS_TOUCH)
		gx_touch(pass, item);
	else if (kind == GX_PASS_CULL)
		pass->masks[item] &= pass->marks[item] == pass->round ? ~0u : ~pass->classes;
	else if (kind == GX_PASS_SIFT)
		gx_sift(pass, number);
	else if (kind == GX_PASS_NARROW)
		gx_narrow(pass, number);
	else
		pass->offsets[item] = gx_narrowed_offset(pass, number);
}

/* Statistics of the lists of one class's candidates. Without offsets each has length 1. */
typedef struct GxSurvey
{
	const uint32_t *offsets;
	GxVertexSet surveyed; /* the class's bit */
	GxVertexSet overlap;  /* the classes that share a candidate with it */
	uint64_t entries;
	uint64_t squares;
	uint32_t longest;
} GxSurvey;

GX_INLINE void
gx_survey_add(GxSurvey *survey, const uint32_t *masks, uint32_t vertex)
{
	uint32_t length = 1;

	if ((masks[vertex] & survey->surveyed) == 0)
		return;
	if (survey->offsets != NULL)
		length = survey->offsets[vertex + 1] - survey->offsets[vertex];
	survey->overlap |= masks[vertex];
	survey->entries += length;
	survey->squares += (uint64_t) length * length;
	survey->longest = GX_MAX(survey->longest, length);
}

GX_INLINE GxSurvey
gx_survey_merge(GxSurvey a, GxSurvey b)
{
	a.overlap |= b.overlap;
	a.entries += b.entries;
	a.squares += b.squares;
	a.longest = GX_MAX(a.longest, b.longest);
	return a;
}

/* What the filters ask of a device. */
typedef struct GxFilterDevice
{
	void (*pass)(GxRun *run, GxPassKind kind, const GxPass *pass, uint64_t items);
	void (*survey)(GxRun *run, GxSurvey *host, int count);
	uint32_t share_shift[GX_LEVELS]; /* for GX_PASS_TOUCH */
} GxFilterDevice;

extern const GxFilterDevice gx_filter_cpu;
extern const GxFilterDevice gx_filter_gpu;

/* Finds candidates and measures the facts. Returns false if some vertex has none. */
extern bool gx_filter(GxRun *run);

GX_END_C

#endif
