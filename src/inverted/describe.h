/*
 * describe.h
 *	  What a gpu index holds, and what an operator class supplies.
 *
 * Columns are numbered from 0 here and in requests; only a ScanKey's sk_attno counts from 1.
 * After the key columns comes an included id that is no integer. Then come the key columns'
 * companions: columns that hold the same values in another form.
 */
#ifndef GX_DESCRIBE_H
#define GX_DESCRIBE_H

#include "access/skey.h"
#include "catalog/pg_type_d.h"

#include "core/inverted/request.h"
#include "store/store.h"

/* An operator class's first support function returns its GxClass. A second may declare options. */
#define GX_CLASS_PROC 1
#define GX_OPTIONS_PROC 2

/* Value classes have a B-tree's strategies, and this one. */
#define GX_NOT_EQUAL_STRATEGY 6

typedef struct GxColumn GxColumn;

/* A term or key, in memory of the current context or of the datum it came from. */
typedef struct GxTermBytes
{
	const void *bytes;
	uint32 size;
} GxTermBytes;

typedef struct GxClass
{
	GxInvKind kind;

	/* Optional: completes a column's description, or refuses the column. */
	void (*describe)(GxColumn *column);

	/* Appends the field for a value that is not NULL; see record.h. */
	void (*encode)(const GxColumn *column, Datum value, StringInfo record);

	/*
	 * Writes "column operator argument": one operand of the program for a class with terms, or
	 * ranges of the open filter for a value class. Returns false if rows need a recheck.
	 */
	bool (*write)(const GxColumn *column, const ScanKeyData *key, Datum argument,
				  GxInvWriter *writer);

	/* Optional: the class of a companion for the column, or NULL. */
	const struct GxClass *(*companion)(Relation index, const GxColumn *column);
} GxClass;

extern const GxClass gx_text_class;
extern const GxClass gx_tsvector_class;
extern const GxClass gx_array_class;
extern const GxClass gx_stored_id_class;

struct GxColumn
{
	const GxClass *class;
	int number;
	int source;	   /* the number of the index's column that gives its values */
	int companion; /* the number of that, or 0 if it has none */
	Oid type;	   /* without domains; of the elements, for an array */
	int32 typmod;
	Oid collation;
	bool is_array;
	Oid config;	 /* for gx_text_class; and for gx_tsvector_class, that of a search's text */
	bool hashed; /* for gx_array_class: terms are hashes, so matches need a recheck */

	/* Bit n is set if the class's write usually returns false for strategy n. */
	uint32 lossy_strategies;

	/* The storage of type. */
	int16 typlen;
	bool typbyval;
	char typalign;
};

typedef struct GxDescription
{
	Oid config; /* of the first column that is searchable text; invalid if none is */
	double k1;
	double b;
	Oid id_type;   /* of the included column if that is int2, int4 or int8; else invalid */
	int id_column; /* if it has another type, the number of the column that stores it; else 0 */
	struct GxSearcher *searcher;	   /* that owns this copy, whose dictionaries predicates read */
	const struct GxPolicyKeys *policy; /* that every query has too, or NULL; see policy.h */
	GxInvSchema schema;
	int ncolumns; /* key columns; the schema counts companions too */
	GxColumn columns[FLEXIBLE_ARRAY_MEMBER];
} GxDescription;

extern const GxStoreMethod gx_inverted_method;

/* Describes an index, partitioned or not, in the current memory context. Cheap. */
extern const GxDescription *gx_describe(Relation index);

/* The same, after checking that the index's partitions agree with it, and can be searched. */
extern const GxDescription *gx_describe_tree(const GxIndexTree *tree);

/* That check, of one partition's index against its parent's description. */
extern void gx_check_part(Relation part, Oid parent, const GxDescription *description);

/* Whether two indexes with the same columns analyze each of them alike. */
extern bool gx_same_configs(const GxDescription *one, const GxDescription *other);

/* The key column that has this name in the table or, if it is an expression, in the index. */
extern const GxColumn *gx_column_named(Relation index, const GxDescription *description,
									   const char *name);

/* The first column of a class, or -1. */
extern int gx_find_column(const GxDescription *description, const GxClass *class);

/* A hit's id as a datum of its column's type. A cursor has already made a stored one so. */
static inline Datum
gx_id_datum(const GxDescription *description, int64 id)
{
	if (description->id_column > 0)
		return (Datum) id;
	if (description->id_type == INT8OID)
		return Int64GetDatum(id);
	return description->id_type == INT4OID ? Int32GetDatum((int32) id) : Int16GetDatum((int16) id);
}

/* The distinct terms of an array's elements, for a column of gx_array_class. Skips NULLs. */
extern GxTermBytes *gx_array_terms(const GxColumn *column, Datum array, uint32 *count,
								   bool *has_null);

/* The function of anyarray <#> anyarray. */
extern PGDLLEXPORT Datum gx_array_rank(PG_FUNCTION_ARGS);

#endif
