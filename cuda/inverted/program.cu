/*
 * program.cu
 *	  Translates a query's program into the steps that match.cu runs.
 *
 * A phrase becomes a boolean program that matches at least its rows, and a step that tests those.
 * An operator's largest operand goes first, so the stack grows with the logarithm of the nodes.
 */
#include <algorithm>

#include "core/inverted/expand.h"
#include "inverted/batch.cuh"

struct Compiler
{
	GxInvWave *wave;
	const GxInvNode *nodes;
	const GxInvTerm *terms;
	uint32_t nnodes;
	GxInvStep *steps;
	uint32_t nsteps;
	GxInvPhraseState *shifts; /* NULL until a plain phrase needs them */
};

/* A node gives at most two steps of its own, and two that join it to the operands before it. */
#define STEPS_PER_NODE 4

static void compile_node(Compiler *compiler, uint32_t node);

static GxInvStep *
emit(Compiler *compiler, GxInvAction action, uint32_t arg = 0, uint8_t weights = 0)
{
	GxInvStep *step = &compiler->steps[compiler->nsteps++];

	*step = {(uint16_t) action, weights, arg, 1};
	return step;
}

static bool
is_whole_term(const Compiler *compiler, uint32_t node)
{
	return compiler->nodes[node].op == GX_INV_TERM &&
		   compiler->terms[compiler->nodes[node].arg].kind == GX_INV_WHOLE;
}

/* Calls visit for each operand of a node. */
template <typename Visit>
static void
each_operand(const Compiler *compiler, uint32_t node, Visit visit)
{
	for (uint32_t done = 1; done < compiler->nodes[node].span;
		 done += compiler->nodes[node - done].span)
		visit(node - done);
}

/* Whether a subtree looks at every open row, and so should follow those that have lists. */
static bool
tests_rows(const Compiler *compiler, uint32_t node)
{
	const GxInvNode *last = compiler->nodes + node;

	return last->op == GX_INV_LIKE ||
		   std::any_of(last + 1 - last->span, last + 1,
					   [](const GxInvNode &below) { return below.op == GX_INV_TEST; });
}

static uint32_t
largest_operand(const Compiler *compiler, uint32_t node)
{
	uint32_t largest = node - 1;

	each_operand(compiler, node,
				 [&](uint32_t operand)
				 {
					 if (compiler->nodes[operand].span > compiler->nodes[largest].span ||
						 compiler->nodes[largest].op == GX_INV_LIKE)
						 largest = operand;
				 });
	return largest;
}

static void
compile_narrowed(Compiler *compiler, uint32_t node)
{
	GxInvStep *narrow = emit(compiler, GX_INV_NARROW);

	compile_node(compiler, node);
	narrow->run = (uint32_t) (emit(compiler, GX_INV_WIDEN) - narrow) + 1;
}

/* Patterns and tests go last, since they are tested row by row. */
static void
compile_intersection(Compiler *compiler, uint32_t node)
{
	uint32_t largest = largest_operand(compiler, node);

	/* The largest goes first to keep the stack low. That bound has room for one exception. */
	if (node + 1 == compiler->nnodes)
		each_operand(compiler, node,
					 [&](uint32_t operand)
					 {
						 if (tests_rows(compiler, largest) && !tests_rows(compiler, operand))
							 largest = operand;
					 });
	compile_node(compiler, largest);
	for (bool patterns : {false, true})
		each_operand(compiler, node,
					 [&](uint32_t operand)
					 {
						 if (operand != largest && tests_rows(compiler, operand) == patterns)
							 compile_narrowed(compiler, operand);
					 });
}

/* The whole terms among the operands become one run, which fills one bitmap. */
static void
compile_union(Compiler *compiler, uint32_t node)
{
	uint32_t largest = largest_operand(compiler, node);
	bool started = !is_whole_term(compiler, largest);

	if (started)
		compile_node(compiler, largest);

	uint32_t first = compiler->nsteps;

	each_operand(compiler, node,
				 [&](uint32_t operand)
				 {
					 if (is_whole_term(compiler, operand))
						 compile_node(compiler, operand);
				 });
	if (compiler->nsteps > first)
	{
		compiler->steps[first].run = compiler->nsteps - first;
		if (started)
			emit(compiler, GX_INV_UNITE);
	}
	each_operand(compiler, node,
				 [&](uint32_t operand)
				 {
					 if (operand == largest || is_whole_term(compiler, operand))
						 return;
					 compile_node(compiler, operand);
					 emit(compiler, GX_INV_UNITE);
				 });
}

