# Process 1 of every Linux sandbox. It finishes the confinement, starts the command, and reports to the
# host once nothing else is left alive. Perl, because it starts in a millisecond and makes raw system calls.
# Any failure here ends the sandbox before the command starts.
# The linter applies `strict`, which would take a tenth of this script's time to load.

my ($HANDED, $RESULT, $CONTROL, $SETTINGS, $REPORTS, @STREAMS) = (0, 3, 4, 5, 9, 6, 7, 8);
die "the launcher must be process 1\n" if $$ != 1;

my %set;
open(my $settings, '<&=', $SETTINGS) or die "settings: $!\n";
for (split /\0/, do { local $/; <$settings> }) {
    my ($key, $value) = split /=/, $_, 2;
    push @{ $set{$key} }, $value;
}
close $settings;
open(my $control, '+<&=', $CONTROL) or die "control channel: $!\n";

sub all    { @{ $set{ $_[0] } || [] } }
sub one    { (all($_[0]))[0] }
sub try    { my $name = shift; syscall(0 + one("syscall.$name"), @_) }
sub call   { &try(@_) >= 0 or die "$_[0]: $!\n" }
sub report { syswrite($control, "$_[0]\n") or die "the host is gone\n" }

sub install_filter {
    my ($program) = @_;
    call('seccomp', 1, 0, pack('S x6 P', length($program) / 8, $program));
}

# The device nodes are the host's own, and a sandbox started by root owns them: without this it could chmod them.
sub seal_devices {
    my ($NEW_MOUNT_NAMESPACE, $REMOUNT_BIND_READ_ONLY) = (0x20000, 0x102b);
    call('unshare', $NEW_MOUNT_NAMESPACE);
    call('mount', 0, my $path = "/dev/$_", 0, $REMOUNT_BIND_READ_ONLY, 0) for qw(null zero full random urandom tty);
}

sub drop_privileges {
    my ($CAPABILITY_VERSION, $SET_DUMPABLE) = (0x20080522, 4);
    call('capset', pack('L l', $CAPABILITY_VERSION, 0), "\0" x 24 . '');
    call('prctl', $SET_DUMPABLE, 0, 0, 0, 0);
    install_filter(pack 'H*', one('filter'));
}

sub die_with_bubblewrap {
    my ($SET_PARENT_DEATH_SIGNAL, $KILL) = (1, 9);
    call('prctl', $SET_PARENT_DEATH_SIGNAL, $KILL, 0, 0, 0);
}

# Passes a socket to the host in an empty packet, and then says what it is.
sub hand_out {
    my ($socket, $message) = @_;
    my $rights = pack('Q l l l x4', 20, 1, 1, fileno $socket);
    call('sendmsg', $HANDED, pack('x32 P Q x8', $rights, length $rights), 0);
    close $socket;
    report($message);
}

sub loopback_v4 { pack('S n C4 x8', 2, $_[0], 127, 0, 0, 1) }
sub loopback_v6 { pack('S n x19 C x4', 10, $_[0], 1) }

sub listen_on {
    my ($port) = @_;
    socket(my $listener, 2, 1, 0) or die "socket: $!\n";
    bind($listener, loopback_v4($port)) and listen($listener, 511) or die "listen: $!\n";
    return $listener;
}

# Connects the proxy to a server of the sandbox's own, which the host cannot reach from outside.
sub dial {
    my ($port, $id) = @_;
    my ($SOCKET_LEVEL, $SEND_TIMEOUT) = (1, 21);
    for my $address (loopback_v4($port), loopback_v6($port)) {
        socket(my $socket, unpack('S', $address), 1, 0) or next;
        setsockopt($socket, $SOCKET_LEVEL, $SEND_TIMEOUT, pack('q q', 1, 0));
        return hand_out($socket, qq({"event":"dialled","id":$id,"connected":true})) if connect($socket, $address);
    }
    report(qq({"event":"dialled","id":$id,"connected":false}));
}

# Removes a file of the host's from the overlay. Making it first covers one that the overlay remembers as absent.
sub hide {
    my ($hex, $CREATE_ONLY, $NOT_FOUND) = ($_[0], 0301, 2);
    my $path = pack 'H*', $hex;
    sysopen(my $file, $path, $CREATE_ONLY);
    unlink $path or $! == $NOT_FOUND or report(qq({"event":"unhidden","hex":"$hex"}));
}

