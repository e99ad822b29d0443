/*
 * compat.h
 *	  Every difference between the supported versions of PostgreSQL, 15 to 19.
 *
 * No other file tests PG_VERSION_NUM. The headers below are those that have moved, or that
 * others have stopped including.
 */
#ifndef GX_COMPAT_H
#define GX_COMPAT_H

#include <limits.h>

#include "access/amapi.h"
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/explain.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "optimizer/appendinfo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/bufmgr.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "tcop/tcopprot.h"
#include "tsearch/ts_utils.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/guc_tables.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* Older minor releases of 15 and 16 keep this to themselves. */
#ifndef MaxArraySize
#define MaxArraySize ((Size) (MaxAllocSize / sizeof(Datum)))
#endif

/* Storage */

#if PG_VERSION_NUM >= 160000
typedef RelFileLocator GxFile;
#define GX_FILE(relation) ((relation)->rd_locator)
#define GX_FILE_NUMBER(relation) (GX_FILE(relation).relNumber)
#define GX_COUNTED_TABLE(counts) ((counts)->parent->id)
#else
typedef RelFileNode GxFile;
#define GX_FILE(relation) ((relation)->rd_node)
#define GX_FILE_NUMBER(relation) (GX_FILE(relation).relNode)
#define GX_COUNTED_TABLE(counts) ((counts)->parent->t_id)
#endif

#if PG_VERSION_NUM >= 180000
#define gx_delay_point() vacuum_delay_point(false)
#else
#define gx_delay_point() vacuum_delay_point()
#endif

/* Up to 16, old_snapshot_threshold lets VACUUM remove rows that an old snapshot still sees. */
#if PG_VERSION_NUM >= 170000
#define gx_snapshots_expire() false
#define gx_test_old_snapshot(snapshot, relation, page) ((void) 0)
#else
#define gx_snapshots_expire() (old_snapshot_threshold >= 0)
#define gx_test_old_snapshot(snapshot, relation, page) TestForOldSnapshot(snapshot, relation, page)
#endif

/* The path of a relation's main fork, from the data directory. */
static inline void
gx_relation_path(Relation relation, char *path, size_t size)
{
#if PG_VERSION_NUM >= 180000
	strlcpy(path, relpathbackend(GX_FILE(relation), relation->rd_backend, MAIN_FORKNUM).str, size);
#else
	char *made = relpathbackend(GX_FILE(relation), relation->rd_backend, MAIN_FORKNUM);

	strlcpy(path, made, size);
	pfree(made);
#endif
}

/* Makes an index at least this many blocks long. */
static inline void
gx_extend(Relation index, BlockNumber blocks, BufferAccessStrategy strategy)
{
	BlockNumber have;

	LockRelationForExtension(index, ExclusiveLock);
	have = RelationGetNumberOfBlocks(index);
#if PG_VERSION_NUM >= 160000
	/* Not through buffers, whose evictions other writers would have to wait for. */
	if (have < blocks)
		smgrzeroextend(RelationGetSmgr(index), MAIN_FORKNUM, have, (int) (blocks - have), false);
#else
	for (; have < blocks; have++)
		ReleaseBuffer(ReadBufferExtended(index, MAIN_FORKNUM, P_NEW, RBM_NORMAL, strategy));
#endif
	UnlockRelationForExtension(index, ExclusiveLock);
}

/* Prunes a pinned heap page if that seems worthwhile, as an index scan does. */
static inline void
gx_prune_if_useful(Relation heap, Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	Buffer map = InvalidBuffer;

	heap_page_prune_opt(heap, buffer, &map, false);
	if (BufferIsValid(map))
		ReleaseBuffer(map);
#else
	heap_page_prune_opt(heap, buffer);
#endif
}

#if PG_VERSION_NUM >= 190000
#define gx_index_fetch_begin(heap) table_index_fetch_begin(heap, SO_NONE)
#define gx_table_scan_begin(heap, snapshot) table_beginscan(heap, snapshot, 0, NULL, SO_NONE)
#else
#define gx_index_fetch_begin(heap) table_index_fetch_begin(heap)
#define gx_table_scan_begin(heap, snapshot) table_beginscan(heap, snapshot, 0, NULL)
#endif

