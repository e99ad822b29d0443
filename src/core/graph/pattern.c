/*
 * pattern.c
 *	  The parser for Cypher-style patterns.
 *
 *	pattern	= path { "," path }
 *	path	= [ name "=" ] ( chain | ( "shortestPath" | "allShortestPaths" ) "(" chain ")" )
 *	chain	= vertex { edge vertex }
 *	vertex	= "(" [ name ] { ":" choice } [ map ] ")"
 *	edge	= [ "<" ] "-" [ "[" detail "]" "-" | "-" ] [ ">" ] [ repeat ]
 *	detail	= [ name ] [ ":" choice ] [ lengths ] [ map ] [ "ORDER BY" name [ "WITHIN" value ] ]
 *	map		= "{" [ name ":" value { "," name ":" value } ] "}"
 *	repeat	= "*" | "+" | "{" [ number ] [ "," [ number ] ] "}"
 *	choice	= label { "|" [ ":" ] label }
 *	lengths	= "*" [ number ] [ ".." [ number ] ]
 *
 * The first error is kept and moves the parser to the end of the text, where every loop stops.
 */
#include <strings.h>

#include "core/graph/pattern.h"
#include "core/segment.h"

#define END_OF_TEXT (-1)

#define QUOTE(number) #number
#define TOO_MANY(limit, things) "a pattern may have at most " QUOTE(limit) " " things

typedef struct Parser
{
	const char *text;
	uint32_t length;
	uint32_t at;
	bool utf8;
	bool cypher;
	GxError status;
	char *words; /* where the next name is copied */
	GxBuffer edges;
	GxBuffer tests;
	GxBuffer labels;
	GxBuffer paths;
	GxBuffer maps;
	GxBuffer properties;
	GxParsedPattern *pattern;
} Parser;

/* Code points that Cypher reads as a space, a dash or an arrowhead. */
static const struct
{
	uint16_t first;
	uint16_t last;
	char meaning;
} lookalikes[] = {
	{0x00A0, 0x00A0, ' '}, {0x00AD, 0x00AD, '-'}, {0x1680, 0x1680, ' '}, {0x180E, 0x180E, ' '},
	{0x2000, 0x200A, ' '}, {0x2010, 0x2015, '-'}, {0x2028, 0x2029, ' '}, {0x202F, 0x202F, ' '},
	{0x205F, 0x205F, ' '}, {0x2212, 0x2212, '-'}, {0x27E8, 0x27E8, '<'}, {0x27E9, 0x27E9, '>'},
	{0x3000, 0x3000, ' '}, {0x3008, 0x3008, '<'}, {0x3009, 0x3009, '>'}, {0xFE58, 0xFE58, '-'},
	{0xFE63, 0xFE63, '-'}, {0xFE64, 0xFE64, '<'}, {0xFE65, 0xFE65, '>'}, {0xFF0D, 0xFF0D, '-'},
	{0xFF1C, 0xFF1C, '<'}, {0xFF1E, 0xFF1E, '>'},
};

static void
fail_at(Parser *parser, uint32_t position, GxError status, const char *message)
{
	if (parser->status == GX_OK)
	{
		parser->status = status;
		parser->pattern->error = message;
		parser->pattern->error_position = position;
	}
	parser->at = parser->length;
}

static void
fail(Parser *parser, const char *message)
{
	fail_at(parser, parser->at, GX_ERROR_INVALID, message);
}

/* The ASCII meaning of the next character, or its first byte. Its bytes go to *size. */
static int
current(const Parser *parser, uint32_t *size)
{
	const uint8_t *bytes = (const uint8_t *) parser->text + parser->at;
	uint32_t left = parser->length - parser->at;
	uint32_t code;

	*size = left > 0;
	if (left == 0)
		return END_OF_TEXT;
	if ((bytes[0] >= '\t' && bytes[0] <= '\r') || (bytes[0] >= 0x1C && bytes[0] <= 0x1F))
		return ' ';
	if (!parser->utf8 || bytes[0] < 0xC0 || bytes[0] >= 0xF0 || left < 2u + (bytes[0] >= 0xE0))
		return bytes[0];
	*size = 2 + (bytes[0] >= 0xE0);
	code = (bytes[0] & 0x1Fu) << 6 | (bytes[1] & 0x3F);
	if (*size == 3)
		code = code << 6 | (bytes[2] & 0x3F);
	for (size_t i = 0; i < sizeof(lookalikes) / sizeof(lookalikes[0]); i++)
		if (code >= lookalikes[i].first && code <= lookalikes[i].last)
			return lookalikes[i].meaning;
	return bytes[0];
}

