- id: director-lint
  name: director lint
  description: List the problems in Director plans. It runs none of their commands.
  entry: director lint
  language: python
  # Not an environment's record, such as plans/staging/app.md, nor a README.
  files: (^|/)plans/[^/]+\.md$
  exclude: (^|/)README\.md$
