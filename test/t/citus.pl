# On a Citus cluster, each statement gives what it gives on a plain copy of its tables.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my ($shared) = run_command([qw(pg_config --sharedir)]);
plan skip_all => 'Citus is not installed' unless -f "$shared/extension/citus.control";

my $conf = "shared_preload_libraries = 'citus, gpu_index'\nmax_prepared_transactions = 20\njit = off";
my ($coordinator, @workers) = map { new_node($_, conf => $conf) } qw(coordinator worker_1 worker_2);

sub query
{
	my ($sql) = @_;
	return $coordinator->safe_psql('postgres', $sql);
}

sub error_of
{
	my ($sql) = @_;
	return ($coordinator->psql('postgres', $sql))[2];
}

$_->safe_psql('postgres', 'CREATE EXTENSION citus') for $coordinator, @workers;
query(sprintf "SELECT citus_set_coordinator_host('%s', %d)", $coordinator->host, $coordinator->port);
query(sprintf "SELECT citus_add_node('%s', %d)", $_->host, $_->port) for @workers;
query(slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql"));

# Some indexes are older than the distribution, which leaves stale rows in them.
for my $schema (qw(plain spread))
{
	query(<<"SQL");
CREATE SCHEMA $schema;
SET search_path = $schema, public;
CREATE TABLE docs AS SELECT id, title, body, category, day, coalesce(title, '') || id AS name,
	ARRAY[id % 5, id % 7] AS tags, ARRAY[sin(id), cos(id * 3), id / 500.0]::real[] AS place FROM made_up;
CREATE INDEX docs_text ON docs USING gpu (title, body, category, day, tags) INCLUDE (id);
CREATE INDEX docs_names ON docs USING gpu (name gpu_trgm_ops) INCLUDE (id);
CREATE TABLE logs (id int, day date, body text) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF logs FOR VALUES FROM (0) TO (300);
CREATE TABLE late PARTITION OF logs FOR VALUES FROM (300) TO (9999);
INSERT INTO logs SELECT id, day, body FROM made_up;
CREATE TABLE "Help pages" AS SELECT id, body FROM made_up WHERE id < 200;
CREATE INDEX help_text ON "Help pages" USING gpu (body) INCLUDE (id);
CREATE TABLE mixed AS SELECT id, title, body, to_tsvector('english', body) AS words FROM made_up;
CREATE INDEX ON mixed USING gpu (title gpu_text_ops (config = 'simple'), body, words);
CREATE TABLE kinds AS SELECT n AS category, n % 3 AS family FROM generate_series(0, 9) n;
CREATE TABLE edges AS SELECT DISTINCT n % 23 AS src, n * n % 29 AS dst FROM generate_series(1, 200) n;
CREATE INDEX ON edges USING gpu_graph (src, dst);
CREATE TABLE people AS SELECT n AS id, n % 2 AS kind FROM generate_series(0, 28) n;
CREATE INDEX ON people USING gpu_graph (id, kind);
CREATE TABLE payments AS SELECT tenant, src, dst FROM edges, generate_series(1, 3) tenant WHERE (src + dst) % 4 <> tenant;
SQL
}
query(<<'SQL');
SET search_path = spread, public;
SET citus.shard_count = 6;
SELECT create_distributed_table(name, 'id') FROM unnest('{docs, logs, mixed}'::regclass[]) name;
SELECT create_distributed_table('payments', 'tenant');
SELECT create_reference_table(name) FROM unnest(ARRAY['edges', 'people', 'kinds', '"Help pages"']::regclass[]) name;
SQL
query(<<"SQL") for qw(plain spread);
SET search_path = $_, public;
CREATE INDEX logs_text ON logs USING gpu (body) INCLUDE (id) WITH (config = 'simple', k1 = 2);
CREATE INDEX docs_places ON docs USING gpu (place gpu_position_ops) INCLUDE (id);
CREATE INDEX ON payments USING gpu_graph (src, dst, tenant);
DELETE FROM docs WHERE id % 13 = 0;
DELETE FROM edges WHERE src = 1;
SQL
query('VACUUM ANALYZE');

sub same
{
	my ($sql, $schema) = (@_, 'spread');
	my $wanted = query("SET search_path = plain, public; $sql");
	my (undef, $got, $error) = $coordinator->psql('postgres', "SET search_path = $schema, public; $sql");

	die "no rows: $sql" if $wanted eq '';
	return is($got . $error, $wanted, $sql =~ s/\s+/ /gr);
}

my $best = 'ORDER BY 2, 1 LIMIT 10';
same($_) for (
	q{SELECT id FROM docs WHERE body @@@ '"hash tables" or w40 -dog' ORDER BY 1},
	q{SELECT id FROM docs WHERE body @@@ ANY (ARRAY['w40', gpu_all('fasst w9', typos => 1)]) ORDER BY 1},
	q{SELECT id FROM docs WHERE body @@@ gpu_query('spread.docs_text', 'w40') ORDER BY 1},
	q{SELECT id, gpu_highlight(body, 'w40') FROM docs WHERE body @@@ 'w40' ORDER BY 1},
	(map { "SELECT id, body <#> $_ FROM docs $best" } q{'fast w9'}, q{'it''s: \ w9'}, q{'the'}, 'NULL::text',
		q{to_tsquery('w1:* & !dog')}, q{gpu_any('fasst w9 w9', typos => 1)}, q{gpu_query('docs_text', 'w9')},
		q{gpu_websearch('gpu_english', 'w9')}, q{('w' || extract(century FROM now()))}),
	"SELECT id, 2 * (title <#> 'cat') + (body <#> 'cat w9') FROM docs WHERE category < 5 $best",
	"SELECT id, body <#> q FROM docs, websearch_to_tsquery('gpu_english', 'w9') q WHERE body @@@ q $best",
	"SELECT id, body <#> 'w9', count(*) OVER () FROM docs WHERE body @@@ 'w9' $best",
	"SELECT id, (body <#> 'w9') * ln(2 + id) FROM docs WHERE body @@@ 'w9' $best",
	"SELECT id, (title, body) <#> 'cat w9' FROM docs WHERE (title, body) @@@ 'cat w9' $best",
	"SELECT id, (title, body) <#> 'cats w9' FROM mixed WHERE (title, body) @@@ 'cats w9' $best",
	"SELECT id, words <#> to_tsquery('english', 'cats | w9') FROM mixed $best",
	q{SELECT min(day), max(day) FROM docs WHERE body @@@ 'w9'},
	"SELECT id, day FROM docs WHERE body @@@ 'w9' $best",
	q{SELECT DISTINCT ON (category) category, id FROM docs WHERE body @@@ 'w9' ORDER BY 1, body <#> 'w9', id},
	"SELECT id, body <#> 'w9' FROM (SELECT id, body FROM docs UNION ALL SELECT id, title FROM docs) d $best",
	q{WITH RECURSIVE r (n) AS (VALUES (2) UNION SELECT dst FROM r JOIN edges ON src = n) SELECT n FROM r ORDER BY 1},
	q{SELECT body <#> 'cat w7' FROM docs WHERE id = 7},
	q{SELECT category, min(body <#> 'w9') FROM docs WHERE body @@@ 'w9' GROUP BY 1 ORDER BY 1},
	"SELECT id, body <#> 'cats w9' FROM logs $best",
	qq{SELECT id, body <#> 'cat w9' FROM "Help pages" $best},
	qq{SELECT id, body <#> gpu_query('help_text', 'cat w9') FROM "Help pages" $best},
	"SELECT id, body <#> 'w9' FROM docs JOIN kinds USING (category) WHERE family = 1 $best",
	"SELECT id, body <#> 'w9' FROM docs WHERE category IN (SELECT category FROM kinds WHERE family = 1) $best",
	"WITH best AS (SELECT id, body <#> 'w9' AS score FROM docs $best) SELECT * FROM best JOIN logs USING (id) $best",
	q{SELECT category, count(*), avg(id), max(day) FROM docs WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1},
	q{SELECT tag, count(*) FROM docs, unnest(tags) tag WHERE body @@@ 'cat' GROUP BY 1 ORDER BY 1},
	"SELECT id, tags <#> '{1,2}'::int[] FROM docs $best",
	q{SELECT query_no, rank, score FROM gpu_search('docs_text', ARRAY['w40', NULL, 'it''s fast w9', ''], 7)},
	q{SELECT score FROM gpu_search('docs_text', '{cat w9}', 5, '{"category": [1, 2]}', '{0, 1.5}')},
	q{SELECT id, score, day FROM gpu_search('docs_text', '{w40}', 1000) JOIN docs USING (id) ORDER BY 1},
	q{SELECT rank, score FROM gpu_search('logs_text', '{cats w9}')},
	q{SELECT query_no, rank, id, score FROM gpu_search('help_text', '{w9, fast}')},
	q{SELECT query_no, rank, distance FROM gpu_fuzzy('docs_names', '{cat17, dog}', 4)},
	q{SELECT query_no, rank, id, distance FROM gpu_nearest('docs_places', '{{0,1,1}, {1,0,0.3}}'::real[], 4)},
	q{SET extra_float_digits = -15;
		SELECT id, encode(float8send(distance), 'hex') FROM gpu_nearest('docs_places', '{{0.123,1,0.456}}'::real[], 4)},
	q{SELECT * FROM gpu_suggest('help_text', 'fasst')},
	q{SELECT * FROM gpu_postings('help_text', '{w9, unheard}')},
	q{SELECT gpu_index_check('docs_text'), gpu_prewarm('docs_text') >= 0},
	q{SELECT gpu_count('edges', '(a)->(b)->(c)->(a)'), gpu_count('edges', '(a:1)->(b:0)', 'people')},
	q{SELECT count(*) FROM gpu_match('edges', '(a)->(b)->(c)') m(a int)},
	q{SELECT * FROM gpu_match('edges', '(f)->(b)->(c)->(f)') m(f int, b bigint, c int) WHERE b > 9 ORDER BY 1, 2, 3},
	q{SELECT gpu_count('edges', '(a)-[*2..9]->(b)', mode => 'cypher', bind => '{"a": 2}')},
	q{SELECT * FROM gpu_match('edges', '(a)->(b)->(a)', mode => 'cypher') m(a int, b int) ORDER BY 1, 2},
	q{SELECT count(*) FROM docs WHERE body @@@ 'w9'
		AND category IN (SELECT a.category FROM kinds a JOIN kinds b USING (family) WHERE b.category = 1)},
	q{SELECT * FROM gpu_components('edges') c(id int, component int) ORDER BY 1},
	q{SELECT id, steps FROM gpu_shortest_paths('edges', 2) ORDER BY 1},
	q{SELECT count(*) FROM edges a JOIN edges b ON b.src = a.dst JOIN edges c ON c.src = b.dst AND c.dst = a.src},
	q{SELECT count(*) FROM payments a JOIN payments b ON (b.tenant, b.src) = (a.tenant, a.dst)
		JOIN payments c ON (c.tenant, c.src, c.dst) = (a.tenant, b.dst, a.src) WHERE a.tenant = 2});

# A prepared statement gathers anew each time, and sees its own transaction's rows.
my $insert = q{INSERT INTO docs (id, body) SELECT n, 'w9 more' FROM generate_series(5000, 5020) n};
same(   "BEGIN; PREPARE fixed AS SELECT id, body <#> 'w9' FROM docs $best;"
	  . "PREPARE given (text) AS SELECT id, body <#> \$1 FROM docs $best;"
	  . "EXECUTE fixed; EXECUTE given('w9'); $insert;" x 8
	  . 'ROLLBACK');

# Writes by a search or a ranking, a view, and a role that sees a part of the rows.
same(   q{BEGIN; DELETE FROM docs WHERE body @@@ 'w40'; UPDATE docs SET category = 99 WHERE body @@@ 'w41';}
	  . "CREATE TABLE kept AS SELECT id, body <#> 'w9' AS score FROM docs $best;"
	  . q{SELECT count(*), sum(category) FROM docs; TABLE kept ORDER BY 1; ROLLBACK});
same("BEGIN; CREATE VIEW cheap AS SELECT * FROM docs WHERE category < 5; SELECT id, body <#> 'w9' FROM cheap $best; ROLLBACK");
query('CREATE ROLE reader LOGIN');
query(<<"SQL") for qw(plain spread);
GRANT USAGE ON SCHEMA $_ TO reader;
GRANT SELECT ON $_.docs TO reader;
CREATE POLICY some_rows ON $_.docs USING (category < 4);
ALTER TABLE $_.docs ENABLE ROW LEVEL SECURITY;
SQL
same("SET ROLE reader; SELECT id, body <#> 'cat w9' FROM docs $best; SELECT score FROM gpu_search('docs_text', '{w9}')");
like(error_of(q{SET ROLE reader; SELECT gpu_count('spread.edges', '(a)->(b)')}), qr/permission denied/,
	'a function needs the right to read its table');

# A tenant that has a schema to itself.
query(<<'SQL');
CREATE SCHEMA tenant;
CREATE TABLE tenant.edges AS TABLE plain.edges;
CREATE INDEX ON tenant.edges USING gpu_graph (src, dst);
CREATE TABLE tenant."Help pages" AS TABLE plain."Help pages";
CREATE INDEX help_text ON tenant."Help pages" USING gpu (body) INCLUDE (id);
SELECT citus_schema_distribute('tenant');
SQL
same(qq{SELECT gpu_count('edges', '(a)->(b)->(c)->(a)'); SELECT id, body <#> 'w9' FROM "Help pages" $best}, 'tenant');

SKIP:
{
	skip 'pgvector is not installed', 2 unless -f "$shared/extension/vector.control";
	query('CREATE EXTENSION vector; CREATE EXTENSION gpu_index_vector');
	query("CREATE TABLE $_.points AS SELECT id, place::vector(3) FROM plain.docs") for qw(plain spread);
	query("SELECT create_distributed_table('spread.points', 'id', shard_count => 3)");
	query("CREATE INDEX points_near ON $_.points USING gpu (place) INCLUDE (id)") for qw(plain spread);
	same("SELECT id, place <-> '[0,1,1]' FROM points $best");
	same(q{SELECT query_no, rank, id, distance FROM gpu_nearest('points_near', ARRAY['[0,1,1]'::vector], 4)});
}

my $plan = query("SET search_path = spread, public; SET enable_seqscan = off; BEGIN;"
	  . 'SET LOCAL citus.propagate_set_commands = local; SET LOCAL enable_seqscan = off;'
	  . "EXPLAIN (COSTS OFF) SELECT id FROM docs ORDER BY body <#> 'w9' LIMIT 10;"
	  . "EXPLAIN (COSTS OFF) SELECT category, avg(id) FROM docs WHERE body @@@ 'cat' GROUP BY 1");
like($plan, qr/Node: .*\n.*Limit\n.*GpuIndexRank/, 'each shard ranks in its index, under a LIMIT');
like($plan, qr/Node: .*\n.*GpuIndexGroups/, 'and aggregates there');

my $own = 'SET search_path = spread, public; SET gpu_index.gather_statistics = off;';
is( query("$own SELECT id, round((body <#> 'w9')::numeric, 4) FROM docs WHERE id = 9"),
	query(<<'SQL'), 'without gathering, a shard has its own statistics');
SELECT id, round(-score::numeric, 4) FROM bm25(
	'SELECT id, body FROM plain.docs WHERE get_shard_id_for_distribution_column(''spread.docs'', id)
		= get_shard_id_for_distribution_column(''spread.docs'', 9)', '{w9}') WHERE id = 9
SQL
is(query("$own SELECT count(body <#> title) > 0 FROM docs"), 't', 'and the search may differ from row to row');

my %refusals = (
	q{SELECT body <#> title FROM docs} => qr/cannot gather the statistics/,
	q{SELECT 'cat' <#> gpu_query('docs_text', 'cat')} => qr/cannot answer this for distributed table "docs"/,
	q{SELECT * FROM gpu_postings('docs_text', '{cat}')} => qr/cannot answer this/,
	q{SELECT * FROM gpu_suggest('docs_text', 'fasst')} => qr/cannot answer this/,
	q{SELECT gpu_more_like('docs_text', 'cat')} => qr/cannot answer this/,
	q{SELECT * FROM gpu_posting_tids('help_text', '{cat}')} => qr/cannot answer this/,
	q{SELECT * FROM gpu_index_segments('docs_text')} => qr/cannot answer this/,
	q{SELECT gpu_count('payments', '(a)->(b)')} => qr/cannot answer this/,
	q{SELECT gpu_count('edges', '(a:1)->(b)', 'plain.people')} => qr/is not on the shard that has the graph/,
	q{SELECT gpu_count('plain.edges', '(a:1)->(b)', 'people')} => qr/cannot answer this/,
	q{SELECT day FROM gpu_search('docs_text', '{cat}') f JOIN docs d ON d.ctid = f.ctid} => qr/cannot join by ctid/,
	q{SELECT gpu_on_shard(tableoid, 'docs', 'SELECT 1') FROM plain.docs} => qr/must be called on a shard/);
like(error_of("SET search_path = spread, public; $_"), $refusals{$_}, "refused: $_") for sort keys %refusals;

done_testing();
