/*
 * given.h
 *	  Statistics that come with a search, and take the place of its index's.
 *
 * In text they are a header like that of a plain search, such as "\1statistics 5000 81000 3 40:".
 */
#ifndef GX_ANALYSIS_GIVEN_H
#define GX_ANALYSIS_GIVEN_H

/* The places of the numbers. */
enum
{
	GX_GIVEN_ROWS,
	GX_GIVEN_LENGTH, /* of all rows */
	GX_GIVEN_WORDS	 /* from here on, the rows that hold each of the distinct words that score */
};

typedef struct GxGiven
{
	int64 *numbers; /* NULL if there are none */
	int count;
} GxGiven;

/* Takes a header off the start of some text, if it has one. */
extern GxGiven gx_given_read(const char **text, size_t *size);

/* A search with a header before it. */
extern char *gx_given_write(GxGiven given, const char *search);

/* Raises the error for numbers that are not the statistics of the search. */
extern __attribute__((noreturn)) void gx_refuse_given(void);

#endif
