/*
 * pins.c
 *	  Finds what the calling query requires of a pattern's vertices, so that a search starts well.
 *
 * The planner moves conditions into the pattern's join, but cannot turn a search around, or give it
 * the ids from another table. The caller's conditions all stay where they are. So a rank may be a
 * guess, whereas a pin's ids must include all that could pass.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "graph/cypher/writer.h"
#include "graph/plan/clause.h"
#include "planner.h"

/* A table of so many pages is likely a list of starts, and not of all vertices. */
#define FEW_PAGES 32

/* Items of FROM with only inner joins among them, and the conditions that their rows must pass. */
typedef struct Region
{
	Bitmapset *items;
	Bitmapset *below; /* those, and the items within their outer joins */
	Bitmapset *left;  /* the items to the left, if the region is the right side of a LEFT JOIN */
	List *conditions;
} Region;

/* The search for the pin of one column of an item. */
typedef struct Finder
{
	const GxCypherCaller *caller;
	AttrNumber column;
	List *regions;
	const Region *region; /* of the condition in hand */
	GxCypherPin best;
} Finder;

static List *
add_conditions(List *conditions, Node *node)
{
	ListCell *cell;

	if (!is_andclause(node))
		return node != NULL ? lappend(conditions, node) : conditions;
	foreach(cell, ((BoolExpr *) node)->args)
		conditions = add_conditions(conditions, lfirst(cell));
	return conditions;
}

static Region *
new_region(List **regions)
{
	*regions = lappend(*regions, palloc0(sizeof(Region)));
	return llast(*regions);
}

static void
find_regions(Node *node, Region *region, List **regions)
{
	const JoinExpr *join = (const JoinExpr *) node;
	Region *left = region;
	Region *right = region;
	ListCell *cell;

	if (IsA(node, RangeTblRef))
	{
		region->items = bms_add_member(region->items, ((RangeTblRef *) node)->rtindex);
		region->below = bms_add_members(region->below, region->items);
		return;
	}
	if (IsA(node, FromExpr))
	{
		region->conditions = add_conditions(region->conditions, ((FromExpr *) node)->quals);
		foreach(cell, ((FromExpr *) node)->fromlist)
			find_regions(lfirst(cell), region, regions);
		return;
	}
	if (join->jointype != JOIN_INNER)
	{
		left = new_region(regions);
		right = new_region(regions);
	}
	find_regions(join->larg, left, regions);
	find_regions(join->rarg, right, regions);
	region->below = bms_add_members(region->below, bms_union(left->below, right->below));
	if (join->jointype == JOIN_LEFT)
		right->left = left->below;
	if (join->jointype == JOIN_LEFT || join->jointype == JOIN_INNER)
		right->conditions = add_conditions(right->conditions, join->quals);
}

/* The item of this query level whose column an expression is, or 0. */
static int
item_of(Node *expression)
{
	const Var *column = gx_operand_column(expression);

	return column != NULL && column->varlevelsup == 0 ? column->varno : 0;
}

static bool
is_sought(const Finder *finder, Node *expression)
{
	return item_of(expression) == finder->caller->item &&
		   gx_operand_column(expression)->varattno == finder->column;
}

static bool
reads_only(Node *condition, int item)
{
	return bms_equal(pull_varnos(NULL, condition), bms_make_singleton(item));
}

/* Whether an item probably has far fewer rows than the graph has vertices. */
static bool
is_narrow(const Finder *finder, int item)
{
	const RangeTblEntry *entry = rt_fetch(item, finder->caller->query->rtable);
	Relation table;
	bool small;
	ListCell *region;
	ListCell *cell;

	foreach(region, finder->regions)
		foreach(cell, ((Region *) lfirst(region))->conditions)
			if (reads_only(lfirst(cell), item))
				return true;
	if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_RELATION)
		return entry->rtekind != RTE_RELATION;
	table = table_open(entry->relid, NoLock);
	small = RelationGetNumberOfBlocks(table) <= FEW_PAGES;
	table_close(table, NoLock);
	return small;
}

