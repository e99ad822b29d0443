# Bound patterns between writes, against SQL joins, on a graph that is large enough for the engine.
use strict;
use warnings;

use GpuIndex::Random qw(pick);
use GpuIndex::Test qw(new_node restart_engine scale seed);
use PostgreSQL::Test::Cluster;
use Test::More;

srand seed();
my $node = new_node(
	'graph_writes',
	allows_streaming => 1,
	conf => "jit = off\nautovacuum = off\ngpu_index.enable_join = off\ngpu_index.pending_limit = '4kB'");

my %ids = (int => 'n * 7', text => q{'account ' || n}, uuid => 'md5(n::text)::uuid');

# Each pattern has an edge that enters the bound vertex, which keeps it from the backend's walk.
my @patterns = (
	[
		'(a)<-(b)<-(c)<-(a)',
		'SELECT DISTINCT x.src, y.src FROM e x JOIN e y ON y.dst = x.src JOIN e z ON z.dst = y.src WHERE x.dst = $1 AND z.src = $1'
	],
	[ '(a)<-[:1]-(b)->(c)', 'SELECT DISTINCT x.src, y.dst FROM e x JOIN e y USING (src) WHERE x.dst = $1 AND x.label = 1' ],
	[
		'(a)<-(b)<-[:0|2]-(c)',
		'SELECT DISTINCT x.src, y.src FROM e x JOIN e y ON y.dst = x.src WHERE x.dst = $1 AND y.label IN (0, 2)'
	]);

sub create_graph
{
	my ($type) = @_;
	my $differences = join ' + ', map { <<"SQL" } @patterns;
(WITH ours AS (SELECT * FROM gpu_match('e', '$_->[0]', mode => 'homomorphisms',
		bind => jsonb_build_object('a', \$1)) AS m(b $type, c $type)), theirs AS ($_->[1])
	SELECT count(*) FROM ((TABLE ours EXCEPT ALL TABLE theirs) UNION ALL (TABLE theirs EXCEPT TABLE ours)) d)
SQL
	return <<"SQL";
SELECT setseed(@{[ rand ]});
CREATE FUNCTION id(n int) RETURNS $type RETURN $ids{$type};
CREATE FUNCTION account(most int) RETURNS $type RETURN id((most * random() ^ 2)::int);
CREATE TABLE e AS SELECT n, account(3000) AS src, account(3000) AS dst, n % 3 AS label
	FROM generate_series(1, 20000) n;
CREATE INDEX ON e (src);
CREATE INDEX ON e (dst);
CREATE INDEX graph ON e USING gpu_graph (src, dst, label);
CREATE FUNCTION differences($type) RETURNS bigint RETURN $differences +
	abs(gpu_count('e', '(a)<-(b)', bind => jsonb_build_object('a', \$1)) -
		(SELECT count(DISTINCT src) FROM e WHERE dst = \$1 AND src <> dst));
VACUUM ANALYZE e;
SQL
}

# Changes the edges that enter an account, and some others.
sub change
{
	my ($account) = @_;
	my $some = sprintf '(dst = %s AND n %% 3 = %d OR n %% 997 = %d)', $account, rand 3, rand 997;
	my $insert = sprintf 'INSERT INTO e SELECT n, account(4000), CASE WHEN n < 4 THEN %s ELSE account(4000) END, n %% 3 '
	  . 'FROM generate_series(1, %d) n;', $account, pick(1, 9, 150);
	return pick(
		$insert, $insert,
		"INSERT INTO e SELECT * FROM e WHERE $some;",
		"INSERT INTO e VALUES (1, $account, $account, 1);",
		"DELETE FROM e WHERE $some;",
		"UPDATE e SET src = dst, dst = src WHERE $some;",
		"UPDATE e SET label = (label + 1) % 3 WHERE $some;",
		"BEGIN; DELETE FROM e WHERE $some; $insert SELECT differences($account); ROLLBACK;",
		'VACUUM (INDEX_CLEANUP ON) e;');
}

for my $type (sort keys %ids)
{
	$node->safe_psql('postgres', "CREATE DATABASE of_$type");
	$node->safe_psql("of_$type", 'CREATE EXTENSION IF NOT EXISTS gpu_index;' . create_graph($type));
	my @accounts = map { "id($_)" } 40, 300, 2000, 3500;
	my $rounds = join "\n",
	  map { change($_) . " SELECT differences($_);" } map { pick(@accounts) } 1 .. 25 * scale();
	like($node->safe_psql("of_$type", $rounds), qr/\A0(?:\n0)+\z/, "$type ids: each answer follows the writes");

	# A cursor keeps its snapshot, and opens its view only when it is read.
	my $later = join "\n", map { "DELETE FROM e WHERE dst = $_; INSERT INTO e VALUES (1, id(5000), $_, 1);" } @accounts;
	my $all = 'SELECT ' . join ' + ', map { "differences($_)" } @accounts;
	is($node->safe_psql("of_$type", "BEGIN; DECLARE old CURSOR FOR $all; $later $all; FETCH old; COMMIT; $all"),
		"0\n0\n0", "$type ids: an older snapshot beside a newer one");
}

