/*
 * schedule.h
 *	  How the CPU executor cuts a job's queries into tasks for threads.
 */
#ifndef GX_INVERTED_SCHEDULE_H
#define GX_INVERTED_SCHEDULE_H

#include "core/inverted/reader.h"

#define GX_INV_MAX_BAND 16

/*
 * A task is one slice of the rows for a band of consecutive queries. A ranked task cuts its slice
 * into tiles, and puts each to all its queries while that tile's columns are in the cache.
 */
typedef struct GxInvSchedule
{
	uint32_t nslices;
	uint32_t band; /* 1 unless ranked */
	uint32_t ntiles;
} GxInvSchedule;

extern GxInvSchedule gx_inv_schedule(const GxInvRequest *request, const GxInvReader *readers,
									 int nsegments);

/* gx_inverted_run on a given schedule, which does not change the reply. NULL chooses one. */
extern void gx_inv_run_scheduled(GxJob *job, const GxInvSchedule *schedule);

#endif
