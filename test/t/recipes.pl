# Each recipe in examples/ migrates an empty database, and prints what SQL gives without the index.
# One is skipped where its library is missing. GPU_INDEX_PYTHON names another Python than Debian's.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('recipes', conf => <<'END');
listen_addresses = '127.0.0.1'
session_preload_libraries = auto_explain
auto_explain.log_min_duration = 0
END
my $examples = "$ENV{GPU_INDEX_SOURCE}/examples";
my $python = $ENV{GPU_INDEX_PYTHON} || '/usr/bin/python3';
my $driver = '/usr/share/java/postgresql.jar';
my $user = getpwuid $>;
my $words = q{100% "red" kettles - o'clock};

local @ENV{qw(PGHOST PGPORT PYTHONDONTWRITEBYTECODE)} = ($node->host, $node->port, 1);

my $products = <<'SQL';
INSERT INTO products (id, body, category, embedding)
SELECT n, ('{red,blue,<green>}'::text[])[1 + n % 3] || repeat(' kettle', n % 4) || repeat(' lid', n % 11),
       'c' || n % 5, ARRAY[sin(n), cos(n), n / 1000.0]
FROM generate_series(1, 5000) n;
VACUUM ANALYZE products;
SQL

my $page = <<"SQL";
SET enable_indexscan = off;
CREATE TEMP TABLE found AS
SELECT *, -(body <#> q) AS score, gpu_highlight(body, q) AS html
FROM products, gpu_any(\$\$$words\$\$) q WHERE body @\@@ q;
SELECT concat_ws(' ', id, score::numeric(9, 2), html) FROM found ORDER BY score DESC, id LIMIT 10;
SELECT category || ' ' || count(*) FROM found GROUP BY category ORDER BY category;
SELECT 'similar: ' || array_to_string(ARRAY(
    SELECT id FROM products ORDER BY gpu_cosine_distance(embedding, best.embedding) LIMIT 3), ' ')
FROM (SELECT embedding FROM found ORDER BY score DESC, id LIMIT 1) best;
SQL

sub has_python_modules
{
	my ($modules) = @_;
	return -x $python && run_log([ $python, '-c', "import $modules" ]);
}

sub try_recipe
{
	my ($name, $migrations, @search) = @_;
	local $ENV{PGDATABASE} = $name;

	$node->safe_psql('postgres', "CREATE DATABASE $name");
	command_ok($_, "$name: @$_[-2, -1]") for @$migrations;
	$node->safe_psql($name, $products);

	my $start = -s $node->logfile;
	my ($output, $errors) = run_command([ @search, $words ]);
	my $plans = slurp_file($node->logfile, $start);
	is($output, $node->safe_psql($name, $page), "$name: the page is right") or diag $errors;
	is(scalar(() = $plans =~ /\(GpuIndex\w+\) on products/g), 3, "$name: the index serves each query")
	  or diag $plans;
	return;
}

SKIP:
{
	skip 'no Django', 1 unless has_python_modules('django, psycopg2');
	my @manage = ($python, "$examples/django/manage.py");
	try_recipe('django', [ [ @manage, 'migrate', 'shop' ], [ @manage, qw(makemigrations --dry-run --check) ] ],
		@manage, 'search');
}

SKIP:
{
	skip 'no SQLAlchemy or Alembic', 1 unless has_python_modules('alembic, psycopg2');
	my @alembic = ($python, '-m', 'alembic', '-c', "$examples/sqlalchemy/alembic.ini");
	try_recipe('sqlalchemy', [ map { [ @alembic, split ] } 'upgrade head', 'downgrade base', 'upgrade head' ],
		$python, "$examples/sqlalchemy/search.py");
}

SKIP:
{
	skip 'no libpostgresql-jdbc-java or JDK', 1 unless -f $driver && -x '/usr/bin/javac';
	try_recipe('jdbc', [ [ qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$examples/jdbc/V1__products.sql" ] ],
		'/usr/bin/java', '-cp', $driver, "$examples/jdbc/Shop.java",
		'jdbc:postgresql://127.0.0.1:' . $node->port . "/jdbc?user=$user");
}

# The whole examples print the same when they may use no index, and what their data holds.
my %shown = (
	shop => qr{\|A \w+ <b>kettle</b> of <b>steel</b>, made for the <b>cafe</b>\.\|\d+$}m,
	knowledge_base => qr{\A[^|]*(\d+\|7\|[\d.]+\|How to <b>reset</b> a .*\n?){5}\z},
	fraud => qr{came in\n11\|22\|33\|9000\|8650\|[^\n]*\nAll rings});
for my $name (sort keys %shown)
{
	my $script = "SET client_min_messages = warning;\n" . slurp_file("$examples/$name.sql");
	my $output = $node->safe_psql('postgres', $script);

	like($output, $shown{$name}, "$name.sql finds what it should");
	is($output,
		$node->safe_psql('postgres', "SET enable_indexscan = off; SET gpu_index.enable_join = off;\n$script"),
		"$name.sql is right");
}

done_testing();