# Reaps orphans and answers the host until the command ends. Returns the command's wait status.
# This is what ends a sandbox whose host was killed, so it looks at the channel after every orphan.
sub wait_for {
    my ($command) = @_;
    my ($NO_HANG, $requests) = (1, '');
    # The signal interrupts select. The timeout is for one that arrives just before it.
    local $SIG{CHLD} = sub { };
    while (1) {
        my $ended = waitpid(-1, $NO_HANG);
        return $? if $ended == $command || $ended < 0;
        vec(my $readable = '', $CONTROL, 1) = 1;
        select($readable, undef, undef, $ended ? 0 : 0.1) > 0 or next;
        sysread($control, $requests, 4096, length $requests) or die "the host is gone\n";
        while ($requests =~ s/^(.*)\n//) {
            my $request = $1;
            dial("$1", "$2") if $request =~ /^\{"dial":(\d+),"id":(\d+)\}$/;
            hide("$1")       if $request =~ /^\{"hide":"([0-9a-f]+)"\}$/;
        }
    }
}

sub close_all_but {
    my %kept = map { $_ => 1 } @_;
    opendir(my $folder, '/proc/self/fd') or die "descriptors: $!\n";
    my @open = grep { /^\d+$/ && !$kept{$_} } readdir $folder;
    closedir $folder;
    try('close', 0 + $_) for @open;
}

sub confine_command {
    call('setsid');
    # Perl ignores it, and the command would inherit that.
    $SIG{FPE} = 'DEFAULT';
    for (all('cgroup')) {
        call('write', 0 + $_, my $self = '0', 1);
        try('close', 0 + $_);
    }
    for (all('rlimit')) {
        my ($resource, $soft, $hard) = split ' ';
        # EPERM means that the inherited limit is already lower.
        try('prlimit64', 0, 0 + $resource, pack('Q Q', $soft, $hard), 0) >= 0 or $! == 1 or die "limits: $!\n";
    }
    chdir one('cwd') or die "working folder: $!\n";

    # The second filter lets execve through only with a random key in an unused register. The key is made
    # here, after the fork, and is gone once the command replaces this process.
    my $key = "\0" x 8;
    if (my $filter = one('noExecFilter')) {
        call('getrandom', $key, 8, 0);
        my $program = pack 'H*', $filter;
        my @offsets = all('keyOffset');
        substr($program, $offsets[$_], 4) = substr($key, 4 * $_, 4) for 0, 1;
        install_filter($program);
    }
    call('dup3', $STREAMS[$_], $_, 0) for 0 .. 2;
    try('close', $_) for @STREAMS;
    return unpack 'q', $key;
}

sub become_command {
    my $key = eval { confine_command() };
    defined $key or report('{"event":"broken","hex":"' . unpack('H*', $@) . '"}'), exit 125;
    my @arguments   = all('argument');
    my @environment = all('variable');
    my ($NOT_FOUND, $error) = (2, 2);
    for my $program (all('program')) {
        try('execve', "$program", pack('p* x8', @arguments), pack('p* x8', @environment), $key);
        $error = 0 + $! if $! != $NOT_FOUND;
    }
    report(qq({"event":"unstartable","errno":$error}));
    exit($error == $NOT_FOUND ? 127 : 126);
}

my @command_fds = (@STREAMS, all('cgroup'), one('result') ? $RESULT : (), one('reports') ? $REPORTS : ());
close_all_but(0 .. 2, $CONTROL, @command_fds);
seal_devices() if one('sealDevices');
drop_privileges();
die_with_bubblewrap();
my %listeners = map { $_ => listen_on($_) } all('listen');

my $command = fork // die "fork: $!\n";
become_command() if $command == 0;
$SIG{TERM} = sub { kill 'TERM', -1 };
try('close', 0 + $_) for @command_fds;
# The host takes a message on stderr to mean that nothing ran. It does its part while the command starts.
close STDERR;
hand_out($listeners{$_}, qq({"event":"listener","port":$_})) for keys %listeners;
report('{"event":"ready"}');

my $status = wait_for($command);
do { kill 'KILL', -1 } while wait > 0;

my ($CHILDREN, $usage) = (-1, "\0" x 144);
call('getrusage', $CHILDREN, $usage);
my $peak_kb = unpack 'x32 q', $usage;
report(qq({"event":"exit","status":$status,"peakKb":$peak_kb}));

# A request that finds this end closed would make the host drop the report unread, so stay until it hangs up.
my ($INTERRUPTED, $unanswered) = (4, '');
1 while sysread($control, $unanswered, 4096) // $! == $INTERRUPTED;
