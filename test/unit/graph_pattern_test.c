/*
 * graph_pattern_test.c
 *	  The pattern parser: spellings, errors and their places, limits, and random input.
 */
#include <stdarg.h>
#include <stdio.h>

#include "core/graph/pattern.h"
#include "unit.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static __attribute__((format(printf, 2, 3))) void
append(GxBuffer *out, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	gx_sink_write(&out->sink, text, vsnprintf(text, sizeof(text), format, arguments));
	va_end(arguments);
}

static void
append_choice(GxBuffer *out, const GxParsedPattern *pattern, GxParsedChoice choice)
{
	CHECK(choice.first + choice.count <= (uint32_t) pattern->nlabels, "labels out of range");
	for (uint32_t i = 0; i < choice.count; i++)
		append(out, "%c%s", i == 0 ? ':' : '|', pattern->labels[choice.first + i].text);
}

/* Parses a copy that ends where its memory does, and describes the outcome. */
static const char *
describe(const char *text, size_t length)
{
	GxParsedPattern pattern;
	GxBuffer out;

	gx_buffer_init(&out);
	if (gx_pattern_parse(memcpy(gx_alloc(length), text, length), length, true, true, &pattern) !=
		GX_OK)
	{
		CHECK(pattern.error_position <= length, "error past the end");
		append(&out, "%u: %s", pattern.error_position, pattern.error);
		pattern.nvertices = pattern.nedges = pattern.ntests = 0;
	}
	for (int i = 0; i < pattern.nvertices; i++)
		append(&out, "(%s)", pattern.vertices[i].text != NULL ? pattern.vertices[i].text : "");
	for (const GxParsedEdge *edge = pattern.edges; edge < pattern.edges + pattern.nedges; edge++)
	{
		CHECK(edge->from < pattern.nvertices && edge->to < pattern.nvertices, "no such vertex");
		append(&out, " %d%c%d", edge->from, edge->directed ? '>' : '-', edge->to);
		append_choice(&out, &pattern, edge->labels);
		if (edge->min_length != 1 || edge->max_length != 1)
			append(&out, "*%d..%d", edge->min_length, edge->max_length);
	}
	for (int i = 0; i < pattern.ntests; i++)
	{
		append(&out, " %d", pattern.tests[i].vertex);
		append_choice(&out, &pattern, pattern.tests[i].labels);
	}
	gx_sink_write(&out.sink, "", 1);
	return (const char *) out.bytes;
}

static const char *const cases[][2] = {
	{"(a)", "(a)"},
	{"(a)->(b)->(c)->(a)", "(a)(b)(c) 0>1 1>2 2>0"},
	{"(a)-->(b)<--(c)--(d)<-(e)-(f)<-->(g)", "(a)(b)(c)(d)(e)(f)(g) 0>1 2>1 2-3 4>3 4-5 5-6"},
	{"()-(),(a)->(a)", "()()(a) 0-1 2>2"},
	{"(a:admin:x|y)-[r:likes|:7|-3]->(:b), (a:z)", "(a)() 0>1:likes|7|-3 0:admin 0:x|y 1:b 0:z"},
	{"(a)-[*]->(b)-[*3]-(c)<-[:x*..4]-(d)-[*0..]->(a)-[]-(c)",
	 "(a)(b)(c)(d) 0>1*1..65535 1-2*3..3 3>2:x*1..4 3>0*0..65535 0-2"},
	{" ( a ) // (z)\r\n - /* -> **/ [ * 2 .. 5 ]\t- > ( A ) //", "(a)(A) 0>1*2..5"},
	{"(`a b`)-[:`x``y`]-(`//`:``)-(`a b`)", "(a b)(//) 0-1:x`y 1-0 1:"},
	{"(größe)\u00a0\u2014>\u3000(人\u2003:😀)", "(größe)(人) 0>1 1:😀"},
	{"", "0: expected \"(\""},
	{"(a)->", "5: expected \"(\""},
	{"(a),", "4: expected \"(\""},
	{"(a b)", "3: expected \")\""},
	{"(1)", "1: expected \")\""},
	{"(a) (b)", "4: expected an edge or \",\""},
	{"(a)<(b)", "4: expected \"-\""},
	{"(a)-[:x]>(b)", "8: expected \"-\""},
	{"(a)-[:x->(b)", "7: expected \"]\""},
	{"(a:)", "3: expected a label"},
	{"(a {id: b})", "8: expected a string, a number, true, false or null"},
	{"(a {id: 1e})", "8: expected a string, a number, true, false or null"},
	{"(a {id: 'x\\q'})", "10: unknown escape"},
	{"(a {id: 'x})", "8: unterminated string"},
	{"(a)-[*2]->{3}(b)", "10: the edge has lengths already"},
	{"(a)-[* ORDER BY]->(b)", "15: expected the name of a column"},
	{"(a)-[*99999999999]-(b)", "6: a pattern may have at most 1000 edges in a path"},
	{"(a) /* (b)", "4: unterminated comment"},
	{"(`a``)", "1: unterminated quoted name"},
};

static void
patterns_mean_what_they_say(void)
{
	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		const char *got = describe(cases[i][0], strlen(cases[i][0]));

		CHECK(strcmp(got, cases[i][1]) == 0, "%s gave %s", cases[i][0], got);
	}
}

static GxError
parse_repeated(const char *start, const char *piece, int times, const char *end)
{
	GxParsedPattern pattern;
	GxBuffer text;

	gx_buffer_init(&text);
	append(&text, "%s", start);
	for (int i = 0; i < times; i++)
		gx_sink_write(&text.sink, piece, strlen(piece));
	append(&text, "%s", end);
	return gx_pattern_parse((const char *) text.bytes, text.sink.size, true, true, &pattern);
}

static void
limits_are_exact(void)
{
	for (int past = 0; past <= 1; past++)
	{
		GxError wanted = past ? GX_ERROR_LIMIT : GX_OK;

		CHECK(parse_repeated("()", "-()", GX_PATTERN_MAX_VERTICES - 1 + past, "") == wanted,
			  "vertices");
		CHECK(parse_repeated("(a)", "-(a)", GX_PATTERN_MAX_EDGES + past, "") == wanted, "edges");
		CHECK(parse_repeated("(a", ":x", GX_PATTERN_MAX_LABELS + past, ")") == wanted, "labels");
		CHECK(parse_repeated("(", " ", GX_PATTERN_MAX_BYTES - 2 + past, ")") == wanted, "bytes");
	}
}

/* Splices and corrupts the cases. describe checks that whatever parses is well formed. */
static void
random_text_is_parsed_or_refused(void)
{
	int parsed = 0;

	for (int round = 0; round < 30000 * unit_scale(); round++)
	{
		const char *head = cases[unit_random(9)][0];
		const char *tail = cases[unit_random(LENGTH(cases))][0];
		char text[256];
		int length = snprintf(text, sizeof(text), "%.*s%s", (int) unit_random(strlen(head) + 1),
							  head, tail + unit_random(strlen(tail) + 1));

		if (length > 0 && unit_random(3) == 0)
			text[unit_random(length)] = (char) unit_random(256);
		parsed += describe(text, length)[0] == '(';
	}
	CHECK(parsed > 300, "only %d parsed", parsed);
}

int
main(void)
{
	RUN(patterns_mean_what_they_say);
	RUN(limits_are_exact);
	RUN(random_text_is_parsed_or_refused);
	return unit_finish();
}
