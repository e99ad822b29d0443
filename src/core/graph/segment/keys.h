/*
 * keys.h
 *	  Keys that mean the same in all of a job's graph segments.
 *
 * An integer is its own key. For strings, the segments' dictionaries are laid end to end, those
 * of larger segments first, and a string's key is its first position there. So keys are exact and
 * nearly dense, the first dictionary needs no translation, and a segment's keys do not change
 * when smaller segments do. Their order is not the strings' order.
 */
#ifndef GX_CORE_GRAPH_SEGMENT_KEYS_H
#define GX_CORE_GRAPH_SEGMENT_KEYS_H

#include "core/graph/segment/segment.h"
#include "core/job.h"

GX_BEGIN_C

typedef struct GxGraphKeys
{
	GxGraphReader *readers; /* one for each segment */
	GxKey *start;			/* of each segment's dictionary; 0 if it has none */
	int count;
	int *dictionaries; /* the segments that have strings, in the order of their keys */
	int ndictionaries;
} GxGraphKeys;

/* Opens every segment of a job. Reads only their footers. */
extern void gx_graph_keys_open(GxGraphKeys *keys, const GxSegment *segments, int count);

/* The key of a string, or -1 if no segment has it. */
extern GxKey gx_graph_key_of(const GxGraphKeys *keys, GxGraphString string);

/* The string of a key. */
extern GxGraphString gx_graph_key_string(const GxGraphKeys *keys, GxKey key);

/*
 * For reading a few rows without building anything: the rows of one segment that have both ends
 * and this source, or these two ends, and their contents, with the job's keys.
 */
extern uint32_t gx_graph_keys_find(const GxGraphKeys *keys, int segment, GxKey source,
								   uint32_t *first);
extern uint32_t gx_graph_keys_find_edge(const GxGraphKeys *keys, int segment, const GxKey *ends,
										uint32_t *first);
extern void gx_graph_keys_read(const GxGraphKeys *keys, int segment, uint32_t first, uint32_t count,
							   GxGraphRow *out);

/*
 * For reading all of a segment. Fills and checks the blob, and derives the translation of its
 * ranks. Rows of one source stay together, but translated keys are not sorted.
 */
extern GxGraphRows gx_graph_rows(GxJob *job, const GxGraphKeys *keys, int segment);

/*
 * Gives the ids of the blobs on which a segment's keys depend, its own included, for a
 * GxDerivedKey. ids has room for keys->count. Returns how many.
 */
extern int gx_graph_keys_origins(const GxGraphKeys *keys, int segment, GxId *ids);

/*
 * A number that sorts as a string does, from how many strings are below it: in the first
 * dictionary, and in the others together. For one in the first, the latter is UINT32_MAX.
 */
GX_INLINE GxKey
gx_string_place(GxKey in_first, GxKey in_others)
{
	return (GxKey) (((uint64_t) in_first << 32 | (uint64_t) in_others) ^ (uint64_t) 1 << 63);
}

/* Derives that for the keys of all dictionaries but the first, and gives their count. */
extern const GxKey *gx_graph_keys_order(GxJob *job, const GxGraphKeys *keys, size_t *count);

GX_END_C

#endif
