/*
 * meta.c
 *	  The metapage: the manifest of segments and the bounds of the pending log.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"

#include "store/pages/meta.h"
#include "store/pages/page.h"

static const GxId meta_owner = {GX_MAGIC, 0};

/*
 * Takes a lock that a reader holds for work that this one would otherwise do itself. The wait
 * stands in for that work, so lock_timeout does not end it.
 */
void
gx_lock_after_reader(Relation index, BlockNumber lock, LOCKMODE mode)
{
	int level = NewGUCNestLevel();

	(void) set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 0, false);
	LockPage(index, lock, mode);
	AtEOXact_GUC(true, level);
}

static bool
has_analysis(const GxMeta *meta)
{
	return meta->format_version > GX_OLDEST_FORMAT;
}

/* The bytes in use. */
static size_t
meta_size(const GxMeta *meta)
{
	return offsetof(GxMeta, segments) + meta->nsegments * sizeof(GxManifestEntry) +
		   (has_analysis(meta) ? sizeof(GxAnalysis) : 0);
}

/* The analysis of a metapage that is laid out as on disk. */
static GxAnalysis
stored_analysis(const GxMeta *meta)
{
	GxAnalysis analysis = {0};

	if (has_analysis(meta))
		memcpy(&analysis, &meta->segments[meta->nsegments], sizeof(analysis));
	return analysis;
}

static uint32
meta_checksum(const GxMeta *meta)
{
	return gx_checksum(&meta->log_start, meta_size(meta) - offsetof(GxMeta, log_start));
}

/* Writes the metapage of an empty index into an empty fork. */
void
gx_meta_create(Relation index, ForkNumber fork)
{
	GxMeta meta = {.magic = GX_MAGIC,
				   .format_version = GX_FORMAT_VERSION,
				   .id = gx_random_id(),
				   .built_format = GX_FORMAT_VERSION};
	GxStamp stamp = {meta_owner, 0, meta_checksum(&meta)};
	Buffer buffer = ReadBufferExtended(index, fork, P_NEW, RBM_ZERO_AND_LOCK, NULL);

	START_CRIT_SECTION();
	gx_page_fill(BufferGetPage(buffer), stamp, &meta, meta_size(&meta));
	MarkBufferDirty(buffer);
	if (fork == INIT_FORKNUM || RelationNeedsWAL(index))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);
}

void
gx_store_build_empty(Relation index)
{
	gx_meta_create(index, INIT_FORKNUM);
}

/* Locks the metapage, making only the checks that are cheap enough for every insert. */
Buffer
gx_meta_lock(Relation index, int mode)
{
	Buffer buffer = gx_page_lock(index, GX_META_BLOCK, mode, NULL);
	const GxMeta *meta = gx_meta_of(buffer);

	if (!gx_page_is(BufferGetPage(buffer), meta_owner, 0) || meta->magic != GX_MAGIC)
		gx_corrupt(index, "Its first block is not a metapage.");
	if (meta->format_version < GX_OLDEST_FORMAT || meta->format_version > GX_FORMAT_VERSION)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" has format version %u, but this library reads version %d",
					   RelationGetRelationName(index), meta->format_version, GX_FORMAT_VERSION),
				errhint("Please REINDEX it."));
	if (meta->log_end - meta->log_start > GX_LOG_CAPACITY)
		gx_corrupt(index, "The bounds of its pending log are impossible.");
	return buffer;
}

/* Makes the remaining checks on a locked metapage. */
void
gx_meta_verify(Relation index, Buffer buffer)
{
	const GxMeta *meta = gx_meta_of(buffer);
	Page page = BufferGetPage(buffer);

	if (meta->nsegments > GX_MAX_SEGMENTS || gx_page_used(page) != meta_size(meta) ||
		gx_page_stamp(page)->checksum != meta_checksum(meta))
		gx_corrupt(index, "Its metapage fails its checksum.");
}

/* Verifies, copies and releases a locked metapage. */
void
gx_meta_copy(Relation index, Buffer buffer, GxMeta *meta)
{
	gx_meta_verify(index, buffer);
	memcpy(meta, gx_meta_of(buffer), meta_size(gx_meta_of(buffer)));
	meta->analysis = stored_analysis(meta);
	UnlockReleaseBuffer(buffer);
}

void
gx_meta_read(Relation index, GxMeta *meta)
{
	gx_meta_copy(index, gx_meta_lock(index, BUFFER_LOCK_SHARE), meta);
}

bool
gx_store_has_first_records(Relation index)
{
	GxMeta meta;

	if (!RELKIND_HAS_STORAGE(index->rd_rel->relkind) || RelationGetNumberOfBlocks(index) == 0)
		return false;
	gx_meta_read(index, &meta);
	return meta.built_format == 0;
}

/* Returns a copy of an exclusively locked metapage, to be changed and then saved. */
GxMeta *
gx_meta_edit(Relation index, Buffer buffer, GenericXLogState **state)
{
	GxMeta *meta;

	gx_meta_verify(index, buffer);
	*state = GenericXLogStart(index);
	meta = gx_page_payload(GenericXLogRegisterBuffer(*state, buffer, 0));
	meta->analysis = stored_analysis(meta);
	return meta;
}

