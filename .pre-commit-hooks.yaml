- id: taintgate-lint
  name: taintgate lint
  description: Find taint and toleration mistakes. Needs taintgate on PATH.
  entry: taintgate lint
  language: system
  files: \.(ya?ml|json)$
  # Helm templates are not YAML until they are rendered.
  exclude: (^|/)templates/
  # Some rules compare files with each other.
  require_serial: true
