/*
 * stages.h
 *	  What the stages of the filter share.
 */
#ifndef GX_CORE_GRAPH_FILTER_STAGES_H
#define GX_CORE_GRAPH_FILTER_STAGES_H

#include "core/graph/filter/filter.h"

/* A guess at how often a join reads a candidate's list, for each vertex beyond an edge's. */
#define GX_READS_PER_VERTEX 4

typedef struct GxFilter
{
	GxRun *run;
	GxPass pass;
	GxVertexSet classes;
	GxVertexSet tested; /* the classes with tests of their own */
	bool *binding;		/* by arc: each candidate of its source needs an entry */

	/* By arc, then by class, after screening and at the end. */
	GxSurvey *screened;
	GxSurvey *refined;
} GxFilter;

static inline uint32_t
gx_reads_of_list(const GxRun *run)
{
	return GX_MAX(run->query.nvertices - 2, 0) * GX_READS_PER_VERTEX;
}

static inline void
gx_filter_pass(GxFilter *filter, GxPassKind kind, GxVertexSet classes, uint64_t items)
{
	filter->pass.classes = classes;
	filter->run->device->filter->pass(filter->run, kind, &filter->pass, items);
}

static inline const GxSurvey *
gx_survey_of_class(const GxFilter *filter, const GxSurvey *surveys, int member)
{
	return &surveys[filter->run->narcs + gx_popcount(filter->classes & GX_FIRST_VERTICES(member))];
}

/* The share of an arc's entries that lead to a screened candidate of its target. */
static inline double
gx_useful_share(const GxFilter *filter, int number)
{
	const GxArc *arc = &filter->run->arcs[number];

	/* The entries that lead to a class are as many as its own lists have the other way. */
	return (double) filter->screened[arc->reverse].entries /
		   GX_MAX(filter->run->adjacencies[arc->route]->entries, 1);
}

/* refine.c: drops more candidates, where that should pay. */
extern void gx_filter_refine(GxFilter *filter);

/* narrow.c: narrows the lists that lead to some classes. */
extern void gx_filter_narrow(GxFilter *filter, GxVertexSet wanted);

#endif
