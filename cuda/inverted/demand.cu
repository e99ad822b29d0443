/*
 * demand.cu
 *	  Works out, on the host, what a request will read of a segment that is streamed.
 *
 * Its lists are known exactly. The reads of the rows' values are estimates, for placement alone.
 */
#include "core/hash.h"
#include "core/inverted/inputs.h"
#include "inverted/gather.cuh"

#define SECTOR 32 /* the least that a read brings across the bus */
#define LOOKUP_GRAIN 512

/* Ranking scores about one posting in this many. */
#define PRUNING 8

/* It identifies this many rows for each that it returns, and more the more blocks a search has. */
#define RUNNERS_UP(queries) (8 + 500 / sqrt(queries))

/* How many times over each window's seeking reads the lists of a prefix. */
#define PREFIX_READS 16

struct SoughtTerm
{
	const GxInvRequest *request;
	const uint32_t *distinct;
	const GxInvTerm *term;
};

static inline bool
is_term(const void *arg, uint32_t number)
{
	const SoughtTerm *sought = (const SoughtTerm *) arg;
	const GxInvRequest *request = sought->request;
	const GxInvTerm *known = &request->terms[sought->distinct[number]];

	return known->column == sought->term->column &&
		   gx_inv_text_compare(gx_inv_request_text(request, known->text),
							   gx_inv_request_text(request, sought->term->text)) == 0;
}

GxInvDistinct
gx_inv_distinct_terms(GxUpload *upload, const GxInvRequest *request)
{
	GxInvDistinct distinct = {0, GX_NEW(uint32_t, request->nterms),
							  GX_NEW_ZERO(uint32_t, request->nterms)};
	uint32_t *numbers = gx_upload_room(upload, request->nterms, &distinct.uploaded);
	GxCuckoo hashing = {nullptr, nullptr, (uintptr_t) numbers, UINT32_MAX};
	GxHashTable table = {};

	gx_hash_grow(&table);
	for (uint32_t t = 0; t < request->nterms; t++)
	{
		const GxInvTerm *term = &request->terms[t];
		SoughtTerm sought = {request, distinct.terms, term};
		uint32_t hash =
			gx_cuckoo_home(&hashing, {request->bytes + term->text.offset, term->text.size}).first;
		uint32_t number;

		if (!gx_hash_find(&table, hash, is_term, &sought, &number))
			distinct.terms[distinct.count++] = t;
		numbers[t] = number;
		distinct.uses[number]++;
	}
	gx_free(table.slots);
	return distinct;
}

static void
look_up_terms(void *arg, uint64_t begin, uint64_t end, int thread)
{
	GxInvDemand *demand = (GxInvDemand *) arg;

	for (uint64_t d = begin; d < end; d++)
	{
		const GxInvTerm *term = &demand->request->terms[demand->distinct->terms[d]];

		demand->entries[d] = gx_inv_lookup(demand->reader, term->column,
										   gx_inv_request_text(demand->request, term->text));
	}
}

/* Where a list's blocks lie. */
static GxInvRange
list_extent(const GxInvReader *reader, GxInvEntry entry)
{
	if (entry.rows == 0)
		return {};
	if (entry.rows <= GX_INV_BLOCK_ROWS)
		return {gx_inv_shape(entry.place).offset, gx_inv_block_end(entry.place)};

	const GxInvBlock *blocks = gx_inv_host_blocks(reader, entry);

	return {gx_inv_shape(blocks[0].place).offset,
			gx_inv_block_end(blocks[gx_inv_list_blocks(entry.rows) - 1].place)};
}

static void
use_array(GxInvDemand *demand, const GxInvArray *array, double reads)
{
	uint32_t i = 0;

	while (i < demand->narrays && demand->arrays[i].array != array)
		i++;
	if (i == demand->narrays)
		demand->arrays[demand->narrays++] = {array, 0};
	demand->arrays[i].reads += reads;
}

static void
use_stored(GxInvDemand *demand, uint32_t column, double reads)
{
	use_array(demand, &demand->reader->columns[column].stored_ends, reads);
	demand->stored_reads[column] += reads;
}

