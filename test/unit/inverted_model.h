/*
 * inverted_model.h
 *	  Random tables and queries for the inverted index, and their answers by brute force.
 */
#ifndef GX_INVERTED_MODEL_H
#define GX_INVERTED_MODEL_H

#include "core/inverted/reader.h"
#include "core/inverted/reply.h"
#include "unit.h"

/* The columns. The first three hold words. */
enum
{
	BODY,	  /* positions; in some tables weights, or words without positions */
	TITLE,	  /* the same, but short */
	TAGS,	  /* an array */
	CATEGORY, /* a key */
	PRICE,	  /* a scalar */
	POINT,	  /* a vector */
	NAME,	  /* a stored string, with its trigrams */
	MODEL_COLUMNS
};

#define MODEL_ELEMENTS 3
#define MODEL_MAX_SEGMENTS 6
#define MODEL_MAX_NAME 200

extern const GxInvSchema model_schema;

typedef struct ModelToken
{
	uint32_t word;
	uint32_t position;
	int weight;
	uint32_t ending; /* see model_spelling */
} ModelToken;

typedef struct ModelName
{
	uint32_t length;
	uint8_t *letters; /* numbers of characters in the model's alphabet */
} ModelName;

typedef struct ModelRow
{
	GxTid tid;
	int64_t id;
	bool null_id;
	bool dead;
	uint8_t segment;
	bool null[MODEL_COLUMNS];
	ModelToken *tokens[TAGS + 1];
	uint32_t ntokens[TAGS + 1];
	uint32_t length[TAGS + 1];
	uint32_t category; /* a word */
	uint64_t price;
	uint32_t nelements;
	uint64_t elements[MODEL_ELEMENTS];
	bool null_element[MODEL_ELEMENTS];
	ModelName name;
} ModelRow;

typedef struct ModelTable
{
	GxInvText *words; /* distinct */
	uint32_t nwords;
	ModelRow *rows; /* in TID order */
	uint32_t nrows;
	GxSegment segments[MODEL_MAX_SEGMENTS];
	int nsegments;
} ModelTable;

/* A table with rows of about so many words, spread over segments, some with dead rows. */
extern ModelTable *model_table(uint32_t nrows, uint32_t words_per_row);

/* One segment of the given rows, added in that order. */
extern GxSegment model_segment(const ModelTable *table, const ModelRow **rows, uint32_t count);

/* A word's number, common ones more often. */
extern uint32_t model_word(const ModelTable *table);

/* How a token was spelled. out has room for MODEL_MAX_SPELLING bytes. */
#define MODEL_MAX_SPELLING 80
extern GxInvText model_spelling(const ModelTable *table, ModelToken token, uint8_t *out);

/* A random name, or some row's with a few edits. */
extern ModelName model_name(const ModelTable *table, bool near);

/* Appends a name as UTF-8. */
extern void model_spell(ModelName name, GxBuffer *out);

/* Trigram number i, of length + 2. */
extern uint32_t model_trigram(ModelName name, uint32_t i);

/* In a LIKE pattern, letters that stand for % and _. */
#define MODEL_ANY_RUN 255
#define MODEL_ANY_LETTER 254

/* The most words in a phrase with a slop. */
#define MODEL_MAX_SLOPPY 4

typedef struct ModelNode
{
	GxInvOp op;
	int column;
	GxInvText text; /* of a term */
	GxInvTermKind kind;
	int typos;
	int weights;
	uint32_t distance;
	uint32_t quantity;
	uint32_t eighths; /* of GX_INV_WITHIN: the least part */
	ModelName pattern;
	struct ModelFilter *filter; /* of GX_INV_TEST */
	struct ModelNode *operands;
	uint32_t count;
} ModelNode;

typedef struct ModelFilter
{
	int column;
	int element;
	GxInvTest test;
	GxInvRange ranges[3]; /* for the key column, of words */
	uint32_t nranges;
	float weight;
} ModelFilter;

#define MODEL_MAX_SCORED 200
#define MODEL_MAX_PATTERNS 3

typedef struct ModelPart
{
	GxInvPart part;
	uint32_t words[MODEL_MAX_SCORED];
	float weights[MODEL_MAX_SCORED + MODEL_MAX_PATTERNS];
	uint32_t count;
	ModelNode patterns[MODEL_MAX_PATTERNS]; /* their weights follow the words' */
	uint32_t npatterns;
} ModelPart;

typedef struct ModelQuery
{
	ModelNode *program;
	ModelFilter filters[6]; /* then the probes */
	uint32_t nfilters;
	uint32_t nprobes;
	ModelPart parts[3];
	uint32_t nparts;
	ModelName needle;
	uint32_t flags;
	uint64_t limit;
	double after_score;
	GxTid after_tid;
} ModelQuery;

typedef struct ModelBatch
{
	GxInvHeader header;
	ModelQuery *queries; /* for GX_INV_POSTINGS, each program is one term */
	uint32_t nqueries;
	GxPageMask *mask;
	GxJob job;
} ModelBatch;

/* A random batch, with its job ready to run. */
extern ModelBatch *model_batch(const ModelTable *table, GxInvOutput output, uint32_t nqueries);

/* Writes a query, and leaves it open. */
extern void model_begin_query(GxInvWriter *writer, const ModelTable *table,
							  const ModelQuery *query);

/* What a row earns by a part's words. */
extern int64_t model_points(const ModelTable *table, const ModelRow *row, const ModelPart *part);

/* The hits of a query, in order and without its limit; for counts, every row that it matches. */
extern GxInvHit *model_hits(const ModelTable *table, const ModelBatch *batch,
							const ModelQuery *query, uint32_t *count);

/* How often a row holds a term. */
extern uint32_t model_frequency(const ModelTable *table, const ModelRow *row, int column,
								GxInvText term);

/* Adds random inputs and sets to the open query, which has no expressions yet. */
extern void model_write_groups(GxInvWriter *writer);

/* Checks the cells of a reply, given the query's rows. Tags those of them that are doubtful. */
#define MODEL_DOUBTFUL ((uint64_t) 1 << 60)

extern void model_check_groups(const ModelTable *table, const ModelBatch *batch, GxInvHit *hits,
							   uint32_t count);

/* Checks the reply in the batch's job. */
extern void model_check(const ModelTable *table, const ModelBatch *batch);

static inline bool
model_chance(uint32_t one_in)
{
	return unit_random(one_in) == 0;
}

/* The optimal string alignment distance; for a prefix, to any start of the word. */
extern int model_typos(GxInvText typed, GxInvText word, bool prefix);

#endif
