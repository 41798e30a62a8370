---
- name: Ask for the version of Python
  ansible.builtin.command:
    argv: ["{{ gridtally_probe_python }}", -c, "import platform; print(platform.python_version())"]
  register: gridtally_probe_python_version
  check_mode: false
  changed_when: false

- name: Require Python 3.11
  ansible.builtin.assert:
    that: gridtally_probe_python_version.stdout is version('3.11', '>=')
    fail_msg: Set gridtally_probe_python to a Python of version 3.11 or later
    quiet: true

- name: Copy the wheel and the versions of its libraries
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ gridtally_probe_home }}/{{ item | basename }}"
    mode: "0644"
  loop: ["{{ gridtally_probe_wheel }}", "{{ gridtally_probe_constraints }}"]
  register: gridtally_probe_copied

# The checksum is noted after pip has succeeded, so that a failed installation is tried again.
- name: Ask what is installed
  ansible.builtin.command:
    argv: [cat, "{{ gridtally_probe_home }}/installed.sha1"]
  register: gridtally_probe_installed
  check_mode: false
  changed_when: false
  failed_when: false

- name: Install this wheel on this Python
  when: gridtally_probe_installed.stdout != gridtally_probe_checksum
  block:
    - name: Remove the links to an earlier Python, which venv would keep
      ansible.builtin.file:
        path: "{{ gridtally_probe_home }}/bin/{{ item }}"
        state: absent
      loop: [python, python3]

    - name: Create the virtual environment
      ansible.builtin.command:
        argv: ["{{ gridtally_probe_python }}", -m, venv, "{{ gridtally_probe_home }}"]
      changed_when: true

    - name: Run pip
      ansible.builtin.command:
        argv: >-
          {{ ['bin/python', '-m', 'pip', 'install', '--force-reinstall']
             + ['--constraint', gridtally_probe_constraints | basename]
             + gridtally_probe_pip_arguments
             + [gridtally_probe_wheel | basename] }}
        chdir: "{{ gridtally_probe_home }}"
      changed_when: true
      notify: Restart the probe

    - name: Note what is installed
      ansible.builtin.copy:
        content: "{{ gridtally_probe_checksum }}"
        dest: "{{ gridtally_probe_home }}/installed.sha1"
        mode: "0644"
