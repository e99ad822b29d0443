/*
 * configs.h
 *	  The ties between a gpu index and its text search configurations.
 */
#ifndef GX_INVERTED_CONFIGS_H
#define GX_INVERTED_CONFIGS_H

#include "utils/rel.h"

extern void gx_configs_init(void);

/* The configuration of a new index without the option. */
extern Oid gx_default_config(void);

/* For each key column, the configuration that it was created with, were it searchable text. */
extern void gx_index_configs(Relation index, Oid *configs);

#endif
