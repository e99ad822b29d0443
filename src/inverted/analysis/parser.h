/*
 * parser.h
 *	  The text search parser gpu_parser.
 */
#ifndef GX_ANALYSIS_PARSER_H
#define GX_ANALYSIS_PARSER_H

#include "fmgr.h"

#include "inverted/analysis/dictionary.h"

/*
 * Its token types beside those in dictionary.h. All have the numbers of their nearest kin in the
 * default parser, whose headline function prints neither a pair nor a compound.
 */
#define GX_TOKEN_WORD 2
#define GX_TOKEN_NUMWORD 3
#define GX_TOKEN_CHARACTER 9
#define GX_TOKEN_SYMBOL 10
#define GX_TOKEN_HEAD 11
#define GX_TOKEN_PAIR 16
#define GX_TOKEN_COMPOUND 17

/* The word, character, symbol or blank that starts here. */
extern GxToken gx_plain_token(const char *at, const char *end);

extern PGDLLEXPORT Datum gx_parser_next(PG_FUNCTION_ARGS);

#endif
