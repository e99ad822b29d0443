/*
 * corpus.c
 *	  The rows of one index, with its partitions or children, as one statement counts them.
 *
 * A leaf is the index of a table, a partition or an inheritance child. An operator has no moment at
 * which to close a relation, so between calls the leaves stay locked but not open. Partitions go
 * through the ledger, which reads few of them, and those are unlocked again.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "inverted/statistics/corpus.h"
#include "inverted/statistics/ledger.h"
#include "inverted/tree.h"
#include "store/open.h"

/* A ranking reads a leaf twice. A statement that goes on, for a batch or a join, keeps it. */
#define READINGS_BEFORE_KEEPING 2

/* A word's slot is fetched so many partitions ahead, since each is a cache miss. */
#define PREFETCHED 8

typedef struct Leaf
{
	Oid table;
	Oid index;
	int readings;
	GxCensus *census; /* NULL unless it is kept, and then locked */
} Leaf;

struct GxCorpus
{
	MemoryContext context;
	Oid index;
	Oid table;
	int shift;
	GxPolicy *policy;
	GxId permitted; /* names the rows that it passes; 0 without one */
	const GxDescription *description;
	uint64 reader;	/* for the ledger; 0 if the index is not partitioned */
	uint64 listing; /* of the ledger's partitions, to which the leaves correspond */
	GxLedgerPart *partitions;
	Leaf *leaves;
	int nleaves;
};

/* What is asked of the leaves: the rows and the length of a column, or else groups. */
typedef struct Question
{
	GxCorpus *corpus;
	int column;
	const GxTermGroup *groups;
	const uint32 *numbers; /* of the wanted ones; NULL for the first count */
	uint32 count;
	const GxWordKey *words; /* for each group of one term; NULL without partitions */
	GxCensus *census;
	GxVocabulary *vocabulary; /* that would have spared the census, or NULL */
	uint64 *answers;
} Question;

static void
list_leaves(GxCorpus *corpus, bool only)
{
	GxIndexTree *tree = gx_index_tree_open(corpus->index, &gx_inverted_method, GX_ACCESS_NONE);

	if (!only)
		gx_tree_add_twins(tree, GX_ACCESS_NONE);
	corpus->description = gx_describe_tree(tree);
	corpus->leaves = GX_NEW(Leaf, tree->nleaves);
	for (const GxLeaf *leaf = tree->leaves; leaf < tree->leaves + tree->nleaves; leaf++)
		corpus->leaves[corpus->nleaves++] =
			(Leaf){RelationGetRelid(leaf->heap), RelationGetRelid(leaf->index)};
	gx_index_tree_close(tree);
}

GxCorpus *
gx_corpus_open(const GxStatisticsSource *source, GxPolicy *policy, int shift)
{
	static uint64 readers = 0;
	GxLeaf named = gx_index_open(source->index, &gx_inverted_method);
	GxCorpus *corpus = palloc(sizeof(GxCorpus));

	*corpus = (GxCorpus){CurrentMemoryContext, source->index, RelationGetRelid(named.heap), shift,
						 policy};
	if (policy != NULL)
		corpus->permitted = gx_policy_id(policy, named.index);
	if (named.index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX)
	{
		corpus->description = gx_describe(named.index);
		corpus->reader = ++readers;
	}
	else
		list_leaves(corpus, source->only);
	gx_index_close(named, NoLock);
	return corpus;
}

const GxDescription *
gx_corpus_description(const GxCorpus *corpus)
{
	return corpus->description;
}

static GxLedger *
open_ledger(GxCorpus *corpus)
{
	GxLedger *ledger = gx_ledger(corpus->index, corpus->table, corpus->reader);
	uint64 listing;
	int count;

	corpus->partitions = gx_ledger_partitions(ledger, &count, &listing);
	if (listing != corpus->listing)
	{
		corpus->leaves = MemoryContextAllocZero(corpus->context, count * sizeof(Leaf));
		corpus->nleaves = count;
		corpus->listing = listing;
	}
	return ledger;
}

