/*
 * access.c
 *	  Decides who may learn what an index holds.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "compat.h"
#include "store/access.h"

bool
gx_policies_apply(Oid table, Oid role)
{
	return check_enable_rls(table, role, true) == RLS_ENABLED;
}

/* Whether a role may read a table, or else each of some columns, as pull_varattnos gives them. */
static bool
may_read(Oid table, const Bitmapset *columns, Oid role)
{
	if (pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber column = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
		AclResult result = column == InvalidAttrNumber
							   ? pg_attribute_aclcheck_all(table, role, ACL_SELECT, ACLMASK_ALL)
							   : pg_attribute_aclcheck(table, column, role, ACL_SELECT);

		if (result != ACLCHECK_OK)
			return false;
	}
	return !bms_is_empty(columns);
}

/* The table's columns in an index's keys, expressions and predicate. */
static Bitmapset *
indexed_columns(Relation index)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < index->rd_index->indnatts; i++)
		if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
			columns = bms_add_member(columns, index->rd_index->indkey.values[i] -
												  FirstLowInvalidHeapAttributeNumber);
	pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &columns);
	pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &columns);
	return columns;
}

void
gx_check_index_access(Relation index)
{
	Oid table = index->rd_index->indrelid;

	if (!may_read(table, indexed_columns(index), GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(table)),
					   get_rel_name(table));
}

void
gx_check_no_policies(Relation index)
{
	Oid table = index->rd_index->indrelid;

	if (gx_policies_apply(table, InvalidOid))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row-level security on table \"%s\" forbids this use of index \"%s\"",
					   get_rel_name(table), RelationGetRelationName(index)),
				errdetail("The function would tell of rows that a policy may hide."));
}

bool
gx_may_know_size(Oid index)
{
	Oid table = IndexGetRelation(index, true);

	if (!OidIsValid(table))
		return false;
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (may_read(table, NULL, GetUserId()) && !gx_policies_apply(table, InvalidOid));
}

/*
 * Whether a query writes through a security barrier. The rewriter makes the view's table the
 * target and, for an INSERT, adds no security qual to it. The view remains in the range table.
 */
static bool
writes_through_barrier(const Query *query)
{
	bool barrier = false;
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		Relation view;

		if (entry->rtekind != RTE_RELATION || entry->relkind != RELKIND_VIEW)
			continue;
		view = table_open(entry->relid, AccessShareLock);
		barrier |= RelationIsSecurityView(view);
		table_close(view, NoLock);
	}
	return barrier;
}

bool
gx_is_barrier_rule(const Query *query)
{
	ListCell *cell;

	if (query->querySource == QSRC_ORIGINAL)
		return false;

	/* If the rule is an INSERT ... SELECT, the view remains in the SELECT's range table. */
	foreach(cell, query->rtable)
	{
		const Query *source = lfirst_node(RangeTblEntry, cell)->subquery;

		if (source != NULL && writes_through_barrier(source))
			return true;
	}
	return writes_through_barrier(query);
}

bool
gx_reads_permitted_rows(const Query *query, RangeTblEntry *entry)
{
	/* ON CONFLICT's "excluded" is marked as a composite type, and needs no privilege. */
	if (entry->relkind == RELKIND_COMPOSITE_TYPE || gx_is_barrier_rule(query) ||
		(entry->securityQuals != NIL &&
		 !gx_policies_apply(entry->relid, gx_entry_reader(query, entry))))
		return false;
	return query->resultRelation == 0 || entry != rt_fetch(query->resultRelation, query->rtable) ||
		   !writes_through_barrier(query);
}

/* Whether an expression reads a column other than through those of a list. */
static bool
reads_beyond(Node *node, void *readable)
{
	if (node == NULL || list_member(readable, node))
		return false;
	return IsA(node, Var) || expression_tree_walker(node, reads_beyond, readable);
}

bool
gx_reads_index_rows(List *predicate, List *restrictions, GxReadable readable)
{
	Node *whole;

	if (predicate == NIL)
		return true;

	/*
	 * "a > 0" implies "a > 0 OR secret", and a view's column "a > 0 AND secret" implies "secret".
	 * Neither proves a right to that column.
	 */
	whole = (Node *) make_ands_explicit(predicate);
	return !reads_beyond(whole, readable.by_reader) && !reads_beyond(whole, readable.by_user) &&
		   predicate_implied_by(predicate, restrictions, false);
}

Index
gx_named_table(const PlannerInfo *root, Index table)
{
	while (root->append_rel_array != NULL && root->append_rel_array[table] != NULL &&
		   OidIsValid(root->append_rel_array[table]->parent_reloid))
		table = root->append_rel_array[table]->parent_relid;
	return table;
}

List *
gx_security_conditions(const RangeTblEntry *entry)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, entry->securityQuals)
		conditions = list_concat(conditions, lfirst(cell));
	return conditions;
}

/* A child's columns as its parent numbers them. A whole row stays so. */
static Bitmapset *
columns_in_parent(const Bitmapset *columns, Oid child, Oid parent)
{
	Bitmapset *mapped = NULL;

	for (int member = -1; (member = bms_next_member(columns, member)) >= 0;)
	{
		AttrNumber column = (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);

		if (column > 0 && child != parent)
			column = get_attnum(parent, get_attname(child, column, false));
		mapped = bms_add_member(mapped, column - FirstLowInvalidHeapAttributeNumber);
	}
	return mapped;
}

bool
gx_may_estimate(PlannerInfo *root, const IndexOptInfo *index, int column)
{
	Index table = index->rel->relid;
	RangeTblEntry *named = root->simple_rte_array[gx_named_table(root, table)];
	Oid reader = gx_entry_reader(root->parse, named);
	Bitmapset *columns = NULL;

	if (gx_security_conditions(named) != NIL || (index->indpred != NIL && !index->predOK))
		return false;
	pull_varattnos(list_nth(index->indextlist, column), table, &columns);
	pull_varattnos((Node *) index->indpred, table, &columns);
	return may_read(named->relid,
					columns_in_parent(columns, root->simple_rte_array[table]->relid, named->relid),
					OidIsValid(reader) ? reader : GetUserId());
}
