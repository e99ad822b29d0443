/*
 * csr.h
 *	  The Level-CSR: the graph that a job's snapshot sees, in the form that queries read.
 *
 * Vertices are numbered from 0, hubs first. Numbers and lists depend only on the job's segments
 * and request, and are the same on every device. The structs live on the host and can be passed
 * to kernels by value; the arrays that they point to are in the device's memory.
 *
 * The job's large segments are its base, whose structures outlive writes. The small segments,
 * the tombstones and the masks are changes to it. A job that reads a few lists lays the changes
 * over them (overlay.h). A search reads the base's lists with a patch (patch.h). For any other
 * job they are merged into a copy in one pass.
 */
#ifndef GX_CORE_GRAPH_CSR_CSR_H
#define GX_CORE_GRAPH_CSR_CSR_H

#include "core/graph/request.h"
#include "core/graph/segment/keys.h"
#include "core/graph/tuning.h"

GX_BEGIN_C

#define GX_NO_VERTEX UINT32_MAX

/* The most rows in all of a job's segments, so that entries and vertices fit in 32 bits. */
#define GX_CSR_MAX_ROWS 2000000000u

/*
 * Segments are grouped into tiers: the base, then the small ones by falling size. What is derived
 * from a tier depends on the earlier tiers alone, so most writes leave all but the last as it was.
 */
#define GX_BASE 0
#define GX_MAX_TIERS 12

/* Finds an id among a table's keys. */
typedef struct GxIdDirectory
{
	/* With shift 0, each id's number, or GX_NO_VERTEX; otherwise where each bucket's keys start. */
	const uint32_t *slots;
	GxKey min;
	uint32_t buckets;
	uint32_t shift; /* an id's bucket is (id - min) >> shift */
} GxIdDirectory;

/* Some consecutive vertices, by falling number of rows. Numbers here count from first. */
typedef struct GxVertexTable
{
	const GxKey *keys;		   /* side 0 in order, then side 1 */
	const uint32_t *numbers;   /* by position in keys */
	const uint32_t *positions; /* by number */
	GxIdDirectory sides[2];
	uint32_t first;
	uint32_t count;
	uint32_t second_side; /* where it starts in keys */
} GxVertexTable;

/*
 * Every id in a stored row has a number, even if the snapshot sees none of its rows. In a
 * bipartite graph, sources are on side 0 and targets on side 1, and a row of a vertex relation
 * describes its id on both sides. In any other graph all vertices are on side 0.
 */
typedef struct GxVertices
{
	GxVertexTable base;
	const GxVertexTable *added; /* for each later tier that has new ones */
	uint32_t nadded;
	uint32_t count;
} GxVertices;

typedef enum GxDirection
{
	GX_OUT,
	GX_IN,
	GX_EITHER,
	GX_ORIENTED, /* of GX_EITHER, the neighbours with smaller numbers: each edge once */

	/*
	 * A vertex lists itself or nothing. This is the only direction of a vertex relation, in which
	 * a row is a loop with the vertex's label.
	 */
	GX_LOOPS,

	GX_MEMBERS /* the entries of GX_LOOPS as one list, that of the only vertex */
} GxDirection;

/* A task is a whole list, or a piece of a long one. Its level says who should read it. */
typedef enum GxLevel
{
	GX_LEVEL_BLOCK,
	GX_LEVEL_WARP,
	GX_LEVEL_THREAD,
	GX_LEVELS
} GxLevel;

/* The most entries in a task of each level. */
#define GX_THREAD_TASK 8
#define GX_WARP_TASK 64
#define GX_BLOCK_TASK 2048

typedef struct GxTask
{
	uint32_t vertex;
	uint32_t begin; /* its first entry */
} GxTask;

