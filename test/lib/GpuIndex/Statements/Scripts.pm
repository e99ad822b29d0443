# Forms of scripts. A script is a list of steps that leaves no transaction open. A step is a
# command, or {sql, ordered} for a generated statement. The results of all steps are compared.
#   read    changes no table
#   write   may, and leaves dead rows
package GpuIndex::Statements::Scripts;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Batches;
use GpuIndex::Statements::Documents;
use GpuIndex::Statements::Filters;
use GpuIndex::Statements::Groups;
use GpuIndex::Statements::Sorts;
use GpuIndex::Statements::Highlights;
use GpuIndex::Statements::Paths;
use GpuIndex::Statements::RowJoins;
use GpuIndex::Statements::Typos;
use GpuIndex::Statements::Across;
use GpuIndex::Statements::Vectors;
use GpuIndex::Statements::Graphs qw(pattern gpu_match);
use GpuIndex::Statements::Grammar qw(form expand both some $script);
use GpuIndex::Statements::Oracle qw(counting_late);
use GpuIndex::Statements::Queries qw(from_relation from_query conditions select_from select_of sorted);
use GpuIndex::Statements::Schema qw(new_value new_rows);
use GpuIndex::Statements::Scope qw(top_scope inner_scope with_from column);
use GpuIndex::Statements::Types qw(config type quote %LANGUAGES);

our @EXPORT_OK = qw(new_script);

# Writes a script of a kind. %facts begin the $script of Grammar.pm.
sub new_script
{
	my ($kind, %facts) = @_;

	$script = { %facts, theme => pick(qw(text text text text text facts items items graph graph graph)) };
	$script->{theme} = 'vectors' if $script->{schema}{named}{embedded};
	$script->{steps} = expand($kind);
	return $script;
}

# Begins a statement, which has its own allowance of joins and subqueries.
sub statement_scope
{
	@$script{qw(subqueries joins search)} = (pick(0, 0, 1, 1, 2, 3), pick(0, 1, 1, 2), undef);
	return top_scope();
}

sub query
{
	return expand(query => statement_scope());
}

# A query with parameters, their types, and a function that draws their values.
sub query_with_parameters
{
	local $script->{parameters} = [ { type => 'int', draw => sub { 0 } } ];
	my $query = query();
	my @parameters = @{ $script->{parameters} };

	return (
		$query,
		join(', ', map { $_->{type} } @parameters),
		sub {
			join ', ', map { $_->{draw}->() } @parameters;
		});
}

# Runs a query in another way, with the same rows in the same order.
sub run_as
{
	my ($query, $sql) = @_;
	return { sql => $sql, ordered => $query->{ordered} };
}

form read => 'query', 80, sub { [ query() ] };

form read => 'prepared statement', 6, sub {
	my ($query, $types, $arguments) = query_with_parameters();
	my $mode = both(pick(qw(force_generic_plan force_generic_plan auto)), 'force_custom_plan');

	return [
		"SET plan_cache_mode = $mode; PREPARE statement ($types) AS $query->{sql}",
		some(3, sub { run_as($query, 'EXECUTE statement (' . $arguments->() . ')') }),
		'RESET plan_cache_mode; DEALLOCATE ALL' ];
};

form read => 'function', 3, sub {
	my ($query, $types, $arguments) = query_with_parameters();
	my $columns = join ', ', map { "$_->{name} " . type($_->{type})->{sql} } @{ $query->{columns} };
	my $body = pick(
		"LANGUAGE sql STABLE AS \$\$ $query->{sql} \$\$", "LANGUAGE sql STABLE BEGIN ATOMIC $query->{sql}; END",
		"LANGUAGE sql AS \$\$ $query->{sql} \$\$");

	return [
		"BEGIN; CREATE FUNCTION answer($types) RETURNS TABLE ($columns) $body",
		some(2, sub { +{ sql => 'SELECT * FROM answer(' . $arguments->() . ')' } }), 'ROLLBACK' ];
};

