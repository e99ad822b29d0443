/*
 * changes.h
 *	  The rows by which a snapshot may differ from the base, ready to be looked up by vertex.
 *
 * They come in layers. A layer depends on as little as it can, so that it serves many snapshots
 * and a write replaces only the smallest. No layer says whether a snapshot sees its rows: the
 * reader asks the mask about the few that it meets. Layers lie in host memory.
 */
#ifndef GX_CORE_GRAPH_CSR_CHANGES_H
#define GX_CORE_GRAPH_CSR_CHANGES_H

#include "core/graph/csr/device.h"

typedef enum GxLayerKind
{
	GX_LAYER_DEAD,			 /* the base's rows with tombstones */
	GX_LAYER_EARLIER,		 /* its other rows that some earlier settled part of their mask hid */
	GX_LAYER_SETTLED,		 /* its further rows that the present one hides */
	GX_LAYER_EARLIER_RECENT, /* its further rows that some earlier snapshot's recent pages hid */
	GX_LAYER_RECENT,		 /* its remaining rows that a recent page hides */
	GX_LAYER_ADDED,			 /* the live rows of one tier of small segments */

	/*
	 * Over a settled copy: the live rows of its tiers on which some earlier snapshot's recent pages
	 * overrode the settled part, and the further ones on which the present snapshot's do.
	 */
	GX_LAYER_EARLIER_FLIPPED,
	GX_LAYER_FLIPPED
} GxLayerKind;

/* A layer's rows in the order of one of their ends. */
typedef struct GxRowsByEnd
{
	const uint64_t *order;	/* vertex << row_bits | row */
	const uint64_t *filter; /* a Bloom filter of those vertices, with one hash: their low bits */
} GxRowsByEnd;

typedef struct GxChangedRows
{
	const GxChangedRow *rows; /* by target and then source, so those of one source are by target */
	const uint32_t *numbers;  /* of each in its segment */
	uint32_t count;
	int row_bits;
	uint32_t filter_mask;
	GxRowsByEnd by_end[2];
	const uint32_t *loops; /* the rows of edge relations whose ends are the same */
	uint32_t nloops;

	/* Of the earlier kinds: by source, a copy of that part of its mask or NULL; and their digest.
	 */
	const GxPageMask **parts;
	GxId parts_id;
} GxChangedRows;

typedef struct GxLayer
{
	GxLayerKind kind;
	const GxChangedRows *rows;
	const GxCsrSource **sources; /* those of its tiers, in the job's order */
	int nsources;
	int first_source; /* the place of its first among all of the job's, taken by tier */
	GxDerivedKey key; /* with the rows' parts_id, it names them */
} GxLayer;

/* What jobs have spent that a copy, or a layer, would have spared them. They write at any time. */
typedef struct GxAccount
{
	uint64_t work; /* 1 for each entry copied, or each row of a layer */
	uint32_t copies;
} GxAccount;

/* The work of one job's overlays. */
typedef struct GxMergeMeter
{
	uint64_t work;
	uint64_t most_work; /* unless 0, the job gives way beyond this */
	GxAccount *account; /* unless NULL, that of its snapshot */
} GxMergeMeter;

#define GX_MAX_LAYERS (GX_LAYER_ADDED + GX_MAX_TIERS)

typedef struct GxChanges
{
	GxLayer layers[GX_MAX_LAYERS]; /* none is empty */
	int nlayers;
	GxMergeMeter *meter;
} GxChanges;

/*
 * Finds or derives the changes of a graph that was opened on the CPU. Returns NULL if they are so
 * many that a copy of the lists is the smaller thing.
 */
extern GxChanges *gx_csr_changes(GxCsr *csr);

/* The same for the changes that a settled copy of so many tiers lacks. */
extern GxChanges *gx_csr_changes_since(GxCsr *csr, int ntiers);

/* Names something that is derived from a layer's rows, and lasts as long. */
extern GxDerivedKey gx_name_from_layer(const GxLayer *layer, const char *kind, GxId detail);

