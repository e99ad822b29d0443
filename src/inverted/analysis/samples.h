/*
 * samples.h
 *	  The texts on which an analysis is tried for its fingerprint.
 */
#ifndef GX_ANALYSIS_SAMPLES_H
#define GX_ANALYSIS_SAMPLES_H

#include "lib/stringinfo.h"

/* A short text with a token of each type that the default parser knows. */
extern const char gx_sample_tokens[];

/* Words of the kinds whose stems have changed between releases of Snowball, between spaces. */
extern const char *gx_sample_exceptions(void);

/* The letters of the common scripts that the database's encoding has, each as a word. */
extern char *gx_sample_letters(void);

/* For how many scripts gx_sample_word makes words in this database. */
extern int gx_sample_scripts(void);

/* Replaces a string by one of an endless series of made-up words. */
extern void gx_sample_word(int script, uint32 number, StringInfo word);

#endif
