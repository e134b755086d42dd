site_name: lightning-hdr
use_directory_urls: false  # So that the site also opens from a folder.
theme: {name: readthedocs, highlightjs: false}  # highlight.js would come from the network.
validation: {anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            merge_init_into_class: true
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            members: false
nav:
  - index.md
  - tutorial.md
  - recipes.md
  - Your files: [running.md, brackets.md, files.md]
  - Training: [training.md, gpus.md, sweeps.md, export.md]
  - Comparing: [comparing.md, papers.md]
  - Methods:
      - methods.md
      - methods/jumpnet.md
      - methods/unmodnet.md
      - methods/unwrappers.md
      - methods/single-image.md
      - methods/flowmerge.md
      - methods/attendense.md
      - methods/learned-mergers.md
      - methods/classical-mergers.md
  - Figures: [results.md, experiments.md, speed.md]
  - Reference: [commands.md, api.md, plugins.md]
