/*
 * hopper.cu
 *	  Screens dense vectors for many needles by wgmma, which only compute capability 9.0 has.
 *
 * A block stays on its multiprocessor, with up to 256 needles in shared memory. Each of its two
 * warpgroups streams 64 rows at a time through registers, and tests their products while the other
 * has the tensor cores. A warp owns 16 of those rows, and a lane two of them for a quarter of the
 * needles. Bound by memory bandwidth and by the tensor cores alike.
 *
 * See "Asynchronous Warpgroup Level Matrix Multiply-Accumulate Instructions" in the PTX manual.
 */
#include "inverted/vectors/entry.cuh"
#include "inverted/vectors/multiply.cuh"

#ifdef __CUDACC__

#define THREADS 256
#define WARPS (THREADS / GX_WARP)
#define WARP_ROWS 16
#define BLOCK_ROWS (WARPS * WARP_ROWS)

/* One instruction multiplies so many needles, over half a step. */
#define PANEL_NEEDLES 64
#define PANEL_BYTES (PANEL_NEEDLES * GX_VEC_STEP / 2)
#define MOST_PANELS 4

/* The steps of a row that are loaded together, while those before are multiplied. */
#define CHUNK_STEPS 4

/*
 * Entering a row takes several trips to memory, for which a whole warpgroup would wait. So each
 * warp only notes what passes in a queue, which another kernel empties.
 */
#define QUEUE_ROOM 1024

struct Queue
{
	uint32_t count;
	GxVecPassed items[QUEUE_ROOM];
};

static __device__ __noinline__ void
enter_queued(const GxVecWave *wave, const Queue *queue, uint32_t count, uint32_t first,
			 uint32_t step)
{
	for (uint32_t i = first; i < count; i += step)
	{
		GxVecPassed passed = queue->items[i];

		passed.enter(*wave, wave->coded + wave->segment_of_place(passed.place) * wave->count);
	}
}

static __global__ void
__launch_bounds__(THREADS) empty_queues(const __grid_constant__ GxVecWave wave, const Queue *queues)
{
	enter_queued(&wave, &queues[blockIdx.x], queues[blockIdx.x].count, threadIdx.x, THREADS);
}

/* What a block keeps in shared memory, before the needles' codes. */
struct __align__(128) Stage
{
	GxVecNeedleTerms terms[MOST_PANELS * PANEL_NEEDLES];
	float floors[MOST_PANELS * PANEL_NEEDLES];
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/*
 * A panel is made of matrices of 8 needles by 16 codes: those for the first 16 codes of half a
 * step, and then those for the others. Each word of a band in multiply.cuh's order goes to one of
 * four.
 */
template <int PANELS>
static __device__ void
stage_needles(const GxVecWave &wave, uint32_t s, uint32_t first, Stage *stage)
{
	constexpr uint32_t bands = PANELS * PANEL_NEEDLES / GX_VEC_BAND_NEEDLES;
	uint32_t halves = 2 * gx_vec_code_steps(wave.space);
	uint32_t lane = threadIdx.x % GX_WARP;

#pragma unroll 8
	for (uint32_t item = threadIdx.x / GX_WARP; item < halves * bands; item += WARPS)
	{
		uint32_t half = item / bands, own = item % bands * GX_VEC_BAND_NEEDLES;
		uint32_t q = first + own < wave.count ? first + own : first;
		const int8_t *from = wave.team_codes(s, q / wave.team_size) +
							 gx_vec_needle_offset(wave.team_size, q % wave.team_size,
												  half / 2 * GX_VEC_STEP + half % 2 * 8);
		uint4 words = __ldg((const uint4 *) from + lane);
		uint32_t *to = (uint32_t *) (stage + 1) +
					   (half * PANELS + own / PANEL_NEEDLES) * (PANEL_BYTES / 4) +
					   own % PANEL_NEEDLES * 4 + lane;

		to[0] = words.x;
		to[GX_WARP] = words.y;
		to[PANEL_BYTES / 8] = words.z;
		to[PANEL_BYTES / 8 + GX_WARP] = words.w;
	}

	const GxVecCoded *coded =
		&wave.coded[s * wave.count + min(first + threadIdx.x, wave.count - 1)];

	stage->terms[threadIdx.x] = coded->terms;
	stage->floors[threadIdx.x] = first + threadIdx.x < wave.count ? coded->floor : HUGE_VALF;
	asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* The sums of a lane's two rows, for needles 2 t and 2 t + 1 of each 8. */
typedef int32_t Sums[PANEL_NEEDLES / 2];

#define EIGHT(i)                                                                                   \
	"+r"(sums[i]), "+r"(sums[(i) + 1]), "+r"(sums[(i) + 2]), "+r"(sums[(i) + 3]),                  \
		"+r"(sums[(i) + 4]), "+r"(sums[(i) + 5]), "+r"(sums[(i) + 6]), "+r"(sums[(i) + 7])

static __device__ __forceinline__ void
multiply_panel(Sums &sums, uint4 rows, uint32_t place)
{
	/* In units of 16 bytes: where the panel lies, its second 16 codes, and its second 8 needles. */
	uint64_t descriptor = (place + (PANEL_BYTES / 32 << 16)) | (uint64_t) 8 << 32;

	asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8"
				 " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
				 " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31},"
				 " {%32, %33, %34, %35}, %36, 1;"
				 : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)
				 : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "l"(descriptor));
}

