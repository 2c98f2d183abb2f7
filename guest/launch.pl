# Process 1 of every Linux sandbox. It finishes the confinement, starts the command, and reports to the
# host once nothing else is left alive. Perl, because it starts in a millisecond and makes raw system calls.
# It also watches what the command tries (watch.pl), and hands its connections to the host (network.pl).
# Any failure here ends the sandbox before the command starts.
# The linter applies `strict`, which would take a tenth of this script's time to load.

my ($HANDED, $RESULT, $CONTROL, $SETTINGS, $REPORTS, @STREAMS) = (0, 3, 4, 5, 9, 6, 7, 8);
die "the launcher must be process 1\n" if $$ != 1;

my %set;

sub replace_settings {
    my %given;
    for (split /\0/, $_[0]) {
        my ($key, $value) = split /=/, $_, 2;
        push @{ $given{$key} }, $value;
    }
    @set{ keys %given } = values %given;
}

open(my $settings, '<&=', $SETTINGS) or die "settings: $!\n";
replace_settings(do { local $/; <$settings> });
close $settings;
open(my $control, '+<&=', $CONTROL) or die "control channel: $!\n";

sub all    { @{ $set{ $_[0] } || [] } }
sub one    { (all($_[0]))[0] }
sub try    { my $name = shift; syscall(0 + one("syscall.$name"), @_) }
sub call   { &try(@_) >= 0 or die "$_[0]: $!\n" }
sub report { syswrite($control, "$_[0]\n") or die "the host is gone\n" }

# The id of the later command that is being started or watched, if one is (join.pl).
our $joined_id;
sub report_for_command { $joined_id ? tell_joined($joined_id, $_[0]) : report($_[0]) }

require $0 =~ s/launch\.pl\z/$_/r for qw(network.pl signals.pl watch.pl background.pl job.pl join.pl writes.pl),
    one('liveFolder') ? 'live.pl' : ();

# The capabilities that process 1 keeps. With the first, no process can hide its memory or its sockets from being watched.
# The second is kept only for a live workspace, whose mounts have to be put back.
my ($TRACE, $MOUNT) = (1 << 19, 1 << 21);
my $is_live = defined one('liveFolder');
our $is_guarded;

sub install_filter {
    my ($program, $flags) = @_;
    return try('seccomp', 1, $flags, pack('S x6 P', length($program) / 8, $program));
}

sub keep_capabilities {
    my ($kept, $VERSION) = ($_[0], 0x20080522);
    return try('capset', pack('L l', $VERSION, 0), pack('L L x16', $kept, $kept)) == 0;
}

# The device nodes are the host's own, and a sandbox started by root owns them: without this it could chmod them.
sub seal_devices {
    my ($NEW_MOUNT_NAMESPACE, $REMOUNT_BIND_READ_ONLY) = (0x20000, 0x102b);
    try('unshare', $NEW_MOUNT_NAMESPACE) == 0 or die "sealing devices: $!\n";
    call('mount', 0, my $path = "/dev/$_", 0, $REMOUNT_BIND_READ_ONLY, 0) for qw(null zero full random urandom tty);
}

sub drop_privileges {
    my ($can_mount, $SET_DUMPABLE) = ($_[0], 4);
    keep_capabilities($TRACE | ($can_mount ? $MOUNT : 0)) or keep_capabilities(0) or die "capabilities: $!\n";
    call('prctl', $SET_DUMPABLE, 0, 0, 0, 0);
    install_filter(pack('H*', one('filter')), 0) == 0 or die "seccomp: $!\n";
}

sub die_with_bubblewrap {
    my ($SET_PARENT_DEATH_SIGNAL, $KILL) = (1, 9);
    call('prctl', $SET_PARENT_DEATH_SIGNAL, $KILL, 0, 0, 0);
}

# A descriptor travels in an empty packet.
sub send_descriptor {
    my ($channel, $fd) = @_;
    my $rights = pack('Q l l l x4', 20, 1, 1, $fd);
    call('sendmsg', $channel, pack('x32 P Q x8', $rights, length $rights), 0);
}

sub receive_descriptor {
    vec(my $rights = '', 23, 8) = 0;
    call('recvmsg', $_[0], pack('x32 P Q x8', $rights, length $rights), 0);
    my ($length, $fd) = unpack 'Q x8 l', $rights;
    return $length ? $fd : undef;
}

# Passes a socket to the host, and then says what it is.
sub hand_out {
    my ($socket, $message) = @_;
    send_descriptor($HANDED, fileno $socket);
    close $socket;
    report($message);
}

# Removes a file of the host's from the overlay. Making it first covers one that the overlay remembers as absent.
sub hide {
    my ($hex, $CREATE_ONLY, $NOT_FOUND) = ($_[0], 0301, 2);
    my $path = pack 'H*', $hex;
    mark_hidden($path);
    sysopen(my $file, $path, $CREATE_ONLY);
    unlink $path or $! == $NOT_FOUND or report(qq({"event":"unhidden","hex":"$hex"}));
}