/* A stored row, but for its source. One whose id is NULL gets no vertices. */
extern GxChangedRow gx_read_change(const GxCsr *csr, const GxCsrSource *source, uint32_t number);

/* The account for one purpose that all jobs share whose graphs have the same rows and masks. */
extern GxAccount *gx_csr_account(GxCsr *csr, GxId purpose);

/* The changes to one adjacency. Unlike an overlay, they can be read by many threads. */
typedef struct GxListChanges
{
	const GxChanges *changes;
	GxEdgeSet edges;
	GxDirection direction;
} GxListChanges;

/* A bit for each of so many vertices, set at least for those that a list may have lost. */
extern const uint64_t *gx_lost_neighbours(const GxListChanges *lists, uint32_t vertices);

/* How many of the base's rows behind an entry of a vertex's list the snapshot does not see. */
extern uint32_t gx_rows_lost(const GxListChanges *lists, uint32_t vertex, uint32_t neighbour);

/* Whether a row is one of some edges, if it is visible. */
static inline bool
gx_change_is_among(const GxLayer *layer, const GxChangedRow *row, GxEdgeSet edges)
{
	return layer->sources[row->source]->relation == edges.relation &&
		   gx_label_wanted(edges.labels, edges.nlabels, row->labelled, row->label);
}

/* What a row adds to the base in this snapshot: 1, 0 or -1. */
static inline int
gx_change_effect(const GxLayer *layer, const GxChangedRow *row)
{
	const GxPageMask *mask = layer->sources[row->source]->mask;
	bool visible;

	if (layer->kind == GX_LAYER_DEAD)
		return -1;
	visible = mask == NULL || gx_page_mask_test(mask, row->tid) == GX_VISIBLE;
	if (layer->kind > GX_LAYER_ADDED)
		return visible - (mask == NULL || gx_settled_test(mask->settled, row->tid) == GX_VISIBLE);
	return visible - (layer->kind < GX_LAYER_ADDED);
}

/* Whether a row is in the list of one of its ends. */
static inline bool
gx_end_is_listed(const GxListChanges *lists, int end)
{
	return lists->direction != (end == 0 ? GX_IN : GX_OUT);
}

/* Whether the list of a vertex can have rows that meet it at one of their ends. */
static inline bool
gx_may_have_rows(const GxListChanges *lists, const GxChangedRows *rows, int end, uint32_t vertex)
{
	return gx_end_is_listed(lists, end) &&
		   gx_bit_test(rows->by_end[end].filter, vertex & rows->filter_mask);
}

/* The place, in the order of one end, of the first row with a vertex there or a later one. */
static inline uint32_t
gx_first_change(const GxChangedRows *rows, int end, uint32_t vertex)
{
	return gx_lower_bound_wide(rows->by_end[end].order, 0, rows->count,
							   (uint64_t) vertex << rows->row_bits);
}

/* The row at such a place, or NULL if it does not have the vertex. */
static inline const GxChangedRow *
gx_change_at(const GxChangedRows *rows, int end, uint32_t vertex, uint32_t place)
{
	const uint64_t *order = rows->by_end[end].order;

	if (place >= rows->count || order[place] >> rows->row_bits != vertex)
		return NULL;
	return &rows->rows[order[place] - ((uint64_t) vertex << rows->row_bits)];
}

/* The entry that a row stands behind in the list of one of its ends, or GX_NO_VERTEX. */
static inline uint32_t
gx_change_neighbour(const GxListChanges *lists, const GxLayer *layer, const GxChangedRow *row,
					int end)
{
	bool same = row->ends[0] == row->ends[1];

	/* A loop is met at both its ends, and counts once. */
	if (!gx_change_is_among(layer, row, lists->edges) ||
		(same && end == 1 && lists->direction != GX_IN))
		return GX_NO_VERTEX;
	if (lists->direction == GX_LOOPS)
		return same || layer->sources[row->source]->vertices ? row->ends[end] : GX_NO_VERTEX;
	return !same || lists->edges.loops ? row->ends[!end] : GX_NO_VERTEX;
}

#endif