static void
compile_at_least(Compiler *compiler, uint32_t node)
{
	emit(compiler, GX_INV_PUSH_COUNTER, node);
	each_operand(compiler, node,
				 [&](uint32_t operand)
				 {
					 compile_node(compiler, operand);
					 emit(compiler, GX_INV_COUNT_ROWS, node);
				 });
	emit(compiler, GX_INV_DROP_COUNTER, node);
}

static void
compile_phrase_test(Compiler *compiler, uint32_t node)
{
	uint32_t count = compiler->nodes[node].span;
	uint32_t first = node + 1 - count;

	for (uint32_t i = first; i < node; i++)
		if (compiler->nodes[i].op == GX_INV_TERM && !is_whole_term(compiler, i))
			compiler->wave->phrase_prefixes = compiler->wave->row_words = true;
	if (!gx_inv_phrase_is_plain(compiler->nodes + first, count))
	{
		compiler->wave->phrase_nodes = GX_MAX(compiler->wave->phrase_nodes, count);
		emit(compiler, GX_INV_KEEP_PHRASE, node);
		return;
	}
	if (compiler->shifts == nullptr)
		compiler->shifts = GX_NEW_ZERO(GxInvPhraseState, compiler->nnodes);
	gx_inv_plain_phrase_prepare(compiler->nodes + first, count, compiler->shifts + first);
	emit(compiler, GX_INV_KEEP_PLAIN, node);
}

static void
compile_node(Compiler *compiler, uint32_t number)
{
	const GxInvNode *node = &compiler->nodes[number];

	if (node->op == GX_INV_TERM)
		emit(compiler, is_whole_term(compiler, number) ? GX_INV_PUSH_TERMS : GX_INV_PUSH_PATTERN,
			 node->arg, node->in_phrase ? 0 : node->weights);
	else if (node->op == GX_INV_PRESENT)
		emit(compiler, GX_INV_PUSH_PRESENT, node->column);
	else if (node->op == GX_INV_TEST)
		emit(compiler, GX_INV_PUSH_TEST, number);
	else if (node->op == GX_INV_LIKE)
	{
		emit(compiler, GX_INV_PUSH_PRESENT, node->column);
		emit(compiler, GX_INV_KEEP_LIKE, number);
	}
	else if (node->op == GX_INV_WITHIN)
	{
		emit(compiler, GX_INV_PUSH_WITHIN, number);
		compiler->wave->row_words = true;
	}
	else if (node->span == 1)
		emit(compiler, node->op == GX_INV_AND ? GX_INV_PUSH_ALL : GX_INV_PUSH_NONE);
	else if (node->op == GX_INV_NOT && node->in_phrase)
		emit(compiler, GX_INV_PUSH_ALL);
	else if (node->op == GX_INV_NOT)
	{
		compile_node(compiler, number - 1);
		emit(compiler, GX_INV_INVERT);
	}
	else if (node->op == GX_INV_OR)
		compile_union(compiler, number);
	else if (node->op == GX_INV_AT_LEAST)
		compile_at_least(compiler, number);
	else
		compile_intersection(compiler, number);

	if (node->op == GX_INV_PHRASE && !node->in_phrase)
		compile_phrase_test(compiler, number);
}

static GxInvExpansion
expansion_in(const GxInvPass *pass, const GxInvTerm *term, uint32_t slice)
{
	return gx_inv_term_expansion(&pass->job->request, term, pass->job->readers,
								 pass->slices[slice].segment);
}

/* The most lists that a step unites in one segment. */
static uint32_t
most_lists(const GxInvPass *pass, const GxInvTerm *terms, const GxInvStep *step)
{
	bool pattern = step->action == GX_INV_PUSH_PATTERN || step->action == GX_INV_SUM_LISTS;
	uint32_t most = step->action == GX_INV_PUSH_TERMS ? step->run : 0;

	for (uint32_t s = 0; pattern && s < pass->nslices; s++)
		most = std::max(most, expansion_in(pass, &terms[step->arg], s).span.count);
	return most;
}

