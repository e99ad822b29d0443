/*
 * export.c
 *	  Copies a large stored blob into a shared memory file, with parallel workers.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "access/genam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/fd.h"
#include "utils/snapmgr.h"

#include "store/build/parallel.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/read/copy.h"

#define PIECE_SIZE ((uint64) 4 << 20)

/* Beyond this many, the processes wait for each other in the kernel. */
#define MOST_WORKERS 7

typedef struct Export
{
	Oid index;
	GxBlobRef ref;
	int leader; /* its process id */
	int fd;		/* in that process */
} Export;

PGDLLEXPORT void gx_export_worker(dsm_segment *segment, shm_toc *toc);

/* Through mappings, since writes to one file would take turns. */
static void
copy_pieces(GxParallelBuild *parallel, Relation index, int fd)
{
	const GxBlobRef *ref = &((const Export *) parallel->plan)->ref;
	const GxBlobMap *map = gx_blob_map(index, ref);

	for (uint64 offset; (offset = gx_parallel_build_take(parallel) * PIECE_SIZE) < ref->size;)
	{
		size_t size = Min(ref->size - offset, PIECE_SIZE);
		void *piece =
			mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, (off_t) offset);

		if (piece == MAP_FAILED)
			ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY),
					errmsg("could not map shared memory for a segment: %m"));
		PG_TRY();
		{
			gx_blob_read(index, map, offset, size, piece);
		}
		PG_FINALLY();
		{
			munmap(piece, size);
		}
		PG_END_TRY();
	}
}

/* A worker that cannot reach the leader's file leaves its share to the others. */
void
gx_export_worker(dsm_segment *segment, shm_toc *toc)
{
	GxParallelBuild *parallel = gx_parallel_build_join(segment, toc);
	const Export *plan = parallel->plan;
	int fd = OpenTransientFile(psprintf("/proc/%d/fd/%d", plan->leader, plan->fd), O_RDWR);
	Relation index;

	if (fd < 0)
		return;
	index = index_open(plan->index, AccessShareLock);
	copy_pieces(parallel, index, fd);
	index_close(index, NoLock);
	CloseTransientFile(fd);
}

/* On a standby a read may have to be tried again, which a worker's error would not allow. */
static int
plan_workers(Relation index, uint64 size)
{
	uint64 shares = size / BLCKSZ / Max(8 * (uint64) min_parallel_table_scan_size, 1);

	if (IsInParallelMode() || !ActiveSnapshotSet() || RecoveryInProgress() ||
		RelationUsesLocalBuffers(index))
		return 0;
	return (int) Min(shares, (uint64) Min(max_parallel_maintenance_workers, MOST_WORKERS));
}

bool
gx_blob_export(const GxBlob *blob, int fd)
{
	Export plan = {.leader = MyProcPid, .fd = fd};
	Relation index;
	int workers;

	if (!gx_copy_origin(blob, &plan.index, &plan.ref))
		return false;
	index = index_open(plan.index, NoLock);
	workers = plan_workers(index, blob->size);
	if (workers > 0)
	{
		MemoryContext outer = gx_scratch_begin();
		GxParallelBuild *parallel =
			gx_parallel_build_launch("gx_export_worker", workers, &plan, sizeof(plan));

		copy_pieces(parallel, index, fd);
		gx_parallel_build_dismiss(parallel);
		gx_scratch_end(outer);
	}
	index_close(index, NoLock);
	return workers > 0;
}
