/*
 * request.h
 *	  A batch of queries over an inverted index: its layout, and how to write and check one.
 *
 * A row answers a query if it is not dead, the page mask does not hide it, the query's program
 * matches it and it passes all the query's filters. A request is a header and flat arrays with
 * no pointers, so it can be copied to the device whole. reply.h describes what comes back.
 */
#ifndef GX_INVERTED_REQUEST_H
#define GX_INVERTED_REQUEST_H

#include "core/columns/groups.h"
#include "core/columns/program.h"
#include "core/inverted/record.h"
#include "core/inverted/score.h"
#include "core/job.h"
#include "core/pagemask.h"

GX_BEGIN_C

#define GX_INV_MAX_QUERIES ((uint32_t) 1 << 24)
#define GX_INV_MAX_QUERY_ITEMS ((uint32_t) 1 << 20) /* terms, nodes or filters of one query */
#define GX_INV_MAX_PARTS 8
#define GX_INV_MAX_KEYS 8
#define GX_INV_MAX_DEPTH 128		 /* of nested operators, outside phrases */
#define GX_INV_MAX_PHRASE_NODES 2048 /* in one phrase */
#define GX_INV_MAX_DISTANCE 65535
#define GX_INV_MAX_QUANTITY 255 /* a phrase's slop, and the operands that GX_INV_AT_LEAST wants */

typedef enum GxInvOutput
{
	GX_INV_ROWS,	 /* the first limit rows after after_tid, in TID order */
	GX_INV_COUNT,	 /* the number of rows */
	GX_INV_GROUPS,	 /* one query: the cells of each set; see core/columns/groups.h */
	GX_INV_TOP,		 /* the best limit rows that rank after (after_score, after_tid) */
	GX_INV_NEAREST,	 /* the same, scored by minus the edit distance; see gx_inv_write_needle */
	GX_INV_POSTINGS, /* no queries: the posting list of each term */
	GX_INV_WORDS,	 /* no queries: the words that are nearest to the terms; see words.h */
	GX_INV_DISTANCES /* the rows that may be the nearest vectors; see vectors/search.h */
} GxInvOutput;

/* Flags of a request. */
#define GX_INV_WANT_IDS 1		/* hits carry the included id; postings give ids, not TIDs */
#define GX_INV_WANT_FREQUENCY 2 /* for GX_INV_ROWS: score is the frequency of the first term */

/*
 * For GX_INV_TOP: hits go by their queries' sort keys, and have ranks in place of scores and ids;
 * see order.h. The reply's bytes are a double for each hit for each part: its score without the
 * factor, or GX_INV_NULL_SCORE. Without GX_INV_TAIL, rows whose parts add up to 0 are left out.
 */
#define GX_INV_SORTED 4

/*
 * For GX_INV_ROWS and GX_INV_TOP, where the included id is no integer but the stored value of the
 * header's id_column. A hit's id is the offset of that in the reply's bytes, a multiple of 8.
 * Executors give the row's number there, and reply.c looks up only the hits that remain.
 */
#define GX_INV_WANT_STORED_IDS 8

/* For the backend alone: the queries' conditions include those of the table's policy. */
#define GX_INV_WITH_POLICY 0x10000

/* A string in the bytes of a request or a reply. */
typedef struct GxInvString
{
	uint32_t offset;
	uint32_t size;
} GxInvString;

#define GX_INV_NO_PART 0xFF

#define GX_INV_MAX_TYPOS 2
#define GX_INV_MAX_TYPED 40 /* characters in a word that may have typos */

/*
 * What the text of a request's term stands for. One that is not a whole term is a pattern, whose
 * frequency in a row is the number of tokens that it stands for.
 *
 * For the kinds that go by spellings, the text is what was typed. A zero byte and a term may
 * follow, for which the pattern then stands however it is spelled.
 */
