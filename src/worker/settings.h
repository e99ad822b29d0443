/*
 * settings.h
 *	  The engine's settings. gpu_index.device is in call.h.
 */
#ifndef GX_SETTINGS_H
#define GX_SETTINGS_H

#define GX_SMALLEST_LIMIT_MB 32

extern int gx_access_mode;
extern int gx_memory_limit_mb;
extern int gx_host_memory_limit_mb;
extern int gx_work_memory_limit_mb;
extern int gx_gpu_ordinal;
extern int gx_cpu_threads;

#endif
