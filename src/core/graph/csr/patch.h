/*
 * patch.h
 *	  The lists that a snapshot sees, for a whole device, without a copy of the adjacency.
 *
 * Every entry of the base that has a row in a layer of changes is struck out. The visible rows of
 * those entries, and those of the small segments, are then loose edges, in no order. An edge may
 * be there twice, so a patch suits searches and components, and not counts.
 */
#ifndef GX_CORE_GRAPH_CSR_PATCH_H
#define GX_CORE_GRAPH_CSR_PATCH_H

#include "core/graph/csr/weights.h"

typedef struct __attribute__((aligned(8))) GxLooseEdge
{
	uint32_t from;
	uint32_t to;
} GxLooseEdge;

/* All zero, it changes nothing. */
typedef struct GxPatch
{
	const uint32_t *struck; /* a bit for each entry */
	const GxLooseEdge *loose;
	const uint64_t *weights; /* of those, if weights are wanted. None is infinite */
	uint32_t nloose;
} GxPatch;

typedef struct GxPatchedLists
{
	GxAdjacency lists;		 /* with offsets for all of the job's vertices */
	const uint64_t *weights; /* by entry, as from gx_csr_weights; NULL unless they are wanted */
	GxPatch patch;
} GxPatchedLists;

GX_BEGIN_C

/*
 * Finds or derives a patch for GX_OUT, GX_IN or GX_EITHER, with weights unless the algorithm is
 * NULL. Returns false if nothing has changed, or only a copy will do: when the changes are too
 * many, or any stored weight is bad.
 */
extern bool gx_csr_patch(GxCsr *csr, GxEdgeSet edges, GxDirection direction,
						 const GxAlgorithm *weighing, GxPatchedLists *out);

GX_END_C

GX_INLINE bool
gx_is_struck(const uint32_t *struck, uint32_t entry)
{
	return struck != NULL && (struck[entry / 32] >> entry % 32 & 1) != 0;
}

/* A row that a patch depends on, whatever the snapshot. */
typedef struct GxPatchRow
{
	uint32_t ends[2];
	int64_t weight; /* as from gx_row_weight */
	uint64_t tid : 48;
	uint64_t source : 15; /* its place among the job's sources, taken by tier */
	uint64_t dead : 1;
} GxPatchRow;

typedef struct GxPatching
{
	const GxPatchRow *rows;
	const GxPageMask *const *masks; /* by a row's source; NULL where none hides any */
	GxAdjacency base;
	GxDirection direction;
	bool strikes; /* the rows are the base's */
	uint32_t *struck;
	GxLooseEdge *loose;
	uint64_t *weights;
	GxScanOutcome *outcome; /* its values are the loose edges, and the damaged have bad weights */
	uint32_t *offsets;
} GxPatching;

GX_INLINE void
gx_strike_entry(const GxPatching *work, uint32_t from, uint32_t to)
{
	const GxAdjacency *base = &work->base;
	uint32_t entry =
		gx_lower_bound(base->neighbours, base->offsets[from], base->offsets[from + 1], to);

#ifdef __CUDA_ARCH__
	atomicOr(&work->struck[entry / 32], 1u << entry % 32);
#else
	__atomic_fetch_or(&work->struck[entry / 32], 1u << entry % 32, __ATOMIC_RELAXED);
#endif
}

GX_INLINE bool
gx_patch_row_is_edge(const GxPatching *work, const GxPatchRow *row)
{
	const GxPageMask *mask = work->masks[row->source];

	return !row->dead && row->weight != GX_FLOAT8_INFINITY &&
		   (mask == NULL || gx_page_mask_test(mask, row->tid) == GX_VISIBLE);
}

/* Items are rows. */
GX_INLINE void
gx_step_patch_rows(const GxPatching *work, uint32_t begin, uint32_t end)
{
	int first = work->direction == GX_IN;
	int last = work->direction != GX_OUT;
	bool edges[GX_STEP_RUN];
	uint32_t count = 0;
	uint32_t at;

	for (uint32_t i = begin; i < end; i++)
	{
		const GxPatchRow *row = &work->rows[i];

		for (int from = first; from <= last && work->strikes; from++)
			gx_strike_entry(work, row->ends[from], row->ends[!from]);
		count += edges[i - begin] = gx_patch_row_is_edge(work, row);
	}
	at = count == 0 ? 0 : gx_atomic_add(&work->outcome->values, count << (last - first));
	for (uint32_t i = begin; i < end; i++)
		for (int from = first; from <= last && edges[i - begin]; from++, at++)
		{
			const GxPatchRow *row = &work->rows[i];
			GxLooseEdge edge = {row->ends[from], row->ends[!from]};

			work->loose[at] = edge;
			if (work->weights != NULL)
				work->weights[at] = (uint64_t) row->weight;
			if (row->weight < 0)
				gx_atomic_add(&work->outcome->damaged, 1);
		}
}

/* Gives empty lists to the vertices that only small segments have. Items are offsets. */
GX_INLINE void
gx_step_extend_offsets(const GxPatching *work, uint32_t begin, uint32_t end)
{
	for (uint32_t vertex = begin; vertex < end; vertex++)
		work->offsets[vertex] = work->base.offsets[GX_MIN(vertex, work->base.vertices)];
}

#endif
