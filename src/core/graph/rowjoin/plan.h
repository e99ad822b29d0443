/*
 * plan.h
 *	  A row join as executors see it, and the work on one row, for host and device.
 */
#ifndef GX_GRAPH_ROWJOIN_PLAN_H
#define GX_GRAPH_ROWJOIN_PLAN_H

#include "core/graph/rowjoin/lists.h"

GX_BEGIN_C

/* The column program is long, and a kernel that inlined it at each use would be slow to fetch. */
#ifdef __CUDACC__
#define GX_OUTLINE static __host__ __device__ __noinline__
#else
#define GX_OUTLINE static __attribute__((noinline, unused))
#endif

#define GX_ROW_MAX_BOUNDS 3
#define GX_NO_ROW 0x7FFFFFFFu

/* An input plus an offset. With GX_NO_INPUT, the offset alone. */
typedef struct GxRowTerm
{
	GxKey offset;
	uint32_t input;
} GxRowTerm;

/* It wraps around. */
GX_INLINE GxKey
gx_term_sum(GxRowTerm term, GxKey input)
{
	return (GxKey) ((uint64_t) input + (uint64_t) term.offset);
}

/* The input, or 0, is at most the term, and neither is NULL. */
typedef struct GxRowTest
{
	GxRowTerm most;
	uint32_t input;
} GxRowTest;

typedef struct GxRowRange
{
	uint16_t first;
	uint16_t count;
} GxRowRange;

/* How to find a table's rows for a partial match, and what each must pass. */
typedef struct GxRowAccess
{
	GxRowTerm id;
	GxRowTerm lows[GX_ROW_MAX_BOUNDS];
	GxRowTerm highs[GX_ROW_MAX_BOUNDS];
	uint8_t nlows;
	uint8_t nhighs;
	uint8_t table;
	uint8_t role;
	uint8_t key_input; /* these two can be read from the list; or GX_NO_INPUT */
	uint8_t far_input;
	GxRowRange lists; /* one for each run */
	GxRowRange tests;
	GxRowRange checks; /* expressions */
} GxRowAccess;

GX_INLINE bool
gx_access_lists(const GxRowAccess *access, uint32_t input)
{
	return input != GX_NO_INPUT && (input == access->key_input || input == access->far_input);
}

/*
 * A closing table's pairs whose rows have a third input within its constant bounds. If those leave
 * few, a long join makes a Bloom filter of just them, which passes fewer candidates than the
 * lists'.
 */
typedef struct GxRowFilter
{
	GxKey low;
	GxKey high;
	uint32_t words; /* a power of two, or 0 if there is no such filter */
	uint8_t input;
	uint8_t id_input;
	uint8_t key_input;
} GxRowFilter;

/* A node of the plan's tree. Each partial match goes on to the child that has fewer rows for it. */
typedef struct GxRowNode
{
	GxRowAccess access;
	GxRowRange probes; /* for EXISTS and NOT EXISTS: nodes without children */
	uint8_t children[2];
	uint8_t nchildren;

	/* A child that seeks a pair of values, just one of them from this node's list; or 0. */
	uint8_t closing;
	bool scans; /* it is a root that sifts all rows by a range, rather than take them from a list */
	GxRowFilter filter; /* for that child, or that range */
	bool plain;			/* its candidates need neither the column program nor a probe */
} GxRowNode;

typedef struct GxRunView
{
	uint32_t first; /* of its rows, among the table's */
	uint32_t end;
	uint32_t first_member;
	const uint64_t *dead; /* NULL if none is */
	const GxKey *places;  /* NULL if no mask hides a row */
} GxRunView;

typedef struct GxMemberView
{
	const GxPageMask *mask;
	uint64_t part;
} GxMemberView;

/* An input in each run. ends are those of the runs. */
typedef struct GxInputView
{
	GxRowColumn columns[GX_ROW_MAX_RUNS];
	uint32_t ends[GX_ROW_MAX_RUNS];
	uint32_t table;
	bool is_place;
	double unit; /* the numeric that a 1 stands for; 0 for GX_AS_STORED, -1 for GX_AS_NEAREST */
} GxInputView;

