# Parallel workers share a listing of gpu_match, and between them read each match once.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use Test::More;

my $node = new_node('parallel', conf => <<'CONF');
max_worker_processes = 12
max_parallel_workers_per_gather = 3
parallel_setup_cost = 0
parallel_tuple_cost = 0
CONF

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE e AS SELECT DISTINCT hashint4(i) & 1023 AS src, 1024 + (hashint4(-i) & 1023) AS dst
	FROM generate_series(1, 30000) i;
CREATE TABLE named AS SELECT 'v' || src AS src, 'v' || dst AS dst FROM e;
CREATE INDEX ON e USING gpu_graph (src, dst);
CREATE INDEX ON named USING gpu_graph (src, dst);
ANALYZE;
SQL

sub matched
{
	my ($table, $type) = @_;
	return "SELECT count(a), sum(hashtext(a || '-' || c)) FROM gpu_match('$table', '(a)->()<-(c)') m (a $type, c $type)";
}

sub joined
{
	my ($table) = @_;
	return "SET gpu_index.enable_join = off; SELECT count(*), sum(hashtext(x.src || '-' || y.src)) "
	  . "FROM $table x JOIN $table y ON x.dst = y.dst AND x.src <> y.src";
}

sub agrees
{
	my ($before, $table, $type, $name) = @_;
	my @lines = split /\n/, $node->safe_psql('postgres', "BEGIN; $before; " . matched($table, $type) . '; ' . joined($table));
	is($lines[0], $lines[1], $name);
	return;
}

sub plan_of
{
	my ($before, $table) = @_;
	return $node->safe_psql('postgres', "BEGIN; $before; EXPLAIN (ANALYZE) " . matched($table, 'int'));
}

like(plan_of('', 'e'), qr/Workers Launched: [1-3].*Parallel Custom Scan \(GpuMatch\)/s, 'workers take part');
agrees('', 'e', 'int', 'integer ids');
agrees('', 'named', 'text', 'text ids');
agrees('SET parallel_leader_participation = off', 'e', 'int', 'without the leader');
agrees('SET max_parallel_workers = 0', 'e', 'int', 'without workers');
agrees('DELETE FROM e WHERE src % 7 = 0; INSERT INTO e SELECT 5000 + i, 1024 + i % 9 FROM generate_series(1, 300) i',
	'e', 'int', "the transaction's own writes");
unlike(plan_of('CREATE TEMP TABLE t AS TABLE e; CREATE INDEX ON t USING gpu_graph (src, dst); ANALYZE t', 't'),
	qr/Gather/, 'a temporary table stays with the leader');
unlike(plan_of('ALTER TABLE e ENABLE ROW LEVEL SECURITY', 'e'), qr/Gather/, 'and so does one with row security');

done_testing();
