# Forms of the conditions that no operator class lists: those on the fields of jsonb, those that are
# evaluated on a column's dictionary, pg_trgm's, and joins with small tables.
package GpuIndex::Statements::Filters;

use strict;
use warnings;

use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(comparison);
use GpuIndex::Statements::Grammar qw(form expand $script);
use GpuIndex::Statements::Queries qw(from_relation);
use GpuIndex::Statements::Scope qw(with_from affordable column column_of comparable parameter constant);
use GpuIndex::Statements::Types qw(type quote);

sub field_text
{
	return parameter('text', sub { quote(pick(qw(a A b 1 1.0 2.5 2.50 true null [] {}), '')) });
}

sub json_condition
{
	my ($json) = @_;
	my $field = $json . pick(" ->> 'a'", " ->> 'a'", " ->> '0'", " -> 'a' ->> 'b'", " #>> '{a,0}'", " ->> 0");

	return pick(
		"$json @> " . constant('jsonb'),
		"$json ? " . field_text(),
		"$json " . pick('?|', '?&') . " '" . pick('{}', '{a,b}', '{0,NULL}') . "'",
		"($field)" . pick('', '', ' COLLATE caseless') . ' ' . comparison() . ' ' . field_text(),
		"$field " . pick('IN', 'NOT IN') . " ('a', '1', 'true')",
		"$field IS " . pick('NULL', 'NOT NULL'),
		"$json -> 'a' " . comparison() . ' ' . constant('jsonb'));
}

form condition => 'jsonb', 12, sub {
	my $column = column_of(@_, 'jsonb') or return;
	return '(' . json_condition($column->{sql}) . ')';
};

my %OPERATORS = (inet => [qw(<< >>= &&)], ltree => [qw(<@ @>)], numrange => [qw(&& @> -|-)], tag => [qw(^@ ~)]);

form condition => "a type's own operator", 6, sub {
	my $column = column_of(@_, sort keys %OPERATORS) or return;
	return
	  "($column->{sql} " . pick(@{ $OPERATORS{ $column->{type} } }) . ' ' . constant($column->{type}) . ')';
};

# A name, and a constant or sometimes another name, on either side of one of some operators.
sub beside_name
{
	my ($scope, @operators) = @_;
	my $name = column_of($scope, 'name') or return;
	my $other = chance(0.3) && column_of($scope, 'name');
	my @sides = ($name->{sql}, $other ? $other->{sql} : constant('name'));
	return '(' . join(' ' . pick(@operators) . ' ', chance(0.4) ? reverse @sides : @sides) . ')';
}

form search => 'similar', 4, sub { beside_name(@_, qw(% % % <% %> <<% %>>)) };

form measure => 'distance between strings', 4, sub {
	my $distance = beside_name(@_, qw(<-> <-> <-> <<-> <->> <<<-> <->>>)) or return;
	return { sql => $distance, type => 'float4' };
};

# A searched table, a small one, an equality between them, and a condition on the small one.
sub two_sides
{
	my ($scope) = @_;
	my $named = $script->{schema}{named};
	my $table = $named->{ pick(qw(docs docs notes parted family)) };
	return if $script->{theme} ne 'text' || !affordable($scope, 2 * $table->{rows});
	my ($large, $small) = map { from_relation($_) } $table, $named->{ pick(qw(docs docs authors)) };
	my $column = pick(grep { $_->{name} =~ /^(author|tag|x|y)$/ } @{ $large->{columns} });
	my @keys = comparable($column, $small->{columns});
	my $key = (chance(0.8) && pick(grep { $_->{unique} } @keys)) || pick(@keys);
	my $own = { %{ with_from($scope, $small) }, outer => [], depth => 9 };
	my @sides = ($column->{sql}, $key->{sql});

	return if !$key->{unique} && $small->{rows} > 8;
	return ($large, $small, \@sides, chance(0.8) ? expand(condition => $own) : 'true');
}

form from => 'filtering join', 4, sub {
	my ($large, $small, $sides, $own) = two_sides(@_) or return;
	my $equality = join ' = ', chance(0.5) ? reverse @$sides : @$sides;
	my $inside = chance(0.5);

	return {
		sql => "($large->{sql} JOIN $small->{sql} ON $equality" . ($inside ? " AND $own)" : ')'),
		columns => [ @{ $large->{columns} }, chance(0.3) ? @{ $small->{columns} } : () ],
		rows => 2 * $large->{rows}, where => [ $inside ? () : $own ] };
};

form from => 'filtering subquery', 3, sub {
	my ($large, $small, $sides, $own) = two_sides(@_) or return;
	my ($column, $key) = @$sides;
	my $test = pick(
		"$column IN (SELECT $key FROM $small->{sql} WHERE $own)",
		"EXISTS (SELECT FROM $small->{sql} WHERE $key = $column AND $own)");

	return { %$large, where => [ pick('', '', '', 'NOT ') . $test ] };
};

1;
