---
- name: Create the hook's folder
  ansible.builtin.file:
    path: "{{ gridtally_probe_hook | dirname }}"
    state: directory
    mode: "0755"

- name: Create the folder of the hook's logs
  ansible.builtin.file:
    path: "{{ gridtally_probe_all_settings.slurm.hook_directory }}"
    state: directory
    owner: "{{ gridtally_probe_slurm_user }}"
    mode: "0755"

- name: Install the hook
  ansible.builtin.copy:
    src: "{{ gridtally_probe_deploy_directory }}/slurm/gridtally-hook"
    dest: "{{ gridtally_probe_hook }}"
    mode: "0755"

- name: Tell the hook where things are
  ansible.builtin.template:
    src: gridtally-hook.conf.j2
    dest: "{{ gridtally_probe_hook | dirname }}/gridtally-hook.conf"
    mode: "0644"

- name: Create the folder of systemd's clean-up rules
  ansible.builtin.file:
    path: "{{ gridtally_probe_prefix }}/etc/tmpfiles.d"
    state: directory
    mode: "0755"

- name: Have the hook's old logs removed
  ansible.builtin.copy:
    content: |
      e "{{ gridtally_probe_all_settings.slurm.hook_directory }}" - - - {{ gridtally_probe_hook_days }}d
    dest: "{{ gridtally_probe_prefix }}/etc/tmpfiles.d/{{ gridtally_probe_name }}.conf"
    mode: "0644"