/* Locks and opens a partition. Returns false if it has been dropped since it was listed, or
 * if the policy rules it out. */
static bool
open_partition(const GxCorpus *corpus, GxLedgerPart *partition, GxLeaf *pair)
{
	if (corpus->policy != NULL && !gx_policy_reaches(corpus->policy, partition->table))
		return false;
	*pair = (GxLeaf){.heap = try_relation_open(partition->table, AccessShareLock)};
	if (pair->heap == NULL)
		return false;
	if (!list_member_oid(RelationGetIndexList(pair->heap), partition->index) ||
		!get_index_isvalid(partition->index))
		partition->index = index_get_partition(pair->heap, partition->parent);
	if (!OidIsValid(partition->index))
	{
		relation_close(pair->heap, AccessShareLock);
		return false;
	}
	pair->index = index_open(partition->index, AccessShareLock);
	gx_check_leaf(*pair, GX_ACCESS_NONE);
	gx_check_part(pair->index, corpus->index, corpus->description);
	return true;
}

/* Opens a leaf's relations and makes sure of its census, or returns false if it is gone. */
static bool
open_leaf(GxCorpus *corpus, int number, GxLeaf *pair)
{
	Leaf *leaf = &corpus->leaves[number];
	MemoryContext caller;

	if (corpus->reader == 0 || leaf->census != NULL)
		*pair = (GxLeaf){index_open(leaf->index, NoLock), relation_open(leaf->table, NoLock)};
	else if (!open_partition(corpus, &corpus->partitions[number], pair))
		return false;
	leaf->table = RelationGetRelid(pair->heap);
	leaf->index = RelationGetRelid(pair->index);
	pair->policy = corpus->policy;
	caller = MemoryContextSwitchTo(corpus->context);
	if (leaf->census == NULL)
		leaf->census = gx_census_open(*pair, GetActiveSnapshot(), corpus->shift);
	MemoryContextSwitchTo(caller);
	leaf->census->view->index = pair->index;
	leaf->census->heap = pair->heap;
	if (corpus->reader != 0)
		gx_ledger_note(&corpus->partitions[number], leaf->census->view, pair->heap);
	return true;
}

static void
close_leaf(const GxCorpus *corpus, Leaf *leaf, GxLeaf pair)
{
	bool keeps = corpus->reader == 0 || ++leaf->readings > READINGS_BEFORE_KEEPING;

	if (!keeps && leaf->census != NULL)
	{
		gx_view_close(leaf->census->view);
		leaf->census = NULL;
	}
	gx_index_close(pair, keeps ? NoLock : AccessShareLock);
}

static uint32
wanted_number(const Question *question, uint32 place)
{
	return question->numbers != NULL ? question->numbers[place] : place;
}

static void
answer_totals(const Question *question, GxInvTotals totals)
{
	for (uint32 i = 0; i < question->count; i++)
		question->answers[i] = wanted_number(question, i) == 0 ? totals.rows : totals.length;
}

static void
answer(void *arg)
{
	const Question *question = arg;
	const GxTermGroup *groups = question->groups;
	GxInvTotals totals = {0};

	if (question->vocabulary != NULL)
		gx_vocabulary_note(question->vocabulary, question->census, question->count);
	if (groups == NULL)
	{
		gx_census_totals(question->census, question->column, &totals);
		answer_totals(question, totals);
		return;
	}
	if (question->numbers != NULL)
	{
		GxTermGroup *wanted = GX_NEW(GxTermGroup, question->count);

		for (uint32 i = 0; i < question->count; i++)
			wanted[i] = groups[question->numbers[i]];
		groups = wanted;
	}
	gx_census_count(question->census, groups, question->count, question->answers);
}

/* Whether vocabularies can tell all that is wanted. They know nothing of policies. */
static bool
suits_vocabularies(const Question *question)
{
	if (question->words == NULL || question->corpus->policy != NULL)
		return false;
	for (uint32 i = 0; question->groups != NULL && i < question->count; i++)
		if (!gx_is_one_term(&question->groups[wanted_number(question, i)]))
			return false;
	return true;
}

