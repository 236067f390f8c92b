site_name: surelabel
strict: true
exclude_docs: site_hooks.py
validation:
  anchors: warn
  omitted_files: warn
hooks: [docs/site_hooks.py]
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/site_hooks.py]
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_", "!^(of|of_all|among|tallies|reusing|skipping|withdrawn|assuming|resume|forecaster|narrow_for|estimator|transition_among)$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Start: [index.md, tutorial.md, glossary.md]
  - Questions:
      - cleaning.md
      - checking.md
      - batches.md
      - checkers.md
      - promises.md
      - growing.md
      - estimates.md
      - jobs.md
      - training.md
      - drift.md
      - duplicates.md
      - llm-labels.md
      - kinds.md
      - annotators.md
      - groups.md
      - images.md
      - routing.md
      - test-sets.md
      - own-model.md
      - own-network.md
  - Reference: [guarantees.md, api.md, files.md, loose-files.md, scale.md, moving-over.md, upgrading.md]
  - Background: [benchmarks.md, papers.md, architecture.md]