typedef enum GxInvTermKind
{
	GX_INV_WHOLE,
	GX_INV_PREFIX,			/* every term that starts so */
	GX_INV_SPELLING,		/* every token whose spelling is within some typos of it */
	GX_INV_SPELLING_PREFIX, /* every token whose spelling has a start that is */
	GX_INV_SPELLING_REGEX,	/* every token whose spelling matches it; see regex.h */
} GxInvTermKind;

GX_INLINE bool
gx_inv_goes_by_spelling(int kind)
{
	return kind >= GX_INV_SPELLING;
}

typedef struct GxInvTerm
{
	GxInvString text;
	float weight;	/* for gx_inv_points */
	uint8_t column; /* any kind that has terms */
	uint8_t part;	/* of the query, in which the term scores; or GX_INV_NO_PART */
	uint8_t kind;	/* a GxInvTermKind */
	uint8_t typos;
} GxInvTerm;

typedef enum GxInvOp
{
	GX_INV_TERM,	 /* rows that hold the query's term number arg, at one of the weights */
	GX_INV_PRESENT,	 /* rows whose column is not NULL */
	GX_INV_TEST,	 /* rows that pass the query's test number arg */
	GX_INV_NOT,		 /* all other rows, those with NULL columns included */
	GX_INV_AND,		 /* of arg operands; of none, every row */
	GX_INV_OR,		 /* of arg operands; of none, no row */
	GX_INV_PHRASE,	 /* left <arg> right, as in a tsquery */
	GX_INV_WITHIN,	 /* rows, not NULL, that hold enough of arg plain terms; see overlap.h */
	GX_INV_AT_LEAST, /* rows that quantity of arg operands match; none of them has such a node */
	GX_INV_LIKE		 /* rows whose stored value matches the text of term number arg; see verify.h */
} GxInvOp;

/* The quantity of a GX_INV_WITHIN: whose terms a row must share. Its length counts its own. */
typedef enum GxInvShareOf
{
	GX_INV_WHOLE_ROW, /* all its own; for the others, at least some part */
	GX_INV_OF_ROW,
	GX_INV_OF_QUERY,
	GX_INV_OF_UNION
} GxInvShareOf;

/*
 * A program is its nodes in postfix order, so a node's last operand is the node before it, and
 * each earlier operand lies one span further back. Below a phrase there are only TERM, NOT,
 * PHRASE, and AND and OR of two operands, and they act on positions; see phrase.h.
 */
typedef struct GxInvNode
{
	uint8_t op;
	uint8_t column;
	union
	{
		uint8_t weights;  /* of a term: bit w accepts weight w, as in a tsquery; 0 accepts all */
		uint8_t quantity; /* of GX_INV_AT_LEAST; and the slop of an outermost phrase */
	};
	uint8_t in_phrase; /* has a phrase above it */
	uint32_t arg;
	uint32_t span; /* nodes in the subtree, this one included */
	union
	{
		float least;	   /* of GX_INV_WITHIN: that part */
		uint32_t in_order; /* of a phrase with a slop: its words may not change places */
	};
} GxInvNode;

/* Added to a slop, sets in_order. */
#define GX_INV_IN_ORDER (GX_INV_MAX_QUANTITY + 1)

GX_INLINE void
gx_inv_set_slop(GxInvNode *phrase, uint32_t slop)
{
	GX_ASSERT(slop < 2 * GX_INV_IN_ORDER);
	phrase->quantity = (uint8_t) slop;
	phrase->in_order = slop / GX_INV_IN_ORDER;
}

typedef enum GxInvTest
{
	GX_INV_IN,	   /* not NULL, and in one of the ranges */
	GX_INV_NOT_IN, /* not NULL, and in none of them; with no range, IS NOT NULL */
	GX_INV_IS_NULL,
	GX_INV_NULL_OR_NOT_IN
} GxInvTest;

/*
 * Both ends are included, and a filter's ranges may overlap and come in any order. For a key
 * column each end is a GxInvString; see gx_inv_range_end.
 */
typedef struct GxInvRange
{
	uint64_t low;
	uint64_t high;
} GxInvRange;

