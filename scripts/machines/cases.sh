# shellcheck shell=bash disable=SC2016,SC2119,SC2120
# The cases that scripts/test-machines runs, as root inside a virtual machine. A case stops at its first failing command.

CASES=(root delegated_service skill)
# The rest need packages that were set up, and not only unpacked.
[ ! -e /etc/pam.d/common-session ] ||
  CASES+=(login plain_service hardened_service apparmor_without_profile apparmor_for_bubblewrap_only apparmor_without_capabilities)

HERE=/opt/cordon/scripts/machines/cases.sh
PROFILES=/etc/apparmor.d

# Fails unless the file $1 has each of the other arguments in it.
has() {
  local text
  for text in "${@:2}"; do grep -qF -- "$text" "$1" || { echo "Expected '$text' in:" && cat "$1" && return 1; }; done
}

# Prints the value of a JavaScript expression, in which `it` is the JSON in the file $1.
field() { node -p "const it = JSON.parse(fs.readFileSync('$1', 'utf8')); $2"; }

enter_project() {
  mkdir -p ~/project
  cd ~/project || return
}

# Every probe must be blocked, and the report must have each argument in it.
probes() {
  enter_project
  cordon doctor >~/report 2>&1 || { cat ~/report && return 1; }
  [ "$(grep -c ' blocked$' ~/report)" = 8 ]
  has ~/report "$@"
}

refusal() {
  enter_project
  if cordon doctor --json >~/refusal; then echo "doctor passed" && return 1; fi
  has ~/refusal "$@"
}

# A command must write the right file, and the receipt must have each argument in it.
job() {
  enter_project
  printf 'b\na\n' >list
  cordon exec --yes --json -- sort -o list list </dev/null >~/receipt || { cat ~/receipt && return 1; }
  [ "$(cat list)" = $'a\nb' ]
  has ~/receipt "$@"
}

# These run shell code, which may call the functions above, as the ordinary user.
# systemd would take the serial console for a seat's terminal, and refuse the session.
after_login() (
  set -o pipefail
  runuser -l tester -c "set -e; . $HERE; $1" </dev/null 2>&1 | cat
)

# $1 holds the service's settings. Each further argument is one of its commands.
in_service() {
  local code
  {
    printf '[Service]\nType=oneshot\nUser=tester\nStandardOutput=truncate:/tmp/service\n%s\n' "$1"
    for code in "${@:2}"; do echo "ExecStart=bash -ec '. $HERE; $code'"; done
  } >/etc/systemd/system/job.service
  systemctl daemon-reload
  systemctl start job || { cat /tmp/service && systemctl status job --no-pager && return 1; }
}

no_groups_left() { ! find /sys/fs/cgroup -name 'cordon-*' | grep .; }

case_root() {
  probes 'enforced by the kernel' 'Denials: observed' 'an overlay'
  job
}

# Emulated, Python can take longer to start than a skill's usual limits allow.
case_skill() {
  enter_project
  printf 'date,category,amount\n2026-03-02,travel,84.20\n2026-03-05,travel,12.00\n' >expenses.csv
  cordon run /opt/cordon/examples/expense-report summarise --yes --allow cpuSeconds=300 --allow timeoutSeconds=300 \
    --input '{"file":"expenses.csv"}' </dev/null
  has expenses.md 96.20
}

# systemd can start the second command only if the first has given the service's group back.
case_delegated_service() {
  in_service Delegate=yes 'probes "enforced by the kernel"' 'job cgroup; no_groups_left'
}

case_login() {
  after_login 'has /proc/self/cgroup /session-; probes "enforced by the kernel"; job cgroup; no_groups_left'
  # Where systemd cannot be asked, the run goes on without a cgroup.
  mount --bind /bin/false /usr/bin/busctl
  trap 'umount /usr/bin/busctl' EXIT
  after_login 'job watcher; no_groups_left'
}

case_plain_service() { in_service '' 'probes polled'; }