/* Whether the call can become lateral to an item. With no other such reference, there is no cycle.
 */
static bool
may_refer_to(const Finder *finder, int item)
{
	const Query *query = finder->caller->query;
	ListCell *cell;

	foreach(cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->lateral)
			return false;
	return query->commandType == CMD_SELECT && query->rowMarks == NIL &&
		   bms_is_member(item, bms_union(finder->region->below, finder->region->left));
}

/* Whether a query's rows depend on the order in which it finds them. */
static bool
picks_rows(const Query *query)
{
	return query->limitCount != NULL || query->limitOffset != NULL || query->hasDistinctOn ||
		   query->hasWindowFuncs;
}

/* Whether a subquery gives the same rows if it runs a second time, by any plan. */
static bool
is_repeatable(const Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->tablesample != NULL ||
			(entry->rtekind != RTE_RELATION && entry->rtekind != RTE_JOIN &&
			 entry->rtekind != RTE_VALUES))
			return false;
	}
	return !picks_rows(query) && !query->hasAggs && !query->hasSubLinks && query->rowMarks == NIL;
}

/* Whether an expression reads a column from outside its own subqueries. depth counts those. */
static bool
has_references(Node *node, void *depth)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_references, &(int){*(int *) depth + 1}, 0);
	if (IsA(node, Var))
		return (int) ((Var *) node)->varlevelsup >= *(int *) depth;
	return expression_tree_walker(node, has_references, depth);
}

/* The pin from column IN (SELECT ...), if the test is that of equality. */
static GxCypherPin
pin_of_subquery(const SubLink *link, Node *values)
{
	SubLink *array = copyObject(unconstify(SubLink *, link));
	const TargetEntry *result = linitial(castNode(Query, link->subselect)->targetList);

	if (has_references(link->subselect, &(int){0}))
		return (GxCypherPin){GX_RANK_FREE};
	array->subLinkType = ARRAY_SUBLINK;
	array->testexpr = NULL;
	array->operName = NIL;
	if (!IsA(gx_strip_relabels(values), Param) ||
		!OidIsValid(get_array_type(exprType((Node *) result->expr))) ||
		!is_repeatable((Query *) link->subselect))
		array = NULL;
	return (GxCypherPin){GX_RANK_LOOKED_UP, (Node *) array};
}

/* The pin from an equality with one value, or with any of an array's. */
static GxCypherPin
pin_of_values(const Finder *finder, Node *values)
{
	int item = item_of(values);
	Node *ids = checkExprHasSubLink(values) ? NULL : values;

	if (!contain_vars_of_level(values, 0))
		return (GxCypherPin){has_references(values, &(int){0}) ? GX_RANK_JOINED : GX_RANK_BOUND,
							 ids};
	if (item == 0 || item == finder->caller->item || !is_narrow(finder, item))
		return (GxCypherPin){GX_RANK_FREE};
	return (GxCypherPin){GX_RANK_JOINED, may_refer_to(finder, item) ? ids : NULL};
}

static bool
mentions_sought(Node *node, void *finder)
{
	return node != NULL &&
		   (is_sought(finder, node) || expression_tree_walker(node, mentions_sought, finder));
}

static GxCypherPin
pin_of_condition(const Finder *finder, Node *condition)
{
	const SubLink *link = (const SubLink *) condition;
	bool subquery = IsA(link, SubLink) && link->subLinkType == ANY_SUBLINK;
	GxKeyTest test =
		gx_key_test(&(RestrictInfo){.clause = (Expr *) (subquery ? link->testexpr : condition)});

	for (int side = 0; side <= !test.array && test.strategy == BTEqualStrategyNumber; side++)
		if (is_sought(finder, test.operands[side]) && !contain_volatile_functions(condition))
			return subquery ? pin_of_subquery(link, test.operands[!side])
							: pin_of_values(finder, test.operands[!side]);
	return (GxCypherPin){reads_only(condition, finder->caller->item) &&
								 mentions_sought(condition, unconstify(Finder *, finder))
							 ? GX_RANK_FILTERED
							 : GX_RANK_FREE};
}

