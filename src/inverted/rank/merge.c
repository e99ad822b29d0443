/*
 * merge.c
 *	  Ranks rows by a sum of scores that separate searches give, as when they have separate indexes.
 *
 * The cursors are read in turns, and each new row is scored whole. A row that no cursor has come
 * to scores at most the sum of their last scores, because rounded addition is monotone. So a
 * scored row that reaches this sum is the next best.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "miscadmin.h"

#include "inverted/rank/merge.h"

typedef struct Seen
{
	GxTid tid;
	char status;
} Seen;

#define SH_PREFIX seen
#define SH_ELEMENT_TYPE Seen
#define SH_KEY_TYPE GxTid
#define SH_KEY tid
#define SH_HASH_KEY(table, key) ((uint32) gx_mix(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Source
{
	GxRankedCursor *cursor;
	GxInvHit *hits; /* what remains of its piece */
	size_t count;
	double bound; /* on its later scores */
} Source;

typedef struct Candidate
{
	pairingheap_node node;
	double score;
	GxTid tid;
} Candidate;

struct GxRankMerge
{
	GxRowScorer scorer;
	void *arg;
	bool nulls_first;
	bool complete; /* every row has been seen */
	seen_hash *seen;
	pairingheap *candidates;
	int turn;
	int nsources;
	Source sources[FLEXIBLE_ARRAY_MEMBER];
};

static int
compare_candidates(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const Candidate *x = (const Candidate *) a;
	const Candidate *y = (const Candidate *) b;

	return gx_inv_ranks_before(x->score, x->tid, y->score, y->tid) ? 1 : -1;
}

GxRankMerge *
gx_merge_open(GxRankedCursor *cursors, int count, bool nulls_first, GxRowScorer scorer, void *arg)
{
	GxRankMerge *merge = palloc0(offsetof(GxRankMerge, sources) + count * sizeof(Source));

	merge->scorer = scorer;
	merge->arg = arg;
	merge->nulls_first = nulls_first;
	merge->seen = seen_create(CurrentMemoryContext, 256, NULL);
	merge->candidates = pairingheap_allocate(compare_candidates, NULL);
	merge->nsources = count;
	for (int i = 0; i < count; i++)
		merge->sources[i] = (Source){.cursor = &cursors[i], .bound = HUGE_VAL};
	return merge;
}

/* A score, with NULL at the end where it belongs. */
static double
placed(const GxRankMerge *merge, double score)
{
	return merge->nulls_first && score == GX_INV_NULL_SCORE ? HUGE_VAL : score;
}

/* The most that an unseen row can score. */
static double
threshold(const GxRankMerge *merge)
{
	double sum = 0;

	for (int i = 0; i < merge->nsources; i++)
	{
		if (merge->complete || merge->sources[i].bound == GX_INV_NULL_SCORE)
			return GX_INV_NULL_SCORE;
		sum += merge->sources[i].bound;
	}
	return sum;
}

/* The next source whose bound can still fall, or if there is none the same as before. */
static Source *
take_turn(GxRankMerge *merge)
{
	for (int i = 0; i < merge->nsources; i++)
	{
		merge->turn = (merge->turn + 1) % merge->nsources;
		if (merge->sources[merge->turn].bound > 0)
			break;
	}
	return &merge->sources[merge->turn];
}

/* Reads one hit, and makes its row a candidate if it is new. */
static void
read_hit(GxRankMerge *merge)
{
	Source *source = take_turn(merge);
	const GxInvHit *hit;
	Candidate candidate;
	bool found;

	if (source->count == 0)
		source->count = gx_ranked_next(source->cursor, &source->hits);
	merge->complete = source->count == 0;
	if (merge->complete)
		return;
	hit = source->hits++;
	source->count--;
	source->bound = placed(merge, hit->score);
	seen_insert(merge->seen, gx_inv_tid(hit->tagged), &found);
	if (found || !merge->scorer(merge->arg, hit, &candidate.score, &candidate.tid))
		return;
	candidate.score = placed(merge, candidate.score);
	pairingheap_add(merge->candidates,
					memcpy(palloc(sizeof(Candidate)), &candidate, sizeof(Candidate)));
}

bool
gx_merge_next(GxRankMerge *merge, GxTid *tid)
{
	pairingheap *candidates = merge->candidates;
	Candidate *best;

	while (pairingheap_is_empty(candidates) ||
		   ((Candidate *) pairingheap_first(candidates))->score < threshold(merge))
	{
		if (merge->complete)
			return false;
		CHECK_FOR_INTERRUPTS();
		read_hit(merge);
	}
	best = (Candidate *) pairingheap_remove_first(candidates);
	*tid = best->tid;
	pfree(best);
	return true;
}
