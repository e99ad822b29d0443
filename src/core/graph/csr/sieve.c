/*
 * sieve.c
 *	  Applies the policies of a request's parts to their stored rows.
 *
 * What a policy says of a stored row never changes. So it is tested once for each segment, and the
 * rows that fail count as dead ones, which every method knows how to leave out.
 */
#include "core/graph/csr/sieve.h"

#include "core/graph/csr/device.h"
#include "core/graph/csr/weights.h"

#define BLOCKS_PER_PIECE 256

/* The copies under all policies together are about as large as so many of the whole graph. */
#define WHOLE_COPIES 4

typedef struct Sieve
{
	uint32_t dead;
	uint32_t undecided;
	uint64_t *tombstones;
} Sieve;

typedef struct Sieving
{
	GxCsr *csr;
	int segment;
	const GxEdgeCondition *policy;
	const GxInstruction *code;
	GxGraphRows rows;
	const uint64_t *dead;
	Sieve *sieve;
} Sieving;

/* A block's rows fill whole words of the bitmap, so threads share none. */
static void
sieve_blocks(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Sieving *work = arg;
	uint32_t last = (uint32_t) GX_MIN(end * GX_GRAPH_BLOCK_ROWS, work->rows.footer.rows);
	int included = gx_last_included(work->policy);
	uint32_t dead = 0;
	uint32_t undecided = 0;

	for (uint64_t block = begin; block < end && included >= 0; block++)
		gx_graph_included_block(&work->csr->keys.readers[work->segment], (uint32_t) block,
								included);
	for (uint32_t number = (uint32_t) begin * GX_GRAPH_BLOCK_ROWS; number < last; number++)
	{
		GxGraphRow row = gx_graph_row(&work->rows, number);
		GxInterval value = work->dead != NULL && gx_bit_test(work->dead, number)
							   ? gx_exactly(0)
							   : gx_row_test(work->policy, work->code, &work->rows, number, &row);

		if (gx_may_be_true(value))
			undecided += !gx_is_certain(value);
		else
		{
			gx_bit_set(work->sieve->tombstones, number);
			dead++;
		}
	}
	gx_atomic_add(&work->sieve->dead, dead);
	gx_atomic_add(&work->sieve->undecided, undecided);
}

static void *
build_sieve(GxDerived *into, void *arg)
{
	Sieving *work = arg;
	GxCsr *csr = work->csr;

	work->rows = gx_graph_rows(csr->job, &csr->keys, work->segment);
	work->dead = gx_segment_dead(&csr->job->segments[work->segment]);
	work->sieve = gx_derived_alloc(into, sizeof(Sieve));
	work->sieve->tombstones = gx_derived_alloc(
		into, GX_BITMAP_WORDS(work->rows.footer.rows) * sizeof(uint64_t) + GX_BLOB_SLACK);
	gx_parallel_for(GX_CEIL_DIV(work->rows.footer.rows, GX_GRAPH_BLOCK_ROWS), BLOCKS_PER_PIECE,
					sieve_blocks, work);
	return work->sieve;
}

/* A policy may read the clock, so its name is a variant, and the sieve goes once it is idle. */
static bool
sieve_segment(Sieving *work, GxId name, GxSegment *segment)
{
	GxCsr *csr = work->csr;
	GxId *ids = GX_NEW(GxId, csr->keys.count + 1);
	GxDerivedKey key = {"policy", ids, gx_graph_keys_origins(&csr->keys, work->segment, ids), name};
	const Sieve *sieve;

	if (csr->keys.readers[work->segment].footer.included.count <= gx_last_included(work->policy))
		return false;
	if (segment->dead > 0)
		ids[key.nfrom++] = segment->tombstones.id;
	sieve = gx_derive(csr->job, &key, build_sieve, work);
	segment->dead = sieve->dead;

	/* What is derived from these tombstones names the sieve as its source, and goes with it. */
	segment->tombstones =
		(GxBlob){gx_derived_id(&key), GX_BITMAP_WORDS(segment->rows) * sizeof(uint64_t),
				 (const uint8_t *) sieve->tombstones};
	return sieve->undecided == 0;
}

static bool
sieve_part(GxCsr *csr, const GxRelationPart *part, GxSegment *segments)
{
	Sieving work = {csr, .policy = GX_SPAN(GxEdgeCondition, csr->request, part->policy)};
	GxId name;

	work.code = GX_SPAN(GxInstruction, csr->request, work.policy->code);
	name = gx_name_condition(csr, work.policy);
	csr->policies = gx_id_join(csr->policies, name);
	for (uint32_t i = 0; i < part->nsegments; i++)
	{
		work.segment = (int) (part->first_segment + i);
		segments[work.segment] = csr->job->segments[work.segment];
		if (!sieve_segment(&work, name, &segments[work.segment]))
			return false;
	}
	return true;
}

bool
gx_csr_sieve(GxCsr *csr)
{
	const GxGraphRequest *request = csr->request;
	const GxRelation *relations = GX_SPAN(GxRelation, request, request->relations);
	GxSegment *segments = NULL;

	csr->segments = csr->job->segments;
	gx_graph_keys_open(&csr->keys, csr->segments, csr->job->nsegments);
	for (uint32_t r = 0; r < request->relations.count; r++)
		for (uint32_t p = 0; p < relations[r].parts.count; p++)
		{
			const GxRelationPart *part = GX_SPAN(GxRelationPart, request, relations[r].parts) + p;

			if (part->policy.count == 0)
				continue;
			if (segments == NULL)
				csr->segments = segments = memcpy(GX_NEW(GxSegment, csr->keys.count), csr->segments,
												  csr->keys.count * sizeof(GxSegment));
			if (!sieve_part(csr, part, segments))
				return false;
		}
	for (int i = 0; i < csr->keys.count; i++)
		csr->keys.readers[i].segment = &csr->segments[i];
	return true;
}

uint64_t
gx_csr_policy_slot(const GxCsr *csr)
{
	uint64_t whole = 1 + (uint64_t) csr->vertices.base.count;
	uint64_t kept = whole;

	if (gx_id_equal(csr->policies, (GxId){0, 0}))
		return 0;
	for (int i = 0; i < csr->keys.count; i++)
	{
		whole += csr->segments[i].rows;
		kept += csr->segments[i].rows - csr->segments[i].dead;
	}

	/* A power of two, so that writes seldom move a policy to another place. */
	return 1 + csr->policies.low % ((uint64_t) WHOLE_COPIES << gx_bit_width(whole / kept / 2));
}