# Each disturbance comes while the engine and the masks hold what the writes before it left.
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my @disturbances = (
	[ 'during replay', sub { } ],
	[ 'after the engines restart', sub { restart_engine($_) for $node, $standby } ],
	[ 'after a crash', sub { $_->stop('immediate') for $standby, $node; $_->start for $node, $standby } ]);
for my $disturbance (@disturbances)
{
	my ($when, $disturb) = @$disturbance;
	my @answers;

	for my $round (1 .. 4 * scale())
	{
		my $account = pick(map { "id($_)" } 40, 300, 2000);

		for my $database (qw(of_int of_text))
		{
			$node->safe_psql($database, change($account) . change($account));
			$disturb->() if $round % 4 == 2 && $database eq 'of_int';
			$node->wait_for_catchup($standby, 'replay', $node->lsn('flush'));
			push @answers, map { $_->safe_psql($database, "SELECT differences($account)") } $node, $standby;
		}
	}
	is("@answers", join(' ', (0) x @answers), "a primary and its standby follow the writes $when");
}
is( $standby->safe_psql('of_int', <<'SQL'), 't', 'the standby lays changes over its lists');
SET gpu_index.device = cpu;
SELECT differences(id(40)) = 0 AND EXISTS (SELECT FROM gpu_index_resident WHERE kind = 'added rows');
SQL
$standby->stop;

my $copies = q{SELECT count(*) FROM gpu_index_resident WHERE index = 'lookups'::regclass AND kind = };
is( $node->safe_psql('of_int', <<"SQL"), "2\n0\nt", 'a lookup after a write copies no adjacency');
SET gpu_index.device = cpu;
CREATE TABLE pay AS SELECT n AS src, n / 2 AS dst FROM generate_series(2, 20000) n;
CREATE INDEX lookups ON pay USING gpu_graph (src, dst);
INSERT INTO pay VALUES (-1, 5);
DELETE FROM pay WHERE src = 10;
SELECT gpu_count('pay', '(a)<-(b)', bind => '{"a": 5}');
$copies 'patched adjacency';
SELECT ($copies 'added rows') > 0;
SQL

# Autovacuum would not have come yet. Each round changes enough pages for a new settled part.
my $deletions = join '', map { <<"SQL" } 1 .. 6;
DELETE FROM pay WHERE src % 100 = $_ AND dst NOT BETWEEN 101 AND 108;
SELECT sum(gpu_count('pay', '(a)<-(b)', bind => jsonb_build_object('a', a))) =
	(SELECT count(*) FROM pay WHERE dst BETWEEN 50 AND 99) FROM generate_series(50, 99) a;
SQL
is( $node->safe_psql('of_int', <<"SQL"), "t\n" x 6 . "0\nt", 'nor does one when a fifth of the rows are deleted');
SET gpu_index.device = cpu;
DELETE FROM pay WHERE src % 7 = 0 AND dst NOT BETWEEN 101 AND 108;
$deletions
$copies 'patched adjacency';
SELECT ($copies 'earlier hidden rows') > 0;
SQL

# Every hub has changes, most of which are old. Each round lengthens a path of new accounts.
$node->safe_psql('of_int', <<'SQL');
CREATE TABLE hubs AS SELECT n, n % 4000 AS src, CASE WHEN n < 200 THEN 0 ELSE n % 199 END AS dst
	FROM generate_series(1, 40000) n;
CREATE INDEX ON hubs (dst);
CREATE INDEX wide ON hubs USING gpu_graph (src, dst);
UPDATE hubs SET dst = (dst + 1) % 199 WHERE n % 40 = 0;
ANALYZE hubs;
SQL
my $wide = join '', map { <<"SQL" } 1 .. 12;
INSERT INTO hubs VALUES (0, 5000 + $_, 4999 + $_), (0, 5000, 7);
DELETE FROM hubs WHERE dst = $_ AND n % 40 < 9 AND n > 38000;
SELECT gpu_count('hubs', '(a)<-(b)<-(c)', mode => 'homomorphisms', bind => '{"a": 0}') =
	(SELECT count(DISTINCT (src, dst)) FROM hubs WHERE dst IN (SELECT src FROM hubs WHERE dst = 0))
	AND gpu_count('hubs', '(a)<-[*]-(b)', bind => '{"a": 0}') = (SELECT count(DISTINCT src) - 1 FROM hubs);
