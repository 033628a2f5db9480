# Rackhand runs this for one host at a time, and does the reboot itself.
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Upgrade all packages
      apt: { upgrade: dist, update_cache: true, lock_timeout: 300 }
      environment: { NEEDRESTART_MODE: a }
