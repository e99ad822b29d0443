# A join runs PostgreSQL's plan until its lists are built, and is right in little GPU memory.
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
my $lenient = 'SET gpu_index.device = ' . (device() eq 'gpu' ? 'auto' : device());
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

# PostgreSQL counts on meeting the wanted rows soon, which is not trusted for a ring.
my $loops = "$lenient; SET enable_hashjoin = off; SET enable_mergejoin = off";
like(answer("EXPLAIN ANALYZE SELECT a.at $hops JOIN pay c ON c.src = b.dst AND c.dst = a.src LIMIT 10", $loops),
	qr/\A(?!.*Switched).*GpuRowJoin/s, 'a cold ring with a LIMIT builds its lists');

my $forced = 'SET enable_nestloop = off; SET enable_hashjoin = off; SET enable_mergejoin = off';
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
