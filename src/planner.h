/*
 * planner.h
 *	  What the path hooks cannot tell about the statement that is being planned.
 */
#ifndef GX_PLANNER_H
#define GX_PLANNER_H

/* Whether it is a cursor's. False also if it began before the library was loaded. */
extern bool gx_planning_cursor;

#endif
