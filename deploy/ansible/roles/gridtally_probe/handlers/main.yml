---
- name: Reconfigure HTCondor
  ansible.builtin.command: condor_reconfig
  changed_when: true
  when: gridtally_probe_manage_service | bool

- name: Restart the probe
  ansible.builtin.systemd_service:
    name: "{{ gridtally_probe_name }}"
    state: restarted
    daemon_reload: true
  when: gridtally_probe_manage_service | bool
