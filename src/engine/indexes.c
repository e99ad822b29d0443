/*
 * indexes.c
 *	  Remembers each index's current blobs, and notices when an index is dropped.
 *
 * The engine hears of an index only through requests, so it learns of a drop from the index's file.
 */
#include <stdlib.h>
#include <sys/stat.h>

#include "engine/entries.h"

#define BUCKETS 4096

/* An index as the latest request described it. */
typedef struct Index
{
	LIST_ENTRY(Index) in_bucket;
	TAILQ_ENTRY(Index) by_check;
	GxIndexName name;
	uint32_t ncurrent;
	GxId mask; /* from the latest request that had one */
	GxId current[];
} Index;

/* All under gx_entries.lock. */
static LIST_HEAD(Bucket, Index) buckets[BUCKETS];
static TAILQ_HEAD(, Index) by_check = TAILQ_HEAD_INITIALIZER(by_check); /* the next is first */
static size_t nindexes;

static struct Bucket *
bucket_of(const GxIndexName *name)
{
	return &buckets[gx_mix((uint64_t) name->database << 32 | name->index) % BUCKETS];
}

static Index *
find_index(const GxIndexName *name)
{
	Index *index;

	LIST_FOREACH(index, bucket_of(name), in_bucket)
		if (index->name.index == name->index && index->name.database == name->database)
			return index;
	return NULL;
}

static void
forget_index(Index *index)
{
	LIST_REMOVE(index, in_bucket);
	TAILQ_REMOVE(&by_check, index, by_check);
	nindexes--;
	free(index);
}

/* Replaces what is known of an index, which may be NULL. If memory is out, that stays. */
static Index *
replace_index(Index *known, const GxRequestIndex *described, const GxId *current)
{
	Index *index = malloc(sizeof *index + described->ncurrent * sizeof(GxId));

	if (index == NULL)
		return known;
	*index = (Index){.name = described->name, .ncurrent = described->ncurrent};
	memcpy(index->current, current, described->ncurrent * sizeof(GxId));
	if (known != NULL)
	{
		index->mask = known->mask;
		forget_index(known);
	}
	LIST_INSERT_HEAD(bucket_of(&index->name), index, in_bucket);
	TAILQ_INSERT_TAIL(&by_check, index, by_check);
	nindexes++;
	return index;
}

void
gx_cache_note_index(const GxRequestIndex *described, const GxId *current)
{
	Index *index;

	pthread_mutex_lock(&gx_entries.lock);
	index = find_index(&described->name);
	if (index == NULL || index->ncurrent != described->ncurrent ||
		strcmp(index->name.path, described->name.path) != 0 ||
		memcmp(index->current, current, index->ncurrent * sizeof(GxId)) != 0)
		index = replace_index(index, described, current);
	if (index != NULL && described->mask.size > 0)
		index->mask = described->mask.id;
	pthread_mutex_unlock(&gx_entries.lock);
}

bool
gx_entry_is_current(const GxCacheEntry *blob)
{
	const Index *index = find_index(&blob->index);

	for (uint32_t i = 0; index != NULL && i < index->ncurrent; i++)
		if (gx_id_equal(index->current[i], blob->id))
			return true;
	return index != NULL && gx_id_equal(index->mask, blob->id);
}

/*
 * Checks the index whose turn it is, and returns whether it stays. Lets go of the lock meanwhile.
 */
static bool
check_next(void)
{
	Index *index = TAILQ_FIRST(&by_check);
	GxIndexName name = index->name;
	struct stat status;
	bool exists;

	TAILQ_REMOVE(&by_check, index, by_check);
	TAILQ_INSERT_TAIL(&by_check, index, by_check);
	pthread_mutex_unlock(&gx_entries.lock);

	/* DROP, REINDEX and TRUNCATE all empty or remove the file, on a standby too. */
	exists = stat(name.path, &status) == 0 && status.st_size > 0;
	pthread_mutex_lock(&gx_entries.lock);

	/* A request may have told of a new file by now. */
	if (!exists && (index = find_index(&name)) != NULL && strcmp(index->name.path, name.path) == 0)
		forget_index(index);
	return exists;
}

void
gx_forget_dropped_indexes(size_t most_kept)
{
	pthread_mutex_lock(&gx_entries.lock);
	for (size_t left = nindexes; left > 0 && nindexes > 0 && most_kept > 0; left--)
		most_kept -= check_next();
	pthread_mutex_unlock(&gx_entries.lock);
}
