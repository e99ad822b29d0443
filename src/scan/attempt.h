/*
 * attempt.h
 *	  Holds back the errors of rows that a query may never come to.
 */
#ifndef GX_SCAN_ATTEMPT_H
#define GX_SCAN_ATTEMPT_H

/*
 * Runs a step, and returns false if some value made it raise an error. There is no subtransaction,
 * so the step may call only functions that hold nothing but memory.
 */
extern bool gx_attempt_on_values(void (*step)(void *arg), void *arg);

#endif
