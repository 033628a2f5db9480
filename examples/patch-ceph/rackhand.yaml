# For Debian and Ubuntu hypervisors that also hold Ceph's OSDs, and have the package needrestart.
# The worker needs `ceph` with an administrator's key, and the cloud `production` in its clouds.yaml.
# Without Prometheus and Alertmanager, delete the lines marked "monitoring".
# A host's name must be its name in `ceph osd tree`, and that of its monitor if it has one.
# Each name is given to the worker's ssh. Its login needs sudo with no password.
clouds:
  site: { provider: ssh, hosts: [host-1, host-2, host-3] }
policies:
  # Holds for every reboot and every patch round, whoever starts it.
  ceph:
    select: { cloud: site, kind: host }
    # ok-to-stop reserves nothing: two hosts may each pass, and not both be spared.
    maxUnavailable: 1
    # They run downwards before the work, and upwards after it.
    hooks:
      - { type: alertmanager, name: main } # monitoring
      - { type: hypervisor, cloud: production, timeout: 2 hours }
      # Above noout, which is itself a warning. Someone else's flag holds the round up, and is not cleared.
      - { type: check, name: ceph-healthy, for: 30s, timeout: 2 hours }
      # If the host does not come back, Ceph must be free to copy its data elsewhere.
      - { type: command, before: noout, after: unset-noout, always: true }
      - { type: check, name: ceph-can-spare }
      - { type: check, name: scraped, when: after } # monitoring
      - { type: check, name: running, timeout: 10m }
commands:
  upgrade:
    timeout: 1h
    ssh: >
      sudo -n env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=a apt-get -y -o DPkg::Lock::Timeout=300
      -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold dist-upgrade
  noout: { exec: [ceph, osd, set-group, noout, '{name}'], timeout: 2m, repeatable: true }
  unset-noout: { exec: [ceph, osd, unset-group, noout, '{name}'], timeout: 2m, repeatable: true }
checks:
  # `ceph health` exits with 0 on a warning too.
  ceph-healthy:
    exec:
      - sh
      - -c
      - |
        health=$(ceph health) || exit 2
        echo "$health"
        case $health in HEALTH_OK*) exit 0 ;; *) exit 1 ;; esac
  # ok-to-stop passes an ID that does not exist, and misses a hung OSD for half a minute.
  # So the IDs come from Ceph, and every OSD that is `in` must answer for itself.
  ceph-can-spare:
    timeout: 5m
    exec:
      - sh
      - -c
      - |
        own=$(ceph osd ls-tree "$RACKHAND_NAME") && map=$(ceph osd dump) || exit 2
        [ -n "$own" ] || { echo "$RACKHAND_NAME has no OSD" >&2; exit 2; }
        echo "$map" | awk '/^osd\./ && $3 == "in" { print $1 }' |
          xargs -P 16 -I % sh -c 'timeout 10 ceph tell % version >/dev/null 2>&1 || ! echo % does not answer' || exit 1
        ceph osd ok-to-stop $own 2>&1 && ceph mon ok-to-stop "$RACKHAND_NAME" 2>&1
        case $? in 0) exit 0 ;; 16) exit 1 ;; *) exit 2 ;; esac
  # Yes if an upgrade or a reboot is pending. It changes only apt's package lists.
  needs-patching:
    timeout: 5m
    ssh: |
      kernel=$(sudo -n needrestart -b -k 2>&1) || { echo "$kernel" >&2; exit 2; }
      sudo -n apt-get -qq --error-on=any update 2>&1 || exit 2
      upgrades=$(apt-get -s dist-upgrade) || exit 2
      test -e /run/reboot-required || printf '%s\n' "$upgrades" "$kernel" | grep -Eq '^Inst |KSTA: [23]'
  # Debian writes reboot-required for a new kernel only if unattended-upgrades is installed.
  needs-reboot:
    ssh: |
      test -e /run/reboot-required && exit 0
      case $(sudo -n needrestart -b -k) in
        *'KSTA: 1'*) exit 1 ;;
        *'KSTA: '[23]*) exit 0 ;;
        *) echo 'needrestart cannot tell which kernel runs' >&2; exit 2 ;;
      esac
  running: { ssh: systemctl is-system-running }
  scraped: # monitoring
    prometheus: http://prometheus:9090 # monitoring
    query: up{instance="{name}:9100"} == bool 1 # monitoring
alertmanagers: # monitoring
  main: { url: 'http://alertmanager:9093' } # monitoring
