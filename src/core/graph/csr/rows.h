/*
 * rows.h
 *	  Steps that read stored rows, for host and device.
 *
 * A step does its work for the items from begin to end, of which there are at most GX_STEP_RUN
 * (device.h says how steps run).
 */
#ifndef GX_CORE_GRAPH_CSR_ROWS_H
#define GX_CORE_GRAPH_CSR_ROWS_H

#include "core/graph/csr/csr.h"

#ifdef __CUDA_ARCH__
#define GX_STEP_RUN 1
#else
#define GX_STEP_RUN 512
#endif

/* Returns the old value. */
GX_INLINE uint32_t
gx_atomic_add(uint32_t *address, uint32_t value)
{
#ifdef __CUDA_ARCH__
	return atomicAdd(address, value);
#else
	return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
#endif
}

GX_INLINE uint64_t
gx_atomic_add_wide(uint64_t *address, uint64_t value)
{
#ifdef __CUDA_ARCH__
	return atomicAdd((unsigned long long *) address, (unsigned long long) value);
#else
	return __atomic_fetch_add(address, value, __ATOMIC_RELAXED);
#endif
}

GX_INLINE void
gx_atomic_max(uint32_t *address, uint32_t value)
{
#ifdef __CUDA_ARCH__
	if (value > *address)
		atomicMax(address, value);
#else
	uint32_t old = __atomic_load_n(address, __ATOMIC_RELAXED);

	while (value > old && !__atomic_compare_exchange_n(address, &old, value, true, __ATOMIC_RELAXED,
													   __ATOMIC_RELAXED))
		;
#endif
}

/* Returns the old value. */
GX_INLINE uint64_t
gx_atomic_min_wide(uint64_t *address, uint64_t value)
{
#ifdef __CUDA_ARCH__
	return atomicMin((unsigned long long *) address, (unsigned long long) value);
#else
	uint64_t old = __atomic_load_n(address, __ATOMIC_RELAXED);

	while (value < old && !__atomic_compare_exchange_n(address, &old, value, true, __ATOMIC_RELAXED,
													   __ATOMIC_RELAXED))
		;
	return old;
#endif
}

/* What a scan of rows came to. */
typedef struct GxScanOutcome
{
	uint32_t values;   /* made, whether or not they had room */
	uint32_t removals; /* among those */
	uint32_t rising;   /* what they add to an adjacency's rising_rows */
	uint32_t damaged;  /* rows whose ids are impossible */
} GxScanOutcome;

/* The first member of the arguments of each step whose items are rows. */
typedef struct GxRowScan
{
	GxGraphRows rows;
	uint64_t *values; /* what the rows give, in no order */
	GxScanOutcome *outcome;
	struct GxSorter *sorter; /* unless NULL, it empties values whenever they are nearly full */
	uint32_t capacity;		 /* of values */
	uint32_t first;			 /* the row that item 0 stands for */
	bool vertices;			 /* the rows are (id, label) */
	bool bipartite;
} GxRowScan;

GX_INLINE void
gx_scan_append(const GxRowScan *scan, const uint64_t *values, uint32_t count)
{
	uint32_t at = count == 0 ? 0 : gx_atomic_add(&scan->outcome->values, count);

	for (uint32_t i = 0; i < count && at + i < scan->capacity; i++)
		scan->values[at + i] = values[i];
}

/* A row's id at its first or second end. Both ends of a vertex's row are that vertex. */
GX_INLINE GxKey
gx_row_end(const GxRowScan *scan, const GxGraphRow *row, int end)
{
	return end == 0 || scan->vertices ? row->key[GX_SOURCE] : row->key[GX_TARGET];
}

/* Finds the vertices at a row's ends. Returns false if one is missing, which means damage. */
GX_INLINE bool
gx_row_vertices(const GxRowScan *scan, const GxVertices *vertices, const GxGraphRow *row,
				uint32_t *ends)
{
	ends[0] = gx_vertex_find(vertices, 0, gx_row_end(scan, row, 0));
	ends[1] = gx_vertex_find(vertices, scan->bipartite, gx_row_end(scan, row, 1));
	return ends[0] != GX_NO_VERTEX && ends[1] != GX_NO_VERTEX;
}

/* Gives the label of a vertex's or an edge's row, and returns whether it has one. */
GX_INLINE bool
gx_row_label(const GxGraphRow *row, bool vertices, GxGraphSchema schema, GxKey *label)
{
	int column = vertices ? GX_TARGET : GX_LABEL;

	*label = vertices ? row->key[GX_TARGET] : row->key[GX_LABEL];
	return column < schema.columns && (row->nulls >> column & 1) == 0;
}

