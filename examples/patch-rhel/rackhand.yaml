# For RHEL, Rocky Linux and AlmaLinux hosts that have the package yum-utils.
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
  upgrade: { ssh: sudo -n dnf -y upgrade, timeout: 1h }
checks:
  # Yes if an upgrade or a reboot is pending. It changes only dnf's cache.
  needs-patching:
    timeout: 5m
    ssh: |
      said=$(sudo -n env LC_ALL=C needs-restarting -r 2>&1)
      case $?:$said in
        0:*) otherwise=1 ;;
        1:*'Reboot is required'*) otherwise=0 ;;
        *) echo "$said" >&2; exit 2 ;;
      esac
      sudo -n dnf -q --refresh check-update 2>&1
      case $? in
        100) exit 0 ;;
        0) exit $otherwise ;;
        *) exit 2 ;;
      esac
  # needs-restarting exits with 1 for yes, and also when dnf fails.
  needs-reboot:
    timeout: 5m
    ssh: |
      said=$(sudo -n env LC_ALL=C needs-restarting -r 2>&1)
      case $?:$said in
        0:*) exit 1 ;;
        1:*'Reboot is required'*) exit 0 ;;
        *) echo "$said" >&2; exit 2 ;;
      esac
  running: { ssh: systemctl is-system-running }
  scraped: # monitoring
    prometheus: http://prometheus:9090 # monitoring
    query: up{instance="{name}:9100"} == bool 1 # monitoring
alertmanagers: # monitoring
  main: { url: 'http://alertmanager:9093' } # monitoring
