# gpu_shortest_paths, gpu_components and gpu_pagerank against plain SQL, on random multigraphs with
# loops and NULLs, between writes.
use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Test qw(new_node scale seed);
use Test::More;

my $VERTICES = 12;

srand seed();
my $node = new_node('graph_algorithms', conf => "jit = off\ngpu_index.pending_limit = '1kB'");

my %ids = (int => 'n * 7 - 20', text => q{'account ' || n}, uuid => 'md5(n::text)::uuid');

sub insert_rows
{
	my ($count) = @_;
	return "INSERT INTO e SELECT any_id(), any_id(), nullif((random() * 9)::int, 9) / 4.0, random() * 9, random() * 2 "
	  . "FROM generate_series(1, $count);";
}

# Weights are quarters, whose sums are exact.
sub create_graph
{
	my ($type) = @_;
	my $weight = pick('int2', 'int8', 'float4', 'float8', 'numeric(6, 2)');
	my $partitions = join '',
	  map { "CREATE TABLE e$_ PARTITION OF e FOR VALUES WITH (MODULUS 3, REMAINDER $_);" } 0 .. 2;
	my $storage = chance(0.4) ? "PARTITION BY HASH (note); $partitions" : ';';
	my $collation = $type eq 'text' ? 'COLLATE "C"' : '';

	return <<"SQL";
DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; SET search_path = s, public;
DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';
CREATE FUNCTION id(n int) RETURNS $type RETURN $ids{$type};
CREATE FUNCTION any_id() RETURNS $type RETURN id(nullif((random() * $VERTICES)::int, $VERTICES));
CREATE TABLE e (src $type $collation, dst $type $collation, w $weight, note int, kind int2) $storage
@{[ insert_rows(1 + int rand 30) ]}
CREATE INDEX ON e USING gpu_graph (src, dst, kind) INCLUDE (note, w);
CREATE VIEW "out" AS SELECT src, dst, w, kind FROM e WHERE (src, dst) IS NOT NULL;
CREATE VIEW "in" AS SELECT dst AS src, src AS dst, w, kind FROM "out";
CREATE VIEW "both" AS TABLE "out" UNION ALL TABLE "in";
SQL
}

sub change_graph
{
	my $some = sprintf 'note = %d', rand 10;
	return pick(
		insert_rows(1 + int rand 8),
		"DELETE FROM e WHERE $some;",
		"UPDATE e SET src = dst, dst = src WHERE $some;",
		"UPDATE e SET w = w + 1 WHERE $some;",
		'BEGIN; DELETE FROM e; ' . insert_rows(5) . ' ROLLBACK;',
		'VACUUM (INDEX_CLEANUP ON) e;');
}

