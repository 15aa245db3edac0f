site_name: jaxbag
docs_dir: ../docs
site_dir: ../build/manual
use_directory_urls: false  # so that the pages open without a server
hooks: [mkdocs_hook.py]

theme:
  name: readthedocs
  navigation_depth: 3

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: {use_pygments: false}  # the theme colours code
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            docstring_section_style: list
            # Parameters that share a line have no one type. tests/test_docstrings.py checks names.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false

# Paths are from the top of the repository, where the hook puts every page.
nav:
  - Home: README.md
  - Methods: docs/methods.md
  - Other learners: docs/learners.md
  - Estimators: docs/estimators.md
  - Members: docs/members.md
  - Studies: docs/studies.md
  - Study files: docs/study-files.md
  - Plots and reports: docs/plots.md
  - Many variables: docs/many-variables.md
  - Coming from scikit-learn or R: docs/coming-from.md
  - Result folders: docs/folders.md
  - Devices and clusters: docs/clusters.md
  - Populations: docs/populations.md
  - Your own learner or rule: docs/extending.md
  - Functional API: docs/functional.md
  - Performance: docs/performance.md
  - The benchmark's table: docs/benchmark.md
  - Architecture: docs/architecture.md
  - API reference:
      - Overview: docs/api/index.md
      - Estimators: docs/api/estimators.md
      - Studies: docs/api/studies.md
      - Data and populations: docs/api/populations.md
      - Plots: docs/api/plots.md
      - Functional API: docs/api/functional.md
      - NumPy reference: docs/api/reference.md
      - Extending: docs/api/extend.md
  - Changelog: CHANGELOG.md
