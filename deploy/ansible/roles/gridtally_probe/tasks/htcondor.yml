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

- name: Prepare the per-job files
  when: gridtally_probe_empties_per_job | bool
  block:
    - name: Create their folder, which the schedd fills and the probe empties
      ansible.builtin.file:
        path: "{{ gridtally_probe_per_job_path }}"
        state: directory
        owner: "{{ gridtally_probe_condor_user }}"
        group: "{{ gridtally_probe_group }}"
        mode: "0770"

    - name: Have HTCondor write them, unless it has a folder already
      ansible.builtin.copy:
        content: |
          if ! defined PER_JOB_HISTORY_DIR
            PER_JOB_HISTORY_DIR = {{ gridtally_probe_per_job_path }}
          endif
        dest: "{{ gridtally_probe_condor_directory }}/51-gridtally-per-job.conf"
        mode: "0644"
      notify: Reconfigure HTCondor
