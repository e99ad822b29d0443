# A join runs PostgreSQL's plan until its lists are built, and no longer, and is right in little GPU memory.
use strict;
use warnings;

use GpuIndex::Test qw(device eventually new_node);
use Test::More;

my $node = new_node('graph_rows', conf => "max_parallel_workers_per_gather = 0\ngpu_index.memory_limit = 64MB\njit = off\n");
$node->safe_psql('postgres', <<'SQL');
CREATE EXTENSION IF NOT EXISTS gpu_index;
CREATE TABLE pay AS
SELECT hashint4(n) & 16383 AS src, hashint4(-n) & 16383 AS dst, n % 1000 AS amount, date '2020-01-01' + n / 1000 AS at
FROM generate_series(1, 600000) n;
CREATE INDEX ON pay (src);
CREATE INDEX ON pay USING gpu_graph (src, dst) INCLUDE (amount, at);
VACUUM ANALYZE pay;
SQL

my $hops = 'FROM pay a JOIN pay b ON b.src = a.dst AND b.at > a.at';
my $narrow = "SELECT count(*), sum(b.amount) $hops WHERE a.src = 7";
my $wide = "SELECT b.amount / 100, count(*), max(a.at) $hops JOIN pay c ON c.src = b.dst AND c.dst = a.src "
  . 'WHERE a.amount < 20 AND c.at > b.at GROUP BY 1 ORDER BY 1';

