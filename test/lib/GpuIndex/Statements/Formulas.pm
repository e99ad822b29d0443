# Forms of everything that the column program translates, on a table with a column of each type.
#   number, moment, truth   SQL of a given type, so many levels deep
#
# Formulas may raise errors. So they stand only where every plan evaluates them for the same rows:
# in the keys and aggregates of a query on that one table, or a join of it. A later sort key is the exception: if the
# index cannot rank by it, only the rows near the page have it computed, as in an incremental sort.
package GpuIndex::Statements::Formulas;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Grammar qw(form expand both some $script);
use GpuIndex::Statements::Types qw(draw quote);

our @EXPORT_OK = qw(measures_sql);

my @NUMBERS = qw(int2 int4 int8 float4 float8 numeric);
my @MOMENTS = qw(date timestamp timestamptz);
my @TYPES = (@NUMBERS, @MOMENTS, 'bool');
my @ZONES = qw(UTC America/New_York Australia/Lord_Howe America/Sao_Paulo Asia/Kolkata Pacific/Apia);

# Days on or before which those zones change their offsets, and some ends of months.
my @DAYS = qw(2021-03-13 2021-03-14 2021-11-06 2021-11-07 2021-10-03 2018-11-04 2011-12-30 2020-02-29
  1969-12-31 2000-01-01 2100-03-01 0001-01-01);
my $ORDINARY_LOTS = 4;

sub ordinary
{
	my ($type) = @_;
	return pick(qw(true false)) if $type eq 'bool';
	return pick(1 .. 12, 0, -3, 100) if $type =~ /^int/;
	return pick(@DAYS) if $type eq 'date';
	return pick(@DAYS) . sprintf(' %d:%02d', rand 5, pick(0, 15, 30, 59)) if $type =~ /^time/;
	return pick(0.1, 0.5, 1, 1.5, 2, 2.5, 9.99, -4.5, sprintf '%.3f', rand 50);
}

sub value
{
	my ($type, $extremes) = @_;
	return "'1e400'::numeric" if $type eq 'numeric' && chance($extremes / 10);
	return (chance(0.05) ? 'NULL' : quote(chance($extremes) ? draw($type) : ordinary($type))) . "::$type";
}

