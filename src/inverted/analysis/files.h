/*
 * files.h
 *	  The options of text search dictionaries, and the files that they name.
 */
#ifndef GX_ANALYSIS_FILES_H
#define GX_ANALYSIS_FILES_H

#include "nodes/parsenodes.h"

/* A dictionary's options, as DefElems. */
extern List *gx_dictionary_options(Oid dictionary);

/* The dictionary that an option names, as a thesaurus does, or InvalidOid. */
extern Oid gx_option_dictionary(DefElem *option, bool missing_ok);

/* A hash of what the files named by an option say, or 0. function is the template's lexize. */
extern uint64 gx_option_files_hash(DefElem *option, const char *function);

/*
 * A session reads a dictionary's files once. This makes it read them again if those of a
 * configuration have changed since.
 */
extern void gx_config_reread_files(Oid config);

#endif
