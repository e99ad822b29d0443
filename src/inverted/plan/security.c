/*
 * security.c
 *	  Lets a custom scan search a table that is under row security.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "compat.h"
#include "inverted/plan/security.h"
#include "scan/scan.h"
#include "store/access.h"

/* Rewrites conditions on the table that a query names in terms of a partition or a child. */
static List *
for_child(PlannerInfo *root, List *conditions, Index named, Index table)
{
	AppendRelInfo *step;

	if (table == named)
		return conditions;
	step = root->append_rel_array[table];
	return (List *) adjust_appendrel_attrs(
		root, (Node *) for_child(root, conditions, named, step->parent_relid), 1, &step);
}

static bool
has_column(const Bitmapset *columns, int attribute)
{
	return bms_is_member(attribute - FirstLowInvalidHeapAttributeNumber, columns);
}

/* A policy that reads only key columns is taken to need no mask, though its values decide that. */
static Cost
mask_cost(const GxTextSearch *search, List *conditions)
{
	const RelOptInfo *rel = search->index->rel;
	double rows = rel->tuples;
	Bitmapset *columns = NULL;
	int unserved;
	ListCell *cell;

	pull_varattnos((Node *) conditions, rel->relid, &columns);
	unserved = bms_num_members(columns);
	for (int i = 0; i < search->index->nkeycolumns; i++)
		unserved -=
			search->index->indexkeys[i] != 0 && has_column(columns, search->index->indexkeys[i]);
	if (unserved <= 0)
		return 0;
	foreach(cell, rel->indexlist)
		if (has_column(columns, lfirst_node(IndexOptInfo, cell)->indexkeys[0]))
			rows = gx_selectivity_of(search, conditions) * rel->tuples;
	return Min(rows, rel->pages) * seq_page_cost + rows * (cpu_tuple_cost + cpu_operator_cost);
}

/* The restrictions that are some of these conditions. */
static List *
restrictions_among(const IndexOptInfo *index, List *conditions)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, index->indrestrictinfo)
		if (!lfirst_node(RestrictInfo, cell)->pseudoconstant &&
			list_member(conditions, lfirst_node(RestrictInfo, cell)->clause))
			found = lappend(found, lfirst(cell));
	return found;
}

bool
gx_search_secure(GxTextSearch *search)
{
	PlannerInfo *root = search->root;
	Index table = search->index->rel->relid;
	Index named = gx_named_table(root, table);
	RangeTblEntry *entry = root->simple_rte_array[named];
	AclMode privileges;
	List *conditions;
	Oid reader;

	if (!gx_has_security_quals(root, search->index->rel))
		return true;
	privileges = gx_entry_privileges(root->parse, entry);
	reader = gx_entry_reader(root->parse, entry);

	/* An UPDATE that reads no column is not held to the policy for SELECT. */
	if (entry->securityQuals == NIL || (privileges & ACL_SELECT) == 0 ||
		!gx_reads_permitted_rows(root->parse, entry))
		return false;
	conditions = for_child(root, gx_security_conditions(entry), named, table);
	search->policy = (GxPlannedPolicy){entry->relid, OidIsValid(reader) ? reader : GetUserId()};
	search->policy_cost = mask_cost(search, conditions);
	search->beyond_class = true;

	/* A write has further policies, and a locked row may have to be tested again in a new version.
	 */
	if (privileges == ACL_SELECT && root->rowMarks == NIL)
		search->policed = restrictions_among(search->index, conditions);
	return true;
}
