/*
 * build.h
 *	  Builds an index.
 */
#ifndef GX_STORE_BUILD_BUILD_H
#define GX_STORE_BUILD_BUILD_H

#include "store/store.h"

typedef enum GxBuildPhase
{
	GX_PHASE_SCAN = 2, /* after PROGRESS_CREATEIDX_SUBPHASE_INITIALIZE */
	GX_PHASE_MERGE,
	GX_PHASE_WRITE
} GxBuildPhase;

extern IndexBuildResult *gx_build(Relation heap, Relation index, struct IndexInfo *info);
extern char *gx_build_phase_name(int64 phase);

#endif