/* matches is about how many rows the query's terms lead to. */
static void
use_query_arrays(GxInvDemand *demand, const GxInvQuery *query, double matches)
{
	const GxInvRequest *request = demand->request;
	const GxInvReader *reader = demand->reader;
	uint32_t output = request->header.output;
	double returned = output == GX_INV_COUNT || output == GX_INV_GROUPS ? 0 : (double) query->limit;

	if (query->nterms == 0 || query->nprobes > 0 || output == GX_INV_NEAREST)
		matches = reader->segment->rows;
	returned =
		fmin(returned * (gx_inv_is_ranked(output) ? RUNNERS_UP(request->nqueries) : 1), matches);
	for (uint32_t f = 0; f < gx_inv_filter_places(query); f++)
		use_array(demand, gx_inv_filter_array(reader, &request->filters[query->first_filter + f]),
				  matches);
	for (uint32_t i = 0; i < query->ninputs; i++)
		if (request->inputs[query->first_input + i].kind != GX_INV_INPUT_SCORE)
			use_array(demand, gx_inv_input_array(reader, &request->inputs[query->first_input + i]),
					  matches);
	for (uint32_t p = 0; p < query->nparts; p++)
		use_array(demand, &reader->columns[request->parts[query->first_part + p].column].values,
				  matches / PRUNING);
	for (const GxInvNode *node = request->nodes + query->first_node;
		 node < request->nodes + query->first_node + query->nnodes; node++)
	{
		if (node->op == GX_INV_WITHIN)
			use_array(demand, &reader->columns[node->column].values, reader->segment->rows);
		if (node->op == GX_INV_LIKE)
			use_stored(demand, node->column, matches / PRUNING);
	}
	if (output == GX_INV_NEAREST)
		use_stored(demand, request->parts[query->first_part].column, matches / PRUNING);
	for (uint32_t i = 0; i < request->ngroup_inputs; i++)
		if (request->group_inputs[i].origin != GX_INV_FROM_EXPRESSION)
			use_array(demand, gx_inv_group_array(reader, &request->group_inputs[i]), matches);
	use_array(demand, &reader->directory->tids,
			  !gx_inv_is_ranked(output) && request->mask != nullptr ? matches : returned);
	if ((request->header.flags & GX_INV_WANT_IDS) != 0)
		use_array(demand, &reader->directory->ids, returned);
}

static void
use_arrays(GxInvDemand *demand, double postings)
{
	const GxInvRequest *request = demand->request;
	const GxInvDirectory *directory = demand->reader->directory;
	size_t most = 3; /* the TIDs, the ids, and the elements that no row has */

	for (uint32_t c = 0; c < directory->ncolumns; c++)
		most += 2 + demand->reader->columns[c].nelements;
	demand->arrays = GX_NEW(GxInvArrayUse, most);
	if (request->header.output == GX_INV_POSTINGS)
	{
		use_array(demand, &directory->tids, postings);
		use_array(demand, &directory->ids, postings);
		return;
	}
	for (uint32_t q = 0; q < request->nqueries; q++)
		use_query_arrays(demand, &request->queries[q], postings / request->nqueries);
}

static uint64_t
stored_size(const GxInvColumn *column)
{
	return column->kind == GX_INV_STORED ? column->stored_ends.base + column->stored_ends.max_code
										 : 0;
}

GxInvDemand
gx_inv_demand(const GxInvRequest *request, const GxInvReader *reader, const GxInvDistinct *distinct)
{
	GxInvDemand demand = {request, reader, distinct, GX_NEW(GxInvEntry, distinct->count)};
	double postings = 0;

	gx_parallel_for(distinct->count, LOOKUP_GRAIN, look_up_terms, &demand);
	for (uint32_t d = 0; d < distinct->count; d++)
	{
		GxInvRange extent = list_extent(reader, demand.entries[d]);

		demand.bytes += extent.high - extent.low +
						demand.entries[d].rows / GX_INV_BLOCK_ROWS * sizeof(GxInvBlock);
		postings += (double) demand.entries[d].rows * distinct->uses[d];
	}
	use_arrays(&demand, postings);
	for (uint32_t i = 0; i < demand.narrays; i++)
		demand.bytes += (uint64_t) fmin(
			demand.arrays[i].reads * SECTOR,
			(double) gx_inv_array_size(demand.arrays[i].array, reader->segment->rows));
	for (uint32_t c = 0; c < reader->directory->ncolumns; c++)
		demand.bytes += (uint64_t) fmin(demand.stored_reads[c] * SECTOR,
										(double) stored_size(&reader->columns[c]));
	return demand;
}

