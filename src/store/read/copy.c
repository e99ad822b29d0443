/*
 * copy.c
 *	  A backend's copy of a blob.
 *
 * The copy of a stored blob reserves address space for all of it, and copies a page in when
 * it is first read. A copy lives in a child of the memory context that made it until it is
 * held, and from then on until its last holder drops it.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "compat.h"
#include "store/context.h"
#include "store/pages/blob.h"
#include "store/policy.h"
#include "store/read/copy.h"
#include "store/read/view.h"
#include "store/settings.h"

/* What a copy counts for besides its bytes. It also bounds the number of mappings. */
#define COPY_OVERHEAD ((size_t) 16 * 1024)

/* Address space is made usable in steps, so that strict overcommit counts only those in use. */
#define COMMIT_STEP ((size_t) 4 << 20)

struct GxBlobCopy
{
	uint64 *present; /* a bit for each page */
	uint32 missing;	 /* pages */
	int holders;
	bool sent;
	GxBlob blob;
	MemoryContext context;
	MemoryContextCallback callback;
	size_t charged;
	size_t mapped;
	uint64 *committed; /* a bit for each step */
	Oid index;
	GxBlobRef ref;
	GxBlobMap *map; /* NULL until needed */
};

static void
charge(GxBlobCopy *copy, int64 bytes)
{
	copy->charged += bytes;
	gx_cache_bytes += bytes;
}

static void
destroy(void *arg)
{
	GxBlobCopy *copy = arg;

	gx_cache_bytes -= copy->charged;
	if (copy->mapped > 0)
		munmap(unconstify(uint8 *, copy->blob.bytes), copy->mapped);
}

static GxBlobCopy *
create(GxId id, uint64 size)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index copy", ALLOCSET_SMALL_SIZES);
	GxBlobCopy *copy = MemoryContextAllocZero(context, sizeof(GxBlobCopy));

	copy->context = context;
	copy->blob = (GxBlob){.id = id, .size = size, .source = copy};
	gx_on_reset(context, &copy->callback, destroy, copy);
	charge(copy, COPY_OVERHEAD);
	return copy;
}

static void
report_no_memory(const GxBlobCopy *copy)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
			errdetail("Could not map an index segment of %llu bytes: %m.",
					  (unsigned long long) copy->blob.size));
}

