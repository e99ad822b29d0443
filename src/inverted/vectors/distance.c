/*
 * distance.c
 *	  Writes searches that return rows in the order of their distance from a vector.
 */
#include "postgres.h"

#include "inverted/vectors/array.h"
#include "inverted/vectors/distance.h"

/* Whether some row of a column may have a vector's length, or none has a vector. */
typedef struct LengthSearch
{
	int column;
	uint64 length;
	bool fits;
} LengthSearch;

static void
find_length(const GxView *view, void *arg)
{
	LengthSearch *search = arg;
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);
	bool empty = true;

	search->fits = false;
	for (int i = 0; i < view->nsegments; i++)
	{
		const GxInvArray *lengths = &readers[i].columns[search->column].values;

		empty &= lengths->present == 0;
		search->fits |= search->length - lengths->base <= lengths->max_code;
	}
	search->fits |= empty;
}

bool
gx_distance_ranks(GxSearcher *searcher, int number, Datum needle)
{
	const GxColumn *column = &searcher->description->columns[number];
	const GxVectorClass *class = gx_vector_class(column);
	GxStoredVector vector = gx_vector_to_stored(class, needle);
	LengthSearch search = {number, vector.dimensions, true};

	if (!class->is_array)
		return (int32) vector.dimensions == column->typmod;

	/* The lengths in the index would tell of the rows that a policy hides. */
	if (searcher->policy == NULL)
		gx_searcher_read(searcher, find_length, &search);
	return search.fits && vector.dimensions <= GX_VEC_MAX_ELEMENTS &&
		   gx_vector_is_valid(
			   (GxVector){(const float *) vector.bytes.bytes, (int) vector.dimensions});
}

static GxVecSpace
space_of(const GxColumn *column, GxVecMetric metric, uint32 dimensions, bool nan_first)
{
	const GxVectorClass *class = gx_vector_class(column);

	return (GxVecSpace){dimensions, (uint8) column->number, class->type, metric,
						class->is_array ? GX_VEC_NAN_AS_NULL
						: nan_first		? GX_VEC_NAN_FIRST
										: GX_VEC_NAN_LAST};
}

void
gx_distance_write(GxInvWriter *writer, const GxColumn *column, GxVecMetric metric, Datum needle,
				  bool nan_first)
{
	GxStoredVector vector = gx_vector_to_stored(gx_vector_class(column), needle);

	memcpy(gx_vec_write_needle(writer, space_of(column, metric, vector.dimensions, nan_first),
							   vector.bytes.size),
		   vector.bytes.bytes, vector.bytes.size);
}

bool
gx_distance_write_any(GxInvWriter *writer, const GxView *view, const GxColumn *column)
{
	const GxInvReader *readers = gx_inv_open(view->segments, view->nsegments);

	for (const GxInvReader *reader = readers; reader < readers + view->nsegments; reader++)
	{
		const GxInvArray *lengths = &reader->columns[column->number].values;

		for (uint32 row = 0; row < reader->segment->rows && lengths->present > 0; row++)
		{
			GxVecSpace space = space_of(column, gx_vector_class(column)->metric,
										(uint32) gx_inv_value(reader, lengths, row), false);

			if (space.dimensions == 0 || !gx_vec_read(reader, space, row).present)
				continue;
			gx_vec_copy(reader, space, row,
						gx_vec_write_needle(writer, space, gx_vec_size(reader, space, row)));
			return true;
		}
	}
	return false;
}