# Of the cheapest paths, the one with the fewest steps, and then with the smallest ids from its end.
sub paths
{
	my ($type) = @_;
	my ($source, $direction) = ('id(' . int(rand $VERTICES + 1) . ')', pick(qw(out in both)));
	my ($weighted, $most) = (chance(0.6), pick(undef, undef, 0 .. 3));
	my $targets = pick(undef, map { 'ARRAY[' . join(', ', map { 'id(' . int(rand $VERTICES) . ')' } 1 .. $_) . ']' } 1, 3);
	my $labels = pick(undef, undef, undef, "'{1}'", "'{2,0,2}'", "'{}'");
	my $arguments = join ', ', "'e', $source, direction => '$direction'", $weighted ? "weight => 'w'" : (),
	  defined $most ? "max_steps => $most" : (), $targets ? "targets => $targets" : (),
	  $labels ? "labels => $labels" : ();
	my ($wide, $collation) = ($type eq 'int' ? 'bigint' : $type, $type eq 'text' ? 'COLLATE "C"' : '');
	my $cost = $weighted ? 'cost + w::float8' : 'cost + 1';
	my $theirs = <<"SQL";
(WITH RECURSIVE walk (id, steps, cost, path, back) AS (
	SELECT $source\::$wide $collation, 0, 0::float8, ARRAY[$source]::$wide\[] $collation, '{}'::$wide\[] $collation
	UNION ALL (SELECT DISTINCT ON (dst) dst, steps + 1, $cost, path || dst::$wide, id || back
		FROM walk JOIN "$direction" ON src = id @{[ $labels ? "AND kind = ANY ($labels)" : '' ]}
		WHERE steps < @{[ $most // $VERTICES ]} AND $cost IS NOT NULL
		ORDER BY dst, 3, 5))
SELECT DISTINCT ON (id) id, steps, cost, path FROM walk @{[ $targets ? "WHERE id = ANY ($targets)" : '' ]}
ORDER BY id, cost, steps)
SQL
	my @queries = (
		'SELECT * FROM %s', 'SELECT * FROM %s', 'SELECT r FROM %s', 'SELECT count(*) FROM %s',
		'SELECT id, cost FROM %s', 'SELECT steps, count(*) FROM %s GROUP BY 1', 'SELECT DISTINCT steps FROM %s',
		'SELECT id, path FROM %s ORDER BY cost, id LIMIT 2', 'SELECT max(cost) FROM %s',
		'SELECT id FROM %s ORDER BY steps DESC, id LIMIT 1 OFFSET 1', 'SELECT path FROM %s WHERE id = id(3)');
	my $ordinality = chance(0.2);
	my $query = pick(grep { !$ordinality || !/SELECT [*r] / } @queries);
	return map { sprintf $query, "$_ r" } "gpu_shortest_paths($arguments)" . ($ordinality ? ' WITH ORDINALITY' : ''), $theirs;
}

sub components
{
	my ($type) = @_;
	my $theirs = <<'SQL';
(WITH RECURSIVE reach (id, other) AS (
	SELECT src, src FROM "both" UNION SELECT id, dst FROM reach JOIN "both" ON src = other)
SELECT DISTINCT ON (id) id, other AS component FROM reach ORDER BY 1, 2) r
SQL
	my $query = pick(
		'SELECT * FROM %s', 'SELECT component, count(*) FROM %s GROUP BY 1',
		'SELECT count(*) FROM %s WHERE component = id(0)', 'SELECT count(*) FROM %s WHERE component <> id',
		'SELECT component, count(*) FROM %s WHERE component NOT IN (id(0), id(3)) GROUP BY 1',
		'SELECT count(DISTINCT component) FROM %s', 'SELECT component FROM %s WHERE id IN (id(1), id(2))');
	return map { sprintf $query, $_ } "gpu_components('e') r (id $type, component $type)", $theirs;
}

sub differences
{
	my ($ours, $theirs) = map { "SELECT x::text FROM ($_) x" } @_;
	return "SELECT count(*) FROM (($ours EXCEPT ALL $theirs) UNION ALL ($theirs EXCEPT ALL $ours)) d;";
}

# What is not passed along an edge goes to the seeds.
sub wrong_ranks
{
	my ($type) = @_;
	my ($damping, $rounds, $direction) = (pick(0.85, 0.5, 0, 1), int rand 4, pick(qw(out in both)));
	my $seeds = chance(0.5) ? 'ARRAY[id(1), id(' . int(rand $VERTICES) . ')]' : "NULL::$type\[]";
	my $steps = join '', map { <<"SQL" } 1 .. $rounds;
, got$_ AS (SELECT dst AS id, sum($damping * rank / degree) AS rank FROM r@{[ $_ - 1 ]} JOIN arc ON src = id GROUP BY 1)
, r$_ AS (SELECT id, coalesce(got$_.rank, 0) + r0.rank * (1 - (SELECT coalesce(sum(rank), 0) FROM got$_)) AS rank
	FROM r0 LEFT JOIN got$_ USING (id))
SQL
	return <<"SQL";
WITH arc AS (SELECT *, count(*) OVER (PARTITION BY src) AS degree FROM (SELECT DISTINCT src, dst FROM "$direction") d),
vertex AS (SELECT DISTINCT src AS id, coalesce(src = ANY ($seeds), true)::int AS seed FROM "both"),
r0 AS (SELECT id, seed / total::float8 AS rank FROM vertex, (SELECT sum(seed) AS total FROM vertex) t WHERE total > 0)
$steps SELECT count(*) FROM r$rounds theirs
FULL JOIN gpu_pagerank('e', $damping, $rounds, to_jsonb($seeds), '$direction') ours (id $type, rank float8) USING (id)
WHERE (abs(ours.rank - theirs.rank) < 1e-6) IS NOT TRUE;
SQL
}

my @types = (sort keys %ids) x (2 * scale());

sub run_round
{
	my ($database, $round) = @_;
	my $type = $types[$round];
	my (@checks, $script);
	for (1 .. 6)
	{
		my @round = ((map { differences(paths($type)) } 1 .. 5), differences(components($type)), wrong_ranks($type));
		$script .= join "\n", @round, change_graph();
		push @checks, @round;
	}
	my @answers = split /\n/, $node->safe_psql($database, 'SET client_min_messages = error;' . create_graph($type) . $script);
	return { type => $type, checks => \@checks, answers => \@answers };
}

for my $round (spread_rounds($node, [ keys @types ], \&run_round))
{
	my ($type, $checks, $answers) = @$round{qw(type checks answers)};
	is("@$answers", join(' ', (0) x @$checks), "$type ids") or diag((map { $checks->[$_] } grep { $answers->[$_] } keys @$checks)[0]);
}

# The first pairs pay for landmarks, which must allow for what later writes make cheaper. A search
# to all vertices uses none, and nor does the GPU.
for my $direction (qw(out both))
{
	my $call = "gpu_shortest_paths('map', source, weight => 'w', direction => '$direction'";
	my $check = <<"SQL";
SELECT count(*) FROM (SELECT (random() * 409)::int AS source FROM generate_series(1, 4)) s, $call) whole,
	LATERAL (SELECT max(pair::text) AS pair FROM $call, targets => ARRAY[whole.id]) pair) p
WHERE whole.id % 7 = 0 AND pair IS DISTINCT FROM whole::text;
SQL
	my @writes = map {
		my ($vertex, $new) = (int rand 350, 400 + int rand 8);
		pick(
			"UPDATE map SET w = w / 4 WHERE src BETWEEN $vertex AND $vertex + 2;",
			"UPDATE map SET w = w * 3 WHERE src % 37 = $_;",
			"INSERT INTO map VALUES ($vertex, $vertex + " . pick(3, 42, 50) . ', 1);',
			"INSERT INTO map VALUES ($vertex, $new, 1), ($new, $new + 1, 1), ($new + 1, $vertex + 22, 1);");
	} 1 .. 12 * scale();
	my $script = join '', map { chance(0.2) ? "$_ $check" : "BEGIN; $_ $check ROLLBACK;" } @writes;

	like($node->safe_psql('postgres', <<"SQL"), qr/\A[0\n]+\z/, "pairs on a changing map, direction $direction");
SET gpu_index.device = cpu;
DO 'BEGIN PERFORM setseed(@{[ rand ]}); END';
CREATE TABLE map AS SELECT v AS src, v + step AS dst, (1 + random() * 9)::int AS w
FROM generate_series(0, 399) v, unnest('{-20, -1, 1, 20}'::int[]) step WHERE v + step BETWEEN 0 AND 399 AND random() < 0.9;
CREATE INDEX ON map USING gpu_graph (src, dst) INCLUDE (w);
$check $script DROP TABLE map;
SQL
}

my ($failed, undef, $error) = $node->psql('postgres', <<'SQL');
CREATE TABLE ring AS SELECT n AS src, (n + 1) % 50000 AS dst FROM generate_series(0, 49999) n;
CREATE INDEX ON ring USING gpu_graph (src, dst);
SET statement_timeout = '200ms';
SELECT count(*) FROM gpu_pagerank('ring', iterations => 100000) r (id int, rank float8);
SQL
like($error, qr/statement timeout/, 'a long run can be canceled');

done_testing();
