/*
 * files.c
 *	  Shares what a backend has derived from an index with the others, as files that they map.
 *
 * A file is written whole and then renamed, so it never changes under a mapping. None is needed for
 * a right answer, so none is synced, and no trouble with one is an error.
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

#include "compat.h"
#include "store/context.h"
#include "store/files.h"
#include "store/shared.h"

/* Base backups leave this folder's contents out. */
#define FOLDER PG_STAT_TMP_DIR
#define PREFIX "gpu_index.cache."

#define TIDY_SECONDS 60

typedef struct FileHead
{
	GxId run;
	GxId origin;		 /* see gx_view_origin */
	uint64 size;		 /* of the file */
	char index_path[96]; /* the file goes when this one has */
} FileHead;

typedef struct Mapping
{
	MemoryContextCallback callback;
	const FileHead *head;
	size_t size;
} Mapping;

static char *
path_of(const GxView *view, const char *name)
{
	return psprintf(FOLDER "/" PREFIX "%u.%u.%s", MyDatabaseId, RelationGetRelid(view->index),
					name);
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

const void *
gx_map_published(const GxView *view, const char *name, MemoryContext context)
{
	const FileHead *head = map_file(path_of(view, name), context);

	return head != NULL && gx_id_equal(head->origin, gx_view_origin(view)) ? head + 1 : NULL;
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
write_file(const char *path, const GxView *view, const GxFilePart *parts, int nparts)
{
	FileHead head = {gx_shared()->run, gx_view_origin(view), sizeof(FileHead)};
	FILE *file = AllocateFile(path, PG_BINARY_W);
	bool written;

	if (file == NULL)
		return false;
	gx_relation_path(view->index, head.index_path, sizeof(head.index_path));
	for (int i = 0; i < nparts; i++)
		head.size += parts[i].size;
	written = fwrite(&head, sizeof(head), 1, file) == 1;
	for (int i = 0; written && i < nparts; i++)
		written = parts[i].size == 0 || fwrite(parts[i].bytes, parts[i].size, 1, file) == 1;
	return FreeFile(file) == 0 && written;
}

bool
gx_publish_file(const GxView *view, const char *name, const char *previous, const GxFilePart *parts,
				int nparts)
{
	const char *path = path_of(view, name);

	/* Several processes may be writing one at once. */
	const char *written = psprintf("%s.%d", path, MyProcPid);

	tidy();
	if (write_file(written, view, parts, nparts))
	{
		/* Some file systems write a file out at once if it is renamed over another. */
		unlink(previous != NULL ? path_of(view, previous) : path);
		if (previous != NULL)
			(void) rename(path, path_of(view, previous));
		if (rename(written, path) == 0)
			return true;
	}
	ereport(DEBUG1, errmsg_internal("could not write file \"%s\": %m", written));
	unlink(written);
	return false;
}
