/*
 * signature.c
 *	  Locality-sensitive signatures of vectors and sets, for gpu_position_ops.
 *
 * Indexes store these values, so they may never change. They use integer mixing and IEEE
 * arithmetic in a fixed order, which give the same bits on every platform.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "inverted/analysis/lexicon.h"
#include "inverted/class/value.h"
#include "inverted/field.h"
#include "inverted/vectors/array.h"

#define MAX_BITS 16
#define MAX_SHINGLE_WORDS 64

/* Entries of the matrix of directions: 256 MB. */
#define MAX_MATRIX ((size_t) 1 << 26)

/* Projections that are summed side by side, in vector registers. */
#define SLOTS 16

#define GOLDEN_RATIO UINT64CONST(0x9E3779B97F4A7C15)

/* Random directions, kept for a call site. */
typedef struct Directions
{
	int32 seed;
	int ndimensions;
	int count;
	float entries[FLEXIBLE_ARRAY_MEMBER]; /* by group of SLOTS, then dimension, then slot */
} Directions;

static int32
read_count(int32 value, int32 limit, const char *name)
{
	if (value < 1 || value > limit)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be between 1 and %d", name, limit)));
	return value;
}

/* Random bits for item number i of hash function number function. */
static inline uint64
random_bits(int32 seed, uint32 function, uint64 i)
{
	return gx_mix(gx_mix(((uint64) (uint32) seed << 32 | function) + GOLDEN_RATIO) +
				  i * GOLDEN_RATIO);
}

/* Close to a standard normal variate: the scaled sum of four uniform ones. */
static float
nearly_normal(uint64 bits)
{
	int32 sum = -2 * 0xFFFF;

	for (int i = 0; i < 4; i++)
		sum += (int32) (bits >> 16 * i & 0xFFFF);
	return (float) sum * (1.7320508f / 0x10000);
}

static const Directions *
get_directions(FmgrInfo *site, int32 seed, int ndimensions, int count)
{
	Directions *directions = site->fn_extra;
	size_t size = (size_t) GX_ROUND_UP(count, SLOTS) * ndimensions;

	if (directions != NULL && directions->seed == seed && directions->ndimensions == ndimensions &&
		directions->count == count)
		return directions;
	if (size > MAX_MATRIX)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("signature is too large for a vector of %d dimensions", ndimensions),
				 errdetail("Dimensions times hashes times bits may not exceed %zu.", MAX_MATRIX)));
	site->fn_extra = NULL;
	gx_free(directions);
	directions =
		MemoryContextAlloc(site->fn_mcxt, offsetof(Directions, entries) + size * sizeof(float));
	directions->seed = seed;
	directions->ndimensions = ndimensions;
	directions->count = count;
	for (size_t i = 0; i < size; i++)
		directions->entries[i] = nearly_normal(random_bits(
			seed, i / SLOTS / ndimensions * SLOTS + i % SLOTS, 1 + i / SLOTS % ndimensions));
	site->fn_extra = directions;
	return directions;
}

/* The function's first argument, projected onto count random directions. */
GX_HOT static const float *
project(FunctionCallInfo fcinfo, int32 seed, int count)
{
	GxVector vector = gx_vector(PG_GETARG_ARRAYTYPE_P(0));
	const float *entries = get_directions(fcinfo->flinfo, seed, vector.count, count)->entries;
	float *projections = GX_NEW(float, GX_ROUND_UP(count, SLOTS));

	for (int first = 0; first < count; first += SLOTS)
	{
		float sums[SLOTS] = {0};

		for (int d = 0; d < vector.count; d++, entries += SLOTS)
#pragma GCC unroll 16
			for (int slot = 0; slot < SLOTS; slot++)
				sums[slot] += vector.elements[d] * entries[slot];
		memcpy(projections + first, sums, sizeof(sums));
	}
	return projections;
}