/* Access methods */

static inline void
gx_allow_parallel_build(IndexAmRoutine *routine)
{
#if PG_VERSION_NUM >= 170000
	routine->amcanbuildparallel = true;
#endif
}

/* For each column of a parent table, the number of that column in a child. */
#if PG_VERSION_NUM >= 160000
#define gx_column_map(child, parent)                                                               \
	build_attrmap_by_name(RelationGetDescr(child), RelationGetDescr(parent), false)
#else
#define gx_column_map(child, parent)                                                               \
	build_attrmap_by_name(RelationGetDescr(child), RelationGetDescr(parent))
#endif

/* Adds to EXPLAIN's "Index Searches". */
static inline void
gx_count_index_search(IndexScanDesc scan)
{
#if PG_VERSION_NUM >= 180000
	if (scan->instrument != NULL)
		scan->instrument->nsearches++;
#endif
}

/* Processes and privileges */

#if PG_VERSION_NUM >= 170000
#define GX_TRANSAM_VARIABLES TransamVariables
#else
#define GX_TRANSAM_VARIABLES ShmemVariableCache
#endif

/* The value of a setting of type real, which must exist. Its text has only six digits. */
static inline double
gx_real_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	struct config_generic *setting = find_option(name, false, false, ERROR);
#else
	struct config_generic *setting = NULL;

	for (int i = GetNumConfigOptions() - 1; i >= 0 && setting == NULL; i--)
		if (strcmp(get_guc_variables()[i]->name, name) == 0)
			setting = get_guc_variables()[i];
#endif

	if (setting == NULL || setting->vartype != PGC_REAL)
		elog(ERROR, "there is no setting \"%s\" of type real", name);
#if PG_VERSION_NUM >= 190000
	return *setting->_real.variable;
#else
	return *((struct config_real *) setting)->variable;
#endif
}

/* Before 19, each process names a tranche of lightweight locks for itself. */
#if PG_VERSION_NUM >= 190000
#define gx_new_tranche(name) LWLockNewTrancheId(name)
#define gx_name_tranche(tranche, name) ((void) 0)
#else
#define gx_new_tranche(name) LWLockNewTrancheId()
#define gx_name_tranche(tranche, name) LWLockRegisterTranche(tranche, name)
#endif

#if PG_VERSION_NUM < 190000
#define PG_SIG_IGN SIG_IGN
#endif

/* A set that lasts until it is freed. */
#if PG_VERSION_NUM >= 170000
#define gx_create_wait_set(events) CreateWaitEventSet(NULL, events)
#else
#define gx_create_wait_set(events) CreateWaitEventSet(TopMemoryContext, events)
#endif

#if PG_VERSION_NUM >= 160000
#define gx_function_aclcheck(function, user, mode)                                                 \
	object_aclcheck(ProcedureRelationId, function, user, mode)
#else
#define gx_function_aclcheck(function, user, mode) pg_proc_aclcheck(function, user, mode)
#endif

/* The role whose privileges a range table entry is read with; InvalidOid for the current one. */
static inline Oid
gx_entry_reader(const Query *query, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex == 0)
		return InvalidOid;
	return getRTEPermissionInfo(query->rteperminfos, entry)->checkAsUser;
#else
	return entry->checkAsUser;
#endif
}

/* The columns of an entry for which the executor checks that role's right, in pull_varattnos' form.
 */
static inline Bitmapset *
gx_entry_selected_columns(const Query *query, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex == 0)
		return NULL;
	return getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols;
#else
	return entry->selectedCols;
#endif
}

/* Gives a query the privileges to check for an entry that has been copied from another query. */
static inline void
gx_copy_entry_privileges(Query *to, const Query *from, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex == 0)
		return;
	to->rteperminfos =
		lappend(to->rteperminfos, copyObject(getRTEPermissionInfo(from->rteperminfos, entry)));
	entry->perminfoindex = list_length(to->rteperminfos);
#endif
}

/* The privileges that the executor checks for an entry. */
static inline AclMode
gx_entry_privileges(const Query *query, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex == 0)
		return ACL_NO_RIGHTS;
	return getRTEPermissionInfo(query->rteperminfos, entry)->requiredPerms;
