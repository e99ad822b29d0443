/*
 * plain.h
 *	  Plain searches: text without operators, and the header that says how its words must occur.
 */
#ifndef GX_PLAIN_H
#define GX_PLAIN_H

typedef enum GxPlainKind
{
	GX_PLAIN_ANY,
	GX_PLAIN_ALL,
	GX_PLAIN_PHRASE
} GxPlainKind;

typedef struct GxPlain
{
	GxPlainKind kind;
	int quantity; /* at_least, or the slop */
	int typos;
	bool prefix;
	const char *words;
	size_t size;
} GxPlain;

/* Reads the header of a search. Returns false if it has none, and so is in websearch syntax. */
extern bool gx_plain_read(GxPlain *plain, const char *text, size_t size);

/* Returns the argument of that name, or raises an error. */
extern int gx_checked_typos(int typos);

#endif