static bool
pair_at(const Parser *parser, uint32_t at, const char *pair)
{
	return at + 1 < parser->length && parser->text[at] == pair[0] &&
		   parser->text[at + 1] == pair[1];
}

static void
skip_block_comment(Parser *parser)
{
	for (uint32_t at = parser->at + 2; at < parser->length; at++)
		if (pair_at(parser, at, "*/"))
		{
			parser->at = at + 2;
			return;
		}
	fail(parser, "unterminated comment");
}

/* Skips spaces and comments, and returns the character that follows. */
static int
peek(Parser *parser)
{
	for (;;)
	{
		uint32_t size;
		int next = current(parser, &size);

		if (next == ' ')
			parser->at += size;
		else if (pair_at(parser, parser->at, "/*"))
			skip_block_comment(parser);
		else if (pair_at(parser, parser->at, "//"))
			while (parser->at < parser->length && parser->text[parser->at] != '\n' &&
				   parser->text[parser->at] != '\r')
				parser->at++;
		else
			return next;
	}
}

static bool
take(Parser *parser, char wanted)
{
	uint32_t size;

	if (peek(parser) != wanted)
		return false;
	current(parser, &size);
	parser->at += size;
	return true;
}

static void
expect(Parser *parser, char wanted, const char *message)
{
	if (!take(parser, wanted))
		fail(parser, message);
}

static bool
is_digit(int c)
{
	return c >= '0' && c <= '9';
}

