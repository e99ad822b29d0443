/*
 * options.h
 *	  The options of a gpu index.
 */
#ifndef GX_OPTIONS_H
#define GX_OPTIONS_H

#include "utils/rel.h"

typedef struct GxOptions
{
	int32 vl_len_;
	int config_name; /* offset of a string */
	double k1;
	double b;
	int generation; /* see rivals.c */
	int ignored;	/* the options of pgvector's own indexes */
} GxOptions;

#define GX_DEFAULT_K1 1.2
#define GX_DEFAULT_B 0.75
#define GX_NO_GENERATION PG_INT32_MAX

extern void gx_options_init(void);

/* amoptions */
extern bytea *gx_options_parse(Datum options, bool validate);

extern int gx_options_generation(Relation index);

/*
 * Sets an option of an index, or of its column from 1, in the catalog. ALTER INDEX refuses a
 * partitioned index and a column.
 */
extern void gx_options_write(Oid index, int column, char *name, char *value);

#endif
