/*
 * race.h
 *	  Runs one of PostgreSQL's plans, and can abandon it before it is done.
 */
#ifndef GX_GRAPH_ROWJOIN_RACE_H
#define GX_GRAPH_ROWJOIN_RACE_H

#include "nodes/execnodes.h"

typedef enum GxRaceEnd
{
	GX_RACE_FINISHED, /* the plan has no more rows */
	GX_RACE_FULL,	  /* it has given as many as may be held, and can go on */
	GX_RACE_ABANDONED /* it is good for nothing but ExecShutdownNode and ExecEndNode */
} GxRaceEnd;

/* Returns how many more calls the plan's nodes may make before it is asked again; 0 abandons it. */
typedef int (*GxRaceJudge)(void *arg);

/* Whether a plan could take turns with another, be abandoned, and then be initialized anew. */
extern bool gx_may_race(PlanState *plan);

/*
 * Puts a plan's first rows in a store, and meanwhile keeps asking whether to abandon it. Its joins
 * never get parallel workers, which could not be stopped, and must not have had any before.
 */
extern GxRaceEnd gx_race(PlanState *plan, Tuplestorestate *rows, int most, GxRaceJudge judge,
						 void *arg);

#endif
