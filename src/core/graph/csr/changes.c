/*
 * changes.c
 *	  Picks the rows of each layer of changes, and sorts them by vertex.
 *
 * Beside a writer the settled part of a mask is replaced several times a second, and hides nearly
 * the same rows as the last. So one part's rows stay as a layer, and later parts add only theirs.
 * The same goes for the recent pages, which each commit changes.
 */
#include "core/graph/csr/changes.h"

#include "core/graph/csr/tids.h"
#include "core/sort.h"

/*
 * A layer of the base's rows has at most this fraction of them, and so many more. Autovacuum lets a
 * fifth of a table's rows die, and a copy for each snapshot would then cost far more than a layer.
 */
#define FILTERED_SHARE 8
#define DELETED_SHARE 3
#define SPARE_ROWS 1024

#define ROWS_PER_PIECE 1024
#define FILTER_BITS_PER_ROW 16
#define FEWEST_FILTER_BITS 4095

/* An overlay numbers its entries on from the base's, and each may have two for a row. */
#define MAX_ROWS 1000000000

typedef struct LayerBuild
{
	GxCsr *csr;
	GxLayer layer;
	int tier; /* the last that it depends on */

	/* The layers of an earlier settled part and of earlier recent pages, whose rows are left out.
	 */
	const GxChangedRows *earlier;
	const GxChangedRows *earlier_recent;

	bool built;		/* by this job */
	uint64_t room;	/* for more rows of the base */
	GxBuffer picks; /* uint64_t: the place of a row's source << 32 | the row's number */
	GxChangedRow *rows;
} LayerBuild;

static void
pick_row(LayerBuild *build, int place, uint32_t number)
{
	if (number < build->layer.sources[place]->rows)
		*(uint64_t *) gx_buffer_extend(&build->picks, sizeof(uint64_t)) =
			(uint64_t) place << 32 | number;
}

static bool
take_room(LayerBuild *build, uint64_t rows)
{
	if (rows > build->room)
		return false;
	build->room -= rows;
	return true;
}

static const GxSegment *
segment_of(const LayerBuild *build, int place)
{
	return &build->csr->segments[build->layer.sources[place]->segment];
}

static void
pick_live(LayerBuild *build, int place)
{
	const uint64_t *dead = gx_segment_dead(segment_of(build, place));

	for (uint32_t number = 0; number < build->layer.sources[place]->rows; number++)
		if (dead == NULL || !gx_bit_test(dead, number))
			pick_row(build, place, number);
}

static bool
pick_dead(LayerBuild *build, int place)
{
	const GxSegment *segment = segment_of(build, place);
	const uint64_t *dead = gx_segment_dead(segment);

	if (!take_room(build, segment->dead))
		return false;
	for (uint32_t word = 0; dead != NULL && word < GX_BITMAP_WORDS(segment->rows); word++)
		for (uint64_t bits = dead[word]; bits != 0; bits &= bits - 1)
			pick_row(build, place, word * 64 + gx_lowest_bit(bits));
	return true;
}

static bool
goes_by_settled(GxLayerKind kind)
{
	return kind == GX_LAYER_EARLIER || kind == GX_LAYER_SETTLED;
}

/* A word of the bitmap of the offsets that a settled part hides on a page. */
static uint64_t
settled_hides(const GxSettledMask *settled, uint32_t page, uint32_t word)
{
	if (gx_settled_is_uncertain(settled, page))
		return word < settled->page_words ? ~gx_settled_rows(settled, page)[word] : UINT64_MAX;
	return page < settled->shown ? 0 : UINT64_MAX;
}

static uint64_t
recent_hides(const GxPageMask *mask, const uint64_t *recent, uint32_t word)
{
	if ((recent[1] & GX_ALL_ROWS) != 0)
		return 0;
	return word < mask->page_words ? ~recent[1 + word] : UINT64_MAX;
}

/*
 * The same for those that a recent page of some mask hides and a source's settled part does not,
 * and for flipped rows also the reverse.
 */
static uint64_t
recent_changes(const LayerBuild *build, int place, const GxPageMask *mask, const uint64_t *recent,
			   uint32_t word)
{
	const GxSettledMask *part = build->layer.sources[place]->mask->settled;
	uint64_t settled = settled_hides(part, (uint32_t) recent[0], word);
	uint64_t hidden = recent_hides(mask, recent, word);

	return build->layer.kind > GX_LAYER_ADDED ? hidden ^ settled : hidden & ~settled;
}