static bool
is_letter(int c)
{
	return c == '_' || c >= 0x80 || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Copies a name in backquotes, where two of them stand for one. */
static void
copy_quoted(Parser *parser)
{
	for (uint32_t at = parser->at + 1; at < parser->length; at++)
	{
		if (pair_at(parser, at, "``"))
			at++;
		else if (parser->text[at] == '`')
		{
			parser->at = at + 1;
			return;
		}
		*parser->words++ = parser->text[at];
	}
	fail(parser, "unterminated quoted name");
}

static void
copy_plain(Parser *parser)
{
	uint32_t size;

	for (int c; is_letter(c = current(parser, &size)) || is_digit(c) || c == '$';
		 parser->at += size)
	{
		memcpy(parser->words, parser->text + parser->at, size);
		parser->words += size;
	}
}

/* Reads a name, or a label, which may also be an integer. The text is NULL if there is none. */
static GxParsedWord
parse_word(Parser *parser, bool label)
{
	int next = peek(parser);
	GxParsedWord word = {parser->words, parser->at};

	if (label && parser->at + 1 < parser->length && parser->text[parser->at] == '-' &&
		is_digit(parser->text[parser->at + 1]))
	{
		*parser->words++ = '-';
		next = (uint8_t) parser->text[++parser->at];
	}
	if (next == '`')
		copy_quoted(parser);
	else if (is_letter(next) || (label && is_digit(next)))
		copy_plain(parser);
	else
		return (GxParsedWord){NULL, parser->at};
	*parser->words++ = '\0';
	return word;
}

static GxParsedChoice
parse_choice(Parser *parser)
{
	GxParsedChoice choice = {(uint32_t) parser->pattern->nlabels, 0};

	do
	{
		GxParsedWord label;

		if (choice.count > 0)
			take(parser, ':');
		label = parse_word(parser, true);
		if (label.text == NULL)
			fail(parser, "expected a label");
		else if (parser->pattern->nlabels == GX_PATTERN_MAX_LABELS)
			fail_at(parser, label.position, GX_ERROR_LIMIT,
					TOO_MANY(GX_PATTERN_MAX_LABELS, "labels"));
		gx_sink_write(&parser->labels.sink, &label, sizeof(label));
		parser->pattern->nlabels++;
		choice.count++;
	} while (take(parser, '|'));
	return choice;
}

static bool
is_word(GxParsedWord word, const char *keyword)
{
	return word.text != NULL && strcasecmp(word.text, keyword) == 0;
}

/* Reads a keyword, in any case, if it comes next. */
static bool
take_keyword(Parser *parser, const char *keyword)
{
	uint32_t length = (uint32_t) strlen(keyword);
	uint32_t start = (peek(parser), parser->at);
	uint32_t size;
	int next;

	if (parser->length - start < length || strncasecmp(parser->text + start, keyword, length) != 0)
		return false;
	parser->at += length;
	next = current(parser, &size);
	if (is_letter(next) || is_digit(next))
		parser->at = start;
	return parser->at != start;
}

#define NEEDS_CYPHER(things) things " need mode => 'cypher'"

static void
need_cypher(Parser *parser, uint32_t position, const char *message)
{
	if (!parser->cypher)
		fail_at(parser, position, GX_ERROR_INVALID, message);
}

/* Copies a string in single or double quotes. A backslash makes the next character plain. */
static void
copy_string(Parser *parser)
{
	static const char escapes[] = "b\bf\fn\nr\rt\t\\\\''\"\"";

	for (uint32_t at = parser->at + 1; at < parser->length; at++)
	{
		const char *escape = escapes;

		if (parser->text[at] == parser->text[parser->at])
		{
			parser->at = at + 1;
			return;
		}
		if (parser->text[at] != '\\')
		{
			*parser->words++ = parser->text[at];
			continue;
		}
		while (*escape != '\0' && (at + 1 == parser->length || *escape != parser->text[at + 1]))
			escape += 2;
		if (*escape == '\0')
			fail_at(parser, at, GX_ERROR_INVALID, "unknown escape");
		if (*escape == '\0')
			return;
		*parser->words++ = escape[1];
		at++;
	}
	fail(parser, "unterminated string");
}

/* Copies the next character if it is one of some. */
static bool
copy_one_of(Parser *parser, const char *characters)
{
	if (parser->at == parser->length || parser->text[parser->at] == '\0' ||
		strchr(characters, parser->text[parser->at]) == NULL)
		return false;
	*parser->words++ = parser->text[parser->at++];
	return true;
}

static bool
copy_digits(Parser *parser)
{
	uint32_t start = parser->at;

	while (copy_one_of(parser, "0123456789"))
		;
	return parser->at > start;
}

static bool
copy_number(Parser *parser)
{
	bool whole = (copy_one_of(parser, "-"), copy_digits(parser));

	if (!(copy_one_of(parser, ".") ? copy_digits(parser) : whole))
		return false;
	return !copy_one_of(parser, "eE") || (copy_one_of(parser, "+-"), copy_digits(parser));
}

static GxParsedValue
parse_value(Parser *parser)
{
	int next = peek(parser);
	GxParsedValue value = {{parser->words, parser->at}, next == '\'' || next == '"'};
	bool valid = true;

	if (value.quoted)
		copy_string(parser);
	else if (is_letter(next))
		copy_plain(parser);
	else
		valid = copy_number(parser);
	*parser->words++ = '\0';
	if (!value.quoted && is_letter(next))
		valid = is_word(value.word, "true") || is_word(value.word, "false") ||
				is_word(value.word, "null");
	if (!valid)
		fail_at(parser, value.word.position, GX_ERROR_INVALID,
				"expected a string, a number, true, false or null");
	return value;
}

static GxParsedWord
parse_column(Parser *parser)
{
	GxParsedWord column = parse_word(parser, false);

	if (column.text == NULL)
		fail(parser, "expected the name of a column");
	return column;
}

/* Reads a map of properties, if one follows. */
static GxParsedRange
parse_map(Parser *parser)
{
	GxParsedRange range = {(uint32_t) parser->pattern->nproperties, 0};

	if (peek(parser) == '{')
		need_cypher(parser, parser->at, NEEDS_CYPHER("properties"));
	if (!take(parser, '{') || take(parser, '}'))
		return range;
	do
	{
		GxParsedProperty property = {parse_column(parser)};

		expect(parser, ':', "expected \":\"");
		property.value = parse_value(parser);
		if (parser->pattern->nproperties++ == GX_PATTERN_MAX_LABELS)
			fail_at(parser, property.column.position, GX_ERROR_LIMIT,
					TOO_MANY(GX_PATTERN_MAX_LABELS, "properties"));
		gx_sink_write(&parser->properties.sink, &property, sizeof(property));
		range.count++;
	} while (take(parser, ','));
	expect(parser, '}', "expected \"}\"");
	return range;
}

/* The number of a vertex, which is added unless it was named before. */
static uint8_t
find_vertex(Parser *parser, GxParsedWord name)
{
	GxParsedPattern *pattern = parser->pattern;

	for (int i = 0; i < pattern->nvertices && name.text != NULL; i++)
		if (pattern->vertices[i].text != NULL && strcmp(pattern->vertices[i].text, name.text) == 0)
			return (uint8_t) i;
	if (pattern->nvertices == GX_PATTERN_MAX_VERTICES)
	{
		fail_at(parser, name.position, GX_ERROR_LIMIT,
				TOO_MANY(GX_PATTERN_MAX_VERTICES, "vertices"));
		return 0;
	}
	pattern->vertices[pattern->nvertices] = name;
	return (uint8_t) pattern->nvertices++;
}

static uint8_t
parse_vertex(Parser *parser)
{
	uint8_t vertex;
	GxParsedMap map;

	expect(parser, '(', "expected \"(\"");
	vertex = find_vertex(parser, parse_word(parser, false));
	while (take(parser, ':'))
	{
		GxParsedTest test = {vertex, parse_choice(parser)};

		gx_sink_write(&parser->tests.sink, &test, sizeof(test));
		parser->pattern->ntests++;
	}
	map = (GxParsedMap){vertex, parse_map(parser)};
	if (map.properties.count > 0)
	{
		gx_sink_write(&parser->maps.sink, &map, sizeof(map));
		parser->pattern->nmaps++;
	}
	expect(parser, ')', "expected \")\"");
	return vertex;
}

/* Reads the length of a path, if one follows. */
static uint16_t
parse_length(Parser *parser, uint16_t otherwise)
{
	uint32_t length = 0;
	uint32_t position;

	if (!is_digit(peek(parser)))
		return otherwise;
	position = parser->at;
	while (parser->at < parser->length && is_digit(parser->text[parser->at]))
	{
		length = length * 10 + (uint32_t) (parser->text[parser->at++] - '0');
		if (length > GX_PATH_MAX_LENGTH)
			fail_at(parser, position, GX_ERROR_LIMIT,
					TOO_MANY(GX_PATH_MAX_LENGTH, "edges in a path"));
	}
	return (uint16_t) length;
}

/* In Cypher such lengths match nothing. */
static void
check_lengths(Parser *parser, const GxParsedEdge *edge, uint32_t position)
{
	if (edge->min_length > edge->max_length)
		need_cypher(parser, position, "the least length is above the greatest");
}

static void
parse_lengths(Parser *parser, GxParsedEdge *edge)
{
	bool has_least = is_digit(peek(parser));
	uint32_t position = parser->at;

	edge->min_length = parse_length(parser, 1);
	edge->max_length = has_least ? edge->min_length : GX_PATH_UNBOUNDED;
	if (peek(parser) == '.' && pair_at(parser, parser->at, ".."))
	{
		parser->at += 2;
		edge->max_length = parse_length(parser, GX_PATH_UNBOUNDED);
	}
	check_lengths(parser, edge, position);
}

/* Reads GQL's way to give lengths, after an edge. There the least is 0 unless it is given. */
static void
parse_repeat(Parser *parser, GxParsedEdge *edge)
{
	int next = peek(parser);
	uint32_t position = parser->at;

	if (next != '*' && next != '+' && next != '{')
		return;
	if (edge->repeated)
		fail(parser, "the edge has lengths already");
	edge->repeated = true;
	edge->min_length = next == '+';
	edge->max_length = GX_PATH_UNBOUNDED;
	if (!take(parser, (char) next) || next != '{')
		return;
	if (peek(parser) == '}')
		fail(parser, "expected a length");
	edge->min_length = edge->max_length = parse_length(parser, 0);
	if (take(parser, ','))
		edge->max_length = parse_length(parser, GX_PATH_UNBOUNDED);
	expect(parser, '}', "expected \"}\"");
	check_lengths(parser, edge, position);
}

static bool
take_order_by(Parser *parser)
{
	uint32_t start = (peek(parser), parser->at);

	if (take_keyword(parser, "order") && take_keyword(parser, "by"))
	{
		need_cypher(parser, start, NEEDS_CYPHER("paths in time order"));
		return true;
	}

	/* An edge may be named "order". */
	if (parser->status == GX_OK)
		parser->at = start;
	return false;
}

/* Reads what stands in brackets. */
static void
parse_detail(Parser *parser, GxParsedEdge *edge)
{
	bool ordered = take_order_by(parser);

	if (!ordered)
	{
		edge->name = parse_word(parser, false);
		if (take(parser, ':'))
			edge->labels = parse_choice(parser);
		if ((edge->repeated = take(parser, '*')))
			parse_lengths(parser, edge);
		edge->properties = parse_map(parser);
	}
	if (ordered || take_order_by(parser))
	{
		edge->time = parse_column(parser);
		if (take_keyword(parser, "within"))
			edge->window = parse_value(parser);
	}
	expect(parser, ']', "expected \"]\"");
	expect(parser, '-', "expected \"-\"");
}

/* Reads an edge and the vertex after it, which it returns. */
static uint8_t
parse_edge(Parser *parser, uint8_t left)
{
	GxParsedEdge edge = {.min_length = 1, .max_length = 1};
	bool leftward;
	bool rightward;
	uint8_t right;

	if (parser->pattern->nedges == GX_PATTERN_MAX_EDGES)
		fail_at(parser, parser->at, GX_ERROR_LIMIT, TOO_MANY(GX_PATTERN_MAX_EDGES, "edges"));
	leftward = take(parser, '<');
	expect(parser, '-', "expected \"-\"");
	if (take(parser, '['))
		parse_detail(parser, &edge);
	else
		take(parser, '-');
	rightward = take(parser, '>');
	parse_repeat(parser, &edge);
	right = parse_vertex(parser);
	edge.leftward = leftward && !rightward;
	edge.directed = leftward != rightward;
	edge.from = edge.leftward ? right : left;
	edge.to = edge.leftward ? left : right;
	gx_sink_write(&parser->edges.sink, &edge, sizeof(edge));
	parser->pattern->nedges++;
	return right;
}

static GxPathSelector
parse_selector(Parser *parser)
{
	if (take_keyword(parser, "shortestPath"))
		return GX_ONE_SHORTEST;
	return take_keyword(parser, "allShortestPaths") ? GX_ALL_SHORTEST : GX_EVERY_PATH;
}

static void
parse_path(Parser *parser)
{
	uint32_t position = (peek(parser), parser->at);
	GxParsedPath path = {.selector = parse_selector(parser),
						 .edges.first = (uint32_t) parser->pattern->nedges};
	uint8_t vertex;

	if (path.selector == GX_EVERY_PATH && (path.name = parse_word(parser, false)).text != NULL)
	{
		if (!take(parser, '='))
			fail_at(parser, position, GX_ERROR_INVALID, "expected \"(\"");
		need_cypher(parser, position, NEEDS_CYPHER("path variables"));
		path.selector = parse_selector(parser);
	}
	if (path.selector != GX_EVERY_PATH)
	{
		need_cypher(parser, position, NEEDS_CYPHER("shortest paths"));
		expect(parser, '(', "expected \"(\"");
	}
	for (vertex = path.start = parse_vertex(parser); peek(parser) == '-' || peek(parser) == '<';
		 path.edges.count++)
		vertex = parse_edge(parser, vertex);
	if (path.selector != GX_EVERY_PATH)
		expect(parser, ')', "expected \")\"");
	gx_sink_write(&parser->paths.sink, &path, sizeof(path));
	parser->pattern->npaths++;
}

static void
parse_paths(Parser *parser)
{
	do
		parse_path(parser);
	while (take(parser, ','));
	if (peek(parser) != END_OF_TEXT)
		fail(parser, "expected an edge or \",\"");
}

GxError
gx_pattern_parse(const char *text, size_t length, bool utf8, bool cypher, GxParsedPattern *pattern)
{
	Parser parser = {.text = text,
					 .length = (uint32_t) length,
					 .utf8 = utf8,
					 .cypher = cypher,
					 .pattern = pattern};

	memset(pattern, 0, sizeof(*pattern));
	if (length > GX_PATTERN_MAX_BYTES)
	{
		fail_at(&parser, 0, GX_ERROR_LIMIT, TOO_MANY(GX_PATTERN_MAX_BYTES, "bytes"));
		return parser.status;
	}
	/* A word has at least one character, so this leaves room for the terminators. */
	parser.words = gx_alloc(2 * length + 2);
	gx_buffer_init(&parser.edges);
	gx_buffer_init(&parser.tests);
	gx_buffer_init(&parser.labels);
	gx_buffer_init(&parser.paths);
	gx_buffer_init(&parser.maps);
	gx_buffer_init(&parser.properties);
	parse_paths(&parser);
	pattern->paths = (GxParsedPath *) parser.paths.bytes;
	pattern->maps = (GxParsedMap *) parser.maps.bytes;
	pattern->properties = (GxParsedProperty *) parser.properties.bytes;
	pattern->edges = (GxParsedEdge *) parser.edges.bytes;
	pattern->tests = (GxParsedTest *) parser.tests.bytes;
	pattern->labels = (GxParsedWord *) parser.labels.bytes;
	return parser.status;
}
