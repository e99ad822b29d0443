/*
 * overlay.c
 *	  Merges the changes to one vertex into its list, on demand.
 */
#include "core/graph/csr/overlay.h"

#include "core/sort.h"

/* Meeting a changed row is about as much work as copying so many entries. */
#define ROW_WORK 64

/* Work goes to the shared accounts in sums of at least this much, which few lookups reach. */
#define CHARGED_WORK 4096

/* The entries that a merge passes at a time on its way to the next change. */
#define STRIDE 32

#define FIRST_ENTRIES 256
#define FIRST_SLOTS 16

typedef struct Slot
{
	uint32_t vertex; /* plus 1; 0 if the slot is empty */
	GxRange range;
} Slot;

/* The filter of one end of a layer. */
typedef struct Filter
{
	const uint64_t *bits;
	uint32_t mask;
} Filter;

typedef struct Overlay
{
	GxOverlay head;
	GxListChanges of;
	const GxAdjacency *base;
	Filter *filters;
	int nfilters;

	/* The lists that have been merged. Their entries are numbered from head.first on. */
	uint32_t *neighbours;
	uint32_t *rows_before; /* NULL unless the job counts rows */
	uint32_t count;
	uint32_t capacity;

	Slot *slots; /* where they are, hashed by vertex */
	uint32_t nslots;
	uint32_t nfilled;

	GxBuffer found; /* uint64_t: the changes to the list at hand, each neighbour << 1 | adds */
	uint64_t work;	/* not yet in the meter and the accounts */
} Overlay;

int64_t
gx_changed_loops(const GxChanges *changes, GxEdgeSet edges)
{
	int64_t loops = 0;

	for (const GxLayer *layer = changes->layers; layer < changes->layers + changes->nlayers;
		 layer++)
		for (uint32_t i = 0; i < layer->rows->nloops; i++)
		{
			const GxChangedRow *row = &layer->rows->rows[layer->rows->loops[i]];

			loops += gx_change_is_among(layer, row, edges) ? gx_change_effect(layer, row) : 0;
		}
	return loops;
}

/* The first row from one vertex to another, or a later row. */
static const GxChangedRow *
first_between(const GxChangedRows *rows, uint32_t source, uint32_t target)
{
	uint32_t low = gx_first_change(rows, 1, target);

	for (uint32_t stride = 1; stride > 0;)
	{
		uint32_t place = low + stride - 1;
		bool before = place < rows->count && rows->rows[place].ends[1] == target &&
					  rows->rows[place].ends[0] < source;

		low += before ? stride : 0;
		stride = before ? 2 * stride : stride / 2;
	}
	return rows->rows + low;
}

/* Those of a layer's lost rows that meet the vertex at one of their ends. */
static uint32_t
lost_in_layer(const GxListChanges *lists, const GxLayer *layer, int end, uint32_t vertex,
			  uint32_t neighbour)
{
	const GxChangedRows *rows = layer->rows;
	uint32_t source = end == 0 ? vertex : neighbour;
	uint32_t target = end == 0 ? neighbour : vertex;
	uint32_t lost = 0;

	if (!gx_may_have_rows(lists, rows, end, vertex) ||
		!gx_bit_test(rows->by_end[!end].filter, neighbour & rows->filter_mask))
		return 0;
	for (const GxChangedRow *row = first_between(rows, source, target);
		 row < rows->rows + rows->count && row->ends[0] == source && row->ends[1] == target; row++)
		lost += gx_change_neighbour(lists, layer, row, end) == neighbour &&
				gx_change_effect(layer, row) < 0;
	return lost;
}

GX_HOT __attribute__((flatten)) uint32_t
gx_rows_lost(const GxListChanges *lists, uint32_t vertex, uint32_t neighbour)
{
	const GxChanges *changes = lists->changes;
	uint32_t lost = 0;

	for (int i = 0; i < changes->nlayers && changes->layers[i].kind < GX_LAYER_ADDED; i++)
		for (int end = 0; end < 2; end++)
			lost += lost_in_layer(lists, &changes->layers[i], end, vertex, neighbour);
	return lost;
}