/* The same for those that the layers of the earlier kinds have dealt with. */
static uint64_t
earlier_changes(const LayerBuild *build, int place, uint32_t page, uint32_t word)
{
	const GxPageMask *mask = build->earlier != NULL ? build->earlier->parts[place] : NULL;
	uint64_t hidden = mask != NULL ? settled_hides(mask->settled, page, word) : 0;
	uint32_t at;

	mask = build->earlier_recent != NULL ? build->earlier_recent->parts[place] : NULL;
	if (mask == NULL)
		return hidden;
	at = gx_recent_search(mask, page);
	if (at < mask->nrecent && *gx_recent_page(mask, at) == page)
		hidden |= recent_changes(build, place, mask, gx_recent_page(mask, at), word);
	return hidden;
}

/* A source's mask without the recent pages that the earlier layer met just as they are now. */
static GxPageMask
newer_pages(const LayerBuild *build, int place)
{
	const GxPageMask *mask = build->layer.sources[place]->mask;
	const GxPageMask *earlier =
		build->earlier_recent != NULL ? build->earlier_recent->parts[place] : NULL;
	size_t size = (1 + mask->page_words) * sizeof(uint64_t);
	GxPageMask newer = *mask;
	GxBuffer pages;

	if (earlier == NULL || earlier->page_words != mask->page_words)
		return newer;
	gx_buffer_init(&pages);
	newer.nrecent = 0;
	for (uint32_t i = 0, at = 0; i < mask->nrecent; i++)
	{
		const uint64_t *page = gx_recent_page(mask, i);

		while (at < earlier->nrecent && *gx_recent_page(earlier, at) < *page)
			at++;
		if (at < earlier->nrecent && memcmp(gx_recent_page(earlier, at), page, size) == 0)
			continue;
		gx_sink_write(&pages.sink, page, size);
		newer.nrecent++;
	}
	newer.recent = (const uint64_t *) pages.bytes;
	return newer;
}

/* Lists the ranks of the TIDs that a recent page changes, or with none the settled part hides. */
static bool
list_hidden(LayerBuild *build, const GxTidSet *tids, int place, uint32_t page,
			const uint64_t *recent, GxBuffer *ranks)
{
	const GxPageMask *mask = build->layer.sources[place]->mask;

	for (uint32_t word = 0; word < tids->page_words; word++)
	{
		uint64_t hidden = recent != NULL ? recent_changes(build, place, mask, recent, word)
										 : settled_hides(mask->settled, page, word);

		if (hidden == 0 || (hidden &= gx_tids_on_page(tids, page)[word]) == 0)
			continue;
		hidden &= ~earlier_changes(build, place, page, word);
		if (!take_room(build, gx_popcount(hidden)))
			return false;
		for (; hidden != 0; hidden &= hidden - 1)
			*(uint32_t *) gx_buffer_extend(ranks, sizeof(uint32_t)) =
				gx_tid_rank(tids, GX_TID(page, word * 64 + gx_lowest_bit(hidden)));
	}
	return true;
}

GX_HOT __attribute__((flatten)) static bool
list_all_hidden(LayerBuild *build, const GxTidSet *tids, int place, GxBuffer *ranks)
{
	GxPageMask mask = newer_pages(build, place);
	const GxSettledMask *settled = mask.settled;
	bool fit = true;

	if (!goes_by_settled(build->layer.kind))
		for (uint32_t i = 0, count = gx_recent_search(&mask, tids->pages); fit && i < count; i++)
			fit = list_hidden(build, tids, place, (uint32_t) *gx_recent_page(&mask, i),
							  gx_recent_page(&mask, i), ranks);
	else
		for (uint32_t page = 0; fit && page < tids->pages; page++)
			if (page >= settled->shown || gx_settled_is_uncertain(settled, page))
				fit = list_hidden(build, tids, place, page, NULL, ranks);
	return fit;
}