sub answer
{
	my ($query, $settings) = @_;
	return $node->safe_psql('postgres', ($settings // '') . "; $query");
}

my $off = 'SET gpu_index.enable_join = off';
my $forced = 'SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off';
my $usual = 'SET gpu_index.device = ' . (device() eq 'gpu' ? 'auto' : device());
my $lenient = "$usual; SET gpu_index.head_start = 0";
my $expected = answer($narrow, $off);

for my $state ('after CREATE INDEX', 'after a restart')
{
	like(answer("EXPLAIN ANALYZE $narrow", $lenient), qr/Switched While Cold: 1/,
		"$state, PostgreSQL's plan answers");
	is(answer($narrow, $lenient), $expected, "$state, with the right rows");
	ok( eventually(
			sub { answer("EXPLAIN ANALYZE $narrow", $lenient) !~ /Switched/ }),
		"$state, the lists are built in the background");
	is(answer($narrow, $lenient), $expected, "$state, the engine gives the same rows");
	$node->restart;
}

# The sample is taken before account 1 gets busy, so PostgreSQL's plan takes far longer than it expects.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE busy WITH (autovacuum_enabled = off) AS
SELECT 2 + n % 2000 AS src, 2 + (hashint4(n) & 2047) AS dst, n AS at FROM generate_series(1, 30000) n;
CREATE INDEX ON busy (src);
CREATE INDEX busy_graph ON busy USING gpu_graph (src, dst) INCLUDE (at);
ANALYZE busy;
INSERT INTO busy SELECT 1, 2 + n % 3, n FROM generate_series(1, 1200) n;
INSERT INTO busy SELECT 2 + n % 3, 5 + n % 50, 1199 * n % 1201 FROM generate_series(1, 1200) n;
VACUUM busy;
SQL

my $paths = 'FROM busy a JOIN busy b ON b.src = a.dst AND b.at <> a.at JOIN busy c ON c.src = b.dst AND c.at <> b.at';
my $rare = 'AND a.at + b.at + c.at = 1500';
my $parallel = 'SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0';
for my $race (
	[ 'nested loops', 'SET enable_hashjoin = off', "SELECT 100 / count(*), sum(c.at) $paths WHERE a.src = 1 $rare" ],
	[ 'hash joins', 'SET enable_nestloop = off', "SELECT b.src, count(*) $paths WHERE a.src = 1 $rare GROUP BY 1 ORDER BY 1" ],
	[ 'sorts on disk', "SET enable_nestloop = off; SET enable_hashjoin = off; SET work_mem = '64kB'", "SELECT count(*) $paths WHERE a.src = 1 $rare" ],
	[ 'parallel joins', "$parallel; SET enable_nestloop = off; SET cpu_operator_cost = 100", "SELECT count(*) $paths WHERE a.src = 1 $rare" ],
	[ 'rows that are held back', '', "SELECT a.at, b.at, c.at $paths WHERE a.src = 1 $rare ORDER BY 1, 2, 3" ],
	[ 'a ring with a LIMIT', '', "SELECT count(*) FROM (SELECT a.at $paths WHERE a.src < 3 AND c.dst = a.src LIMIT 5000) s" ],
	[ 'a subquery that starts over', '', "SELECT (SELECT count(*) $paths WHERE a.src = n $rare) FROM unnest(ARRAY[9, 1, 10]) n" ])
{
	my ($name, $settings, $query) = @$race;
	my $cold = "REINDEX INDEX busy_graph; $lenient; $settings";

	# On a busy machine either side may be held up for the whole race.
	ok(eventually(sub { answer("EXPLAIN ANALYZE $query", $cold) =~ /Switched Back: 1/ }), "the engine overtakes $name");
	is(answer($query, $cold), answer($query, "$off; $settings"), "with the same rows as $name");
}

# The planner expects as much of one account as of another.
my $from = "SELECT count(*), sum(c.at) $paths $rare WHERE a.src =";
answer("$from 1", $forced);
ok(eventually(sub { answer("$from -1; EXPLAIN ANALYZE $from -1", $usual) =~ /Switched For Speed: 1/ }),
	'a plan that finds nothing ends within its head start');
like(answer("EXPLAIN ANALYZE $from 1", $usual), qr/\A(?!.*Cold).*Switched Back: 1/s, 'one that meets a hub is abandoned');
is(answer("$from 1", $usual), answer("$from 1", $off), 'for the same rows');

# With no B-tree the other plan walks from each row, which soon takes longer than the row join.
answer(<<'SQL');
CREATE TABLE bare AS SELECT src, dst FROM pay LIMIT 300000;
CREATE TABLE halves (LIKE bare) PARTITION BY HASH (dst);
CREATE TABLE half_0 PARTITION OF halves FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE half_1 PARTITION OF halves FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO halves TABLE bare;
CREATE INDEX ON bare USING gpu_graph (src, dst);
CREATE INDEX ON halves USING gpu_graph (src, dst);
VACUUM ANALYZE bare, halves;
SQL
for my $table (qw(bare halves))
{
	my $chain = "SELECT count(*), sum(c.dst) FROM $table a JOIN $table b ON b.src = a.dst "
	  . "JOIN $table c ON c.src = b.dst WHERE a.src = 7";

	ok(eventually(sub { answer("EXPLAIN ANALYZE $chain", $usual) =~ /\A(?!.*Switched).*GpuSwitch.*Nested Loop.*GpuJoin/s }),
		"walks in $table have no head start");
	is(answer($chain, $usual), answer($chain, $off), "and the paths in $table are the same");
}

my $broad = "SELECT count(*) $hops JOIN pay c ON c.dst = b.dst WHERE a.amount = 7 AND a.src < 200";
is(answer($broad, "REINDEX INDEX pay_src_dst_amount_at_idx; $lenient; $parallel; SET enable_nestloop = off"),
	answer($broad, $off), 'a parallel plan that outlasts its race starts over');

# Each try reads the given rows anew, with workers. A subquery that has some is abandoned with them.
answer('CREATE TABLE watched AS SELECT n AS id FROM generate_series(1, 3000) n; ANALYZE watched');
my $watched = 'SELECT count(*), sum(b.at) FROM busy a JOIN busy b ON b.src = a.dst AND b.at > a.at JOIN';
for my $race (
	[ 'a given table', "$watched watched ON id = a.src WHERE id % 100 = 2" ],
	[ 'a subquery', "$watched (TABLE watched OFFSET 0) w ON id = a.src WHERE id % 100 = 2" ])
{
	my ($name, $query) = @$race;
	my $late = "$parallel; SET parallel_tuple_cost = 0; SET cpu_operator_cost = 1; SET enable_indexscan = off; SET gpu_index.head_start = 10";

	answer($query, "$late; $forced");
	like(answer("EXPLAIN ANALYZE $query", $late), qr/Switched Back: 1.*Workers Launched: [1-9]/s, "workers scan $name in a race");
	is(answer($query, $late), answer($query, $off), "and none of the rows of $name is lost");
}

# The two sides must not disturb each other's parameters, whenever the join is tried.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE sparse AS SELECT n % 2000 AS src, hashint4(n) & 2047 AS dst, n AS at FROM generate_series(1, 60000) n;
INSERT INTO sparse VALUES (-1, 5, 0);
CREATE INDEX ON sparse (src);
CREATE INDEX sparse_graph ON sparse USING gpu_graph (src, dst) INCLUDE (at);
VACUUM ANALYZE sparse;
SQL
my $chain = 'sparse a JOIN sparse b ON b.src = a.dst JOIN sparse c ON c.src = b.dst';
for my $case (
	[   'an InitPlan', 0, <<"SQL" ],
SELECT sum(c.at) FROM $chain
JOIN (SELECT id FROM generate_series(1, 20) id WHERE id < (SELECT min(id) + 4 FROM watched) OFFSET 0) w ON id = a.src
WHERE b.at < 30000 AND c.at < 19000
SQL
	[   'LATERAL', 20, <<"SQL" ],
SELECT sum(c.at) FROM $chain JOIN (
	SELECT id FROM generate_series(0, 1) n, LATERAL (SELECT n * 10000 + i id FROM generate_series(1, 4) i OFFSET 0) l
	OFFSET 0) w ON id = a.src
WHERE a.at < 9000 AND b.at < 3000 AND c.at < 3000
SQL
	[   'a correlated CTE', -1, <<"SQL" ])
SELECT (WITH w AS MATERIALIZED (SELECT generate_series(n * 1000 - 1000, n * 1000 + 999) id)
	SELECT sum(c.at) FROM $chain JOIN w ON id = c.dst WHERE a.src = n AND c.at > 50000)
FROM (VALUES (-1), (1), (2)) v (n)
SQL
{
	my ($name, $calls, $query) = @$case;

	# With no head start the lists are to be cold. A short one needs a session whose caches are warm.
	answer($calls == 0 ? 'REINDEX INDEX sparse_graph' : "$forced; $query");
	is( answer("$query; $query", "$usual; SET gpu_index.head_start = $calls"),
		answer("$query; $query", $off), "rows are given by $name");
}

my $fields = "SELECT (r).f2, c.at FROM $chain JOIN (SELECT ROW(n, -n) r FROM generate_series(1, 9000) n OFFSET 0) w "
  . 'ON (r).f1 = c.at WHERE a.src = 7 AND b.at > a.at';
like(answer("EXPLAIN (VERBOSE) $fields", "$forced; SET enable_nestloop = on; SET random_page_cost = 1000"),
	qr/Output: \(\(ROW\(n\.n, \(- n\.n\)\)\)\)\.f2/, 'EXPLAIN finds the fields of a record beside the join');

# No worker builds the lists of a temporary table, so each try leaves the race open.
my $excluding = <<"SQL";
CREATE TEMP TABLE sparse AS TABLE public.sparse;
CREATE INDEX ON sparse (src);
CREATE INDEX ON sparse USING gpu_graph (src, dst) INCLUDE (at);
CREATE TEMP TABLE listed AS SELECT generate_series(2040, 4000) id;
CREATE INDEX ON listed (id);
ANALYZE sparse, listed;
SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_memoize = off; SET enable_material = off; SET jit = off;
SELECT (SELECT sum(c.at) FROM $chain JOIN listed ON id = c.dst AND id NOT IN (SELECT generate_series(2000, 2000 + n % 2 * 45))
	WHERE a.src = n AND a.at < 9000 AND a.at + b.at + c.at < 90000)
FROM generate_series(1, 4) n
SQL
is(answer($excluding, "$usual; SET gpu_index.head_start = 1"), answer($excluding, $off), 'a hashed subplan follows its parameter');

# PostgreSQL would hash the whole table, were it not for the first join's finding nothing.
like(
	answer("EXPLAIN ANALYZE SELECT count(*) $hops JOIN pay c ON c.dst = b.dst WHERE a.src = -1",
		"REINDEX INDEX pay_src_dst_amount_at_idx; $lenient; SET enable_nestloop = off"),
	qr/Switched While Cold: 1(?!.*Switched Back)/s, 'a plan that may end early is tried before the lists are built');

like(answer("EXPLAIN ANALYZE $wide", $forced), qr/\A(?!.*Switched).*GpuRowJoin/s, 'a wide join is not switched');
is(answer($wide, $forced), answer($wide, $off), 'its lists may exceed the memory limit');

# The warm-up starts a second late, by when the engine is stopped, and so lasts as long as the test likes.
$node->safe_psql('postgres', 'CREATE DATABASE dropped TEMPLATE postgres');
$node->safe_psql('dropped', 'REINDEX INDEX pay_src_dst_amount_at_idx');
my $engine = answer('SELECT engine_pid FROM gpu_index_status');
answer('ALTER SYSTEM SET post_auth_delay = 1; SELECT pg_reload_conf()');
$node->safe_psql('dropped', "$lenient; $narrow; ALTER SYSTEM RESET post_auth_delay; SELECT pg_reload_conf()");
kill 'STOP', $engine;
ok($node->poll_query_until('postgres', "SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'page'"), 'a warm-up runs');
my $dropping = IPC::Run::start([ 'psql', '-Xq', '-d', $node->connstr('postgres'), '-c', 'DROP DATABASE dropped' ]);
ok(eventually(sub { answer("SELECT count(*) FROM pg_locks WHERE locktype = 'object' AND NOT granted") }),
	'DROP DATABASE waits for it');
kill 'CONT', $engine;
ok($dropping->finish, 'and then succeeds');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/ERROR|terminated by|WARNING/, 'the log is clean');

done_testing();
