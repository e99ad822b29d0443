# Bound parameters from psycopg and JDBC, directly and through PgBouncer in transaction mode.
# Each client is skipped where its Debian package is missing.
use strict;
use warnings;

use GpuIndex::Test qw(new_node eventually);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('clients', conf => "listen_addresses = '127.0.0.1'");
my $examples = "$ENV{GPU_INDEX_SOURCE}/test/clients";
my $user = getpwuid $>;
my $driver = '/usr/share/java/postgresql.jar';
my $expected = "3 1\n1 2\n3 4";

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE docs (id int, body text);
INSERT INTO docs VALUES (1, 'a cuckoo in a nest'), (2, 'a hash table'), (3, 'cuckoo, cuckoo');
CREATE INDEX docs_body ON docs USING gpu (body) INCLUDE (id);
CREATE TABLE follows (src int, dst int);
INSERT INTO follows VALUES (1, 2), (2, 3), (2, 4), (5, 1);
CREATE INDEX ON follows USING gpu_graph (src, dst);
SQL

sub gives_expected
{
	my ($name, @command) = @_;
	my ($output, $errors) = run_command(\@command);
	return is($output, $expected, $name) || diag $errors;
}

sub try_clients
{
	my ($port, $route) = @_;
  SKIP:
	{
		skip 'no python3-psycopg', 1 unless -d '/usr/lib/python3/dist-packages/psycopg';
		gives_expected("psycopg, $route", '/usr/bin/python3', "$examples/search.py",
			"host=127.0.0.1 port=$port dbname=postgres", $route);
	}
  SKIP:
	{
		skip 'no libpostgresql-jdbc-java or JDK', 1 unless -f $driver && -x '/usr/bin/javac';
		gives_expected("JDBC, $route", '/usr/bin/java', '-cp', $driver, "$examples/Search.java",
			"jdbc:postgresql://127.0.0.1:$port/postgres?user=$user"
			  . ($route eq 'pooled' ? '&prepareThreshold=0' : ''));
	}
	return;
}

try_clients($node->port, 'direct');

SKIP:
{
	skip 'no pgbouncer', 1 unless -x '/usr/sbin/pgbouncer';
	my $port = PostgreSQL::Test::Cluster::get_free_port();
	my $settings = $node->basedir . '/pgbouncer.ini';
	append_to_file($settings, <<"INI");
[databases]
postgres = host=127.0.0.1 port=@{[ $node->port ]} user=$user
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_lifetime = 0
ignore_startup_parameters = extra_float_digits
INI
	my $pooler = IPC::Run::start([ '/usr/sbin/pgbouncer', '-q', $settings ], '<', \undef);
	ok(eventually(sub { run_log([ qw(pg_isready -h 127.0.0.1 -d postgres -p), $port ]) }), 'PgBouncer starts');
	try_clients($port, 'pooled');
	$pooler->kill_kill;
}

done_testing();
