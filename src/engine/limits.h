/*
 * limits.h
 *	  What the engine and the extension share about limits on memory.
 */
#ifndef GX_LIMITS_H
#define GX_LIMITS_H

#include "core/base.h"

/*
 * The lowest memory limit of this process's control groups and their ancestors, in version 1 or 2
 * of that interface; UINT64_MAX if there is none. root precedes every path, and is "" but in tests.
 */
extern uint64_t gx_cgroup_limit(const char *root);

/* The bytes of the machine's memory, or of the container's if that is less. */
extern uint64_t gx_memory_size(void);

/* Abandons a job that has passed its limit on working memory. */
extern void gx_fail_work_limit(uint64_t limit) __attribute__((noreturn));

#endif