/* Keeps the compiler from moving a use of the sums across this point. */
template <int PANELS>
static __device__ __forceinline__ void
pin(Sums (&panels)[PANELS])
{
#pragma unroll
	for (Sums &sums : panels)
		asm volatile("" : EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24)::"memory");
}

/* Some steps of a lane's two rows. Those past the end are zeros. */
struct Chunk
{
	uint4 rows[CHUNK_STEPS][2];
};

static __device__ __forceinline__ Chunk
load_chunk(const GxVecSegment &segment, uint32_t steps, uint32_t row, uint32_t first)
{
	Chunk chunk = {};

	if (row >= segment.rows.end_row)
		return chunk;

	const uint4 *from =
		(const uint4 *) segment.screen.at(gx_vec_code_offset(steps, row, first * GX_VEC_STEP)) +
		threadIdx.x % GX_WARP;

#pragma unroll
	for (int i = 0; i < 2 * CHUNK_STEPS; i++)
		if (first + i / 2 < steps)
			chunk.rows[i / 2][i % 2] =
				__ldcg(from + i / 2 * (GX_VEC_GROUP_STEP / 16) + i % 2 * GX_WARP);
	return chunk;
}

/* place is that of the chunk's first panel. Zeros are multiplied too, since a branch would stall.
 */
template <int PANELS>
static __device__ __forceinline__ void
multiply_chunk(Sums (&sums)[PANELS], const Chunk &chunk, uint32_t place)
{
	uint4 halves[2 * CHUNK_STEPS];

	/* Shows the compiler that all lanes have the same, which keeps it in a uniform register. */
	place = __shfl_sync(GX_ALL_LANES, place, 0);

#pragma unroll
	for (int i = 0; i < 2 * CHUNK_STEPS; i++)
	{
		uint4 low = chunk.rows[i / 2][0], high = chunk.rows[i / 2][1];

		halves[i] =
			i % 2 == 0 ? uint4{low.x, high.x, low.y, high.y} : uint4{low.z, high.z, low.w, high.w};
		asm volatile(""
					 : "+r"(halves[i].x), "+r"(halves[i].y), "+r"(halves[i].z), "+r"(halves[i].w));
	}
	pin(sums);
	asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
	for (int i = 0; i < 2 * CHUNK_STEPS; i++)
#pragma unroll
		for (int p = 0; p < PANELS; p++)
			multiply_panel(sums[p], halves[i], place + (i * PANELS + p) * (PANEL_BYTES / 16));
	asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
	pin(sums);
}

/* A block's pass over one segment, for the needles from first on. */
struct Pass
{
	const GxVecWave &wave;
	const Stage *stage;
	Queue *queue; /* the warp's */
	uint32_t queued;
	uint32_t first;
};

/* Queues what passes among a lane's products with 16 needles, the first at some sums. */
static __device__ __forceinline__ void
test_band(Pass &pass, const int32_t *sums, uint32_t needle, const GxVecRowTerms (&terms)[2],
		  uint32_t place, uint32_t live)
{
	uint32_t lane = threadIdx.x % GX_WARP;
	float reaches[8];
	uint32_t passed = 0;

#pragma unroll
	for (int i = 0; i < 8; i++)
	{
		uint32_t own = needle + i / 4 * 8 + i % 2;

		reaches[i] = gx_vec_reach(terms[i / 2 % 2], pass.stage->terms[own], sums[i]);
		if (reaches[i] >= pass.stage->floors[own])
			passed |= 1 << i;
	}
	passed &= live;
	for (uint32_t lanes; (lanes = __ballot_sync(GX_ALL_LANES, passed != 0)) != 0;
		 passed &= passed - 1)
	{
		int own = __ffs(passed) - 1;
		float reach = 0;

#pragma unroll
		for (int i = 0; i < 8; i++)
			reach = i == own ? reaches[i] : reach;
		if (passed != 0)
			pass.queue->items[pass.queued + __popc(lanes & ((1u << lane) - 1))] = {
				pass.first + needle + (own & 4) * 2 + (own & 1), place + (own & 2) * 4, reach};
		pass.queued += __popc(lanes);
		if (pass.queued <= QUEUE_ROOM - GX_WARP)
			continue;
		__syncwarp();
		enter_queued(&pass.wave, pass.queue, pass.queued, lane, GX_WARP);
		pass.queued = 0;
		__syncwarp();
	}
}

/* Brings a warp's rows into the second-level cache, a line of 128 bytes for each lane. */
static __device__ __forceinline__ void
prefetch(const GxVecSegment &segment, uint32_t steps, uint32_t row)
{
	uint32_t lane = threadIdx.x % GX_WARP;

	if (row >= segment.rows.end_row || segment.screen.partitions != nullptr)
		return;
	for (uint32_t step = lane / 8; step < steps; step += GX_WARP / 8)
		asm volatile("prefetch.global.L2 [%0];" ::"l"(
			segment.screen.whole +
			gx_vec_code_offset(steps, row + lane % 8 * 2, step * GX_VEC_STEP)));
}

