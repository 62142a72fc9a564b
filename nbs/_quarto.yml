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
      - guides/reading.ipynb
      - section: "1. The papers: Chang and Lee"
        contents:
          - 1_papers/01_better_mistakes.ipynb
          - 1_papers/02_cost_matrix.ipynb
          - 1_papers/03_features.ipynb
          - 1_papers/04_embedding.ipynb
          - 1_papers/05_sdp.ipynb
          - 1_papers/06_subgradient.ipynb
          - 1_papers/07_classifier.ipynb
      - section: "1. The papers: Joint SVM"
        contents:
          - 1_papers/08_joint_svm.ipynb
          - 1_papers/09_dual.ipynb
          - 1_papers/10_tagger.ipynb
      - section: 2. Baselines
        contents: 2_baselines/*.ipynb
      - section: 3. The library
        contents: 3_library/*.ipynb
      - section: 4. The toolkit
        contents: 4_toolkit/*.ipynb
      - section: Guides
        contents:
          - guides/your_photos.ipynb
          - guides/tagging.ipynb
          - guides/pretrained.ipynb
          - guides/which_method.ipynb
          - guides/input_formats.ipynb
          - guides/large_data.ipynb
          - guides/papers.ipynb
          - guides/as_published.ipynb
          - guides/bibliography.ipynb
          - guides/contributing.ipynb
      - section: Experiments
        contents: experiments/*.ipynb
      - reference.ipynb

metadata-files: [nbdev.yml]