form read => 'view', 2, sub {
	my $view = { %{ query() }, name => 'answer' };
	my $options = pick('', 'WITH (security_barrier)');
	my $reader = sub { expand(query => { %{ statement_scope() }, ctes => [ ($view) x 3 ] }) };

	return [ "BEGIN; CREATE VIEW answer $options AS $view->{sql}", some(2, $reader), 'ROLLBACK' ];
};

form read => 'EXPLAIN', 2, sub {
	my $options = join ', ', 'FORMAT ' . pick(qw(TEXT JSON YAML)), grep { chance(0.4) } qw(ANALYZE VERBOSE);
	$script->{unlike} = 1;
	return [ both("EXPLAIN ($options) " . query()->{sql}, '') ];
};

form read => 'under row security', 4, sub {
	my $level = pick(1, 4, 7);
	return [ "BEGIN; SET LOCAL app.level = $level; SET LOCAL ROLE tenant", some(2, \&query), 'COMMIT' ];
};

sub ordered_query
{
	my $query = query();
	return $query if $query->{ordered};
	my $from = from_query($query);
	return sorted(select_from($from->{columns}, "FROM $from->{sql}", $from->{rows}));
}

sub fetch
{
	my (@directions) = @_;
	return { sql => 'FETCH ' . pick(@directions) . ' FROM reader', ordered => 1, uncounted => 1 };
}

form read => 'scrolling cursor', 3, sub {
	my $move =
	  sub { fetch(1, 2, 7, 'ALL', 'BACKWARD 1', 'BACKWARD 3', 'BACKWARD ALL', 'FIRST', 'LAST', 'ABSOLUTE 4') };
	return [ 'BEGIN', { sql => 'DECLARE reader SCROLL CURSOR FOR ' . ordered_query()->{sql} }, some(5, $move),
		'COMMIT' ];
};

form read => 'held cursor', 1, sub {
	my $declare =
	  { sql => 'DECLARE reader ' . pick('', 'NO SCROLL ') . 'CURSOR WITH HOLD FOR ' . ordered_query()->{sql} };
	return [ 'BEGIN', $declare, fetch(1, 3), 'COMMIT', fetch('ALL'), 'CLOSE ALL' ];
};

# A table to change or lock, as an item of FROM, and its scope.
sub target
{
	my ($test) = @_;
	my @tables = grep { $_->{writable} && $_->{theme} eq $script->{theme} } @{ $script->{schema}{relations} };
	my $table = pick($test ? grep { $test->() } @tables : @tables) or return;
	my $from = from_relation($table);

	return ({ %$table, sql => "$table->{name} AS $from->{alias}", alias => $from->{alias} },
		with_from(statement_scope(), $from));
}

sub where
{
	my (@conditions) = @_;
	return 'WHERE ' . join ' AND ', 'true', @conditions;
}

# Whatever the plan, a condition that holds only on its first call lets at most one row through.
form read => 'volatile subquery', 1, sub {
	my ($table, $scope) = target() or return;
	my $once = "(SELECT nextval('calls') = 1 OR num_nulls(" . column($scope)->{sql} . ') > 1)';
	return [ "SELECT setval('calls', 1, false)",
		{ sql => "SELECT count(*) <= 1 FROM $table->{sql} " . where(conditions($scope), $once) } ];
};

form read => 'locked rows', 1, sub {
	my ($table, $scope) = target() or return;
	my $query = select_from([ expand(rank => $scope), expand(value => $scope) ],
		"FROM $table->{sql} " . where(conditions($scope)), 1);
	return [ run_as({ ordered => 1 }, sorted($query)->{sql} . " LIMIT 5 FOR KEY SHARE OF $table->{alias}") ];
};

