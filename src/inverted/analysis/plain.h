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
	const char *words;
	size_t size;
} GxPlain;

/* Reads the header of a search. Returns false if it has none, and so is in websearch syntax. */
extern bool gx_plain_read(GxPlain *plain, const char *text, size_t size);

#endif
