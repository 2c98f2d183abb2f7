name: sales-advice
description: Recommends actions from sales figures and the checks on their data.
version: 1.0.0
tools:
  - name: advise
    description: Recommend actions from the results of a data analyst and a risk assessor
    handler: advice.py:advise
    input_schema:
      type: object
      required: [results]
      properties:
        results: { type: object, required: [data_analyst, risk_assessor] }
