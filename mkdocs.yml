site_name: gatlab
site_description: "A lab's server for one question: when does graph attention help?"
# Links name their .html files, so that the site also opens straight from the disk.
use_directory_urls: false

theme:
  name: material
  # The default fonts come from another host, and the site must need no network.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Will attention help?: diagnosis.md
  - Tutorial: tutorial.md
  - Guides:
      - Specs: specs.md
      - Reading results: results.md
      - The science: science.md
      - Other worlds: worlds.md
      - Findings: findings.md
      - Datasets: datasets.md
      - File formats: formats.md
      - Training: training.md
      - Tuning: tuning.md
      - Large graphs: large-graphs.md
      - Benchmark your own layer: own-layer.md
      - The layers in your own model: layers.md
      - Your own attention: extending.md
      - Building on a job: reuse.md
      - Figures: figures.md
      - Into a paper: paper.md
      - Command line: cli.md
      - Python client: client.md
      - Web page: web.md
  - Running a server:
      - Deployment: deployment.md
      - Settings: settings.md
      - GPUs: gpu.md
      - The self-check: self-check.md
      - Jobs: jobs.md
      - Upgrading from 0.1.0: upgrading.md
  - Reference:
      - Glossary: glossary.md
      - HTTP API: api.md
      - gatlab: reference/gatlab.md
      - gatcore: reference/gatcore.md
      - gatcore.nn: reference/nn.md
      - Plug-ins: reference/plugins.md
  - Benchmarks:
      - Overview: benchmarks.md
      - Fixed-weight kernels: benchmarks/kernels.md
      - Other worlds: benchmarks/worlds.md
      - Training: benchmarks/training.md
      - Published tables: benchmarks/published.md
      - Calibration of intervals: benchmarks/calibration.md
      - Diagnosis: benchmarks/diagnosis.md
      - The self-check: benchmarks/self-check.md
      - The service: benchmarks/service.md
      - Faults and workers: benchmarks/faults.md
      - Imports: benchmarks/import.md
  - Development:
      - Architecture: architecture.md
      - Working on the manual: manual.md

# `--strict` turns each of these warnings into a failure.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
