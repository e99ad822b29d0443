# Matching and ranking run on the shards of a postgres_fdw coordinator, as docs/text-search.md says.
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
});
for my $n (0 .. $#shards)
{
	my ($host, $port) = ($shards[$n]->host, $shards[$n]->port);

	$shards[$n]->safe_psql(
		'postgres', qq{
		CREATE TABLE docs (id int, body text);
		CREATE INDEX ON docs USING gpu (body) INCLUDE (id);
		CREATE VIEW ranked AS
		SELECT $n AS shard, query, k, best.*
		FROM gpu_arguments() AS (query text, k int), LATERAL (
			SELECT id, -(body <#> query) AS score FROM docs ORDER BY body <#> query LIMIT k) best;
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

my (undef, undef, $error) = $coordinator->psql('postgres', 'SELECT * FROM ranked WHERE k = 1');
like($error, qr/gpu_arguments\(\) needs a value/, 'a missing argument is an error');

done_testing();
