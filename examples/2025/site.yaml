# A small Slurm cluster. docs/tutorial.md walks through a year of it.
site: north
timezone: Europe/Paris
currency: EUR

categories:
  CPU: {unit: h.cpu, prices: [{per_hour: 0.012}]}
  GPU: {unit: h.gpu, prices: [{per_hour: 0.45}]}
  STORAGE: {prices: [{per_tib_month: 8}]}

hardware:
  plain: {cores: 40, cpus_per_core: 2}
  four-gpus: {cores: 40, cpus_per_core: 2, gpus: 4}

rules:
  - {name: gpu, match: {partition: gpu}, hardware: four-gpus, gpus_follow_cores: true, charge: {GPU: {gpus: 1}}}
  - {name: cpu, match: {partition: cpu}, hardware: plain, charge: {CPU: {cores: 1}}}

projects:
  astro: {title: Institute of Astronomy, members: [ann, bo], leaders: [ann]}
  bio: {title: Institute of Biology, members: [bo, cy], leaders: [cy]}

invoicing:
  issuer: {name: North Computing Centre, address: "1 Quay Street\nNorthport"}
  tax_percent: 20