/* Whether a row has one of some ascending labels. With none, every row is wanted. */
GX_INLINE bool
gx_label_wanted(const GxKey *labels, uint32_t count, bool labelled, GxKey label)
{
	uint32_t at = gx_lower_bound_key(labels, 0, count, label);

	return count == 0 || (labelled && at < count && labels[at] == label);
}

/* Meets the ids of one side that the earlier tiers lack. */
typedef struct GxGatherIds
{
	GxRowScan scan; /* its values are ids less min, unless there is a tally */
	GxVertices known;
	uint32_t *tally; /* rows by id less min; NULL if the ids are too sparse for that */
	GxKey min;
	uint64_t span; /* the largest id less min */
	int side;
} GxGatherIds;

/* Rows come by source, so each run of one id is added at once. */
GX_INLINE void
gx_tally_ids(uint32_t *tally, const uint64_t *offsets, uint32_t count)
{
	for (uint32_t first = 0, end = 1; first < count; end++)
		if (end == count || offsets[end] != offsets[first])
		{
			gx_atomic_add(&tally[offsets[first]], end - first);
			first = end;
		}
}

GX_INLINE void
gx_gather_end(const GxGatherIds *work, int which, uint32_t begin, uint32_t end)
{
	const GxRowScan *scan = &work->scan;
	uint64_t found[GX_STEP_RUN];
	uint32_t nfound = 0;

	for (uint32_t number = scan->first + begin; number < scan->first + end; number++)
	{
		GxGraphRow row = gx_graph_row(&scan->rows, number);
		GxKey id = gx_row_end(scan, &row, which);
		uint64_t offset = (uint64_t) id - (uint64_t) work->min;

		if ((row.nulls >> GX_SOURCE & 1) != 0 ||
			gx_vertex_find(&work->known, work->side, id) != GX_NO_VERTEX)
			continue;
		if (offset > work->span)
			gx_atomic_add(&scan->outcome->damaged, 1);
		else
			found[nfound++] = offset;
	}
	if (work->tally != NULL)
		gx_tally_ids(work->tally, found, nfound);
	else
		gx_scan_append(scan, found, nfound);
}

GX_INLINE void
gx_step_gather_ids(const GxGatherIds *work, uint32_t begin, uint32_t end)
{
	if (work->side == 0)
		gx_gather_end(work, 0, begin, end);
	if (work->side == 1 || !work->scan.bipartite)
		gx_gather_end(work, 1, begin, end);
}

/*
 * A change adds a row to an entry of an adjacency, or removes one. Changes sort by vertex, then
 * by neighbour, with removals first. bits is the width of a vertex number.
 */
GX_INLINE uint64_t
gx_change(uint32_t vertex, uint32_t neighbour, int bits, bool adds)
{
	return ((uint64_t) vertex << bits | neighbour) << 1 | adds;
}

/* Turns rows into changes to one adjacency. */
typedef struct GxGatherChanges
{
	GxRowScan scan; /* its values are changes */
	GxVertices vertices;
	const uint64_t *dead;	/* NULL if no row counts as dead */
	const GxPageMask *mask; /* NULL if it hides none */
	const GxKey *labels;	/* in order */
	uint32_t nlabels;
	GxDirection direction;
	int bits;
	bool loops; /* are wanted beside other rows */
	bool adds;	/* adds the visible rows, or else removes the others */
} GxGatherChanges;

GX_INLINE bool
gx_row_visible(const GxGatherChanges *work, uint32_t number)
{
	if (work->dead != NULL && gx_bit_test(work->dead, number))
		return false;
	return work->mask == NULL ||
		   gx_page_mask_test(work->mask, gx_graph_row(&work->scan.rows, number).tid) == GX_VISIBLE;
}

GX_INLINE bool
gx_loop_wanted(const GxGatherChanges *work, bool loop)
{
	return work->direction >= GX_LOOPS ? loop : !loop || work->loops;
}

/* Whether a row has a wanted label, and is a loop or not as wanted. */
GX_INLINE bool
gx_row_wanted(const GxGatherChanges *work, const GxGraphRow *row)
{
	const GxRowScan *scan = &work->scan;
	bool loop = scan->vertices || (!scan->bipartite && row->key[GX_SOURCE] == row->key[GX_TARGET]);
	bool labelled;
	GxKey label;

	if ((row->nulls >> GX_SOURCE & 1) != 0 || !gx_loop_wanted(work, loop))
		return false;
	if (work->nlabels == 0)
		return true;
	labelled = gx_row_label(row, scan->vertices, scan->rows.footer.schema, &label);
	return gx_label_wanted(work->labels, work->nlabels, labelled, label);
}

