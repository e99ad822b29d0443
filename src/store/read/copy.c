/*
 * copy.c
 *	  A backend's copy of a blob.
 *
 * The mirror of a stored blob reserves address space for all of it, and copies a page in when
 * it is first read. A mirror lives in a child of the memory context that made it until it is
 * held, and from then on until its last holder drops it.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "store/internal.h"

/* What a mirror counts for besides its bytes. It also bounds the number of mappings. */
#define MIRROR_OVERHEAD ((size_t) 16 * 1024)

/* Address space is made usable in steps, so that strict overcommit counts only those in use. */
#define COMMIT_STEP ((size_t) 4 << 20)

struct GxMirror
{
	uint64 *present; /* a bit for each page */
	uint32 missing;	 /* pages */
	int holders;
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
charge(GxMirror *mirror, size_t bytes)
{
	mirror->charged += bytes;
	gx_cache_bytes += bytes;
}

static void
destroy(void *arg)
{
	GxMirror *mirror = arg;

	gx_cache_bytes -= mirror->charged;
	if (mirror->mapped > 0)
		munmap(unconstify(uint8 *, mirror->blob.bytes), mirror->mapped);
}

static GxMirror *
create(GxId id, uint64 size)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index mirror", ALLOCSET_SMALL_SIZES);
	GxMirror *mirror = MemoryContextAllocZero(context, sizeof(GxMirror));

	mirror->context = context;
	mirror->blob = (GxBlob){.id = id, .size = size, .source = mirror};
	gx_on_reset(context, &mirror->callback, destroy, mirror);
	charge(mirror, MIRROR_OVERHEAD);
	return mirror;
}

static void
report_no_memory(const GxMirror *mirror)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
			errdetail("Could not map an index segment of %llu bytes: %m.",
					  (unsigned long long) mirror->blob.size));
}

static void
read_range(GxMirror *mirror, uint64 offset, uint64 size, void *out)
{
	Relation index = RelationIdGetRelation(mirror->index);

	if (index == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index with OID %u was dropped while in use", mirror->index));

	/* gx_view_attempt recovers from an error here without a subtransaction to clean up. */
	PG_TRY();
	{
		if (mirror->map == NULL)
		{
			MemoryContext outer = MemoryContextSwitchTo(mirror->context);

			mirror->map = gx_blob_map(index, &mirror->ref);
			MemoryContextSwitchTo(outer);
		}
		gx_blob_read(index, mirror->map, offset, size, out);
	}
	PG_FINALLY();
	{
		RelationClose(index);
	}
	PG_END_TRY();
}

/* Makes a range of addresses, and the slack after it, usable. */
static void
commit(GxMirror *mirror, uint64 begin, uint64 end)
{
	uint8 *bytes = unconstify(uint8 *, mirror->blob.bytes);

	for (uint64 step = begin / COMMIT_STEP; step * COMMIT_STEP < end + GX_BLOB_SLACK; step++)
	{
		uint64 offset = step * COMMIT_STEP;

		if (gx_bit_test(mirror->committed, step))
			continue;
		if (mprotect(bytes + offset, Min(COMMIT_STEP, mirror->mapped - offset),
					 PROT_READ | PROT_WRITE) != 0)
			report_no_memory(mirror);
		gx_bit_set(mirror->committed, step);
	}
}

/* Copies in the missing pages from first to last. */
static pg_noinline void
fill_pages(GxMirror *mirror, uint32 first, uint32 last)
{
	for (uint32 page = first; page <= last; page++)
	{
		uint32 from = page;
		uint64 begin = (uint64) from * GX_PAYLOAD;
		uint64 end;

		while (page <= last && !gx_bit_test(mirror->present, page))
			page++;
		if (page == from)
			continue;
		end = Min((uint64) page * GX_PAYLOAD, mirror->blob.size);
		commit(mirror, begin, end);
		read_range(mirror, begin, end - begin, unconstify(uint8 *, mirror->blob.bytes) + begin);
		charge(mirror, end - begin);
		mirror->missing -= page - from;
		while (from < page)
			gx_bit_set(mirror->present, from++);
	}
}

static void
fill(const GxBlob *blob, uint64_t offset, uint64_t size)
{
	GxMirror *mirror = blob->source;
	uint32 first = offset / GX_PAYLOAD;
	uint32 last = (offset + size - 1) / GX_PAYLOAD;

	if (mirror->missing > 0 && (first != last || !gx_bit_test(mirror->present, first)))
		fill_pages(mirror, first, last);
}

/* Mirrors a stored blob, without reading anything yet. */
GxMirror *
gx_mirror_stored(Relation index, const GxBlobRef *ref)
{
	GxMirror *mirror = create(ref->id, ref->size);
	size_t size = ref->size + GX_BLOB_SLACK;
	MemoryContext outer = MemoryContextSwitchTo(mirror->context);
	void *address;

	mirror->index = RelationGetRelid(index);
	mirror->ref = *ref;
	mirror->missing = GX_CEIL_DIV(ref->size, GX_PAYLOAD);
	mirror->present = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(mirror->missing));
	mirror->committed = GX_NEW_ZERO(uint64, GX_BITMAP_WORDS(GX_CEIL_DIV(size, COMMIT_STEP)));
	MemoryContextSwitchTo(outer);

	address = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (address == MAP_FAILED)
		report_no_memory(mirror);
	mirror->mapped = size;
	mirror->blob.bytes = address;
	mirror->blob.fill = fill;

	/* Most of a huge page would be cleared for nothing. */
	(void) madvise(address, size, MADV_NOHUGEPAGE);
	return mirror;
}

/* Mirrors bytes that were made in this backend. */
GxMirror *
gx_mirror_built(GxId id, const void *bytes, size_t size)
{
	GxMirror *mirror = create(id, size);
	uint8 *copy = (uint8 *) TYPEALIGN(
		128, MemoryContextAllocHuge(mirror->context, size + 128 + GX_BLOB_SLACK));

	memcpy(copy, bytes, size);
	memset(copy + size, 0, GX_BLOB_SLACK);
	mirror->blob.bytes = copy;
	charge(mirror, size);
	return mirror;
}

GxBlob
gx_mirror_blob(const GxMirror *mirror)
{
	return mirror->blob;
}

/* Keeps a mirror, under a context that outlasts all holders, until gx_mirror_drop. */
void
gx_mirror_hold(GxMirror *mirror, MemoryContext keeper)
{
	if (mirror->holders++ == 0)
		MemoryContextSetParent(mirror->context, keeper);
}

void
gx_mirror_drop(GxMirror *mirror)
{
	if (--mirror->holders == 0)
		MemoryContextDelete(mirror->context);
}

void
gx_blob_copy(const GxBlob *blob, uint64 offset, uint64 size, void *out)
{
	GxMirror *mirror = blob->source;

	if (blob->fill == fill && mirror->missing > 0 && offset <= blob->size &&
		size <= blob->size - offset)
		read_range(mirror, offset, size, out);
	else if (size > 0)
		memcpy(out, gx_blob_at(blob, offset, size), size);
}