uint64_t *
gx_inv_new_activity(const GxInvReader *reader)
{
	return GX_NEW_ZERO(uint64_t,
					   (reader->segment->data.size + GX_BLOB_SLACK) / GX_PARTITION_SIZE + 1);
}

/* Shares reads out among the partitions that a range of bytes lies in. */
static void
spread_activity(uint64_t *active, uint64_t begin, uint64_t end, double reads)
{
	for (uint64_t at = begin, next; at < end; at = next)
	{
		next = GX_MIN((at | (GX_PARTITION_SIZE - 1)) + 1, end);
		active[at >> GX_PARTITION_SHIFT] +=
			(uint64_t) (reads * (double) (next - at) / (double) (end - begin));
	}
}

/* The lists of a prefix lie together, each group of them before its entries. */
static void
add_prefix_activity(const GxInvDemand *demand, const GxInvTerm *term, uint64_t *active)
{
	const GxInvReader *reader = demand->reader;
	GxInvPattern pattern = gx_inv_term_pattern(demand->request, term);
	GxInvSpan span = gx_inv_find(
		reader, term->column,
		term->kind == GX_INV_PREFIX ? pattern.text : gx_inv_pattern_typed(&pattern), true);
	auto group_offset = [&](uint32_t group)
	{
		return (uint64_t) ((const uint8_t *) gx_inv_group(reader, term->column, group) -
						   reader->segment->data.bytes);
	};

	if (span.count == 0)
		return;

	uint32_t first = span.first / GX_INV_GROUP_TERMS;
	uint64_t begin = first == 0 ? 0 : group_offset(first - 1);
	uint64_t end = group_offset((span.first + span.count - 1) / GX_INV_GROUP_TERMS) + 1;
	uint64_t table = reader->columns[term->column].groups +
					 8 * ((uint64_t) gx_inv_column_groups(&reader->columns[term->column]) + first);

	spread_activity(active, begin, end, (double) (end - begin) * PREFIX_READS);
	spread_activity(active, table, table + 1,
					(double) reader->segment->rows / GX_INV_WARP_ROWS * SECTOR);
}

void
gx_inv_add_activity(const GxInvDemand *demand, const GxInvSlice *slice, uint64_t *active)
{
	double share = (double) (slice->end_row - slice->first_row) / demand->reader->segment->rows;

	for (const GxInvArrayUse *use = demand->arrays; use < demand->arrays + demand->narrays; use++)
		spread_activity(active,
						use->array->offset + gx_inv_array_size(use->array, slice->first_row),
						use->array->offset + gx_inv_array_size(use->array, slice->end_row),
						use->reads * share * SECTOR);
	for (uint32_t c = 0; c < demand->reader->directory->ncolumns; c++)
	{
		const GxInvColumn *column = &demand->reader->columns[c];
		double row_size = (double) stored_size(column) / demand->reader->segment->rows;

		spread_activity(active, column->stored + (uint64_t) (row_size * slice->first_row),
						column->stored + (uint64_t) (row_size * slice->end_row),
						demand->stored_reads[c] * share * fmax(row_size, SECTOR));
	}
	for (uint32_t t = 0; t < demand->request->nterms; t++)
		if (demand->request->terms[t].kind == GX_INV_PREFIX ||
			demand->request->terms[t].kind == GX_INV_SPELLING_PREFIX)
			add_prefix_activity(demand, &demand->request->terms[t], active);
}

void
gx_inv_add_list_activity(const GxInvDemand *demand, uint64_t *active)
{
	for (uint32_t d = 0; d < demand->distinct->count; d++)
	{
		GxInvRange extent = list_extent(demand->reader, demand->entries[d]);

		spread_activity(active, extent.low, extent.high,
						(double) (extent.high - extent.low + SECTOR));
	}
}
