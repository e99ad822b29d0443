/*
 * tree.c
 *	  Opens a gpu index together with its twins on inheritance children.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/genam.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "compat.h"
#include "inverted/describe.h"
#include "inverted/tree.h"
#include "store/open.h"

static bool
is_twin(const GxIndexTree *tree, Relation child, Relation index)
{
	Relation model = tree->index;

	return index->rd_index->indisvalid &&
		   CompareIndexInfo(BuildIndexInfo(index), BuildIndexInfo(model), index->rd_indcollation,
							model->rd_indcollation, index->rd_opfamily, model->rd_opfamily,
							gx_column_map(child, tree->heap)) &&
		   gx_same_configs(gx_describe(index), gx_describe(model));
}

static Oid
find_twin(const GxIndexTree *tree, Relation child)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(child))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool twin = is_twin(tree, child, index);

		index_close(index, twin ? NoLock : AccessShareLock);
		if (twin)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static char *
qualified_name(Relation table)
{
	return quote_qualified_identifier(get_namespace_name_or_temp(RelationGetNamespace(table)),
									  RelationGetRelationName(table));
}

static void
refuse_missing_twin(const GxIndexTree *tree, Relation child)
{
	const char *name = RelationGetRelationName(tree->index);
	const char *definition = pg_get_indexdef_string(RelationGetRelid(tree->index));
	const char *head =
		psprintf("CREATE INDEX %s ON %s", quote_identifier(name), qualified_name(tree->heap));

	Assert(strncmp(definition, head, strlen(head)) == 0);
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		errmsg("child table \"%s\" has no index like \"%s\"", RelationGetRelationName(child), name),
		errdetail("Its rows would be missing from results or statistics."),
		errhint("CREATE INDEX ON %s%s;", qualified_name(child), definition + strlen(head)));
}

void
gx_tree_add_twins(GxIndexTree *tree, GxAccess access)
{
	List *twins = NIL;
	List *tables;
	ListCell *cell;

	if (tree->heap->rd_rel->relkind != RELKIND_RELATION || !tree->heap->rd_rel->relhassubclass)
		return;
	tables = find_all_inheritors(RelationGetRelid(tree->heap), AccessShareLock, NULL);
	for_each_from(cell, tables, 1)
	{
		Relation child = table_open(lfirst_oid(cell), NoLock);
		bool foreign = child->rd_rel->relkind == RELKIND_FOREIGN_TABLE;

		/* A query on the parent skips other sessions' temporary children too. */
		bool readable = !foreign && !RELATION_IS_OTHER_TEMP(child);
		Oid twin = readable ? find_twin(tree, child) : InvalidOid;

		if (foreign && access == GX_ACCESS_ROWS)
			gx_refuse_foreign_part(tree, lfirst_oid(cell));
		if (OidIsValid(twin))
			twins = lappend_oid(twins, twin);
		else if (readable)
			refuse_missing_twin(tree, child);
		table_close(child, NoLock);
	}
	gx_index_tree_extend(tree, twins, access);
}

GxIndexTree *
gx_inverted_tree_open(Oid index)
{
	GxIndexTree *tree = gx_index_tree_open(index, &gx_inverted_method, GX_ACCESS_ROWS);

	gx_tree_add_twins(tree, GX_ACCESS_ROWS);
	return tree;
}
