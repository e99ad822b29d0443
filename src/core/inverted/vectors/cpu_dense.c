/*
 * cpu_dense.c
 *	  Screens dense vectors on the CPU by their codes; see codes.h.
 *
 * A row's codes are kept plus 128, since x86 multiplies unsigned bytes by signed ones.
 */
#include "core/inverted/vectors/cpu.h"

#define CODE_BIAS 128

/* The codes of so many rows stay in the second-level cache. */
#define WINDOW_ROWS 256

/* Rows whose products are worked out side by side, so that no sum waits for the one before. */
#define ABREAST 4

typedef struct Codes
{
	GxVecCenter center;
	size_t width;
	GxVecRowTerms *terms;
	uint8_t *codes;
} Codes;

typedef struct Coding
{
	const GxInvReader *reader;
	GxVecSpace space;
	Codes *codes;
} Coding;

static void
code_rows(void *arg, uint64_t begin, uint64_t end, int thread)
{
	const Coding *coding = arg;
	const Codes codes = *coding->codes;
	const float *center = codes.center.elements;
	GxVecSpace space = coding->space;

	for (uint64_t row = begin; row < end; row++)
	{
		GxVecValue value = gx_vec_read(coding->reader, space, (uint32_t) row);
		GxVecMoments moments = gx_vec_moments(space, &value, center, 0, 1);
		GxVecFit fit = gx_vec_row_fit(space, moments);
		float scale = gx_vec_scale(space, &value, center, fit, 0, 1);
		GxVecLoss loss = {0};

		for (uint32_t d = 0; d < codes.width; d++)
			codes.codes[row * codes.width + d] =
				(uint8_t) (gx_vec_code(space, &value, center, fit, scale, d, &loss) + CODE_BIAS);
		codes.terms[row] = gx_vec_row_terms(space, moments, codes.center.square, scale, loss);
	}
}

static void *
make_codes(GxDerived *into, void *arg)
{
	Coding *coding = arg;
	size_t rows = coding->reader->segment->rows;
	size_t width = (size_t) gx_vec_code_steps(coding->space) * GX_VEC_STEP;
	Codes *codes = gx_derived_alloc(into, sizeof(Codes) + width * sizeof(float));
	uint8_t *bytes = gx_derived_alloc(into, rows * (width + sizeof(GxVecRowTerms)) + GX_VEC_STEP);

	bytes += -(uintptr_t) bytes % GX_VEC_STEP;
	*codes = (Codes){gx_vec_center(coding->reader, coding->space, (float *) (codes + 1)), width,
					 (GxVecRowTerms *) (bytes + rows * width), bytes};
	coding->codes = codes;
	gx_parallel_for(rows, WINDOW_ROWS, code_rows, coding);
	return codes;
}

static const void *
derive_codes(GxJob *job, const GxInvReader *reader, GxVecSpace space)
{
	GxDerivedKey key = gx_vec_derived_key("vector codes for the CPU", reader, space);

	return gx_derive(job, &key, make_codes, &(Coding){reader, space});
}

static void
code_needle(GxVecSeeker *seeker, const void *derived)
{
	const Codes *codes = derived;
	const float *center = codes->center.elements;
	GxVecSpace space = {seeker->space.dimensions, .type = GX_VEC_FLOAT, seeker->space.metric};
	GxVecMoments moments = gx_vec_moments(space, &seeker->needle, center, 0, 1);
	GxVecFit fit = gx_vec_needle_fit(space, moments, codes->center.square);
	float scale = gx_vec_scale(space, &seeker->needle, center, fit, 0, 1);
	GxVecLoss loss = {0};

	seeker->codes = GX_INV_TAKE(seeker->scope.arena, int8_t, codes->width);
	seeker->code_sum = 0;
	for (uint32_t d = 0; d < codes->width; d++)
	{
		seeker->codes[d] =
			(int8_t) gx_vec_code(space, &seeker->needle, center, fit, scale, d, &loss);
		seeker->code_sum += seeker->codes[d];
	}
	seeker->terms =
		gx_vec_needle_terms(space, moments, codes->center.square, scale, loss, &seeker->offset);
}

/* The products of a needle with some rows of a window, ABREAST at a time. The compiler vectorizes.
 */
static inline __attribute__((always_inline)) void
multiply(const uint8_t *codes, size_t steps, const uint16_t *offsets, size_t count,
		 const int8_t *needle, int32_t *products)
{
	size_t width = steps * GX_VEC_STEP;

	for (size_t i = 0; i < count; i += ABREAST)
	{
		int32_t sums[ABREAST] = {0};

		for (size_t d = 0; d < width; d++)
#pragma GCC unroll 4
			for (size_t j = 0; j < ABREAST; j++)
				sums[j] += codes[offsets[i + j] * width + d] * needle[d];
		memcpy(products + i, sums, sizeof(sums));
	}
}

#define MULTIPLY(name, attribute)                                                                  \
	attribute static void name(const uint8_t *codes, size_t steps, const uint16_t *offsets,        \
							   size_t count, const int8_t *needle, int32_t *products)              \
	{                                                                                              \
		multiply(codes, steps, offsets, count, needle, products);                                  \
	}                                                                                              \
	extern int no_such_variable

MULTIPLY(multiply_plainly, GX_HOT);

/* target_clones cannot name the instruction that sums products of bytes. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
MULTIPLY(multiply_by_vnni, __attribute__((target("avx512vnni,avx512bw,prefer-vector-width=512"))));
#define MULTIPLIER (__builtin_cpu_supports("avx512vnni") ? multiply_by_vnni : multiply_plainly)
#else
#define MULTIPLIER multiply_plainly
#endif

static float
least_reach(const GxVecSeeker *seeker)
{
	return gx_vec_below(gx_vec_least_key(seeker->space, seeker->floor) - seeker->offset);
}

static void
screen_codes(GxVecSeeker *seeker, const void *derived, const GxInvWindow *window,
			 const uint64_t *bits)
{
	const Codes *codes = derived;
	uint16_t offsets[WINDOW_ROWS + ABREAST];
	int32_t products[WINDOW_ROWS];
	uint32_t count = gx_inv_window_list(window, bits, offsets);
	float least = least_reach(seeker);
	bool past_numbers = gx_vec_is_past_numbers(seeker->scope.query) && isfinite(seeker->offset);

	memset(offsets + count, 0, ABREAST * sizeof(uint16_t));
	MULTIPLIER(codes->codes + window->first * codes->width, codes->width / GX_VEC_STEP, offsets,
			   count, seeker->codes, products);
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t row = window->first + offsets[i];
		float reach = gx_vec_reach(codes->terms[row], seeker->terms,
								   products[i] - CODE_BIAS * seeker->code_sum);

		if (reach < least || (past_numbers && isfinite(reach)))
			continue;
		gx_vec_offer(seeker, row);
		least = least_reach(seeker);
	}
}

const GxVecScreen gx_vec_dense_screen = {WINDOW_ROWS, derive_codes, code_needle, screen_codes};