# Extreme values come in small lots, so that many formulas pass them without an error.
sub measures_sql
{
	my @lots = ((0 .. $ORDINARY_LOTS - 1) x 12, ($ORDINARY_LOTS .. 19) x 3);
	my $row = sub {
		my ($id, $lot) = @_;
		"($id, '{$lot}', " . join(', ', map { value($_, $lot < $ORDINARY_LOTS ? 0 : 0.6) } @TYPES) . ')';
	};
	my $names = join ', ', map { "a_$_" } @TYPES;

	return (
		'CREATE TABLE measures (id int, lot int[], ' . join(', ', map { "a_$_ $_" } @TYPES) . ')',

		# A parallel plan of PostgreSQL's own may sort below a join.
		'ALTER TABLE measures SET (parallel_workers = 0)',
		'INSERT INTO measures VALUES ' . join(', ', map { $row->($_, $lots[$_]) } 0 .. $#lots),
		both("CREATE INDEX measures_all ON measures USING gpu (lot, id, $names)", ''));
}

sub fixed
{
	my ($type) = @_;
	return value($type, 0.1) unless $script->{arguments} && chance(0.4);
	push @{ $script->{arguments} }, $type;
	my $argument = '$' . @{ $script->{arguments} } . "::$type";

	# This one fails for some arguments, though it reads no row.
	return $type =~ /^int/ && chance(0.3) ? "(1 / $argument)::$type" : $argument;
}

sub formula
{
	my ($type, $depth) = @_;
	my $symbol = $type eq 'bool' ? 'truth' : $type =~ /^(date|time)/ ? 'moment' : 'number';

	return "a_$type" if $depth <= 0;
	return '(' . expand($symbol => $type, $depth - 1) . ")::$type";
}

# Never the only operand: a formula of constants would fail while it is planned, rows or none.
sub operand
{
	my ($type, $depth) = @_;
	return chance(0.4) ? fixed($type) : formula($type, $depth);
}

sub near
{
	my ($type) = @_;
	return chance(0.6) ? $type : pick(@NUMBERS);
}

sub span
{
	return "interval '" . pick('1 day', '7 days', '-1 day 2 hours', '90 minutes', '24 hours', '1 month') . "'";
}

for my $symbol (qw(number moment truth))
{
	form $symbol => 'searched case', 1, sub {
		my ($type, $depth) = @_;
		my $arm = sub { 'WHEN ' . formula('bool', $depth) . ' THEN ' . operand($type, $depth) };
		return join ' ', 'CASE', some(pick(1, 2), $arm), pick('', 'ELSE ' . operand($type, $depth)), 'END';
	};
	form $symbol => 'simple case', 1, sub {
		my ($type, $depth) = @_;
		my @arms = map { "WHEN $_ THEN " . operand($type, $depth) } 1, 2;
		return join ' ', 'CASE', formula('int4', $depth), @arms, 'END';
	};
	form $symbol => 'choice of two', 2, sub {
		return pick(qw(least greatest coalesce nullif)) . '(' . formula(@_) . ', ' . operand(@_) . ')';
	};
}

form number => 'arithmetic', 10, sub {
	my ($type, $depth) = @_;
	my @types = (near($type), near($type));
	my @sides = (formula($types[0], $depth), operand($types[1], $depth));
	return join pick(' + ', ' - ', ' * ', ' / ', "@types" =~ /float/ ? ' ^ ' : ' % '),
	  chance(0.3) ? reverse @sides : @sides;
};

form number => 'function', 6, sub {
	my ($type, $depth) = @_;
	my $shape = pick('ln(2 + abs(%s))', 'sqrt(abs(%s))', 'power(%s, 2)', 'power(%s, -3)', 'power(abs(%s), 0.5)',
		map { "$_(%s)" } qw(ln log exp sqrt abs - floor ceil round));
	return sprintf $shape, formula(near($type), $depth);
};

form number => 'cast', 2, sub { formula(pick(@NUMBERS), $_[1]) };
form number => 'days between', 1, sub { formula('date', $_[1]) . ' - ' . operand('date', $_[1]) };

form number => 'field', 3, sub {
	my $field = pick(qw(year quarter month day dow isodow hour minute epoch));
	return sprintf pick('extract(%s FROM %s)', "date_part('%s', %s)"), $field, formula(pick(@MOMENTS), $_[1]);
};

form number => 'field of a difference', 1, sub {
	return sprintf 'extract(%s FROM %s - %s)', pick(qw(epoch day)), operand('timestamptz', $_[1]),
	  formula(pick(@MOMENTS), $_[1]);
};

form number => 'even buckets', 1, sub {
	return sprintf 'width_bucket(%s, %s, %s, %d)', formula('float8', $_[1]), some(2, sub { fixed('float8') }),
	  pick(1, 3, 10, 10, 0);
};

form number => 'even buckets of numerics', 2, sub {
	return sprintf 'width_bucket(%s, %s, %s, %d)', formula('numeric', $_[1]), pick(0, 0, -5, 1, 0.5, fixed('numeric')),
	  pick(2, 10, 10, 50, -9), pick(1, 3, 4, 10, 20, 0);
};

form number => 'given buckets of numerics', 2, sub {
	my $edges = pick('0.1,1,2.5,9.99', '-4.5,0,10,10,100', '1,1.000000000000000000001', '1,NaN');
	return 'width_bucket(' . formula('numeric', $_[1]) . ", '{$edges}'::numeric[])";
};

form number => 'given buckets', 1, sub {
	my ($type, $depth) = @_;
	return 'width_bucket(' . formula($type, $depth) . ", '{" . pick('1,2,2,9', '0', '9,1') . "}'::${type}[])";
};

form moment => 'cast', 2, sub { formula(pick(@MOMENTS), $_[1]) };
form moment => 'shift', 3, sub { formula(pick(@MOMENTS), $_[1]) . pick(' + ', ' - ') . span() };
form moment => 'days on', 1, sub { formula('date', $_[1]) . pick(' + ', ' - ') . operand('int4', $_[1]) };

form moment => 'truncation', 4, sub {
	my $field = pick(qw(year quarter month week day hour minute second Days decade));
	return "date_trunc('$field', " . formula(pick(@MOMENTS), $_[1]) . ')';
};

form moment => 'bin', 1, sub {
	my $type = pick(qw(timestamp timestamptz));
	return 'date_bin(' . span() . ', ' . formula($type, $_[1]) . ', ' . fixed($type) . ')';
};

form truth => 'comparison', 6, sub {
	my @family = chance(0.7) ? @NUMBERS : @MOMENTS;
	return join ' ', formula(pick(@family), $_[1]), pick(qw(= <> < <= > >=)), operand(pick(@family), $_[1]);
};

form truth => 'connective', 2, sub { formula(@_) . pick(' AND ', ' OR ', ' AND NOT ') . formula(@_) };
form truth => 'null test', 1, sub { formula(pick(@TYPES), $_[1]) . pick(' IS NULL', ' IS NOT NULL') };
form truth => 'test', 1, sub { formula(@_) . ' IS ' . pick('', 'NOT ') . pick(qw(TRUE FALSE UNKNOWN)) };

form truth => 'list', 1, sub {
	my $type = pick(@TYPES);
	return formula($type, $_[1]) . pick(' IN (', ' NOT IN (') . join(', ', some(3, sub { fixed($type) })) . ')';
};

form truth => 'within a span', 1, sub {
	return formula('timestamptz', $_[1]) . ' - ' . operand('timestamptz', $_[1]) . ' < ' . span();
};

# A sum of floats depends on the order of the rows.
sub aggregate
{
	my ($type, $argument) = @_;
	my @functions = ($type eq 'bool' ? 'bool_or' : qw(min max), $type =~ /^(int|numeric)/ ? qw(sum avg) : ());

	return "count(*) FILTER (WHERE $argument)" if $type eq 'bool' && chance(0.8);
	return pick((map { "$_($argument)" } @functions, @functions, 'count'), "count(DISTINCT $argument)")
	  . (chance(0.2) ? ' FILTER (WHERE ' . formula('bool', pick(0, 1)) . ')' : '');
}

sub query
{
	my $type = pick(@TYPES);
	my $key = formula($type, pick(1, 1, 2, 2, 3));
	my $lots = chance(0.5) ? int rand 21 : join ',', 0 .. rand $ORDINARY_LOTS;
	my $from = "FROM measures WHERE lot && '{$lots}'";
	my $joined = $from =~ s/WHERE/JOIN generate_series(0, 200, 3) kept ON kept = id + 0 WHERE/r;
	my $order = pick('', ' DESC') . pick('', ' NULLS FIRST', ' NULLS LAST');
	my $aggregate = aggregate($type, $key);

	my $query = pick(
		{ sql => "SELECT id $from ORDER BY $key$order, id LIMIT " . pick(1, 2, 5, 20), ordered => 1 },
		{ sql => "SELECT id $from ORDER BY a_" . pick(@TYPES) . ", $key$order, id DESC LIMIT 3", ordered => 1,
			may_skip_errors => 1 },
		{ sql => "SELECT id $joined ORDER BY $key$order, id LIMIT 3", ordered => 1 },
		{ sql => "SELECT DISTINCT ON (1) a_" . pick(@TYPES) . ", id $from ORDER BY 1, $key$order, id", ordered => 1 },
		{ sql => "SELECT $key, count(*) $from GROUP BY 1" },
		{ sql => "SELECT $key, a_bool, " . aggregate('int8', 'a_int8') . " $from GROUP BY GROUPING SETS (1, 2)" },
		{ sql => "SELECT $aggregate $from" . pick('', '', ' GROUP BY a_bool', ' GROUP BY ROLLUP (a_date)') });
	return { %$query, may_fail => 1 };
}

sub in_some_zone
{
	my (@steps) = @_;
	my $zone = pick(@ZONES);

	$script->{merges} = 1;
	return [
		"SELECT set_config('test.zone', current_setting('TimeZone'), false)",
		"SET TimeZone = '$zone'", @steps, "SELECT set_config('TimeZone', current_setting('test.zone'), false)" ];
}

form read => 'formulas', 4, sub { in_some_zone(some(4, \&query)) };

# Both sides keep the generic plan, so that neither folds an argument's error into the plan.
form read => 'formulas with arguments', 1, sub {
	local $script->{arguments} = ['int4'];
	my $query = query();
	my @types = @{ $script->{arguments} };
	my $execute = sub { +{ %$query, sql => 'EXECUTE formula (' . join(', ', map { value($_, 0.1) } @types) . ')' } };

	return in_some_zone(
		'SET plan_cache_mode = force_generic_plan; PREPARE formula (' . join(', ', @types) . ") AS $query->{sql}",
		some(3, $execute), 'RESET plan_cache_mode; DEALLOCATE ALL');
};

1;