static void
upload_expansions(GxInvWave *wave, const GxInvPass *pass, const GxInvTerm *terms,
				  GxInvSearch *search)
{
	size_t count = (size_t) search->query.nterms * pass->nslices;
	GxInvExpansion *expansions = GX_NEW_ZERO(GxInvExpansion, count);

	for (size_t i = 0; i < count; i++)
	{
		if (terms[i / pass->nslices].kind == GX_INV_WHOLE)
			continue;
		expansions[i] = expansion_in(pass, &terms[i / pass->nslices], i % pass->nslices);
		if (expansions[i].members != nullptr)
			expansions[i].members =
				gx_upload(&wave->upload, expansions[i].members, expansions[i].span.count);
	}
	search->expansions = gx_upload(&wave->upload, expansions, count);
	gx_free(expansions);
}

void
gx_inv_plan_patterns(GxInvWave *wave, GxInvSearch *search)
{
	const GxInvPass *pass = wave->tasks[wave->count].pass;
	const GxInvTerm *terms = pass->job->request.terms + search->query.first_term;
	const GxInvTerm *end = terms + search->query.nterms;
	auto is_pattern = [](const GxInvTerm &term) { return term.kind != GX_INV_WHOLE; };
	auto is_sum = [&](const GxInvTerm &term)
	{ return is_pattern(term) && term.part != GX_INV_NO_PART; };

	if (std::none_of(terms, end, is_pattern))
		return;
	upload_expansions(wave, pass, terms, search);

	GxInvStep *sums =
		gx_upload_room(&wave->upload, std::count_if(terms, end, is_sum), &search->sums);

	for (const GxInvTerm *term = terms; term < end; term++)
	{
		if (!is_sum(*term))
			continue;

		GxInvStep *sum = &sums[search->nsums];

		*sum = {GX_INV_SUM_LISTS, 0, (uint32_t) (term - terms), 1};

		uint32_t lists = most_lists(pass, terms, sum);

		gx_inv_plan_union(wave, sum, &search->sums[search->nsums++], lists);
		search->sums_in_tiles |= lists > 0 && sum->united == nullptr;
	}
}

static void
upload_steps(const Compiler *compiler, GxInvSearch *search)
{
	GxInvStep *steps = gx_upload_room(&compiler->wave->upload, compiler->nsteps, &search->steps);

	search->nsteps = compiler->nsteps;
	std::copy_n(compiler->steps, compiler->nsteps, steps);

	/* The union of each pattern at all weights, so that one which is repeated is made once. */
	const uint64_t **unions = search->expansions != nullptr
								  ? GX_NEW_ZERO(const uint64_t *, search->query.nterms)
								  : nullptr;

	for (uint32_t i = 0; i < compiler->nsteps; i++)
	{
		bool shared = steps[i].action == GX_INV_PUSH_PATTERN && steps[i].weights == 0;

		if (shared)
			steps[i].united = unions[steps[i].arg];
		if (steps[i].united == nullptr)
			gx_inv_plan_union(compiler->wave, &steps[i], &search->steps[i],
							  most_lists(compiler->wave->tasks[compiler->wave->count].pass,
										 compiler->terms, &steps[i]));
		if (shared)
			unions[steps[i].arg] = steps[i].united;
	}
	gx_free(unions);
}

void
gx_inv_compile(GxInvWave *wave, GxInvSearch *search)
{
	const GxInvPass *pass = wave->tasks[wave->count].pass;
	const GxInvQuery *query = &search->query;
	Compiler compiler = {wave, pass->job->request.nodes + query->first_node,
						 pass->job->request.terms + query->first_term, query->nnodes,
						 GX_NEW(GxInvStep, STEPS_PER_NODE * query->nnodes + 1)};

	if (query->nnodes == 0)
		emit(&compiler, GX_INV_PUSH_ALL);
	else
		compile_node(&compiler, query->nnodes - 1);

	upload_steps(&compiler, search);
	if (compiler.shifts != nullptr)
		search->shifts = gx_upload(&wave->upload, compiler.shifts, query->nnodes);

	gx_free(compiler.shifts);
	gx_free(compiler.steps);
}