/* In the high end of a range of keys: its string is not included; it lies above every key. */
#define GX_INV_OPEN_END ((uint64_t) 1 << 63)
#define GX_INV_NO_END ((uint64_t) 1 << 62)
#define GX_INV_END_FLAGS (GX_INV_OPEN_END | GX_INV_NO_END)

/* A test of a key, scalar or vector column. The NULL tests apply to every kind of column. */
typedef struct GxInvFilter
{
	uint32_t first_range;
	uint32_t nranges;
	float weight;	  /* of a probe: the points that a row earns in part 0 by passing */
	uint16_t element; /* of a vector column, from 1; 0 for the column itself */
	uint8_t column;
	uint8_t test;
} GxInvFilter;

/* How a row gives an input of the column program; see inputs.h. */
typedef enum GxInvInputKind
{
	GX_INV_INPUT_CODE,	  /* of any column; only rows of one segment can be compared by it */
	GX_INV_INPUT_SCALAR,  /* a scalar column's ordinal */
	GX_INV_INPUT_ID,	  /* the included id */
	GX_INV_INPUT_NUMERIC, /* two float8 that enclose the numeric in a key column */
	GX_INV_INPUT_NEAREST, /* the same for sorting: one float8, if that tells it from the others */
	GX_INV_INPUT_HEAD,	  /* a key's first bytes, as a number that orders like the key */
	GX_INV_INPUT_SCORE	  /* the sum of some of the query's parts, as a float8 */
} GxInvInputKind;

typedef struct GxInvInput
{
	uint8_t kind;
	uint8_t column;
	uint8_t parts;	 /* of a score, a bit each */
	uint8_t negated; /* a score is negative, as the value of <#> is */
} GxInvInput;

/* Flags of a sort key. */
#define GX_INV_KEY_DESCENDING 1
#define GX_INV_KEY_NULLS_FIRST 2
#define GX_INV_KEY_FLOAT 4 /* its ordinals are those of a float8 */

/* An expression of the column program, over its query's inputs. */
typedef struct GxInvExpression
{
	uint32_t first_instruction;
	uint32_t length;

	/* For a sort key. gx_inv_fit_keys gives those after the first their fields. */
	int64_t least;
	uint8_t flags;
	uint8_t bits;
	uint8_t shift;
	uint8_t unused[5];
} GxInvExpression;

/* How a row gives an input of groups; see loader.h. */
typedef enum GxInvOrigin
{
	GX_INV_FROM_VALUE, /* a scalar's ordinal, or the length of a column with tokens */
	GX_INV_FROM_ID,
	GX_INV_FROM_EXPRESSION,
	GX_INV_FROM_WHOLE, /* this and the next two: of a numeric's key; see numeric.h */
	GX_INV_FROM_FRACTION,
	GX_INV_FROM_SCALE,
	GX_INV_FROM_KEY,
	GX_INV_FROM_ELEMENT /* at most one: the row counts once for each of its terms' occurrences */
} GxInvOrigin;

typedef struct GxInvGroupInput
{
	uint32_t origin;
	uint32_t number; /* of the column, or among the query's expressions */

	/* A row is doubtful if the magnitude of its ordinal lies from the one up to the other. */
	uint64_t first_doubt;
	uint64_t end_doubt;
} GxInvGroupInput;

/* A reply has such an input as gx_inv_string_end of its bytes. */
GX_INLINE bool
gx_inv_origin_is_string(uint32_t origin)
{
	return origin >= GX_INV_FROM_KEY;
}

/* Flags of a query. */
#define GX_INV_TAIL 1	/* for GX_INV_TOP: rows that score 0 or NULL are returned too */
#define GX_INV_RESUME 2 /* after_score and after_tid apply */

