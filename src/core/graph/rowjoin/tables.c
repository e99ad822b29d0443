/*
 * tables.c
 *	  Groups a relation's segments into runs, so that a write replaces only the smallest.
 */
#include "core/graph/rowjoin/tables.h"

/* The first run leaves out at most this fraction of the rows. */
#define SMALL_SHARE 8

/* Microseconds for each row of a column or a list. */
#define ROW_BUILD_TIME 0.02
#define SHORT_LIVED_ROWS 8192

/* The later ones take the segments below these sizes. The last is made anew for each job. */
static const uint32_t run_limits[GX_ROW_MAX_RUNS] = {UINT32_MAX, UINT32_MAX, 1 << 16, 1 << 11, 64};

static uint32_t
rows_of(const GxHostTables *tables, const GxRunMember *member)
{
	return tables->job->segments[member->segment].rows;
}

static GxRunMember *
list_members(const GxHostTables *tables, const GxRelation *relation, uint32_t *count)
{
	const GxJob *job = tables->job;
	const GxRelationPart *parts = GX_SPAN(GxRelationPart, job->request, relation->parts);
	GxRunMember *members = NULL;

	*count = 0;
	for (uint32_t part = 0; part < relation->parts.count; part++)
	{
		GxSpan packed = parts[part].mask;
		const GxPageMask *mask =
			gx_page_mask_unpack(job, GX_SPAN(uint8_t, job->request, packed), packed.count);

		members = gx_realloc(members, (*count + parts[part].nsegments) * sizeof(GxRunMember));
		for (uint32_t i = 0; i < parts[part].nsegments; i++)
		{
			int segment = (int) (parts[part].first_segment + i);
			bool hides = tables->keys.readers[segment].footer.last_page >= mask->clear_blocks;

			members[(*count)++] =
				(GxRunMember){segment, part, parts[part].reversed != 0, hides ? mask : NULL};
		}
	}
	if (*count > UINT16_MAX || relation->parts.count > UINT16_MAX)
		gx_fail(GX_ERROR_LIMIT, "a join can read at most %u segments of a table", UINT16_MAX);
	return members;
}

/* The least power of two such that the segments below it are small beside the others. */
static uint32_t
base_size(const GxHostTables *tables, const GxRunMember *members, uint32_t count)
{
	uint64_t by_width[33] = {0};
	uint64_t small = 0, base = 0;
	int width = 32;

	for (uint32_t i = 0; i < count; i++)
	{
		by_width[gx_bit_width(rows_of(tables, &members[i]))] += rows_of(tables, &members[i]);
		small += rows_of(tables, &members[i]);
	}
	if (small > GX_CSR_MAX_ROWS)
		gx_fail(GX_ERROR_LIMIT, "a join can read at most %u rows of a table", GX_CSR_MAX_ROWS);
	for (; small > base / SMALL_SHARE; width--)
	{
		base += by_width[width];
		small -= by_width[width];
	}
	return (uint32_t) ((uint64_t) 1 << width);
}

/* The keys of its strings depend on the dictionaries up to its last. */
static void
name_run(const GxHostTables *tables, GxHostRun *run)
{
	const GxGraphKeys *keys = &tables->keys;
	GxId *ids = GX_NEW(GxId, run->nmembers + keys->count);
	int last = -1;

	run->key = (GxDerivedKey){"", ids, .detail = {run->nmembers}};
	for (const GxRunMember *member = run->members; member < run->members + run->nmembers; member++)
	{
		ids[run->key.nfrom++] = tables->job->segments[member->segment].data.id;
		run->key.detail = gx_id_extend(run->key.detail, member->reversed);
		if (keys->readers[member->segment].footer.strings > 0 &&
			(last < 0 || keys->start[member->segment] > keys->start[last]))
			last = member->segment;
	}
	if (last >= 0)
		run->key.nfrom += gx_graph_keys_origins(keys, last, ids + run->key.nfrom);
}

static void
open_relation(const GxHostTables *tables, const GxRelation *relation, GxHostTable *table)
{
	uint32_t count;
	GxRunMember *members = list_members(tables, relation, &count);
	uint32_t base = base_size(tables, members, count);

	for (int size = 0; size < GX_ROW_MAX_RUNS; size++)
	{
		GxHostRun *run = &table->runs[table->nruns];
		uint32_t most = size == 0 ? UINT32_MAX : GX_MIN(base, run_limits[size]);
		uint32_t least = size + 1 == GX_ROW_MAX_RUNS ? 0 : GX_MIN(base, run_limits[size + 1]);

		run->is_later = size > 0;
		run->members = GX_NEW(GxRunMember, count);
		for (uint32_t i = 0; i < count; i++)
			if (rows_of(tables, &members[i]) >= least && rows_of(tables, &members[i]) < most)
			{
				run->members[run->nmembers++] = members[i];
				run->rows += rows_of(tables, &members[i]);
			}
		if (run->rows > 0 && size + 1 < GX_ROW_MAX_RUNS)
			name_run(tables, run);
		table->rows += run->rows;
		table->nruns += run->rows > 0 || size == 0;
	}
}

