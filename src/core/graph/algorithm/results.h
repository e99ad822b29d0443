/*
 * results.h
 *	  What an algorithm has found, and the steps that turn it into rows, for host and device.
 */
#ifndef GX_CORE_GRAPH_ALGORITHM_RESULTS_H
#define GX_CORE_GRAPH_ALGORITHM_RESULTS_H

#include "core/columns/interval.h"
#include "core/graph/algorithm/ids.h"

#define GX_NO_CLASS UINT32_MAX
#define GX_NO_MEASURE ((uint64_t) GX_FLOAT8_INFINITY)

/* The slots in an item of the tally, and the classes whose counts it gathers at once. */
#define GX_TALLIED_SLOTS 32
#define GX_TALLIED_CLASSES 8

/* A measure is a rank or a cost as an integer that sorts alike. */
GX_INLINE uint64_t
gx_measure(double number)
{
	return (uint64_t) gx_float8_ordinal(number);
}

/* Each slot may make a row. Arrays are by slot, and lie on the device. */
typedef struct GxResults
{
	uint32_t count;
	const uint32_t *vertices; /* NULL if each vertex has the slot of its own number */
	const uint32_t *classes;  /* steps, or the vertex that names a component; below count */
	const uint64_t *measures; /* without classes, these say which slots are empty */

	/* Unless NULL, the only slots whose rows are wanted. */
	const uint32_t *chosen;
	uint32_t nchosen;
} GxResults;

/* Items are the wanted slots, or once those are tallied the classes. */
typedef struct GxReporting
{
	GxResults results;
	GxVertices vertices;
	uint8_t fields[GX_ALGORITHM_FIELDS]; /* of each row */
	uint32_t width;

	/* Only rows whose standing is at most some value are wanted. The best row has the least. */
	GxAlgorithmField order;
	bool descending;
	uint64_t last_standing; /* 0 for any */
	uint64_t *standings;	/* the least among the items with each remainder */
	uint32_t nstandings;

	uint32_t *tallies; /* the rows of each class; NULL unless they are grouped */
	uint32_t *before;  /* the rows of earlier items */
	uint64_t rows;	   /* only so many first ones are written */
	GxKey *cells;
	uint64_t *weights;
} GxReporting;

GX_INLINE uint32_t
gx_wanted_slots(const GxResults *results)
{
	return results->chosen != NULL ? results->nchosen : results->count;
}

GX_INLINE uint32_t
gx_slot_of(const GxResults *results, uint32_t item)
{
	return results->chosen != NULL ? results->chosen[item] : item;
}

GX_INLINE bool
gx_slot_is_filled(const GxResults *results, uint32_t slot)
{
	return results->classes != NULL ? results->classes[slot] != GX_NO_CLASS
									: results->measures[slot] != GX_NO_MEASURE;
}

/* A field of the rows of one class. */
GX_INLINE GxKey
gx_class_field(const GxReporting *work, int field, uint32_t number)
{
	return field == GX_FIELD_COMPONENT ? gx_vertex_id(&work->vertices, number) : (GxKey) number;
}

/* A route is given as its slot. Without weights, a path costs its steps. */
GX_INLINE GxKey
gx_slot_field(const GxReporting *work, int field, uint32_t slot)
{
	const GxResults *results = &work->results;

	if (field == GX_FIELD_ID)
		return gx_vertex_id(&work->vertices,
							results->vertices != NULL ? results->vertices[slot] : slot);
	if (field == GX_FIELD_ROUTE)
		return slot;
	if (field != GX_FIELD_MEASURE)
		return gx_class_field(work, field, results->classes[slot]);
	return (GxKey) (results->measures != NULL ? results->measures[slot]
											  : gx_measure(results->classes[slot]));
}

GX_INLINE uint64_t
gx_standing_of(const GxReporting *work, GxKey value)
{
	return work->descending ? INT64_MAX - (uint64_t) value : (uint64_t) value + 1;
}

GX_INLINE uint64_t
gx_slot_standing(const GxReporting *work, uint32_t slot)
{
	return gx_standing_of(work, gx_slot_field(work, work->order, slot));
}

GX_INLINE bool
gx_item_makes_row(const GxReporting *work, uint32_t item)
{
	uint32_t slot;

	if (work->tallies != NULL)
		return work->tallies[item] > 0;
	slot = gx_slot_of(&work->results, item);
	return gx_slot_is_filled(&work->results, slot) &&
		   (work->last_standing == 0 || gx_slot_standing(work, slot) <= work->last_standing);
}

GX_INLINE uint64_t
gx_step_clear_standings(const GxReporting *work, uint32_t item)
{
	work->standings[item] = INT64_MAX;
	return 0;
}

GX_INLINE uint64_t
gx_step_note_standings(const GxReporting *work, uint32_t item)
{
	uint64_t *least = &work->standings[item % work->nstandings];
	uint64_t standing;

	if (gx_item_makes_row(work, item) &&
		(standing = gx_slot_standing(work, gx_slot_of(&work->results, item))) < GX_PEEK(least))
		gx_atomic_min_wide(least, standing);
	return 0;
}

/* Items are runs of slots. Most slots are of a few classes, for which all threads would queue. */
GX_INLINE uint64_t
gx_step_tally_classes(const GxReporting *work, uint32_t item)
{
	const GxResults *results = &work->results;
	uint32_t end = GX_MIN((item + 1) * GX_TALLIED_SLOTS, gx_wanted_slots(results));
	uint32_t classes[GX_TALLIED_CLASSES] = {0};
	uint32_t counts[GX_TALLIED_CLASSES] = {0};

	for (uint32_t i = item * GX_TALLIED_SLOTS; i < end; i++)
	{
		uint32_t number = results->classes[gx_slot_of(results, i)];
		uint32_t place = number % GX_TALLIED_CLASSES;

		if (number == GX_NO_CLASS)
			continue;
		if (counts[place] > 0 && classes[place] != number)
		{
			gx_atomic_add(&work->tallies[classes[place]], counts[place]);
			counts[place] = 0;
		}
		classes[place] = number;
		counts[place]++;
	}
	for (uint32_t place = 0; place < GX_TALLIED_CLASSES; place++)
		if (counts[place] > 0)
			gx_atomic_add(&work->tallies[classes[place]], counts[place]);
	return 0;
}

/* Counts the rows, and prepares before, if there is one, for its scan. */
GX_INLINE uint64_t
gx_step_count_rows(const GxReporting *work, uint32_t item)
{
	bool makes_row = gx_item_makes_row(work, item);

	if (work->before != NULL)
		work->before[item] = makes_row;
	return makes_row;
}

GX_INLINE uint64_t
gx_step_write_rows(const GxReporting *work, uint32_t item)
{
	GxKey *cells = work->cells + (uint64_t) work->before[item] * work->width;

	if (work->before[item] >= work->rows || !gx_item_makes_row(work, item))
		return 0;
	if (work->tallies != NULL)
	{
		cells[0] = gx_class_field(work, work->fields[0], item);
		work->weights[work->before[item]] = work->tallies[item];
	}
	else
		for (uint32_t i = 0; i < work->width; i++)
			cells[i] = gx_slot_field(work, work->fields[i], gx_slot_of(&work->results, item));
	return 0;
}

#endif