typedef struct GxInvQuery
{
	uint32_t first_term;
	uint32_t nterms;
	uint32_t first_node;
	uint32_t nnodes; /* 0 matches every row */
	uint32_t first_filter;
	uint32_t nfilters;
	uint32_t nprobes; /* they follow the filters */
	uint32_t ntests;  /* filters that are operands of the program; they follow the probes */
	uint32_t first_part;
	uint32_t nparts;
	uint32_t first_input;
	uint32_t ninputs;
	uint32_t first_expression;
	uint32_t nexpressions;
	uint32_t nkeys; /* if sorted: the first expressions. Rows must be able to meet the others */
	uint32_t flags;
	uint64_t limit; /* at least 1 */
	double after_score;
	uint64_t after_tie; /* if sorted */
	GxTid after_tid;
	GxInvString needle; /* for GX_INV_NEAREST and GX_INV_DISTANCES */
} GxInvQuery;

typedef enum GxInvSection
{
	GX_INV_SECTION_QUERIES,
	GX_INV_SECTION_TERMS,
	GX_INV_SECTION_NODES,
	GX_INV_SECTION_FILTERS,
	GX_INV_SECTION_RANGES,
	GX_INV_SECTION_PARTS,
	GX_INV_SECTION_INPUTS,
	GX_INV_SECTION_EXPRESSIONS,
	GX_INV_SECTION_INSTRUCTIONS,
	GX_INV_SECTION_GROUP_INPUTS,
	GX_INV_SECTION_SETS,
	GX_INV_SECTION_BYTES,
	GX_INV_SECTION_MASK,
	GX_INV_SECTIONS
} GxInvSection;

/* The sections follow in order, each padded to 8 bytes, and then 8 bytes of zeros. */
typedef struct __attribute__((aligned(8))) GxInvHeader
{
	uint32_t output;
	uint32_t flags;
	uint32_t budget; /* the most cells, or words; for GX_INV_POSTINGS see GxInvPostings */
	uint32_t id_column;
	uint32_t sizes[GX_INV_SECTIONS];
} GxInvHeader;

/* A checked request. */
typedef struct GxInvRequest
{
	GxInvHeader header;
	uint32_t nqueries;
	uint32_t nterms;
	uint32_t ngroup_inputs;
	uint32_t nsets;
	const GxInvQuery *queries;
	const GxInvTerm *terms;
	const GxInvNode *nodes;
	const GxInvFilter *filters;
	const GxInvRange *ranges;
	const GxInvPart *parts;
	const GxInvInput *inputs;
	const GxInvExpression *expressions;
	const GxInstruction *instructions;
	const GxInvGroupInput *group_inputs;
	const GxGroupSet *sets;
	const uint8_t *bytes;
	const GxPageMask *mask; /* NULL if every row is visible */

	/* For each of a job's segments and each term, if any goes by spellings; see expand.h. */
	const struct GxInvExpansion *expansions;
	const struct GxInvScanner *scanner; /* NULL on the CPU; see vocabulary.h */
} GxInvRequest;

GX_INLINE GxInvString
gx_inv_range_end(uint64_t end)
{
	GxInvString string = {(uint32_t) end, (uint32_t) ((end & ~GX_INV_END_FLAGS) >> 32)};

	return string;
}

GX_INLINE uint64_t
gx_inv_string_end(GxInvString string)
{
	return string.offset | (uint64_t) string.size << 32;
}

/* The place of a GX_INV_TEST's filter among the query's filters, probes and tests. */
GX_INLINE uint32_t
gx_inv_test_place(const GxInvQuery *query, const GxInvNode *node)
{
	return query->nfilters + query->nprobes + node->arg;
}

GX_INLINE uint64_t
gx_inv_filter_places(const GxInvQuery *query)
{
	return (uint64_t) query->nfilters + query->nprobes + query->ntests;
}

GX_INLINE uint32_t
gx_inv_operands(const GxInvNode *node)
{
	if (node->op == GX_INV_AND || node->op == GX_INV_OR || node->op == GX_INV_WITHIN ||
		node->op == GX_INV_AT_LEAST)
		return node->arg;
	return node->op == GX_INV_PHRASE ? 2 : node->op == GX_INV_NOT;
}

