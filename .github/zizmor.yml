rules:
  unpinned-uses:
    config:
      policies:
        "actions/*": ref-pin # GitHub's own actions go by their version tags.
        "*": hash-pin
  self-repository:
    disable: true # It asks for "$/" in place of "./", which actionlint rejects.