/* The words of a state (steps.h). A whole match has its best rank in the first two. */
#define GX_STATE_BEGIN 0
#define GX_STATE_COUNT 1
#define GX_STATE_DOUBTFUL 2
#define GX_STATE_ROWS 3

/* The batch that is the root's parent. */
typedef struct GxRowOrigin
{
	uint64_t offsets[2];
	uint32_t state[GX_STATE_ROWS + GX_ROW_MAX_TABLES];
} GxRowOrigin;

typedef struct GxRowPlan
{
	const GxRowNode *nodes; /* the root is the first */
	const GxRowList *lists;
	const GxRowTest *tests;
	const GxRowExpression *expressions; /* the request's values come first */
	const GxInstruction *code;			/* which their spans now count in */
	const GxInputView *inputs;
	const GxRunView *runs; /* GX_ROW_MAX_RUNS for each table */
	const GxMemberView *members;
	const struct GxRowGoal *goal;
	GxRowOrigin *start;
	uint32_t ntables;
	bool plain; /* as the node at hand is */
} GxRowPlan;

/* A partial match, and the row that is being tried with it. */
typedef struct GxRowMatch
{
	const uint32_t *rows; /* by table */
	uint32_t table;
	uint32_t row;
	uint32_t probed_table; /* a second such row, or GX_NO_TABLE */
	uint32_t probed_row;

	/* Two of the first row's values, which lie in order in its list, and scattered in the columns.
	 */
	uint32_t key_input;
	uint32_t far_input;
	GxKey key;
	GxKey far_end;
} GxRowMatch;

typedef struct GxRowValue
{
	GxKey value;
	uint32_t mark;
} GxRowValue;

GX_INLINE GxRowMatch
gx_match_of(const uint32_t *rows)
{
	GxRowMatch match = {rows, GX_NO_TABLE, 0, GX_NO_TABLE, 0, GX_NO_INPUT, GX_NO_INPUT, 0, 0};

	return match;
}

GX_INLINE uint32_t
gx_match_row(const GxRowMatch *match, uint32_t table)
{
	if (table == match->table)
		return match->row;
	return table == match->probed_table ? match->probed_row : match->rows[table];
}

/* GX_NO_INPUT reads as 0. */
GX_INLINE GxRowValue
gx_match_value(const GxRowPlan *plan, const GxRowMatch *match, uint32_t input)
{
	const GxInputView *view = plan->inputs + (input == GX_NO_INPUT ? 0 : input);
	GxRowValue value = {0, 0};
	uint32_t row, run = 0;

	if (input == GX_NO_INPUT)
		return value;
	if (input == match->key_input || input == match->far_input)
	{
		value.value = input == match->key_input ? match->key : match->far_end;
		return value;
	}
	if ((row = gx_match_row(match, view->table)) == GX_NO_ROW)
	{
		value.mark = GX_MARK_NULL;
		return value;
	}
	while (row >= view->ends[run])
		run++;
	row -= run > 0 ? view->ends[run - 1] : 0;
	value.value = view->columns[run].values[row];
	value.mark = view->columns[run].marks != NULL ? view->columns[run].marks[row] : 0;
	return value;
}

/* The values of a numeric's digits. INT64_MAX stands for NaN. */
GX_INLINE GxInterval
gx_scaled(GxInterval digits, double unit)
{
	GxInterval value;

	if (unit == 0 || !(digits.may & GX_MAY_BE_VALUE))
		return digits;
	if (digits.high == INT64_MAX)
		return gx_unknown();
	value = gx_loosen(
		unit < 0 ? digits
				 : gx_floats_between((double) digits.low * unit, (double) digits.high * unit));
	value.may = digits.may;
	return value;
}

