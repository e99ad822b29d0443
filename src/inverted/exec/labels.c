/*
 * labels.c
 *	  Ranks by a column with few values, such as an enum or text in any collation.
 *
 * PostgreSQL sorts the column's few values, and their places in that order become a step function
 * of the stored form. Byte strings that start alike share one step, which spans all their places.
 */
#include "postgres.h"

#include "compat.h"
#include "inverted/class/value.h"
#include "inverted/exec/sorted.h"
#include "inverted/predicate.h"

typedef struct Label
{
	Datum value;
	GxInterval input;
	int64 place;
} Label;

static Label *
enum_labels(Oid type, size_t *count)
{
	List *members = gx_enum_labels(type);
	Label *labels = palloc(list_length(members) * sizeof(Label));
	ListCell *cell;

	foreach(cell, members)
		labels[foreach_current_index(cell)] =
			(Label){ObjectIdGetDatum(lfirst_oid(cell)), gx_exactly(lfirst_oid(cell))};
	*count = list_length(members);
	return labels;
}

static Label *
key_labels(GxSearcher *searcher, const GxInvInput *input, size_t *count)
{
	const GxColumn *column = &searcher->description->columns[input->column];
	const GxJudgedTerm *keys =
		gx_column_dictionary(searcher, column->number, (GxTermBytes){""}, count);
	Label *labels = palloc(Min(*count, GX_MAX_LABELS) * sizeof(Label));

	for (size_t i = 0; i < Min(*count, GX_MAX_LABELS); i++)
		labels[i] =
			(Label){gx_key_value(column, keys[i].term),
					gx_inv_key_input(input, (GxInvText){keys[i].term.bytes, keys[i].term.size})};
	return labels;
}

static int
compare_values(const void *a, const void *b, void *comparator)
{
	return ApplySortComparator(((const Label *) a)->value, false, ((const Label *) b)->value, false,
							   comparator);
}

static int
compare_inputs(const void *a, const void *b)
{
	const Label *one = a;
	const Label *other = b;

	return one->input.low != other->input.low ? GX_INV_ORDER(one->input.low, other->input.low)
											  : GX_INV_ORDER(one->place, other->place);
}

/* Places rise with the values, whichever way the key sorts. Equal values share one. */
static void
assign_places(Label *labels, size_t count, const GxPlannedSortKey *key)
{
	SortSupportData comparator = {.ssup_cxt = CurrentMemoryContext,
								  .ssup_collation = key->collation};

	PrepareSortSupportFromOrderingOp(key->order, &comparator);
	comparator.ssup_reverse = false;
	qsort_arg(labels, count, sizeof(Label), compare_values, &comparator);
	for (size_t i = 1; i < count; i++)
		labels[i].place =
			labels[i - 1].place + (compare_values(&labels[i - 1], &labels[i], &comparator) != 0);
	qsort(labels, count, sizeof(Label), compare_inputs);
}

/* An input that stands for several keys is two numbers: one gets their first place, one their last.
 */
static uint32
write_steps(GxInstruction *steps, const Label *labels, size_t count)
{
	uint32 length = 0;

	for (size_t i = 0; i < count; i++)
	{
		GxInterval input = labels[i].input;

		if (i == 0 || labels[i - 1].input.low != input.low)
			steps[length++] = (GxInstruction){GX_OP_CONSTANT, GX_MAY_BE_VALUE,
											  i == 0 ? INT64_MIN : input.low, labels[i].place};
		else if (steps[length - 1].low == input.high)
			steps[length - 1].high = labels[i].place;
		else
			steps[length++] =
				(GxInstruction){GX_OP_CONSTANT, GX_MAY_BE_VALUE, input.high, labels[i].place};
	}
	return length;
}

GxCode
gx_label_code(GxSearcher *searcher, const GxPlannedSort *plan, const GxPlannedSortKey *key)
{
	const GxInvInput *input = &plan->inputs.items[key->input];
	size_t count;
	Label *labels = gx_inv_input_reads_key(input) ? key_labels(searcher, input, &count)
												  : enum_labels(key->type, &count);
	GxInstruction *code = palloc((2 + Min(count, GX_MAX_LABELS)) * sizeof(GxInstruction));

	/* The column has changed since planning. All rows now tie, and PostgreSQL sorts them. */
	if (count == 0 || count > GX_MAX_LABELS)
	{
		code[0] = (GxInstruction){GX_OP_CONSTANT, GX_MAY_BE_VALUE, 0, 1};
		return (GxCode){code, 1};
	}
	assign_places(labels, count, key);
	code[0] = (GxInstruction){GX_OP_INPUT, key->input};
	code[1] = (GxInstruction){GX_OP_STEP, write_steps(code + 2, labels, count)};
	return (GxCode){code, 2 + code[1].arg};
}