/* Writes the changes of a row from one vertex to another. Returns their number, 1 or 2. */
GX_INLINE uint32_t
gx_row_changes(const GxGatherChanges *work, uint32_t a, uint32_t b, uint64_t *changes)
{
	GxDirection direction = work->direction;
	bool backward = direction == GX_IN || (direction == GX_ORIENTED && a < b);

	if (direction >= GX_LOOPS)
	{
		changes[0] = gx_change(direction == GX_LOOPS ? a : 0, a, work->bits, work->adds);
		changes[1] = gx_change(direction == GX_LOOPS ? b : 0, b, work->bits, work->adds);
		return 1 + (a != b);
	}
	changes[0] = gx_change(backward ? b : a, backward ? a : b, work->bits, work->adds);
	changes[1] = gx_change(b, a, work->bits, work->adds);
	return 1 + (direction == GX_EITHER && a != b);
}

/* Hands in the changes of some rows, so many of which are rising ones. */
GX_INLINE void
gx_append_changes(const GxGatherChanges *work, const uint64_t *changes, uint32_t count,
				  uint32_t rising)
{
	GxScanOutcome *outcome = work->scan.outcome;

	gx_scan_append(&work->scan, changes, count);
	if (rising > 0)
		gx_atomic_add(&outcome->rising, work->adds ? rising : 0 - rising);
	if (!work->adds && count > 0)
		gx_atomic_add(&outcome->removals, count);
}

GX_INLINE void
gx_step_gather_changes(const GxGatherChanges *work, uint32_t begin, uint32_t end)
{
	const GxRowScan *scan = &work->scan;
	uint64_t found[2 * GX_STEP_RUN];
	uint32_t nfound = 0;
	uint32_t rising = 0;

	for (uint32_t number = scan->first + begin; number < scan->first + end; number++)
	{
		GxGraphRow row;
		uint32_t ends[2];

		if (gx_row_visible(work, number) != work->adds)
			continue;
		row = gx_graph_row(&scan->rows, number);
		if (!gx_row_wanted(work, &row))
			continue;
		if (!gx_row_vertices(scan, &work->vertices, &row, ends))
		{
			gx_atomic_add(&scan->outcome->damaged, 1);
			continue;
		}
		rising += work->direction == GX_ORIENTED && row.key[GX_SOURCE] < row.key[GX_TARGET];
		nfound += gx_row_changes(work, ends[0], ends[1], found + nfound);
	}
	gx_append_changes(work, found, nfound, rising);
}

#define GX_CHANGE_SOURCE_BITS 15

/* A row of a layer (changes.h). */
typedef struct GxChangedRow
{
	uint32_t ends[2]; /* vertices */
	GxKey label;
	uint64_t tid : 48;
	uint64_t source : GX_CHANGE_SOURCE_BITS; /* its place among the layer's sources */
	uint64_t labelled : 1;
} GxChangedRow;

typedef struct GxGatherLayer
{
	GxGatherChanges work; /* of its scan, only what takes the values is set */
	const GxChangedRow *rows;
	const GxPageMask *const *masks; /* by a row's source; NULL where none hides any */
	uint32_t first_member;			/* the sources that are of the relation */
	uint32_t nmembers;
	bool dead; /* all the rows are */
} GxGatherLayer;

/* The same as gx_step_gather_changes, for the rows of a layer. */
GX_INLINE void
gx_step_gather_layer(const GxGatherLayer *layer, uint32_t begin, uint32_t end)
{
	const GxGatherChanges *work = &layer->work;
	uint64_t found[2 * GX_STEP_RUN];
	uint32_t nfound = 0;
	uint32_t rising = 0;

	for (const GxChangedRow *row = layer->rows + begin; row < layer->rows + end; row++)
	{
		const GxPageMask *mask = layer->masks[row->source];

		if ((uint32_t) row->source - layer->first_member >= layer->nmembers ||
			!gx_loop_wanted(work, work->scan.vertices || row->ends[0] == row->ends[1]) ||
			!gx_label_wanted(work->labels, work->nlabels, row->labelled, row->label))
			continue;
		if (!layer->dead &&
			(mask == NULL || gx_page_mask_test(mask, row->tid) == GX_VISIBLE) != work->adds)
			continue;
		rising += work->direction == GX_ORIENTED && gx_vertex_id(&work->vertices, row->ends[0]) <
														gx_vertex_id(&work->vertices, row->ends[1]);
		nfound += gx_row_changes(work, row->ends[0], row->ends[1], found + nfound);
	}
	gx_append_changes(work, found, nfound, rising);
}

#endif
