# The part of process 1 that watches. The kernel stops the command's processes at the calls that name a file, start
# a program or connect, and this tells the host of those that are about to fail. It then lets each call go on, so
# watching only explains: the mounts, the namespaces and the filter still do the containing.

my ($RECEIVE, $SEND, $ADD_DESCRIPTOR, $SET_FLAGS) = (0xc0502100, 0xc0182101, 0x40182103, 0x40082104);
my ($IOCTL, $READ_MEMORY) = map { 0 + one("syscall.$_") } qw(ioctl process_vm_readv);
my ($NOT_PERMITTED, $NOT_FOUND, $INTERRUPTED, $MAX_PATH, $MAX_LINKS, $CURRENT_FOLDER) = (1, 2, 4, 4096, 40, -100);

# By number: what each call does, and which of its arguments are the folder, the name and the flags.
our %calls = map { my ($number, @rest) = split ' '; ($number => \@rest) } all('watch');
# For the calls that may only read: where in a notice the name is, and the flags that could say otherwise.
my @READS;
while (my ($number, $call) = each %calls) {
    my ($action, undef, $name, $flags) = @$call;
    $READS[$number] = [32 + 8 * $name, $action eq 'open' && 32 + 8 * $flags]
        if $action =~ /^l?stat\z/ || $action eq 'open' && $flags >= 0;
}
# What is at or below a path: `shown` as on the host, `ignored`, `hidden`, `credential`, or else `absent`.
my %zones = map { reverse split ' ', $_, 2 } all('zone');
# Read-only folders with nothing hidden in them, which is where most calls go.
my $LIBRARIES = join '|', '(?!)', map { quotemeta "$_/" } all('libraries');
my %is_known_program = map { $_ => 1 } all('knownProgram');
my ($MAX_REPORTS, $MAX_PER_SECRET, $MAX_TASKS, $MAY_EXECUTE) = map { one($_) } qw(maxReports maxPerSecret maxTasks programs);

our ($listener, $joined_id);
my (%reported, %counts, $tasks, $is_burst_over);
# In a live workspace, guard.pl decides whether a call goes on.
our ($is_guarded, %is_git_only_name);
vec(my $memory = '', $MAX_PATH - 1, 8) = 0;
my ($INTO_MEMORY, $SHORT) = (pack('P Q', $memory, $MAX_PATH), pack('Q', 256));

sub start_watching {
    my $SAME_PROCESSOR = 1;
    ($listener) = @_;
    $SIG{ALRM} = sub { $is_burst_over = 1 };
    # Since Linux 6.6 this spares each call a wait for another processor.
    syscall($IOCTL, $listener, $SET_FLAGS, $SAME_PROCESSOR);
}

sub mark_hidden { $zones{ $_[0] } = 'hidden' }

# Between the calls of a sandbox that stays up.
sub forget_attempts { %reported = %counts = () }

sub ask_kernel { syscall($IOCTL, $listener, $_[0], my $copy = $_[1]) == 0 }
sub answer     { 1 while syscall($IOCTL, $listener, $SEND, my $copy = $_[0]) && $! == $INTERRUPTED }
sub end_call   { answer(pack 'Q q l L', $_[0], 0, -$_[1], 0) }

sub continue_call { answer(pack 'Q q l L', $_[0], 0, 0, my $CONTINUE = 1) }

# Ends a call with a copy of a descriptor as its result. Before Linux 5.14 that takes two steps.
sub give_descriptor {
    my ($call, $fd, $flags) = @_;
    my ($AND_ANSWER, $INVALID, $copy) = (2, 22);
    for my $how ($AND_ANSWER, 0) {
        do { $copy = syscall($IOCTL, $listener, $ADD_DESCRIPTOR, my $request = pack 'Q L4', $call, $how, $fd, 0, $flags) }
            while $copy < 0 && $! == $INTERRUPTED;
        return $how || answer(pack 'Q q l L', $call, $copy, 0, 0) if $copy >= 0;
        last if $! != $INVALID;
    }
    end_call($call, 0 + $!);
}

