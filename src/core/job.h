/*
 * job.h
 *	  A job: one request over some segments, and its reply.
 *
 * A job is a pure function of its segments and its request, and gives the same reply in a
 * backend, on the engine's CPU threads and on the GPU. Nothing is kept between jobs except
 * derived structures. A long answer comes in pieces: each request says where to resume, so a
 * cursor holds nothing in the engine and can move between devices at any piece.
 */
#ifndef GX_JOB_H
#define GX_JOB_H

#include "core/segment.h"

GX_BEGIN_C

typedef enum GxService
{
	GX_SERVICE_INVERTED, /* short jobs, batched across backends, on high-priority streams */
	GX_SERVICE_GRAPH,	 /* possibly long jobs, one to a stream */
	GX_SERVICE_COUNT
} GxService;

/* Requests and replies are each smaller than this. */
#define GX_MESSAGE_LIMIT ((size_t) 4 << 30)

typedef struct GxJob
{
	GxService service;
	const GxSegment *segments;
	int nsegments;
	const void *request; /* aligned to 8; the service checks it before trusting it */
	size_t request_size;
	GxBuffer reply;		 /* empty at the start */
	bool tentative;		 /* fail with GX_ERROR_SLOW rather than run long; it is then sent again */
	const GxBlob *masks; /* the resident parts of the request's page masks; see pagemask.h */
	int nmasks;

	/* Unless 0, the microseconds that it may spend on building, or else fail with GX_ERROR_COLD. */
	double patience;

	/*
	 * Unless NULL, gives the empty reply its whole size where the host wants it, which spares a
	 * copy. That may be over the request, so the job must have no more need of it, nor of memory.
	 */
	void *(*place_reply)(struct GxJob *job, size_t size);
} GxJob;

/* The CPU executors. */
extern void gx_inverted_run(GxJob *job);
extern void gx_graph_run(GxJob *job);

static inline void
gx_job_run(GxJob *job)
{
	if (job->service == GX_SERVICE_INVERTED)
		gx_inverted_run(job);
	else
		gx_graph_run(job);
}

/*
 * Names a structure computed from blobs, such as a term table or a Level-CSR. It is kept while
 * all those blobs are current and memory allows. One with a variant (say the digest of a
 * snapshot's mask) is also dropped after a few idle seconds.
 */
typedef struct GxDerivedKey
{
	const char *kind; /* a string literal, shown in gpu_index_resident */
	const GxId *from; /* ids of blobs of this job */
	int nfrom;
	GxId variant; /* zero if none */
	GxId detail;  /* anything else that it depends on; does not shorten its life */

	/* Unless zero, the engine drops the unused ones of this kind and series to build another. */
	GxId series;

	/* Instead, those serve on until they are idle, and the latest may be idle for minutes. */
	bool lingers;

	bool only_if_ready; /* the engine returns NULL rather than build it, or wait for it */
	bool brief; /* it is built sooner than a thread sleeps and wakes, so no job waits for another */
} GxDerivedKey;

static inline GxId
gx_derived_id(const GxDerivedKey *key)
{
	GxId id = gx_id_extend(gx_id_extend(key->variant, key->detail.high), key->detail.low);

	for (const char *letter = key->kind; *letter != '\0';)
	{
		uint64_t word = 0;

		for (int i = 0; i < 8 && *letter != '\0'; i++)
			word = word << 8 | (uint8_t) *letter++;
		id = gx_id_extend(id, word);
	}
	for (int i = 0; i < key->nfrom; i++)
		id = gx_id_extend(gx_id_extend(id, key->from[i].high), key->from[i].low);
	return id;
}

typedef struct GxDerived GxDerived;
typedef void *(*GxDeriveBody)(GxDerived *into, void *arg);

/*
 * Returns what body returned for this key, running it first if need be. The result is shared
 * between threads, read-only, and valid until the job ends. A body may derive other structures,
 * but what it returns may point only into its own memory, not into them or into blobs.
 */
extern void *gx_derive(GxJob *job, const GxDerivedKey *key, GxDeriveBody body, void *arg);

/* Zeroed host memory that lives as long as the structure. */
extern void *gx_derived_alloc(GxDerived *into, size_t size);

GX_END_C

#endif