static void
read_range(GxBlobCopy *copy, uint64 offset, uint64 size, void *out)
{
	Relation index = RelationIdGetRelation(copy->index);
	BufferUsage before = pgBufferUsage;

	if (index == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index with OID %u was dropped while in use", copy->index));

	/* gx_view_attempt recovers from an error here without a subtransaction to clean up. */
	PG_TRY();
	{
		if (copy->map == NULL)
		{
			MemoryContext outer = MemoryContextSwitchTo(copy->context);

			copy->map = gx_blob_map(index, &copy->ref);
			MemoryContextSwitchTo(outer);
		}
		gx_blob_read(index, copy->map, offset, size, out);
	}
	PG_FINALLY();
	{
		RelationClose(index);
	}
	PG_END_TRY();

	/* EXPLAIN's count of these pages would tell how many rows hold a word, hidden ones included. */
	if (gx_policy_is_in_use())
		pgBufferUsage = before;
}

/* Makes a range of addresses, and the slack after it, usable. */
static void
commit(GxBlobCopy *copy, uint64 begin, uint64 end)
{
	uint8 *bytes = unconstify(uint8 *, copy->blob.bytes);

	for (uint64 step = begin / COMMIT_STEP; step * COMMIT_STEP < end + GX_BLOB_SLACK; step++)
	{
		uint64 offset = step * COMMIT_STEP;

		if (gx_bit_test(copy->committed, step))
			continue;
		if (mprotect(bytes + offset, Min(COMMIT_STEP, copy->mapped - offset),
					 PROT_READ | PROT_WRITE) != 0)
			report_no_memory(copy);
		gx_bit_set(copy->committed, step);
	}
}

/* Copies in the missing pages from first to last. */
static pg_noinline void
fill_pages(GxBlobCopy *copy, uint32 first, uint32 last)
{
	for (uint32 page = first; page <= last; page++)
	{
		uint32 from = page;
		uint64 begin = (uint64) from * GX_PAYLOAD;
		uint64 end;

		while (page <= last && !gx_bit_test(copy->present, page))
			page++;
		if (page == from)
			continue;
		end = Min((uint64) page * GX_PAYLOAD, copy->blob.size);
		commit(copy, begin, end);
		read_range(copy, begin, end - begin, unconstify(uint8 *, copy->blob.bytes) + begin);
		charge(copy, (int64) (end - begin));
		copy->missing -= page - from;
		while (from < page)
			gx_bit_set(copy->present, from++);
	}
}

static void
fill(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	GxBlobCopy *copy = blob->source;
	uint32 first = offset / GX_PAYLOAD;
	uint32 last = (offset + size - 1) / GX_PAYLOAD;

	if (copy->missing > 0 && (first != last || !gx_bit_test(copy->present, first)))
		fill_pages(copy, first, last);
}

/* Gives up the pages that lie wholly in a range, unless the backend's cache has room for them. */
static void
release(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	GxBlobCopy *copy = blob->source;
	uint32 first = GX_CEIL_DIV(offset, GX_PAYLOAD);
	uint32 end = (offset + size) / GX_PAYLOAD;
	uint64 from = TYPEALIGN(getpagesize(), (uint64) first * GX_PAYLOAD);
	uint64 to = TYPEALIGN_DOWN(getpagesize(), (uint64) end * GX_PAYLOAD);

	if (from >= to || gx_cache_bytes <= (size_t) gx_backend_cache * 1024 ||
		madvise(unconstify(uint8 *, blob->bytes) + from, to - from, MADV_DONTNEED) != 0)
		return;
	for (uint32 page = first; page < end; page++)
	{
		if (!gx_bit_test(copy->present, page))
			continue;
		copy->present[page / 64] &= ~(UINT64CONST(1) << page % 64);
		copy->missing++;
		charge(copy, -(int64) GX_PAYLOAD);
	}
}

/* Starts a copy of a stored blob, without reading anything yet. */
GxBlobCopy *
gx_copy_stored(Relation index, const GxBlobRef *ref)
{
	GxBlobCopy *copy = create(ref->id, ref->size);
	size_t size = ref->size + GX_BLOB_SLACK;
	MemoryContext outer = MemoryContextSwitchTo(copy->context);
	void *address;

	copy->index = RelationGetRelid(index);
	copy->ref = *ref;
	copy->missing = GX_CEIL_DIV(ref->size, GX_PAYLOAD);
	copy->present = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(copy->missing));
	copy->committed = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(GX_CEIL_DIV(size, COMMIT_STEP)));
	MemoryContextSwitchTo(outer);

	address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (address == MAP_FAILED)
		report_no_memory(copy);
	copy->mapped = size;
	copy->blob.bytes = address;
	copy->blob.fill = fill;
	copy->blob.release = release;

	/* Most of a huge page would be cleared for nothing. */
	(void) madvise(address, size, MADV_NOHUGEPAGE);
	return copy;
}

/* Copies bytes that were made in this backend. */
GxBlobCopy *
gx_copy_built(GxId id, const void *bytes, size_t size)
{
	GxBlobCopy *copy = create(id, size);
	uint8 *aligned =
		(uint8 *) TYPEALIGN(128, MemoryContextAllocHuge(copy->context, size + 128 + GX_BLOB_SLACK));

	memcpy(aligned, bytes, size);
	memset(aligned + size, 0, GX_BLOB_SLACK);
	copy->blob.bytes = aligned;
	charge(copy, (int64) size);
	return copy;
}

GxBlob
gx_copy_blob(const GxBlobCopy *copy)
{
	return copy->blob;
}

/* Keeps a copy, under a context that outlasts all holders, until gx_copy_drop. */
void
gx_copy_hold(GxBlobCopy *copy, MemoryContext keeper)
{
	if (copy->holders++ == 0)
		MemoryContextSetParent(copy->context, keeper);
}

void
gx_copy_drop(GxBlobCopy *copy)
{
	if (--copy->holders == 0)
		MemoryContextDelete(copy->context);
}

/* Finds where a blob is stored; false if the backend has all its bytes. */
bool
gx_copy_origin(const GxBlob *blob, Oid *index, GxBlobRef *ref)
{
	const GxBlobCopy *copy = blob->source;

	if (blob->fill != fill || copy->missing == 0)
		return false;
	*index = copy->index;
	*ref = copy->ref;
	return true;
}

bool
gx_blob_was_sent(const GxBlob *blob)
{
	return blob->source != NULL && ((const GxBlobCopy *) blob->source)->sent;
}

void
gx_blob_note_sent(const GxBlob *blob)
{
	if (blob->source != NULL)
		((GxBlobCopy *) blob->source)->sent = true;
}

void
gx_blob_copy(const GxBlob *blob, uint64 offset, uint64 size, void *out)
{
	GxBlobCopy *copy = blob->source;

	if (blob->fill == fill && copy->missing > 0 && offset <= blob->size &&
		size <= blob->size - offset)
		read_range(copy, offset, size, out);
	else if (size > 0)
		memcpy(out, gx_blob_at(blob, offset, size), size);
}
