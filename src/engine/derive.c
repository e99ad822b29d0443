/*
 * derive.c
 *	  Builds each derived structure once, while other jobs that need it wait or build a spare.
 */
#include <sys/mman.h>

#include "core/clock.h"
#include "engine/entries.h"
#include "engine/heap.h"

#define HUGE_PAGE ((size_t) 2 << 20)

typedef struct Build
{
	GxCacheEntry *entry;
	GxDeriveBody body;
	void *arg;
	bool spare; /* the entry serves this job alone */
} Build;

static pthread_cond_t build_ended = PTHREAD_COND_INITIALIZER;

/* Waits a little for another thread's build. The lock is held before and after, unless it fails. */
static void
await_build(void)
{
	int64_t until = gx_now() + 20 * GX_MILLISECOND;
	struct timespec deadline = {until / GX_SECOND, until % GX_SECOND};

	pthread_cond_clockwait(&build_ended, &gx_entries.lock, CLOCK_MONOTONIC, &deadline);
	pthread_mutex_unlock(&gx_entries.lock);
	gx_check_cancel();
	pthread_mutex_lock(&gx_entries.lock);
}

static GxCacheEntry *
add_unbuilt(GxId id, const GxDerivedKey *key)
{
	GxCacheEntry *entry = gx_entry_add(id, key->kind, key->nfrom);
	const GxCacheEntry *source = key->nfrom > 0 ? gx_entry_find(key->from[0]) : NULL;

	if (entry == NULL)
		return NULL;
	for (int i = 0; i < key->nfrom; i++)
		entry->from[i] = key->from[i];
	if (source != NULL)
		entry->index = source->index;
	entry->has_variant = !gx_id_equal(key->variant, (GxId){0, 0});
	entry->pins++;
	return entry;
}

/* Makes a new entry the latest of its series, and removes the others that no job uses. */
static void
join_series(GxCacheEntry *entry, const GxDerivedKey *key, GxEntryList *removed)
{
	GxSeriesList *list;
	GxCacheEntry *next;

	entry->has_series = true;
	entry->lingers = key->lingers;
	entry->series = gx_derived_id(&(GxDerivedKey){.kind = key->kind, .detail = key->series});
	list = &gx_entries.serial[entry->series.low % GX_SERIES_LISTS];
	for (GxCacheEntry *other = LIST_FIRST(list); other != NULL; other = next)
	{
		next = LIST_NEXT(other, in_series);
		if (!gx_id_equal(other->series, entry->series))
			continue;
		if (key->lingers)
			other->lingers = false;
		else
			gx_entry_remove(other, removed);
	}
	LIST_INSERT_HEAD(list, entry, in_series);
}

static void
run_build(void *arg)
{
	Build *build = arg;

	build->entry->value = build->body(build->entry, build->arg);
}

static void
build_entry(Build *build, GxPin *pin)
{
	GxScope *scope = gx_current_scope();
	int64_t start = gx_now();
	bool built;

	scope->builds++;
	built = gx_scope_run(scope, run_build, build);
	scope->builds--;

	/* A failed entry is pinned too, and goes when the job ends: kernels may still write to it. */
	pthread_mutex_lock(&gx_entries.lock);
	build->entry->built_at = gx_now();
	build->entry->build_time = build->entry->built_at - start;
	gx_entry_pin(build->entry, pin);
	build->entry->pins--;
	build->entry->ready = built;
	build->entry->discarded = !built || build->spare;
	pthread_cond_broadcast(&build_ended);
	pthread_mutex_unlock(&gx_entries.lock);
	if (!built)
		gx_fail_again();
}

void *
gx_derive(GxJob *job, const GxDerivedKey *key, GxDeriveBody body, void *arg)
{
	GxId id = gx_derived_id(key);
	GxPin *pin = GX_NEW(GxPin, 1);
	GxEntryList removed = TAILQ_HEAD_INITIALIZER(removed);
	GxCacheEntry *entry = gx_entry_try_pin(id, pin);
	bool spare = false;
	bool found;

	if (entry != NULL)
		return entry->value;
	pthread_mutex_lock(&gx_entries.lock);
	while ((entry = gx_entry_find(id)) != NULL && !entry->ready && !key->only_if_ready)
	{
		/* A spare goes by an id that no other job has. */
		static uint64_t spares;

		spare = key->brief;
		if (spare)
			id = gx_id_extend(id, ++spares);
		else
			await_build();
	}
	found = entry != NULL && entry->ready;
	if (found)
		gx_entry_pin(entry, pin);
	else if (!key->only_if_ready && (entry = add_unbuilt(id, key)) != NULL &&
			 !gx_id_equal(key->series, (GxId){0, 0}))
		join_series(entry, key, &removed);
	pthread_mutex_unlock(&gx_entries.lock);
	gx_entries_free(&removed);

	if (!found && key->only_if_ready)
		return NULL;
	if (entry == NULL)
		gx_fail(GX_ERROR_MEMORY, "the engine could not cache a %s", key->kind);
	if (!found)
		build_entry(&(Build){entry, body, arg, spare}, pin);
	return entry->value;
}

void
gx_derived_hold(GxDerived *into, GxHolding *holding)
{
	GxScope *scope = gx_current_scope();

	/* Until it is ready, only the threads of its builder look at what an entry holds. */
	GX_ASSERT(!into->ready);
	pthread_mutex_lock(&scope->lock);
	gx_entry_hold(into, holding);
	pthread_mutex_unlock(&scope->lock);
	if (holding->host_bytes > 0 && !gx_make_host_room(0))
		gx_fail(GX_ERROR_MEMORY, "a %s does not fit in gpu_index.host_memory_limit", into->kind);
}

static void
release_memory(GxHolding *holding)
{
	gx_heap_free(holding, holding->host_bytes);
}

void *
gx_derived_alloc(GxDerived *into, size_t size)
{
	size_t taken = gx_heap_size(sizeof(GxHolding) + GX_MIN(size, SIZE_MAX / 4));
	GxHolding *holding = gx_heap_alloc(taken, true);
	uint8_t *memory;
	size_t lead;

	if (holding == NULL)
		gx_fail(GX_ERROR_MEMORY, "the engine could not allocate %zu bytes", size);
	*holding = (GxHolding){.release = release_memory, .host_bytes = taken};
	gx_derived_hold(into, holding);

	/* Adjacency is read at random, which huge pages make much cheaper. */
	memory = (uint8_t *) (holding + 1);
	lead = -(uintptr_t) memory % HUGE_PAGE;
	if (size >= lead + HUGE_PAGE)
		madvise(memory + lead, (size - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
	return memory;
}
