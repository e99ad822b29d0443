/*
 * choice.c
 *	  Readies the steps that pick rows from a request's tables.
 */
#include "core/graph/join/executor.h"

enum
{
	WHEN_LESS = 1,
	WHEN_EQUAL = 2,
	WHEN_GREATER = 4
};

void
gx_share_row_tables(GxRun *run)
{
	const GxGraphRequest *request = run->request;

	run->row_tables = GX_NEW_ZERO(GxChoiceStep, request->row_tables.count);
	for (uint32_t i = 0; i < request->row_tables.count; i++)
	{
		const GxRowTable *table = &GX_SPAN(GxRowTable, request, request->row_tables)[i];
		const uint32_t *starts = GX_SPAN(uint32_t, request, table->starts);
		GxChoiceStep *shared = &run->row_tables[i];

		shared->starts = gx_run_share(run, starts, table->starts.count * sizeof(uint32_t));
		shared->cells = gx_run_share(run, GX_SPAN(GxKey, request, table->cells),
									 table->cells.count * sizeof(GxKey));
		shared->width = GX_ROW_ENDS + table->nfields;
		shared->bucket_bits = table->bucket_bits;
		for (uint32_t bucket = 0; bucket + 1 < table->starts.count; bucket++)
			shared->longest = GX_MAX(shared->longest, starts[bucket + 1] - starts[bucket]);
	}
}

static const GxChoiceStep *
table_of(const GxRun *run, int choice)
{
	return &run->row_tables[GX_SPAN(GxRowChoice, run->request, run->request->row_choices)[choice]
								.table];
}

/* A comparison as the test that one of its sides makes. */
static GxFieldTest
field_test(const GxRun *run, const GxRowComparison *comparison, bool left, const uint8_t *depth_of)
{
	int other = left ? comparison->right : comparison->left;
	GxFieldTest test = {.width = table_of(run, other)->width,
						.depth = depth_of[run->request->nvertices + other]};

	test.others = table_of(run, other)->cells + GX_ROW_ENDS +
				  (left ? comparison->right_field : comparison->left_field);
	test.cell = GX_ROW_ENDS + (left ? comparison->left_field : comparison->right_field);
	test.passes = left ? WHEN_LESS : WHEN_GREATER;
	if (comparison->kind == GX_COMPARE_DIFFERENT)
		test.passes = WHEN_LESS | WHEN_GREATER;
	else if (comparison->kind == GX_COMPARE_LESS_OR_EQUAL)
		test.passes |= WHEN_EQUAL;
	return test;
}

void
gx_choice_step_build(GxJoinStep *step, GxRun *run, const GxTerm *term, const GxNode *node,
					 const uint8_t *depth_of)
{
	const GxGraphRequest *request = run->request;
	int number = node->vertex - (int) request->nvertices;
	GxRowChoice asked = GX_SPAN(GxRowChoice, request, request->row_choices)[number];
	GxFieldTest *tests = GX_NEW(GxFieldTest, request->row_comparisons.count);
	GxChoiceStep *choice = GX_NEW(GxChoiceStep, 1);

	*choice = *table_of(run, number);
	choice->ends[GX_SOURCE] = depth_of[term->merged_into[asked.from]];
	choice->ends[GX_TARGET] = depth_of[term->merged_into[asked.to]];
	for (uint32_t i = 0; i < request->row_comparisons.count; i++)
	{
		const GxRowComparison *comparison =
			&GX_SPAN(GxRowComparison, request, request->row_comparisons)[i];
		bool left = comparison->left == number;

		if ((left || comparison->right == number) &&
			GX_HAS(node->context,
				   request->nvertices + (left ? comparison->right : comparison->left)))
			tests[choice->ntests++] = field_test(run, comparison, left, depth_of);
	}
	choice->tests = gx_run_share(run, tests, choice->ntests * sizeof(*tests));
	step->choice = gx_run_share(run, choice, sizeof(*choice));
	step->longest = choice->longest;
}