/* Whether a source's mask has a say in a layer. */
static bool
is_masked(const GxCsrSource *source, GxLayerKind kind)
{
	return source->mask != NULL &&
		   (goes_by_settled(kind) ||
			(kind != GX_LAYER_DEAD && source->mask->nrecent > 0 &&
			 *gx_recent_page(source->mask, 0) <= source->footer->last_page));
}

static bool
pick_hidden(LayerBuild *build, int place)
{
	const GxCsrSource *source = build->layer.sources[place];
	const uint64_t *dead = gx_segment_dead(segment_of(build, place));
	const GxTidSet *tids = gx_segment_tids(build->csr, source->segment);
	const uint32_t *rows;
	GxBuffer ranks;

	gx_buffer_init(&ranks);
	if (tids == NULL || !list_all_hidden(build, tids, place, &ranks))
		return false;

	/* A table that only grows never needs its rows by TID. */
	if (ranks.sink.size == 0)
		return true;
	rows = gx_segment_rows_by_tid(build->csr, source->segment, tids);
	for (size_t i = 0; i < ranks.sink.size / sizeof(uint32_t); i++)
	{
		uint32_t number = rows[((const uint32_t *) ranks.bytes)[i]];

		if (dead == NULL || !gx_bit_test(dead, number))
			pick_row(build, place, number);
	}
	gx_free(ranks.bytes);
	return true;
}

/* The flipped rows of a small segment, whose TIDs are too few for a bitmap of the table. */
static void
pick_flipped(LayerBuild *build, int place)
{
	const GxCsrSource *source = build->layer.sources[place];
	GxPageMask mask = newer_pages(build, place);
	const uint64_t *dead = gx_segment_dead(segment_of(build, place));
	const uint64_t *order = gx_segment_rows_by_page(build->csr, source->segment);
	uint32_t count = source->footer->rows;

	for (uint32_t i = 0; i < mask.nrecent; i++)
	{
		const uint64_t *recent = gx_recent_page(&mask, i);

		for (uint32_t at = gx_lower_bound_wide(order, 0, count, *recent << 32);
			 at < count && order[at] >> 32 == *recent; at++)
		{
			uint32_t number = (uint32_t) order[at];
			uint32_t offset =
				GX_TID_OFFSET(gx_segment_tid(&build->csr->keys.readers[source->segment], number));
			uint64_t flipped = recent_changes(build, place, &mask, recent, offset / 64) &
							   ~earlier_changes(build, place, (uint32_t) *recent, offset / 64);

			if (gx_bit_test(&flipped, offset % 64) && (dead == NULL || !gx_bit_test(dead, number)))
				pick_row(build, place, number);
		}
	}
}

/* Whether a source's mask is a snapshot's that hides much, and not one query's filter. */
static bool
has_resident_mask(const GxCsrSource *source)
{
	return source->mask != NULL && source->mask->resident;
}

/* Returns false if the rows are too many, or cannot be found. */
static bool
pick_rows(LayerBuild *build)
{
	GxLayerKind kind = build->layer.kind;
	bool picked = true;

	build->room = SPARE_ROWS;
	for (int place = 0; place < build->layer.nsources; place++)
	{
		const GxCsrSource *source = build->layer.sources[place];
		bool deleted = kind == GX_LAYER_DEAD || has_resident_mask(source);

		build->room += source->rows / (deleted ? DELETED_SHARE : FILTERED_SHARE);
	}
	for (int place = 0; picked && place < build->layer.nsources; place++)
		if (kind == GX_LAYER_ADDED)
			pick_live(build, place);
		else if (kind == GX_LAYER_DEAD)
			picked = pick_dead(build, place);
		else if (!is_masked(build->layer.sources[place], kind))
			continue;
		else if (build->layer.sources[place]->tier == GX_BASE)
			picked = pick_hidden(build, place);
		else
			pick_flipped(build, place);
	return picked;
}

GxChangedRow
gx_read_change(const GxCsr *csr, const GxCsrSource *source, uint32_t number)
{
	GxRowScan scan = {.vertices = source->vertices,
					  .bipartite = (csr->request->flags & GX_GRAPH_BIPARTITE) != 0};
	GxChangedRow changed = {{GX_NO_VERTEX, GX_NO_VERTEX}};
	GxGraphRow row;

	gx_graph_keys_read(&csr->keys, source->segment, number, 1, &row);
	if ((row.nulls >> GX_SOURCE & 1) != 0)
		return changed;
	if (!gx_row_vertices(&scan, &csr->vertices, &row, changed.ends))
		gx_fail(GX_ERROR_CORRUPT, "a graph segment has ids outside its bounds");
	changed.labelled = gx_row_label(&row, source->vertices, source->footer->schema, &changed.label);
	changed.tid = row.tid;
	return changed;
}