void
gx_row_tables_open(GxHostTables *tables, GxJob *job, const GxRowJoin *join)
{
	const GxGraphRequest *request = job->request;
	const GxRowTableRef *refs = GX_SPAN(GxRowTableRef, request, join->tables);

	tables->job = job;
	gx_graph_keys_open(&tables->keys, job->segments, job->nsegments);
	for (uint32_t i = 0; i < join->tables.count; i++)
	{
		uint32_t twin = 0;
		GxHostTable *table;

		while (refs[twin].given != refs[i].given || refs[twin].source != refs[i].source)
			twin++;
		table = tables->tables[i] = twin < i ? tables->tables[twin] : GX_NEW_ZERO(GxHostTable, 1);
		if (twin == i && refs[i].given)
		{
			table->runs->given = GX_SPAN(GxGivenRows, request, join->given) + refs[i].source;
			table->rows = table->runs->rows = table->runs->given->rows;
			table->nruns = 1;
		}
		else if (twin == i)
			open_relation(tables, GX_SPAN(GxRelation, request, request->relations) + refs[i].source,
						  table);
	}
}

void *
gx_row_derive(GxHostTables *tables, GxDerivedKey key, double cost, GxDeriveBody body, void *arg)
{
	GxJob *job = tables->job;
	void *found;

	key.only_if_ready = job->patience > 0;
	if ((found = gx_derive(job, &key, body, arg)) != NULL)
		return found;
	if ((tables->building += cost) > job->patience)
		gx_fail(GX_ERROR_COLD, "the join's lists are not built");
	key.only_if_ready = false;
	return gx_derive(job, &key, body, arg);
}

const void *
gx_run_derive(GxHostTables *tables, const GxHostRun *run, GxDerivedKey *key, const char *kind,
			  uint64_t detail, GxDeriveBody body, void *arg)
{
	*key = run->key;
	if (key->kind == NULL)
		return body(NULL, arg);
	key->kind = kind;
	key->detail = gx_id_extend(key->detail, detail);

	/* A small run beside others changes with every few writes, so building it aside is in vain. */
	return gx_row_derive(
		tables, *key,
		run->is_later && run->rows < SHORT_LIVED_ROWS ? 0 : run->rows * ROW_BUILD_TIME, body, arg);
}

void *
gx_run_alloc(GxDerived *into, size_t size)
{
	return into != NULL ? gx_derived_alloc(into, size) : gx_alloc_zero(size);
}

typedef struct Burial
{
	const GxJob *job;
	const GxHostRun *run;
} Burial;

static void *
join_tombstones(GxDerived *into, void *arg)
{
	const Burial *work = arg;
	uint64_t *all = gx_run_alloc(into, GX_BITMAP_WORDS(work->run->rows) * sizeof(uint64_t));
	uint64_t first = 0;

	for (uint32_t i = 0; i < work->run->nmembers; i++)
	{
		const GxSegment *segment = &work->job->segments[work->run->members[i].segment];
		const uint64_t *dead = gx_segment_dead(segment);

		for (uint64_t word = 0; dead != NULL && word < GX_BITMAP_WORDS(segment->rows); word++)
			for (uint64_t bits = dead[word]; bits != 0; bits &= bits - 1)
				gx_bit_set(all, first + GX_MIN(word * 64 + gx_lowest_bit(bits), segment->rows - 1));
		first += segment->rows;
	}
	return all;
}

GxRowBlock
gx_run_dead(GxHostTables *tables, const GxHostRun *run)
{
	GxId *ids = GX_NEW(GxId, 2 * run->nmembers);
	GxHostRun named = {.key = {run->key.kind, ids}}; /* without rows, as it is quick to build */
	Burial work = {tables->job, run};
	GxRowBlock block = {.size = GX_BITMAP_WORDS(run->rows) * sizeof(uint64_t)};

	for (uint32_t i = 0; i < run->nmembers; i++)
	{
		const GxSegment *segment = &tables->job->segments[run->members[i].segment];

		ids[named.key.nfrom++] = segment->data.id;
		if (segment->dead > 0)
			ids[named.key.nfrom++] = segment->tombstones.id;
	}
	if ((uint32_t) named.key.nfrom == run->nmembers)
		return (GxRowBlock){NULL};
	block.bytes = gx_run_derive(tables, &named, &block.key, "dead rows", 0, join_tombstones, &work);
	return block;
}
