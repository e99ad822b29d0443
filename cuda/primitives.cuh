/*
 * primitives.cuh
 *	  Device-wide sorts and scans.
 *
 * Each is queued on the stream, does not wait for it, and gives back the scratch it took.
 */
#ifndef GX_PRIMITIVES_CUH
#define GX_PRIMITIVES_CUH

#include "stream.cuh"

/* Stable sorts in place, by the bits below end_bit. They take as much scratch as the input. */
void gx_sort(GxCudaStream *stream, uint64_t *keys, size_t count, int end_bit);
void gx_sort_pairs(GxCudaStream *stream, uint32_t *keys, uint32_t *values, size_t count,
				   int end_bit);
void gx_sort_pairs(GxCudaStream *stream, uint64_t *keys, uint32_t *values, size_t count,
				   int end_bit);

/* out[i] is the sum of in[0] to in[i - 1]. The two may be the same array. */
void gx_exclusive_sum(GxCudaStream *stream, const uint32_t *in, uint32_t *out, size_t count);
void gx_exclusive_sum(GxCudaStream *stream, const uint64_t *in, uint64_t *out, size_t count);

#endif
