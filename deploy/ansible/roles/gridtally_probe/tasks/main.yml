---
- name: Require a wheel, the names and one scheduler
  ansible.builtin.assert:
    that:
      - gridtally_probe_wheel | length > 0
      - "'site' in gridtally_probe_settings and 'cluster' in gridtally_probe_settings"
      - ('slurm' in gridtally_probe_settings) != ('htcondor' in gridtally_probe_settings)
    fail_msg: Set gridtally_probe_wheel, and gridtally_probe_settings with site, cluster, and slurm or htcondor
    quiet: true

- name: Create the probe's user
  when: gridtally_probe_manage_user | bool
  block:
    - name: Create the group
      ansible.builtin.group:
        name: "{{ gridtally_probe_group }}"
        system: true

    - name: Create the user
      ansible.builtin.user:
        name: "{{ gridtally_probe_user }}"
        group: "{{ gridtally_probe_group }}"
        groups: "{{ gridtally_probe_extra_groups }}"
        append: true
        system: true
        create_home: false
        shell: /usr/sbin/nologin

- name: Create the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop:
    - "{{ gridtally_probe_home }}"
    - "{{ gridtally_probe_settings_file | dirname }}"
    - "{{ gridtally_probe_unit_directory }}/{{ gridtally_probe_name }}.service.d"

- name: Create the spool
  ansible.builtin.file:
    path: "{{ gridtally_probe_all_settings.spool.directory }}"
    state: directory
    owner: "{{ gridtally_probe_user }}"
    group: "{{ gridtally_probe_group }}"
    mode: "0700"

- name: Install the wheel
  ansible.builtin.import_tasks: wheel.yml

- name: Write the secrets
  ansible.builtin.copy:
    content: "{{ item.value }}"
    dest: "{{ gridtally_probe_settings_file | dirname }}/{{ item.key }}"
    group: "{{ gridtally_probe_group }}"
    mode: "0640"
  loop: "{{ gridtally_probe_secrets | dict2items }}"
  no_log: true
  notify: Restart the probe

- name: Write the settings
  ansible.builtin.copy:
    content: "{{ gridtally_probe_all_settings | to_nice_yaml(indent=2) }}"
    dest: "{{ gridtally_probe_settings_file }}"
    mode: "0644"
    validate: "{{ gridtally_probe_home | quote }}/bin/gridtally-probe check --settings-only --settings %s"
  notify: Restart the probe

- name: Install the unit
  ansible.builtin.copy:
    src: "{{ gridtally_probe_deploy_directory }}/systemd/gridtally-probe.service"
    dest: "{{ gridtally_probe_unit_directory }}/{{ gridtally_probe_name }}.service"
    mode: "0644"
  notify: Restart the probe

- name: Fit the unit to this host
  ansible.builtin.template:
    src: host.conf.j2
    dest: "{{ gridtally_probe_unit_directory }}/{{ gridtally_probe_name }}.service.d/host.conf"
    mode: "0644"
  notify: Restart the probe

- name: Prepare Slurm
  ansible.builtin.import_tasks: slurm.yml
  when: gridtally_probe_hooked

- name: Prepare HTCondor
  ansible.builtin.import_tasks: htcondor.yml
  when: "'htcondor' in gridtally_probe_settings"

- name: Start the probe
  ansible.builtin.systemd_service:
    name: "{{ gridtally_probe_name }}"
    enabled: true
    state: started
    daemon_reload: true
  when: gridtally_probe_manage_service | bool
