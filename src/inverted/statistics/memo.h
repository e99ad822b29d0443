/*
 * memo.h
 *	  Counts that backends have made lately, in shared memory.
 *
 * A count has a key, which says what was counted, and a state, which names the rows. Both are
 * digests of contents, so no entry is ever stale. An entry is the count and a tag: the state, mixed
 * with the key and the count. Read for another key, or while it is being written, it therefore
 * gives a state that nobody has, and so needs no lock.
 */
#ifndef GX_STATISTICS_MEMO_H
#define GX_STATISTICS_MEMO_H

#include "store/shared.h"

/* Several counts for one key, since backends see different states. Most may be of no state. */
typedef struct GxMemos
{
	uint64 states[GX_MEMO_WAYS];
	uint64 counts[GX_MEMO_WAYS];
} GxMemos;

static inline GxSharedCount *
gx_memo_ways(GxId key)
{
	return gx_shared()->counts[key.low % GX_MEMO_KEYS];
}

static inline GxMemos
gx_memo_read(GxId key)
{
	GxSharedCount *ways = gx_memo_ways(key);
	GxMemos memos;

	for (int i = 0; i < GX_MEMO_WAYS; i++)
	{
		memos.counts[i] = pg_atomic_read_u64(&ways[i].count);
		memos.states[i] = pg_atomic_read_u64(&ways[i].tag) ^ gx_mix(key.high + memos.counts[i]);
	}
	return memos;
}

static inline void
gx_memo_write(GxId key, uint64 state, uint64 count)
{
	GxSharedCount *way = &gx_memo_ways(key)[(state ^ key.high) % GX_MEMO_WAYS];

	pg_atomic_write_u64(&way->count, count);
	pg_atomic_write_u64(&way->tag, state ^ gx_mix(key.high + count));
}

/* The count for just this state, if there is one. */
static inline bool
gx_memo_find(GxId key, uint64 state, uint64 *count)
{
	GxMemos memos = gx_memo_read(key);
	int way = (state ^ key.high) % GX_MEMO_WAYS;

	*count = memos.counts[way];
	return memos.states[way] == state;
}

#endif