static Datum
signature_datum(Datum *hashes, int count)
{
	return PointerGetDatum(
		construct_array(hashes, count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(gpu_lsh_euclidean);

/* Each hash is the cell, of the given width, in which a random projection falls. */
Datum
gpu_lsh_euclidean(PG_FUNCTION_ARGS)
{
	double width = PG_GETARG_FLOAT8(1);
	int count = read_count(PG_GETARG_INT32(2), GX_INV_MAX_ELEMENTS, "hashes");
	int32 seed = PG_GETARG_INT32(3);
	const float *projections = project(fcinfo, seed, count);
	Datum *hashes = GX_NEW(Datum, count);

	if (!isfinite(width) || width <= 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("width must be a finite number above 0")));
	for (int i = 0; i < count; i++)
	{
		double cell =
			floor(projections[i] / width + (double) (random_bits(seed, i, 0) >> 11) * 0x1p-53);

		hashes[i] =
			Int32GetDatum(cell > PG_INT32_MIN ? (int32) Min(cell, PG_INT32_MAX) : PG_INT32_MIN);
	}
	return signature_datum(hashes, count);
}

PG_FUNCTION_INFO_V1(gpu_lsh_cosine);

/* Each bit of a hash is the side of a random hyperplane. */
Datum
gpu_lsh_cosine(PG_FUNCTION_ARGS)
{
	int count = read_count(PG_GETARG_INT32(1), GX_INV_MAX_ELEMENTS, "hashes");
	int bits = read_count(PG_GETARG_INT32(2), MAX_BITS, "bits");
	const float *projections = project(fcinfo, PG_GETARG_INT32(3), count * bits);
	Datum *hashes = GX_NEW(Datum, count);

	for (int i = 0; i < count; i++)
	{
		int32 hash = 0;

		for (int bit = 0; bit < bits; bit++)
			hash |= (*projections++ > 0) << bit;
		hashes[i] = Int32GetDatum(hash);
	}
	return signature_datum(hashes, count);
}

static uint64
hash_term(GxTermBytes term)
{
	const uint8 *bytes = term.bytes;
	uint64 hash = term.size;

	for (uint32 i = 0; i < term.size; i++)
		hash = (i % 8 == 0 ? gx_mix(hash) : hash) ^ (uint64) bytes[i] << i % 8 * 8;
	return gx_mix(hash);
}

PG_FUNCTION_INFO_V1(gpu_minhash);

/* Each hash is the least value that a random function gives any element. NULL for an empty set. */
Datum
gpu_minhash(PG_FUNCTION_ARGS)
{
	ArrayType *set = PG_GETARG_ARRAYTYPE_P(0);
	int count = read_count(PG_GETARG_INT32(1), GX_INV_MAX_ELEMENTS, "hashes");
	uint32 nterms;
	bool has_null;
	GxTermBytes *terms =
		gx_array_terms(gx_array_argument(fcinfo, set), PointerGetDatum(set), &nterms, &has_null);
	uint64 *elements = GX_NEW(uint64, nterms);
	Datum *hashes = GX_NEW(Datum, count);

	if (nterms == 0)
		PG_RETURN_NULL();
	for (uint32 i = 0; i < nterms; i++)
		elements[i] = hash_term(terms[i]);
	for (int h = 0; h < count; h++)
	{
		uint64 salt = random_bits(PG_GETARG_INT32(2), h, 0);
		uint64 least = UINT64_MAX;

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < nterms; i++)
			least = Min(least, gx_mix(elements[i] ^ salt));

		/* The high bits of a minimum are mostly zero. */
		hashes[h] = Int32GetDatum((int32) (least & PG_INT32_MAX));
	}
	return signature_datum(hashes, count);
}

PG_FUNCTION_INFO_V1(gpu_bands);

/* A hash of each group of so many positions. Signatures that agree on a group share an element. */
Datum
gpu_bands(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	const int32 *signature = (const int32 *) ARR_DATA_PTR(array);
	int length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	int size = read_count(PG_GETARG_INT32(1), GX_INV_MAX_ELEMENTS, "size");
	int count = GX_CEIL_DIV(length, size);
	Datum *bands = GX_NEW(Datum, count);

	if (array_contains_nulls(array))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a signature may not hold NULL")));
	for (int band = 0; band < count; band++)
	{
		uint64 hash = random_bits(0, band, 0);

		for (int i = band * size; i < Min((band + 1) * size, length); i++)
			hash = gx_mix(hash ^ (uint32) signature[i]);
		bands[band] = Int64GetDatum((int64) hash);
	}
	PG_RETURN_ARRAYTYPE_P(
		construct_array(bands, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

PG_FUNCTION_INFO_V1(gpu_shingles);

/* Every run of so many lexemes, joined by spaces. A shorter document is one shingle. */
Datum
gpu_shingles(PG_FUNCTION_ARGS)
{
	GxTermBytes document = gx_varlena_key(PG_GETARG_DATUM(0));
	size_t wanted = read_count(PG_GETARG_INT32(1), MAX_SHINGLE_WORDS, "words");
	const GxLexemeList *list =
		gx_search_lexemes(PG_GETARG_OID(2), document.bytes, document.size, false);
	size_t words = Min(wanted, list->count);
	size_t count = list->count == 0 ? 0 : list->count - words + 1;
	Datum *shingles = GX_NEW(Datum, count);
	StringInfoData shingle;

	initStringInfo(&shingle);
	for (size_t i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		resetStringInfo(&shingle);
		for (const GxLexeme *word = list->items + i; word < list->items + i + words; word++)
		{
			appendBinaryStringInfo(&shingle, word->bytes, (int) word->size);
			appendStringInfoChar(&shingle, ' ');
		}
		shingles[i] = PointerGetDatum(cstring_to_text_with_len(shingle.data, shingle.len - 1));
	}
	PG_RETURN_ARRAYTYPE_P(construct_array(shingles, (int) count, TEXTOID, -1, false, TYPALIGN_INT));
}
