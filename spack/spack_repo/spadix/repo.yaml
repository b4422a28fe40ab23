repo:
  namespace: spadix
  api: v2.2
