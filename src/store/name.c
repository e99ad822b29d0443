/*
 * name.c
 *	  The type gpu_relation: a regclass that outlives REINDEX CONCURRENTLY.
 *
 * A view keeps a regclass as an OID, and that command gives an index a new one. Plain text would
 * leave the choice to each reader's search_path. So a gpu_relation is looked up where it is
 * written, and keeps both the OID and the qualified name.
 *
 * Each function that takes a regclass has a twin that takes a gpu_relation, which PostgreSQL
 * prefers for a literal, a parameter or text. The planner turns its calls into those of the first.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_rewrite.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "init.h"
#include "store/name.h"

StaticAssertDecl(sizeof(GxRelationName) == 132, "the INTERNALLENGTH of gpu_relation");

PG_FUNCTION_INFO_V1(gx_relation_in);
PG_FUNCTION_INFO_V1(gx_relation_out);
PG_FUNCTION_INFO_V1(gx_relation_receive);
PG_FUNCTION_INFO_V1(gx_relation_send);
PG_FUNCTION_INFO_V1(gx_relation_regclass);
PG_FUNCTION_INFO_V1(gx_relation_support);
PG_FUNCTION_INFO_V1(gx_relation_unplanned);

#define PG_GETARG_RELATION_NAME(n) ((const GxRelationName *) PG_GETARG_POINTER(n))

/* A call opens its indexes right after its arguments are computed, so a few places suffice. */
static Oid lately_valid[8];
static uint32 lately_valid_count;

static object_access_hook_type next_access_hook;

/* False for a bare OID that belonged to nothing. */
static bool
is_named(const GxRelationName *name)
{
	return NameStr(name->name)[0] != '\0';
}

GxRelationName
gx_relation_identify(Oid relation)
{
	GxRelationName result = {relation};
	const char *name = get_rel_name(relation);
	const char *schema = get_namespace_name(get_rel_namespace(relation));

	if (name != NULL && schema != NULL)
	{
		namestrcpy(&result.schema, schema);
		namestrcpy(&result.name, name);
	}
	return result;
}

/* The table of an index, and whether the index is valid. Anything else counts as its own table. */
static Oid
table_of(Oid relation, bool *valid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	char kind = '\0';

	if (HeapTupleIsValid(tuple))
	{
		kind = ((Form_pg_class) GETSTRUCT(tuple))->relkind;
		ReleaseSysCache(tuple);
	}
	*valid = kind != '\0';
	if (kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX)
		return relation;
	tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(relation));
	*valid = false;
	if (HeapTupleIsValid(tuple))
	{
		*valid = ((Form_pg_index) GETSTRUCT(tuple))->indisvalid;
		relation = ((Form_pg_index) GETSTRUCT(tuple))->indrelid;
		ReleaseSysCache(tuple);
	}
	return relation;
}

static bool
is_usable(Oid relation)
{
	bool valid;

	(void) table_of(relation, &valid);
	return valid;
}

/* Reads the catalog itself, because a commit shows there a moment before the caches hear of it. */
static Oid
holder_in_catalog(const GxRelationName *name, Oid schema)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Oid holder;

	InvalidateCatalogSnapshot();
	ScanKeyInit(&keys[0], Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ,
				NameGetDatum(&name->name));
	ScanKeyInit(&keys[1], Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(catalog, ClassNameNspIndexId, true, NULL, 2, keys);
	tuple = systable_getnext(scan);
	holder = tuple != NULL ? ((Form_pg_class) GETSTRUCT(tuple))->oid : InvalidOid;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return holder;
}

Oid
gx_relation_find(const GxRelationName *name)
{
	Oid schema, holder;

	if (OidIsValid(name->oid) && is_usable(name->oid))
		return name->oid;
	schema = get_namespace_oid(NameStr(name->schema), true);
	holder = get_relname_relid(NameStr(name->name), schema);
	return is_usable(holder) ? holder : holder_in_catalog(name, schema);
}

Oid
gx_relation_lock(const GxRelationName *name)
{
	Oid locked = InvalidOid;
	Oid relation;
	bool valid = false;

	if (!is_named(name))
		return name->oid;

	/* REINDEX CONCURRENTLY goes on to drop an index only once its table's readers have finished. */
	while ((relation = gx_relation_find(name)) != locked && OidIsValid(relation))
	{
		LockRelationOid(table_of(relation, &valid), AccessShareLock);
		locked = relation;
	}
	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s.%s\" does not exist", NameStr(name->schema),
					   NameStr(name->name)));
	if (valid)
		lately_valid[lately_valid_count++ % lengthof(lately_valid)] = relation;
	return relation;
}

bool
gx_index_was_valid(Oid index)
{
	for (size_t i = 0; i < lengthof(lately_valid); i++)
		if (lately_valid[i] == index)
			return true;
	return false;
}

GxRelationName
gx_relation_parse(const char *input)
{
	RangeVar *written;
	GxRelationName result = {0};
	const char *schema;

	if (input[0] != '\0' && input[strspn(input, "0123456789")] == '\0')
		return gx_relation_identify(
			DatumGetObjectId(DirectFunctionCall1(oidin, CStringGetDatum(input))));
	written = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(input)));

	for (;;)
	{
		/* A dump may restore a value before the index that it names. */
		result.oid = RangeVarGetRelid(written, NoLock, written->schemaname != NULL);
		schema = OidIsValid(result.oid) ? get_namespace_name(get_rel_namespace(result.oid))
										: written->schemaname;
		if (schema != NULL)
			break;

		/* It was dropped between the two look-ups. */
		CHECK_FOR_INTERRUPTS();
		AcceptInvalidationMessages();
	}
	namestrcpy(&result.schema, schema);
	namestrcpy(&result.name, written->relname);
	return result;
}

