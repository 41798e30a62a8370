---
gridtally_probe_hooked: "{{ 'slurm' in gridtally_probe_settings and gridtally_probe_slurm_hooks | bool }}"
gridtally_probe_all_settings: >-
  {{ {'spool': {'directory': gridtally_probe_spool_directory}}
     | combine({'slurm': {'hook_directory': gridtally_probe_hook_directory}} if gridtally_probe_hooked else {})
     | combine(gridtally_probe_settings | dict2items | rejectattr('value', 'none') | items2dict, recursive=true)
     | combine({'slurm' if 'slurm' in gridtally_probe_settings else 'htcondor': {}}, recursive=true) }}
gridtally_probe_per_job_path: >-
  {{ gridtally_probe_all_settings.htcondor.per_job_directory | default(gridtally_probe_per_job_directory, true) }}
gridtally_probe_empties_per_job: >-
  {{ gridtally_probe_all_settings.htcondor.remove_per_job_files | default(false) | bool
     and gridtally_probe_all_settings.htcondor.per_job_directory | default(none) != '' }}
gridtally_probe_checksum: >-
  {{ (gridtally_probe_copied.results | map(attribute='checksum', default='') | list
      + [gridtally_probe_python, gridtally_probe_python_version.stdout]) | join(' ') | hash('sha1') }}
