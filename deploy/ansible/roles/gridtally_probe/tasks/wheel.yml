---
- name: Create the virtual environment
  ansible.builtin.command:
    argv: ["{{ gridtally_probe_python }}", -m, venv, "{{ gridtally_probe_home }}"]
    creates: "{{ gridtally_probe_home }}/bin/pip"

- name: Copy the wheel
  ansible.builtin.copy:
    src: "{{ gridtally_probe_wheel }}"
    dest: "{{ gridtally_probe_home }}/{{ gridtally_probe_wheel | basename }}"
    mode: "0644"
  register: gridtally_probe_copied

# The checksum is noted after pip has succeeded, so that a failed installation is tried again.
- name: Ask which wheel is installed
  ansible.builtin.command:
    argv: [cat, "{{ gridtally_probe_home }}/installed.sha1"]
  register: gridtally_probe_installed
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install this wheel
  when: gridtally_probe_installed.stdout != gridtally_probe_copied.checksum | default('')
  block:
    - name: Run pip
      ansible.builtin.command:
        argv: >-
          {{ [gridtally_probe_home ~ '/bin/pip', 'install', '--force-reinstall']
             + gridtally_probe_pip_arguments
             + [gridtally_probe_home ~ '/' ~ gridtally_probe_wheel | basename] }}
      changed_when: true
      notify: Restart the probe

    - name: Note the installed wheel
      ansible.builtin.copy:
        content: "{{ gridtally_probe_copied.checksum | default('') }}"
        dest: "{{ gridtally_probe_home }}/installed.sha1"
        mode: "0644"
