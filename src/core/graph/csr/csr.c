/*
 * csr.c
 *	  Opens a job's graph: finds its segments, picks the base, and names what is derived from it.
 */
#include "core/graph/csr/device.h"
#include "core/graph/csr/sieve.h"
#include "core/sort.h"

/* Small segments have at most this fraction of the largest's rows, and in all of the base's. */
#define SMALL_SHARE 8

/* The sizes within a tier of small segments differ by up to so many bits. */
#define TIER_BITS 3

/* What the CPU derives from a tier of so many rows takes some microseconds. */
#define TINY_ROWS 128

/* The most rows that a tentative job merges changes into. */
#define TENTATIVE_ROWS 2000000

static void
add_sources(GxCsr *csr, uint32_t relation, bool vertices, const GxRelationPart *part)
{
	const GxPageMask *mask =
		gx_page_mask_unpack(csr->job, GX_SPAN(uint8_t, csr->request, part->mask), part->mask.count);
	GxId digest = gx_page_mask_digest(mask);

	csr->sources =
		gx_realloc(csr->sources, (csr->nsources + part->nsegments) * sizeof(GxCsrSource));
	for (uint32_t segment = part->first_segment; segment < part->first_segment + part->nsegments;
		 segment++)
	{
		const GxGraphFooter *footer = &csr->keys.readers[segment].footer;
		bool hides = footer->last_page >= mask->clear_blocks;

		csr->sources[csr->nsources++] = (GxCsrSource){
			.footer = footer,
			.mask = hides ? mask : NULL,
			.mask_digest = digest,
			.segment = (int) segment,
			.relation = relation,
			.rows = vertices ? footer->rows : footer->edges,
			.vertices = vertices,
		};
		csr->rows += csr->sources[csr->nsources - 1].rows;
		csr->wedges += (double) footer->wedges;
	}
}

static inline bool
is_larger(const void *one, const void *other, const void *arg)
{
	return (*(GxCsrSource *const *) one)->rows > (*(GxCsrSource *const *) other)->rows;
}

/* Takes the largest segments into the base until the rest are small beside it. */
static void
choose_tiers(GxCsr *csr)
{
	GxCsrSource **by_size = GX_NEW(GxCsrSource *, csr->nsources);
	uint64_t base = 0;
	int i = 0;

	if (csr->rows > GX_CSR_MAX_ROWS)
		gx_fail(GX_ERROR_LIMIT, "a pattern can read at most %u rows", GX_CSR_MAX_ROWS);
	for (int source = 0; source < csr->nsources; source++)
		by_size[source] = &csr->sources[source];
	gx_merge_sort(GX_ITEMS(GxCsrSource *, is_larger, NULL), by_size, csr->nsources);
	while (i < csr->nsources && (csr->rows - base > base / SMALL_SHARE ||
								 by_size[i]->rows > by_size[0]->rows / SMALL_SHARE))
		base += by_size[i++]->rows;
	csr->ntiers = GX_BASE + 1;
	for (int size = -1; i < csr->nsources; i++)
	{
		int previous = size;

		/* The last tier takes all below 64 rows, which the last pieces of a log are. */
		size = gx_bit_width(by_size[i]->rows >> TIER_BITS | 1);
		size = GX_CEIL_DIV(size, TIER_BITS);
		csr->ntiers += size != previous;
		by_size[i]->tier = csr->ntiers - 1;
	}
	gx_free(by_size);
}

/* Names what depends on the rows of the tiers up to one, and perhaps on their tombstones. */
static GxDerivedKey
name_sources(const GxCsr *csr, int tier, bool tombstones)
{
	GxId *ids = GX_NEW(GxId, csr->keys.count + 2 * csr->nsources);
	GxDerivedKey key = {.from = ids};
	int last_with_strings = -1;

	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
	{
		const GxSegment *segment = &csr->segments[source->segment];

		if (source->tier > tier)
			continue;
		ids[key.nfrom++] = segment->data.id;
		if (tombstones && segment->dead > 0)
			ids[key.nfrom++] = segment->tombstones.id;
		if (source->footer->strings > 0 &&
			(last_with_strings < 0 ||
			 csr->keys.start[source->segment] > csr->keys.start[last_with_strings]))
			last_with_strings = source->segment;
		key.detail = gx_id_extend(key.detail, (uint64_t) source->tier << 1 | source->vertices);
	}
	if (last_with_strings >= 0)
		key.nfrom += gx_graph_keys_origins(&csr->keys, last_with_strings, ids + key.nfrom);
	key.detail = gx_id_extend(key.detail, (csr->request->flags & GX_GRAPH_BIPARTITE) << 2 |
											  (uint64_t) csr->device->gpu << 1 | tombstones);
	return key;
}

/* Each insert replaces such a tier, and then all the running jobs need it at the same moment. */
bool
gx_csr_is_tiny(const GxCsr *csr, int tier)
{
	uint64_t rows = 0;

	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		rows += source->tier == tier ? source->rows : 0;
	return !csr->device->gpu && rows <= TINY_ROWS;
}

bool
gx_csr_has_changes(const GxCsr *csr)
{
	for (const GxCsrSource *source = csr->sources; source < csr->sources + csr->nsources; source++)
		if (gx_source_has_changes(csr, source))
			return true;
	return false;
}

