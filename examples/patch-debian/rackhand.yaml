# For Debian and Ubuntu hosts that have the package needrestart.
# Without Prometheus and Alertmanager, delete the lines marked "monitoring".
# Each name is given to the worker's ssh. Its login needs sudo with no password.
clouds:
  site: { provider: ssh, hosts: [host-1, host-2, host-3] }
policies:
  # Holds for every reboot and every patch round, whoever starts it.
  hosts:
    select: { cloud: site, kind: host }
    maxUnavailable: 1
    # They run downwards before the work, and upwards after it.
    hooks:
      - { type: alertmanager, name: main } # monitoring
      - { type: check, name: scraped, when: after } # monitoring
      - { type: check, name: running, timeout: 10m }
commands:
  upgrade:
    timeout: 1h
    ssh: >
      sudo -n env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=a apt-get -y -o DPkg::Lock::Timeout=300
      -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold dist-upgrade
checks:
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