/* Answers without opening a partition, if it can. */
static bool
recall(const Question *question, int number)
{
	const GxCorpus *corpus = question->corpus;
	const GxVocabulary *vocabulary = &corpus->partitions[number].vocabulary;
	const GxVocabulary *ahead =
		&corpus->partitions[Min(number + PREFETCHED, corpus->nleaves - 1)].vocabulary;
	int column = question->column + corpus->shift;

	if (question->groups == NULL)
	{
		if (!gx_vocabulary_covers(vocabulary, column))
			return false;
		answer_totals(question, vocabulary->totals[column]);
		return true;
	}
	for (uint32 i = 0; i < question->count; i++)
	{
		const GxWordKey *word = &question->words[wanted_number(question, i)];

		if (!gx_vocabulary_covers(vocabulary, word->column))
			return false;
		gx_vocabulary_prefetch(ahead, word);
		question->answers[i] = gx_vocabulary_rows(vocabulary, word);
	}
	return true;
}

/* A GxShareCounter. A lost view is left open, since a caller may be walking its dictionaries. */
static void
ask_leaf(int number, const uint32 *numbers, uint32 count, uint64 *shares, void *arg)
{
	Question question = *(Question *) arg;
	Leaf *leaf = &question.corpus->leaves[number];
	bool answered;
	bool suits;
	GxLeaf pair;

	question.numbers = numbers;
	question.count = count;
	question.answers = shares;
	suits = suits_vocabularies(&question);
	answered = suits && recall(&question, number);
	while (!answered && open_leaf(question.corpus, number, &pair))
	{
		CHECK_FOR_INTERRUPTS();
		question.census = leaf->census;
		if (suits && question.corpus->partitions[number].settled)
			question.vocabulary = &question.corpus->partitions[number].vocabulary;
		answered = gx_view_attempt(answer, &question);
		if (!answered)
			leaf->census = NULL;
		close_leaf(question.corpus, leaf, pair);
	}
	if (!answered)
		memset(shares, 0, count * sizeof(uint64));
}

static void
ask_partitions(Question *question, uint32 count, uint64 *sums)
{
	GxCorpus *corpus = question->corpus;
	GxId *keys = GX_NEW(GxId, count);
	GxWordKey *words = GX_NEW(GxWordKey, count);

	for (uint32 i = 0; question->groups != NULL && i < count; i++)
		if (gx_is_one_term(&question->groups[i]))
			words[i] = gx_word_key(question->groups[i].terms->column + corpus->shift,
								   question->groups[i].terms->pattern.text);
	question->words = words;
	for (uint32 i = 0; i < count; i++)
		keys[i] = gx_id_join(corpus->permitted,
							 question->groups != NULL
								 ? gx_term_group_id(&question->groups[i], corpus->shift)
								 : (GxId){i, question->column + corpus->shift});
	gx_ledger_add(open_ledger(corpus), keys, count, ask_leaf, question, sums);
}

static void
ask(Question *question, uint32 count, uint64 *sums)
{
	uint64 *shares;

	if (question->corpus->reader != 0)
	{
		ask_partitions(question, count, sums);
		return;
	}
	shares = GX_NEW(uint64, count);
	for (int leaf = 0; leaf < question->corpus->nleaves; leaf++)
	{
		ask_leaf(leaf, NULL, count, shares, question);
		for (uint32 i = 0; i < count; i++)
			sums[i] += shares[i];
	}
	gx_free(shares);
}

void
gx_corpus_totals(GxCorpus *corpus, int column, GxInvTotals *sum)
{
	uint64 sums[2] = {sum->rows, sum->length};

	ask(&(Question){corpus, column}, lengthof(sums), sums);
	*sum = (GxInvTotals){sums[0], sums[1]};
}

void
gx_corpus_count(GxCorpus *corpus, const GxTermGroup *groups, uint32 count, uint64 *sums)
{
	ask(&(Question){corpus, .groups = groups}, count, sums);
}
