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
	GX_LAYER_DEAD,	  /* the base's rows with tombstones */
	GX_LAYER_SETTLED, /* its other rows that the settled part of their mask hides */
	GX_LAYER_RECENT,  /* its remaining rows that a recent page hides */
	GX_LAYER_ADDED	  /* the live rows of one tier of small segments */
} GxLayerKind;

#define GX_CHANGE_SOURCE_BITS 15

typedef struct GxChangedRow
{
	uint32_t ends[2]; /* vertices */
	GxKey label;
	uint64_t tid : 48;
	uint64_t source : GX_CHANGE_SOURCE_BITS; /* its place among the layer's sources */
	uint64_t labelled : 1;
} GxChangedRow;

/* A layer's rows in the order of one of their ends. */
typedef struct GxRowsByEnd
{
	const uint64_t *order;	/* vertex << row_bits | row */
	const uint64_t *filter; /* a Bloom filter of those vertices, with one hash: their low bits */
} GxRowsByEnd;

typedef struct GxChangedRows
{
	const GxChangedRow *rows;
	uint32_t count;
	int row_bits;
	uint32_t filter_mask;
	GxRowsByEnd by_end[2];
	const uint32_t *loops; /* the rows of edge relations whose ends are the same */
	uint32_t nloops;
} GxChangedRows;

typedef struct GxLayer
{
	GxLayerKind kind;
	const GxChangedRows *rows;
	const GxCsrSource **sources; /* those of one tier, in the job's order */
} GxLayer;

typedef struct GxChanges
{
	GxLayer layers[GX_LAYER_ADDED + GX_MAX_TIERS]; /* none is empty */
	int nlayers;
	uint64_t *account; /* unless NULL, overlays add their work to it: 1 for each entry copied */
} GxChanges;

/*
 * Finds or derives the changes of a graph that was opened on the CPU. Returns NULL if they are so
 * many that a copy of the lists is the smaller thing.
 */
extern GxChanges *gx_csr_changes(GxCsr *csr);

/* Gives changes the account that all jobs with the same snapshot share. Returns its sum so far. */
extern uint64_t gx_changes_keep_account(GxCsr *csr, GxChanges *changes);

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

	if (layer->kind == GX_LAYER_DEAD)
		return -1;
	return (mask == NULL || gx_page_mask_test(mask, row->tid) == GX_VISIBLE) -
		   (layer->kind != GX_LAYER_ADDED);
}

#endif