my $requests = '';

sub serve_host {
    sysread($control, $requests, 65536, length $requests) or die "the host is gone\n";
    while ($requests =~ s/^(.*)\n//) {
        my $request = $1;
        replace_settings(pack 'H*', $1)    if $request =~ /^\{"command":"([0-9a-f]+)"\}$/;
        dial("$1", "$2")                   if $request =~ /^\{"dial":(\d+),"id":(\d+)\}$/;
        hide("$1")                         if $request =~ /^\{"hide":"([0-9a-f]+)"\}$/;
        answer_connect("$1", $2 eq 'true') if $request =~ /^\{"answer":(\d+),"connected":(\w+)\}$/;
        request_join("$1", "$2", "$3")     if $request =~ /^\{"join":(\d+),"pipes":(\d),"hex":"([0-9a-f]+)"\}$/;
        signal_joined("$2", "$1")          if $request =~ /^\{"signal":"(TERM|KILL)","id":(\d+)\}$/;
        forget_attempts()                  if $request eq '{"forget":true}';
        release_writes()                   if $request eq '{"saved":true}';
        serve_job($request);
        serve_live($request) if $is_live;
    }
}

# Waits for the host for so many seconds, or not at all.
sub hear_host {
    vec(my $readable = '', $CONTROL, 1) = 1;
    serve_host() if select($readable, undef, undef, $_[0] // 0) > 0;
}

my ($pin_notices, $mount_changes) = ('', '');

# Reaps orphans, answers the host and watches until the command ends. Returns the command's wait status.
# With -1 for the command it waits for every process, and with `$seconds` it returns nothing once those have passed.
# This is what ends a sandbox whose host was killed, so it looks at the channel after every orphan and every call.
sub wait_for {
    my ($command, $listener, $seconds) = @_;
    my ($NO_HANG, $ALSO_STOPPED, $STOPPED, $channels, $may_have_ended) = (1, 2, 0x7f, '', 1);
    vec($channels, $_, 1) = 1 for $CONTROL, $listener // ();
    $channels |= $pin_notices;
    # The signal interrupts select. The timeout is for one that arrives just before it.
    local $SIG{CHLD} = sub { $may_have_ended = 1 };
    while (1) {
        if ($may_have_ended) {
            $may_have_ended = 0;
            my $ended = waitpid(-1, $NO_HANG | $ALSO_STOPPED);
            my $status = ${^CHILD_ERROR_NATIVE};
            if    ($ended > 0 && ($status & 0xff) == $STOPPED) { on_stop($ended, $status), on_job_stop($ended, $status) }
            elsif ($ended == $command || $ended < 0)           { return $? }
            elsif ($ended > 0)                                 { on_reaped($ended, $?) }
            $may_have_ended = 1 if $ended;
        }
        resend_late_signals();
        my $timeout = $is_live ? tend_pins() : 0.1;
        resume_writes();
        $timeout = 0 if $may_have_ended;
        my ($found, $unused) = select(my $readable = $channels | joined_channels(), undef, my $raised = $mount_changes, $timeout);
        settle('mounts have changed') if $is_live && $found > 0 && $raised =~ /[^\0]/;
        # Perl has no fine clock of its own, so each turn counts as a millisecond besides its wait.
        return if defined $seconds && ($seconds -= $timeout - $unused + 0.001) < 0;
        next   if $found <= 0;
        serve_host() if vec($readable, $CONTROL, 1);
        serve_joined($readable);
        next if !defined $listener || !vec($readable, $listener, 1);
        if (is_deserted($listener)) { vec($channels, $listener, 1) = 0 }
        else                        { watch_call() }
    }
}

sub close_all_but {
    my %kept = map { $_ => 1 } @_;
    opendir(my $folder, '/proc/self/fd') or die "descriptors: $!\n";
    my @open = grep { /^\d+$/ && !$kept{$_} } readdir $folder;
    closedir $folder;
    try('close', 0 + $_) for @open;
}

# Leaves a later command nothing of process 1's but what the first command had before its own start.
sub use_streams {
    (my $channel, @STREAMS[0 .. 2], my $result) = @_;
    call('dup3', $result, $RESULT, 0) if defined $result;
    close_all_but($CONTROL, $channel, @STREAMS, all('cgroup'), defined $result ? $RESULT : ());
}

# Without `execute`, the command's filter lets execve through only with a random key in an unused register. The key
# is made after the fork, and is gone once the command replaces this process.
sub command_filter {
    my ($name, $key) = @_;
    my $program = pack 'H*', one("$name.filter");
    my @offsets = all("$name.keyOffset");
    substr($program, $offsets[$_], 4) = substr($key, 4 * $_, 4) for 0 .. $#offsets;
    return $program;
}

# Gives process 1 the descriptor on which it watches, and returns whether there is one. There is none before Linux 5.6,
# or inside another sandbox that already watches in this way.
sub install_command_filter {
    my ($key, $channel) = @_;
    my ($NEW_LISTENER, $ONLY_KILL_INTERRUPTS, $SET_DUMPABLE) = (8, 32, 4);
    # A later command starts among other processes, which could then read its key.
    call('prctl', $SET_DUMPABLE, 1, 0, 0, 0) if !$joined_id;
    my $can_watch = try('pidfd_getfd', try('pidfd_open', 0 + $$, 0), $CONTROL, 0) >= 0;
    for my $flags ($can_watch ? ($NEW_LISTENER | $ONLY_KILL_INTERRUPTS, $NEW_LISTENER) : ()) {
        my $listener = install_filter(command_filter('watched', $key), $flags);
        send_descriptor(fileno $channel, $listener), return 1 if $listener >= 0;
    }
    install_filter(command_filter('unwatched', $key), 0) == 0 or die "seccomp: $!\n";
    return 0;
}

sub confine_command {
    my ($channel, $key) = ($_[0], "\0" x 8);
    keep_capabilities(0) or die "capabilities: $!\n";
    call('getrandom', $key, 8, 0);
    my $is_watched = install_command_filter($key, $channel);
    push @{ $set{variable} }, all('unwatched.variable') if !$is_watched;
    # Process 1 closes its end once it has opened every listener.
    shutdown $channel, 1;
    sysread $channel, my $nothing, 1;
    become_job();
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
    call('dup3', $STREAMS[$_], $_, 0) for 0 .. 2;
    use_terminal();
    try('close', $_) for @STREAMS;
    return unpack 'q', $key;
}

sub become_command {
    my $key = eval { confine_command(@_) };
    defined $key or report_for_command('{"event":"broken","hex":"' . unpack('H*', $@) . '"}'), exit 125;
    my @arguments   = all('argument');
    my @environment = all('variable');
    my ($NOT_FOUND, $error) = (2, 2);
    for my $program (all('program')) {
        try('execve', "$program", pack('p* x8', @arguments), pack('p* x8', @environment), $key);
        $error = 0 + $! if $! != $NOT_FOUND;
    }
    report_for_command(qq({"event":"unstartable","errno":$error}));
    exit($error == $NOT_FOUND ? 127 : 126);
}

my @command_fds = (@STREAMS, all('cgroup'), one('result') ? $RESULT : (), one('reports') ? $REPORTS : ());
close_all_but(0 .. 2, $CONTROL, @command_fds);
seal_devices() if one('sealDevices');
my $name_server = one('ownAddress') && make_own_network();
my $can_mount = $is_live && prepare_covers();
drop_privileges($can_mount);
die_with_bubblewrap();
($pin_notices, $mount_changes) = guard_pins() if $is_live;
my $terminal  = open_terminal();
my %listeners = map { $_ => listen_on($_) } all('listen');
# A sandbox that was started ahead of its run has no command yet.
report('{"event":"waiting"}') if !$set{cwd};
serve_host() until $set{cwd};

my ($UNIX, $PACKETS) = (1, 5);
socketpair(my $to_command, my $to_launcher, $UNIX, $PACKETS, 0) or die "socketpair: $!\n";
my $command = fork // die "fork: $!\n";
close($to_command), become_command($to_launcher) if $command == 0;
close $to_launcher;
follow_job($command);
my $listener = receive_descriptor(fileno $to_command);
if   (defined $listener) { start_watching($listener) }
else                     { $listeners{$_} = listen_on($_) for all('unwatched.listen') }
$is_guarded = $can_mount && defined $listener;
start_command($to_command, defined $listener);
$SIG{TERM} = sub { kill 'TERM', -1 };
# Later commands join the same cgroup.
my %is_kept = map { $_ => 1 } one('outlastsCommand') ? all('cgroup') : ();
try('close', 0 + $_) for grep { !$is_kept{$_} } @command_fds;
# The host takes a message on stderr to mean that nothing ran. It does its part while the command starts.
close STDERR;
hand_out($listeners{$_}, qq({"event":"listener","port":$_})) for keys %listeners;
hand_out($name_server, '{"event":"nameServer"}') if $name_server;
hand_out($terminal,    '{"event":"terminal"}')   if $terminal;
report('{"event":"ready","watched":' . (defined $listener ? 'true' : 'false') . '}');

my $status = wait_for($command, $listener);
outlast_command($status, $listener);
check_space();
do { kill 'KILL', -1 } while wait > 0;

my ($CHILDREN, $usage) = (-1, "\0" x 144);
call('getrusage', $CHILDREN, $usage);
my $peak_kb = unpack 'x32 q', $usage;
report(qq({"event":"exit","status":$status,"peakKb":$peak_kb}));

# A request that finds this end closed would make the host drop the report unread, so stay until it hangs up.
my ($INTERRUPTED, $unanswered) = (4, '');
1 while sysread($control, $unanswered, 4096) // $! == $INTERRUPTED;
