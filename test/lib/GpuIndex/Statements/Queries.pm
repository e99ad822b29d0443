# Forms of queries, of the items of FROM, and of subqueries in expressions. Each takes a scope.
#   from    {sql, columns, rows}; `where` lists conditions that its query must have
#   query   {sql, columns, rows}, with columns c1, c2 and so on; `ordered` if its order is certain
#
# Every query has one right answer, so a LIMIT or a window sorts by all that it shows.
package GpuIndex::Statements::Queries;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(value_of);
use GpuIndex::Statements::Grammar qw(form expand alias some for_twin $script);
use GpuIndex::Statements::Scope qw(inner_scope with_from local_scope affordable may_nest may_correlate
  column column_of comparable parameter constant);
use GpuIndex::Statements::Types qw(config type %LANGUAGES);
use List::Util qw(max min shuffle);

our @EXPORT_OK = qw(from_relation from_query conditions source select_from select_of sorted limited);

sub from_relation
{
	my ($relation, $sql) = @_;
	my $alias = alias();
	my @columns = map { +{ %$_, sql => "$alias.$_->{name}" } } @{ $relation->{columns} };

	$_->{distinct} = $relation->{rows} for grep { $_->{unique} } @columns;
	push @columns, map { +{ %$_, sql => sprintf($_->{format}, $alias) } } @{ $relation->{expressions} // [] };
	return { sql => ($sql // $relation->{name}) . " $alias", columns => \@columns, rows => $relation->{rows},
		alias => $alias };
}

sub from_query
{
	my ($query, $prefix) = @_;
	return from_relation($query, ($prefix // '') . "($query->{sql})");
}

sub conditions
{
	my ($scope) = @_;
	my $searches = $script->{theme} eq 'graph' ? 0.2 : 0.75;
	return (chance($searches) ? expand(search => $scope) : (),
		some(pick(0, 0, 0, 1, 1, 2), sub { expand(condition => $scope) }));
}

# An equality between two sets of columns, the share of pairs that pass it, and its left column.
sub equality
{
	my ($left, $right) = @_;
	my @keys = grep { $_->{end} || $_->{type} eq 'small' } @$left;
	my @ends = grep { $_->{end} } @keys;
	my $one = pick(@ends && chance(0.8) ? @ends : @keys && chance(0.9) ? @keys : @$left) or return;
	my $other = pick(comparable($one, $right)) or return;

	return ("$one->{sql} = $other->{sql}",
		1 / max(map { $_->{distinct} // type($_->{type})->{distinct} } $one, $other), $one);
}

# A FROM and a WHERE, and the scope that they give.
sub source
{
	my ($outer) = @_;
	my $from = expand(from => $outer);
	my $scope = with_from($outer, $from);
	my @conditions = (@{ $from->{where} // [] }, conditions($scope));
	my ($correlation) = chance(0.85) ? equality($scope->{columns}, $scope->{outer}) : ();

	push @conditions, $correlation // ();
	return ($scope, "FROM $from->{sql}" . (@conditions ? ' WHERE ' . join ' AND ', shuffle @conditions : ''));
}

# The query that selects some values. $rest is what follows the select list.
sub select_from
{
	my ($values, $rest, $rows, $distinct) = @_;
	my @columns = map { +{ %{ $values->[$_] }, name => 'c' . ($_ + 1) } } 0 .. $#$values;
	my $list = join ', ', map { "$_->{sql} AS $_->{name}" } @columns;

	# To an outer query, which is planned before a function is inlined here, its result is no column.
	delete @$_{qw(config corpus ranked)} for grep { $_->{inlined} } @columns;
	return { sql => 'SELECT ' . ($distinct // '') . "$list $rest", columns => \@columns, rows => $rows };
}

# A query whose columns have given types.
sub select_of
{
	my ($outer, @types) = @_;
	my ($scope, $source) = source($outer);
	return select_from([ map { value_of($scope, $_) } @types ], $source, $scope->{rows});
}

sub values_for
{
	my ($scope) = @_;
	return some(pick(1, 1, 2, 2, 3), sub { expand(value => $scope) });
}

sub direction
{
	my ($key) = @_;
	return (chance($key->{descending} ? 0.9 : 0.1) ? ' DESC' : '')
	  . pick(('') x 4, ' NULLS FIRST', ' NULLS LAST');
}

# Sorts a query by all its columns, and first by those whose numbers are given.
sub sorted
{
	my ($query, @first) = @_;
	my $columns = $query->{columns};
	my $keys = join ', ', map { $_ . direction($columns->[ $_ - 1 ]) } @first, 1 .. @$columns;
	my $sql = $query->{sql};

	# Before version 18, PostgreSQL drops a sort key that WHERE fixes even if a grouping set makes it NULL.
	$sql = "SELECT * FROM ($sql) AS sets"
	  if $script->{version} < 18 && $sql =~ /\b(ROLLUP|CUBE|GROUPING SETS) / && $sql !~ /^SELECT DISTINCT ON/;
	$script->{merges} = 1;
	return { %$query, sql => "$sql ORDER BY $keys", ordered => 1 };
}

sub limited
{
	my ($query) = @_;
	my $count = parameter('int', sub { pick(0, 1, 1, 3, 3, 5, 10, 10, 33, 200) });
	my $offset = pick('', '', '', ' OFFSET 2');
	my $limit =
	  $query->{ordered} && chance(0.1) ? "$offset FETCH FIRST ($count) ROWS WITH TIES" : " LIMIT $count$offset";

	return { %$query, sql => $query->{sql} . $limit, rows => min($query->{rows}, 20) };
}

form from => 'relation', 30, sub {
	my ($scope) = @_;
	my @relations = @{ $script->{schema}{relations} };
	my @themed = grep { $_->{theme} eq $script->{theme} } @relations;
	my $relation = pick(chance(0.9) ? @themed : @relations);

	return if $relation->{rows} > 8 && !affordable($scope, $relation->{rows});
	my $from = from_relation($relation);
	$from->{sql} .= ' TABLESAMPLE ' . pick('SYSTEM (100)', 'BERNOULLI (0)')
	  if $relation->{writable} && !$relation->{base} && chance(0.01);
	return $from;
};

# Each language has an index of its own, and the WHERE leaves one of them.
form from => 'one language', 2, sub {
	my ($scope) = @_;
	my $table = $script->{schema}{named}{ pick(qw(pages sheets)) };
	return if $script->{theme} ne 'text' || !affordable($scope, $table->{rows});
	my $code = pick(sort keys %LANGUAGES);
	my $from = from_relation($table);
	my ($body) = grep { $_->{type} eq 'document' } @{ $from->{columns} };

	@$body{qw(config corpus)} = (config($LANGUAGES{$code}), "$table->{name}.$code");
	return { %$from, where => ["$from->{alias}.lang = '$code'"] };
};

# The rows without a partner in one language. That "lang" is NULL in them says nothing of the search.
form from => 'no partner in one language', 1, sub {
	my ($scope) = @_;
	my ($table, $authors) = @{ $script->{schema}{named} }{ pick(qw(pages sheets)), 'authors' };
	return if $script->{theme} ne 'text' || !affordable($scope, $table->{rows});
	my $code = pick(sort keys %LANGUAGES);
	my ($left, $right) = map { from_relation($_) } $authors, $table;
	my ($body) = grep { $_->{type} eq 'document' } @{ $right->{columns} };

	@$body{qw(config corpus)} = (config($LANGUAGES{$code}), "$table->{name}.$code");
	my $on = join ' AND ', "$right->{alias}.id = $left->{alias}.id", "$right->{alias}.lang = '$code'",
	  conditions(with_from($scope, $right));
	return { %$left, sql => "($left->{sql} LEFT JOIN $right->{sql} ON $on)",
		where => ["$right->{alias}.lang IS NULL"] };
};

form from => 'values', 1, sub {
	my $type = $script->{theme} eq 'graph' ? $script->{schema}{vertex} : 'search';
	my $rows = join ', ', some(pick(1, 1, 3), sub { '(' . constant('small') . ', ' . constant($type) . ')' });
	return from_query(
		{   sql => "VALUES $rows", rows => 3,
			columns => [ { name => 'column1', type => 'small' }, { name => 'column2', type => $type } ] });
};

form from => 'WITH query', 30, sub {
	my ($scope) = @_;
	my $cte = pick(@{ $scope->{ctes} }) or return;
	return affordable($scope, $cte->{rows}) ? from_relation($cte) : undef;
};

form from => 'inlined function', 1, sub {
	my ($scope) = @_;
	my $found = $script->{schema}{named}{found};
	return if $script->{theme} ne 'text' || !affordable($scope, $found->{rows});

	# With a subquery for an argument it would not be inlined, and its result could not be searched.
	# A column of VALUES or of a query may stand for one.
	my $search = pick(grep { $_->{type} eq 'search' && $_->{sql} !~ /[.]c(?:olumn)?\d/ } @{ $scope->{outer} });
	my $from =
	  from_relation($found, 'found(' . ($search ? $search->{sql} : for_twin(constant('search'))) . ')');
	$_->{inlined} = 1 for @{ $from->{columns} };
	return $from;
};

form from => 'subquery', 5, sub {
	my ($scope) = @_;
	return unless may_nest($scope);
	return from_query(expand(query => { %$scope, depth => $scope->{depth} + 1 }));
};

form from => 'join', 8, sub {
	my ($scope) = @_;
	return if $script->{joins}-- <= 0;
	my ($left, $right) = some(2, sub { expand(from => $scope) });
	my ($equality, $share, $key) = equality($left->{columns}, $right->{columns}) or return;
	my $rows = max($left->{rows} * $right->{rows} * $share, $left->{rows}, $right->{rows});
	my $join = { columns => [ map { @{ $_->{columns} } } $left, $right ], rows => $rows };
	return unless affordable($scope, $rows);

	my @on = ($equality, chance(0.5) ? conditions(with_from($scope, chance(0.5) ? $right : $join)) : ());
	my $kind = pick('', '', '', 'LEFT ', 'LEFT ', 'RIGHT ', 'FULL ');

	# A FULL JOIN needs a key that can be merged, and with further conditions one that can be hashed.
	$kind = 'LEFT ' if $kind eq 'FULL ' && $key->{type} =~ /^(?:dense|half|sparse)$/;
	@on = $equality if $kind eq 'FULL ' && $key->{type} =~ /^(?:tsvector|tsquery|ltree)$/;
	$join->{sql} = "($left->{sql} ${kind}JOIN $right->{sql} ON " . join(' AND ', @on) . ')';
	$join->{where} = [ map { @{ $_->{where} // [] } } $left, $right ];
	return $join;
};

# The merged column is the left table's, and can be searched as that.
form from => 'join USING', 1, sub {
	my ($scope) = @_;
	my ($left, $right) = map { from_relation($script->{schema}{named}{$_}) } pick(qw(docs notes parted)),
	  'authors';
	return if $script->{theme} ne 'text' || !affordable($scope, $left->{rows});
	my ($name, $alias) = (pick(qw(body title author)), alias());
	my @merged = map { +{ %$_, sql => "$alias.$name" } } grep { $_->{name} eq $name } @{ $left->{columns} };

	return {
		sql => "($left->{sql} LEFT JOIN $right->{sql} USING ($name) AS $alias)",
		columns => [ (@merged) x 2, map { @{ $_->{columns} } } $left, $right ], rows => $left->{rows} };
};

sub beside
{
	my ($left, $right, $on) = @_;
	return {
		sql => "($left->{sql} " . pick('', 'LEFT ') . "JOIN $right->{sql} ON $on)",
		columns => [ map { @{ $_->{columns} } } $left, $right ],
		rows => $left->{rows} * $right->{rows},
		where => [ map { @{ $_->{where} // [] } } $left, $right ] };
}

sub few_rows
{
	my ($scope) = @_;
	return expand(from => $scope) if chance(0.4);
	return from_relation(
		$script->{schema}{named}{ $script->{theme} eq 'graph' ? 'people' : pick(qw(searches searches authors)) }
	);
}

form from => 'join by a search', 2, sub {
	my ($scope) = @_;
	return if $script->{theme} eq 'graph' || $script->{joins}-- <= 0;
	my ($left, $right) = (few_rows($scope), expand(from => $scope));
	return unless affordable($scope, $left->{rows} * $right->{rows});
	return beside($left, $right, expand(search => with_from($scope, beside($left, $right, ''))));
};

form from => 'lateral subquery', 3, sub {
	my ($scope) = @_;
	return unless may_nest($scope);
	my $left = few_rows($scope);
	my $around = with_from($scope, $left);
	return unless may_correlate($around);
	return beside($left, from_query(expand(query => inner_scope($around, 1)), 'LATERAL '), 'true');
};

# The best rows for each search of a table.
form from => 'lateral ranking', 3, sub {
	my ($scope) = @_;
	my $left = from_relation($script->{schema}{named}{searches});
	my $inner = inner_scope(with_from($scope, $left), 1);
	return if $script->{theme} ne 'text' || !may_nest($scope) || !affordable($inner, 8);
	my $best = best_ids($inner) or return;
	return beside($left, from_query($best, 'LATERAL '), 'true');
};

form from => 'lateral function', 1, sub {
	my ($scope) = @_;
	return if $script->{joins}-- <= 0;
	my $left = expand(from => $scope);
	my $call = 'generate_series(1, ' . expand(search => with_from($scope, $left)) . '::int)';
	my $series =
	  { sql => "SELECT n AS c1 FROM $call n", columns => [ { name => 'c1', type => 'small' } ], rows => 1 };
	return beside($left, from_query($series, 'LATERAL '), 'true');
};

form query => 'rows', 12, sub {
	my ($scope, $source) = source(@_);
	return select_from([ values_for($scope) ], $source . pick(('') x 9, ' OFFSET 0'), $scope->{rows});
};

form query => 'best rows', 10, sub {
	my ($scope, $source) = source(@_);
	my @values = (expand(rank => $scope), chance(0.8) ? values_for($scope) : ());
	my $query = sorted(select_from(\@values, $source, $scope->{rows}));
	return chance(0.9) ? limited($query) : $query;
};

# The commonest search: little but the id and the score, which need no visit to the table.
sub best_ids
{
	my ($outer) = @_;
	return if $script->{theme} eq 'graph';
	my $from = expand(from => $outer);
	my $scope = with_from($outer, $from);
	my $rank = expand(rank => $scope);
	my @conditions = ('true', @{ $from->{where} // [] },
		some(pick(0, 1), sub { expand(pick(qw(search condition)) => $scope) }));
	my @values = ($rank, chance(0.7) ? column($scope, sub { $_->{unique} }) // () : ());

	return if $rank->{type} ne 'score';
	push @conditions, "$rank->{sql} " . pick(qw(< <= > >=)) . ' ' . constant('score') if chance(0.2);
	return limited(
		sorted(select_from(\@values, "FROM $from->{sql} WHERE " . join(' AND ', @conditions), $scope->{rows})));
}

form query => 'best ids', 6, \&best_ids;

# The rows are all alike, so it does not matter which of them the LIMIT takes.
form query => 'any few rows', 1, sub {
	my ($scope, $source) = source(@_);
	return limited(select_from([ { sql => '1', type => 'small' } ], $source, $scope->{rows}));
};

form query => 'distinct', 2, sub {
	my ($scope, $source) = source(@_);
	$script->{merges} = 1;
	return select_from([ values_for($scope) ], $source, $scope->{rows}, 'DISTINCT ');
};

form query => 'best of each', 1, sub {
	my ($scope, $source) = source(@_);
	my @values = (column($scope), expand(rank => $scope), values_for($scope));
	return sorted(select_from(\@values, $source, $scope->{rows}, 'DISTINCT ON (1) '));
};

my $COUNT = { sql => 'count(*)', type => 'int8' };

form aggregate => 'count', 12, sub { chance(0.9) ? $COUNT : { %$COUNT, sql => 'count(1)' } };

form aggregate => 'count of values', 3, sub {
	my $value = expand(value => @_);
	return { %$COUNT, sql => 'count(' . pick('', 'DISTINCT ') . "$value->{sql})" };
};

form aggregate => 'filtered count', 1,
  sub { +{ %$COUNT, sql => 'count(*) FILTER (WHERE ' . expand(condition => @_) . ')' } };

form aggregate => 'extreme', 3, sub {
	my $value = expand(pick(qw(value rank)) => @_);
	return if $value->{type} =~ /^(bool|uuid|tsvector|char|ltree|numrange|jsonb|dense|half|sparse)$/;
	return { sql => pick(qw(min max)) . "($value->{sql})", type => $value->{type} };
};

form aggregate => 'sum', 1, sub {
	my $column = column_of(@_, qw(small int2 int4)) or return;
	return { sql => "sum($column->{sql})", type => 'int8' };
};

form aggregate => 'ordered', 1, sub {
	my $column = column_of(@_, 'small') or return;
	my $rank = expand(rank => @_);
	return { sql => "array_agg($column->{sql}::int8 ORDER BY $rank->{sql}, $column->{sql})",
		type => 'numbers' };
};

sub aggregates
{
	my ($scope) = @_;
	$script->{merges} = 1;
	return some(pick(1, 1, 1, 2), sub { expand(aggregate => local_scope($scope)) });
}

form query => 'aggregates', 7, sub {
	my ($scope, $source) = source(@_);
	return select_from([ aggregates($scope) ], $source, 1);
};

form query => 'groups', 7, sub {
	my ($scope, $source) = source(@_);
	my @keys = (expand(value => local_scope($scope)), chance(0.15) ? column(local_scope($scope)) : ());
	my $having = chance(0.15) ? ' HAVING count(*) > ' . constant('small') : '';
	return select_from([ @keys, aggregates($scope) ], "$source GROUP BY " . join(', ', 1 .. @keys) . $having,
		$scope->{rows});
};

# The shape that an index can count by itself: one table, and one column besides those searched.
form query => 'facets', 6, sub {
	my ($outer) = @_;
	return if $script->{theme} eq 'graph';
	my $from = expand(from => $outer);
	my $scope = with_from($outer, $from);
	my $facet = { %{ local_scope($scope) },
		columns => [ column(local_scope($scope), sub { type($_->{type})->{few} }) // return ] };
	my @conditions =
	  (@{ $from->{where} // [] }, expand(search => $scope), chance(0.3) ? expand(condition => $facet) : ());
	my $source = "FROM $from->{sql} WHERE " . join ' AND ', @conditions;

	$script->{merges} = 1;
	return select_from([$COUNT], $source, 1) if chance(0.3);
	return select_from([ expand(value => $facet), $COUNT ], "$source GROUP BY 1", 10);
};

# A grouped document can still be searched, above the aggregation.
form query => 'search of groups', 1, sub {
	my ($scope, $source) = source(@_);
	my $document = column(local_scope($scope), sub { $_->{config} && !$_->{format} }) or return;
	my $grouped = { %{ local_scope($scope) }, columns => [$document] };
	my @values = ($document, expand(rank => $grouped), aggregates($scope));
	return select_from(\@values, "$source GROUP BY 1 HAVING " . expand(search => $grouped), $scope->{rows});
};

form query => 'grouping sets', 2, sub {
	my ($scope, $source) = source(@_);
	my @keys = (expand(value => local_scope($scope)), column(local_scope($scope)));
	my $sets = pick('ROLLUP (1, 2)', 'CUBE (1, 2)', 'GROUPING SETS (1, 2, ())', '2, ROLLUP (1)');

	# PostgreSQL takes such a query to be sorted by both copies of a key, though one is NULL in some sets.
	$sets = '1, 2' if $keys[0]{sql} eq $keys[1]{sql};
	return select_from([ @keys, aggregates($scope) ], "$source GROUP BY $sets", 2 * $scope->{rows});
};

form query => 'window', 2, sub {
	my ($scope, $source) = source(@_);
	my $rank = expand(rank => $scope);
	my $partition = chance(0.4) ? 'PARTITION BY ' . column($scope)->{sql} : '';
	my $window =
		pick(qw[rank() dense_rank() count(*)])
	  . " OVER ($partition ORDER BY $rank->{sql}"
	  . direction($rank) . ')';
	my $query = select_from([ { sql => "($window)::int", type => 'small' }, values_for($scope) ], $source,
		$scope->{rows});
	return chance(0.5) ? limited(sorted($query)) : $query;
};

# A column of a set operation can be searched if both its sources can, in the same way.
sub united_column
{
	my ($left, $right, $operation) = @_;
	my %column = (name => $left->{name}, type => $left->{type});

	return \%column if $operation ne 'UNION ALL';
	$column{$_} = $left->{$_} for grep { ($left->{$_} // '') eq ($right->{$_} // '') } qw(config corpus end);
	return \%column;
}

form query => 'set operation', 3, sub {
	my ($scope) = @_;
	return unless may_nest($scope);
	my $left = expand(query => $scope);
	my $right = select_of($scope, map { $_->{type} } @{ $left->{columns} });
	my $operation = pick(('UNION ALL') x 4, 'UNION', 'INTERSECT', 'EXCEPT', 'EXCEPT ALL');
	my @columns = map { united_column($left->{columns}[$_], $right->{columns}[$_], $operation) }
	  0 .. $#{ $left->{columns} };
	my $query = { sql => "($left->{sql}) $operation ($right->{sql})", columns => \@columns,
		rows => $left->{rows} + $right->{rows} };

	$script->{merges} = 1;
	return chance(0.3) ? limited(sorted($query)) : $query;
};

form query => 'WITH', 2, sub {
	my ($scope) = @_;
	return unless may_nest($scope);
	my $cte = { %{ expand(query => inner_scope($scope)) }, name => alias() };
	my $query = expand(query => { %$scope, ctes => [ @{ $scope->{ctes} }, $cte ] });
	my $how = pick('', 'MATERIALIZED ', 'NOT MATERIALIZED ');

	return if $query->{sql} =~ /^WITH/;
	return { %$query, sql => "WITH $cte->{name} AS $how($cte->{sql}) $query->{sql}" };
};

# Each step joins the numbers found so far with a FROM, and finds more.
form query => 'WITH RECURSIVE', 1, sub {
	my ($scope) = @_;
	return unless may_nest($scope) && affordable($scope, 500);
	my $name = alias();
	my $from = expand(from => { %{ inner_scope($scope) }, loops => 4 });
	my $step = with_from(local_scope($scope), $from);
	my ($near, $far) = map { (column_of($step, 'small') // return)->{sql} } 1, 2;
	my $where = join ' AND ', "$near = $name.n", @{ $from->{where} // [] }, conditions($step);
	my $query = select_from([ { sql => 'n', type => 'small' } ], "FROM $name", 10);

	$query->{sql} =
	  "WITH RECURSIVE $name (n) AS (VALUES (1), (2), (3)"
	  . " UNION SELECT $far FROM $name, $from->{sql} WHERE $where) $query->{sql}";
	return $query;
};

sub subquery_scope
{
	my ($scope, $correlation) = @_;
	return unless may_nest($scope);
	return inner_scope($scope, may_correlate($scope) && chance($correlation));
}

form condition => 'EXISTS', 5, sub {
	my $inner = subquery_scope(@_, 0.95) or return;
	my $query = chance(0.8) ? 'SELECT ' . (source($inner))[1] : expand(query => $inner)->{sql};
	my $exists = pick('', '', 'NOT ') . "EXISTS ($query)";

	# Under an OR it stays a subplan, and is not made a join.
	return chance(0.3) ? '(' . expand(condition => @_) . " OR $exists)" : "($exists)";
};

form condition => 'IN', 3, sub {
	my ($scope) = @_;
	my $inner = subquery_scope($scope, 0.2) or return;
	my @columns = map {
		column($scope, sub { $_->{end} || $_->{type} eq 'small' }) // return
	} 1 .. pick(1, 1, 1, 2);
	my $query = select_of($inner, map { $_->{type} } @columns);
	my $test = pick('IN', 'IN', 'IN', 'NOT IN', '< ANY', '>= ALL');

	$query = limited(sorted($query)) if chance(0.15);
	return '((' . join(', ', map { $_->{sql} } @columns) . ") $test ($query->{sql}))";
};

form value => 'scalar subquery', 3, sub {
	my $inner = subquery_scope(@_, 0.8) or return;
	my ($scope, $source) = source($inner);
	my ($value) = chance(0.6) ? aggregates($scope) : expand(pick(qw(rank value)) => $scope);
	return { sql => '(' . sorted(select_from([$value], $source, 1))->{sql} . ' LIMIT 1)',
		type => $value->{type} };
};

form value => 'EXISTS', 1, sub {
	my $inner = subquery_scope(@_, 1) or return;
	return { sql => 'EXISTS (SELECT ' . (source($inner))[1] . ')', type => 'bool' };
};

1;