const uint64_t *
gx_lost_neighbours(const GxListChanges *lists, uint32_t vertices)
{
	const GxLayer *last = lists->changes->layers + lists->changes->nlayers;
	uint64_t *bits = GX_NEW_ZERO(uint64_t, GX_BITMAP_WORDS(vertices));

	for (const GxLayer *layer = lists->changes->layers; layer < last; layer++)
		for (int end = 0; end < 2 && layer->kind < GX_LAYER_ADDED; end++)
		{
			const uint64_t *filter = layer->rows->by_end[!end].filter;
			uint32_t mask = layer->rows->filter_mask / 64;

			for (size_t i = 0; gx_end_is_listed(lists, end) && i < GX_BITMAP_WORDS(vertices); i++)
				bits[i] |= filter[i & mask];
		}
	return bits;
}

static inline bool
may_have_changes(const Overlay *overlay, uint32_t vertex)
{
	bool any = false;

	for (int i = 0; i < overlay->nfilters; i++)
		any |= gx_bit_test(overlay->filters[i].bits, vertex & overlay->filters[i].mask);
	return any;
}

GX_HOT __attribute__((flatten)) static void
gather_layer(Overlay *overlay, const GxLayer *layer, int end, uint32_t vertex)
{
	uint32_t first = gx_first_change(layer->rows, end, vertex);
	const GxChangedRow *row;

	/* The rows lie all over the mask, and the loop below is too long for its reads to overlap. */
	for (uint32_t place = first; (row = gx_change_at(layer->rows, end, vertex, place)) != NULL;
		 place++)
	{
		const GxPageMask *mask = layer->sources[row->source]->mask;

		if (mask != NULL && gx_settled_is_uncertain(mask->settled, GX_TID_BLOCK(row->tid)))
			__builtin_prefetch(gx_settled_rows(mask->settled, GX_TID_BLOCK(row->tid)) +
							   GX_TID_OFFSET(row->tid) / 64);
	}
	for (uint32_t place = first; (row = gx_change_at(layer->rows, end, vertex, place)) != NULL;
		 place++)
	{
		uint32_t neighbour = gx_change_neighbour(&overlay->of, layer, row, end);
		int effect = neighbour == GX_NO_VERTEX ? 0 : gx_change_effect(layer, row);

		overlay->work += ROW_WORK;
		if (effect != 0)
			*(uint64_t *) gx_buffer_extend(&overlay->found, sizeof(uint64_t)) =
				gx_change(0, neighbour, 0, effect > 0);
	}
}

/* Finds and sorts the changes that the snapshot makes to a vertex's list. Returns their number. */
static uint32_t
gather_changes(Overlay *overlay, uint32_t vertex)
{
	const GxChanges *changes = overlay->of.changes;
	uint32_t count;

	overlay->found.sink.size = 0;
	for (int i = 0; i < changes->nlayers; i++)
		for (int end = 0; end < 2; end++)
			if (gx_may_have_rows(&overlay->of, changes->layers[i].rows, end, vertex))
				gather_layer(overlay, &changes->layers[i], end, vertex);
	count = (uint32_t) (overlay->found.sink.size / sizeof(uint64_t));
	gx_keys_sort((int64_t *) overlay->found.bytes, count);
	return count;
}

/* A vertex that only small segments have has no list in the base. */
static inline GxRange
base_range(const GxAdjacency *base, uint32_t vertex)
{
	if (base->offsets == NULL)
	{
		uint32_t member = gx_lower_bound(base->neighbours, 0, base->entries, vertex);

		return (GxRange){member,
						 member + (member < base->entries && base->neighbours[member] == vertex)};
	}
	if (vertex >= base->vertices)
		return (GxRange){0, 0};
	return (GxRange){base->offsets[vertex], base->offsets[vertex + 1]};
}

