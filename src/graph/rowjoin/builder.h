/*
 * builder.h
 *	  Works out the row join that some tables and clauses make.
 */
#ifndef GX_GRAPH_ROWJOIN_BUILDER_H
#define GX_GRAPH_ROWJOIN_BUILDER_H

#include "graph/plan/tree.h"
#include "graph/rowjoin/spec.h"

/* A child scan or an array, and the tables that read it. */
typedef struct GxGivenSource
{
	GxGivenSpec spec;
	RelOptInfo *rel; /* of the first of them; NULL for an array */
	List *columns;	 /* Var of that relation */
	bool shared;
} GxGivenSource;

typedef struct GxRowBuilder
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const GxRival *rival;

	/* The members are the first tables. Those of IN lists follow. */
	GxJoinMember members[GX_ROW_MAX_TABLES];
	int nmembers;
	GxRowSpec spec;
	List *relations;
	List *given; /* GxGivenSource */
	List *conditions;
	List *values; /* these two have formulas */
	List *arguments;
	List *rechecks;
	List *checks;
	List *fields; /* Var */
	List *fetches;
	List *missing;	  /* String */
	List *bounds;	  /* LIMIT and OFFSET */
	double overcount; /* matches for each one that passes the checks */
	int end_ties;	  /* equalities between tables that read an end */
} GxRowBuilder;

/* tables.c */

/* Whether a relation may be scanned by two plans, of which a query runs either or both. */
extern bool gx_may_plan_twice(PlannerInfo *root, const RelOptInfo *rel);

/*
 * Makes each member a table, on its indexes or given. With scan_all, each whose conditions read a
 * column that is not included is given; else only those that must be, or are cheap to scan.
 */
extern bool gx_row_add_tables(GxRowBuilder *builder, List *clauses, List *outputs, bool scan_all);

extern int gx_row_member_of(const GxRowBuilder *builder, const Var *column);

/* Whether the engine has a column's values. */
extern bool gx_row_is_stored(const GxRowBuilder *builder, const Var *column);

/* The input for such a column, or -1 if there is no room. scale is as in GxRowInput. */
extern int gx_row_input(GxRowBuilder *builder, const Var *column, uint8 scale);

/* Adds a table of an array's distinct elements. Returns the input of its column, or -1. */
extern int gx_row_add_list(GxRowBuilder *builder, Node *array, Oid element);

/* Makes the columns of an expression fields of the scan's tuple. */
extern bool gx_row_add_fields(GxRowBuilder *builder, Node *expression, bool only_rechecked);

static inline GxStoredType
gx_column_type(const Var *column)
{
	return gx_stored_type(column->vartype, column->vartypmod);
}

/* formulas.c */

/*
 * Translates an expression. Returns NULL, and leaves the builder as it was, if it cannot.
 * conditional is as in a GxTranslator.
 */
extern Expr *gx_row_translate(GxRowBuilder *builder, Expr *expression, bool conditional,
							  GxRowExpression *into, bool *exact);

/* Notes in the spec how each argument is converted, and returns what the executor evaluates. */
extern List *gx_row_unwrap_arguments(GxRowBuilder *builder);

/* Stands for a column as stored, which is a bigint. */
extern Expr *gx_stored_column(const Var *column);

/* The digits of a sum of numeric columns as a bigint, which fails for NaN; or NULL. */
extern Expr *gx_exact_digits(const GxRowBuilder *builder, Node *expression, int *scale);

extern Expr *gx_bigint_operation(const char *name, Expr *left, int64 right);

/* conditions.c: the row join for a join that has a tree, without its fields; or NULL. */
extern GxRowBuilder *gx_row_build(PlannerInfo *root, RelOptInfo *join, const GxRival *rival,
								  bool scan_all);

/* groups.c: makes it supply a grouping step, or returns NULL. */
extern GxGroupAnalysis *gx_row_analyze_groups(GxRowBuilder *builder, const RelOptInfo *grouped,
											  const GroupPathExtraData *extra);

/* best.c: lets the engine keep only the rows, or the groups, that ORDER BY and LIMIT may want. */
extern void gx_row_want_best_rows(GxRowBuilder *builder);
extern void gx_row_want_best_groups(GxRowBuilder *builder, GxGroupAnalysis *analysis);

#endif
