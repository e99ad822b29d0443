/*
 * policy.h
 *	  The rows of a table that its policies let a role select, for one statement.
 *
 * An index can apply a policy in two ways: as conditions on its own columns, if the access method
 * understands them, or else as a mask. For that, PostgreSQL runs a query of the whole table.
 */
#ifndef GX_STORE_POLICY_H
#define GX_STORE_POLICY_H

#include "lib/ilist.h"
#include "nodes/plannodes.h"

#include "store/stamp.h"
#include "store/store.h"

typedef struct GxPolicy
{
	Oid table;		  /* its policies also cover its partitions and children */
	List *conditions; /* that a row must pass, less the parts that are the same for all rows */
	MemoryContext context;
	List *by_index; /* for the access method's use */

	/* private */
	Oid reader;
	Query *query;
	struct GxPolicyRows *rows; /* NULL until the query has run */
	PlannedStmt *by_tids;	   /* the same query for some TIDs; NULL until it is needed */
	double spent;			   /* on that, in rows fetched */
	List *reached;			   /* the OIDs of those partitions, among others; NIL at first */
	List *listings;			   /* of the parts that have been turned into values */
	dlist_node link;
	MemoryContextCallback unlink;
	MemoryContext statement; /* NULL unless it is shared */
	GxStatementStamp stamp;
} GxPolicy;

/*
 * The policy for a role under the active snapshot, or NULL if it hides no row. If statement is an
 * executor's memory context, all calls that name it share one. If that is NULL, the policy is made
 * afresh in the current context.
 */
extern GxPolicy *gx_policy(Oid table, Oid reader, MemoryContext statement);

/* Whether a running statement has one. */
extern bool gx_policy_is_in_use(void);

/* A digest of the settings that the session has made, on which a policy may depend. */
extern GxId gx_settings_id(void);

/* Whether part of a condition has one value for all rows, and that value. */
extern bool gx_policy_is_constant(Node *expression);
extern Const *gx_policy_evaluate(const GxPolicy *policy, Node *expression);

/*
 * A test of a column against a list of values, which can replace a part of the conditions that
 * reads no other column. NULL if the list is long, or to find it would cost as much as the mask.
 * Equal values of the column must be identical. Of the parts under an OR, only one may be replaced.
 */
extern Node *gx_policy_by_values(GxPolicy *policy, const Node *part, const Var *column);

/* A condition with another in the place of one of the parts that its ANDs and ORs join. */
extern Node *gx_policy_replace(Node *condition, const Node *part, Node *replacement);

/* The visible rows that pass, of the table or one of its parts. The first call runs the query. */
extern const GxPageMask *gx_policy_mask(GxPolicy *policy, Relation heap);

/*
 * Like gx_rows_visible, and the rows must pass too. It tests just those, until that has cost as
 * much as the mask would. The table's own statistics then count them, so they must have been found
 * by conditions that are leakproof.
 */
extern void gx_policy_rows_pass(GxPolicy *policy, const GxView *view, Relation heap,
								const GxTid *tids, size_t count, bool *passes);

/* Whether a partition may have rows that pass, as far as its bounds tell. */
extern bool gx_policy_reaches(GxPolicy *policy, Oid partition);

/* A digest of the rows that pass, in all parts. */
extern GxId gx_policy_rows_id(GxPolicy *policy);

#endif
