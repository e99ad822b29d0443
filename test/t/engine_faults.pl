# Whatever happens to the engine or its worker, queries under auto get the right answer, the
# cluster does not restart, and nothing is left behind.
use strict;
use warnings;

use GpuIndex::Test qw(new_node device eventually);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('faults', conf => "max_connections = 520\nrestart_after_crash = off");

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }
sub status { my ($column) = @_; return sql("SELECT $column FROM gpu_index_status"); }

sub process_field
{
	my ($pid, $field) = @_;
	open my $file, '<', "/proc/$pid/status" or return '';
	my ($value) = map { /^$field:\s+(\S+)/ ? $1 : () } <$file>;
	close $file;
	return $value // '';
}

sub is_gone { my ($pid) = @_; return process_field($pid, 'State') =~ /^Z?$/; }

sub running_engine
{
	my $pid;
	eventually(sub { ($pid = status('engine_pid')) && !is_gone($pid) }) or BAIL_OUT('no engine');
	return $pid;
}

sub unmaps
{
	my ($pid, $what) = @_;
	return eventually(sub { slurp_file("/proc/$pid/maps") !~ /gpu_index $what/ });
}

sub processor_time
{
	my ($pid) = @_;
	my @fields = split ' ', slurp_file("/proc/$pid/stat") =~ s/.*\) //r;
	return $fields[11] + $fields[12];
}

my $indexes = <<'SQL';
CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id);
CREATE INDEX edges_graph ON edges USING gpu_graph (src, dst);
SQL
sql(<<"SQL");
CREATE TABLE docs AS
SELECT i AS id, format('w%s x%s common', i % 7, i % 11) AS body FROM generate_series(1, 100000) i;
CREATE TABLE edges AS
SELECT a AS src, b AS dst FROM generate_series(1, 200) a, generate_series(1, 200) b
 WHERE a < b AND hashint4(a * 1000 + b) % 2 = 0;
$indexes
VACUUM ANALYZE;
SQL

my $search = q{SELECT count(*) FROM docs WHERE body @@@ '"w1 x1" or "x2 common"'};
my $queries = "$search; SELECT gpu_count('edges', '(a)->(b)->(c), (a)->(c)')";
my $expected = sql(<<'SQL');
SELECT count(*) FROM docs WHERE (id % 7 = 1 AND id % 11 = 1) OR id % 11 = 2;
SELECT count(*) FROM edges a JOIN edges b ON b.src = a.dst JOIN edges c ON (c.src, c.dst) = (a.src, b.dst);
SQL

