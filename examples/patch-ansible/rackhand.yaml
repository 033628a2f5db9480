# For Debian and Ubuntu hosts that have the package needrestart. The worker needs Ansible.
# Without Prometheus and Alertmanager, delete the lines marked "monitoring".
clouds:
  site: { provider: ssh, inventory: hosts.ini }
policies:
  # Holds for every reboot and every patch round, whoever starts it.
  web:
    select: { cloud: site, kind: host, tags: [web] }
    maxUnavailable: 1
    # They run downwards before the work, and upwards after it.
    hooks:
      - { type: alertmanager, name: main } # monitoring
      - { type: check, name: scraped, when: after } # monitoring
      - { type: check, name: running, timeout: 10m }
commands:
  upgrade: { ansible: upgrade.yml, timeout: 1h }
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