typedef struct GxAdjacency
{
	const uint32_t *offsets; /* [vertices + 1]: each list's first entry */

	/* Each list ascends and has no duplicates. Aligned to 16, and readable to a multiple of 16. */
	const uint32_t *neighbours;
	struct GxPaged *paged; /* on the GPU, the placement of neighbours; NULL for loops and members */
	bool spilled;		   /* they did not fit there, and lie in host memory */

	/*
	 * [entries + 1]: the visible rows behind earlier entries. NULL if each entry has one, or in a
	 * copy with changes for a job that does not count rows.
	 */
	const uint32_t *rows_before;

	/* By level, then in the order of their entries, and so by partition. None is empty. */
	const GxTask *tasks;
	uint32_t level_start[GX_LEVELS + 1];

	uint32_t vertices;
	uint32_t extent; /* the vertex after the last whose list is not empty */
	uint32_t entries;
	uint32_t rows;
	uint32_t rising_rows; /* of GX_ORIENTED: those whose source's key is below their target's */
	uint32_t max_degree;
	uint64_t degree_squares; /* summed over the vertices */
	GxDerivedKey key;		 /* for deriving more from it: set kind, and extend detail */
	GxId base_id;			 /* names the base's lists, which these are or are a copy of */
} GxAdjacency;

/* Where a graph is built and counted (device.h). */
typedef struct GxCsrDevice GxCsrDevice;

/* One job's graph. */
typedef struct GxCsr
{
	GxJob *job;
	const GxGraphRequest *request;
	GxCsrDevice *device;
	const GxSegment *segments; /* the job's, as its policies leave them (sieve.h) */
	GxId policies;			   /* names those; zero if it has none */
	GxGraphKeys keys;
	GxVertices vertices;
	struct GxCsrSource *sources; /* the segments of the request's relations */
	int nsources;
	uint64_t rows; /* of them all */
	double wedges; /* likewise */
	int ntiers;
	struct GxChanges *changes; /* once gx_csr_changes has found them */
	struct GxCsr *host;		   /* the same graph on the CPU, once its layers are needed */
	bool counts_rows;	/* copies with changes need rows_before, as when an edge multiplies */
	bool base_only;		/* adjacencies have all the base's rows, and no changes */
	bool settled;		/* it has only the changes that many snapshots share (settled.h) */
	bool only_if_ready; /* a copy with changes is NULL unless it has been made */

	GxDerivedKey base_key;				  /* what the base's structures depend on */
	GxDerivedKey tier_keys[GX_MAX_TIERS]; /* each with the earlier tiers, and with tombstones */
} GxCsr;

/* The CPU's threads, or a stream of the GPU. Each lasts until the job ends. */
struct GxCudaStream;
extern GxCsrDevice *gx_csr_cpu(void);
extern GxCsrDevice *gx_csr_gpu(struct GxCudaStream *stream);

/* Numbers the vertices of all the relations of a checked request. NULL if a policy is undecided. */
extern GxCsr *gx_csr_open(GxJob *job, const GxGraphRequest *request, GxCsrDevice *device);

/* Whether a snapshot may see anything else than the base's rows. */
extern bool gx_csr_has_changes(const GxCsr *csr);

/* Fails a tentative job over a large graph with changes, which the GPU merges in far sooner. */
extern void gx_csr_expect_copy(const GxCsr *csr);

/* The same graph, whose adjacencies are those that the changes apply to. */
extern GxCsr *gx_csr_base(const GxCsr *csr);

/* The visible rows of a relation that have one of some labels, or with no labels all of them. */
typedef struct GxEdgeSet
{
	uint32_t relation;
	uint32_t nlabels;
	const GxKey *labels; /* ascending */
	bool loops;			 /* a vertex with a loop lists itself; not for GX_ORIENTED */
} GxEdgeSet;

/* Finds or builds an adjacency. It stays valid until the job ends. */
extern const GxAdjacency *gx_csr_adjacency(GxCsr *csr, GxEdgeSet edges, GxDirection direction);

/*
 * GX_LOOPS in the form that suits its size. A few vertices, as with one label of many, are a
 * single list with no offsets, which takes no memory for the vertices that it lacks.
 */
extern const GxAdjacency *gx_csr_members(GxCsr *csr, GxEdgeSet edges);

/*
 * The least weight of the visible rows behind each entry of an adjacency of an algorithm's edges,
 * as the ordinal of a float8. It is infinite if each row has a NULL or fails the condition, and
 * else 0 without a column of weights. Returns NULL if a weight is bad, or the condition is left
 * undecided.
 */
extern const uint64_t *gx_csr_weights(GxCsr *csr, const GxAdjacency *adjacency,
									  GxDirection direction, const GxAlgorithm *algorithm);

