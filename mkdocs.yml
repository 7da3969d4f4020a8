site_name: lettucedetect
site_description: Find the words of an AI answer that its sources don't support
use_directory_urls: false  # The built site also opens from the disk.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [lettucedetect]

theme:
  name: material
  font: false  # The site fetches nothing from other hosts.
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    primary: green

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - Start: index.md
  - Guides:
      - scoring-files.md
      - serving.md
      - nightly.md
      - redaction.md
  - Detection:
      - detection.md
      - sentences.md
      - rules.md
      - llm.md
      - http.md
      - recipes.md
      - testing.md
  - Files and training:
      - formats.md
      - evaluation.md
      - training.md
      - ray.md
  - Redaction:
      - redaction-rules.md
      - round-trip.md
      - redacting-files.md
  - Measurements:
      - models.md
      - performance.md
  - Reference:
      - reference/commands.md
      - Python:
          - reference/index.md
          - reference/detectors.md
          - reference/results.md
          - reference/llm.md
          - reference/async.md
          - reference/jobs.md
          - reference/training.md
          - reference/evaluator.md
          - reference/ray.md
          - reference/redactor.md
          - reference/vault.md
  - The project:
      - upgrading.md
      - migration.md
      - architecture.md
