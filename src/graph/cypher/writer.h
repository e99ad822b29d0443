/*
 * writer.h
 *	  What the files that write a pattern as SQL share.
 *
 * The text is written and analyzed under a search path of pg_catalog alone, so no user's object can
 * stand in for an operator or a function. Whatever comes from the pattern is quoted.
 */
#ifndef GX_GRAPH_CYPHER_WRITER_H
#define GX_GRAPH_CYPHER_WRITER_H

#include "executor/execdesc.h"
#include "lib/stringinfo.h"

#include "graph/match.h"

#define GX_CYPHER_MAX_EDGES 64

/* A table of edges or of vertices, as its graph index reads it. */
typedef struct GxCypherTable
{
	Oid oid;
	Oid index;
	bool partitioned;
	const char *name;
	const char *columns[GX_GRAPH_COLUMNS]; /* expressions; NULL where the index has none */
	const char *predicate;				   /* NULL unless the index is partial */
	bool nullable[GX_GRAPH_COLUMNS];
} GxCypherTable;

/* An edge of the pattern, or a path of them, from left to right as it was written. */
typedef struct GxCypherEdge
{
	const GxParsedEdge *parsed;
	int left;
	int right;
	GxPathSelector selector;
	List *tables; /* GxCypherTable: any of them gives it rows */
	const char
		*labels;	  /* a list of literals, unless the labels named the tables or there are none */
	const char *time; /* the name of that column, quoted; NULL if the path has no order */
	const char *time_type;
	const char *window;
	const char *slack; /* adds the most by which an earlier row's window can end later; or NULL */
	bool gives_rows;   /* a column of the call wants them */
	bool gives_ids;	   /* likewise */
} GxCypherEdge;

typedef enum GxVariableKind
{
	GX_VARIABLE_VERTEX,
	GX_VARIABLE_EDGE,
	GX_VARIABLE_PATH
} GxVariableKind;

typedef struct GxCypherColumn
{
	GxVariableKind kind;
	int number;
	const FormData_pg_attribute *definition;
} GxCypherColumn;

/* How good a vertex is to start a search from. */
typedef enum GxCypherRank
{
	GX_RANK_FREE,
	GX_RANK_JOINED,	   /* equal to a column of another item of FROM, or of an outer query */
	GX_RANK_FILTERED,  /* under some other condition, which may leave few ids or nearly all */
	GX_RANK_LOOKED_UP, /* by its properties, or by a subquery */
	GX_RANK_PLACED,	   /* an edge gives its id */
	GX_RANK_BOUND	   /* to some given ids */
} GxCypherRank;

/* What the calling query requires of a vertex. The text calls the ids of vertex n $(n + 1). */
typedef struct GxCypherPin
{
	GxCypherRank rank;
	Node *ids; /* the caller's expression for one, or for an array; NULL if it cannot be used */
	bool behind_cast; /* the condition is on a cast of the id, which no index serves */
	int32 greatest;	  /* that the column holds, if the ids are of a wider type; else 0 */
} GxCypherPin;

/* An item in the FROM of a query. */
typedef struct GxCypherCaller
{
	const Query *query;
	int item;
	const struct GxCypherCaller *outer; /* NULL unless that query is such an item itself */
} GxCypherCaller;

struct GxCypher
{
	GxMatch *match;
	GxCypherTable *graph;
	GxCypherTable *vertices; /* may be NULL */
	List *tables;			 /* of edges, the graph among them */
	const char *schema;		 /* the extension's, quoted */
	GxValueKind kind;
	bool tids_suffice; /* to tell apart the rows that two edges could share */
	GxCypherEdge *edges;
	List *binds[GX_PATTERN_MAX_VERTICES]; /* the text of each id */
	bool bound[GX_PATTERN_MAX_VERTICES];
	GxCypherPin pins[GX_PATTERN_MAX_VERTICES];
	GxCypherColumn *columns;
	int ncolumns;
	QueryDesc *running;
};

/* One way in which a table's row can be a step. */
typedef struct GxArm
{
	const GxCypherTable *table;
	bool backward;
} GxArm;

/* The type in which SQL passes ids around. */
static inline const char *
gx_cypher_id_type(const GxCypher *cypher)
{
	return cypher->kind == GX_VALUE_INTEGER ? "bigint" : gx_value_kind_name(cypher->kind);
}

/* resolve.c: an expression as an id of that type. */
extern char *gx_cypher_id(const GxCypher *cypher, const char *expression);

/* A condition on a table's columns that tests some properties. It starts with AND, or is empty. */
extern char *gx_cypher_properties(const GxCypher *cypher, const GxCypherTable *table,
								  GxParsedRange properties);
extern char *gx_cypher_labels(const GxCypher *cypher, GxParsedChoice labels);

/* An array of the ids that a vertex is bound to. */
extern char *gx_cypher_bound_ids(const GxCypher *cypher, int vertex);

/* pins.c: finds those of a call, and puts their ids in place of its join's parameters. */
extern void gx_cypher_find_pins(GxCypher *cypher, const GxCypherCaller *caller);
extern Query *gx_cypher_place_pins(const GxCypher *cypher, Query *query);

/* steps.c: the GxArms of an edge. */
extern List *gx_cypher_arms(const GxCypherEdge *edge);

/*
 * A subquery for the steps that some arms give. Its columns are l and r, the ids at its left and
 * right, k, which tells rows apart, and if the edge needs them t for the time and x for the row.
 */
extern char *gx_cypher_steps(const GxCypher *cypher, const GxCypherEdge *edge, List *arms);

/*
 * A lateral subquery for the paths of an edge from its left vertex, or if leftward from its right
 * one. Its columns are far, for the other end, and as far as they are wanted arrays from left to
 * right: ids, ks and xs. ends is an array that holds the far ends that count, or NULL.
 */
extern char *gx_cypher_paths(const GxCypher *cypher, const GxCypherEdge *edge, const char *start,
							 const char *ends, bool leftward);

/* join.c: the whole statement. */
extern char *gx_cypher_statement(const GxCypher *cypher, bool counts);

#endif