static void
read_rows(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const LayerBuild *build = arg;
	const uint64_t *picks = (const uint64_t *) build->picks.bytes;

	for (uint64_t i = begin; i < end; i++)
	{
		build->rows[i] =
			gx_read_change(build->csr, build->layer.sources[picks[i] >> 32], (uint32_t) picks[i]);
		build->rows[i].source = picks[i] >> 32;
	}
}

static GxRowsByEnd
order_by_end(GxDerived *into, const GxChangedRows *changed, int end)
{
	size_t words = changed->count + GX_BITMAP_WORDS(changed->filter_mask + (uint64_t) 1);
	uint64_t *order = gx_derived_alloc(into, words * sizeof(uint64_t));
	uint64_t *filter = order + changed->count;

	for (uint32_t i = 0; i < changed->count; i++)
	{
		order[i] = (uint64_t) changed->rows[i].ends[end] << changed->row_bits | i;
		gx_bit_set(filter, changed->rows[i].ends[end] & changed->filter_mask);
	}
	gx_keys_sort((int64_t *) order, changed->count);
	return (GxRowsByEnd){order, filter};
}

static void
list_loops(GxDerived *into, const LayerBuild *build, GxChangedRows *changed)
{
	GxBuffer loops;

	gx_buffer_init(&loops);
	for (uint32_t i = 0; i < changed->count; i++)
		if (changed->rows[i].ends[0] == changed->rows[i].ends[1] &&
			!build->layer.sources[changed->rows[i].source]->vertices)
			gx_sink_write(&loops.sink, &i, sizeof(i));
	changed->nloops = (uint32_t) (loops.sink.size / sizeof(uint32_t));
	if (changed->nloops > 0)
		changed->loops =
			memcpy(gx_derived_alloc(into, loops.sink.size), loops.bytes, loops.sink.size);
}

/* Copies the rows that have been read, and have vertices, by target and then source. */
static void
keep_rows(GxDerived *into, const LayerBuild *build, size_t npicks, GxChangedRows *changed)
{
	const uint64_t *picks = (const uint64_t *) build->picks.bytes;
	int64_t *by_source = GX_NEW(int64_t, 2 * npicks);
	int64_t *by_target = by_source + npicks;
	int bits = gx_bit_width(npicks);
	int64_t low = ((int64_t) 1 << bits) - 1;
	GxChangedRow *rows;
	uint32_t *numbers;

	for (size_t i = 0; i < npicks; i++)
		if (build->rows[i].ends[0] != GX_NO_VERTEX)
			by_source[changed->count++] = (int64_t) ((uint64_t) build->rows[i].ends[0] << bits | i);
	gx_keys_sort(by_source, changed->count);
	for (uint32_t i = 0; i < changed->count; i++)
		by_target[i] = (int64_t) build->rows[by_source[i] & low].ends[1] << bits | i;
	gx_keys_sort(by_target, changed->count);
	changed->rows = rows =
		gx_derived_alloc(into, changed->count * (sizeof(*rows) + sizeof(*numbers)));
	changed->numbers = numbers = (uint32_t *) (rows + changed->count);
	for (uint32_t i = 0; i < changed->count; i++)
	{
		int64_t pick = by_source[by_target[i] & low] & low;

		rows[i] = build->rows[pick];
		numbers[i] = (uint32_t) picks[pick];
	}
	gx_free(by_source);
}

static const GxPageMask *
copy_part(GxDerived *into, const GxPageMask *mask, bool settled)
{
	size_t size = settled ? mask->settled->size : gx_recent_size(mask);
	GxPageMask *copy = gx_derived_alloc(into, sizeof(GxPageMask) + size);

	if (settled)
		copy->settled = memcpy(copy + 1, mask->settled, size);
	else if (size > 0)
		gx_page_mask_set_recent(copy, memcpy(copy + 1, mask->recent, size), mask->nrecent,
								mask->page_words);
	return copy;
}

