project:
  type: website

format:
  html:
    theme: default
    css: styles.css
    toc: true
    tbl-colwidths: false
    html-math-method: mathml  # renders without a network
    code-overflow: scroll
    grid:
      body-width: 950px

website:
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Guides
        contents:
          - guides/your_photos.ipynb
          - guides/tagging.ipynb
          - guides/pretrained.ipynb
          - guides/which_method.ipynb
          - guides/input_formats.ipynb
          - guides/large_data.ipynb
      - guides/reading.ipynb
      - section: 1. Taxonomies
        contents: 01_taxonomy/*.ipynb
      - section: 2. Images
        contents: 02_images/*.ipynb
      - section: 3. The learned similarity
        contents: 03_similarity/*.ipynb
      - section: 4. Beyond the paper
        contents: 04_decision/*.ipynb
      - section: 5. Tagging
        contents: 05_tagging/*.ipynb
      - section: 6. Baselines
        contents: 06_baselines/*.ipynb
      - section: 7. Measuring and comparing
        contents: 07_measures/*.ipynb
      - section: 8. Data and model files
        contents: 08_data/*.ipynb
      - section: 9. Command line
        contents: 09_command_line/*.ipynb
      - section: Experiments
        contents: experiments/*.ipynb
      - guides/papers.ipynb
      - section: Support code
        contents: 10_support/*.ipynb
      - reference.ipynb
      - guides/contributing.ipynb

metadata-files: [nbdev.yml]
