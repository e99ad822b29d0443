# What names an index goes on meaning it: views, prepared statements and stored searches.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('names');

sub sql
{
	my ($statements, $database) = @_;

	return $node->safe_psql($database // 'postgres', $statements);
}

is(sql(<<'END'), '', 'each function that takes a regclass has a twin with the same arguments and result');
WITH functions AS (
    SELECT proname, proargtypes, replace(pg_get_function_arguments(oid), 'gpu_relation', 'regclass'),
           pg_get_function_result(oid), provolatile, proisstrict, proparallel
    FROM pg_proc WHERE probin LIKE '%gpu_index' AND proname NOT LIKE 'gpu\_relation\_%'
)
SELECT proname FROM functions WHERE proargtypes[0] IN ('regclass'::regtype, 'gpu_relation'::regtype)
GROUP BY proname, replace, pg_get_function_result, provolatile, proisstrict, proparallel HAVING count(*) <> 2
END

my @calls = (
	q{SELECT id FROM gpu_search('d_text', '{dog}')},
	q{SELECT ids FROM gpu_postings('d_text', '{dog}')},
	q{SELECT ctids FROM gpu_posting_tids(terms => '{dog}', index => 'd_text')},
	q{SELECT id FROM gpu_fuzzy('d_text', '{cots}', 1)},
	q{SELECT score FROM gpu_similar('d_points', gpu_probes_covering('d_points', '{1}', 0.1), 1)},
	q{SELECT a, b FROM gpu_match('d_edges', '(a:dogs)->(b)', 'd_vertices') AS m(a int, b int)},
	q{SELECT gpu_count('d_edges', '(a)->(b)')},
	q{SELECT gpu_index_check('d_text'), gpu_prewarm('d_edges') > 0 AS loaded},
	q{SELECT sum(rows) FROM gpu_index_segments('d_text')},
	q{SELECT 'dog' <#> query AS score FROM saved});

sql(<<'END' . join '', map { "CREATE VIEW v$_ AS $calls[$_];\n" } keys @calls);
CREATE SCHEMA app;
SET search_path = app, public;
CREATE TABLE d (id int, next int, body text, point int[]);
INSERT INTO d VALUES (1, 2, 'dogs', '{1}'), (2, 1, 'cats', '{5}');
CREATE INDEX d_text ON d USING gpu (body, body gpu_trgm_ops) INCLUDE (id);
CREATE INDEX d_points ON d USING gpu (point gpu_position_ops);
CREATE INDEX d_edges ON d USING gpu_graph (id, next);
CREATE INDEX d_vertices ON d USING gpu_graph (id, body);
CREATE TABLE saved AS SELECT gpu_query('d_text', 'dogs') AS query;
CREATE MATERIALIZED VIEW kept AS SELECT id FROM gpu_search('d_text', '{dog}');
END

my $enter = 'SET search_path = app, public;';
my $expected = sql($enter . join '', map { s/'d_\w+'/$&::regclass/gr . ';' } @calls);
my @views = map { "TABLE app.v$_;" } keys @calls;

is(sql("@views"), $expected, 'views answer under another search_path');
sql('REINDEX TABLE CONCURRENTLY app.d; VACUUM pg_class, pg_index; REFRESH MATERIALIZED VIEW app.kept');
is(sql("@views"), $expected, 'and after REINDEX CONCURRENTLY');
like(($node->psql('postgres', 'DROP INDEX app.d_text'))[2], qr/view app.v0 depends on/, 'they keep their index');

my $dump = $node->basedir . '/dump';
sql('CREATE DATABASE restored; DELETE FROM app.saved');
pop @views;
$expected =~ s/\n.*\z//;
command_ok([ 'pg_dump', "--file=$dump", $node->connstr('postgres') ], 'a dump');
command_ok([ 'psql', '-X', '--set=ON_ERROR_STOP=1', "--file=$dump", $node->connstr('restored') ], 'restores');
is(sql("@views TABLE app.kept", 'restored'), "$expected\n1", 'with its views');
is(sql("ALTER INDEX app.d_edges RENAME TO links; @views", 'restored'), $expected, 'which follow a rename');

for my $argument (
	q{'d_text'::regclass}, q{'d_text'::regclass::oid},
	q{'d_text'::text}, q{'d_text'::varchar},
	q{(SELECT 'app.' || 'd_text')}, sql("SELECT quote_literal('app.d_text'::regclass::oid)"))
{
	is(sql("$enter SELECT id FROM gpu_search($argument, '{dog}')"), 1, "the name as $argument");
}
is(sql(<<"END"), "1\n1\n1\n1\n", 'parameters, mixed arguments and NULL');
$enter
PREPARE search AS SELECT id FROM gpu_search(\$1, '{dog}');
EXECUTE search('d_text');
EXECUTE search('d_text'::regclass);
SELECT gpu_count('d_edges'::regclass, '(a:dogs)->(b)', 'd_vertices');
SELECT gpu_count('d_edges'::text, '(a:dogs)->(b)', vertices => 'd_vertices'::regclass);
SELECT gpu_count(NULL, '(a)->(b)');
END
like(($node->psql('postgres', "SELECT gpu_index_check('$_')"))[2], qr/relation "$_" does not exist/, "no $_")
  for qw(d_text app.nothing);

is(sql(<<'END'), "1\n2|1", 'when tables swap names, a statement goes by the name and a view stays');
CREATE TABLE edges AS SELECT 1 AS a, 2 AS b;
CREATE TABLE newer AS SELECT 1 AS a, generate_series(2, 3) AS b;
CREATE INDEX ON edges USING gpu_graph (a, b);
CREATE INDEX ON newer USING gpu_graph (a, b);
CREATE VIEW counted AS SELECT gpu_count('edges', '(a)->(b)');
PREPARE count AS SELECT gpu_count('edges', '(a)->(b)');
EXECUTE count;
PREPARE both_ways AS SELECT gpu_count('edges', '(a)->(b)'), (TABLE counted);
ALTER TABLE edges RENAME TO older;
ALTER TABLE newer RENAME TO edges;
EXECUTE both_ways;
END
is(sql(<<'END'), "2\n1", 'also a statement that reads nothing else');
PREPARE count AS SELECT gpu_count('edges', '(a)->(b)');
EXECUTE count;
ALTER TABLE edges RENAME TO newer;
ALTER TABLE older RENAME TO edges;
EXECUTE count;
END

is(sql(<<'END'), "own\@t_body: 'cat'\n" x 2 . "own\@t_body: 'cat'", 'what gpu_bind makes keeps its names');
CREATE TEXT SEARCH CONFIGURATION own (COPY = english);
CREATE TABLE t AS SELECT unnest('{cats, dogs}'::text[]) AS body;
CREATE INDEX t_body ON t USING gpu (body) WITH (config = own);
CREATE TABLE bound AS
SELECT unnest(ARRAY[gpu_bind(q, 'cats'::text), gpu_bind(q, 'cat'::tsquery), gpu_bind(q, gpu_websearch('own', 'cats'))])
FROM gpu_query('t_body', 'dogs') q;
DROP INDEX t_body;
DROP TEXT SEARCH CONFIGURATION own;
CREATE TEXT SEARCH CONFIGURATION own (COPY = english);
CREATE INDEX t_body ON t USING gpu (body) WITH (config = own);
TABLE bound;
END

# 0.1.0 stored a length, the OIDs of a configuration and an index, four zero bytes, and a tsquery.
my ($config, $index, $tree) = split /\|/, sql(<<'END');
CREATE CAST (tsquery AS bytea) WITHOUT FUNCTION;
CREATE CAST (bytea AS gpu_query) WITHOUT FUNCTION;
SELECT 'own'::regconfig::oid, 't_body'::regclass::oid, encode('cat'::tsquery::bytea, 'hex');
END
$tree = pack('L', (length($tree) / 2 + 4) << (pack('S', 1) eq "\1\0" ? 2 : 0)) . pack('H*', $tree);
for my $named ($index, 0)
{
	my $bytes = unpack 'H*', pack('LLL', $config, $named, 0) . $tree;

	is(sql(<<"END"), 'own' . ($named ? '@t_body' : '') . ": 'cat'|cats|t", 'a value that 0.1.0 stored');
CREATE TEMP TABLE stored AS SELECT decode('$bytes', 'hex')::gpu_query AS query;
SELECT query, body, body <#> query = body <#> 'cats' FROM stored, t WHERE body @@@ query;
END
}

done_testing();