SQL
is( $node->safe_psql('of_int', <<"SQL"), "t\n" x 12 . 'settled adjacency', 'wide patterns copy no lists for a commit');
SET gpu_index.device = cpu;
$wide
SELECT kind FROM gpu_index_resident WHERE index = 'wide'::regclass AND kind LIKE '% adjacency';
SQL

# Rows repeat, with other weights. Each write comes before a search of each kind, against a recursion.
my $within = <<'SQL';
WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT dst FROM r JOIN roads ON src = id WHERE km < 7)
SELECT count(*) FROM r
SQL
my $searches = <<"SQL";
SET gpu_index.enable_join = on; CREATE TEMP TABLE ours AS $within; RESET gpu_index.enable_join;
SELECT (TABLE ours) = ($within); DROP TABLE ours;
SELECT (SELECT (count(*), sum(cost)::int) FROM gpu_shortest_paths('roads', 1, weight => 'km')) =
	(WITH RECURSIVE r (id, cost) AS (SELECT 1, 0 UNION SELECT dst, cost + km FROM r JOIN roads ON src = id)
		SELECT (count(*), sum(cost)::int) FROM (SELECT min(cost) AS cost FROM r GROUP BY id) c);
SELECT (SELECT count(*) FROM gpu_components('roads') c (id int, component int) WHERE component = 1) =
	(WITH RECURSIVE r (id) AS (SELECT 1 UNION SELECT src + dst - id FROM r JOIN roads ON id IN (src, dst))
		SELECT count(*) FROM r);
SQL
my $roads = join '', map { "$_; $searches" } 'DELETE FROM roads WHERE km = 1 AND src % 3 = 0',
  'INSERT INTO roads SELECT n * 50, 4000 + n, n FROM generate_series(1, 9) n',
  'UPDATE roads SET km = km + 5 WHERE dst % 40 = 2', 'DELETE FROM roads WHERE dst % 90 = 5', 'VACUUM roads',
  'INSERT INTO roads VALUES (1, 2, -1); DELETE FROM roads WHERE km < 0';

# The CPU copies the lists of a sparse graph, and patches those of a dense one.
for my $degree (4, 16)
{
	$node->safe_psql('of_int', <<"SQL");
DROP TABLE IF EXISTS roads;
CREATE TABLE roads AS SELECT n / $degree AS src, n / 2 AS dst, 1 + n % 7 AS km FROM generate_series($degree, 8000) n;
CREATE INDEX ON roads (src);
CREATE INDEX ON roads (dst);
CREATE INDEX map ON roads USING gpu_graph (src, dst) INCLUDE (km);
VACUUM ANALYZE roads;
SQL
	is($node->safe_psql('of_int', $roads), join("\n", ('t') x 18), "whole searches follow the writes, at degree $degree");
}

my $components = q{SELECT count(DISTINCT component) FROM gpu_components('forest') c (id int, component int);};
my $kinds = q{SELECT DISTINCT kind FROM gpu_index_resident WHERE index = 'trees'::regclass AND kind LIKE 'patch%' ORDER BY 1;};
is( $node->safe_psql('of_int', <<"SQL"), "2\npatch\n3\npatch\npatched adjacency", 'only many repeated rows make components copy');
CREATE TABLE forest AS SELECT least(n, 60000) / 2 AS src, least(n, 60000) AS dst FROM generate_series(2, 90000) n;
CREATE INDEX trees ON forest USING gpu_graph (src, dst);
DELETE FROM forest WHERE dst = 5; $components $kinds
DELETE FROM forest WHERE dst = 6 OR ctid = (SELECT max(ctid) FROM forest); $components $kinds
SQL

# The graph is a tree, and each new edge joins two vertices that have the same parent.
my $triangles = q{SELECT gpu_count('pay', '(a)-(b)-(c)-(a)', mode => 'subgraphs');};
my $bytes = $copies =~ s/count\(\*\)/sum(device_bytes + host_bytes)/r . q{'patched adjacency';};
my @rounds = map { "INSERT INTO pay VALUES (2 * $_, 2 * $_ + 1); $triangles $bytes" } 101 .. 108;
my @answers = split /\n/, $node->safe_psql('of_int', "@rounds");
is("@answers[ map { 2 * $_ } 0 .. 7 ]", '1 2 3 4 5 6 7 8', 'triangles follow the writes');
cmp_ok($answers[-1], '<', 3 * $answers[1], q{a snapshot's copy replaces the one before});

done_testing();
