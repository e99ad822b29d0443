# Matching and ranking run on the shards of a postgres_fdw coordinator, as docs/shards.md says.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $documents = slurp_file("$ENV{GPU_INDEX_SOURCE}/sql/support/ranking.sql");
my $coordinator = new_node('coordinator');
my @shards = map { new_node("shard_$_") } 0 .. 2;

sub query
{
	my ($sql) = @_;
	return $coordinator->safe_psql('postgres', $sql);
}

query(
	qq{
	$documents
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE docs (id int, body text) PARTITION BY HASH (id);
	CREATE TABLE ranked (shard int, query text, k int, id int, score float8)
		PARTITION BY LIST (shard);
	CREATE TABLE statistics (shard int, query text, numbers bigint[]) PARTITION BY LIST (shard);
	CREATE TABLE whole AS SELECT id, title, body FROM made_up;
	CREATE INDEX whole_text ON whole USING gpu (title, body) INCLUDE (id);
});
for my $n (0 .. $#shards)
{
	my ($host, $port) = ($shards[$n]->host, $shards[$n]->port);

	$shards[$n]->safe_psql(
		'postgres', qq{
		CREATE TABLE docs (id int, body text);
		CREATE INDEX docs_text ON docs USING gpu (body) INCLUDE (id);
		CREATE VIEW ranked AS
		SELECT $n AS shard, query, k, best.*
		FROM gpu_arguments() AS (query text, k int), LATERAL (
			SELECT id, -(body <#> query) AS score FROM docs ORDER BY body <#> query LIMIT k) best;
		CREATE VIEW statistics AS
		SELECT $n AS shard, query, gpu_statistics('public.docs_text', query) AS numbers
		FROM gpu_arguments() AS (query text);
	});
	query(
		qq{
		CREATE SERVER shard_$n FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port',
			dbname 'postgres', extensions 'gpu_index', async_capable 'on', batch_size '500');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard_$n;
		CREATE FOREIGN TABLE docs_$n PARTITION OF docs FOR VALUES WITH (MODULUS 3, REMAINDER $n)
			SERVER shard_$n OPTIONS (table_name 'docs');
		CREATE FOREIGN TABLE ranked_$n PARTITION OF ranked FOR VALUES IN ($n)
			SERVER shard_$n OPTIONS (table_name 'ranked');
		CREATE FOREIGN TABLE statistics_$n PARTITION OF statistics FOR VALUES IN ($n)
			SERVER shard_$n OPTIONS (table_name 'statistics');
	});
}
query('INSERT INTO docs SELECT id, body FROM made_up');
$_->safe_psql('postgres', 'VACUUM ANALYZE docs') for @shards;

# The statements that a plan sends to the shards.
sub remote_sql
{
	my ($sql) = @_;
	return query("EXPLAIN (VERBOSE) $sql") =~ /Remote SQL: (.*)/g;
}

# How a shard runs such a statement. postgres_fdw leaves only pg_catalog in its search_path.
sub shard_plan
{
	my ($sql) = @_;
	return $shards[0]->safe_psql('postgres', "SET search_path = pg_catalog; EXPLAIN $sql");
}

my $search = q{'gpu_english', '"hash tables" or w40 -dog'};
my $matching = "SELECT id FROM docs WHERE body \@\@\@ gpu_websearch($search) ORDER BY 1";
my @sent = remote_sql($matching);
is(scalar(grep { /\@\@\@/ } @sent), 3, 'the match is sent to every shard');
like(shard_plan($sent[0]), qr/GpuIndexRows/, 'and uses the index there');
is( query($matching),
	query(
		"SELECT id FROM made_up
		WHERE to_tsvector('gpu_english', body) \@\@ websearch_to_tsquery($search) ORDER BY 1"),
	'and finds the right rows');

my $best = q{
	SELECT id, score FROM ranked WHERE query = 'fast w9' AND k = 10 ORDER BY score DESC, id LIMIT 10};
@sent = remote_sql($best);
is(scalar(grep { /query = 'fast w9'/ } @sent), 3, 'the query to rank by is sent to every shard');
like(shard_plan($sent[0]), qr/GpuIndexRank/, 'and uses the index there');
is(query(q{SELECT count(*) FROM ranked WHERE query = 'fast w9' AND k = 7}), 21, 'each sends k rows');
is( query(
		qq{
		SELECT count(*) FROM ($best) found JOIN (
			SELECT bm25.* FROM generate_series(0, 2) n,
				bm25(format('SELECT id, body FROM docs_%s', n), '{fast,w9}')
			ORDER BY score DESC NULLS LAST, id LIMIT 10) truth USING (id)
		WHERE near(found.score, truth.score)}),
	10,
	'the merged top 10 is right, by the statistics of each shard');

is( query(
		q{
		SET plan_cache_mode = force_generic_plan;
		PREPARE best (text, bigint) AS
		SELECT id, score FROM ranked WHERE query = $1 AND k = $2 ORDER BY score DESC, id LIMIT $2;
		EXECUTE best('fast w9', 10)}),
	query($best),
	'parameters serve as well');

for my $words (q{'fast w9'}, q{gpu_any('fasst w1 w1', typos => 1, prefix => true)})
{
	is( query(
			qq{
			SELECT score FROM ranked WHERE k = 10 AND query = (
				SELECT gpu_with_statistics($words, gpu_sum_statistics(numbers)) FROM statistics WHERE query = $words)
			ORDER BY score DESC LIMIT 10}),
		query("SELECT -(body <#> $words) FROM whole ORDER BY body <#> $words LIMIT 10"),
		"gathered statistics give one table's scores for $words");
}

my $session = $coordinator->background_psql('postgres');
my $gathered = $session->query_safe("BEGIN; SELECT gpu_sum_statistics(numbers) FROM statistics WHERE query = 'w9'");
$shards[0]->safe_psql('postgres', "INSERT INTO docs VALUES (0, 'w9 w9 w9')");
is( $session->query_safe(
		qq{
		SELECT score FROM ranked WHERE k = 10 AND query = gpu_with_statistics('w9', '$gathered')
		ORDER BY score DESC LIMIT 10}),
	query("SELECT -(body <#> 'w9') FROM whole ORDER BY body <#> 'w9' LIMIT 10"),
	'a shard ranks the rows that its statistics counted, though a writer comes between');
$session->quit;

is( query(q{SELECT gpu_statistics('whole_text', 'w9 -dog or cat', 'body')}),
	query(
		q{
		SELECT ARRAY[count(*), (SELECT sum(cardinality(positions)) FROM whole, gpu_lexemes('gpu_english', body)),
			count(*) FILTER (WHERE body ~* '\mcats?\M'), count(*) FILTER (WHERE body ~ '\mw9\M')]
		FROM whole WHERE body IS NOT NULL}),
	'they are the rows, their length, and the rows with each word that scores');
is( query(q{SELECT gpu_query('whole_text', gpu_with_statistics('cats', '{9,20,3}'))::text::gpu_query}),
	"gpu_english\@whole_text: \x{01}statistics 9 20 3:'cat'",
	'a gpu_query keeps them');

for my $wrong (
	(map { "body <#> gpu_with_statistics('cat', '$_')" } qw({} {9,20} {9,20,3,3} {9,20,10} {9,-1,3} {9,NULL,3} {0,5,0})),
	q{body <#> E'\1statistics 9 x:cat'}, q{body <#> E'\1statistics 99999999999999999999 1 1:cat'},
	q{gpu_add_statistics('{1,1}', '{1,1,1}')}, q{gpu_search('whole_text', ARRAY[gpu_with_statistics('cat', '{9,20,3}')])})
{
	like(($coordinator->psql('postgres', "SELECT $wrong FROM whole"))[2], qr/not those of the search/, "refused: $wrong");
}

my (undef, undef, $error) = $coordinator->psql('postgres', 'SELECT * FROM ranked WHERE k = 1');
like($error, qr/gpu_arguments\(\) needs a value/, 'a missing argument is an error');

done_testing();