form read => 'insert through a trigger', 2, sub {
	my ($table, $type) =
	  $script->{theme} eq 'graph' ? (pairs => $script->{schema}{vertex}) : (copies => 'small');
	my $scope = statement_scope();
	my $query =
	  $table eq 'pairs' && chance(0.5)
	  ? 'SELECT * FROM ' . gpu_match(pattern($scope), qw(a b))->{sql}
	  : select_of($scope, $type, $type)->{sql};

	return [ 'BEGIN', { sql => "INSERT INTO $table $query RETURNING *" }, 'ROLLBACK' ];
};

# A part of a table's rows, so that no change empties it or makes all its rows alike.
sub part_of
{
	my ($table, $parts) = @_;
	my $key = $table->{theme} eq 'graph' ? 'at' : 'id';
	return "$table->{alias}.$key % $parts = " . int rand $parts;
}

# The partition key stays if another session changes the row too, since following it is an error.
sub assignment
{
	my ($table, $in_place) = @_;
	my @columns = grep { !$_->{unique} && !($in_place && $_->{required}) } @{ $table->{columns} };
	my $column = pick(@columns, (grep { $_->{config} || $_->{end} } @columns) x 2);
	return "SET $column->{name} = " . new_value($script->{schema}, $column);
}

sub returning
{
	my ($scope) = @_;
	return 'RETURNING ' . join ', ', some(pick(1, 2), sub { expand(value => $scope)->{sql} });
}

# A change is the SQL of one statement that writes to a table.
form change => 'insert', 4, sub {
	my ($table, $scope) = @_;
	local $script->{inserts} = 1;
	return
		"INSERT INTO $table->{sql} "
	  . new_rows($script->{schema}, $table, pick(1, 2, 4)) . ' '
	  . returning($scope);
};

form change => 'update', 5, sub {
	my ($table, $scope) = @_;
	return join ' ', "UPDATE $table->{sql}", assignment($table), where(conditions($scope), part_of($table, 3)),
	  returning($scope);
};

form change => 'delete', 3, sub {
	my ($table, $scope) = @_;
	return join ' ', "DELETE FROM $table->{sql}", where(conditions($scope), part_of($table, 5)),
	  returning($scope);
};

# Some distinct keys, and the condition that ties a table's rows to them.
sub keys_from_query
{
	my ($table) = @_;
	my $key = $table->{theme} eq 'graph' ? 'at' : 'id';
	my $query = select_of(inner_scope(top_scope()), 'small');
	return ("(SELECT DISTINCT c1 FROM ($query->{sql}) q) keys", "$table->{alias}.$key = keys.c1");
}

form change => 'update from a query', 2, sub {
	my ($table, $scope) = @_;
	my ($keys, $tie) = keys_from_query($table);
	return join ' ', "UPDATE $table->{sql}", assignment($table), "FROM $keys", where($tie, conditions($scope)),
	  returning($scope);
};

form change => 'upsert', 4, sub {
	my ($table, $scope) = @_;
	return unless $table->{keyed};
	local $script->{inserts} = 1;
	my $rows = new_rows({ last_id => int rand $table->{rows} }, $table, 3);
	return join ' ', "INSERT INTO $table->{sql} $rows ON CONFLICT (id) DO UPDATE", assignment($table),
	  where(conditions($scope)), returning($scope);
};

form change => 'merge', 2, sub {
	my ($table, $scope) = @_;
	return if $table->{base} && $script->{version} < 17;
	my ($keys, $tie) = keys_from_query($table);
	return join ' ', "MERGE INTO $table->{sql} USING $keys ON", join(' AND ', $tie, conditions($scope)),
	  'WHEN MATCHED AND', expand(condition => $scope), 'THEN UPDATE', assignment($table),
	  'WHEN MATCHED AND', part_of($table, 5), 'THEN DELETE', $script->{version} >= 17 ? returning($scope) : ();
};

form change => 'in WITH', 1, sub {
	my ($table, $scope) = @_;
	my $update = join ' ', "UPDATE $table->{sql}", assignment($table),
	  where(conditions($scope), part_of($table, 3));
	return
		"WITH changed AS ($update RETURNING 1) SELECT * FROM ("
	  . query()->{sql}
	  . ') q, (SELECT count(*) FROM changed) c';
};

