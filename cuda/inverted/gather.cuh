/*
 * gather.cuh
 *	  What a request reads of a segment that does not lie whole on the device.
 */
#ifndef GX_INVERTED_GATHER_CUH
#define GX_INVERTED_GATHER_CUH

#include "inverted/batch.cuh"

/* A request's terms without repeats. */
struct GxInvDistinct
{
	uint32_t count;
	uint32_t *terms;		  /* for each, one of the request's terms */
	uint32_t *uses;			  /* and how many of those it stands for */
	const uint32_t *uploaded; /* for each of the request's terms, its number here */
};

/* An array with a value for each row, and how many times it will be read in the whole segment. */
struct GxInvArrayUse
{
	const GxInvArray *array;
	double reads;
};

struct GxInvDemand
{
	const GxInvRequest *request;
	const GxInvReader *reader;
	const GxInvDistinct *distinct;
	GxInvEntry *entries; /* of the distinct terms */
	GxInvArrayUse *arrays;
	uint32_t narrays;
	double stored_reads[GX_INV_MAX_COLUMNS];
	uint64_t bytes; /* about how many different ones it reads */
};

/* What is left of the scratch that was set aside for gathered lists. */
struct GxInvArea
{
	uint8_t *bytes;
	size_t size;
};

/* demand.cu */
GxInvDistinct gx_inv_distinct_terms(GxUpload *upload, const GxInvRequest *request);
GxInvDemand gx_inv_demand(const GxInvRequest *request, const GxInvReader *reader,
						  const GxInvDistinct *distinct);

/* The bytes read of each of a segment's partitions, for gx_paged_prepare: none so far. */
uint64_t *gx_inv_new_activity(const GxInvReader *reader);

/* Adds what a slice's searches read in place: the values of rows, and the lists of prefixes. */
void gx_inv_add_activity(const GxInvDemand *demand, const GxInvSlice *slice, uint64_t *active);

/* Adds one reading of every list. */
void gx_inv_add_list_activity(const GxInvDemand *demand, uint64_t *active);

/*
 * gather.cu: places the partitions for the next slice of a pass, copies the slice's part of each
 * list into the area or else other scratch, and adds the slice.
 */
GxInvDeviceSegment gx_inv_gather(GxUpload *upload, GxInvPass *pass, const GxInvDemand *demand,
								 GxInvArea *area);

/* A list's skip table, on the host. The segment was checked when it was loaded. */
static inline const GxInvBlock *
gx_inv_host_blocks(const GxInvReader *reader, GxInvEntry entry)
{
	return (const GxInvBlock *) (reader->segment->data.bytes + entry.place);
}

/* Where a block's rows and planes end. */
static inline uint64_t
gx_inv_block_end(uint64_t place)
{
	GxInvShape shape = gx_inv_shape(place);

	return shape.offset + gx_inv_block_size(&shape);
}

#endif