/* The segments of one partition come in a row, and share their mask. */
static void
keep_parts(GxDerived *into, const LayerBuild *build, GxChangedRows *changed)
{
	const GxCsrSource **sources = build->layer.sources;
	bool settled = goes_by_settled(build->layer.kind);

	changed->parts = gx_derived_alloc(into, build->layer.nsources * sizeof(GxPageMask *));
	for (int place = 0; place < build->layer.nsources; place++)
	{
		const GxPageMask *mask = sources[place]->mask;
		GxId id = {0, 0};

		if (mask != NULL)
			id = settled ? mask->id : sources[place]->mask_digest;
		changed->parts_id = gx_id_join(changed->parts_id, id);
		if (place > 0 && mask == sources[place - 1]->mask)
			changed->parts[place] = changed->parts[place - 1];
		else if (mask != NULL)
			changed->parts[place] = copy_part(into, mask, settled);
	}
}

static void *
build_layer(GxDerived *into, void *arg)
{
	LayerBuild *build = arg;
	GxChangedRows *changed = gx_derived_alloc(into, sizeof(GxChangedRows));
	uint64_t filter_bits;
	size_t npicks;

	gx_buffer_init(&build->picks);
	if (!pick_rows(build))
		return NULL;
	npicks = build->picks.sink.size / sizeof(uint64_t);
	build->rows = GX_NEW(GxChangedRow, npicks);
	gx_parallel_for(npicks, ROWS_PER_PIECE, read_rows, build);
	keep_rows(into, build, npicks, changed);
	gx_free(build->picks.bytes);
	gx_free(build->rows);

	filter_bits =
		GX_MIN((uint64_t) changed->count * FILTER_BITS_PER_ROW, build->csr->vertices.count);
	filter_bits = GX_MAX(filter_bits, FEWEST_FILTER_BITS);
	changed->filter_mask = (uint32_t) (((uint64_t) 1 << gx_bit_width(filter_bits)) - 1);
	changed->row_bits = gx_bit_width(changed->count);
	for (int end = 0; end < 2; end++)
		changed->by_end[end] = order_by_end(into, changed, end);
	list_loops(into, build, changed);
	if (build->layer.kind == GX_LAYER_EARLIER || build->layer.kind == GX_LAYER_EARLIER_RECENT ||
		build->layer.kind == GX_LAYER_EARLIER_FLIPPED)
		keep_parts(into, build, changed);
	build->built = true;
	return changed;
}

/* Names a layer of any kind but added or earlier rows. Returns false if it is sure to be empty. */
static bool
name_hidden(const LayerBuild *build, GxDerivedKey *key)
{
	GxLayerKind kind = build->layer.kind;
	GxId *from = GX_NEW(GxId, key->nfrom + build->layer.nsources);
	bool any = false;

	key->from = memcpy(from, key->from, key->nfrom * sizeof(GxId));
	if (build->earlier != NULL)
		key->detail = gx_id_join(key->detail, build->earlier->parts_id);
	if (build->earlier_recent != NULL)
		key->detail = gx_id_join(gx_id_extend(key->detail, 1), build->earlier_recent->parts_id);
	for (int place = 0; place < build->layer.nsources; place++)
	{
		const GxCsrSource *source = build->layer.sources[place];
		bool masked = is_masked(source, kind);

		any |= masked || (kind == GX_LAYER_DEAD && segment_of(build, place)->dead > 0);
		key->detail = gx_id_extend(key->detail, masked);
		if (!masked)
			continue;
		if (kind != GX_LAYER_SETTLED)
			key->variant = gx_id_join(key->variant, source->mask_digest);
		else if (source->mask->resident)
			key->detail = gx_id_join(key->detail, from[key->nfrom++] = source->mask->id);
		else
			key->variant = gx_id_join(key->variant, source->mask->id);
	}
	return any;
}

static LayerBuild
begin_layer(GxCsr *csr, GxLayerKind kind, int tier)
{
	LayerBuild build = {csr, {kind, NULL, GX_NEW(const GxCsrSource *, csr->nsources)}, tier};

	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		if (source->tier == tier || (kind == GX_LAYER_FLIPPED && source->tier < tier))
			build.layer.sources[build.layer.nsources++] = source;
		else
			build.layer.first_source += source->tier < tier;
	return build;
}