# No shortcut counts this pattern, and no device lists its matches in a day.
my $endless = q{SELECT gpu_count('edges', '(a)-(b)-(c)-(d)-(e)-(f)-(g)-(h)-(i)-(j)-(a)-(f), }
  . q{(b)-(g), (c)-(h), (d)-(i), (e)-(j)', induced => true)};

sub answers_are_right
{
	my ($when) = @_;
	return is(sql("SET gpu_index.device = auto; $queries"), $expected, "right answers $when");
}

# Starts the endless query, and returns once the engine works on it.
sub start_endless
{
	my ($engine) = @_;
	my ($output, $errors) = ('', '');
	my $before = processor_time($engine);
	my $session = IPC::Run::start([ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', $endless ],
		'<', \undef, '>', \$output, '2>', \$errors);
	ok(eventually(sub { processor_time($engine) > $before + 3 && signal_endless('abs') }),
		'the engine runs a long pattern');
	return ($session, \$errors);
}

sub signal_endless
{
	my ($function) = @_;
	return sql("SELECT $function(pid) FROM pg_stat_activity WHERE query LIKE 'SELECT gpu_count%'");
}

is(sql($queries), $expected, 'right answers from a cold start');
my $engine = running_engine();
sql("SELECT gpu_prewarm('docs_body')");
is(sql("SELECT count(*) > 0 FROM gpu_index_resident WHERE index = 'docs_body'::regclass"),
	't', 'a prewarmed index is resident');
is(sql('CREATE ROLE guest; SET ROLE guest; SELECT host_memory_used, memory_used, '
		  . '(SELECT count(*) FROM gpu_index_resident) FROM gpu_index_status'),
	'||0', 'the views show a stranger nothing of it');
is(status('gpu_queries > 0'), 't', 'the GPU answered') if device() eq 'gpu';
is((stat $node->data_dir . "/pg_stat_tmp/gpu_index.$_")[2] & oct 77, 0, "the $_ socket is private")
  for qw(engine worker);

my %deaths = (KILL => 'is killed', SEGV => 'crashes', STOP => 'hangs');
$deaths{USR2} = 'faults on the GPU' if status('no_gpu_reason IS NULL') eq 't';
for my $signal (sort keys %deaths)
{
	my $restarts = status('restarts');
	kill $signal, $engine;
	answers_are_right("when the engine $deaths{$signal}");
	ok(eventually(sub { is_gone($engine) }), 'the old engine goes');
	$engine = running_engine();
	is(status("restarts > $restarts AND last_error IS NOT NULL"), 't', 'the status tells of it');
	is(sql($queries), $expected, 'the new engine answers');
}

for my $function (qw(pg_cancel_backend pg_terminate_backend))
{
	my ($session, $errors) = start_endless($engine);
	is(sql($queries), $expected, 'other sessions are served meanwhile');
	signal_endless($function);
	$session->finish;
	like(${$errors}, qr/canceling statement|terminating connection/, "$function ends the query");
	ok(unmaps($engine, 'channel'), 'the engine drops the job and its channel');
	is(running_engine(), $engine, 'and lives on');
}

{
	my ($session, $errors) = start_endless($engine);
	kill 'KILL', $engine;
	eventually(sub { is_gone($engine) });
	$engine = running_engine();
	is(signal_endless('pg_cancel_backend'), 't', 'a query outlives the engine that ran it');
	$session->finish;
	like(${$errors}, qr/canceling statement/, 'and can still be canceled');
}

my $worker = process_field($engine, 'PPid');
is(sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'gpu_index worker'"),
	$worker, 'one worker runs, and the engine is its child');
sql('CREATE DATABASE other; DROP DATABASE other');
sql("SELECT pg_terminate_backend($worker)");
ok(eventually(sub { is_gone($engine) && is_gone($worker) }), 'the engine goes with its worker');
answers_are_right('after the worker was terminated');
$engine = running_engine();

my $script = $node->basedir . '/search.sql';
my ($matches) = split /\n/, $expected;
append_to_file($script, "$search \\gset\nSELECT 1 / (:count = $matches)::int;\n");
sql("SELECT gpu_prewarm('docs_body')");
$node->command_ok([ qw(pgbench -n -c 500 -j 2 -t 2 -f), $script, 'postgres' ], '500 connections work');
ok(unmaps($engine, 'channel'), 'and leave no channel');

sql('REINDEX INDEX docs_body; REINDEX INDEX edges_graph');
ok(unmaps($engine, 'segment'), 'rebuilt indexes leave the cache');
sql("SELECT gpu_prewarm('docs_body'), gpu_prewarm('edges_graph'); DROP INDEX docs_body, edges_graph");
ok(eventually(sub { status('host_memory_used') == 0 }), 'dropped indexes leave the cache');
sql($indexes);

unlike(slurp_file($node->logfile), qr/terminating any other active/, 'the cluster never restarted');

for my $mode (qw(fast immediate))
{
	$engine = running_engine();
	kill 'STOP', $engine if $mode eq 'immediate';
	$node->stop($mode);
	ok(eventually(sub { is_gone($engine) }), "no engine survives a stop in $mode mode");
	$node->start;
}

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'gpu_index'");
$node->restart;
is(sql($queries), $expected, 'right answers with the library preloaded');

# One thread gives seven runners, and a GPU has six streams for patterns.
$node->append_conf('postgresql.conf', 'gpu_index.cpu_threads = 1');
$node->restart;
$engine = running_engine();
{
	my @sessions = map { (start_endless($engine))[0] } 1 .. 7;
	answers_are_right('while long patterns occupy every runner');
	sql("SELECT gpu_prewarm('docs_body')");

	# A search that ran in its backend has not waited for an answer.
	ok(eventually(sub { sql("EXPLAIN ANALYZE $search") =~ /Wait Time: (?!0\.000)/ }),
		'searches still run in the engine');
	signal_endless('pg_cancel_backend');
	$_->finish for @sessions;
}

$node->append_conf('postgresql.conf', 'gpu_index.gpu = 200');
$node->reload;
ok(eventually(sub { status("device = 'cpu' AND engine_pid > 0") eq 't' }), 'a missing GPU is reported');
answers_are_right('without the GPU');
like(($node->psql('postgres', "SET gpu_index.device = gpu; $search"))[2],
	qr/the GPU is not available/, 'gpu refuses to fall back');

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
answers_are_right('with no slot for the worker');
like(status('no_gpu_reason'), qr/max_worker_processes/, 'the status names the cause');

done_testing();
