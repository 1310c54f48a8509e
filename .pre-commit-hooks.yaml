- id: pppl
  name: proofread
  description: Lists likely typos in Chinese and English prose. Give it --fix to mend the sure ones.
  entry: pppl check --exit-code --format table
  language: python
  files: (?i)\.(md|markdown|mdx|qmd|rmd|txt|srt|docx)$
  exclude: (?i)(CMakeLists|robots|requirements[^/]*|constraints[^/]*)\.txt$
  require_serial: true # Each process would load the models again.