#else
	return entry->requiredPerms;
#endif
}

/* Gives a query the one entry of a parse state, to be read with a role's privileges. */
static inline void
gx_adopt_only_entry(Query *query, const ParseState *state, Oid reader)
{
	query->rtable = state->p_rtable;
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = state->p_rteperminfos;
	linitial_node(RTEPermissionInfo, query->rteperminfos)->checkAsUser = reader;
#else
	linitial_node(RangeTblEntry, query->rtable)->checkAsUser = reader;
#endif
}

static inline PlannedStmt *
gx_plan_query(Query *query, int options)
{
#if PG_VERSION_NUM >= 190000
	return pg_plan_query(query, "", options, NULL, NULL);
#else
	return pg_plan_query(query, "", options, NULL);
#endif
}

static inline void
gx_executor_run(QueryDesc *query)
{
#if PG_VERSION_NUM >= 180000
	ExecutorRun(query, ForwardScanDirection, 0);
#else
	ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

/* All settings, placeholders included, in the order of their names. */
static inline struct config_generic **
gx_all_settings(int *count)
{
#if PG_VERSION_NUM >= 160000
	return get_guc_variables(count);
#else
	*count = GetNumConfigOptions();
	return get_guc_variables();
#endif
}

/* The columns that a statement assigns in its target's entry, as pull_varattnos gives them. */
static inline Bitmapset *
gx_entry_updated_columns(const Query *query, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	return getRTEPermissionInfo(query->rteperminfos, entry)->updatedCols;
#else
	return entry->updatedCols;
#endif
}

/* Whether a collation orders strings by their bytes. */
#if PG_VERSION_NUM >= 180000
#define gx_collation_is_c(collation) (pg_newlocale_from_collation(collation)->collate_is_c)
#else
#define gx_collation_is_c(collation) lc_collate_is_c(collation)
#endif

/* Text search */

/* How pg_trgm tells the characters of words, and folds them. */
#if PG_VERSION_NUM >= 160000
#define gx_trgm_is_alphanumeric(character) t_isalnum(character)
#else
#define gx_trgm_is_alphanumeric(character) (t_isalpha(character) || t_isdigit(character))
#endif
#if PG_VERSION_NUM >= 180000
#define gx_trgm_lower(word, size) str_tolower(word, size, DEFAULT_COLLATION_OID)
#else
#define gx_trgm_lower(word, size) lowerstr_with_len(word, size)
#endif

/* What parse_tsquery passes on to its callback. */
#if PG_VERSION_NUM >= 190000
typedef void *GxParseArgument;
#else
typedef Datum GxParseArgument;
#endif

#if PG_VERSION_NUM >= 160000
#define gx_parse_tsquery(text, push, argument, flags)                                              \
	parse_tsquery(text, push, (GxParseArgument) (argument), flags, NULL)
#else
#define gx_parse_tsquery(text, push, argument, flags)                                              \
	parse_tsquery(text, push, (GxParseArgument) (argument), flags)
#endif

/* The planner */

#if PG_VERSION_NUM >= 190000
#define GX_PLANNER_PARAMETERS                                                                      \
	Query *query, const char *text, int options, ParamListInfo parameters, ExplainState *explain
#define GX_PLANNER_ARGUMENTS query, text, options, parameters, explain
#else
#define GX_PLANNER_PARAMETERS Query *query, const char *text, int options, ParamListInfo parameters
#define GX_PLANNER_ARGUMENTS query, text, options, parameters
#endif

/* What post_parse_analyze_hook takes. */
#if PG_VERSION_NUM >= 190000
#define GxJumbleState const JumbleState
#else
#define GxJumbleState JumbleState
#endif

/* Those arguments for a query that the extension plans for itself. */
#if PG_VERSION_NUM >= 190000
#define GX_OWN_PLANNER_ARGUMENTS query, "", 0, parameters, NULL
#else
#define GX_OWN_PLANNER_ARGUMENTS query, "", 0, parameters
#endif

/* The hook that runs once the planner has looked up a table's indexes. */
#if PG_VERSION_NUM >= 190000
#define GX_TABLE_HOOK build_simple_rel_hook
#define GX_TABLE_HOOK_PARAMETERS PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry
#define GX_TABLE_HOOK_ARGUMENTS root, rel, entry
#else
#define GX_TABLE_HOOK get_relation_info_hook
#define GX_TABLE_HOOK_PARAMETERS PlannerInfo *root, Oid table, bool is_parent, RelOptInfo *rel
#define GX_TABLE_HOOK_ARGUMENTS root, table, is_parent, rel
#endif
typedef void (*GxTableHook)(GX_TABLE_HOOK_PARAMETERS);

/* Whether a root may be the one, for pulling up a subquery, whose parent_root skips a level. */
static inline bool
gx_root_may_skip_level(const PlannerInfo *root)
{
#if PG_VERSION_NUM >= 160000
	return root->join_domains == NIL;
#else
	return true;
#endif
}

/* Before 18 a disabled path has disable_cost added instead, and so loses by its cost. */
static inline bool
gx_path_is_disabled(const Path *path)
{
#if PG_VERSION_NUM >= 180000
	return path->disabled_nodes > 0;
#else
	return false;
#endif
}

/* Makes a path lose even to one that an enable_ setting has turned off. */
static inline void
gx_path_rule_out(Path *path)
{
#if PG_VERSION_NUM >= 180000
	path->disabled_nodes = 2;
#endif
}

/* Whether an extension, such as pg_plan_advice, has said how to scan an index's table. */
static inline bool
gx_scan_is_prescribed(const PlannerInfo *root, const IndexOptInfo *index)
{
#if PG_VERSION_NUM >= 190000
	return index->disabled || (root->glob->default_pgs_mask & ~index->rel->pgs_mask &
							   (PGS_SCAN_ANY | PGS_CONSIDER_NONPARTIAL)) != 0;
#else
	return false;
#endif
}

/* The same for one way of making a join. */
static inline bool
gx_join_is_prescribed(const PlannerInfo *root, const JoinPathExtraData *way)
{
#if PG_VERSION_NUM >= 190000
	return (root->glob->default_pgs_mask & ~way->pgs_mask &
			(PGS_JOIN_ANY | PGS_CONSIDER_NONPARTIAL)) != 0;
#else
	return false;
#endif
}

/* Tells other extensions that a join search may forget the joins that it builds. */
static inline void
gx_announce_replanning(PlannerInfo *root)
{
#if PG_VERSION_NUM >= 190000
	root->assumeReplanning = true;
#endif
}

/* Whether making a join also adds paths to such a twin as below. */
static inline bool
gx_join_has_grouped_twin(const RelOptInfo *join)
{
#if PG_VERSION_NUM >= 190000
	return join->grouped_rel != NULL;
#else
	return false;
#endif
}

/* What a join search owes to the partly aggregated twin that a join has under eager aggregation. */
static inline void
gx_finish_grouped_join(PlannerInfo *root, RelOptInfo *join)
{
#if PG_VERSION_NUM >= 190000
	if (join->grouped_rel == NULL || bms_equal(join->relids, root->all_query_rels))
		return;
	generate_grouped_paths(root, join->grouped_rel, join);
	set_cheapest(join->grouped_rel);
#endif
}

/* Whether a column may have been set to NULL by an outer join or a grouping set, if that shows. */
static inline bool
gx_var_is_nulled(const Var *column)
{
#if PG_VERSION_NUM >= 160000
	return column->varnullingrels != NULL;
#else
	return false;
#endif
}

#if PG_VERSION_NUM >= 190000
#define gx_unique_path create_unique_path
#else
#define gx_unique_path create_upper_unique_path
#endif

static inline Path *
gx_subquery_path(PlannerInfo *root, RelOptInfo *rel, Path *subpath, List *pathkeys)
{
#if PG_VERSION_NUM >= 160000
	return &create_subqueryscan_path(root, rel, subpath, false, pathkeys, rel->lateral_relids)
				->path;
#else
	return &create_subqueryscan_path(root, rel, subpath, pathkeys, rel->lateral_relids)->path;
#endif
}

/* A serial, unordered Append. */
static inline Path *
gx_append_path(PlannerInfo *root, RelOptInfo *rel, List *paths)
{
#if PG_VERSION_NUM >= 190000
	AppendPathInput input = {.subpaths = paths};

	return &create_append_path(root, rel, input, NIL, NULL, 0, false, -1)->path;
#else
	return &create_append_path(root, rel, paths, NIL, NIL, NULL, 0, false, -1)->path;
#endif
}

/* An expression as the rows have it: from 18 on, keys bear a mark that grouping sets null them. */
static inline Node *
gx_before_grouping(const PlannerInfo *root, Node *expression)
{
#if PG_VERSION_NUM >= 180000
	if (root->parse->hasGroupRTE && root->parse->groupingSets != NIL)
		return remove_nulling_relids(expression, bms_make_singleton(root->group_rtindex), NULL);
#endif
	return expression;
}

/* Makes an aggregate sort its own input, which from 16 on the planner may have arranged for. */
static inline void
gx_forget_presorting(Aggref *call)
{
#if PG_VERSION_NUM >= 160000
	call->aggpresorted = false;
#endif
}

/* What the columns of a join, or from 18 on of a grouping step, stand for; else NIL. */
static inline List *
gx_entry_aliases(const RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 180000
	if (entry->rtekind == RTE_GROUP)
		return entry->groupexprs;
#endif
	return entry->joinaliasvars;
}

/* The view's expression that old.column or new.column stands for in RETURNING, or NULL. */
static inline Node *
gx_returned_expression(const Node *node)
{
#if PG_VERSION_NUM >= 180000
	if (IsA(node, ReturningExpr))
		return (Node *) ((const ReturningExpr *) node)->retexpr;
#endif
	return NULL;
}

/* Whether a Var is RETURNING's old.column. */
static inline bool
gx_is_old_column(const Var *var)
{
#if PG_VERSION_NUM >= 180000
	return var->varreturningtype == VAR_RETURNING_OLD;
#else
	return false;
#endif
}

/* Replaces the virtual generated columns of a table, as varno 1, by their expressions. */
static inline Node *
gx_expand_virtual_columns(Node *expression, Relation table)
{
#if PG_VERSION_NUM >= 180000
	return expand_generated_columns_in_expr(expression, table, 1);
#else
	return expression;
#endif
}

/*
 * Whether attnotnull can be trusted: from 18 on it is also set by a constraint that is NOT VALID.
 */
static inline bool
gx_not_null_is_valid(const RelOptInfo *rel, AttrNumber column)
{
#if PG_VERSION_NUM >= 170000
	return bms_is_member(column, rel->notnullattnums);
#else
	return true;
#endif
}

static inline bool
gx_pathkey_descends(const PathKey *key)
{
#if PG_VERSION_NUM >= 180000
	return key->pk_cmptype == COMPARE_GT;
#else
	return key->pk_strategy == BTGreaterStrategyNumber;
#endif
}

/* The path key that sorts by an expression, if the query has any use for one. */
static inline List *
gx_expression_pathkey(PlannerInfo *root, Expr *expression, Oid operator, Relids relids)
{
#if PG_VERSION_NUM >= 160000
	return build_expression_pathkey(root, expression, operator, relids, false);
#else
	return build_expression_pathkey(root, expression, NULL, operator, relids, false);
#endif
}

/* The members of an equivalence class, with those for the partitions among relids. */
static inline List *
gx_class_members(EquivalenceClass *class, Relids relids)
{
#if PG_VERSION_NUM >= 180000
	EquivalenceMemberIterator iterator;
	EquivalenceMember *member;
	List *members = NIL;

	setup_eclass_member_iterator(&iterator, class, relids);
	while ((member = eclass_member_iterator_next(&iterator)) != NULL)
		members = lappend(members, member);
	return members;
#else
	return class->ec_members;
#endif
}

/* Rewrites an expression over a partition's topmost parent in terms of the partition. */
static inline Node *
gx_translate_to_child(PlannerInfo *root, Node *expression, RelOptInfo *child)
{
#if PG_VERSION_NUM >= 160000
	return adjust_appendrel_attrs_multilevel(root, expression, child, child->top_parent);
#else
	return adjust_appendrel_attrs_multilevel(root, expression, child->relids,
											 child->top_parent_relids);
#endif
}

#endif
