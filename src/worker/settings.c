/*
 * settings.c
 *	  Defines the engine's settings.
 */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"

#include "core/placement.h"
#include "init.h"
#include "worker/call.h"
#include "worker/settings.h"

int gx_device = GX_DEVICE_AUTO;
int gx_access_mode = GX_ACCESS_HYBRID;
int gx_memory_limit_mb;
int gx_host_memory_limit_mb;
int gx_work_memory_limit_mb;
int gx_gpu_ordinal;
int gx_cpu_threads;

static const struct config_enum_entry devices[] = {
	{"auto", GX_DEVICE_AUTO}, {"cpu", GX_DEVICE_CPU}, {"gpu", GX_DEVICE_GPU}, {NULL}};

static const struct config_enum_entry access_modes[] = {{"hybrid", GX_ACCESS_HYBRID},
														{"migrate", GX_ACCESS_MIGRATE},
														{"zero_copy", GX_ACCESS_ZERO_COPY},
														{NULL}};

static bool
check_limit(int *megabytes, void **extra, GucSource source)
{
	if (*megabytes == 0 || *megabytes >= GX_SMALLEST_LIMIT_MB)
		return true;
	GUC_check_errdetail("The limit must be at least %dMB, or 0 for the default.",
						GX_SMALLEST_LIMIT_MB);
	return false;
}

void
gx_worker_init(void)
{
	DefineCustomEnumVariable("gpu_index.device", "Where searches and patterns run.",
							 "auto picks the faster; gpu raises an error rather than fall back.",
							 &gx_device, GX_DEVICE_AUTO, devices, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable(
		"gpu_index.access_mode", "How the GPU reaches data beyond gpu_index.memory_limit.", NULL,
		&gx_access_mode, GX_ACCESS_HYBRID, access_modes, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("gpu_index.memory_limit", "The most GPU memory that the engine holds.",
							"0 means three quarters of the card.", &gx_memory_limit_mb, 0, 0,
							INT_MAX, PGC_SIGHUP, GUC_UNIT_MB, check_limit, NULL, NULL);
	DefineCustomIntVariable(
		"gpu_index.host_memory_limit", "The most host memory that the engine holds.",
		"0 means half of the machine's or container's.", &gx_host_memory_limit_mb, 0, 0, INT_MAX,
		PGC_SIGHUP, GUC_UNIT_MB, check_limit, NULL, NULL);
	DefineCustomIntVariable(
		"gpu_index.work_memory_limit", "The most working memory of one search or pattern.",
		"0 means an eighth of the machine's or container's, or more for a large index.",
		&gx_work_memory_limit_mb, 0, 0, INT_MAX, PGC_SUSET, GUC_UNIT_MB, check_limit, NULL, NULL);
	DefineCustomIntVariable("gpu_index.gpu", "The CUDA device number of the GPU to use.",
							"A change restarts the engine.", &gx_gpu_ordinal, 0, 0, 255, PGC_SIGHUP,
							0, NULL, NULL, NULL);
	DefineCustomIntVariable("gpu_index.cpu_threads",
							"The most threads that the engine gives one query on the CPU.",
							"0 means one for each processor. A change restarts the engine.",
							&gx_cpu_threads, 0, 0, 1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
}
