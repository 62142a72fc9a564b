project:
  type: website

format:
  html:
    theme: default
    toc: true
    html-math-method: mathml  # renders without a network
    code-overflow: scroll
    grid:
      body-width: 950px

website:
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Taxonomies
        contents: 01_taxonomy/*.ipynb
      - section: Images
        contents: 02_images/*.ipynb
      - section: The learned similarity
        contents: 03_similarity/*.ipynb
      - section: Beyond the paper
        contents: 04_decision/*.ipynb
      - section: Tagging
        contents: 05_tagging/*.ipynb
      - section: Baselines
        contents: 06_baselines/*.ipynb
      - section: Measuring and comparing
        contents: 07_measures/*.ipynb
      - section: Data and model files
        contents: 08_data/*.ipynb
      - section: Command line
        contents: 09_command_line/*.ipynb
      - section: Experiments
        contents: experiments/*.ipynb
      - section: Guides
        contents: guides/*.ipynb
      - section: Support code
        contents: 10_support/*.ipynb

metadata-files: [nbdev.yml]