# Reports an attempt once, and at most $most of those that share the counter named $count. Each secret has a counter
# of its own, so that no flood of other attempts can use it up. $by is the program, if it is a known one.
sub report_attempt {
    my ($action, $path, $count, $most, $by) = @_;
    # During a burst of reads, the host may have asked that an earlier call's attempts be forgotten.
    hear_host() if %counts;
    my $key = "$joined_id\0$count\0$action\0$path";
    return if $reported{$key};
    return $count eq '' && report_once('overflow') if $counts{$count}++ >= $most;
    $reported{$key} = 1;
    report_for_command(sprintf '{"event":"attempt","action":"%s","hex":"%s","by":"%s"}', $action, unpack('H*', $path), $by);
}

sub report_once { report_attempt($_[0], '', $_[0], 1, '') }

sub read_memory {
    my ($thread, $pointer, $length) = @_;
    my $got = syscall($READ_MEMORY, $thread, $INTO_MEMORY, 1, pack('Q Q', $pointer, $length), 1, 0);
    return substr($memory, 0, $got) if $got >= 0;
    report_once('unreadable') if $! == $NOT_PERMITTED;
    return;
}

sub read_name {
    for my $length (256, $MAX_PATH) {
        my $text = read_memory(@_, $length) // return;
        my $end  = index $text, "\0";
        return substr($text, 0, $end) if $end >= 0;
    }
    return;
}

# What has been found out about the paths of the present call.
my (%real_paths, %folders);
sub forget_paths { %real_paths = %folders = () }