/*
 * GX_INV_AT_LEAST counts in binary for 64 rows at once, with a word for each digit. A count starts
 * so high that it overflows at the node's quantity.
 */
GX_INLINE uint32_t
gx_inv_counter_digits(const GxInvNode *node)
{
	return (uint32_t) gx_bit_width(node->quantity - 1u);
}

GX_INLINE uint64_t
gx_inv_counter_start(const GxInvNode *node, uint32_t digit)
{
	return -(uint64_t) ((0u - node->quantity) >> digit & 1);
}

/* Adds 1 to a digit for some rows, and returns the rows that carry. */
GX_INLINE uint64_t
gx_inv_counter_add(uint64_t *digit, uint64_t rows)
{
	*digit ^= rows; /* NOLINT(clang-analyzer-core.uninitialized.Assign): a step has pushed it */
	return rows & ~*digit;
}

/* Whether an output's hits go by score. */
GX_INLINE bool
gx_inv_is_ranked(uint32_t output)
{
	return output == GX_INV_TOP || output == GX_INV_NEAREST;
}

/* Whether a query ranks by a score that is 0 or NULL for a row without its scoring terms. */
GX_INLINE bool
gx_inv_scores_by_terms(const GxInvHeader *header, const GxInvQuery *query)
{
	return header->output == GX_INV_TOP && (header->flags & GX_INV_SORTED) == 0 &&
		   query->nprobes == 0;
}

/*
 * The last of some ascending ranges, at least one, that starts at or below a value; or the first.
 */
GX_INLINE const GxInvRange *
gx_inv_last_range(const GxInvRange *ranges, uint32_t count, uint64_t value)
{
	while (count > 1)
	{
		uint32_t half = count / 2;

		ranges += ranges[half].low <= value ? half : 0;
		count -= half;
	}
	return ranges;
}

/* Whether a value lies in one of some ranges, which ascend and do not overlap. */
GX_INLINE bool
gx_inv_in_ranges(const GxInvRange *ranges, uint32_t count, uint64_t value)
{
	if (count == 0)
		return false;
	ranges = gx_inv_last_range(ranges, count, value);
	return ranges->low <= value && value <= ranges->high;
}

/* ranges are those of gx_inv_filter_ranges, and value is the row's code. */
GX_INLINE bool
gx_inv_filter_passes(int test, const GxInvRange *ranges, uint32_t count, bool null, uint64_t value)
{
	if (null || test == GX_INV_IS_NULL)
		return null && test >= GX_INV_IS_NULL;
	return gx_inv_in_ranges(ranges, count, value) == (test == GX_INV_IN);
}

/*
 * Writes a request. Each query is written between gx_inv_query_begin and gx_inv_query_end. The
 * terms of GX_INV_POSTINGS are written with gx_inv_write_list alone.
 */
typedef struct GxInvWriter
{
	GxInvHeader header; /* the caller may set budget and id_column */
	GxInvQuery query;	/* the caller may set limit, flags, after_score and after_tid */
	GxBuffer sections[GX_INV_SECTIONS];
	GxBuffer tests; /* of the open query */
} GxInvWriter;

extern void gx_inv_writer_init(GxInvWriter *writer, GxInvOutput output, uint32_t flags);
extern void gx_inv_write_list(GxInvWriter *writer, int column, const void *term, uint32_t size);
extern void gx_inv_query_begin(GxInvWriter *writer);

/*
 * The program, in postfix order. Operands left over at the end are joined by AND, and chains of
 * AND or OR are flattened. A program that can match a row without terms, such as NOT x, needs a
 * GX_INV_PRESENT beside it to leave out NULLs.
 */
extern void gx_inv_write_term(GxInvWriter *writer, int column, const void *term, uint32_t size,
							  bool prefix, int weights);
extern void gx_inv_write_present(GxInvWriter *writer, int column);
extern void gx_inv_write_operator(GxInvWriter *writer, GxInvOp op, uint32_t arg);