void
gx_meta_save(GxMeta *meta, GenericXLogState *state)
{
	Page page = (char *) meta - GX_PAYLOAD_OFFSET;

	memmove(&meta->segments[meta->nsegments], &meta->analysis, sizeof(GxAnalysis));
	gx_page_set_used(page, meta_size(meta));
	gx_page_stamp(page)->checksum = meta_checksum(meta);
	GenericXLogFinish(state);
}

/*
 * Reads the record of the analysis, and returns false if the format has none. Every search and
 * insert does this, so the checksum is left to whoever changes the page or opens a new view.
 */
bool
gx_meta_analysis(Relation index, GxAnalysis *analysis)
{
	Buffer buffer = gx_meta_lock(index, BUFFER_LOCK_SHARE);
	const GxMeta *meta = gx_meta_of(buffer);
	bool found = has_analysis(meta);

	if (meta->nsegments > GX_MAX_SEGMENTS || gx_page_used(BufferGetPage(buffer)) != meta_size(meta))
		gx_corrupt(index, "Its metapage has the wrong size.");
	*analysis = stored_analysis(meta);
	UnlockReleaseBuffer(buffer);
	return found;
}

/* Returns false if the record is no longer the old one. Brings an older format up to date. */
bool
gx_meta_replace_analysis(Relation index, const GxAnalysis *old, const GxAnalysis *new)
{
	GenericXLogState *state;
	Buffer buffer;
	GxMeta *meta;
	bool current;

	if (memcmp(old, new, sizeof(GxAnalysis)) == 0)
		return true;
	buffer = gx_meta_lock(index, BUFFER_LOCK_EXCLUSIVE);
	meta = gx_meta_edit(index, buffer, &state);
	current = memcmp(&meta->analysis, old, sizeof(GxAnalysis)) == 0;
	if (current)
	{
		meta->format_version = GX_FORMAT_VERSION;
		meta->analysis = *new;
		gx_meta_save(meta, state);
	}
	else
		GenericXLogAbort(state);
	UnlockReleaseBuffer(buffer);
	return current;
}

/* The segment that has this blob as its data or its tombstones, or NULL. */
const GxManifestEntry *
gx_meta_find(const GxMeta *meta, GxId blob)
{
	for (uint32 i = 0; i < meta->nsegments; i++)
	{
		const GxManifestEntry *entry = &meta->segments[i];

		if (gx_id_equal(entry->data.id, blob) || gx_id_equal(entry->tombstones.id, blob))
			return entry;
	}
	return NULL;
}

static void
remove_entry(Relation index, GxMeta *meta, GxId id)
{
	GxManifestEntry *entry = unconstify(GxManifestEntry *, gx_meta_find(meta, id));

	if (entry == NULL)
		gx_corrupt(index, "A locked segment has left its manifest.");
	meta->nsegments--;
	memmove(entry, entry + 1, (meta->segments + meta->nsegments - entry) * sizeof(GxManifestEntry));
}

/* Reports that the manifest is full of segments too large to merge. */
void
gx_too_many_rows(Relation index)
{
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("index \"%s\" has too many rows", RelationGetRelationName(index)),
			errhint("Partition the table."));
}

static void
add_entry(Relation index, GxMeta *meta, const GxManifestEntry *entry)
{
	uint32 place = meta->nsegments;

	if (place == GX_MAX_SEGMENTS)
		gx_too_many_rows(index);
	for (; place > 0 && meta->segments[place - 1].data.size < entry->data.size; place--)
		meta->segments[place] = meta->segments[place - 1];
	meta->segments[place] = *entry;
	meta->nsegments++;
}

/*
 * Moves the log's start, and puts the blocks that this frees next in line after its end. So the
 * log has only as many blocks as it has needed at once, not one for each place in the ring.
 */
static void
advance_log(GxMeta *meta, uint64 start)
{
	uint64 next = GX_CEIL_DIV(meta->log_end, GX_PAYLOAD);

	meta->log_start = start;
	for (uint64 page = next; page < start / GX_PAYLOAD + GX_LOG_PAGES; page++)
	{
		BlockNumber block = meta->log_blocks[page % GX_LOG_PAGES];

		meta->log_blocks[page % GX_LOG_PAGES] = 0;
		if (block != 0)
			meta->log_blocks[next++ % GX_LOG_PAGES] = block;
	}
}

/* Applies a change in one WAL record. The blobs that it adds are already written. */
void
gx_meta_publish(Relation index, const GxChange *change)
{
	Buffer buffer = gx_meta_lock(index, BUFFER_LOCK_EXCLUSIVE);
	GenericXLogState *state;
	GxMeta *meta = gx_meta_edit(index, buffer, &state);

	for (int i = 0; i < change->nremoved; i++)
		remove_entry(index, meta, change->removed[i].data.id);
	if (change->added != NULL)
		add_entry(index, meta, change->added);
	if (change->log_start > meta->log_start)
		advance_log(meta, change->log_start);
	meta->generation += change->removes_rows;
	meta->changes++;
	gx_meta_save(meta, state);
	UnlockReleaseBuffer(buffer);
}