static void
consider(Finder *finder, GxCypherPin pin)
{
	if (pin.rank > finder->best.rank || (pin.rank == finder->best.rank && pin.ids != NULL))
		finder->best = pin;
}

static GxCypherPin
find_pin(const GxCypherCaller *caller, AttrNumber column)
{
	Finder finder = {caller, column};
	ListCell *region;
	ListCell *cell;

	check_stack_depth();

	/* The condition of a MERGE stands where a WHERE would, but rejects no row. */
	if (caller->query->commandType != CMD_MERGE)
		find_regions((Node *) caller->query->jointree, new_region(&finder.regions),
					 &finder.regions);
	foreach(region, finder.regions)
	{
		finder.region = lfirst(region);
		if (!bms_is_member(caller->item, finder.region->below))
			continue;
		foreach(cell, finder.region->conditions)
		{
			GxCypherPin pin = pin_of_condition(&finder, lfirst(cell));

			if (!bms_is_member(caller->item, finder.region->items))
				pin.ids = NULL;
			consider(&finder, pin);
		}
	}

	/* The planner may bring down a condition on a view or a subquery. */
	foreach(cell,
			caller->outer != NULL && !picks_rows(caller->query) ? caller->query->targetList : NIL)
		if (is_sought(&finder, (Node *) lfirst_node(TargetEntry, cell)->expr))
			consider(
				&finder,
				(GxCypherPin){find_pin(caller->outer, lfirst_node(TargetEntry, cell)->resno).rank});
	return finder.best;
}

static bool
is_wider(const Node *ids, Oid type)
{
	Oid element = get_element_type(exprType(ids));

	return get_typlen(OidIsValid(element) ? element : exprType(ids)) > get_typlen(type);
}

void
gx_cypher_find_pins(GxCypher *cypher, const GxCypherCaller *caller)
{
	for (int i = 0; i < cypher->ncolumns; i++)
	{
		const GxCypherColumn *column = &cypher->columns[i];
		Oid type = column->definition->atttypid;
		GxCypherPin pin;

		if (column->kind != GX_VARIABLE_VERTEX)
			continue;
		pin = find_pin(caller, (AttrNumber) (i + 1));
		pin.behind_cast =
			cypher->kind == GX_VALUE_INTEGER && type != get_atttype(cypher->graph->index, 1);

		/* A cast to another kind of type, or to a limited length, may change an id. */
		if (gx_value_kind(type == VARCHAROID ? TEXTOID : type) != cypher->kind ||
			column->definition->atttypmod >= 0)
			pin.ids = NULL;
		if (pin.ids != NULL && cypher->kind == GX_VALUE_INTEGER && is_wider(pin.ids, type))
			pin.greatest = type == INT2OID ? PG_INT16_MAX : PG_INT32_MAX;
		cypher->pins[column->number] = pin;
	}
}

typedef struct Placement
{
	const GxCypher *cypher;
	int depth;		   /* below the caller */
	bool has_subquery; /* among the ids that this level got */
} Placement;

static Node *
place_pins(Node *node, void *context)
{
	Placement *placement = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		Placement inner = {placement->cypher, placement->depth + 1};
		Query *query = query_tree_mutator((Query *) node, place_pins, &inner, 0);

		query->hasSubLinks |= inner.has_subquery;
		return (Node *) query;
	}
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXTERN)
		return expression_tree_mutator(node, place_pins, context);
	node = copyObject(placement->cypher->pins[((Param *) node)->paramid - 1].ids);
	IncrementVarSublevelsUp(node, placement->depth, 0);
	placement->has_subquery |= checkExprHasSubLink(node);
	return node;
}

Query *
gx_cypher_place_pins(const GxCypher *cypher, Query *query)
{
	return (Query *) place_pins((Node *) query, &(Placement){cypher});
}
