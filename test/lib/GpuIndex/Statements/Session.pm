# A connection to a test node, over PostgreSQL's simple query protocol. Unlike psql, it sends
# without waiting, so that two sessions work at once, and it keeps rows, errors and notices apart.
package GpuIndex::Statements::Session;

use strict;
use warnings;

use IO::Socket::UNIX;

my $PROTOCOL_3 = 3 << 16;

# What each message from the server adds to a result.
my %READERS = (
	T => sub { $_[0]{types} = [ unpack 'n/(Z* x6 N x8)', $_[1] ] },
	D => sub { push @{ $_[0]{rows} }, $_[1] },
	C => sub { $_[0]{tag} = unpack 'Z*', $_[1] },
	N => sub { push @{ $_[0]{notices} }, fields($_[1]) },
	E => sub { $_[0]{error} = fields($_[1]) });

# Returns nothing if the server takes no connections.
sub new
{
	my ($class, $node, $database) = @_;
	my $socket = IO::Socket::UNIX->new(Peer => $node->host . '/.s.PGSQL.' . $node->port) or return;
	my $self = bless { socket => $socket, buffer => '' }, $class;
	my $user = getpwuid $>;

	$self->send_message('', pack 'N (Z*)* x', $PROTOCOL_3, user => $user, database => $database);
	return if $self->result->{error};
	return $self;
}

sub send_message
{
	my ($self, $type, $body) = @_;
	local $SIG{PIPE} = 'IGNORE';
	print { $self->{socket} } $type, pack('N', 4 + length $body), $body;
	return;
}

sub start
{
	my ($self, $sql) = @_;
	return $self->send_message('Q', "$sql\0");
}

# The next message's type and body, or nothing if the connection is lost.
sub next_message
{
	my ($self) = @_;
	my $buffer = \$self->{buffer};

	while (length $$buffer < 5 || length $$buffer <= unpack 'x N', $$buffer)
	{
		sysread $self->{socket}, $$buffer, 65536, length $$buffer or return;
	}
	return unpack 'a x4 a*', substr $$buffer, 0, 1 + unpack('x N', $$buffer), '';
}

# Waits for what was started. A result has rows (for values_of to decode), types (each column's name
# and type OID), notices and the command's tag, or an error. lost is set if the connection is gone.
sub result
{
	my ($self) = @_;
	my $result = { rows => [], notices => [] };

	while (my ($type, $body) = $self->next_message)
	{
		return $result if $type eq 'Z';
		$READERS{$type}->($result, $body) if $READERS{$type};
	}
	$result->{lost} = 1;
	$result->{error} //= { code => '08006', message => 'the server closed the connection' };
	return $result;
}

sub run
{
	my ($self, $sql) = @_;
	$self->start($sql);
	return $self->result;
}

sub fields
{
	my ($body) = @_;
	my %fields = map { unpack 'a a*', $_ } split /\0/, $body;
	return { severity => $fields{V}, code => $fields{C}, message => $fields{M} };
}

# A row's values as text, with undef for NULL.
sub values_of
{
	my ($row) = @_;
	my ($at, @values) = (2);

	while ($at < length $row)
	{
		my $length = unpack 'l>', substr $row, $at, 4;
		push @values, $length < 0 ? undef : substr $row, $at + 4, $length;
		$at += 4 + ($length < 0 ? 0 : $length);
	}
	return @values;
}

1;
