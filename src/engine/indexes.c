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
static LIST_HEAD(, Index) buckets[BUCKETS];
static TAILQ_HEAD(, Index) by_check = TAILQ_HEAD_INITIALIZER(by_check); /* the next is first */
static size_t nindexes;

/* For each bucket, a digest of the latest description. A request that repeats it takes no lock. */
static atomic_uint_fast64_t latest[BUCKETS];

static size_t
bucket_of(const GxIndexName *name)
{
	return gx_mix((uint64_t) name->database << 32 | name->index) % BUCKETS;
}

static Index *
find_index(const GxIndexName *name)
{
	Index *index;

	LIST_FOREACH(index, &buckets[bucket_of(name)], in_bucket)
		if (index->name.index == name->index && index->name.database == name->database)
			return index;
	return NULL;
}

static void
forget_index(Index *index)
{
	latest[bucket_of(&index->name)] = 0;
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
	LIST_INSERT_HEAD(&buckets[bucket_of(&index->name)], index, in_bucket);
	TAILQ_INSERT_TAIL(&by_check, index, by_check);
	nindexes++;
	return index;
}

static uint64_t
digest_of(const GxRequestIndex *described, const GxId *current)
{
	uint64_t digest = described->mask.id.low;

	for (size_t done = 0; done < sizeof described->name; done += sizeof digest)
	{
		uint64_t word;

		memcpy(&word, (const char *) &described->name + done, sizeof word);
		digest = gx_mix(digest ^ word);
	}
	for (uint32_t i = 0; i < described->ncurrent; i++)
		digest = gx_mix(digest ^ current[i].low);
	return digest;
}

void
gx_cache_note_index(const GxRequestIndex *described, const GxId *current)
{
	uint64_t digest = digest_of(described, current);
	Index *index;

	if (latest[bucket_of(&described->name)] == digest)
		return;
	pthread_mutex_lock(&gx_entries.lock);
	index = find_index(&described->name);
	if (index == NULL || index->ncurrent != described->ncurrent ||
		strcmp(index->name.path, described->name.path) != 0 ||
		memcmp(index->current, current, index->ncurrent * sizeof(GxId)) != 0)
		index = replace_index(index, described, current);
	if (index != NULL && described->mask.size > 0)
		index->mask = described->mask.id;
	latest[bucket_of(&described->name)] = index != NULL ? digest : 0;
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
