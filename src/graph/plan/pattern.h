/*
 * pattern.h
 *	  Works out the pattern that some tables and clauses make.
 */
#ifndef GX_GRAPH_PLAN_PATTERN_H
#define GX_GRAPH_PLAN_PATTERN_H

#include "graph/plan/join.h"
#include "graph/plan/clause.h"

/* A table with storage that gives rows to a member of the join. */
typedef struct GxJoinLeaf
{
	RelOptInfo *rel;
	List *columns; /* the member's columns in this table's terms; NIL if it is the member */
	IndexOptInfo *index;
	bool reversed; /* it has the member's source as its target */
} GxJoinLeaf;

/* A table of the join. It may be partitioned, have inheritance children or be a UNION ALL. */
typedef struct GxJoinMember
{
	RelOptInfo *rel;
	GxJoinRole role;
	List *conditions; /* RestrictInfo: those that tie it to the others, unless it is inner */
	bool by_rows;	  /* in a row join, which reads included columns and reversed leaves */

	List *leaves;
	AttrNumber keys[GX_GRAPH_COLUMNS]; /* its columns that the indexes hold; 0 if absent */
	Oid types[GX_GRAPH_COLUMNS];	   /* as the indexes read them */
} GxJoinMember;

typedef struct GxJoinPattern
{
	/* Set by the caller. */
	GxJoinMember members[GX_JOIN_MAX_TABLES];
	List *clauses; /* RestrictInfo: conditions on the inner join of the members */
	List *quals;   /* that the scan applies to its tuples, such as the HAVING of a count */
	bool may_scan; /* its tables, for masks; or else their filters become checks */
	RestrictInfo *parameter; /* for one member: an id's equality with the outer side of a loop */

	GxJoinSpec spec;
	List *constants;
	List *checks;	  /* RestrictInfo */
	List *columns;	  /* Var */
	double overcount; /* matches for each one that passes the checks */
} GxJoinPattern;

/* Whether a base relation, or its first partition, has a graph index. Cheap. */
extern bool gx_join_rel_indexed(PlannerInfo *root, RelOptInfo *rel);

/* The same, or whether it is a CTE over such a relation. */
extern bool gx_join_reads_graph(PlannerInfo *root, RelOptInfo *rel);

/* Finds a member's leaves, and the indexes that best cover the clauses and outputs. */
extern bool gx_join_choose_indexes(PlannerInfo *root, GxJoinMember *member, List *clauses,
								   List *outputs);

/* The share of a leaf's rows that have a NULL in one of some ends of its index. */
extern double gx_join_null_share(PlannerInfo *root, const GxJoinLeaf *leaf, int ends);

/* A member's column in one of its leaves, or 0 if it is not a plain column there. */
extern AttrNumber gx_join_leaf_column(const GxJoinLeaf *leaf, AttrNumber column);

/* Whether a member's column is a plain column of each of its leaves. */
extern bool gx_join_has_column(const GxJoinMember *member, AttrNumber column);

extern int gx_join_member_of(const GxJoinPattern *pattern, const Var *column);

/* A member's own clauses, less those that its partial index implies. */
extern List *gx_join_restrictions(const GxJoinMember *member);

/* Whether two scans of one relation have the same clauses. */
extern bool gx_same_restrictions(const RelOptInfo *one, const RelOptInfo *other);

/* Whether clauses may be evaluated more or less often than PostgreSQL would, and in any order. */
extern bool gx_join_can_move(const PlannerInfo *root, List *clauses);

/* Works out the pattern of spec.ntables members. Returns false if there is none. */
extern bool gx_join_pattern_build(PlannerInfo *root, GxJoinPattern *pattern, List *outputs);

/* Whether a pattern pins some vertex to constants or parameters. */
extern bool gx_join_is_bound(const GxJoinSpec *spec);

#endif