/* The first position in [begin, end) whose value is at least the one sought, or else end. */
#define GX_DEFINE_LOWER_BOUND(name, Type)                                                          \
	GX_INLINE uint32_t name(const Type *values, uint32_t begin, uint32_t end, Type sought)         \
	{                                                                                              \
		while (begin < end)                                                                        \
		{                                                                                          \
			uint32_t middle = begin + (end - begin) / 2;                                           \
                                                                                                   \
			if (values[middle] < sought)                                                           \
				begin = middle + 1;                                                                \
			else                                                                                   \
				end = middle;                                                                      \
		}                                                                                          \
		return begin;                                                                              \
	}

GX_DEFINE_LOWER_BOUND(gx_lower_bound, uint32_t)
GX_DEFINE_LOWER_BOUND(gx_lower_bound_wide, uint64_t)
GX_DEFINE_LOWER_BOUND(gx_lower_bound_key, GxKey)

/* An id's number within one table, or GX_NO_VERTEX. */
GX_INLINE uint32_t
gx_vertex_table_find(const GxVertexTable *table, int side, GxKey id)
{
	GxIdDirectory directory = side == 0 ? table->sides[0] : table->sides[1];
	uint64_t bucket = ((uint64_t) id - (uint64_t) directory.min) >> directory.shift;
	uint32_t end;
	uint32_t position;

	if (bucket >= directory.buckets)
		return GX_NO_VERTEX;
	if (directory.shift == 0)
		return directory.slots[bucket];
	end = directory.slots[bucket + 1];
	position = gx_lower_bound_key(table->keys, directory.slots[bucket], end, id);
	return position < end && table->keys[position] == id ? table->numbers[position] : GX_NO_VERTEX;
}

/* The vertex with an id, or GX_NO_VERTEX. */
GX_INLINE uint32_t
gx_vertex_find(const GxVertices *vertices, int side, GxKey id)
{
	uint32_t number = gx_vertex_table_find(&vertices->base, side, id);

	if (number != GX_NO_VERTEX)
		return number;
	for (uint32_t i = 0; i < vertices->nadded; i++)
		if ((number = gx_vertex_table_find(&vertices->added[i], side, id)) != GX_NO_VERTEX)
			return vertices->added[i].first + number;
	return GX_NO_VERTEX;
}

/* The table of a vertex that the base lacks. */
GX_INLINE const GxVertexTable *
gx_added_table(const GxVertices *vertices, uint32_t vertex)
{
	const GxVertexTable *table = vertices->added;

	while (vertex - table->first >= table->count)
		table++;
	return table;
}

GX_INLINE GxKey
gx_vertex_id(const GxVertices *vertices, uint32_t vertex)
{
	const GxVertexTable *table;

	if (vertex < vertices->base.count)
		return vertices->base.keys[vertices->base.positions[vertex]];
	table = gx_added_table(vertices, vertex);
	return table->keys[table->positions[vertex - table->first]];
}

GX_INLINE int
gx_vertex_side(const GxVertices *vertices, uint32_t vertex)
{
	const GxVertexTable *table;

	if (vertex < vertices->base.count)
		return vertices->base.positions[vertex] >= vertices->base.second_side;
	table = gx_added_table(vertices, vertex);
	return table->positions[vertex - table->first] >= table->second_side;
}

GX_INLINE uint32_t
gx_degree(const GxAdjacency *adjacency, uint32_t vertex)
{
	return adjacency->offsets[vertex + 1] - adjacency->offsets[vertex];
}

/* How many visible rows stand behind an entry. */
GX_INLINE uint32_t
gx_multiplicity(const GxAdjacency *adjacency, uint32_t entry)
{
	if (adjacency->rows_before == NULL)
		return 1;
	return adjacency->rows_before[entry + 1] - adjacency->rows_before[entry];
}

/* The entry after a task's last. */
GX_INLINE uint32_t
gx_task_end(const GxAdjacency *adjacency, GxTask task)
{
	uint32_t end = adjacency->offsets[task.vertex + 1];

	return end - task.begin > GX_BLOCK_TASK ? task.begin + GX_BLOCK_TASK : end;
}

GX_END_C

#endif