GX_OUTLINE GxInterval
gx_match_compute(GxRowPlan plan, GxRowMatch match, const GxRowExpression *expression)
{
	GxInterval inputs[GX_PROGRAM_MAX_INPUTS];

	for (uint32_t i = 0; i < expression->ninputs; i++)
	{
		GxRowValue value = gx_match_value(&plan, &match, expression->inputs[i]);

		inputs[i] = gx_scaled(value.mark == GX_MARK_NULL ? gx_null() : gx_exactly(value.value),
							  plan.inputs[expression->inputs[i]].unit);
	}
	return gx_program_evaluate(plan.code + expression->code.offset, expression->code.count, inputs);
}

/* The input that an expression just passes on, or GX_NO_INPUT. */
GX_INLINE uint32_t
gx_bare_input(const GxInstruction *code, const GxRowExpression *expression)
{
	int bare = gx_program_bare_input(code + expression->code.offset, expression->code.count);

	return bare < 0 ? GX_NO_INPUT : expression->inputs[bare];
}

GX_INLINE GxInterval
gx_match_evaluate(const GxRowPlan *plan, const GxRowMatch *match, uint32_t number)
{
	const GxRowExpression *expression = &plan->expressions[number];
	uint32_t bare = gx_bare_input(plan->code, expression);
	GxRowValue value;

	if (!plan->plain && (bare == GX_NO_INPUT || plan->inputs[bare].unit != 0))
		return gx_match_compute(*plan, *match, expression);
	value = gx_match_value(plan, match, bare);

	/* As a group's key or its least value, a zero would lose its sign. */
	if (value.mark == GX_MARK_MINUS_ZERO)
		return gx_unknown();
	return value.mark == GX_MARK_NULL ? gx_null() : gx_exactly(value.value);
}

/* Makes a term a lower or an upper bound. Returns false if no value can be within it. */
GX_INLINE bool
gx_match_bound(const GxRowPlan *plan, const GxRowMatch *match, GxRowTerm term, bool upper,
			   GxKey *bound)
{
	GxRowValue value = gx_match_value(plan, match, term.input);

	if (value.mark == GX_MARK_NULL)
		return false;
	if (gx_sum_overflows(value.value, term.offset))
		return upper == (term.offset > 0);
	value.value += term.offset;
	*bound = upper ? GX_MIN(*bound, value.value) : GX_MAX(*bound, value.value);
	return true;
}

/* Returns false if it is empty. */
GX_INLINE bool
gx_match_window(const GxRowPlan *plan, const GxRowMatch *match, const GxRowAccess *access,
				GxRowWindow *window)
{
	GxRowValue id = gx_match_value(plan, match, access->id.input);
	bool open = id.mark != GX_MARK_NULL && !gx_sum_overflows(id.value, access->id.offset);

	window->id = gx_term_sum(access->id, id.value);
	window->low = INT64_MIN;
	window->high = INT64_MAX;
	for (uint32_t i = 0; open && i < access->nlows; i++)
		open = gx_match_bound(plan, match, access->lows[i], false, &window->low);
	for (uint32_t i = 0; open && i < access->nhighs; i++)
		open = gx_match_bound(plan, match, access->highs[i], true, &window->high);
	return open && window->low <= window->high;
}

GX_INLINE uint32_t
gx_entry_row(const GxRowPlan *plan, const GxRowAccess *access, uint32_t run, uint32_t entry)
{
	const GxRowList *list = &plan->lists[access->lists.first + run];

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): opening the root reads no row */
	return plan->runs[access->table * GX_ROW_MAX_RUNS + run].first +
		   (list->rows != NULL ? list->rows[entry] : entry);
}

GX_INLINE bool
gx_row_is_visible(const GxRowPlan *plan, uint32_t table, uint32_t run, uint32_t row)
{
	const GxRunView *view = &plan->runs[table * GX_ROW_MAX_RUNS + run];
	const GxPageMask *mask;
	uint64_t place;

	if (view->dead != NULL && gx_bit_test(view->dead, row - view->first))
		return false;
	if (view->places == NULL)
		return true;
	place = (uint64_t) view->places[row - view->first];
	mask = plan->members[view->first_member + (place >> 48)].mask;
	return mask == NULL || gx_page_mask_test(mask, place << 16 >> 16) == GX_VISIBLE;
}