/* Takes the last count operands, of which least, from 1, must match. */
extern void gx_inv_write_at_least(GxInvWriter *writer, uint32_t least, uint32_t count);

/* Lets the words of the last operand, if it is a phrase, be out of place; see phrase.h. */
extern void gx_inv_write_slop(GxInvWriter *writer, uint32_t slop);

/* Takes the last count operands, which are distinct terms without prefix or weights. */
extern void gx_inv_write_within(GxInvWriter *writer, int column, uint32_t count, GxInvShareOf whole,
								float least);
extern void gx_inv_write_like(GxInvWriter *writer, int column, const void *pattern, uint32_t size);

/* Starts a filter. The ranges that follow may come in any order, overlap or be empty. */
extern void gx_inv_write_filter(GxInvWriter *writer, int column, GxInvTest test);
extern void gx_inv_write_range(GxInvWriter *writer, uint64_t low, uint64_t high);
extern void gx_inv_write_key_range(GxInvWriter *writer, const void *low, uint32_t low_size,
								   const void *high, uint32_t high_size);

/* Turns the last filter, whose ranges are written, into an operand of the program. */
extern void gx_inv_write_test(GxInvWriter *writer);

/* The keys below one, and those from one on. */
extern void gx_inv_write_keys_below(GxInvWriter *writer, const void *key, uint32_t size);
extern void gx_inv_write_keys_from(GxInvWriter *writer, const void *key, uint32_t size);

/* Starts a part. The distinct terms that follow score in it. */
extern void gx_inv_write_part(GxInvWriter *writer, const GxInvPart *part);
extern void gx_inv_write_scored(GxInvWriter *writer, const void *term, uint32_t size, float weight);

/*
 * Starts the only part of a query for GX_INV_NEAREST, on a stored column whose lengths count
 * characters. The needle's distinct trigrams follow as scored terms, each weighing the number of
 * times it occurs. They only spare work; see gx_inv_least_distance. NULL rows are left out.
 */
extern void gx_inv_write_needle(GxInvWriter *writer, int column, const void *text, uint32_t size);

/* Starts a probe of part 0, after all the filters. Its ranges follow. */
extern void gx_inv_write_probe(GxInvWriter *writer, int column, int element, float weight);

/* Each adds to the query's inputs or expressions, and returns the new one's number among them. */
extern uint32_t gx_inv_write_input(GxInvWriter *writer, GxInvInput input);
extern uint32_t gx_inv_write_expression(GxInvWriter *writer, const GxInstruction *code,
										uint32_t length);

/* Adds a sort key, before any other expression. */
extern void gx_inv_write_key(GxInvWriter *writer, const GxInstruction *code, uint32_t length,
							 int flags);

/* For GX_INV_GROUPS. Inputs and sets are numbered in the order in which they are written. */
extern void gx_inv_write_group_input(GxInvWriter *writer, GxInvGroupInput input);
extern void gx_inv_write_set(GxInvWriter *writer, const GxGroupSet *set);

extern void gx_inv_query_end(GxInvWriter *writer);

/* Returns the request, in job memory, and frees the writer's own. mask may be NULL. */
extern void *gx_inv_writer_finish(GxInvWriter *writer, const GxPageMask *mask, size_t *size);

/* The queries of a finished request, whose limits and resume points may be changed in place. */
static inline GxInvQuery *
gx_inv_request_queries(void *request)
{
	return (GxInvQuery *) ((GxInvHeader *) request + 1);
}

/* Checks a request; fails with GX_ERROR_INVALID or GX_ERROR_LIMIT. An estimate has no job. */
extern void gx_inv_request_open(GxInvRequest *request, const GxJob *job, const void *bytes,
								size_t size);

/* About how many microseconds one thread needs to run a request; for GxCall.local_cost. */
extern double gx_inv_cost(const GxSegment *segments, int nsegments, const void *request,
						  size_t size);

GX_END_C

#endif