static Datum
parse_to_datum(const char *input)
{
	GxRelationName *name = palloc(sizeof(GxRelationName));

	*name = gx_relation_parse(input);
	return PointerGetDatum(name);
}

static const char *
format_name(const GxRelationName *name)
{
	Oid relation = is_named(name) ? gx_relation_find(name) : name->oid;

	if (!OidIsValid(relation) && is_named(name))
		return quote_qualified_identifier(NameStr(name->schema), NameStr(name->name));
	return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

Datum
gx_relation_in(PG_FUNCTION_ARGS)
{
	return parse_to_datum(PG_GETARG_CSTRING(0));
}

Datum
gx_relation_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(format_name(PG_GETARG_RELATION_NAME(0)));
}

/* The binary form is the text form, as a driver that does not know the type would send it. */
Datum
gx_relation_receive(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);

	return parse_to_datum(pq_getmsgtext(message, message->len - message->cursor, &(int){0}));
}

Datum
gx_relation_send(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(textsend,
							   CStringGetTextDatum(format_name(PG_GETARG_RELATION_NAME(0))));
}

/* The cast to regclass. */
Datum
gx_relation_regclass(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(gx_relation_lock(PG_GETARG_RELATION_NAME(0)));
}

/*
 * An argument as a regclass. A statement's own literal, unlike one from a view, has a location. It
 * goes by the name alone, since a prepared statement is not parsed again when names are swapped.
 */
static Node *
regclass_argument(Node *argument)
{
	const Const *literal = IsA(argument, Const) ? (Const *) argument : NULL;

	if (literal != NULL && literal->constisnull)
		return (Node *) makeNullConst(REGCLASSOID, -1, InvalidOid);
	if (literal != NULL && literal->location >= 0)
	{
		GxRelationName *name = (GxRelationName *) DatumGetPointer(literal->constvalue);

		if (is_named(name))
			name->oid = InvalidOid;
	}
	return coerce_type(NULL, argument, exprType(argument), REGCLASSOID, -1, COERCION_EXPLICIT,
					   COERCE_IMPLICIT_CAST, -1);
}

/* The call of the function's namesake that takes a regclass for each gpu_relation, or NULL. */
static FuncExpr *
call_with_regclass(const FuncExpr *call)
{
	Oid relation_type = exprType(linitial(call->args));
	FuncExpr *result = copyObject(unconstify(FuncExpr *, call));
	Oid *types;
	int count;
	ListCell *cell;

	(void) get_func_signature(call->funcid, &types, &count);
	foreach(cell, result->args)
	{
		if (exprType(lfirst(cell)) != relation_type)
			continue;
		lfirst(cell) = regclass_argument(lfirst(cell));
		types[foreach_current_index(cell)] = REGCLASSOID;
	}
	result->funcid = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
									 CStringGetDatum(get_func_name(call->funcid)),
									 PointerGetDatum(buildoidvector(types, count)),
									 ObjectIdGetDatum(get_func_namespace(call->funcid)));
	return OidIsValid(result->funcid) ? result : NULL;
}

Datum
gx_relation_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	FmgrInfo function;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);

	/*
	 * Any function may name this one. A call that the user may not make is left for the executor.
	 */
	fmgr_info(request->fcall->funcid, &function);
	if (function.fn_addr != gx_relation_unplanned ||
		gx_function_aclcheck(request->fcall->funcid, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(call_with_regclass(request->fcall));
}

Datum
gx_relation_unplanned(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("function %s cannot be called with a name here",
				   get_func_name(fcinfo->flinfo->fn_oid)),
			errhint("Cast the name to regclass."));
	PG_RETURN_VOID();
}

static bool
is_relation_name(const Const *constant)
{
	FmgrInfo input;
	Oid function, parameter;

	if (constant->constisnull || constant->constlen != sizeof(GxRelationName))
		return false;
	getTypeInputInfo(constant->consttype, &function, &parameter);
	fmgr_info(function, &input);
	return input.fn_addr == gx_relation_in;
}

static bool
depend_on_names(Node *node, void *rule)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, depend_on_names, rule, 0);
	if (IsA(node, Const) && is_relation_name((Const *) node))
	{
		Oid relation = gx_relation_find((void *) DatumGetPointer(((Const *) node)->constvalue));

		if (OidIsValid(relation))
			recordDependencyOn(rule, &(ObjectAddress){RelationRelationId, relation, 0},
							   DEPENDENCY_NORMAL);
	}
	return expression_tree_walker(node, depend_on_names, rule);
}

/* A view depends on what it names, as with a regclass. That guards a DROP, and orders a dump. */
static void
watch_views(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (next_access_hook != NULL)
		next_access_hook(access, class, object, column, arg);
	if (access != OAT_POST_CREATE || class != RewriteRelationId)
		return;
	catalog = table_open(RewriteRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_rewrite_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, RewriteOidIndexId, true, SnapshotSelf, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL)
	{
		Datum action =
			heap_getattr(tuple, Anum_pg_rewrite_ev_action, RelationGetDescr(catalog), &(bool){0});

		(void) depend_on_names(stringToNode(TextDatumGetCString(action)),
							   &(ObjectAddress){RewriteRelationId, object, 0});
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

void
gx_name_init(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = watch_views;
}
