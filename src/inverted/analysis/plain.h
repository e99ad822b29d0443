/*
 * plain.h
 *	  Plain searches: text without operators, and the header that says how its words must occur.
 */
#ifndef GX_PLAIN_H
#define GX_PLAIN_H

#define GX_SPACES " \t\n\r\f\v"

typedef enum GxPlainKind
{
	GX_PLAIN_ANY,
	GX_PLAIN_ALL,
	GX_PLAIN_PHRASE,
	GX_PLAIN_NEAR,
	GX_PLAIN_ORDERED /* gpu_near, with the words in order */
} GxPlainKind;

typedef struct GxPlain
{
	GxPlainKind kind;
	int quantity; /* at_least, the slop or the distance */
	int typos;
	bool prefix;
	bool regex;
	const char *words;
	size_t size;
} GxPlain;

/* Whether the words' positions count. */
static inline bool
gx_plain_is_positional(const GxPlain *plain)
{
	return plain->kind >= GX_PLAIN_PHRASE;
}

/* Some words with a header, as text. */
extern Datum gx_plain_text(GxPlain plain, const text *words);

/* Reads the header of a search. Returns false if it has none, and so is in websearch syntax. */
extern bool gx_plain_read(GxPlain *plain, const char *text, size_t size);

/* Returns the value of a function's argument, or raises an error. */
extern int gx_checked_argument(const char *name, int value, int least, int most);

#endif
