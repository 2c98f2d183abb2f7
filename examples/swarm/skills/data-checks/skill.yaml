name: data-checks
description: Finds repeated and incomplete rows in CSV text.
version: 1.0.0
tools:
  - name: check
    description: Count the rows of CSV text, and list the lines that repeat another or lack a value
    handler: checks.py:check
    input_schema:
      type: object
      required: [sales]
      properties:
        sales: { type: string, description: The CSV text }
