"""Provides the demo's site files, with grants dated around today."""

from datetime import date, timedelta

DAYS = 90
"""The demo has this many days of history."""

_ALPINE = """\
site: alpine
title: ALPINE
timezone: Europe/Paris
currency: EUR
ceiling: 125

categories:
  CPU: {unit: h.cpu, prices: [{per_hour: 0.012}]}
  V100: {unit: h.gpu, prices: [{per_hour: 0.45}]}
  A100: {unit: h.gpu, prices: [{per_hour: 0.90}]}

hardware:
  cpu: {cores: 40, cpus_per_core: 2, watts: 480}
  v100: {cores: 40, cpus_per_core: 2, gpus: 4, watts: 1600, gpu_watts: 280}
  a100: {cores: 48, cpus_per_core: 2, gpus: 8, watts: 3900, gpu_watts: 400}

energy:
  - {pue: 1.25, co2e_grams_per_kwh: 45}

rules:
  - name: cpu
    match: {partition: cpu}
    hardware: cpu
    whole_nodes: multi_node
    charge: {CPU: {cores: 1}}
  - name: v100
    match: {partition: v100}
    hardware: v100
    whole_nodes: multi_node
    gpus_follow_cores: true
    charge: {V100: {gpus: 1}}
  - name: a100
    match: {partition: a100}
    hardware: a100
    whole_nodes: multi_node
    gpus_follow_cores: true
    charge: {A100: {gpus: 1}}

users:
  amara: {name: Amara Example}
  bruno: {name: Bruno Example}
  chen: {name: Chen Example}
  dara: {name: Dara Example}
  elif: {name: Elif Example}

projects:
  climate: {number: "101", members: [amara, bruno], leaders: [amara]}
  proteins: {number: "102", members: [bruno, chen, dara], leaders: [chen]}
  language: {number: "103", members: [dara, elif], leaders: [elif]}

grants:
  - {id: climate-cpu, project: climate, category: CPU, hours: 1500000, from: FROM, to: TO}
  - {id: proteins-cpu, project: proteins, category: CPU, hours: 400000, from: FROM, to: TO}
  - {id: proteins-v100, project: proteins, category: V100, hours: 14000, from: FROM, to: TO}
  - {id: language-a100, project: language, category: A100, hours: 60000, from: FROM, to: TO}

alerts:
  thresholds: [75, 90, 100]
  forecast_days: 30
  expiry_days: 30
"""

_HARBOUR = """\
site: harbour
title: HARBOUR
timezone: Asia/Shanghai

categories:
  CPU: {unit: h.cpu}

# A faster core costs more.
rules:
  - name: by-speed
    speed: {reference: 10, default: 10}
    charge: {CPU: {cores: 1}}

users:
  farid: {name: Farid Example}
  gita: {name: Gita Example}

experiments: {deep-ice: {}, sky-array: {}}
groups:
  neutrino: {experiment: deep-ice}
  cosmic: {experiment: sky-array}

projects:
  neutrino: {number: "201", group: neutrino, members: [farid, gita], leaders: [gita]}
  cosmic: {number: "202", group: cosmic, members: [farid], leaders: [farid]}
  climate: {members: [amara]}

grants:
  - {id: neutrino-cpu, project: neutrino, category: CPU, hours: 120000, from: FROM, to: TO}
  - {id: cosmic-cpu, project: cosmic, category: CPU, hours: 90000, from: FROM, to: TO}
"""


def site_files(today: date) -> dict[str, str]:
    start = today - timedelta(DAYS + 1)
    end = start + timedelta(364)
    texts = {"alpine": _ALPINE, "harbour": _HARBOUR}
    return {name: text.replace("FROM", str(start)).replace("TO}", f"{end}}}") for name, text in texts.items()}
