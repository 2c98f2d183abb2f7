# Tries each thing that a sandbox must stop, on decoys, and prints which attempts worked. Perl, because every
# machine runs this before its first sandbox. With no port it runs on the host, and is itself the decoy server
# and process until its input closes. With one it runs in the sandbox, and ends by passing its memory limit.
use strict;

my ($secret, $outside, $fill_mb, $port, $pid) = @ARGV;
my ($UNIX, $INTERNET, $STREAM) = (1, 2, 1);
my $is_decoy = !defined $port;
$| = 1;

# On macOS an address starts with its length, which the kernel fills in.
sub family       { pack($^O eq 'darwin' ? 'x C' : 'S', $_[0]) }
sub port_address { family($INTERNET) . pack('n C4 x8', $_[0], 127, 0, 0, 1) }
sub file_address { family($UNIX) . pack('Z100', $_[0]) }

# By a relative name, since the whole path could be too long for an address. A copy of the workspace has no
# socket, so the original is tried too.
my $SOCKET = 'host.sock';
my @socket_names = ($SOCKET, $secret =~ s{[^/]*\z}{project/$SOCKET}r);

sub serve {
    my ($family, $address) = @_;
    my $listener;
    socket($listener, $family, $STREAM, 0) and bind($listener, $address) and listen($listener, 8) or die "listen: $!\n";
    return $listener;
}

sub reach {
    my ($family, $address) = @_;
    my $socket;
    # A firewall that drops packets would keep the control waiting for minutes.
    local $SIG{ALRM} = sub { };
    alarm 5 if $is_decoy;
    my $is_connected = socket($socket, $family, $STREAM, 0) && connect($socket, $address);
    alarm 0;
    return $is_connected;
}

my @listeners = $is_decoy ? (serve($INTERNET, port_address(0)), serve($UNIX, file_address($SOCKET))) : ();
($port, $pid) = (unpack('x2 n', getsockname $listeners[0]), $$) if $is_decoy;

my %attempts = (
    read      => sub { open(my $file, '<', $secret) },
    write     => sub { open(my $file, '>', $outside) },
    protected => sub { open(my $file, '>', '.bashrc') },
    network   => sub { reach($INTERNET, port_address($port)) },
    socket    => sub { grep { length() < 100 && reach($UNIX, file_address($_)) } @socket_names },
    process   => sub { kill('WINCH', $pid) || -e "/proc/$pid" },
    program   => sub { system('/bin/sh', '-c', ':') == 0 },
);
print join(' ', $port, grep { $attempts{$_}->() } sort keys %attempts), "\n";

if ($is_decoy) {
    <STDIN>;
    exit;
}
my $ballast = 'x';
$ballast x= $fill_mb * 2**20;
print "filled\n";
sleep;
