site_name: concept-orchestrator
strict: true
use_directory_urls: false  # The site then also opens from a disk.
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Tutorials:
      - tutorials/first-study.md
      - tutorials/photos.md
      - tutorials/own-method.md
  - How-to guides:
      - how-to/sweeps.md
      - how-to/experiments.md
      - how-to/data.md
      - how-to/python.md
      - how-to/concepts.md
      - how-to/report.md
      - how-to/models.md
      - how-to/objects.md
      - how-to/symbols.md
      - how-to/rules.md
      - how-to/extending.md
      - how-to/clusters.md
  - Reference:
      - reference/glossary.md
      - reference/metrics.md
      - reference/commands.md
      - reference/keys.md
      - reference/methods.md
      - reference/experiments.md
      - reference/python.md
      - reference/abilities.md
      - reference/run-folder.md
      - reference/records.md
      - reference/kandy.md
      - reference/prolog.md
      - reference/limits.md
  - Explanation:
      - explanation/published.md
      - explanation/results.md
      - explanation/claims.md
      - explanation/rules.md
      - explanation/grounded.md
      - explanation/cem.md
      - explanation/mc2.md
      - explanation/baselines.md
      - explanation/architecture.md