/* The old neighbours are not freed, since the join may be reading a list there. */
static void
reserve(Overlay *overlay, uint32_t entries)
{
	uint64_t needed = (uint64_t) overlay->count + entries;
	uint32_t *neighbours;

	if (needed <= overlay->capacity && overlay->neighbours != NULL)
		return;
	overlay->capacity = (uint32_t) GX_MAX(GX_MAX(needed, FIRST_ENTRIES),
										  GX_MIN((uint64_t) overlay->capacity * 2, INT32_MAX));
	neighbours = GX_NEW(uint32_t, overlay->capacity);
	if (overlay->neighbours != NULL)
		memcpy(neighbours, overlay->neighbours, overlay->count * sizeof(uint32_t));
	overlay->head.neighbours = (overlay->neighbours = neighbours) - overlay->head.first;
	if (!overlay->head.counts_rows)
		return;
	overlay->rows_before =
		gx_realloc(overlay->rows_before, (overlay->capacity + (size_t) 1) * sizeof(uint32_t));
	overlay->rows_before[0] = 0;
}

/* Appends some of the base's entries. */
GX_HOT static void
keep_entries(Overlay *overlay, uint32_t begin, uint32_t end)
{
	const uint32_t *old = overlay->base->rows_before;
	uint32_t count = end - begin;

	memcpy(overlay->neighbours + overlay->count, overlay->base->neighbours + begin,
		   count * sizeof(uint32_t));
	if (overlay->rows_before != NULL)
	{
		uint32_t *rows_before = overlay->rows_before + overlay->count;
		uint32_t shift = rows_before[0] - (old != NULL ? old[begin] : begin);

		for (uint32_t i = 1; i <= count; i++)
			rows_before[i] = shift + (old != NULL ? old[begin + i] : begin + i);
	}
	overlay->count += count;
	overlay->work += count;
}

static void
add_entry(Overlay *overlay, uint32_t neighbour, uint32_t rows)
{
	if (overlay->rows_before != NULL)
		overlay->rows_before[overlay->count + 1] = overlay->rows_before[overlay->count] + rows;
	overlay->neighbours[overlay->count++] = neighbour;
}

/* The entries on the way are about to be copied, so reading them in order costs nothing more. */
static inline uint32_t
seek_entry(const GxAdjacency *base, GxRange range, uint32_t neighbour)
{
	uint32_t before = 0;

	while (range.end - range.begin > STRIDE && base->neighbours[range.begin + STRIDE] < neighbour)
		range.begin += STRIDE;
	if (range.end - range.begin <= STRIDE)
		return gx_lower_bound(base->neighbours, range.begin, range.end, neighbour);
	for (const uint32_t *next = base->neighbours + range.begin, *end = next + STRIDE; next < end;
		 next++)
		before += *next < neighbour;
	return range.begin + before;
}

GX_HOT static GxRange
merge_list(Overlay *overlay, uint32_t vertex)
{
	const GxAdjacency *base = overlay->base;
	uint32_t count = gather_changes(overlay, vertex);
	const uint64_t *changes = (const uint64_t *) overlay->found.bytes;
	GxRange old = base_range(base, vertex);
	uint32_t begin = overlay->count;

	if (count == 0)
		return old;
	reserve(overlay, old.end - old.begin + count);
	for (uint32_t i = 0; i < count;)
	{
		uint32_t neighbour = (uint32_t) (changes[i] >> 1);
		uint32_t entry = seek_entry(base, old, neighbour);
		bool exists = entry < old.end && base->neighbours[entry] == neighbour;
		int64_t rows = exists ? gx_multiplicity(base, entry) : 0;

		for (; i < count && changes[i] >> 1 == neighbour; i++)
			rows += (changes[i] & 1) != 0 ? 1 : -1;
		keep_entries(overlay, old.begin, entry);
		GX_ASSERT(rows >= 0);
		if (rows > 0)
			add_entry(overlay, neighbour, (uint32_t) rows);
		old.begin = entry + exists;
	}
	keep_entries(overlay, old.begin, old.end);
	return (GxRange){overlay->head.first + begin, overlay->head.first + overlay->count};
}