template <int PANELS>
static __device__ __forceinline__ void
screen_segment(Pass &pass, const GxVecSegment segment)
{
	uint32_t steps = gx_vec_code_steps(pass.wave.space);
	uint32_t codes = (uint32_t) __cvta_generic_to_shared(pass.stage + 1) / 16;
	uint32_t own = threadIdx.x % GX_WARP / 4;
	uint32_t stride = gridDim.x * BLOCK_ROWS;
	uint32_t offset = threadIdx.x / GX_WARP * WARP_ROWS;
	Chunk next = load_chunk(segment, steps, blockIdx.x * BLOCK_ROWS + offset, 0);

	for (uint32_t begin = blockIdx.x * BLOCK_ROWS; begin < segment.rows.end_row; begin += stride)
	{
		uint32_t row = begin + offset;
		uint32_t live = gx_vec_live_rows(segment.rows, row - row % 32) >> (row % 32 + own);
		GxVecRowTerms terms[2] = {};
		Sums sums[PANELS] = {};

		prefetch(segment, steps, row + stride);
#pragma unroll
		for (int i = 0; i < 2; i++)
			if (row < segment.rows.end_row)
				terms[i] = *(const GxVecRowTerms *) segment.screen.at(
					gx_vec_terms_offset(steps, segment.rows.end_row, row + own + 8 * i));
		for (uint32_t first = 0; first < steps; first += CHUNK_STEPS)
		{
			Chunk chunk = next;
			bool last = first + CHUNK_STEPS >= steps;

			next = load_chunk(segment, steps, last ? row + stride : row,
							  last ? 0 : first + CHUNK_STEPS);
			multiply_chunk(sums, chunk, codes + 2 * first * PANELS * (PANEL_BYTES / 16));
		}
		live = (live & 1 ? 0x33 : 0) | (live >> 8 & 1 ? 0xCC : 0);
#pragma unroll
		for (int band = 0; band < 4 * PANELS; band++)
			test_band(pass, &sums[band / 4][band % 4 * 8], band * 16 + threadIdx.x % 4 * 2, terms,
					  segment.first_place() + row + own, live);
	}
}

#define LAUNCH_BOUND THREADS
#else
#define LAUNCH_BOUND GX_WARP
#endif

template <int PANELS>
static __global__ void
__launch_bounds__(LAUNCH_BOUND, 1)
	screen_panels(const __grid_constant__ GxVecWave wave, Queue *queues)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
	Stage *stage = (Stage *) gx_shared_memory();
	Pass pass = {wave, stage, &queues[blockIdx.x * WARPS + threadIdx.x / GX_WARP]};

	for (uint32_t s = 0; s < wave.nsegments; s++)
	{
		if (blockIdx.x * BLOCK_ROWS >= wave.segments[s].rows.end_row)
			continue;
		for (pass.first = 0; pass.first < wave.count; pass.first += PANELS * PANEL_NEEDLES)
		{
			stage_needles<PANELS>(wave, s, pass.first, stage);
			__syncthreads();
			screen_segment<PANELS>(pass, wave.segments[s]);
			__syncthreads();
		}
	}
	pass.queue->count = pass.queued;
#endif
}

/* The driver may have loaded a copy of the kernel that does nothing. Its launch bound tells. */
static bool
has_wgmma(void)
{
	cudaFuncAttributes attributes;

	GX_CUDA(cudaFuncGetAttributes(&attributes, screen_panels<1>));
	return attributes.maxThreadsPerBlock == THREADS;
}

bool
gx_vec_launch_hopper(GxCudaStream *stream, const GxVecWave *wave)
{
	size_t panel =
		(size_t) 2 * GX_ROUND_UP(gx_vec_code_steps(wave->space), CHUNK_STEPS) * PANEL_BYTES;
	size_t fitting = (stream->shared_limit - sizeof(Stage)) / panel;
	size_t wanted = GX_CEIL_DIV(wave->count, PANEL_NEEDLES);
	int panels = wanted > 2 && fitting >= MOST_PANELS ? MOST_PANELS : fitting >= 2 ? 2 : 1;

	if (wanted < 2 || fitting == 0 || wave->nbitmaps > 0 || !has_wgmma())
		return false;

	Queue *queues = gx_scratch<Queue>(stream, (size_t) stream->multiprocessors * WARPS);

	gx_launch(stream,
			  panels == 1	? screen_panels<1>
			  : panels == 2 ? screen_panels<2>
							: screen_panels<MOST_PANELS>,
			  stream->multiprocessors, THREADS, sizeof(Stage) + panels * panel, *wave, queues);
	gx_launch(stream, empty_queues, (uint64_t) stream->multiprocessors * WARPS, THREADS, 0, *wave,
			  queues);
	return true;
}

#else

bool
gx_vec_launch_hopper(GxCudaStream *stream, const GxVecWave *wave)
{
	return false;
}

#endif