static void
keep_layer(GxChanges *changes, GxLayer layer)
{
	if (layer.rows != NULL && layer.rows->count > 0)
		changes->layers[changes->nlayers++] = layer;
}

/* Adds a layer unless it is empty. Returns false if it has too many rows. */
static bool
derive_layer(LayerBuild *build, GxChanges *changes)
{
	static const char *const names[] = {[GX_LAYER_DEAD] = "dead rows",
										[GX_LAYER_SETTLED] = "hidden rows",
										[GX_LAYER_RECENT] = "recently hidden rows",
										[GX_LAYER_ADDED] = "added rows",
										[GX_LAYER_FLIPPED] = "flipped rows"};
	GxLayerKind kind = build->layer.kind;
	GxDerivedKey key = build->csr->tier_keys[build->tier];

	if (kind != GX_LAYER_ADDED && !name_hidden(build, &key))
		return true;
	key.kind = names[kind];
	key.brief = kind == GX_LAYER_ADDED && gx_csr_is_tiny(build->csr, build->tier);
	build->layer.key = key;
	build->layer.rows = gx_derive(build->csr->job, &key, build_layer, build);
	keep_layer(changes, build->layer);
	return build->layer.rows != NULL;
}

static bool
add_layer(GxCsr *csr, GxChanges *changes, GxLayerKind kind, int tier)
{
	LayerBuild build = begin_layer(csr, kind, tier);

	return derive_layer(&build, changes);
}

static void *
open_account(GxDerived *into, void *arg)
{
	return gx_derived_alloc(into, sizeof(GxAccount));
}

/* Whether the base's masks hide enough for layers of the earlier kinds. */
static bool
keeps_earlier(const LayerBuild *build)
{
	for (int place = 0; place < build->layer.nsources; place++)
		if (has_resident_mask(build->layer.sources[place]))
			return true;
	return false;
}

/* It goes by a number and not by its masks, since any will do. Its rows may be NULL. */
static GxLayer
derive_earlier(LayerBuild build, uint32_t number, bool only_if_ready)
{
	GxDerivedKey *key = &build.layer.key;

	key->variant = gx_id_extend(key->variant, number);
	key->only_if_ready = only_if_ready;
	build.layer.rows = gx_derive(build.csr->job, key, build_layer, &build);
	return build.layer;
}

/*
 * Adds the latest layer of an earlier kind, if there is one, and the present layer that completes
 * it. Once builds of the latter have cost twice as much as a new one of the former would, this job
 * makes that, while the others go on with the old. *left_out is the present build's note of it.
 */
static bool
add_with_earlier(GxChanges *changes, LayerBuild *present, const LayerBuild *earlier,
				 const GxChangedRows **left_out)
{
	GxDerivedKey key = earlier->layer.key;
	GxAccount *account;
	GxLayer kept = {0};
	uint32_t number;
	uint64_t rows;

	key = (GxDerivedKey){"hidden rows' work", key.from, key.nfrom, key.variant,
						 gx_id_extend(key.detail, earlier->layer.kind)};
	account = gx_derive(present->csr->job, &key, open_account, NULL);
	if ((number = __atomic_load_n(&account->copies, __ATOMIC_RELAXED)) > 0)
		kept = derive_earlier(*earlier, number, true);
	keep_layer(changes, kept);
	*left_out = kept.rows;
	if (!derive_layer(present, changes))
		return false;
	if (!present->built || (rows = present->layer.rows->count) == 0 ||
		__atomic_add_fetch(&account->work, rows, __ATOMIC_RELAXED) <
			2 * (rows + (kept.rows != NULL ? kept.rows->count : 0)))
		return true;
	__atomic_store_n(&account->work, 0, __ATOMIC_RELAXED);
	if (derive_earlier(*earlier, number + 1, false).rows != NULL)
		__atomic_store_n(&account->copies, number + 1, __ATOMIC_RELAXED);
	return true;
}

