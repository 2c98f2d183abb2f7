# The part of process 1 that mounts over entries of a live workspace while the command runs. It can only take access
# away: every mount that it makes is read-only, and the kernel has locked those that bubblewrap made.

my ($CURRENT_FOLDER, $NO_FOLLOW, $EMPTY_PATH, $RECURSIVE) = (-100, 0x100, 0x1000, 0x8000);
my ($CREATE_ONLY, $CLOSE_ON_EXEC, $PATH_ONLY) = (0301, 02000000, 010000000);
my %TYPES = (1 => 'pipe', 2 => 'device', 4 => 'folder', 8 => 'file', 10 => 'link', 12 => 'socket');
my ($STATX, $KEEP_LINK) = map { 0 + one($_) } qw(syscall.statx noFollow);
my ($store, $count);

# Describes the entry at a path or a descriptor. Its `id` has its birth in it, since an inode's number is used again.
sub facts_of {
    my ($path, $fd) = @_;
    my ($WANTED, $MOUNT_ROOT, $facts) = (0xfff, 0x2000, "\0" x 256);
    syscall($STATX, $fd // $CURRENT_FOLDER, "$path", $NO_FOLLOW | (defined $fd ? $EMPTY_PATH : 0), $WANTED, $facts) == 0
        or return;
    my ($attributes, $mode, $inode, $size, @times) = unpack 'x8 Q x12 S x2 Q Q x32 q L x4 q L', $facts;
    return {
        id       => substr($facts, 32, 8) . substr($facts, 80, 12) . substr($facts, 136, 8),
        type     => $TYPES{ $mode >> 12 } // 'device',
        inode    => $inode,
        size     => $size,
        born     => $times[0] + $times[1] / 1e9,
        changed  => $times[2] + $times[3] / 1e9,
        is_mount => $attributes & $MOUNT_ROOT,
    };
}

# Opens a path that has no link in it, and gives the descriptor.
sub open_exactly {
    my ($path, $flags, $mode) = @_;
    my $NO_LINKS = 4;
    my $fd = try('openat2', $CURRENT_FOLDER, "$path", pack('Q3', $flags | $CLOSE_ON_EXEC, $mode // 0, $NO_LINKS), 24);
    return $fd < 0 ? undef : $fd;
}

# Callers take no descriptor to mean no entry, so a lack of memory or descriptors ends the run.
sub open_entry {
    my $fd = open_exactly($_[0], $PATH_ONLY | $KEEP_LINK);
    my @EXHAUSTED = (12, 23, 24);
    end_run('lost', $_[0]) if !defined $fd && grep { $! == $_ } @EXHAUSTED;
    return $fd;
}

# Call it while process 1 has all its capabilities. Returns false before Linux 5.12, or if it has none.
# Stand-ins are made in a file system that only this process can reach, since it mounts another on top.
sub prepare_covers {
    my ($NEW_MOUNT_NAMESPACE, $NO_DEVICES_OR_SET_ID, $READ_ONLY, $INVALID) = (0x20000, 6, 1, 22);
    my ($folder, $size) = map { one($_) } qw(coverFolder coverBytes);
    my $mount = sub { try('mount', my $source = 'tmpfs', "$folder", my $type = 'tmpfs', $_[0], "size=$size") == 0 };
    try('mount_setattr', -1, 0, 0, 0, 0) < 0 && $! == $INVALID or return 0;
    try('unshare', $NEW_MOUNT_NAMESPACE) == 0 && $mount->($NO_DEVICES_OR_SET_ID) or return 0;
    $store = open_entry($folder);
    mkdir("$folder/empty") && defined $store && $mount->($NO_DEVICES_OR_SET_ID | $READ_ONLY) or die "$folder: $!\n";
    return 1;
}

# Gives a descriptor for a mount of an entry that is not attached anywhere yet.
sub read_only_copy {
    my ($folder, $name) = @_;
    my ($CLONE, $READ_ONLY_AND_INERT, $nothing) = (1, 7, '');
    my $tree = try('open_tree', $folder, "$name", $CLONE | $CLOSE_ON_EXEC | $EMPTY_PATH | $RECURSIVE);
    return if $tree < 0;
    return $tree if try('mount_setattr', $tree, $nothing, $EMPTY_PATH | $RECURSIVE, pack('Q x24', $READ_ONLY_AND_INERT), 32) == 0;
    my $error = 0 + $!;
    try('close', $tree);
    $! = $error;
    return;
}

sub mount_copy {
    my ($target, $folder, $name) = @_;
    my ($BOTH_BY_DESCRIPTOR, $nothing) = (0x44, '');
    my $tree       = read_only_copy($folder, $name) // return 0;
    my $is_mounted = try('move_mount', $tree, $nothing, $target, $nothing, $BOTH_BY_DESCRIPTOR) == 0;
    my $error      = 0 + $!;
    try('close', $tree);
    $! = $error;
    return $is_mounted;
}

# These take the descriptor of the entry to cover, and return whether they did.
sub cover_with_itself { mount_copy($_[0], $_[0], '') }

# Mounted without device access, /dev/null can be neither opened nor run.
sub cover_with_nothing { mount_copy($_[0], $store, facts_of('', $_[0])->{type} eq 'folder' ? 'empty' : '/dev/null') }

# Gives a descriptor for writing to the new file, which the caller must close.
sub cover_with_new_file {
    my ($target, $mode) = @_;
    my $name = 'file-' . ++$count;
    my $fd   = try('openat', $store, $name, $CREATE_ONLY | $CLOSE_ON_EXEC, $mode);
    return if $fd < 0;
    my $is_mounted = mount_copy($target, $store, $name);
    my $error      = 0 + $!;
    try('unlinkat', $store, $name, 0);
    return $fd if $is_mounted;
    try('close', $fd);
    $! = $error;
    return;
}

# Gives a descriptor for reading and writing a new file that has no name.
sub open_nameless {
    my ($mode, $name, $CREATE_TO_READ_TOO) = ($_[0], 'file-' . ++$count, 0302);
    my $fd = try('openat', $store, $name, $CREATE_TO_READ_TOO | $CLOSE_ON_EXEC, $mode);
    return if $fd < 0;
    try('unlinkat', $store, $name, 0);
    return $fd;
}

# The run could open a descriptor's file again to write to it, so it gets a copy.
sub open_copy {
    my ($original) = @_;
    open(my $from, '<', "/proc/1/fd/$original") or return;
    my $fd = open_nameless(0600) // return;
    if (open(my $to, '>', "/proc/1/fd/$fd")) {
        my ($length, $bytes);
        1 while ($length = sysread $from, $bytes, 65536) && syswrite($to, $bytes) == $length;
        return $fd if defined $length && $length == 0;
    }
    my $NO_SPACE = 28;
    try('close', $fd);
    $! = $NO_SPACE;
    return;
}

# By the path that it stands for, the name in the store of the latest listing.
my %listings;

# Gives a descriptor for a read-only folder of empty entries. `$entries` says by name whether each is a folder.
sub open_listing {
    my ($path, $entries) = @_;
    my $folder = "/proc/1/fd/$store/" . ($listings{$path} //= 'listing-' . ++$count);
    mkdir $folder;
    opendir(my $old, $folder) or return;
    for my $name (grep { !/^\.\.?\z/ } readdir $old) {
        next if exists $entries->{$name} && !$entries->{$name} == !-d "$folder/$name";
        unlink "$folder/$name" or rmdir "$folder/$name";
    }
    for my $name (grep { !-e "$folder/$_" } keys %$entries) {
        ($entries->{$name} ? mkdir "$folder/$name" : open(my $file, '>', "$folder/$name")) or return;
    }
    my $tree = read_only_copy($store, $listings{$path}) // return;
    my $fd   = try('openat', $tree, my $itself = '.', $CLOSE_ON_EXEC, 0);
    try('close', $tree);
    return $fd < 0 ? undef : $fd;
}

sub cover_with_text {
    my ($target, $text) = @_;
    my $fd         = cover_with_new_file($target, 0644) // return 0;
    my $is_written = try('write', $fd, "$text", length $text) == length $text;
    try('close', $fd);
    return $is_written;
}

# Takes away the topmost mount, which must be one that was made here.
sub uncover {
    my $DETACH_WITHOUT_FOLLOWING = 10;
    try('umount2', "$_[0]", $DETACH_WITHOUT_FOLLOWING);
}

1;
