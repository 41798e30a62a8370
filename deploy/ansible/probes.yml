---
- name: Install Gridtally's probe
  hosts: gridtally_probes
  become: true
  roles:
    - gridtally_probe
