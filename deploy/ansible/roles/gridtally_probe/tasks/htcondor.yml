---
- name: Create HTCondor's configuration folder
  ansible.builtin.file:
    path: "{{ gridtally_probe_condor_directory }}"
    state: directory
    mode: "0755"

- name: Have HTCondor record what the probe reads
  ansible.builtin.copy:
    src: "{{ gridtally_probe_deploy_directory }}/htcondor/50-gridtally.conf"
    dest: "{{ gridtally_probe_condor_directory }}/50-gridtally.conf"
    mode: "0644"
  notify: Reconfigure HTCondor
