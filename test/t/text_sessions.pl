# Text search as a connection's first statement, beside other sessions, and after a dump.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('text', conf => 'autovacuum = off');

# Each call is a new connection.
sub query
{
	my ($sql, $database) = @_;
	return $node->safe_psql($database // 'postgres', $sql);
}

query(slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql"));
query(
	q{
	CREATE TABLE docs AS TABLE made_up;
	CREATE INDEX docs_body ON docs USING gpu (body, category) INCLUDE (id) WITH (config = 'simple');
	CREATE TABLE parts (LIKE docs) PARTITION BY HASH (id);
	CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE part_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO parts TABLE docs;
	CREATE INDEX ON parts USING gpu (body);
	CREATE TABLE sets AS SELECT id, to_tsvector('english', body) AS vector FROM docs;
	CREATE INDEX ON sets USING gpu (vector);
	VACUUM ANALYZE;
});

my $no_index = 'SET enable_indexscan = off; SET enable_bitmapscan = off;';
my @first_statements = (
	[ Rank => q{SELECT id FROM docs ORDER BY body <#> 'cats', id LIMIT 5} ],
	[ Rank => q{SELECT id FROM parts ORDER BY body <#> 'cats', id LIMIT 5} ],
	[ Rows => q{SELECT bit_xor(id # 1) FROM docs WHERE body @@@ 'cats'} ],
	[ Count => q{SELECT count(*) FROM docs WHERE body @@@ 'cats'} ],
	[ Count => q{SELECT count(*) FROM sets WHERE vector @@ 'cat'} ],
	[ Count => q{SELECT count(*) FROM docs WHERE body @@@ 'w1' GROUP BY category ORDER BY 1} ],
	[ Batch => q{SELECT id FROM gpu_search('docs_body', '{cats}')} ]);
for my $case (@first_statements)
{
	my ($scan, $sql) = @$case;

	like(query("EXPLAIN $sql"), qr/GpuIndex$scan/, "planned at first: $sql");
	is(query($sql), query("$no_index $sql"), "answered at first: $sql");
}

# Another session's commit in the middle of a statement moves none of its scores.
my $connection = $node->connstr('postgres');
my $scores = q{
	SELECT string_agg((body <#> ('w' || id % 9))::text, ',' ORDER BY id) FROM docs WHERE id <= 60};
my $before = query($scores);
my $insert = q{INSERT INTO docs (id, body) SELECT 9999, 'w' || n % 9 FROM generate_series(1, 90) n};
my $during = query(
	qq{
	BEGIN;
	DECLARE scores CURSOR FOR SELECT body <#> ('w' || id % 9) FROM docs WHERE id <= 60;
	FETCH 2 FROM scores;
	\\! psql -Xq -d "$connection" -c "$insert"
	FETCH ALL FROM scores;
	COMMIT;
});
is($during =~ tr/\n/,/r, $before, 'statistics are fixed for a statement');
isnt(query($scores), $before, 'and the next statement sees the new rows');

# Views hold the operators as they were written, and so no index.
query(
	q{
	CREATE VIEW implicit AS
	SELECT id, body <#> 'cats w2' AS score FROM docs WHERE body @@@ 'cats' ORDER BY 2, 1 LIMIT 9;
	CREATE VIEW named AS
	SELECT id, body <#> gpu_query('public.docs_body', 'cats w2') AS score FROM docs
	WHERE body @@@ gpu_query('public.docs_body', 'cats') ORDER BY 2, 1 LIMIT 9;
	CREATE MATERIALIZED VIEW stored AS TABLE named;
	CREATE TABLE saved AS SELECT gpu_query('docs_body', 'cats w2') AS query;
});
my $expected = query('TABLE implicit');
is(query('TABLE named'), $expected, 'a named index ranks as the column does');

is( query(
		q{
		SET plan_cache_mode = force_generic_plan;
		PREPARE best AS TABLE implicit;
		EXECUTE best;
		REINDEX INDEX CONCURRENTLY docs_body;
		EXECUTE best;
		TABLE named;
	}),
	join("\n", ($expected) x 3),
	'views and prepared statements outlive REINDEX CONCURRENTLY');

my $dump = $node->basedir . '/dump.sql';
query('CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');
$node->command_ok([ 'psql', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restore');
is(query("TABLE $_", 'restored'), $expected, "view $_ is restored") for qw(implicit named stored);
is( query(
		q{SELECT id, body <#> query FROM docs, saved WHERE body @@@ 'cats' ORDER BY 2, 1 LIMIT 9},
		'restored'),
	$expected,
	'a stored query is restored');

SKIP:
{
	skip 'virtual columns need PostgreSQL 18', 1 if $node->pg_version < 18;
	is( query(
			q{
			CREATE TABLE notes (title text, heading text GENERATED ALWAYS AS (title || ' dogs'));
			INSERT INTO notes VALUES ('cats'), ('birds');
			CREATE INDEX ON notes USING gpu ((title || ' dogs'));
			WITH kept AS MATERIALIZED (TABLE notes)
			SELECT title FROM kept WHERE heading @@@ 'dog' ORDER BY heading <#> 'bird'}),
		"birds\ncats",
		'a virtual column has the index of its expression, also outside its own query');
}

done_testing();