sub absolute_path {
    my ($thread, $folder, $name) = @_;
    return $name if substr($name, 0, 1) eq '/';
    my $fd   = unpack 'l', pack 'q', $folder // $CURRENT_FOLDER;
    my $link = $fd == $CURRENT_FOLDER ? 'cwd' : "fd/$fd";
    return ($folders{$link} //= readlink("/proc/$thread/$link") // return) . "/$name";
}

sub real_path { $real_paths{ $_[1] } //= &follow_links }

# Follows the links in a path as that thread would, as far as they exist.
sub follow_links {
    my ($thread, $path) = @_;
    my ($real, $links, $exists, @names) = ('', 0, 1, split '/', $path);
    while (defined(my $name = shift @names)) {
        next if $name eq '' || $name eq '.';
        $real =~ s{/[^/]*\z}{}, next if $name eq '..';
        $name = $thread if $real eq '/proc' && $name =~ /^(thread-)?self\z/;
        my $target = $exists ? readlink "$real/$name" : undef;
        $exists = 0 if !defined $target && $! == $NOT_FOUND;
        $real .= "/$name", next if !defined $target || $target =~ /^\w+:\[/ || ++$links > $MAX_LINKS;
        $real = '' if $target =~ m{^/};
        unshift @names, split '/', $target;
    }
    return $real;
}

sub zone_of {
    my ($path) = @_;
    $path = substr($path, 0, rindex $path, '/') while $path ne '' && !$zones{$path};
    return ($zones{$path} // 'absent', $path);
}

# Some programs look for their own credentials whenever they start. npm is known by the name that it gives itself.
sub known_program {
    my ($thread) = @_;
    my ($name) = readlink("/proc/$thread/exe") =~ m{^/(?:usr|nix)/.*/([^/]+)\z};
    return $name if $is_known_program{$name};
    open(my $title, '<', "/proc/$thread/comm") or return '';
    return <$title> =~ /^npm\b/ ? 'npm' : '';
}

sub may_write {
    my ($path, $WRITE) = ($_[0] || '/', 2);
    return try('faccessat', $CURRENT_FOLDER, $path, $WRITE) == 0;
}

sub check_space {
    for my $folder (all('scratch')) {
        my $facts = "\0" x 128;
        syscall(0 + one('syscall.statfs'), "$folder", $facts) == 0 or next;
        report_once('full') if unpack('x32 Q', $facts) == 0;
    }
}

sub will_fail {
    my ($action, $path, $zone) = @_;
    my $is_secret = $zone eq 'hidden' || $zone eq 'credential';
    my $parent    = $path =~ s{/[^/]*\z}{}r;
    return $is_secret || $zone eq 'absent' && !-e $path if $action =~ /^(read|look|execute)\z/;
    return $zone eq 'credential' || !may_write(-e $path ? $path : $parent) && ($zone ne 'shown' || $! != $NOT_FOUND)
        if $action eq 'write';
    return 0 if $action eq 'mkdir' && -e $path;
    return !may_write($parent) && ($zone ne 'shown' || $! != $NOT_FOUND);
}

# `mkdir -p` stops at the first folder that it cannot make, and only its arguments say which one it wanted.
# It cuts the argument short there as it goes.
sub report_folder_wanted {
    my ($thread, $path) = @_;
    open(my $arguments, '<', "/proc/$thread/cmdline") or return;
    sysread($arguments, my $words, $MAX_PATH);
    report_attempt('look', "$path/$1", '', $MAX_REPORTS, '') if $words =~ m{^mkdir\0.*\Q$path\E[/\0]([^\0]+)}s;
}

# Reports a call that will fail. For one that changes something and will not, gives the real path.
sub check_path {
    my ($thread, $action, $folder, $name) = @_;
    return if $name eq '';
    my $path = absolute_path($thread, $folder, $name) // return;
    # These are watched only to follow a live workspace, and explain no denial.
    return real_path($thread, $path) if $action eq 'alter';
    if ($action eq 'lstat') {
        return if lstat $path;
        $action = 'look';
    }
    elsif ($action eq 'read' || $action eq 'look' || $action eq 'execute') {
        return if (-f $path || -d _ && $zones{$path} ne 'hidden') && index($path, '/proc/') < 0;
    }
    check_space() if $action eq 'remove';
    # These act on a link itself, and not on what it leads to.
    my ($above, $last) = $action =~ /^(remove|rename|replace)\z/ ? $path =~ m{^(.*?)((?:/[^/]+)?)/*\z}s : ($path, '');
    $path = substr(real_path($thread, $above) . $last, 0, $MAX_PATH);
    my ($zone, $root) = zone_of($path);
    return if $zone eq 'ignored';
    return $path if !will_fail($action, $path, $zone);
    report_folder_wanted($thread, $path) if $action eq 'mkdir';
    $action = 'change' if $action =~ /^(remove|rename|replace)\z/;
    my $by = $zone eq 'credential' ? known_program($thread) : '';
    my @limit = $zone eq 'hidden' || $zone eq 'credential' ? ("$root\0$action\0$by", $MAX_PER_SECRET) : ('', $MAX_REPORTS);
    report_attempt($action, $path, @limit, $by);
    return;
}

# An overlay cannot rename a folder that was there before the run, unless rename.pl replaces it first.
sub on_rename {
    my ($from, $to) = @_;
    my ($device) = lstat $from;
    return if !-d _ || !grep { index($from, "$_/") == 0 && (stat)[0] == $device } all('layer');
    require $0 =~ s/launch\.pl\z/rename.pl/r;
    make_renameable($from, $to, $device) or report_attempt('rename', $from, 'rename', $MAX_PER_SECRET, '');
}

# Without `execute`, no start goes on, whatever it names.
sub refuse_program {
    my ($call, $thread, $pointer) = @_;
    report_attempt('start', (read_name($thread, $pointer) // '') =~ s{.*/}{}sr, 'start', $MAX_REPORTS, '');
    end_call($call, $NOT_PERMITTED);
    return 'held';
}

# Counting is slow, so it is done only when the starts since the last count could have reached the limit.
sub on_fork {
    return if ++$tasks < $MAX_TASKS || $counts{processes};
    opendir(my $all, '/proc') or return;
    $tasks = 0;
    for (grep { /^\d+\z/ && $_ != 1 } readdir $all) { $tasks += ((stat "/proc/$_/task")[3] // 2) - 2 }
    report_once('processes') if $tasks >= $MAX_TASKS;
    return;
}

my %HANDLERS = (
    connect   => \&on_connect,
    listen    => \&on_listen,
    fork      => \&on_fork,
    sigaction => \&on_sigaction,
    setitimer => \&on_setitimer,
);

sub inspect {
    my ($call, $thread, $number, @arguments) = @_;
    my ($action, $folder, $name, $flags) = @{ $calls{$number} };
    return $HANDLERS{$action}->($call, $thread, @arguments) if $HANDLERS{$action};
    return refuse_program($call, $thread, $arguments[$name]) if $action eq 'execute' && !$MAY_EXECUTE;
    ($folder, $name) = $folder < 0 ? (-1, 1) : (2, 3) if $action eq 'link';
    $action = 'alter' if $action =~ /^(link|make|chmod|truncate|touch)\z/;
    my ($WRITING, $NO_FOLLOW) = (0103, 0x100);
    # `openat2` keeps its flags in memory.
    my $how = 0 + ($flags >= 0 ? $arguments[$flags] : $action eq 'open' && unpack 'Q', read_memory($thread, $arguments[2], 8) // '');
    $action = $how & $WRITING   ? 'write' : 'read' if $action eq 'open';
    $action = $how & $NO_FOLLOW ? 'lstat' : 'look' if $action eq 'stat';
    my $path = read_name($thread, $arguments[$name]) // return;
    return if $action =~ /^(?:read|look|lstat)\z/ && $path =~ /^(?:$LIBRARIES)/o && index($path, '/..') < 0;
    my $from = check_path($thread, $action, $folder < 0 ? undef : $arguments[$folder], $path);
    return if $action =~ /^(?:read|look|lstat|execute)\z/;
    return on_write([@_], $action, $from) if $action ne 'rename';
    my ($new_folder, $new_name) = $folder < 0 ? (undef, $arguments[1]) : @arguments[2, 3];
    my $to = check_path($thread, 'replace', $new_folder, read_name($thread, $new_name) // return);
    on_rename($from, $to) if defined $from && defined $to;
    return defined $from && defined $to && on_write([@_], $action, $from, $to);
}

sub set_timer { try('setitimer', 0, pack('q4', 0, $_[0], 0, $_[0]), 0) }

# Most calls read a file that is there, and they come in bursts. This lets those go on with as little work as it can,
# for some milliseconds, since nothing else is heard meanwhile. It returns the first call that needs a closer look, if any.
sub pass_reads {
    my ($BURST_US, $GO_ON, $EMPTY) = ($is_guarded ? 2_000 : 10_000, pack('q l L', 0, 0, 1), "\0" x 80);
    my $TRUNCATING = 01000;
    my ($notice, $has_timer, $thread, $number, $read, $path, $file);
    $is_burst_over = 0;
    until ($is_burst_over) {
        syscall($IOCTL, $listener, $RECEIVE, $notice = $EMPTY) and undef $notice, last;
        ($thread, $number) = unpack 'x8 L x4 l', $notice;
        $read = $READS[$number] or last;
        last if $read->[1] && vec($notice, $read->[1], 8) & 0103;
        last if $is_guarded && $read->[1] && vec($notice, $read->[1] + 1, 8) & $TRUNCATING >> 8;
        syscall($READ_MEMORY, $thread, $INTO_MEMORY, 1, substr($notice, $read->[0], 8) . $SHORT, 1, 0) == 256 or last;
        $path = unpack 'Z256', $memory;
        last if %is_git_only_name && $is_git_only_name{ substr $path, rindex($path, '/') + 1 };
        if ($path =~ /^(?:$LIBRARIES)/o && index($path, '/..') < 0) { undef $file }
        else                                                        { $file = plain_file($thread, $path, $notice, $read) or last }
        last if $is_guarded && !may_pass_read($thread, $file, $read->[1]);
        answer(substr($notice, 0, 8) . $GO_ON);
        undef $notice;
        $has_timer ||= set_timer($BURST_US) == 0 or last;
    }
    set_timer(0) if $has_timer;
    return $notice;
}

# Gives a path to the file or folder that a call names, if that is there and is nothing special.
sub plain_file {
    my ($thread, $path, $notice, $read) = @_;
    return if length($path) == 256 || index($path, 'proc/') >= 0;
    return (-f $path || -d _ && $zones{$path} ne 'hidden') && $path if ord($path) == ord('/');
    my $fd = $read->[0] == 32 ? $CURRENT_FOLDER : unpack 'x32 l', $notice;
    $path = $fd == $CURRENT_FOLDER ? "/proc/$thread/cwd/$path" : "/proc/$thread/fd/$fd/$path";
    return -f $path && $path;
}

sub pass_call { $is_guarded ? &guard_call : continue_call($_[0]) }

# Takes calls from the kernel. A process may have been killed since it made one, and then there is none.
sub watch_call {
    my $notice = "\0" x 80;
    if (is_tracing()) { syscall($IOCTL, $listener, $RECEIVE, $notice) == 0 or return }
    else              { $notice = pass_reads() // return }
    my @call = unpack 'Q L x4 l x12 q6', $notice;
    resend_signal($call[1]);
    forget_paths();
    finish_call($call[1]) if $is_guarded;
    inspect(@call) or pass_call(@call);
}

1;
