/*
 * seen.c
 *	  Remembers the groups of a DISTINCT ON that have given their row.
 *
 * They are kept in a tree, since DISTINCT ON compares by an order and its types need have no hash.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "inverted/exec/sorted.h"

typedef struct Seen
{
	RBTNode node;
	const Datum *values;
	const bool *nulls;
} Seen;

static int
compare_groups(const RBTNode *a, const RBTNode *b, void *arg)
{
	const GxSeenGroups *seen = arg;
	const Seen *one = (const Seen *) a;
	const Seen *other = (const Seen *) b;
	int order = 0;

	for (int i = 0; order == 0 && i < seen->plan->ngrouping; i++)
		order = ApplySortComparator(one->values[i], one->nulls[i], other->values[i],
									other->nulls[i], &seen->comparators[i]);
	return order;
}

static void
keep_first(RBTNode *existing, const RBTNode *added, void *arg)
{
}

static RBTNode *
allocate_group(void *arg)
{
	return MemoryContextAlloc(((GxSeenGroups *) arg)->context, sizeof(Seen));
}

void
gx_seen_clear(GxSeenGroups *seen)
{
	MemoryContext caller;

	MemoryContextReset(seen->context);
	caller = MemoryContextSwitchTo(seen->context);
	seen->tree = rbt_create(sizeof(Seen), compare_groups, keep_first, allocate_group, NULL, seen);
	MemoryContextSwitchTo(caller);
}

GxSeenGroups *
gx_seen_create(const GxPlannedSort *plan)
{
	GxSeenGroups *seen = palloc(sizeof(GxSeenGroups));

	seen->plan = plan;
	seen->context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index groups", ALLOCSET_DEFAULT_SIZES);
	seen->comparators = palloc0(plan->ngrouping * sizeof(SortSupportData));
	for (int i = 0; i < plan->ngrouping; i++)
	{
		seen->comparators[i].ssup_cxt = CurrentMemoryContext;
		seen->comparators[i].ssup_collation = plan->keys[i].collation;
		PrepareSortSupportFromOrderingOp(plan->keys[i].order, &seen->comparators[i]);
	}
	gx_seen_clear(seen);
	return seen;
}

bool
gx_seen_has(GxSeenGroups *seen, const Datum *values, const bool *nulls)
{
	return rbt_find(seen->tree, &(Seen){.values = values, .nulls = nulls}.node) != NULL;
}

/* Gives a group its own copy of its values. */
static void
copy_values(const GxSeenGroups *seen, Seen *group)
{
	MemoryContext caller = MemoryContextSwitchTo(seen->context);
	int count = seen->plan->ngrouping;
	Datum *values = palloc0(count * (sizeof(Datum) + sizeof(bool)));

	for (int i = 0; i < count; i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(seen->plan->keys[i].type, &length, &by_value);
		if (!group->nulls[i])
			values[i] = datumCopy(group->values[i], by_value, length);
	}
	group->values = values;
	group->nulls = memcpy(values + count, group->nulls, count * sizeof(bool));
	MemoryContextSwitchTo(caller);
}

bool
gx_seen_add(GxSeenGroups *seen, const Datum *values, const bool *nulls)
{
	bool added;
	RBTNode *node = rbt_insert(seen->tree, &(Seen){.values = values, .nulls = nulls}.node, &added);

	if (added)
		copy_values(seen, (Seen *) node);
	return added;
}

bool
gx_seen_is_full(const GxSeenGroups *seen)
{
	return MemoryContextMemAllocated(seen->context, false) > get_hash_memory_limit();
}

void
gx_seen_exclude(const GxSeenGroups *seen, const GxDescription *description, GxInvWriter *writer)
{
	const GxColumn *column = &description->columns[seen->plan->group_column];
	ScanKeyData equal = {.sk_strategy = BTEqualStrategyNumber, .sk_subtype = column->type};
	bool has_null = gx_seen_has(unconstify(GxSeenGroups *, seen), &(Datum){0}, &(bool){true});
	RBTreeIterator groups;
	const Seen *group;

	gx_inv_write_filter(writer, column->number, has_null ? GX_INV_NOT_IN : GX_INV_NULL_OR_NOT_IN);
	rbt_begin_iterate(seen->tree, LeftRightWalk, &groups);
	while ((group = (const Seen *) rbt_iterate(&groups)) != NULL)
		if (!group->nulls[0])
			(void) column->class->write(column, &equal, group->values[0], writer);
}