/* Whether a row may pass its access's conditions. Sets *doubtful unless it is sure to. */
GX_INLINE bool
gx_match_passes(const GxRowPlan *plan, const GxRowMatch *match, const GxRowAccess *access,
				bool *doubtful)
{
	for (uint32_t i = 0; i < access->tests.count; i++)
	{
		const GxRowTest *test = &plan->tests[access->tests.first + i];
		GxRowValue value = gx_match_value(plan, match, test->input);
		GxKey most = INT64_MAX;

		if (value.mark == GX_MARK_NULL || !gx_match_bound(plan, match, test->most, true, &most) ||
			value.value > most)
			return false;
	}
	for (uint32_t i = 0; !plan->plain && i < access->checks.count; i++)
	{
		GxInterval truth = gx_match_evaluate(plan, match, access->checks.first + i);

		if (!gx_may_be_true(truth))
			return false;
		*doubtful |= !gx_is_certain(truth);
	}
	return true;
}

/* Whether a table that is not inner has a row for a match. */
GX_OUTLINE bool
gx_match_probe(GxRowPlan plan, GxRowMatch match, const GxRowAccess *access)
{
	GxRowWindow window;
	bool doubtful = false;

	if (!gx_match_window(&plan, &match, access, &window))
		return false;
	match.probed_table = access->table;
	for (uint32_t run = 0; run < access->lists.count; run++)
	{
		GxEntryRange range = gx_list_search(&plan.lists[access->lists.first + run], window);

		for (uint32_t entry = range.begin; entry < range.begin + range.count; entry++)
		{
			match.probed_row = gx_entry_row(&plan, access, run, entry);
			if (gx_match_passes(&plan, &match, access, &doubtful) &&
				gx_row_is_visible(&plan, access->table, run, match.probed_row))
				return true;
		}
	}
	return false;
}

/* A node's candidates for one partial match: the range in the first run, and how many in all. */
typedef struct GxRowOpening
{
	GxEntryRange base;
	uint32_t count;
} GxRowOpening;

/* An optional table without a row has one candidate, which begins at GX_NO_ROW. */
GX_INLINE GxRowOpening
gx_match_open(const GxRowPlan *plan, const GxRowMatch *match, const GxRowAccess *access)
{
	GxRowOpening opening = {{0, 0}, 0};
	GxRowWindow window;

	if (!plan->plain && access->role == GX_ROLE_OPTIONAL && !gx_match_probe(*plan, *match, access))
	{
		opening.base.begin = GX_NO_ROW;
		opening.count = 1;
	}
	else if (gx_match_window(plan, match, access, &window))
		for (uint32_t run = 0; run < access->lists.count; run++)
		{
			GxEntryRange range = gx_list_search(&plan->lists[access->lists.first + run], window);

			opening.base = run == 0 ? range : opening.base;
			opening.count += range.count;
		}
	return opening;
}

/* Tries the number-th of those candidates, and returns its run. Later runs are searched anew. */
GX_INLINE uint32_t
gx_match_pick(const GxRowPlan *plan, GxRowMatch *match, const GxRowAccess *access,
			  GxEntryRange range, uint32_t number)
{
	const GxRowList *list = &plan->lists[access->lists.first];
	uint32_t run = 0;

	if (number >= range.count)
	{
		GxRowWindow window;

		gx_match_window(plan, match, access, &window);
		for (; number >= range.count; range = gx_list_search(++list, window), run++)
			number -= range.count;
	}
	number += range.begin;
	match->row = gx_entry_row(plan, access, run, number);
	if (access->key_input != GX_NO_INPUT)
	{
		match->key_input = access->key_input;
		match->key = list->keys[number];
	}
	if (access->far_input != GX_NO_INPUT)
	{
		match->far_input = access->far_input;
		match->far_end = list->far_ends[number];
	}
	return run;
}

GX_END_C

#endif