/* Adds a layer of the rows that recent pages change, and the one of an earlier kind before it. */
static bool
add_recent(GxChanges *changes, LayerBuild *present, GxLayerKind kind, const char *name)
{
	LayerBuild earlier = *present;
	GxDerivedKey *key = &earlier.layer.key;

	if (!keeps_earlier(present))
		return derive_layer(present, changes);

	/* Earlier recent pages are of use only beside the same settled parts. */
	*key = present->csr->tier_keys[present->tier];
	earlier.layer.kind = GX_LAYER_SETTLED;
	name_hidden(&earlier, key);
	earlier.layer.kind = kind;
	key->kind = name;
	key->series = gx_derived_id(key);
	return add_with_earlier(changes, present, &earlier, &present->earlier_recent);
}

/* Adds the layers of the base's rows that masks hide. */
static bool
add_hidden(GxCsr *csr, GxChanges *changes)
{
	LayerBuild settled = begin_layer(csr, GX_LAYER_SETTLED, GX_BASE);
	LayerBuild recent = settled;
	LayerBuild earlier = settled;
	GxDerivedKey *key = &earlier.layer.key;

	earlier.layer.kind = GX_LAYER_EARLIER;
	*key = csr->tier_keys[GX_BASE];
	key->kind = "earlier hidden rows";
	key->series = gx_id_join(key->detail, key->from[0]);
	key->lingers = true;
	if (!(keeps_earlier(&settled) ? add_with_earlier(changes, &settled, &earlier, &settled.earlier)
								  : derive_layer(&settled, changes)))
		return false;
	recent.layer.kind = GX_LAYER_RECENT;
	recent.earlier = settled.earlier;
	return add_recent(changes, &recent, GX_LAYER_EARLIER_RECENT, "earlier recently hidden rows");
}

static bool
add_tiers(GxCsr *csr, GxChanges *changes, int first)
{
	bool few = true;

	for (int tier = first; few && tier < csr->ntiers; tier++)
		few = add_layer(csr, changes, GX_LAYER_ADDED, tier);
	return few;
}

GxChanges *
gx_csr_changes(GxCsr *csr)
{
	bool few = csr->nsources <= 1 << GX_CHANGE_SOURCE_BITS && csr->rows <= MAX_ROWS;
	GxChanges *changes;

	if (csr->changes != NULL)
		return csr->changes;
	GX_ASSERT(!csr->device->gpu && gx_csr_has_changes(csr));
	changes = GX_NEW_ZERO(GxChanges, 1);
	changes->meter = GX_NEW_ZERO(GxMergeMeter, 1);
	few = few && add_layer(csr, changes, GX_LAYER_DEAD, GX_BASE) && add_hidden(csr, changes);
	return csr->changes = few && add_tiers(csr, changes, GX_BASE + 1) ? changes : NULL;
}

GxChanges *
gx_csr_changes_since(GxCsr *csr, int ntiers)
{
	GxChanges *changes = GX_NEW_ZERO(GxChanges, 1);
	LayerBuild flipped = begin_layer(csr, GX_LAYER_FLIPPED, ntiers - 1);
	bool few = add_recent(changes, &flipped, GX_LAYER_EARLIER_FLIPPED, "earlier flipped rows");

	changes->meter = csr->changes->meter;
	return few && add_tiers(csr, changes, ntiers) ? changes : NULL;
}

GxDerivedKey
gx_name_from_layer(const GxLayer *layer, const char *kind, GxId detail)
{
	GxDerivedKey key = layer->key;

	detail = gx_id_extend(detail, layer->kind);
	key.kind = kind;
	key.only_if_ready = key.brief = false;
	key.detail = gx_id_join(gx_id_join(key.detail, layer->rows->parts_id), detail);
	if (!gx_id_equal(key.series, (GxId){0, 0}))
		key.series = gx_id_join(key.series, detail);
	return key;
}

/* Accounts are the only derived structures that are written to. No reply depends on them. */
GxAccount *
gx_csr_account(GxCsr *csr, GxId purpose)
{
	GxDerivedKey key = csr->tier_keys[csr->ntiers - 1];

	/* Snapshots that take turns would replace each other's copies, so they replace the account. */
	key.kind = "overlay work";
	key.series = gx_id_join(csr->base_key.nfrom > 0 ? csr->base_key.from[0] : key.detail, purpose);
	key.detail = gx_id_join(key.detail, purpose);
	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		key.variant = gx_id_join(key.variant, source->mask_digest);
	return gx_derive(csr->job, &key, open_account, NULL);
}
