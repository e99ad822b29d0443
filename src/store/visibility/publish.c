/*
 * publish.c
 *	  Shares an index's state between backends, as a file that they map.
 *
 * A file is written whole and then renamed, so it never changes under a mapping. The one that it
 * replaces is kept, for snapshots that were taken just before. None is needed for a right answer,
 * so none is synced, and no trouble with one is an error.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "utils/syscache.h"

#include "store/context.h"
#include "store/shared.h"
#include "store/visibility/state.h"

/* Base backups leave this folder's contents out. */
#define FOLDER PG_STAT_TMP_DIR
#define PREFIX "gpu_index.mask."

#define TIDY_SECONDS 60

/* Followed by the horizon, the unsettled pages and the settled part. */
typedef struct FileHead
{
	GxId run;
	uint64 size; /* of the file */
	uint32 serial;
	TransactionId database; /* see gx_database_version */
	char index_path[96];	/* the file goes when this one has */
	GxProgress progress;
	GxPageMask mask; /* its pointers mean nothing */
} FileHead;

typedef struct Mapping
{
	MemoryContextCallback callback;
	const FileHead *head;
	size_t size;
} Mapping;

static char *
path_of(const GxView *view, const char *suffix)
{
	return psprintf(FOLDER "/" PREFIX "%u.%u%s", MyDatabaseId, RelationGetRelid(view->index),
					suffix);
}

/*
 * A database that is moved to another tablespace and back, or made again under its old OID, has
 * files with the same names, and the WAL does not say which of their pages differ. No session
 * outlives either, and both write the database's row in the catalog.
 */
TransactionId
gx_database_version(void)
{
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	TransactionId version;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	version = HeapTupleHeaderGetRawXmin(row->t_data);
	ReleaseSysCache(row);
	return version;
}

GxId
gx_view_origin(const GxView *view)
{
	GxId id = gx_id_extend(gx_id_join(gx_shared()->run, view->id), gx_database_version());

	return gx_id_of_bytes(id, &GX_FILE(view->index), sizeof(GxFile));
}

static void
unmap(void *arg)
{
	const Mapping *mapping = arg;

	munmap(unconstify(FileHead *, mapping->head), mapping->size);
}

/*
 * Maps a whole file of this run of the server, until a context goes. Returns NULL if there is none.
 */
static const FileHead *
map_file(const char *path, MemoryContext context)
{
	Mapping *mapping = MemoryContextAlloc(context, sizeof(Mapping));
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	void *address = MAP_FAILED;
	struct stat status;

	if (file < 0)
		return NULL;
	if (fstat(file, &status) == 0 && (size_t) status.st_size >= sizeof(FileHead))
		address = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
	CloseTransientFile(file);
	if (address == MAP_FAILED)
		return NULL;
	mapping->head = address;
	mapping->size = status.st_size;
	gx_on_reset(context, &mapping->callback, unmap, mapping);
	if (!gx_id_equal(mapping->head->run, gx_shared()->run) || mapping->head->size != mapping->size)
		return NULL;
	return mapping->head;
}

/*
 * The state that was published last for a view's index, or the one before, with the number of its
 * publication. It is not yet held. Returns NULL if there is none.
 */
GxMaskState *
gx_state_load(const GxView *view, bool previous, uint32 *serial)
{
	GxSettledPart *part = gx_held_create(sizeof(GxSettledPart));
	const FileHead *head = map_file(path_of(view, previous ? ".old" : ""), part->held.context);
	const GxHorizon *horizon;
	const GxUnsettledPage *unsettled;
	GxMaskState *state;

	if (head == NULL || !gx_id_equal(head->progress.index, view->id) ||
		head->database != gx_database_version())
		return NULL;
	horizon = (const GxHorizon *) (head + 1);
	unsettled = (const GxUnsettledPage *) ((const char *) horizon + gx_horizon_size(horizon));
	part->mask = head->mask;
	part->mask.settled = (const GxSettledMask *) (unsettled + head->progress.nunsettled);
	state = gx_state_create(part);
	gx_state_describe(state, &head->progress, horizon, unsettled);
	*serial = head->serial;
	return state;
}

/* DROP, REINDEX and TRUNCATE all empty or remove an index's file, on a standby too. */
static bool
is_outdated(const char *path)
{
	MemoryContext outer = gx_scratch_begin();
	const FileHead *head = map_file(path, CurrentMemoryContext);
	struct stat status;
	bool outdated = head == NULL || stat(head->index_path, &status) != 0 || status.st_size == 0;

	gx_scratch_end(outer);
	return outdated;
}

/* Now and then, removes the files of dropped indexes and of earlier runs of the server. */
static void
tidy(void)
{
	uint64 now = (uint64) time(NULL);
	uint64 then = pg_atomic_read_u64(&gx_shared()->tidied_at);
	const struct dirent *entry;
	DIR *folder;

	if (now - then < TIDY_SECONDS ||
		!pg_atomic_compare_exchange_u64(&gx_shared()->tidied_at, &then, now))
		return;
	folder = AllocateDir(FOLDER);
	while ((entry = ReadDirExtended(folder, FOLDER, LOG)) != NULL)
	{
		char *path = psprintf(FOLDER "/%s", entry->d_name);

		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 && is_outdated(path))
			unlink(path);
	}
	FreeDir(folder);
}

static bool
write_bytes(FILE *file, const void *bytes, size_t size)
{
	return size == 0 || fwrite(bytes, size, 1, file) == 1;
}

static bool
write_file(const char *path, FileHead *head, const GxMaskState *state)
{
	size_t horizon_size = gx_horizon_size(state->horizon);
	size_t unsettled_size = state->progress.nunsettled * sizeof(GxUnsettledPage);
	const GxSettledMask *settled = state->mask.settled;
	FILE *file = AllocateFile(path, PG_BINARY_W);
	bool written;

	if (file == NULL)
		return false;
	head->size = sizeof(FileHead) + horizon_size + unsettled_size + settled->size;
	written = write_bytes(file, head, sizeof(FileHead)) &&
			  write_bytes(file, state->horizon, horizon_size) &&
			  write_bytes(file, state->unsettled, unsettled_size) &&
			  write_bytes(file, settled, settled->size);
	return FreeFile(file) == 0 && written;
}

/*
 * Publishes a state that has no recent pages, and gives the number of this publication. The caller
 * holds the index's GX_LOCK_MASK.
 */
bool
gx_state_publish(const GxView *view, const GxMaskState *state, uint32 *serial)
{
	pg_atomic_uint32 *publications = &gx_shared_slot(view)->publications;
	FileHead head = {.run = gx_shared()->run,
					 .serial = pg_atomic_read_u32(publications) + 1,
					 .database = gx_database_version(),
					 .progress = state->progress,
					 .mask = state->part->mask};
	const char *path = path_of(view, "");
	const char *previous = path_of(view, ".old");

	/* The processes of one parallel query can all hold the lock at once. */
	const char *written = psprintf("%s.%d", path, MyProcPid);
	bool published;

	Assert(state->mask.nrecent == 0);
	tidy();
	gx_relation_path(view->index, head.index_path, sizeof(head.index_path));
	published = write_file(written, &head, state);
	if (published)
	{
		/* Some file systems write a file out at once if it is renamed over another. */
		unlink(previous);
		(void) rename(path, previous);
		published = rename(written, path) == 0;
	}
	if (!published)
	{
		ereport(DEBUG1, errmsg_internal("could not write file \"%s\": %m", written));
		unlink(written);
		return false;
	}
	pg_atomic_fetch_add_u32(publications, 1);
	*serial = head.serial;
	return true;
}