# Node.js itself does not start without @pkey, or with MemoryDenyWriteExecute.
case_hardened_service() {
  local settings
  settings=$(printf '%s\n' {NoNewPrivileges,PrivateDevices,PrivateTmp,LockPersonality}=yes ProtectSystem=full \
    Protect{KernelTunables,KernelLogs,KernelModules,Hostname,Clock,ControlGroups}=yes ProtectProc=invisible ProcSubset=pid \
    Restrict{Namespaces,SUIDSGID,Realtime}=yes 'RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6' CapabilityBoundingSet= \
    SystemCallArchitectures=native 'SystemCallFilter=@system-service @pkey' IPAddressDeny=any)
  in_service "$settings" 'refusal "systemctl edit job.service"'
  in_service "$settings"$'\n'"$(field ~tester/refusal 'it.error.fix.split("restart it: ")[1].replaceAll("; ", "\n")')" 'probes; job'
}

# Ubuntu's kernel puts a program that has no profile of its own into this one when it makes a user namespace.
# Debian's does not, so the profile is attached to the program $2 instead, under the name $1.
restrict_namespaces_of() {
  sed "s|^profile unprivileged_userns|profile $1 $2|; s|unprivileged_userns|$1|; s|flags=(complain)||" $PROFILES/unprivileged_userns >/tmp/profile
  apparmor_parser -r /tmp/profile
  trap 'apparmor_parser -R /tmp/profile; rm -f $PROFILES/bwrap' EXIT
}

# Ubuntu 24.04 as it is installed.
case_apparmor_without_profile() {
  restrict_namespaces_of bwrap /usr/bin/bwrap
  # Ubuntu's setting is shown only to this one command.
  mkdir -p /tmp/kernel
  cp /proc/sys/kernel/overflow?id /tmp/kernel
  echo 1 >/tmp/kernel/apparmor_restrict_unprivileged_userns
  unshare -m bash -ec ". $HERE; mount --bind /tmp/kernel /proc/sys/kernel; after_login 'refusal AppArmor'"
  bash -ec "$(field ~tester/refusal it.error.fix)"
  after_login job
}

# Ubuntu 24.04 once bubblewrap has its profile. Its bubblewrap has no overlay of its own.
case_apparmor_for_bubblewrap_only() {
  restrict_namespaces_of unshare /usr/bin/unshare
  if runuser -u tester -- unshare -Urm true 2>/dev/null; then echo "unshare is not restricted" && return 1; fi
  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | apparmor_parser -r
  printf '#!/bin/sh\ncase "$*" in *--overlay-src*) echo "Unknown option --overlay-src" >&2; exit 1; esac\nexec bwrap "$@"\n' >/opt/older
  chmod +x /opt/older
  after_login 'CORDON_BUBBLEWRAP=/opt/older job "premounted overlay"'
}

# Ubuntu 25.04 and later turn this profile of AppArmor's on.
case_apparmor_without_capabilities() {
  cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict $PROFILES
  apparmor_parser -r $PROFILES/bwrap-userns-restrict
  trap 'apparmor_parser -R $PROFILES/bwrap-userns-restrict; rm -f $PROFILES/{bwrap*,disable/bwrap*}' EXIT
  probes 'AppArmor denies capabilities' 'Denials: observed'
  cordon exec --yes -- chmod 666 /dev/null </dev/null >~/output 2>&1 || true
  has ~/output 'Read-only file system'
  after_login job
  bash -ec "$(grep -o 'sudo ln .*' ~/report)"
  probes
  if grep AppArmor ~/report; then return 1; fi
}

run_cases() {
  local name failed=()
  echo "$(uname -srm), $(bwrap --version), $(systemctl --version | head -n 1), Node.js $(node -v)"
  [ $# != 0 ] || set -- "${CASES[@]}"
  for name; do
    SECONDS=0
    if bash -ec ". $HERE; case_$name"; then echo "ok      $name ($SECONDS s)"; else echo "FAILED  $name" && failed+=("$name"); fi
  done
  [ ${#failed[@]} != 0 ] || echo "Every case passed."
}
