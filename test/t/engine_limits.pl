# A query, and the engine as a whole, keep to their limits on memory and file descriptors.
use strict;
use warnings;

use GpuIndex::Test qw(new_node device eventually);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('limits', conf => 'gpu_index.cpu_threads = 2');

# The executors on the CPU are the ones whose working memory can be made to grow.
sub sql { my ($query) = @_; return $node->safe_psql('postgres', "SET gpu_index.device = cpu; $query"); }
sub status { my ($column) = @_; return sql("SELECT $column FROM gpu_index_status"); }

sub error_of
{
	my ($query) = @_;
	return ($node->psql('postgres', "\\set VERBOSITY verbose\nSET gpu_index.device = cpu; $query"))[2];
}

sub megabytes
{
	my ($pid, $field) = @_;
	return (slurp_file("/proc/$pid/status") =~ /^$field:\s+(\d+) kB/m)[0] / 1024;
}

# Restarts with a setting, loads the text index, and returns the new engine.
sub restart_with
{
	my ($setting) = @_;
	$node->append_conf('postgresql.conf', $setting);
	$node->restart;
	sql("SELECT gpu_prewarm('notes_body')");
	return status('engine_pid');
}

sql(<<'SQL');
CREATE TABLE notes AS
SELECT format('s%s s%s s%s', i % 9973, i * 2 % 9973, i * 3 % 9973) || CASE WHEN i % 50 = 0 THEN repeat(' s1', 500) ELSE '' END AS body
  FROM generate_series(1, 10000) i;
CREATE INDEX notes_body ON notes USING gpu (body) WITH (config = 'simple');
CREATE UNLOGGED TABLE edges AS SELECT i / 2 AS src, i::bigint * 7919 % 600011 AS dst FROM generate_series(1, 1200000) i;
CREATE INDEX edges_graph ON edges USING gpu_graph (src, dst);
VACUUM ANALYZE;
SQL
my $engine = restart_with('');

# The bounds on resident memory leave out the CUDA context, and do not hold under a sanitizer.
my $idle = status("device = 'cpu'") eq 't' ? 0 : megabytes($engine, 'VmRSS');
my $sanitized = slurp_file("/proc/$engine/maps") =~ /libasan/;

my $count = 'SELECT count(*) FROM notes WHERE body @@@';
my $small = "SET gpu_index.work_memory_limit = '32MB'";
my $long_phrase = "(SELECT string_agg('s:*', ' <-> ') FROM generate_series(1, 500))::tsquery";
my %large = (
	'a phrase of 500 prefixes' => [ "$small; $count $long_phrase", 200 ],
	'ANY of 100,000 words' => [
		"$small; $count ANY (ARRAY(SELECT 's' || i FROM generate_series(9000, 108999) i))",
		sql(q{SELECT count(*) FROM notes WHERE body ~ 's9\d\d\d'})
	],
	'ANY of 10,000 phrases' => [
		"$small; $count ANY (ARRAY(SELECT format('s%s <2> s%s', i, 3 * i)::tsquery FROM generate_series(2, 10001) i))",
		sql("SELECT count(*) FROM notes WHERE substr(split_part(body, ' ', 1), 2)::int BETWEEN 2 AND 9972 / 3")
	],
	'ANY of overlapping prefixes' => [
		"$small; $count ANY (ARRAY(SELECT format('s%s:*', i % 100 + 800)::tsquery FROM generate_series(1, 3000) i))",
		sql(q{SELECT count(*) FROM notes WHERE body ~ 's8\d\d'})
	]);

# Each phrase keeps its own place in each of the prefix's 9,973 lists: 800 kB for each thread.
my $runaway = "$count ANY (ARRAY(SELECT format('s:* <%s> s:*', 600 + i)::tsquery FROM generate_series(1, 400) i))";

# A count would take over 32 MB to remember the paths between pairs of these vertices.
sql(<<'SQL');
CREATE TABLE ring AS SELECT i AS src, (i + step) % 150000 AS dst FROM generate_series(0, 149999) i, unnest('{149999, 1, 2}'::int[]) step;
CREATE INDEX ON ring USING gpu_graph (src, dst);
VACUUM ring;
SQL
my $cycles = q{SELECT gpu_count('ring', '(a)->(b)->(c)->(d)->(e)->(f)->(g)->(a)', mode => 'homomorphisms')};
my $steps = join ', ', map { "unnest('{-1, 1, 2}'::int[]) $_" } 'a' .. 'g';
$large{'a count of cycles'} = [ "$small; $cycles", sql("SELECT 150000 * count(*) FROM $steps WHERE a + b + c + d + e + f + g = 0") ];

sub limits_hold
{
	my ($where) = @_;
	is(sql($large{$_}[0]), $large{$_}[1], "$_ fits in 32 MB $where") for sort keys %large;
	like(error_of("$small; $runaway"), qr/53400: the query needs more than 32 MB of working memory/,
		"a query past its limit is refused $where");
	return;
}

limits_hold('in the engine');

# One thread has room for about 20 such phrases.
my $phrases = $runaway =~ s/1, 400/1, 16/r;
is(sql("$small; $phrases"), 0, 'a query that is too large for two threads runs on one');
is($node->safe_psql('postgres', $large{'a phrase of 500 prefixes'}[0]), 200, 'and on the GPU') if device() eq 'gpu';
like(error_of("LOAD 'gpu_index'; CREATE ROLE guest; SET ROLE guest; $small"), qr/42501/, 'users cannot change the limit');

