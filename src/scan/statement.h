/*
 * statement.h
 *	  What the path hooks cannot tell about the statement that is being planned.
 */
#ifndef GX_SCAN_STATEMENT_H
#define GX_SCAN_STATEMENT_H

/* Whether it is a cursor's. False also if it began before the library was loaded. */
extern bool gx_planning_cursor;

#endif
