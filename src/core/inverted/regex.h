/*
 * regex.h
 *	  Regular expressions for whole words.
 *
 * The engine has no PostgreSQL to match with, and must agree with a backend on every word. So both
 * run this: Glushkov's automaton, with a bit for each character or class that the expression has.
 */
#ifndef GX_INVERTED_REGEX_H
#define GX_INVERTED_REGEX_H

#include "core/inverted/reader.h"

GX_BEGIN_C

typedef struct GxInvRegex GxInvRegex;

/* One piece of job memory. Fails with GX_ERROR_INVALID or GX_ERROR_LIMIT. */
extern GxInvRegex *gx_inv_regex_compile(GxInvText expression);

extern bool gx_inv_regex_matches(const GxInvRegex *regex, GxInvText word);

/* Whether every match has an ASCII character. */
extern bool gx_inv_regex_needs(const GxInvRegex *regex, uint8_t character);

/* Some bytes with which every match starts; perhaps none. They last as long as the regex. */
extern GxInvText gx_inv_regex_start(const GxInvRegex *regex);

GX_END_C

#endif
