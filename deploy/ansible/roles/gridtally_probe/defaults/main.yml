---
# The wheel, on the control host, and the content of probe.yaml, with a `slurm` or an `htcondor` section.
gridtally_probe_wheel: ""
gridtally_probe_settings: {}
# File name to content: tokens, passwords, keys and certificates, put beside probe.yaml.
gridtally_probe_secrets: {}

# A second probe on one host needs another name and settings file.
gridtally_probe_name: gridtally-probe
gridtally_probe_user: gridtally-probe
gridtally_probe_group: "{{ gridtally_probe_user }}"
gridtally_probe_extra_groups: []
gridtally_probe_python: python3
# The tested versions of the probe's libraries, on the control host.
gridtally_probe_constraints: "{{ gridtally_probe_deploy_directory }}/../constraints.txt"
gridtally_probe_pip_arguments: []
gridtally_probe_manage_user: true
# False where nothing should be started or reloaded, as in an image.
gridtally_probe_manage_service: true

gridtally_probe_slurm_hooks: true
gridtally_probe_slurm_user: slurm
# Longer than the longest job, plus the periods that you reconcile.
gridtally_probe_hook_days: 180

gridtally_probe_condor_user: condor

gridtally_probe_prefix: ""
gridtally_probe_home: "{{ gridtally_probe_prefix }}/opt/{{ gridtally_probe_name }}"
gridtally_probe_settings_file: "{{ gridtally_probe_prefix }}/etc/gridtally/probe.yaml"
gridtally_probe_spool_directory: "{{ gridtally_probe_prefix }}/var/lib/{{ gridtally_probe_name }}"
gridtally_probe_unit_directory: "{{ gridtally_probe_prefix }}/etc/systemd/system"
gridtally_probe_hook: "{{ gridtally_probe_prefix }}/usr/local/libexec/gridtally/gridtally-hook"
gridtally_probe_hook_directory: "{{ gridtally_probe_prefix }}/var/spool/gridtally-hooks"
gridtally_probe_condor_directory: "{{ gridtally_probe_prefix }}/etc/condor/config.d"
# For remove_per_job_files, where the settings name no per_job_directory.
gridtally_probe_per_job_directory: "{{ gridtally_probe_prefix }}/var/lib/condor/gridtally"
# Holds systemd/, slurm/ and htcondor/.
gridtally_probe_deploy_directory: "{{ role_path }}/../../.."