/* The slot that has a vertex, or the empty one where it belongs. */
static Slot *
slot_of(const Overlay *overlay, uint32_t vertex)
{
	uint32_t place = (uint32_t) gx_mix(vertex);

	for (;; place++)
	{
		Slot *slot = &overlay->slots[place & (overlay->nslots - 1)];

		if (slot->vertex == 0 || slot->vertex == vertex + 1)
			return slot;
	}
}

static void
double_slots(Overlay *overlay)
{
	Slot *old = overlay->slots;
	uint32_t nold = overlay->nslots;

	overlay->nslots = GX_MAX(2 * nold, FIRST_SLOTS);
	overlay->slots = GX_NEW_ZERO(Slot, overlay->nslots);
	for (uint32_t i = 0; i < nold; i++)
		if (old[i].vertex != 0)
			*slot_of(overlay, old[i].vertex - 1) = old[i];
	gx_free(old);
}

static void
charge_work(Overlay *overlay)
{
	GxMergeMeter *meter = overlay->of.changes->meter;

	if (overlay->work < CHARGED_WORK)
		return;
	if (meter->account != NULL)
		gx_atomic_add_wide(&meter->account->work, overlay->work);
	if (overlay->head.account != NULL)
		gx_atomic_add_wide(overlay->head.account, overlay->work);
	meter->work += overlay->work;
	overlay->work = 0;
}

/* Not inlined, so that the way to an unchanged list stays short. */
__attribute__((noinline)) static GxRange
changed_range(Overlay *overlay, uint32_t vertex)
{
	Slot *slot;

	if (overlay->nfilled >= overlay->nslots / 2)
		double_slots(overlay);
	slot = slot_of(overlay, vertex);
	if (slot->vertex == 0)
	{
		const GxMergeMeter *meter = overlay->of.changes->meter;

		/* A join looks at its clock by the entries that it reads, which a count may not do. */
		if (meter->most_work > 0 && meter->work > meter->most_work)
			gx_fail(GX_ERROR_SLOW, "the changes are too much work for a CPU");
		gx_check_cancel();
		*slot = (Slot){vertex + 1, merge_list(overlay, vertex)};
		overlay->nfilled++;
		charge_work(overlay);
	}
	return slot->range;
}

GX_HOT GxRange
gx_overlay_range(GxOverlay *head, uint32_t vertex)
{
	Overlay *overlay = (Overlay *) head;

	return may_have_changes(overlay, vertex) ? changed_range(overlay, vertex)
											 : base_range(overlay->base, vertex);
}

uint32_t
gx_overlay_rows(const GxOverlay *head, uint32_t begin, uint32_t end)
{
	const Overlay *overlay = (const Overlay *) head;
	const uint32_t *old = overlay->base->rows_before;

	GX_ASSERT(head->counts_rows);
	if (begin >= head->first)
		return overlay->rows_before[end - head->first] - overlay->rows_before[begin - head->first];
	return old != NULL ? old[end] - old[begin] : end - begin;
}

GxOverlay *
gx_overlay_open(const GxChanges *changes, const GxAdjacency *base, GxEdgeSet edges,
				GxDirection direction)
{
	Overlay *overlay = GX_NEW(Overlay, 1);

	/* The entry after the base's last stays unused, since an empty range can begin there. */
	*overlay = (Overlay){{.first = base->entries + 1}, {changes, edges, direction}, base};
	gx_buffer_init(&overlay->found);
	overlay->filters = GX_NEW(Filter, 2 * changes->nlayers);
	for (const GxLayer *layer = changes->layers; layer < changes->layers + changes->nlayers;
		 layer++)
		for (int end = 0; end < 2; end++)
			if (gx_end_is_listed(&overlay->of, end))
				overlay->filters[overlay->nfilters++] =
					(Filter){layer->rows->by_end[end].filter, layer->rows->filter_mask};
	return &overlay->head;
}