# Without the index, the operator is called for each element, on a text that it must first decompress.
my $peak = q{substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s+(\d+)')::int / 1024};
is(sql(<<"SQL"), "f\nf\nt\nt", 'ANY and repeated prefixes keep no copy of a text for each');
CREATE TEMP TABLE long AS SELECT repeat('cat cow ', 5000) AS body;
SELECT $peak AS before \\gset
SELECT body @@@ ANY (ARRAY(SELECT gpu_websearch('simple', 'w' || i) FROM generate_series(1, 3000) i)) FROM long;
SELECT body @@@ ANY (array_fill('simple: c:* <-> c:* <-> dog | cat <2> cow'::gpu_query, ARRAY[300])) FROM long;
SELECT body @@@ ('simple: c:*' || repeat(' <-> c:*', 1000))::gpu_query FROM long;
SELECT $peak < :before + 20;
SQL

my $pairs = q{SELECT gpu_count('edges', '(a)-(b)', mode => 'homomorphisms', bind => '{"a": 7}')};
my $neighbours = sql('SELECT count(*) FROM edges WHERE 7 IN (src, dst)');
is(sql("$small; $pairs"), $neighbours, 'the limit spares the build of an adjacency');

{
	my ($output, $errors) = ('', '');
	$engine = restart_with('');
	my $before = megabytes($engine, 'VmRSS');
	my $session = IPC::Run::start(
		[ qw(psql -XAtq -d), $node->connstr('postgres'), '-c', "SET gpu_index.device = cpu; $runaway" ],
		'<', \undef, '>', \$output, '2>', \$errors);
	eventually(sub { megabytes($engine, 'VmRSS') > $before + 100 });
	kill 'KILL', $engine;
	$session->finish;
	like($errors, qr/out of memory in the gpu_index engine.*the engine stopped/s,
		'a query that the engine dies under, holding much memory, does not run again');
}

$engine = restart_with('gpu_index.host_memory_limit = 96MB');
like(error_of($runaway), qr/53200: out of memory in the gpu_index engine.*host_memory_limit/s,
	'nor does one that fills the host limit');
is(sql("SELECT gpu_prewarm('edges_graph') > 0; $pairs"), "t\n$neighbours", 'the engine goes on');
sql('BEGIN; CREATE INDEX again ON edges USING gpu_graph (dst, src); DROP INDEX edges_graph, notes_body; COMMIT');
SKIP:
{
	skip 'the sanitizer holds memory of its own', 2 if $sanitized;
	cmp_ok(megabytes($engine, 'VmHWM'), '<', $idle + 1.2 * 96, 'resident memory stayed near the limit');
	ok(eventually(sub { megabytes($engine, 'VmRSS') < $idle + 12 }), 'and is given back after DROP INDEX');
}
sql("CREATE INDEX notes_body ON notes USING gpu (body) WITH (config = 'simple')");

# Between transactions a backend otherwise keeps at most 16 MB.
$engine = restart_with('gpu_index.host_memory_limit = 32MB');
my $kept = "SELECT sum(total_bytes) > 16 << 20 FROM pg_backend_memory_contexts WHERE name = 'gpu_index structure'";
is(sql("$pairs; $kept; $pairs; $kept"), "$neighbours\nt\n$neighbours\nt",
	'a session keeps a graph that the engine has no room for');
is(sql("$pairs; INSERT INTO edges VALUES (-1, 7); $pairs; DELETE FROM edges WHERE src = -1; $pairs"),
	join("\n", $neighbours, $neighbours + 1, $neighbours), 'and sees the changes to it');

# A search that waits for the engine is one that ran there.
my $search = "$count 's:* <-> s1:*'::tsquery";
my $found = sql(q{SELECT count(*) FROM notes WHERE body ~ ' s1'});
sub runs_in_engine { return sql("EXPLAIN ANALYZE $search") !~ /Wait Time: 0\.000/; }

# With no free descriptor the engine cannot accept a socket; with one, it cannot take the channel.
for my $free (0, 1)
{
	$engine = restart_with('');
	eventually(sub { slurp_file("/proc/$engine/maps") !~ /gpu_index channel/ });
	my ($limit, $left) = (0, $free + 1);
	$left -= !-l "/proc/$engine/fd/" . $limit++ while $left > 0;
	my $logged = -s $node->logfile;

	system_or_bail('prlimit', "--pid=$engine", '--nofile=' . ($limit - 1) . ':');
	is(sql($search), $found, "queries go on with $free descriptors free");
	like(status('last_error'), qr/out of file descriptors/, 'the status says why');
	ok(eventually(sub { slurp_file($node->logfile, $logged) =~ /out of file descriptors/ }), 'and so does the log');
	ok(!runs_in_engine(), 'sessions do without the engine');
	system_or_bail('prlimit', "--pid=$engine", '--nofile=200:');
	ok(eventually(\&runs_in_engine), 'until it has descriptors again');
	is(status('restarts'), 0, 'it never stopped');
}

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
limits_hold('in the backend');
is(sql("$small; $pairs"), $neighbours, 'where the limit spares builds too');

done_testing();