sub written
{
	my ($table) = @_;
	push @{ $script->{written} }, $table->{base} // $table->{name};
	return;
}

sub change
{
	my ($table, $scope) = target();
	my $sql = expand(change => $table, $scope);

	written($table);
	return { sql => $sql };
}

# SQL that has another session change some rows, as a literal.
sub change_elsewhere
{
	my ($table) = @_;
	my $sql = pick(
		("UPDATE $table->{sql} " . assignment($table, 1) . ' ' . where(part_of($table, 2))) x 3,
		"DELETE FROM $table->{sql} " . where(part_of($table, 9)),
		"INSERT INTO $table->{name} " . new_rows($script->{schema}, $table, 3));

	written($table);
	return quote($sql);
}

form write => 'change', 8, sub { [ change() ] };

# WHERE chooses the index for RETURNING too, since the change leaves the language alone.
form write => 'in one language', 1, sub {
	return if $script->{theme} ne 'text';
	my ($table, $code) = ($script->{schema}{named}{ pick(qw(pages sheets)) }, pick(sort keys %LANGUAGES));
	my $from = from_relation($table);
	my ($body) = grep { $_->{type} eq 'document' } @{ $from->{columns} };

	written($table);
	$body->{config} = config($LANGUAGES{$code});
	my $scope = with_from(statement_scope(), $from);
	my $sql = join ' ', "UPDATE $from->{sql} SET id = $from->{alias}.id + 0",
	  where("$from->{alias}.lang = '$code'", expand(search => $scope)), returning($scope);
	return [ { sql => $sql } ];
};

form write => 'transaction', 4, sub {
	my @kept = (change(), query());
	my @undone = chance(0.3) ? ('SAVEPOINT before', change(), query(), 'ROLLBACK TO before') : ();
	return [ 'BEGIN', @kept, @undone, query(), pick('COMMIT', 'ROLLBACK') ];
};

form write => 'under a cursor', 1, sub {
	my $declare = { sql => 'DECLARE reader CURSOR FOR ' . ordered_query()->{sql} };
	return [ 'BEGIN', $declare, fetch(0, 1, 2), change(), fetch('ALL'), 'COMMIT' ];
};

form write => 'under a generic plan', 1, sub {
	my ($query, $types, $arguments) = query_with_parameters();
	my $execute = run_as($query, 'EXECUTE statement (' . $arguments->() . ')');
	my $mode = both('force_generic_plan', 'force_custom_plan');

	return [
		"SET plan_cache_mode = $mode; PREPARE statement ($types) AS $query->{sql}",
		$execute, change(), $execute, 'RESET plan_cache_mode; DEALLOCATE ALL' ];
};

form write => 'WHERE CURRENT OF', 2, sub {
	my ($table, $scope) = target(sub { !$_->{base} }) or return;
	$script->{subqueries} = 0;
	my $rows =
		"SELECT 1 FROM $table->{sql} "
	  . where(expand(search => $scope), part_of($table, 2))
	  . pick('', ' FOR UPDATE');
	my $update = "UPDATE $table->{name} " . assignment($table, 1);

	# Through a B-tree's index-only scan, PostgreSQL itself skips the rows that have had a HOT update.
	my $setting = $rows =~ /@@@/ ? '' : 'SET LOCAL enable_indexonlyscan = off; ';

	written($table);
	return [
		{   sql =>
			  "DO \$\$ DECLARE reader CURSOR FOR $rows;"
			  . " BEGIN ${setting}FOR r IN reader LOOP $update WHERE CURRENT OF reader; END LOOP; END \$\$"
		} ];
};

form write => 'query in a trigger', 1, sub {
	my $query = select_of(statement_scope(), qw(small small));
	my $change = change();

	return [
		"BEGIN; CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql"
		  . " AS \$\$ BEGIN INSERT INTO copies @{[ counting_late($query->{sql}) ]}; RETURN NULL; END \$\$;"
		  . " CREATE TRIGGER look AFTER INSERT OR UPDATE OR DELETE ON $script->{written}[-1] EXECUTE FUNCTION look()",
		$change, { sql => 'TABLE copies' }, 'ROLLBACK' ];
};

