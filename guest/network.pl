# The part of process 1 that joins the sandbox's network to the host's. It opens no way out itself: it hands sockets
# to the host, which decides each connection.

my ($UNIX, $V4, $V6, $STREAM, $DATAGRAM, $SOCKET_LEVEL) = (1, 2, 10, 1, 2, 1);
# With no gateway there is no such address, and a connection is left to fail by itself.
my $OWN_V4 = pack 'C*', split /\./, one('ownAddress') // '';
my $OWN_V6 = pack 'n x12 n', 0xfdc0, 1;

# The ports on which the sandbox listens itself, and the connections that wait for the host's answer.
my (%is_own_port, %waiting, $last_id);
our $listener;
my %is_host_port = map { $_ => 1 } all('hostPort');

sub address_v4  { pack('S n a4 x8',     $V4, @_) }
sub address_v6  { pack('S n x4 a16 x4', $V6, @_) }
sub loopback_v4 { address_v4($_[0], "\x7f\0\0\1") }
sub loopback_v6 { address_v6($_[0], "\0" x 15 . "\1") }
sub as_v6       { "\0" x 10 . "\xff\xff" . $_[0] }

# bubblewrap's network cannot be changed from inside, so this makes another within it, where the system allows that.
# It has an address besides the loopback's, without which some clients look up no name, and a port for DNS over UDP.
sub make_own_network {
    my ($NEW_NETWORK, $SET_FLAGS, $SET_ADDRESS, $UP) = (0x40000000, 0x8914, 0x8916, 1);
    try('unshare', $NEW_NETWORK) == 0 or return;
    socket(my $names, $V4, $DATAGRAM, 0) or die "socket: $!\n";
    ioctl($names, $SET_FLAGS,   my $up    = pack('Z16 S x22', 'lo',   $UP))                    or die "loopback: $!\n";
    ioctl($names, $SET_ADDRESS, my $alias = pack('Z16 a24',   'lo:1', address_v4(0, $OWN_V4))) or die "address: $!\n";
    # The machine may have no IPv6.
    my $v6;
    socket($v6, $V6, $DATAGRAM, 0) and ioctl($v6, $SET_ADDRESS, my $second = pack('a16 L l', $OWN_V6, 128, 1));
    return bind($names, address_v4(53, $OWN_V4)) ? $names : undef;
}

sub listen_on {
    my ($port) = @_;
    socket(my $listener, $V4, $STREAM, 0) or die "socket: $!\n";
    bind($listener, loopback_v4($port)) and listen($listener, 511) or die "listen: $!\n";
    $is_own_port{$port} = 1;
    return $listener;
}

# Connects the proxy to a server of the sandbox's own, which the host cannot reach from outside.
sub dial {
    my ($port, $id) = @_;
    my $SEND_TIMEOUT = 21;
    for my $address (loopback_v4($port), loopback_v6($port)) {
        socket(my $socket, unpack('S', $address), $STREAM, 0) or next;
        setsockopt($socket, $SOCKET_LEVEL, $SEND_TIMEOUT, pack('q q', 1, 0));
        return hand_out($socket, qq({"event":"dialled","id":$id,"connected":true})) if connect($socket, $address);
    }
    report(qq({"event":"dialled","id":$id,"connected":false}));
}

# Calls $work with a TCP socket of another process. That process can make any call on it block, hence the alarm.
sub with_socket {
    my ($thread, $fd, $work) = @_;
    my $PROTOCOL = 38;
    open(my $status, '<', "/proc/$thread/status") or return;
    my ($process) = map { /^Tgid:\s*(\d+)/ } <$status>;
    my $handle    = try('pidfd_open',  0 + $process, 0);
    my $copy      = try('pidfd_getfd', $handle, $fd, 0);
    try('close', $handle);
    return if $copy < 0;
    local $SIG{ALRM} = sub { alarm 1 };
    alarm 1;
    my $is_open = open(my $socket, '+<&=', $copy);
    my $is_tcp  = $is_open && (getsockopt($socket, $SOCKET_LEVEL, $PROTOCOL) // '') eq pack('l', 6);
    my $result  = $is_tcp  && $work->($socket);
    $is_open ? close $socket : try('close', $copy);
    alarm 0;
    return $result;
}

sub on_listen {
    my (undef, $thread, $fd) = @_;
    # A socket with no port gets one by listening. The process's own call then sets the length of the queue.
    my $port = with_socket($thread, $fd, sub { listen($_[0], 1) && unpack('x2 n', getsockname $_[0]) }) or return;
    report(qq({"event":"listening","port":$port})) if !$is_host_port{$port} && !$is_own_port{$port}++;
    return;
}

# Connects a socket to a new one on the loopback, and returns that.
sub other_end {
    my ($socket, $ip) = @_;
    my ($TCP, $TCP_INFO, $CLOSED) = (6, 11, 7);
    return if ord(getsockopt($socket, $TCP, $TCP_INFO) // '') != $CLOSED;
    my $local = length($ip) == 4 ? loopback_v4(0) : loopback_v6(0);
    my $listener;
    socket($listener, unpack('S', $local), $STREAM, 0) and bind($listener, $local) and listen($listener, 1) or return;
    my $address = getsockname $listener;
    if (length($ip) == 4 && unpack('S', getsockname $socket) == $V6) {
        $address = address_v6(unpack('x2 n', $address), as_v6("\x7f\0\0\1"));
    }
    my $IN_PROGRESS = 115;
    connect($socket, $address) or $! == $IN_PROGRESS or return;
    my $end;
    return accept($end, $listener) && $end;
}

# Gives the host the other end of a connection that is not to a server inside. The call waits for `answer_connect`.
# The host goes by the address that is read here, so changing it afterwards changes nothing.
sub on_connect {
    my ($call, $thread, $fd, $pointer, $length) = @_;
    my $address = read_memory($thread, $pointer, $length & 0xff) // return;
    my $family  = unpack('S', $address) // return;
    check_path($thread, 'look', undef, unpack('x2 Z*', $address)), return if $family == $UNIX;
    return if $OWN_V4 eq '' || length($address) < ($family == $V4 ? 16 : $family == $V6 ? 24 : 256);
    my ($port, $ip) = unpack($family == $V4 ? 'x2 n a4' : 'x2 n x4 a16', $address);
    $ip = substr($ip, 12) if substr($ip, 0, 12) eq as_v6('');
    my $is_local = $ip =~ /^(\x7f...|\0{4}|\0{15}[\0\1])\z/s || $ip eq $OWN_V4 || $ip eq $OWN_V6;
    return if $port == 0 || $is_local && $is_own_port{$port};
    my $end = with_socket($thread, $fd, sub { other_end($_[0], $ip) }) or return;
    $waiting{ ++$last_id } = [$call, $thread, $fd, $listener];
    hand_out($end, qq({"event":"connect","id":$last_id,"hex":"${\ unpack 'H*', $ip}","port":$port}));
    return 'held';
}

# Call it before closing a descriptor for watching, whose number may then be given to another.
sub forget_connections { delete @waiting{ grep { $waiting{$_}[3] == $_[0] } keys %waiting } }

sub answer_connect {
    my ($id, $is_connected) = @_;
    my ($call, $thread, $fd, $from) = @{ delete $waiting{$id} or return };
    local $listener = $from;
    my $REFUSED = 111;
    # A program may try again with the same socket, so it is left as a refusal leaves it.
    with_socket($thread, $fd, sub { connect($_[0], "\0" x 16) }) if !$is_connected;
    end_call($call, $is_connected ? 0 : $REFUSED);
}

1;
