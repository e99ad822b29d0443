/*
 * successor.c
 *	  Finds the index that REINDEX CONCURRENTLY put in the place of another.
 *
 * Looking up a regclass takes no lock, so by the time a function opens the index, its name may have
 * passed to a successor. The old index is then invalid, with "_ccold" added to as much of the name
 * as fits, or else it has been dropped under that name.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "store/store.h"
#include "store/successor.h"

/* Where "_ccold" starts in a name, or NULL. */
static const char *
old_suffix(const char *name)
{
	const char *suffix = strrchr(name, '_');

	return suffix != NULL && strncmp(suffix, "_ccold", 6) == 0 ? suffix : NULL;
}

/* The table's one valid index from whose name that of a replaced index was made, if any. */
Oid
gx_successor_named(Relation heap, const char *name)
{
	const char *suffix = old_suffix(name);
	bool shortened = strlen(name) + MAX_MULTIBYTE_CHAR_LEN >= NAMEDATALEN;
	Oid successor = InvalidOid;
	ListCell *cell;

	if (suffix == NULL)
		return InvalidOid;
	foreach(cell, RelationGetIndexList(heap))
	{
		const char *other = get_rel_name(lfirst_oid(cell));

		if (other == NULL || strncmp(other, name, suffix - name) != 0 ||
			(other[suffix - name] != '\0' && !shortened) || !get_index_isvalid(lfirst_oid(cell)))
			continue;
		if (OidIsValid(successor))
			return InvalidOid;
		successor = lfirst_oid(cell);
	}
	return successor;
}

/*
 * Copies of the versions, dead or alive, of a catalog's row that has an OID in its first column.
 * The catalog's index may have forgotten them.
 */
static List *
row_versions(Oid catalog, Oid oid)
{
	Relation relation = table_open(catalog, AccessShareLock);
	List *versions = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(oid));
	scan = systable_beginscan(relation, InvalidOid, false, SnapshotAny, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
		versions = lappend(versions, GETSTRUCT(heap_copytuple(tuple)));
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return versions;
}

Oid
gx_index_successor(Oid dropped)
{
	List *definitions = row_versions(IndexRelationId, dropped);
	Oid successor = InvalidOid;
	Relation heap = NULL;
	ListCell *cell;

	if (definitions != NIL)
		heap =
			try_relation_open(((Form_pg_index) linitial(definitions))->indrelid, AccessShareLock);
	if (heap == NULL)
		return InvalidOid;
	foreach(cell, row_versions(RelationRelationId, dropped))
		if (!OidIsValid(successor))
			successor = gx_successor_named(heap, NameStr(((Form_pg_class) lfirst(cell))->relname));
	relation_close(heap, NoLock);
	return successor;
}