void
gx_csr_expect_copy(const GxCsr *csr)
{
	if (csr->job->tentative && csr->rows > TENTATIVE_ROWS && gx_csr_has_changes(csr))
		gx_fail(GX_ERROR_SLOW, "the changes are too much work for a CPU");
}

static GxCsr *
finish_opening(GxCsr *csr)
{
	csr->base_key = name_sources(csr, GX_BASE, false);
	for (int tier = gx_csr_has_changes(csr) ? GX_BASE : csr->ntiers; tier < csr->ntiers; tier++)
		csr->tier_keys[tier] = name_sources(csr, tier, true);
	gx_csr_number_vertices(csr);
	return csr;
}

GxCsr *
gx_csr_open(GxJob *job, const GxGraphRequest *request, GxCsrDevice *device)
{
	const GxRelation *relations = GX_SPAN(GxRelation, request, request->relations);
	GxCsr *csr = GX_NEW_ZERO(GxCsr, 1);

	csr->job = job;
	csr->request = request;
	csr->device = device;
	if (!gx_csr_sieve(csr))
		return NULL;
	for (uint32_t r = 0; r < request->relations.count; r++)
		for (uint32_t p = 0; p < relations[r].parts.count; p++)
			add_sources(csr, r, relations[r].vertices != 0,
						GX_SPAN(GxRelationPart, request, relations[r].parts) + p);
	for (uint32_t e = 0; e < request->edges.count; e++)
		csr->counts_rows |=
			(GX_SPAN(GxPatternEdge, request, request->edges)[e].flags & GX_EDGE_MULTIPLIES) != 0;
	choose_tiers(csr);
	return finish_opening(csr);
}

/* The same graph with every segment in its base, and so with other vertex numbers. */
GxCsr *
gx_csr_rebase(const GxCsr *old)
{
	GxCsr *csr = GX_NEW(GxCsr, 1);

	*csr = *old;
	csr->sources = GX_NEW(GxCsrSource, old->nsources);
	for (int i = 0; i < old->nsources; i++)
	{
		csr->sources[i] = old->sources[i];
		csr->sources[i].tier = GX_BASE;
	}
	csr->ntiers = GX_BASE + 1;
	csr->changes = NULL;
	csr->host = NULL;
	return finish_opening(csr);
}

GxCsr *
gx_csr_on_cpu(GxCsr *csr, bool only_if_open)
{
	GxCsr *host;

	if (!csr->device->gpu)
		return csr;
	if (csr->host != NULL)
		return csr->host;
	host = GX_NEW(GxCsr, 1);
	*host = *csr;
	host->device = gx_csr_cpu();
	if (only_if_open && !gx_csr_is_numbered(host, name_sources(host, GX_BASE, false)))
		return NULL;
	return csr->host = finish_opening(host);
}

/* The segments of one partition come in a row, and share their mask. */
const GxPageMask *const *
gx_csr_share_masks(GxCsr *csr)
{
	const GxPageMask **shared = GX_NEW_ZERO(const GxPageMask *, csr->nsources);
	const GxPageMask **by_tier = GX_NEW(const GxPageMask *, csr->nsources);
	int count = 0;

	for (int i = 0, last = -1; i < csr->nsources; i++)
		if (csr->sources[i].mask != NULL)
		{
			shared[i] = last >= 0 && csr->sources[last].mask == csr->sources[i].mask
							? shared[last]
							: csr->device->share_mask(csr, &csr->sources[i]);
			last = i;
		}
	for (int tier = GX_BASE; tier < csr->ntiers; tier++)
		for (int i = 0; i < csr->nsources; i++)
			if (csr->sources[i].tier == tier)
				by_tier[count++] = shared[i];
	return csr->device->share(csr->device, by_tier, count * sizeof(*by_tier));
}

GxCsr *
gx_csr_base(const GxCsr *whole)
{
	GxCsr *csr = GX_NEW(GxCsr, 1);

	*csr = *whole;
	csr->base_only = true;
	return csr;
}

/* Runs a step over a source's rows. scan is the first member of its arguments. */
void
gx_csr_scan(GxCsr *csr, const GxCsrSource *source, GxCsrStep step, GxRowScan *scan)
{
	GxCsrDevice *device = csr->device;
	size_t mark = device->mark(device);
	GxOpenRows rows;

	if (source->rows == 0)
		return;
	rows = device->open_rows(csr, source);
	scan->vertices = source->vertices;
	scan->bipartite = (csr->request->flags & GX_GRAPH_BIPARTITE) != 0;
	for (uint32_t first = 0, count; first < source->rows; first += count)
	{
		count = scan->sorter != NULL ? gx_sorter_make_room(scan) : source->rows;
		count = GX_MIN(count, source->rows - first);
		scan->first = first;
		device->run_rows(device, &rows, step, scan, count);
	}
	device->release(device, mark);
}

/* Waits for the scans, and fails if they met damage. */
GxScanOutcome
gx_csr_outcome(GxCsrDevice *device, const GxRowScan *scan)
{
	GxScanOutcome outcome;

	device->fetch(device, &outcome, scan->outcome, sizeof(outcome));
	if (outcome.damaged > 0)
		gx_fail(GX_ERROR_CORRUPT, "a graph segment has ids outside its bounds");
	return outcome;
}
