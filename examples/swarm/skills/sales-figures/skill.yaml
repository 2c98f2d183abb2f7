name: sales-figures
description: Totals sales by region, and measures each region's change from the first month to the last.
version: 1.0.0
tools:
  - name: total
    description: Total the sales in CSV text that has month, region and amount columns
    handler: figures.py:total
    input_schema:
      type: object
      required: [sales]
      properties:
        sales: { type: string, description: The CSV text }