# No rewrite of an index or a table may be noticed, even by a plan that was made before it.
form write => 'maintenance', 1, sub {
	my ($table) = target(sub { !$_->{base} }) or return;
	my $command =
	  pick('REINDEX TABLE', 'REINDEX TABLE CONCURRENTLY', 'VACUUM FULL', 'VACUUM', 'VACUUM FREEZE', 'ANALYZE');

	written($table);
	my $query = query();
	my $execute = run_as($query, 'EXECUTE statement');
	return [ "PREPARE statement AS $query->{sql}", $execute, "$command $table->{name}", $execute,
		'DEALLOCATE ALL' ];
};

# The new index has another OID, and VACUUM leaves no trace of the old one.
form write => 'view over a rebuilt index', 1, sub {
	my ($table) = target(sub { !$_->{base} }) or return;

	written($table);
	my $view = query();
	return [
		"CREATE VIEW answer AS $view->{sql}", "REINDEX TABLE CONCURRENTLY $table->{name}",
		'VACUUM pg_class, pg_index',
		{ sql => 'TABLE answer' }, 'DROP VIEW answer' ];
};

form write => 'beside an open transaction', 2, sub {
	my ($table) = target();
	return [
		"SELECT elsewhere('BEGIN'), elsewhere(" . change_elsewhere($table) . ')', some(2, \&query),
		"SELECT elsewhere('" . pick(qw(COMMIT ROLLBACK)) . "')", query() ];
};

form write => 'after the snapshot', 2, sub {
	my ($table) = target();
	my $change = change_elsewhere($table);
	my $query = query();
	return [ 'BEGIN ISOLATION LEVEL REPEATABLE READ', $query, "SELECT elsewhere($change)", $query, query(),
		'COMMIT', $query ];
};

# The statement meets rows that have changed since its snapshot, and tests their new versions beside
# the rows that they had joined. Which those are depends on the plan, unless the join is by id.
sub rechecked
{
	my ($table, $scope) = target();
	my $change = change_elsewhere($table);
	my $other =
		 $table->{theme} ne 'graph'
	  && chance(0.4)
	  && from_relation($script->{schema}{named}{ pick(qw(docs parted items)) });

	$scope = { %$scope, depth => 9, columns => [ map { $_ ? @{ $_->{columns} } : () } $scope, $other ] };
	my @conditions =
	  (expand(search => $scope), conditions($scope), $other ? "$other->{alias}.id = $table->{alias}.id" : ());
	return ($table, $other && $other->{sql}, $scope, $change, where(@conditions));
}

form write => 'rechecked change', 3, sub {
	my ($table, $other, $scope, $change, $where) = rechecked();
	my $action =
	  chance(0.7)
	  ? "UPDATE $table->{sql} " . assignment($table, 1) . ($other && " FROM $other")
	  : "DELETE FROM $table->{sql}" . ($other && " USING $other");

	return [ "BEGIN; SET LOCAL test.interference = $change", { sql => "$action $where " . returning($scope) },
		'ROLLBACK' ];
};

form write => 'rechecked lock', 3, sub {
	my ($table, $other, $scope, $change, $where) = rechecked();
	my $from = join ', ', $table->{sql}, $other || ();
	my $query = select_from([ expand(rank => $scope), expand(value => $scope) ], "FROM $from $where", 1);

	$query = sorted($query) if chance(0.5);
	return [
		'BEGIN',
		{       sql => "DECLARE reader CURSOR FOR $query->{sql} FOR "
			  . pick(qw(UPDATE SHARE))
			  . pick('', " OF $table->{alias}") },
		"SELECT elsewhere($change)",
		'FETCH ALL FROM reader',
		'COMMIT' ];
};

1;
